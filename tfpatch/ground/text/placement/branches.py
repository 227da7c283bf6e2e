"""Which branches of #if each line of C++ lies in. No condition is evaluated."""

import functools
import re
from typing import NamedTuple

from tfpatch.ground.text import plain_text

_CONDITIONAL = re.compile(rb"[ \t]*#[ \t]*(if|elif|else|endif)(n?def)?\b(.*?)(?://|/\*|$)")


class Branch(NamedTuple):
    words: frozenset[bytes]  # of its condition
    is_negated: bool

    def resembles(self, other: "Branch") -> bool:
        """Whether it may be the same branch, with a condition that was widened or narrowed."""
        return self.is_negated == other.is_negated and bool(self.words & other.words)


@functools.lru_cache(maxsize=16)
def open_branches(data: bytes) -> list[tuple[Branch, ...]]:
    """The branches that are open just above each line, and at the file's end."""
    stack: tuple[Branch, ...] = ()
    above = [stack]
    for line in plain_text.lines(data):
        if directive := _CONDITIONAL.match(line):
            stack = _after(directive, stack)
        above.append(stack)
    return above


def _after(directive: re.Match[bytes], stack: tuple[Branch, ...]) -> tuple[Branch, ...]:
    keyword, suffix, condition = directive.groups()
    if keyword == b"endif":
        return stack[:-1]
    if keyword == b"else":
        if not stack:
            return stack
        return (*stack[:-1], Branch(stack[-1].words, not stack[-1].is_negated))
    words = frozenset(re.findall(rb"\w+", condition)) - {b"defined"}
    is_negated = suffix == b"ndef" or condition.lstrip().startswith(b"!")
    outer = stack if keyword == b"if" else stack[:-1]
    return (*outer, Branch(words, is_negated))


def is_other_branch(old: bytes, old_line: int, current: bytes, line: int) -> bool:
    """Whether a line has left one of its branches for another that the old file had too."""
    meant = open_branches(old)[old_line]
    reached = open_branches(current)[line]
    if meant == reached or not _without_like(meant, reached):
        return False
    known = {branch for stack in set(open_branches(old)) for branch in stack}
    for branch in _without_like(reached, meant):
        if branch in known or Branch(branch.words, not branch.is_negated) in known:
            return True
    return False


def _without_like(branches: tuple[Branch, ...], others: tuple[Branch, ...]) -> list[Branch]:
    return [branch for branch in branches if not any(map(branch.resembles, others))]
