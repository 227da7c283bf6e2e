"""The statements that a change adds to a Python module.

A run cannot replace a module of the wheel's, but it can run more statements in it.
"""

import ast
from dataclasses import dataclass

from tfpatch.ground.text import plain_text, syntax
from tfpatch.plan.run.planned_changes import Passage


@dataclass(frozen=True, kw_only=True)
class Additions:
    """A module's new top-level statements. One that binds a name anew is not among them."""

    statements: tuple[ast.stmt, ...]
    code: bytes  # they keep their line numbers, so that tracebacks are right
    is_whole_change: bool  # False if an old statement was edited, moved or removed


def find(module: Passage) -> Additions:
    """Compare a whole module before and after a change. Raises Misfit for a syntax error."""
    old_statements = syntax.parse(module.before).statements
    # A dump leaves out positions and comments.
    old_dumps = [ast.dump(statement) for statement in old_statements]
    known_dumps = set(old_dumps)
    old_names = set()
    for statement in old_statements:
        old_names |= _names_bound_by(statement)

    added = []
    other_dumps = []
    for statement in syntax.parse(module.after).statements:
        dump = ast.dump(statement)
        if dump not in known_dumps and old_names.isdisjoint(_names_bound_by(statement)):
            added.append(statement)
        else:
            other_dumps.append(dump)

    return Additions(
        statements=tuple(added),
        code=_with_only(added, module.after),
        is_whole_change=other_dumps == old_dumps,
    )


def _names_bound_by(statement: ast.stmt) -> set[str]:
    """Name what a top-level statement defines or assigns."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _with_only(statements: list[ast.stmt], module: bytes) -> bytes:
    """Return the module with every line blank that belongs to none of these statements."""
    kept_numbers: set[int] = set()
    for statement in statements:
        # The line number of a function or a class is that of its keyword, below any decorators.
        decorators = getattr(statement, "decorator_list", [])
        first = min(node.lineno for node in (statement, *decorators))
        last = statement.end_lineno or first
        kept_numbers.update(range(first, last + 1))

    lines = []
    for number, line in enumerate(plain_text.lines(module), start=1):
        lines.append(line if number in kept_numbers else b"\n")
    return b"".join(lines)
