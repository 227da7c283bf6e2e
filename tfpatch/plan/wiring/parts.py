"""An op's files: those that the manifest names, or else those of the set that go by the op's name."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.text import syntax
from tfpatch.model.layout import api, cpp, places
from tfpatch.model.sets.model import Op
from tfpatch.plan.draft import Draft

KERNEL_ENDING = r"(_gpu|_cpu|_impl|_kernels?|_functor)*(\.cu)?\.(cc|h)"


@dataclass(frozen=True)
class Parts:
    op: Op
    definition: str
    kernels: tuple[str, ...]
    wrapper: str | None  # the module, or user_ops.py
    gradient: str | None
    tests: tuple[str, ...]


def named_after(op: str, paths: Sequence[str], folder: str, ending: str) -> tuple[str, ...]:
    pattern = re.compile(rf"{folder}/(.*/)?{api.snake_case(op)}(_ops?)?{ending}")
    return tuple(path for path in paths if pattern.fullmatch(path))


def find(draft: Draft, op: Op, own_paths: Sequence[str]) -> Parts:
    definition = op.definition or _definition(draft, op, own_paths)
    kernels = op.kernels if op.kernels is not None else _kernels(draft, op, own_paths, definition)
    gradient = op.gradient or next(
        iter(named_after(op.name, own_paths, places.PYTHON, r"_grad\.py")), None
    )
    tests = op.tests
    if tests is None:
        tests = named_after(
            op.name, own_paths, "tensorflow/(core|python)", r"(_(?!xla_)[a-z0-9]+)*_test\.(py|cc)"
        )
    found = Parts(op, definition, kernels, _wrapper(draft, op, own_paths), gradient, tests)
    for path in filter(None, (definition, *kernels, found.wrapper, gradient, *tests)):
        data = draft.require(path).data
        try:
            if path.endswith(".py"):
                syntax.parse(data)
        except Misfit as error:
            raise Misfit(f"{path}: {error.message}") from error
    if not cpp.mentions(draft.read(definition), op.name):
        registered = cpp.op_definitions(draft.read(definition))
        too_late = any(edit.file == definition for edit in draft.set.edits)
        hint = "; ops are wired before any [[edit]], so make that change with a [[patch]]"
        raise Misfit(
            f"{definition} does not register {op.name}{hint if too_late else did_you_mean(op.name, registered)}"
        )
    if not op.name.startswith("_") and not draft.tree.read(api.api_def_path(op.name)):
        draft.note(f"there is no {api.api_def_path(op.name)}, so TensorFlow's api_test will fail")
    return found


def _definition(draft: Draft, op: Op, own_paths: Sequence[str]) -> str:
    sources = [path for path in own_paths if path.endswith(".cc") and not path.endswith("_test.cc")]
    folder = places.USER_OPS if op.kind == "user" else places.OPS
    registering = [path for path in sources if op.name in cpp.op_definitions(draft.read(path))]
    for path in (*registering, *named_after(op.name, sources, folder, r"\.cc")):
        return path
    raise Misfit(
        f"no file of the set registers {op.name}; add files/{folder}/{api.snake_case(op.name)}_op.cc, "
        "or name the file with `definition`"
    )


def _kernels(draft: Draft, op: Op, own_paths: Sequence[str], definition: str) -> tuple[str, ...]:
    found = named_after(op.name, own_paths, f"({places.KERNELS}|{places.USER_OPS})", KERNEL_ENDING)
    candidates = [
        p
        for p in own_paths
        if p.startswith((places.KERNELS, places.USER_OPS)) and re.search(r"(?<!_test)\.(cc|h)$", p)
    ]
    queue = [*found, *(path for path in candidates if cpp.mentions(draft.read(path), op.name))]
    for (
        path
    ) in queue:  # with the set's headers that they include, and the sources that belong to those
        included = {
            draft.owners.header_path(include.path, path)
            for include in cpp.includes(draft.read(path))
        }
        for other in (other for other in candidates if other not in queue):
            if other in included or (
                path.endswith(".h")
                and re.fullmatch(rf"{re.escape(path[:-2])}(_\w+)?(\.cu)?\.cc", other)
            ):
                queue.append(other)
    found = tuple(dict.fromkeys(queue))
    if not found and b"REGISTER_KERNEL" not in draft.read(definition):
        draft.note(
            "the set has no kernel for it; name the files with `kernels`, or say `kernels = []`"
        )
    return tuple(path for path in found if path != definition)


def _wrapper(draft: Draft, op: Op, own_paths: Sequence[str]) -> str | None:
    if op.wrapper == "none":
        return None
    if op.wrapper == "user":
        return places.USER_OPS_PY
    modules = named_after(op.name, own_paths, places.PYTHON, r"\.py")
    # FooGrad's name also fits the file with Foo's gradient.
    for path in filter(
        None, (op.module, *(path for path in modules if not path.endswith("_grad.py")))
    ):
        return path
    expected = posixpath.join("files", places.PYTHON_OPS, f"{api.snake_case(op.name)}_op.py")
    raise Misfit(
        f'it has no Python wrapper; add {expected}, name one with `module`, or say wrapper = "none"'
    )
