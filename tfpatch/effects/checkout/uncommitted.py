"""What differs from git's HEAD."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tfpatch.ground.system import git
from tfpatch.ground.system.files import File
from tfpatch.model.tree.folder import read_file


def _status_arguments(untracked: str) -> tuple[str, ...]:
    options = (
        "--porcelain",
        "-z",
        "--no-renames",
        "--ignore-submodules",
        f"--untracked-files={untracked}",
    )
    return "--no-optional-locks", "status", *options, "--", "."


def _parsed(listing: bytes, prefix: str) -> dict[str, bool]:
    rows = os.fsdecode(listing).split("\0")
    return {row[3:].removeprefix(prefix): not {"?", "A"} & set(row[:2]) for row in rows if row}


def status(root: Path, untracked: str) -> dict[str, bool]:
    """Each path below the root that differs, and whether HEAD has it. `untracked` is git's: no, normal or all."""
    repository = git.find_repository(root)
    return (
        _parsed(git.run(root, *_status_arguments(untracked)), repository.prefix)
        if repository
        else {}
    )


def unmerged(root: Path) -> set[str]:
    """The files below the root in which a merge of git's has stopped at a conflict."""
    rows = os.fsdecode(git.run(root, "ls-files", "--unmerged", "-z")).split("\0")
    return {row.partition("\t")[2] for row in rows if row}


def unfinished(root: Path) -> str | None:
    """The command of git's that has put another commit's changes in the files, and has stopped."""
    repository = git.find_repository(root)
    if not repository:
        return None
    folder = repository.git_dir
    for command in ("merge", "cherry-pick", "revert"):
        if (folder / f"{command.upper().replace('-', '_')}_HEAD").exists():
            return command
    # A rebase that has stopped only to let a commit be edited has no message waiting.
    if (folder / "rebase-merge").is_dir() and (folder / "MERGE_MSG").exists():
        return "rebase"
    if (folder / "rebase-apply").is_dir():
        return "am" if (folder / "rebase-apply/applying").exists() else "rebase"
    return None


def staged(root: Path, paths: Sequence[str]) -> dict[str, File]:
    """Those of these files that git's index has otherwise than HEAD, as it has them."""
    options = ("--cached", "--name-only", "-z", "--relative", "--diff-filter=AM")
    with git.in_background(root, "diff-index", *options, "HEAD", "--", *paths) as listing:
        names = os.fsdecode(listing()).split("\0")
    files = {}
    for path in filter(None, names):
        files[path] = File(git.run(root, "cat-file", "--filters", f":./{path}"))
    return files


@contextmanager
def snapshot_meanwhile(
    root: Path, is_needed: bool = True
) -> Iterator[Callable[[], dict[str, File | None] | None]]:
    """git walks the tree while the caller plans. An untracked folder is one entry, ending in a slash.

    Applying needs no git, so a repository that git refuses gives an empty snapshot.
    """
    repository = git.find_repository(root)
    if not (is_needed and repository):
        yield lambda: {} if is_needed else None
        return
    with git.in_background(root, *_status_arguments("normal")) as listing:
        yield lambda: {
            path: read_file(root / path) if is_tracked else None
            for path, is_tracked in _parsed(listing(), repository.prefix).items()
        }


def snapshot(root: Path) -> dict[str, File | None]:
    with snapshot_meanwhile(root) as result:
        return result() or {}


def committed(root: Path, commit: str, path: str) -> File | None:
    """A file of a commit, as git would check it out."""
    listing = git.run(root, "ls-tree", "-z", commit, "--", path).split()
    if not listing or listing[1] != b"blob":
        return None
    return File(git.run(root, "cat-file", "--filters", f"{commit}:./{path}"), int(listing[0], 8))
