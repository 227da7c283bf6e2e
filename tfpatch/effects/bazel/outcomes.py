"""Judging each target of a build or a test by Bazel's events.

Bazel's own "PASSED" means only that a test exited with 0. Here a test passes if its report of
cases says so too.
"""

from collections.abc import Callable, Mapping, Sequence

from tfpatch.effects.bazel import failures
from tfpatch.effects.bazel.events import Event, Events, local_path, read_text
from tfpatch.effects.results import junit, logs
from tfpatch.effects.results.report import (
    Case,
    CaseVerdict,
    Command,
    Result,
    RunReport,
    TargetReport,
)
from tfpatch.ground.text.starlark.labels import Label

# Bazel's exit statuses for a failed build and for a failed test.
_FAILURE_STATUSES = (1, 3)
_MOST_ERRORS = 10
_FILTERED_OUT = "Bazel's filters left it out"
# Bazel writes a report with these words itself, for a test that wrote none.
_STAND_IN_REPORT = "Generated test.log"
_SEVERITY = {CaseVerdict.SKIPPED: 0, CaseVerdict.PASSED: 1, CaseVerdict.FAILED: 2}


def report_of(
    events: Events,
    targets: Mapping[Label, bool],
    command: Command,
    *,
    is_own: Callable[[Label], bool] = lambda label: True,
) -> RunReport:
    """Report on the targets, and on any other that Bazel built. `targets` tells which are tests.

    `is_own` tells a set's own test, which fails if it runs no case. One of TensorFlow's is then
    only "not run", since many are for a GPU and some are benchmarks.
    """
    judge = _Judge(events, command, is_own)
    suites = events.test_suites()

    report = RunReport(command=command, actions=events.action_counts())
    for label in dict.fromkeys([*targets, *judge.attempts, *judge.configured]):
        if label in suites:
            continue  # its tests are reported instead
        is_test = targets.get(label, False) or bool(judge.attempts[label])
        report.targets.append(judge.report_on(label, is_test=is_test))

    # If Bazel failed, so must the run, even where no target takes the blame.
    if events.status in _FAILURE_STATUSES and report.result is not Result.FAILED:
        headline = f"Bazel failed with status {events.status}"
        report.problems.append(failures.with_hint([headline, *judge.errors[:_MOST_ERRORS]]))
    return report


class _Judge:
    """One command's events, sorted by target, and the rules for reading them."""

    def __init__(self, events: Events, command: Command, is_own: Callable[[Label], bool]) -> None:
        self._events = events
        self._command = command
        self._is_own = is_own
        self._completed = events.by_label("targetCompleted")
        self._summaries = events.by_label("testSummary")
        self._has_chosen_targets = any("expanded" in event for event in events.of_kind("pattern"))
        self.configured = events.by_label("targetConfigured")
        # A test has one of these for each shard, repetition and retry.
        self.attempts = events.by_label("testResult")
        self.errors = events.errors()

    def report_on(self, label: Label, *, is_test: bool) -> TargetReport:
        """Judge one target."""
        target = TargetReport(label=str(label), is_test=is_test)
        # An attempt that was announced and then aborted has no payload.
        attempts = [event for event in self.attempts[label] if "testResult" in event]
        if attempts:
            self._judge_test(target, label, attempts)
        else:
            self._judge_build(target, label)
        return target

    def _judge_build(self, target: TargetReport, label: Label) -> None:
        """Judge a target that did not run as a test."""
        endings = [*self._refusals_of(label), *self.configured[label], *self._completed[label]]
        abort_reasons = [event.get("aborted", {}).get("reason", "") for event in endings]
        completions = [event["completed"] for event in endings if "completed" in event]
        is_built = any(completion.get("success") for completion in completions)
        # A target with no events was filtered out, unless Bazel never got to choose any.
        was_wanted = bool(endings) or not self._has_chosen_targets

        if is_built and (self._command == Command.BUILD or not target.is_test):
            target.result = Result.BUILT
        elif is_built:
            target.cause = _FILTERED_OUT
        elif completions or any("FAILURE" in reason for reason in abort_reasons):
            target.fail("it did not build")
            target.log_tail = failures.explain(
                label, endings=endings, events=self._events, errors=self.errors
            )
        elif "NO_BUILD" in abort_reasons:
            target.result = Result.ANALYSED
        elif was_wanted and self._events.status in _FAILURE_STATUSES:
            target.cause = "Bazel stopped before it got there"
        else:
            target.cause = _FILTERED_OUT

    def _refusals_of(self, label: Label) -> list[Event]:
        """Find the events in which Bazel says that the label names no target that it can load."""
        refusals = []
        for event in self._events.of_kind("pattern"):
            is_about_label = event["id"]["pattern"].get("pattern") == [str(label)]
            if is_about_label and "aborted" in event and not event.get("children"):
                refusals.append(event)
        return refusals

    def _judge_test(self, target: TargetReport, label: Label, attempts: list[Event]) -> None:
        """Judge a test that ran, or whose result came from a cache."""
        results = [event["testResult"] for event in attempts]
        target.cached = all(_is_cached(result) for result in results)
        target.seconds = sum(_milliseconds(result) for result in results) / 1000

        final_results = _final_results(attempts)
        telling_result = _most_telling(final_results)
        _attach_log(target, telling_result)

        xml_reports = [read_text(_output(result, "test.xml")) for result in final_results]
        own_reports = [xml for xml in xml_reports if xml and _STAND_IN_REPORT not in xml]
        target.cases = _distinct_cases(own_reports)

        status = self._overall_status(label, default=telling_result.get("status", "NO_STATUS"))
        if status == "FAILED":
            target.fail("")  # its cases and its log say why
            return
        if status not in ("PASSED", "FLAKY"):
            target.fail(status.lower().replace("_", " "))  # such as "timeout"
            return
        if None in xml_reports and not target.has_case(CaseVerdict.FAILED):
            target.cause = "it exited with 0, but its report of cases was not downloaded"
            target.log_tail = ""
            return

        if not own_reports and not self._is_python(label):
            # A script or a plain program has no framework: its exit status is its report.
            target.cases = [Case(name=target.label, result=CaseVerdict.PASSED)]
        target.judge_by_cases()

        ran_no_case = not target.cases or target.skipped_every_case
        if ran_no_case and not self._is_own(label):
            target.result = Result.NOT_RUN
            target.log_tail = ""
        if status == "FLAKY" and target.result is Result.PASSED:
            target.cause = "flaky"

    def _overall_status(self, label: Label, *, default: str) -> str:
        """Return Bazel's verdict on all of a test's attempts, if it gave one."""
        status = default
        for event in self._summaries[label]:
            status = event.get("testSummary", {}).get("overallStatus", status)
        return status

    def _is_python(self, label: Label) -> bool:
        for event in self.configured[label]:
            rule_kind = event.get("configured", {}).get("targetKind", "")
            if "py_" in rule_kind:
                return True
        return False


# In these functions, a `result` is the payload of a testResult event.


def _is_cached(result: Event) -> bool:
    is_cached_remotely = result.get("executionInfo", {}).get("cachedRemotely")
    return bool(result.get("cachedLocally") or is_cached_remotely)


def _milliseconds(result: Event) -> int:
    return int(result.get("testAttemptDurationMillis", 0))


def _final_results(attempts: Sequence[Event]) -> list[Event]:
    """Return the result of each shard's last attempt, since that is the one that Bazel goes by."""
    results = {}
    for event in sorted(attempts, key=_attempt_number):
        event_id = event["id"]["testResult"]
        results[event_id.get("run"), event_id.get("shard")] = event["testResult"]
    return list(results.values())


def _attempt_number(event: Event) -> int:
    return int(event["id"]["testResult"].get("attempt", 0))


def _most_telling(results: Sequence[Event]) -> Event:
    """Return the first result that is not a pass, or else the first."""
    for result in results:
        if result.get("status") != "PASSED":
            return result
    return results[0]


def _distinct_cases(xml_reports: Sequence[str]) -> list[Case]:
    """Read the reports' cases. One that `--runs_per_test` repeated has its worst result."""
    worst: dict[str, Case] = {}
    for xml in xml_reports:
        for case in junit.read(xml):
            earlier = worst.get(case.name)
            if not earlier or _SEVERITY[case.result] > _SEVERITY[earlier.result]:
                worst[case.name] = case
    return list(worst.values())


def _output(result: Event, name: str) -> Event:
    """Return the entry for one of a test's files, or an empty one."""
    for file in result.get("testActionOutput", ()):
        if file["name"] == name:
            return dict(file)
    return {}


def _attach_log(target: TargetReport, result: Event) -> None:
    log = _output(result, "test.log")
    path = local_path(log)
    if path:
        target.log = str(path)
    target.log_tail = logs.tail(read_text(log) or "")
