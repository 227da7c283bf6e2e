"""Placing hunks by their context, where scopes rule out some of the matches.

`diff.hunk_placer` does the matching. Each function here gives it the objection that fits what is
known: the hunk's heading, or the scope that the hunk had in the old file.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tfpatch.ground.text.diff.hunk_placer import HunkPlacer, Leeway
from tfpatch.ground.text.diff.hunks import Hunk, Placement
from tfpatch.ground.text.placement.counterparts import Counterparts
from tfpatch.ground.text.placement.headings import Headings
from tfpatch.ground.text.placement.upstream import ResultFinder


class Matched(NamedTuple):
    """What becomes of the hunks of one file."""

    placements: list[Placement]  # of those to apply
    upstream: list[Placement]  # of those that the file has already, each where its result is


def under_headings(path: str, data: bytes, file_hunks: Sequence[Hunk]) -> list[Placement]:
    """Place every hunk, each under the function that its header names. Raises Misfit."""
    placer = HunkPlacer(data, objection=Headings(path, data).objection)
    return placer.place_all(file_hunks)


def without_old_file(path: str, data: bytes, file_hunks: Sequence[Hunk], leeway: Leeway) -> Matched:
    """Place each hunk under its heading, or show that the file has its result. Raises Misfit."""
    placer = HunkPlacer(data, leeway=leeway, objection=Headings(path, data).objection)
    results = ResultFinder(path, data, placer)
    matched = Matched(placements=[], upstream=[])
    for hunk in file_hunks:
        result_start = results.find(hunk)
        if result_start is None:
            matched.placements.append(placer.place(hunk))
        else:
            matched.upstream.append(Placement(hunk, start=result_start))
            placer.move_past(hunk, end=result_start + len(hunk.new_lines))
    return matched


def within_scopes(
    counterparts: Counterparts,
    in_old_file: Sequence[Placement],
    leeway: Leeway,
) -> list[Placement]:
    """Place hunks with the user's leeway, but only in the scopes that they had in the old file.

    Raises Misfit.
    """
    # A fuzzed hunk is another object, so it is known by its line in the patch.
    old_placements = {placement.hunk.line_in_patch: placement for placement in in_old_file}

    def objection(hunk: Hunk, start: int) -> str | None:
        old = old_placements[hunk.line_in_patch]
        for old_edit, edit in zip(old.hunk.edits(), hunk.edits(), strict=True):
            old_lines = old_edit.shifted(old.start)
            lines = edit.shifted(start)
            meant = counterparts.old_root.around(old_lines.start, old_lines.end)
            reached = counterparts.current_root.around(lines.start, lines.end)
            if counterparts.scope(meant) is not reached:
                return f"in {reached.title}, but was made in {meant.title}"
        return None

    current = b"".join(counterparts.current_lines)
    placer = HunkPlacer(current, leeway=leeway, objection=objection)
    return placer.place_all([placement.hunk for placement in in_old_file])
