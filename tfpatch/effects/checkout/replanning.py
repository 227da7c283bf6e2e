"""Whether applying each set again would make the same edits, now that the tree may have moved.

A set says what it means, and its edits follow from the tree. So all its edits can be in place after
a pull, and yet no longer be the right ones: upstream may have split the rule that it adds to.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from tfpatch.effects.checkout import baselines, inputs
from tfpatch.effects.checkout.state import AppliedSet, Checkout
from tfpatch.ground.system.errors import Problem, Refused
from tfpatch.ground.system.frozen import frozen
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.plan.set_plan import SetPlan

if TYPE_CHECKING:
    from tfpatch.model.sets.model import PatchSet


@frozen
class FreshPlan:
    """What a fresh plan of an applied set says."""

    notes: tuple[str, ...] = ()
    stale_files: tuple[str, ...] = ()  # the files in which it differs from what is applied
    misfits: tuple[Problem, ...] = ()


def replan(checkout: Checkout) -> dict[str, FreshPlan]:
    """Say what a fresh plan of each applied set gives, by name.

    The sets are really planned only if something that a plan read has changed.
    """
    # No plan can be made on a rebase's conflict markers.
    if checkout.rebase or _all_inputs_hold(checkout):
        return {applied.name: FreshPlan(notes=applied.plan.notes) for applied in checkout.sets}
    with History(checkout.root) as history:
        return _plan_again(checkout, history)


def require_current(checkout: Checkout) -> None:
    """Refuse to build a tree that has moved so that it no longer holds what a set means."""
    problems: list[Problem] = []
    for name, fresh_plan in replan(checkout).items():
        problems += fresh_plan.misfits
        for path in fresh_plan.stale_files:
            text = f"it would now edit {path} otherwise"
            problems.append(Problem(text, set_name=name, path=path))
    if problems:
        raise Refused(
            "the tree, or tfpatch, has changed since the sets were applied; Bazel was not run",
            problems=problems,
            hint="Apply them again, or add --no-check to build the tree as it is.",
        )


def stored_patch_set(applied: AppliedSet) -> "PatchSet":
    """Read the state's copy of a set, so that a plan of it stops where the applied one does."""
    from tfpatch.model.sets import manifest  # `status` mostly does without it

    patch_set = manifest.parse(applied.contents, applied.source, applied.names)
    plan = applied.plan
    return replace(patch_set, until=plan.until, marks_conflicts=bool(plan.conflicts))


def differing_files(first: SetPlan, second: SetPlan) -> tuple[str, ...]:
    """Return the files that two plans do not change in the same way, sorted."""
    unshared_changes = set(first.changes) ^ set(second.changes)
    return tuple(sorted({change.path for change in unshared_changes}))


def _all_inputs_hold(checkout: Checkout) -> bool:
    base = baselines.tree_without_sets(checkout)
    for index, applied in enumerate(checkout.sets):
        if not inputs.still_hold(applied, below=checkout.sets[:index], base=base):
            return False
    return True


def _plan_again(checkout: Checkout, history: History) -> dict[str, FreshPlan]:
    # The planner takes longer to import than the rest of `status` takes to run.
    from tfpatch.plan.planning.planner import plan_what_fits

    tree = baselines.as_tree(checkout, baselines.of_files(checkout, renewed=()))
    fresh_plans = {}
    for applied in checkout.sets:
        patch_set = stored_patch_set(applied)
        plans, misfits = plan_what_fits([patch_set], tree, history)
        if misfits:
            fresh_plan = FreshPlan(notes=applied.plan.notes, misfits=tuple(misfits))
        else:
            stale_files = differing_files(plans[0], applied.plan)
            fresh_plan = FreshPlan(notes=plans[0].notes, stale_files=stale_files)
        fresh_plans[applied.name] = fresh_plan
        # The next set is planned on this one as it is applied, so each answers only for itself.
        tree = view.after(tree, applied.plan.changes)
    return fresh_plans
