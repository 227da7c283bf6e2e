"""Whether a file holds the edits of a change. Each edit is looked for at its own place.

An edit is one run of changed lines, or a change of mode. Adding or deleting a file is one edit,
and so is any change to a link or a binary file.
"""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import Block, differences

_WORD = re.compile(rb"\w+")
_CONFLICT_MARKER = re.compile(rb"^<{7} ", re.MULTILINE)

Lines = tuple[bytes, ...]


class Presence(Enum):
    PRESENT = auto()  # its place holds what the edit wrote
    ABSENT = auto()  # its place holds what the edit replaced
    ALTERED = auto()  # its place holds something else, or is gone


class Kind(Enum):
    LINES = auto()
    MODE = auto()
    WHOLE_FILE = auto()


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """One edit, and what one file has at its place."""

    kind: Kind
    presence: Presence
    old: Lines = ()
    new: Lines = ()
    start: int = 0  # the place is the file's lines[start:end]
    end: int = 0
    found: Lines = ()
    is_exact: bool = True  # False where the place takes in lines around the edit's own


@functools.lru_cache(maxsize=1024)
def locate(change: Change, file: File | None) -> tuple[Sighting, ...]:
    """Looks for each edit of the change. Every file gives the edits in the same order."""
    before, after = change.before, change.after
    if before == after:
        return ()
    if not (before and after and _is_text(before) and _is_text(after)):
        return (_locate_whole_file(change, file),)

    is_comparable = file is not None and _is_text(file)
    sightings = _locate_lines(
        before.data,
        after.data,
        file.data if file and is_comparable else None,
    )
    if before.mode != after.mode:
        by_mode = {after.mode: Presence.PRESENT, before.mode: Presence.ABSENT}
        presence = by_mode.get(file.mode if file else 0, Presence.ALTERED)
        sightings.append(Sighting(kind=Kind.MODE, presence=presence, is_exact=is_comparable))
    return tuple(sightings)


def having(presence: Presence, sightings: Iterable[Sighting]) -> list[Sighting]:
    return [sighting for sighting in sightings if sighting.presence is presence]


def make(change: Change, file: File | None, sightings: Sequence[Sighting]) -> File | None:
    """Makes some of the change's edits, at the places where they were sighted in this file."""
    return _rewrite(file, sightings, change.after, [sighting.new for sighting in sightings])


def undo(change: Change, file: File | None, sightings: Sequence[Sighting]) -> File | None:
    """Undoes some of the change's edits, at the places where they were sighted in this file."""
    return _rewrite(file, sightings, change.before, [sighting.old for sighting in sightings])


def without(change: Change, file: File | None, unless_in: File | None = None) -> File | None:
    """The file less those edits of the change that it holds, and that `unless_in` does not."""
    sightings = list(locate(change, file))
    if unless_in:
        pairs = zip(sightings, locate(change, unless_in), strict=True)
        sightings = [here for here, there in pairs if there.presence is not Presence.PRESENT]
    return undo(change, file, having(Presence.PRESENT, sightings))


def only(change: Change, indexes: Iterable[int]) -> Change:
    """The part of a change that some of its edits make up, counted as `locate` gives them."""
    sightings = locate(change, change.before)
    chosen = [sightings[index] for index in indexes]
    return replace(change, after=make(change, change.before, chosen))


def trace(change: Change, edit: Sighting, file: File | None, plain: File | None) -> int | None:
    """The number of a line by which the edit shows anywhere in `file`, and not in `plain`.

    The edit shows by any line that only it brought. If it brought none, it shows only as a whole.
    """
    lines, plain_lines = _stripped(_lines(file)), _stripped(_lines(plain))
    if telling := _telling_lines(change, edit):
        surplus = Counter(lines) - Counter(plain_lines)
        for number, line in enumerate(lines, 1):
            if line in telling and line in surplus:
                return number
        return None
    places = _runs(edit.new, lines)
    return places[0] + 1 if len(places) > len(_runs(edit.new, plain_lines)) else None


def stands_whole(change: Change, edit: Sighting, file: File | None) -> bool:
    """Whether the edit's lines stand together somewhere in the file, and can only be its own."""
    return bool(_telling_lines(change, edit) and _runs(edit.new, _stripped(_lines(file))))


def keeps_a_line(change: Change, edit: Sighting) -> bool:
    """Whether the edit's place still has one of the lines that only the edit brought."""
    return not _telling_lines(change, edit).isdisjoint(_stripped(edit.found))


def _telling_lines(change: Change, edit: Sighting) -> set[bytes]:
    """The edit's lines that the file lacked, stripped: those with a new word, if any has one."""
    old_lines, old_words = _vocabulary(change.before)
    new_lines = set(_stripped(edit.new)) - old_lines
    with_words = {line for line in new_lines if _WORD.search(line)}
    with_new_words = {line for line in with_words if not old_words.issuperset(_WORD.findall(line))}
    return with_new_words or with_words


@functools.lru_cache(maxsize=16)
def _vocabulary(file: File | None) -> tuple[set[bytes], set[bytes]]:
    """A file's lines, without indentation, and its words."""
    lines = set(_stripped(_lines(file)))
    return lines, set(_WORD.findall(b" ".join(lines)))


def conflict_line(file: File | None, *originals: File | None) -> int | None:
    """The line of git's first conflict marker, unless one of the originals has markers too."""
    marker = _CONFLICT_MARKER.search(file.data) if file else None
    if not (file and marker):
        return None
    if any(original and _CONFLICT_MARKER.search(original.data) for original in originals):
        return None
    return file.data.count(b"\n", 0, marker.start()) + 1


def as_resolved(edit: Sighting, file: File | None, base: File | None) -> Sighting | None:
    """Places in `base` an edit that `file` holds, where the two were merged by hand.

    The edit becomes what `file` has more than `base` within the edit's lines. There is no answer
    where that runs on into other changes.
    """
    if edit.kind is Kind.WHOLE_FILE:
        return replace(edit, presence=Presence.ABSENT)
    if edit.kind is not Kind.LINES or not (file and base):
        return None
    base_lines, lines = _lines(base), _lines(file)
    blocks = []
    for block in differences(base_lines, lines):
        if block.new_start <= edit.end and edit.start <= block.new_end:
            blocks.append(block)
    if len(blocks) != 1:
        return None
    (block,) = blocks
    if block.new_start < edit.start or edit.end < block.new_end:
        return None
    return Sighting(
        kind=Kind.LINES,
        presence=Presence.ABSENT,
        old=base_lines[block.start : block.end],
        new=lines[block.new_start : block.new_end],
        start=block.start,
        end=block.end,
    )


def _is_text(file: File) -> bool:
    return file.mode != SYMLINK and not plain_text.is_binary(file.data)


def _lines(file: File | None) -> Lines:
    return tuple(plain_text.lines(file.data)) if file else ()


def _stripped(lines: Lines) -> Lines:
    return tuple(map(bytes.strip, lines))


def _runs(wanted: Lines, stripped: Lines) -> list[int]:
    """Each place where these lines stand together. Blank lines do not count."""
    run = [line for line in _stripped(wanted) if line]
    if not _WORD.search(b"".join(run)):
        return []
    places = [at for at, line in enumerate(stripped) if line]
    filled = [stripped[at] for at in places]
    starts = [at for at, line in enumerate(filled) if line == run[0]]
    return [places[at] for at in starts if filled[at : at + len(run)] == run]


def _locate_whole_file(change: Change, file: File | None) -> Sighting:
    presence = Presence.ALTERED
    if file == change.after:
        presence = Presence.PRESENT
    elif file == change.before:
        presence = Presence.ABSENT
    found = _lines(file)
    return Sighting(
        kind=Kind.WHOLE_FILE,
        presence=presence,
        old=_lines(change.before),
        new=_lines(change.after),
        end=len(found),
        found=found,
    )


def _locate_lines(before: bytes, after: bytes, data: bytes | None) -> list[Sighting]:
    old, new = tuple(plain_text.lines(before)), tuple(plain_text.lines(after))
    edits = _differences(old, new)
    if data is None:
        nowhere = Sighting(kind=Kind.LINES, presence=Presence.ALTERED, is_exact=False)
        sightings = []
        for edit in edits:
            removed, added = old[edit.start : edit.end], new[edit.new_start : edit.new_end]
            sightings.append(replace(nowhere, old=removed, new=added))
        return sightings
    ending = plain_text.newline(data)
    if data and ending not in (plain_text.newline(before), plain_text.newline(after)):
        # An editor or git converted the file, which is no change to any line.
        old = tuple(plain_text.with_lf(line).replace(b"\n", ending) for line in old)
        new = tuple(plain_text.with_lf(line).replace(b"\n", ending) for line in new)
    comparison = _Comparison(old, new, tuple(plain_text.lines(data)))
    return [comparison.sighting(edit) for edit in edits]


class _Comparison:
    """How a file's lines differ from either side of a change."""

    def __init__(self, old: Lines, new: Lines, lines: Lines) -> None:
        self._old = old
        self._new = new
        self._lines = lines
        self._since_old = _differences(old, lines)
        self._since_new = _differences(new, lines)

    def sighting(self, edit: Block) -> Sighting:
        old = self._old[edit.start : edit.end]
        new = self._new[edit.new_start : edit.new_end]
        touching = _touching(self._since_old, edit.start, edit.end)
        is_exact = True
        start = self._where_present(edit, is_old_intact=not touching)
        if start is not None:
            presence, end = Presence.PRESENT, start + len(new)
        elif not touching:
            start = _shifted(self._since_old, edit.start)
            presence, end = Presence.ABSENT, start + len(old)
        else:
            first, last = touching[0], touching[-1]
            start = first.new_start - max(first.start - edit.start, 0)
            presence, end = Presence.ALTERED, last.new_end + max(edit.end - last.end, 0)
            is_exact = edit.start <= first.start and last.end <= edit.end
        return Sighting(
            kind=Kind.LINES,
            presence=presence,
            old=old,
            new=new,
            start=start,
            end=end,
            found=self._lines[start:end],
            is_exact=is_exact,
        )

    def _where_present(self, edit: Block, is_old_intact: bool) -> int | None:
        old = self._old[edit.start : edit.end]
        new = self._new[edit.new_start : edit.new_end]
        for block in self._since_old:
            is_same_place = (block.start, block.end) == (edit.start, edit.end)
            if is_same_place and self._lines[block.new_start : block.new_end] == new:
                return block.new_start
        if _touching(self._since_new, edit.new_start, edit.new_end):
            return None
        start = _shifted(self._since_new, edit.new_start)
        if is_old_intact:
            # Like lines let the file read as either side. If the edit is there, undoing it helps.
            undone = self._lines[:start] + old + self._lines[start + len(new) :]
            if _size(differences(self._old, undone)) >= _size(self._since_old):
                return None
        return start


@functools.lru_cache(maxsize=16)
def _differences(old: Lines, new: Lines) -> list[Block]:
    return [] if old == new else differences(old, new)


def _size(blocks: list[Block]) -> int:
    return sum(block.end - block.start + block.new_end - block.new_start for block in blocks)


def _touching(blocks: list[Block], start: int, end: int) -> list[Block]:
    """The blocks that change these lines, or that may have put lines at this point between two."""
    touching = []
    for block in blocks:
        overlaps = block.start < end and start < block.end
        grows = block.new_end - block.new_start > block.end - block.start
        if overlaps or (start == end and grows and block.start <= start <= block.end):
            touching.append(block)
    return touching


def _shifted(blocks: list[Block], line: int) -> int:
    """Where a line that no block changes is on the blocks' new side."""
    shift = 0
    for block in blocks:
        if block.end <= line:
            shift = block.new_end - block.end
    return line + shift


def _rewrite(
    file: File | None,
    sightings: Sequence[Sighting],
    side: File | None,
    texts: Sequence[Lines],
) -> File | None:
    """Puts each text at its sighting's place. `side` gives the mode, or the whole file."""
    if not sightings:
        return file
    kinds = {sighting.kind for sighting in sightings}
    if Kind.WHOLE_FILE in kinds:
        return side
    assert file and side
    lines = list(_lines(file))
    for sighting, new_lines in reversed(list(zip(sightings, texts, strict=True))):
        if sighting.kind is Kind.LINES:
            lines[sighting.start : sighting.end] = new_lines
    if Kind.MODE in kinds:
        return File(b"".join(lines), side.mode, side.permissions)
    return replace(file, data=b"".join(lines))
