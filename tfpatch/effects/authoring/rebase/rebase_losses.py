"""Finding the revisions that a set served before `rebase` ported it, and serves no longer."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tfpatch.effects.authoring import revisions
from tfpatch.effects.authoring.rebase.variants import Port
from tfpatch.ground.system.errors import BadInput, EnvironmentFault, in_brief
from tfpatch.ground.system.files import Change
from tfpatch.model.layout import versions
from tfpatch.model.sets.model import Edit, NewFile, Patch, PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning import planner
from tfpatch.plan.set_plan import combine


class Unserved(NamedTuple):
    """A revision that the ported set no longer serves."""

    revision: str
    reason: str


class LossFinder:
    """Compares ported versions of a set with the original, on the repository's revisions.

    `sets` ends with the original, after the sets that it requires.
    """

    def __init__(
        self, sets: Sequence[PatchSet], *, history: History, revisions_to_try: Sequence[str]
    ) -> None:
        self._history = history
        self._required_sets = list(sets[:-1])
        self._original = sets[-1]
        self._revisions = revisions_to_try
        # What the original does to each revision; None where it does not fit.
        self._original_changes: dict[str, tuple[Change, ...] | None] = {}

    def lost_by(self, ported: PatchSet) -> list[Unserved]:
        """List the revisions that the original fits, and that `ported` misfits or changes."""
        losses = []
        for revision in self._revisions:
            tree = self._history.tree(revision)
            if not tree:
                continue
            try:
                reason = self._why_lost(revision, tree, ported)
            except (BadInput, EnvironmentFault):
                continue  # it is no TensorFlow tree, or the clone holds only a part of it
            if reason:
                losses.append(Unserved(revision, reason))
        return losses

    def _why_lost(self, revision: str, tree: Tree, ported: PatchSet) -> str | None:
        release = versions.release_or_other(tree)
        if release not in self._original.tensorflow:
            return None
        # Planning is slow, so skip it where the port has left this release's entries alone.
        if _entries_for(release, self._original) == _entries_for(release, ported):
            return None
        original_changes = self._changes_of_original(revision, tree)
        if original_changes is None:
            return None

        plans, misfits = planner.plan_what_fits([*self._required_sets, ported], tree, self._history)
        if misfits:
            return str(in_brief(misfits[0]))
        differing = set(original_changes) ^ set(combine(plans))
        if differing:
            first_path = min(change.path for change in differing)
            return f"the set gives another {first_path} there"
        return None

    def _changes_of_original(self, revision: str, tree: Tree) -> tuple[Change, ...] | None:
        if revision not in self._original_changes:
            sets = [*self._required_sets, self._original]
            plans, misfits = planner.plan_what_fits(sets, tree, self._history)
            self._original_changes[revision] = None if misfits else combine(plans)
        return self._original_changes[revision]


def _entries_for(release: Version, patch_set: PatchSet) -> list[object]:
    """Describe the entries that a release gets, by all that a port can change of them."""
    descriptions: list[object] = []
    for entry in planner.entries(patch_set):
        if not entry.serves(release):
            continue
        if isinstance(entry, Patch):
            descriptions.append((entry.source, entry.base))
        elif isinstance(entry, Edit):
            descriptions.append((entry.file, entry.rule, entry.add, entry.remove))
        elif isinstance(entry, NewFile):
            descriptions.append(entry.file)
    return descriptions


def served_revisions(root: Path, patch_set: PatchSet, *, near: Version) -> list[str]:
    """List the patches' bases and the releases, but not HEAD."""
    bases = [patch.base for patch in patch_set.patches if patch.base]
    tags = revisions.release_tags(root, near=[near])
    return revisions.distinct(root, [*bases, *tags], other_than="HEAD")


def revisions_beside(root: Path, patch_set: PatchSet, port: Port) -> list[str]:
    """List the origin, the patches' bases, the releases and HEAD, but not the new release."""
    bases = [patch.base for patch in patch_set.patches if patch.base]
    tags = revisions.release_tags(root, near=[port.origin, port.onto])
    names = [port.origin_name, *bases, *tags, "HEAD"]
    return revisions.distinct(root, names, other_than=port.onto_name)
