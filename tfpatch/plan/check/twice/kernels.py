"""Two kernels that match the same node, between which TensorFlow refuses to choose."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.packages import Rule, within
from tfpatch.plan.check.twice.sites import Site, changed_last, is_new_op
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject

if TYPE_CHECKING:  # most plain patches are checked without the model of ops, which loads slowly
    from tfpatch.model.layout.registrations import Registration
    from tfpatch.model.ops.anatomy import Anatomy

# The lines that can decide what a file registers. Most edits to a kernel change none of them, and
# its macros then need not be expanded.
_BEARS_ON_KERNELS = re.compile(
    rb"^(?:[A-Z][A-Z0-9_]*\(|.*(?:REGISTER|TF_CALL|Constraint|Name\(|\.Device|\.Label|\.Priority"
    rb"|#\s*(?:if|el|end))).*",
    re.MULTILINE,
)


class _Registered(NamedTuple):
    site: Site
    kernel: "Registration"


def kernels_of_op(subject: Subject, op: "Anatomy") -> Iterator[Finding]:
    """Check all the kernels of an op against one another."""
    return _clashes(subject, op.name, [*op.kernels, *op.xla_kernels])


def kernels_in_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the kernels that a changed file has gained against the others of their ops."""
    old_lines = _BEARS_ON_KERNELS.findall(subject.read_base(path))
    new_lines = _BEARS_ON_KERNELS.findall(subject.read(path))
    if old_lines == new_lines:
        return

    gained = Counter(subject.index.registrations(path))
    gained -= Counter(subject.base_index.registrations(path))
    for op in dict.fromkeys(kernel.op for kernel in gained):
        folders = () if is_new_op(subject, op) else places.KERNEL_FOLDERS
        paths = [path, *subject.index.kernels(op, folders)]
        yield from _clashes(subject, op, paths, involving=set(gained))


def _clashes(
    subject: Subject, op: str, paths: Iterable[str], involving: "set[Registration] | None" = None
) -> Iterator[Finding]:
    """Report one clash for each device and pair of files, at the changed or the later kernel.

    With `involving`, a clash counts only if one of its two kernels is among those.
    """
    for registered in _by_device(subject, op, paths).values():
        reported_files = set()
        for earlier, later in itertools.combinations(registered, 2):
            files = (earlier.site.path, later.site.path)
            if files in reported_files or not earlier.kernel.clashes_with(later.kernel):
                continue
            if involving is not None and involving.isdisjoint([earlier.kernel, later.kernel]):
                continue
            reported_files.add(files)
            yield _finding(subject, earlier, later)


def _by_device(subject: Subject, op: str, paths: Iterable[str]) -> dict[str, list[_Registered]]:
    by_device = defaultdict(list)
    for path in changed_last(subject, paths):
        for kernel in subject.index.registrations(path):
            if kernel.op == op:
                by_device[kernel.device].append(_Registered(Site(path, kernel.line), kernel))
    return by_device


def _finding(subject: Subject, earlier: _Registered, later: _Registered) -> Finding:
    op = later.kernel.op
    what = f"{later.kernel.device} kernel"
    constraints = sorted(earlier.kernel.types | later.kernel.types)
    if constraints:
        what += " for " + " and ".join(f"{name} = {dtype}" for name, dtype in constraints)
    where = earlier.site.seen_from(later.site)

    # Two files that a condition chooses between may well hold the same kernel.
    files = {earlier.site.path, later.site.path}
    always_meet = len(files) == 1 or all(_is_always_linked(subject, path) for path in files)
    return Finding(
        code="kernel-registered-twice",
        file=later.site.path,
        line=later.site.line,
        cause=f"{op} has another {what} in {where}, and TensorFlow refuses to choose",
        fix=f"Remove this one or that on line {earlier.site.line}, or give one a priority.",
        severity=Severity.ERROR if always_meet else Severity.WARNING,
        about=op,
    )


def _is_always_linked(subject: Subject, path: str) -> bool:
    """Whether every build of TensorFlow has this source."""
    linked = _always_linked_rules(subject)
    for rule in subject.packages.owners(path, "srcs"):
        if _lists_only_under_a_condition(rule, path):
            continue
        if rule.label.name == naming.USER_OP_LIBRARY:
            return True
        # MKL's macros drop their sources from any other build.
        if rule.label in linked and "mkl" not in rule.kind:
            return True
    return False


def _lists_only_under_a_condition(rule: Rule, path: str) -> bool:
    name = within(rule.label.package, path)
    if name not in rule.build.strings(rule.call, "srcs"):
        return False
    return name not in rule.build.certain_strings(rule.call.attributes["srcs"])


def _always_linked_rules(subject: Subject) -> set[Label]:
    """Return the kernels' rules that the aggregates reach through deps with no condition."""
    if _always_linked_rules not in subject.memo:
        queue = [*subject.kernel_roots(), places.all_xla_kernels(subject.packages).label]
        reached = set(queue)
        for label in queue:  # which grows
            for dep in _certain_deps(subject.packages.rule(label)):
                if dep not in reached and dep.package.startswith(places.KERNEL_FOLDERS):
                    reached.add(dep)
                    queue.append(dep)
        subject.memo[_always_linked_rules] = reached
    linked: set[Label] = subject.memo[_always_linked_rules]
    return linked


def _certain_deps(rule: Rule | None) -> list[Label]:
    if rule is None:
        return []
    written = rule.build.certain_strings(rule.call.attributes.get("deps"))
    return [rule.label.sibling(item) for item in written]
