"""The ordinary build, in the tree itself, with the cheapest step first.

1. The sets' own C++ is compiled, so that a typo shows in minutes rather than hours.
2. The sets' targets are built, and the tests that a set or the scope names are run. The tag
   filters that configure.py wrote are off, since they drop some of those.
3. The other tests, and the targets given after `--`, follow with the filters on.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from tfpatch.effects.bazel import (
    configure,
    confirming,
    outcomes,
    public_names,
    remote,
    runner,
    targets,
    tree_bazel,
)
from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.confirming import ConfirmedSelection
from tfpatch.effects.bazel.events import Events
from tfpatch.effects.bazel.holders import Holder
from tfpatch.effects.bazel.options import BuildOptions, Scope
from tfpatch.effects.bazel.runner import NO_FILTERS, Runner
from tfpatch.effects.bazel.selection import Target
from tfpatch.effects.results.report import Command, Result, RunReport, TargetReport
from tfpatch.ground.system.say import Say
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import places
from tfpatch.model.ops import roles

# What Bazel prints when all is well with a `bazel test` that was given only libraries. It repeats
# its warnings in the next step.
_ROUTINE_MESSAGE = re.compile(
    r"INFO|WARNING|DEBUG|Target |  (bazel-|Inherited |'\w+' options)|ERROR: No test targets were"
)
# TensorFlow's macros add this to the name of a test, once for each kind of device.
_DEVICE_SUFFIX = re.compile("_[cg]pu$")


def run(command: Command, changes: AppliedChanges, options: BuildOptions, *, say: Say) -> RunReport:
    """Configure the tree if the options ask for that, and then build or test in it."""
    remote_options, arguments = remote.with_arguments(options.remote, options.arguments)
    bazel = tree_bazel.find(
        changes.tree, changes.root, program=options.bazel, version=options.bazel_version
    )
    bazel_version = tree_bazel.require_accepted_version(changes.tree, bazel, say)
    try:
        if options.configure:
            configure.run(
                changes.tree,
                bazel,
                python=options.python,
                python_version=options.python_version,
                say=say,
            )
        if changes.is_tensorflow:
            configure.require_configured(changes.root)
        with runner.opened(bazel, command, remote_options, arguments, say=say) as job_runner:
            confirmed = _choose_targets(changes, options, job_runner)
            build = _Build(
                changes=changes,
                confirmed=confirmed,
                bazel_version=bazel_version,
                report=RunReport(command=command),
                say=say,
            )
            build.admit_gaps(options.scope)
            build.run_steps()
            return build.report
    finally:
        if not options.keep_server:
            bazel.capture("shutdown")


def _choose_targets(
    changes: AppliedChanges, options: BuildOptions, job_runner: Runner
) -> ConfirmedSelection:
    """Choose the targets from the BUILD files, and have Bazel correct the choice."""
    selection = targets.choose(changes, options.scope)
    if options.pip_package:
        pip_package = places.pip_package(changes.packages)
        selection.add(pip_package, "is the pip package", is_test=False, is_named=True)
    if not selection.targets:
        return ConfirmedSelection(selection=selection, runner=job_runner)
    return confirming.confirm(changes, selection, options.scope, job_runner)


@dataclass(frozen=True, kw_only=True)
class _Build:
    """The steps of one build. Each adds to the report."""

    changes: AppliedChanges
    confirmed: ConfirmedSelection
    bazel_version: Version
    report: RunReport
    say: Say

    def admit_gaps(self, scope: Scope) -> None:
        """Report Bazel's doubts, the targets left out, and the files that nothing will build."""
        not_covered = self.report.not_covered
        selection = self.confirmed.selection
        for doubt in self.confirmed.doubts:
            self.say(doubt)
            headline = doubt.splitlines()[0]
            not_covered.append(headline)
        for label, reason in selection.left_out.items():
            not_covered.append(f"{label}: {reason}")

        reasons = {}
        for path in targets.unbuilt_files(self.changes, selection, scope):
            reasons[path] = "no target of this run builds it"
        for path in self.changes.sources:
            # Its rule builds without it.
            if roles.is_gpu_code(path) and not self.confirmed.is_for_gpu:
                reasons[path] = "the tree is not configured for a GPU"
        for path, reason in reasons.items():
            not_covered.append(f"{path}: {reason}")
            if roles.is_code(path):
                self.report.missing_changes.append(path)

    def run_steps(self) -> None:
        """Run the three steps, as far as they have anything to do."""
        if not self._targets:
            return
        if self._compile_own_code():
            self._run_unfiltered()
            self._run_filtered()

    @property
    def _targets(self) -> list[Target]:
        return self.confirmed.selection.in_order()

    @property
    def _runner(self) -> Runner:
        """The runner for every step. With no test to run it builds, as `bazel test` would fail."""
        may_have_tests = self.confirmed.other_patterns or _has_tests(self._targets)
        if may_have_tests:
            return self.confirmed.runner
        return replace(self.confirmed.runner, verb=Command.BUILD)

    def _compile_own_code(self) -> bool:
        """Step 1: compile the sets' own C++, and return whether the rest is worth building."""
        libraries = [target for target in self._targets if target.compiles_own_code]
        others = [target for target in self._targets if not target.compiles_own_code]
        if not libraries or not others or self._runner.only_analyses:
            return True  # a step of its own would save no time

        # The verb stays `test`, or the bazelrc's `test` lines would go, and the analysis with them.
        events = self._runner.run_quietly(
            _patterns(libraries),
            *NO_FILTERS,
            doing="compiling the sets' own C++",
            on_message=self._say_unless_routine,
        )
        step_report = self._judge(events, libraries)
        if step_report.result is not Result.FAILED:
            self._add(replace(step_report, targets=[]))  # the next step reports them
            return True

        for target in others:
            not_run = TargetReport(
                label=str(target.label),
                is_test=target.is_test,
                cause="the sets' own C++ did not build",
            )
            step_report.targets.append(not_run)
        self._add(step_report)
        return False

    def _run_unfiltered(self) -> None:
        """Step 2: build the sets' targets and run the named tests, with the filters off."""
        step_targets = [target for target in self._targets if not _obeys_filters(target)]
        if not step_targets:
            return

        patterns = _patterns(step_targets)
        flags = [*NO_FILTERS, *public_names.download_flags(self.bazel_version)]
        if self._runner.verb == Command.BUILD or _has_tests(step_targets):
            events = self._runner.run(patterns, *flags)
        else:
            # Bazel would print an error for finding no test, although step 3 has some.
            events = self._runner.run_quietly(
                patterns, *flags, doing="building", on_message=self._say_unless_routine
            )
        self._add(self._judge(events, step_targets))

        named_labels = {str(target.label) for target in step_targets if target.is_named}
        for reported in self.report.targets:
            # One of TensorFlow's that itself skips each case on this machine has done its part.
            if reported.label in named_labels and not reported.skipped_every_case:
                reported.is_required = True
            if reported.label == str(places.ROOT_INIT_GEN) and reported.result is Result.BUILT:
                public_names.confirm(self.changes, events, self.report)

    def _run_filtered(self) -> None:
        """Step 3: run the remaining tests and the user's other patterns, with the filters on."""
        step_targets = [target for target in self._targets if _obeys_filters(target)]
        users_patterns = self.confirmed.other_patterns
        only_excludes = all(pattern.startswith("-") for pattern in users_patterns)
        if not step_targets and only_excludes:
            return

        step_runner = replace(self._runner, users_patterns=users_patterns)
        events = step_runner.run(_patterns(step_targets))
        self._add(self._judge(events, step_targets))

    def _say_unless_routine(self, message: str) -> None:
        if message.strip() and not _ROUTINE_MESSAGE.match(message):
            self.say(message)

    def _judge(self, events: Events, step_targets: Sequence[Target]) -> RunReport:
        """Return the report of one step."""
        own_tests: set[Label] = set()
        for rule in self.changes.tests():
            own_tests.update(Holder(rule).labels)

        def is_own(label: Label) -> bool:
            as_written = label._replace(name=_DEVICE_SUFFIX.sub("", label.name))
            return label in own_tests or as_written in own_tests

        is_test_by_label = {target.label: target.is_test for target in step_targets}
        return outcomes.report_of(events, is_test_by_label, self.report.command, is_own=is_own)

    def _add(self, step_report: RunReport) -> None:
        """Add a step's report to the whole. A target keeps the result of its first step."""
        report = self.report
        reported_labels = {target.label for target in report.targets}
        for target in step_report.targets:
            if target.label not in reported_labels:
                report.targets.append(target)
        report.problems += step_report.problems
        report.actions = dict(Counter(report.actions) + Counter(step_report.actions))


def _obeys_filters(target: Target) -> bool:
    """Return whether a target belongs in step 3, where the tree's tag filters may drop it."""
    if target.is_named:
        return False
    return target.is_test or target.is_nearby


def _has_tests(chosen: Sequence[Target]) -> bool:
    return any(target.is_test for target in chosen)


def _patterns(chosen: Sequence[Target]) -> list[str]:
    return [str(target.label) for target in chosen]
