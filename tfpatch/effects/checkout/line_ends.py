"""Files that git has converted to CRLF in the work tree, as it does with `core.autocrlf`.

Such a conversion is nobody's edit, and must not show in a diff that is meant for other checkouts.
"""

from dataclasses import replace

from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system import git
from tfpatch.ground.system.files import Change, File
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
    """Have the checkout read the sets' new files with LF, where git has converted them.

    A new file is one edit, so any other line ends would make all of it look changed.
    """
    for applied in checkout.known_sets:
        for change in applied.all_changes:
            if not _adds_file_with_lf(change):
                continue
            disk = checkout.disk.read(change.path)
            if disk and _is_converted(checkout, change.path, disk):
                checkout.disk.read_with_lf(change.path)
                checkout.head.read_unconverted(change.path)


def _adds_file_with_lf(change: Change) -> bool:
    if change.before or not change.after:
        return False
    return b"\r" not in change.after.data


def _is_converted(checkout: Checkout, path: str, file: File) -> bool:
    """Whether a file has CRLF line ends that git would store as LF."""
    if b"\r\n" not in file.data or not checkout.head.commit:
        return False
    # Only git knows what its settings and attributes say for this path.
    stored_id = git.line(checkout.root, "hash-object", "--stdin", f"--path={path}", stdin=file.data)
    return stored_id == blob_id(plain_text.with_lf(file.data))
