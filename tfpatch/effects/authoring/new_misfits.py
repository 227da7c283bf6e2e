"""Finding the entries of a set that stop fitting because another of its patches has changed."""

from collections.abc import Sequence

from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning.planner import plan_what_fits


def notes(
    *, old: Sequence[PatchSet], new: Sequence[PatchSet], tree: Tree, history: History
) -> list[str]:
    """Name each entry that does not fit among the `new` sets, and did among the `old` ones."""

    def misfit_entries(sets: Sequence[PatchSet]) -> list[str]:
        misfits = plan_what_fits([patch_set.whole for patch_set in sets], tree, history).misfits
        return list(dict.fromkeys(f"{misfit.set_name}: {misfit.entry}" for misfit in misfits))

    misfits_now = misfit_entries(new)
    if not misfits_now:
        return []
    known = misfit_entries(old)
    advice = "`tfpatch apply --markers` shows the conflict"
    return [f"{entry} no longer fits; {advice}" for entry in misfits_now if entry not in known]
