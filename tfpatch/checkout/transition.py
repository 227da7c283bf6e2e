"""From the sets that are applied to those that should be.

Nothing is undone by reverse patching. The wanted sets are planned from the bytes as they were before
tfpatch, and the user's later edits are merged onto the result.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.checkout import journal, survey
from tfpatch.checkout.access import Checkout
from tfpatch.checkout.state import AppliedSet
from tfpatch.edits.merge import Collision, merge_files
from tfpatch.errors import BadInput, Refused, did_you_mean
from tfpatch.plan import Change, File, SetPlan, combine
from tfpatch.planning.planner import DoesNotFit, plan_sets
from tfpatch.sets import library, manifest
from tfpatch.sets.model import PatchSet
from tfpatch.tree import view


class EditsCollide(Refused):
    """The user's edits stand in the way."""


@dataclass(frozen=True)
class Transition:
    sets: list[AppliedSet]
    writes: list[Change]
    outcomes: dict[str, str]  # by name: applied, replaced, restored, unchanged, reverted or forgotten


def to_apply(checkout: Checkout, chosen: Sequence[PatchSet], library_folder: Path) -> Transition:
    standings = {standing.applied.name: standing for standing in survey.survey(checkout)}
    present = _copies([standing.applied for standing in standings.values() if not standing.is_gone])
    asked = {found.name: found for found in library.with_requirements(chosen, present, library_folder)}
    wanted = _with_required_copies(checkout, present | asked)
    outcomes = {name: "forgotten" for name in standings if name not in wanted}
    for name, found in asked.items():
        old = standings.get(name)
        if not old or old.is_gone:
            outcomes[name] = "applied"
        elif old.applied.contents != found.contents:
            outcomes[name] = "replaced"
        else:
            outcomes[name] = "restored" if old.gone else "unchanged"
    return _transition(checkout, list(standings.values()), wanted, outcomes)


def to_revert(checkout: Checkout, names: Collection[str]) -> Transition:
    standings = survey.survey(checkout)
    applied = [standing.applied.name for standing in standings]
    for name in names:
        if name not in applied:
            raise BadInput(
                f"{name} is not applied{did_you_mean(name, applied)}", hint="`tfpatch status` shows what is."
            )
    staying = _copies([s.applied for s in standings if s.applied.name not in names and not s.is_gone])
    wanted = {name: found for name, found in _with_required_copies(checkout, staying).items() if name not in names}
    outcomes = {name: "reverted" if name in names else "forgotten" for name in applied if name not in wanted}
    return _transition(checkout, standings, wanted, outcomes)


def to_forget(checkout: Checkout) -> Transition:
    return Transition([], [], {applied.name: "forgotten" for applied in checkout.sets})


def carry_out(checkout: Checkout, transition: Transition) -> None:
    if transition.writes or transition.sets != checkout.sets:
        journal.commit(checkout.root, checkout.state_folder, transition.writes, transition.sets)


def base(checkout: Checkout) -> view.Overlay:
    """The tree without its sets."""
    gone = {(standing.applied.name, path) for standing in survey.survey(checkout) for path in standing.gone}
    files = survey.histories(checkout.sets).items()
    held = {path: history for path, history in files if any((name, path) not in gone for name, _ in history)}
    return view.Overlay(checkout.disk, {path: history[0][1].before for path, history in held.items()})


def _copies(sets: Sequence[AppliedSet]) -> dict[str, PatchSet]:
    return {applied.name: manifest.parse(applied.contents, applied.source) for applied in sets}


def _with_required_copies(checkout: Checkout, wanted: dict[str, PatchSet]) -> dict[str, PatchSet]:
    """A set that is gone comes back if one that stays requires it. Applied sets keep their order."""
    for applied in reversed(checkout.sets):
        if any(needs.name == applied.name for found in wanted.values() for needs in found.requires):
            wanted = _copies([applied]) | wanted
    return {applied.name: wanted[applied.name] for applied in checkout.sets if applied.name in wanted} | wanted


def _transition(
    checkout: Checkout, standings: Sequence[survey.Standing], wanted: dict[str, PatchSet], outcomes: dict[str, str]
) -> Transition:
    sets = library.in_order(list(wanted.values()))
    before: dict[str, File | None] = {}  # each file without the sets
    left: dict[str, File | None] = {}  # each file as it would be had the user not edited it
    for path, history in survey.histories(checkout.sets).items():
        gone = [s.applied.name for s in standings if path in s.gone]
        renewed = [s.applied.name for s in standings if path in s.gone and (s.is_gone or s.applied.name in outcomes)]
        if not (renewed and len(gone) == len(history)):  # otherwise the file on disk is the new base
            before[path], left[path] = history[0][1].before, survey.expected(history, renewed)
    try:
        return _merged(checkout, sets, before, left, outcomes)
    except (DoesNotFit, EditsCollide):
        # A set may need the user's later edits, or add a line just where they did. Take those into the base.
        absorbed = _absorb(checkout, before, left)
        if absorbed == (before, left):
            raise
        return _merged(checkout, sets, *absorbed, outcomes)


def _absorb(
    checkout: Checkout, before: dict[str, File | None], left: dict[str, File | None]
) -> tuple[dict[str, File | None], dict[str, File | None]]:
    before, left = dict(before), dict(left)
    for path in left:
        disk = checkout.disk.read(path)
        try:
            theirs = merge_files(left[path], before[path], disk)
        except Collision:
            continue
        # Where they undid some of our lines, planning from their version would bring those back.
        if _size(disk) - _size(theirs) == _size(left[path]) - _size(before[path]):
            before[path], left[path] = theirs, disk
    return before, left


def _size(file: File | None) -> int:
    return len(file.data) if file else 0


def _merged(
    checkout: Checkout,
    sets: Sequence[PatchSet],
    before: dict[str, File | None],
    left: dict[str, File | None],
    outcomes: dict[str, str],
) -> Transition:
    start = view.Overlay(checkout.disk, before)
    plans: list[SetPlan] = []
    for applied, found in zip(checkout.sets, sets, strict=False):  # keep the plans that still hold
        tree = view.after(start, combine(plans))
        if applied.contents != found.contents or any(tree.read(c.path) != c.before for c in applied.plan.changes):
            break
        plans.append(applied.plan)
    if len(plans) < len(sets):
        plans += plan_sets(sets[len(plans) :], view.after(start, combine(plans)))
    result = view.after(start, combine(plans))
    writes = []
    collisions = []
    for path in sorted({*before, *result.files}):
        disk = checkout.disk.read(path)
        try:
            merged = merge_files(left.get(path, disk), result.read(path), disk)
        except Collision as collision:
            where = f"{path}:{collision.line}" if collision.line else path
            action = "change" if result.read(path) else "remove"
            collisions.append(f"{where}: you edited what tfpatch must {action}")
            continue
        if merged != disk:
            writes.append(Change(path, disk, merged))
    if collisions:
        raise EditsCollide(
            "your own edits are in the way; nothing was changed",
            problems=collisions,
            hint="Save those edits elsewhere and undo them here. `tfpatch revert --forget` leaves every file as it is.",
        )
    applied_sets = [AppliedSet(plan, found.source, found.contents) for plan, found in zip(plans, sets, strict=True)]
    return Transition(applied_sets, writes, outcomes)
