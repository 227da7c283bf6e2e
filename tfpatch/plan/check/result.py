"""The result of a check."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject

if TYPE_CHECKING:
    from tfpatch.model.ops.anatomy import Anatomy


class CheckResult:
    """What a check looked at, and what it found."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.ops: list[Anatomy] = []  # those that were checked
        self.files: Sequence[str] = ()  # the changed files that were checked
        self.findings: dict[Finding, list[str]] = {}  # each with the ops that it concerns
        self.sets: dict[Finding, list[str]] = {}  # the sets that each finding belongs to
        self.sources: dict[str, str] = {}  # a set's own file, for each copy of one in the tree

    @property
    def errors(self) -> list[Finding]:
        """The findings that fail the check."""
        return [finding for finding in self.findings if finding.severity is Severity.ERROR]

    def add(self, findings: Iterable[Finding], op: str | None = None) -> None:
        """Record findings, and the op whose check gave them, if any."""
        for finding in findings:
            ops = self.findings.setdefault(finding, [])
            if op and op not in ops:
                ops.append(op)

    def merge(self, other: "CheckResult") -> None:
        """Take in the result for further ops of the same subject."""
        self.ops += other.ops
        for finding, ops in other.findings.items():
            self.add([finding])
            for op in ops:
                self.add([finding], op)

    def keep(self, is_wanted: Callable[[Finding, list[str]], bool]) -> None:
        """Drop each finding for which `is_wanted(finding, its ops)` is false."""
        for finding, ops in list(self.findings.items()):
            if not is_wanted(finding, ops):
                del self.findings[finding]

    def ignore(self, codes: Collection[str]) -> None:
        """Drop the findings with these codes."""
        self.keep(lambda finding, _: finding.code not in codes)

    def soften(self, *, unless: Callable[[Finding], bool] | None = None) -> None:
        """Turn the errors into warnings, but for those that `unless` accepts."""
        findings = {}
        for finding, ops in self.findings.items():
            if not unless or not unless(finding):
                finding = replace(finding, severity=Severity.WARNING)
            findings[finding] = ops
        self.findings = findings
