"""The cases in which `apply` and `revert` refuse, because a merge would succeed and be wrong.

In each, some of a set's lines are where a merge by lines does not look. To go on would report a
set as reverted while its lines are still there, or would add them a second time.
"""

from collections.abc import Collection

from tfpatch.effects.checkout import presence, stacks, uncommitted
from tfpatch.effects.checkout.presence import Lines, Presence
from tfpatch.effects.checkout.state import AppliedSet, Checkout, Transition
from tfpatch.effects.checkout.uncommitted import Untracked
from tfpatch.ground.system.errors import Problem, Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.model.tree import view
from tfpatch.plan.set_plan import combine

FORGET_HINT = "`tfpatch revert --forget` leaves every file as it is."


class EditsCollide(Refused):
    """The user's edits stand in the way."""


def refuse_conflict_markers(checkout: Checkout, names: Collection[str]) -> None:
    """Refuse if a file of these sets has git's conflict markers.

    Between the markers, a set's edit is both there and not.
    """
    places = []
    for applied in checkout.sets:
        if applied.name not in names:
            continue
        for path, line in checkout.surveys[applied.name].conflict_lines.items():
            places.append(Problem(f"{path}:{line}", path=path, line=line))
    if places:
        raise EditsCollide(
            "git's conflict markers are in a set's files; nothing was changed",
            problems=dict.fromkeys(places),  # two sets may share a file
            hint="Resolve the conflicts first, or restore those files with git.",
        )


def refuse_renamed_files(checkout: Checkout, names: Collection[str]) -> None:
    """Refuse if edits of these sets are in a file that the user has renamed, and not committed."""
    lost_changes = _changes_of_missing_files(checkout, names)
    if not lost_changes or not checkout.head.commit:
        return

    paths_of_sets = stacks.by_file(checkout.known_sets).keys()
    differing = uncommitted.differing_paths(checkout.root, untracked=Untracked.NO)
    problems = []
    for path, is_in_head in differing.items():
        # After `git mv`, the new name is in the index and not in HEAD.
        if is_in_head or path in paths_of_sets:
            continue
        for change in lost_changes:
            if _holds_added_lines(change, checkout.disk.read(path)):
                problems.append(Problem(f"{change.path} is now {path}", path=path))
    if problems:
        raise EditsCollide(
            "a set's edits are in a file that you have renamed; nothing was changed",
            problems=dict.fromkeys(problems),
            hint=f"Give it its old name for the revert. {FORGET_HINT}",
        )


def _changes_of_missing_files(checkout: Checkout, names: Collection[str]) -> list[Change]:
    """Return the changes of these sets that should have left a file where there is none."""
    changes = []
    for applied in checkout.known_sets:
        if applied.name not in names:
            continue
        for change in applied.all_changes:
            if change.after and not checkout.disk.read(change.path):
                changes.append(change)
    return changes


def _holds_added_lines(change: Change, file: File | None) -> bool:
    """Whether a file holds an edit that adds lines. Any file may seem to hold one that removes."""
    present = presence.having(Presence.PRESENT, presence.locate(change, file))
    return any(edit.new for edit in present)


def refuse_tangled_lines(
    checkout: Checkout, transition: Transition, *, settled_paths: Collection[str]
) -> None:
    """Refuse if a transition must change lines of a set that were moved, or merged by hand.

    A merge takes a moved line for the user's own, and would leave it or add it again. The files in
    `settled_paths` have been dealt with in another way.
    """
    successors = {applied.name: applied for applied in transition.sets}
    planned_changes = combine(applied.plan for applied in transition.sets)
    planned_tree = view.after(checkout.disk, planned_changes)

    problems = []
    for old in checkout.sets:
        new = successors.get(old.name)
        for path, line in checkout.surveys[old.name].tangled_lines.items():
            if path in settled_paths:
                continue
            if new and _edits_in(new, path) == _edits_in(old, path):
                continue  # the set's lines stay as they are, wherever that is
            if new and planned_tree.read(path) == checkout.disk.read(path):
                continue  # the new plan gives just what is there
            text = f"{path}:{line}: lines of {old.name} were moved, or merged by hand"
            problems.append(Problem(text, path=path, line=line))
    if problems:
        raise EditsCollide(
            "a set's lines cannot be told from other changes; nothing was changed",
            problems=problems,
            hint=f"Put the lines back or delete them, or restore the file with git. {FORGET_HINT}",
        )


def _edits_in(applied: AppliedSet, path: str) -> list[Change | tuple[Lines, Lines]]:
    """Return what a set does to a file, in a form that does not depend on where in the file."""
    edits: list[Change | tuple[Lines, Lines]] = []
    for change in applied.dormant:
        if change.path == path:
            edits.append(change)
    for change in applied.plan.changes:
        if change.path == path:
            for edit in presence.locate(change, change.before):
                edits.append((edit.old, edit.new))
    return edits
