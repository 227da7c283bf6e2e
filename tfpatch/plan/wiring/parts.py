"""The files that wiring acts on for an `[[op]]` or an `[[xla_kernel]]`.

`model.ops.parts` finds them. This module keeps those that the manifest's defaults promise to wire,
and refuses an entry that lacks a part. A file that only its contents tie to the op is left alone,
but for a kernel, since the set may wire it with an `[[edit]]`.
"""

import itertools
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.text import syntax
from tfpatch.model.layout import api, cpp, naming, places, protos
from tfpatch.model.ops import roles
from tfpatch.model.ops.parts import Evidence, OpParts, discover
from tfpatch.model.ops.roles import Role
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.model.sets.model import Op, OpKind, WrapperKind, XlaKernel
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring.by_hand import is_wired_by_hand
from tfpatch.plan.wiring.stated import stated_by

_STATED_OR_NAMED = Evidence.STATED | Evidence.NAME


@dataclass(frozen=True, kw_only=True)
class Parts:
    """The files to wire for an `[[op]]`. All of them exist."""

    op: Op
    definition: str
    kernels: tuple[str, ...]  # with their headers, helpers and GPU files
    wrapper: str | None  # the module, or user_ops.py
    gradient: str | None
    tests: tuple[str, ...]
    protos: tuple[str, ...] = ()  # those that the C++ includes, or the set's Python imports
    benchmarks: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class XlaParts:
    """The files to wire for an `[[xla_kernel]]`. All of them exist."""

    kernels: tuple[str, ...]
    tests: tuple[str, ...]


def index_of(draft: Draft, own_paths: Iterable[str]) -> SourceIndex:
    """Index a set's files, once for all of its entries, after its files and patches are in."""
    wirable = []
    for path in own_paths:
        # Bazel takes no `.cuh`. A file with any other unusual ending may have a rule of the set's.
        is_unusual = roles.is_cpp(path) and not roles.is_standard_cpp(path)
        if not is_unusual or not (path.endswith(".cuh") or is_wired_by_hand(draft, path)):
            wirable.append(path)
    return SourceIndex(draft.tree, wirable)


def op_parts(draft: Draft, op: Op, index: SourceIndex) -> Parts:
    """Return the files to wire for an op, and raise where one is missing or unreadable."""
    if naming.has_namespace(op.name) and not places.takes_namespaces(draft.tree):
        raise Misfit(
            "this TensorFlow takes no namespace in an op's name; 2.0 is the first that does"
        )
    discovered = discover(index, op.name, stated=stated_by(op))
    definition = _definition(op, discovered)
    kernels = _kernels(draft, op, discovered, definition)
    benchmarks = _benchmarks(draft, discovered, index)
    tests = _tests(op, discovered)
    parts = Parts(
        op=op,
        definition=definition,
        kernels=kernels,
        wrapper=_wrapper(op, discovered),
        gradient=discovered.first(Role.GRADIENT, evidence=_STATED_OR_NAMED),
        tests=tests,
        protos=_used_protos(
            index, [definition, *kernels, *filter(roles.is_cpp, tests), *benchmarks]
        ),
        benchmarks=benchmarks,
    )
    for path in (definition, *parts.kernels, parts.wrapper, parts.gradient, *parts.tests):
        if path:
            _require_readable(draft, path)
    _require_registration(draft, op, definition)

    api_def = api.api_def_path(op.name)
    is_internal = api.is_internal(op.name)
    if not is_internal and not draft.tree.read(api_def):
        draft.note(f"there is no {api_def}, so TensorFlow's api_test will fail")
    return parts


def xla_parts(draft: Draft, kernel: XlaKernel, index: SourceIndex) -> XlaParts:
    """Return the files to wire for an XLA kernel, and raise where one is missing."""
    discovered = discover(index, kernel.op, stated=stated_by(kernel))
    sources = discovered.paths(Role.XLA_KERNEL, evidence=_STATED_OR_NAMED)
    if not sources:
        sources = _below(discovered.paths(Role.XLA_KERNEL), places.XLA_KERNELS)
    if not sources:
        expected = f"files/{places.XLA_KERNELS}/{naming.snake_case(kernel.op)}_op.cc"
        raise Misfit(
            f"the set has no XLA kernel for {kernel.op}; "
            f"add {expected}, or name the file with `kernels`"
        )
    tests = discovered.paths(Role.XLA_TEST, evidence=_STATED_OR_NAMED)
    for path in (*sources, *tests):
        draft.require(path)
    return XlaParts(kernels=sources, tests=tests)


def _below(paths: Iterable[str], *folders: str) -> tuple[str, ...]:
    starts = tuple(f"{folder}/" for folder in folders)
    return tuple(path for path in paths if path.startswith(starts))


def _definition(op: Op, discovered: OpParts) -> str:
    definition = discovered.first(Role.DEFINITION)
    if definition:
        return definition
    folder = places.USER_OPS if op.kind is OpKind.USER else places.OPS
    raise Misfit(
        f"no file of the set registers {op.name}; "
        f"add files/{folder}/{naming.snake_case(op.name)}_op.cc, or name the file with `definition`"
    )


def _kernels(draft: Draft, op: Op, discovered: OpParts, definition: str) -> tuple[str, ...]:
    paths = discovered.paths(*roles.KERNEL_ROLES)
    if op.kernels is not None:
        return paths
    paths = _below(paths, places.KERNELS, places.USER_OPS)
    if not paths and b"REGISTER_KERNEL" not in draft.read(definition):
        draft.note(
            "the set has no kernel for it; name the files with `kernels`, or say `kernels = []`"
        )
    # The definition's own library builds a kernel that shares its file.
    return tuple(path for path in paths if path != definition)


def _benchmarks(draft: Draft, discovered: OpParts, index: SourceIndex) -> tuple[str, ...]:
    paths = discovered.paths(Role.BENCHMARK)
    if draft.patch_set.adopted:  # whose files have any names, and whose ops share their kernels
        paths = tuple(filter(roles.is_benchmark, index.own_paths))
    return tuple(itertools.filterfalse(roles.is_fuzzer, paths))


def _used_protos(index: SourceIndex, sources: Iterable[str]) -> tuple[str, ...]:
    own_protos = list(filter(roles.is_proto, index.own_paths))
    if not own_protos:
        return ()
    used: set[str] = set()
    for source in filter(index.tree.read, sources):
        used.update(filter(roles.is_proto, index.own_files_needed_by(source)))
    modules = [index.read(path) for path in index.own_paths if roles.is_python(path)]
    used.update(proto for proto in own_protos if protos.is_named_in(proto, modules))
    return tuple(sorted(used))


def _wrapper(op: Op, discovered: OpParts) -> str | None:
    wrapper = discovered.first(Role.WRAPPER, evidence=_STATED_OR_NAMED)
    if wrapper or op.wrapper is WrapperKind.NONE:
        return wrapper
    expected = posixpath.join("files", places.PYTHON_OPS, f"{naming.snake_case(op.name)}_op.py")
    raise Misfit(
        f'it has no Python wrapper; add {expected}, name one with `module`, or say wrapper = "none"'
    )


def _tests(op: Op, discovered: OpParts) -> tuple[str, ...]:
    tests = discovered.paths(Role.PYTHON_TEST, Role.CPP_TEST, evidence=_STATED_OR_NAMED)
    if op.tests is not None:
        return tests
    return _below(tests, places.CORE, places.PYTHON)


def _require_readable(draft: Draft, path: str) -> None:
    """Raise unless a file exists and, if it is Python, parses."""
    data = draft.require(path).data
    if roles.is_python(path):
        try:
            syntax.parse(data)
        except Misfit as error:
            raise error.in_file(path) from error


def _require_registration(draft: Draft, op: Op, definition: str) -> None:
    """Raise unless the file that should define an op at least has its name as a string."""
    data = draft.read(definition)
    if cpp.mentions(data, op.name):
        return
    if any(edit.file == definition for edit in draft.patch_set.edits):
        hint = "; ops are wired before any [[edit]], so make that change with a [[patch]]"
    else:
        hint = did_you_mean(op.name, cpp.op_definitions(data))
    raise Misfit(f"{definition} does not register {op.name}{hint}")
