"""Splitting C++ into tokens whose brackets balance, whatever its `#if`s do."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfpatch.ground.text import plain_text

DIRECTIVE = re.compile(rb"#\s*(?P<keyword>\w*)\s*(?P<name>\w*)")

_TOKEN = re.compile(
    rb"""(?P<comment>//[^\n]*|/\*.*?\*/)
      | ^[ \t]*(?P<directive>\#(?:\\\r?\n|[^\n])*+)
      | R"(?P<fence>\w*)\(.*?\)(?P=fence)"
      | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.){1,8}'
      | \w+ | :: | \S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


class Token(NamedTuple):
    """A word, a literal, a mark, or a whole `#define`. Lines count from 0."""

    text: bytes
    line: int
    last_line: int


def tokens(data: bytes) -> Iterator[Token]:
    """Yield the tokens of the code and its `#define`s. Comments are left out."""
    data = data.removeprefix(plain_text.BOM)
    conditions = _Conditions()
    line = 0
    counted_to = 0
    for match in _TOKEN.finditer(data):
        if match["comment"]:
            continue
        text = match["directive"] or match[0]
        directive = DIRECTIVE.match(text)
        if directive and directive["keyword"] != b"define":
            conditions.follow(directive["keyword"])
            continue
        if conditions.is_skipping:
            continue

        conditions.count_bracket(text)
        line += data.count(b"\n", counted_to, match.start())
        counted_to = match.start()
        yield Token(text, line, line + text.count(b"\n"))


class _Conditions:
    """Decides which branches of an `#if` to pass over.

    Branches may each open the same brace, as with two heads for one function. So if one branch
    leaves the brackets unbalanced, the later ones are not read.
    """

    def __init__(self) -> None:
        self._depth = 0  # of brackets
        self._depths_at_if: list[int] = []  # for each open `#if`
        self._skipping_level = 0  # the number of open `#if`s when skipping began, or 0

    @property
    def is_skipping(self) -> bool:
        return self._skipping_level > 0

    def count_bracket(self, text: bytes) -> None:
        if text in (b"{", b"("):
            self._depth += 1
        elif text in (b"}", b")"):
            self._depth -= 1

    def follow(self, keyword: bytes) -> None:
        """Take in a directive. One that is no conditional, or has no `#if`, is ignored."""
        level = len(self._depths_at_if)
        if keyword.startswith(b"if"):
            self._depths_at_if.append(self._depth)
        elif level == 0:
            return
        elif keyword.startswith(b"el"):
            is_unbalanced = self._depths_at_if[-1] != self._depth
            if is_unbalanced and not self.is_skipping:
                self._skipping_level = level
        elif keyword == b"endif":
            if self._skipping_level == level:
                self._skipping_level = 0
            self._depths_at_if.pop()
