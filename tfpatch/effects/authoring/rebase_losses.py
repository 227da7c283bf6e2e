"""The releases and commits that a set served before `rebase` ported it, and serves no longer."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tfpatch.effects.authoring import revisions
from tfpatch.effects.authoring.variants import Port
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.ground.system.files import Change
from tfpatch.model.layout import versions
from tfpatch.model.sets.model import Edit, NewFile, Patch, PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning import planner
from tfpatch.plan.set_plan import combine


class Unserved(NamedTuple):
    revision: str
    reason: str


class Service:
    """What a set does for each revision that the repository knows."""

    def __init__(self, root: Path, history: History, sets: Sequence[PatchSet], port: Port) -> None:
        """`sets` ends with the one that is ported, as it was."""
        self._history = history
        self._sets = sets
        self._revisions = _revisions(root, sets[-1], port)
        self._changes: dict[str, tuple[Change, ...] | None] = {}

    def lost_by(self, ported: PatchSet) -> list[Unserved]:
        """The revisions that the set fitted, and that the ported set refuses or alters."""
        lost = []
        for revision in self._revisions:
            tree = self._history.tree(revision)
            try:
                reason = tree and self._reason(revision, tree, ported)
            except (BadInput, EnvironmentFault):
                continue  # no TensorFlow tree, or one that the clone holds only in part
            if reason:
                lost.append(Unserved(revision, reason))
        return lost

    def _reason(self, revision: str, tree: Tree, ported: PatchSet) -> str | None:
        release = versions.release(tree)
        old = self._sets[-1]
        if release not in old.tensorflow or _serving(old, release) == _serving(ported, release):
            return None
        if revision not in self._changes:
            plans, misfits = planner.plan_as_far_as_possible(self._sets, tree, self._history)
            self._changes[revision] = None if misfits else combine(plans)
        before = self._changes[revision]
        if before is None:
            return None
        new_sets = [*self._sets[:-1], ported]
        plans, misfits = planner.plan_as_far_as_possible(new_sets, tree, self._history)
        if misfits:
            return misfits[0].splitlines()[0]
        if different := set(before) ^ set(combine(plans)):
            return f"the set gives another {min(change.path for change in different)} there"
        return None


def _serving(patch_set: PatchSet, release: Version) -> list[object]:
    """All that a port can change of the entries for a release."""
    facts: list[object] = []
    for entry in planner.entries(patch_set):
        if not entry.serves(release):
            continue
        if isinstance(entry, Patch):
            facts.append((entry.source, entry.base))
        elif isinstance(entry, Edit):
            facts.append((entry.file, entry.rule, entry.add, entry.remove))
        elif isinstance(entry, NewFile):
            facts.append(entry.file)
    return facts


def _revisions(root: Path, patch_set: PatchSet, port: Port) -> list[str]:
    """The origin, the patches' bases, the releases and HEAD: each commit once, and not the goal."""
    bases = [patch.base for patch in patch_set.patches if patch.base]
    tags = revisions.release_tags(root, near=[port.origin, port.onto])
    to_try = [port.origin_name, *bases, *tags, "HEAD"]
    return revisions.distinct(root, to_try, other_than=port.onto_name)
