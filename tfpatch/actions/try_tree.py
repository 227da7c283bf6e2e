"""`try` on a tree: test changes to TensorFlow's own code against the wheel, once or on every save.

With sets, those are planned on the tree. With none, a checkout's own changes are tried.
"""

import contextlib
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NoReturn

from packaging.version import Version

from tfpatch.actions import saves, swapping, tree_changes, tree_choice, try_sets, wheels
from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.tree_changes import TreeChanges
from tfpatch.actions.tree_choice import TreeChoice, TreePlace
from tfpatch.actions.try_sets import NO_INSTRUMENTS, Instruments, TryResult
from tfpatch.actions.wheels import SetsToCompile, WheelOptions
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.results.report import Command, RunReport, TargetReport
from tfpatch.effects.swap import workers
from tfpatch.effects.swap.workers import Pool
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import machine
from tfpatch.ground.system.errors import BadInput, TfpatchError, did_you_mean
from tfpatch.model.layout import versions
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.swap.choices import Request


@dataclass(frozen=True, kw_only=True)
class TreeTrial:
    """All that the user asks of `try` on a tree."""

    sets: SetChoice
    tree: TreeChoice
    wheels: WheelOptions
    request: Request  # with the paths of its tests as they were typed
    instruments: Instruments = NO_INSTRUMENTS
    compile_commands: bool = False
    report_file: Path | None = None  # where the caller writes each result; that is no edit


def is_on_tree(sets: SetChoice, tree: TreeChoice, *, tree_flags: Sequence[str]) -> bool:
    """Decide whether `try` plans on a tree. `tree_flags` are the given options that need one.

    A set is otherwise tried by itself, even inside a checkout.
    """
    if tree.is_explicit:
        return True
    if wheels.names_a_set(sets) and not tree_flags:
        return False
    if tree.has_checkout_at_hand():
        return True
    if tree_flags:
        raise WrongUsage(f"{tree_flags[0]} needs a tree. Give --tree DIR or --release VERSION.")
    return False


def try_once(
    trial: TreeTrial, *, on_run: Callable[[RunReport], None], reporter: Reporter
) -> TryResult:
    """Test the changes against each wheel. `on_run` gets each report as it is ready."""
    with _opened(trial, is_watching=False, reporter=reporter) as bench:
        return bench.run(bench.first_sets, on_run=on_run)


def try_on_each_save(
    trial: TreeTrial,
    *,
    on_run: Callable[[RunReport], None],
    on_result: Callable[[TryResult], None],
    on_error: Callable[[TfpatchError], object],
    reporter: Reporter,
) -> NoReturn:
    """Test the changes now and whenever the sets or the tree have changed, until an interrupt."""
    with _opened(trial, is_watching=True, reporter=reporter) as bench:
        try_sets.answer_each(
            saves.versions_on_tree(
                trial.sets, bench.first_sets, bench.place, report_file=trial.report_file
            ),
            lambda sets: on_result(bench.run(sets, on_run=on_run)),
            on_error=on_error,
            reporter=reporter,
        )


@contextlib.contextmanager
def _opened(trial: TreeTrial, *, is_watching: bool, reporter: Reporter) -> Iterator["_Bench"]:
    """Read the sets and find the tree. Whatever the runs start is ended with the block."""
    machine.require_linux("`try`")
    if wheels.names_a_set(trial.sets):
        sets = wheels.read_sets(trial.sets, reporter)
    else:
        _require_checkout_or_tests(trial)
        # There is no set to read, but an option that is meant for one must be refused.
        trial.sets.named_sets(reporter)
        sets = SetsToCompile(sets=[], named=[])

    place = tree_choice.locate(trial.tree, reporter)
    with contextlib.ExitStack() as open_pools:
        yield _Bench(
            trial=trial,
            place=place,
            first_sets=sets,
            is_watching=is_watching,
            open_pools=open_pools,
            reporter=reporter,
        )


def _require_checkout_or_tests(trial: TreeTrial) -> None:
    """Refuse what makes no sense without a set."""
    if trial.compile_commands:
        raise WrongUsage("--compile-commands is for a set's own files, so name a set.")
    is_commit = trial.tree.rev is not None or trial.tree.release is not None
    if is_commit and not trial.request.paths:
        raise WrongUsage("With --rev or --release, name a set or give --tests.")


@dataclass(kw_only=True)
class _Bench:
    """Makes the runs. The compiler and the wheels are found when the first one needs them."""

    trial: TreeTrial
    place: TreePlace
    first_sets: SetsToCompile
    is_watching: bool
    open_pools: contextlib.ExitStack
    reporter: Reporter

    _settings: Settings | None = None
    _release: Version | None = None  # the tree's, when the wheels were chosen
    _wheels: list[Wheel] = field(default_factory=list)
    _pools: dict[str, Pool] = field(default_factory=dict)  # by the wheel's Python

    def run(self, sets: SetsToCompile, *, on_run: Callable[[RunReport], None]) -> TryResult:
        """Read the changes as they are now, and test them against each wheel."""
        with self._changes(sets) as changes:
            request = request_in(changes.planned.tree, self.trial.request, root=self.place.folder)
            has_named_tests = any(outline.named_tests for outline in changes.planned.sets)
            if not changes.paths and not request.paths and not has_named_tests:
                report = self._report_of_no_change(sets, changes)
                on_run(report)
                if self.is_watching:
                    # The wheel is then installed by the time of the first save.
                    self._wheels_for(changes, sets)
                return TryResult(runs=[report])

            runs = []
            for wheel in self._wheels_for(changes, sets):
                report = swapping.run(
                    changes,
                    named=sets.named,
                    request=request,
                    pool=self._pool_of(wheel),
                    settings=self._compiler_settings(),
                    reporter=self.reporter,
                )
                if not self.is_watching:
                    self._close_pools()
                on_run(report)
                runs.append(report)
            return TryResult(runs=runs)

    @contextlib.contextmanager
    def _changes(self, sets: SetsToCompile) -> Iterator[TreeChanges]:
        place = self.place
        reporter = self.reporter
        if place.rev is not None:
            with tree_changes.of_sets_at(place.origin(), sets.sets, reporter=reporter) as changes:
                yield changes
        elif sets.sets:
            yield tree_changes.of_sets_in(
                place.folder, sets.sets, names=self.trial.sets.names, reporter=reporter
            )
        else:
            yield tree_changes.of_checkout(
                place.folder,
                is_ignored=lambda path: saves.is_own_output(path, self.trial.report_file),
                reporter=reporter,
            )

    def _report_of_no_change(self, sets: SetsToCompile, changes: TreeChanges) -> RunReport:
        if sets.sets:
            cause = "the sets change nothing in it"
        elif changes.origin:
            cause = "it has no applied set and no uncommitted edit"
        else:
            cause = "it has no applied set, and no commit to tell your edits from"
        return RunReport(
            command=Command.TEST,
            targets=[TargetReport(label="the tree", is_test=False, is_required=True, cause=cause)],
            sets=dict.fromkeys(sets.named, "it changes nothing in this tree"),
            notes=list(changes.notes),
        )

    def _compiler_settings(self) -> Settings:
        if not self._settings:
            is_edit_loop = self.place.rev is None and not self.first_sets.sets
            options = self.trial.wheels
            settings = swapping.settings_for(
                compiler=options.compiler,
                will_be_edited=self.is_watching or is_edit_loop,
                cuda=not options.no_cuda,
                timeout=options.timeout,
                reporter=self.reporter,
            )
            self._settings = self.trial.instruments.added_to(
                settings, is_compiler_named=bool(options.compiler)
            )
        return self._settings

    def _wheels_for(self, changes: TreeChanges, sets: SetsToCompile) -> list[Wheel]:
        """Return the wheels. They are chosen anew if git has moved the tree to another release."""
        release = versions.release(changes.planned.base)
        if release == self._release:
            return self._wheels

        # A missing compiler is reported before 1.5 GB is installed.
        settings = self._compiler_settings()
        self._close_pools()
        self._wheels = wheels.find_wheels_for_tree(
            release,
            self.trial.wheels,
            pin=self.place.pin,
            pins_file=self.trial.tree.pins_file,
            reporter=self.reporter,
        )
        self._release = release
        if self.trial.compile_commands:
            try_sets.write_compile_commands(sets.sets, self._wheels[0], settings)
        return self._wheels

    def _pool_of(self, wheel: Wheel) -> Pool:
        if wheel.python not in self._pools:
            opening = workers.opened(wheel, further_variables=self._compiler_settings().variables)
            self._pools[wheel.python] = self.open_pools.enter_context(opening)
        return self._pools[wheel.python]

    def _close_pools(self) -> None:
        self.open_pools.close()
        self._pools.clear()


def request_in(tree: Tree, request: Request, *, root: Path) -> Request:
    """Return the request with each test by its path in the tree."""
    paths = [_find_test(word, tree, root=root) for word in request.paths]
    return replace(request, paths=tuple(dict.fromkeys(paths)))


def _find_test(word: str, tree: Tree, *, root: Path) -> str:
    """Return the tree's path for a test, which is named from the current folder or the root."""
    candidates = []
    on_disk = Path(os.path.realpath(word))
    if on_disk.is_relative_to(root):
        candidates.append(on_disk.relative_to(root).as_posix())
    from_root = posixpath.normpath(word)
    if not from_root.startswith(("/", "..")):
        candidates.append(from_root)

    for path in candidates:
        if not tree.read(path):
            continue
        if not roles.is_test(path) and not roles.is_misnamed_test(path, contents(tree, path)):
            raise BadInput(f"--tests: {word} is no test; its name must end in _test.py or _test.cc")
        return path

    neighbours: list[str] = []
    for path in candidates:
        neighbours += filter(roles.is_test, tree.entries(posixpath.dirname(path)))
    suggestion = did_you_mean(posixpath.basename(from_root), neighbours)
    raise BadInput(
        f"--tests: the tree has no file {word}{suggestion}",
        hint="Give a test's path from the root of the tree, or from here inside a checkout.",
    )
