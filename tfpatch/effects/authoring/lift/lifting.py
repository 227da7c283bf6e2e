"""Makes a set of ops that a tree has. Whatever else names one of the ops is listed as left."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfpatch.effects.authoring import set_files
from tfpatch.effects.authoring.lift import native, python_side
from tfpatch.effects.authoring.lift.result import SEARCHED_FOLDERS, Left, Lifting, Taken
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import File
from tfpatch.model.layout import api, naming, places
from tfpatch.model.layout.header_words import HeaderWords
from tfpatch.model.ops import parts, roles
from tfpatch.model.ops.parts import OpParts, Scope
from tfpatch.model.ops.roles import Role
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.model.sets import bare
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.tree.view import Tree

_FIRST_VERSION = "0.1.0"


@dataclass(frozen=True, kw_only=True)
class Lifted:
    """A set's files, and how they came about."""

    contents: dict[str, File]
    taken: list[Taken]
    respelt: list[str]  # the files in which success is now written `Status()`
    left: list[Left]


def lift(
    index: SourceIndex, names: Sequence[str], *, set_name: str, target: Tree | None = None
) -> Lifted:
    """Cut ops out of a tree, with the helpers that the target lacks. Nothing is written."""
    lifting = Lifting(
        index=index,
        headers=HeaderWords(index.tree),
        target=HeaderWords(target) if target else None,
        ops=tuple(dict.fromkeys(names)),
    )
    ops = [_discover(index, name) for name in lifting.ops]

    kernels = []
    for op in ops:
        kernels += [*op.kernels, *op.xla_kernels]
        for path in op.paths(Role.API_DEF):
            lifting.take_whole(path)
    definitions = [op.definitions[0].path for op in ops]
    native.take_sources(lifting, definitions=definitions, kernels=kernels)
    tests = native.take_tests(lifting)
    respelt = native.respell(lifting)

    moves = _moves_of_generated_functions(lifting, ops)
    gradients = python_side.take_gradients(lifting)
    wrappers, wrapper_names = python_side.take_wrappers(lifting, moves)
    tests += python_side.take_tests(lifting, wrapper_names)
    python_side.follow_moves(lifting, moves)
    _name_the_rest(lifting, ops)
    if target:
        _name_other_new_ops(lifting, target)
    if not tests:
        lifting.leave(definitions[0], "no test of the op was taken, so `try` has none to run")

    manifest = bare.manifest_text(set_name, _FIRST_VERSION, top={}, patches=[])
    files = set_files.SetFiles({MANIFEST: File(manifest.encode())})
    for taken in lifting.taken.values():
        files.files[f"files/{taken.path}"] = File(taken.data)
    for op in ops:
        entry = _op_entry(lifting, op, wrapper=wrappers.get(op.op))
        if op.op in gradients:
            entry["gradient"] = lifting.taken[gradients[op.op]].path
        # One entry is enough to give each test its rule.
        entry["tests"] = [lifting.taken[origin].path for origin in tests if op is ops[0]]
        files.add_entry("op", entry)
    for op in ops:
        if op.xla_kernels:
            paths = [lifting.taken[origin].path for origin in op.xla_kernels]
            files.add_entry("xla_kernel", {"op": op.op, "kernels": paths})
    return Lifted(
        contents=dict(files.as_set(set_name).contents),
        taken=sorted(lifting.taken.values(), key=lambda taken: taken.path),
        respelt=respelt,
        left=sorted(lifting.left, key=lambda left: left.path),
    )


def _discover(index: SourceIndex, name: str) -> OpParts:
    op = parts.discover(index, name, scope=Scope.WHOLE_TREE)
    if not op.definitions:
        raise Refused(f"nothing in this tree registers the op {name}")
    return op


def _moves_of_generated_functions(lifting: Lifting, ops: Sequence[OpParts]) -> python_side.Moves:
    """Say where each op's generated function is, now that its definition has another file."""
    moves = {}
    for op in ops:
        origin = op.definitions[0].path
        new_path = lifting.taken[origin].path
        if new_path == origin:
            continue
        new_file = f"{places.PYTHON_OPS}/{naming.generated_module(naming.stem(new_path))}.py"
        function = naming.snake_case(op.op)
        # A library of several files has a module that is named after none of them.
        old_modules = {naming.generated_module(naming.stem(origin))}
        for tests in (False, True):
            for path in lifting.index.holding(SEARCHED_FOLDERS, ".py", f".{function}", tests):
                old_modules.update(re.findall(rf"\b(gen_\w+)\.{function}\b", lifting.text(path)))
        for old_module in sorted(old_modules):
            moves[old_module, function] = naming.module_name(new_file)
    return moves


def _op_entry(lifting: Lifting, op: OpParts, *, wrapper: str | None) -> dict[str, Any]:
    definition = lifting.taken[op.definitions[0].path].path
    entry: dict[str, Any] = {"name": op.op}
    if definition.startswith(places.USER_OPS):
        entry["kind"] = "user"
    entry["wrapper"] = "standard" if wrapper else "none"
    entry["definition"] = definition
    entry["kernels"] = _kernel_files(lifting, op, definition)
    entry["module"] = wrapper
    return entry


def _kernel_files(lifting: Lifting, op: OpParts, definition: str) -> list[str]:
    """Return the set's files that register an op's kernels, with the headers and helpers."""
    origins = list(op.kernels)
    for origin in [*origins, op.definitions[0].path]:
        for header in lifting.headers.reached_from([origin]):
            if header in lifting.taken and roles.is_header(header):
                start = header.removesuffix(roles.HEADER_ENDING)
                endings = (roles.SOURCE_ENDING, *roles.KERNEL_COMPANION_ENDINGS)
                origins += [start + ending for ending in endings if start + ending in lifting.taken]
    paths = [lifting.taken[origin].path for origin in dict.fromkeys(origins)]
    return [path for path in paths if path != definition]


def _name_other_new_ops(lifting: Lifting, target: Tree) -> None:
    """List the ops that the set's Python uses, and that neither it nor the target has."""
    folder = api.api_def_folder(api.BASE_API)
    new_files = set(lifting.index.tree.entries(folder)) - set(target.entries(folder))
    for op in filter(None, map(roles.op_of_api_def, sorted(new_files))):
        if op in lifting.ops:
            continue
        use = re.compile(rf"ops\.({op}|{naming.snake_case(op)})\b")
        for taken in lifting.taken.values():
            if roles.is_python(taken.path) and use.search(taken.text):
                lifting.leave(
                    taken.origin, f"it also uses {op}, which the target lacks; add --op {op}"
                )


def _name_the_rest(lifting: Lifting, ops: Sequence[OpParts]) -> None:
    """List each file that has an op's name as a string, and of which nothing was said yet."""
    known = {*lifting.taken, *(left.path for left in lifting.left)}
    known.add(places.XLA_ALLOWLIST)  # wiring makes that entry
    for op in ops:
        string = f'"{op.op}"'
        paths = lifting.cpp_files_with(string)
        paths += lifting.index.modules_with(string, SEARCHED_FOLDERS)
        paths += lifting.index.modules_with(f"'{op.op}'", SEARCHED_FOLDERS)
        paths += lifting.index.holding(SEARCHED_FOLDERS, roles.TABLEGEN_ENDING, string)
        for path in paths:
            if path not in known:
                lifting.leave(path, f"it names {op.op}")
        for path, _ in op.definitions[1:]:
            lifting.leave(path, f"it has a second definition of {op.op}")
        if not op.kernels and not op.xla_kernels:
            lifting.leave(op.definitions[0].path, f"no kernel of {op.op} was found in the tree")
