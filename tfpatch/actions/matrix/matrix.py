"""Running sets against many revisions. One revision's failure never stops another."""

import contextlib
import multiprocessing
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from tfpatch.actions.matrix import steps
from tfpatch.actions.matrix.cells import NOT_APPLICABLE, Cell, Row
from tfpatch.actions.matrix.steps import Step
from tfpatch.effects.bazel.job import Job
from tfpatch.effects.releases import partial_clones, store
from tfpatch.effects.releases.pins import Pin
from tfpatch.effects.results.report import FAILED, NOT_RUN, PASSED
from tfpatch.effects.wheel import install
from tfpatch.ground.system import cache, git, machine, progress
from tfpatch.ground.system.errors import BadInput, EnvironmentFault, Refused, TfpatchError
from tfpatch.model.layout import versions
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree

DEPTHS = ("check", "try", "prebuilt", "build")


@dataclass(frozen=True)
class Request:
    sets: Sequence[PatchSet]
    repository: str  # a folder is read in place; anything else is fetched into the cache
    depth: str
    job: Job  # its wheel and Python serve `try` too
    compiler: str | None = None


@dataclass(frozen=True)
class _Located:
    repository: Path
    commit: str
    release: Version


def run(request: Request, revisions: Sequence[Pin | str], say: cache.Say) -> list[Row]:
    if request.depth in ("try", "prebuilt"):
        machine.require_linux(f"--depth {request.depth}")
    checked = _check_all(request, revisions, say)
    for number, (revision, (row, located)) in enumerate(zip(revisions, checked, strict=True), 1):
        if (
            request.depth != "check"
            and located
            and any(cell.result == PASSED for cell in row.cells)
        ):
            say(f"== {row.cells[0].release}: {request.depth} ({number} of {len(revisions)})")
            with _guarded(row, request.depth), _deeper(request, revision, located, say) as step:
                _judge(row, request.sets, request.depth, step)
    return [row for row, _ in checked]


def _check_all(
    request: Request, revisions: Sequence[Pin | str], say: cache.Say
) -> list[tuple[Row, _Located | None]]:
    """Check the sets on each revision, in parallel."""
    if len(revisions) == 1:
        return [_checked(request, say, revisions[0])]
    pool = ProcessPoolExecutor(
        max_workers=min(machine.cores(), len(revisions)),
        mp_context=multiprocessing.get_context("fork"),
        initializer=machine.end_with_parent,
    )
    try:
        futures = [pool.submit(_checked, request, say, revision) for revision in revisions]
        with progress.step("checking the releases", total=len(futures)) as checking:
            for _ in as_completed(futures):
                checking.advance()
        return [future.result() for future in futures]
    except BrokenProcessPool:
        raise EnvironmentFault("a worker was killed; has the machine run out of memory?") from None
    except KeyboardInterrupt:
        for worker in multiprocessing.active_children():
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _name(revision: Pin | str) -> str:
    return revision if isinstance(revision, str) else revision.tag


def _checked(request: Request, say: cache.Say, revision: Pin | str) -> tuple[Row, _Located | None]:
    row = Row([Cell(_name(revision), found.name) for found in request.sets])
    located = None
    with _guarded(row, "checkout"):
        if isinstance(revision, Pin) and revision.version and len(revision.version.release) == 3:
            _mark_not_applicable(row, request.sets, versions.plain(revision.version))
        if any(cell.result == PASSED for cell in row.cells):
            repository, commit = _locate(request.repository, revision, say)
            tree = RevisionTree(repository, commit)
            located = _Located(repository, commit, versions.release(tree))
            row.cells = [Cell(cell.release, cell.set, commit=commit) for cell in row.cells]
            _mark_not_applicable(row, request.sets, located.release)
            with _guarded(row, "check"):
                _judge(row, request.sets, "check", steps.checking(tree, History(repository)))
    return row, located


def _locate(repository: str, revision: Pin | str, say: cache.Say) -> tuple[Path, str]:
    if not Path(repository).is_dir():
        if isinstance(revision, Pin):
            return store.folder(), store.pinned_commit(revision, repository, say)
        return store.folder(), store.latest_commit(revision, repository, say)
    name = f"refs/tags/{revision.tag}" if isinstance(revision, Pin) else revision
    commit = git.resolve(Path(repository), f"{name}^{{commit}}")
    if not commit:
        raise EnvironmentFault(
            f"{repository} has no {'tag' if isinstance(revision, Pin) else 'revision'} {_name(revision)}"
        )
    if isinstance(revision, Pin):
        store.require_pinned(
            revision, revision.commit or store.remembered(revision, repository), commit, repository
        )
    partial_clones.fill(Path(repository), commit)
    return Path(repository), commit


def _mark_not_applicable(row: Row, sets: Sequence[PatchSet], release: Version) -> None:
    for cell, cause in zip(row.cells, _out_of_range(sets, release), strict=True):
        if cause:
            cell.result, cell.cause = NOT_APPLICABLE, cause


def served(releases: Sequence[Pin], sets: Sequence[PatchSet]) -> list[Pin]:
    """Those for which some set may be applicable."""
    return [
        p
        for p in releases
        if not (sets and p.version and all(_out_of_range(sets, versions.plain(p.version))))
    ]


def _out_of_range(sets: Sequence[PatchSet], release: Version) -> list[str]:
    """For each set, why it does not serve the release, or nothing."""
    causes: dict[str, str] = {}
    for found in sets:
        needs = [
            f"it requires {needed.name}, which is not for {release}"
            for needed in found.requires
            if causes[needed.name]
        ]
        own = [] if release in found.tensorflow else [f"it is for TensorFlow {found.tensorflow}"]
        causes[found.name] = [*own, *needs, ""][0]
    return list(causes.values())


@contextlib.contextmanager
def _guarded(row: Row, step: str) -> Iterator[None]:
    """An error ends the cells that were still standing."""
    try:
        yield
    except (TfpatchError, OSError) as error:
        is_fault = isinstance(error, EnvironmentFault | OSError)
        cause = (
            "\n".join([error.message, *error.problems])
            if isinstance(error, TfpatchError)
            else str(error)
        )
        for cell in row.cells:
            if cell.result == PASSED:
                cell.result, cell.step, cell.cause, cell.is_fault = (
                    NOT_RUN if is_fault else FAILED,
                    step,
                    cause,
                    is_fault,
                )


@contextlib.contextmanager
def _deeper(
    request: Request, revision: Pin | str, located: _Located, say: cache.Say
) -> Iterator[Step]:
    job = request.job
    pin = revision if isinstance(revision, Pin) and not job.wheel else None
    if request.depth != "build" and not job.python:
        release = (
            install.parse_release(job.wheel)
            if job.wheel
            else (pin and pin.wheel) or located.release
        )
        job = replace(
            job, python=str(install.python_with(release, say, pin.python if pin else None))
        )
    if request.depth == "try":
        assert job.python
        with steps.trying(job.python, located.release, request.compiler, say) as step:
            yield step
        return
    if request.depth == "build" and pin:
        job = replace(job, bazel_version=pin.bazel, python_version=pin.python)
    with store.scratch_tree(located.repository, located.commit, _name(revision), say) as root:
        yield steps.building(root, job, say)


def _attempt(step: Step, sets: Sequence[PatchSet]) -> steps.Attempt:
    try:
        return step(sets)
    except (BadInput, Refused) as error:
        return steps.Attempt("\n".join([error.message, *error.problems]))


def _judge(row: Row, sets: Sequence[PatchSet], name: str, step: Step) -> None:
    """The sets run together, as they are applied. After a failure they are added one by one, to place the blame."""
    cells = {cell.set: cell for cell in row.cells if cell.result == PASSED}
    standing = [found for found in sets if found.name in cells]
    if not standing:
        return
    attempts = [together := _attempt(step, standing)]
    good = [] if together.failure else standing
    last_good = None if together.failure else together
    for found in standing if together.failure else ():
        cell = cells[found.name]
        if lacking := [
            needed.name
            for needed in found.requires
            if all(needed.name != other.name for other in good)
        ]:
            cell.result, cell.cause = NOT_RUN, f"it requires {lacking[0]}, which failed"
            continue
        attempt = together if [*good, found] == standing else _attempt(step, [*good, found])
        attempts += [attempt] * (attempt is not together)
        if attempt.failure:
            cell.result, cell.cause = FAILED, attempt.failure
        else:
            good, last_good = [*good, found], attempt
    for cell in cells.values():
        cell.step = name
        if last_good and cell.result == PASSED:
            cell.not_covered = last_good.not_covered
            if cell.set in last_good.untested:
                cell.result, cell.cause = NOT_RUN, last_good.untested[cell.set]
    row.actions = dict(sum((Counter(attempt.actions) for attempt in attempts), Counter()))
