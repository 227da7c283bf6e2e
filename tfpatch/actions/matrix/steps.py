"""The steps of the matrix. Each runs some sets together on one revision."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from packaging.version import Version

from tfpatch.actions import set_evidence, swapping, tree_changes
from tfpatch.actions.apply import apply_checked_sets
from tfpatch.actions.build import run_tests
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.tree_changes import TreeChanges
from tfpatch.actions.workspace import Workspace
from tfpatch.effects.addon import trial, worker
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.addon.worker import Worker
from tfpatch.effects.bazel.options import BuildOptions
from tfpatch.effects.checkout import access
from tfpatch.effects.results import evidence
from tfpatch.effects.results.report import Result, RunReport, why_untested
from tfpatch.effects.swap import trial as swap_trial
from tfpatch.effects.swap import workers
from tfpatch.effects.swap.workers import Pool
from tfpatch.effects.wheel.distance import Origin
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.model.layout.packages import Packages
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.check.sets import check_planned
from tfpatch.plan.set_plan import SetPlan
from tfpatch.plan.swap.choices import Request
from tfpatch.plan.swap.proof import FileCoverage


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What came of running some sets together."""

    failure: str = ""  # empty unless they failed
    is_misfit: bool = False  # the failure is that they could not be planned or applied
    # The sets with a change that cannot be swapped in. That keeps all others from being swapped.
    refused: frozenset[str] = frozenset()
    # By set: the existing files that it changes, with the lines that ran.
    coverage: Mapping[str, Sequence[FileCoverage]] = field(default_factory=dict)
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
            path, line = result.own_place(error) or (error.file, error.line)
            lines.append(f"{path}:{line}: {error.cause} [{error.code}]")
        return Attempt(
            failure="\n".join(lines),
            not_covered=["whether the code compiles, and what it computes"],
        )


@dataclass(kw_only=True)
class TryStep:
    """Compiles and tests sets against the wheel that stands in for a release.

    Sets that change existing code are planned on the revision's tree, and swapped in.
    """

    wheel: Wheel
    origin: Origin
    release: Version  # the revision's
    settings: Settings
    compiler: str | None  # as the user named it
    processes: contextlib.ExitStack  # it ends those that the attempts have started
    reporter: Reporter

    def attempt(self, sets: Sequence[PatchSet]) -> Attempt:
        # The notes of a plan would recur with each attempt, and on each revision.
        with tree_changes.of_sets_at(self.origin, sets, reporter=Reporter()) as changes:
            if swap_trial.has_swaps(changes.planned, self.wheel):
                return self._swap_in(changes)
        return self._add_new_code(sets)

    def _add_new_code(self, sets: Sequence[PatchSet]) -> Attempt:
        report = trial.run(
            sets=sets,
            named=[patch_set.name for patch_set in sets],
            worker=self._worker,
            settings=self.settings,
            say=self.reporter.say,
        )
        wheel_release = self.wheel.release
        if (wheel_release.major, wheel_release.minor) != (self.release.major, self.release.minor):
            report.not_covered.append(
                f"the tree is TensorFlow {self.release}, and the wheel is {report.wheel}"
            )
        return _attempt_of(report, untested=report.untested_sets)

    def _swap_in(self, changes: TreeChanges) -> Attempt:
        report = swapping.run(
            changes,
            named=[plan.name for plan in changes.plans],
            request=Request(baseline=True),  # nobody can leave out a case that fails anyway
            pool=self._pool,
            settings=self._settings_for_swaps,
            reporter=self.reporter,
        )
        return _attempt_of(report, untested=report.untested_sets, plans=changes.plans)

    @functools.cached_property
    def _worker(self) -> Worker:
        return self.processes.enter_context(worker.started(self.wheel))

    @functools.cached_property
    def _pool(self) -> Pool:
        return self.processes.enter_context(workers.opened(self.wheel))

    @functools.cached_property
    def _settings_for_swaps(self) -> Settings:
        return swapping.settings_for(compiler=self.compiler, reporter=self.reporter)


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

        with access.opened(root, self.reporter.note) as checkout:
            plans = [applied.plan for applied in checkout.sets]
            untested = _untested_sets(report, plans, Packages(checkout.disk))
        return _attempt_of(report, untested=untested, plans=plans)


def _untested_sets(
    report: RunReport, plans: Sequence[SetPlan], packages: Packages
) -> dict[str, str]:
    """Name the applied sets for which Bazel's report does not speak, each with the reason."""
    untested = {}
    for plan in plans:
        labels = _labels_of(plan, packages)
        own_tests = [test for test in report.tests if test.label in labels]
        if report.is_swap:
            reason = set_evidence.why_unproven(plan, report, plans=plans, own_tests=own_tests)
        else:
            reason = why_untested(own_tests)
        if reason:
            untested[plan.name] = reason
    return untested


def _labels_of(plan: SetPlan, packages: Packages) -> set[str]:
    """Find the rules that hold a set's tests or the files that it changes."""
    labels: set[str] = set()
    for path in (*plan.tests, *(change.path for change in plan.changes)):
        labels.update(str(rule.label) for rule in packages.owners(path))
        labels.add(str(packages.label_of(path)))  # a swap also runs a test that has no rule
    return labels


def _attempt_of(
    report: RunReport, *, untested: Mapping[str, str], plans: Sequence[SetPlan] = ()
) -> Attempt:
    # A report has failed exactly if it has a problem or a failed target.
    failures = list(report.problems)
    not_covered = [*report.not_covered, *evidence.limits(report), *report.notes]
    for target in report.targets:
        if target.result is Result.FAILED:
            cause = target.cause or "it failed"
            failures.append(f"{target.label}: {cause}\n{target.log_tail}".strip())
        elif target.result is Result.NOT_RUN:
            not_covered.append(f"{target.label}: {target.cause}")

    refused = set()
    coverage = {}
    for plan in plans:
        own_paths = {change.path for change in plan.changes}
        coverage[plan.name] = [file for file in report.coverage if file.path in own_paths]
        if not own_paths.isdisjoint(report.refusals):
            refused.add(plan.name)

    return Attempt(
        failure="\n".join(failures),
        refused=frozenset(refused),
        coverage=coverage,
        untested=untested,
        not_covered=not_covered,
        actions=report.actions,
    )
