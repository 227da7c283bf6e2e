"""The result of a check."""

import difflib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject

if TYPE_CHECKING:
    from tfpatch.model.ops.anatomy import Anatomy


class OwnFile(NamedTuple):
    """A file of a set, as its author has it. An adopted one is rewritten for the tree."""

    path: str
    data: bytes


class CheckResult:
    """What a check looked at, and what it found."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.ops: list[Anatomy] = []  # those that were checked
        self.files: Sequence[str] = ()  # the changed files that were checked
        self.findings: dict[Finding, list[str]] = {}  # each with the ops that it concerns
        self.sets: dict[Finding, list[str]] = {}  # the sets that each finding belongs to
        self.sources: dict[str, OwnFile] = {}  # a set's own file, for each copy of one in the tree

    def own_place(self, finding: Finding) -> tuple[str, int] | None:
        """Return a finding's file and line in its set, if the tree's file is a copy from there."""
        own = self.sources.get(finding.file)
        if not own:
            return None
        copy = self.subject.read(finding.file)
        return own.path, _line_before_rewriting(finding.line, old=own.data, new=copy)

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


def _line_before_rewriting(line: int, *, old: bytes, new: bytes) -> int:
    """Return the line of `old` that became this line of `new`, or else the nearest above it."""
    if old == new:
        return line
    matcher = difflib.SequenceMatcher(a=old.splitlines(), b=new.splitlines(), autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if new_start < line <= new_end:
            return max(min(old_start + line - new_start, old_end), 1)
    return line
