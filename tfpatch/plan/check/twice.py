"""A kernel, gradient, target or dep that is given twice."""

import ast
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.starlark.build_file import Call
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import declared, macro_deps, places, python_code, registrations
from tfpatch.model.layout.packages import Rule, within
from tfpatch.model.layout.registrations import Registration
from tfpatch.model.ops import anatomy
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.tree.view import contents
from tfpatch.plan.check.findings import ERROR, WARNING, Finding
from tfpatch.plan.check.sources import USER_LIBRARY, kernel_roots
from tfpatch.plan.check.subject import Subject, Unreadable

# Most edits to a kernel's file change none of these lines, and its macros then need not be
# expanded.
_BEARS_ON_KERNELS = re.compile(
    rb"^(?:[A-Z][A-Z0-9_]*\(|.*(?:REGISTER|TF_CALL|Constraint|Name\(|\.Device|\.Label|\.Priority"
    rb"|#\s*(?:if|el|end))).*",
    re.MULTILINE,
)
_NAMES_A_GRADIENT = re.compile("|".join(python_code.GRADIENT_FUNCTIONS).encode())
# The macros for Python tests drop a repeated dep.
_KEEPS_REPEATS = re.compile(r".*_library|(tf_)?cc_(binary|test)|tf_gen_op_libs")


class _Site(NamedTuple):
    path: str
    line: int

    def seen_from(self, other: "_Site") -> str:
        """Causes hold no line, so that one which the base has too is known as the same."""
        return "this file" if self.path == other.path else self.path


def kernels_of_op(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    return _kernel_clashes(subject, op.name, [*op.kernels, *op.xla_kernels])


def kernels_in_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the kernels that a changed file has gained."""
    old_data, new_data = contents(subject.base, path), subject.read(path)
    if _BEARS_ON_KERNELS.findall(old_data) == _BEARS_ON_KERNELS.findall(new_data):
        return
    gained = Counter(subject.index.registrations(path)) - Counter(
        subject.base_index.registrations(path),
    )
    for op in dict.fromkeys(registration.op for registration in gained):
        is_new = any(subject.is_new(file) for file, _ in subject.index.changed_definitions(op))
        paths = subject.index.kernels(op, () if is_new else anatomy.KERNEL_FOLDERS)
        yield from _kernel_clashes(subject, op, [path, *paths], among=set(gained))


def _kernel_clashes(
    subject: Subject,
    op: str,
    paths: Sequence[str],
    among: set[Registration] | None = None,
) -> Iterator[Finding]:
    """Report one clash for each device and pair of files, at the changed or later kernel."""
    by_device = defaultdict(list)
    for path in sorted(set(paths), key=lambda path: (path in subject.changed, path)):
        for registration in subject.index.registrations(path):
            if registration.op == op:
                by_device[registration.device].append(
                    (_Site(path, registration.line), registration),
                )

    for device, registered in by_device.items():
        reported = set()
        for (earlier, first), (later, second) in itertools.combinations(registered, 2):
            if (earlier.path, later.path) in reported or not first.clashes_with(second):
                continue
            if among is not None and first not in among and second not in among:
                continue
            reported.add((earlier.path, later.path))
            constraints = sorted(first.types | second.types)
            types = " and ".join(f"{name} = {dtype}" for name, dtype in constraints)
            what = f"{device} kernel for {types}" if types else f"{device} kernel"
            where = earlier.seen_from(later)
            cause = f"{op} has another {what} in {where}, and TensorFlow refuses to choose"
            fix = f"Remove this one or that on line {earlier.line}, or give one a priority."
            are_together = earlier.path == later.path or _always_linked(
                subject,
                [earlier.path, later.path],
            )
            severity = ERROR if are_together else WARNING
            yield Finding(
                "kernel-registered-twice",
                later.path,
                later.line,
                cause,
                fix,
                severity,
                about=op,
            )


def _always_linked(subject: Subject, paths: Sequence[str]) -> bool:
    """Whether every build has all these files.

    Two that a condition chooses between may well hold the same kernel.
    """
    queue = [*kernel_roots(subject), places.all_xla_kernels(subject.packages).label]
    linked = set(queue)
    for label in queue:
        if rule := subject.packages.rule(label):
            for dep in map(
                label.sibling,
                rule.build.certain_strings(rule.call.attributes.get("deps")),
            ):
                if dep not in linked and dep.package.startswith(anatomy.KERNEL_FOLDERS):
                    linked.add(dep)
                    queue.append(dep)

    def always_builds(rule: Rule, path: str) -> bool:
        name = within(rule.label.package, path)
        is_listed = name in rule.build.strings(rule.call, "srcs")
        if is_listed and name not in rule.build.certain_strings(rule.call.attributes["srcs"]):
            return False
        return rule.label.name == USER_LIBRARY or (rule.label in linked and "mkl" not in rule.kind)

    def is_linked(path: str) -> bool:
        return any(always_builds(rule, path) for rule in subject.packages.owners(path, "srcs"))

    return all(map(is_linked, paths))


def gradients_of_op(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    return _gradient_clashes(subject, op.name, is_new=subject.is_new(op.path))


def gradients_in_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the gradients that a changed module has gained."""
    if not _NAMES_A_GRADIENT.search(subject.read(path)):
        return
    try:
        old = python_code.module(contents(subject.base, path)).gradient_lines
    except Misfit:
        old = {}
    for op, lines in subject.module(path).gradient_lines.items():
        if len(lines) > len(old.get(op, ())):
            is_new = any(subject.is_new(file) for file, _ in subject.index.changed_definitions(op))
            yield from _gradient_clashes(subject, op, is_new, also=[path])


def _gradient_clashes(
    subject: Subject,
    op: str,
    is_new: bool,
    also: Sequence[str] = (),
) -> Iterator[Finding]:
    paths = {*also, *subject.index.holding(() if is_new else [places.PYTHON], ".py", op)}
    sites = []
    for path in sorted(paths, key=lambda path: (path in subject.changed, path)):
        data = subject.read(path)
        if _NAMES_A_GRADIENT.search(data) and re.search(
            rb"""["']%s["']""" % re.escape(op.encode()),
            data,
        ):
            try:
                lines = subject.module(path).gradient_lines.get(op, ())
                sites += [_Site(path, line) for line in lines]
            except Unreadable:  # a changed file's syntax is checked apart
                continue
    for earlier, later in itertools.pairwise(sites):
        where = earlier.seen_from(later)
        cause = f"the gradient of {op} is registered in {where} too, so importing both fails"
        fix = f"Remove this one or that on line {earlier.line}. NotDifferentiable counts as one."
        one_is_imported = any(_always_imported(subject, site.path) for site in (earlier, later))
        are_together = earlier.path == later.path or one_is_imported
        severity = ERROR if are_together else WARNING
        yield Finding(
            "gradient-registered-twice",
            later.path,
            later.line,
            cause,
            fix,
            severity,
            about=op,
        )


def native_gradients_in_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the gradients that a changed C++ file has gained."""
    present = registrations.gradients_in(subject.read(path))
    old = registrations.gradients_in(contents(subject.base, path))
    for gradient in Counter(present) - Counter(old):
        others = set(subject.index.holding([gradient.registry], ".cc", f'"{gradient.op}"')) - {path}
        sites = []
        for other in (*sorted(others), path):
            registered = registrations.gradients_in(subject.read(other))
            sites += [_Site(other, each.line) for each in registered if each == gradient]
        if len(sites) < 2:
            continue
        earlier, later = sites[-2:]
        where = earlier.seen_from(later)
        yield Finding(
            "gradient-registered-twice",
            path,
            later.line,
            f"the C++ gradient of {gradient.op} is registered in {where} too, so loading both aborts",
            f"Remove this one or that on line {earlier.line}.",
            ERROR if earlier.path == path else WARNING,
            about=gradient.op,
        )


def _always_imported(subject: Subject, path: str) -> bool:
    name = places.module_name(path)
    for importer in (places.GRADIENTS_PY, places.STANDARD_OPS_PY):
        if subject.module(importer).imports.keys() & {name, f"{name}.*"}:
            return True
    return False


def in_build_file(subject: Subject, path: str) -> Iterator[Finding]:
    build = subject.packages.build_file(path)
    package = subject.packages.label_of(path)
    named: dict[str, list[Call]] = defaultdict(list)
    for call in build.calls:
        rule = Rule(package._replace(name=call.name or call.kind), call, build, path)
        attributes = Counter(keyword.arg for keyword in call.node.keywords if keyword.arg)
        for attribute, count in attributes.items():
            if count > 1:
                cause = f"{attribute} in {rule.label.name} is given twice"
                yield Finding("duplicate", path, call.node.lineno, cause, "Remove one.")
        if _KEEPS_REPEATS.fullmatch(call.kind):
            yield from _deps(subject, rule)
        if call.name:
            if severity := _name_clash(rule, named[call.name]):
                cause = f"the target {call.name} is given twice"
                yield Finding(
                    "duplicate",
                    path,
                    call.node.lineno,
                    cause,
                    "Remove or rename one.",
                    severity,
                )
            named[call.name].append(call)


def _name_clash(rule: Rule, earlier: Sequence[Call]) -> str | None:
    """How sure it is that the rule declares a target which an earlier call of the same name did.

    Two macros may share a name, since each can add a suffix of its own.
    """
    severity = None
    for call in earlier:
        other = Rule(rule.label, call, rule.build, rule.build_path)
        plain = [declared.is_plain(each.call) for each in (rule, other)]
        # A macro for several targets, such as tf_cc_tests, may not use its name at all.
        if all(plain) or (call.kind == rule.kind and not call.kind.endswith("s")):
            return ERROR
        if any(plain) and rule.declares_its_name and other.declares_its_name:
            severity = WARNING
    return severity


def _deps(subject: Subject, rule: Rule) -> Iterator[Finding]:
    written = rule.call.attributes.get("deps")
    if written is None:
        return
    macro = macro_deps.of_rule(subject.packages, rule)
    if macro.drops_repeats:
        return

    def twice(item: str, how: str, severity: str) -> Finding:
        strings = (node for node in ast.walk(written) if isinstance(node, ast.Constant))
        lines = [node.lineno for node in strings if node.value == item]
        cause = f"{item} in {rule.label.name} is given twice{how}"
        return Finding(
            "duplicate",
            rule.build_path,
            max(lines, default=written.lineno),
            cause,
            "Remove it.",
            severity,
        )

    certain = list(rule.build.certain_strings(written))
    seen: dict[Label, str] = {}
    for item in certain:
        label = rule.label.sibling(item)
        if label in seen:
            yield twice(item, "" if seen[label] == item else f", once as {seen[label]}", ERROR)
        elif label in macro.added:
            yield twice(item, f", since {rule.kind} adds it", ERROR)
        seen[label] = item
    if rule.build_path in subject.changed:
        lists = (node for node in ast.walk(written) if isinstance(node, ast.List))
        listed = [item for node in lists for item in rule.build.certain_strings(node)]
        for item in Counter(listed) - Counter(certain):
            if rule.label.sibling(item) in seen:
                yield twice(item, " where its condition is met", WARNING)
