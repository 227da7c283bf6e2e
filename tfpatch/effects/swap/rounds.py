"""Running chosen tests on the changed side and on any baseline, and judging them."""

import signal
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from tfpatch.effects.results.report import Case, CaseVerdict, Result, TargetReport
from tfpatch.effects.swap.sides import Attempt, Side
from tfpatch.model.ops import roles
from tfpatch.plan.swap.choices import ChosenTest
from tfpatch.plan.swap.expressions import Expression


@dataclass(kw_only=True)
class _FileRun:
    """All that one test file has done so far."""

    attempts: list[Attempt] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)  # with their baselines
    # The attempts that failed outside of any case, as on import, and that count.
    faults: list[Attempt] = field(default_factory=list)
    obstacle: str = ""


class Rounds:
    """The tests of one run. No case runs twice, however many rounds choose it."""

    def __init__(self, side: Side, *, baseline: Side | None, expression: Expression | None) -> None:
        self._side = side
        self._baseline = baseline
        self._expression = expression
        self._files: dict[str, _FileRun] = {}

    def run(self, tests: Sequence[ChosenTest], *, are_own: bool) -> None:
        """Run these tests. What the change adds or edits, its `own`, is never excused."""
        if self._side.builder.description.swap.only_registers:
            tests = [test for test in tests if roles.is_python(test.path)]
        done = {test.path: self._names_done(test.path) for test in tests}
        # With a baseline, a crash may be excused, so the cases after it still matter.
        attempts = self._attempts(self._side, tests, done, past_crashes=bool(self._baseline))
        old_attempts: Mapping[str, list[Attempt]] = defaultdict(list)
        if self._baseline:
            started = [test for test in tests if _has_started(attempts[test.path])]
            old_attempts = self._attempts(self._baseline, started, done, past_crashes=True)

        for test in tests:
            file = self._files.setdefault(test.path, _FileRun())
            _record(file, attempts[test.path], old_attempts[test.path], are_own=are_own)

    def _names_done(self, path: str) -> set[str]:
        if path not in self._files:
            return set()
        return {case.name for case in self._files[path].cases}

    def _attempts(
        self,
        side: Side,
        tests: Sequence[ChosenTest],
        done: Mapping[str, Set[str]],
        *,
        past_crashes: bool,
    ) -> dict[str, list[Attempt]]:
        """Run the tests on one side. `past_crashes` starts a file again after a case ends it."""
        names_done = {path: set(names) for path, names in done.items()}
        attempts: dict[str, list[Attempt]] = defaultdict(list)
        while tests:
            unfinished = []
            outcomes = side.attempt(tests, expression=self._expression, done=names_done)
            for test, attempt in zip(tests, outcomes, strict=True):
                attempts[test.path].append(attempt)
                ending_names = {case.name for case in attempt.cases if case.is_unfinished}
                if past_crashes and ending_names - names_done[test.path] - {_NO_CASE}:
                    unfinished.append(test)
                names_done[test.path].update(case.name for case in attempt.cases)
            tests = unfinished
        return attempts

    def targets(self) -> list[TargetReport]:
        """Judge each file. One in which `-k` left no case is no part of the run."""
        targets = []
        for path, file in self._files.items():
            is_empty = not file.cases and not file.faults and not file.obstacle
            if not (is_empty and self._expression):
                targets.append(_judge(path, file))
        return targets


# inside/case_report.py gives this name to the end of a process that was in no case.
_NO_CASE = "(between cases)"


def _has_started(attempts: Sequence[Attempt]) -> bool:
    return any((attempt.cases or attempt.status) and not attempt.obstacle for attempt in attempts)


def _record(
    file: _FileRun, attempts: Sequence[Attempt], old_attempts: Sequence[Attempt], *, are_own: bool
) -> None:
    """Add a round's attempts to a file, and give each case what the baseline says of it."""
    old_cases = {}
    old_crashes = set()
    for attempt in old_attempts:
        for case in attempt.cases:
            old_cases[case.name] = _with_crash(case, attempt)
            if case.is_unfinished and attempt.crash and attempt.status != -signal.SIGALRM:
                old_crashes.add(case.name)
    never_started = bool(old_attempts) and not old_cases and old_attempts[0].status != 0

    file.attempts += attempts
    for attempt in attempts:
        for case in attempt.cases:
            case = _with_crash(case, attempt)
            if never_started:
                case = replace(case, baseline=CaseVerdict.FAILED, baseline_message=_NO_START)
            elif case.name in old_cases:
                case = _compared(case, old_cases[case.name], may_excuse=not are_own)
                case = replace(case, baseline_crashed=case.name in old_crashes)
            file.cases.append(case)

        has_failed_case = any(case.result is CaseVerdict.FAILED for case in attempt.cases)
        if attempt.obstacle:
            file.obstacle = attempt.obstacle
        elif attempt.status and never_started and not are_own and not attempt.cases:
            file.obstacle = "it cannot start, with or without the change"
        elif attempt.status and not has_failed_case:
            file.faults.append(attempt)


_NO_START = "the test could not start"


def _with_crash(case: Case, attempt: Attempt) -> Case:
    if case.is_unfinished and attempt.crash:
        return replace(case, message=attempt.crash)
    return case


def _compared(case: Case, old: Case, *, may_excuse: bool) -> Case:
    fails_either_way = case.result is old.result is CaseVerdict.FAILED
    # A crash where there was a wrong value is the change's doing. One in no case hides the rest.
    is_worse = case.is_unfinished and (not old.is_unfinished or case.name == _NO_CASE)
    return replace(
        case,
        baseline=old.result,
        baseline_message=old.message,
        is_excused=may_excuse and fails_either_way and not is_worse,
    )


def _judge(path: str, file: _FileRun) -> TargetReport:
    target = TargetReport(
        label=path,
        is_test=True,
        cases=file.cases,
        seconds=sum(attempt.seconds for attempt in file.attempts),
        log=file.attempts[-1].log,
    )
    blamed = [case for case in file.cases if case.result is CaseVerdict.FAILED]
    blamed = [case for case in blamed if not case.is_excused]
    if blamed or file.faults:
        _fail(target, file, blamed)
    elif target.has_case(CaseVerdict.PASSED):
        target.result = Result.PASSED
    elif file.obstacle:
        target.cause = file.obstacle
    elif target.skipped_every_case:
        target.cause = "it skipped every case"
    elif file.cases:
        target.cause = "its cases fail without the change too"
    else:
        target.cause = "it ran no case"
    return target


def _fail(target: TargetReport, file: _FileRun, blamed: Sequence[Case]) -> None:
    """Fail a target with the log of the attempt that is to blame."""
    if not blamed:
        attempt = file.faults[0]
        target.fail(attempt.crash or attempt.build_error)
    else:
        case = blamed[0]
        attempt = next(one for one in file.attempts if case.name in {c.name for c in one.cases})
        crashed = [one.name for one in blamed if one.is_unfinished and one.message == attempt.crash]
        target.fail(f"{attempt.crash} in {crashed[0]}" if crashed else "")
    target.log = attempt.log
    target.log_tail = attempt.log_tail
    if blamed and any(case.is_excused for case in file.cases) and not attempt.crash:
        # The log's first failure may be one that is not the change's.
        target.log_tail = f"{blamed[0].name}: {blamed[0].message}"
