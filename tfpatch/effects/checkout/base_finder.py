"""Working out each file's base: what it would be today without the sets.

The state has the file that a set's change was made on, but git may have moved HEAD since. So the
base is built afresh, from three parts:

    HEAD's version of the file
    less the sets' edits that were committed in this checkout
    plus the edits that the user made before the first set, and still has.

All that HEAD has changed is thereby in the base, and never passes for an edit by the user.
"""

from collections.abc import Mapping, Sequence

from tfpatch.effects.checkout import presence, stacks, traces
from tfpatch.effects.checkout.presence import EditKind, Presence, Sighting
from tfpatch.effects.checkout.stacks import Layer
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.files import Change, File


class BaseFinder:
    """Finds the bases of the files that a checkout's sets have changed.

    `old_names` gives the former path of each file that HEAD has renamed.
    """

    def __init__(self, checkout: Checkout, *, old_names: Mapping[str, str] | None = None) -> None:
        self._disk = checkout.disk
        self._head = checkout.head
        self._old_names = old_names or {}
        self._applied_stacks = stacks.by_file(checkout.sets, with_dormant=True)
        self._aside_stacks = stacks.by_file(checkout.aside, with_dormant=True)
        self._bases: dict[str, File | None] = {}

    def base(self, path: str) -> File | None:
        """Return the base of a file that some set has changed."""
        if path not in self._bases:
            self._bases[path] = self._work_out_base(path)
        return self._bases[path]

    def committed_without_sets(self, path: str) -> File | None:
        """Return HEAD's version of a file, less the sets' edits that were committed here."""
        assert self._head.commit
        file = self._read(self._head.commit, path)
        for layer in reversed(self._aside_stacks.get(path, [])):
            file = self._without_own_edits(layer, file, are_all_own=False)

        is_unmoved = self._is_unmoved(path)
        for layer in reversed(self._applied_stacks.get(path, [])):
            # Had the recorded HEAD owned an edit, the plan would not have made it. So while HEAD
            # has that same file, each edit of the plan that shows in it was committed here.
            file = self._without_own_edits(layer, file, are_all_own=is_unmoved and layer.is_live)
        return file

    def has_own_commit(self, path: str) -> bool:
        """Whether a file was committed here while one of its sets was applied."""
        for layer in self._applied_stacks.get(path, []):
            for commit in self._head.own_commits(layer.applied.name, layer.applied.commits):
                if not commit.parent:
                    continue
                if self._head.entry(commit.id, path) != self._head.entry(commit.parent, path):
                    return True
        return False

    def _work_out_base(self, path: str) -> File | None:
        is_applied = path in self._applied_stacks
        stack = self._applied_stacks.get(path) or self._aside_stacks[path]
        changes = [layer.change for layer in stack if layer.is_live]
        disk = self._disk.read(path)

        if not changes:
            # Only dormant changes are left, and those say nothing of the user's earlier edits.
            if self._head.commit:
                return self.committed_without_sets(path)
            return disk

        recorded_base = changes[0].before
        if not self._head.commit:
            return recorded_base  # without git, every difference counts as the user's edit
        if is_applied and disk == changes[-1].after and self._is_unmoved(path):
            return recorded_base  # neither git nor the user has touched the file
        return self._rebuild_base(path, changes, is_applied=is_applied)

    def _rebuild_base(
        self, path: str, changes: Sequence[Change], *, is_applied: bool
    ) -> File | None:
        """Make the user's earlier edits again, on the file that HEAD has now.

        Those edits are what the recorded base has more than the HEAD of that time.
        """
        recorded_base = changes[0].before
        disk = self._disk.read(path)
        self._head.expect([recorded_base, changes[-1].after, disk])
        committed_now = self.committed_without_sets(path)

        # A set that is aside keeps its old record, which need not rest on the recorded HEAD.
        old_commit = self._head.recorded_commit if is_applied else None
        committed_then = committed_now
        if old_commit and not self._is_unmoved(path):
            committed_then = self._head.read(old_commit, self._old_names.get(path, path))
            for change in reversed(changes):
                committed_then = presence.without(change, committed_then)

        disk_without_sets = disk
        for change in reversed(changes):
            # An edit that HEAD has taken stays, or it would seem that the user had undone HEAD's.
            disk_without_sets = presence.without(change, disk_without_sets, unless_in=committed_now)

        return carry_earlier_edits(
            Change(path, committed_then, recorded_base),
            onto=committed_now,
            disk=disk_without_sets,
            is_certain=old_commit is not None,
        )

    def _is_unmoved(self, path: str) -> bool:
        """Whether HEAD has the file as it had when the state was saved."""
        old, new = self._head.recorded_commit, self._head.commit
        if old == new:
            return True
        if not old or not new:
            return False
        self._look_up_all(old)
        self._look_up_all(new)
        return self._head.entry(old, path) == self._head.entry(new, path)

    def _without_own_edits(
        self, layer: Layer, committed: File | None, *, are_all_own: bool
    ) -> File | None:
        """Take out of a committed file those edits of a change that were committed here.

        `are_all_own` says that each edit which is present was. The history decides on the others.
        """
        own_edits = []
        for index, sighting in enumerate(presence.locate(layer.change, committed)):
            if sighting.presence is Presence.ABSENT:
                continue
            if not sighting.is_exact:
                continue  # undoing it would take other lines with it
            is_known = are_all_own and sighting.presence is Presence.PRESENT
            if is_known or self._was_committed_here(layer, index):
                own_edits.append(sighting)
        return presence.undo(layer.change, committed, own_edits)

    def _was_committed_here(self, layer: Layer, edit_index: int) -> bool:
        """Whether the set's own commits brought an edit, and nobody else's changed its place.

        Two commits may share that work: an older version of the set changes the place first, and
        a later one brings the edit as it is now.
        """
        applied, change = layer
        changed_it_first = False
        brought_it = False
        for commit in self._head.own_commits(applied.name, applied.commits):
            if not commit.parent:
                continue
            old = presence.locate(change, self._read(commit.parent, change.path))[edit_index]
            new = presence.locate(change, self._read(commit.id, change.path))[edit_index]
            if old.presence is new.presence and old.actual == new.actual:
                continue  # this commit left the place alone
            if old.presence is Presence.ABSENT or _only_adds_beside(old):
                changed_it_first = True
            if new.presence is Presence.PRESENT or traces.keeps_a_line(change, new):
                brought_it = True
        return changed_it_first and brought_it

    def _read(self, commit: str, path: str) -> File | None:
        self._look_up_all(commit)
        return self._head.read(commit, path)

    def _look_up_all(self, commit: str) -> None:
        """List all the sets' files in one call of git, since the others will be asked for too."""
        self._head.look_up(commit, {*self._applied_stacks, *self._aside_stacks})


def carry_earlier_edits(
    edits: Change, *, onto: File | None, disk: File | None, is_certain: bool
) -> File | None:
    """Make the user's earlier edits in a newer version of the file, but for those undone since.

    `is_certain` says that all the edits are the user's. Otherwise some may only undo what HEAD has
    changed, and an edit counts only if the disk has it exactly.
    """
    surviving = []
    in_newer_file = presence.locate(edits, onto)
    in_disk_file = presence.locate(edits, disk)
    for place, on_disk in zip(in_newer_file, in_disk_file, strict=True):
        if place.presence is not Presence.ABSENT:
            continue  # the newer version has the edit already, or has no place for it
        # A file that HEAD lacks can only be the user's.
        is_untracked = onto is None and place.kind is EditKind.WHOLE_FILE
        is_edited_again = on_disk.presence is Presence.ALTERED and (is_certain or is_untracked)
        if on_disk.presence is Presence.PRESENT or is_edited_again:
            surviving.append(place)

    result = presence.make(edits, onto, surviving)
    if result == edits.after:
        return edits.after  # equal files may differ in permissions, and this has the exact ones
    return result


def _only_adds_beside(edit: Sighting) -> bool:
    """Whether an edit would add its lines beside others at its place, and take over none."""
    if edit.kind is not EditKind.LINES or edit.old:
        return False
    return set(edit.new).isdisjoint(edit.actual)
