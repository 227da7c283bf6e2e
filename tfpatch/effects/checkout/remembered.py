"""The names of `--with` that a checkout remembers.

Each applied set keeps the values of the names that it uses. Together they are the checkout's.
"""

from collections.abc import Sequence

from tfpatch.effects.checkout.state import Checkout
from tfpatch.model.sets import selection
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.model import PatchSet


def names(checkout: Checkout) -> dict[str, str]:
    """Return the values that the checkout's sets were applied with, also those that are gone."""
    values: dict[str, str] = {}
    for applied in (*checkout.aside, *checkout.sets):
        values.update(applied.names)
    return values


def select(checkout: Checkout, sets: Sequence[PatchSet], *, given: Names) -> list[PatchSet]:
    """Select the sets' entries by the given names or, with none given, by the remembered ones.

    The two are never mixed. A name from the last command, such as one architecture, could
    otherwise hold beside the one that is meant to replace it.
    """
    if given:
        return selection.all_with_names(sets, given)
    shared_names = names(checkout)
    # A set that has come back, as from a stash, may differ from the others.
    own_names = {applied.name: applied.names for applied in checkout.sets}
    selected = []
    for patch_set in sets:
        values = {**shared_names, **own_names.get(patch_set.name, {})}
        selected.append(selection.with_names(patch_set, values))
    return selected


def following(
    applied_sets: Sequence[PatchSet], requested_sets: Sequence[PatchSet], *, given: Names
) -> list[PatchSet]:
    """Return those other applied sets that the given names change, as they are to be now.

    One name has one value in a checkout, so they follow the sets that are asked for.
    """
    if not given:
        return []
    new_names = {**selection.names_of(requested_sets), **given}
    requested = {patch_set.name for patch_set in requested_sets}
    changed_sets = []
    for patch_set in applied_sets:
        changed = selection.with_names(patch_set, {**patch_set.names, **new_names})
        if patch_set.name not in requested and changed.names != patch_set.names:
            changed_sets.append(changed)
    return changed_sets
