"""The report of a build or a test run: its targets, their cases, and the verdict on them.

A run counts as passed only on evidence. A test that merely exits with 0 has not passed, and a run
in which nothing passed is "not run".
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from tfpatch.plan.swap.proof import FileCoverage, deciding_files


class Command(StrEnum):
    """What a run was asked to do. The values are also Bazel's verbs."""

    BUILD = "build"
    TEST = "test"


class Result(StrEnum):
    """The verdict on a target, or on a whole run."""

    PASSED = "passed"
    BUILT = "built"
    ANALYSED = "analysed"  # Bazel was told to stop before it built anything
    FAILED = "failed"
    NOT_RUN = "not-run"

    @property
    def words(self) -> str:
        """The result as a sentence spells it, such as "not run"."""
        return self.value.replace("-", " ")

    @property
    def exit_status(self) -> int:
        """The status with which the command line ends on this result."""
        if self is Result.FAILED:
            return 1
        if self is Result.NOT_RUN:
            return 3
        return 0


class CaseVerdict(StrEnum):
    """The verdict on one case of a test."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True, kw_only=True)
class Case:
    """One case of a test, such as a method of a Python test class."""

    name: str
    result: CaseVerdict
    seconds: float = 0.0
    message: str = ""
    skip_reason: str = ""
    needs_gpu: bool = False  # it counts as skipped, since the run had none
    is_unfinished: bool = False  # the test ended during this case, which is a failure
    # With `--baseline`: how the case went without the change, if it ran there.
    baseline: CaseVerdict | None = None
    baseline_message: str = ""  # why it failed there, such as "a crash (SIGABRT: Aborted)"
    baseline_crashed: bool = False  # it failed there by a crash, which a timeout is not
    # It fails with and without the change, which did not touch it. That fails no test.
    is_excused: bool = False


@dataclass(kw_only=True)
class TargetReport:
    """What became of one target. For `try`, a target is a source file or a test file."""

    label: str
    is_test: bool
    result: Result = Result.NOT_RUN
    cause: str = ""  # why it has that result, where the result alone does not say
    cached: bool = False
    seconds: float = 0.0
    cases: list[Case] = field(default_factory=list)
    log: str | None = None  # the path of the whole log
    log_tail: str = ""  # the part of the log that explains a failure
    is_required: bool = False  # if it is not run, then the whole run counts as not run
    # The change adds or edits cases in this test, and all of those were skipped or could not run.
    lacks_own_cases: bool = False

    @property
    def skipped_every_case(self) -> bool:
        """Whether the test reported cases, and ran none of them."""
        return {case.result for case in self.cases} == {CaseVerdict.SKIPPED}

    def has_case(self, result: CaseVerdict) -> bool:
        """Return whether any case that counts has this result."""
        return any(case.result is result and not case.is_excused for case in self.cases)

    def fail(self, cause: str) -> None:
        """Record that the target failed, and why."""
        self.result = Result.FAILED
        self.cause = cause

    def judge_by_cases(self) -> None:
        """Set the result of a test that exited with 0, which alone proves nothing."""
        if any(case.is_unfinished and not case.is_excused for case in self.cases):
            self.fail("it exited with 0 before all its cases had run")
        elif self.has_case(CaseVerdict.FAILED):
            self.fail("a case failed, although the test exited with 0")
        elif self.skipped_every_case:
            self.fail("it skipped every case")
        elif not self.cases:
            self.fail("it ran no case; does it call test.main()?")
        else:
            self.result = Result.PASSED
            self.cause = ""
            self.log_tail = ""


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One figure that a benchmark reported. It may leave out either number."""

    file: str
    name: str
    iterations: int | None
    seconds: float | None  # its wall time, which by TensorFlow's custom is for one iteration


@dataclass(kw_only=True)
class RunReport:
    """All that one build or test run found. The run's steps add to it as they go."""

    command: Command
    targets: list[TargetReport] = field(default_factory=list)
    # Failures that belong to no one target.
    problems: list[str] = field(default_factory=list)
    # What the run says nothing about, each with the reason.
    not_covered: list[str] = field(default_factory=list)
    # The version of the wheel that stood in for the rest of TensorFlow.
    wheel: str | None = None
    # The sets' new names that were seen in the generated API.
    public_names: list[str] = field(default_factory=list)
    # The sets that `try` was asked for, each with the answer of `why_untested`.
    sets: dict[str, str | None] = field(default_factory=dict)
    # How many of Bazel's actions ran or were found in each place, such as "disk cache hit".
    actions: dict[str, int] = field(default_factory=dict)
    # The compiler's warnings about the sets' own code.
    warnings: list[str] = field(default_factory=list)
    # Code that the sets change and the run did not build, as where it had the wheel's version.
    missing_changes: list[str] = field(default_factory=list)

    # What the sets' benchmarks reported, where they were asked for.
    benchmarks: list[Measurement] = field(default_factory=list)

    # The remaining fields are for a run that swaps changed files into the wheel.
    # Each changed file that could not be swapped in, with the reason. Such a run never passes.
    refusals: dict[str, str] = field(default_factory=dict)
    # One for each changed file of code that was swapped in.
    coverage: list[FileCoverage] = field(default_factory=list)
    # What stood for "without the change", such as "the stock wheel". None without `--baseline`.
    baseline: str | None = None
    # How the run differs from a full build, such as that oneDNN was off.
    notes: list[str] = field(default_factory=list)

    @property
    def is_swap(self) -> bool:
        """Whether changed files took the place of the wheel's, or were refused for that."""
        return bool(self.coverage or self.refusals)

    @property
    def lacks_proof(self) -> bool:
        """Whether files were swapped in, and none of their changed lines ran."""
        return bool(self.coverage) and not any(file.ran for file in deciding_files(self.coverage))

    @property
    def tests(self) -> list[TargetReport]:
        """The targets that are tests."""
        return [target for target in self.targets if target.is_test]

    @property
    def untested_sets(self) -> dict[str, str]:
        """The sets that were asked for and of which no test passed, each with the reason."""
        return {name: reason for name, reason in self.sets.items() if reason is not None}

    @property
    def result(self) -> Result:
        """The verdict on the whole run."""
        results = {target.result for target in self.targets}
        if self.problems or Result.FAILED in results:
            return Result.FAILED
        for target in self.targets:
            if target.is_required and target.result is Result.NOT_RUN:
                return Result.NOT_RUN
        if self.refusals or self.lacks_proof:
            return Result.NOT_RUN
        if Result.ANALYSED in results:
            return Result.ANALYSED
        if self.sets and len(self.untested_sets) == len(self.sets):
            # Any test that passed belongs to a set that was only required.
            return Result.NOT_RUN

        # A library that built is no evidence for a test run.
        evidence = Result.PASSED if self.command == Command.TEST else Result.BUILT
        if evidence in results:
            return Result.PASSED
        return Result.NOT_RUN

    @property
    def exit_status(self) -> int:
        """The status with which the command line ends after this run."""
        return self.result.exit_status


def overall(results: Iterable[Result]) -> Result:
    """Combine the results of several runs that were each asked for.

    One failure fails the whole. Otherwise the runs must agree: a pass beside a run that did not
    happen is "not run".
    """
    distinct = set(results)
    if Result.FAILED in distinct:
        return Result.FAILED
    if len(distinct) == 1:
        return distinct.pop()
    return Result.NOT_RUN


def why_untested(tests: Sequence[TargetReport]) -> str | None:
    """Say why none of a set's own tests speaks for it. Return None if one of them passed."""
    if any(test.result is Result.PASSED for test in tests):
        return None
    if not tests:
        return "it has no test that can run this way"
    return tests[0].cause or "its tests failed"
