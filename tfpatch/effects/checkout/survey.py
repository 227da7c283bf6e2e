"""Bringing the saved state up to date with the files, which git and the user change freely.

Each set's changes are carried to the present base, and each edit is looked for on disk. The rest of
tfpatch then sees sets that were applied to this very HEAD. Nothing is written here: the next
command that changes the tree saves the result.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from tfpatch.effects.checkout import line_ends, presence, stacks
from tfpatch.effects.checkout.base_finder import BaseFinder
from tfpatch.effects.checkout.judging import Fate, JudgedChange, judge
from tfpatch.effects.checkout.stacks import Layer
from tfpatch.effects.checkout.state import AppliedSet, Checkout, Files, SetSurvey
from tfpatch.ground.system import progress
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.tree.view import Overlay, Tree

# An edit with one of these verdicts shows that its set is still in the tree.
_SIGNS_OF_THE_SET = {Fate.HELD, Fate.EDITED, Fate.MOVED}
# An edit with one of these has been changed by the user.
_OVERRIDDEN = {Fate.EDITED, Fate.OVERWRITTEN, Fate.MOVED, Fate.SCATTERED}


@progress.step("comparing the applied sets with the tree")
def refresh(checkout: Checkout) -> Checkout:
    """Return the checkout as it is now, with a survey of each set.

    Sets that have gone are put aside. Those that are back, as after `git stash pop`, go on top.
    """
    if not checkout.known_sets:
        return checkout
    line_ends.overlook_conversions(checkout)
    checkout = _with_new_commits(checkout)
    records = {applied.name: applied for applied in checkout.known_sets}

    new_names = _renames_by_head(checkout)
    checkout = replace(
        checkout,
        sets=[_renamed(applied, new_names) for applied in checkout.sets],
        aside=[_renamed(applied, new_names) for applied in checkout.aside],
    )
    old_names = {new: old for old, new in new_names.items()}
    finder = BaseFinder(checkout, old_names=old_names)

    disk: Tree = checkout.disk
    if checkout.rebase:
        # A rebase's conflict markers are tfpatch's own, and say nothing of the sets.
        disk = Overlay(disk, checkout.rebase.saved)

    surveys = _survey_all(checkout, finder, disk)
    sets = []
    aside = []
    for name, set_survey in surveys.items():
        if set_survey.is_gone:
            # It keeps its old record, since its edits will come back as they left.
            aside.append(records[name])
        else:
            sets.append(set_survey.applied)
    return replace(checkout, sets=sets, aside=aside, surveys=surveys)


def _with_new_commits(checkout: Checkout) -> Checkout:
    """Note in each set the commits that the user has made since, and move on to HEAD's position."""

    def with_commits(applied: AppliedSet) -> AppliedSet:
        fingerprints = dict.fromkeys([*applied.commits, *checkout.head.made_here])
        return replace(applied, commits=tuple(fingerprints))

    return replace(
        checkout,
        position=checkout.head.position,
        sets=[with_commits(applied) for applied in checkout.sets],
        aside=[with_commits(applied) for applied in checkout.aside],
    )


def _renames_by_head(checkout: Checkout) -> Mapping[str, str]:
    """Return the new name of each of the sets' files that HEAD has renamed."""
    paths = stacks.by_file(checkout.known_sets, with_dormant=True).keys()
    fingerprints = {applied.name: applied.commits for applied in checkout.known_sets}
    return checkout.head.renames(paths, fingerprints)


def _renamed(applied: AppliedSet, new_names: Mapping[str, str]) -> AppliedSet:
    def rename(change: Change) -> Change:
        return replace(change, path=new_names.get(change.path, change.path))

    plan = replace(applied.plan, changes=tuple(map(rename, applied.plan.changes)))
    return replace(applied, plan=plan, dormant=tuple(map(rename, applied.dormant)))


def _survey_all(checkout: Checkout, finder: BaseFinder, disk: Tree) -> dict[str, SetSurvey]:
    """Survey each set, by name: first those that are there, in order, then those that are gone."""
    surveys = _survey_stack(checkout.sets, finder, disk)
    present = []
    gone = []
    for applied, set_survey in zip(checkout.sets, surveys, strict=True):
        if set_survey.is_gone:
            gone.append(set_survey)
        else:
            present.append(applied)

    # Each set that was aside is tried on top of the others.
    for applied in checkout.aside:
        set_survey = _survey_stack([*present, applied], finder, disk, returning=applied)[-1]
        if set_survey.is_gone:
            gone.append(set_survey)
        else:
            present.append(applied)

    if present != checkout.sets:
        # Each change rests on those below it, and the stack is now another.
        surveys = _survey_stack(present, finder, disk)
    return {set_survey.applied.name: set_survey for set_survey in (*surveys, *gone)}


def _survey_stack(
    sets: Sequence[AppliedSet],
    finder: BaseFinder,
    disk: Tree,
    *,
    returning: AppliedSet | None = None,
) -> list[SetSurvey]:
    """Survey these sets, each on top of those before it. `returning` is one that was aside."""
    judged_by_set: dict[str, list[JudgedChange]] = {applied.name: [] for applied in sets}
    edited_paths = set()
    stacks_by_file = stacks.by_file(sets, with_dormant=True)
    for path in sorted(stacks_by_file):
        stack = stacks_by_file[path]
        changes = [layer.change for layer in stack]
        judged_stack = judge(changes, base=finder.base(path), disk=disk.read(path))
        for layer, judged in zip(stack, judged_stack, strict=True):
            judged_by_set[layer.applied.name].append(judged)
        if disk.read(path) != _file_if_unedited(judged_stack):
            edited_paths.add(path)

    surveys = []
    for applied in sets:
        judged_changes = judged_by_set[applied.name]
        is_gone = _is_gone(judged_changes, finder, is_returning=applied is returning)
        if is_gone and applied is not returning:
            is_gone = not _is_being_resolved(applied, finder, disk)
        surveys.append(_summarise(applied, judged_changes, edited_paths, is_gone=is_gone))
    return surveys


def _file_if_unedited(judged_stack: Sequence[JudgedChange]) -> File | None:
    """Return the file that a stack gives, without the changes of which the disk holds nothing."""
    file = judged_stack[-1].carried.after
    for judged in reversed(judged_stack):
        if judged.verdicts <= {Fate.MISSING, Fate.UPSTREAM}:
            file = presence.without(judged.carried, file)
    return file


def _is_gone(
    judged_changes: Sequence[JudgedChange], finder: BaseFinder, *, is_returning: bool
) -> bool:
    """Whether a set has left the tree: an edit is missing, and none shows.

    New files do not count where there are other edits, since `git reset --hard` leaves them behind.
    """
    in_old_files: set[Fate] = set()
    in_new_files: set[Fate] = set()
    for judged in judged_changes:
        verdicts = judged.verdicts - {Fate.UPSTREAM}
        if _is_in_new_file(judged, finder):
            in_new_files |= verdicts
        else:
            in_old_files |= verdicts
    evidence = in_old_files or in_new_files

    if evidence & _SIGNS_OF_THE_SET:
        return False
    if is_returning:
        return True  # a set that is aside stays there until it shows
    if any(judged.conflict_line for judged in judged_changes):
        return False  # the resolution will decide
    return Fate.MISSING in evidence


def _is_being_resolved(applied: AppliedSet, finder: BaseFinder, disk: Tree) -> bool:
    """Whether a file that got conflict markers has changed in some way. None of them need stay."""
    for change in applied.plan.changes:
        if change.path in applied.plan.conflicts and disk.read(change.path) != finder.base(
            change.path
        ):
            return True
    return False


def _is_in_new_file(judged: JudgedChange, finder: BaseFinder) -> bool:
    """Whether a change adds its file, or edits a file that a lower set has added."""
    # The dormant part starts from the file that the change was first made on.
    if judged.dormant.before is None:
        return True
    return judged.carried.before is not None and finder.base(judged.carried.path) is None


def _summarise(
    applied: AppliedSet,
    judged_changes: Sequence[JudgedChange],
    edited_paths: Collection[str],
    *,
    is_gone: bool,
) -> SetSurvey:
    """Sum up a set's judged changes by file. A file has two if part of its change was dormant."""
    verdicts_by_file: dict[str, set[Fate]] = {}
    missing_edits: dict[str, Change] = {}
    tangled_lines = {}
    conflict_lines = {}
    for judged in judged_changes:
        path = judged.carried.path
        verdicts_by_file.setdefault(path, set()).update(judged.verdicts)
        if _has_edits(judged.missing):
            missing_edits[path] = _joined(missing_edits.get(path), judged.missing)
        if judged.tangled_line:
            tangled_lines[path] = judged.tangled_line
        if judged.conflict_line:
            conflict_lines[path] = judged.conflict_line

    gone_files = []
    modified_files = []
    overridden_files = []
    upstream_files = []
    for path, verdicts in verdicts_by_file.items():
        if verdicts & _OVERRIDDEN:
            overridden_files.append(path)
        if Fate.UPSTREAM in verdicts:
            upstream_files.append(path)

        own_verdicts = verdicts - {Fate.UPSTREAM}
        if not own_verdicts:
            continue
        if is_gone:
            if not own_verdicts & _SIGNS_OF_THE_SET:
                gone_files.append(path)
        elif own_verdicts == {Fate.MISSING}:
            gone_files.append(path)
        elif own_verdicts != {Fate.HELD} or path in edited_paths:
            modified_files.append(path)

    return SetSurvey(
        applied=_carried(applied, judged_changes),
        is_gone=is_gone,
        gone_files=tuple(gone_files),
        modified_files=tuple(modified_files),
        overridden_files=tuple(overridden_files),
        upstream_files=tuple(upstream_files),
        missing_edits=missing_edits,
        tangled_lines=tangled_lines,
        conflict_lines=conflict_lines,
    )


def _carried(applied: AppliedSet, judged_changes: Sequence[JudgedChange]) -> AppliedSet:
    """Return a set's record as if it had been applied to the present base."""
    changes: dict[str, Change] = {}
    dormant = []
    for judged in judged_changes:
        path = judged.carried.path
        # A dormant edit that has a place again joins the plan's change of its file.
        first = changes.get(path, judged.carried)
        changes[path] = Change(path, first.before, judged.carried.after)
        if _has_edits(judged.dormant):
            dormant.append(judged.dormant)

    live_changes = tuple(filter(_has_edits, changes.values()))
    plan = replace(applied.plan, changes=live_changes)
    return replace(applied, plan=plan, dormant=tuple(dormant))


def _has_edits(change: Change) -> bool:
    return change.before != change.after


def _joined(first: Change | None, second: Change) -> Change:
    """Join two groups of missing edits into one change, which ends where the second does."""
    if first is None:
        return second
    return replace(second, before=presence.without(first, second.before))


def with_bases(checkout: Checkout, bases: Files) -> Checkout:
    """Return the checkout with the sets' changes moved onto other bases, for some files.

    A file keeps its old base if one of its changes does not merge onto the new one.
    """
    moved: dict[tuple[str, str], Change] = {}  # by set and path
    for path, stack in stacks.by_file(checkout.sets).items():
        if path not in bases:
            continue
        try:
            moved_stack = _moved_onto(stack, bases[path])
        except Collision:
            continue
        for layer in moved_stack:
            moved[layer.applied.name, path] = layer.change

    sets = []
    for applied in checkout.sets:
        changes = []
        for change in applied.plan.changes:
            changes.append(moved.get((applied.name, change.path), change))
        plan = replace(applied.plan, changes=tuple(changes))
        sets.append(replace(applied, plan=plan))
    return replace(checkout, sets=sets)


def _moved_onto(stack: Sequence[Layer], new_base: File | None) -> list[Layer]:
    """Merge the step from a stack's base to a new one into both sides of each of its changes."""
    old_base = stack[0].change.before
    moved = []
    for applied, change in stack:
        before = merge_files(old_base, new_base, change.before)
        after = merge_files(old_base, new_base, change.after)
        moved.append(Layer(applied, Change(change.path, before, after)))
    return moved
