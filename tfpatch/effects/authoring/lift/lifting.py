"""Makes a set of ops that a tree has. Whatever else names one of the ops is listed as left."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfpatch.effects.authoring.lift import companions, documenting, leftovers, writing
from tfpatch.effects.authoring.lift.cpp import cases as cpp_cases
from tfpatch.effects.authoring.lift.cpp import respelling, sources, whole_files
from tfpatch.effects.authoring.lift.python import cases as python_cases
from tfpatch.effects.authoring.lift.python import gradients, moves, wrappers
from tfpatch.effects.authoring.lift.python.calls import Calls
from tfpatch.effects.authoring.lift.result import Left, Lifting, Searchable, Taken
from tfpatch.effects.authoring.lift.writing import Assignment
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import File
from tfpatch.model.layout import api, naming, places
from tfpatch.model.ops import parts
from tfpatch.model.ops.parts import OpParts, Scope
from tfpatch.model.ops.roles import Role
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.model.tree.view import Tree


@dataclass(frozen=True, kw_only=True)
class Lifted:
    """A set's files, and how they came about."""

    ops: list[str]  # those that were asked for, and then their companions
    companions: dict[str, str]  # the ops that had to come along, each with the file that needs it
    contents: dict[str, File]
    taken: list[Taken]
    left: list[Left]


@dataclass(frozen=True, kw_only=True)
class _Attempt:
    """All that is taken for one choice of ops."""

    lifting: Lifting
    ops: list[OpParts]
    assignment: Assignment
    wrappers: set[str]  # by their full names in the source


def lift(
    index: SourceIndex, names: Sequence[str], *, set_name: str, target: Tree | None = None
) -> Lifted:
    """Cut ops out of a tree, with the helpers and the ops that the target lacks.

    Nothing is written.
    """
    searchable_target = Searchable(SourceIndex(target)) if target else None
    ops = tuple(dict.fromkeys(names))
    attempt = _take(Lifting(source=Searchable(index), target=searchable_target, ops=ops))
    attempt, added = _with_companions(attempt)

    lifting = attempt.lifting
    leftovers.name(lifting, attempt.ops)
    leftovers.name_users_of(lifting, attempt.wrappers)
    leftovers.name_flags(lifting)
    documenting.add_missing_api_defs(lifting, attempt.ops)
    if not attempt.assignment.tests:
        definition = attempt.ops[0].definitions[0].path
        lifting.leave(definition, "no test of the op was taken, so `try` has none to run")
    return Lifted(
        ops=list(lifting.ops),
        companions=added,
        contents=writing.contents(lifting, attempt.ops, attempt.assignment, set_name=set_name),
        taken=sorted(lifting.taken.values(), key=lambda taken: taken.path),
        left=sorted(lifting.left, key=lambda left: left.path),
    )


def _with_companions(attempt: _Attempt) -> tuple[_Attempt, dict[str, str]]:
    """Start again with more ops, until the set needs no other."""
    added: dict[str, str] = {}
    while needed := companions.of(attempt.lifting):
        lifting = attempt.lifting
        ops = (*lifting.ops, *needed)
        try:
            attempt = _take(Lifting(source=lifting.source, target=lifting.target, ops=ops))
        except Refused as refusal:
            for op, origin in needed.items():
                lifting.leave(origin, f"it also needs {op}, which the target lacks, but {refusal}")
            break
        added |= needed
    return attempt, added


def _take(lifting: Lifting) -> _Attempt:
    ops = [_discover(lifting.source.index, name) for name in lifting.ops]

    kernels = []
    for op in ops:
        kernels += [*op.kernels, *op.xla_kernels]
        for path in op.paths(Role.API_DEF):
            lifting.take_whole(path)
    sources.take(lifting, definitions=[op.definitions[0].path for op in ops], kernels=kernels)
    tests = cpp_cases.take(lifting)
    whole_files.take_protos(lifting)
    respelling.respell(lifting)

    op_calls = Calls(lifting.source, lifting.ops)
    taken_wrappers = wrappers.take(lifting, op_calls)
    gradient_by_op = gradients.take(lifting, moves=taken_wrappers.moves)
    tests += python_cases.take(lifting, op_calls, taken_wrappers, op_exports=_exports(lifting, ops))
    generated = _new_generated_modules(lifting, ops)
    moves.follow(lifting, op_calls, wrappers=taken_wrappers.moves, generated=generated)

    assignment = Assignment(
        wrappers=taken_wrappers.path_by_op, gradients=gradient_by_op, tests=tests
    )
    return _Attempt(lifting=lifting, ops=ops, assignment=assignment, wrappers=taken_wrappers.new)


def _discover(index: SourceIndex, name: str) -> OpParts:
    op = parts.discover(index, name, scope=Scope.WHOLE_TREE)
    if not op.definitions:
        raise Refused(f"nothing in this tree registers the op {name}")
    return op


def _exports(lifting: Lifting, ops: Sequence[OpParts]) -> list[api.Export]:
    exports = []
    for op in ops:
        exports += api.op_exports(op.definitions[0].op, api.api_defs(lifting.source.tree, op.op))
    return exports


def _new_generated_modules(lifting: Lifting, ops: Sequence[OpParts]) -> dict[str, str]:
    """Return the module that each op's function is generated into, if its definition has moved."""
    modules = {}
    for op in ops:
        origin = op.definitions[0].path
        path = lifting.path_for(origin)
        if path != origin:
            generated = naming.generated_module(naming.stem(path))
            modules[op.op] = naming.module_name(f"{places.PYTHON_OPS}/{generated}.py")
    return modules
