"""Read clang's notes (.gcno) and counts (.gcda), and find the lines that certainly ran.

clang counts some arcs of each function's graph, and the others follow since all that enters a
block leaves it. But it forgets some arcs, as that for a false `b` in `if (a || b)`. `llvm-cov` then
credits lines that never ran. So this module puts those arcs back with an unknown count, and works
with the least and the most that each count can be.
"""

import math
import struct
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

_FUNCTION = 0x01000000
_BLOCKS = 0x01410000
_ARCS = 0x01430000
_LINES = 0x01450000
_COUNTERS = 0x01A10000
_IS_DERIVED = 1  # a flag of an arc
_ENTRY = 0
_EXIT = 1
# The formats are named for releases of gcc. clang writes that of 4.8 or of 11.
_KNOWN_FORMATS = range(4, 12)
_MOST_ROUNDS = 200


@dataclass(frozen=True, kw_only=True)
class _Arc:
    source: int
    target: int
    is_counted: bool


@dataclass(kw_only=True)
class Function:
    """A function's graph, as the notes give it."""

    name: str
    file: str
    blocks: int = 0
    arcs: list[_Arc] = field(default_factory=list)
    lines: list[tuple[int, int]] = field(default_factory=list)  # pairs of a block and a line
    counters: list[int] = field(default_factory=list)  # one for each arc that is counted

    def lines_that_ran(self) -> set[int]:
        if not any(self.counters):
            return set()
        blocks = _blocks_that_ran(self)
        return {line for block, line in self.lines if block in blocks}


def read(notes: bytes, counts: bytes | None) -> list[Function]:
    """Return an object's functions. Raise ValueError if a file is damaged or of another build."""
    try:
        functions = _read_notes(notes)
        if counts is not None:
            if counts[:4] != b"adcg" or counts[4:12] != notes[4:12]:
                raise ValueError("the counts are not those of these notes")
            _read_counts(counts, functions)
    except (struct.error, KeyError) as error:
        raise ValueError("a file is damaged") from error
    return list(functions.values())


class _Cursor:
    """Reads words of four bytes, and strings whose length is given in such words."""

    def __init__(self, data: bytes, offset: int = 0) -> None:
        self._data = data
        self._offset = offset

    def words(self, count: int) -> tuple[int, ...]:
        values = struct.unpack_from(f"<{count}I", self._data, self._offset)
        self._offset += 4 * count
        return values

    def word(self) -> int:
        return self.words(1)[0]

    def string(self) -> str:
        return self._take(self.word()).rstrip(b"\0").decode(errors="replace")

    def records(self) -> Iterator[tuple[int, bytes]]:
        while tag := self.word():
            yield tag, self._take(self.word())

    def _take(self, words: int) -> bytes:
        (data,) = struct.unpack_from(f"{4 * words}s", self._data, self._offset)
        self._offset += 4 * words
        return bytes(data)


def _format_of(notes: bytes) -> int:
    """Read the major version, which is written backwards: `408*` is 4.8, and `B11*` is 11.1."""
    if notes[:4] != b"oncg" or len(notes) < 12:
        raise ValueError("the notes are damaged")
    first, second = notes[7], notes[6]
    major = first - ord("0") if first < ord("A") else (first - ord("A")) * 10 + second - ord("0")
    if major not in _KNOWN_FORMATS:
        raise ValueError(f"the format of gcc {major} is not known")
    return major


def _read_notes(notes: bytes) -> dict[int, Function]:
    major = _format_of(notes)
    cursor = _Cursor(notes, offset=12)
    if major >= 9:
        cursor.string()  # the compiler's folder
    if major >= 8:
        cursor.word()

    functions = {}
    number = None
    for tag, data in cursor.records():
        record = _Cursor(data)
        if tag == _FUNCTION:
            number, _, _ = record.words(3)
            name = record.string()
            if major >= 8:
                record.word()  # whether the compiler made it up
            functions[number] = Function(name=name, file=record.string())
        elif number is None:
            continue
        elif tag == _BLOCKS:
            functions[number].blocks = record.word() if major >= 8 else len(data) // 4
        elif tag == _ARCS:
            source, *rest = record.words(len(data) // 4)
            for target, flags in zip(rest[::2], rest[1::2], strict=True):
                arc = _Arc(source=source, target=target, is_counted=not flags & _IS_DERIVED)
                functions[number].arcs.append(arc)
        elif tag == _LINES:
            functions[number].lines += _lines_of_block(record, functions[number].file)
    return functions


def _lines_of_block(record: _Cursor, file: str) -> Iterator[tuple[int, int]]:
    """Yield a block's lines in its function's file. A zero is followed by a file's name."""
    block = record.word()
    current_file = file
    while current_file:
        line = record.word()
        if line == 0:
            current_file = record.string()
        elif current_file == file:
            yield block, line


def _read_counts(counts: bytes, functions: dict[int, Function]) -> None:
    function = None
    for tag, data in _Cursor(counts, offset=12).records():
        if tag == _FUNCTION:
            function = functions[_Cursor(data).word()]
        elif tag == _COUNTERS and function:
            counted_arcs = sum(arc.is_counted for arc in function.arcs)
            function.counters = list(struct.unpack(f"<{counted_arcs}Q", data))


@dataclass(eq=False)
class _Count:
    """The least and the most that a count can be."""

    least: float = 0
    most: float = math.inf

    def narrow(self, least: float, most: float) -> bool:
        """Take in new bounds, and tell whether they were news."""
        is_news = least > self.least or most < self.most
        self.least = max(self.least, least)
        self.most = min(self.most, most)
        return is_news


@dataclass(frozen=True, eq=False)
class _Sum:
    """A block's count is the sum of the arcs that enter it, and of those that leave it."""

    total: _Count
    parts: list[_Count] = field(default_factory=list)

    def narrow(self) -> Iterator[_Count]:
        """Narrow each count by the others, and yield those that changed."""
        least = sum(part.least for part in self.parts)
        unbounded = [part for part in self.parts if part.most == math.inf]
        bounded_most = sum(part.most for part in self.parts if part.most != math.inf)
        if self.total.narrow(least, math.inf if unbounded else bounded_most):
            yield self.total

        for part in self.parts:
            if not unbounded:
                others_most = bounded_most - part.most
            else:
                others_most = bounded_most if unbounded == [part] else math.inf
            others_least = least - part.least
            if part.narrow(self.total.least - others_most, self.total.most - others_least):
                yield part


def _blocks_that_ran(function: Function) -> set[int]:
    blocks = [_Count() for _ in range(function.blocks)]
    entering = [_Sum(block) for block in blocks]
    leaving = [_Sum(block) for block in blocks]
    counters = iter(function.counters)
    ends_of_taken_arcs = set()
    for arc in [*function.arcs, *_missing_arcs(function)]:
        count = _Count()
        if arc.is_counted:
            count.least = count.most = next(counters)
        if count.least:
            ends_of_taken_arcs.update([arc.source, arc.target])
        leaving[arc.source].parts.append(count)
        entering[arc.target].parts.append(count)

    # The sums do not hold if a thread was within the function when counting began or ended.
    if not _solve([*entering, *leaving]):
        return ends_of_taken_arcs
    return {number for number, block in enumerate(blocks) if block.least > 0}


def _missing_arcs(function: Function) -> Iterator[_Arc]:
    """Yield the arc from exit to entry, and one into each block that has none.

    clang makes such a block to hold a counter, and puts it just after the arc's source.
    """
    yield _Arc(source=_EXIT, target=_ENTRY, is_counted=False)
    targets = {arc.target for arc in function.arcs}
    source = _ENTRY
    for block in range(_EXIT + 1, function.blocks):
        if block in targets:
            source = block
        else:
            yield _Arc(source=source, target=block, is_counted=False)


def _solve(sums: list[_Sum]) -> bool:
    """Narrow the counts until nothing changes. Return False if the sums contradict each other."""
    sums_with: dict[_Count, list[_Sum]] = {}
    for equation in sums:
        for count in [equation.total, *equation.parts]:
            sums_with.setdefault(count, []).append(equation)

    pending = deque(sums)
    is_pending = set(sums)
    for _ in range(_MOST_ROUNDS * len(sums)):
        if not pending:
            return True
        equation = pending.popleft()
        is_pending.remove(equation)
        for count in equation.narrow():
            if count.least > count.most:
                return False
            woken = [other for other in sums_with[count] if other not in is_pending]
            pending.extend(woken)
            is_pending.update(woken)
    return False
