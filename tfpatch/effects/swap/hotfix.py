"""A change to existing code as a wheel that pip installs beside one version of TensorFlow.

There is a wheel only if a hotfix can carry the change, every changed line ran in a case that passed
with no redirect, and the same cases then passed on that wheel as it is installed.
"""

import contextlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tfpatch.effects.addon import bundling, library, linking, package
from tfpatch.effects.addon.bundling import Bundle
from tfpatch.effects.addon.package import Packaging
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.addon.worker import Worker
from tfpatch.effects.results.report import CaseVerdict, Command, Result, RunReport, TargetReport
from tfpatch.effects.swap import hotfix_wheel
from tfpatch.effects.swap.building import Builder
from tfpatch.effects.swap.rounds import Rounds
from tfpatch.effects.swap.sides import Side
from tfpatch.effects.swap.workers import Pool
from tfpatch.effects.wheel import distance
from tfpatch.effects.wheel.distance import Origin
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache, progress
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say
from tfpatch.model.ops import roles
from tfpatch.model.sets.model import PatchSet
from tfpatch.plan.run.description import RunDescription
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.swap import describing_swaps, hotfix_limits, includes
from tfpatch.plan.swap.choices import ChosenTest
from tfpatch.plan.swap.hotfix_limits import Limits

_NOTHING_TO_SHIP = "the sets change no code of the library"
_IS_REFUSED = "a hotfix cannot carry all of the change"
_IS_UNPROVED = "the tests do not prove the change"
_MOST_LINES_NAMED = 8


@dataclass(frozen=True, kw_only=True)
class Outcome(Packaging):
    """What came of making a hotfix for one wheel."""

    conditions: tuple[str, ...] = ()  # what the package asks of its users, as sentences


def make(
    planned: PlannedChanges,
    *,
    name: str,
    main_set: PatchSet,
    origin: Origin | None,
    wheel: Wheel,
    settings: Settings,
    prove: Callable[[], RunReport],
    say: Say,
) -> Outcome:
    """Build a hotfix, if the change allows and deserves one.

    `prove` tries the change with `Request.is_for_hotfix`. It is not called after a refusal.
    """
    with progress.step("finding what a hotfix can carry"):
        description = describing_swaps.describe(planned, wheel)
        limits = hotfix_limits.of(planned, description.swap, wheel_ops=wheel.ops)
    report = RunReport(command=Command.TEST, wheel=wheel.version)
    for path, reason in {**limits.refusals, **description.swap.refusals}.items():
        report.refusals[path] = str(reason)
    if report.refusals:
        return Outcome(report=report, obstacle=_IS_REFUSED)
    if not description.edited:
        return Outcome(report=report, obstacle=_NOTHING_TO_SHIP)
    obstacle = _why_not_stock(planned, description, wheel=wheel, origin=origin)
    if obstacle:
        return Outcome(report=report, obstacle=obstacle)

    report = prove()
    if report.result is Result.FAILED:
        return Outcome(report=report)
    obstacle = _why_unproved(report, new_files=planned.added)
    if obstacle:
        return Outcome(report=report, obstacle=obstacle)

    key = cache.key("hotfix", wheel.python, description.edited)
    with cache.reserved(say, "addons", key) as place:
        shipment = _Shipment(
            planned=planned,
            description=description,
            limits=limits,
            wheel=wheel,
            settings=replace(settings, optimised=True, precompile=frozenset()),
            place=place,
            report=report,
            say=say,
        )
        return shipment.make(name, main_set)


def _why_not_stock(
    planned: PlannedChanges, description: RunDescription, *, wheel: Wheel, origin: Origin | None
) -> str:
    """Say why the hotfix might bring in more than the change: whole files of the tree go in."""
    swap = description.swap
    if not swap.changed:
        return ""
    compiled = {path: description.files[path].data for path in [*swap.sources, *swap.headers]}
    headers = includes.needed_by(compiled, tree=planned.tree, wheel=wheel)
    paths = [*swap.changed, *compiled, *headers.from_tree]
    gap = distance.measure(planned.base, wheel, origin=origin, paths=paths)
    if not gap.is_stock:
        return (
            f"before the change, the files concerned are not those of TensorFlow {wheel.version}; "
            f"plan on that release, with --release {wheel.version} or --rev {gap.tag}"
        )
    # The wheel has its headers and modules to compare with, but none of its sources.
    if swap.sources and not gap.has_tag:
        return (
            f"the tree has no tag {gap.tag}, so nothing shows that its sources are the wheel's; "
            "fetch the tag, or give --release"
        )
    return ""


def _why_unproved(report: RunReport, *, new_files: Collection[str]) -> str:
    """Say what the proof lacks. For `try`, one changed line that ran would be enough."""
    if report.refusals:
        return _IS_REFUSED
    if report.result is not Result.PASSED:
        return _IS_UNPROVED

    places = []
    for file in report.coverage:
        # A new file puts no existing behaviour at risk, so it is enough that a case reaches it.
        is_excused = file.path in new_files and bool(file.ran)
        if file.not_run and not is_excused:
            numbers = [str(line) for line in file.not_run[:_MOST_LINES_NAMED]]
            if len(file.not_run) > _MOST_LINES_NAMED:
                numbers.append("...")
            places.append(f"{file.path}:{','.join(numbers)}")
    if places:
        return (
            f"no Python case that passed ran {' or '.join(places)}; "
            "add a case, or run more with --tests or --scope"
        )
    return ""


@dataclass(kw_only=True)
class _Shipment:
    """Builds the wheel of a proved change, and tests it. That goes into the proof's report."""

    planned: PlannedChanges
    description: RunDescription
    limits: Limits
    wheel: Wheel
    settings: Settings
    place: Path
    report: RunReport
    say: Say

    def make(self, name: str, main_set: PatchSet) -> Outcome:
        bundle = self._build_library()
        if self.report.result is Result.FAILED:
            return Outcome(report=self.report)

        built = hotfix_wheel.pack(
            name,
            main_set=main_set,
            description=self.description,
            limits=self.limits,
            bundle=bundle,
            wheel=self.wheel,
        )
        with progress.step("installing the wheel for its tests"):
            site = package.install(built, self.wheel, folder=self.place / "installed")
        with contextlib.closing(_PoolWithHotfix(self.wheel, name=name, site=site)) as pool:
            self._test_again(pool)
        if self.report.result is not Result.PASSED:
            return Outcome(report=self.report)
        return Outcome(
            report=self.report, package=built, conditions=self._conditions_of_use(name, bundle)
        )

    def _builder_of(self, description: RunDescription, folder: str) -> Builder:
        return Builder(
            description,
            tree=self.planned.tree,
            wheel=self.wheel,
            settings=self.settings,
            place=self.place / folder,
            say=self.say,
        )

    def _build_library(self) -> Bundle | None:
        """Build the library with -O2 and no counters, if there is any C++."""
        builder = self._builder_of(self.description, "shipped")
        for path, compiled in builder.compile(builder.sources).items():
            if not compiled.object:
                library.report_compile(path, compiled, self.report)
        if self.report.result is Result.FAILED:
            return None
        try:
            linked = builder.link()
        except linking.LinkFailure as failure:
            self.report.problems.append(str(failure))
            return None
        if not linked:
            return None

        linkopts = self.description.flags.linkopts
        bundle = bundling.gather(linking.stripped(linked), self.wheel, linkopts=linkopts)
        self.report.problems += map(package.explain_missing_library, bundle.missing)
        return bundle

    def _test_again(self, pool: Pool) -> None:
        """Run the cases that passed, with nothing of the change but the installed package."""
        passed = {}
        for target in self.report.tests:
            if target.result is Result.PASSED and roles.is_python(target.label):
                passed[target.label] = _names_that_passed(target)
        names = sorted({name.lower() for names in passed.values() for name in names})

        stock = describing_swaps.as_stock(self.description, self.planned.base)
        builder = self._builder_of(stock, "tests")
        side = Side(builder, tests_tree=self.planned.tree, base=self.planned.base, pool=pool)
        rounds = Rounds(side, baseline=None, expression=["named", *names])
        try:
            rounds.run([ChosenTest(path=path) for path in passed], are_own=True)
        except EnvironmentFault as fault:
            lines = [problem.text for problem in fault.problems]
            self.report.problems.append("\n".join(["the package cannot be imported", *lines]))
            return

        targets = {target.label: target for target in rounds.targets()}
        for path, expected in passed.items():
            target = targets.get(path) or TargetReport(label=path, is_test=True)
            missing = expected - _names_that_passed(target)
            if missing and target.result is not Result.FAILED:
                target.fail(f"{min(missing)} did not run")
            target.label = f"{path} (on the package)"
            self.report.targets.append(target)

    def _conditions_of_use(self, name: str, bundle: Bundle | None) -> tuple[str, ...]:
        """Say what the package asks of its users. Its import fails if they do otherwise."""
        conditions = [f"It serves only TensorFlow {self.wheel.version}."]
        bypassed = self.limits.bypassed_by_onednn
        if self.description.swap.modules or bypassed:
            conditions.append(f"Import {name} before TensorFlow.")
        elif bundle:
            conditions.append(f"Import {name} before any op runs.")
        if bypassed:
            conditions.append(
                f"It turns oneDNN off, which has its own code for {', '.join(bypassed)}."
            )
        if self.limits.replaces_kernels:
            conditions.append("It refuses a process that sees a GPU, whose ops it would move.")
        return tuple(conditions)


def _names_that_passed(target: TargetReport) -> set[str]:
    return {case.name for case in target.cases if case.result is CaseVerdict.PASSED}


class _PoolWithHotfix(Pool):
    """Workers that import a hotfix first, as its users do. oneDNN is left as they would have it."""

    def __init__(self, wheel: Wheel, *, name: str, site: Path) -> None:
        super().__init__(wheel)
        self.variables = {"CUDA_VISIBLE_DEVICES": ""}
        self._hotfix = {"name": name, "site": str(site)}

    def worker_with(self, modules: Mapping[str, Any] | None) -> Worker:
        staged = modules or {"modules": [], "generated": []}
        return super().worker_with({**staged, "hotfix": self._hotfix})
