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
    ops: tuple[str, ...]
    sets: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ChainLink:
    """One part of an op, such as its kernel, with what ties that part into TensorFlow."""

    role: str
    name: str
    broken_by: tuple[str, ...]  # the codes of its errors
    links: tuple["ChainLink", ...]


@dataclass(frozen=True, kw_only=True)
class CheckedOp:
    """An op that was checked, with its parts from the definition to the tests."""

    name: str
    chain: tuple[ChainLink, ...]


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """The result of a check. It is true only if the check passed."""

    result: Verdict  # PASSED or FAILED
    findings: tuple[Finding, ...]  # errors first
    ops: tuple[CheckedOp, ...]

    def __bool__(self) -> bool:
        return self.result is Verdict.PASSED
