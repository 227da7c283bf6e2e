"""Splits a C++ file into its top-level pieces, and finds the pieces that some of them use."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from tfpatch.effects.authoring.lift.cpp import declarations, tokens
from tfpatch.effects.authoring.lift.cpp.tokens import Token
from tfpatch.model.layout import cpp

_REST_OF_LINE = re.compile(r"[ \t]*(//[^\n]*)?\r?\n")
_CONTINUATIONS = (";", ",", "{", ".", ":")


class Kind(StrEnum):
    """What a piece is."""

    CODE = "code"
    DEFINE = "define"
    UNDEF = "undef"
    INCLUDE = "include"
    IF = "if"
    ENDIF = "endif"
    OTHER_DIRECTIVE = "other directive"
    OPENING = "opening"  # of a namespace
    CLOSING = "closing"


_KIND_OF_DIRECTIVE = {
    "define": Kind.DEFINE,
    "undef": Kind.UNDEF,
    "include": Kind.INCLUDE,
    "if": Kind.IF,
    "ifdef": Kind.IF,
    "ifndef": Kind.IF,
    "endif": Kind.ENDIF,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Piece:
    """A declaration, a directive or a namespace's bracket, with the comments above it."""

    kind: Kind
    text: str
    lines: range  # counted from 1
    words: tuple[str, ...]
    names: frozenset[str]  # what it declares; for `A::f`, that is A
    is_private: bool  # it lies in an unnamed namespace

    @property
    def is_template(self) -> bool:
        return self.words[:1] == ("template",)

    @property
    def is_alias(self) -> bool:
        return self.words[:1] in (("using",), ("typedef",), ("namespace",))

    @property
    def is_using_directive(self) -> bool:
        return self.words[:2] == ("using", "namespace")

    @property
    def is_declaration(self) -> bool:
        """Whether it declares or defines a class, a function or a variable."""
        return self.kind is Kind.CODE and bool(self.names) and not self.is_alias

    @property
    def is_macro_use(self) -> bool:
        """Whether it is a statement such as `REGISTER_OP(...)` or `TEST(...) {...}`."""
        return self.kind is Kind.CODE and not self.names


@functools.lru_cache(maxsize=512)  # the same headers are asked about for each source
def split(text: str) -> tuple[Piece, ...]:
    """Return a file's pieces. Together they are the whole text, but for comments at its end."""
    file_tokens = tokens.split(text)
    pieces = []
    is_unnamed: list[bool] = []  # for each open namespace
    position = 0
    offset = 0
    line = 1
    while position < len(file_tokens):
        kind, position = _next_piece(text, file_tokens, position)
        end = file_tokens[position - 1].end
        rest_of_line = _REST_OF_LINE.match(text, end)
        if rest_of_line:
            end = rest_of_line.end()
        piece_text = text[offset:end]
        words = tuple(tokens.words_of(piece_text))

        if kind is Kind.OPENING:
            is_unnamed.append(words == ("namespace", "{"))
        elif kind is Kind.CLOSING and is_unnamed:
            is_unnamed.pop()
        line_count = piece_text.rstrip().count("\n") + 1
        piece = Piece(
            kind=kind,
            text=piece_text,
            lines=range(line, line + line_count),
            words=words,
            names=frozenset(_declared_names(kind, words)),
            is_private=any(is_unnamed),
        )
        pieces.append(piece)
        line += piece_text.count("\n")
        offset = end
    return tuple(pieces)


def _next_piece(text: str, file_tokens: Sequence[Token], start: int) -> tuple[Kind, int]:
    """Return the kind of the piece that starts at a token, and the index after its last."""
    first = file_tokens[start]
    if first.is_directive:
        keyword = "".join(tokens.words_of(first.text)[:1])
        return _KIND_OF_DIRECTIVE.get(keyword, Kind.OTHER_DIRECTIVE), start + 1
    if first.text == "}":
        return Kind.CLOSING, start + 1

    depth = 0
    for position in range(start, len(file_tokens) - 1):
        token = file_tokens[position]
        if token.text == "{" and first.text == "namespace":
            return Kind.OPENING, position + 1
        if token.text in ("(", "{"):
            depth += 1
        elif token.text in (")", "}"):
            depth -= 1
        following = file_tokens[position + 1]
        if depth <= 0 and _is_last(text, token, first=first, following=following):
            return Kind.CODE, position + 1
    return Kind.CODE, len(file_tokens)


def _is_last(text: str, token: Token, *, first: Token, following: Token) -> bool:
    """Tell whether a token outside all brackets ends the code that began at `first`."""
    if token.text == ";":
        return True
    is_on_the_same_line = "\n" not in text[token.end : following.start]
    if following.text in _CONTINUATIONS or is_on_the_same_line:
        return False
    if token.text == "}":
        return True
    # A macro's use needs no semicolon. A directive may also stand inside a chain of calls.
    is_in_chain = following.is_directive and first.text in cpp.OP_MACROS
    return token.text == ")" and tokens.is_macro_name(first.text) and not is_in_chain


def _declared_names(kind: Kind, words: Sequence[str]) -> Sequence[str]:
    if kind in (Kind.DEFINE, Kind.UNDEF):
        return words[1:2]
    if kind is Kind.CODE:
        return declarations.names_in(words)
    return ()


def names_of(pieces: Iterable[Piece]) -> set[str]:
    """Return all that some pieces declare."""
    return {name for piece in pieces for name in piece.names}


def words_of(pieces: Iterable[Piece]) -> set[str]:
    """Return all the words in some pieces."""
    return {word for piece in pieces for word in piece.words}


def needed_by(roots: Iterable[Piece], pieces: Sequence[Piece]) -> set[Piece]:
    """Return the roots, and those of the pieces that they use at any depth."""
    positions = {piece: position for position, piece in enumerate(pieces)}
    by_name = defaultdict(list)
    for piece in pieces:
        for name in piece.names:
            by_name[name].append(piece)

    # A macro means what it was defined as at the place where the outermost one is used.
    uses = [(root, positions[root]) for root in roots]
    seen = set(uses)
    for user, place in uses:  # which grows
        for word in set(user.words):
            macros: list[tuple[Piece, int]] = []
            others = []
            for piece in by_name.get(word, ()):
                if piece.kind is Kind.CODE:
                    others.append((piece, positions[piece]))
                elif positions[piece] < place and piece.kind is Kind.UNDEF:
                    macros = []
                elif positions[piece] < place:
                    macros.append((piece, place))
            for use in (*macros, *others):
                if use not in seen:
                    seen.add(use)
                    uses.append(use)
    return {piece for piece, _ in uses}


def macros_by_use(pieces: Sequence[Piece]) -> dict[Piece, list[Piece]]:
    """Return, for each statement that uses a macro, the definitions through which it expands."""
    without_declarations = [
        piece for piece in pieces if piece.kind is not Kind.CODE or not piece.names
    ]
    by_use = {}
    for use in without_declarations:
        if use.is_macro_use:
            by_use[use] = list(needed_by([use], without_declarations) - {use})
    return by_use
