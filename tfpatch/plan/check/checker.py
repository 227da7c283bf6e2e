"""Runs checks on ops, files and rules, and collects their findings in a result.

`op_checks` is imported only where it is used. It loads the wiring rules and the whole model of ops,
which would slow down the check of a plain patch, and most of those need none of it.
"""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import places
from tfpatch.model.layout.packages import Rule, changed_rules
from tfpatch.model.ops import roles
from tfpatch.plan.check import build_files, hidden_names, loading, old_graphs, twice
from tfpatch.plan.check.result import CheckResult
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject, Unreadable

Check = Callable[..., Iterable[Finding]]  # its first argument is the subject

# These compare a file with what it was, and hold whether or not an op is touched.
_CPP_CHANGE_CHECKS = (twice.kernels_in_file, twice.native_gradients_in_file, old_graphs.in_file)
_PYTHON_CHANGE_CHECKS = (
    twice.gradients_in_file,
    loading.imports_exist,
    loading.libraries_are_built,
    hidden_names.in_module,
)


class Checker:
    """Checks one subject. Each check runs once, however many ops share its file or rule."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.result = CheckResult(subject)
        self._done: dict[tuple[Check, object], list[Finding]] = {}
        self._findings_by_file: dict[str, list[Finding]] = {}

    # These add to the result.

    def check_op(self, name: str, *, is_new: bool = False) -> bool:
        """Check an op with its files and rules. Returns False if nothing registers it."""
        earlier_count = len(self.result.ops)
        findings = self._attempt(self._in_op, name, is_new)
        self.result.add(findings, op=name)
        # A file that does not parse may hide the op, and then that finding is the answer.
        return bool(findings) or len(self.result.ops) > earlier_count

    def check_files(self, paths: Sequence[str]) -> None:
        """Check changed files, and the rules that they add or edit."""
        self.result.files = paths
        for path in paths:
            self.result.add(self.in_file(path))
            self.result.add(self._attempt(self._in_changed_rules, path))

    def check_added_names(self) -> None:
        """Check the public names that the changes add, whether or not they are an op's."""
        from tfpatch.plan.check import op_checks

        for check in op_checks.OF_CHANGES:
            self.result.add(self._attempt(check))

    def check_gains_and_losses(self) -> None:
        """Compare each source file with what it was."""
        for path in self.subject.differing:
            for check in _change_checks(path):
                for finding in self._attempt(check, path):
                    # A script or template that does not parse is no concern of these checks.
                    if finding.code not in ("syntax", "unknown-layout"):
                        self.result.add([finding])

    def check_porting(self) -> None:
        """Look in the release's headers and modules for what the changed files use."""
        from tfpatch.plan.check.porting import files, old_python

        for path in self.subject.changed:
            if not path.startswith(f"{places.TOP}/"):
                continue
            findings = self._attempt(files.check, path)
            self.result.add(finding for finding in findings if finding.code != "syntax")
            respellings = list(filter(old_python.is_about_syntax, findings))
            if respellings:  # these say more than the parser's first complaint
                self._drop_syntax_errors(path)
                self.result.add(respellings)
                self.result.add(old_python.other_syntax_errors(self.subject, path))

    def _drop_syntax_errors(self, path: str) -> None:
        self.result.keep(lambda finding, _: (finding.code, finding.file) != ("syntax", path))

    # These only return findings.

    def in_file(self, path: str) -> list[Finding]:
        """Return the findings in one file."""
        if path not in self._findings_by_file:
            self._findings_by_file[path] = self._run_file_checks(path)
        return self._findings_by_file[path].copy()

    def _run_file_checks(self, path: str) -> list[Finding]:
        checks: list[Check] = [build_files.line_ends]
        if roles.is_build_file(path):
            checks.append(build_files.whole_file)
        else:
            from tfpatch.plan.check import op_checks

            checks += op_checks.of_file(self.subject, path)

        findings = []
        for check in checks:
            findings += self._once(check, path)
        return findings

    def in_same_rule(self, finding: Finding, other: Subject) -> list[Finding]:
        """Return the findings in this tree's version of the rule where another tree has one."""
        return self._attempt(self._in_same_rule, finding, other)

    def _in_same_rule(
        self, subject: Subject, finding: Finding, other: Subject
    ) -> Iterator[Finding]:
        place = other.packages.label_of(finding.file)
        for other_rule in other.packages.rules(place.package, place.repository).values():
            if build_files.has_line(other_rule, finding.line):
                rule = subject.packages.rule(other_rule.label)
                if rule:
                    yield from self._in_rule(rule)

    def _in_op(self, subject: Subject, name: str, is_new: bool) -> Iterator[Finding]:
        from tfpatch.plan.check import op_checks

        op = subject.index.anatomy(name, is_new)
        if not op:
            return
        self.result.ops.append(op)

        for check in op_checks.OF_OP:
            yield from self._attempt(check, op)
        for path in op.files:
            for finding in self.in_file(path):
                if finding.about in ("", name):
                    yield finding
        for rule in op_checks.rules_of(subject, op):
            yield from self._in_rule(rule)

    def _in_changed_rules(self, subject: Subject, path: str) -> Iterator[Finding]:
        try:
            changes = changed_rules(subject.base_packages, subject.packages, path)
            rules = [rule for rule, _ in changes]
        except Misfit:  # the old file does not parse, so any rule may be new
            rules = list(subject.packages.rules(posixpath.dirname(path)).values())
        for rule in rules:
            yield from self._in_rule(rule)

    def _in_rule(self, rule: Rule) -> list[Finding]:
        key = (build_files.one_rule, rule.label)
        if key not in self._done:
            self._done[key] = self._attempt(build_files.one_rule, rule)
        return self._once(build_files.whole_file, rule.build_path) + self._done[key]

    def _once(self, check: Check, path: str) -> list[Finding]:
        if (check, path) not in self._done:
            self._done[check, path] = self._attempt(check, path)
        return self._done[check, path]

    def _attempt(self, check: Check, *arguments: Any) -> list[Finding]:
        """Run one check. What stops it becomes a finding too, so that it never passes silently."""
        findings = []
        try:
            for finding in check(self.subject, *arguments):
                findings.append(finding)
        except Unreadable as error:
            findings.append(error.finding)
        except Misfit as error:
            findings.append(_unknown_layout(error))
        return findings


def _unknown_layout(error: Misfit) -> Finding:
    return Finding(
        code="unknown-layout",
        file=places.CORE_BUILD,
        line=1,
        cause=error.message,
        fix="Only a build can check this part.",
        severity=Severity.WARNING,
    )


def _change_checks(path: str) -> Sequence[Check]:
    if not path.startswith(f"{places.TOP}/"):
        return ()
    if roles.is_python(path):
        return _PYTHON_CHANGE_CHECKS
    if roles.is_cpp_source(path) and not roles.is_test_code(path):
        return _CPP_CHANGE_CHECKS
    return ()
