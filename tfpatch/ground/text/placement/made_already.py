"""Proving, with the old file at hand, that the tree has made one of a patch's edits already.

The proof has two parts. Within the edit's own scope, the lines between two unchanged ones must be
exactly what the patch makes them. And if the edit removes lines, the scope must not have gained
one that looks like them.
"""

import bisect
import re
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import leftovers
from tfpatch.ground.text.diff.linediff import Block
from tfpatch.ground.text.placement.versions import CONTEXT_LINES, Home, Versions

_REACH = 2 * CONTEXT_LINES  # how far from an edit an unchanged line is looked for


class _Anchor(NamedTuple):
    """An old line that neither side has changed, by its place in their versions."""

    current: int
    new: int


def is_made_already(versions: Versions, edit: Block, home: Home) -> bool:
    """Tell whether the tree has this edit.

    Raises Conflict if it seems to, but a line that the edit removes may live on.
    """
    if not _has_result(versions, edit, home):
        return False
    survivor = _survivor(versions, edit, home)
    if survivor:
        quoted = plain_text.decode(survivor).strip()
        raise versions.conflict(edit, f"what the patch removes may live on as `{quoted}`")
    return True


def _has_result(versions: Versions, edit: Block, home: Home) -> bool:
    """Tell whether the lines between two anchors around the edit are just the patch's.

    A diff can state one change at several places, so wider spans are tried after the nearest.
    """
    lines_above = range(edit.start - 1, edit.start - 1 - _REACH, -1)
    lines_below = range(edit.end, edit.end + _REACH)
    for above in _anchors(versions, lines_above, home):
        for below in _anchors(versions, lines_below, home):
            in_tree = versions.current[above.current + 1 : below.current]
            in_patch = versions.new[above.new + 1 : below.new]
            if in_tree != in_patch:
                continue
            if above.current >= below.current:
                return False  # the anchors have changed places, so the span only seems empty
            return versions.keeps_its_branch(edit, first=above.current, last=below.current)
    return False


def _anchors(versions: Versions, old_lines: range, home: Home) -> Iterator[_Anchor]:
    """Yield those of the old lines that both the tree and the patch have kept."""
    for old_line in old_lines:
        current_line = versions.locate(old_line, home)
        new_line = _line_in_new(versions.edits, old_line)
        if current_line is not None and new_line is not None:
            yield _Anchor(current=current_line, new=new_line)


def _line_in_new(edits: list[Block], old_line: int) -> int | None:
    """Find where the patch leaves an old line. Returns None if it removes the line."""
    earlier_count = bisect.bisect_right(edits, old_line, key=attrgetter("start"))
    if earlier_count == 0:
        return old_line  # also for line -1, which stands for the top of the file
    last_earlier = edits[earlier_count - 1]
    if old_line < last_earlier.end:
        return None
    return last_earlier.new_end + (old_line - last_earlier.end)


def _survivor(versions: Versions, edit: Block, home: Home) -> bytes | None:
    """Find a line that the tree has gained, and that looks like one which the edit removes."""
    if edit.old_length <= edit.new_length:
        return None  # the added lines stand in the place of the removed ones

    gained = versions.counterparts.gained_lines(home.old)
    gained += _lines_of_new_helpers(versions, home, callers=gained)
    # What the patch itself adds is expected to be there.
    added_by_patch = set()
    for other_edit in versions.edits:
        added_by_patch.update(versions.added(other_edit))
    candidates = [line for line in gained if line not in added_by_patch]

    context_start = max(edit.start - CONTEXT_LINES, home.old.start)
    context_end = min(edit.end + CONTEXT_LINES, home.old.end)
    neighbours = versions.old[context_start : edit.start] + versions.old[edit.end : context_end]
    return leftovers.survivor(
        removed=versions.removed(edit),
        neighbours=neighbours,
        candidates=candidates,
    )


def _lines_of_new_helpers(versions: Versions, home: Home, *, callers: list[bytes]) -> list[bytes]:
    """List the lines of new functions that `callers` name. Removed lines may have moved there."""
    called = set(re.findall(r"\w+", plain_text.decode(b"".join(callers))))
    lines = []
    for scope in versions.counterparts.new_neighbours(home.old):
        _, _, unqualified_name = scope.name.rpartition("::")
        if unqualified_name in called:
            lines += versions.current[scope.start : scope.end]
    return lines
