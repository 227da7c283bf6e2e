"""Files that git has converted to CRLF in the work tree, as it does with `core.autocrlf`."""

from dataclasses import replace

from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system import git
from tfpatch.ground.system.files import File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.gitdiff import blob_id
from tfpatch.model.tree.view import Tree


class AsStored:
    """A view of a checkout's tree, with the line ends that git would commit."""

    def __init__(self, checkout: Checkout, tree: Tree) -> None:
        self._checkout = checkout
        self._tree = tree
        self._files: dict[str, File | None] = {}

    def read(self, path: str) -> File | None:
        if path not in self._files:
            file = self._tree.read(path)
            if file and _is_converted(self._checkout, path, file):
                file = replace(file, data=plain_text.with_lf(file.data))
            self._files[path] = file
        return self._files[path]

    def entries(self, folder: str) -> list[str]:
        return self._tree.entries(folder)


def overlook_conversions(checkout: Checkout) -> None:
    """Has the sets' new files read with LF where git converted them, which is nobody's edit."""
    for applied in (*checkout.sets, *checkout.aside):
        for change in (*applied.plan.changes, *applied.dormant):
            if change.before or not change.after or b"\r" in change.after.data:
                continue
            disk = checkout.disk.read(change.path)
            if disk and _is_converted(checkout, change.path, disk):
                checkout.disk.read_with_lf(change.path)
                checkout.head.read_unconverted(change.path)


def _is_converted(checkout: Checkout, path: str, file: File) -> bool:
    if b"\r\n" not in file.data or not checkout.head.commit:
        return False
    stored = git.line(checkout.root, "hash-object", "--stdin", f"--path={path}", stdin=file.data)
    return stored == blob_id(plain_text.with_lf(file.data))
