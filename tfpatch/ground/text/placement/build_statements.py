"""Splitting a BUILD file into statements, each with a key that finds it in another version.

Most statements have a name: a rule's, a variable's, or the file that a load reads. Some share
theirs, as two calls of `exports_files` do. Those are told apart by the words that they hold.
"""

import ast
from collections import Counter
from collections.abc import Hashable
from enum import StrEnum
from typing import NamedTuple

from tfpatch.ground.text import plain_text, syntax

_LEAST_LIKENESS = 0.4  # above this, a statement that shares its name may be an old one, edited


class Kind(StrEnum):
    """What a statement is. The values are the words for them in messages."""

    LOAD = "load"
    RULE = "rule"
    ALIAS = "alias"  # kept apart from rules, as it is often what a moved rule leaves behind
    CALL = "call"  # one with no `name`
    VARIABLE = "variable"
    OTHER = "other"
    END = "end"  # no statement, but the comments and blank lines after the last


class Identity(NamedTuple):
    """What a statement says of itself."""

    kind: Kind
    name: str | None = None


class Key(NamedTuple):
    """Identifies a statement in every version of a file."""

    identity: Identity
    distinction: Hashable = None  # among statements with one identity

    @property
    def kind(self) -> Kind:
        return self.identity.kind

    @property
    def title(self) -> str:
        """The statement's name in a message."""
        if self.kind is Kind.END:
            return "the end of the file"
        return f"the {self.kind} {self.identity.name}"


# Each statement's text, with the comments and blank lines above it. They are in the file's order.
Statements = dict[Key, bytes]


class _Segment(NamedTuple):
    identity: Identity
    text: bytes


def split(data: bytes, *, old: Statements | None = None) -> Statements:
    """Split a file into its statements, which together are all of it.

    Given the statements of an `old` version, those that are still there get their old keys.
    """
    old = old or {}
    segments = _segments(data)
    shared_identities = _repeated([segment.identity for segment in segments])
    shared_identities |= _repeated([key.identity for key in old])
    inherited_keys = _inherit_keys(segments, old, shared_identities)

    statements = {}
    for index, (identity, text) in enumerate(segments):
        if index in inherited_keys:
            key = inherited_keys[index]
        elif identity in shared_identities:
            # Another version has this key only if it has the very same text at the same place.
            key = Key(identity, distinction=(index, text))
        else:
            key = Key(identity)
        statements[key] = text
    return statements


def likeness(first: bytes, second: bytes) -> float:
    """Measure the share of their words that two statements have in common, from 0 to 1."""
    first_words = set(first.split())
    second_words = set(second.split())
    return len(first_words & second_words) / len(first_words | second_words)


def _segments(data: bytes) -> list[_Segment]:
    source = syntax.parse(data)
    segments = []
    start = 0
    for statement in source.statements:
        end = plain_text.next_line_start(data, source.end(statement))
        if end > start:  # statements on one line go with the first of them
            segments.append(_Segment(_identity(statement), data[start:end]))
        start = end
    segments.append(_Segment(Identity(Kind.END), data[start:]))
    return segments


def _identity(statement: ast.stmt) -> Identity:
    match statement:
        case ast.Expr(ast.Call(ast.Name("load"), [file, *_])):
            return Identity(Kind.LOAD, syntax.string_of(file))
        case ast.Expr(ast.Call() as call):
            return _identity_of_call(call)
        case ast.Assign([ast.Name(name)]):
            return Identity(Kind.VARIABLE, name)
    return Identity(Kind.OTHER, type(statement).__name__)


def _identity_of_call(call: ast.Call) -> Identity:
    function = ast.unparse(call.func)
    name = None
    for keyword in call.keywords:
        if keyword.arg == "name":
            name = syntax.string_of(keyword.value)
            break
    if not name:
        return Identity(Kind.CALL, function)
    if function == "alias":
        return Identity(Kind.ALIAS, name)
    return Identity(Kind.RULE, name)


def _repeated(identities: list[Identity]) -> set[Identity]:
    return {identity for identity, count in Counter(identities).items() if count > 1}


class _Resemblance(NamedTuple):
    likeness: float
    segment_index: int
    old_key: Key


def _inherit_keys(
    segments: list[_Segment],
    old: Statements,
    shared_identities: set[Identity],
) -> dict[int, Key]:
    """Give each statement with a shared identity the key of the old one most like it."""
    resemblances = []
    for index, (identity, text) in enumerate(segments):
        if identity not in shared_identities:
            continue
        for old_key, old_text in old.items():
            if old_key.identity == identity:
                resemblances.append(_Resemblance(likeness(text, old_text), index, old_key))

    # The closest pairs choose first. The sort is stable, so equal ones keep the files' order.
    resemblances.sort(key=lambda resemblance: resemblance.likeness, reverse=True)
    keys: dict[int, Key] = {}
    for score, index, old_key in resemblances:
        if score > _LEAST_LIKENESS and index not in keys and old_key not in keys.values():
            keys[index] = old_key
    return keys
