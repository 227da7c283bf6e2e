"""Splits a C++ file into its top-level pieces, and puts a choice of them together again."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
      | ^[ \t]*\#(?:\\\r?\n|/\*.*?\*/|[^\n])*+
      | R"(?P<fence>\w*)\(.*?\)(?P=fence)"
      | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.){1,8}'
      | \w+ | :: | \S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_REST_OF_LINE = re.compile(r"[ \t]*(//[^\n]*)?\r?\n")
_MACRO_NAME = re.compile(r"[A-Z][A-Z0-9]*_\w+|[A-Z]{3,}")
_TYPE_KEYWORDS = ("class", "struct", "union", "enum")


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


class _Token(NamedTuple):
    text: str
    start: int
    end: int


def _tokens(text: str) -> list[_Token]:
    tokens = []
    for match in _TOKEN.finditer(text):
        if not match["comment"]:
            tokens.append(_Token(match[0].strip(), match.start(), match.end()))
    return tokens


def words_of(text: str) -> list[str]:
    """Return the tokens of some code, with those inside its directives."""
    words = []
    for token in _tokens(text):
        if token.text.startswith("#"):
            words += words_of(token.text.lstrip("#"))
        else:
            words.append(token.text)
    return words


def split(text: str) -> list[Piece]:
    """Return a file's pieces. Together they are the whole text, but for comments at its end."""
    tokens = _tokens(text)
    pieces = []
    unnamed: list[bool] = []  # for each open namespace
    position = 0
    offset = 0
    line = 1
    while position < len(tokens):
        kind, after = _next_piece(text, tokens, position)
        end = tokens[after - 1].end
        rest_of_line = _REST_OF_LINE.match(text, end)
        if rest_of_line:
            end = rest_of_line.end()
        piece_text = text[offset:end]
        words = tuple(words_of(piece_text))
        if kind is Kind.OPENING:
            unnamed.append(words == ("namespace", "{"))
        elif kind is Kind.CLOSING and unnamed:
            unnamed.pop()
        pieces.append(
            Piece(
                kind=kind,
                text=piece_text,
                lines=range(line, line + piece_text.rstrip().count("\n") + 1),
                words=words,
                names=frozenset(_declared_names(kind, words)),
                is_private=any(unnamed),
            )
        )
        line += piece_text.count("\n")
        position, offset = after, end
    return pieces


def _next_piece(text: str, tokens: Sequence[_Token], start: int) -> tuple[Kind, int]:
    """Return the kind of the piece that starts at a token, and the index after its last."""
    first = tokens[start].text
    if first.startswith("#"):
        keyword = "".join(words_of(first)[:1])
        return _KIND_OF_DIRECTIVE.get(keyword, Kind.OTHER_DIRECTIVE), start + 1
    if first == "}":
        return Kind.CLOSING, start + 1

    depth = 0
    for position in range(start, len(tokens) - 1):
        token, following = tokens[position], tokens[position + 1]
        if token.text == "{" and first == "namespace":
            return Kind.OPENING, position + 1
        if token.text in ("(", "{"):
            depth += 1
        elif token.text in (")", "}"):
            depth -= 1
        if depth > 0:
            continue
        if token.text == ";":
            return Kind.CODE, position + 1
        goes_on = following.text in (";", ",", "{", ".", ":")
        if goes_on or "\n" not in text[token.end : following.start]:
            continue
        # A macro's use needs no semicolon. A directive may also stand inside a chain of calls.
        is_macro_use = token.text == ")" and _MACRO_NAME.fullmatch(first)
        is_in_chain = following.text.startswith("#") and first == "REGISTER_OP"
        if token.text == "}" or (is_macro_use and not is_in_chain):
            return Kind.CODE, position + 1
    return Kind.CODE, len(tokens)


def _declared_names(kind: Kind, words: Sequence[str]) -> list[str]:
    if kind in (Kind.DEFINE, Kind.UNDEF):
        return list(words[1:2])
    if kind is not Kind.CODE:
        return []
    head = _head(words)
    if not head:
        return []
    if "enum" in head:
        return [word for word in words if word.isidentifier() and not word.islower()]
    if head[0] in _TYPE_KEYWORDS:
        return [word for word in head[1:] if not _MACRO_NAME.fullmatch(word)][:1]
    if head[0] in ("using", "namespace"):
        return head[-1:]
    if len(head) == 1:  # the use of a macro
        return []
    if "operator" in head:  # it belongs to the types that it works on
        return [word for word in words[: len(head) + 8] if word[0].isupper()]
    head = [word for word in head if word != "~"]
    while head[-2:-1] == ["::"] and len(head) > 2 and head[-3][0].isupper():
        head = head[:-2]
    return head[-1:]


def _head(words: Iterable[str]) -> list[str]:
    """Return a declaration's words up to its name, without what is in angle brackets."""
    head = []
    depth = 0
    for word in words:
        if word == "<" and "operator" not in head:
            depth += 1
        elif word == ">" and depth:
            depth -= 1
        elif not depth and word in ("(", "{", "=", ";", "[", ":"):
            break
        elif not depth and word != "template":
            head.append(word)
    return head


def needed_by(roots: Iterable[Piece], pieces: Sequence[Piece]) -> set[Piece]:
    """Return the roots, and those of the pieces that they use at any depth."""
    positions = {piece: position for position, piece in enumerate(pieces)}
    by_name: dict[str, list[Piece]] = {}
    for piece in pieces:
        for name in piece.names:
            by_name.setdefault(name, []).append(piece)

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


def join(pieces: Sequence[Piece], kept: Collection[Piece], *, hidden: Collection[Piece]) -> str:
    """Write the kept pieces, with the namespaces and conditions around them.

    The `hidden` ones go into an unnamed namespace, so that they cannot clash with their originals.
    """
    blocks: list[list[str]] = [[]]  # the texts in the file, and in each open namespace or `#if`
    has_content = [False]
    defined: set[str] = set()
    for piece in pieces:
        if piece.kind in (Kind.OPENING, Kind.IF):
            blocks.append([piece.text])
            has_content.append(False)
        elif piece.kind in (Kind.CLOSING, Kind.ENDIF) and len(blocks) > 1:
            block = blocks.pop()
            if has_content.pop():
                blocks[-1] += [*block, piece.text]
                has_content[-1] = True
        elif piece.kind is Kind.OTHER_DIRECTIVE:
            blocks[-1].append(piece.text)
        elif piece in kept or (piece.kind is Kind.UNDEF and piece.names <= defined):
            if piece.kind is Kind.DEFINE:
                defined |= piece.names
            elif piece.kind is Kind.UNDEF:
                defined -= piece.names
            text = piece.text
            if piece in hidden:
                text = f"\nnamespace {{\n{text.strip()}\n}}  // namespace\n"
            blocks[-1].append(text)
            has_content[-1] = True
    joined = "".join(text for block in blocks for text in block)
    return joined.replace("}  // namespace\n\nnamespace {\n", "\n")
