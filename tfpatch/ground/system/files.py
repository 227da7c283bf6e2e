"""A file as a value, and a change of one."""

from dataclasses import dataclass, field

REGULAR = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000


@dataclass(frozen=True)
class File:
    """Contents and git mode. A symlink's contents are its target."""

    data: bytes
    mode: int = REGULAR
    # The exact bits on disk, kept so that revert restores them. Like git, equality ignores them.
    permissions: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Change:
    """None stands for a file that does not exist."""

    path: str
    before: File | None
    after: File | None

    @property
    def action(self) -> str:
        return "add" if self.before is None else "delete" if self.after is None else "edit"
