"""Commits, ranges of them, and tags. These functions load GitPython."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.system.git.process import GitFailed
from tfpatch.ground.system.git.repository import resolve_commit

if TYPE_CHECKING:
    from tfpatch.ground.system.git.gitpython import Commands

_COMMIT_FORMAT = "%x00%H%x00%P%x00%s%x00%B%x00"  # id, parents, subject, message


@frozen
class Commit:
    """One commit."""

    id: str
    parents: tuple[str, ...]  # their ids
    subject: str
    message: str  # all of it, with the subject

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1


def commands_in(folder: Path) -> "Commands":
    """Return GitPython's commands for a folder."""
    from tfpatch.ground.system.git.gitpython import Commands  # slow to import

    return Commands(folder)


def commits(
    folder: Path,
    end: str,
    *,
    after: str | None = None,
    first_parent: bool = False,
    limit: int | None = None,
    touching: Sequence[str] = (),
) -> list[Commit]:
    """Return the commits that lead to `end`, oldest first.

    Args:
        after: Leave out this commit and its ancestors, as in `after..end`.
        first_parent: Leave out what merges brought in.
        limit: Keep only this many, the newest.
        touching: Keep only the commits that change these paths, which start at `folder`.
    """
    revisions = [end]
    if after:
        revisions.append(f"^{after}")
    listing = commands_in(folder).rev_list(
        "--end-of-options",
        *revisions,
        "--",
        *touching,
        format=_COMMIT_FORMAT,
        reverse=True,
        first_parent=first_parent,
        max_count=limit,
        full_history=bool(touching),
    )
    # Each commit gives five fields, of which the first is rev-list's own heading.
    fields = listing.split("\0")
    history = []
    for start in range(1, len(fields), 5):
        commit_id, parents, subject, message = fields[start : start + 4]
        history.append(
            Commit(id=commit_id, parents=tuple(parents.split()), subject=subject, message=message)
        )
    return history


def commit(folder: Path, revision: str) -> Commit:
    """Return the commit of a revision that the repository has."""
    return commits(folder, revision, limit=1)[0]


def merge_base(folder: Path, one: str, other: str) -> str | None:
    """Return the id of the commit at which two commits part, or None if they share no history."""
    try:
        return str(commands_in(folder).merge_base(one, other))
    except GitFailed:
        return None


def tags(folder: Path, *, points_at: str | None = None) -> list[str]:
    """Return the names of the repository's tags, or of those at one commit, sorted."""
    listing = commands_in(folder).for_each_ref(
        "refs/tags", format="%(refname:strip=2)", points_at=points_at
    )
    return list(listing.split())


def stable_name(folder: Path, revision: str) -> str:
    """Return a name that will mean the same later and in other clones: a tag, or else the id."""
    commit_id = resolve_commit(folder, revision) or revision
    names = tags(folder, points_at=commit_id)
    if revision in names:
        return revision
    return min(names, key=len, default=commit_id)
