"""Placing hunks in a file: at the stated line, or at the only match, and otherwise not at all."""

import difflib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tfpatch.edits import text
from tfpatch.errors import Misfit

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


class _Target:
    """Lines match whatever their endings, so that an LF patch fits a CRLF file."""

    def __init__(self, data: bytes) -> None:
        self.lines = text.lines(data)
        self.keys = [_key(line) for line in self.lines]
        self.places = defaultdict(list)
        for at, key in enumerate(self.keys):
            self.places[key].append(at)

    def matches(self, hunk: Hunk, start: int) -> list[int]:
        old = [_key(line) for line in hunk.side(without=ADDED)]
        if not old:
            return []
        rarest = min(range(len(old)), key=lambda index: len(self.places[old[index]]))
        places = (at - rarest for at in self.places[old[rarest]])
        found = [at for at in places if at >= start and self.keys[at : at + len(old)] == old]
        # Context that stops early means an end of the file, where that is among the matches.
        lead, trail = hunk.context()
        if trail < lead and not hunk.is_short:
            return [at for at in found if at + len(old) == len(self.keys)] or found
        return found


def _key(line: bytes) -> bytes:
    return line.removesuffix(b"\r\n") + b"\n" if line.endswith(b"\r\n") else line


def place(data: bytes, hunks: Sequence[Hunk], leeway: Leeway) -> list[Placement]:
    target = _Target(data)
    placements: list[Placement] = []
    start = offset = 0
    for hunk in hunks:
        placement = _place(target, hunk, start, offset, leeway)
        placements.append(placement)
        offset = placement.at - placement.hunk.old_start
        start = placement.at + len(placement.hunk.side(without=ADDED)) - placement.hunk.context()[1]
    return placements


def _place(target: _Target, hunk: Hunk, start: int, offset: int, leeway: Leeway) -> Placement:
    """`offset` is how far the hunk before this one had moved."""
    if not hunk.side(without=ADDED) and start <= hunk.old_start + offset <= len(target.lines):
        return Placement(hunk, hunk.old_start + offset, "")
    for fuzz in range(leeway.fuzz + 1):
        tried = hunk.fuzzed(fuzz) if fuzz else hunk
        found, stated = target.matches(tried, start), tried.old_start + offset
        took = [f"fuzz {fuzz}"] * bool(fuzz)
        if len(found) > 1 and stated not in found:
            if not leeway.nearest:
                lines = ", ".join(str(at + 1) for at in found[:12]) + ", ..." * (len(found) > 12)
                raise Misfit(f"the hunk on line {hunk.number} of the patch matches at lines {lines}\n{shown([hunk])}")
            took.append(f"the nearest of {len(found)} matches")
        if found:
            return Placement(tried, min(found, key=lambda at: abs(at - stated)), " and ".join(took))
    raise Misfit(
        f"the hunk on line {hunk.number} of the patch matches nowhere\n{shown([hunk])}{_nearest_text(target, hunk)}"
    )


def apply(data: bytes, placements: Sequence[Placement]) -> bytes:
    lines = text.lines(data)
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
                result.append(line if is_exact else _key(line).replace(b"\n", text.newline(data)))
            else:
                at += 1
    result += lines[done:]
    ending = text.newline(data)
    return b"".join([line if line.endswith(b"\n") else line + ending for line in result[:-1]] + result[-1:])


def is_applied(data: bytes, hunks: Sequence[Hunk]) -> bool:
    """Whether the file holds each hunk's result, and has no other place for the hunk."""
    try:
        placements = place(data, [hunk.reversed() for hunk in hunks], Leeway())
    except Misfit:
        return False
    target = _Target(data)
    for hunk, placement in zip(hunks, placements, strict=True):
        old, new = len(hunk.side(without=ADDED)), len(hunk.side(without=REMOVED))
        inside = range(placement.at, placement.at + new - old + 1)
        others = [at for at in target.matches(hunk, 0) if at not in inside]
        if not new or hunk.old_start in others or (others and not _adds_something_unique(target, hunk)):
            return False
    return bool(hunks)


def _adds_something_unique(target: _Target, hunk: Hunk) -> bool:
    return any(mark == ADDED and len(target.places[_key(line)]) == 1 for mark, line in hunk.lines)


def _quoted(lines: Sequence[bytes]) -> str:
    shown = [f"| {text.decode(line).rstrip()}" for line in lines[:_MOST_LINES_SHOWN]]
    return "\n".join(shown + ["| ..."] * (len(lines) > _MOST_LINES_SHOWN))


def shown(hunks: Sequence[Hunk]) -> str:
    return _quoted([mark + line for hunk in hunks for mark, line in hunk.lines])


def _nearest_text(target: _Target, hunk: Hunk) -> str:
    """Each line of the hunk votes for where the hunk would start; rare lines count most."""
    old = [_key(line) for line in hunk.side(without=ADDED)]
    votes: defaultdict[int, float] = defaultdict(float)
    for index, line in enumerate(old[:50]):
        similar = (
            [line] if target.places[line] or index > 5 else difflib.get_close_matches(line, list(target.places), 1)
        )
        for places in (target.places[key] for key in similar):
            for at in places:
                votes[max(at - index, 0)] += 1 / len(places)
    if not votes:
        return "\nnothing in the file is like it"
    at = max(votes, key=lambda at: (round(votes[at], 3), -abs(at - hunk.old_start)))
    nearest = [CONTEXT + line for line in target.lines[at : at + len(old)]]
    return f"\nthe nearest text is on line {at + 1}:\n{_quoted(nearest)}"
