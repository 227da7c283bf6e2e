"""Saving the edits made in a checkout to the sets that own their files.

Nothing is written until applying the changed sets is seen to give those very edits. The exception
is the wiring of a new op, which `hand_wiring` replaces by derived wiring, and proves itself.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tfpatch.effects.authoring import new_misfits, set_folder
from tfpatch.effects.authoring.capturing import destinations, new_ops, resolving
from tfpatch.effects.authoring.capturing.capturer import Capture, Capturer
from tfpatch.effects.authoring.capturing.destinations import Destination
from tfpatch.effects.authoring.set_files import SetFiles
from tfpatch.effects.checkout import baselines, transition
from tfpatch.effects.checkout.journal import FolderChanges
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import Change, File
from tfpatch.model.sets import bare, library, locations
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.plan.planning.planner import plan_sets
from tfpatch.plan.set_plan import SetPlan, combine


@progress.step("finding your edits")
def prepare(
    checkout: Checkout,
    edits: Sequence[Change],
    into: str | None,
    out: Path | None,
    copy_to: Path | None,
    skipped_paths: Sequence[str] = (),
    named_paths: Sequence[str] = (),
    literal: bool = False,
) -> Capture:
    """Work out how the sets change to hold these edits. Nothing is written.

    Args:
        into: The user's `SET[:PATCH]`.
        out: The folder for a new set.
        copy_to: The folder into which a bundled set is copied, if one has to change.
        skipped_paths: Files with a conflict, which the patch is no longer to change.
        named_paths: The files that the user has named, whose edits are surely meant.
        literal: Whether to keep the wiring of a new op as it is, and write no `[[op]]`.
    """
    sets = transition.stored_patch_sets(checkout.sets)
    with History(checkout.root) as history:
        plans = plan_sets(list(sets.values()), baselines.tree_without_sets(checkout), history)

    partial_plan = next((plan for plan in plans if plan.until), None)
    if partial_plan:
        unnamed_edits = [edit for edit in edits if edit.path not in named_paths]
        resolving.refuse_lost_patches(unnamed_edits, partial_plan)
    if partial_plan and partial_plan.conflicts:
        edits = resolving.with_skips(
            checkout,
            edits,
            skipped_paths=skipped_paths,
            patch_set=sets[partial_plan.name],
            plan=partial_plan,
        )
    elif skipped_paths:
        raise BadInput("the patch now fits, so there is nothing to skip", hint="Apply it again.")
    if not edits:
        return Capture(sets={})

    chosen = None
    if into:
        chosen = destinations.parse(into, sets)
        if chosen is None:
            out = Path(into)
    if out:
        new_set = _empty_set(out, requires=_sets_under(edits, sets, plans))
        if new_set.name in sets:
            raise BadInput(f"a set named {new_set.name} is applied already")
        sets[new_set.name] = new_set
        plans.append(SetPlan(name=new_set.name, version=new_set.version, changes=()))
        chosen = Destination(new_set.name)

    routes = destinations.route(edits, chosen=chosen, sets=sets, plans=plans)
    capturer = Capturer(
        checkout=checkout, sets=sets, plans=plans, copy_to=copy_to, skipped_paths=skipped_paths
    )
    if partial_plan or (chosen and chosen.patch_name):
        capture = capturer.capture(routes)
    elif literal:
        capture = capturer.capture_with_fewest_losses(routes)
    else:
        capture = new_ops.capture(capturer, routes, named_paths=named_paths)
    capture.notes += _notes_on_untried_entries(checkout, capture, partial_plan)
    return capture


def _notes_on_untried_entries(
    checkout: Checkout, capture: Capture, partial_plan: SetPlan | None
) -> list[str]:
    """Name the entries that the edits keep from fitting: later ones, or with other names."""
    if not capture.transition:
        return []
    old = list(capture.sets.values())
    new = list((capture.sets | {each.name: each for each in capture.changed}).values())
    new_plans = [applied.plan for applied in capture.transition.sets]
    tree = view.before(checkout.disk, combine(new_plans))
    notes = []
    with History(checkout.root) as history:
        # In the middle of a port, more later entries that do not fit are no news.
        if partial_plan and not partial_plan.conflicts:
            notes += new_misfits.notes(old=old, new=new, tree=tree, history=history)
        notes += new_misfits.notes_for_other_names(old=old, new=new, tree=tree, history=history)
    return notes


def carry_out(checkout: Checkout, capture: Capture) -> None:
    """Write the changed sets and the checkout's state, in one transaction."""
    if not capture.transition:
        return
    set_writes = []
    for new_set in capture.changed:
        old_set = capture.sets[new_set.name]
        set_writes.append(_writes_for(checkout, old=old_set, new=new_set, more=capture.backups))

    # An untracked file from before the first set is recorded as None. If it was named, it now
    # belongs to a set. All other edits from that time stay left out of later captures.
    earlier_files = dict(checkout.earlier.files)
    for row in capture.rows:
        if row.path in earlier_files and earlier_files[row.path] is None:
            del earlier_files[row.path]
    checkout = replace(checkout, earlier=replace(checkout.earlier, files=earlier_files))

    transition.carry_out(checkout, capture.transition, earlier={}, elsewhere=set_writes)


def _writes_for(
    checkout: Checkout, *, old: PatchSet, new: PatchSet, more: dict[str, File]
) -> FolderChanges:
    """Describe what must be written to a set's folder. `more` are files beside the set's own."""
    folder = locations.folder_of(new.source)
    if folder.is_file():  # a bare patch
        folder = folder.parent

    # A new set, or the copy of a bundled one, has no files on disk yet.
    old_files = {}
    if old.source == new.source and new.name in checkout.surveys:
        old_files = _files_on_disk(old)
    return set_folder.as_changes(folder, old_files, _files_on_disk(new) | more)


def _files_on_disk(patch_set: PatchSet) -> dict[str, File]:
    """Return a set's files, without the manifest that is made up for a bare set."""
    files = dict(patch_set.contents)
    files.pop(bare.MADE_UP_MANIFEST, None)
    return files


def _empty_set(folder: Path, *, requires: list[str]) -> PatchSet:
    """Make a set with no entries, named after its folder."""
    set_folder.require_free(folder)
    folder = folder.resolve()
    manifest_text = bare.manifest_text(bare.safe_name(folder.name), "1.0.0", {}, [])
    files = SetFiles({MANIFEST: File(manifest_text.encode())})
    if requires:
        files.document["requires"] = requires
    return files.as_set(str(folder))


def _sets_under(
    edits: Sequence[Change], sets: dict[str, PatchSet], plans: Sequence[SetPlan]
) -> list[str]:
    """Name the sets that change the edited files, which a new set of the edits must require."""
    edited_paths = {edit.path for edit in edits}
    names = []
    for plan in plans:
        if library.is_bare(sets[plan.name]):  # it could not be found by its name later
            continue
        if any(change.path in edited_paths for change in plan.changes):
            names.append(plan.name)
    return names
