"""Small patches to build test cases from, and a way to read one as a user's is read."""

from typing import NamedTuple

from tfpatch.model.sets import library
from tfpatch.model.sets.model import PatchSet

HEADER = "--- a/a.cc\n+++ b/a.cc\n"
HUNK = "@@ -1,2 +1,3 @@\n line 1\n+first\n line 2\n"
GOOD = HEADER + HUNK  # six lines, which add FIRST
OTHER = GOOD.replace("a.cc", "b.cc")
FIRST = b"first\n"

MAIL_HEAD = "From: A <a@example.invalid>\nSubject: [PATCH] x\n\n"
DIFFSTAT = "---\n a.cc | 1 +\n 1 file changed, 1 insertion(+)\n\n"


class Reading(NamedTuple):
    patch_set: PatchSet
    added: list[bytes]  # by all its hunks
    notes: str


def read(folder, patch):
    """Save a patch as fix.patch, and select it as a set."""
    if isinstance(patch, str):
        patch = patch.encode()
    path = folder / "fix.patch"
    path.write_bytes(patch)
    notes = []
    (patch_set,) = library.select([str(path)], [], folder, note=notes.append)
    return Reading(patch_set, added=added_lines(patch_set), notes="\n".join(notes))


def added_lines(patch_set):
    lines = []
    for diff in patch_set.patches[0].diffs:
        for file_diff in diff.files:
            for hunk in file_diff.hunks:
                lines += hunk.added_lines
    return lines
