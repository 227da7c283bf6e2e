"""A workspace that is ready to build, and the build. While nothing changes, a run needs no more than this file."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tfpatch.effects.bazel import outcomes, runner, tool
from tfpatch.effects.bazel.remote import Remote
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.effects.results.report import Outcome, Report
from tfpatch.ground.system import cache, stamps
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import versions
from tfpatch.model.tree.folder import FolderTree

REPOSITORY = "prebuilt"  # the one that is generated for the sets' own rules
# The Bazels that the generated workspace is written for, each with the release that bazelisk runs.
BAZELS = {6: "6.6.0", 7: "7.7.1"}
_RECORD = "prepared.json"
_IDLE_SECONDS = 900


@dataclass
class Prepared:
    wheel: str
    targets: dict[str, bool] = field(
        default_factory=dict
    )  # by their labels in the tree; true for a test
    left_out: list[tuple[str, bool, str]] = field(
        default_factory=list
    )  # the same, each with the cause
    problems: list[str] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)
    missing_changes: list[str] = field(default_factory=list)  # changed files that the wheel has


def label_for(real: Label) -> Label:
    return Label(REPOSITORY, "", "/".join(filter(None, ("own", *real))))


def find_bazel(given: str | None, root: Path) -> Bazel:
    """Find Bazel, and have bazelisk run one that suits the generated workspace.

    Left to itself, it would run the tree's own, which may be too old, or else the latest.
    """
    users_choice = os.environ.get(tool.BAZELISK_VERSION, "")
    if users_choice.startswith(tuple(f"{major}." for major in BAZELS)):
        return tool.find(given, root)
    wanted = versions.bazel_range(FolderTree(root))
    major = wanted[0].major if wanted and wanted[0].major in BAZELS else max(BAZELS)
    return tool.find(given, root, BAZELS[major])


def bazel_in(place: Path, bazel: Bazel) -> Bazel:
    startup = [
        f"--output_user_root={cache.folder('prebuilt', 'bazel')}",
        f"--output_base={place / 'output'}",
    ]
    return bazel.within(
        place / "workspace",
        *startup,
        f"--max_idle_secs={_IDLE_SECONDS}",
        "--nohome_rc",
        "--nosystem_rc",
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


def build(
    prepared: Prepared, bazel: Bazel, command: str, arguments: Sequence[str], remote: Remote
) -> Report:
    real = {label_for(Label.parse(label)): label for label in prepared.targets}
    targets = {label: prepared.targets[real[label]] for label in real}
    report = Report(command, [])
    if targets:
        verb = command if any(targets.values()) else "build"
        with runner.opened(bazel, verb, remote, arguments) as opened:
            events = opened.run([str(label) for label in targets])
        report = outcomes.report_of(events, targets, command)
    for outcome in report.targets:
        outcome.label = real.get(Label.parse(outcome.label), outcome.label)
        outcome.log_tail = outcome.log_tail.replace(f"external/{REPOSITORY}/", "")
    report.targets += [
        Outcome(label, is_test, cause=cause) for label, is_test, cause in prepared.left_out
    ]
    report.problems += prepared.problems
    report.not_covered += prepared.not_covered
    report.missing_changes = prepared.missing_changes
    report.wheel = prepared.wheel
    return report
