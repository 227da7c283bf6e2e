"""Reads what a top-level declaration declares, from its words alone."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from tfpatch.effects.authoring.lift.cpp import tokens

_TYPE_KEYWORDS = ("class", "struct", "union", "enum")
_AFTER_A_NAME = ("(", "{", "=", ";", "[", ":")
_AFTER_A_VARIABLE = ("{", "=", ";", "[")
_CONSTANT_KEYWORDS = ("const", "constexpr")
_ACCESS_KEYWORDS = ("public", "protected", "private", "virtual")
_WORDS_IN_OPERANDS = 8  # an operator's types are among so many words after its name


class Shape(NamedTuple):
    """How many arguments a declaration takes. Code for one shape does not compile with another."""

    template_parameters: int
    parameters: int


class _Head(NamedTuple):
    words: list[str]  # up to the declared name, without what is in angle brackets
    rest: Sequence[str]


def _head_of(words: Sequence[str]) -> _Head:
    head: list[str] = []
    depth = 0
    for position, word in enumerate(words):
        if word == "<" and "operator" not in head:
            depth += 1
        elif word == ">" and depth:
            depth -= 1
        elif depth or word == "template":
            continue
        elif word in _AFTER_A_NAME:
            return _Head(words=head, rest=words[position:])
        else:
            head.append(word)
    return _Head(words=head, rest=())


def names_in(words: Sequence[str]) -> list[str]:
    """Return the names that some code declares. For the method `A::f`, that is A."""
    head = _head_of(words).words
    if not head:
        return []
    if "enum" in head:  # each of its values counts
        return [word for word in words if word.isidentifier() and not word.islower()]
    if head[0] in _TYPE_KEYWORDS:
        names = [word for word in head[1:] if not tokens.is_macro_name(word)]
        return names[:1]
    if head[0] in ("using", "namespace"):
        return head[-1:]
    if len(head) == 1:  # the use of a macro
        return []
    if "operator" in head:  # it belongs to the types that it works on
        signature = words[: len(head) + _WORDS_IN_OPERANDS]
        return [word for word in signature if word[0].isupper()]
    return [_outermost_class_or_name(head)]


def _outermost_class_or_name(head: Sequence[str]) -> str:
    parts = [word for word in head if word != "~"]
    # Namespaces are in lower case.
    while len(parts) > 2 and parts[-2] == "::" and parts[-3][0].isupper():
        parts = parts[:-2]
    return parts[-1]


def is_class(words: Sequence[str]) -> bool:
    """Tell whether some code defines a class, with its members."""
    head = _head_of(words).words
    return bool(head) and head[0] in _TYPE_KEYWORDS and "{" in words


def is_variable(words: Sequence[str]) -> bool:
    """Tell whether a declaration is of a variable. `Type name(...);` is taken for a function."""
    head, rest = _head_of(words)
    is_a_type = any(word in _TYPE_KEYWORDS for word in head)
    return bool(rest) and rest[0] in _AFTER_A_VARIABLE and not is_a_type and "operator" not in head


def has_state(words: Sequence[str]) -> bool:
    """Tell whether a declaration is of a variable that may change, or of a function with one."""
    if is_variable(words):
        return _may_change(words)
    if is_class(words) or "{" not in words:
        return False
    body = words[words.index("{") :]
    return any(_may_change(body[start:]) for start, word in enumerate(body) if word == "static")


def _may_change(variable: Sequence[str]) -> bool:
    # In `Table* const table`, only the pointer is constant.
    before_any_pointer = itertools.takewhile(lambda word: word != "*", _head_of(variable).words)
    return not any(word in _CONSTANT_KEYWORDS for word in before_any_pointer)


def bases_of(words: Sequence[str]) -> list[str]:
    """Return the classes from which the one in some code derives, without their namespaces."""
    if not is_class(words):
        return []
    rest = _head_of(words).rest
    if not rest or rest[0] != ":":
        return []

    bases = []
    for base in _split_at_commas(rest[1 : rest.index("{")]):
        names = [word for word in _head_of(base).words if word not in _ACCESS_KEYWORDS]
        bases += names[-1:]
    return bases


def shape_of(words: Sequence[str]) -> Shape:
    """Count the parameters of a template and of a function. Anything else has none."""
    template_parameters: list[list[str]] = []
    if tuple(words[:2]) == ("template", "<"):
        template_parameters = _split_at_commas(words[2:])

    parameters: list[list[str]] = []
    rest = _head_of(words).rest
    if rest and rest[0] == "(":
        parameters = _split_at_commas(rest[1:])
    return Shape(template_parameters=len(template_parameters), parameters=len(parameters))


def _split_at_commas(words: Sequence[str]) -> list[list[str]]:
    """Split a list into its items. It ends at the first bracket that it did not open."""
    items: list[list[str]] = [[]]
    depth = 0
    for word in words:
        if word in ("(", "<", "{"):
            depth += 1
        elif word in (")", ">", "}"):
            depth -= 1
        if depth < 0:
            break
        if word == "," and depth == 0:
            items.append([])
        else:
            items[-1].append(word)
    return [item for item in items if item]
