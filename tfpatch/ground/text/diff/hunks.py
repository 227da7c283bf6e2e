"""What a hunk is, and applying hunks whose places are known. `hunk_placer` finds the places."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import Block

# The marks with which a hunk's lines start.
CONTEXT = b" "
REMOVED = b"-"
ADDED = b"+"

_OPPOSITE_MARKS = {CONTEXT: CONTEXT, REMOVED: ADDED, ADDED: REMOVED}
_MOST_LINES_QUOTED = 16


@frozen
class Hunk:
    """A run of changes in one file, with the unchanged lines around them."""

    # Where its header says that it starts in the old file and in the new one, counted from 0.
    old_start: int
    new_start: int
    # Each line's mark, and its text with its ending. Only a file's last line can lack an ending.
    lines: tuple[tuple[bytes, bytes], ...]
    line_in_patch: int  # that of its header, counted from 1
    is_short: bool = False  # it has lost some of its trailing context
    heading: bytes = b""  # what follows its second `@@`: the line that opens its function

    @functools.cached_property
    def old_lines(self) -> list[bytes]:
        """The lines that the hunk expects to find. An insertion with no context has none."""
        return self._marked(CONTEXT, REMOVED)

    @functools.cached_property
    def new_lines(self) -> list[bytes]:
        """The lines that the hunk leaves in their place: its result."""
        return self._marked(CONTEXT, ADDED)

    @property
    def added_lines(self) -> list[bytes]:
        return self._marked(ADDED)

    @property
    def removed_lines(self) -> list[bytes]:
        return self._marked(REMOVED)

    @property
    def has_context(self) -> bool:
        return bool(self._marked(CONTEXT))

    @property
    def leading_context(self) -> int:
        """The number of lines before the first change."""
        return _count_leading_context(self.lines)

    @property
    def trailing_context(self) -> int:
        """The number of lines after the last change."""
        return _count_leading_context(self.lines[::-1])

    @property
    def ends_the_file(self) -> bool:
        """Whether its context stops early, as a diff's does when it meets the end of the file."""
        return self.trailing_context < self.leading_context and not self.is_short

    @property
    def title(self) -> str:
        """The hunk's name in a message."""
        return f"the hunk on line {self.line_in_patch} of the patch"

    def edits(self) -> Iterator[Block]:
        """Yield each run of changed lines, counted from the hunk's first line on either side."""
        start = 0
        new_start = 0
        for is_context, run in itertools.groupby(self.lines, key=_is_context):
            marks = [mark for mark, _ in run]
            end = start + len(marks) - marks.count(ADDED)
            new_end = new_start + len(marks) - marks.count(REMOVED)
            if not is_context:
                yield Block(start, end, new_start, new_end)
            start, new_start = end, new_end

    def reversed(self) -> "Hunk":
        """Return the hunk that undoes this one. It matches where this one has been applied."""
        lines = tuple((_OPPOSITE_MARKS[mark], text) for mark, text in self.lines)
        return replace(self, old_start=self.new_start, new_start=self.old_start, lines=lines)

    def fuzzed(self, fuzz: int) -> "Hunk":
        """Return the hunk with up to `fuzz` lines of context taken off each end."""
        start = min(fuzz, self.leading_context)
        end = len(self.lines) - min(fuzz, self.trailing_context)
        return replace(
            self,
            old_start=self.old_start + start,
            lines=self.lines[start:end],
            is_short=True,  # what is left of its context says nothing about the file's end
        )

    def _marked(self, *marks: bytes) -> list[bytes]:
        return [text for mark, text in self.lines if mark in marks]


def _is_context(line: tuple[bytes, bytes]) -> bool:
    mark, _ = line
    return mark == CONTEXT


def _count_leading_context(lines: Sequence[tuple[bytes, bytes]]) -> int:
    return len(list(itertools.takewhile(_is_context, lines)))


class Placement(NamedTuple):
    """A hunk with the place in a file where it goes."""

    hunk: Hunk  # fuzzed, if the match took fuzz
    start: int  # the line of the file at which the hunk's first line lies, counted from 0
    leeway: str = ""  # what it took beyond an exact and unambiguous match, in words for a note

    @property
    def end(self) -> int:
        """The line after those that the hunk's old lines match."""
        return self.start + len(self.hunk.old_lines)

    @property
    def changed_line(self) -> int:
        """The line of the hunk's first change, counted from 1 for a message."""
        return self.start + self.hunk.leading_context + 1


def apply(data: bytes, placements: Sequence[Placement]) -> bytes:
    """Apply hunks at their places, which must be in order from top to bottom.

    Unchanged lines are copied from the file and never from a hunk's context, so they keep their
    line endings, and the context of two hunks may overlap.
    """
    lines = plain_text.lines(data)
    ending = plain_text.newline(data)
    patched: list[bytes] = []
    copied_to = 0  # the file's lines above this one are copied or removed
    for placement in placements:
        hunk = placement.hunk
        # A hunk that matches byte for byte means its line endings. Others get the file's.
        is_exact = lines[placement.start : placement.end] == hunk.old_lines
        for edit in hunk.edits():
            _extend(patched, lines[copied_to : placement.start + edit.start], ending)
            for line in hunk.new_lines[edit.new_slice]:
                if not is_exact:
                    line = plain_text.with_newline(line, ending)
                _extend(patched, [line], ending)
            copied_to = max(copied_to, placement.start + edit.end)
    _extend(patched, lines[copied_to:], ending)
    return b"".join(patched)


def _extend(lines: list[bytes], more: list[bytes], ending: bytes) -> None:
    """Add lines to a list. If its last line had no ending, that line gets one."""
    if more and lines and not lines[-1].endswith(b"\n"):
        lines[-1] += ending
    lines += more


def quote(hunks: Sequence[Hunk]) -> str:
    """Show the first lines of some hunks in a message."""
    lines = []
    for hunk in hunks:
        lines += [mark + text for mark, text in hunk.lines]
    return quote_lines(lines)


def quote_lines(lines: Sequence[bytes]) -> str:
    """Show the first of these lines in a message, each after a bar."""
    quoted = []
    for line in lines[:_MOST_LINES_QUOTED]:
        quoted.append(f"| {plain_text.decode(line).rstrip()}")
    if len(lines) > _MOST_LINES_QUOTED:
        quoted.append("| ...")
    return "\n".join(quoted)
