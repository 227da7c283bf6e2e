"""Finds the other new ops without which the lifted ones would not work in the target."""

from tfpatch.effects.authoring.lift.python import calls, modules
from tfpatch.effects.authoring.lift.python.calls import Calls
from tfpatch.effects.authoring.lift.python.modules import Module
from tfpatch.effects.authoring.lift.result import Lifting, Searchable
from tfpatch.model.layout import api, naming
from tfpatch.model.ops import roles


def of(lifting: Lifting) -> dict[str, str]:
    """Return the ops that the target lacks and the set needs, each with the file that shows it."""
    if lifting.target is None:
        return {}
    candidates = _with_new_api_defs(lifting.source, lifting.target) - set(lifting.ops)
    origin_by_op = _used_by_the_set(lifting, candidates) | _differentiated_by_the_ops(lifting)

    companions = {}
    for op, origin in sorted(origin_by_op.items()):
        # An op may be older than its api_def.
        if op in candidates and not lifting.target.index.far_definitions(op):
            companions[op] = origin
    return companions


def _with_new_api_defs(source: Searchable, target: Searchable) -> set[str]:
    folder = api.api_def_folder(api.BASE_API)
    new_files = set(source.tree.entries(folder)) - set(target.tree.entries(folder))
    return set(filter(None, map(roles.op_of_api_def, new_files)))


def _used_by_the_set(lifting: Lifting, candidates: set[str]) -> dict[str, str]:
    candidate_calls = Calls(lifting.source, candidates)
    origin_by_op: dict[str, str] = {}
    for taken in lifting.taken.values():
        if not roles.is_python(taken.path):
            continue
        module = Module(taken.origin, taken.data)
        for statement in module.statements:
            ops = candidate_calls.ops_in(module, statement)
            for full_name in module.full_names_in(statement):
                ops |= _behind_a_new_function(lifting, full_name, candidate_calls)
            origin_by_op |= dict.fromkeys(ops, taken.origin)
    return origin_by_op


def _behind_a_new_function(lifting: Lifting, full_name: str, candidate_calls: Calls) -> set[str]:
    """Return the ops that a function calls, if it is of a module that the set was cut from."""
    module_name, _, function = full_name.rpartition(".")
    path = naming.module_file(module_name)
    theirs = modules.in_target(lifting, path) if lifting.taken_from(path) else None
    if theirs is None or function in theirs.statements_by_name:
        return set()

    ours = Module(path, lifting.source.index.read(path))
    ops = set()
    for statement in ours.statements_by_name.get(function, ()):
        ops |= candidate_calls.ops_in(ours, statement)
    return ops


def _differentiated_by_the_ops(lifting: Lifting) -> dict[str, str]:
    """Return the ops whose gradients call the lifted ones, as Foo's calls FooGrad."""
    op_calls = Calls(lifting.source, lifting.ops)
    origin_by_op: dict[str, str] = {}
    for module in modules.with_any(lifting, op_calls.words, tests=False):
        for statement in module.statements:
            ops = calls.gradients_in(statement).values()
            if ops and op_calls.ops_in(module, statement):
                origin_by_op |= dict.fromkeys(ops, module.path)
    return origin_by_op
