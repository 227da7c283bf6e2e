"""Looking for traces of an edit that is not at its own place as the set made it.

The user may have moved or reworked its lines. To take those for "missing" would be a false yes:
`revert` would leave them behind, and `apply` would add them a second time.

Only an edit's *telling* lines count as traces. Those are the lines that no other part of the file
could have supplied. Indentation is ignored throughout.
"""

import functools
import re
from collections import Counter
from typing import NamedTuple

from tfpatch.effects.checkout.presence import Lines, Sighting, lines_of
from tfpatch.ground.system.files import Change, File

_WORD = re.compile(rb"\w+")


class _Vocabulary(NamedTuple):
    """All that a file says."""

    lines: set[bytes]  # stripped
    words: set[bytes]


def find(change: Change, edit: Sighting, *, file: File | None, base: File | None) -> int | None:
    """Return the number of a line by which an edit shows anywhere in `file`, and not in `base`.

    The edit shows by any of its telling lines. If it has none, it shows only as a whole.
    """
    lines = _stripped(lines_of(file))
    base_lines = _stripped(lines_of(base))

    telling = _telling_lines(change, edit)
    if telling:
        surplus = Counter(lines) - Counter(base_lines)
        for number, line in enumerate(lines, start=1):
            if line in telling and line in surplus:
                return number
        return None

    places = _places_of_run(edit.new, lines)
    places_in_base = _places_of_run(edit.new, base_lines)
    if len(places) > len(places_in_base):
        return places[0] + 1
    return None


def stands_whole(change: Change, edit: Sighting, file: File | None) -> bool:
    """Whether an edit's lines stand together somewhere in a file, and can only be its own."""
    if not _telling_lines(change, edit):
        return False
    return bool(_places_of_run(edit.new, _stripped(lines_of(file))))


def keeps_a_line(change: Change, edit: Sighting) -> bool:
    """Whether the place where an edit was sighted still has one of its telling lines."""
    telling = _telling_lines(change, edit)
    return not telling.isdisjoint(_stripped(edit.actual))


def _telling_lines(change: Change, edit: Sighting) -> set[bytes]:
    """Return the edit's lines that the file lacked before the change, stripped.

    If some of them bring a word that the file lacked too, only those are returned. A line with no
    word at all, such as `],`, never tells anything.
    """
    known = _vocabulary(change.before)
    with_words = set()
    with_new_words = set()
    for line in _stripped(edit.new):
        words = _WORD.findall(line)
        if line in known.lines or not words:
            continue
        with_words.add(line)
        if not known.words.issuperset(words):
            with_new_words.add(line)
    return with_new_words or with_words


# Each edit of a change asks for the same file.
@functools.lru_cache(maxsize=16)
def _vocabulary(file: File | None) -> _Vocabulary:
    lines = set(_stripped(lines_of(file)))
    words = set(_WORD.findall(b" ".join(lines)))
    return _Vocabulary(lines=lines, words=words)


def _places_of_run(wanted: Lines, stripped_lines: Lines) -> list[int]:
    """Return each index at which the wanted lines stand together. Blank lines do not count."""
    run = [line for line in _stripped(wanted) if line]
    if not _WORD.search(b"".join(run)):
        return []  # brackets alone stand everywhere

    indexes = []
    filled_lines = []
    for index, line in enumerate(stripped_lines):
        if line:
            indexes.append(index)
            filled_lines.append(line)

    places = []
    for start, line in enumerate(filled_lines):
        if line == run[0] and filled_lines[start : start + len(run)] == run:
            places.append(indexes[start])
    return places


def _stripped(lines: Lines) -> Lines:
    return tuple(map(bytes.strip, lines))
