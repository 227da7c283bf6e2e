"""How much of each applied set the files on disk still hold. Git can take edits away behind our back."""

import contextlib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from tfpatch import git
from tfpatch.checkout.state import AppliedSet, Checkout
from tfpatch.edits import text
from tfpatch.edits.merge import Collision, merge_files
from tfpatch.errors import BadInput
from tfpatch.plan import Change, File
from tfpatch.sets import bare, sources

MOSTLY = 0.5
_WORD = re.compile(rb"\w+")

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


def survey_aside(checkout: Checkout) -> list[Standing]:
    paths = histories(checkout.aside)
    return [Standing(applied, _gone_files(checkout, applied, paths), ()) for applied in checkout.aside]


def _gone_files(checkout: Checkout, applied: AppliedSet, differing: Collection[str]) -> tuple[str, ...]:
    read = checkout.disk.read
    shares = {c: presence(c, read(c.path)) for c in applied.plan.changes if c.path in differing}
    faint = [change for change, share in shares.items() if share < MOSTLY]
    edits = [change for change in applied.plan.changes if change.before]
    if len(edits) > 1 and all(change in faint for change in edits):
        return tuple(change.path for change in faint)
    # What is left, or stands in the change's place, is the user's doing, unless git put that file there.
    return tuple(
        c.path for c in faint if not (shares[c] or _is_overwritten(c, read(c.path))) or _is_committed(checkout, c.path)
    )


def presence(change: Change, file: File | None) -> float:
    """The share of a change that a file holds. Another release has a few of the same lines by chance."""
    before, after = change.before, change.after
    if file in (before, after):
        return file == after
    if not (before and after and file):
        return file is not None and after is not None
    if before.data == after.data:
        return file.mode == after.mode
    old, new, now = (Counter(line.strip() for line in text.lines(side.data)) for side in (before, after, file))
    words = set(_WORD.findall(before.data))
    own = [line for line in new if line not in old and _WORD.search(line)]
    if telling := [line for line in own if not words.issuperset(_WORD.findall(line))] or own:
        return sum(line in now for line in telling) / len(telling)
    changed = [line for line in old | new if old[line] != new[line]]
    return sum((now[line] - old[line]) * (new[line] - old[line]) > 0 for line in changed) / max(len(changed), 1)


def settled(checkout: Checkout) -> Checkout:
    """Sets that have gone are put aside, and those that are back, as after `git stash pop`, taken up again."""
    gone = [standing.applied for standing in survey(checkout) if standing.is_gone]
    active = [applied for applied in checkout.sets if applied not in gone]
    for leaving in gone:
        later = checkout.sets[checkout.sets.index(leaving) :]
        names = {applied.name for applied in later}
        active = [_without(applied, leaving) if applied.name in names else applied for applied in active]
    for standing in survey_aside(checkout):
        if standing.is_gone:
            gone.append(standing.applied)
        else:
            active.append(_on_top(standing.applied, active))
    return replace(checkout, sets=active, aside=gone)


def _with_changes(applied: AppliedSet, changes: dict[str, Change]) -> AppliedSet:
    return replace(
        applied, plan=replace(applied.plan, changes=tuple(changes.get(c.path, c) for c in applied.plan.changes))
    )


def _without(applied: AppliedSet, earlier: AppliedSet) -> AppliedSet:
    theirs = {change.path: change for change in earlier.plan.changes if change.before}
    changes = {}
    for change in applied.plan.changes:
        if other := theirs.get(change.path):
            with contextlib.suppress(Collision):
                sides = [merge_files(other.after, other.before, side) for side in (change.before, change.after)]
                changes[change.path] = Change(change.path, *sides)
    return _with_changes(applied, changes)


def _on_top(applied: AppliedSet, others: Sequence[AppliedSet]) -> AppliedSet:
    left = {path: history[-1][1].after for path, history in histories(others).items()}
    changes = {}
    for change in applied.plan.changes:
        if change.path in left:
            with contextlib.suppress(Collision):
                after = merge_files(change.before, change.after, left[change.path])
                changes[change.path] = Change(change.path, left[change.path], after)
    return _with_changes(applied, changes)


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
        return bare.has_changed(sources.folder_of(applied.source), applied.contents)
    except BadInput:
        return None
