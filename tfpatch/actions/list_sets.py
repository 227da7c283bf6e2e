"""Listing the sets that can be named."""

from dataclasses import dataclass
from pathlib import Path

from tfpatch.ground.system.errors import BadInput
from tfpatch.model.sets import library, locations
from tfpatch.model.sets.model import PatchSet


@dataclass(frozen=True, kw_only=True)
class SetListing:
    """What a folder of sets holds."""

    folder: Path
    sets: list[PatchSet]
    unreadable: dict[Path, BadInput]  # by the folder of the set


def list_sets(*, patches: Path | None = None) -> SetListing:
    """Read every set in the folder of named sets. One that is damaged does not hide the others."""
    folder = locations.choose_library(patches)
    sets = []
    unreadable = {}
    for set_folder in locations.set_folders(folder):
        try:
            sets.append(library.load(set_folder))
        except BadInput as error:
            unreadable[set_folder] = error
    return SetListing(folder=folder, sets=sets, unreadable=unreadable)
