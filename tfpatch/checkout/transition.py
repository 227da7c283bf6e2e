"""From the sets that are applied to those that should be.

Nothing is undone by reverse patching. The wanted sets are planned from the bytes as they were before
tfpatch, and the user's later edits are merged onto the result.
"""

import contextlib
import posixpath
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tfpatch.checkout import journal, survey, uncommitted
from tfpatch.checkout.state import AppliedSet, Checkout, Transition
from tfpatch.edits import starlark
from tfpatch.edits.merge import Collision, merge_files
from tfpatch.errors import BadInput, Refused, did_you_mean
from tfpatch.layout.packages import BUILD_NAMES
from tfpatch.plan import Change, File, SetPlan, combine
from tfpatch.planning.planner import DoesNotFit, plan_sets
from tfpatch.sets import library, manifest
from tfpatch.sets.bare import MADE_UP_MANIFEST
from tfpatch.sets.model import PatchSet
from tfpatch.tree import view
from tfpatch.tree.history import History


class EditsCollide(Refused):
    """The user's edits stand in the way."""


class Ground(NamedTuple):
    """One file as it is without the sets, and as it would be had the user not edited it."""

    before: File | None
    left: File | None


Grounds = Mapping[str, Ground]


def to_apply(
    checkout: Checkout, chosen: Sequence[PatchSet], library_folder: Path, adopted: Grounds | None = None
) -> Transition:
    """`adopted` holds the files whose edits have just become part of a set."""
    standings = {standing.applied.name: standing for standing in survey.survey(checkout)}
    active, aside = copies(checkout.sets), copies(checkout.aside)
    asked = {found.name: found for found in library.with_requirements(chosen, aside | active, library_folder)}
    outcomes = {}
    for name, found in asked.items():
        old = standings.get(name)
        if not old:
            outcomes[name] = "applied"
        elif old.applied.source != found.source and MADE_UP_MANIFEST in {*old.applied.contents, *found.contents}:
            raise Refused(
                f"a set named {name} is applied from {old.applied.source}",
                hint="Give this one another name with --name, or revert that one first.",
            )
        elif old.applied.contents != found.contents:
            outcomes[name] = "replaced"
        else:
            outcomes[name] = "restored" if old.gone else "unchanged"
    sets = library.in_order(list((active | asked).values()), absent=aside)
    grounds = {**grounds_of(checkout, outcomes), **(adopted or {})}
    # A new plan must see the user's later edits, or it would repeat or claim them.
    attempts = [_absorbed(checkout, grounds), grounds] if set(outcomes.values()) != {"unchanged"} else [grounds]
    return _first_that_works(checkout, sets, attempts, outcomes)


def to_revert(checkout: Checkout, names: Collection[str]) -> Transition:
    known = [applied.name for applied in (*checkout.sets, *checkout.aside)]
    for name in names:
        if name not in known:
            raise BadInput(f"{name} is not applied{did_you_mean(name, known)}", hint="`tfpatch status` shows what is.")
    staying = copies([applied for applied in checkout.sets if applied.name not in names])
    sets = library.in_order(list(staying.values()), absent=[applied.name for applied in checkout.aside])
    grounds = grounds_of(checkout, names)
    return _first_that_works(checkout, sets, [grounds, _absorbed(checkout, grounds)], dict.fromkeys(names, "reverted"))


def to_forget(checkout: Checkout) -> Transition:
    return Transition([], [], {applied.name: "forgotten" for applied in (*checkout.sets, *checkout.aside)})


def carry_out(
    checkout: Checkout,
    transition: Transition,
    earlier: Mapping[str, File | None] | None = None,
    elsewhere: journal.Elsewhere = (),
) -> None:
    aside = [applied for applied in checkout.aside if applied.name not in transition.outcomes]
    if transition.writes or elsewhere or (transition.sets, aside) != (checkout.sets, checkout.aside):
        if earlier is None:
            earlier = checkout.earlier if checkout.sets else uncommitted.snapshot(checkout.root)
        journal.commit(
            replace(checkout, sets=transition.sets, aside=aside, earlier=earlier), transition.writes, elsewhere
        )


def base(checkout: Checkout) -> view.Overlay:
    """The tree without its sets."""
    grounds = grounds_of(checkout, [applied.name for applied in (*checkout.sets, *checkout.aside)])
    return view.Overlay(checkout.disk, {path: ground.before for path, ground in grounds.items()})


def copies(sets: Sequence[AppliedSet]) -> dict[str, PatchSet]:
    return {applied.name: manifest.parse(applied.contents, applied.source) for applied in sets}


def grounds_of(checkout: Checkout, renewed: Collection[str]) -> dict[str, Ground]:
    """Where a set that is `renewed` has gone from a file, that is not taken for an edit by the user."""
    grounds = {
        change.path: Ground(None, change.after)
        for applied in checkout.aside
        for change in applied.plan.changes
        if applied.name in renewed and not change.before and checkout.disk.read(change.path)
    }
    standings = survey.survey(checkout)
    for path, history in survey.histories(checkout.sets).items():
        gone = [standing.applied.name for standing in standings if path in standing.gone]
        excused = [name for name in gone if name in renewed]
        if not (excused and len(gone) == len(history)):  # otherwise the file on disk is the new base
            grounds[path] = Ground(history[0][1].before, survey.expected(history, excused))
    return grounds


def _absorbed(checkout: Checkout, grounds: Grounds) -> Grounds:
    """With the user's later edits taken into the base, where they can be told from the sets'."""
    result = dict(grounds)
    for path, (before, left) in grounds.items():
        disk = checkout.disk.read(path)
        with contextlib.suppress(Collision):
            theirs = merge_files(left, before, disk)
            # Where they undid some of our lines, planning from their version would bring those back.
            if _size(disk) - _size(theirs) == _size(left) - _size(before):
                result[path] = Ground(theirs, disk)
    return result


def _size(file: File | None) -> int:
    return len(file.data) if file else 0


def _first_that_works(
    checkout: Checkout, sets: Sequence[PatchSet], attempts: Sequence[Grounds], outcomes: dict[str, str]
) -> Transition:
    try:
        plans = _plans(checkout, sets, attempts[0])
        writes = _writes(checkout, attempts[0], combine(plans))
    except (DoesNotFit, EditsCollide) as error:
        # A new set that misfits only for the user's edits must not be planned as if they were not there.
        blames_new_set = any(
            outcomes.get(problem.split(":")[0]) in ("applied", "replaced") for problem in error.problems
        )
        if attempts[0] == attempts[-1] or blames_new_set:
            raise
        try:
            return _first_that_works(checkout, sets, attempts[1:], outcomes)
        except Refused:
            raise error from None
    return Transition([AppliedSet(p, s.source, s.contents) for p, s in zip(plans, sets, strict=True)], writes, outcomes)


def _plans(checkout: Checkout, sets: Sequence[PatchSet], grounds: Grounds) -> list[SetPlan]:
    tree = view.Overlay(checkout.disk, {path: ground.before for path, ground in grounds.items()})
    plans = []
    for applied, found in zip(checkout.sets, sets, strict=False):  # keep the plans that still hold
        if applied.contents != found.contents or any(tree.read(c.path) != c.before for c in applied.plan.changes):
            break
        plans.append(applied.plan)
        tree = view.after(tree, applied.plan.changes)
    return plans + plan_sets(sets[len(plans) :], tree, History(checkout.root)) if sets[len(plans) :] else plans


def _writes(checkout: Checkout, grounds: Grounds, changes: Sequence[Change]) -> list[Change]:
    results = {path: ground.before for path, ground in grounds.items()} | {c.path: c.after for c in changes}
    writes = []
    collisions = []
    for path, result in sorted(results.items()):
        disk = checkout.disk.read(path)
        try:
            merged = merge_files(grounds[path].left if path in grounds else disk, result, disk)
            if merged and merged not in (disk, result) and posixpath.basename(path) in BUILD_NAMES:
                _refuse_repeats(merged, disk)
        except Collision as collision:
            where = f"{path}:{collision.line}" if collision.line else path
            collisions.append(f"{where}: you edited what tfpatch must {'change' if result else 'remove'}")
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
    return writes


def _refuse_repeats(merged: File, disk: File | None) -> None:
    """Lines can merge cleanly and still give two rules one name."""
    if repeats := starlark.repeats(merged.data).keys() - starlark.repeats(disk.data if disk else b"").keys():
        raise Collision(starlark.repeats(merged.data)[min(repeats)])
