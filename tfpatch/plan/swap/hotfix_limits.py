"""What a hotfix can carry, and what it must ask of the processes that import it.

A hotfix only registers ops and kernels. So changed C++ takes effect only where it is reached from a
registration of the rebuilt files, and any other caller in the wheel would keep the old code. Tests
cannot show that there is no such caller, so source decides it, and errs towards a refusal.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.placement.outlines import cpp_tokens
from tfpatch.model.layout import cpp, places
from tfpatch.model.ops import roles
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.run.description import Swap
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.run.reasons import Cause, Reason
from tfpatch.plan.swap.finding import cpp_units
from tfpatch.plan.swap.finding.cpp_units import Unit
from tfpatch.plan.swap.includes import Includers, library_files

_ONEDNN_VERSION = re.compile(r"_Mkl(?:Native|Eager)?(\w+)")
_QUOTED_NAME = re.compile(rb'"([\w>]+)"')
_HEAD_OF_MACRO = re.compile(rb"#\s*define\s+\w+(\([^)]*\))?")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What source shows of a change as a hotfix."""

    refusals: Mapping[str, Reason]  # by file
    # A replaced kernel gets a higher priority, which would also put it before any GPU's.
    replaces_kernels: bool
    # The ops that oneDNN would run with code of its own, or its files that keep a changed header.
    bypassed_by_onednn: tuple[str, ...]


def of(planned: PlannedChanges, swap: Swap, *, wheel_ops: Collection[str]) -> Limits:
    """Judge the files that a swap rebuilds."""
    index = SourceIndex(planned.tree)
    outside = _Outside(planned.tree, rebuilt={*swap.sources, *swap.headers, *planned.added})
    affected = _affected_units(planned, swap)

    refusals = {}
    for path in swap.sources:
        registers = index.code(path).kernels or cpp.op_definitions(index.read(path))
        if path in swap.changed and not registers:
            refusals[path] = Reason(Cause.IS_HELPER)
            continue
        for name in sorted(_linked_names(planned, path, affected[path])):
            caller = outside.possible_caller(name, defined_in=path)
            if caller:
                refusals[path] = Reason(Cause.HAS_OUTSIDE_CALLER, name=name, path=caller)
                break

    kernel_files = [path for path in swap.sources if _may_have_kernels(path, index)]
    ops: set[str] = set()
    for path in kernel_files:
        ops.update(kernel.op for kernel in index.code(path).kernels)
        ops.update(_names_in_macros(index.read(path)))
    for path in swap.sources:
        ops.update(_redefined_ops(planned, path))

    bypassed = _with_onednn_version(ops, wheel_ops)
    for header in swap.includers:
        bypassed += filter(_is_onednn, outside.includers.of(header))
    return Limits(
        refusals=refusals,
        replaces_kernels=bool(kernel_files),
        bypassed_by_onednn=tuple(dict.fromkeys(bypassed)),
    )


# What the change affects.


def _affected_units(planned: PlannedChanges, swap: Swap) -> dict[str, list[Unit]]:
    """Find the changed units of each rebuilt file, and all that use those at any depth."""
    paths = [*swap.sources, *swap.headers]
    affected = {path: _changed_units(planned, path) for path in paths}
    shared_names: set[str] = set()
    while True:
        names = set(shared_names)
        for path in paths:
            units = cpp_units.units(contents(planned.tree, path))
            affected[path] = cpp_units.reached(units, seeds=affected[path], names=shared_names)
            if roles.is_header(path):
                names.update(*(unit.outer_names for unit in affected[path]))
            else:
                names.update(_linked_names(planned, path, affected[path]))
        if names == shared_names:
            return affected
        shared_names = names


def _changed_units(planned: PlannedChanges, path: str) -> list[Unit]:
    """List the units that a file gains or loses. A changed `#if` may decide about any of them."""
    old_text = contents(planned.base, path)
    new_text = contents(planned.tree, path)
    old = cpp_units.units(old_text)
    new = cpp_units.units(new_text)
    if cpp_units.conditions(old_text) != cpp_units.conditions(new_text):
        return list(new)
    return [*cpp_units.only_in(new, others=old), *cpp_units.only_in(old, others=new)]


def _linked_names(planned: PlannedChanges, path: str, units: Collection[Unit]) -> set[str]:
    """Return the names by which another source could reach these units of a source."""
    private: set[object] = set()
    for tree in (planned.base, planned.tree):
        private.update((unit.lines, unit.words) for unit in _private_units(contents(tree, path)))
    names: set[str] = set()
    for unit in units:
        if unit.is_macro:
            names.update(_defined_by_macro(unit))
        elif (unit.lines, unit.words) not in private:
            names.update(unit.outer_names)
    return names


def _private_units(text: bytes) -> Iterator[Unit]:
    """Yield the units that are `static`, or in a namespace that has no name."""
    private_lines = _lines_in_unnamed_namespaces(text)
    for unit in cpp_units.units(text):
        is_static = not unit.owner and unit.words[:1] == (b"static",)
        if is_static or unit.lines.start in private_lines:
            yield unit


def _lines_in_unnamed_namespaces(text: bytes) -> set[int]:
    lines: set[int] = set()
    starts: list[int | None] = []  # for each open brace: its line, if it opens such a namespace
    previous = b""
    for token in cpp_tokens.tokens(text):
        if token.text == b"{":
            starts.append(token.line if previous == b"namespace" else None)
        elif token.text == b"}" and starts:
            start = starts.pop()
            if start is not None:
                # Tokens count from 0 and units from 1. The lines of the braces are left out.
                lines.update(range(start + 2, token.line + 1))
        previous = token.text
    return lines


def _defined_by_macro(macro: Unit) -> set[str]:
    """Return the names of the functions and classes that a macro's text defines."""
    body = _HEAD_OF_MACRO.sub(b"", b" ".join(macro.words), count=1)
    names = set(macro.outer_names - {macro.name})
    for unit in cpp_units.units(body):
        if unit.is_function:
            names.update(unit.outer_names)
    return names


# Who else may call it.


class _Outside:
    """The library's C++ that a hotfix leaves as the wheel has it."""

    def __init__(self, tree: Tree, *, rebuilt: Collection[str]) -> None:
        self._tree = tree
        self._rebuilt = rebuilt
        self.includers = Includers(tree)

    def possible_caller(self, name: str, *, defined_in: str) -> str | None:
        """Find a source that sees a declaration of what another source defines."""
        word = name.encode()
        for path, text in self._texts.items():
            if word not in text:
                continue
            declarations = []
            for unit in cpp_units.units(text):
                if unit.name == name and not unit.owner and not unit.is_macro:
                    declarations.append(unit)
            if not declarations:
                continue

            includers = self.includers.of(path) if roles.is_header(path) else []
            # Many files have a function or a class of their own by the same name.
            if defined_in in includers or all(map(_is_defined_elsewhere, declarations)):
                for viewer in [path, *includers]:
                    if roles.is_cpp_source(viewer) and viewer in self._texts:
                        return viewer
        return None

    @cached_property
    def _texts(self) -> dict[str, bytes]:
        """The files by path. A hotfix of kernels refuses a GPU, so no GPU code can run with it."""
        texts = {}
        for path in library_files(self._tree):
            is_never_run = roles.is_test_code(path) or roles.is_gpu_code(path)
            if not is_never_run and path not in self._rebuilt:
                texts[path] = contents(self._tree, path)
        return texts


def _is_defined_elsewhere(unit: Unit) -> bool:
    """Whether a unit is a prototype, or an `extern` declaration."""
    return not unit.is_function and (b"(" in unit.words or b"extern" in unit.words)


# What would bypass it.


def _may_have_kernels(path: str, index: SourceIndex) -> bool:
    """Whether a source may register a kernel other than for XLA."""
    text = index.read(path)
    kernels = index.code(path).kernels
    if kernels or cpp.op_definitions(text):
        return not all(kernel.is_xla for kernel in kernels)
    return cpp.may_register(text)


def _names_in_macros(text: bytes) -> set[str]:
    """Return the names that a file quotes in macros and their calls, which may register them."""
    names = set()
    for unit in cpp_units.units(text):
        if unit.is_macro or not unit.name:
            names.update(_quoted_names(unit))
    return names


def _quoted_names(unit: Unit) -> set[str]:
    return {plain_text.decode(name) for name in _QUOTED_NAME.findall(b" ".join(unit.words))}


def _redefined_ops(planned: PlannedChanges, path: str) -> set[str]:
    """Name the ops of a file whose REGISTER_OP is changed."""
    names = set()
    for unit in _changed_units(planned, path):
        names.update(_quoted_names(unit))
    return names.intersection(cpp.op_definitions(contents(planned.tree, path)))


def _with_onednn_version(ops: Collection[str], wheel_ops: Collection[str]) -> list[str]:
    """Choose the ops that oneDNN rewrites. It turns _FusedMatMul into _MklNativeFusedMatMul."""
    rewritten = set()
    for op in wheel_ops:
        version = _ONEDNN_VERSION.fullmatch(op)
        if version:
            rewritten.add(version[1])
    return sorted(op for op in ops if op in wheel_ops and op.lstrip("_") in rewritten)


def _is_onednn(path: str) -> bool:
    return path.startswith(f"{places.ONEDNN_KERNELS}/") and not roles.is_test_code(path)
