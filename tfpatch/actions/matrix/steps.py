"""The steps of the matrix. Each runs some sets together on one revision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from packaging.version import Version

from tfpatch.actions.apply import apply_checked_sets
from tfpatch.actions.build import run_tests
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.workspace import Workspace
from tfpatch.effects.addon import trial
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.addon.worker import Worker
from tfpatch.effects.bazel.options import BuildOptions
from tfpatch.effects.checkout import access
from tfpatch.effects.results.report import Result, RunReport, why_untested
from tfpatch.model.layout.packages import Packages
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.check.sets import check_planned


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What came of running some sets together."""

    failure: str = ""  # empty unless they failed
    # The sets of which nothing ran, each with the reason.
    untested: Mapping[str, str] = field(default_factory=dict)
    not_covered: Sequence[str] = ()
    actions: Mapping[str, int] = field(default_factory=dict)  # Bazel's


class Step(Protocol):
    """One depth of testing, made ready for one revision."""

    def attempt(self, sets: Sequence[PatchSet]) -> Attempt:
        """Run these sets together. Nothing of an earlier attempt remains."""


@dataclass(frozen=True)
class CheckStep:
    """Checks sets on a tree, which needs no checkout."""

    tree: Tree
    history: History

    def attempt(self, sets: Sequence[PatchSet]) -> Attempt:
        result = check_planned(sets, self.tree, self.history)
        lines = []
        for error in result.errors:
            path = result.sources.get(error.file, error.file)
            lines.append(f"{path}:{error.line}: {error.cause} [{error.code}]")
        return Attempt(
            failure="\n".join(lines),
            not_covered=["whether the code compiles, and what it computes"],
        )


@dataclass(frozen=True, kw_only=True)
class TryStep:
    """Compiles and tests sets against the wheel that stands in for a release."""

    worker: Worker
    settings: Settings
    release: Version  # the revision's
    reporter: Reporter

    def attempt(self, sets: Sequence[PatchSet]) -> Attempt:
        report = trial.run(
            sets=sets,
            named=[patch_set.name for patch_set in sets],
            worker=self.worker,
            settings=self.settings,
            say=self.reporter.say,
        )
        wheel_release = self.worker.wheel.release
        if (wheel_release.major, wheel_release.minor) != (self.release.major, self.release.minor):
            report.not_covered.append(
                f"the tree is TensorFlow {self.release}, and the wheel is {report.wheel}"
            )
        return _attempt_of(report, untested=report.untested_sets)


@dataclass(frozen=True, kw_only=True)
class BazelStep:
    """Applies sets to a scratch checkout, and tests them with Bazel."""

    workspace: Workspace
    options: BuildOptions
    reporter: Reporter

    def attempt(self, sets: Sequence[PatchSet]) -> Attempt:
        root = self.workspace.tree
        self.workspace.revert()
        apply_checked_sets(root, sets, reporter=self.reporter)
        # The sets passed the check on this revision before they got here.
        report = run_tests(root, self.options, check=False, reporter=self.reporter)

        if not self.options.prebuilt and report.result is Result.PASSED:
            # A full build compiled all that each set changes, whosever tests ran.
            return _attempt_of(report, untested={})
        return _attempt_of(report, untested=self._untested_sets(report))

    def _untested_sets(self, report: RunReport) -> dict[str, str]:
        """Name the applied sets of which no test passed, each with the reason."""
        untested = {}
        for name, labels in self._labels_by_set().items():
            own_tests = [test for test in report.tests if test.label in labels]
            reason = why_untested(own_tests)
            if reason:
                untested[name] = reason
        return untested

    def _labels_by_set(self) -> dict[str, set[str]]:
        """Find, for each applied set, the rules that hold its tests or the files it changes."""
        labels_by_set = {}
        with access.opened(self.workspace.tree, self.reporter.note) as checkout:
            packages = Packages(checkout.disk)
            for applied in checkout.sets:
                changed_paths = [change.path for change in applied.plan.changes]
                labels: set[str] = set()
                for path in (*applied.plan.tests, *changed_paths):
                    labels.update(str(rule.label) for rule in packages.owners(path))
                labels_by_set[applied.name] = labels
        return labels_by_set


def _attempt_of(report: RunReport, *, untested: Mapping[str, str]) -> Attempt:
    # A report has failed exactly if it has a problem or a failed target.
    failures = list(report.problems)
    not_covered = list(report.not_covered)
    for target in report.targets:
        if target.result is Result.FAILED:
            cause = target.cause or "it failed"
            failures.append(f"{target.label}: {cause}\n{target.log_tail}".strip())
        elif target.result is Result.NOT_RUN:
            not_covered.append(f"{target.label}: {target.cause}")

    return Attempt(
        failure="\n".join(failures),
        untested=untested,
        not_covered=not_covered,
        actions=report.actions,
    )
