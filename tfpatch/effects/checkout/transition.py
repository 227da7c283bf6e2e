"""From the sets that are applied to those that should be.

Nothing is undone by reverse patching. The wanted sets are planned on the tree without any set, and
the user's later edits are merged onto the result.
"""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tfpatch.effects.checkout import (
    grounds,
    journal,
    moved_rules,
    presence,
    state,
    survey,
    uncommitted,
)
from tfpatch.effects.checkout.grounds import Grounds
from tfpatch.effects.checkout.inputs import Recorder, still_hold
from tfpatch.effects.checkout.state import AppliedSet, Checkout, Earlier, Files, Transition
from tfpatch.ground.system.errors import BadInput, Refused, did_you_mean
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.ground.text.starlark import build_file
from tfpatch.model.layout import versions
from tfpatch.model.layout.packages import BUILD_NAMES
from tfpatch.model.sets import library, manifest
from tfpatch.model.sets.bare import MADE_UP_MANIFEST
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.plan.planning.planner import DoesNotFit, plan_sets
from tfpatch.plan.set_plan import combine


class EditsCollide(Refused):
    """The user's edits stand in the way."""


def to_apply(
    checkout: Checkout,
    chosen: Sequence[PatchSet],
    library_folder: Path,
    adopted: Grounds | None = None,
) -> Transition:
    """`adopted` holds the files whose edits have just become part of a set."""
    active, aside = copies(checkout.sets), copies(checkout.aside)
    with_required = library.with_requirements(chosen, aside | active, library_folder)
    asked = {patch_set.name: patch_set for patch_set in with_required}
    outcomes = {name: _outcome(checkout, patch_set) for name, patch_set in asked.items()}
    sets = library.in_order(list((active | asked).values()), absent=aside)

    if adopted is None:
        _refuse_conflicts(checkout, outcomes)
        plain = grounds.of(checkout, renewed=outcomes)
    else:
        # Capturing some files must not undo what the user took out of the others.
        plain = {**grounds.of(checkout, renewed=()), **adopted}
    absorbed = grounds.absorbed(checkout, plain)
    # A new plan must see the user's later edits, or it would repeat or claim them.
    is_repeat = set(outcomes.values()) == {"unchanged"}
    attempts = [plain, absorbed] if is_repeat else [absorbed, plain]
    transition = _first_that_works(checkout, sets, attempts, outcomes, settled=adopted or {})

    # The same set makes other edits where HEAD has moved under it.
    written = {write.path for write in transition.writes}
    old_plans = {applied.name: applied.plan for applied in checkout.sets}
    for applied in transition.sets:
        if outcomes.get(applied.name) == "unchanged":
            differing = set(applied.plan.changes) ^ set(old_plans[applied.name].changes)
            if written & {change.path for change in differing}:
                outcomes[applied.name] = "restored"
    return transition


def _outcome(checkout: Checkout, patch_set: PatchSet) -> str:
    standing = checkout.standings.get(patch_set.name)
    if not standing or standing.is_gone:
        return "applied"
    old = standing.applied
    if old.source != patch_set.source and MADE_UP_MANIFEST in {*old.contents, *patch_set.contents}:
        raise Refused(
            f"a set named {old.name} is applied from {old.source}",
            hint="Give this one another name with --name, or revert that one first.",
        )
    if old.contents != patch_set.contents:
        return "replaced"
    return "restored" if standing.gone or standing.missing else "unchanged"


def to_revert(checkout: Checkout, names: Collection[str]) -> Transition:
    known = [applied.name for applied in (*checkout.sets, *checkout.aside)]
    for name in names:
        if name not in known:
            raise BadInput(
                f"{name} is not applied{did_you_mean(name, known)}",
                hint="`tfpatch status` shows what is.",
            )
    _refuse_conflicts(checkout, names)
    _refuse_renamed(checkout, names)
    staying = copies([applied for applied in checkout.sets if applied.name not in names])
    sets = library.in_order(
        list(staying.values()),
        absent=[applied.name for applied in checkout.aside],
    )
    plain = grounds.of(checkout, names)
    attempts = [plain, grounds.absorbed(checkout, plain)]
    return _first_that_works(checkout, sets, attempts, dict.fromkeys(names, "reverted"), settled=())


def to_forget(checkout: Checkout) -> Transition:
    return Transition(
        [],
        [],
        {applied.name: "forgotten" for applied in (*checkout.sets, *checkout.aside)},
    )


def carry_out(
    checkout: Checkout,
    transition: Transition,
    earlier: Files | None = None,
    elsewhere: journal.Elsewhere = (),
) -> None:
    """Writes the files and the state. Before a first set, `earlier` is what differs from HEAD."""
    kept = checkout.earlier
    if not transition.sets:
        kept = kept if checkout.aside else Earlier()
    elif not checkout.sets:
        files = uncommitted.snapshot(checkout.root) if earlier is None else earlier
        kept = Earlier(checkout.head.commit, files)

    commits = {applied.name: applied.commits for applied in (*checkout.sets, *checkout.aside)}
    sets = [replace(new, commits=commits.get(new.name, ())) for new in transition.sets]
    result = replace(
        checkout,
        position=checkout.head.position,
        sets=sets,
        aside=[applied for applied in checkout.aside if applied.name not in transition.outcomes],
        earlier=kept,
    )
    if transition.writes or elsewhere or not state.is_saved(result):
        journal.commit(result, transition.writes, elsewhere)


def base(checkout: Checkout) -> view.Overlay:
    """The tree without its sets."""
    return grounds.base(checkout)


def copies(sets: Sequence[AppliedSet]) -> dict[str, PatchSet]:
    return {applied.name: manifest.parse(applied.contents, applied.source) for applied in sets}


def _first_that_works(
    checkout: Checkout,
    sets: Sequence[PatchSet],
    attempts: Sequence[Grounds],
    outcomes: dict[str, str],
    settled: Collection[str],
) -> Transition:
    """Tries each way to count the user's edits. The `settled` files have just been captured."""
    try:
        planned = _planned(checkout, sets, attempts[0], outcomes)
        results = {path: ground.before for path, ground in attempts[0].items()}
        for change in combine(applied.plan for applied in planned):
            results[change.path] = change.after
        writes, merged_by_rule = _writes(checkout, attempts[0], results)
    except (DoesNotFit, EditsCollide) as error:
        # A new set that the user's edits keep from fitting must not be planned without them.
        blamed = [problem.split(":")[0] for problem in error.problems]
        blames_new_set = any(outcomes.get(name) in ("applied", "replaced") for name in blamed)
        if attempts[0] == attempts[-1] or blames_new_set:
            raise
        try:
            return _first_that_works(checkout, sets, attempts[1:], outcomes, settled)
        except Refused:
            raise error from None
    transition = Transition(planned, writes, outcomes)
    _refuse_tangled(checkout, transition, {*settled, *merged_by_rule})
    return transition


def _planned(
    checkout: Checkout,
    sets: Sequence[PatchSet],
    on: Grounds,
    asked: Collection[str],
) -> list[AppliedSet]:
    """Plans the sets afresh, but for those at the bottom whose plans can stand.

    The plan of a set that is asked for stands while all that it read holds. That of another set
    also stands where HEAD has moved under it, so that it never blocks work on the rest.
    """
    base_tree = grounds.as_tree(checkout, on)
    recorder = Recorder(base_tree)
    tree: view.Tree = recorder
    removed = grounds.leftovers(checkout, asked).keys()
    planned: list[AppliedSet] = []
    for applied, patch_set in zip(checkout.sets, sets, strict=False):
        if (applied.source, applied.contents) != (patch_set.source, patch_set.contents):
            break
        if any(tree.read(change.path) != change.before for change in applied.plan.changes):
            break
        if applied.name in asked and not still_hold(applied, planned, base_tree):
            break
        if applied.inputs and removed & applied.inputs.files.keys():
            break
        planned.append(applied)
        tree = view.after(tree, applied.plan.changes)

    rest = sets[len(planned) :]
    if not rest:
        return planned
    plans = plan_sets(rest, tree, History(checkout.root))
    inputs = recorder.inputs(checkout.head.commit, str(versions.release(tree)))
    for plan, patch_set in zip(plans, rest, strict=True):
        inputs = replace(inputs, below=tuple(applied.name for applied in planned))
        planned.append(AppliedSet(plan, patch_set.source, patch_set.contents, inputs))
    return planned


def _writes(
    checkout: Checkout,
    on: Grounds,
    results: Mapping[str, File | None],
) -> tuple[list[Change], list[str]]:
    """Merges the results into the files on disk. Also lists those that were merged by rule."""
    writes = []
    merged_by_rule = []
    collisions = []
    for path, result in sorted(results.items()):
        disk = checkout.disk.read(path)
        change = Change(path, on[path].left if path in on else disk, result)
        try:
            if merged := _with_moved_rules(checkout, change):
                merged_by_rule.append(path)
            else:
                merged = merge_files(change.before, result, disk)
            if merged and merged not in (disk, result) and posixpath.basename(path) in BUILD_NAMES:
                _refuse_repeats(merged, disk)
        except Collision as collision:
            where = f"{path}:{collision.line}" if collision.line else path
            collisions.append(
                f"{where}: you edited what tfpatch must {'change' if result else 'remove'}",
            )
            continue
        if merged != disk:
            writes.append(Change(path, disk, merged))
    if collisions:
        raise EditsCollide(
            "your own edits are in the way; nothing was changed",
            problems=collisions,
            hint="Save them into the set with `tfpatch capture`, or undo them. "
            "`tfpatch revert --forget` leaves every file as it is.",
        )
    return writes, merged_by_rule


def _with_moved_rules(checkout: Checkout, change: Change) -> File | None:
    """A BUILD file merged by rule, if a set's lines have left their places and that finds them."""
    path = change.path
    if posixpath.basename(path) not in BUILD_NAMES:
        return None
    standings = [checkout.standings[applied.name] for applied in checkout.sets]
    if not any(path in standing.overridden for standing in standings):
        return None
    for standing in standings:
        # An edit that has no place in HEAD is no part of the change, and would be left behind.
        is_dormant = any(dormant.path == path for dormant in standing.applied.dormant)
        if is_dormant and path in standing.tangled:
            return None
    return moved_rules.merged(change, checkout.disk.read(path))


def _refuse_repeats(merged: File, disk: File | None) -> None:
    """Lines can merge cleanly and still give two rules one name."""
    repeats = build_file.repeats(merged.data)
    if new := repeats.keys() - build_file.repeats(disk.data if disk else b"").keys():
        raise Collision(repeats[min(new)])


def _refuse_conflicts(checkout: Checkout, names: Collection[str]) -> None:
    """Between conflict markers a set's edit is both there and not."""
    problems = []
    for applied in checkout.sets:
        if applied.name in names:
            conflicts = checkout.standings[applied.name].conflicts
            problems += [f"{path}:{line}" for path, line in conflicts.items()]
    if problems:
        raise EditsCollide(
            "git's conflict markers are in a set's files; nothing was changed",
            problems=dict.fromkeys(problems),
            hint="Resolve the conflicts first, or restore those files with git.",
        )


def _refuse_renamed(checkout: Checkout, names: Collection[str]) -> None:
    """A set's edits would stay behind in a file that the user has given another name."""
    lost = []
    for applied in (*checkout.sets, *checkout.aside):
        for change in (*applied.plan.changes, *applied.dormant):
            if applied.name in names and change.after and not checkout.disk.read(change.path):
                lost.append(change)
    if not (lost and checkout.head.commit):
        return
    known = survey.histories([*checkout.sets, *checkout.aside])
    problems = []
    for path, is_in_head in uncommitted.status(checkout.root, "no").items():
        if is_in_head or path in known:
            continue
        for change in lost:
            edits = presence.locate(change, checkout.disk.read(path))
            if any(edit.new for edit in presence.having(presence.Presence.PRESENT, edits)):
                problems.append(f"{change.path} is now {path}")
    if problems:
        raise EditsCollide(
            "a set's edits are in a file that you have renamed; nothing was changed",
            problems=dict.fromkeys(problems),
            hint="Give it its old name for the revert. `tfpatch revert --forget` leaves every file as it is.",
        )


def _refuse_tangled(checkout: Checkout, transition: Transition, settled: Collection[str]) -> None:
    """A merge takes a moved line for the user's own, and would leave it or add it again."""
    successors = {applied.name: applied for applied in transition.sets}
    results = view.after(checkout.disk, combine(applied.plan for applied in transition.sets))
    problems = []
    for old in checkout.sets:
        new = successors.get(old.name)
        for path, line in checkout.standings[old.name].tangled.items():
            if path in settled or (new and _edits_in(new, path) == _edits_in(old, path)):
                continue
            if new and results.read(path) == checkout.disk.read(path):
                continue  # the new plan gives just what is there
            problems.append(f"{path}:{line}: lines of {old.name} were moved, or merged by hand")
    if problems:
        raise EditsCollide(
            "a set's lines cannot be told from other changes; nothing was changed",
            problems=problems,
            hint="Put the lines back or delete them, or restore the file with git. "
            "`tfpatch revert --forget` leaves every file as it is.",
        )


def _edits_in(applied: AppliedSet, path: str) -> list[object]:
    """What a set's edits of a file remove and add, wherever they are."""
    edits: list[object] = [change for change in applied.dormant if change.path == path]
    for change in applied.plan.changes:
        if change.path == path:
            edits += [(edit.old, edit.new) for edit in presence.locate(change, change.before)]
    return edits
