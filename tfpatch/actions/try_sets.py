"""Compiling sets against the pip wheel and running their tests, once or on every save."""

import contextlib
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from tfpatch.actions import saves, wheels
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.wheels import SetsToCompile, WheelOptions
from tfpatch.effects.addon import debugger, editors, sanitizers, toolchain, trial, worker
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.addon.worker import Worker
from tfpatch.effects.results.report import Result, RunReport, overall
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import machine
from tfpatch.ground.system.errors import BadInput, Refused, TfpatchError
from tfpatch.model.sets import locations
from tfpatch.model.sets.model import PatchSet

_COMPILE_COMMANDS = Path("compile_commands.json")
_TREE_HINT = "to test changes to existing code, give --tree DIR or --release VERSION"


@dataclass(frozen=True, kw_only=True)
class TryResult:
    """What came of trying the sets on each wheel."""

    runs: list[RunReport]

    @property
    def result(self) -> Result:
        return overall(run.result for run in self.runs)


@dataclass(frozen=True, kw_only=True)
class Instruments:
    """The ways to look closer at the sets' code than its tests do."""

    gdb: bool = False
    sanitize: str | None = None  # one of SANITIZERS
    benchmarks: bool = False

    def added_to(self, settings: Settings, *, is_compiler_named: bool) -> Settings:
        """Return the settings with these instruments. A lack of one shows before any compile."""
        if self.gdb:
            debugger.find()
        if self.sanitize:
            check = sanitizers.Check(self.sanitize)
            found = sanitizers.find(check, settings.toolchain, is_users_choice=is_compiler_named)
            settings = replace(settings, toolchain=found.toolchain, sanitizer=found)
        return replace(settings, gdb=self.gdb, benchmarks=self.benchmarks)


NO_INSTRUMENTS = Instruments()
SANITIZERS = [check.value for check in sanitizers.Check]


@dataclass(frozen=True, kw_only=True)
class Bench:
    """What stays the same from one run to the next: the wheels, and how to compile for them."""

    choice: SetChoice
    first_sets: SetsToCompile  # as they were when the bench was set up
    wheels: list[Wheel]
    settings: Settings
    reporter: Reporter

    def run(self, sets: SetsToCompile, started_worker: Worker) -> RunReport:
        """Compile and test the sets against the wheel that this worker has imported."""
        report = trial.run(
            sets=sets.sets,
            named=sets.named,
            worker=started_worker,
            settings=self.settings,
            say=self.reporter.say,
        )
        if report.missing_changes:
            report.notes.append(_TREE_HINT)
        return report


def set_up_bench(
    choice: SetChoice,
    options: WheelOptions,
    *,
    compile_commands: bool = False,
    instruments: Instruments = NO_INSTRUMENTS,
    reporter: Reporter,
) -> Bench:
    """Read the sets, find a compiler and install the wheels.

    With `compile_commands`, also write the file that tells editors how the sets are compiled.
    """
    machine.require_linux("`try`")
    to_compile = wheels.read_sets(choice, reporter)
    wheels.note_left_out(to_compile, reporter)
    settings = Settings(
        toolchain=toolchain.find(options.compiler),
        precompile=_editable_names(to_compile.sets),
        cuda=not options.no_cuda,
        timeout=options.timeout,
    )
    settings = instruments.added_to(settings, is_compiler_named=bool(options.compiler))
    chosen_wheels = wheels.find_wheels(to_compile.sets, options, reporter)

    if compile_commands:
        write_compile_commands(to_compile.sets, chosen_wheels[0], settings)
    return Bench(
        choice=choice,
        first_sets=to_compile,
        wheels=chosen_wheels,
        settings=settings,
        reporter=reporter,
    )


def write_compile_commands(sets: Sequence[PatchSet], wheel: Wheel, settings: Settings) -> None:
    """Write the file that tells editors how the sets' own sources are compiled."""
    text = editors.compile_commands(sets=sets, wheel=wheel, toolchain=settings.toolchain)
    _COMPILE_COMMANDS.write_text(text)


def _editable_names(sets: Sequence[PatchSet]) -> frozenset[str]:
    """Name the sets that the user may edit. Only for those does it pay to precompile headers."""
    names = set()
    for patch_set in sets:
        if not locations.is_bundled(patch_set.source):
            names.add(patch_set.name)
    return frozenset(names)


def try_once(bench: Bench, *, on_run: Callable[[RunReport], None] | None = None) -> TryResult:
    """Compile and test the sets against each wheel. `on_run` gets each report as it is ready."""
    runs = []
    for wheel in bench.wheels:
        with worker.started(wheel, variables=bench.settings.variables) as started_worker:
            report = bench.run(bench.first_sets, started_worker)
        if on_run:
            on_run(report)
        runs.append(report)
    return TryResult(runs=runs)


def try_on_each_save(
    bench: Bench,
    *,
    on_run: Callable[[RunReport], None],
    on_result: Callable[[TryResult], None],
    on_error: Callable[[TfpatchError], object],
    report_file: Path | None,
) -> NoReturn:
    """Try the sets now and whenever they have changed, until an interrupt.

    A mistake in the sets goes to `on_error`, and the watch goes on. `report_file` is where the
    caller writes each result, which must not count as a change.
    """
    with contextlib.ExitStack() as stack:
        # Each worker imports TensorFlow once, which is most of the time of a single run.
        workers = []
        for wheel in bench.wheels:
            starting = worker.started(wheel, variables=bench.settings.variables)
            workers.append(stack.enter_context(starting))

        answer_each(
            saves.versions_of(bench.choice, bench.first_sets, report_file=report_file),
            lambda sets: on_result(_try_with(workers, bench, sets, on_run=on_run)),
            on_error=on_error,
            reporter=bench.reporter,
        )


def answer_each(
    versions: Iterable[SetsToCompile | TfpatchError],
    answer: Callable[[SetsToCompile], None],
    *,
    on_error: Callable[[TfpatchError], object],
    reporter: Reporter,
) -> NoReturn:
    """Answer each version that a watch yields. A mistake in one does not end the watch."""
    for version in versions:
        started = time.monotonic()
        if isinstance(version, TfpatchError):
            on_error(version)
        else:
            try:
                answer(version)
            except (BadInput, Refused) as error:
                on_error(error)
        seconds = time.monotonic() - started
        reporter.say(f"That took {seconds:.1f} s. Waiting for a save; Ctrl-C ends it.")
    raise AssertionError("a watch never ends by itself")


def _try_with(
    workers: Sequence[Worker],
    bench: Bench,
    sets: SetsToCompile,
    *,
    on_run: Callable[[RunReport], None],
) -> TryResult:
    runs = []
    for started_worker in workers:
        report = bench.run(sets, started_worker)
        on_run(report)
        runs.append(report)
    return TryResult(runs=runs)
