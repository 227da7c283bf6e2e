"""Three-way merge by lines, for a set's changes and a user's edits of one file.

Unlike git's merge, this lets edits on neighbouring lines both through, because a user's dep beside
a set's dep is the usual case here. Two edits collide if they overlap, if both insert at one place,
or if one continues a block that the other removes.

To carry a patch to another release of a file, see `placement.carry`, which also knows scopes.
"""

from dataclasses import replace
from typing import NamedTuple

from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import SYMLINK, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import differences, indentation


class Collision(Refused):
    """Both sides changed the same place.

    `line` is that place in their file, counted from 1. It is 0 if the files collide as a whole.
    """

    def __init__(self, line: int = 0) -> None:
        super().__init__("both sides changed the same lines")
        self.line = line


class _Edit(NamedTuple):
    """One side replaced ancestor[start:end] with `lines`. Edits sort from top to bottom."""

    start: int
    end: int
    lines: tuple[bytes, ...]


def merge_files(ancestor: File | None, ours: File | None, theirs: File | None) -> File | None:
    """Merge two versions of a file, with their modes. None is a file that does not exist.

    Raises Collision if the versions cannot both be kept.
    """
    if ours in (ancestor, theirs):
        return theirs
    if theirs == ancestor:
        if ours and theirs and ours.mode == theirs.mode:
            # Equality ignores the exact permissions, so they may have changed those.
            return replace(ours, permissions=theirs.permissions)
        return ours

    if not (ancestor and ours and theirs):
        raise Collision
    if SYMLINK in (ancestor.mode, ours.mode, theirs.mode):
        raise Collision
    data = merge(ancestor.data, ours.data, theirs.data)
    if ours.mode == ancestor.mode:
        return replace(theirs, data=data)
    return replace(ours, data=data)


def merge(ancestor: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Make both sides' edits of `ancestor`. Raises Collision if two of them collide."""
    if ours in (ancestor, theirs):
        return theirs
    if theirs == ancestor:
        return ours
    if any(map(plain_text.is_binary, (ancestor, ours, theirs))):
        raise Collision

    their_ending = plain_text.newline(theirs)
    if their_ending != plain_text.newline(ancestor):
        # Their editor converted the file; follow it rather than see every line as changed.
        ancestor = plain_text.with_newline(ancestor, their_ending)
        ours = plain_text.with_newline(ours, their_ending)
    return _merge_lines(
        ancestor=plain_text.lines(ancestor),
        ours=plain_text.lines(ours),
        theirs=plain_text.lines(theirs),
    )


def _merge_lines(*, ancestor: list[bytes], ours: list[bytes], theirs: list[bytes]) -> bytes:
    their_edits = _edits(ancestor, theirs)
    # An edit that both sides made is one key, so it is made once.
    all_edits = _edits(ancestor, ours) | their_edits

    merged: list[bytes] = []
    previous = _Edit(start=0, end=0, lines=())
    for edit in sorted(all_edits):
        if _collide(ancestor, previous, edit) or _would_join_lines(merged, previous, edit):
            their_edit = edit if edit in their_edits else previous
            raise Collision(all_edits[their_edit])
        merged += ancestor[previous.end : edit.start]
        merged += edit.lines
        previous = edit
    merged += ancestor[previous.end :]
    return b"".join(merged)


def _edits(ancestor: list[bytes], side: list[bytes]) -> dict[_Edit, int]:
    """Map each of one side's edits to its line on that side, counted from 1."""
    edits = {}
    for block in differences(ancestor, side):
        edit = _Edit(start=block.start, end=block.end, lines=tuple(side[block.new_slice]))
        edits[edit] = block.new_start + 1
    return edits


def _collide(ancestor: list[bytes], first: _Edit, second: _Edit) -> bool:
    """Tell whether an edit collides with the next one."""
    if second.start != first.end:
        return second.start < first.end

    # The edits touch. Two insertions at one place have no right order.
    if first.start == second.end:
        return bool(first.lines)

    # Indented lines that follow a removed block belonged to it, and would join the block above.
    if first.lines:
        return False
    removed = list(filter(bytes.strip, ancestor[first.start : first.end]))
    added = list(filter(bytes.strip, second.lines))
    if not removed or not added:
        return False
    return indentation(added[0]) > indentation(removed[0])


def _would_join_lines(merged: list[bytes], previous: _Edit, edit: _Edit) -> bool:
    """Tell whether an edit adds lines after a last line that the other side left unfinished."""
    if not merged or not edit.lines or edit.start != previous.end:
        return False
    return not merged[-1].endswith(b"\n")
