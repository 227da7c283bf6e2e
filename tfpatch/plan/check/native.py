"""An op's definition and kernels, and whether they are linked into TensorFlow."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tfpatch.ground.system.errors import did_you_mean
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import cpp, places, specs
from tfpatch.model.layout.cpp import Kernel
from tfpatch.model.layout.packages import Rule
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.tree.view import contents
from tfpatch.plan.check.findings import WARNING, Finding
from tfpatch.plan.check.sources import USER_LIBRARY, kernel_roots
from tfpatch.plan.check.subject import Subject

_ALL_OPS = Label.parse("//tensorflow/core:ops")
_FOR_A_TPU = re.compile(r"[/_]tpu[/_.]|TPU|Tpu")
_TENSOR_MEMORY = {"flat", "vec", "matrix", "tensor", "shaped", "flat_inner_dims", "flat_outer_dims"}


def definition(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    found = op.definition
    for problem in specs.problems(found):
        yield Finding("bad-op-spec", op.path, found.line, f"{op.name}: {problem}", "Mend the spec.")
    if found.is_literal and "SetShapeFn" not in found.methods:
        fix = "Add .SetShapeFn(...); shape_inference::UnknownShape will do."
        yield Finding(
            "no-shape-function", op.path, found.line, f"{op.name} has no shape function", fix
        )
    for path, other in op.definitions[1:]:
        if not (found.is_conditional and other.is_conditional):
            cause = f"{op.name} is also registered at {path}:{other.line}"
            yield Finding(
                "op-registered-twice", op.path, found.line, cause, "Give one of them another name."
            )


def _unlinked(code: str, rule: Rule, aggregate: Rule, what: str) -> Finding:
    fix = f'Add "{rule.label.written_in(aggregate.label.package)}" to the deps of {aggregate.label.name}.'
    cause = f"{aggregate.label} does not reach {rule.label}, so {what} not linked"
    return Finding(code, aggregate.build_path, aggregate.call.node.lineno, cause, fix)


def _is_used_elsewhere(subject: Subject, path: str, rule: Rule) -> bool:
    """Some of TensorFlow's own libraries are linked in by other ways, or loaded at run time."""
    if subject.is_new(path):
        return False
    written = re.compile(
        rb'(?<!name = )"(//%s)?:%s"' % (rule.label.package.encode(), rule.label.name.encode())
    )
    for build_path in subject.index.holding(["tensorflow"], "/BUILD", f':{rule.label.name}"'):
        if written.search(subject.read(build_path)):
            for other in subject.packages.rules(
                subject.packages.label_of(build_path).package
            ).values():
                links = not (other.is_test or other.is_generated_wrapper or other.kind == "alias")
                if links and any(_stands_for(subject, dep, rule) for dep in other.deps):
                    return True
    return False


def _stands_for(subject: Subject, dep: Label, rule: Rule) -> bool:
    """An op's kernel, XLA kernel and module often have rules of one name. Aliases keep the name too."""
    if dep.name != rule.label.name or dep == rule.label:
        return dep == rule.label
    other = subject.packages.rule(dep)
    return other is None or other.kind == "alias"


def is_among_all_ops(subject: Subject, op: Anatomy) -> bool:
    labels = [rule.label for rule in subject.packages.owners(op.path) if rule.compiles]
    labels += [
        _ALL_OPS._replace(name=label.name) for label in labels
    ]  # the aliases that a loop makes
    starts = [_ALL_OPS, places.all_ops(subject.packages).label]
    return subject.reaches(starts, labels, places.OPS) or subject.reaches(
        starts, labels, _ALL_OPS.package
    )


def op_linked(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    if (
        op.library
        and op.path.startswith((places.OPS, places.USER_OPS))
        and not is_among_all_ops(subject, op)
    ):
        rules = subject.packages.owners(op.path)
        if not any(_is_used_elsewhere(subject, op.path, rule) for rule in rules):
            yield _unlinked(
                "op-not-linked", op.library, places.all_ops(subject.packages), "its ops are"
            )


def kernels_linked(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    for code, paths, folder, find in (
        ("kernel-not-linked", op.kernels, places.KERNELS, places.all_kernels),
        ("xla-kernel-not-linked", op.xla_kernels, places.XLA_KERNELS, places.all_xla_kernels),
    ):
        for path in paths:
            rules = [rule for rule in subject.packages.owners(path) if rule.compiles]
            if not rules or not (path.startswith(folder) or subject.is_new(path)):
                continue
            aggregate, rule = find(subject.packages), places.compiler_of(subject.packages, path)
            starts = kernel_roots(subject) if folder == places.KERNELS else [aggregate.label]
            if rule.label.name == USER_LIBRARY or path == op.path:
                continue
            under = folder if path.startswith(folder) else "tensorflow/"
            if not subject.reaches(starts, [r.label for r in rules], under):
                if not any(_is_used_elsewhere(subject, path, r) for r in rules):
                    finding = _unlinked(code, rule, aggregate, "its kernels are")
                    # Kernels elsewhere, such as a TPU's, may be linked by a program of their own.
                    yield finding if path.startswith(folder) else replace(finding, severity=WARNING)
            elif (
                rule.label == aggregate.label
                and rule.kind == "cc_library"
                and "alwayslink" not in rule.call.attributes
            ):
                cause = f"{aggregate.label} is not alwayslink, so the linker may drop the kernels in its srcs"
                yield Finding(
                    code, path, 1, cause, "Give the file a tf_kernel_library, and depend on that."
                )


def kernels(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    registered = [
        (path, kernel)
        for found in (op.kernels, op.xla_kernels)
        for path in found
        for kernel in found[path]
    ]
    if not registered or (not op.kernels and subject.is_new(op.path) and op.wrappers):
        yield from [_no_kernel(subject, op)] if "Deprecated" not in op.definition.methods else []
    elif {kernel.device for _, kernel in registered} - {cpp.XLA} == {"GPU"}:
        path, kernel = registered[0]
        cause = f"{op.name} has a kernel for a GPU only, so it cannot run without one"
        yield Finding(
            "gpu-kernel-only", path, kernel.line, cause, "Register one for DEVICE_CPU.", WARNING
        )
    arguments = [cpp.spec_name(spec) for spec in (*op.definition.inputs, *op.definition.outputs)]
    attributes = [cpp.spec_name(spec) for spec in op.definition.attrs]
    for path, kernel in registered if op.definition.is_literal else ():
        for what, names, known in (
            ("argument", kernel.host_memory, arguments),
            ("attribute", kernel.constrained, attributes),
        ):
            for name in (name for name in names if name not in known):
                cause = f"the {kernel.device} kernel names the {what} {name}, which {op.name} lacks"
                yield Finding(
                    "kernel-argument",
                    path,
                    kernel.line,
                    cause + did_you_mean(name, known),
                    "Mend the name.",
                )
        if kernel.device == "GPU" and arguments and not kernel.host_memory:
            yield from _host_loop(subject, path, kernel)


def _had_a_kernel(subject: Subject, op: str) -> bool:
    """Whether one of the changed files registered a kernel for the op before the change."""
    for path in subject.differing:
        names_it = path.endswith((".cc", ".h")) and op.encode() in contents(subject.base, path)
        if names_it and any(kernel.op == op for kernel in subject.base_index.code(path).kernels):
            return True
    return False


def _no_kernel(subject: Subject, op: Anatomy) -> Finding:
    cause, fix = (
        f"nothing registers a kernel for {op.name}",
        "Add one with REGISTER_KERNEL_BUILDER.",
    )
    was_lost = _had_a_kernel(subject, op.name)
    if (subject.is_released(op.name) or op.name.startswith("_")) and not was_lost:
        why = (
            "an internal op, which a graph pass may replace"
            if op.name[0] == "_"
            else "perhaps kept for old graphs"
        )
        cause = f"no kernel for {op.name} was found; it is {why}"
        return Finding("no-kernel", op.path, op.definition.line, cause, fix, WARNING)
    if _FOR_A_TPU.search(f"{op.path} {op.name}") and not was_lost:
        cause = f"no kernel for {op.name} was found; it is a TPU's op, whose kernel may be in the TPU's own library"
        return Finding("no-kernel", op.path, op.definition.line, cause, fix, WARNING)
    folders = () if subject.is_new(op.path) else ("tensorflow/core", "tensorflow/compiler")
    # A graph pass may replace the op, and a macro or a constant from another file may hide its name.
    for ending in (".cc", ".h", ".td"):
        for path in subject.index.holding(folders, ending, f'"{op.name}"'):
            if path not in (
                op.path,
                *op.xla_kernels,
                places.XLA_ALLOWLIST,
                places.GRADIENT_EXCLUSIONS,
            ):
                cause = f"no kernel for {op.name} was found, though {path} names it"
                return Finding("no-kernel", op.path, op.definition.line, cause, fix, WARNING)
    return Finding("no-kernel", op.path, op.definition.line, cause, fix)


def _host_loop(subject: Subject, path: str, kernel: Kernel) -> Iterator[Finding]:
    """A class that maps a tensor, has a loop that indexes, and never turns to a device."""
    words, lines = subject.index.code(path).class_body(kernel.implementation)
    uses_device = any(
        re.search("device|gpu|functor|stream|launch", word, re.IGNORECASE) for word in words
    )
    if _TENSOR_MEMORY.intersection(words) and not uses_device:
        mapped = {
            words[at - 1]
            for at, word in enumerate(words)
            if word == "=" and _TENSOR_MEMORY & {*words[at : at + 9]}
        }
        for at, word in enumerate(words):
            if word in ("for", "while") and any(
                first in mapped | _TENSOR_MEMORY and second in "([<"
                for first, second in zip(words[at : at + 60], words[at + 1 : at + 61], strict=False)
            ):
                cause = f"{kernel.implementation} is registered for a GPU, and loops over tensor memory on the host"
                fix = "Add .HostMemory(...) for each argument, or launch a GPU kernel."
                yield Finding("host-loop-on-gpu", path, lines[at], cause, fix, WARNING)
                return


def registered_ops_exist(subject: Subject, path: str) -> Iterator[Finding]:
    old = {kernel.op for kernel in cpp.code(contents(subject.base, path)).kernels}
    for op, kernel in {
        kernel.op: kernel for kernel in cpp.code(subject.read(path)).kernels
    }.items():
        if op not in old:
            yield from unknown_op(subject, op, path, kernel.line, "a kernel")


def unknown_op(subject: Subject, op: str, path: str, line: int, what: str) -> Iterator[Finding]:
    if not subject.index.definitions(op) and not subject.index.far_definitions(op):
        others = [name for name in subject.index.op_names if name != op]
        cause = f"this is {what} for {op}, which nothing registers{did_you_mean(op, others)}"
        yield Finding(
            "unknown-op", path, line, cause, "Mend the name, or add the op with REGISTER_OP."
        )


def xla_allowlist(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    data = subject.read(places.XLA_ALLOWLIST)
    start = re.search(rb"GetKnownXLA(White|Allow)listOp", data)
    if start and any(path.startswith(places.XLA_KERNELS) for path in op.xla_kernels):
        is_listed = re.search(rb'^[^/\n]*"%s"' % op.name.encode(), data, re.MULTILINE)
        if not is_listed:
            cause = (
                f"{op.name} has an XLA kernel and is not listed, so compilation_passes_test fails"
            )
            line = data.count(b"\n", 0, start.start()) + 1
            yield Finding(
                "xla-allowlist",
                places.XLA_ALLOWLIST,
                line,
                cause,
                f'Add "{op.name}" to {start[0].decode()}.',
            )
