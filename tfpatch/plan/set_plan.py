"""The plan: a pure value that holds every changed file before and after, and why it changes."""

from collections.abc import Iterable
from dataclasses import field
from enum import StrEnum
from typing import Protocol

from tfpatch.ground.system.files import Change
from tfpatch.ground.system.frozen import frozen


@frozen
class Step:
    """One edit of one file, and the entry of the set that asked for it."""

    origin: str  # such as "op XDoNothing"
    path: str
    summary: str


class UnitKind(StrEnum):
    """The parts of a set, in the order in which they are planned."""

    FILE = "file"
    PATCH = "patch"
    WIRING = "wiring"
    EDIT = "edit"


@frozen
class Unit:
    """What one part of a set does: a file, one message of a patch, all the wiring, or an edit."""

    kind: UnitKind
    index: int  # among the set's entries of that kind
    message: int  # the index of the message within its patch file
    prose: bytes  # that message's text, above its diff
    changes: tuple[Change, ...]


@frozen
class SetPlan:
    """What one set does to the tree as the sets before it left it."""

    name: str
    version: str
    changes: tuple[Change, ...]
    steps: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()  # the test files that it names, new or not
    until: str | None = None  # its last patch, if the plan is of only a part of the set
    conflicts: tuple[str, ...] = ()  # the files that this patch does not fit
    # Only a fresh plan has these: a checkout's state does not keep them.
    units: tuple[Unit, ...] = field(default=(), compare=False)
    # By index, the patches of which the tree had a part, or all.
    upstream_patches: frozenset[int] = field(default=frozenset(), compare=False)
    requirements: tuple[str, ...] = field(default=(), compare=False)  # Python's, for the tests


class Changing(Protocol):
    """A plan, a unit, or anything else that changes files."""

    @property
    def changes(self) -> tuple[Change, ...]: ...


def combine(plans: Iterable[Changing]) -> tuple[Change, ...]:
    """Return the net changes of consecutive plans, sorted by path."""
    net: dict[str, Change] = {}
    for plan in plans:
        for change in plan.changes:
            first = net.get(change.path, change)
            net[change.path] = Change(path=change.path, before=first.before, after=change.after)
    return real_changes(net.values())


def real_changes(changes: Iterable[Change]) -> tuple[Change, ...]:
    """Sort changes by path, and leave out those that end as they began."""
    by_path = {}
    for change in changes:
        if change.before != change.after:
            by_path[change.path] = change
    return tuple(by_path[path] for path in sorted(by_path))
