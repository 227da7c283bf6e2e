"""Carrying the changes that an entry makes in one release over to another, by merging."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from packaging.version import Version

from tfpatch.effects.authoring.rebase.entry_outcome import EntryOutcome, EntryResult
from tfpatch.effects.checkout.state import Files
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import gitdiff, mail
from tfpatch.model.layout import versions
from tfpatch.model.sets.model import Entry, PatchSet
from tfpatch.model.tree.view import Tree
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import moved_files, porting
from tfpatch.plan.set_plan import Unit

# For each part that had a conflict, its files as the user resolved them, or None if it was skipped.
Resolutions = Mapping[str, Files | None]

_PLEASE_CHECK = (
    b"<<<<<<< check the merge above, then delete these lines\n"
    b">>>>>>> check the merge above, then delete these lines\n"
)


class CarriedEntry(NamedTuple):
    """An entry's outcome, and the new release with as much of the entry as could be carried."""

    outcome: EntryOutcome
    tree: Tree


@dataclass(frozen=True, kw_only=True)
class Carrier:
    """Carries a set's entries from one revision to the new release."""

    patch_set: PatchSet
    old_tree: Tree
    old_release: Version
    new_release: Version
    resolutions: Resolutions

    def carry(self, entry: Entry, *, units: Sequence[Unit], onto: Tree) -> CarriedEntry:
        """Make in `onto` the changes that an entry's units make in the old tree.

        This stops at the first conflict that the user has not resolved yet.
        """
        outcome = EntryOutcome(entry=entry, result=EntryResult.UPSTREAM, origin=self.old_release)
        tree = onto
        for unit in units:
            key = _key(unit)
            draft = Draft(self.patch_set, tree)
            conflicts = self._carry_unit(unit, draft, outcome)

            if conflicts and key not in self.resolutions:
                outcome.result = EntryResult.CONFLICT
                outcome.notes += draft.note_texts
                outcome.conflicts = conflicts
                outcome.key = key
                outcome.tree = draft.tree
                return CarriedEntry(outcome, tree)

            if conflicts:
                resolved_files = self.resolutions[key]
                if resolved_files is None:
                    outcome.is_dropped = True
                    outcome.notes.append(f"you skipped its change to {', '.join(conflicts)}")
                    continue
                _take_resolution(resolved_files, draft, outcome)

            tree = draft.tree
            outcome.notes += draft.note_texts
            if changes := draft.plan().changes:
                outcome.diff += mail.without_diffstat(unit.prose) + gitdiff.render(changes)

        if outcome.diff:
            outcome.result = EntryResult.MERGED
        elif outcome.is_dropped:
            outcome.result = EntryResult.SKIPPED
        return CarriedEntry(outcome, tree)

    def _carry_unit(self, unit: Unit, draft: Draft, outcome: EntryOutcome) -> dict[str, File]:
        """Make a unit's changes in the draft. Return the files that conflict, with markers."""
        conflicts = {}
        for change in unit.changes:
            path = self._path_in_new_release(change, draft)
            try:
                upstream_parts = carry_file(draft, replace(change, path=path))
            except Misfit as error:
                if _key(unit) not in self.resolutions:
                    draft.note(error.message)
                conflicts[path] = self._with_markers(change, current=draft.tree.read(path))
                continue
            for part in upstream_parts:
                outcome.relies_on_upstream = True
                draft.note(f"{path}: {part} is already upstream")
        return conflicts

    def _path_in_new_release(self, change: Change, draft: Draft) -> str:
        """Return the path of a change's file, following it if upstream has moved it."""
        if not change.before or draft.tree.read(change.path):
            return change.path
        new_path = moved_files.moved_to(draft, change.path, change.before.data, self.old_tree)
        if not new_path:
            return change.path
        draft.note(f"followed {change.path} to {new_path}")
        return new_path

    def _with_markers(self, change: Change, *, current: File | None) -> File:
        """Return the file that the user gets to resolve. A binary file can have no markers."""
        file = current or change.after or File(b"")
        old = _data_of(change.before)
        ours = _data_of(change.after)
        theirs = _data_of(current)
        if any(plain_text.is_binary(data) for data in (old, ours, theirs)):
            return file

        labels = [f"TensorFlow {self.new_release}", f"TensorFlow {self.old_release}"]
        if self.new_release == versions.OTHER_PROJECT:
            labels = ["the new revision", "the old revision"]
        labels.append(self.patch_set.name)
        merged = git.merge_file(old, ours, theirs, labels)
        if merged.has_conflicts:
            return replace(file, data=merged.data)
        # git would merge what tfpatch refused, but perhaps into the wrong scope.
        return replace(file, data=merged.data + _PLEASE_CHECK)


def carry_file(draft: Draft, change: Change) -> list[str]:
    """Make a change in the draft's version of its file, or raise Misfit.

    Returns a description of each part of the change that the file had already.
    """
    path = change.path
    current = draft.tree.read(path)
    if current == change.after:
        return ["its change"]
    if current == change.before:
        if change.after:
            draft.write(path, change.after, summary="")
        else:
            draft.delete(path, summary="")
        return []
    if not (change.before and change.after and current):
        problem = Misfit("one side adds or deletes the file, and the other has its own version")
        raise problem.in_file(path)

    upstream_parts = []
    if change.before.data != change.after.data:
        carried = porting.port(draft, path, change.before.data, change.after.data, summary="")
        for block in sorted(carried.upstream):
            upstream_parts.append(f"its change at the old line {block.start + 1}")
    if change.before.mode != change.after.mode:
        draft.write(path, File(draft.read(path), change.after.mode), summary="")
    return upstream_parts


def _take_resolution(resolved_files: Files, draft: Draft, outcome: EntryOutcome) -> None:
    """Put the user's resolution into the draft, and note what it amounts to."""
    for path, file in resolved_files.items():
        if file == draft.tree.read(path):
            outcome.notes.append(f"you dropped its change to {path}")
        else:
            outcome.notes.append(f"you resolved {path}")
    for path, file in resolved_files.items():
        draft.tree.files[path] = file
    if not draft.plan().changes:
        outcome.is_dropped = True


def _key(unit: Unit) -> str:
    """Return the name under which a checkout's state keeps a unit's resolution."""
    return f"{unit.kind} {unit.index} {unit.message}"


def _data_of(file: File | None) -> bytes:
    if file is None:
        return b""
    return file.data
