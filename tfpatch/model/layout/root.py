"""Recognises a TensorFlow tree on disk."""

from pathlib import Path

from tfpatch.ground.system.errors import BadInput

# Every release has it. It is stated here, since `places` is slow to import and this comes first.
MARKER = "tensorflow/tensorflow.bzl"


def find_root(given: Path | None, or_repository: bool = False) -> Path:
    """Return the root of the tree that holds a folder, or that holds the current one.

    With `or_repository`, the root of a git repository will do, even a bare one.
    """
    start = (given or Path.cwd()).resolve()
    if not start.is_dir():
        raise BadInput(f"{given} is not a folder")
    for folder in (start, *start.parents):
        if (folder / MARKER).is_file():
            return folder
        if or_repository and _is_repository(folder):
            return folder
    raise BadInput(
        f"{start} is not in a TensorFlow source tree: no {MARKER} in it or above it",
        hint="Run tfpatch inside a TensorFlow checkout, or name one with --tree or TFPATCH_TREE.",
    )


def _is_repository(folder: Path) -> bool:
    is_bare = (folder / "HEAD").is_file()
    return is_bare or (folder / ".git").exists()
