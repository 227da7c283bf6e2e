"""Names whatever else in the source concerns the ops."""

import ast
from collections.abc import Sequence

from tfpatch.effects.authoring.lift.python import modules
from tfpatch.effects.authoring.lift.python.modules import Module
from tfpatch.effects.authoring.lift.result import SEARCHED_FOLDERS, Lifting
from tfpatch.ground.text import syntax
from tfpatch.model.layout import places
from tfpatch.model.ops import roles
from tfpatch.model.ops.parts import OpParts


def name(lifting: Lifting, ops: Sequence[OpParts]) -> None:
    """List each file that has an op's name as a string, and of which nothing was said yet."""
    known: set[str] = set()
    for taken in lifting.taken.values():
        known.update([taken.origin, *taken.lenders])
    known.update(left.path for left in lifting.left)
    known.add(places.XLA_ALLOWLIST)  # wiring makes these entries
    known.add(places.GRADIENT_EXCLUSIONS)

    for op in ops:
        for path in _files_that_name(lifting, op.op):
            if path not in known:
                lifting.leave(path, f"it names {op.op}")
        _name_dropped_python(lifting, op.op)
        for path, _ in op.definitions[1:]:
            lifting.leave(path, f"it has a second definition of {op.op}")
        if not op.kernels and not op.xla_kernels:
            lifting.leave(op.definitions[0].path, f"no kernel of {op.op} was found in the tree")
        if lifting.target and lifting.target.index.far_definitions(op.op):
            lifting.leave(op.definitions[0].path, f"the target has an op {op.op} already")


def _name_dropped_python(lifting: Lifting, op: str) -> None:
    """List the statements that have an op's name as a string, and were cut from their module."""
    kept_by_origin: dict[str, list[ast.stmt]] = {}
    for taken in lifting.taken.values():
        if roles.is_python(taken.path) and not roles.is_python_test(taken.path):
            statements = Module(taken.path, taken.data).statements
            kept_by_origin.setdefault(taken.origin, []).extend(statements)

    for origin, kept in kept_by_origin.items():
        kept_labels = set(map(_label_of, kept))
        for statement in Module(origin, lifting.source.index.read(origin)).statements:
            if op in syntax.strings_in(statement) and _label_of(statement) not in kept_labels:
                lifting.leave(origin, f"line {statement.lineno} names {op}")


def _label_of(statement: ast.stmt) -> str:
    """Return what a statement is known by in its copy, whose calls may have been rewritten."""
    return ", ".join(sorted(modules.names_bound_by(statement))) or ast.unparse(statement)


def _files_that_name(lifting: Lifting, op: str) -> list[str]:
    index = lifting.source.index
    string = f'"{op}"'
    paths = lifting.source.cpp_files_with(string)
    paths += index.modules_with(string, SEARCHED_FOLDERS)
    paths += index.modules_with(f"'{op}'", SEARCHED_FOLDERS)
    paths += index.holding(SEARCHED_FOLDERS, roles.TABLEGEN_ENDING, string)
    return paths
