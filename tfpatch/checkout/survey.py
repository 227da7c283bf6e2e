"""How much of each applied set the files on disk still hold. Git can take edits away behind our back."""

import contextlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tfpatch import git
from tfpatch.checkout.access import Checkout
from tfpatch.checkout.state import AppliedSet
from tfpatch.edits import text
from tfpatch.edits.merge import Collision, merge_files
from tfpatch.errors import BadInput
from tfpatch.plan import Change, File
from tfpatch.sets import sources
from tfpatch.sets.folder import read_folder

History = Sequence[tuple[str, Change]]  # one file's changes in order, each with its set's name


@dataclass(frozen=True)
class Standing:
    applied: AppliedSet
    gone: tuple[str, ...]  # files that hold nothing of this set's change
    modified: tuple[str, ...]  # files that hold it, and have been edited since

    @property
    def is_gone(self) -> bool:
        """New files do not count where there are edits: `git reset --hard` leaves those behind."""
        changes = self.applied.plan.changes
        telling = [change for change in changes if change.before] or changes
        return bool(telling) and all(change.path in self.gone for change in telling)


def histories(sets: Sequence[AppliedSet]) -> dict[str, History]:
    found: dict[str, list[tuple[str, Change]]] = {}
    for applied in sets:
        for change in applied.plan.changes:
            found.setdefault(change.path, []).append((applied.name, change))
    return dict(found)


def expected(history: History, without: Collection[str]) -> File | None:
    """The file as tfpatch left it, less the changes of these sets."""
    file = history[-1][1].after
    for name, change in reversed(history):
        if name in without:
            with contextlib.suppress(Collision):
                file = merge_files(change.after, change.before, file)
    return file


def survey(checkout: Checkout) -> list[Standing]:
    files = histories(checkout.sets)
    differing = {path for path, history in files.items() if checkout.disk.read(path) != history[-1][1].after}
    gone = {applied.name: _gone_files(checkout, applied, differing) for applied in checkout.sets}
    modified = {
        path
        for path in differing
        if checkout.disk.read(path) != expected(files[path], [name for name in gone if path in gone[name]])
    }
    return [
        Standing(
            applied,
            gone[applied.name],
            tuple(c.path for c in applied.plan.changes if c.path in modified and c.path not in gone[applied.name]),
        )
        for applied in checkout.sets
    ]


def _gone_files(checkout: Checkout, applied: AppliedSet, differing: set[str]) -> tuple[str, ...]:
    read = checkout.disk.read
    traceless = [c for c in applied.plan.changes if c.path in differing and not has_trace(c, read(c.path))]
    edits = [change for change in applied.plan.changes if change.before]
    if len(edits) > 1 and all(change in traceless for change in edits):
        return tuple(change.path for change in traceless)
    # Other text stands where the change was: the user's rewrite of it, unless git put that file there.
    return tuple(c.path for c in traceless if not _is_overwritten(c, read(c.path)) or _is_committed(checkout, c.path))


def has_trace(change: Change, file: File | None) -> bool:
    before, after = change.before, change.after
    if file in (before, after):
        return file == after
    if not (before and after and file):
        return file is not None and after is not None
    if before.data == after.data:
        return file.mode == after.mode
    old, new, now = (Counter(line.strip() for line in text.lines(side.data)) for side in (before, after, file))
    if own := [line for line in new if line not in old and any(map(str.isalnum, text.decode(line)))]:
        return any(line in now for line in own)
    return any((now[line] - old[line]) * (new[line] - old[line]) > 0 for line in old | new)


def _is_overwritten(change: Change, file: File | None) -> bool:
    try:
        merge_files(change.after, change.before, file)
    except Collision:
        return file is not None
    return False


def _is_committed(checkout: Checkout, path: str) -> bool:
    if not git.find_repository(checkout.root):
        return False
    return git.resolve(checkout.root, f"HEAD:./{path}") == git.line(checkout.root, "hash-object", "--", path)


def is_out_of_date(applied: AppliedSet) -> bool | None:
    """Whether the set's source has changed since. None where the source cannot be read."""
    try:
        return read_folder(sources.folder_of(applied.source)) != applied.contents
    except BadInput:
        return None
