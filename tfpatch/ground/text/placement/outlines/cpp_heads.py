"""Reading the head of a C++ declaration: its words up to a brace or a semicolon.

No type is known, so everything here goes by the shape of the words.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfpatch.ground.text import plain_text

MACRO_NAME = re.compile(rb"[A-Z][A-Z0-9_]{2,}")

_WORD = re.compile(rb"\w+")
# `message` and `service` are for .proto files.
_TYPE_KEYWORDS = (b"class", b"struct", b"union", b"enum", b"message", b"service")
# These come before a bracket, as a function's name does.
_ATTRIBUTES = (b"__attribute__", b"__declspec", b"__launch_bounds__", b"alignas", b"decltype")


class _OuterWord(NamedTuple):
    """A word that no () or <> holds. An opening bracket is one, and a closing bracket is not."""

    position: int  # among all the words
    text: bytes


def without_template(words: list[bytes]) -> list[bytes]:
    """Drop each `template <...>` from the start of a head."""
    while words[:2] == [b"template", b"<"]:
        outer = list(_outer_words(words))
        if len(outer) <= 2:
            return []
        words = words[outer[2].position :]
    return words


def opens_value(words: list[bytes]) -> bool:
    """Tell whether a brace after this head opens an initializer rather than a body."""
    words = without_template(words)
    outer = [word.text for word in _outer_words(words)]
    if not outer or b"operator" in outer:  # the `=` of `operator=` assigns nothing
        return False
    if b"=" in outer:
        return True

    # In `Pool() : size_{1} {`, the first brace follows a member's name, and the body's does not.
    in_member_list = b"(" in outer and b":" in outer[outer.index(b"(") :]
    return in_member_list and words[-1] not in (b")", b"}") and not type_name(words)


def type_name(words: list[bytes]) -> str | None:
    """Return the name of the class that a head declares, with the arguments of a specialization."""
    outer = list(_outer_words(words))
    keyword = _first_position(outer, _TYPE_KEYWORDS)
    if keyword is None:
        return None
    end = _first_position(outer, (b":",))  # base classes follow it
    if end is None:
        end = len(words)

    # The name is the last word, since macros such as TF_EXPORT may come before it.
    name_position = None
    for position, text in outer:
        if position >= end:
            break
        if text == b"(":
            callee = words[position - 1]
            if callee not in _ATTRIBUTES and not MACRO_NAME.fullmatch(callee):
                return None  # a function that returns a struct
        elif position > keyword and _WORD.match(text) and text != b"final":
            name_position = position
    if name_position is None:
        return None

    name = words[_qualified_start(words, name_position) : end]
    return _joined([word for word in name if word != b"final"])


def function_name(words: list[bytes]) -> str | None:
    """Return the name of the function that a head declares.

    That is the name before the first bracket that follows no macro. If there are only macros, the
    first gives the name, as in `TEST(PoolTest,Empty)`.
    """
    if b"operator" in words:
        return _operator_name(words)

    outer = list(_outer_words(words))
    macro_name = None
    for index, (position, text) in enumerate(outer):
        if text == b":":
            break  # a constructor's member list follows
        if text != b"(" or index == 0 or words[position - 1] in _ATTRIBUTES:
            continue
        if not MACRO_NAME.fullmatch(words[position - 1]):
            return _name_before_bracket(words, outer, index)
        if macro_name is None:
            macro_name = _macro_name(words, outer, index)
    return macro_name


def _operator_name(words: list[bytes]) -> str:
    keyword = words.index(b"operator")
    # The word after the keyword is a part of the name, even if it is the bracket of `operator()`.
    after_sign = keyword + 2
    end = len(words)
    if b"(" in words[after_sign:]:
        end = words.index(b"(", after_sign)
    return _joined(words[_qualified_start(words, keyword) : end])


def _name_before_bracket(words: list[bytes], outer: list[_OuterWord], index: int) -> str:
    """Return the qualified name before the bracket that is outer[index]."""
    bracket = outer[index].position
    name_index = index - 1
    if words[bracket - 1] == b">":
        # In `Launch<T>(`, the outer word before the bracket is the `<`.
        name_index = max(index - 2, 0)
    start = _qualified_start(words, outer[name_index].position)
    return _joined(words[start:bracket])


def _macro_name(words: list[bytes], outer: list[_OuterWord], index: int) -> str:
    """Name a head by the macro before the bracket that is outer[index]."""
    bracket = outer[index].position
    if bracket > 1:
        # After a return type, it is a function whose name is in capitals.
        return _joined(words[_qualified_start(words, bracket - 1) : bracket])
    # Tests all start with one macro, so only its arguments tell them apart.
    end = len(words)
    if index + 1 < len(outer):
        end = outer[index + 1].position
    return _joined(words[:end])


def _qualified_start(words: list[bytes], position: int) -> int:
    """Find where the name that ends in this word starts, as in `Foo<T>::~Foo`."""
    if position > 0 and words[position - 1] == b"~":
        position -= 1
    while position >= 2 and words[position - 1] == b"::":
        qualifier = None
        for word in _outer_words(words[: position - 1]):
            if word.text != b"<":
                qualifier = word.position
        if qualifier is None:
            break
        position = qualifier
    return position


def _outer_words(words: list[bytes]) -> Iterator[_OuterWord]:
    parentheses = 0
    angles = 0
    for position, text in enumerate(words):
        if parentheses == 0 and angles == 0:
            yield _OuterWord(position, text)
        if text == b"(":
            parentheses += 1
        elif text == b")":
            parentheses -= 1
        elif parentheses != 0:
            continue  # within parentheses, `<` may well be a comparison
        elif text == b"<":
            angles += 1
        elif text == b">" and angles > 0:  # with none open, it is that of `->`
            angles -= 1


def _first_position(outer: list[_OuterWord], texts: tuple[bytes, ...]) -> int | None:
    for word in outer:
        if word.text in texts:
            return word.position
    return None


def _joined(words: list[bytes]) -> str:
    return plain_text.decode(b"".join(words))
