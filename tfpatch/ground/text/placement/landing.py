"""Finding the place in the current file for one edit of a patch, within the edit's own scope.

The lines that an edit removes must all be there, unchanged and together. An insertion removes
none, so it needs an unchanged line on at least one side. That is less than git asks, which wants
both neighbours unchanged. The checks on indentation make up for it: they refuse an edit that would
end up in another block than the one that it was written in.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tfpatch.ground.text.diff.leftovers import says_something
from tfpatch.ground.text.diff.linediff import Block, indentation
from tfpatch.ground.text.placement.scopes import Scope
from tfpatch.ground.text.placement.versions import CONTEXT_LINES, Home, Versions


class Landing(NamedTuple):
    """An edit replaces current[start:end]. Landings sort from top to bottom."""

    start: int
    end: int
    edit: Block


def find_landing(versions: Versions, edit: Block, home: Home) -> Landing:
    """Find where to make an edit. Raises Conflict if it has no certain place."""
    if edit.is_insertion:
        start = _place_of_insertion(versions, edit, home)
    else:
        start = _place_of_removed_lines(versions, edit, home)
    if start is None:
        start = _place_by_context(versions, edit, home)
    if start is None:
        raise versions.conflict(edit, "the tree has changed the lines that the patch changes")

    if not versions.keeps_its_branch(edit, first=start, last=start):
        raise versions.conflict(edit, "the lines that the patch changes are under another #if")
    landing = Landing(start=start, end=start + edit.old_length, edit=edit)
    # Upstream may have made the same fix a few lines away. It must not be made twice.
    if not _has_its_context(versions, landing) and _repeats_gained_lines(versions, edit, home):
        raise versions.conflict(edit, "the tree has the lines that the patch adds, among others")
    return landing


def _place_of_removed_lines(versions: Versions, edit: Block, home: Home) -> int | None:
    """Find where the lines that an edit removes or replaces start now."""
    start = versions.counterparts.line(edit.start)
    if start is None:
        return None
    for offset in range(edit.old_length):
        if versions.counterparts.line(edit.start + offset) != start + offset:
            return None

    if edit.is_removal:
        # The tree may have added to the end of a block that the patch removes. Those lines would
        # be left behind, and join the block above.
        end = start + edit.old_length
        next_unchanged = versions.locate(edit.end, home)
        if next_unchanged is None:
            next_unchanged = end + 1
        if _continues(versions.removed(edit), following=versions.current[end:next_unchanged]):
            return None
    return start


def _place_of_insertion(versions: Versions, edit: Block, home: Home) -> int | None:
    """Find the line above which to add lines, by the unchanged lines on each side of them."""
    above = versions.locate(edit.start - 1, home)
    below = versions.locate(edit.end, home)
    if above is not None and below is not None:
        if below != above + 1:
            return None  # the tree has added lines here too, and the two have no right order
        return below

    if above is not None:
        if _splits_a_block(versions, edit, place=above + 1):
            return None
        return above + 1

    if below is not None:
        if _joins_another_block(versions, edit, place=below):
            return None
        if _ends_a_removed_block(versions, edit, home, place=below):
            return None
        return below
    return None


def _splits_a_block(versions: Versions, edit: Block, *, place: int) -> bool:
    """Tell whether the lines were added after a block, and the tree has made that block longer."""
    added = versions.added(edit)
    if _continues(added, following=versions.old[edit.end :]):
        return False  # deeper lines followed them in the patch too
    return _continues(added, following=versions.current[place:])


def _joins_another_block(versions: Versions, edit: Block, *, place: int) -> bool:
    """Tell whether the lines end a block, and the tree has put another after it, like `else:`."""
    added = versions.added(edit)
    old_opener = _block_opener(versions.old, place=edit.start, added=added)
    if old_opener is None:
        return False
    meant_opener = versions.counterparts.line(old_opener)
    if meant_opener is None:
        return False
    return meant_opener != _block_opener(versions.current, place=place, added=added)


def _ends_a_removed_block(versions: Versions, edit: Block, home: Home, *, place: int) -> bool:
    """Tell whether the patch adds to the end of a block that the tree has removed."""
    first_changed = edit.start - 1
    while first_changed > home.old.start and versions.locate(first_changed - 1, home) is None:
        first_changed -= 1
    # If the unchanged lines on both sides now meet, those between were removed and not replaced.
    if versions.locate(first_changed - 1, home) != place - 1:
        return False
    removed_by_tree = versions.old[first_changed : edit.start]
    return _continues(removed_by_tree, following=versions.added(edit))


def _place_by_context(versions: Versions, edit: Block, home: Home) -> int | None:
    """Follow lines that have moved within their scope, which a diff shows as removed and added.

    The edit's lines with their context must occur once in the scope, both then and now.
    """
    context_start = max(edit.start - CONTEXT_LINES, home.old.start)
    context_end = min(edit.end + CONTEXT_LINES, home.old.end)
    wanted = versions.old[context_start:context_end]
    if _occurrences(wanted, versions.old, within=home.old) != [context_start]:
        return None
    occurrences = _occurrences(wanted, versions.current, within=home.current)
    if len(occurrences) != 1:
        return None

    # The one occurrence may lie in a scope within the home, such as a new method.
    start = occurrences[0] + (edit.start - context_start)
    counterparts = versions.counterparts
    made_in = counterparts.old_root.around(edit.start, edit.end)
    lands_in = counterparts.current_root.around(start, start + edit.old_length)
    if lands_in is not counterparts.scope(made_in):
        return None
    return start


def _has_its_context(versions: Versions, landing: Landing) -> bool:
    """Tell whether the lines on both sides of a landing are as they were around the edit."""
    edit = landing.edit
    old_above = versions.old[max(edit.start - CONTEXT_LINES, 0) : edit.start]
    old_below = versions.old[edit.end : edit.end + CONTEXT_LINES]
    above = versions.current[max(landing.start - len(old_above), 0) : landing.start]
    below = versions.current[landing.end : landing.end + len(old_below)]
    return above == old_above and below == old_below


def _repeats_gained_lines(versions: Versions, edit: Block, home: Home) -> bool:
    """Tell whether an insertion adds only lines that the tree has added to the same scope."""
    if not edit.is_insertion:
        return False
    added = set(map(bytes.strip, filter(says_something, versions.added(edit))))
    gained = set(map(bytes.strip, versions.counterparts.gained_lines(home.old)))
    return bool(added) and added <= gained


def _occurrences(wanted: list[bytes], lines: list[bytes], *, within: Scope) -> list[int]:
    starts = []
    for start in range(within.start, within.end - len(wanted) + 1):
        if lines[start : start + len(wanted)] == wanted:
            starts.append(start)
    return starts


def _continues(block: Sequence[bytes], *, following: Sequence[bytes]) -> bool:
    """Tell whether the following lines are indented as a part of the block."""
    block_indent = _first_indentation(block)
    following_indent = _first_indentation(following)
    if block_indent is None or following_indent is None:
        return False
    return following_indent > block_indent


def _first_indentation(lines: Sequence[bytes]) -> int | None:
    """Return the indentation of the first line that is not blank."""
    for line in lines:
        if line.strip():
            return indentation(line)
    return None


def _block_opener(lines: list[bytes], *, place: int, added: list[bytes]) -> int | None:
    """Find the line that opens the block which lines added at this place would be in."""
    for index in reversed(range(place)):
        if is_code(lines[index]) and _continues([lines[index]], following=added):
            return index
    return None


def is_code(line: bytes) -> bool:
    """Tell whether a line has a word in it, and is neither a comment nor a directive."""
    return says_something(line) and not line.lstrip().startswith((b"#", b"//"))
