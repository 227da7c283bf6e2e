"""Finding a repository, and the objects that names stand for in it."""

import os
from pathlib import Path

from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.system.git.process import GitFailed, line


@frozen
class Repository:
    """A work tree, as seen from one folder in it."""

    top: Path
    git_dir: Path
    prefix: str  # from the top to that folder: "" or "sub/folder/"


def find_repository(folder: Path) -> Repository | None:
    """Return the work tree around a folder, if there is one.

    This reads `.git` itself, so it works without git and costs no process.
    """
    for top in (folder, *folder.parents):
        git_dir = top / ".git"
        if git_dir.is_file():  # in a linked worktree or a submodule, it names the real folder
            pointer = os.fsdecode(git_dir.read_bytes())
            git_dir = top / pointer.removeprefix("gitdir:").strip()
        if not (git_dir / "HEAD").is_file():
            continue
        prefix = ""
        if top != folder:
            prefix = f"{folder.relative_to(top).as_posix()}/"
        return Repository(top=top, git_dir=git_dir.resolve(), prefix=prefix)
    return None


def resolve(folder: Path, name: str) -> str | None:
    """Return the id of the object with this name, or None if there is none."""
    try:
        return line(folder, "rev-parse", "--quiet", "--verify", "--end-of-options", name)
    except GitFailed as error:
        if error.problems:  # git fails in silence only over an unknown name
            raise
        return None


def resolve_commit(folder: Path, revision: str) -> str | None:
    """Return the id of a revision's commit, or None if the repository has no such revision."""
    return resolve(folder, f"{revision}^{{commit}}")


def resolve_tree(folder: Path, revision: str) -> str | None:
    """Return the id of a revision's top tree, or None if the repository has no such revision."""
    return resolve(folder, f"{revision}^{{tree}}")
