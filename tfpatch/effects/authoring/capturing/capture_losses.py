"""Finding the revisions that a set served before `capture` changed it, and serves no longer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tfpatch.effects.authoring import revisions
from tfpatch.effects.checkout import presence
from tfpatch.effects.checkout.presence import Presence
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput, EnvironmentFault, in_brief
from tfpatch.ground.system.files import Change
from tfpatch.model.layout import versions
from tfpatch.model.sets import library
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning.planner import plan_what_fits
from tfpatch.plan.set_plan import combine

_INCLUDE_OR_IMPORT = re.compile(rb"^\s*(?:#\s*include|import|from)\b.*", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Loss:
    """A revision that a set no longer serves."""

    name: str  # of the set
    revision: str
    reason: str
    is_certain: bool = True  # False if the revision could not be tried


def find(
    checkout: Checkout,
    *,
    old_sets: Mapping[str, PatchSet],
    changed_sets: Sequence[PatchSet],
    edits: Sequence[Change],
) -> list[Loss]:
    """Try the changed sets, and those that require them, on each revision that they may serve."""
    if not checkout.head.commit:
        return []
    new_sets = dict(old_sets)
    for patch_set in changed_sets:
        new_sets[patch_set.name] = patch_set

    losses = []
    with History(checkout.root) as history:
        for name in old_sets:
            if name not in checkout.surveys:  # a new set has served nothing yet
                continue
            comparison = _Comparison(
                old=_with_requirements(name, old_sets),
                new=_with_requirements(name, new_sets),
                edits=edits,
            )
            if comparison.old == comparison.new:
                continue
            losses += _bases_out_of_reach(checkout, old=old_sets[name], new=new_sets[name])
            for revision in comparison.revisions_to_try(checkout):
                if reason := comparison.why_lost(revision, history):
                    losses.append(Loss(name=name, revision=revision, reason=reason))
    return losses


def _with_requirements(name: str, sets: Mapping[str, PatchSet]) -> list[PatchSet]:
    """Return a set after all that it requires, as far as those are among `sets`."""
    names = [name]
    required_names = []
    for requiring in names:  # the list grows meanwhile
        for requirement in sets[requiring].requires:
            required_names.append(requirement.name)
            if requirement.name in sets and requirement.name not in names:
                names.append(requirement.name)
    stack = [sets[name].whole for name in names]
    return library.in_order(stack, absent=required_names)


def _bases_out_of_reach(checkout: Checkout, *, old: PatchSet, new: PatchSet) -> list[Loss]:
    """Report the bases of rewritten patches that this clone lacks, and so cannot try."""
    losses = []
    for patch in old.patches:
        is_rewritten = old.contents[patch.source] != new.contents.get(patch.source)
        if is_rewritten and patch.base and not git.resolve_tree(checkout.root, patch.base):
            reason = f"{patch.source} is rewritten, and this clone lacks that revision"
            losses.append(Loss(name=old.name, revision=patch.base, reason=reason, is_certain=False))
    return losses


@dataclass(frozen=True, kw_only=True)
class _Comparison:
    """One set with its requirements, before and after the capture."""

    old: Sequence[PatchSet]
    new: Sequence[PatchSet]
    edits: Sequence[Change]  # that were captured

    def revisions_to_try(self, checkout: Checkout) -> list[str]:
        """List the patches' bases, the commits that the plans were made on, and the releases."""
        names = []
        for patch_set in self.old:
            names += [patch.base for patch in patch_set.patches if patch.base]

        set_names = {patch_set.name for patch_set in self.old}
        for applied in checkout.sets:
            if applied.name in set_names and applied.inputs and applied.inputs.commit:
                names.append(applied.inputs.commit)

        # Editing a set's own file is the daily loop, which should not wait for every release.
        if _what_decides_the_fit(self.old) != _what_decides_the_fit(self.new):
            release = versions.release_or_other(checkout.disk)
            names += revisions.release_tags(checkout.root, near=[release])
        return revisions.distinct(checkout.root, names, other_than="HEAD")

    def why_lost(self, revision: str, history: History) -> str | None:
        """Say why the new sets do not serve a revision that the old ones did, if that is so."""
        tree = history.tree(revision)
        if not tree:
            return None
        if reason := self._why_lost_on(tree, history):
            return reason

        # A patch may now depend on git's old files to find its place, which not every user has.
        if not any(patch_set.patches for patch_set in self.new):
            return None
        if reason := self._why_lost_on(tree, History()):
            return f"in a shallow clone or a tarball: {reason}"
        return None

    def _why_lost_on(self, tree: Tree, history: History) -> str | None:
        try:
            old = plan_what_fits(self.old, tree, history)
            if old.misfits:
                return None
            new = plan_what_fits(self.new, tree, history)
        except (BadInput, EnvironmentFault):
            return None  # it is no TensorFlow tree, or the clone holds only a part of it
        if new.misfits:
            return str(in_brief(new.misfits[0]))

        new_tree = view.after(tree, combine(new.plans))
        for old_change in combine(old.plans):
            if self._has_lost_an_edit(old_change, new_tree):
                return (
                    f"{old_change.path}: the set no longer makes an edit that this revision needs"
                )
        return None

    def _has_lost_an_edit(self, old_change: Change, new_tree: Tree) -> bool:
        """Tell whether the new sets fail to make an edit that the old ones made.

        This happens because a rewritten patch leaves out the hunks that the checkout's release
        had already. An edit that the user has undone in the checkout does not count.
        """
        undone = set()
        for captured in self.edits:
            if captured.path == old_change.path:
                for edit in presence.locate(captured, captured.before):
                    undone.add((edit.new, edit.old))

        located = presence.locate(old_change, new_tree.read(old_change.path))
        missing = presence.having(Presence.ABSENT, located)
        return any((edit.old, edit.new) not in undone for edit in missing)


def _what_decides_the_fit(sets: Sequence[PatchSet]) -> list[dict[str, object]]:
    """Return all of each set that decides where it fits.

    Of a file that the set adds whole, that is only what the file includes or imports.
    """
    summaries = []
    for patch_set in sets:
        summary: dict[str, object] = dict(patch_set.contents)
        for new_file in patch_set.files:
            if file := patch_set.contents.get(new_file.source):
                summary[new_file.source] = _INCLUDE_OR_IMPORT.findall(file.data)
        summaries.append(summary)
    return summaries
