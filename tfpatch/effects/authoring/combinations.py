"""Planning sets under enough combinations of names that each conditional patch is in one plan."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from packaging.version import Version

from tfpatch.ground.system.errors import in_brief
from tfpatch.model.sets import conditions, selection
from tfpatch.model.sets.conditions import UNSET, Condition, Names
from tfpatch.model.sets.model import Patch, PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning.planner import plan_sets, plan_what_fits
from tfpatch.plan.set_plan import SetPlan, UnitKind

_MOST_TRIED = 10_000  # combinations of values, for one condition


class Effect(StrEnum):
    """What a patch for the release does in one combination."""

    LEFT_OUT = "left-out"
    NONE = "none"  # the tree has its change already
    CHANGES = "changes"


@dataclass(frozen=True, kw_only=True)
class Combination:
    """Some values for the names, and the sets and plans that they give."""

    names: Names
    sets: Sequence[PatchSet]
    plans: Sequence[SetPlan]

    @property
    def title(self) -> str:
        return title_of(self.names)

    def effect_of(self, set_position: int, patch: Patch) -> Effect:
        """Say what a patch of one of the sets does here."""
        units = []
        for unit in self.plans[set_position].units:
            if unit.kind is UnitKind.PATCH and unit.index == patch.index:
                units.append(unit)
        if not units:
            return Effect.LEFT_OUT
        return Effect.CHANGES if any(unit.changes for unit in units) else Effect.NONE


@dataclass(frozen=True, kw_only=True)
class Unplanned:
    """A patch that changes nothing in any plan. Recipes do keep patches that no build uses."""

    set_position: int
    patch: Patch
    reason: str


@dataclass(frozen=True, kw_only=True)
class Covering:
    """Plans that between them have every patch of a release that fits."""

    combinations: Sequence[Combination]  # the first has the sets' own names
    unplanned: Sequence[Unplanned]


def title_of(names: Names) -> str:
    """Spell some names for a message."""
    return ", ".join(conditions.as_words(names)) or "no name"


def other_names(sets: Sequence[PatchSet]) -> list[Names]:
    """List values for the names that select other entries than the sets' own values do.

    The candidates are no name at all, and the fewest names that make each condition true.
    """
    all_conditions = [entry.when for each in sets for entry in each.entries if entry.when]

    def selection_by(names: Names) -> tuple[bool, ...]:
        return tuple(condition.holds(names) for condition in all_conditions)

    names_by_selection: dict[tuple[bool, ...], Names] = {selection_by({}): {}}
    for condition in all_conditions:
        names = min(_satisfying(condition, {}), key=len, default={})
        names_by_selection.setdefault(selection_by(names), names)
    names_by_selection.pop(selection_by(selection.names_of(sets)), None)
    return list(names_by_selection.values())


def covering(
    sets: Sequence[PatchSet], base: Tree, history: History, *, release: Version
) -> Covering:
    """Plan the sets with their own names, and again for each patch that no plan has so far.

    Raises `DoesNotFit` only if the first plan fails.
    """
    own_names = selection.names_of(sets)
    plans = plan_sets(sets, base, history)
    combinations = [Combination(names=own_names, sets=sets, plans=plans)]

    def is_planned(condition: Condition) -> bool:
        return any(condition.holds(combination.names) for combination in combinations)

    failures = []
    for position, patch_set in enumerate(sets):
        for patch in patch_set.patches:
            if not patch.when or not patch.is_for(release) or is_planned(patch.when):
                continue
            outcome = _selecting(patch.when, sets, base, history)
            if isinstance(outcome, Combination):
                combinations.append(outcome)
            else:
                failures.append(Unplanned(set_position=position, patch=patch, reason=outcome))

    combinations += _needing_idle_patches(combinations, base, history)

    unplanned = []
    for failure in failures:
        # The names for a later patch may have selected it after all.
        if failure.patch.when and not is_planned(failure.patch.when):
            unplanned.append(failure)
    unplanned += _idle_on_own_base(combinations, history, release)
    return Covering(combinations=combinations, unplanned=unplanned)


def _needing_idle_patches(
    combinations: Sequence[Combination], base: Tree, history: History
) -> list[Combination]:
    """Find other names under which a patch is needed that has changed nothing so far.

    A conditional patch may have made its change, and it must then not pass for upstream's.
    """
    sets = combinations[0].sets
    idle = []
    for position, patch_set in enumerate(sets):
        for patch in patch_set.patches:
            effects = [combination.effect_of(position, patch) for combination in combinations]
            if Effect.NONE in effects and Effect.CHANGES not in effects:
                idle.append((position, patch))

    found = []
    for names in other_names(sets):
        if not idle:
            break
        selected = selection.all_with_names(sets, names)
        plans, misfits = plan_what_fits(selected, base, history)
        combination = Combination(names=names, sets=selected, plans=plans)
        needed = [pair for pair in idle if combination.effect_of(*pair) is Effect.CHANGES]
        if needed and not misfits:
            found.append(combination)
            idle = [pair for pair in idle if pair not in needed]
    return found


def _idle_on_own_base(
    combinations: Sequence[Combination], history: History, release: Version
) -> list[Unplanned]:
    """Find the patches that change nothing even in the release that they were listed for.

    Upstream has not taken those since, so an export is no occasion to drop them.
    """
    idle = []
    for position, patch_set in enumerate(combinations[0].sets):
        for patch in patch_set.patches:
            if patch.base != f"v{release}" or not patch.is_for(release):
                continue
            effects = [combination.effect_of(position, patch) for combination in combinations]
            if Effect.NONE not in effects or Effect.CHANGES in effects:
                continue
            # The tree may be ahead of the tag whose number it bears, so ask the tag itself.
            own_base = history.tree(patch.base)
            combination = combinations[effects.index(Effect.NONE)]
            if own_base is None:
                reason = f"it changes nothing here, and its own base, {patch.base}, is not at hand"
            elif _is_idle_on(own_base, combination, position, patch, history):
                reason = f"it changes nothing even in its own base, {patch.base}"
            else:
                continue
            idle.append(Unplanned(set_position=position, patch=patch, reason=reason))
    return idle


def _is_idle_on(
    tree: Tree, combination: Combination, set_position: int, patch: Patch, history: History
) -> bool:
    """Tell whether a patch fits another tree, and changes nothing there."""
    plans, misfits = plan_what_fits(combination.sets, tree, history)
    if len(plans) != len(combination.sets):
        return False
    if any(misfit.entry == patch.origin for misfit in misfits):
        return False
    return replace(combination, plans=plans).effect_of(set_position, patch) is Effect.NONE


def _selecting(
    condition: Condition, sets: Sequence[PatchSet], base: Tree, history: History
) -> Combination | str:
    """Plan the sets with names that make a condition true, or else say why that fails."""
    reason = "no names were found that select it"
    tried = []
    # The fewest names come first, since the user's may contradict the patch's, as two
    # architectures do. But the patch may rest on another, which only the user's names select.
    for start in ({}, selection.names_of(sets)):
        changes = min(_satisfying(condition, start), key=len, default=None)
        names = {**start, **(changes or {})}
        words = conditions.as_words(names)
        if changes is None or words in tried:
            continue
        tried.append(words)
        selected = selection.all_with_names(sets, names)
        plans, misfits = plan_what_fits(selected, base, history)
        if not misfits:
            return Combination(names=names, sets=selected, plans=plans)
        reason = f"with {', '.join(words) or 'no name'} the sets do not fit: {in_brief(misfits[0])}"
    return reason


def _satisfying(condition: Condition, start: Names) -> Iterator[dict[str, str]]:
    """Yield changes to the start's values that make the condition true."""
    choices = []
    for name, values in condition.telling_values().items():
        choices.append([(name, value) for value in (start.get(name, UNSET), *values, UNSET)])
    for pairs in itertools.islice(itertools.product(*choices), _MOST_TRIED):
        changes = {name: value for name, value in pairs if value != start.get(name, UNSET)}
        if condition.holds({**start, **changes}):
            yield changes
