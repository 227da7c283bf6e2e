"""Where the sets of a checkout stand."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from tfpatch.ground.system.errors import Problem


class SetState(StrEnum):
    """How much of a set the checkout's files hold. Only APPLIED is true."""

    APPLIED = "applied"  # its files are as tfpatch left them
    MODIFIED = "modified"  # some have been edited since
    OUT_OF_DATE = "out-of-date"  # the set has changed, or the tree under it
    GONE = "gone"  # its edits are no longer there, as after `git reset --hard`

    def __bool__(self) -> bool:
        # As a plain string, "gone" would be true, and `if status.state:` would take it for a yes.
        return self is SetState.APPLIED


@dataclass(frozen=True, kw_only=True)
class MadeOn:
    """The tree on which a set's edits were worked out."""

    commit: str | None  # None in a tree without git
    release: str


@dataclass(frozen=True, kw_only=True)
class SetStatus:
    """One set that the checkout has a record of. Paths are from the tree's root."""

    name: str
    version: str
    source: str  # the set's folder or patch file, or `bundled:NAME`
    state: SetState
    source_changed: bool | None  # since it was applied; None if the source cannot be read
    files: tuple[str, ...]  # all that the set changes
    modified_files: tuple[str, ...]  # those that have been edited since
    gone_files: tuple[str, ...]  # those that hold none of its edits
    upstream_files: tuple[str, ...]  # those in which HEAD has its edits as its own
    stale_files: tuple[str, ...]  # those that it would now edit otherwise
    misfits: tuple[Problem, ...]  # why it no longer fits the tree
    made_on: MadeOn | None  # None for a set that the first release of tfpatch applied
    notes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Status:
    """The sets of a checkout."""

    tree: Path
    sets: tuple[SetStatus, ...]
    rebase_in_progress: bool
