"""What the user asks of a run on a tree, and the tests that are chosen for it."""

from dataclasses import dataclass
from enum import StrEnum


class Breadth(StrEnum):
    """How many tests a run takes. Each value includes the one before it."""

    OWN = "own"  # the cases that the change adds or edits
    UPSTREAM = "upstream"  # the rest of those files, and the tests of the changed ops
    ALL = "all"  # every test that names a changed op or function


@dataclass(frozen=True, kw_only=True)
class Request:
    """The user's say in which tests run."""

    breadth: Breadth = Breadth.OWN
    paths: tuple[str, ...] = ()  # more test files, by their paths in the tree
    expression: str | None = None  # only the cases whose names match it, as with pytest's -k
    baseline: bool = False  # also run the same cases without the change
    is_for_hotfix: bool = False  # see `Swap.only_registers`


@dataclass(frozen=True, order=True, kw_only=True)
class CaseName:
    """A case as its source names it. It stands for all that a decorator or a subclass makes of it.

    For googletest, `group` is the suite.
    """

    group: str
    name: str


@dataclass(frozen=True, kw_only=True)
class ChosenTest:
    """A test file, and which of its cases to run."""

    path: str
    cases: frozenset[CaseName] | None = None  # None for all of them
