"""Which lines differ between two texts.

The shortest diff of a BUILD file, whose lines repeat, cuts rules in the middle. So lines that are
unique on both sides anchor the comparison, RapidFuzz compares what lies between the anchors, and
each block slides to a natural boundary.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

Lines = Sequence[bytes]

# RapidFuzz keeps one bit for each pair of lines, so this is 125 MB.
_MOST_PAIRS = 1_000_000_000


class Block(NamedTuple):
    """old[start:end] became new[new_start:new_end]."""

    start: int
    end: int
    new_start: int
    new_end: int

    def shifted(self, by: int) -> "Block":
        return Block(*(index + by for index in self))


def indentation(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))


def differences(old: Lines, new: Lines) -> list[Block]:
    blocks: list[Block] = []
    pending = [Block(0, len(old), 0, len(new))]
    while pending:
        block = _trim(old, new, pending.pop())
        if block.start == block.end or block.new_start == block.new_end:
            if block.start < block.end or block.new_start < block.new_end:
                blocks.append(block)
        elif anchors := _anchors(old, new, block):
            start, new_start = block.start, block.new_start
            for at, new_at in [*anchors, (block.end, block.new_end)]:
                if start < at or new_start < new_at:
                    pending.append(Block(start, at, new_start, new_at))
                start, new_start = at + 1, new_at + 1
        else:
            blocks += _without_anchors(old, new, block)
    blocks.sort()
    for index, block in enumerate(blocks):
        low = blocks[index - 1].end + 1 if index else 0
        high = blocks[index + 1].start - 1 if index + 1 < len(blocks) else len(old)
        blocks[index] = _slide(old, new, block, low, high)
    return blocks


def _trim(old: Lines, new: Lines, block: Block) -> Block:
    start, end, new_start, new_end = block
    while start < end and new_start < new_end and old[start] == new[new_start]:
        start, new_start = start + 1, new_start + 1
    while start < end and new_start < new_end and old[end - 1] == new[new_end - 1]:
        end, new_end = end - 1, new_end - 1
    return Block(start, end, new_start, new_end)


def _unique(lines: Lines, start: int, end: int) -> dict[bytes, int]:
    counts = Counter(lines[start:end])
    return {lines[at]: at for at in range(start, end) if counts[lines[at]] == 1}


def _anchors(old: Lines, new: Lines, block: Block) -> list[tuple[int, int]]:
    """The longest run of unique lines that both sides hold in the same order."""
    in_new = _unique(new, block.new_start, block.new_end)
    pairs = [
        (at, in_new[line])
        for line, at in _unique(old, block.start, block.end).items()
        if line in in_new
    ]
    tails: list[int] = []
    previous: list[int] = []
    for index, (_, new_at) in enumerate(pairs):
        length = bisect_left(tails, new_at, key=lambda tail: pairs[tail][1])
        previous.append(tails[length - 1] if length else -1)
        tails[length : length + 1] = [index]
    run = []
    index = tails[-1] if tails else -1
    while index >= 0:
        run.append(pairs[index])
        index = previous[index]
    return run[::-1]


def _without_anchors(old: Lines, new: Lines, block: Block) -> list[Block]:
    """Split a block around the most lines that its sides share in order."""
    removed = old[block.start : block.end]
    added = new[block.new_start : block.new_end]
    if set(removed).isdisjoint(added) or len(removed) * len(added) > _MOST_PAIRS:
        return [block]

    from rapidfuzz.distance import LCSseq  # slow to import, and most diffs never come here

    # RapidFuzz compares hashes. Those of small numbers never collide.
    numbers = {line: number for number, line in enumerate([*removed, *added])}
    edits = LCSseq.editops([numbers[line] for line in removed], [numbers[line] for line in added])
    blocks = []
    start, new_start = block.start, block.new_start
    for shared in edits.as_matching_blocks():  # the last is empty, and lies at the end
        end, new_end = block.start + shared.a, block.new_start + shared.b
        if start < end or new_start < new_end:
            blocks.append(Block(start, end, new_start, new_end))
        start, new_start = end + shared.size, new_end + shared.size
    return blocks


def _slide(old: Lines, new: Lines, block: Block, low: int, high: int) -> Block:
    """Of the equal ways to state a pure insertion or removal, the one that starts a paragraph."""
    if block.start == block.end:
        lines, start, end = new, block.new_start, block.new_end
    elif block.new_start == block.new_end:
        lines, start, end = old, block.start, block.end
    else:
        return block
    up = down = 0
    while block.start + up > low and lines[start + up - 1] == lines[end + up - 1]:
        up -= 1
    while (
        block.end + down < high
        and end + down < len(lines)
        and lines[start + down] == lines[end + down]
    ):
        down += 1

    def awkwardness(shift: int) -> tuple[bool, int, int]:
        first = lines[start + shift]
        at_gap = start + shift == 0 or not first.strip() or not lines[start + shift - 1].strip()
        return not at_gap, indentation(first), -shift

    return block.shifted(min(range(up, down + 1), key=awkwardness))
