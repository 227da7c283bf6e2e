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
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.bazel import confirming, outcomes, public_names, targets, tool
from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.events import Events
from tfpatch.effects.bazel.holders import CODE_ENDINGS, Holder
from tfpatch.effects.bazel.runner import NO_FILTERS, Runner
from tfpatch.effects.bazel.targets import Scope, Selection, Target
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.effects.results.report import BUILT, FAILED, SKIPPED, Outcome, Report
from tfpatch.ground.system.cache import Say
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import places, versions

# What Bazel prints when all is well with a `bazel test` that was given only libraries. It repeats
# its warnings in the next step.
_ROUTINE_MESSAGE = re.compile(
    r"INFO|WARNING|DEBUG|Target |  (bazel-|Inherited |'\w+' options)|ERROR: No test targets were"
)


def find_bazel(affected: Affected, given: str | None, version: str | None = None) -> Bazel:
    """Find Bazel, and tell bazelisk which one to run where the tree does not.

    Before 2.1 there is no .bazelversion, and bazelisk would run the latest Bazel.
    """
    bazel = tool.find(given, affected.root, version)
    accepted = versions.bazel_range(affected.tree)
    if accepted and not _names_a_version(affected.root, bazel):
        return tool.find(given, affected.root, str(accepted[1]))
    return bazel


def _names_a_version(root: Path, bazel: Bazel) -> bool:
    if bazel.environment.get(tool.BAZELISK_VERSION) or (root / ".bazelversion").exists():
        return True
    settings = root / ".bazeliskrc"
    return settings.is_file() and tool.BAZELISK_VERSION.encode() in settings.read_bytes()


def check_version(affected: Affected, bazel: Bazel, say: Say) -> Version:
    """Refuse a Bazel that the tree would refuse, and return the version of any other."""
    version = bazel.version()
    accepted = versions.bazel_range(affected.tree)
    if not accepted or accepted[0] <= version <= accepted[1]:
        return version
    lowest, highest = accepted
    wanted = str(lowest) if lowest == highest else f"{lowest} to {highest}"
    message = f"this tree asks for Bazel {wanted}, and {bazel.program} is {version}"
    if version < lowest or version.major != highest.major or version.major == 0:
        hint = "bazelisk picks the right one by itself. `--prebuilt` takes Bazel 6 or 7."
        raise EnvironmentFault(message, hint=hint)
    say(message)
    return version


def run(
    affected: Affected,
    runner: Runner,
    *,
    command: str,
    scope: Scope,
    bazel_version: Version,
    pip_package: bool,
    say: Say,
) -> Report:
    selection = targets.choose(affected, scope)
    if pip_package:
        label = places.pip_package(affected.packages)
        selection.add(label, "is the pip package", is_test=False).is_named = True

    report = Report(command, [])
    users_patterns: Sequence[str] = ()
    is_for_gpu = False
    if selection.targets:
        confirmed = confirming.confirm(affected, selection, scope, runner)
        selection, runner = confirmed.selection, confirmed.runner
        users_patterns, is_for_gpu = confirmed.other_patterns, confirmed.is_for_gpu
        for doubt in confirmed.doubts:
            say(doubt)
            report.not_covered.append(doubt.splitlines()[0])
    _admit_gaps(affected, selection, scope, report, is_for_gpu=is_for_gpu)
    chosen = selection.in_order()
    if not chosen:
        return report

    if not users_patterns and not any(target.is_test for target in chosen):
        runner = replace(runner, verb="build")
    build = _Build(affected=affected, runner=runner, chosen=chosen, report=report, say=say)
    if build.compile_own_code():
        build.run_unfiltered(bazel_version)
        build.run_filtered(users_patterns)
    return report


def _admit_gaps(
    affected: Affected, selection: Selection, scope: Scope, report: Report, *, is_for_gpu: bool
) -> None:
    """Report the targets that are left out, and the changed files that nothing will build."""
    report.not_covered += [f"{label}: {why}" for label, why in selection.left_out.items()]
    gaps = dict.fromkeys(
        selection.unbuilt_files(affected, scope), "no target of this run builds it"
    )
    for path in affected.sources:
        if ".cu." in path and not is_for_gpu:
            gaps[path] = "the tree is not configured for a GPU"
    for path, why in gaps.items():
        report.not_covered.append(f"{path}: {why}")
        if path.endswith(CODE_ENDINGS):
            report.missing_changes.append(path)


@dataclass(frozen=True, kw_only=True)
class _Build:
    """The three steps. Each adds to the report."""

    affected: Affected
    runner: Runner
    chosen: Sequence[Target]
    report: Report
    say: Say

    def compile_own_code(self) -> bool:
        """Compile the sets' own C++, and return whether the rest is worth building."""
        libraries = [target for target in self.chosen if target.compiles_own_code]
        others = [target for target in self.chosen if not target.compiles_own_code]
        if not libraries or not others or self.runner.only_analyses:
            return True

        # The verb stays `test`, or the bazelrc's `test` lines would go, and the analysis with them.
        events = self.runner.run_quietly(
            _patterns(libraries),
            *NO_FILTERS,
            doing="compiling the sets' own C++",
            on_message=self._show_unless_routine,
        )
        compiled = self._report_of(events, libraries)
        if compiled.result != FAILED:
            self._add(replace(compiled, targets=[]))  # the next step reports them
            return True

        for target in others:
            cause = "the sets' own C++ did not build"
            compiled.targets.append(Outcome(str(target.label), target.is_test, cause=cause))
        self._add(compiled)
        return False

    def _show_unless_routine(self, message: str) -> None:
        if message.strip() and not _ROUTINE_MESSAGE.match(message):
            self.say(message)

    def run_unfiltered(self, bazel_version: Version) -> None:
        unfiltered = [target for target in self.chosen if not _obeys_filters(target)]
        if not unfiltered:
            return
        runner = self.runner
        flags = [*NO_FILTERS, *public_names.download_flags(bazel_version)]
        if any(target.is_test for target in unfiltered) or runner.verb == "build":
            events = runner.run(_patterns(unfiltered), *flags)
        else:
            events = runner.run_quietly(
                _patterns(unfiltered),
                *flags,
                doing="building",
                on_message=self._show_unless_routine,
            )
        self._add(self._report_of(events, unfiltered))
        named = {str(target.label) for target in unfiltered if target.is_named}
        for outcome in self.report.targets:
            # One of TensorFlow's that itself skips each case on this machine has done its part.
            skips_itself = {case.result for case in outcome.cases} == {SKIPPED}
            outcome.is_required = outcome.label in named and not skips_itself
            if outcome.label == str(places.ROOT_INIT_GEN) and outcome.result == BUILT:
                public_names.confirm(self.affected, events, self.report)

    def run_filtered(self, users_patterns: Sequence[str]) -> None:
        filtered = [target for target in self.chosen if _obeys_filters(target)]
        adds_targets = any(not pattern.startswith("-") for pattern in users_patterns)
        if filtered or adds_targets:
            runner = replace(self.runner, users_patterns=users_patterns)
            self._add(self._report_of(runner.run(_patterns(filtered)), filtered))

    def _report_of(self, events: Events, step_targets: Sequence[Target]) -> Report:
        own_names: set[str] = set()
        for rule in self.affected.tests():
            own_names.update(map(str, Holder(rule).labels))

        def is_own(label: Label) -> bool:
            return not own_names.isdisjoint([str(label), re.sub("_[cg]pu$", "", str(label))])

        kinds = {target.label: target.is_test for target in step_targets}
        return outcomes.report_of(events, kinds, self.report.command, is_own=is_own)

    def _add(self, step: Report) -> None:
        report = self.report
        known = {outcome.label for outcome in report.targets}
        report.targets += [outcome for outcome in step.targets if outcome.label not in known]
        report.problems += step.problems
        report.actions = dict(Counter(report.actions) + Counter(step.actions))


def _obeys_filters(target: Target) -> bool:
    return not target.is_named and (target.is_test or target.is_nearby)


def _patterns(chosen: Sequence[Target]) -> list[str]:
    return [str(target.label) for target in chosen]
