"""What each file is without the sets, now that git and the user may have changed it.

The base of a file is HEAD's version, less the sets that were committed here, plus the edits that
the user made before the sets and still has. So HEAD's own changes never pass for the user's.
"""

from collections.abc import Iterable, Mapping

from tfpatch.effects.checkout import presence
from tfpatch.effects.checkout.presence import Kind, Presence, Sighting
from tfpatch.effects.checkout.state import AppliedSet, Checkout
from tfpatch.ground.system.files import Change, File


def stacks(sets: Iterable[AppliedSet]) -> dict[str, list[tuple[AppliedSet, Change]]]:
    """Each file's changes, with the dormant ones."""
    by_path: dict[str, list[tuple[AppliedSet, Change]]] = {}
    for applied in sets:
        for change in (*applied.plan.changes, *applied.dormant):
            by_path.setdefault(change.path, []).append((applied, change))
    return by_path


def with_surviving(
    edits: Change,
    onto: File | None,
    disk: File | None,
    is_certain: bool,
) -> File | None:
    """Makes the user's earlier edits in a newer version of the file, but for those undone since.

    `is_certain` says that all the edits are the user's. Otherwise some may only undo what HEAD has
    changed, and an edit counts only if the disk has it exactly.
    """
    kept = []
    sightings = zip(presence.locate(edits, onto), presence.locate(edits, disk), strict=True)
    for in_onto, on_disk in sightings:
        is_untracked = onto is None and in_onto.kind is Kind.WHOLE_FILE
        is_edited_again = on_disk.presence is Presence.ALTERED and (is_certain or is_untracked)
        survives = on_disk.presence is Presence.PRESENT or is_edited_again
        if survives and in_onto.presence is Presence.ABSENT:
            kept.append(in_onto)
    result = presence.make(edits, onto, kept)
    return edits.after if result == edits.after else result  # that one has the exact permissions


class Baseline:
    """`old_names` gives the former path of each file that HEAD has renamed."""

    def __init__(self, checkout: Checkout, old_names: Mapping[str, str]) -> None:
        self._disk = checkout.disk
        self._head = checkout.head
        self._old_names = old_names
        self._active = stacks(checkout.sets)
        self._aside = stacks(checkout.aside)
        self._bases: dict[str, File | None] = {}

    def base(self, path: str) -> File | None:
        if path not in self._bases:
            self._bases[path] = self._work_out(path)
        return self._bases[path]

    def committed(self, path: str) -> File | None:
        """HEAD's version of a file, less the sets that were committed here."""
        assert self._head.commit
        self._look_up(self._head.commit)
        file = self._head.read(self._head.commit, path)
        for applied, change in reversed(self._aside.get(path, [])):
            file = self._without_own(applied, change, file, is_unmoved=False)
        is_unmoved = self._is_unmoved(path)
        for applied, change in reversed(self._active.get(path, [])):
            # Had the recorded HEAD owned an edit, the plan would not have made it.
            is_live = change in applied.plan.changes
            file = self._without_own(applied, change, file, is_unmoved and is_live)
        return file

    def has_own_commit(self, path: str) -> bool:
        """Whether a file was committed here while one of its sets was applied."""
        for applied, _ in self._active.get(path, []):
            for commit in self._head.own_commits(applied.name, applied.commits):
                if commit.parent and self._head.entry(commit.id, path) != self._head.entry(
                    commit.parent,
                    path,
                ):
                    return True
        return False

    def _work_out(self, path: str) -> File | None:
        stack = self._active.get(path) or self._aside[path]
        live = [change for applied, change in stack if change in applied.plan.changes]
        disk = self._disk.read(path)
        if not live:
            return self.committed(path) if self._head.commit else disk
        recorded = live[0].before
        is_untouched = path in self._active and disk == live[-1].after
        if not self._head.commit or (is_untouched and self._is_unmoved(path)):
            return recorded

        self._head.expect([recorded, live[-1].after, disk])
        now = then = self.committed(path)
        old_commit = self._head.recorded_commit if path in self._active else None
        if old_commit and not self._is_unmoved(path):
            then = self._head.read(old_commit, self._old_names.get(path, path))
            for change in reversed(live):
                then = presence.without(change, then)
        for change in reversed(live):
            # An edit that HEAD has taken stays, or it would seem that the user had undone HEAD's.
            disk = presence.without(change, disk, unless_in=now)
        return with_surviving(Change(path, then, recorded), now, disk, is_certain=bool(old_commit))

    def _look_up(self, commit: str) -> None:
        self._head.look_up(commit, {*self._active, *self._aside})

    def _is_unmoved(self, path: str) -> bool:
        """Whether HEAD has the file as it had when the state was saved."""
        old, new = self._head.recorded_commit, self._head.commit
        if not (old and new) or old == new:
            return old == new
        self._look_up(old)
        self._look_up(new)
        return self._head.entry(old, path) == self._head.entry(new, path)

    def _without_own(
        self,
        applied: AppliedSet,
        change: Change,
        file: File | None,
        is_unmoved: bool,
    ) -> File | None:
        own = []
        for index, sighting in enumerate(presence.locate(change, file)):
            if sighting.presence is Presence.ABSENT or not sighting.is_exact:
                continue
            was_there = is_unmoved and sighting.presence is Presence.PRESENT
            if was_there or self._was_committed_here(applied, change, index):
                own.append(sighting)
        return presence.undo(change, file, own)

    def _was_committed_here(self, applied: AppliedSet, change: Change, index: int) -> bool:
        """Whether the set's own commits brought an edit, and nobody else's changed its place."""

        def sighting_in(commit: str) -> Sighting:
            self._look_up(commit)
            return presence.locate(change, self._head.read(commit, change.path))[index]

        # An older version of the set may have changed the place first.
        changed_it_first = brought_it = False
        for commit in self._head.own_commits(applied.name, applied.commits):
            if not commit.parent:
                continue
            old, new = sighting_in(commit.parent), sighting_in(commit.id)
            if (old.presence, old.found) == (new.presence, new.found):
                continue
            if old.presence is Presence.ABSENT or _only_adds_beside(old):
                changed_it_first = True
            if new.presence is Presence.PRESENT or presence.keeps_a_line(change, new):
                brought_it = True
        return changed_it_first and brought_it


def _only_adds_beside(edit: Sighting) -> bool:
    """Whether an edit would add its lines beside others at its place, and take over none."""
    return edit.kind is Kind.LINES and not edit.old and set(edit.new).isdisjoint(edit.found)
