"""The releases and commits that a set served before `capture` changed it, and serves no longer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tfpatch.effects.authoring import revisions
from tfpatch.effects.checkout import presence
from tfpatch.effects.checkout.presence import Presence
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.ground.system.files import Change
from tfpatch.model.layout import versions
from tfpatch.model.sets import library
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning.planner import plan_as_far_as_possible
from tfpatch.plan.set_plan import combine

_NEEDS_HISTORY = "in a shallow clone or a tarball"


@dataclass(frozen=True)
class Loss:
    """A revision that a set no longer serves."""

    name: str
    revision: str
    reason: str
    is_certain: bool = True  # False where the revision could not be tried


def losses(
    checkout: Checkout,
    old: Mapping[str, PatchSet],
    changed: Sequence[PatchSet],
    edits: Sequence[Change],
) -> list[Loss]:
    """Tries the changed sets, and those that require them, on each revision that they may serve."""
    if not checkout.head.commit:
        return []
    new = {**old, **{patch_set.name: patch_set for patch_set in changed}}
    applied = {found.name for found in checkout.sets}
    history = History(checkout.root)
    found = []
    for name in filter(applied.__contains__, old):
        old_stack, new_stack = _with_requirements(name, old), _with_requirements(name, new)
        if old_stack == new_stack:
            continue
        found += _untried(checkout, old[name], new[name])
        has_patches = any(patch_set.patches for patch_set in new_stack)
        for revision in _revisions(checkout, old_stack, new_stack):
            tree = history.tree(revision)
            if not tree:
                continue
            if reason := _reason(old_stack, new_stack, tree, history, edits):
                found.append(Loss(name, revision, reason))
            elif has_patches and (reason := _reason(old_stack, new_stack, tree, History(), edits)):
                found.append(Loss(name, revision, f"{_NEEDS_HISTORY}: {reason}"))
    return found


def _untried(checkout: Checkout, old: PatchSet, new: PatchSet) -> list[Loss]:
    """The bases of rewritten patches that this clone lacks."""
    found = []
    for patch in old.patches:
        is_rewritten = old.contents[patch.source] != new.contents.get(patch.source)
        if is_rewritten and patch.base and not git.resolve(checkout.root, f"{patch.base}^{{tree}}"):
            reason = f"{patch.source} is rewritten, and this clone lacks that revision"
            found.append(Loss(old.name, patch.base, reason, is_certain=False))
    return found


def _with_requirements(name: str, sets: Mapping[str, PatchSet]) -> list[PatchSet]:
    names = [name]
    for needy in names:
        for need in sets[needy].requires:
            if need.name in sets and need.name not in names:
                names.append(need.name)
    absent = [need.name for needy in names for need in sets[needy].requires]
    return library.in_order([sets[needy] for needy in names], absent=absent)


def _revisions(checkout: Checkout, old: Sequence[PatchSet], new: Sequence[PatchSet]) -> list[str]:
    """The patches' bases, the commits that the plans were made on, and the release tags."""
    to_try = [patch.base for patch_set in old for patch in patch_set.patches if patch.base]
    names = {patch_set.name for patch_set in old}
    for applied in checkout.sets:
        if applied.name in names and applied.inputs and applied.inputs.commit:
            to_try.append(applied.inputs.commit)
    # An edit within a set's own file is the daily loop, which should not wait for every release.
    if list(map(_outline, old)) != list(map(_outline, new)):
        to_try += revisions.release_tags(checkout.root, near=[versions.release(checkout.disk)])
    return revisions.distinct(checkout.root, to_try, other_than="HEAD")


def _outline(patch_set: PatchSet) -> object:
    """All of a set that decides where it fits. Of its own files, that is what they use."""
    own = {file.source for file in patch_set.files}
    uses = re.compile(rb"^\s*(?:#\s*include|import|from)\b.*", re.MULTILINE)
    outline: dict[str, object] = dict(patch_set.contents)
    for path in own & outline.keys():
        outline[path] = uses.findall(patch_set.contents[path].data)
    return outline


def _reason(
    old: Sequence[PatchSet],
    new: Sequence[PatchSet],
    tree: Tree,
    history: History,
    edits: Sequence[Change],
) -> str | None:
    """Why the new sets do not serve a tree that the old ones did, if that is so."""
    try:
        old_plans, old_misfits = plan_as_far_as_possible(old, tree, history)
        if old_misfits:
            return None
        new_plans, new_misfits = plan_as_far_as_possible(new, tree, history)
    except (BadInput, EnvironmentFault):
        return None  # no TensorFlow tree, or one that the clone holds only in part
    if new_misfits:
        return new_misfits[0].splitlines()[0]

    result = view.after(tree, combine(new_plans))
    captured = {edit.path: edit for edit in edits}
    for change in combine(old_plans):
        if _has_lost_an_edit(change, result, captured.get(change.path)):
            return f"{change.path}: the set no longer makes an edit that this revision needs"
    return None


def _has_lost_an_edit(change: Change, result: Tree, captured: Change | None) -> bool:
    """A patch that is written anew leaves out the hunks that the checkout's release had already."""
    # An edit that the checkout had from the set, and has no longer, was dropped on purpose.
    dropped = set()
    if captured:
        dropped = {(edit.new, edit.old) for edit in presence.locate(captured, captured.before)}
    missing = presence.having(Presence.ABSENT, presence.locate(change, result.read(change.path)))
    return any((edit.old, edit.new) not in dropped for edit in missing)
