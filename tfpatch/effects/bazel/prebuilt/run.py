"""One run of `--prebuilt`: find Bazel and the wheel, prepare the workspace, and build there."""

import os
from collections.abc import Sequence

from tfpatch.effects.bazel import outcomes, runner
from tfpatch.effects.bazel import remote as remote_flags
from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.options import RemoteOptions
from tfpatch.effects.bazel.prebuilt import bazels, preparation, repository
from tfpatch.effects.bazel.prebuilt.prepared import Prepared
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.effects.results.report import Command, RunReport
from tfpatch.effects.wheel import extra_packages, install, probe
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache, machine
from tfpatch.ground.system.say import Say
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import versions


def run(
    changes: AppliedChanges,
    *,
    command: Command,
    bazel: str | None,
    python: str | None,
    wheel: str | None,
    remote: RemoteOptions,
    arguments: Sequence[str],
    keep_server: bool,
    say: Say,
) -> RunReport:
    """Build or test the applied sets' own rules, with the wheel for the rest of TensorFlow.

    The options are those of `BuildOptions`. The tree is not changed.
    """
    machine.require_linux("--prebuilt")
    remote, arguments = remote_flags.with_arguments(remote, arguments)

    with cache.reserved(say, "prebuilt", cache.key(changes.root)) as place:
        bazel_in_tree = bazels.find_bazel(bazel, changes.root)
        # A Bazel that will not do is refused before 1.5 GB is installed.
        bazel_version = bazels.usable_version(bazel_in_tree)
        stock = _find_wheel(changes, python=python, release=wheel, say=say)

        bazel_in_cache = bazels.bazel_in(place, bazel_in_tree)
        try:
            prepared = preparation.prepare(
                changes,
                bazel=bazel_in_cache,
                bazel_version=bazel_version,
                wheel=stock,
                place=place,
                say=say,
            )
            if command is Command.TEST:
                arguments = [*_flags_for_packages(prepared, stock, say), *arguments]
            report = _build(prepared, bazel_in_cache, command, remote, arguments, say)
        finally:
            if not keep_server and (place / "output").exists():
                bazel_in_cache.capture("shutdown")

    report.targets += prepared.left_out
    report.problems += prepared.problems
    report.not_covered += prepared.not_covered
    report.missing_changes = prepared.missing_changes
    report.wheel = stock.version
    return report


def _find_wheel(
    changes: AppliedChanges, *, python: str | None, release: str | None, say: Say
) -> Wheel:
    """Take the TensorFlow in `python`, or else install `release`, which defaults to the tree's."""
    if release:
        version = install.parse_release(release)
    else:
        version = versions.release(changes.tree)
    return probe.probe(python or str(install.python_with(version, say)))


def _flags_for_packages(prepared: Prepared, wheel: Wheel, say: Say) -> list[str]:
    """Install into the cache what the tests need, and tell wheel/inside/run_test.py of it."""
    flags = []
    if prepared.requirements:
        folder = extra_packages.folder_with(prepared.requirements, wheel, say)
        flags.append(f"--test_env=PYTHONPATH={folder}")
    if prepared.needs_pytest:
        folders = extra_packages.folders_for_pytest(wheel, say)
        flags.append(f"--test_env=TFPATCH_PATH_END={os.pathsep.join(folders)}")
    return flags


def _build(
    prepared: Prepared,
    bazel: Bazel,
    command: Command,
    remote: RemoteOptions,
    arguments: Sequence[str],
    say: Say,
) -> RunReport:
    """Run Bazel on the generated targets, and report on them in the terms of the tree."""
    if not prepared.targets:
        return RunReport(command=command)

    real_labels = {}
    generated_targets = {}
    for real_label, is_test in prepared.targets.items():
        generated_label = repository.label_for(real_label)
        real_labels[generated_label] = real_label
        generated_targets[generated_label] = is_test

    # `bazel test` with no test is an error, but the libraries should still be compiled.
    has_tests = any(generated_targets.values())
    verb = command if has_tests else Command.BUILD
    with runner.opened(bazel, verb, remote, arguments, say=say) as bazel_runner:
        events = bazel_runner.run([str(label) for label in generated_targets])

    report = outcomes.report_of(events, generated_targets, command)
    for target in report.targets:
        # The user's arguments may have named more targets.
        target.label = str(real_labels.get(Label.parse(target.label), target.label))
        target.log_tail = target.log_tail.replace(f"external/{repository.NAME}/", "")
    return report
