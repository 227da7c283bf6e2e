"""Telling whether a line that a patch removes lives on in other words.

That a line is missing does not show that upstream removed it. It may have been reworded, given a
new label or moved. To call such a patch "already upstream" would leave the line in force, so the
comparison here is generous: a false survivor costs only a refusal.
"""

import difflib
import re
from collections.abc import Iterable, Sequence

_WORD = re.compile(rb"\w+")
_LEAST_SHARE = 0.5  # of a removed line's own words, which a survivor must have
_LEAST_LIKENESS = 0.8  # by characters, for a line that has no words of its own
_SHORTEST_STEM = 3  # shorter words are a part of too many others


def says_something(line: bytes) -> bool:
    """Tell whether a line has a word in it, unlike a blank line or one of brackets alone."""
    return _WORD.search(line) is not None


def survivor(
    removed: Sequence[bytes],
    neighbours: Iterable[bytes],
    candidates: Sequence[bytes],
) -> bytes | None:
    """Find a candidate that looks like one of the removed lines.

    A removed line is known by its own words, which are those that its neighbours lack. In a list
    of labels, that is the target's name and not its package.
    """
    neighbours_words = set()
    for line in neighbours:
        neighbours_words.update(_WORD.findall(line))

    for line in filter(says_something, removed):
        own_words = set(_WORD.findall(line)) - neighbours_words
        for candidate in candidates:
            if own_words:
                is_alike = _share_held(own_words, candidate) >= _LEAST_SHARE
            else:
                is_alike = _is_close(line.strip(), candidate.strip())
            if is_alike:
                return candidate
    return None


def _share_held(words: set[bytes], line: bytes) -> float:
    """Measure what share of these words a line has, as they are or in a related form."""
    line_words = _WORD.findall(line)
    held_count = 0
    for word in words:
        if any(_are_related(word, other) for other in line_words):
            held_count += 1
    return held_count / len(words)


def _are_related(word: bytes, other: bytes) -> bool:
    """Tell whether one word is the other with a part added."""
    shorter, longer = sorted((word.lower(), other.lower()), key=len)
    if len(shorter) < _SHORTEST_STEM:
        return shorter == longer
    # As `svd` is to `svd_lib`.
    if shorter in longer.split(b"_"):
        return True
    # As `CHECK` is to `DCHECK`. With no underscore to mark it, a small part may be chance.
    if 3 * len(shorter) < len(longer):
        return False
    return longer.startswith(shorter) or longer.endswith(shorter)


def _is_close(line: bytes, other: bytes) -> bool:
    matcher = difflib.SequenceMatcher(None, line, other)
    # The quick ratio is an upper bound, and spares most lines the slow one.
    return matcher.quick_ratio() >= _LEAST_LIKENESS and matcher.ratio() >= _LEAST_LIKENESS
