"""Telling whether two names, or two lists of parameters, may be one function's at two times.

Twins differ by a word that is swapped, as `Max` for `Avg` or `float` for `int`. A function that
lives on mostly gains or loses words, as when `MaxPool` becomes `MaxPoolV2`.
"""

import re

from tfpatch.ground.text import plain_text

# The words of `LaunchGPUKernel2` are Launch, GPU, Kernel and 2.
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]+|[A-Z]|\d+")
# An op's name, an operator's sign and a destructor's mark are never a matter of spelling.
_FIXED_PART = re.compile(r'"[^"]*"|operator\W+|~')
# In a heading, that is a bracket, a comment, or a last word that may be cut short.
_END_OF_PARAMETERS = re.compile(r"[{)]|/[/*]|\w*$")
_SHORTEST_STEM = 3  # shorter words are a part of too many others


def may_be_renamed(old_name: str, current_name: str) -> bool:
    """Tell whether one name is the other with words added."""
    if _FIXED_PART.findall(old_name) != _FIXED_PART.findall(current_name):
        return False
    return _one_extends_other(old_name, current_name)


def differ_in_parameters(heading: bytes, signature: bytes) -> bool:
    """Tell whether each declaration has a word among its parameters that the other lacks.

    The first may be a hunk's heading, which is one line and may be cut short within a word.
    """
    _, _, after_bracket = plain_text.decode(heading).partition("(")
    stated_parameters = _END_OF_PARAMETERS.split(after_bracket)[0]

    _, _, after_bracket = plain_text.decode(signature).partition("(")
    actual_parameters, _, _ = after_bracket.partition(")")
    return not _one_extends_other(stated_parameters, actual_parameters)


def _one_extends_other(first: str, second: str) -> bool:
    return _is_within(part=first, whole=second) or _is_within(part=second, whole=first)


def _is_within(*, part: str, whole: str) -> bool:
    """Tell whether each word of `part` is in `whole`, however that is cased or joined."""
    whole_words = _words(whole)
    joined = "".join(whole_words)
    for word in _words(part):
        is_stem = len(word) >= _SHORTEST_STEM and word in joined
        if word not in whole_words and not is_stem:
            return False
    return True


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]
