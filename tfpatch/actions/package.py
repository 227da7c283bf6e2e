"""Building wheels that add sets' ops to stock TensorFlow, or that fix its existing code.

One whose tests fail is not written.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tfpatch.actions import output_files, swapping, tree_changes, tree_choice, try_tree, wheels
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.tree_changes import TreeChanges
from tfpatch.actions.tree_choice import TreeChoice, TreePlace
from tfpatch.actions.wheels import WheelOptions
from tfpatch.effects.addon import package, toolchain, worker
from tfpatch.effects.addon.package import Package, Packaging
from tfpatch.effects.addon.settings import BUNDLED_FOLDER, Settings
from tfpatch.effects.results.report import Result, RunReport, overall
from tfpatch.effects.swap import hotfix, workers
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import machine
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.layout import versions
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.model import PatchSet
from tfpatch.plan.swap.choices import Request


@dataclass(frozen=True, kw_only=True)
class PackageRun:
    """What came of packaging the sets for one release of TensorFlow."""

    result: Result
    test: RunReport
    obstacle: str = ""  # why there is no package, where nothing failed
    files: tuple[Path, ...] = ()  # those that were written
    data_files: tuple[str, ...] = ()
    bundled_libraries: tuple[str, ...] = ()
    needed_libraries: tuple[str, ...] = ()  # each machine that uses the package must have these
    conditions: tuple[str, ...] = ()  # what a hotfix asks of the processes that import it


@dataclass(frozen=True, kw_only=True)
class PackageResult:
    """What came of packaging the sets for each release."""

    name: str
    runs: list[PackageRun]

    @property
    def result(self) -> Result:
        return overall(run.result for run in self.runs)


def package_sets(
    choice: SetChoice,
    options: WheelOptions,
    *,
    out: Path,
    name: str | None = None,
    bare_library: bool = False,
    on_run: Callable[[PackageRun], None] | None = None,
    reporter: Reporter,
) -> PackageResult:
    """Build, test and write one package for each wheel. `on_run` hears of each as it is ready.

    The default name is the last set's. With `bare_library`, the library is also written alone.
    """
    machine.require_linux("`package`")
    to_compile = wheels.read_sets(choice, reporter)
    wheels.note_left_out(to_compile, reporter)
    name = package.import_name(name or to_compile.sets[-1].name)
    settings = Settings(
        toolchain=toolchain.find(options.compiler),
        optimised=True,
        cuda=not options.no_cuda,
        timeout=options.timeout,
    )

    runs = []
    for wheel in wheels.find_wheels(to_compile.sets, options, reporter):
        with worker.started(wheel) as started_worker:
            packaging = package.make(
                name=name,
                sets=to_compile.sets,
                named=to_compile.named,
                worker=started_worker,
                settings=settings,
                say=reporter.say,
            )

        library_name = f"{name}-tf{wheel.release}.so" if bare_library else None
        run = _deliver(packaging, out=out, library_name=library_name, reporter=reporter)
        if on_run:
            on_run(run)
        runs.append(run)
    return PackageResult(name=name, runs=runs)


def package_hotfix(
    choice: SetChoice,
    options: WheelOptions,
    *,
    tree: TreeChoice,
    request: Request,
    out: Path,
    name: str | None = None,
    on_run: Callable[[PackageRun], None] | None = None,
    reporter: Reporter,
) -> PackageResult:
    """Do as `package_sets` does for sets that are planned on a tree, changes to its code included.

    `request` chooses the tests that must prove the change.
    """
    machine.require_linux("`package`")
    to_compile = wheels.read_sets(choice, reporter)
    name = package.import_name(name or to_compile.sets[-1].name)
    place = tree_choice.locate(tree, reporter)
    settings = swapping.settings_for(
        compiler=options.compiler,
        cuda=not options.no_cuda,
        timeout=options.timeout,
        reporter=reporter,
    )

    runs = []
    with _planned(to_compile.sets, place, names=choice.names, reporter=reporter) as changes:
        request = try_tree.request_in(changes.planned.tree, request, root=place.folder)
        release = versions.release(changes.planned.base)
        prove = partial(
            _prove,
            changes,
            named=to_compile.named,
            request=replace(request, is_for_hotfix=True),
            settings=settings,
            reporter=reporter,
        )
        for wheel in wheels.find_wheels_for_tree(
            release, options, pin=place.pin, pins_file=tree.pins_file, reporter=reporter
        ):
            outcome = hotfix.make(
                changes.planned,
                name=name,
                main_set=to_compile.sets[-1],
                origin=changes.origin,
                wheel=wheel,
                settings=settings,
                prove=partial(prove, wheel=wheel),
                say=reporter.say,
            )
            run = _deliver(outcome, out=out, library_name=None, reporter=reporter)
            run = replace(run, conditions=outcome.conditions)
            if on_run:
                on_run(run)
            runs.append(run)
    return PackageResult(name=name, runs=runs)


@contextlib.contextmanager
def _planned(
    sets: Sequence[PatchSet], place: TreePlace, *, names: Names, reporter: Reporter
) -> Iterator[TreeChanges]:
    if place.rev is None:
        yield tree_changes.of_sets_in(place.folder, sets, names=names, reporter=reporter)
        return
    with tree_changes.of_sets_at(place.origin(), sets, reporter=reporter) as changes:
        yield changes


def _prove(
    changes: TreeChanges,
    *,
    named: list[str],
    request: Request,
    wheel: Wheel,
    settings: Settings,
    reporter: Reporter,
) -> RunReport:
    with workers.opened(wheel) as pool:
        return swapping.run(
            changes, named=named, request=request, pool=pool, settings=settings, reporter=reporter
        )


def _deliver(
    packaging: Packaging, *, out: Path, library_name: str | None, reporter: Reporter
) -> PackageRun:
    """Write the package, if there is one, and with `library_name` its bare library too."""
    built = packaging.package
    if built is None:
        return PackageRun(
            result=packaging.result, test=packaging.report, obstacle=packaging.obstacle
        )

    contents_by_path = {out / built.file_name: built.contents}
    if library_name:
        contents_by_path[out / library_name] = built.bundle.library
        contents_by_path.update(_bundled_copies(built, out))
    for path, contents in contents_by_path.items():
        output_files.make_way(path)
        path.write_bytes(contents)

    if packaging.report.result is Result.NOT_RUN:
        reporter.warn("the package loads, and is untested: the sets have no test that ran")
    return PackageRun(
        result=packaging.result,
        test=packaging.report,
        files=tuple(contents_by_path),
        data_files=tuple(built.data_files),
        bundled_libraries=tuple(built.bundle.bundled),
        needed_libraries=tuple(built.bundle.needs),
    )


def _bundled_copies(built: Package, out: Path) -> dict[Path, bytes]:
    """Place the libraries that the ops link where the bare library looks for them."""
    copies = {}
    for name, contents in built.bundle.bundled.items():
        copy = out / BUNDLED_FOLDER / name
        if copy.exists() and copy.samefile(built.bundle.originals[name]):
            raise BadInput(
                f"{copy} is the library that the ops link, and its copy would replace it",
                hint="Give another folder with --out.",
            )
        copies[copy] = contents
    return copies
