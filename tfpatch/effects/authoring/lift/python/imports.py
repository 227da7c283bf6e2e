"""Sorts out the imports of a module that was made from another."""

import ast
import copy
from collections.abc import Collection

from tfpatch.effects.authoring.lift.python import modules
from tfpatch.model.layout import python_code


def is_from_future(statement: ast.stmt) -> bool:
    """Tell whether a statement is an import that changes the language."""
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def removed(data: bytes, names: Collection[str]) -> bytes:
    """Take out the top-level imports of those of the names that the module does not use."""
    statements = python_code.module(data).statements
    unused = set(names)
    for statement in statements:
        unused -= {name.id for name in modules.global_names(statement)}

    lines = data.splitlines(keepends=True)
    for statement in reversed(statements):
        if not isinstance(statement, python_code.ImportStatement):
            continue
        rest = copy.copy(statement)  # the parsed module is shared
        rest.names = [alias for alias in rest.names if (alias.asname or alias.name) not in unused]
        if rest.names == statement.names:
            continue
        replacement = [f"{ast.unparse(rest)}\n".encode()] if rest.names else []
        lines[statement.lineno - 1 : statement.end_lineno] = replacement
    return b"".join(lines)
