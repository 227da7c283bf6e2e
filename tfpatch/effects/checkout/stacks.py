"""The sets' changes, grouped by file.

Several sets may change one file. Each change then starts from the file that the one before it left,
so they form a stack, with the first set's change at the bottom.
"""

from collections.abc import Iterable
from typing import NamedTuple

from tfpatch.effects.checkout.state import AppliedSet
from tfpatch.ground.system.files import Change


class Layer(NamedTuple):
    """One set's change to one file."""

    applied: AppliedSet
    change: Change

    @property
    def is_live(self) -> bool:
        """Whether the change is part of the set's plan, and so not dormant."""
        return self.change in self.applied.plan.changes


def by_file(sets: Iterable[AppliedSet], *, with_dormant: bool = False) -> dict[str, list[Layer]]:
    """Return the stack of each file that the sets change, bottom first."""
    stacks: dict[str, list[Layer]] = {}
    for applied in sets:
        changes = applied.plan.changes
        if with_dormant:
            changes = applied.all_changes
        for change in changes:
            stacks.setdefault(change.path, []).append(Layer(applied, change))
    return stacks
