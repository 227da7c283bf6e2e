"""The result of a build or a test run."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

PASSED, FAILED, SKIPPED, BUILT, NOT_RUN = "passed", "failed", "skipped", "built", "not-run"
ANALYSED = "analysed"  # Bazel was told to stop before it built anything
ALL_SKIPPED = "it skipped every case"
EXIT_STATUS = {PASSED: 0, BUILT: 0, ANALYSED: 0, FAILED: 1, NOT_RUN: 3}
TAIL_LINES = 25


@dataclass(frozen=True)
class Case:
    name: str
    result: str  # passed, failed or skipped
    seconds: float = 0.0
    message: str = ""
    is_unfinished: bool = False  # the test ended during it, which is a failure


@dataclass
class Outcome:
    label: str
    is_test: bool
    result: str = NOT_RUN  # passed, failed, built, analysed or not-run
    cause: str = ""
    cached: bool = False
    seconds: float = 0.0
    cases: list[Case] = field(default_factory=list)
    log: str | None = None
    log_tail: str = ""
    is_required: bool = False  # if it is not run, then the whole run counts as not run

    def judge_by_cases(self) -> None:
        """For a test that exited with 0, which alone proves nothing."""
        results = {case.result for case in self.cases}
        if any(case.is_unfinished for case in self.cases):
            self.result, self.cause = FAILED, "it exited with 0 before all its cases had run"
        elif FAILED in results:
            self.result, self.cause = FAILED, "a case failed, although the test exited with 0"
        elif PASSED not in results:
            self.result = FAILED
            self.cause = ALL_SKIPPED if results else "it ran no case; does it call test.main()?"
        else:
            self.result, self.cause, self.log_tail = PASSED, "", ""


@dataclass
class Report:
    command: str  # build or test
    targets: list[Outcome]
    problems: list[str] = field(default_factory=list)  # failures that belong to no one target
    not_covered: list[str] = field(default_factory=list)
    wheel: str | None = None  # the version that stood in for the rest of TensorFlow
    public_names: list[str] = field(default_factory=list)  # seen in the generated API
    sets: dict[str, str] = field(
        default_factory=dict
    )  # of `try`: those asked for; why no test passed, or nothing
    actions: dict[str, int] = field(
        default_factory=dict
    )  # Bazel's commands, by where they ran or were found
    warnings: list[str] = field(default_factory=list)  # the compiler's, about the sets' own code
    # Code that the sets change and the run did not build, as where it had the wheel's version.
    missing_changes: list[str] = field(default_factory=list)

    @property
    def result(self) -> str:
        results = {outcome.result for outcome in self.targets}
        if self.problems or FAILED in results:
            return FAILED
        if any(outcome.is_required and outcome.result == NOT_RUN for outcome in self.targets):
            return NOT_RUN
        if ANALYSED in results:
            return ANALYSED
        if self.sets and all(self.sets.values()):
            return NOT_RUN  # the tests that passed are those of required sets
        return PASSED if (PASSED if self.command == "test" else BUILT) in results else NOT_RUN

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.result]

    def as_document(self) -> dict[str, Any]:
        return {"result": self.result, **asdict(self)}


def overall(results: Iterable[str]) -> str:
    """Of several runs that were each asked for."""
    found = set(results)
    return FAILED if FAILED in found else found.pop() if len(found) == 1 else NOT_RUN


def why_untested(tests: Sequence[Outcome]) -> str:
    """Nothing, if one of a set's own tests passed."""
    if any(test.result == PASSED for test in tests):
        return ""
    return (
        (tests[0].cause or "its tests failed") if tests else "it has no test that can run this way"
    )


def first_errors(log: str) -> str:
    """A compiler's first error is the one that matters."""
    lines = log.splitlines()
    first = next((at for at, line in enumerate(lines) if "error" in line), 0)
    # A template's error can lie in TensorFlow's headers; the lines before it lead there from the user's file.
    while first and any(
        word in lines[first - 1] for word in ("included from", "required from", "In instantiation")
    ):
        first -= 1
    return "\n".join(lines[first : first + 2 * TAIL_LINES])
