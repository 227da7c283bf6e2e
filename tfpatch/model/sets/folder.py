"""A set's folder as a value. Reading it runs nothing and never leaves the folder."""

import os
import re
from pathlib import Path

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import EXECUTABLE, REGULAR, File

MANIFEST = "patchset.toml"
MOST_BYTES = 256 * 2**20

_LITTER = re.compile(
    r"""
      \.git | \.tfpatch-\w+
    | \..*\.sw. | .*~ | .+\.(orig|rej) | \.\#.* | \#.*\#                    # editors, and patch
    | \.DS_Store | \._.* | __MACOSX | \.AppleDouble | Icon\r               # macOS
    | Thumbs\.db | [Dd]esktop\.ini | .*:Zone\.Identifier                   # Windows
    | \.ipynb_checkpoints | \.virtual_documents                            # Jupyter
    | __pycache__ | \.(pytest|mypy|ruff)_cache | \.venv                    # Python's tools
    """,
    re.VERBOSE,
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")  # a virtual environment can have any name
_OUTPUTS = (
    "compile_commands.json",
    "dist",
)  # of `try` and `package`, when they are run in the set's folder


def read_folder(folder: Path) -> dict[str, File]:
    """Every file by its relative path, without litter, virtual environments or hidden top-level entries."""
    root = folder.resolve()
    contents = {}
    size = 0
    try:
        for parent, folders, names in os.walk(root, onerror=_raise):
            for entries in (folders, names):
                entries[:] = sorted(
                    name for name in entries if not _ignored(name, parent == str(root))
                )
            folders[:] = [name for name in folders if not _is_environment(Path(parent, name))]
            for name in names + [name for name in folders if Path(parent, name).is_symlink()]:
                path = Path(parent, name)
                file = contents[path.relative_to(root).as_posix()] = read_file(
                    path, root, MOST_BYTES - size
                )
                size += len(file.data)
    except OSError as error:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}") from error
    return contents


def read_file(path: Path, root: Path, room: int = MOST_BYTES) -> File:
    if not (path.is_file() and path.resolve().is_relative_to(root)):
        raise BadInput(f"{path} is neither a file nor a link to a file of this set")
    try:
        status = path.stat()
        if status.st_size > room:
            raise BadInput(
                f"with {path}, the set holds more than {MOST_BYTES // 2**20} MB, which is the limit"
            )
        return File(path.read_bytes(), EXECUTABLE if status.st_mode & 0o100 else REGULAR)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error


def is_litter(path: str) -> bool:
    return any(_ignored(name, at_top=False) for name in path.split("/"))


def _is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)


def _ignored(name: str, at_top: bool) -> bool:
    return bool(_LITTER.fullmatch(name)) or (at_top and (name.startswith(".") or name in _OUTPUTS))


def _raise(error: OSError) -> None:
    raise error
