"""The result of each target, read from the events of a build or a test."""

from collections.abc import Callable, Mapping, Sequence

from tfpatch.effects.bazel import events as build_events
from tfpatch.effects.bazel import failures
from tfpatch.effects.bazel.events import Event, Events
from tfpatch.effects.results import junit
from tfpatch.effects.results.report import (
    ANALYSED,
    BUILT,
    FAILED,
    NOT_RUN,
    PASSED,
    SKIPPED,
    TAIL_LINES,
    Case,
    Outcome,
    Report,
)
from tfpatch.ground.text.starlark.labels import Label

LEFT_OUT = "Bazel's filters left it out"

_FAILURE_STATUSES = (1, 3)
# Bazel writes this report itself for a test that wrote none.
_STAND_IN_REPORT = "Generated test.log"
_FROM_BEST_TO_WORST = (SKIPPED, PASSED, FAILED)


def report_of(
    events: Events,
    targets: Mapping[Label, bool],
    command: str,
    *,
    is_own: Callable[[Label], bool] = lambda _: True,
) -> Report:
    """Report on the targets, and on any other that Bazel built. `targets` tells which are tests.

    A set's own test fails if it runs no case. One of TensorFlow's is then only "not run", since
    many are for a GPU and some are benchmarks.
    """
    reader = _Reader(events, command, is_own)
    suites = set()
    for event in events.of_kind("pattern"):
        for expansion in event.get("expanded", {}).get("testSuiteExpansions", ()):
            suites.add(Label.parse(expansion["suiteLabel"]))

    report = Report(command, [], actions=events.action_counts())
    for label in dict.fromkeys([*targets, *reader.runs, *reader.configured]):
        if label not in suites:  # a suite's tests are reported instead
            is_test = targets.get(label, False) or bool(reader.runs[label])
            report.targets.append(reader.outcome(label, is_test=is_test))
    if events.status in _FAILURE_STATUSES and report.result != FAILED:
        headline = f"Bazel failed with status {events.status}"
        report.problems.append(failures.with_hint([headline, *reader.errors[:10]]))
    return report


class _Reader:
    def __init__(self, events: Events, command: str, is_own: Callable[[Label], bool]) -> None:
        self._events = events
        self._is_own = is_own
        self._command = command
        self._completed = events.by_label("targetCompleted")
        self._summaries = events.by_label("testSummary")
        self._has_chosen_targets = any("expanded" in event for event in events.of_kind("pattern"))
        self.configured = events.by_label("targetConfigured")
        self.runs = events.by_label("testResult")
        self.errors = events.errors()

    def outcome(self, label: Label, *, is_test: bool) -> Outcome:
        outcome = Outcome(str(label), is_test, cause=LEFT_OUT)
        runs = [event for event in self.runs[label] if "testResult" in event]
        ends = [*self._as_pattern(label), *self.configured[label], *self._completed[label]]
        reasons = [event.get("aborted", {}).get("reason", "") for event in ends]
        if runs:
            self._read_test(outcome, label, runs)
        elif any(event.get("completed", {}).get("success") for event in ends):
            if self._command == "build" or not is_test:
                outcome.result, outcome.cause = BUILT, ""
        elif any("completed" in event for event in ends) or "FAILURE" in " ".join(reasons):
            outcome.result, outcome.cause = FAILED, "it did not build"
            outcome.log_tail = failures.explain(label, ends, self._events, self.errors)
        elif "NO_BUILD" in reasons:
            outcome.result, outcome.cause = ANALYSED, ""
        elif self._events.status in _FAILURE_STATUSES and (ends or not self._has_chosen_targets):
            outcome.cause = "Bazel stopped before it got there"
        return outcome

    def _as_pattern(self, label: Label) -> list[Event]:
        """Find the events in which Bazel says that the label names no target that it can load."""
        return [
            event
            for event in self._events.of_kind("pattern")
            if "aborted" in event
            and not event.get("children")
            and event["id"]["pattern"].get("pattern") == [str(label)]
        ]

    def _read_test(self, outcome: Outcome, label: Label, runs: list[Event]) -> None:
        """Judge a test. `runs` has an event for each shard, run and attempt."""
        results = [event["testResult"] for event in runs]
        outcome.cached = all(map(_is_cached, results))
        milliseconds = [int(result.get("testAttemptDurationMillis", 0)) for result in results]
        outcome.seconds = sum(milliseconds) / 1000

        final_results = _last_attempts(runs)
        failed_results = [result for result in final_results if result.get("status") != "PASSED"]
        status = failed_results[0].get("status", "NO_STATUS") if failed_results else "PASSED"
        for event in self._summaries[label]:
            status = event.get("testSummary", {}).get("overallStatus", status)
        _attach_log(outcome, (failed_results or final_results)[0])

        reports = [build_events.read_text(_file(result, "test.xml")) for result in final_results]
        own_reports = [xml for xml in reports if xml and _STAND_IN_REPORT not in xml]
        outcome.cases = _each_once([case for xml in own_reports for case in junit.read(xml)])

        if status not in ("PASSED", "FLAKY"):
            outcome.result = FAILED
            outcome.cause = "" if status == "FAILED" else status.lower().replace("_", " ")
            return
        if None in reports and all(case.result != FAILED for case in outcome.cases):
            outcome.cause = "it exited with 0, but its report of cases was not downloaded"
            outcome.log_tail = ""
            return
        if not own_reports and not self._is_python(label):
            # A script or a plain program has no framework: its exit status is its report.
            outcome.cases = [Case(outcome.label, PASSED)]
        outcome.judge_by_cases()
        if all(case.result == SKIPPED for case in outcome.cases) and not self._is_own(label):
            outcome.result, outcome.log_tail = NOT_RUN, ""
        if status == "FLAKY" and outcome.result == PASSED:
            outcome.cause = "flaky"

    def _is_python(self, label: Label) -> bool:
        events = self.configured[label]
        return any("py_" in event.get("configured", {}).get("targetKind", "") for event in events)


def _is_cached(result: Event) -> bool:
    return bool(
        result.get("cachedLocally") or result.get("executionInfo", {}).get("cachedRemotely")
    )


def _last_attempts(runs: Sequence[Event]) -> list[Event]:
    """Keep each shard's last attempt, since that is the one that Bazel goes by."""
    last = {}
    for event in sorted(runs, key=lambda event: event["id"]["testResult"].get("attempt", 0)):
        identity = event["id"]["testResult"]
        last[identity.get("run"), identity.get("shard")] = event["testResult"]
    return list(last.values())


def _each_once(cases: Sequence[Case]) -> list[Case]:
    """Keep the worst result of a case that `--runs_per_test` repeated."""
    worst: dict[str, Case] = {}
    for case in cases:
        known = worst.setdefault(case.name, case)
        if _FROM_BEST_TO_WORST.index(case.result) > _FROM_BEST_TO_WORST.index(known.result):
            worst[case.name] = case
    return list(worst.values())


def _file(result: Event, name: str) -> Event:
    return next((file for file in result.get("testActionOutput", ()) if file["name"] == name), {})


def _attach_log(outcome: Outcome, result: Event) -> None:
    log = _file(result, "test.log")
    if path := build_events.local_path(log):
        outcome.log = str(path)
    lines = (build_events.read_text(log) or "").splitlines()
    outcome.log_tail = "\n".join(lines[-TAIL_LINES:])
