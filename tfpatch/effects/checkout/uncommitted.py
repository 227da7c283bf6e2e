"""What differs from git's HEAD: in the files, in the index, and by a command that has stopped.

All paths are relative to the tree's root, which may be a folder inside the repository.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from tfpatch.effects.checkout.state import Files
from tfpatch.ground.system import git
from tfpatch.ground.system.files import File
from tfpatch.model.tree.folder import read_file

# While one of these commands waits at a conflict, git's folder has this file.
_MARKER_FILES = {"merge": "MERGE_HEAD", "cherry-pick": "CHERRY_PICK_HEAD", "revert": "REVERT_HEAD"}


class Untracked(StrEnum):
    """How to list the files that git does not track. The values are git's own."""

    NO = "no"
    NORMAL = "normal"  # an untracked folder is one entry, which ends in a slash
    ALL = "all"


def differing_paths(root: Path, *, untracked: Untracked) -> dict[str, bool]:
    """Return each path that differs from HEAD, and whether HEAD has it. Without git, none does."""
    repository = git.find_repository(root)
    if not repository:
        return {}
    listing = git.run(root, *_status_arguments(untracked))
    return _parse_status(listing, prefix=repository.prefix)


def snapshot(root: Path) -> Files:
    """Return the contents of each path that differs from HEAD. An untracked path has None."""
    with snapshot_meanwhile(root) as wait_for_snapshot:
        return wait_for_snapshot() or {}


@contextmanager
def snapshot_meanwhile(
    root: Path, *, is_needed: bool = True
) -> Iterator[Callable[[], Files | None]]:
    """Start a `snapshot`, and give a function that waits for it. That gives None if not needed.

    git takes a tenth of a second to walk TensorFlow's tree, and the caller can plan meanwhile.
    Applying needs no git, so a repository that git refuses gives an empty snapshot.
    """
    if not is_needed:
        yield lambda: None
        return
    repository = git.find_repository(root)
    if not repository:
        yield dict
        return

    with git.in_background(root, *_status_arguments(Untracked.NORMAL)) as wait_for_listing:

        def wait_for_snapshot() -> Files:
            differing = _parse_status(wait_for_listing(), prefix=repository.prefix)
            files: dict[str, File | None] = dict.fromkeys(differing)
            for path, is_in_head in differing.items():
                if is_in_head:
                    files[path] = read_file(root / path)
            return files

        yield wait_for_snapshot


def _status_arguments(untracked: Untracked) -> list[str]:
    return [
        "--no-optional-locks",  # or git would lock and rewrite the user's index
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--ignore-submodules",
        f"--untracked-files={untracked}",
        "--",
        ".",
    ]


def _parse_status(listing: bytes, *, prefix: str) -> dict[str, bool]:
    """Read the rows of `git status`: two letters, a space, and a path from the repository's top."""
    differing = {}
    for row in _split_rows(listing):
        letters = row[:2]
        path = row[3:].removeprefix(prefix)
        is_new = "?" in letters or "A" in letters  # untracked, or only added to the index
        differing[path] = not is_new
    return differing


def unmerged_files(root: Path) -> set[str]:
    """Return the files in which a merge of git's has stopped at a conflict."""
    rows = git.paths(root, "ls-files", "--unmerged", "-z")
    return {row.partition("\t")[2] for row in rows}


def unfinished_command(root: Path) -> str | None:
    """Name the command of git's that has put another commit's changes in the files, and stopped."""
    repository = git.find_repository(root)
    if not repository:
        return None
    git_dir = repository.git_dir
    for command, marker in _MARKER_FILES.items():
        if (git_dir / marker).exists():
            return command
    # A rebase that has stopped only to let a commit be edited has no message waiting.
    if (git_dir / "rebase-merge").is_dir() and (git_dir / "MERGE_MSG").exists():
        return "rebase"
    if (git_dir / "rebase-apply/applying").exists():
        return "am"
    if (git_dir / "rebase-apply").is_dir():
        return "rebase"
    return None


def staged_files(root: Path, paths: Sequence[str]) -> dict[str, File]:
    """Return those of these files that git's index has otherwise than HEAD, as it has them."""
    options = ("--cached", "--name-only", "-z", "--relative", "--diff-filter=AM")
    # This only serves a note, so a failure of git's must not stop the command.
    with git.in_background(root, "diff-index", *options, "HEAD", "--", *paths) as wait_for_listing:
        staged_paths = _split_rows(wait_for_listing())
    files = {}
    for path in staged_paths:
        files[path] = File(git.checked_out(root, revision="", path=path))
    return files


def committed_file(root: Path, commit: str, path: str) -> File | None:
    """Return a file of a commit, as git would check it out."""
    entry = git.tree_entries(root, commit, [path]).get(path)
    if not entry:
        return None
    return File(git.checked_out(root, commit, path), entry.mode)


def _split_rows(listing: bytes) -> list[str]:
    """Split what git has printed with `-z`. Each row ends in a NUL."""
    return os.fsdecode(listing).split("\0")[:-1]
