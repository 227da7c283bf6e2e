"""git's three-way merge of one file, for conflicts that the user resolves in an editor."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfpatch.ground.system.git import process


class MergedFile(NamedTuple):
    """The result of a merge."""

    data: bytes
    has_conflicts: bool


def merge_file(
    ancestor: bytes, ours: bytes, theirs: bytes, labels: Sequence[str] = ("", "", "")
) -> MergedFile:
    """Merge `ours` into `theirs`, and put markers round what conflicts.

    The labels go in the order of the markers: theirs, the ancestor, ours.
    """
    import tempfile  # slow to import, and every command imports this module

    versions = {"theirs": theirs, "ancestor": ancestor, "ours": ours}
    arguments = ["merge-file", "--stdout", "--diff3"]
    for label in labels:
        arguments += ["-L", label]
    with tempfile.TemporaryDirectory() as scratch:
        for name, data in versions.items():
            Path(scratch, name).write_bytes(data)
        with process.start(Path(scratch), [*arguments, *versions]) as merge:
            output, _ = merge.communicate()
    return MergedFile(data=output, has_conflicts=merge.returncode != 0)
