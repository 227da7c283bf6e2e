"""New files of a set that git has converted to CRLF, as `core.autocrlf` does after a stash."""

from tfpatch import git
from tfpatch.checkout.state import Checkout
from tfpatch.edits import text
from tfpatch.edits.gitdiff import blob_id
from tfpatch.plan import File


def overlook_conversions(checkout: Checkout) -> None:
    """Has each such file read with LF, on disk and in commits: the conversion is nobody's edit."""
    for applied in (*checkout.sets, *checkout.aside):
        for change in (*applied.plan.changes, *applied.dormant):
            if change.before or not change.after or b"\r" in change.after.data:
                continue
            disk = checkout.disk.read(change.path)
            if disk and b"\r\n" in disk.data and _git_stores_with_lf(checkout, change.path, disk):
                checkout.disk.read_with_lf(change.path)
                checkout.head.read_unconverted(change.path)


def _git_stores_with_lf(checkout: Checkout, path: str, file: File) -> bool:
    if not checkout.head.commit:
        return False
    stored = git.line(checkout.root, "hash-object", "--stdin", f"--path={path}", stdin=file.data)
    return stored == blob_id(text.with_lf(file.data))
