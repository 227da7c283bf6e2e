"""A workspace that is ready to build, and the build. While nothing changes, a run needs no more than this file."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tfpatch import stamps
from tfpatch.bazel import events
from tfpatch.bazel.remote import Remote
from tfpatch.bazel.tool import Bazel
from tfpatch.edits.labels import Label
from tfpatch.results.report import Outcome, Report

REPOSITORY = "prebuilt"  # the one that is generated for the sets' own rules
_RECORD = "prepared.json"
_IDLE_SECONDS = 900


@dataclass
class Prepared:
    wheel: str
    targets: dict[str, bool] = field(default_factory=dict)  # by their labels in the tree; true for a test
    left_out: list[tuple[str, bool, str]] = field(default_factory=list)  # the same, each with the cause
    problems: list[str] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)


def label_for(real: Label) -> Label:
    return Label(REPOSITORY, "", "/".join(filter(None, ("own", *real))))


def bazel_in(place: Path, bazel: Bazel) -> Bazel:
    startup = [f"--output_user_root={place.parent / 'bazel'}", f"--output_base={place / 'output'}"]
    return bazel.within(
        place / "workspace", *startup, f"--max_idle_secs={_IDLE_SECONDS}", "--nohome_rc", "--nosystem_rc"
    )


def recall(place: Path, key: str) -> Prepared | None:
    found = stamps.load(place / _RECORD)
    return Prepared(**found[key]) if found and key in found else None


def forget(place: Path) -> int:
    """Returns the time by the file system's own clock."""
    (place / _RECORD).write_text("")
    return os.stat(place / _RECORD).st_ctime_ns


def remember(place: Path, key: str, prepared: Prepared, paths: Iterable[str], started: int) -> None:
    stamps.save(place / _RECORD, {key: asdict(prepared)}, paths, unless_after=started)


def build(prepared: Prepared, bazel: Bazel, command: str, arguments: Sequence[str], remote: Remote) -> Report:
    real = {label_for(Label.parse(label)): label for label in prepared.targets}
    targets = {label: prepared.targets[real[label]] for label in real}
    report = events.run(bazel, command, targets, arguments, remote) if targets else Report(command, [])
    for outcome in report.targets:
        outcome.label = real.get(Label.parse(outcome.label), outcome.label)
        outcome.log_tail = outcome.log_tail.replace(f"external/{REPOSITORY}/", "")
    report.targets += [Outcome(label, is_test, cause=cause) for label, is_test, cause in prepared.left_out]
    report.problems += prepared.problems
    report.not_covered += prepared.not_covered
    report.wheel = prepared.wheel
    return report
