"""Replacing expressions and statements in Python source, and leaving all else as it is."""

import ast
import codecs
import warnings
from collections.abc import Mapping

Node = ast.expr | ast.stmt


def parse(source: bytes) -> ast.Module | None:
    """Parse a module, or return None if it is not valid Python."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as those about escapes in strings
            return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


def is_use_of(node: ast.AST, name: str) -> bool:
    """Whether an expression reads `name` or `anything.name`."""
    if isinstance(node, ast.Name):
        return node.id == name and isinstance(node.ctx, ast.Load)
    return isinstance(node, ast.Attribute) and node.attr == name and isinstance(node.ctx, ast.Load)


def uses_of(source: bytes, name: str) -> list[Node]:
    """List the expressions that read `name` or `anything.name`."""
    module = parse(source) if name.encode() in source else None
    if not module:
        return []
    return [node for node in ast.walk(module) if isinstance(node, Node) and is_use_of(node, name)]


def replaced(source: bytes, texts: Mapping[Node, str]) -> bytes:
    """Replace nodes of the source, which must not overlap, with these texts."""
    mark = codecs.BOM_UTF8 if source.startswith(codecs.BOM_UTF8) else b""
    line_starts = [len(mark)]
    for line in source.removeprefix(mark).splitlines(keepends=True):
        line_starts.append(line_starts[-1] + len(line))

    last_first = sorted(texts, key=lambda node: (node.lineno, node.col_offset), reverse=True)
    for node in last_first:
        assert node.end_lineno and node.end_col_offset is not None
        start = line_starts[node.lineno - 1] + node.col_offset
        end = line_starts[node.end_lineno - 1] + node.end_col_offset
        source = source[:start] + texts[node].encode() + source[end:]
    return source
