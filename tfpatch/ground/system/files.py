"""A file as a value, and a change to one."""

from dataclasses import dataclass, field
from enum import StrEnum

# The modes that git records for a file.
REGULAR = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000


@dataclass(frozen=True)
class File:
    """A file's contents and its git mode. A symlink's contents are its target."""

    data: bytes
    mode: int = REGULAR
    # The exact bits on disk, kept so that revert restores them. Like git, equality ignores them.
    permissions: int | None = field(default=None, compare=False)


class FileAction(StrEnum):
    """What a change does to its file."""

    ADD = "add"
    EDIT = "edit"
    DELETE = "delete"


@dataclass(frozen=True)
class Change:
    """One path before and after a change. None stands for a file that does not exist."""

    path: str
    before: File | None
    after: File | None

    @property
    def action(self) -> FileAction:
        if self.before is None:
            return FileAction.ADD
        if self.after is None:
            return FileAction.DELETE
        return FileAction.EDIT
