"""Folding routed edits into the sets of a checkout, and proving that the sets give them back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.authoring import ranges, set_folder
from tfpatch.effects.authoring.capturing import capture_losses
from tfpatch.effects.authoring.capturing.capture_losses import Loss
from tfpatch.effects.authoring.capturing.destinations import Destination, Route
from tfpatch.effects.authoring.capturing.folding import NEW_PATCH, Folding
from tfpatch.effects.authoring.set_files import free_name
from tfpatch.effects.checkout import baselines, status, transition
from tfpatch.effects.checkout.baselines import FileBaseline
from tfpatch.effects.checkout.state import Checkout, Transition
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.model.layout import versions
from tfpatch.model.sets import locations
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree import view
from tfpatch.plan.planning.planner import DoesNotFit
from tfpatch.plan.set_plan import SetPlan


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
    ops: list[str] = field(default_factory=list)  # those that got an entry
    # By path, the hand-made wiring that derived wiring replaces, in words.
    replaced: dict[str, list[str]] = field(default_factory=dict)
    backups: dict[str, File] = field(default_factory=dict)  # for the changed set's folder


@dataclass(frozen=True, kw_only=True)
class Capturer:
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
            folding = self.folding(position, releases=releases)
            for edit, destination in own_routes:
                own_edit = self.as_seen_by_set(edit, position)
                place = folding.fold(own_edit, patch_name=destination.patch_name)
                if edit.path in self.skipped_paths:
                    place = f"left out of {place}"
                capture.rows.append(CapturedFile(edit.path, plan.name, place))
            capture.changed.append(folding.finish(self.writable_source(patch_set)))

        edits = [route.edit for route in routes]
        capture.transition = self._prove(capture.changed, edits)
        capture.losses = capture_losses.find(
            self.checkout, old_sets=self.sets, changed_sets=capture.changed, edits=edits
        )
        return capture

    def folding(self, position: int, *, releases: str = "") -> Folding:
        """Start to fold edits into the set at this position."""
        plan = self.plans[position]
        patch_set = self.sets[plan.name]
        if patch_set.adopted:
            raise Refused(
                f"{patch_set.name} is adopted, and the tree has only rewritten copies of it",
                hint=f"Edit it in {patch_set.source}, or make a new set with --out DIR.",
            )
        return Folding(
            patch_set,
            plan=plan,
            base=self._name_of_head(),
            tree=self.checkout.disk,
            releases=releases,
        )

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

    def as_seen_by_set(self, edit: Change, position: int) -> Change:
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

    def writable_source(self, patch_set: PatchSet) -> str:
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

    def transition_to(self, sets: Sequence[PatchSet], edits: Sequence[Change]) -> Transition:
        """Plan to apply changed sets, whose lines take the place of these edits."""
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
            return transition.to_apply(self.checkout, sets, locations.bundled_folder(), expected)
        except DoesNotFit as error:
            raise Refused(
                "with these edits the sets would not apply; nothing was captured",
                problems=error.problems,
            ) from None

    def _prove(self, changed_sets: Sequence[PatchSet], edits: Sequence[Change]) -> Transition:
        """Plan to apply the changed sets, and refuse unless that leaves the edited files alone."""
        result = self.transition_to(changed_sets, edits)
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
