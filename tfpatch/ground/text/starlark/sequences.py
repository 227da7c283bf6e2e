"""Splice one element into, or out of, a bracketed and comma-separated sequence."""

import ast
import re
from collections.abc import Sequence

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark.buildifier import INDENT, item_order
from tfpatch.ground.text.syntax import Node, Source, string_of

_COMMA = re.compile(rb"(?:[\s)]|#[^\n]*+)*,")
_REST_OF_LINE = re.compile(rb"[ \t]*(?:#[^\n]*)?\r?\n")


def indent_at(data: bytes, offset: int) -> str:
    line = data[plain_text.line_start(data, offset) : offset]
    return line[: len(line) - len(line.lstrip())].decode()


def _starts_line(data: bytes, offset: int) -> bool:
    return not data[plain_text.line_start(data, offset) : offset].strip()


def insert(
    source: Source, outer: ast.expr, elements: Sequence[Node], index: int, new: str
) -> bytes:
    """Put `new` before elements[index], above that element's comments, in the sequence's own style."""
    data, close = source.data, source.end(outer) - 1
    if not elements:
        if _starts_line(data, close):
            return plain_text.insert_lines(
                data,
                plain_text.line_start(data, close),
                f"{indent_at(data, close)}{INDENT}{new},\n",
            )
        return plain_text.splice(data, close, close, new)
    start = source.start(elements[max(index - 1, 0)])
    row = f"{indent_at(data, start)}{new},\n"
    if index == 0:
        if _starts_line(data, start):
            return plain_text.insert_lines(
                data, plain_text.next_line_start(data, source.start(outer)), row
            )
        return plain_text.splice(data, start, start, f"{new}, ")
    end = source.end(elements[index - 1])
    comma = _COMMA.match(data, end, close)
    rest = _REST_OF_LINE.match(data, comma.end() if comma else end)
    if rest and _starts_line(data, start):
        data = plain_text.insert_lines(data, rest.end(), row)
        return data if comma else plain_text.splice(data, end, end, ",")
    return plain_text.splice(data, end, end, f", {new}")


def remove(source: Source, outer: ast.expr, element: Node) -> bytes:
    data, start, end = source.data, source.start(element), source.end(element)
    if comma := _COMMA.match(data, end, source.end(outer) - 1):
        end = comma.end()
    if (rest := _REST_OF_LINE.match(data, end)) and _starts_line(data, start):
        return data[: plain_text.line_start(data, start)] + data[rest.end() :]
    return data[:start] + data[end:].lstrip(b" ")


def _shared_start(first: str, second: str) -> int:
    return next(
        (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(second)
    )


def sorted_index(source: Source, outer: ast.List, new: str) -> int:
    """Where a string belongs. buildifier sorts each run between comment lines on its own."""
    values = [string_of(element) for element in outer.elts]
    ends = [source.start(outer), *map(source.end, outer.elts)]

    def fitness(index: int) -> tuple[bool, bool, int]:
        before = values[index - 1] if index else None
        after = values[index] if index < len(values) else None
        follows = before is None or item_order(before) <= item_order(new)
        precedes = after is None or item_order(new) <= item_order(after)
        ends_run = after is not None and bool(
            re.search(rb"\n\s*#", source.data[ends[index] : source.start(outer.elts[index])])
        )
        kinship = max(_shared_start(new, other or "") for other in (before, after))
        return follows and (precedes or ends_run), follows and precedes, kinship

    return max(reversed(range(len(values) + 1)), key=fitness)
