"""Deciding the cells of one row: which sets passed a step, and which one is to blame."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from tfpatch.actions.matrix.cells import Cell, CellResult, Row, Stage
from tfpatch.actions.matrix.steps import Attempt, Step
from tfpatch.ground.system.errors import BadInput, EnvironmentFault, Refused, TfpatchError, lines_of
from tfpatch.model.sets import library
from tfpatch.model.sets.model import PatchSet


def judge(row: Row, sets: Sequence[PatchSet], *, stage: Stage, step: Step, apart: bool) -> None:
    """Put the sets that have passed so far through a step, and record the outcome in the row.

    With `apart`, each set runs with only those that it requires.
    """
    if not apart:
        _judge_together(row, sets, stage=stage, step=step)
        return

    cells_by_set = {cell.set: cell for cell in row.passing_cells}
    candidates = [patch_set for patch_set in sets if patch_set.name in cells_by_set]
    for patch_set in candidates:
        stack = library.stack_of(patch_set, among=candidates)
        # A required set has its own verdict, so here it gets a cell that is thrown away.
        cells = [Cell(release=row.release, set=required.name) for required in stack[:-1]]
        own_row = Row(release=row.release, cells=[*cells, cells_by_set[patch_set.name]])
        _judge_together(own_row, stack, stage=stage, step=step)
        row.actions += own_row.actions


def _judge_together(row: Row, sets: Sequence[PatchSet], *, stage: Stage, step: Step) -> None:
    """Run the sets as they would be applied. Only a failure makes them run one by one."""
    cells_by_set = {cell.set: cell for cell in row.passing_cells}
    candidates = [patch_set for patch_set in sets if patch_set.name in cells_by_set]
    if not candidates:
        return

    attempts = _Attempts(step)
    candidates = _without_refused(candidates, cells_by_set, attempts)
    together = attempts.of(candidates)
    last_pass: Attempt | None = together
    if together.failure:
        last_pass = _place_blame(candidates, cells_by_set, attempts)

    for cell in cells_by_set.values():
        cell.step = stage
        if last_pass and cell.result is CellResult.PASSED:
            cell.not_covered = list(last_pass.not_covered)
            cell.coverage = list(last_pass.coverage.get(cell.set, ()))
            if cell.set in last_pass.untested:
                cell.stop(CellResult.NOT_RUN, last_pass.untested[cell.set])
    row.actions = attempts.actions


class _Attempts:
    """Runs a step at most once for each group of sets, and adds up Bazel's actions."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._attempts_by_names: dict[tuple[str, ...], Attempt] = {}
        self.actions: Counter[str] = Counter()

    def of(self, sets: Sequence[PatchSet]) -> Attempt:
        names = tuple(patch_set.name for patch_set in sets)
        if names not in self._attempts_by_names:
            try:
                attempt = self._step.attempt(sets)
            except (BadInput, Refused) as error:
                # These are the sets' own doing. A fault of the machine ends the whole row.
                attempt = Attempt(failure=_cause_of(error), is_misfit=True)
            self._attempts_by_names[names] = attempt
            self.actions += Counter(attempt.actions)
        return self._attempts_by_names[names]


def _without_refused(
    sets: list[PatchSet], cells_by_set: Mapping[str, Cell], attempts: _Attempts
) -> list[PatchSet]:
    """Stop the cells of the sets that cannot be swapped in, so that the others get their run."""
    attempt = attempts.of(sets)
    if attempt.failure or not attempt.refused:
        return sets

    causes: dict[str, str] = {}
    others = []
    for patch_set in sets:
        lacking = [needed.name for needed in patch_set.requires if needed.name in causes]
        if patch_set.name in attempt.refused:
            causes[patch_set.name] = attempt.untested[patch_set.name]
        elif lacking:
            causes[patch_set.name] = f"it requires {lacking[0]}, which was not run"
        else:
            others.append(patch_set)

    # A patch may rest on an earlier one without saying so. That it then does not fit is no failure.
    if not others or attempts.of(others).is_misfit:
        return sets
    for name, cause in causes.items():
        cells_by_set[name].stop(CellResult.NOT_RUN, cause)
    return _without_refused(others, cells_by_set, attempts)


def _place_blame(
    sets: Sequence[PatchSet], cells_by_set: Mapping[str, Cell], attempts: _Attempts
) -> Attempt | None:
    """Add the sets one by one, and stop the cell of each that turns a pass into a failure.

    Returns the attempt of all the sets that passed, or None if none did.
    """
    passed: dict[str, PatchSet] = {}
    last_pass = None
    for patch_set in sets:
        cell = cells_by_set[patch_set.name]
        lacking = [needed.name for needed in patch_set.requires if needed.name not in passed]
        if lacking:
            cell.stop(CellResult.NOT_RUN, f"it requires {lacking[0]}, which failed")
            continue

        attempt = attempts.of([*passed.values(), patch_set])
        if attempt.failure:
            cell.stop(CellResult.FAILED, attempt.failure)
        else:
            passed[patch_set.name] = patch_set
            last_pass = attempt
    return last_pass


@contextlib.contextmanager
def errors_stop_row(row: Row, stage: Stage) -> Iterator[None]:
    """Let an error within the block stop the row's passing cells, and not the whole matrix."""
    try:
        yield
    except (TfpatchError, OSError) as error:
        # A fault of the machine says nothing about the sets, so they have not failed.
        is_fault = isinstance(error, EnvironmentFault | OSError)
        result = CellResult.NOT_RUN if is_fault else CellResult.FAILED
        for cell in row.passing_cells:
            cell.stop(result, _cause_of(error))
            cell.step = stage
            cell.is_fault = is_fault


def _cause_of(error: TfpatchError | OSError) -> str:
    if isinstance(error, TfpatchError):
        return "\n".join(lines_of(error))
    return str(error)
