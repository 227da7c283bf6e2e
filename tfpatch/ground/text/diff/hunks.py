"""Hunks, the lines of a file that they match, and applying them. matching.py chooses the place."""

import difflib
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import Block

CONTEXT, REMOVED, ADDED = b" ", b"-", b"+"
_MOST_LINES_SHOWN = 16


@dataclass(frozen=True)
class Hunk:
    old_start: int  # counted from 0
    new_start: int
    lines: tuple[tuple[bytes, bytes], ...]  # a mark and a line with its ending, if it has one
    number: int  # the line of its header in the patch
    is_short: bool = False  # it lacks some trailing context
    heading: bytes = b""  # what follows its second `@@`, stripped: the line that opens its function

    def side(self, without: bytes) -> list[bytes]:
        return [line for mark, line in self.lines if mark != without]

    def context(self) -> tuple[int, int]:
        """The number of lines before the first change and after the last."""
        changed = [at for at, (mark, _) in enumerate(self.lines) if mark != CONTEXT] or [0]
        return changed[0], len(self.lines) - 1 - changed[-1]

    @property
    def ends_the_file(self) -> bool:
        lead, trail = self.context()
        return trail < lead and not self.is_short

    def edits(self) -> Iterator[Block]:
        """Each run of changed lines, counted from the hunk's first line on either side."""
        at = new_at = 0
        for is_context, run in itertools.groupby(self.lines, lambda line: line[0] == CONTEXT):
            marks = [mark for mark, _ in run]
            end = at + len(marks) - marks.count(ADDED)
            new_end = new_at + len(marks) - marks.count(REMOVED)
            if not is_context:
                yield Block(at, end, new_at, new_end)
            at, new_at = end, new_end

    def reversed(self) -> "Hunk":
        swap = {CONTEXT: CONTEXT, REMOVED: ADDED, ADDED: REMOVED}
        lines = tuple((swap[mark], line) for mark, line in self.lines)
        return replace(self, old_start=self.new_start, new_start=self.old_start, lines=lines)

    def fuzzed(self, fuzz: int) -> "Hunk":
        lead, trail = (min(fuzz, lines) for lines in self.context())
        lines = self.lines[lead : len(self.lines) - trail]
        return replace(self, old_start=self.old_start + lead, lines=lines, is_short=True)


class Leeway(NamedTuple):
    """What the user allows beyond an exact and unambiguous match."""

    fuzz: int = 0
    nearest: bool = False


class Placement(NamedTuple):
    hunk: Hunk
    at: int
    leeway: str  # the leeway that it took, if any

    @property
    def changed_line(self) -> int:
        return self.at + self.hunk.context()[0] + 1


class Target:
    """Lines match whatever their endings, so that an LF patch fits a CRLF file."""

    def __init__(self, data: bytes) -> None:
        self.lines = plain_text.lines(data)
        self.keys = [line_key(line) for line in self.lines]
        self.places = defaultdict(list)
        for at, key in enumerate(self.keys):
            self.places[key].append(at)

    def matches(self, hunk: Hunk, start: int) -> list[int]:
        old = [line_key(line) for line in hunk.side(without=ADDED)]
        if not old:
            return []
        rarest = min(range(len(old)), key=lambda index: len(self.places[old[index]]))
        places = (at - rarest for at in self.places[old[rarest]])
        found = [at for at in places if at >= start and self.keys[at : at + len(old)] == old]
        # Context that stops early means an end of the file, where that is among the matches.
        if hunk.ends_the_file:
            return [at for at in found if at + len(old) == len(self.keys)] or found
        return found


def line_key(line: bytes) -> bytes:
    """A line as it is compared: with an LF ending, if it has an ending."""
    return line.removesuffix(b"\r\n") + b"\n" if line.endswith(b"\r\n") else line


def apply(data: bytes, placements: Sequence[Placement]) -> bytes:
    lines = plain_text.lines(data)
    result: list[bytes] = []
    done = 0
    for hunk, at, _ in placements:
        old = hunk.side(without=ADDED)
        is_exact = lines[at : at + len(old)] == old
        for mark, line in hunk.lines:
            if mark != CONTEXT:
                result += lines[done:at]
                done = max(done, at + (mark == REMOVED))
            if mark == ADDED:
                result.append(
                    line if is_exact else line_key(line).replace(b"\n", plain_text.newline(data))
                )
            else:
                at += 1
    result += lines[done:]
    ending = plain_text.newline(data)
    return b"".join(
        [line if line.endswith(b"\n") else line + ending for line in result[:-1]] + result[-1:]
    )


def _quoted(lines: Sequence[bytes]) -> str:
    shown = [f"| {plain_text.decode(line).rstrip()}" for line in lines[:_MOST_LINES_SHOWN]]
    return "\n".join(shown + ["| ..."] * (len(lines) > _MOST_LINES_SHOWN))


def shown(hunks: Sequence[Hunk]) -> str:
    return _quoted([mark + line for hunk in hunks for mark, line in hunk.lines])


def nearest_text(target: Target, hunk: Hunk) -> str:
    """Each line of the hunk votes for where the hunk would start; rare lines count most."""
    old = [line_key(line) for line in hunk.side(without=ADDED)]
    votes: defaultdict[int, float] = defaultdict(float)
    for index, line in enumerate(old[:50]):
        similar = (
            [line]
            if target.places[line] or index > 5
            else difflib.get_close_matches(line, list(target.places), 1)
        )
        for places in (target.places[key] for key in similar):
            for at in places:
                votes[max(at - index, 0)] += 1 / len(places)
    if not votes:
        return "\nnothing in the file is like it"
    at = max(votes, key=lambda at: (round(votes[at], 3), -abs(at - hunk.old_start)))
    nearest = [CONTEXT + line for line in target.lines[at : at + len(old)]]
    return f"\nthe nearest text is on line {at + 1}:\n{_quoted(nearest)}"
