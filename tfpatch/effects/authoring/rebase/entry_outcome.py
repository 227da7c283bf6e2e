"""What becomes of one entry of a set when the set is ported to another release."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from packaging.version import Version

from tfpatch.ground.system.files import File
from tfpatch.model.sets.model import Edit, Entry, NewFile, Patch
from tfpatch.model.tree.view import Tree

# The entries that may need porting. Ops need none, since their wiring is derived for each release.
Portable = NewFile | Patch | Edit


class EntryResult(StrEnum):
    """How an entry fares on the new release."""

    FITS = "fits"  # as it is written
    MERGED = "merged"  # it needs a variant
    UPSTREAM = "already upstream"
    CONFLICT = "conflict"
    SKIPPED = "skipped"  # it had a conflict, and the user left it out


@dataclass(kw_only=True)
class EntryOutcome:
    """The result of porting one entry, with all that is needed to write its variant."""

    entry: Entry
    result: EntryResult
    notes: list[str] = field(default_factory=list)

    # These decide the entry's new ranges.
    origin: Version | None = None  # the release that it was carried from, if it was carried
    relies_on_upstream: bool = False  # a part is left out, since the new release has that part
    is_dropped: bool = False  # the user left out the entry, or a part of it
    fits_as_written: bool = False

    # A merged entry has one of these two.
    diff: bytes = b""  # the patch that serves the new release in the entry's place
    edit: dict[str, Any] | None = None  # the keys that differ in the `[[edit]]` that does

    # An entry with a conflict has these three.
    conflicts: dict[str, File] = field(default_factory=dict)  # the files, with markers
    key: str = ""  # how the state names the part with the conflict
    tree: Tree | None = None  # the new release as that part finds it, plus its clean changes


def first_conflict(outcomes: Iterable[EntryOutcome]) -> EntryOutcome | None:
    """Return the outcome at which a rebase has to stop, if there is one."""
    for outcome in outcomes:
        if outcome.conflicts:
            return outcome
    return None
