"""Reading C++ as tokens with their lines, and expanding its macros.

Most of TensorFlow's kernels are registered inside macros, whose bodies a parser for C++ does not
read. This is as much of a preprocessor as it takes to find them. It follows no `#include`: the
caller passes in the macros of the headers that matter.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.cpp.conditions import Branches

_TOKEN = re.compile(
    r"""//(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z)    # comments
      | \\\n                                    # a line that goes on
      | (?P<token>
            \n
          | (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)  # a raw string
          | "(?:[^"\\\n]|\\.)*+"
          | '(?:[^'\\\n]|\\.){1,8}'
          | \d[\w.']*                           # a number, which may be like 1'000
          | \w+ | \#\# | \.\.\. | [^\s\\]
        )""",
    re.VERBOSE | re.DOTALL,
)
_MOST_EXPANDED_TOKENS = 1_000_000  # macros can double a file on every line
_CLOSING_BRACKETS = {"(": ")", "{": "}"}
_UNKNOWN_CALL = (".", "UNKNOWN", "(", ")")


class Token(NamedTuple):
    """A word, a literal or a mark of the code."""

    text: str
    line: int  # counted from 1; for a macro's tokens, the line of its use
    made_by: frozenset[str] = frozenset()  # the macros that may not expand it again


class Macro(NamedTuple):
    """A `#define` or an `#undef`."""

    name: str
    parameters: tuple[str, ...] | None  # None if it is used without brackets
    body: tuple[str, ...] | None  # None undefines it


class Include(NamedTuple):
    """An `#include`."""

    path: str
    line: int
    conditions: tuple[str, ...]  # of the branches that it lies in, outermost first


@dataclass(kw_only=True)
class Source:
    """A file before its macros are expanded. It is cached, so callers must not change it."""

    items: list[Token | Macro] = field(default_factory=list)  # in the file's order
    includes: list[Include] = field(default_factory=list)
    # The conditions of each line of code that is under any. That of an `#else` is empty.
    conditions: dict[int, tuple[str, ...]] = field(default_factory=dict)


class _LogicalLine:
    """The tokens of one line, with those of the lines that backslashes join to it."""

    def __init__(self, tokens: list[Token], offsets: list[int]) -> None:
        self.tokens = tokens
        self.offsets = offsets  # of each token in the file
        self.directive = ""  # such as "define"; empty for a line of code
        self.arguments: list[str] = []  # the words after the directive
        if tokens[0].text == "#" and len(tokens) > 1:
            self.directive = tokens[1].text
            self.arguments = [token.text for token in tokens[2:]]


def _logical_lines(data: bytes) -> Iterator[_LogicalLine]:
    """Yield the lines that have tokens. Comments are left out."""
    tokens: list[Token] = []
    offsets: list[int] = []
    line_number = 1
    for match in _TOKEN.finditer(plain_text.decode(data)):
        text = match["token"]
        if text == "\n":
            if tokens:
                yield _LogicalLine(tokens, offsets)
                tokens, offsets = [], []
        elif text:
            tokens.append(Token(text, line_number))
            offsets.append(match.start())
        line_number += match[0].count("\n")
    if tokens:
        yield _LogicalLine(tokens, offsets)


@functools.lru_cache(maxsize=512)
def parse(data: bytes) -> Source:
    """Read all that any build may compile: every branch of every condition, but for `#if 0`."""
    source = Source()
    conditions: list[str] = []
    for line in _logical_lines(data):
        if line.directive in ("if", "ifdef"):
            conditions.append(" ".join(line.arguments))
        elif line.directive == "ifndef":
            conditions.append("!" + " ".join(line.arguments))
        elif line.directive in ("else", "elif") and conditions:
            conditions[-1] = " ".join(line.arguments)
        elif line.directive == "endif" and conditions:
            conditions.pop()
        elif "0" not in conditions:
            _add_line(source, line, tuple(conditions))
    return source


def _add_line(source: Source, line: _LogicalLine, conditions: tuple[str, ...]) -> None:
    """Add a line that is no conditional directive."""
    if not line.directive:
        source.items += line.tokens
        if conditions:
            for token in line.tokens:
                source.conditions[token.line] = conditions
    elif not line.arguments:
        return
    elif line.directive == "include" and line.arguments[0].startswith(('"', "<")):
        path = "".join(line.arguments).strip('"<>')
        include = Include(path=path, line=line.tokens[0].line, conditions=conditions)
        source.includes.append(include)
    elif line.directive == "undef":
        source.items.append(_undefinition(line))
    elif line.directive == "define":
        source.items.append(_definition(line))


@functools.lru_cache(maxsize=128)
def compiled(data: bytes, known: tuple[tuple[str, bool], ...]) -> Source:
    """Read only what a compiler certainly compiles, given whether some macros are defined."""
    source = Source()
    branches = Branches(dict(known))
    for line in _logical_lines(data):
        branches.follow(line.directive, line.arguments)
        is_compiled = branches.is_compiled  # None where that cannot be told
        if is_compiled is False:
            continue

        first = line.tokens[0]
        if line.directive in ("define", "undef") and line.arguments:
            # After a branch that may or may not be taken, the macro is unknown.
            source.items.append(_undefinition(line))
            if line.directive == "define" and is_compiled:
                source.items.append(_definition(line))
        elif is_compiled and not line.directive:
            source.items += line.tokens
        elif first.text == ".":
            # A chain of calls that may have this link must not read as whole.
            source.items += [Token(word, first.line) for word in _UNKNOWN_CALL]
    return source


def _undefinition(line: _LogicalLine) -> Macro:
    return Macro(name=line.arguments[0], parameters=None, body=None)


def _definition(line: _LogicalLine) -> Macro:
    """Read a `#define`."""
    name, *rest = line.arguments
    has_parameters = rest[:1] == ["("] and ")" in rest
    if has_parameters:
        # The bracket of a list of parameters follows the name with no space.
        name_offset, bracket_offset = line.offsets[2:4]
        has_parameters = bracket_offset == name_offset + len(name)
    if not has_parameters:
        return Macro(name=name, parameters=None, body=tuple(rest))

    closing = rest.index(")")
    parameters = []
    for word in rest[1:closing]:
        if word == "...":
            parameters.append("__VA_ARGS__")
        elif word != ",":
            parameters.append(word)
    return Macro(name=name, parameters=tuple(parameters), body=tuple(rest[closing + 1 :]))


def define(macros: dict[str, Macro], macro: Macro) -> None:
    """Enter a definition in a table of macros, or remove one that is undefined.

    A macro is often defined in two branches, and is empty in the one for a lesser build. So of two
    definitions, the longer one counts.
    """
    if macro.body is None:
        macros.pop(macro.name, None)
        return
    earlier = macros.get(macro.name)
    if earlier is None or len(macro.body) >= len(earlier.body or ()):
        macros[macro.name] = macro


def expand(source: Source, predefined: Mapping[str, Macro]) -> list[Token]:
    """Expand a file's macros. Past a limit on the size, their uses are left as they are."""
    macros = dict(predefined)
    # A stack, with the next item on top. An expansion goes back on it, to be read again.
    pending = list(reversed(source.items))
    tokens = []
    budget = _MOST_EXPANDED_TOKENS
    while pending:
        item = pending.pop()
        if isinstance(item, Macro):
            define(macros, item)
            continue
        macro = macros.get(item.text)
        if macro is None or budget <= 0 or not _is_use_of(macro, item, pending):
            tokens.append(item)
            continue
        arguments = _take_arguments(macro, pending)
        expansion = _substitute(macro, use=item, arguments=arguments)
        budget -= len(expansion) + 1
        pending += reversed(expansion)
    return tokens


def _is_use_of(macro: Macro, name: Token, pending: list[Token | Macro]) -> bool:
    """Tell whether a macro's name is to be expanded here."""
    if macro.name in name.made_by:
        return False  # no macro expands within itself
    if macro.parameters is None:
        return True
    return bool(pending) and isinstance(pending[-1], Token) and pending[-1].text == "("


def _take_arguments(macro: Macro, pending: list[Token | Macro]) -> dict[str, list[Token]]:
    """Take a use's brackets off the stack, and map each parameter to its tokens."""
    if macro.parameters is None:
        return {}
    pending.pop()  # the opening bracket
    arguments: list[list[Token]] = [[]]
    depth = 0
    while pending:
        token = pending.pop()
        if isinstance(token, Macro) or (token.text == ")" and depth == 0):
            break
        if token.text == "(":
            depth += 1
        elif token.text == ")":
            depth -= 1
        # The last parameter takes all that is left, as `...` does.
        if token.text == "," and depth == 0 and len(arguments) < len(macro.parameters):
            arguments.append([])
        else:
            arguments[-1].append(token)

    while len(arguments) < len(macro.parameters):
        arguments.append([])
    return dict(zip(macro.parameters, arguments, strict=False))


def _substitute(macro: Macro, *, use: Token, arguments: dict[str, list[Token]]) -> list[Token]:
    """Write a macro's body with the arguments in place of its parameters."""
    made_by = use.made_by | {macro.name}
    expansion: list[Token] = []
    operator = ""  # the `#` or `##` before the current word
    for word in macro.body or ():
        if word in ("#", "##"):
            operator = word
            continue
        if word in arguments:
            tokens = [Token(token.text, use.line, token.made_by) for token in arguments[word]]
        else:
            tokens = [Token(word, use.line, made_by)]

        if operator == "#":
            spelling = "".join(token.text for token in tokens)
            tokens = [Token(f'"{spelling}"', use.line)]
        # `##` joins two tokens, except in GNU's `, ##__VA_ARGS__`.
        elif operator == "##" and expansion and tokens and expansion[-1].text != ",":
            joined = expansion.pop().text + tokens[0].text
            tokens[0] = Token(joined, use.line, made_by)
        expansion += tokens
        operator = ""
    return expansion


def enclosed(words: list[str], opening: int) -> tuple[list[str], int]:
    """Return the words within the bracket that opens at this index, and the index after its end.

    If no bracket opens there, nothing is read. One that never closes takes all the words, and
    holds none.
    """
    if opening >= len(words) or words[opening] not in _CLOSING_BRACKETS:
        return [], opening
    opener = words[opening]
    closer = _CLOSING_BRACKETS[opener]
    depth = 0
    for index in range(opening, len(words)):
        if words[index] == opener:
            depth += 1
        elif words[index] == closer:
            depth -= 1
        if depth == 0:
            return words[opening + 1 : index], index + 1
    return [], len(words)


def literal(words: Iterable[str]) -> str | None:
    """Return the value of adjacent string literals, or None if the words are anything else."""
    values = []
    for word in words:
        if len(word) < 2 or not word.endswith('"'):
            return None
        values.append(_string_value(word))
    if not values:
        return None
    return "".join(values)


def _string_value(word: str) -> str:
    """Take the quotes off a string. Escapes other than of quotes and backslashes stay."""
    if word.startswith('"'):
        return re.sub(r"\\([\"'\\])", r"\1", word[1:-1])
    # A raw string, as in R"doc(text)doc".
    _, _, after_fence = word.partition("(")
    text, _, _ = after_fence.rpartition(")")
    return text
