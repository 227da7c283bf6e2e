"""The plan: a pure value that holds every file before and after, and why it changes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tfpatch.ground.system.files import Change


@dataclass(frozen=True)
class Step:
    """One edit of one file, and the part of the set that asked for it."""

    origin: str
    path: str
    summary: str


@dataclass(frozen=True)
class Unit:
    """What one part of a set does: a file, one message of a patch, all the wiring, or an edit."""

    kind: str  # file, patch, wiring or edit
    index: int  # among the set's entries of that kind
    message: int  # within a patch file
    prose: bytes
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class SetPlan:
    """What one set does to the tree as the sets before it left it."""

    name: str
    version: str
    changes: tuple[Change, ...]
    steps: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()  # the test files that it names, new or not
    units: tuple[Unit, ...] = field(
        default=(), compare=False
    )  # only in a fresh plan: the state does not keep them


def combine(plans: Iterable[SetPlan | Unit]) -> tuple[Change, ...]:
    """The net change of consecutive plans, by path."""
    net: dict[str, Change] = {}
    for plan in plans:
        for change in plan.changes:
            net[change.path] = Change(
                change.path, net.get(change.path, change).before, change.after
            )
    return tuple(net[path] for path in sorted(net) if net[path].before != net[path].after)
