"""Running a build or a test, and reading what happened from Bazel's build events."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from tfpatch.bazel import remote
from tfpatch.bazel.remote import Remote
from tfpatch.bazel.tool import Bazel
from tfpatch.edits.labels import Label
from tfpatch.errors import BadInput, EnvironmentFault
from tfpatch.results import junit
from tfpatch.results.report import BUILT, FAILED, PASSED, TAIL_LINES, Case, Outcome, Report, cases_in_log, first_errors

Event = dict[str, Any]

_USAGE, _LAST_ORDINARY_STATUS = 2, 4
_MOST_TARGETS_AS_ARGUMENTS = 500
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Bazel writes this report itself for a test that wrote none.
_STAND_IN_REPORT = "Generated test.log"


def run(bazel: Bazel, command: str, targets: dict[Label, bool], arguments: Sequence[str], settings: Remote) -> Report:
    """`targets` tells which are tests. Build and test share their flags, or each would rebuild it all."""
    with tempfile.TemporaryDirectory() as scratch:
        patterns = [str(label) for label in targets]
        if len(patterns) > _MOST_TARGETS_AS_ARGUMENTS and bazel.version().major >= 4:
            Path(scratch, "targets").write_text("\n".join(patterns))
            patterns = [f"--target_pattern_file={scratch}/targets"]
        file = Path(scratch, "events.json")
        verb = command if any(targets.values()) else "build"
        # With a remote cache, the events would otherwise name logs by their remote addresses.
        flags = ["--keep_going", f"--build_event_json_file={file}", "--nobuild_event_json_file_path_conversion"]
        with remote.applied(settings, bazel) as (connected, more):
            status = connected.stream(verb, *flags, *more, *patterns, *arguments)
        if status == _USAGE:
            raise BadInput("Bazel refused its command line or its workspace; its message is above")
        if not 0 <= status <= _LAST_ORDINARY_STATUS or not file.exists():
            raise EnvironmentFault(f"Bazel could not run (status {status}); its message is above")
        with file.open(encoding="utf-8", errors="replace") as lines:
            events = [json.loads(line) for line in lines]
    report = Report(command, _outcomes(events, targets, command))
    for event in events:
        for runner in event.get("buildMetrics", {}).get("actionSummary", {}).get("runnerCount", ()):
            if runner["name"] not in ("total", "internal") and runner.get("count"):
                report.actions[runner["name"]] = int(runner["count"])
    if status in (1, 3) and report.result != FAILED:
        report.problems.append("\n".join([f"Bazel failed with status {status}", *_errors(events)[:10]]))
    return report


def _of_kind(events: Iterable[Event], kind: str) -> defaultdict[Label, list[Event]]:
    found = defaultdict(list)
    for event in events:
        if label := event["id"].get(kind, {}).get("label"):
            found[Label.parse(label)].append(event)
    return found


def _errors(events: Iterable[Event]) -> list[str]:
    progress = _COLOUR.sub("", "".join(event.get("progress", {}).get("stderr", "") for event in events))
    return [line.strip() for line in progress.splitlines() if line.startswith("ERROR")]


def _outcomes(events: list[Event], targets: dict[Label, bool], command: str) -> list[Outcome]:
    configured, completed, actions, runs, summaries = (
        _of_kind(events, kind)
        for kind in ("targetConfigured", "targetCompleted", "actionCompleted", "testResult", "testSummary")
    )
    suites = {
        Label.parse(s["suiteLabel"]) for e in events for s in e.get("expanded", {}).get("testSuiteExpansions", ())
    }
    outcomes = []
    for label in dict.fromkeys([*targets, *runs, *configured]):
        if label in suites:
            continue  # its tests are reported instead
        outcome = Outcome(str(label), targets.get(label, label in runs), cause="Bazel left it out")
        results = [event["testResult"] for event in runs[label] if "testResult" in event]
        ends = [*configured[label], *completed[label]]
        if results:
            kind = "".join(event.get("configured", {}).get("targetKind", "") for event in configured[label])
            overall = next(
                (e["testSummary"].get("overallStatus") for e in summaries[label] if "testSummary" in e), None
            )
            _read_test(outcome, results, overall or results[-1].get("status", "NO_STATUS"), "py_" in kind)
        elif any(event.get("completed", {}).get("success") for event in ends):
            if command == "build" or not outcome.is_test:
                outcome.result, outcome.cause = BUILT, ""
        elif any("completed" in e or "FAILURE" in e.get("aborted", {}).get("reason", "") for e in ends):
            outcome.result, outcome.cause = FAILED, "it did not build"
            logs = (_read(event.get("action", {}).get("stderr", {})) for event in actions[label])
            own_errors = [line for line in _errors(events) if str(label) in line]
            outcome.log_tail = first_errors("".join(logs)) or "\n".join(own_errors[:5])
        outcomes.append(outcome)
    return outcomes


def _path(file: Event) -> Path | None:
    address = urlparse(file.get("uri", ""))
    return Path(unquote(address.path)) if address.scheme == "file" else None


def _read(file: Event) -> str:
    path = _path(file)
    return _COLOUR.sub("", path.read_text("utf-8", "replace")) if path and path.is_file() else ""


def _read_test(outcome: Outcome, results: list[Event], status: str, is_python: bool) -> None:
    """`results` has one entry for each shard, run and attempt."""
    outcome.cached = all(r.get("cachedLocally") or r.get("executionInfo", {}).get("cachedRemotely") for r in results)
    outcome.seconds = sum(int(result.get("testAttemptDurationMillis", 0)) for result in results) / 1000
    passed = status in ("PASSED", "FLAKY")
    telling = [result for result in results if (result.get("status") == "PASSED") == passed] or results
    readable = True
    for result in telling if passed else results:
        files = {file["name"]: file for file in result.get("testActionOutput", ())}
        log, xml = (_read(files.get(name, {})) for name in ("test.log", "test.xml"))
        readable &= bool(xml)
        if xml and _STAND_IN_REPORT not in xml:
            outcome.cases += junit.read(xml)
        elif passed:
            outcome.cases += cases_in_log(outcome.label, log) if is_python else [Case(outcome.label, PASSED)]
        if result is telling[0]:
            path = _path(files.get("test.log", {}))
            outcome.log, outcome.log_tail = str(path) if path else None, "\n".join(log.splitlines()[-TAIL_LINES:])
    if not passed:
        outcome.result, outcome.cause = FAILED, "" if status == "FAILED" else status.lower().replace("_", " ")
    elif readable or any(case.result == FAILED for case in outcome.cases):
        outcome.judge_by_cases()
    else:
        outcome.result, outcome.cause, outcome.log_tail = PASSED, "its cases could not be read", ""
    if status == "FLAKY" and outcome.result == PASSED:
        outcome.cause = "flaky"
