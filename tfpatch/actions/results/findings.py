"""What a check found."""

from dataclasses import dataclass
from enum import StrEnum

from tfpatch.actions.results.verdict import Verdict


class Severity(StrEnum):
    """How much a finding weighs. Only an error fails the check."""

    ERROR = "error"
    WARNING = "warning"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One mistake, with its place and its remedy."""

    code: str  # docs/check.md explains each
    severity: Severity
    file: str  # from the tree's root; or a set's manifest, where the set does not fit
    line: int  # from 1
    cause: str
    fix: str
    source: str | None  # the set's own file, where `file` is a copy of that
    source_line: int | None = None  # in `source`; an adopted module's lines move in the tree
    ops: tuple[str, ...]
    sets: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """The result of a check. It is true only if the check passed."""

    result: Verdict  # PASSED, FAILED, or NOT_RUN if there was nothing to check
    findings: tuple[Finding, ...]  # errors first
    ops: tuple[str, ...]  # the names of those that were checked
    files: tuple[str, ...]  # the changed files that were checked

    def __bool__(self) -> bool:
        return self.result is Verdict.PASSED
