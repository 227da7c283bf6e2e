"""What a run of tests found."""

from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions.results.verdict import Verdict
from tfpatch.ground.system.errors import Problem


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    """One case of a test."""

    name: str
    result: Verdict  # PASSED, FAILED or SKIPPED
    seconds: float
    message: str
    is_unfinished: bool  # the test ended during this case, which is a failure


@dataclass(frozen=True, kw_only=True)
class TargetResult:
    """One Bazel target that was to be built or run."""

    label: str
    is_test: bool
    is_required: bool  # if it is not run, then the whole run counts as not run
    result: Verdict
    cause: str  # why it failed or was not run, where that is known
    cached: bool
    seconds: float
    log: Path | None
    log_tail: str
    cases: tuple[CaseResult, ...]


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """The result of a run of tests. It is true only if it passed, so not if nothing was run."""

    result: Verdict  # PASSED, FAILED, NOT_RUN or ANALYSED
    targets: tuple[TargetResult, ...]
    problems: tuple[Problem, ...]  # failures that belong to no one target
    warnings: tuple[str, ...]  # the compiler's, about the sets' own code
    not_covered: tuple[str, ...]  # what the result does not speak for
    missing_changes: tuple[str, ...]  # code that the sets change and the run did not build
    public_names: tuple[str, ...]  # the sets' names that were seen in TensorFlow's API
    wheel: str | None  # the release that stood in for the rest of TensorFlow

    def __bool__(self) -> bool:
        return self.result is Verdict.PASSED
