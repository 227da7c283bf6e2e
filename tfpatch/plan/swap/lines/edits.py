"""Find the words that a change added, and the places where it removed some.

Words are compared and not lines, so that code which was only wrapped anew counts as unchanged.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfpatch.ground.text.diff import linediff
from tfpatch.ground.text.diff.linediff import Block


class Word(NamedTuple):
    """A name, a literal or a mark, and the line on which it starts, counted from 1."""

    text: bytes
    line: int


@dataclass(frozen=True, kw_only=True)
class Text:
    """The words of a file, without its comments."""

    words: Sequence[Word]
    starts: Mapping[int, int]  # the index of each statement's first word, with its depth


@dataclass(frozen=True, kw_only=True)
class Gap:
    """A place where words were removed, and none added."""

    index: int  # of the new word that follows the place
    removed: range  # the indices of the old words


@dataclass(frozen=True, kw_only=True)
class Edits:
    """How one text became another."""

    added: list[int]  # indices of new words
    gaps: list[Gap]
    kept: dict[int, int]  # the old index of each other word, by its new one


def between(old: Text, new: Text) -> Edits:
    """Compare two versions of a file."""
    blocks = _aligned(_changed_blocks(old.words, new.words), old, new)
    edits = Edits(added=[], gaps=[], kept={})
    old_index = 0
    new_index = 0
    for block in blocks:
        edits.kept.update(zip(range(new_index, block.new_start), itertools.count(old_index)))
        edits.added.extend(range(block.new_start, block.new_end))
        if block.is_removal:
            edits.gaps.append(Gap(index=block.new_start, removed=range(block.start, block.end)))
        old_index = block.end
        new_index = block.new_end
    edits.kept.update(zip(range(new_index, len(new.words)), itertools.count(old_index)))
    return edits


def _changed_blocks(old: Sequence[Word], new: Sequence[Word]) -> list[Block]:
    """Compare the lines, and then the words within each run of lines that differ."""
    old_lines, old_starts = _lines(old)
    new_lines, new_starts = _lines(new)
    blocks = []
    for lines in linediff.differences(old_lines, new_lines):
        start = old_starts[lines.start]
        new_start = new_starts[lines.new_start]
        old_texts = [word.text for word in old[start : old_starts[lines.end]]]
        new_texts = [word.text for word in new[new_start : new_starts[lines.new_end]]]
        for words in linediff.differences(old_texts, new_texts):
            block = Block(
                start=start + words.start,
                end=start + words.end,
                new_start=new_start + words.new_start,
                new_end=new_start + words.new_end,
            )
            blocks.append(block)
    return blocks


def _lines(words: Sequence[Word]) -> tuple[list[bytes], list[int]]:
    """Return the text of each line that has words, and the index of its first one."""
    lines = []
    starts = [0]
    for _, on_line in itertools.groupby(words, key=lambda word: word.line):
        texts = [word.text for word in on_line]
        lines.append(b" ".join(texts))
        starts.append(starts[-1] + len(texts))
    return lines, starts


def _aligned(blocks: list[Block], old: Text, new: Text) -> list[Block]:
    """Slide each pure insertion or removal so that it starts where a statement does.

    A new function may start with the same words as the next one. If the next one's words were
    taken for the new ones, its counts would vouch for code that never ran.
    """
    aligned: list[Block] = []
    for number, block in enumerate(blocks):
        room_above = block.start - (aligned[-1].end if aligned else 0)
        is_last = number == len(blocks) - 1
        room_below = (len(old.words) if is_last else blocks[number + 1].start) - block.end
        shift = 0
        if block.is_insertion:
            shift = _best_shift(new, block.new_start, block.new_end, room_above, room_below)
        elif block.is_removal:
            shift = _best_shift(old, block.start, block.end, room_above, room_below)
        aligned.append(Block(*(index + shift for index in block)))
    return aligned


def _best_shift(text: Text, start: int, end: int, room_above: int, room_below: int) -> int:
    """Choose among the shifts that give the same text: the outermost start, and then the least."""
    words = text.words
    up = 0
    while up < room_above and words[start - up - 1].text == words[end - up - 1].text:
        up += 1
    down = 0
    while down < room_below and words[start + down].text == words[end + down].text:
        down += 1

    def rank(shift: int) -> tuple[int, int]:
        return text.starts.get(start + shift, len(words)), abs(shift)

    return min(range(-up, down + 1), key=rank)
