"""Running sets against many revisions. One revision's failure never stops another.

All revisions are checked first, in parallel. Those with a set that passed then go to the depth
that was asked for, one at a time, since a compiler or Bazel takes the whole machine.
"""

import contextlib
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from tfpatch.actions import nearest_wheel, release_ranges
from tfpatch.actions.matrix import judging, revisions, series, steps
from tfpatch.actions.matrix.cells import Cell, CellResult, Matrix, Row, Stage
from tfpatch.actions.matrix.revisions import Location, Revision
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.workspace import Workspace
from tfpatch.effects.addon import toolchain
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.bazel.options import BuildOptions
from tfpatch.effects.releases import pins, store
from tfpatch.effects.releases.pins import Pin, Pins
from tfpatch.effects.wheel import install, probe
from tfpatch.effects.wheel.distance import Origin
from tfpatch.ground.system import machine, progress
from tfpatch.ground.system.errors import BadInput, EnvironmentFault, Refused
from tfpatch.model.layout import versions
from tfpatch.model.sets import conditions, selection
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree


@dataclass(frozen=True, kw_only=True)
class RevisionChoice:
    """Which revisions to run against, and where they come from."""

    releases: tuple[str, ...] = ()  # pins, by version or tag
    revs: tuple[str, ...] = ()  # any revisions of git's. With neither of these, all pins run
    pins_file: Path | None = None
    repository: str | None = None
    tree: Path | None = None  # a clone to read in place, which goes before `repository`


@dataclass(frozen=True, kw_only=True)
class _Job:
    """What is the same for every revision. It is sent to the worker processes."""

    sets: Sequence[PatchSet]
    apart: bool
    source: str  # a repository's folder or address
    pins: Pins
    depth: Stage
    build: BuildOptions  # its wheel and Python serve `try` too
    compiler: str | None
    reporter: Reporter


@dataclass(kw_only=True)
class _CheckedRevision:
    """A revision's row after the check, and what the deeper stages need to know of it."""

    revision: Revision
    row: Row
    # These are None if the revision was not needed, or could not be got.
    location: Location | None = None
    release: Version | None = None


def run_matrix(
    choice: SetChoice,
    revision_choice: RevisionChoice,
    *,
    depth: Stage,
    build: BuildOptions,
    compiler: str | None = None,
    combinations: Sequence[Names] = (),
    apart: bool = False,
    reporter: Reporter,
) -> Matrix:
    """Run the chosen sets, or all in the folder of sets, against each revision.

    The `python` or `wheel` of `build` takes the place of each pin's wheel. Each of the
    `combinations` adds its names to the chosen ones, and has rows of its own. With `apart`, the
    sets are not stacked.
    """
    sets = choice.all_sets_or_library(reporter)
    for names in combinations:
        selection.require_used(names, sets, option="--combination")
        for doubt in selection.doubts(names, sets):
            reporter.warn(doubt)
    all_pins = pins.load(revision_choice.pins_file, revision_choice.repository)
    chosen_revisions = _choose_revisions(revision_choice, all_pins)
    job = _Job(
        sets=sets,
        apart=apart,
        build=_options_for(depth, build),
        source=_choose_source(revision_choice, all_pins),
        pins=all_pins,
        depth=depth,
        compiler=compiler,
        reporter=reporter,
    )
    if depth in (Stage.TRY, Stage.PREBUILT):
        machine.require_linux(f"--depth {depth}")

    if not combinations:
        return Matrix(depth=depth, rows=_run_rows(job, chosen_revisions))

    rows_by_combination = {}
    for names in combinations:
        all_names = {**choice.names, **names}
        title = ",".join(conditions.as_words(all_names))
        selected = selection.all_with_names(sets, all_names)
        if title not in rows_by_combination:
            rows = _run_rows(replace(job, sets=selected), chosen_revisions)
            rows_by_combination[title] = [replace(row, combination=title) for row in rows]
    all_rows: list[Row] = []
    for rows_of_revision in zip(*rows_by_combination.values(), strict=True):
        all_rows += rows_of_revision
    return Matrix(depth=depth, rows=all_rows)


def _run_rows(job: _Job, chosen_revisions: Sequence[Revision]) -> list[Row]:
    """Take the sets as deep as they go on each revision."""
    depth = job.depth
    checked_revisions = _check_all(job, chosen_revisions)
    for number, checked in enumerate(checked_revisions, start=1):
        if depth is Stage.CHECK or not checked.row.passing_cells:
            continue
        count = f"{number} of {len(checked_revisions)}"
        job.reporter.say(f"== {checked.row.release}: {depth} ({count})")
        with judging.errors_stop_row(checked.row, depth), _deeper_step(job, checked) as step:
            judging.judge(checked.row, job.sets, stage=depth, step=step, apart=job.apart)

    rows = [checked.row for checked in checked_revisions]
    for row in rows:
        series.withdraw_empty_passes(row)
    return rows


def _choose_revisions(choice: RevisionChoice, all_pins: Pins) -> list[Revision]:
    chosen: list[Revision] = [all_pins.find(release) for release in choice.releases]
    chosen += choice.revs
    if not chosen:
        return list(all_pins.releases)
    # `--release 2.16 --release 2.16.1` may name one pin twice.
    return list(dict.fromkeys(chosen))


def _choose_source(choice: RevisionChoice, all_pins: Pins) -> str:
    """Prefer a clone on this machine to the repository that the pins file names."""
    if choice.tree or not choice.repository:
        clone = revisions.local_clone(choice.tree)
        if clone:
            return str(clone)
    return all_pins.repository


def _options_for(depth: Stage, build: BuildOptions) -> BuildOptions:
    if build.wheel:
        # A misspelt release is refused now, and not once in every row. All get the same nightly.
        build = replace(build, wheel=str(install.find_release(build.wheel)))
    return replace(
        build,
        prebuilt=depth is Stage.PREBUILT,
        configure=depth is Stage.BUILD,
        # Each revision has a server of its own, and together they would fill the memory.
        keep_server=False,
    )


def _check_all(job: _Job, chosen_revisions: Sequence[Revision]) -> list[_CheckedRevision]:
    """Check the sets on each revision, in parallel."""
    if len(chosen_revisions) == 1:
        return [_check(job, chosen_revisions[0])]

    pool = ProcessPoolExecutor(
        max_workers=min(machine.cores(), len(chosen_revisions)),
        # A forked worker has every module loaded already.
        mp_context=multiprocessing.get_context("fork"),
        initializer=machine.end_with_parent,
    )
    try:
        futures = [pool.submit(_check, job, revision) for revision in chosen_revisions]
        with progress.step("checking the releases", total=len(futures)) as checking:
            for _ in as_completed(futures):
                checking.advance()
        return [future.result() for future in futures]
    except BrokenProcessPool:
        raise EnvironmentFault("a worker was killed; has the machine run out of memory?") from None
    except KeyboardInterrupt:
        # The shutdown below would wait for each worker to finish its revision.
        for child in multiprocessing.active_children():
            child.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _check(job: _Job, revision: Revision) -> _CheckedRevision:
    """Get one revision, and check on it the sets that serve its release."""
    # Where the tag alone shows that no set is for this release, there is nothing to fetch.
    checked = _CheckedRevision(
        revision=revision, row=_new_row(revision, job.sets, release=_release_in_tag(revision))
    )
    if not checked.row.passing_cells:
        return checked

    with judging.errors_stop_row(checked.row, Stage.CHECKOUT):
        location = revisions.locate(revision, job.source, job.reporter)
        checked = _check_at(job, revision, location)
    return checked


def _check_at(job: _Job, revision: Revision, location: Location) -> _CheckedRevision:
    with (
        RevisionTree(location.repository, location.commit) as tree,
        History(location.repository) as history,
    ):
        # The tree has the last word on which release it is.
        release = versions.release(tree)
        row = _new_row(revision, job.sets, release=release, commit=location.commit)
        with judging.errors_stop_row(row, Stage.CHECK):
            step = steps.CheckStep(tree, history)
            judging.judge(row, job.sets, stage=Stage.CHECK, step=step, apart=job.apart)
            # A set that cannot even be planned has its verdict, and must not stop the others.
            with contextlib.suppress(BadInput, Refused):
                series.record_entries(
                    row, job.sets, tree=tree, history=history, release=release, apart=job.apart
                )
    return _CheckedRevision(revision=revision, row=row, location=location, release=release)


def _release_in_tag(revision: Revision) -> Version | None:
    """Return the release that a pin's tag names in full, as v2.16.1 does and v2.16 does not."""
    if isinstance(revision, Pin) and revision.version and len(revision.version.release) == 3:
        return versions.plain(revision.version)
    return None


def _new_row(
    revision: Revision,
    sets: Sequence[PatchSet],
    *,
    release: Version | None,
    commit: str | None = None,
) -> Row:
    """Make a row in which only the sets that are not for the release are stopped."""
    reasons = {}
    if release:
        reasons = release_ranges.sets_not_for(release, sets)

    names = conditions.as_words(selection.names_of(sets))
    row = Row(release=revisions.name_of(revision), cells=[])
    for patch_set in sets:
        cell = Cell(release=row.release, set=patch_set.name, commit=commit, names=names)
        if patch_set.name in reasons:
            cell.stop(CellResult.NOT_APPLICABLE, reasons[patch_set.name])
        row.cells.append(cell)
    return row


@contextlib.contextmanager
def _deeper_step(job: _Job, checked: _CheckedRevision) -> Iterator[steps.Step]:
    """Make the step that follows the check. What it needs lasts until the block ends."""
    assert checked.location and checked.release
    # A wheel that the user names overrides all that a pin says about tools.
    pin = None
    if isinstance(checked.revision, Pin) and not job.build.wheel:
        pin = checked.revision

    if job.depth is Stage.TRY:
        python = _python_with_wheel(job, pin, checked.release)
        settings = Settings(toolchain=toolchain.find(job.compiler))
        with contextlib.ExitStack() as processes:
            yield steps.TryStep(
                wheel=probe.probe(python),
                origin=_origin_of(checked.revision, checked.location),
                release=checked.release,
                settings=settings,
                compiler=job.compiler,
                processes=processes,
                reporter=job.reporter,
            )
        return

    options = job.build
    if job.depth is Stage.PREBUILT:
        options = replace(options, python=_python_with_wheel(job, pin, checked.release))
    elif pin:
        options = replace(options, bazel_version=pin.bazel, python_version=pin.python)

    location = checked.location
    say = job.reporter.say
    with store.scratch_tree(location.repository, location.commit, checked.row.release, say) as root:
        workspace = Workspace.open(root, on_note=job.reporter)
        yield steps.BazelStep(workspace=workspace, options=options, reporter=job.reporter)


def _origin_of(revision: Revision, location: Location) -> Origin:
    return Origin(
        repository=location.repository,
        commit=location.commit,
        pinned_version=revision.version if isinstance(revision, Pin) else None,
    )


def _python_with_wheel(job: _Job, pin: Pin | None, release: Version) -> str:
    """Return the user's Python, or install the user's wheel, the pin's, or the nearest there is."""
    if job.build.python:
        return job.build.python

    python_version = None
    if job.build.wheel:
        release = install.parse_release(job.build.wheel)
    elif pin:
        release = pin.wheel or release
        python_version = pin.python
    else:
        release = nearest_wheel.release_for(release, job.pins)
    return str(install.python_with(release, job.reporter.say, python_version))
