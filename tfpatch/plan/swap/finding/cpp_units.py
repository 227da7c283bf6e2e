"""A C++ file as units, which are its declarations, its macros and the members of its classes.

An outline's scopes will not do here. They leave out whatever takes one line, as most constants and
registrations do, and they keep no words.
"""

import functools
import math
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.placement.outlines import cpp_heads, cpp_tokens
from tfpatch.ground.text.placement.outlines.cpp_tokens import Token

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")
_TYPE_IN_MACRO = re.compile(r"\b(?:struct|class)\s+(\w+)")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_CONDITION = re.compile(rb"^[ \t]*#[ \t]*((?:if|el)[^\n/]*)", re.MULTILINE)
_OPENING = (b"(", b"{")
_CLOSING = (b")", b"}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Unit:
    """A declaration. That of a class has only its head, and each member is a unit of its own."""

    words: tuple[bytes, ...]  # its tokens, without comments
    lines: range  # counted from 1
    name: str  # what it declares, or "" for the call of a macro
    owner: str = ""  # the outermost class of which it is a member, even if defined outside it
    is_function: bool = False
    is_macro: bool = False
    # A file often defines one macro again and again. Each definition then holds for these lines.
    holds_for: tuple[float, float] = (0, math.inf)

    @functools.cached_property
    def uses(self) -> frozenset[str]:
        """The identifiers in it. Those in the text of a string are not."""
        if self.is_macro:
            return frozenset(_IDENTIFIER.findall(plain_text.decode(b" ".join(self.words))))
        return frozenset(plain_text.decode(word) for word in set(self.words))

    @functools.cached_property
    def outer_names(self) -> frozenset[str]:
        """The names by which other code comes to run it: its class's, or else its own."""
        names = {self.owner or self.name}
        if self.is_macro:
            names.update(_TYPE_IN_MACRO.findall(plain_text.decode(b" ".join(self.words))))
        return frozenset(names - {""})

    def is_used_by(self, other: "Unit", *, names: Set[str]) -> bool:
        """Whether another unit of the file uses this one, by one of these names."""
        first_line, last_line = self.holds_for
        return first_line <= other.lines.start < last_line and not names.isdisjoint(other.uses)


@functools.lru_cache(maxsize=256)
def units(data: bytes) -> tuple[Unit, ...]:
    """Split a file into its units. No input is an error."""
    all_units = list(_units(list(cpp_tokens.tokens(data)), owner=""))

    definitions: dict[str, list[int]] = {}
    for position, unit in enumerate(all_units):
        if unit.is_macro:
            definitions.setdefault(unit.name, []).append(position)
    for positions in definitions.values():
        if len(positions) == 1:
            continue
        starts = [all_units[position].lines.start for position in positions]
        for position, start, end in zip(positions, starts, [*starts[1:], math.inf], strict=True):
            all_units[position] = replace(all_units[position], holds_for=(start, end))
    return tuple(all_units)


def only_in(these: Sequence[Unit], *, others: Sequence[Unit]) -> list[Unit]:
    """Return the units whose words none of the others has."""
    known = {(unit.owner, unit.words) for unit in others}
    return [unit for unit in these if (unit.owner, unit.words) not in known]


def conditions(data: bytes) -> list[bytes]:
    """Return a file's `#if`s and their like. They are in no unit, yet decide what is compiled."""
    return _CONDITION.findall(data)


def reached(file: Sequence[Unit], *, seeds: Iterable[Unit], names: Set[str]) -> list[Unit]:
    """Return `seeds`, the units that use these names, and all that use those at any depth."""
    queue = list(seeds)
    queue += [unit for unit in file if not names.isdisjoint(unit.uses)]
    queue = list(dict.fromkeys(queue))
    seen = set(queue)
    followed = set()
    for unit in queue:  # which grows
        if (unit.outer_names, unit.holds_for) in followed:
            continue
        followed.add((unit.outer_names, unit.holds_for))
        for other in file:
            if other not in seen and unit.is_used_by(other, names=unit.outer_names):
                seen.add(other)
                queue.append(other)
    return queue


def _units(tokens: list[Token], *, owner: str) -> Iterator[Unit]:
    """Yield the units of a file, or of the body of the class `owner`."""
    head: list[Token] = []
    position = 0
    while position < len(tokens):
        token = tokens[position]
        end = position + 1
        if token.text in _OPENING:
            end = _end_of_group(tokens, position)
        group = tokens[position:end]
        if cpp_heads.MACRO_NAME.match(head[0].text if head else b"") and _ends_call(head, token):
            yield _statement(head, owner=owner)
            head = []

        if token.text.startswith(b"#"):
            yield _macro(token)
        elif token.text == b"}":  # of a namespace
            head = []
        elif token.text == b";":
            if head:
                yield _statement(head, owner=owner)
            head = []
        elif token.text == b":" and _words(head) in ([b"public"], [b"protected"], [b"private"]):
            head = []
        elif token.text != b"{" or cpp_heads.opens_value(_words(head)):
            head += group
        elif b"namespace" in _words(head) or _words(head[-1:]) == [b'"C"']:
            end = position + 1
            head = []
        else:
            yield from _definition(head, body=group, owner=owner)
            head = []
        position = end
    if head:
        yield _statement(head, owner=owner)


def _end_of_group(tokens: list[Token], opening: int) -> int:
    """Return the position after the bracket that closes this one."""
    depth = 0
    for position in range(opening, len(tokens)):
        text = tokens[position].text
        if text in _OPENING:
            depth += 1
        elif text in _CLOSING:
            depth -= 1
            if depth == 0:
                return position + 1
    return len(tokens)


def _ends_call(head: list[Token], following: Token) -> bool:
    """Whether a head is a whole call that lacks its semicolon, as `TF_CALL_half(REGISTER)` may."""
    is_call = len(head) >= 3 and head[1].text == b"(" and head[-1].text == b")"
    return is_call and bool(re.match(rb"[\w#}]", following.text)) and following.text != b"const"


def _words(tokens: list[Token]) -> list[bytes]:
    return [token.text for token in tokens]


def _lines(tokens: list[Token]) -> range:
    return range(tokens[0].line + 1, tokens[-1].last_line + 2)


def _macro(token: Token) -> Unit:
    directive = cpp_tokens.DIRECTIVE.match(token.text)
    text = _COMMENT.sub(" ", plain_text.decode(token.text)).replace("\\\n", " ")
    return Unit(
        words=tuple(text.encode().split()),
        lines=_lines([token]),
        name=plain_text.decode(directive["name"]) if directive else "",
        is_macro=True,
    )


def _definition(head: list[Token], *, body: list[Token], owner: str) -> Iterator[Unit]:
    """Yield the unit of a function, or those of a class."""
    words = cpp_heads.without_template(_words(head))
    type_name = cpp_heads.type_name(words)
    if type_name and b"enum" not in words:
        _, name = _split(type_name)
        yield Unit(words=tuple(_words(head)), lines=_lines(head), name=name, owner=owner)
        if not owner:
            yield from _units(body[1:-1], owner=name)
        else:  # the members of an inner class need not be told apart
            yield Unit(words=tuple(_words(body)), lines=_lines(body), name=name, owner=owner)
        return

    qualifier, name = _split(type_name or cpp_heads.function_name(words) or "")
    if _is_call_of_macro(words):
        name = ""
    whole = head + body
    yield Unit(
        words=tuple(_words(whole)),
        lines=_lines(whole),
        name=name,
        owner=owner or qualifier,
        is_function=not type_name,
    )


def _statement(head: list[Token], *, owner: str) -> Unit:
    """Make the unit of what has no body: a variable, an alias, a prototype or a macro's call."""
    words = cpp_heads.without_template(_words(head))
    if b"=" in words:
        words = words[: words.index(b"=")]
    elif b"[" in words and b"(" not in words:
        words = words[: words.index(b"[")]

    qualifier = name = ""
    if b"(" not in words:
        identifiers = _IDENTIFIER.findall(_without_arguments(plain_text.decode(b" ".join(words))))
        name = identifiers[-1] if identifiers else ""
    elif not _is_call_of_macro(words):
        qualifier, name = _split(cpp_heads.function_name(words) or "")
    return Unit(words=tuple(_words(head)), lines=_lines(head), name=name, owner=owner or qualifier)


def _is_call_of_macro(words: list[bytes]) -> bool:
    return words[1:2] == [b"("] and bool(re.match(rb"[A-Z]{2,}(_|$)", words[0]))


def _without_arguments(text: str) -> str:
    """Take the arguments of templates out of a text."""
    count = 1
    while count:
        text, count = re.subn(r"<[^<>]*>", "", text)
    return text


def _split(qualified_name: str) -> tuple[str, str]:
    """Return the class and the member in `ns::Pool<T>::Run`. A namespace has a small letter."""
    *qualifiers, name = _without_arguments(qualified_name).split("::")
    for qualifier in qualifiers:
        if qualifier[:1].isupper():
            return qualifier, name
    return "", name
