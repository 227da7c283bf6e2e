"""Saving the edits made in a checkout to the sets that own their files.

Nothing is written until applying the changed sets is seen to give those very edits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.authoring import new_misfits, ranges, set_folder
from tfpatch.effects.authoring.capturing import capture_losses, destinations, resolving
from tfpatch.effects.authoring.capturing.capture_losses import Loss
from tfpatch.effects.authoring.capturing.destinations import Destination, Route
from tfpatch.effects.authoring.capturing.folding import NEW_PATCH, Folding
from tfpatch.effects.authoring.set_files import SetFiles, free_name
from tfpatch.effects.checkout import baselines, status, transition
from tfpatch.effects.checkout.baselines import FileBaseline
from tfpatch.effects.checkout.journal import FolderChanges
from tfpatch.effects.checkout.state import Checkout, Transition
from tfpatch.ground.system import git, progress
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.layout import versions
from tfpatch.model.sets import bare, library, locations
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.plan.planning.planner import DoesNotFit, plan_sets
from tfpatch.plan.set_plan import SetPlan, combine


class CapturedFile(NamedTuple):
    """Where the edit of one file went."""

    path: str  # in the tree
    set_name: str
    into: str  # a file of the set, or `[[edit]]`


@dataclass
class Capture:
    """A capture that is worked out and proven, but not yet written."""

    sets: dict[str, PatchSet]  # as they were, by name
    changed: list[PatchSet] = field(default_factory=list)
    rows: list[CapturedFile] = field(default_factory=list)
    transition: Transition | None = None  # to the checkout's state with the changed sets
    losses: list[Loss] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@progress.step("finding your edits")
def prepare(
    checkout: Checkout,
    edits: Sequence[Change],
    into: str | None,
    out: Path | None,
    copy_to: Path | None,
    skipped_paths: Sequence[str] = (),
    named_paths: Sequence[str] = (),
) -> Capture:
    """Work out how the sets change to hold these edits. Nothing is written.

    Args:
        into: The user's `SET[:PATCH]`.
        out: The folder for a new set.
        copy_to: The folder into which a bundled set is copied, if one has to change.
        skipped_paths: Files with a conflict, which the patch is no longer to change.
        named_paths: The files that the user has named, whose edits are surely meant.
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
    capturer = _Capturer(
        checkout=checkout, sets=sets, plans=plans, copy_to=copy_to, skipped_paths=skipped_paths
    )
    if partial_plan or (chosen and chosen.patch_name):
        capture = capturer.capture(routes)
    else:
        capture = capturer.capture_with_fewest_losses(routes)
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
        set_writes.append(_writes_for(checkout, old=capture.sets[new_set.name], new=new_set))

    # An untracked file from before the first set is recorded as None. If it was named, it now
    # belongs to a set. All other edits from that time stay left out of later captures.
    earlier_files = dict(checkout.earlier.files)
    for row in capture.rows:
        if row.path in earlier_files and earlier_files[row.path] is None:
            del earlier_files[row.path]
    checkout = replace(checkout, earlier=replace(checkout.earlier, files=earlier_files))

    transition.carry_out(checkout, capture.transition, earlier={}, elsewhere=set_writes)


def _writes_for(checkout: Checkout, *, old: PatchSet, new: PatchSet) -> FolderChanges:
    """Describe what must be written to a set's folder."""
    folder = locations.folder_of(new.source)
    if folder.is_file():  # a bare patch
        folder = folder.parent

    # A new set, or the copy of a bundled one, has no files on disk yet.
    old_files = {}
    if old.source == new.source and new.name in checkout.surveys:
        old_files = _files_on_disk(old)
    return set_folder.as_changes(folder, old_files, _files_on_disk(new))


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


@dataclass(frozen=True, kw_only=True)
class _Capturer:
    """Folds routed edits into the sets of one checkout."""

    checkout: Checkout
    sets: dict[str, PatchSet]
    plans: Sequence[SetPlan]  # in the order of the sets
    copy_to: Path | None
    skipped_paths: Sequence[str]  # their edits are still to be made on disk

    def capture_with_fewest_losses(self, routes: Sequence[Route]) -> Capture:
        """Capture the edits, in patches of their own if that keeps other revisions served."""
        best = self.capture(routes)
        if not best.losses:
            return best

        # Other releases need the patches as they are. So try the edits as a new patch, first for
        # every release, and then for fewer and fewer.
        release = versions.release_or_other(self.checkout.disk)
        ranges_to_try = [""]
        if release != versions.OTHER_PROJECT:
            minor = ranges.minor(release)
            ranges_to_try += [f">={minor}", f"=={minor}.*", f"=={release}"]
        routes_to_new_patches = [self._to_new_patch(route) for route in routes]
        for releases in ranges_to_try:
            try:
                candidate = self.capture(routes_to_new_patches, releases=releases)
            except Refused:
                continue
            if len(candidate.losses) < len(best.losses):
                best = candidate
            if not best.losses:
                break
        return best

    def capture(self, routes: Sequence[Route], *, releases: str = "") -> Capture:
        """Fold each edit into its set, and prove the result. New entries get this range."""
        capture = Capture(self.sets)
        for position, plan in enumerate(self.plans):
            own_routes = [route for route in routes if route.destination.set_name == plan.name]
            if not own_routes:
                continue
            patch_set = self.sets[plan.name]
            if patch_set.adopted:
                raise Refused(
                    f"{patch_set.name} is adopted, and the tree has only rewritten copies of it",
                    hint=f"Edit it in {patch_set.source}, or make a new set with --out DIR.",
                )
            folding = Folding(
                patch_set,
                plan=plan,
                base=self._name_of_head(),
                tree=self.checkout.disk,
                releases=releases,
            )
            for edit, destination in own_routes:
                own_edit = self._as_seen_by_set(edit, position)
                place = folding.fold(own_edit, patch_name=destination.patch_name)
                if edit.path in self.skipped_paths:
                    place = f"left out of {place}"
                capture.rows.append(CapturedFile(edit.path, plan.name, place))
            capture.changed.append(folding.finish(self._writable_source(patch_set)))

        edits = [route.edit for route in routes]
        capture.transition = self._prove(capture.changed, edits)
        capture.losses = capture_losses.find(
            self.checkout, old_sets=self.sets, changed_sets=capture.changed, edits=edits
        )
        return capture

    def _to_new_patch(self, route: Route) -> Route:
        """Send an edit that was bound for an existing patch to a new patch of the same set."""
        if not route.destination.patch_name:
            return route
        set_name = route.destination.set_name
        patch_name = free_name(NEW_PATCH, taken=self.sets[set_name].contents)
        return Route(route.edit, Destination(set_name, patch_name))

    def _name_of_head(self) -> str | None:
        commit = self.checkout.head.commit
        if not commit:
            return None
        return git.stable_name(self.checkout.root, commit)

    def _as_seen_by_set(self, edit: Change, position: int) -> Change:
        """Restate an edit for the file as the set at this position leaves it.

        That file lacks the changes of later sets, and the user's edits from before the first set.
        """
        changes_so_far = _changes_to(edit.path, self.plans[: position + 1])
        later_changes = _changes_to(edit.path, self.plans[position + 1 :])
        head = self.checkout.head
        has_earlier_edits = self.checkout.sets and self.checkout.earlier.files.get(edit.path)

        if changes_so_far:
            before = changes_so_far[-1].after
        elif has_earlier_edits and head.commit:
            before = head.read(head.commit, edit.path)
        elif later_changes:
            before = later_changes[0].before
        else:
            before = edit.before

        try:
            after = merge_files(edit.before, before, edit.after)
        except Collision:
            origin = "a later set" if later_changes else "before the sets were applied"
            raise Refused(
                f"{edit.path}: the edit rests on lines from {origin}",
                hint="Capture it into the last set that changes the file, "
                "or commit the earlier edit first.",
            ) from None
        return Change(edit.path, before, after)

    def _writable_source(self, patch_set: PatchSet) -> str:
        """Return where the changed set is to be written, or refuse."""
        if locations.is_bundled(patch_set.source):
            if not self.copy_to:
                raise Refused(
                    f"{patch_set.name} is bundled with tfpatch, and is never written to",
                    hint="Add --copy-to DIR to copy it to DIR/NAME and capture into the copy.",
                )
            folder = self.copy_to / patch_set.name
            set_folder.require_free(folder)
            return str(folder.resolve())

        # The edits were folded into the checkout's copy of the set. Writing that over a newer
        # version would lose the user's work. None means that the source cannot be read.
        for applied in self.checkout.sets:
            if applied.name == patch_set.name and status.has_source_changed(applied) is not False:
                raise Refused(
                    f"{patch_set.source} has changed or gone since it was applied",
                    hint="Apply it again; your edits stay.",
                )
        return patch_set.source

    def _prove(self, changed_sets: Sequence[PatchSet], edits: Sequence[Change]) -> Transition:
        """Plan to apply the changed sets, and refuse unless that leaves the edited files alone."""
        # Tell the transition to expect the edited files from the sets. Otherwise it would keep
        # the edits as the user's, and so hide any that the sets fail to make.
        known = baselines.of_files(self.checkout, renewed=())
        expected = {}
        for edit in edits:
            if self.checkout.disk.read(edit.path) != edit.after:
                continue  # it is skipped, and the transition is to take its markers out
            base = edit.before
            if edit.path in known:
                base = known[edit.path].base
            expected[edit.path] = FileBaseline(base=base, expected=edit.after)

        try:
            result = transition.to_apply(
                self.checkout, changed_sets, locations.bundled_folder(), expected
            )
        except DoesNotFit as error:
            raise Refused(
                "with these edits the sets would not apply; nothing was captured",
                problems=error.problems,
            ) from None

        written_tree = view.after(self.checkout.disk, result.writes)
        differing_paths = [
            edit.path for edit in edits if written_tree.read(edit.path) != edit.after
        ]
        if differing_paths:
            raise Refused(
                "the set would not give these edits back exactly; nothing was captured",
                problems=differing_paths,
                hint="Capture them into a new set with --out DIR, or name the other paths.",
            )
        return result


def _changes_to(path: str, plans: Sequence[SetPlan]) -> list[Change]:
    """List, in order, what these plans do to one file."""
    changes = []
    for plan in plans:
        changes += [change for change in plan.changes if change.path == path]
    return changes
