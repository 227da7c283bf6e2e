"""Which checks run on what."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import Misfit, Refused, did_you_mean
from tfpatch.model.layout import cpp, places
from tfpatch.model.layout.packages import BUILD_NAMES, Packages, Rule, changed_rules
from tfpatch.model.ops.anatomy import Anatomy, is_test
from tfpatch.model.tree.view import contents
from tfpatch.plan.check import (
    api_defs,
    build_files,
    hidden_names,
    loading,
    native,
    old_graphs,
    public_names,
    python,
    sources,
    twice,
)
from tfpatch.plan.check.findings import ERROR, SELF_CONTAINED, WARNING, Finding
from tfpatch.plan.check.subject import Subject, Unreadable

_OP_CHECKS = (
    *(
        native.definition,
        native.op_linked,
        native.kernels,
        native.kernels_linked,
        native.xla_allowlist,
    ),
    *(api_defs.of_op, python.in_package, python.gradient_exclusions),
    *(twice.kernels_of_op, twice.gradients_of_op, hidden_names.in_generated_function),
)
_CPP_CHANGE_CHECKS = (twice.kernels_in_file, twice.native_gradients_in_file, old_graphs.in_file)
_PYTHON_CHANGE_CHECKS = (
    twice.gradients_in_file,
    loading.imports_exist,
    loading.libraries_are_built,
    hidden_names.in_module,
)


@dataclass
class Result:
    subject: Subject
    findings: dict[Finding, list[str]] = field(
        default_factory=dict
    )  # each with the ops that it concerns
    ops: list[Anatomy] = field(default_factory=list)
    files: Sequence[str] = ()  # the changed ones that were checked
    sets: dict[Finding, list[str]] = field(
        default_factory=dict
    )  # those that each finding belongs to
    sources: dict[str, str] = field(
        default_factory=dict
    )  # a set's own file, for each copy of one in the tree

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == ERROR]

    def add(self, findings: Iterable[Finding], op: str | None = None) -> None:
        for finding in findings:
            ops = self.findings.setdefault(finding, [])
            ops += [op] if op and op not in ops else []

    def keep(self, is_wanted: Callable[[Finding, list[str]], bool]) -> None:
        self.findings = {
            finding: ops for finding, ops in self.findings.items() if is_wanted(finding, ops)
        }


class Checker:
    """Runs each check once, however many ops share its file or rule."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.result = Result(subject)
        self._done: dict[tuple[object, ...], list[Finding]] = {}

    def _attempt(self, check: Callable[..., Iterable[Finding]], *arguments: Any) -> list[Finding]:
        found: list[Finding] = []
        try:
            found.extend(check(self.subject, *arguments))
        except Unreadable as error:
            found.append(error.finding)
        except Misfit as error:
            fix = "Only a build can check this part."
            found.append(
                Finding("unknown-layout", "tensorflow/core/BUILD", 1, error.message, fix, WARNING)
            )
        return found

    def _once(self, check: Callable[..., Iterable[Finding]], argument: object) -> list[Finding]:
        if (check, argument) not in self._done:
            self._done[check, argument] = self._attempt(check, argument)
        return self._done[check, argument]

    def file(self, path: str) -> Iterator[Finding]:
        checks: list[Callable[[Subject, str], Iterable[Finding]]] = [sources.line_ends]
        is_changed = path in self.subject.changed
        if posixpath.basename(path) in BUILD_NAMES:
            checks.append(build_files.whole_file)
        elif api_defs.op_of(path) and is_changed:
            checks.append(api_defs.placement)
        elif path.endswith((".cc", ".h")):
            checks += [sources.placement] + [sources.includes] * is_changed
            checks += [native.registered_ops_exist] * (is_changed and not is_test(path))
        elif path.endswith(".py") and path.startswith(places.PYTHON):
            checks += [sources.placement, python.generated_calls] + [sources.imports] * is_changed
            checks += (
                [python.test_runs, public_names.used]
                if path.endswith("_test.py")
                else [_gradients] * is_changed
            )
        return (finding for check in checks for finding in self._once(check, path))

    def rule(self, rule: Rule) -> list[Finding]:
        return self._once(build_files.whole_file, rule.build_path) + self._once(
            build_files.one_rule, rule
        )

    def rule_at(self, finding: Finding, other: Subject) -> list[Finding]:
        """Checks this tree's version of the rule that another tree has a finding in."""

        def check(subject: Subject) -> Iterator[Finding]:
            repository, package, _ = other.packages.label_of(finding.file)
            for rule in other.packages.rules(package, repository).values():
                if rule.call.node.lineno <= finding.line <= (rule.call.node.end_lineno or 0):
                    yield from self.rule(own) if (own := subject.packages.rule(rule.label)) else ()

        return self._attempt(check)

    def op(self, name: str, is_new: bool = False) -> bool:
        """False where nothing registers it."""
        count = len(self.result.ops)
        found = self._attempt(self._op, name, is_new)
        self.result.add(found, name)
        return bool(found) or len(self.result.ops) > count

    def _op(self, subject: Subject, name: str, is_new: bool) -> Iterator[Finding]:
        op = subject.index.anatomy(name, is_new)
        if not op:
            return
        self.result.ops.append(op)
        for check in (*_OP_CHECKS, _exports):
            yield from self._attempt(check, op)
        for path in op.files:
            yield from (finding for finding in self.file(path) if finding.about in ("", name))
        for rule in _rules_of(subject.packages, op):
            yield from self.rule(rule)

    def changes(self, paths: Sequence[str]) -> None:
        self.result.files = paths
        for path in paths:
            self.result.add(self.file(path))
            self.result.add(self._attempt(self._changed_rules, path))
        self.result.add(self._attempt(_added_exports))

    def gains_and_losses(self) -> None:
        """Compare each source file with what it was. These checks hold whether or not an op is touched."""
        for path in self.subject.differing:
            checks: Sequence[Callable[[Subject, str], Iterable[Finding]]] = ()
            if path.startswith(f"{places.TOP}/") and path.endswith(".py"):
                checks = _PYTHON_CHANGE_CHECKS
            elif path.startswith(f"{places.TOP}/") and path.endswith(".cc") and not is_test(path):
                checks = _CPP_CHANGE_CHECKS
            for check in checks:
                for finding in self._attempt(check, path):
                    # A script or template that does not parse is no concern of these checks.
                    if finding.code not in ("syntax", "unknown-layout"):
                        self.result.add([finding])

    def _changed_rules(self, subject: Subject, path: str) -> Iterator[Finding]:
        try:
            rules = [
                rule for rule, _ in changed_rules(Packages(subject.base), subject.packages, path)
            ]
        except Misfit:  # the old file could not be read
            rules = list(subject.packages.rules(posixpath.dirname(path)).values())
        return (finding for rule in rules for finding in self.rule(rule))


def _gradients(subject: Subject, path: str) -> Iterator[Finding]:
    for op, function in subject.module(path).gradients.items():
        if op.encode() not in contents(subject.base, path):
            for finding in native.unknown_op(subject, op, path, function.lineno, "a gradient"):
                # It may be meant for gradient_override_map.
                yield replace(finding, severity=WARNING)


def _exports(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    exports = public_names.of_op(subject, op)
    yield from public_names.exported_once(subject, exports)
    yield from public_names.listed(subject, exports)


def _added_exports(subject: Subject) -> Iterator[Finding]:
    exports = public_names.added(subject)
    yield from public_names.exported_once(subject, exports)
    yield from public_names.listed(
        subject, [(path, export) for path, export in exports if path.endswith(".py")]
    )


def _rules_of(packages: Packages, op: Anatomy) -> Iterator[Rule]:
    yield from filter(None, (op.generated, *map(packages.compiler_of, op.files)))
    yield places.all_ops(packages)
    yield from [places.all_kernels(packages)] if op.kernels else []
    yield from [places.all_xla_kernels(packages)] if op.xla_kernels else []
    yield from [places.compiler_of(packages, places.STANDARD_OPS_PY)] if op.wrappers else []
    yield from [places.compiler_of(packages, places.GRADIENTS_PY)] if op.gradients else []


@progress.step("checking the ops")
def check_ops(subject: Subject, names: Iterable[str]) -> Result:
    """Ops as they stand."""
    checker = Checker(subject)
    for name in dict.fromkeys(names):
        if not checker.op(name):
            others = [other for other in subject.index.op_names if other != name]
            raise Refused(
                f"nothing in this tree registers the op {name}{did_you_mean(name, others)}"
            )
    return checker.result


def touched_ops(subject: Subject) -> dict[str, bool]:
    """The ops that the changes add or alter, and whether each is new."""
    ops: dict[str, bool] = {}
    for path in subject.differing:
        has_registrations = any(
            cpp.may_register(contents(side, path)) for side in (subject.base, subject.tree)
        )
        if path.endswith(".cc") and not is_test(path) and has_registrations:
            old, new = cpp.code(contents(subject.base, path)), cpp.code(subject.read(path))
            ops |= {
                op.name: all(op.name != other.name for other in old.ops)
                for op in new.ops
                if op not in old.ops
            }
            ops = {kernel.op: False for kernel in {*new.kernels} ^ {*old.kernels}} | ops
        elif name := api_defs.op_of(path):
            ops.setdefault(name, False)
    return ops


@progress.step("checking the changes")
def check_changes(subject: Subject, named: Iterable[str] = (), as_gate: bool = False) -> Result:
    """What the changes bring in. A finding that the base has too is not theirs.

    A gate before other work leaves out the files that could only give warnings.
    """
    ops = dict.fromkeys(named, False) | touched_ops(subject)
    checker = Checker(subject)
    for name, is_new in sorted(ops.items()):
        checker.op(name, is_new)
    checker.changes([path for path in subject.changed if ops or not as_gate or _is_certain(path)])
    checker.gains_and_losses()
    result = checker.result
    if result.findings:
        earlier = _in_base(subject, result, [name for name, is_new in ops.items() if not is_new])
        result.keep(lambda finding, _: (finding.code, finding.file, finding.cause) not in earlier)
    if not ops:  # ordinary patches bring scripts, templates and files that are built in other ways
        found = list(result.findings)
        result.findings.clear()
        result.add(
            f if _is_certain(f.file) or f.code in SELF_CONTAINED else replace(f, severity=WARNING)
            for f in found
        )
    return result


def _is_certain(path: str) -> bool:
    return posixpath.basename(path) in BUILD_NAMES or path.startswith(places.USER_OPS)


def _in_base(subject: Subject, result: Result, old_ops: Sequence[str]) -> set[tuple[str, str, str]]:
    checker = Checker(Subject(subject.base, subject.base, ()))
    for name in {name for names in result.findings.values() for name in names} & {*old_ops}:
        if checker.subject.index.definitions(name):
            checker.op(name)
    for finding in (finding for finding in result.findings if subject.base.read(finding.file)):
        checker.result.add(checker.file(finding.file))
        if finding.code in ("unknown-label", "not-visible", "not-loaded", "wrong-attribute"):
            checker.result.add(checker.rule_at(finding, subject))
    return {(finding.code, finding.file, finding.cause) for finding in checker.result.findings}
