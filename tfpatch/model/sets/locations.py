"""Where sets are on disk.

A set's source is the text by which a checkout's state remembers that place. It is an absolute path
or, for a set that comes with tfpatch, `bundled:NAME`, which stays true after a reinstall.
"""

import os
from pathlib import Path

from tfpatch.ground.system.errors import BadInput
from tfpatch.model.sets.folder import MANIFEST

LOCAL_LIBRARY = Path("patches")
_BUNDLED = "bundled:"


def bundled_folder() -> Path:
    """Return the folder of the sets that come with tfpatch."""
    package = Path(__file__).resolve().parents[2]
    installed = package / "patches"
    if installed.is_dir():
        return installed
    return package.parent / "patches"  # tfpatch runs from its own repository


def source_of(folder: Path) -> str:
    """Return the source of the set in a folder."""
    folder = folder.resolve()
    if folder.parent == bundled_folder():
        return _BUNDLED + folder.name
    return str(folder)


def is_bundled(source: str) -> bool:
    """Return whether a source is that of a set that comes with tfpatch."""
    return source.startswith(_BUNDLED)


def folder_of(source: str) -> Path:
    """Return the folder that a source stands for or, for a lone patch, its file."""
    if is_bundled(source):
        return bundled_folder() / source.removeprefix(_BUNDLED)
    return Path(source)


def set_folders(library: Path) -> list[Path]:
    """Return the subfolders of a library that hold a set, sorted."""
    return sorted(manifest.parent for manifest in library.glob(f"*/{MANIFEST}"))


def choose_library(given: Path | None) -> Path:
    """Return the folder in which sets are looked up by name.

    That is the given one, else TFPATCH_PATCHES, else ./patches if it has sets, else tfpatch's own.
    """
    if not given and os.environ.get("TFPATCH_PATCHES"):
        given = Path(os.environ["TFPATCH_PATCHES"])
    if given is None:
        return LOCAL_LIBRARY if set_folders(LOCAL_LIBRARY) else bundled_folder()
    if not given.is_dir():
        raise BadInput(f"{given}, given as the folder of sets, is not a folder")
    if (given / MANIFEST).is_file():
        raise BadInput(
            f"{given} is one set, not a folder of sets", hint="Name it as an argument instead."
        )
    return given
