"""A manifest as a list of entries that can be moved and removed, each with its comments.

An entry's comments are those among its keys and those directly above its header. tomlkit takes the
latter for the end of the entry before, so this works on the text. A comment that has a blank line
on both sides belongs to no entry, and stays where it is.
"""

import itertools
import re
import tomllib
from dataclasses import dataclass

_HEADER = re.compile(r"\s*\[\[\s*(?P<kind>\w+)\s*\]\]")


@dataclass(eq=False)
class Block:
    """An entry, or other text. Each line has its ending."""

    kind: str | None  # such as "patch"; None for the set's own keys, and for a lone comment
    lines: list[str]
    gap: str = "\n"  # the blank lines after it

    def take_comments_of(self, other: "Block") -> None:
        """Add those of another entry's comments that this one lacks, above its header or below."""
        known = _comments(self.lines)
        other_header = _header_index(other.lines)
        above = [line for line in _comments(other.lines[:other_header]) if line not in known]
        below = [line for line in _comments(other.lines[other_header:]) if line not in known]

        header = _header_index(self.lines)
        self.lines[header : header + 1] = [*above, self.lines[header], *below]


class ManifestBlocks:
    """The blocks of a manifest, in order."""

    def __init__(self, text: str) -> None:
        lines = re.findall(r".*\n", text.removesuffix("\n") + "\n")
        starts = _entry_starts(lines)
        self._blocks: list[Block] = []
        bounds = [0, *starts, len(lines)]
        for start, end in itertools.pairwise(bounds):
            self._blocks += _as_blocks(lines[start:end], kind=starts.get(start))
        self._blocks[-1].gap = "\n"  # in case another comes to follow it

    @property
    def top(self) -> Block:
        """The set's own keys."""
        return self._blocks[0]

    def entries(self, kind: str) -> list[Block]:
        """Return the entries of one kind. Those that are written as inline tables are not seen."""
        return [block for block in self._blocks if block.kind == kind]

    def remove(self, block: Block) -> None:
        self._blocks.remove(block)

    def insert_before(self, neighbour: Block, block: Block) -> None:
        self._blocks.insert(self._blocks.index(neighbour), block)

    def insert_after(self, neighbour: Block, block: Block) -> None:
        self._blocks.insert(self._blocks.index(neighbour) + 1, block)

    def text(self) -> str:
        parts = []
        for block in self._blocks:
            parts += [*block.lines, block.gap]
        return "".join(parts[:-1])


def new_block(kind: str, keys_text: str) -> Block:
    """Make an entry from the text of its keys."""
    return Block(kind, [f"[[{kind}]]\n", *re.findall(r".*\n", keys_text)])


def _entry_starts(lines: list[str]) -> dict[int, str]:
    """Find each entry's kind, by the line on which its header or the comment above that starts."""
    starts = {}
    previous_header = 0
    for number, line in enumerate(lines):
        header = _HEADER.match(line)
        # A line within a string of several lines may look like a header, or like a comment.
        if not header or not _parses(lines[previous_header:number]):
            continue
        start = number
        while _is_comment(lines[start - 1]) and _parses(lines[previous_header : start - 1]):
            start -= 1
        starts[start] = header["kind"]
        previous_header = number
    return starts


def _as_blocks(lines: list[str], *, kind: str | None) -> list[Block]:
    """Cut the lone comments off the end of an entry's lines."""
    end = len(lines)
    for number in reversed(range(len(lines))):
        if not lines[number].strip():
            end = number
        elif not _is_comment(lines[number]) or not _parses(lines[:number]):
            break

    rest = "".join(lines[end:])
    comments = rest.strip()
    if not comments:
        return [Block(kind, lines[:end], gap=rest)]
    return [Block(kind, lines[:end]), Block(None, [comments + "\n"])]


def _comments(lines: list[str]) -> list[str]:
    """Return the comments among some lines, each as a line of its own."""
    comments = []
    for number, line in enumerate(lines):
        for sign in re.finditer("#", line):
            if _parses([*lines[:number], line[: sign.start()]]):
                comments.append(line[sign.start() :])
                break
    return comments


def _header_index(lines: list[str]) -> int:
    return next(number for number, line in enumerate(lines) if _HEADER.match(line))


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _parses(lines: list[str]) -> bool:
    try:
        tomllib.loads("".join(lines))
    except tomllib.TOMLDecodeError:
        return False
    return True
