"""Replacing expressions and statements in Python source, and leaving all else as it is."""

import ast
from collections.abc import Mapping

from tfpatch.ground.text import syntax

Node = ast.expr | ast.stmt


def nodes_of(source: bytes) -> list[ast.AST]:
    """List a module's nodes at any depth. One that does not parse has none."""
    if not syntax.parses(source):
        return []
    nodes = []
    for statement in syntax.parse(source).statements:
        nodes += syntax.walk(statement)
    return nodes


def is_use_of(node: ast.AST, name: str) -> bool:
    """Whether an expression reads `name` or `anything.name`."""
    if isinstance(node, ast.Name):
        return node.id == name and isinstance(node.ctx, ast.Load)
    return isinstance(node, ast.Attribute) and node.attr == name and isinstance(node.ctx, ast.Load)


def uses_of(source: bytes, name: str) -> list[Node]:
    """List the expressions that read `name` or `anything.name`."""
    if name.encode() not in source:  # which spares parsing most modules
        return []
    return [node for node in nodes_of(source) if isinstance(node, Node) and is_use_of(node, name)]


def replaced(source: bytes, texts: Mapping[Node, str]) -> bytes:
    """Replace nodes of the source, which must not overlap, with these texts."""
    if not texts:
        return source
    parsed = syntax.parse(source)
    for node in sorted(texts, key=parsed.start, reverse=True):  # so the earlier keep their offsets
        source = source[: parsed.start(node)] + texts[node].encode() + source[parsed.end(node) :]
    return source
