"""Turns sets into plans. The sets are taken in order, each on the tree that the last one left.

Within a set the order is: its files, its patches, its ops, its XLA kernels, and then its edits.
"""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from packaging.version import Version

from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import Misfit, Problem, Refused
from tfpatch.ground.text import plain_text
from tfpatch.model.layout import places, versions
from tfpatch.model.sets import patch_names, selection
from tfpatch.model.sets.model import Edit, Entry, NewFile, PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import explicit, other_projects, patches
from tfpatch.plan.planning.old_files import OldFiles
from tfpatch.plan.set_plan import SetPlan


class DoesNotFit(Refused):
    """Some entries do not fit the tree. `problems` has every one, each with its set and entry."""


class PartialPlan(NamedTuple):
    """The plans for all that fits, and the misfits that are left out of them."""

    plans: list[SetPlan]
    misfits: list[Problem]


class _Drafts(NamedTuple):
    drafts: list[Draft]
    misfits: list[Problem]


def plan_sets(sets: Sequence[PatchSet], base: Tree, history: History) -> list[SetPlan]:
    """Return a plan for each set, or raise DoesNotFit."""
    return [draft.plan() for draft in draft_sets(sets, base, history)]


def draft_sets(sets: Sequence[PatchSet], base: Tree, history: History) -> list[Draft]:
    """Do as `plan_sets` does, but return the finished drafts, which know more than their plans."""
    drafts, misfits = _draft_all(sets, base, history)
    if not misfits:
        return drafts

    count = f"{len(misfits)} edits do"
    if len(misfits) == 1:
        count = "1 edit does"
    release = versions.release_or_other(base)
    hint = "Mend the set, or give each entry a `tensorflow` range of the releases that it fits."
    if release == versions.OTHER_PROJECT:
        hint = "Mend the set, or name the right tree with --tree."
    if any(patch_set.patches and not patch_set.marks_conflicts for patch_set in sets):
        hint += " `tfpatch apply --markers` writes a patch's conflicts into the files."
    raise DoesNotFit(
        f"{count} not fit {versions.title(release)}; nothing was changed",
        problems=misfits,
        hint=hint,
    )


def plan_what_fits(sets: Sequence[PatchSet], base: Tree, history: History) -> PartialPlan:
    """Plan the sets as far as they fit. A set that is not for this release gets no plan."""
    drafts, misfits = _draft_all(sets, base, history)
    return PartialPlan(plans=[draft.plan() for draft in drafts], misfits=misfits)


def entries(patch_set: PatchSet) -> list[Entry]:
    """Return all of a set's entries, in the order of work."""
    return list(patch_set.entries)


def title(entry: Entry) -> str:
    """Return an entry's origin, with its file if the origin alone does not tell it from others."""
    if isinstance(entry, NewFile | Edit) and entry.file not in entry.origin:
        return f"{entry.origin} {entry.file}"
    return entry.origin


@progress.step("planning the sets")
def _draft_all(sets: Sequence[PatchSet], base: Tree, history: History) -> _Drafts:
    release = versions.release_or_other(base)
    drafts = []
    misfits = []
    tree = base
    for patch_set in sets:
        if release == versions.OTHER_PROJECT:
            other_projects.require_plain(patch_set)
        if release not in patch_set.tensorflow:
            text = f"it is for TensorFlow {patch_set.tensorflow}, and this is {release}"
            misfits.append(Problem(text, set_name=patch_set.name))
            continue
        if patch_set.adopted:
            for text in patch_set.adopted.obstacles:
                misfits.append(Problem(text, set_name=patch_set.name))
        draft = Draft(patch_set, tree)
        _plan_set(draft, release, history)
        drafts.append(draft)
        misfits += dict.fromkeys(draft.problems)  # several wiring rules may fail for one reason
        tree = draft.tree
    return _Drafts(drafts=drafts, misfits=misfits)


def _plan_set(draft: Draft, release: Version, history: History) -> None:
    for text in selection.notes(draft.patch_set):
        draft.note(text, origin="conditions")
    for entry in entries(draft.patch_set):
        if not entry.serves(release):
            draft.note(f"left out, as {entry.why_left_out(release)}", origin=title(entry))

    for file in draft.patch_set.files:
        if file.serves(release):
            with draft.unit(file), draft.working_on(file):
                add_file(draft, file)

    old_files = OldFiles(
        draft.patch_set, history, is_for_tensorflow=release != versions.OTHER_PROJECT
    )
    until = draft.patch_set.until
    for patch in draft.patch_set.patches:
        if not patch.serves(release):
            continue
        patches.apply(draft, patch, old_files)
        if draft.conflicts or patch_names.stops_at(draft.patch_set, patch.source):
            draft.until = patch.source
            return
    if until:
        text = f"{until} is left out here, so the set cannot be applied up to it"
        for patch in patch_names.at_path(draft.patch_set, until):
            text += f"; {patch.why_left_out(release)}"
        draft.problems.append(Problem(text, set_name=draft.patch_set.name))

    wire(draft, release)
    _apply_edits(draft, release)
    _note_orphans(draft)


def add_file(draft: Draft, entry: NewFile) -> None:
    """Add one of the set's own files. The tree may have it already, but only with the same text."""
    present = draft.tree.read(entry.file)
    if present is None:
        draft.write(entry.file, entry.contents, "add the file")
    elif entry.file in draft.tree.files:
        raise Misfit("the set has two versions of it for this release").in_file(entry.file)
    elif plain_text.with_lf(present.data) == plain_text.with_lf(entry.contents.data):
        draft.note(f"{entry.file} is already in the tree")
    else:
        raise Misfit("the tree already has this file, with other contents").in_file(entry.file)


def wire(draft: Draft, release: Version) -> None:
    """Satisfy the wiring rules for the set's ops and XLA kernels."""
    with draft.unit(None):
        if draft.patch_set.ops or draft.patch_set.xla_kernels:
            # Imported late: the rules load the whole model of ops, which plain patches never need.
            from tfpatch.plan.wiring import engine

            engine.satisfy_rules(draft, release)


def _apply_edits(draft: Draft, release: Version) -> None:
    edits = [edit for edit in draft.patch_set.edits if edit.serves(release)]
    originals = {edit.file: draft.read(edit.file) for edit in edits}
    for edit in edits:
        with draft.unit(edit), draft.working_on(edit):
            explicit.apply(draft, edit)

    last_edits = {edit.file: edit for edit in edits}
    for path, edit in last_edits.items():
        with draft.working_on(edit):
            explicit.require_valid_syntax(draft, path, original=originals[path])


def _note_orphans(draft: Draft) -> None:
    """Note each new source that no rule builds."""
    for path, file in draft.tree.files.items():
        if not file or draft.base.read(path):
            continue
        with contextlib.suppress(Misfit):  # its BUILD file does not parse, which the check reports
            if places.is_orphan(draft.packages, path):
                advice = "name it in an [[op]], or add a rule with an [[edit]]"
                draft.note(f"{path} is in no rule; {advice}", origin="files")
