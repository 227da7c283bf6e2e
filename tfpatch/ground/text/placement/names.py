"""Whether two names, or two lists of parameters, may be those of one function at two times.

Twins differ by a word that is swapped, as `Max` for `Avg` or `float` for `int`. A function that
lives on mostly gains or loses words.
"""

import re

from tfpatch.ground.text import plain_text

_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]+|[A-Z]|\d+")
# An op's name, an operator's sign and a destructor's mark are never a matter of spelling.
_FIXED = re.compile(r'"[^"]*"|operator\W+|~')
_SHORTEST_STEM = 3


def may_be_renamed(old: str, current: str) -> bool:
    return _FIXED.findall(old) == _FIXED.findall(current) and _one_extends_other(old, current)


def differ_in_parameters(heading: bytes, signature: bytes) -> bool:
    """Whether each has a word among its parameters that the other lacks.

    A heading is one line, and may be cut short within a word.
    """
    _, _, stated = plain_text.decode(heading).partition("(")
    _, _, actual = plain_text.decode(signature).partition("(")
    stated = re.split(r"[{)]|/[/*]|\w*$", stated)[0]
    return not _one_extends_other(stated, actual.partition(")")[0])


def _one_extends_other(first: str, second: str) -> bool:
    return _is_within(first, second) or _is_within(second, first)


def _is_within(part: str, whole: str) -> bool:
    """Whether each word of `part` is in `whole`, however that is cased or joined."""
    words = [word.lower() for word in _WORD.findall(whole)]
    for word in map(str.lower, _WORD.findall(part)):
        is_stem = len(word) >= _SHORTEST_STEM and word in "".join(words)
        if word not in words and not is_stem:
            return False
    return True
