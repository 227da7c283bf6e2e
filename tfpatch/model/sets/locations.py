"""Where sets come from. A source is an absolute path, or `bundled:NAME`, which outlives a reinstall."""

import os
from pathlib import Path

from tfpatch.ground.system.errors import BadInput
from tfpatch.model.sets.folder import MANIFEST

_BUNDLED = "bundled:"


def bundled_folder() -> Path:
    package = Path(__file__).resolve().parents[2]
    return package / "patches" if (package / "patches").is_dir() else package.parent / "patches"


def source_of(folder: Path) -> str:
    folder = folder.resolve()
    return _BUNDLED + folder.name if folder.parent == bundled_folder() else str(folder)


def is_bundled(source: str) -> bool:
    return source.startswith(_BUNDLED)


def folder_of(source: str) -> Path:
    return bundled_folder() / source.removeprefix(_BUNDLED) if is_bundled(source) else Path(source)


def set_folders(library: Path) -> list[Path]:
    return sorted(manifest.parent for manifest in library.glob(f"*/{MANIFEST}"))


def choose_library(given: Path | None) -> Path:
    """The folder of named sets."""
    if not given and os.environ.get("TFPATCH_PATCHES"):
        given = Path(os.environ["TFPATCH_PATCHES"])
    if given is None:
        return Path("patches") if set_folders(Path("patches")) else bundled_folder()
    if not given.is_dir():
        raise BadInput(f"{given}, given as the folder of sets, is not a folder")
    if (given / MANIFEST).is_file():
        raise BadInput(
            f"{given} is one set, not a folder of sets", hint="Name it as an argument instead."
        )
    return given
