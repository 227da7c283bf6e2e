"""Capturing edits that add an op as `[[op]]`, or else literally, with the reason."""

from collections.abc import Sequence

from tfpatch.effects.authoring.capturing import capture_losses, edits_made
from tfpatch.effects.authoring.capturing.capturer import Capture, CapturedFile, Capturer
from tfpatch.effects.authoring.capturing.destinations import Route
from tfpatch.effects.authoring.capturing.hand_wiring import deriving
from tfpatch.effects.authoring.capturing.hand_wiring.counterparts import NotFaithful
from tfpatch.effects.authoring.capturing.hand_wiring.deriving import Derived, HandWiring
from tfpatch.effects.authoring.set_files import free_name
from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import Refused, in_brief
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff import gitdiff
from tfpatch.model.layout import versions
from tfpatch.model.sets import library, locations
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree import view

# A set's folder may hold such a file without its being a part of the set.
_BACKUP = "hand-wiring.orig"


def capture(capturer: Capturer, routes: Sequence[Route], *, named_paths: Sequence[str]) -> Capture:
    """Capture edits. The ops that they add get entries, if derived wiring is seen to do as well."""
    checkout = capturer.checkout
    if versions.release_or_other(checkout.disk) == versions.OTHER_PROJECT:
        return capturer.capture_with_fewest_losses(routes)

    edits = [route.edit for route in routes]
    wiring = HandWiring(edits, root=checkout.root, by_hand=checkout.disk)
    subject = "a new op"
    notes = []
    try:
        entries = wiring.entries()
        notes += entries.notes
        if entries.names:
            subject = ", ".join(entries.names)
            if named_paths:
                _require_all_wiring(capturer, edits)
            result = _with_entries(capturer, routes, wiring)
            result.notes[:0] = notes
            return result
    except Refused as refusal:
        reason = refusal.message
        if refusal.problems:
            reason = str(in_brief(refusal.problems[0]))
        notes.append(f"no [[op]] for {subject}, and the edits are captured as they are: {reason}")

    result = capturer.capture_with_fewest_losses(routes)
    result.notes[:0] = notes
    return result


def _require_all_wiring(capturer: Capturer, edits: Sequence[Change]) -> None:
    """Refuse to derive wiring beside hand-made wiring that the user has left out of the capture."""
    for edit in edits_made.edits_made(capturer.checkout, []):
        if deriving.is_wiring(edit) and edit not in edits:
            raise NotFaithful(f"{edit.path} is edited too, and you did not name it")


@progress.step("deriving the op's wiring")
def _with_entries(capturer: Capturer, routes: Sequence[Route], wiring: HandWiring) -> Capture:
    checkout = capturer.checkout
    patch_set = _only_set(capturer, routes)
    derived = wiring.derive()

    result = Capture(capturer.sets, ops=derived.entries.names, replaced=derived.replaced)
    position = [plan.name for plan in capturer.plans].index(patch_set.name)
    folding = capturer.folding(position)
    for edit, destination in routes:
        places = []
        if edit.path in derived.replaced:
            places.append("[[op]]" if derived.entries.ops else "[[xla_kernel]]")
        if edit.path in derived.left:
            own_edit = capturer.as_seen_by_set(derived.left[edit.path], position)
            places.append(folding.fold(own_edit, patch_name=destination.patch_name))
        if any(table["file"] == edit.path for table in derived.extras):
            places.append("[[edit]]")
        for place in dict.fromkeys(places or ["[[op]]"]):
            result.rows.append(CapturedFile(edit.path, patch_set.name, place))
    derived.add_to(folding.files)
    new_set = folding.finish(capturer.writable_source(patch_set))
    result.changed.append(new_set)

    edits = [route.edit for route in routes]
    result.transition = capturer.transition_to(result.changed, edits)
    writes = result.transition.writes
    wiring.require_nothing_lost(derived, view.after(checkout.disk, writes))
    result.losses = capture_losses.find(
        checkout, old_sets=capturer.sets, changed_sets=result.changed, edits=edits
    )

    written_paths = {write.path for write in writes}
    overwritten = [edit for edit in edits if edit.path in written_paths]
    if overwritten:
        backup = _free_backup_name(new_set)
        result.backups[backup] = File(gitdiff.render(overwritten))
        result.notes.append(
            "the checkout gets the derived wiring in place of yours; "
            f"{backup}, in the set's folder, keeps your version as a diff, with its comments"
        )
    if added := sorted(written_paths - {edit.path for edit in edits}):
        result.notes.append(f"wiring also edits {', '.join(added)}")
    result.notes += _notes_on_other_releases(derived)
    return result


def _only_set(capturer: Capturer, routes: Sequence[Route]) -> PatchSet:
    names = sorted({route.destination.set_name for route in routes})
    if len(names) > 1:
        raise NotFaithful(f"they go to several sets, {', '.join(names)}; choose one with --into")
    patch_set = capturer.sets[names[0]]
    if library.is_bare(patch_set):
        raise NotFaithful(f"{patch_set.name} has no manifest; make a new set with --out")
    return patch_set


def _free_backup_name(patch_set: PatchSet) -> str:
    folder = locations.folder_of(patch_set.source)
    return free_name(_BACKUP, taken={path.name for path in folder.glob("*.orig")})


def _notes_on_other_releases(derived: Derived) -> list[str]:
    notes = []
    if any(table["tensorflow"] for table in derived.extras):
        notes.append(
            "some [[edit]] entries have a `tensorflow` range, as they name what other releases "
            "lack or spell otherwise; there, the op gets only the derived wiring"
        )
    for op in derived.entries.ops:
        if "definition" in op:
            notes.append(
                f"{op['definition']} is shared, so its edit is a patch; for a release that it "
                "does not fit, `tfpatch rebase` ports it, and `tfpatch adopt --op` cuts the op out"
            )
            break
    return notes
