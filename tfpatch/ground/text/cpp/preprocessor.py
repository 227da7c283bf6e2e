"""C++ as tokens with their lines, and with its macros expanded.

Most of TensorFlow's kernels are registered inside macros, whose bodies a parser for C++ does not read.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.cpp.conditions import Branches

_TOKEN = re.compile(
    r"""//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)|\\\n
      | (\n|(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)
      | "(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.){1,8}'|\d[\w.']*|\w+|\#\#|\.\.\.|[^\s\\])""",
    re.VERBOSE | re.DOTALL,
)
_MOST_EXPANDED = 1_000_000  # tokens; macros can double a file on every line


class Token(NamedTuple):
    text: str
    line: int  # for a macro's tokens, that of its use
    made_by: frozenset[str] = frozenset()  # the macros that may not expand it again


class Macro(NamedTuple):
    name: str
    parameters: tuple[str, ...] | None
    body: tuple[str, ...] | None  # None undefines it


class Include(NamedTuple):
    path: str
    line: int
    conditions: tuple[str, ...]


@dataclass
class Source:
    items: list[Token | Macro] = field(default_factory=list)
    includes: list[Include] = field(default_factory=list)
    conditions: dict[int, tuple[str, ...]] = field(
        default_factory=dict
    )  # by line, where there are any


def _logical_lines(code: str) -> Iterator[list[tuple[str, int, int]]]:
    """Each token with its line and its offset."""
    row: list[tuple[str, int, int]] = []
    line = 1
    for match in _TOKEN.finditer(code):
        if match[1] == "\n":
            if row:
                yield row
                row = []
        elif match[1]:
            row.append((match[1], line, match.start()))
        line += match[0].count("\n")
    if row:
        yield row


@functools.lru_cache(maxsize=512)
def parse(data: bytes) -> Source:
    """Every branch of a condition is kept, but for `#if 0`."""
    source = Source()
    conditions: list[str] = []
    for row in _logical_lines(plain_text.decode(data)):
        words = [word for word, _, _ in row]
        directive, rest = _directive(words)
        if directive in ("if", "ifdef", "ifndef"):
            conditions.append("!" * (directive == "ifndef") + " ".join(rest))
        elif directive in ("else", "elif") and conditions:
            conditions[-1] = " ".join(rest)
        elif directive == "endif" and conditions:
            conditions.pop()
        elif "0" in conditions:
            continue
        elif directive == "include" and rest and rest[0][0] in '"<':
            source.includes.append(
                Include("".join(rest).strip('"<>'), row[0][1], tuple(conditions))
            )
        elif directive == "undef" and rest:
            source.items.append(Macro(rest[0], None, None))
        elif directive == "define" and rest:
            source.items.append(_macro(row))
        elif not directive:
            source.items += [Token(word, line) for word, line, _ in row]
            if conditions:
                source.conditions |= {line: tuple(conditions) for _, line, _ in row}
    return source


@functools.lru_cache(maxsize=128)
def compiled(data: bytes, known: tuple[tuple[str, bool], ...]) -> Source:
    """Only what a compiler certainly reads, given which of some macros are defined."""
    source = Source()
    branches = Branches(dict(known))
    for row in _logical_lines(plain_text.decode(data)):
        directive, rest = _directive([word for word, _, _ in row])
        branches.follow(directive, rest)
        is_compiled = branches.is_compiled
        if directive in ("define", "undef") and rest and is_compiled is not False:
            # After a branch that may be taken, the macro is unknown.
            source.items.append(Macro(rest[0], None, None))
            if directive == "define" and is_compiled:
                source.items.append(_macro(row))
        elif is_compiled and not directive:
            source.items += [Token(word, line) for word, line, _ in row]
        elif is_compiled is None and row[0][0] == ".":
            # A chain of calls that may have this link must not read as whole.
            source.items += [Token(word, row[0][1]) for word in (".", "UNKNOWN", "(", ")")]
    return source


def _directive(words: list[str]) -> tuple[str, list[str]]:
    """A line's directive and the words after it; "" for a line of code."""
    if words[0] == "#" and words[1:]:
        return words[1], words[2:]
    return "", []


def _macro(row: list[tuple[str, int, int]]) -> Macro:
    """Read a `#define`."""
    name, *rest = (word for word, _, _ in row[2:])
    # The bracket of a list of parameters follows the name with no space.
    if rest[:1] != ["("] or ")" not in rest or row[3][2] != row[2][2] + len(name):
        return Macro(name, None, tuple(rest))
    end = rest.index(")")
    parameters = tuple(
        "__VA_ARGS__" if word == "..." else word for word in rest[1:end] if word != ","
    )
    return Macro(name, parameters, tuple(rest[end + 1 :]))


def define(macros: dict[str, Macro], macro: Macro) -> None:
    """Of two definitions in the branches of a condition, the fuller one counts."""
    other = macros.get(macro.name)
    if macro.body is None:
        macros.pop(macro.name, None)
    elif not other or len(macro.body) >= len(other.body or ()):
        macros[macro.name] = macro


def expand(source: Source, predefined: Mapping[str, Macro]) -> list[Token]:
    macros = dict(predefined)
    pending = source.items[::-1]
    tokens = []
    budget = _MOST_EXPANDED
    while pending:
        item = pending.pop()
        if isinstance(item, Macro):
            define(macros, item)
            continue
        macro = macros.get(item.text) if budget > 0 and item.text not in item.made_by else None
        if not macro or (macro.parameters is not None and not (pending and pending[-1][0] == "(")):
            tokens.append(item)
            continue
        body = _substitute(
            macro, item, [] if macro.parameters is None else _take_arguments(pending, macro)
        )
        budget -= len(body) + 1
        pending += reversed(body)
    return tokens


def _take_arguments(pending: list[Token | Macro], macro: Macro) -> list[list[Token]]:
    arguments: list[list[Token]] = [[]]
    depth = 0
    pending.pop()
    while pending and isinstance(token := pending.pop(), Token) and (depth or token.text != ")"):
        depth += (token.text == "(") - (token.text == ")")
        if token.text == "," and not depth and len(arguments) < len(macro.parameters or ()):
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments


def _substitute(macro: Macro, use: Token, arguments: list[list[Token]]) -> list[Token]:
    given = dict(
        zip(macro.parameters or (), [*arguments, *[[]] * len(macro.parameters or ())], strict=False)
    )
    made_by = use.made_by | {macro.name}
    result: list[Token] = []
    operator = ""
    for word in macro.body or ():
        if word in ("#", "##"):
            operator = word
            continue
        part = [Token(t.text, use.line, t.made_by) for t in given[word]] if word in given else None
        part = [Token(word, use.line, made_by)] if part is None else part
        if operator == "#":
            part = [Token(f'"{"".join(token.text for token in part)}"', use.line)]
        elif operator and result and part and result[-1].text != ",":
            part = [Token(result.pop().text + part[0].text, use.line, made_by), *part[1:]]
        result += part
        operator = ""
    return result


def enclosed(words: list[str], opening: int) -> tuple[list[str], int]:
    """What lies within the bracket that opens here, and the index after its end."""
    first = "".join(words[opening : opening + 1])
    last = {"(": ")", "{": "}"}.get(first)
    depth = 0
    for at in range(opening, len(words) if last else 0):
        depth += (words[at] == first) - (words[at] == last)
        if depth == 0:
            return words[opening + 1 : at], at + 1
    return [], len(words) if last else opening


def literal(words: Iterable[str]) -> str | None:
    """The value of adjacent string literals."""
    parts = list(words)
    if not parts or not all(part.endswith('"') and len(part) > 1 for part in parts):
        return None
    return "".join(
        re.sub(r"\\([\"'\\])", r"\1", part[1:-1])
        if part[0] == '"'
        else part.partition("(")[2].rpartition(")")[0]
        for part in parts
    )
