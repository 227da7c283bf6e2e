"""Finding which branches of `#if` each line of C++ lies in.

One function often has the same statements for CUDA and for ROCm, so a scope alone does not tell
where a change belongs. No condition is evaluated: a branch is known by its condition's words.
"""

import functools
import re
from typing import NamedTuple

from tfpatch.ground.text import plain_text

_CONDITIONAL = re.compile(
    rb"[ \t]*#[ \t]*(?P<keyword>if|elif|else|endif)(?P<suffix>n?def)?\b"
    rb"(?P<condition>.*?)(?://|/\*|$)"
)


class Branch(NamedTuple):
    """One branch of an `#if`. An `#else` is the opposite of the branch before it."""

    words: frozenset[bytes]  # of its condition
    is_negated: bool

    def opposite(self) -> "Branch":
        return Branch(self.words, is_negated=not self.is_negated)

    def resembles(self, other: "Branch") -> bool:
        """Tell whether it may be the same branch, with a condition that was widened or narrowed."""
        return self.is_negated == other.is_negated and not self.words.isdisjoint(other.words)


# The branches that are open at one place, outermost first.
Nesting = tuple[Branch, ...]


@functools.lru_cache(maxsize=16)
def open_branches(data: bytes) -> list[Nesting]:
    """List the branches that are open just above each line, and then at the file's end."""
    nesting: Nesting = ()
    nestings = [nesting]
    for line in plain_text.lines(data):
        directive = _CONDITIONAL.match(line)
        if directive:
            nesting = _after(directive, nesting)
        nestings.append(nesting)
    return nestings


def _after(directive: re.Match[bytes], nesting: Nesting) -> Nesting:
    """Work out which branches are open after a directive."""
    keyword = directive["keyword"]
    outer = nesting[:-1]
    if keyword == b"endif":
        return outer
    if keyword == b"else":
        if not nesting:
            return nesting
        return (*outer, nesting[-1].opposite())

    condition = directive["condition"]
    branch = Branch(
        words=frozenset(re.findall(rb"\w+", condition)) - {b"defined"},
        is_negated=directive["suffix"] == b"ndef" or condition.lstrip().startswith(b"!"),
    )
    if keyword == b"elif":
        return (*outer, branch)
    return (*nesting, branch)


def is_other_branch(*, old: bytes, old_line: int, current: bytes, line: int) -> bool:
    """Tell whether a line has left one of its branches for another that the old file had too.

    A condition that the old file had nowhere may be the old one under a new name, so it passes.
    """
    meant = open_branches(old)[old_line]
    reached = open_branches(current)[line]
    if meant == reached or not _unlike_any(meant, others=reached):
        return False

    old_branches: set[Branch] = set()
    for nesting in set(open_branches(old)):
        old_branches.update(nesting)
    for entered in _unlike_any(reached, others=meant):
        if entered in old_branches or entered.opposite() in old_branches:
            return True
    return False


def _unlike_any(branches: Nesting, *, others: Nesting) -> list[Branch]:
    """List the branches that resemble none of the others."""
    unlike = []
    for branch in branches:
        if not any(map(branch.resembles, others)):
            unlike.append(branch)
    return unlike
