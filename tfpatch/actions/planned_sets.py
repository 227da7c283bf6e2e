"""The plan from which `diff` and `export` start. Making it writes nothing."""

from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.effects.checkout import access, baselines, line_ends, remembered, transition
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.plan.planning.planner import plan_sets
from tfpatch.plan.set_plan import SetPlan


@dataclass(frozen=True, kw_only=True)
class PlannedSets:
    """Sets in the order to apply them, and the plan of each."""

    sets: list[PatchSet]
    plans: list[SetPlan]


def plan_without_applying(
    tree: Path | None, choice: SetChoice, *, rev: str | None, reporter: Reporter
) -> PlannedSets:
    """Plan the chosen sets, or else the applied ones, on `rev` or on the tree without any set."""
    sets = choice.all_sets(reporter)
    root = find_root(tree, or_repository=rev is not None)

    if rev is not None:
        if not sets:
            raise WrongUsage("With --rev, name a set or give --mode.")
        with RevisionTree(root, rev) as revision, History(root) as history:
            plans = plan_sets(sets, revision, history)
    else:
        with access.opened(root, reporter.note) as checkout, History(root) as history:
            sets = remembered.select(checkout, sets, given=choice.names)
            if not sets:
                sets = list(transition.stored_patch_sets(checkout.sets).values())
            # A patch must fit other checkouts too, so it has the line ends that git stores.
            base = line_ends.AsStored(checkout, baselines.tree_without_sets(checkout))
            plans = plan_sets(sets, base, history)

    for plan in plans:
        for note in plan.notes:
            reporter.note(f"{plan.name}: {note}")
    return PlannedSets(sets=sets, plans=plans)
