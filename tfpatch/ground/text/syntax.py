"""Parses Python and Starlark, and gives the byte position of each node so that it can be spliced.

Starlark's grammar is a subset of Python's, so Python's own parser reads both.
"""

import ast
import copy
import functools
import itertools
import threading
import warnings

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.plain_text import BOM

Node = ast.expr | ast.stmt | ast.keyword

# A table for bytes.translate. It keeps the length of the text, so positions still hold.
_ASCII_ONLY = bytes(range(128)) + b"_" * 128
# The fields in which a compound statement holds others.
_BLOCK_FIELDS = frozenset(["body", "handlers", "orelse", "finalbody", "cases"])

# Two threads that overlap in `catch_warnings` can leave all of the process's warnings switched off.
_WARNINGS_LOCK = threading.Lock()


class Source:
    """A parsed text: its top-level statements, and where each node lies in `data`."""

    def __init__(self, data: bytes) -> None:
        body = data.removeprefix(BOM)
        self.data = data
        self.statements = _parse_statements(body)
        line_lengths = map(len, body.splitlines(keepends=True))
        self._line_offsets = list(itertools.accumulate(line_lengths, initial=len(data) - len(body)))
        self._shift = 0

    def start(self, node: Node) -> int:
        """Return the offset of the node's first byte."""
        return self._shift + self._line_offsets[node.lineno - 1] + node.col_offset

    def end(self, node: Node) -> int:
        """Return the offset just after the node's last byte."""
        assert node.end_lineno is not None and node.end_col_offset is not None
        return self._shift + self._line_offsets[node.end_lineno - 1] + node.end_col_offset

    def text_of(self, node: Node) -> bytes:
        """Return the node as it is written."""
        return self.data[self.start(node) : self.end(node)]

    def placed_in(self, data: bytes, *, node: Node, offset: int) -> "Source":
        """Return a view for another text, which holds the same node starting at `offset`.

        The view's positions are right for that node and its children only.
        """
        view = copy.copy(self)
        view.data = data
        view._shift += offset - self.start(node)
        return view

    def with_line(self, data: bytes, *, offset: int) -> tuple["Source", int]:
        """Return a view for this text with a line inserted at `offset`, and that line's number.

        The number is one that was free, so the nodes below keep theirs and can be shared. The
        view's `statements` are still those of the old text.
        """
        growth = len(data) - len(self.data)
        view = copy.copy(self)
        view.data = data
        starts = [start + growth if start >= offset else start for start in self._line_offsets]
        view._line_offsets = [*starts, offset]
        return view, len(view._line_offsets)


def _parse_statements(body: bytes) -> list[ast.stmt]:
    try:
        code = body.decode()
    except UnicodeDecodeError:
        code = body.translate(_ASCII_ONLY).decode()

    try:
        with _WARNINGS_LOCK, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # old releases have escapes such as "\."
            return ast.parse(code).body
    except SyntaxError as error:
        raise Misfit.on_line("syntax error", line=error.lineno or 1, detail=error.msg) from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise Misfit(f"cannot be parsed: {error or 'nested too deeply'}") from error


# A set of many ops has hundreds of small modules, each of which is asked for several times. The
# syntax tree of a large file takes megabytes, so only a few of those are kept.
_LARGE_FILE_BYTES = 8_000
_parse_small = functools.lru_cache(maxsize=1024)(Source)
_parse_large = functools.lru_cache(maxsize=32)(Source)


def parse(data: bytes) -> Source:
    """Parse a text, or raise Misfit. The result is shared, so callers must not change it."""
    if len(data) < _LARGE_FILE_BYTES:
        return _parse_small(data)
    return _parse_large(data)


def parses(data: bytes) -> bool:
    """Return whether a text is free of syntax errors."""
    try:
        parse(data)
    except Misfit:
        return False
    return True


def walk(root: ast.AST) -> list[ast.AST]:
    """Return the nodes that `ast.walk` yields, in its order. Without generators it is faster."""
    nodes = [root]
    for node in nodes:  # which grows
        for field in node._fields:
            value = getattr(node, field, None)
            if isinstance(value, ast.AST):
                nodes.append(value)
            elif isinstance(value, list):
                for item in value:
                    if isinstance(item, ast.AST):
                        nodes.append(item)
    return nodes


def nested_statements(statement: ast.stmt) -> list[ast.stmt]:
    """Return a statement and all those within it, outermost first, and visit no expression."""
    nodes: list[ast.AST] = [statement]
    for node in nodes:  # which grows
        for field in node._fields:
            if field in _BLOCK_FIELDS:
                nodes += getattr(node, field)
    return [node for node in nodes if isinstance(node, ast.stmt)]


def string_of(node: ast.AST | None) -> str | None:
    """Return the value of a string literal, or None for any other node."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return None


def strings_in(node: ast.AST) -> list[str]:
    """Return the value of every string literal in a node, at any depth."""
    strings = []
    for child in walk(node):
        value = string_of(child)
        if value is not None:
            strings.append(value)
    return strings


def is_docstring(statement: ast.stmt) -> bool:
    """Return whether a statement is nothing but a string that is not empty."""
    return isinstance(statement, ast.Expr) and bool(string_of(statement.value))
