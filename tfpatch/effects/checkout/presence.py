"""Whether a file holds the edits of a change, and making or undoing some of them there.

An edit is one run of changed lines, or a change of mode. Adding or deleting a file is one edit,
and so is any change to a link or a binary file.

Each edit is looked for at its own place, which a diff against the file gives. Like lines elsewhere
do not count, and neither does a share of matching lines. `traces` looks in the rest of the file.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto

from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import conflict_markers
from tfpatch.ground.text.diff.linediff import Block, differences

Lines = tuple[bytes, ...]


class Presence(Enum):
    """What a file has at the place of an edit."""

    PRESENT = auto()  # what the edit wrote
    ABSENT = auto()  # what the edit replaced
    ALTERED = auto()  # something else, or the place is gone


class EditKind(Enum):
    """What an edit changes."""

    LINES = auto()
    MODE = auto()
    WHOLE_FILE = auto()


@frozen
class Sighting:
    """One edit, and what one file has at its place."""

    kind: EditKind
    presence: Presence
    old: Lines = ()  # the lines that the edit replaces
    new: Lines = ()  # the lines that it writes
    start: int = 0  # the place is the file's lines[start:end]
    end: int = 0
    actual: Lines = ()  # the lines that the file has there
    is_exact: bool = True  # False where the place takes in lines around the edit's own


# One survey asks for the same pair many times, and each answer costs up to three diffs.
@functools.lru_cache(maxsize=1024)
def locate(change: Change, file: File | None) -> tuple[Sighting, ...]:
    """Look for each edit of a change in a file.

    Every file gives the edits in the same order, so the sightings in two files can be paired.
    """
    before, after = change.before, change.after
    if before == after:
        return ()
    if not (before and after and _is_text(before) and _is_text(after)):
        return (_locate_whole_file(change, file),)

    if file and _is_text(file):
        sightings = _locate_lines(before, after, file)
    else:
        sightings = _lines_without_a_place(before, after)
    if before.mode != after.mode:
        sightings.append(_locate_mode(before, after, file))
    return tuple(sightings)


def having(presence: Presence, sightings: Iterable[Sighting]) -> list[Sighting]:
    """Return the sightings that have this presence."""
    return [sighting for sighting in sightings if sighting.presence is presence]


def make(change: Change, file: File | None, sightings: Sequence[Sighting]) -> File | None:
    """Make some of a change's edits, at the places where they were sighted in this file."""
    texts = [sighting.new for sighting in sightings]
    return _rewrite(file, sightings, texts, side=change.after)


def undo(change: Change, file: File | None, sightings: Sequence[Sighting]) -> File | None:
    """Undo some of a change's edits, at the places where they were sighted in this file."""
    texts = [sighting.old for sighting in sightings]
    return _rewrite(file, sightings, texts, side=change.before)


def without(change: Change, file: File | None, *, unless_in: File | None = None) -> File | None:
    """Undo those edits of a change that a file holds, but for any that `unless_in` holds too."""
    to_undo = []
    for index, sighting in enumerate(locate(change, file)):
        if sighting.presence is not Presence.PRESENT:
            continue
        if unless_in and locate(change, unless_in)[index].presence is Presence.PRESENT:
            continue
        to_undo.append(sighting)
    return undo(change, file, to_undo)


def only(change: Change, indexes: Iterable[int]) -> Change:
    """Return the part of a change that some of its edits make up, counted as `locate` does."""
    sightings = locate(change, change.before)
    chosen = [sightings[index] for index in indexes]
    return replace(change, after=make(change, change.before, chosen))


def as_resolved(edit: Sighting, *, file: File | None, base: File | None) -> Sighting | None:
    """Find a place in `base` for an edit that `file` holds, where the two were merged by hand.

    The base has other lines at the edit's place, as when the set's side won a conflict. The edit
    then becomes what `file` has more than `base` within the edit's lines. There is no answer
    where that difference runs on into other changes.
    """
    if edit.kind is EditKind.WHOLE_FILE:
        return replace(edit, presence=Presence.ABSENT)
    if edit.kind is not EditKind.LINES or not file or not base:
        return None

    base_lines = lines_of(base)
    file_lines = lines_of(file)
    nearby = []
    for block in differences(base_lines, file_lines):
        if block.new_start <= edit.end and edit.start <= block.new_end:
            nearby.append(block)
    if len(nearby) != 1:
        return None
    block = nearby[0]
    if block.new_start < edit.start or edit.end < block.new_end:
        return None
    return Sighting(
        kind=EditKind.LINES,
        presence=Presence.ABSENT,
        old=base_lines[block.start : block.end],
        new=file_lines[block.new_start : block.new_end],
        start=block.start,
        end=block.end,
    )


def conflict_line(file: File | None, *originals: File | None) -> int | None:
    """Return the line of git's first conflict marker, unless an original has markers too."""
    if not file:
        return None
    marker = conflict_markers.START.search(file.data)
    if not marker:
        return None
    for original in originals:
        if original and conflict_markers.START.search(original.data):
            return None
    return file.data.count(b"\n", 0, marker.start()) + 1


def lines_of(file: File | None) -> Lines:
    """Return a file's lines with their endings. A missing file has none."""
    if not file:
        return ()
    return tuple(plain_text.lines(file.data))


def _is_text(file: File) -> bool:
    return file.mode != SYMLINK and not plain_text.is_binary(file.data)


def _locate_whole_file(change: Change, file: File | None) -> Sighting:
    if file == change.after:
        presence = Presence.PRESENT
    elif file == change.before:
        presence = Presence.ABSENT
    else:
        presence = Presence.ALTERED
    actual = lines_of(file)
    return Sighting(
        kind=EditKind.WHOLE_FILE,
        presence=presence,
        old=lines_of(change.before),
        new=lines_of(change.after),
        end=len(actual),
        actual=actual,
    )


def _locate_mode(before: File, after: File, file: File | None) -> Sighting:
    if file and file.mode == after.mode:
        presence = Presence.PRESENT
    elif file and file.mode == before.mode:
        presence = Presence.ABSENT
    else:
        presence = Presence.ALTERED
    is_exact = file is not None and _is_text(file)
    return Sighting(kind=EditKind.MODE, presence=presence, is_exact=is_exact)


def _lines_without_a_place(before: File, after: File) -> list[Sighting]:
    """Return the edits of lines as they are sighted in a file that is missing, or is not text."""
    old, new = lines_of(before), lines_of(after)
    sightings = []
    for edit in _differences(old, new):
        sighting = Sighting(
            kind=EditKind.LINES,
            presence=Presence.ALTERED,
            old=old[edit.start : edit.end],
            new=new[edit.new_start : edit.new_end],
            is_exact=False,
        )
        sightings.append(sighting)
    return sightings


def _locate_lines(before: File, after: File, file: File) -> list[Sighting]:
    old, new = lines_of(before), lines_of(after)
    edits = _differences(old, new)

    ending = plain_text.newline(file.data)
    known_endings = (plain_text.newline(before.data), plain_text.newline(after.data))
    if file.data and ending not in known_endings:
        # An editor or git converted the file, which is no change to any line.
        old = _with_ending(old, ending)
        new = _with_ending(new, ending)

    comparison = _Comparison(old=old, new=new, lines=lines_of(file))
    return [comparison.sighting(edit) for edit in edits]


def _with_ending(lines: Lines, ending: bytes) -> Lines:
    return tuple(plain_text.with_lf(line).replace(b"\n", ending) for line in lines)


class _Comparison:
    """How a file's lines differ from the old side of a change, and from its new side."""

    def __init__(self, *, old: Lines, new: Lines, lines: Lines) -> None:
        self._old = old
        self._new = new
        self._lines = lines
        self._since_old = _differences(old, lines)
        self._since_new = _differences(new, lines)

    def sighting(self, edit: Block) -> Sighting:
        """Say what the file has at the place of one edit from the old side to the new."""
        removed = self._old[edit.start : edit.end]
        added = self._new[edit.new_start : edit.new_end]
        touching = _touching(self._since_old, edit.start, edit.end)
        is_exact = True

        start = self._where_present(edit, is_old_intact=not touching)
        if start is not None:
            presence = Presence.PRESENT
            end = start + len(added)
        elif not touching:
            presence = Presence.ABSENT
            start = _shifted(self._since_old, edit.start)
            end = start + len(removed)
        else:
            # The place is the blocks that touch the edit, and the edit's lines on either side.
            presence = Presence.ALTERED
            first, last = touching[0], touching[-1]
            start = first.new_start - max(first.start - edit.start, 0)
            end = last.new_end + max(edit.end - last.end, 0)
            is_exact = edit.start <= first.start and last.end <= edit.end

        return Sighting(
            kind=EditKind.LINES,
            presence=presence,
            old=removed,
            new=added,
            start=start,
            end=end,
            actual=self._lines[start:end],
            is_exact=is_exact,
        )

    def _where_present(self, edit: Block, *, is_old_intact: bool) -> int | None:
        """Return the index of the line at which the file holds an edit, if it does."""
        removed = self._old[edit.start : edit.end]
        added = self._new[edit.new_start : edit.new_end]

        # Either the file differs from the old side by this very edit...
        for block in self._since_old:
            is_same_place = block.start == edit.start and block.end == edit.end
            if is_same_place and self._lines[block.new_start : block.new_end] == added:
                return block.new_start

        # ...or it does not differ from the new side at the edit's place.
        if _touching(self._since_new, edit.new_start, edit.new_end):
            return None
        start = _shifted(self._since_new, edit.new_start)
        if is_old_intact:
            # Like lines let the file read as either side. If the edit is really there, undoing it
            # brings the file nearer to the old side.
            undone = self._lines[:start] + removed + self._lines[start + len(added) :]
            if _size(differences(self._old, undone)) >= _size(self._since_old):
                return None
        return start


@functools.lru_cache(maxsize=16)
def _differences(old: Lines, new: Lines) -> list[Block]:
    if old == new:
        return []
    return differences(old, new)


def _size(blocks: list[Block]) -> int:
    """Count the lines that these blocks remove and add."""
    size = 0
    for block in blocks:
        size += block.end - block.start
        size += block.new_end - block.new_start
    return size


def _touching(blocks: list[Block], start: int, end: int) -> list[Block]:
    """Return the blocks that change the lines [start:end] of their old side.

    An empty range is a point between two lines. A block touches it if it may have put lines there.
    """
    touching = []
    for block in blocks:
        overlaps = block.start < end and start < block.end
        grows = block.new_end - block.new_start > block.end - block.start
        may_fill_the_point = start == end and grows and block.start <= start <= block.end
        if overlaps or may_fill_the_point:
            touching.append(block)
    return touching


def _shifted(blocks: list[Block], line: int) -> int:
    """Return where a line that no block changes is on the blocks' new side."""
    shift = 0
    for block in blocks:
        if block.end <= line:
            shift = block.new_end - block.end
    return line + shift


def _rewrite(
    file: File | None, sightings: Sequence[Sighting], texts: Sequence[Lines], *, side: File | None
) -> File | None:
    """Put each text at its sighting's place. The change's `side` gives a mode, or a whole file."""
    if not sightings:
        return file
    kinds = {sighting.kind for sighting in sightings}
    if EditKind.WHOLE_FILE in kinds:
        return side
    assert file and side

    lines = list(lines_of(file))
    replacements = list(zip(sightings, texts, strict=True))
    # From the end, so that the earlier places stay where they are.
    for sighting, text in reversed(replacements):
        if sighting.kind is EditKind.LINES:
            lines[sighting.start : sighting.end] = text
    data = b"".join(lines)
    if EditKind.MODE in kinds:
        return File(data, side.mode, side.permissions)
    return replace(file, data=data)
