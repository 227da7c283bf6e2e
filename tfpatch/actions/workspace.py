"""The public Python API: a TensorFlow checkout, and what can be done with it.

Each method calls the action that the verb of the same name calls. It imports that action on first
use, so that a caller who only applies sets does not wait for Bazel's modules to load.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, TypeAlias

from tfpatch.actions.boundary import typed_errors
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results.changes import Changes
from tfpatch.actions.results.findings import CheckResult
from tfpatch.actions.results.runs import RunResult
from tfpatch.actions.results.status import Status
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.layout.root import find_root

StrPath: TypeAlias = str | os.PathLike[str]
Sets: TypeAlias = StrPath | Iterable[StrPath]


class Workspace:
    """A TensorFlow checkout. Get one with `Workspace.open`.

    A workspace remembers only where the checkout is. Each call reads the checkout afresh, and
    holds its lock no longer than the call lasts. A call that cannot do its work raises a
    `TfpatchError`.
    """

    def __init__(self, *, _root: Path, _patches: Path | None, _reporter: Reporter) -> None:
        self._root = _root
        self._patches = _patches
        self._reporter = _reporter

    @classmethod
    def open(
        cls,
        path: StrPath,
        *,
        patches: StrPath | None = None,
        on_note: Callable[[str], object] | None = None,
    ) -> Workspace:
        """Open the checkout that holds `path`.

        `patches` is the folder in which named sets are found, with the default of `--patches`.
        `on_note` gets each message that the command line would print on stderr.
        """
        with typed_errors():
            root = find_root(Path(path))
            patches_folder = None
            if patches is not None:
                # The caller may change the current folder between calls.
                patches_folder = Path(patches).absolute()
        return cls(_root=root, _patches=patches_folder, _reporter=Reporter.around(on_note))

    @property
    def tree(self) -> Path:
        """The root of the checkout."""
        return self._root

    def __repr__(self) -> str:
        return f"<tfpatch.Workspace at {self._root}>"

    def apply(
        self, sets: Sets, *, dry_run: bool = False, check: bool = True, commit: bool = False
    ) -> Changes:
        """Apply one set or several, with those that they require. It is all or nothing.

        With `check`, an error in those sets stops it. `commit` makes one git commit for each set.
        Raises `Refused` if a set does not fit, has an error, or collides with edits in the tree.
        """
        from tfpatch.actions.apply import apply_sets
        from tfpatch.actions.set_choice import SetChoice

        with typed_errors():
            outcome = apply_sets(
                self._root,
                SetChoice(words=_as_words(sets), patches=self._patches),
                dry_run=dry_run,
                check=check,
                commit=commit,
                reporter=self._reporter,
            )
        return outcome.changes

    def revert(self, sets: Sets | None = None, *, dry_run: bool = False) -> Changes:
        """Undo these sets, or all of them. Other edits in the tree stay.

        Raises `Refused` if such edits are in the way, or if a set that stays requires one of these.
        """
        from tfpatch.actions.revert import revert_sets
        from tfpatch.actions.set_choice import SetChoice

        with typed_errors():
            words = () if sets is None else _as_words(sets)
            choice = SetChoice(words=words, patches=self._patches)
            reversal = revert_sets(self._root, choice, dry_run=dry_run, reporter=self._reporter)
        return reversal.changes

    def status(self) -> Status:
        """Tell where each applied set stands."""
        from tfpatch.actions.status import read_status

        with typed_errors():
            return read_status(self._root, reporter=self._reporter)

    def check(
        self,
        sets: Sets | None = None,
        *,
        ops: str | Iterable[str] | None = None,
        ignore: str | Iterable[str] = (),
    ) -> CheckResult:
        """Find wiring mistakes, with no Bazel or compiler. It changes none of the tree's files.

        It checks `sets` and `ops` in the tree as it would be with only those sets applied. With no
        sets, it checks `ops` as they stand. With neither, it takes the applied sets and any op in
        uncommitted changes.
        `ignore` gives the codes of findings to leave out. If there is nothing to check, the
        result is `NOT_RUN`.
        """
        from tfpatch.actions.check import run_check
        from tfpatch.actions.set_choice import SetChoice

        with typed_errors():
            words = () if sets is None else _as_words(sets)
            report = run_check(
                self._root,
                SetChoice(words=words, patches=self._patches),
                ops=_as_op_names(ops),
                ignore=_as_tuple(ignore),
                reporter=self._reporter,
            )
        return report.as_public()

    def test(
        self,
        *,
        prebuilt: bool = False,
        scope: Literal["own", "upstream", "all"] = "own",
        configure: bool = False,
        python: StrPath | None = None,
        wheel: str | None = None,
        bazel: StrPath | None = None,
        bazel_arguments: str | Iterable[str] = (),
        check: bool = True,
        keep_server: bool = False,
    ) -> RunResult:
        """Test what the applied sets affect, with Bazel. A failed test is a result, not an error.

        The full build takes hours. With `prebuilt`, the pip wheel stands in for all that the sets
        do not own. The options are those of `tfpatch bazel-test`. `keep_server` leaves Bazel's
        server running, which makes the next run quicker.
        """
        from tfpatch.actions import build_options
        from tfpatch.actions.build import as_run_result, run_tests
        from tfpatch.effects.bazel.options import BuildOptions

        with typed_errors():
            options = BuildOptions(
                prebuilt=prebuilt,
                scope=build_options.parse_test_scope(scope),
                configure=configure,
                python=_as_program(python),
                wheel=wheel,
                bazel=_as_program(bazel),
                arguments=_as_tuple(bazel_arguments),
                keep_server=keep_server,
            )
            build_options.require_consistent(options, for_tests=True)
            report = run_tests(self._root, options, check=check, reporter=self._reporter)
        return as_run_result(report)


def _as_words(sets: Sets) -> tuple[str, ...]:
    """Write one set or several as the command line would get them."""
    if isinstance(sets, str | os.PathLike):
        sets = [sets]
    words = tuple(_as_word(patch_set) for patch_set in sets)
    if not words:
        # To the actions, no set means all that are applied. A list that came out empty must not.
        raise BadInput("the list of sets is empty")
    return words


def _as_op_names(ops: str | Iterable[str] | None) -> tuple[str, ...]:
    if ops is None:
        return ()
    names = _as_tuple(ops)
    if not names:  # as for sets, it would be taken for the default
        raise BadInput("the list of ops is empty")
    return names


def _as_word(name_or_path: StrPath) -> str:
    """Keep a string as it is, and write a path object so that it cannot be taken for a name.

    `Path("./xla")` prints as `xla`, which is also the name of a bundled set.
    """
    if isinstance(name_or_path, str):
        return name_or_path
    return str(Path(name_or_path).absolute())


def _as_program(program: StrPath | None) -> str | None:
    if program is None:
        return None
    return _as_word(program)


def _as_tuple(values: str | Iterable[str]) -> tuple[str, ...]:
    """Take a lone string as one value, and not as its characters."""
    if isinstance(values, str):
        return (values,)
    return tuple(values)
