"""What differs from git's HEAD."""

import os
from pathlib import Path

from tfpatch import git
from tfpatch.errors import EnvironmentFault
from tfpatch.plan import File
from tfpatch.tree.folder import read_file


def status(root: Path, untracked: str) -> dict[str, bool]:
    """Each path below the root that differs, and whether HEAD has it. `untracked` is git's: normal or all."""
    repository = git.find_repository(root)
    if not repository:
        return {}
    options = ("--porcelain", "-z", "--no-renames", "--ignore-submodules", f"--untracked-files={untracked}")
    rows = os.fsdecode(git.run(root, "--no-optional-locks", "status", *options, "--", ".")).split("\0")
    return {row[3:].removeprefix(repository.prefix): not {"?", "A"} & set(row[:2]) for row in rows if row}


def snapshot(root: Path) -> dict[str, File | None]:
    """An untracked folder is one entry, ending in a slash, however much it holds."""
    try:
        return {path: read_file(root / path) if tracked else None for path, tracked in status(root, "normal").items()}
    except EnvironmentFault:
        return {}  # applying needs no git, so a repository that git refuses is no obstacle


def committed(root: Path, commit: str, path: str) -> File | None:
    """A file of a commit, as git would check it out."""
    listing = git.run(root, "ls-tree", "-z", commit, "--", path).split()
    if not listing or listing[1] != b"blob":
        return None
    return File(git.run(root, "cat-file", "--filters", f"{commit}:./{path}"), int(listing[0], 8))
