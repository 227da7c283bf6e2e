"""Carrying one file's changes to its present base, and judging each edit by the file on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from tfpatch.effects.checkout import presence
from tfpatch.effects.checkout.presence import Presence, Sighting
from tfpatch.ground.system.files import Change, File


class Verdict(Enum):
    HELD = auto()  # on disk as the set made it
    UPSTREAM = auto()  # the base has it without the set
    MISSING = auto()  # nothing of it is there
    EDITED = auto()  # its place has some of its lines, and other ones
    OVERWRITTEN = auto()  # its place has none of its lines, and is not as in the base
    MOVED = auto()  # its lines stand together at another place
    SCATTERED = auto()  # its place has nothing of it, but a line like its own is elsewhere


@dataclass(frozen=True, kw_only=True)
class Judged:
    carried: Change  # the edits that have a place in the present base, made there
    dormant: Change  # the other edits, on the file that they were made on
    missing: Change  # the last step to `carried.after`: those of its edits that the disk lacks
    verdicts: tuple[Verdict, ...]
    tangled_line: int | None  # where a merge could not be trusted to take the edits out
    conflict_line: int | None  # where git's conflict markers start


def judge(changes: Sequence[Change], base: File | None, disk: File | None) -> list[Judged]:
    """Judges consecutive changes of one file."""
    if _is_untouched(changes, base, disk):
        return [_held(change) for change in changes]

    # A later change may edit an earlier one's lines, so each is seen with the later ones taken off.
    views = [disk]
    for earlier, later in zip(changes[-2::-1], changes[:0:-1], strict=True):
        views.append(presence.without(later, views[-1], unless_in=earlier.after))

    results = []
    for change, seen in zip(changes, reversed(views), strict=True):
        judged = _judge_change(change, base, seen)
        results.append(judged)
        base = judged.carried.after
    return results


def _is_untouched(changes: Sequence[Change], base: File | None, disk: File | None) -> bool:
    """Whether the changes lead from the base to just the file on disk, so no diff is needed."""
    file = base
    for change in changes:
        if change.before != file or change.after == file:
            return False
        file = change.after
    return file == disk


def _held(change: Change) -> Judged:
    return Judged(
        carried=change,
        dormant=Change(change.path, change.before, change.before),
        missing=Change(change.path, change.after, change.after),
        verdicts=(Verdict.HELD,),
        tangled_line=None,
        conflict_line=None,
    )


def _judge_change(change: Change, base: File | None, disk: File | None) -> Judged:
    places: list[Sighting] = []
    places_not_missing: list[Sighting] = []
    dormant: list[int] = []
    verdicts = []
    tangled_line = None

    pairs = zip(presence.locate(change, base), presence.locate(change, disk), strict=True)
    for index, (in_base, on_disk) in enumerate(pairs):
        verdict, line = _verdict(change, in_base, on_disk, base, disk)
        verdicts.append(verdict)

        place = in_base if in_base.presence is Presence.ABSENT else None
        if not place and verdict is Verdict.HELD:
            place = presence.as_resolved(on_disk, disk, base)
        if place and places and place.kind is presence.Kind.LINES and place.start < places[-1].end:
            place = None
        if place:
            places.append(place)
            if verdict is not Verdict.MISSING:
                places_not_missing.append(place)
        else:
            dormant.append(index)

        has_strayed = verdict in (Verdict.MOVED, Verdict.SCATTERED)
        has_no_place = not place and verdict not in (Verdict.UPSTREAM, Verdict.MISSING)
        if has_strayed or has_no_place:
            tangled_line = tangled_line or line

    after = presence.make(change, base, places)
    carried = Change(change.path, base, after)
    return Judged(
        carried=change if carried == change else carried,  # the record has the exact permissions
        dormant=presence.only(change, dormant),
        missing=Change(change.path, presence.make(change, base, places_not_missing), after),
        verdicts=tuple(verdicts),
        tangled_line=tangled_line,
        conflict_line=presence.conflict_line(disk, base, change.after),
    )


def _verdict(
    change: Change,
    in_base: Sighting,
    on_disk: Sighting,
    base: File | None,
    disk: File | None,
) -> tuple[Verdict, int]:
    """One edit's verdict, and the line on disk that it rests on."""
    line = on_disk.start + 1
    if in_base.presence is Presence.PRESENT:
        return Verdict.UPSTREAM, line
    if on_disk.presence is Presence.PRESENT:
        return Verdict.HELD, line
    if disk in (None, base):
        return Verdict.MISSING, line
    if _is_held_as_carried(change, in_base, base, disk):
        return Verdict.HELD, line

    rest = presence.without(change, disk)
    trace = presence.trace(change, on_disk, rest, base)
    # Where HEAD rewrote the place, and the disk has just that, the user had no hand in it.
    is_as_in_base = in_base.presence is Presence.ALTERED and on_disk.found == in_base.found
    if on_disk.presence is Presence.ALTERED and not is_as_in_base:
        if trace and presence.keeps_a_line(change, on_disk):
            return Verdict.EDITED, line
        if not trace or not presence.stands_whole(change, on_disk, rest):
            return Verdict.OVERWRITTEN, line
    if not trace:
        return Verdict.MISSING, line
    if presence.stands_whole(change, on_disk, rest):
        return Verdict.MOVED, trace
    return Verdict.SCATTERED, trace


def _is_held_as_carried(
    change: Change,
    in_base: Sighting,
    base: File | None,
    disk: File | None,
) -> bool:
    """Looks for an edit between its present neighbours, since HEAD may have changed the old ones."""
    if in_base.presence is not Presence.ABSENT or base == change.before:
        return False
    carried = Change(change.path, base, presence.make(change, base, [in_base]))
    return {sighting.presence for sighting in presence.locate(carried, disk)} == {Presence.PRESENT}
