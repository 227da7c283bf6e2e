"""Reading the user's resolution of a conflict from the checkout, for `rebase --continue`.

The checkout need not be at the new release, and it lacks the set's earlier entries. So the user's
files cannot always be taken as they are: sometimes only the edits in them are.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tfpatch.effects.authoring.rebase import conflict_files
from tfpatch.effects.authoring.rebase.carrying import carry_file
from tfpatch.effects.authoring.rebase.entry_outcome import EntryOutcome
from tfpatch.effects.checkout import uncommitted
from tfpatch.effects.checkout.state import Checkout, Files, StoppedRebase
from tfpatch.effects.checkout.uncommitted import Untracked
from tfpatch.ground.system.errors import BadInput, Misfit, Refused, did_you_mean
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import conflict_markers
from tfpatch.ground.text.diff.leftovers import says_something
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.model.tree.view import Tree
from tfpatch.plan.draft import Draft


class Resolution(NamedTuple):
    """The files of the new release as the user wants them, and what to tell the user."""

    files: Files
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class ResolutionReader:
    """Reads the resolution of the conflict at which `rebase` has stopped."""

    checkout: Checkout
    rebase: StoppedRebase
    patch_set: PatchSet
    conflict: EntryOutcome | None  # worked out again; None if it no longer arises
    skipped_paths: Sequence[str] = ()  # files with the conflict that the part is not to change

    def read(self) -> Resolution:
        """Take all that the user has changed since the stop, or refuse."""
        files = {path: self.checkout.disk.read(path) for path in self.rebase.saved}
        unchanged_files = self._skipped_files()
        for path in unchanged_files:
            del files[path]
        other_edits = []
        if self.rebase.stop:
            other_edits = conflict_files.edits_elsewhere(
                self.checkout, self.rebase, self.rebase.stop
            )
        _refuse_markers(files, other_edits)

        notes = []
        for edit in other_edits:
            notes.append(
                f"your edit of {edit.path} is part of the resolution, and stays in the checkout"
            )

        for path in sorted(files):
            ported = self._ported_if_begun_afresh(path)
            if ported is not None and ported != files[path]:
                files[path] = ported
                notes.append(f"{path} was git's version again, so only your edits of it were taken")

        if other_edits:
            files.update(self._on_new_release(other_edits))
        if not self.rebase.stop:
            notes += self._notes_on_unknown_edits(files)
        return Resolution({**files, **unchanged_files}, notes)

    def _skipped_files(self) -> Files:
        """Return each skipped file as the new release has it, with the set's earlier entries."""
        files = {}
        for path in self.skipped_paths:
            if path not in self.rebase.saved:
                raise BadInput(f"{path} has no conflict{did_you_mean(path, self.rebase.saved)}")
            files[path] = self._tree_at_the_conflict().read(path)
        return files

    def _tree_at_the_conflict(self) -> Tree:
        if not self.conflict or not self.conflict.tree:
            raise Refused(
                "the conflict no longer arises",
                hint="Use `tfpatch rebase --abort`, and begin again.",
            )
        return self.conflict.tree

    def _ported_if_begun_afresh(self, path: str) -> File | None:
        """Port a resolution that began with `git checkout FILE`. Return None for any other.

        Git's version lacks what the set's earlier entries did to the file, and HEAD may be another
        release. Taking that file whole would undo those changes, so only its edits are taken.
        """
        conflict = self.conflict
        if not conflict or not conflict.tree or path not in conflict.conflicts:
            return None
        resolved = self.checkout.disk.read(path)
        ported = conflict.tree.read(path)
        if resolved is None or ported is None or plain_text.is_binary(resolved.data):
            return None

        at_head = conflict_files.file_at_head(self.checkout, path)
        with RevisionTree(self.checkout.root, self.rebase.onto) as new_release:
            released = new_release.read(path)
        # HEAD comes first, since its version lacks all that the release's version lacks.
        for start in (at_head, released):
            marked = conflict.conflicts[path]
            if start and _began_as(start, ported=ported, marked=marked, resolved=resolved):
                return self._carry_edits(Change(path, start, resolved), onto=conflict.tree)
        return None

    def _carry_edits(self, edits: Change, *, onto: Tree) -> File | None:
        draft = Draft(self.patch_set, onto)
        try:
            carry_file(draft, edits)
        except Misfit as error:
            revision = self.rebase.onto
            raise Refused(
                f"{edits.path} lacks what {revision} or the set's earlier entries changed in it",
                problems=[error.message],
                hint=f"Make your edit in the version of `git show {revision}:{edits.path}`.",
            ) from None
        return draft.tree.read(edits.path)

    def _on_new_release(self, edits: Sequence[Change]) -> Files:
        """Make the user's edits in the new release's files. The checkout may hold other ones."""
        draft = Draft(self.patch_set, self._tree_at_the_conflict())
        problems = []
        for edit in edits:
            if edit.before is None:  # a file that the checkout lacked is taken whole
                edit = replace(edit, before=draft.tree.read(edit.path))
            try:
                carry_file(draft, edit)
            except Misfit as error:
                problems.append(error.message)
        if problems:
            raise Refused(
                f"an edit that you made since the rebase stopped does not fit {self.rebase.onto}",
                problems=problems,
                hint="Undo it, or make it in that revision's version of the file.",
            )
        return draft.tree.files

    def _notes_on_unknown_edits(self, taken: Files) -> list[str]:
        """Name the edited files that are left out because state format 1 had no snapshot."""
        reason = (
            "an older tfpatch began this rebase, and did not record whether it was edited before"
        )
        differing = uncommitted.differing_paths(self.checkout.root, untracked=Untracked.NORMAL)
        left_out = sorted(differing.keys() - taken.keys())
        return [f"{path} is not part of the resolution: {reason}" for path in left_out]


def _refuse_markers(files: Files, other_edits: Sequence[Change]) -> None:
    all_files = dict(files)
    for edit in other_edits:
        all_files[edit.path] = edit.after
    marked_paths = []
    for path, file in all_files.items():
        if file and conflict_markers.LABELLED.search(file.data):
            marked_paths.append(path)
    if marked_paths:
        raise Refused("there are still conflict markers", problems=marked_paths)


def _began_as(start: File, *, ported: File, marked: File, resolved: File) -> bool:
    """Tell whether the user made `resolved` from `start`, and not from the file with markers.

    The evidence is the lines, outside the markers, in which `ported` differs from `start`. If the
    resolution agrees with `start` on all of them, it was made from `start`.
    """
    if resolved.data == start.data:
        return True
    in_start = _line_counts(start.data)
    in_ported = _line_counts(ported.data)
    in_marked = _line_counts(marked.data)
    between_markers = _line_counts(b"".join(conflict_markers.REGION.findall(marked.data)))

    telling_lines = []
    for gained in in_ported - in_start:
        if gained in in_marked and gained not in between_markers:
            telling_lines.append(gained)
    for lost in in_start - in_ported:
        if in_marked[lost] == in_ported[lost]:
            telling_lines.append(lost)
    if not telling_lines:
        return False

    in_resolved = _line_counts(resolved.data)
    return all(in_resolved[line] == in_start[line] for line in telling_lines)


def _line_counts(data: bytes) -> Counter[bytes]:
    """Count each line of a file, except lines such as a lone bracket."""
    lines = plain_text.lines(plain_text.with_lf(data))
    return Counter(filter(says_something, lines))
