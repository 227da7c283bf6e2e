"""Whether applying each set again would make the same edits, now that the tree may have moved."""

from dataclasses import dataclass

from tfpatch.effects.checkout import grounds, inputs
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.errors import Refused
from tfpatch.model.tree import view
from tfpatch.plan.set_plan import SetPlan


@dataclass(frozen=True)
class Outlook:
    """What a fresh plan of an applied set says."""

    notes: tuple[str, ...]
    other_edits: tuple[str, ...] = ()  # the files in which it differs from what is applied
    misfits: tuple[str, ...] = ()


def of(checkout: Checkout) -> dict[str, Outlook]:
    """Each applied set's outlook, by name. It plans only if what a plan read has changed."""
    base = grounds.base(checkout)
    sets = checkout.sets
    is_current = all(inputs.still_hold(sets[at], sets[:at], base) for at in range(len(sets)))
    if is_current or checkout.rebase:  # no plan can be made on a rebase's conflict markers
        return {applied.name: Outlook(applied.plan.notes) for applied in checkout.sets}

    # The planner takes longer to import than the rest of `status` takes to run.
    from tfpatch.effects.checkout.transition import copies
    from tfpatch.model.tree.history import History
    from tfpatch.plan.planning.planner import plan_as_far_as_possible

    history = History(checkout.root)
    patch_sets = copies(checkout.sets)
    tree = grounds.as_tree(checkout, grounds.of(checkout, renewed=()))
    outlooks = {}
    for applied in checkout.sets:
        plans, misfits = plan_as_far_as_possible([patch_sets[applied.name]], tree, history)
        if misfits:
            outlooks[applied.name] = Outlook(applied.plan.notes, misfits=tuple(misfits))
        else:
            outlooks[applied.name] = Outlook(plans[0].notes, _differing(plans[0], applied.plan))
        tree = view.after(tree, applied.plan.changes)
    return outlooks


def require_current(checkout: Checkout) -> None:
    """Refuse where the tree has moved so that it no longer holds what a set means."""
    problems: list[str] = []
    for name, outlook in of(checkout).items():
        problems += outlook.misfits
        problems += [f"{name}: it would now edit {path} otherwise" for path in outlook.other_edits]
    if problems:
        raise Refused(
            "the tree has changed since the sets were applied; Bazel was not run",
            problems=problems,
            hint="Apply them again, or add --no-check to build the tree as it is.",
        )


def _differing(first: SetPlan, second: SetPlan) -> tuple[str, ...]:
    return tuple(sorted({change.path for change in set(first.changes) ^ set(second.changes)}))
