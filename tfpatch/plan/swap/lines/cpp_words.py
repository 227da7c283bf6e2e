"""Split C++ into words, in every branch of its `#if`s and in the bodies of its macros."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tfpatch.ground.text.placement.outlines import cpp_tokens
from tfpatch.plan.swap.lines.edits import Word

_DIRECTIVE = re.compile(
    rb"^[ \t]*#[ \t]*(?P<keyword>if\w*|el\w+|endif|undef)\b[ \t]*(?P<name>\w*)", re.MULTILINE
)
_INCLUDE_GUARD = re.compile(rb"\s*#\s*ifndef\s+(\w+_H_*)\s*(?://.*\s*)*#\s*define\s+\1\b")
_END_OF_FILE = 2**31


@dataclass(frozen=True, kw_only=True)
class Words:
    """The words of a file. The other fields hold indices of them."""

    all: list[Word] = field(default_factory=list)
    code: list[int] = field(default_factory=list)  # outside macros, with brackets that balance
    macros: list[range] = field(default_factory=list)  # each `#define`, from its name on
    # `#if`, `#else`, `#endif` and `#undef NAME` are one word each.
    directives: set[int] = field(default_factory=set)
    branches: list[range] = field(default_factory=list)  # the lines of each branch of an `#if`

    def branch_around(self, line: int) -> range | None:
        """Return the lines of the innermost branch that holds this line or starts on it."""
        around = [branch for branch in self.branches if line in branch]
        return min(around, key=len, default=None)


def read(data: bytes) -> Words:
    """Split a file. Includes and pragmas are left out, as comments are."""
    directives = list(_directives(data))
    words = Words(branches=_branches(directives))
    balanced_lines = {token.line + 1 for token in cpp_tokens.tokens(data)}

    # The tokenizer passes over some branches, unless it does not know their directives.
    unconditional = _DIRECTIVE.sub(rb"#pragma ", data)
    tokens = [Word(token.text, token.line + 1) for token in cpp_tokens.tokens(unconditional)]
    for token in sorted([*tokens, *directives], key=lambda token: token.line):
        index = len(words.all)
        if re.match(rb"#\s*define\b", token.text):
            words.all.extend(_words_of_macro(token))
            words.macros.append(range(index, len(words.all)))
            continue

        words.all.append(token)
        if _DIRECTIVE.match(token.text):
            words.directives.add(index)
        elif token.line in balanced_lines:
            words.code.append(index)
    return words


def _directives(data: bytes) -> Iterator[Word]:
    """Yield each conditional directive and `#undef`. An include guard's is `#ifndef guard`."""
    line = 1
    counted_to = 0
    for match in _DIRECTIVE.finditer(data):
        line += data.count(b"\n", counted_to, match.start())
        counted_to = match.start()
        text = b"#" + match["keyword"]
        if text == b"#undef":
            text += b" " + match["name"]
        elif _INCLUDE_GUARD.match(data, match.start()):
            text += b" guard"
        yield Word(text, line)


def _branches(directives: list[Word]) -> list[range]:
    branches = []
    open_branches: list[Word] = []
    for directive in directives:
        if directive.text.startswith((b"#el", b"#endif")) and open_branches:
            opening = open_branches.pop()
            if not opening.text.endswith(b" guard"):
                branches.append(range(opening.line, directive.line))
        if directive.text.startswith((b"#if", b"#el")):
            open_branches.append(directive)
    return branches + [range(opening.line, _END_OF_FILE) for opening in open_branches]


def _words_of_macro(definition: Word) -> list[Word]:
    _, _, text = definition.text.partition(b"define")
    # Within a macro, `#` is an operator even at the start of a line.
    text = re.sub(rb"(?m)^([ \t]*)#", rb"\1@", text)
    words = []
    for token in cpp_tokens.tokens(text):
        if token.text != b"\\":
            words.append(Word(token.text.replace(b"@", b"#"), definition.line + token.line))
    return words
