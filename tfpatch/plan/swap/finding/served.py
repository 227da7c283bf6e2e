"""What the changed lines of a file serve: which ops, or which Python functions."""

import ast
import posixpath
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import syntax
from tfpatch.model.layout import cpp, places, python_code
from tfpatch.model.ops import roles
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.plan.swap.finding import cpp_units, python_units

_CALLER_FOLDERS = (*places.KERNEL_FOLDERS, places.OPS)
# To read a source takes some hundredths of a second, and a few ops are enough to reach a line.
_MOST_SOURCES = 16
_MOST_STEPS = 3  # from a helper to its callers, and on to theirs


@dataclass(frozen=True, kw_only=True)
class Served:
    """The ways in which a test can reach the changed lines of a file. The nearest come first."""

    path: str
    ops: tuple[str, ...] = ()
    gradients: tuple[str, ...] = ()  # the ops whose gradient runs the lines
    functions: tuple[python_units.Unit, ...] = ()  # of the file, where it is Python; classes too
    sources: tuple[str, ...] = ()  # the other files that register the ops
    needs_xla: bool = False


def by_cpp(
    index: SourceIndex, path: str, *, before: bytes, includers: Sequence[str]
) -> Served | None:
    """Find the ops whose kernels or definitions use what changed in a source or a header.

    The answer is None if only comments or spaces changed.
    """
    new_units = cpp_units.units(index.read(path))
    old_units = cpp_units.units(before)
    seeds = cpp_units.only_in(new_units, others=old_units)
    replaced = cpp_units.only_in(old_units, others=new_units)
    if not seeds and not replaced and _directives(before) == _directives(index.read(path)):
        return None
    names = _outer_names(replaced) - _macro_names(old_units)

    own_ops, names = _follow(index, path, seeds=seeds, names=names)
    ops_by_source = {path: own_ops}
    if not own_ops:
        ops_by_source |= _ops_of_callers(index, path, names=names, includers=includers)
    if not any(ops_by_source.values()):
        # The edit is to an include, say, or goes through a macro that pastes names together.
        for source in ops_by_source:
            ops_by_source[source] = [op for op, _, _ in _registrations(index, source)]

    ops = []
    for source_ops in ops_by_source.values():
        ops += source_ops
    registering = [source for source in ops_by_source if ops_by_source[source]]
    return Served(
        path=path,
        ops=tuple(dict.fromkeys(ops)),
        sources=tuple(source for source in registering if source != path),
        needs_xla=all(roles.uses_xla(index.read(source)) for source in registering or [path]),
    )


def _ops_of_callers(
    index: SourceIndex, path: str, *, names: Set[str], includers: Sequence[str]
) -> dict[str, list[str]]:
    """Go from a helper to the sources that use these names of it, until some register an op."""
    ops_by_source: dict[str, list[str]] = {}
    candidates = list(includers) or _callers(index, [path], names)
    for _ in range(_MOST_STEPS):
        unread = [source for source in candidates if source not in (path, *ops_by_source)]
        sources = _nearest_first(index, unread, path=path, names=names)
        names_in_sources = set(names)
        for source in sources:
            ops_by_source[source], reached_names = _follow(index, source, seeds=[], names=names)
            names_in_sources |= reached_names
        if any(ops_by_source.values()):
            break
        names = names_in_sources
        candidates = _callers(index, sources, names)
    return ops_by_source


def _directives(data: bytes) -> tuple[list[cpp.Include], list[bytes]]:
    return list(cpp.includes(data)), cpp_units.conditions(data)


def _outer_names(units: Iterable[cpp_units.Unit]) -> set[str]:
    names: set[str] = set()
    for unit in units:
        names |= unit.outer_names
    return names


def _macro_names(units: Iterable[cpp_units.Unit]) -> set[str]:
    return {unit.name for unit in units if unit.is_macro}


def _follow(
    index: SourceIndex, path: str, *, seeds: Sequence[cpp_units.Unit], names: Set[str]
) -> tuple[list[str], set[str]]:
    """Return the ops of a file that reach the seeds or the names, and all the names on the way."""
    file_units = cpp_units.units(index.read(path))
    own_macros = _macro_names(file_units)
    headers = _headers_near(index, path)
    names = set(names)
    while True:
        reached = cpp_units.reached(file_units, seeds=seeds, names=names)
        reached_names = names | _outer_names(reached)
        # The file's own macros are left to `reached`, which knows where each definition holds.
        grown = names | (reached_names - own_macros)
        for header in headers:
            text = index.read(header)
            if any(name.encode() in text for name in grown):
                header_units = cpp_units.units(text)
                grown |= _outer_names(cpp_units.reached(header_units, seeds=[], names=grown))
        if grown <= reached_names:
            break
        names = grown

    ops = _ops_in(index, path, reached=reached, names=reached_names)
    if not roles.is_header(path):
        reached_names -= own_macros
    return ops, reached_names


def _ops_in(
    index: SourceIndex, path: str, *, reached: Sequence[cpp_units.Unit], names: Set[str]
) -> list[str]:
    """Return the ops that these units register, in their order."""
    registrations = _registrations(index, path)
    ops = []
    for unit in reached:
        if unit.is_macro:
            continue
        in_unit = [(op, kernel) for op, kernel, line in registrations if line in unit.lines]
        # One call of a macro may register many ops, of which only some have a changed class.
        by_class = [op for op, kernel in in_unit if kernel in names]
        ops += by_class or [op for op, _ in in_unit]
    # A kernel's line is that of its first registration, which may be for another type.
    ops += [op for op, kernel, _ in registrations if kernel in names]
    return list(dict.fromkeys(ops))


def _registrations(index: SourceIndex, path: str) -> list[tuple[str, str, int]]:
    """Return each op that a source defines or computes, with the kernel's class and the line."""
    if roles.is_header(path) or not cpp.may_register(index.read(path)):
        return []
    code = index.code(path)
    registrations = [(op.name, "", op.line) for op in code.ops]
    for kernel in code.kernels:
        if kernel.device != "GPU":
            registrations.append((kernel.op, kernel.implementation, kernel.line))
    return registrations


def _headers_near(index: SourceIndex, path: str) -> list[str]:
    """Return the kernels' headers that a file includes at any depth, and those beside it."""
    folder = posixpath.dirname(path)
    files = [path]
    for file in files:  # which grows
        for header in cpp.quoted_includes(index.read(file)):
            is_own = file == path and header == posixpath.splitext(path)[0] + roles.HEADER_ENDING
            is_near = header.startswith(_CALLER_FOLDERS) and folder.startswith(_CALLER_FOLDERS)
            if (is_own or is_near) and header not in files:
                files.append(header)
    return files[1:]


def _callers(index: SourceIndex, helpers: Sequence[str], names: Set[str]) -> list[str]:
    """Return the sources that may call a helper: they use a name that its header declares."""
    headers = []
    for helper in helpers:
        if roles.is_header(helper):
            headers.append(helper)
        headers += _headers_near(index, helper)

    including = []
    declared: set[str] = set()
    for header in dict.fromkeys(headers):
        header_names = names & _outer_names(cpp_units.units(index.read(header)))
        if header_names:
            declared |= header_names
            including += index.sources_with(f'{header}"', _CALLER_FOLDERS)

    using = []
    for name in sorted(declared)[:_MOST_SOURCES]:
        using += index.sources_with(name, _CALLER_FOLDERS)
    both = [source for source in using if source in including]
    sources = both or including or using
    return [source for source in dict.fromkeys(sources) if not roles.is_gpu_code(source)]


def _nearest_first(
    index: SourceIndex, sources: Sequence[str], *, path: str, names: Set[str]
) -> list[str]:
    """Choose the sources to read: those that spell a name, and have names like the file's."""

    def distance(source: str) -> tuple[bool, int]:
        text = index.read(source)
        spells_a_name = any(name.encode() in text for name in names)
        return not spells_a_name, -len(posixpath.commonprefix([source, path]))

    return sorted(sources, key=distance)[:_MOST_SOURCES]


def by_python(path: str, *, before: bytes, after: bytes) -> Served | None:
    """Find the functions and classes that changed or use what did, and the gradients among them.

    The answer is None if only comments, docstrings or spaces changed.
    """
    try:
        new_units = python_units.units(after)
        old_units = python_units.units(before)
    except Misfit:
        return Served(path=path)

    reached = python_units.only_in(new_units, others=old_units)
    if not reached and not python_units.only_in(old_units, others=new_units):
        return None
    for name in python_units.rebound_imports(old_units, new_units):
        reached += [unit for unit in new_units if unit.reads(name)]
    reached = python_units.with_callers(new_units, reached)

    gradients = []
    for unit in reached:
        gradients += gradients_of(unit)
    return Served(
        path=path,
        gradients=tuple(dict.fromkeys(gradients)),
        functions=tuple(unit for unit in reached if unit.defines),
    )


def gradients_of(unit: python_units.Unit) -> list[str]:
    """Return the ops as whose gradient a unit registers a function."""
    ops = []
    if b"Gradient" in unit.text:
        for node in unit.nodes:
            if not isinstance(node, ast.Call):
                continue
            if python_code.last_name(node.func) in python_code.GRADIENT_FUNCTIONS:
                ops += syntax.strings_in(node)
    return ops
