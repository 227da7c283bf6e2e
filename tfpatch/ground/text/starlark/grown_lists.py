"""Reads a call again after one of its lists gained a line, without parsing the rest of it.

A rule such as `all_kernels` has hundreds of deps, and gains one for each op. Only an edit whose
meaning is certain is read here: a plain string and its comma, on a new line that directly follows
another element's comma. Any other is left to the parser.
"""

import ast
import bisect
import copy
import re

from tfpatch.ground.text.starlark.calls import Call
from tfpatch.ground.text.syntax import Source

_END_OF_ITEM = b",\n"
_ITEM_LINE = re.compile(rb' *(?P<literal>"(?P<value>[\w@/:.+-]+)"),\n')


def reread(call: Call, text: bytes) -> Call | None:
    """Return the call that `text` spells, if that is this one with one more item on a new line.

    The nodes of the result have true offsets in its source, but not true line numbers.
    """
    old_text = call.source.data
    offset = _first_changed_line(old_text, text)
    line = _ITEM_LINE.match(text, offset)
    if not line or text[line.end() :] != old_text[offset:]:
        return None
    if not old_text.endswith(_END_OF_ITEM, 0, offset):
        return None

    source, line_number = call.source.with_line(text, offset=offset)
    item = ast.Constant(line["value"].decode())
    item.lineno = item.end_lineno = line_number
    item.col_offset = line.start("literal") - offset
    item.end_col_offset = line.end("literal") - offset

    previous_end = offset - len(_END_OF_ITEM)
    for index, keyword in enumerate(call.node.keywords):
        value = _with_item(source, keyword.value, item, previous_end=previous_end)
        if value:
            node = copy.copy(call.node)
            node.keywords = node.keywords.copy()
            node.keywords[index] = copy.copy(keyword)
            node.keywords[index].value = value
            return Call(node, source)
    return None


def _first_changed_line(old_text: bytes, text: bytes) -> int:
    """Return the offset of the line on which two texts first differ."""

    def differ_up_to(index: int) -> bool:
        return not text.startswith(old_text[: index + 1])

    difference = bisect.bisect_left(range(len(old_text)), True, key=differ_up_to)
    return text.rfind(b"\n", 0, difference) + 1


def _with_item(
    source: Source, value: ast.expr, item: ast.expr, *, previous_end: int
) -> ast.expr | None:
    """Return a copy of a list, or of a sum, with `item` after the element that ends there."""
    match value:
        case ast.List(elements):
            index = bisect.bisect_right(elements, previous_end, key=source.end)
            if index and source.end(elements[index - 1]) == previous_end:
                grown = ast.List([*elements[:index], item, *elements[index:]], value.ctx)
                return ast.copy_location(grown, value)
        case ast.BinOp(left, operator, right):
            new_left = _with_item(source, left, item, previous_end=previous_end)
            new_right = _with_item(source, right, item, previous_end=previous_end)
            if new_left or new_right:
                total = ast.BinOp(new_left or left, operator, new_right or right)
                return ast.copy_location(total, value)
    return None
