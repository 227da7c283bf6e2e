"""Where a set that is applied only in part has stopped. The public API has no word for that."""

from collections.abc import Iterable
from typing import NamedTuple

from tfpatch.effects.checkout.state import AppliedSet


class Stop(NamedTuple):
    """The last patch that is applied, and the files in which it does not fit."""

    patch: str
    conflicts: tuple[str, ...]

    @property
    def word(self) -> str:
        """What the command line says of the set, in place of "applied"."""
        return "conflict" if self.conflicts else "partial"


def stops_of(sets: Iterable[AppliedSet]) -> dict[str, Stop]:
    """Return the stop of each partial set, by the set's name."""
    stops = {}
    for applied in sets:
        if applied.plan.until:
            stops[applied.name] = Stop(applied.plan.until, applied.plan.conflicts)
    return stops
