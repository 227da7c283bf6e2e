"""One file's diff together with the file of the draft that it is being applied to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.diff import hunks
from tfpatch.ground.text.diff.hunks import Hunk, Placement
from tfpatch.ground.text.diff.patchfile import FileDiff
from tfpatch.model.sets.model import Patch
from tfpatch.plan.draft import Draft

_WAY_FORWARD = (
    "Give the revision that it was made on as `base`, in a clone that has it; "
    "or allow `fuzz` or `nearest`; or port the set with `tfpatch rebase`."
)


class FilePatch(NamedTuple):
    """What every step in applying a file's diff needs, and the ways in which it can end."""

    draft: Draft
    patch: Patch
    diff: FileDiff
    path: str  # in the draft; where the file has moved, that is not the path which the diff names

    @property
    def summary(self) -> str:
        """The words for this step in the plan."""
        return f"apply {self.patch.source}"

    def write_hunks(self, placements: Sequence[Placement]) -> None:
        """Apply hunks to the file at these places."""
        file = self.draft.require(self.path)
        patched = replace(file, data=hunks.apply(file.data, placements))
        self.draft.write(self.path, patched, self.summary)

    def note_upstream(self, hunk: Hunk, *, line: int | None = None, is_whole: bool = True) -> None:
        """Tell the user that a hunk, or a part of it, is skipped because the file has it."""
        self.draft.upstream_patches.add(self.patch.index)
        place = self.path
        if line is not None:
            place += f":{line}"
        subject = hunk.title
        if not is_whole:
            subject = f"a part of {subject}"
        self.draft.note(f"{place}: {subject} is already upstream")

    def misfit(self, problem: str) -> Misfit:
        """Make the error for a problem with this file."""
        return Misfit(problem).in_file(self.path)

    def unplaced(self, misfit: Misfit) -> Misfit:
        """Make the error for a hunk that has no certain place. It says what the user can do."""
        return misfit.followed_by(_WAY_FORWARD).in_file(self.path)
