"""Splits C++ into tokens that keep their places in the text. A directive is one token."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
      | ^[ \t]*\#(?:\\\r?\n|/\*.*?\*/|[^\n])*+
      | R"(?P<fence>\w*)\(.*?\)(?P=fence)"
      | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.){1,8}'
      | \w+ | :: | \S""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_MACRO_NAME = re.compile(r"[A-Z][A-Z0-9]*_\w+|[A-Z]{3,}")


class Token(NamedTuple):
    """A word, a literal, a sign or a directive."""

    text: str
    start: int
    end: int

    @property
    def is_directive(self) -> bool:
        return self.text.startswith("#")


def split(text: str) -> list[Token]:
    """Return the tokens of some code, without its comments."""
    tokens = []
    for match in _TOKEN.finditer(text):
        if not match["comment"]:
            tokens.append(Token(text=match[0].strip(), start=match.start(), end=match.end()))
    return tokens


def words_of(text: str) -> list[str]:
    """Return the texts of the tokens of some code, with those inside its directives."""
    words = []
    for token in split(text):
        if token.is_directive:
            words += words_of(token.text.lstrip("#"))
        else:
            words.append(token.text)
    return words


def is_macro_name(word: str) -> bool:
    """Tell whether a word is spelt as a macro's name is."""
    return bool(_MACRO_NAME.fullmatch(word))


def renamed(text: str, new_names: Mapping[str, str]) -> str:
    """Replace names in some code, but not in its strings and comments, nor an object's members."""
    code = split(text)
    for position, token in reversed(list(enumerate(code))):
        if token.is_directive:
            indent, sign, rest = text[token.start : token.end].partition("#")
            replacement = indent + sign + renamed(rest, new_names)
        elif token.text in new_names and not _is_member(code, position):
            replacement = new_names[token.text]
        else:
            continue
        text = text[: token.start] + replacement + text[token.end :]
    return text


def _is_member(code: Sequence[Token], position: int) -> bool:
    """Tell whether the word at a position follows a dot or an arrow."""
    before = [token.text for token in code[max(position - 2, 0) : position]]
    return before[-1:] == ["."] or before == ["-", ">"]
