"""Checks an op's C++: its definition, and that its kernels exist and agree with it."""

import itertools
import re
from collections.abc import Iterator, Sequence

from tfpatch.ground.system.errors import did_you_mean
from tfpatch.model.layout import api, cpp, places, specs
from tfpatch.model.layout.cpp import Kernel
from tfpatch.model.ops import roles
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject

_FOR_A_TPU = re.compile(r"[/_]tpu[/_.]|TPU|Tpu")
_USES_A_DEVICE = re.compile("device|gpu|functor|stream|launch", re.IGNORECASE)
# The methods of a tensor that map its memory.
_MAPPING_METHODS = {
    "flat",
    "flat_inner_dims",
    "flat_outer_dims",
    "matrix",
    "shaped",
    "tensor",
    "vec",
}
# C++ is read as words and not parsed, so these say how far a construct is taken to reach.
_WORDS_OF_AN_ASSIGNMENT = 9
_WORDS_OF_A_LOOP = 60


def definition(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    """Find the mistakes in an op's REGISTER_OP."""

    def finding(code: str, *, cause: str, fix: str) -> Finding:
        return Finding(code=code, file=op.path, line=op.definition.line, cause=cause, fix=fix)

    for problem in specs.problems(op.definition):
        yield finding("bad-op-spec", cause=f"{op.name}: {problem}", fix="Mend the spec.")

    if op.definition.is_literal and "SetShapeFn" not in op.definition.methods:
        yield finding(
            "no-shape-function",
            cause=f"{op.name} has no shape function",
            fix="Add .SetShapeFn(...); shape_inference::UnknownShape will do.",
        )

    for path, other in op.definitions[1:]:
        # Two conditions may exclude each other.
        if not (op.definition.is_conditional and other.is_conditional):
            yield finding(
                "op-registered-twice",
                cause=f"{op.name} is also registered at {path}:{other.line}",
                fix="Give one of them another name.",
            )


def kernels(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    """Find an op that lacks a kernel, and the mistakes in the kernels that it has."""
    yield from _has_a_kernel(subject, op)
    if not op.definition.is_literal:  # source does not tell all of its arguments
        return
    has_arguments = op.definition.inputs or op.definition.outputs
    for path, registered in (*op.kernels.items(), *op.xla_kernels.items()):
        for kernel in registered:
            yield from _names_exist(op, path, kernel)
            if kernel.device == "GPU" and has_arguments and not kernel.host_memory:
                yield from _host_loop(subject, path, kernel)


def _has_a_kernel(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    if not op.kernels:
        # Some stock ops are only for XLA. A new one that Python calls is meant to run without it.
        needs_plain_kernel = subject.is_new(op.path) and op.wrappers
        is_lacking = needs_plain_kernel or not op.xla_kernels
        if is_lacking and "Deprecated" not in op.definition.methods:
            yield _no_kernel(subject, op)
        return

    devices: set[str] = set()
    for registered in op.kernels.values():
        devices.update(kernel.device for kernel in registered)
    if devices == {"GPU"}:
        path = next(iter(op.kernels))
        yield Finding(
            code="gpu-kernel-only",
            file=path,
            line=op.kernels[path][0].line,
            cause=f"{op.name} has a kernel for a GPU only, so it cannot run without one",
            fix="Register one for DEVICE_CPU.",
            severity=Severity.WARNING,
        )


def _no_kernel(subject: Subject, op: Anatomy) -> Finding:
    cause = f"nothing registers a kernel for {op.name}"
    if op.xla_kernels:
        cause = f"{op.name} has only an XLA kernel, so its wrapper fails outside XLA"
    severity = Severity.ERROR
    excuse = _excuse_for_no_kernel(subject, op)
    if excuse:
        cause = f"no kernel for {op.name} was found{excuse}"
        severity = Severity.WARNING
    return Finding(
        code="no-kernel",
        file=op.path,
        line=op.definition.line,
        cause=cause,
        fix="Add one with REGISTER_KERNEL_BUILDER.",
        severity=severity,
    )


def _excuse_for_no_kernel(subject: Subject, op: Anatomy) -> str | None:
    """Return a clause that says why an op may be meant to have no kernel, if there is a reason."""
    if not _had_a_kernel(subject, op.name):
        if api.is_internal(op.name):
            return "; it is an internal op, which a graph pass may replace"
        if subject.is_released(op.name):
            return "; it is perhaps kept for old graphs"
        if _FOR_A_TPU.search(f"{op.path} {op.name}"):
            return "; it is a TPU's op, whose kernel may be in the TPU's own library"
        if op.xla_kernels and any(b"jit_compile" in subject.read(path) for path in op.wrappers):
            return " but XLA's; it runs only with jit_compile=True, of which its wrapper speaks"

    # A graph pass may replace the op, or another file's macro or constant may hide its name.
    folders = [places.CORE, places.COMPILER]
    if subject.is_new(op.path):  # only a changed file can know of it
        folders = []
    expected = {op.path, *op.xla_kernels, places.XLA_ALLOWLIST, places.GRADIENT_EXCLUSIONS}
    for ending in (roles.SOURCE_ENDING, roles.HEADER_ENDING, roles.TABLEGEN_ENDING):
        for path in subject.index.holding(folders, ending, f'"{op.name}"'):
            if path not in expected:
                return f", though {path} names it"
    return None


def _had_a_kernel(subject: Subject, op: str) -> bool:
    """Return whether one of the changed files registered a kernel for the op before the change."""
    for path in filter(roles.is_standard_cpp, subject.differing):
        if op.encode() not in subject.read_base(path):
            continue
        if any(kernel.op == op for kernel in subject.base_index.code(path).kernels):
            return True
    return False


def _names_exist(op: Anatomy, path: str, kernel: Kernel) -> Iterator[Finding]:
    """Find each name in a kernel's HostMemory or TypeConstraint that its op lacks."""
    argument_specs = (*op.definition.inputs, *op.definition.outputs)
    for noun, names, op_specs in (
        ("argument", kernel.host_memory, argument_specs),
        ("attribute", kernel.constrained, op.definition.attrs),
    ):
        known = list(map(cpp.spec_name, op_specs))
        for name in names:
            if name in known:
                continue
            cause = f"the {kernel.device} kernel names the {noun} {name}, which {op.name} lacks"
            yield Finding(
                code="kernel-argument",
                file=path,
                line=kernel.line,
                cause=cause + did_you_mean(name, known),
                fix="Mend the name.",
            )


def _host_loop(subject: Subject, path: str, kernel: Kernel) -> Iterator[Finding]:
    """Find a GPU kernel whose class maps a tensor, indexes it in a loop, and uses no device."""
    words, lines = subject.index.code(path).class_body(kernel.implementation)
    if _MAPPING_METHODS.isdisjoint(words) or any(map(_USES_A_DEVICE.search, words)):
        return

    indexable = _MAPPING_METHODS | _mapped_variables(words)
    for start, word in enumerate(words):
        if word not in ("for", "while"):
            continue
        loop = words[start : start + _WORDS_OF_A_LOOP + 1]
        if _indexes(loop, indexable):
            mistake = "loops over tensor memory on the host"
            yield Finding(
                code="host-loop-on-gpu",
                file=path,
                line=lines[start],
                cause=f"{kernel.implementation} is registered for a GPU, and {mistake}",
                fix="Add .HostMemory(...) for each argument, or launch a GPU kernel.",
                severity=Severity.WARNING,
            )
            return


def _mapped_variables(words: Sequence[str]) -> set[str]:
    """Return the variables that are given a tensor's memory, as `out` in `out = y->flat<T>()`."""
    variables = set()
    for position, word in enumerate(words):
        if word == "=":
            value = words[position : position + _WORDS_OF_AN_ASSIGNMENT]
            if _MAPPING_METHODS.intersection(value):
                variables.add(words[position - 1])
    return variables


def _indexes(words: Sequence[str], names: set[str]) -> bool:
    """Return whether one of the names is followed by an opening bracket."""
    pairs = itertools.pairwise(words)
    return any(word in names and following in ("(", "[", "<") for word, following in pairs)


def ops_of_kernels_exist(subject: Subject, path: str) -> Iterator[Finding]:
    """Find a new kernel in this file for an op that nothing registers."""
    old_ops = {kernel.op for kernel in cpp.code(subject.read_base(path)).kernels}
    lines = {kernel.op: kernel.line for kernel in cpp.code(subject.read(path)).kernels}
    for op, line in lines.items():
        if op not in old_ops:
            yield from op_exists(subject, op, path=path, line=line, user="a kernel")


def op_exists(subject: Subject, op: str, *, path: str, line: int, user: str) -> Iterator[Finding]:
    """Yield a finding if nothing registers the op that a kernel or a gradient, the user, is for."""
    if subject.index.definitions(op) or subject.index.far_definitions(op):
        return
    others = [name for name in subject.index.op_names if name != op]
    yield Finding(
        code="unknown-op",
        file=path,
        line=line,
        cause=f"this is {user} for {op}, which nothing registers{did_you_mean(op, others)}",
        fix="Mend the name, or add the op with REGISTER_OP.",
    )
