"""Finding the entries of a set that stop fitting because another of its patches has changed."""

from collections.abc import Sequence

from tfpatch.effects.authoring import combinations
from tfpatch.model.sets import selection
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning.planner import plan_what_fits


def notes(
    *, old: Sequence[PatchSet], new: Sequence[PatchSet], tree: Tree, history: History
) -> list[str]:
    """Name each entry that does not fit among the `new` sets, and did among the `old` ones."""
    advice = "`tfpatch apply --markers` shows the conflict"
    return [f"{entry} no longer fits; {advice}" for entry in _lost(old, new, tree, history)]


def notes_for_other_names(
    *, old: Sequence[PatchSet], new: Sequence[PatchSet], tree: Tree, history: History
) -> list[str]:
    """Name each entry that stops fitting only with other names than those in use."""
    all_names = combinations.other_names(new)
    if not all_names:
        return []
    named_entries = set(_misfit_entries(new, tree, history))
    texts = []
    for names in all_names:
        old_sets = selection.all_with_names(old, names)
        new_sets = selection.all_with_names(new, names)
        for entry in _lost(old_sets, new_sets, tree, history):
            if entry not in named_entries:
                named_entries.add(entry)
                title = combinations.title_of(names)
                texts.append(f"after this change, {entry} does not fit with {title}")
    return texts


def _lost(
    old: Sequence[PatchSet], new: Sequence[PatchSet], tree: Tree, history: History
) -> list[str]:
    misfits_now = _misfit_entries(new, tree, history)
    if not misfits_now:
        return []
    known = _misfit_entries(old, tree, history)
    return [entry for entry in misfits_now if entry not in known]


def _misfit_entries(sets: Sequence[PatchSet], tree: Tree, history: History) -> list[str]:
    misfits = plan_what_fits([patch_set.whole for patch_set in sets], tree, history).misfits
    return list(dict.fromkeys(f"{misfit.set_name}: {misfit.entry}" for misfit in misfits))
