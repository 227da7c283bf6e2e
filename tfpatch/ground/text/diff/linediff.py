"""Finding which lines differ between two texts.

The shortest diff is often not the one that a person means. In a BUILD file, whose lines repeat,
it cuts rules in the middle. So this is a patience diff, in three steps:

1. Lines that occur once on each side are anchors. The longest run of anchors that both sides have
   in the same order splits the texts into pieces, and each piece is compared in the same way.
2. RapidFuzz compares a piece that has no anchors, by its longest common subsequence.
3. Each pure insertion or removal slides to a natural boundary, such as the start of a paragraph.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

Lines = Sequence[bytes]

# RapidFuzz keeps one bit for each pair of lines, so this is 125 MB.
_MOST_PAIRS = 1_000_000_000


class Block(NamedTuple):
    """One run of changed lines: old[start:end] became new[new_start:new_end]."""

    start: int
    end: int
    new_start: int
    new_end: int

    @property
    def old_slice(self) -> slice:
        return slice(self.start, self.end)

    @property
    def new_slice(self) -> slice:
        return slice(self.new_start, self.new_end)

    @property
    def old_length(self) -> int:
        return self.end - self.start

    @property
    def new_length(self) -> int:
        return self.new_end - self.new_start

    @property
    def is_insertion(self) -> bool:
        """Whether it removes no line."""
        return self.start == self.end

    @property
    def is_removal(self) -> bool:
        """Whether it adds no line."""
        return self.new_start == self.new_end

    def shifted(self, by: int) -> "Block":
        """Move the block down by some lines, on both sides."""
        return Block(self.start + by, self.end + by, self.new_start + by, self.new_end + by)


class _Shared(NamedTuple):
    """A run of lines that both texts have."""

    start: int
    new_start: int
    length: int


def indentation(line: bytes) -> int:
    """Count the spaces and tabs at the start of a line."""
    return len(line) - len(line.lstrip(b" \t"))


def differences(old: Lines, new: Lines) -> list[Block]:
    """Find the blocks that turn `old` into `new`, from top to bottom."""
    blocks: list[Block] = []
    # A list of pieces takes the place of recursion, whose depth the input would decide.
    pieces = [Block(0, len(old), 0, len(new))]
    while pieces:
        piece = _without_equal_ends(old, new, pieces.pop())
        if piece.is_insertion and piece.is_removal:
            continue  # its sides were equal
        if piece.is_insertion or piece.is_removal:
            blocks.append(piece)
            continue
        anchors = _anchors(old, new, piece)
        if anchors:
            pieces += _split(piece, around=anchors)
        else:
            blocks += _split(piece, around=_common_subsequence(old, new, piece))
    blocks.sort()
    _slide_all(old, new, blocks)
    return blocks


def _without_equal_ends(old: Lines, new: Lines, piece: Block) -> Block:
    start, end, new_start, new_end = piece
    while start < end and new_start < new_end and old[start] == new[new_start]:
        start += 1
        new_start += 1
    while start < end and new_start < new_end and old[end - 1] == new[new_end - 1]:
        end -= 1
        new_end -= 1
    return Block(start, end, new_start, new_end)


def _split(piece: Block, *, around: list[_Shared]) -> list[Block]:
    """Return what is left of a piece when its shared lines are taken out."""
    piece_end = _Shared(piece.end, piece.new_end, length=0)
    parts = []
    start, new_start = piece.start, piece.new_start
    for shared in [*around, piece_end]:
        if start < shared.start or new_start < shared.new_start:
            parts.append(Block(start, shared.start, new_start, shared.new_start))
        start = shared.start + shared.length
        new_start = shared.new_start + shared.length
    return parts


def _anchors(old: Lines, new: Lines, piece: Block) -> list[_Shared]:
    """Find the longest run of unique lines that both sides hold in the same order."""
    unique_in_old = _unique_lines(old, piece.start, piece.end)
    unique_in_new = _unique_lines(new, piece.new_start, piece.new_end)
    candidates = []
    for line, old_index in unique_in_old.items():
        if line in unique_in_new:
            candidates.append(_Shared(old_index, unique_in_new[line], 1))
    return _longest_in_order(candidates)


def _unique_lines(lines: Lines, start: int, end: int) -> dict[bytes, int]:
    """Map each line that occurs once in lines[start:end] to its index, from top to bottom."""
    counts = Counter(lines[start:end])
    unique = {}
    for index in range(start, end):
        if counts[lines[index]] == 1:
            unique[lines[index]] = index
    return unique


def _longest_in_order(candidates: list[_Shared]) -> list[_Shared]:
    """Pick the most candidates, given in the old text's order, that are in the new text's too.

    This is the longest increasing subsequence, by patience sorting.
    """
    # Of all runs of n + 1 candidates so far, tails[n] ends the one that ends highest in the new
    # text, and tail_lines[n] is that line. That run is the easiest to continue.
    tails: list[_Shared] = []
    tail_lines: list[int] = []
    predecessors: dict[_Shared, _Shared] = {}
    for candidate in candidates:
        run_length = bisect_left(tail_lines, candidate.new_start)
        if run_length:
            predecessors[candidate] = tails[run_length - 1]
        tails[run_length : run_length + 1] = [candidate]
        tail_lines[run_length : run_length + 1] = [candidate.new_start]

    run = tails[-1:]
    while run and run[-1] in predecessors:
        run.append(predecessors[run[-1]])
    run.reverse()
    return run


def _common_subsequence(old: Lines, new: Lines, piece: Block) -> list[_Shared]:
    """Find the most lines that a piece's sides share in order, or none if it is too large."""
    old_lines = old[piece.old_slice]
    new_lines = new[piece.new_slice]
    if set(old_lines).isdisjoint(new_lines):
        return []
    if len(old_lines) * len(new_lines) > _MOST_PAIRS:
        return []

    from rapidfuzz.distance import LCSseq  # slow to import, and most diffs never come here

    # RapidFuzz compares hashes. Those of small numbers never collide.
    numbers = {line: number for number, line in enumerate([*old_lines, *new_lines])}
    old_numbers = [numbers[line] for line in old_lines]
    new_numbers = [numbers[line] for line in new_lines]
    shared = []
    for match in LCSseq.editops(old_numbers, new_numbers).as_matching_blocks():
        shared.append(_Shared(piece.start + match.a, piece.new_start + match.b, match.size))
    return shared


def _slide_all(old: Lines, new: Lines, blocks: list[Block]) -> None:
    """Slide each block in the list, leaving at least one line between it and its neighbours."""
    for index, block in enumerate(blocks):
        top = 0
        if index > 0:
            top = blocks[index - 1].end + 1
        bottom = len(old)
        if index + 1 < len(blocks):
            bottom = blocks[index + 1].start - 1
        blocks[index] = _slide(old, new, block, top=top, bottom=bottom)


def _slide(old: Lines, new: Lines, block: Block, *, top: int, bottom: int) -> Block:
    """Choose the most natural of the equal ways to state a pure insertion or removal.

    If the line after such a block equals its first line, the block can be stated one line lower,
    and likewise upwards. `top` and `bottom` are its limits in the old text.
    """
    if block.is_insertion:
        lines, start, end = new, block.new_start, block.new_end
    elif block.is_removal:
        lines, start, end = old, block.start, block.end
    else:
        return block

    up = 0
    while block.start - up > top and lines[start - up - 1] == lines[end - up - 1]:
        up += 1
    down = 0
    room_below = min(bottom - block.end, len(lines) - end)
    while down < room_below and lines[start + down] == lines[end + down]:
        down += 1

    # `min` keeps the first of equals, so the lowest place wins a tie.
    lowest_first = range(start + down, start - up - 1, -1)
    best_start = min(lowest_first, key=lambda index: _awkwardness(lines, index))
    return block.shifted(best_start - start)


def _awkwardness(lines: Lines, index: int) -> tuple[bool, int]:
    """Rank a line as the first of a block: best at a paragraph's edge, then the least indented."""
    is_at_edge = index == 0 or not lines[index].strip() or not lines[index - 1].strip()
    return not is_at_edge, indentation(lines[index])
