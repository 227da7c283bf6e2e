"""A set whose entries have been rearranged, and what became of each."""

from dataclasses import dataclass, field
from enum import StrEnum

from tfpatch.model.sets.model import Entry, PatchSet


class Rearrangement(StrEnum):
    """What was done to one entry."""

    DROPPED = "dropped"
    MOVED = "moved"
    REWRITTEN = "rewritten"  # so that it fits in the new order
    FOLDED = "folded"
    PRUNED = "pruned"


@dataclass(frozen=True, kw_only=True)
class Rearranged:
    """The changed set, which is not written yet."""

    patch_set: PatchSet
    entries: list[tuple[Entry, Rearrangement]]
    notes: list[str] = field(default_factory=list)
