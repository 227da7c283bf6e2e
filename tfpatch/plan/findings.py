"""A finding: one mistake that the check reports, with its place and its cure."""

from enum import StrEnum

from tfpatch.ground.system.errors import Problem
from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.text.starlark.labels import Label


class Severity(StrEnum):
    """How sure a finding is. Only an error fails a check."""

    ERROR = "error"
    WARNING = "warning"


@frozen
class Finding:
    """One mistake. Equal findings are reported once."""

    code: str  # one of check.codes.known(); a released code is never renamed
    file: str  # in the tree
    line: int  # from 1
    cause: str
    fix: str
    severity: Severity = Severity.ERROR

    # What `cause` says in words, for the code that acts on a finding.
    about: str = ""  # the one op that it concerns, in a file that serves many
    unlinked: Label | None = None  # the rule that an aggregate does not reach
    unimported: str = ""  # the path of the module that nothing imports
    problem: Problem | None = None  # the entry of a set that does not fit


def line_of(data: bytes, word: str) -> int:
    """Return the first line that has the word, or 1 if none does."""
    offset = data.find(word.encode(errors="replace"))
    if offset < 0:
        return 1
    return data.count(b"\n", 0, offset) + 1
