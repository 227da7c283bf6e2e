"""Three-way merge by lines.

Unlike git's, it lets edits on neighbouring lines both through: a user's dep beside a set's dep is the
usual case here. Edits that overlap, or that continue a block which the other side removes, collide.
"""

from dataclasses import replace
from typing import NamedTuple

from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import SYMLINK, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import differences, indentation


class Collision(Refused):
    """Both sides changed the same place. `line` counts in their file; 0 is the whole file."""

    def __init__(self, line: int = 0) -> None:
        super().__init__("both sides changed the same lines")
        self.line = line


class _Edit(NamedTuple):
    start: int
    end: int
    lines: tuple[bytes, ...]


def merge_files(ancestor: File | None, ours: File | None, theirs: File | None) -> File | None:
    if ours in (ancestor, theirs):
        return theirs
    if theirs == ancestor:
        if ours and theirs and ours.mode == theirs.mode:
            return replace(ours, permissions=theirs.permissions)
        return ours
    if not (ancestor and ours and theirs) or SYMLINK in (ancestor.mode, ours.mode, theirs.mode):
        raise Collision
    keeps_mode = theirs if ours.mode == ancestor.mode else ours
    return replace(keeps_mode, data=merge(ancestor.data, ours.data, theirs.data))


def merge(ancestor: bytes, ours: bytes, theirs: bytes) -> bytes:
    if ours in (ancestor, theirs):
        return theirs
    if theirs == ancestor:
        return ours
    if any(map(plain_text.is_binary, (ancestor, ours, theirs))):
        raise Collision
    if (ending := plain_text.newline(theirs)) != plain_text.newline(ancestor):
        # Their editor converted the file; follow it rather than see every line as changed.
        ancestor, ours = (
            plain_text.with_lf(side).replace(b"\n", ending) for side in (ancestor, ours)
        )
    base = plain_text.lines(ancestor)
    their_edits = _edits(base, plain_text.lines(theirs))
    line_of = _edits(base, plain_text.lines(ours)) | their_edits
    merged: list[bytes] = []
    last = _Edit(0, 0, ())
    for edit in sorted(line_of):
        unfinished = (
            edit.start == last.end and merged and not merged[-1].endswith(b"\n") and edit.lines
        )
        if unfinished or _collide(base, last, edit):
            raise Collision(line_of[edit if edit in their_edits else last])
        merged += [*base[last.end : edit.start], *edit.lines]
        last = edit
    return b"".join(merged + base[last.end :])


def _edits(base: list[bytes], side: list[bytes]) -> dict[_Edit, int]:
    """Each edit with its line on that side."""
    return {
        _Edit(block.start, block.end, tuple(side[block.new_start : block.new_end])): block.new_start
        + 1
        for block in differences(base, side)
    }


def _collide(base: list[bytes], first: _Edit, second: _Edit) -> bool:
    if second.start != first.end:
        return second.start < first.end
    if first.start == second.end:  # two insertions at one place have no right order
        return bool(first.lines)
    removed = [line for line in base[first.start : first.end] if line.strip()]
    added = [line for line in second.lines if line.strip()]
    if first.lines or not removed or not added:
        return False
    return indentation(added[0]) > indentation(removed[0])
