"""Reading a set's folder into memory. That runs nothing, and never leaves the folder."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import EXECUTABLE, REGULAR, File

MANIFEST = "patchset.toml"
_MEGABYTE = 2**20
MOST_BYTES = 256 * _MEGABYTE  # of a whole set, which is kept in memory and in a checkout's state

# What other programs leave in a folder. It is no part of a set, at any depth.
_LITTER = re.compile(
    r"""
      \.git | \.tfpatch-\w+
    | \..*\.sw. | .*~ | .+\.(orig|rej) | \.\#.* | \#.*\#                   # editors, and patch
    | \.DS_Store | \._.* | __MACOSX | \.AppleDouble | Icon\r               # macOS
    | Thumbs\.db | [Dd]esktop\.ini | .*:Zone\.Identifier                   # Windows
    | \.ipynb_checkpoints | \.virtual_documents                            # Jupyter
    | __pycache__ | \.(pytest|mypy|ruff)_cache | \.venv                    # Python's tools
    """,
    re.VERBOSE,
)
# A virtual environment can have any name, so it is known by what it holds.
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# `try` and `package` write these when they are run in the set's folder.
_OWN_OUTPUTS = ("compile_commands.json", "dist")


def read_folder(folder: Path) -> dict[str, File]:
    """Return each file of a set by its relative path.

    Litter, virtual environments and the hidden entries of the top folder are left out.
    """
    root = folder.resolve()
    contents = {}
    room = MOST_BYTES
    try:
        for path in _paths_below(root):
            file = read_file(path, root=root, room=room)
            contents[path.relative_to(root).as_posix()] = file
            room -= len(file.data)
    except OSError as error:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}") from error
    return contents


def _paths_below(root: Path) -> Iterator[Path]:
    """Yield the paths that belong to the set, in an order that is the same on every machine."""
    for parent, subfolders, names in os.walk(root, onerror=_raise):
        at_top = parent == str(root)
        for name in sorted(names):
            if not _is_ignored(name, at_top=at_top):
                yield Path(parent, name)

        to_enter = []
        for name in sorted(subfolders):
            subfolder = Path(parent, name)
            if _is_ignored(name, at_top=at_top) or _is_environment(subfolder):
                continue
            if subfolder.is_symlink() and at_top and name.startswith("bazel-"):
                continue  # Bazel's links to its outputs
            if subfolder.is_symlink():
                yield subfolder  # for `read_file` to refuse; os.walk would skip it in silence
            to_enter.append(name)
        subfolders[:] = to_enter


def read_file(path: Path, root: Path, *, room: int = MOST_BYTES) -> File:
    """Read a file of at most `room` bytes. A link is followed only to a file below `root`."""
    if not (path.is_file() and path.resolve().is_relative_to(root)):
        raise BadInput(f"{path} is neither a file nor a link to a file of this set")
    try:
        status = path.stat()
        if status.st_size > room:
            limit = f"{MOST_BYTES // _MEGABYTE} MB"
            raise BadInput(f"with {path}, the set holds more than {limit}, which is the limit")
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    if status.st_mode & stat.S_IXUSR:
        return File(data, mode=EXECUTABLE)
    return File(data, mode=REGULAR)


def is_litter(path: str) -> bool:
    """Return whether a relative path is, or lies in, something that another program left."""
    return any(_LITTER.fullmatch(name) for name in path.split("/"))


def _is_ignored(name: str, *, at_top: bool) -> bool:
    if at_top and (name.startswith(".") or name in _OWN_OUTPUTS):
        return True
    return is_litter(name)


def _is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)


def _raise(error: OSError) -> NoReturn:
    """Stop the walk at a folder that cannot be read, which it would otherwise skip."""
    raise error
