"""What a row can say of a series without running it: how each patch stands to the revision."""

from collections.abc import Sequence

from packaging.version import Version

from tfpatch.actions.matrix.cells import CellResult, Row
from tfpatch.model.sets import library
from tfpatch.model.sets.model import Patch, PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning import entry_fits, planner
from tfpatch.plan.planning.entry_fits import EntryFit


def record_entries(
    row: Row,
    sets: Sequence[PatchSet],
    *,
    tree: Tree,
    history: History,
    release: Version,
    apart: bool,
) -> None:
    """Record in the cells how each patch fits, and which entries their conditions leave out."""
    cells = {cell.set: cell for cell in row.cells if cell.result is not CellResult.NOT_APPLICABLE}
    sets = [patch_set for patch_set in sets if patch_set.name in cells]
    for patch_set in sets:
        cell = cells[patch_set.name]
        for entry in patch_set.entries:
            if entry.is_for(release) and not entry.is_selected:
                cell.left_out.append(f"{planner.title(entry)}, which is for `{entry.when}`")
        cell.is_all_left_out = bool(cell.left_out) and not any(
            entry.serves(release) for entry in patch_set.entries
        )

    # This plans the sets a second time, which those without patches need not wait for.
    with_patches = [patch_set for patch_set in sets if patch_set.patches]
    fits_by_set: dict[str, list[EntryFit]] = {}
    for patch_set in with_patches:
        if apart or not fits_by_set:
            stack = library.stack_of(patch_set, among=sets) if apart else sets
            fits_by_set = entry_fits.of_sets(stack, tree, history, release=release)
        for fit in fits_by_set[patch_set.name]:
            if isinstance(fit.entry, Patch):
                cells[patch_set.name].patches.append((fit.entry.source, fit.fit))


def withdraw_empty_passes(row: Row) -> None:
    """Take the pass from each set of which the conditions left nothing to check.

    This comes after all stages, since a set that requires such a set must still have its run.
    """
    for cell in row.passing_cells:
        if cell.is_all_left_out:
            cell.stop(CellResult.NOT_APPLICABLE, "its conditions leave out every entry")
