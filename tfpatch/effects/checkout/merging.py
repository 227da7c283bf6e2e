"""Merging what the sets should change into the files on disk, so that the user's edits stay."""

from typing import NamedTuple

from tfpatch.effects.checkout import moved_rules
from tfpatch.effects.checkout.baselines import Baselines
from tfpatch.effects.checkout.refusals import FORGET_HINT, EditsCollide
from tfpatch.effects.checkout.state import Checkout, Files
from tfpatch.ground.system.errors import Problem
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.ground.text.starlark import build_file
from tfpatch.model.ops import roles


class Merged(NamedTuple):
    """The result of merging all files."""

    writes: list[Change]  # each from the file that is on disk now
    paths_merged_by_rule: list[str]


def into_disk(checkout: Checkout, baselines: Baselines, wanted: Files) -> Merged:
    """Merge the step from each file's expected version to its `wanted` one into the file on disk.

    Raises EditsCollide, with every place at which the user has edited what must change.
    """
    writes = []
    paths_merged_by_rule = []
    collisions = []
    for path in sorted(wanted):
        disk = checkout.disk.read(path)
        expected = disk  # in a file that no set has changed yet, nothing counts as an edit
        if path in baselines:
            expected = baselines[path].expected
        change = Change(path, expected, wanted[path])

        try:
            merged = None
            if _may_have_moved_rules(checkout, path):
                merged = moved_rules.merge(change, disk)
            if merged:
                paths_merged_by_rule.append(path)
            else:
                merged = merge_files(expected, change.after, disk)
            _require_no_new_repeats(change, merged=merged, disk=disk)
        except Collision as collision:
            collisions.append(_as_problem(collision, change))
            continue
        if merged != disk:
            writes.append(Change(path, disk, merged))

    if collisions:
        raise EditsCollide(
            "your own edits are in the way; nothing was changed",
            problems=collisions,
            hint=f"Save them into the set with `tfpatch capture`, or undo them. {FORGET_HINT}",
        )
    return Merged(writes=writes, paths_merged_by_rule=paths_merged_by_rule)


def _may_have_moved_rules(checkout: Checkout, path: str) -> bool:
    """Whether to try a merge by rule: in a BUILD file where a set's lines have left their place."""
    if not roles.is_build_file(path):
        return False
    is_overridden = False
    for applied in checkout.sets:
        set_survey = checkout.surveys[applied.name]
        if path in set_survey.overridden_files:
            is_overridden = True
        # An edit that has no place in HEAD is no part of the change, and would be left behind.
        has_dormant_edit = any(change.path == path for change in set_survey.applied.dormant)
        if has_dormant_edit and path in set_survey.tangled_lines:
            return False
    return is_overridden


def _require_no_new_repeats(change: Change, *, merged: File | None, disk: File | None) -> None:
    """Raise Collision if lines have merged cleanly, and yet given two rules one name."""
    if not merged or not roles.is_build_file(change.path):
        return
    if merged in (disk, change.after):
        return  # it is one side as it was, so the merge has added nothing
    repeats = build_file.repeats(merged.data)
    new_repeats = set(repeats)
    if disk:
        new_repeats.difference_update(build_file.repeats(disk.data))
    if new_repeats:
        raise Collision(repeats[min(new_repeats)])


def _as_problem(collision: Collision, change: Change) -> Problem:
    line = collision.line or None
    place = change.path
    if line:
        place += f":{line}"
    verb = "change" if change.after else "remove"
    return Problem(f"{place}: you edited what tfpatch must {verb}", path=change.path, line=line)
