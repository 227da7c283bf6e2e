"""Splices one element into, or out of, a bracketed and comma-separated sequence.

A sequence is a list, or the arguments of a call. Its layout and its comments are kept.
"""

import ast
import re
from collections.abc import Sequence

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark.buildifier import INDENT, item_order
from tfpatch.ground.text.syntax import Node, Source, string_of

# Before an element's comma may come its own closing parentheses, and comments.
_UP_TO_COMMA = re.compile(rb"(?:[\s)]|#[^\n]*+)*,")
_EMPTY_REST_OF_LINE = re.compile(rb"[ \t]*(?:#[^\n]*)?\r?\n")


def indent_at(data: bytes, offset: int) -> str:
    """Return the indentation of the line that holds this offset."""
    line = data[plain_text.line_start(data, offset) : offset]
    width = len(line) - len(line.lstrip())
    return line[:width].decode()


def _starts_line(data: bytes, offset: int) -> bool:
    return not data[plain_text.line_start(data, offset) : offset].strip()


def insert(
    source: Source, *, outer: ast.expr, elements: Sequence[Node], index: int, text: str
) -> bytes:
    """Put `text` before elements[index], and above that element's comments.

    The text gets a line of its own if its neighbour has one. `outer` is the node whose last byte
    is the closing bracket.
    """
    if not elements:
        return _insert_only(source, outer, text)
    if index == 0:
        return _insert_first(source, outer, elements[0], text)
    return _insert_after(source, outer, elements[index - 1], text)


def _insert_only(source: Source, outer: ast.expr, text: str) -> bytes:
    data = source.data
    bracket = source.end(outer) - 1
    if not _starts_line(data, bracket):
        return plain_text.splice(data, bracket, bracket, text)
    line = f"{indent_at(data, bracket)}{INDENT}{text},\n"
    return plain_text.insert_lines(data, plain_text.line_start(data, bracket), line)


def _insert_first(source: Source, outer: ast.expr, following: Node, text: str) -> bytes:
    data = source.data
    start = source.start(following)
    if not _starts_line(data, start):
        return plain_text.splice(data, start, start, f"{text}, ")
    below_bracket = plain_text.next_line_start(data, source.start(outer))
    return plain_text.insert_lines(data, below_bracket, f"{indent_at(data, start)}{text},\n")


def _insert_after(source: Source, outer: ast.expr, previous: Node, text: str) -> bytes:
    data = source.data
    start = source.start(previous)
    end = source.end(previous)
    end_with_comma = _past_comma(source, outer, previous)

    rest_of_line = _EMPTY_REST_OF_LINE.match(data, end_with_comma)
    if not rest_of_line or not _starts_line(data, start):
        return plain_text.splice(data, end, end, f", {text}")

    data = plain_text.insert_lines(data, rest_of_line.end(), f"{indent_at(data, start)}{text},\n")
    if end_with_comma == end:  # the previous element was the last, and had no comma
        data = plain_text.splice(data, end, end, ",")
    return data


def _past_comma(source: Source, outer: ast.expr, element: Node) -> int:
    """Return the offset after an element's comma, or after the element if it has none."""
    end = source.end(element)
    comma = _UP_TO_COMMA.match(source.data, end, source.end(outer) - 1)
    if comma:
        return comma.end()
    return end


def remove(source: Source, *, outer: ast.expr, element: Node) -> bytes:
    """Take out an element and its comma. If it has a line of its own, that goes too."""
    data = source.data
    start = source.start(element)
    end = _past_comma(source, outer, element)

    rest_of_line = _EMPTY_REST_OF_LINE.match(data, end)
    if rest_of_line and _starts_line(data, start):
        return data[: plain_text.line_start(data, start)] + data[rest_of_line.end() :]
    return data[:start] + data[end:].lstrip(b" ")


def sorted_index(outer: ast.List, item: str) -> int:
    """Return the index at which a string belongs in a list.

    buildifier sorts each run between comment lines on its own, so several gaps may be in order.
    The one beside the most similar string wins, and of those the last.
    """
    # None stands for an end of the list, or for an element that is not a string.
    neighbours = [None, *map(string_of, outer.elts), None]
    order = item_order(item)

    best_index = 0
    best_likeness = -1
    for index in range(len(outer.elts) + 1):
        before = neighbours[index]
        after = neighbours[index + 1]
        if after is not None and item_order(after) < order:
            continue
        if before is not None and order < item_order(before):
            continue
        likeness = max(_shared_start(item, before or ""), _shared_start(item, after or ""))
        if likeness >= best_likeness:
            best_index = index
            best_likeness = likeness
    return best_index


def _shared_start(item: str, other: str) -> int:
    """Count the leading characters that agree. If one string starts the other, all of `other`."""
    for position, (ours, theirs) in enumerate(zip(item, other, strict=False)):
        if ours != theirs:
            return position
    return len(other)
