"""Finds the lines of a module that allow for another release, or for another Python."""

import ast
import re

from tfpatch.ground.text import syntax
from tfpatch.model.layout.python_code import Module

_ASKS_FOR_A_VERSION = re.compile(r"version|hasattr|getattr|tf_?[12]|\bv[12]\b|py[23]", re.I)


def guarded_lines(module: Module) -> set[int]:
    """Return the lines that allow for a name to be absent, by a `try` or by a condition."""
    lines: set[int] = set()
    for node in module.nodes:
        if isinstance(node, ast.Try) and any(map(_catches_an_absence, node.handlers)):
            lines.update(_lines_of(node))
        if isinstance(node, ast.If | ast.IfExp) and _asks_for_a_version(node.test):
            lines.update(_lines_of(node))
    return lines


def _asks_for_a_version(condition: ast.expr) -> bool:
    return bool(_ASKS_FOR_A_VERSION.search(ast.unparse(condition)))


def _catches_an_absence(handler: ast.ExceptHandler) -> bool:
    if handler.type is None:
        return True
    return bool(re.search("(Attribute|Name|Import)Error", ast.unparse(handler.type)))


def _lines_of(node: syntax.Node) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)
