"""Finds the root of a source tree on disk: TensorFlow's, or that of a project which is named."""

import os
from pathlib import Path

from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.tree import signs
from tfpatch.model.tree.signs import BAZEL_WORKSPACE_FILES, PROJECT_FILES

MARKER = signs.MARKER
STATE_FOLDER_WITHOUT_GIT = ".tfpatch"


def find_root(
    given: Path | None, or_repository: bool = False, *, or_new_project: bool = True
) -> Path:
    """Return the root of the tree that holds a folder, or that holds the current one.

    Another project's tree is never guessed. Its very root must be given, or it must have sets.
    A command that names no set has no use for the former, and clears `or_new_project`.
    With `or_repository`, the root of a git repository will do, even a bare one.
    """
    start = (given or Path.cwd()).resolve()
    if not start.is_dir():
        raise BadInput(f"{given} is not a folder")
    folders = (start, *start.parents)
    repository = None
    for folder in folders:
        if (folder / MARKER).is_file():
            return folder
        if or_repository and _is_repository(folder):
            repository = folder
            break

    if with_sets := _nearest_with_sets(folders):
        return with_sets
    tensorflow_below = _tensorflow_below(start) if given else None
    is_new_project = given and _is_root_of_a_project(start) and not tensorflow_below
    if is_new_project and or_new_project:
        return start
    if repository:
        return repository

    hint = (
        "Run tfpatch inside a TensorFlow checkout, or name one with --tree or TFPATCH_TREE. "
        "For another project, name its root."
    )
    if tensorflow_below:
        hint = f"Did you mean {tensorflow_below}?"
    elif is_new_project:
        hint = "It may be another project's root, but no sets are applied to it."
    raise BadInput(
        f"{start} is not in a TensorFlow source tree: no {MARKER} in it or above it", hint=hint
    )


def is_bare_repository(root: Path) -> bool:
    """Tell whether a root that `find_root` gave has revisions only, and no files to write."""
    if (root / MARKER).is_file():
        return False
    # A clone that was made with --no-checkout has nothing but git's folder.
    return (root / "HEAD").is_file() or [path.name for path in root.iterdir()] == [".git"]


def state_folder(root: Path) -> Path:
    """Return the folder for a tree's state. It is in git's own folder, if the tree has one."""
    repository = git.find_repository(root)
    in_the_tree = root / STATE_FOLDER_WITHOUT_GIT
    # A tree that has its state in it keeps it there after `git init`.
    if repository is None or in_the_tree.is_dir():
        return in_the_tree
    if repository.prefix:
        # One repository may hold several trees.
        return repository.git_dir / "tfpatch" / "trees" / repository.prefix
    return repository.git_dir / "tfpatch"


def _is_repository(folder: Path) -> bool:
    is_bare = (folder / "HEAD").is_file()
    return is_bare or (folder / ".git").exists()


def _is_root_of_a_project(folder: Path) -> bool:
    return any((folder / name).exists() for name in (".git", *PROJECT_FILES))


def _tensorflow_below(folder: Path) -> Path | None:
    """Find a TensorFlow tree one level down, unless it is only a workspace's dependency."""
    if any((folder / name).is_file() for name in BAZEL_WORKSPACE_FILES):
        return None
    for child in sorted(folder.iterdir()):
        if os.path.isfile(child / MARKER):  # unlike pathlib, it passes over a closed folder
            return child
    return None


def _nearest_with_sets(folders: tuple[Path, ...]) -> Path | None:
    """Find the tree around a folder that has a state. The search ends with the repository."""
    for folder in folders:
        # That is the saved state, or the journal of a command that was cut short.
        if any(state_folder(folder).glob("*.json")):
            return folder
        if _is_repository(folder):
            break
    return None
