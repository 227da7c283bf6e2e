"""What `apply` or `revert` did to a checkout."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class SetResult(StrEnum):
    """What happened to one set."""

    APPLIED = "applied"
    REPLACED = "replaced"  # another version of it was applied before
    RESTORED = "restored"  # edits of it that had gone are back
    UNCHANGED = "unchanged"
    REVERTED = "reverted"
    FORGOTTEN = "forgotten"  # its record was dropped, and its edits stay


class FileAction(StrEnum):
    """What happened to one file."""

    ADD = "add"
    EDIT = "edit"
    DELETE = "delete"


@dataclass(frozen=True, kw_only=True)
class SetChange:
    """One set that was applied or reverted."""

    name: str
    version: str
    result: SetResult
    notes: tuple[str, ...]
    commit: str | None  # the git commit that was made for it, if one was asked for


@dataclass(frozen=True, kw_only=True)
class Edit:
    """One step that a set takes in a file."""

    set: str
    origin: str  # the entry of the set that asks for it
    summary: str


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """One file that was written or removed."""

    path: str  # from the tree's root
    action: FileAction
    edits: tuple[Edit, ...]


@dataclass(frozen=True, kw_only=True)
class Changes:
    """The sets and files that changed, or that would have changed in a dry run."""

    tree: Path
    dry_run: bool
    sets: tuple[SetChange, ...]
    files: tuple[FileChange, ...]
