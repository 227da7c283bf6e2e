"""One run on a tree: swap the change in, run its tests, and show that its lines ran."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.addon import debugger, protoc
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.results.report import Command, Result, RunReport, TargetReport
from tfpatch.effects.swap import blame
from tfpatch.effects.swap.building import Builder
from tfpatch.effects.swap.rounds import Rounds
from tfpatch.effects.swap.sides import Side
from tfpatch.effects.swap.workers import Pool
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache, progress
from tfpatch.ground.system.say import Say
from tfpatch.model.layout import places
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import contents
from tfpatch.plan.run import describing
from tfpatch.plan.run.description import RunDescription
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.swap import (
    changed_lines,
    describing_swaps,
    edited_cases,
    expressions,
    reach,
    related_tests,
)
from tfpatch.plan.swap.choices import Breadth, ChosenTest, Request
from tfpatch.plan.swap.expressions import Expression
from tfpatch.plan.swap.proof import FileCoverage

NEVER_COVERED = "BUILD rules and other wiring, real API generation, and GPU code"
_FIRST_WITH_ONEDNN = Version("2.5")
_ONEDNN_IS_OFF = "oneDNN was off, since it would run kernels of its own in place of changed ones"


def has_swaps(planned: PlannedChanges, wheel: Wheel) -> bool:
    """Whether any of these changes to existing code can be swapped in."""
    changes = describing.describe(planned, wheel).changes
    return bool(reach.of(planned, changes, wheel).swapped)


def run(
    planned: PlannedChanges,
    *,
    request: Request,
    pool: Pool,
    settings: Settings,
    tree_is_stock: bool,
    say: Say,
) -> RunReport:
    """Test the changes against the pool's wheel.

    `tree_is_stock` says that the wheel was built from the changed files as they were before.
    """
    expression = None
    if request.expression is not None:
        expression = expressions.parse(request.expression)
    with progress.step("finding what can be swapped in"):
        description = describing_swaps.describe(planned, pool.wheel)
    if request.is_for_hotfix:
        description = replace(description, swap=replace(description.swap, only_registers=True))
    try:
        description = protoc.with_generated(description, wheel=pool.wheel, say=say)
    except protoc.ProtocFailure as failure:
        report = _first_report(description, pool.wheel)
        report.problems.append(str(failure))
        return report

    # The name of the place is in the precompiled headers, so it stays while the same files change.
    key = cache.key("swap", pool.wheel.python, description.edited)
    with cache.reserved(say, "addons", key) as place:
        trial = _Trial(
            planned=planned,
            description=description,
            request=request,
            expression=expression,
            pool=pool,
            settings=settings,
            tree_is_stock=tree_is_stock,
            place=place,
            report=_first_report(description, pool.wheel),
            say=say,
        )
        trial.run()
    return trial.report


def _first_report(description: RunDescription, wheel: Wheel) -> RunReport:
    """Report all that is known before anything is compiled."""
    swap = description.swap
    return RunReport(
        command=Command.TEST,
        wheel=wheel.version,
        problems=list(swap.problems),
        refusals={path: str(reason) for path, reason in swap.refusals.items()},
        not_covered=[*map(str, description.not_covered), NEVER_COVERED],
    )


@dataclass(kw_only=True)
class _Trial:
    """The steps of `run`. Each adds to the report, and a failure or a refusal ends them."""

    planned: PlannedChanges
    description: RunDescription
    request: Request
    expression: Expression | None
    pool: Pool
    settings: Settings
    tree_is_stock: bool
    place: Path
    report: RunReport
    say: Say

    def run(self) -> None:
        own_tests = edited_cases.of_change(self.planned)
        builder = self._builder_of(self.description, "after")
        side = None if self._is_stopped else self._side_of(builder)
        self._build(builder, side)
        if side and not self._is_stopped:
            self._test(side, own_tests)
        else:
            self._leave_untested(own_tests)

        if self.settings.gdb and side and side.first_crash:
            side.debug(side.first_crash, self.report)
        elif self.settings.gdb:
            self.report.notes.append(debugger.NOTHING_CRASHED)

    def _leave_untested(self, own_tests: Sequence[ChosenTest]) -> None:
        self.report.missing_changes = sorted({*self.report.refusals, *self.description.edited})
        for test in own_tests:
            cause = "the change could not be swapped in"
            self.report.targets.append(TargetReport(label=test.path, is_test=True, cause=cause))

    @property
    def _is_stopped(self) -> bool:
        return bool(self.report.refusals) or self.report.result is Result.FAILED

    # Building.

    def _builder_of(self, description: RunDescription, folder: str) -> Builder:
        return Builder(
            description,
            tree=self.planned.tree,
            wheel=self.pool.wheel,
            settings=self.settings,
            place=self.place / folder,
            say=self.say,
        )

    def _side_of(self, builder: Builder) -> Side:
        return Side(builder, tests_tree=self.planned.tree, base=self.planned.base, pool=self.pool)

    @cached_property
    def _control_builder(self) -> Builder:
        """The same swap with the files as they were."""
        description = describing_swaps.without_change(self.description, self.planned.base)
        return self._builder_of(description, "before")

    def _control(self) -> Side | None:
        """Compile the control. Return None if the old files do not compile."""
        side = self._side_of(self._control_builder)
        outcomes = side.builder.compile(side.builder.sources)
        if not all(compiled.object for compiled in outcomes.values()):
            return None
        return side

    def _build(self, builder: Builder, side: Side | None) -> None:
        """Compile and load the change. After a refusal it is only compiled, to show any error."""
        self._note_older_headers(builder)
        outcomes = builder.compile([*builder.library_sources, *self.description.swap.compiled_only])
        blame.judge_compiles(
            outcomes, builder=builder, control=lambda: self._control_builder, report=self.report
        )
        if side and not self._is_stopped:
            blame.judge_loading(side.load(), side=side, control=self._control, report=self.report)

    def _note_older_headers(self, builder: Builder) -> None:
        """Name the kernels' headers that differ, since those hold code that one expects to run."""
        for path in sorted(builder.headers.differing):
            if path.startswith(places.KERNEL_FOLDERS):
                self.report.not_covered.append(
                    f"{path}: the wheel's version was used, and the tree's differs from it"
                )

    def _baseline(self) -> Side | None:
        """Load what stands for the tree without the change."""
        if not self.request.baseline:
            return None
        if not self.tree_is_stock and self.description.swap.changed:
            side = self._control()
            if side and not side.load().error:
                self.report.baseline = "the files as they were"
                return side

        stock = describing_swaps.as_stock(self.description, self.planned.base)
        side = self._side_of(self._builder_of(stock, "stock"))
        error = side.load().error
        if error:
            self.report.notes.append(f"there is no baseline: {error}")
            return None
        self.report.baseline = "the stock wheel"
        return side

    # Testing.

    def _test(self, side: Side, own_tests: Sequence[ChosenTest]) -> None:
        rounds = Rounds(side, baseline=self._baseline(), expression=self.expression)
        rounds.run(own_tests, are_own=True)
        own_targets = rounds.targets()

        if self.request.baseline or not _any_failed(own_targets):
            rounds.run(self._tests_asked_for(own_tests), are_own=False)
        self.report.coverage = self._coverage(side)
        is_chosen_by_hand = self.expression is not None or bool(self.request.paths)
        if not is_chosen_by_hand and not _any_failed(rounds.targets()):
            self._look_for_more_tests(side, rounds, Breadth.OWN)
            if self.request.is_for_hotfix and not _any_failed(rounds.targets()):
                self._look_for_more_tests(side, rounds, Breadth.UPSTREAM)

        targets = rounds.targets()
        _mark_missing_own_cases(targets, own_targets)
        self.report.targets += targets
        self._note_tests_left_out(targets)
        self._add_advice(targets)

    def _related(self, paths: Sequence[str], breadth: Breadth) -> list[ChosenTest]:
        rebuilt = {}
        for header, includers in self.description.swap.includers.items():
            rebuilt[header] = list(filter(roles.is_cpp_source, includers))
        with progress.step("finding the tests of the changed code"):
            return related_tests.of_files(self.planned, paths, rebuilt=rebuilt, breadth=breadth)

    def _tests_asked_for(self, own_tests: Sequence[ChosenTest]) -> list[ChosenTest]:
        """Choose the tests that the options add to the change's own."""
        tests = {path: ChosenTest(path=path) for path in self.request.paths}
        breadth = self.request.breadth
        if breadth is Breadth.OWN and self.expression is not None and not tests:
            breadth = Breadth.UPSTREAM  # -k should find its cases in any test of the change
        if breadth is not Breadth.OWN:
            for test in own_tests:
                tests.setdefault(test.path, ChosenTest(path=test.path))
            for test in self._related(self.description.swap.changed, breadth):
                tests.setdefault(test.path, test)
        return list(tests.values())

    def _look_for_more_tests(self, side: Side, rounds: Rounds, breadth: Breadth) -> None:
        """Run upstream's tests of each changed file that no case has reached.

        For a hotfix, a file counts as reached only once all its changed lines have run.
        """
        unreached = []
        for file in self.report.coverage:
            is_reached = bool(file.ran) and not self.request.is_for_hotfix
            if file.not_run and not is_reached and file.path in self.description.swap.changed:
                unreached.append(file.path)
        if unreached:
            rounds.run(self._related(unreached, breadth), are_own=False)
            self.report.coverage = self._coverage(side)

    def _coverage(self, side: Side) -> list[FileCoverage]:
        if not self.description.edited:
            return []
        observed = side.observed()
        sources = {}
        for path in [*side.builder.measured, *self.description.edited]:
            sources[path] = self.description.files[path].data

        coverage = []
        for path in self.description.edited:
            before = contents(self.planned.base, path)
            coverage.append(
                changed_lines.coverage_of(
                    path, before=before, after=sources[path], observed=observed, sources=sources
                )
            )
        return coverage

    def _note_tests_left_out(self, targets: Sequence[TargetReport]) -> None:
        """List the edited tests of which no case was chosen, as when only an import is added."""
        labels = {target.label for target in targets}
        for change in self.planned.changed:
            is_there = self.planned.tree.read(change.path) is not None
            if roles.is_test(change.path) and is_there and change.path not in labels:
                self.report.not_covered.append(f"{change.path}: none of its cases was chosen")

    def _add_advice(self, targets: Sequence[TargetReport]) -> None:
        if self.description.swap.sources and self.pool.wheel.release >= _FIRST_WITH_ONEDNN:
            self.report.notes.append(_ONEDNN_IS_OFF)
        if _any_failed(targets) and not self.request.baseline:
            self.report.notes.append("--baseline shows whether a case fails without the change too")
        if not targets and self.expression is not None:
            self.report.notes.append(f"no case matches -k {self.request.expression!r}")
        elif not targets:
            self.report.notes.append(
                "no test was found for the change; name one with `try --tests`"
            )
        elif self.request.breadth is Breadth.OWN and self.description.swap.changed:
            self.report.not_covered.append(
                "the other tests of this code; see `try --scope upstream`"
            )


def _any_failed(targets: Sequence[TargetReport]) -> bool:
    return any(target.result is Result.FAILED for target in targets)


def _mark_missing_own_cases(
    targets: Sequence[TargetReport], own_targets: Sequence[TargetReport]
) -> None:
    """Mark the tests whose own cases did not run. `own_targets` are the results of those alone.

    If that is all of them, the run cannot pass: no other test can stand in for the author's.
    """
    lacking = {target.label for target in own_targets if target.result is Result.NOT_RUN}
    for target in targets:
        target.lacks_own_cases = target.label in lacking
        if target.lacks_own_cases and len(lacking) == len(own_targets):
            target.is_required = True
            if target.result is Result.PASSED:
                target.result = Result.NOT_RUN
                target.cause = "it skipped the cases that the change adds or edits"
