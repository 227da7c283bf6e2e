"""Whether a line that a patch removes lives on in other words.

That a line is missing does not show that upstream removed it. It may have been reworded, given a
new label or moved.
"""

import difflib
import re
from collections.abc import Iterable, Sequence

_WORD = re.compile(rb"\w+")
_LEAST_SHARE = 0.5  # of a line's own words
_LEAST_LIKENESS = 0.8  # of a line that has none
_SHORTEST_STEM = 3


def says_something(line: bytes) -> bool:
    """False for a blank line, or one of brackets alone."""
    return _WORD.search(line) is not None


def survivor(
    removed: Sequence[bytes],
    neighbours: Iterable[bytes],
    candidates: Sequence[bytes],
) -> bytes | None:
    """A candidate that looks like one of the removed lines.

    A removed line is known by the words that its neighbours lack: in a list of labels, that is
    the target's name and not its package.
    """
    common = {word for line in neighbours for word in _WORD.findall(line)}
    for line in filter(says_something, removed):
        own_words = set(_WORD.findall(line)) - common
        for candidate in candidates:
            if own_words and _share_held(own_words, candidate) >= _LEAST_SHARE:
                return candidate
            if not own_words and _is_close(line.strip(), candidate.strip()):
                return candidate
    return None


def _share_held(words: set[bytes], line: bytes) -> float:
    others = _WORD.findall(line)
    held = sum(any(_is_akin(word, other) for other in others) for word in words)
    return held / len(words)


def _is_akin(word: bytes, other: bytes) -> bool:
    """As `svd` is to `svd_lib`, and `CHECK` to `DCHECK`."""
    shorter, longer = sorted((word.lower(), other.lower()), key=len)
    if len(shorter) >= _SHORTEST_STEM and shorter in longer.split(b"_"):
        return True
    if len(shorter) < _SHORTEST_STEM or 3 * len(shorter) < len(longer):
        return shorter == longer
    return longer.startswith(shorter) or longer.endswith(shorter)


def _is_close(line: bytes, other: bytes) -> bool:
    matcher = difflib.SequenceMatcher(None, line, other)
    return matcher.quick_ratio() >= _LEAST_LIKENESS and matcher.ratio() >= _LEAST_LIKENESS
