"""Carrying one file's changes to its present base, and judging each edit by the file on disk.

Each edit is looked for twice. In the base, that says whether it still has a place, or is
upstream's now. On disk, it says whether the edit is there, and what the user has done to it.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from tfpatch.effects.checkout import presence, traces
from tfpatch.effects.checkout.presence import EditKind, Presence, Sighting
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.system.frozen import frozen


class Fate(Enum):
    """What has become of one edit of a set."""

    HELD = auto()  # it is on disk as the set made it
    UPSTREAM = auto()  # the base has it without the set
    MISSING = auto()  # nothing of it is there
    EDITED = auto()  # its place has some of its lines, and other ones
    OVERWRITTEN = auto()  # its place has none of its lines, and is not as in the base
    MOVED = auto()  # its lines stand together at another place
    SCATTERED = auto()  # its place has nothing of it, but a line like its own is elsewhere


@frozen
class JudgedChange:
    """One set's change to one file, split by what has become of its edits.

    Where one of the three parts has no edit, it has the same file before and after.
    """

    carried: Change  # the edits that have a place in the present base, made there
    dormant: Change  # the other edits, on the file that they were made on
    missing: Change  # the last step to `carried.after`: those of its edits that the disk lacks
    verdicts: frozenset[Fate]  # each verdict that some edit has
    tangled_line: int | None = None  # where a merge could not be trusted to take the edits out
    conflict_line: int | None = None  # where git's conflict markers start


class _Ruling(NamedTuple):
    """The verdict on one edit, and the line on disk that it rests on."""

    verdict: Fate
    line: int


def judge(changes: Sequence[Change], *, base: File | None, disk: File | None) -> list[JudgedChange]:
    """Judge a stack of changes to one file, bottom first."""
    if _lead_exactly(changes, base=base, disk=disk):
        return [_as_held(change) for change in changes]

    results = []
    for change, disk_view in zip(changes, _views_of_disk(changes, disk), strict=True):
        judged = _judge_change(change, base=base, disk=disk_view)
        results.append(judged)
        # The next change rests on this one.
        base = judged.carried.after
    return results


def _lead_exactly(changes: Sequence[Change], *, base: File | None, disk: File | None) -> bool:
    """Whether the changes lead from the base to just the file on disk.

    That proves each edit to be there, with no diff, which like lines could mislead.
    """
    file = base
    for change in changes:
        if change.before != file or change.after == file:
            return False
        file = change.after
    return file == disk


def _as_held(change: Change) -> JudgedChange:
    return JudgedChange(
        carried=change,
        dormant=Change(change.path, change.before, change.before),
        missing=Change(change.path, change.after, change.after),
        verdicts=frozenset({Fate.HELD}),
    )


def _views_of_disk(changes: Sequence[Change], disk: File | None) -> list[File | None]:
    """Return, for each change, the file on disk with the later changes taken off.

    A later change may edit an earlier one's lines, which would then seem altered by the user.
    """
    views = [disk]
    for index in reversed(range(1, len(changes))):
        earlier, later = changes[index - 1], changes[index]
        views.insert(0, presence.without(later, views[0], unless_in=earlier.after))
    return views


def _judge_change(change: Change, *, base: File | None, disk: File | None) -> JudgedChange:
    places: list[Sighting] = []  # in the base, of the edits that are carried there
    places_not_missing: list[Sighting] = []
    dormant_indexes = []
    verdicts = set()
    tangled_line = None

    sightings = zip(presence.locate(change, base), presence.locate(change, disk), strict=True)
    for index, (in_base, on_disk) in enumerate(sightings):
        ruling = _judge_edit(change, in_base=in_base, on_disk=on_disk, base=base, disk=disk)
        verdict = ruling.verdict
        verdicts.add(verdict)

        place = None
        if in_base.presence is Presence.ABSENT:
            place = in_base
        elif verdict is Fate.HELD:
            # The base has other lines there, so the edit has won a conflict with them.
            place = presence.as_resolved(on_disk, file=disk, base=base)
        if place and _overlaps_last(place, places):
            place = None

        if place:
            places.append(place)
            if verdict is not Fate.MISSING:
                places_not_missing.append(place)
        else:
            dormant_indexes.append(index)
        if tangled_line is None and _is_tangled(verdict, has_place=place is not None):
            tangled_line = ruling.line

    with_all_edits = presence.make(change, base, places)
    without_missing_edits = presence.make(change, base, places_not_missing)
    carried = Change(change.path, base, with_all_edits)
    if carried == change:
        carried = change  # equal files may differ in permissions, and the record has the exact ones
    return JudgedChange(
        carried=carried,
        dormant=presence.only(change, dormant_indexes),
        missing=Change(change.path, without_missing_edits, with_all_edits),
        verdicts=frozenset(verdicts),
        tangled_line=tangled_line,
        conflict_line=presence.conflict_line(disk, base, change.after),
    )


def _overlaps_last(place: Sighting, places: Sequence[Sighting]) -> bool:
    """Whether a place takes in lines that the edit before it has claimed."""
    if not places or place.kind is not EditKind.LINES:
        return False
    return place.start < places[-1].end


def _is_tangled(verdict: Fate, *, has_place: bool) -> bool:
    """Whether the disk has something of an edit that a merge by lines would not take out."""
    if verdict in (Fate.MOVED, Fate.SCATTERED):
        return True
    # An edit with no place is no part of the carried change, so no merge knows of it.
    return not has_place and verdict not in (Fate.UPSTREAM, Fate.MISSING)


def _judge_edit(
    change: Change, *, in_base: Sighting, on_disk: Sighting, base: File | None, disk: File | None
) -> _Ruling:
    """Decide what has become of one edit, from its sightings in the base and on disk."""
    own_line = on_disk.start + 1
    if in_base.presence is Presence.PRESENT:
        return _Ruling(Fate.UPSTREAM, own_line)
    if on_disk.presence is Presence.PRESENT:
        return _Ruling(Fate.HELD, own_line)
    if disk is None or disk == base:
        return _Ruling(Fate.MISSING, own_line)
    if _is_held_as_carried(change, in_base, base=base, disk=disk):
        return _Ruling(Fate.HELD, own_line)

    # The edit is not at its place. The change's other edits must not pass for traces of it.
    rest = presence.without(change, disk)
    trace_line = traces.find(change, on_disk, file=rest, base=base)
    has_moved_whole = trace_line is not None and traces.stands_whole(change, on_disk, rest)

    # Where HEAD rewrote the place, and the disk has just that, the user had no hand in it.
    is_as_in_base = in_base.presence is Presence.ALTERED and on_disk.actual == in_base.actual
    if on_disk.presence is Presence.ALTERED and not is_as_in_base:
        if trace_line and traces.keeps_a_line(change, on_disk):
            return _Ruling(Fate.EDITED, own_line)
        if not has_moved_whole:
            return _Ruling(Fate.OVERWRITTEN, own_line)

    if trace_line is None:
        return _Ruling(Fate.MISSING, own_line)
    if has_moved_whole:
        return _Ruling(Fate.MOVED, trace_line)
    return _Ruling(Fate.SCATTERED, trace_line)


def _is_held_as_carried(
    change: Change, in_base: Sighting, *, base: File | None, disk: File | None
) -> bool:
    """Whether an edit is between its present neighbours. HEAD may have changed the old ones."""
    if in_base.presence is not Presence.ABSENT or base == change.before:
        return False
    carried = Change(change.path, base, presence.make(change, base, [in_base]))
    presences = {sighting.presence for sighting in presence.locate(carried, disk)}
    return presences == {Presence.PRESENT}
