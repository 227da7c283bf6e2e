"""Whether a ported set still does, for other revisions, what it did before the port."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from tfpatch import git
from tfpatch.authoring import ranges
from tfpatch.authoring.variants import Port
from tfpatch.errors import BadInput, EnvironmentFault
from tfpatch.layout import versions
from tfpatch.plan import Change, combine
from tfpatch.planning import planner
from tfpatch.sets.model import Edit, NewFile, Patch, PatchSet
from tfpatch.tree.history import History
from tfpatch.tree.view import Tree

_RELEASE_TAG = re.compile(r"v(\d+\.\d+\.\d+)(-rc\d+)?")
_MOST_TAGS = 24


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
    by_commit = {git.resolve(root, f"{port.onto_name}^{{commit}}"): port.onto_name}
    for name in dict.fromkeys([port.origin_name, *bases, *_release_tags(root, port), "HEAD"]):
        if commit := git.resolve(root, f"{name}^{{commit}}"):
            by_commit.setdefault(commit, name)
    return list(by_commit.values())[1:]


def _release_tags(root: Path, port: Port) -> list[str]:
    """One tag for each version. Of many, only the last of each minor away from the port's ends."""
    listing = git.line(root, "for-each-ref", "--format=%(refname:strip=2)", "refs/tags")
    tags = sorted(filter(_RELEASE_TAG.fullmatch, listing.split()), key=Version)
    by_version = {versions.plain(Version(tag)): tag for tag in tags}
    if len(by_version) <= _MOST_TAGS:
        return list(by_version.values())
    near = (ranges.minor(port.origin), ranges.minor(port.onto))
    chosen = {}
    for version, tag in by_version.items():
        minor = ranges.minor(version)
        chosen[str(version) if minor in near else minor] = tag
    return list(chosen.values())
