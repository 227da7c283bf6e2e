"""Takes each op's gradient, or the statement that it has none."""

import ast
from collections.abc import Mapping

from tfpatch.effects.authoring.lift.python import calls, cutting, modules
from tfpatch.effects.authoring.lift.python.modules import Module
from tfpatch.effects.authoring.lift.result import Form, Lifting
from tfpatch.model.layout import places
from tfpatch.model.ops import roles


def take(lifting: Lifting, *, moves: Mapping[str, str]) -> dict[str, str]:
    """Take the gradients, and return the set's file for each op that has one.

    `moves` has the new module of each wrapper, by its full name in the source.
    """
    path_by_op: dict[str, str] = {}
    for module in modules.with_any(lifting, lifting.ops, tests=False):
        ops: set[str] = set()
        for statement in module.statements:
            ops.update(calls.gradients_in(statement).values())
        own_ops = ops.intersection(lifting.ops)
        if not own_ops:
            continue

        as_wrapper = lifting.taken.get(module.path)
        is_own_module = ops == own_ops and roles.is_gradient_module(module.path)
        if as_wrapper and as_wrapper.form is Form.WHOLE:
            path = module.path
        elif is_own_module and not lifting.target_has(module.path):
            path = lifting.take_whole(module.path)
        else:
            data = _cut(lifting, module, moves)
            path = lifting.take_cut(module.path, data, folder=places.PYTHON_OPS, ending="_grad.py")
        path_by_op |= dict.fromkeys(own_ops, path)
    return path_by_op


def _cut(lifting: Lifting, module: Module, moves: Mapping[str, str]) -> bytes:
    roots = []
    own_registrations: set[ast.AST] = set()
    for statement in module.statements:
        for registration, op in calls.gradients_in(statement).items():
            if op in lifting.ops:
                roots.append(statement)
                own_registrations.add(registration)

    theirs = modules.in_target(lifting, module.path)
    elsewhere = dict.fromkeys(cutting.left_to_target(module, theirs, roots), module.name)
    for name in module.statements_by_name:
        new_module = moves.get(f"{module.name}.{name}")
        if new_module:
            elsewhere[name] = new_module

    # Another op's gradient may be needed as a helper, but must not be registered again.
    without = set(cutting.registering_decorators(module.statements)) - own_registrations
    return cutting.cut(module, roots, without=without, elsewhere=elsewhere)
