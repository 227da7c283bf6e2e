"""Capturing the user's resolution of the conflict at which `apply --markers` has stopped.

The patch is written anew from the files, so every conflict in it must be settled at once. No
marker may get into a set.
"""

from collections.abc import Sequence

from tfpatch.effects.checkout import stacks
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.errors import BadInput, Refused, did_you_mean
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff import conflict_markers
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.sets.model import PatchSet
from tfpatch.plan.set_plan import SetPlan, Unit, UnitKind, combine


def with_skips(
    checkout: Checkout,
    edits: Sequence[Change],
    *,
    skipped_paths: Sequence[str],
    patch_set: PatchSet,
    plan: SetPlan,
) -> list[Change]:
    """Return the edits, and one for each skipped file that takes the patch out of it.

    Refuses unless each conflict is then resolved or skipped.
    """
    unit = [unit for unit in plan.units if unit.kind is UnitKind.PATCH][-1]
    edits_by_path = {edit.path: edit for edit in edits}
    for path in dict.fromkeys(skipped_paths):
        if path not in plan.conflicts:
            raise BadInput(f"{path} has no conflict{did_you_mean(path, plan.conflicts)}")
        _refuse_renamed(path, patch_set, unit)
        edits_by_path[path] = _undoing(checkout, path, unit)

    problems = [path for path in plan.conflicts if path not in edits_by_path]
    for edit in edits_by_path.values():
        is_skipped = edit.path in skipped_paths
        before_the_patch = _change_of(unit, edit.path, edit.before).before
        if not is_skipped and _marker_count(edit.after) > _marker_count(before_the_patch):
            problems.append(f"{edit.path} still has markers")
    if problems:
        raise Refused(
            f"a conflict in {plan.until} is not resolved; nothing was captured",
            problems=problems,
            hint="Resolve it, or leave a file out of the patch with --skip PATH.",
        )
    return list(edits_by_path.values())


def refuse_lost_patches(edits: Sequence[Change], plan: SetPlan) -> None:
    """Refuse a file that has lost all that the patches before the last applied one did to it.

    That is what `git checkout FILE` leaves, and the last patch would then undo those patches.
    """
    units = [unit for unit in plan.units if unit.kind is UnitKind.PATCH]
    earlier_changes = {change.path: change for change in combine(units[:-1])}
    paths = []
    for edit in edits:
        earlier = earlier_changes.get(edit.path)
        if earlier and _lacks(edit.after, earlier) and not _lacks(edit.before, earlier):
            paths.append(edit.path)
    if paths:
        raise Refused(
            f"these files lack the changes of the patches before {plan.until}, "
            "as after `git checkout FILE`; nothing was captured",
            problems=paths,
            hint="Put those changes back. To capture that they are undone, name the files.",
        )


def _lacks(file: File | None, change: Change) -> bool:
    """Tell whether a file has no part of an edit, so that undoing the edit leaves it as it is."""
    if not file or not change.before or not change.after:
        return False
    try:
        return merge_files(change.after, change.before, file) == file
    except Collision:
        return False


def _undoing(checkout: Checkout, path: str, unit: Unit) -> Change:
    """Describe the edit that takes the patch's hunks and markers out of a file."""
    on_disk = checkout.disk.read(path)
    stack = stacks.by_file(checkout.sets).get(path)
    as_applied = stack[-1].change.after if stack else on_disk
    change = _change_of(unit, path, as_applied)
    without_patch = merge_files(change.after, change.before, as_applied)
    if on_disk not in (as_applied, without_patch):
        raise Refused(
            f"you have edited {path}, and skipping it would lose that; nothing was captured",
            hint="Finish resolving it, or undo your edit.",
        )
    return Change(path, as_applied, without_patch)


def _change_of(unit: Unit, path: str, file: File | None) -> Change:
    """Return what the patch does to a file. If that is nothing, it is `file` on both sides."""
    for change in unit.changes:
        if change.path == path:
            return change
    return Change(path, file, file)


def _refuse_renamed(path: str, patch_set: PatchSet, unit: Unit) -> None:
    """Refuse to skip a file's new name, which would leave only the deletion of its old one."""
    for file_diff in patch_set.patches[unit.index].diffs[unit.message].files:
        if file_diff.move and (file_diff.new_name or "").endswith(path):
            raise Refused(
                f"the patch makes {path} by a {file_diff.move}, so it cannot be skipped alone",
                hint="Resolve it by keeping the tree's side of each conflict.",
            )


def _marker_count(file: File | None) -> int:
    if not file:
        return 0
    return conflict_markers.count(file.data)
