"""A set that is applied only up to one of its patches, and what may be done beside it.

Such a set must never pass for the whole. So `access.opened` refuses its checkout to every command
that has not said that it can tell the difference.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tfpatch.effects.checkout.state import AppliedSet, Checkout
from tfpatch.ground.system.errors import Problem, Refused

if TYPE_CHECKING:  # every command loads this module before it needs any set
    from tfpatch.model.sets.model import PatchSet


def refuse_partial_sets(checkout: Checkout) -> None:
    """Raise if a set is applied only in part."""
    for applied in checkout.sets:
        if applied.plan.conflicts:
            raise Refused(
                f"{applied.name} has stopped at a conflict in {applied.plan.until}",
                problems=applied.plan.conflicts,
                hint="Resolve it and run `tfpatch capture`, and then apply the rest. Or revert it.",
            )
        if applied.plan.until:
            raise Refused(
                f"{applied.name} is applied only up to {applied.plan.until}",
                hint="Apply it again without --until, or revert it.",
            )


def refuse_building_on_a_part(planned: Sequence[AppliedSet], sets: Sequence[PatchSet]) -> None:
    """Raise if one of the sets requires a partial one, or if two would be partial."""
    partial_plans = [applied.plan for applied in planned if applied.plan.until]
    if len(partial_plans) > 1:
        names = " and ".join(plan.name for plan in partial_plans)
        raise Refused(
            f"{names} cannot both be applied in part; nothing was changed",
            hint="Apply one of them whole first, or revert it.",
        )
    for plan in partial_plans:
        for patch_set in sets:
            if any(requirement.name == plan.name for requirement in patch_set.requires):
                raise Refused(
                    f"{patch_set.name} requires all of {plan.name}, which stops at {plan.until}",
                    hint=f"Apply {plan.name} whole, or leave out or revert {patch_set.name}.",
                )


def refuse_uncaptured_resolution(checkout: Checkout, sets: Sequence[PatchSet]) -> None:
    """Raise if applying these sets would only write the markers again that the user has edited."""
    contents_by_name = {patch_set.name: patch_set.contents for patch_set in sets}
    for applied in checkout.sets:
        if contents_by_name.get(applied.name) != applied.contents:
            continue
        survey = checkout.surveys[applied.name]
        edited_paths = {*survey.modified_files, *survey.gone_files}
        problems = []
        for path in applied.plan.conflicts:
            if path in edited_paths:
                problems.append(Problem(path, path=path))
        if problems:
            raise Refused(
                f"your resolution of {applied.plan.until} is not in the set yet",
                problems=problems,
                hint="Run `tfpatch capture` first.",
            )
