"""Moving a patch within its set, and folding one into the patch before it.

Neither may change what the set does. So the set is planned on a tree before and after, and must
give the same files.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tfpatch.effects.authoring.capturing import patch_refresh
from tfpatch.effects.authoring.rearranging.result import Rearranged, Rearrangement
from tfpatch.effects.authoring.set_files import SetFiles
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.ground.system.files import Change
from tfpatch.ground.text.diff import mail
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.sets import patch_names
from tfpatch.model.sets.model import Entry, Patch, PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import planner
from tfpatch.plan.planning.planner import DoesNotFit
from tfpatch.plan.set_plan import Unit, UnitKind, combine

_ANOTHER_TREE = "Name a revision with --from, or conditions with --with."


@dataclass(frozen=True, kw_only=True)
class Witness:
    """The tree on which a set is shown to do the same as before."""

    required_sets: Sequence[PatchSet]
    tree: Tree
    history: History

    def draft(self, patch_set: PatchSet) -> Draft:
        """Plan the set as it was."""
        try:
            return planner.draft_sets([*self.required_sets, patch_set], self.tree, self.history)[-1]
        except DoesNotFit as error:
            raise Refused(
                f"{patch_set.name} does not fit this tree, so it cannot be rearranged here",
                problems=error.problems,
                hint=_ANOTHER_TREE,
            ) from None

    def sees_no_difference(self, old: PatchSet, new: PatchSet) -> bool:
        """Tell whether two sets give the same files, with git's history and in a tarball."""
        for history in (self.history, History()):
            before = planner.plan_what_fits([*self.required_sets, old], self.tree, history)
            if before.misfits:
                continue  # it needed the history already
            after = planner.plan_what_fits([*self.required_sets, new], self.tree, history)
            if after.misfits or combine(after.plans) != combine(before.plans):
                return False
        return True


def move(patch_set: PatchSet, name: str, *, before: str | None, witness: Witness) -> Rearranged:
    """Put a patch, with all its variants, before another one, or else last."""
    moved = patch_names.matching(patch_set, name)
    order = [patch for patch in patch_set.patches if patch not in moved]
    position = len(order)
    successor = None
    if before:
        successor = patch_names.matching(patch_set, before)[0]
        if successor in moved:
            raise BadInput(f"{name} cannot go before itself")
        position = order.index(successor)
    order[position:position] = moved

    draft = witness.draft(patch_set)
    files = SetFiles(patch_set.contents, patch_set.names)
    entries: list[tuple[Entry, Rearrangement]] = [(patch, Rearrangement.MOVED) for patch in moved]
    indexes = [patch.index for patch in moved]
    files.move_entries("patch", indexes, before=successor.index if successor else None)

    # The files keep their bytes unless the hunks of one have another's lines as their context.
    if not witness.sees_no_difference(patch_set, files.as_set(patch_set.source)):
        for patch in _rewrite_for_order(files, draft, order):
            entries.append((patch, Rearrangement.REWRITTEN))
        _require_no_difference(witness, old=patch_set, new=files.as_set(patch_set.source))

    notes = []
    for patch in _passed_by(moved, order):
        if not _units_of(draft, patch) and _may_share_a_file(patch, moved):
            notes.append(f"{patch.source} is left out here, and was not tried in the new order")
    if not any(_units_of(draft, patch) for patch in moved):
        notes.append(f"{name} is left out here, and was not tried in its new place")
    return Rearranged(patch_set=files.as_set(patch_set.source), entries=entries, notes=notes)


def fold(patch_set: PatchSet, name: str, *, witness: Witness) -> Rearranged:
    """Make one patch of the named one and the one before it. That keeps its name and author."""
    second = patch_names.matching(patch_set, name)[-1]
    if second.index == 0:
        raise BadInput(f"{second.source} is the first patch, so there is none to fold it into")
    first = patch_set.patches[second.index - 1]
    _require_foldable(patch_set, first, second)

    draft = witness.draft(patch_set)
    for patch in (first, second):
        _require_wholly_seen(draft, patch)
    changes = combine([*_units_of(draft, first), *_units_of(draft, second)])
    if not changes:
        raise Refused(f"{second.source} undoes all of {first.source}", hint="Drop them both.")

    files = SetFiles(patch_set.contents, patch_set.names)
    prose = mail.with_message_of(first.diffs[0].prose, second.diffs[0].prose)
    _write_patch(files, first, position=first.index, changes=changes, prose=prose)
    files.remove_entry("patch", second.index, comments_to=first.index)
    del files.files[second.source]

    folded_set = files.as_set(patch_set.source)
    _require_no_difference(witness, old=patch_set, new=folded_set)
    entries: list[tuple[Entry, Rearrangement]] = [
        (first, Rearrangement.REWRITTEN),
        (second, Rearrangement.FOLDED),
    ]
    return Rearranged(patch_set=folded_set, entries=entries)


def _require_foldable(patch_set: PatchSet, first: Patch, second: Patch) -> None:
    for patch in (first, second):
        if len(patch_names.at_path(patch_set, patch.source)) > 1:
            raise Refused(
                f"{patch.source} has variants, which one tree cannot fold",
                hint="Keep one of them with --prune-to.",
            )
    if first.tensorflow != second.tensorflow or str(first.when) != str(second.when):
        raise Refused(f"{first.source} and {second.source} differ in their ranges or conditions")


def _require_wholly_seen(draft: Draft, patch: Patch) -> None:
    """Refuse to write a patch anew from its changes here, if those are not all that it says."""
    if not _units_of(draft, patch):
        raise Refused(f"{patch.source} is left out on this tree", hint=_ANOTHER_TREE)
    if patch.index in draft.upstream_patches:
        raise Refused(
            f"this tree has a part of {patch.source} already, which would be lost",
            hint=_ANOTHER_TREE,
        )
    if len(patch.diffs) > 1:
        raise Refused(
            f"{patch.source} holds several mails", hint="`tfpatch import` makes a file of each."
        )


def _require_no_difference(witness: Witness, *, old: PatchSet, new: PatchSet) -> None:
    if not witness.sees_no_difference(old, new):
        raise Refused(f"{old.name} would then give other files; nothing was changed")


def _rewrite_for_order(files: SetFiles, draft: Draft, order: Sequence[Patch]) -> list[Patch]:
    """Make each patch's changes in the new order, and write anew those that then differ."""
    units = draft.plan().units
    new_files = combine(unit for unit in units if unit.kind is UnitKind.FILE)
    tree = view.after(draft.base, new_files)

    rewritten = []
    for position, patch in enumerate(order):
        old_changes = combine(_units_of(draft, patch))
        changes = tuple(_made_on(tree, change, patch) for change in old_changes)
        tree = view.after(tree, changes)
        if changes != old_changes:
            _require_wholly_seen(draft, patch)
            prose = patch.diffs[0].prose
            _write_patch(files, patch, position=position, changes=changes, prose=prose)
            rewritten.append(patch)
    return rewritten


def _made_on(tree: Tree, change: Change, patch: Patch) -> Change:
    """Restate a patch's change of one file for the version that this tree has."""
    before = tree.read(change.path)
    try:
        return Change(change.path, before, merge_files(change.before, change.after, before))
    except Collision:
        raise Refused(
            f"in that order, {patch.source} and another patch change the same lines of "
            f"{change.path}; nothing was changed"
        ) from None


def _write_patch(
    files: SetFiles, patch: Patch, *, position: int, changes: Sequence[Change], prose: bytes
) -> None:
    data = patch_refresh.rewritten(patch, changes, prose=prose)
    files.files[patch.source] = replace(files.files[patch.source], data=data)
    files.entry("patch", position).pop("strip", None)  # the new diff has git's usual prefixes


def _units_of(draft: Draft, patch: Patch) -> list[Unit]:
    units = draft.plan().units
    return [unit for unit in units if unit.kind is UnitKind.PATCH and unit.index == patch.index]


def _passed_by(moved: Sequence[Patch], order: Sequence[Patch]) -> list[Patch]:
    """List the patches that were on one side of the moved one, and are now on the other."""
    position = order.index(moved[0])
    passed = []
    for other_position, other in enumerate(order):
        was_before = other.index < moved[0].index
        if other not in moved and was_before != (other_position < position):
            passed.append(other)
    return passed


def _may_share_a_file(patch: Patch, others: Sequence[Patch]) -> bool:
    return any(_file_names(patch) & _file_names(other) for other in others)


def _file_names(patch: Patch) -> set[str]:
    """Name the files that a patch changes, without folders, which only a tree can settle."""
    names = set()
    for diff in patch.diffs:
        for file_diff in diff.files:
            for name in filter(None, (file_diff.old_name, file_diff.new_name)):
                names.add(name.rpartition("/")[2])
    return names
