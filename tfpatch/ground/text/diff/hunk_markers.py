"""Writing hunks that do not fit into a file, between conflict markers.

The place is a guess: it is the text that is most like the hunk. So nothing is ever merged here, and
keeping the first side of every conflict gives the file back as it was.
"""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.hunks import ADDED, CONTEXT, REMOVED, Hunk
from tfpatch.ground.text.diff.leftovers import says_something
from tfpatch.ground.text.diff.line_index import LineIndex, with_lf
from tfpatch.ground.text.diff.linediff import differences

# How many lines the file may have gained on each side, within the text that a hunk was made on.
_SLACK = 12
# A text that has no more than this share of a hunk's lines is like it only by chance.
_TOO_SMALL_A_SHARE = 0.25


class _Conflict(NamedTuple):
    """The file's lines from `start` to `end`, and what a patch says of them."""

    start: int
    end: int
    expected: Sequence[bytes]
    wanted: Sequence[bytes]
    label: str


def mark_hunks(data: bytes, file_hunks: Sequence[Hunk], *, patch_name: str) -> bytes:
    """Put each hunk between markers. One that nothing in the file is like goes to the end."""
    index = LineIndex(data)
    file_end = len(index.lines)
    conflicts: list[_Conflict] = []
    for hunk in file_hunks:
        label = f"{patch_name}:{hunk.line_in_patch}"
        placed = _beside_like_text(hunk, index, label=label)
        if placed and not _overlap(placed, conflicts):
            conflicts += placed
        else:
            conflicts.append(_Conflict(file_end, file_end, hunk.old_lines, hunk.new_lines, label))
    return _with_markers(data, conflicts)


def mark_differences(data: bytes, wanted: bytes, *, patch_name: str) -> bytes:
    """Put markers wherever a file differs from the one that a patch wants in its place."""
    lines = plain_text.lines(plain_text.with_lf(data))
    wanted_lines = plain_text.lines(plain_text.with_lf(wanted))
    conflicts = []
    for block in differences(lines, wanted_lines):
        wanted_part = wanted_lines[block.new_slice]
        conflicts.append(_Conflict(block.start, block.end, (), wanted_part, patch_name))
    return _with_markers(data, conflicts)


def with_question(data: bytes, question: str) -> bytes:
    """End a file with an empty conflict, which stays until the user has answered the question."""
    text = f"<<<<<<< {question}\n>>>>>>> if so, delete these two lines\n"
    return plain_text.insert_lines(data, len(data), text)


def _beside_like_text(hunk: Hunk, index: LineIndex, *, label: str) -> list[_Conflict]:
    """Make a conflict of each part of a hunk that lies between two context lines of the file."""
    places = _places_of_old_lines(hunk, index)
    telling = {number for number, line in enumerate(hunk.old_lines) if says_something(line)}
    if len(telling.intersection(places)) <= _TOO_SMALL_A_SHARE * len(telling):
        return []

    first_number = min(places)
    start = max(places[first_number] - first_number, 0)
    conflicts = []
    expected: list[bytes] = []
    wanted: list[bytes] = []
    number = 0  # among the hunk's old lines
    for mark, text in hunk.lines:
        if mark == CONTEXT and number in places:
            if expected != wanted:
                conflicts.append(_Conflict(start, places[number], expected, wanted, label))
            start = places[number] + 1
            expected = []
            wanted = []
        else:
            if mark != ADDED:
                expected.append(text)
            if mark != REMOVED:
                wanted.append(text)
        if mark != ADDED:
            number += 1

    if expected != wanted:
        last_number = max(places)
        end = min(places[last_number] + number - last_number, len(index.lines))
        conflicts.append(_Conflict(start, end, expected, wanted, label))
    return conflicts


def _places_of_old_lines(hunk: Hunk, index: LineIndex) -> dict[int, int]:
    """Pair the hunk's old lines with the same lines in the text that is most like it."""
    nearest_start = index.nearest_start(hunk)
    if nearest_start is None:
        return {}
    old_lines = with_lf(hunk.old_lines)
    window_start = max(nearest_start - _SLACK, 0)
    window = index.lines[window_start : nearest_start + len(old_lines) + _SLACK]

    places = {}
    matcher = difflib.SequenceMatcher(a=old_lines, b=window, autojunk=False)
    for old_start, start_in_window, length in matcher.get_matching_blocks():
        for offset in range(length):
            places[old_start + offset] = window_start + start_in_window + offset
    return places


def _overlap(some: Sequence[_Conflict], others: Sequence[_Conflict]) -> bool:
    for one in some:
        if any(one.start < other.end and other.start < one.end for other in others):
            return True
    return False


def _with_markers(data: bytes, conflicts: Sequence[_Conflict]) -> bytes:
    """Write the conflicts as git does with `merge.conflictStyle = diff3`."""
    lines = plain_text.lines(data)
    ending = plain_text.newline(data)

    def converted(patch_lines: Sequence[bytes]) -> list[bytes]:
        return [plain_text.with_newline(line, ending) for line in patch_lines]

    marked: list[bytes] = []
    copied_to = 0
    for conflict in sorted(conflicts, key=lambda conflict: (conflict.start, conflict.end)):
        marked += lines[copied_to : conflict.start]
        marked += [b"<<<<<<< the tree", *lines[conflict.start : conflict.end]]
        marked += [b"||||||| what the patch expects", *converted(conflict.expected)]
        marked += [b"=======", *converted(conflict.wanted)]
        marked.append(f">>>>>>> {conflict.label}".encode(errors="replace"))
        copied_to = conflict.end

    # The markers have no line ending yet, and nor may a file's last line, which they now follow.
    ended = [line if line.endswith(b"\n") else line + ending for line in marked]
    return b"".join(ended + lines[copied_to:])
