"""Bringing the state up to date with the files. Git and the user change those between commands.

Each set's changes are carried to the present base, and each edit is looked for on disk. The rest of
tfpatch then sees sets that were applied to this very HEAD.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tfpatch.effects.checkout import line_ends, presence
from tfpatch.effects.checkout.baseline import Baseline, stacks
from tfpatch.effects.checkout.judging import Judged, Verdict, judge
from tfpatch.effects.checkout.state import AppliedSet, Checkout, Standing
from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.sets import bare, locations
from tfpatch.model.tree.view import Overlay, Tree

History = Sequence[tuple[str, Change]]  # one file's changes in order, each with its set's name

_SIGNS_OF_THE_SET = {Verdict.HELD, Verdict.EDITED, Verdict.MOVED}
_OVERRIDDEN = {Verdict.EDITED, Verdict.OVERWRITTEN, Verdict.MOVED, Verdict.SCATTERED}


def histories(sets: Sequence[AppliedSet]) -> dict[str, History]:
    by_path: dict[str, list[tuple[str, Change]]] = {}
    for applied in sets:
        for change in applied.plan.changes:
            by_path.setdefault(change.path, []).append((applied.name, change))
    return dict(by_path)


@progress.step("comparing the applied sets with the tree")
def settled(checkout: Checkout) -> Checkout:
    """The checkout as it is now.

    Sets that have gone are put aside. Those that are back, as after `git stash pop`, go on top.
    """
    if not (checkout.sets or checkout.aside):
        return checkout
    line_ends.overlook_conversions(checkout)
    checkout = replace(
        checkout,
        position=checkout.head.position,
        sets=[_with_commits(applied, checkout.head.made_here) for applied in checkout.sets],
        aside=[_with_commits(applied, checkout.head.made_here) for applied in checkout.aside],
    )
    recorded = {applied.name: applied for applied in (*checkout.sets, *checkout.aside)}
    known = {name: applied.commits for name, applied in recorded.items()}
    new_names = checkout.head.renames(stacks(recorded.values()).keys(), known)
    checkout = replace(
        checkout,
        sets=[_renamed(applied, new_names) for applied in checkout.sets],
        aside=[_renamed(applied, new_names) for applied in checkout.aside],
    )
    baseline = Baseline(checkout, old_names={new: old for old, new in new_names.items()})
    # A rebase's conflict markers are tfpatch's own, and say nothing of the sets.
    disk = Overlay(checkout.disk, checkout.rebase.saved if checkout.rebase else {})

    standings = _standings(checkout.sets, baseline, disk)
    gone = [standing for standing in standings if standing.is_gone]
    gone_names = {standing.applied.name for standing in gone}
    active = [applied for applied in checkout.sets if applied.name not in gone_names]
    for applied in checkout.aside:
        standing = _standings([*active, applied], baseline, disk, returning=applied)[-1]
        if standing.is_gone:
            gone.append(standing)
        else:
            active.append(applied)
    if active != checkout.sets:
        standings = _standings(active, baseline, disk)

    return replace(
        checkout,
        sets=[standing.applied for standing in standings],
        # A set that is aside keeps its record, since its edits will come back as they left.
        aside=[recorded[standing.applied.name] for standing in gone],
        standings={standing.applied.name: standing for standing in (*standings, *gone)},
    )


def _with_commits(applied: AppliedSet, fingerprints: Sequence[str]) -> AppliedSet:
    return replace(applied, commits=tuple(dict.fromkeys((*applied.commits, *fingerprints))))


def _renamed(applied: AppliedSet, new_names: Mapping[str, str]) -> AppliedSet:
    def renamed(changes: Sequence[Change]) -> tuple[Change, ...]:
        return tuple(replace(old, path=new_names.get(old.path, old.path)) for old in changes)

    plan = replace(applied.plan, changes=renamed(applied.plan.changes))
    return replace(applied, plan=plan, dormant=renamed(applied.dormant))


def _standings(
    sets: Sequence[AppliedSet],
    baseline: Baseline,
    disk: Tree,
    returning: AppliedSet | None = None,
) -> list[Standing]:
    """Judges these sets as one stack. A set that is `returning` is gone unless it shows."""
    by_set: dict[str, list[Judged]] = {applied.name: [] for applied in sets}
    edited = set()
    for path, stack in sorted(stacks(sets).items()):
        changes = [change for _, change in stack]
        results = judge(changes, baseline.base(path), disk.read(path))
        for (applied, _), judged in zip(stack, results, strict=True):
            by_set[applied.name].append(judged)
        if disk.read(path) != _expected(results):
            edited.add(path)

    standings = []
    for applied in sets:
        results = by_set[applied.name]
        is_gone = _is_gone(results, baseline, is_returning=applied is returning)
        standings.append(_standing(applied, results, edited, is_gone))
    return standings


def _expected(results: Sequence[Judged]) -> File | None:
    """The file with every change but those of which it holds nothing."""
    file = results[-1].carried.after
    for judged in reversed(results):
        if set(judged.verdicts) <= {Verdict.MISSING, Verdict.UPSTREAM}:
            file = presence.without(judged.carried, file)
    return file


def _is_gone(results: Sequence[Judged], baseline: Baseline, is_returning: bool) -> bool:
    """New files do not count where there are edits: `git reset --hard` leaves those behind."""
    of_edits: set[Verdict] = set()
    of_new_files: set[Verdict] = set()
    for judged in results:
        adds_file = judged.dormant.before is None
        edits_added_file = judged.carried.before and not baseline.base(judged.carried.path)
        verdicts = of_new_files if adds_file or edits_added_file else of_edits
        verdicts.update(set(judged.verdicts) - {Verdict.UPSTREAM})
    telling = of_edits or of_new_files
    if telling & _SIGNS_OF_THE_SET:
        return False
    if not is_returning and any(judged.conflict_line for judged in results):
        return False  # the resolution will decide
    return is_returning or Verdict.MISSING in telling


def _standing(
    applied: AppliedSet,
    results: Sequence[Judged],
    edited: set[str],
    is_gone: bool,
) -> Standing:
    verdicts: dict[str, set[Verdict]] = {}
    changes: dict[str, Change] = {}
    dormant = []
    missing: dict[str, Change] = {}
    tangled = {}
    conflicts = {}
    for judged in results:
        path = judged.carried.path
        verdicts.setdefault(path, set()).update(judged.verdicts)
        changes[path] = replace(changes.get(path, judged.carried), after=judged.carried.after)
        if judged.dormant.before != judged.dormant.after:
            dormant.append(judged.dormant)
        if judged.missing.before != judged.missing.after:
            missing[path] = _joined(missing.get(path), judged.missing)
        if judged.tangled_line:
            tangled[path] = judged.tangled_line
        if judged.conflict_line:
            conflicts[path] = judged.conflict_line

    gone, modified = [], []
    for path, found in verdicts.items():
        own = found - {Verdict.UPSTREAM}
        if own == {Verdict.MISSING} or (is_gone and own and not own & _SIGNS_OF_THE_SET):
            gone.append(path)
        elif own and not is_gone and (path in edited or own != {Verdict.HELD}):
            modified.append(path)

    live = tuple(change for change in changes.values() if change.before != change.after)
    return Standing(
        applied=replace(applied, plan=replace(applied.plan, changes=live), dormant=tuple(dormant)),
        is_gone=is_gone,
        gone=tuple(gone),
        modified=tuple(modified),
        overridden=tuple(path for path, found in verdicts.items() if found & _OVERRIDDEN),
        upstream=tuple(path for path, found in verdicts.items() if Verdict.UPSTREAM in found),
        missing=missing,
        tangled=tangled,
        conflicts=conflicts,
    )


def _joined(first: Change | None, second: Change) -> Change:
    """Two sets of missing edits as one change, which ends where the second does."""
    return replace(second, before=presence.without(first, second.before)) if first else second


def rebased(checkout: Checkout, bases: Mapping[str, File | None]) -> Checkout:
    """The checkout with other bases for some files, wherever the sets' changes merge onto those."""
    moved: dict[tuple[str, str], Change] = {}
    for path, history in histories(checkout.sets).items():
        old_base = history[0][1].before
        new_base = bases.get(path, old_base)
        with contextlib.suppress(Collision):
            moved |= {
                (name, path): Change(
                    path,
                    merge_files(old_base, new_base, change.before),
                    merge_files(old_base, new_base, change.after),
                )
                for name, change in history
            }
    sets = []
    for applied in checkout.sets:
        changes = tuple(moved.get((applied.name, old.path), old) for old in applied.plan.changes)
        sets.append(replace(applied, plan=replace(applied.plan, changes=changes)))
    return replace(checkout, sets=sets)


def is_out_of_date(applied: AppliedSet) -> bool | None:
    """Whether the set's source has changed since. None where the source cannot be read."""
    try:
        return bare.has_changed(locations.folder_of(applied.source), applied.contents)
    except BadInput:
        return None
