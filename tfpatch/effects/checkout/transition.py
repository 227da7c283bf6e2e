"""Going from the sets that are applied to those that should be.

Nothing is undone by reverse patching. The wanted sets are planned on the tree without any set, and
the user's later edits are merged onto the result. So `apply` and `revert` are the same work, with
another list of sets. `to_apply`, `to_revert` and `to_forget` only plan; `carry_out` writes.

The user's later edits can be counted in two ways. *On top of the sets*, the plan does not see them,
and they are merged onto its result. *In the base*, the plan sees them, and works around them. Each
command prefers one way, and falls back on the other.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.checkout import (
    baselines,
    inputs,
    journal,
    merging,
    partial,
    refusals,
    remembered,
    replanning,
    state_file,
    uncommitted,
)
from tfpatch.effects.checkout.baselines import Baselines
from tfpatch.effects.checkout.refusals import EditsCollide
from tfpatch.effects.checkout.state import (
    AppliedSet,
    Checkout,
    EarlierEdits,
    Files,
    SetOutcome,
    Transition,
)
from tfpatch.ground.system.errors import BadInput, Refused, did_you_mean
from tfpatch.ground.system.say import Say, say_nothing
from tfpatch.model.layout import versions
from tfpatch.model.sets import library, patch_names, selection
from tfpatch.model.sets.bare import MADE_UP_MANIFEST
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning.planner import DoesNotFit, plan_sets
from tfpatch.plan.set_plan import combine


class _Goal(NamedTuple):
    """What a command is to bring about."""

    sets: Sequence[PatchSet]  # all that should be applied afterwards, in order
    outcomes: dict[str, SetOutcome]  # by name, for the sets that the command is about
    captured_paths: Collection[str] = ()  # files whose edits have just become part of a set


class _Attempt(NamedTuple):
    """A transition that has been planned and merged, but not yet checked for tangled lines."""

    transition: Transition
    paths_merged_by_rule: Collection[str]


def to_apply(
    checkout: Checkout,
    chosen: Sequence[PatchSet],
    library_folder: Path,
    captured: Baselines | None = None,
    *,
    names: Names | None = None,
    note: Say = say_nothing,
) -> Transition:
    """Plan the application of the chosen sets, and of those that they require.

    `names` select their entries. With none, those that the checkout remembers do.
    `note` takes the remarks on the required sets that are read from the library.
    `capture` gives `captured`: the baselines of the files whose edits it has just put into a set.
    """
    applied_sets = stored_patch_sets(checkout.sets)
    aside_sets = stored_patch_sets(checkout.aside)
    known_sets = aside_sets | applied_sets
    with_required = library.with_requirements(chosen, known_sets, library_folder, note=note)
    names = names or {}
    selected = remembered.select(checkout, with_required, given=names)
    followers = remembered.following(list(applied_sets.values()), selected, given=names)
    requested = {}
    outcomes = {}
    for patch_set in (*selected, *followers):
        requested[patch_set.name] = patch_set
        outcomes[patch_set.name] = _outcome_of_applying(checkout, patch_set)
    wanted_sets = applied_sets | requested
    selection.require_used(names, list(wanted_sets.values()))
    goal = _Goal(
        sets=library.in_order(list(wanted_sets.values()), absent=aside_sets),
        outcomes=outcomes,
        captured_paths=captured or (),
    )

    if captured is None:
        refusals.refuse_conflict_markers(checkout, outcomes)
        partial.refuse_uncaptured_resolution(checkout, chosen)
        edits_on_top = baselines.of_files(checkout, renewed=outcomes)
    else:
        # Capturing some files must not undo what the user took out of the others.
        edits_on_top = baselines.of_files(checkout, renewed=())
        edits_on_top.update(captured)
    edits_in_base = baselines.with_later_edits(checkout, edits_on_top)

    if set(outcomes.values()) == {SetOutcome.UNCHANGED}:
        # Applying the same sets again should leave their plans as they are.
        transition = _reach(checkout, goal, preferred=edits_on_top, fallback=edits_in_base)
    else:
        # A new plan must see the user's later edits, or it would repeat or claim them.
        transition = _reach(checkout, goal, preferred=edits_in_base, fallback=edits_on_top)
    partial.refuse_building_on_a_part(transition.sets, goal.sets)
    return _with_restored_sets(checkout, transition)


def to_revert(checkout: Checkout, names: Collection[str]) -> Transition:
    """Plan the removal of the named sets, which may be applied or aside."""
    known_names = [applied.name for applied in checkout.known_sets]
    for name in names:
        if name not in known_names:
            raise BadInput(
                f"{name} is not applied{did_you_mean(name, known_names)}",
                hint="`tfpatch status` shows what is.",
            )
    refusals.refuse_conflict_markers(checkout, names)
    refusals.refuse_renamed_files(checkout, names)

    staying = [applied for applied in checkout.sets if applied.name not in names]
    staying_sets = list(stored_patch_sets(staying).values())
    aside_names = [applied.name for applied in checkout.aside]
    goal = _Goal(
        sets=library.in_order(staying_sets, absent=aside_names),
        outcomes=dict.fromkeys(names, SetOutcome.REVERTED),
    )
    edits_on_top = baselines.of_files(checkout, renewed=names)
    edits_in_base = baselines.with_later_edits(checkout, edits_on_top)
    return _reach(checkout, goal, preferred=edits_on_top, fallback=edits_in_base)


def to_forget(checkout: Checkout) -> Transition:
    """Plan to drop the record of all sets, and to leave every file as it is."""
    outcomes = {applied.name: SetOutcome.FORGOTTEN for applied in checkout.known_sets}
    return Transition(sets=[], writes=[], outcomes=outcomes)


def carry_out(
    checkout: Checkout,
    transition: Transition,
    *,
    earlier: Files | None = None,
    elsewhere: Sequence[journal.FolderChanges] = (),
    new_commits: Mapping[str, tuple[str, ...]] | None = None,
) -> None:
    """Write a transition's files and the new state, and the changes to sets `elsewhere`.

    With the first set, the state records what already differs from HEAD. A caller that has asked
    git for that meanwhile gives it as `earlier`. `new_commits` has, by set, the fingerprints of
    commits that are about to be made of it.
    """
    # A set that was planned afresh is still in the commits that were made while it was applied.
    old_records = {applied.name: applied for applied in checkout.known_sets}
    sets = []
    for applied in transition.sets:
        old = old_records.get(applied.name, applied)
        added = (new_commits or {}).get(applied.name, ())
        sets.append(
            replace(applied, commits=old.commits + added, patch_commits=old.patch_commits + added)
        )
    aside = [applied for applied in checkout.aside if applied.name not in transition.outcomes]

    new_state = replace(
        checkout,
        earlier=_earlier_edits(checkout, transition, earlier),
        position=checkout.head.position,
        sets=sets,
        aside=aside,
    )
    if transition.writes or elsewhere or not state_file.is_saved(new_state):
        journal.commit(new_state, transition.writes, elsewhere=elsewhere)


def stored_patch_sets(sets: Sequence[AppliedSet]) -> dict[str, PatchSet]:
    """Read the copies of these sets that the state keeps, by name. Their folders are not needed."""
    patch_sets = {}
    for applied in sets:
        patch_sets[applied.name] = replanning.stored_patch_set(applied)
    return patch_sets


def _earlier_edits(
    checkout: Checkout, transition: Transition, snapshot: Files | None
) -> EarlierEdits:
    """Return the user's edits from before the first set, as the new state should have them."""
    if transition.sets and not checkout.sets:
        if snapshot is None:
            snapshot = uncommitted.snapshot(checkout.root)
        return EarlierEdits(commit=checkout.head.commit, files=snapshot)
    if transition.sets or checkout.aside:
        return checkout.earlier
    return EarlierEdits()


def _outcome_of_applying(checkout: Checkout, patch_set: PatchSet) -> SetOutcome:
    """Say what applying a set amounts to, as far as that shows before it is planned."""
    set_survey = checkout.surveys.get(patch_set.name)
    if not set_survey or set_survey.is_gone:
        return SetOutcome.APPLIED

    old = set_survey.applied
    # A bare patch is named after its file, so two that have nothing in common may share a name.
    is_either_bare = library.is_bare(patch_set) or MADE_UP_MANIFEST in old.contents
    if is_either_bare and old.source != patch_set.source:
        raise Refused(
            f"a set named {old.name} is applied from {old.source}",
            hint="Give this one another name with --name, or revert that one first.",
        )

    if not patch_names.stops_at(patch_set, old.plan.until):
        return SetOutcome.APPLIED  # more of it, or less
    if old.contents != patch_set.contents or old.names != patch_set.names:
        return SetOutcome.REPLACED
    if set_survey.gone_files or set_survey.missing_edits:
        return SetOutcome.RESTORED
    return SetOutcome.UNCHANGED


def _with_restored_sets(checkout: Checkout, transition: Transition) -> Transition:
    """Correct the outcome of each unchanged set that makes other edits, now that HEAD has moved."""
    written_paths = {write.path for write in transition.writes}
    old_plans = {applied.name: applied.plan for applied in checkout.sets}
    outcomes = dict(transition.outcomes)
    for applied in transition.sets:
        if outcomes.get(applied.name) is not SetOutcome.UNCHANGED:
            continue
        differing = replanning.differing_files(applied.plan, old_plans[applied.name])
        if written_paths.intersection(differing):
            outcomes[applied.name] = SetOutcome.RESTORED
    return replace(transition, outcomes=outcomes)


def _reach(
    checkout: Checkout, goal: _Goal, *, preferred: Baselines, fallback: Baselines
) -> Transition:
    """Plan a transition from the preferred baselines, or failing that from the others.

    If neither works, the refusal is the one for the preferred baselines.
    """
    try:
        attempt = _attempt(checkout, goal, preferred)
    except (DoesNotFit, EditsCollide) as refusal:
        if fallback == preferred:
            raise
        # A new set that the user's edits keep from fitting must not be planned without them. Its
        # lines might merge cleanly, into a rule that is no longer the one that it names.
        if _blames_new_set(refusal, goal.outcomes):
            raise
        try:
            return _accept(checkout, goal, _attempt(checkout, goal, fallback))
        except Refused:
            raise refusal from None
    return _accept(checkout, goal, attempt)


def _blames_new_set(refusal: Refused, outcomes: Mapping[str, SetOutcome]) -> bool:
    """Whether what does not fit is a set, or a version of one, that is not applied yet."""
    new_sets = set()
    for name, outcome in outcomes.items():
        if outcome in (SetOutcome.APPLIED, SetOutcome.REPLACED):
            new_sets.add(name)
    return any(problem.set_name in new_sets for problem in refusal.problems)


def _attempt(checkout: Checkout, goal: _Goal, file_baselines: Baselines) -> _Attempt:
    """Plan the goal's sets on these baselines, and merge the result into the files on disk."""
    sets = _plan(checkout, goal, baselines.as_tree(checkout, file_baselines))
    # A file that no set changes any more goes back to its base.
    wanted = {path: baseline.base for path, baseline in file_baselines.items()}
    for change in combine(applied.plan for applied in sets):
        wanted[change.path] = change.after

    merged = merging.into_disk(checkout, file_baselines, wanted)
    transition = Transition(sets=sets, writes=merged.writes, outcomes=goal.outcomes)
    return _Attempt(transition=transition, paths_merged_by_rule=merged.paths_merged_by_rule)


def _accept(checkout: Checkout, goal: _Goal, attempt: _Attempt) -> Transition:
    """Return an attempt's transition, unless its merge has overlooked lines of a set."""
    settled_paths = {*goal.captured_paths, *attempt.paths_merged_by_rule}
    refusals.refuse_tangled_lines(checkout, attempt.transition, settled_paths=settled_paths)
    return attempt.transition


def _plan(checkout: Checkout, goal: _Goal, base_tree: Tree) -> list[AppliedSet]:
    """Plan the goal's sets afresh, but for those at the bottom whose plans can stand."""
    recording = inputs.RecordingTree(base_tree)
    tree: Tree = recording
    # These files are about to go, or to be added afresh.
    leftover_paths = baselines.of_leftovers(checkout, goal.outcomes).keys()

    planned: list[AppliedSet] = []
    for applied, patch_set in zip(checkout.sets, goal.sets, strict=False):
        if applied.source != patch_set.source or applied.contents != patch_set.contents:
            break
        if applied.names != patch_set.names or not _rests_on(applied, tree):
            break
        if not _stops_as_asked(applied, patch_set):
            break
        # The plan of a set that is asked for stands only while all that it read holds. That of
        # another set also stands where HEAD has moved, so that it never blocks work on the rest.
        is_requested = applied.name in goal.outcomes
        if is_requested and not inputs.still_hold(applied, below=planned, base=base_tree):
            break
        if applied.inputs and leftover_paths & applied.inputs.files.keys():
            break
        planned.append(applied)
        tree = view.after(tree, applied.plan.changes)

    remaining = goal.sets[len(planned) :]
    if not remaining:
        return planned
    with History(checkout.root) as history:
        plans = plan_sets(remaining, tree, history)

    # The sets were planned in one run, so each is recorded as having read all that any did.
    release = versions.as_text(versions.release_or_other(tree))
    shared_inputs = recording.inputs(commit=checkout.head.commit, release=release)
    for plan, patch_set in zip(plans, remaining, strict=True):
        names_below = tuple(lower.name for lower in planned)
        applied = AppliedSet(
            plan=plan,
            source=patch_set.source,
            contents=patch_set.contents,
            names=patch_set.names,
            inputs=replace(shared_inputs, below=names_below),
        )
        planned.append(applied)
    return planned


def _stops_as_asked(applied: AppliedSet, patch_set: PatchSet) -> bool:
    """Whether a set's plan covers as much of it as is now wanted."""
    if applied.plan.conflicts and not patch_set.marks_conflicts:
        return False
    return patch_names.stops_at(patch_set, applied.plan.until)


def _rests_on(applied: AppliedSet, tree: Tree) -> bool:
    """Whether each change of a set starts from the file that this tree has."""
    return all(tree.read(change.path) == change.before for change in applied.plan.changes)
