"""Recognising a TensorFlow tree."""

from pathlib import Path

from tfpatch.ground.system.errors import BadInput

MARKER = "tensorflow/tensorflow.bzl"


def find_root(given: Path | None, or_repository: bool = False) -> Path:
    """The tree that holds the given folder, or else the current one. `or_repository` admits a bare one."""
    start = (given or Path.cwd()).resolve()
    if not start.is_dir():
        raise BadInput(f"{given} is not a folder")
    for folder in (start, *start.parents):
        if (folder / MARKER).is_file():
            return folder
        if or_repository and ((folder / ".git").exists() or (folder / "HEAD").is_file()):
            return folder
    raise BadInput(
        f"{start} is not in a TensorFlow source tree: no {MARKER} in it or above it",
        hint="Run tfpatch inside a TensorFlow checkout, or name one with --tree or TFPATCH_TREE.",
    )
