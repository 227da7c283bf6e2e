"""Writing a set's files to its folder, so that a failure leaves no half-written file."""

import os
import shutil
import stat
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tfpatch.effects.checkout.journal import FolderChanges
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.tree.folder import read_file


def is_free(folder: Path) -> bool:
    """Tell whether `folder` is absent or empty."""
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def require_free(folder: Path, *, hint: str = "") -> None:
    """Raise unless `folder` is absent or empty."""
    if not is_free(folder):
        raise BadInput(f"{folder} exists and is not an empty folder", hint=hint)


def create(folder: Path, files: Mapping[str, File]) -> None:
    """Make a new folder with these files. It appears whole or not at all."""
    require_free(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".tfpatch-", dir=folder.parent))
    try:
        update(staging, old={}, new=files)
        staging.chmod(0o755)  # mkdtemp made it private
        os.replace(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def update(folder: Path, old: Mapping[str, File], new: Mapping[str, File]) -> list[str]:
    """Change a folder's files from `old` to `new`, and return the paths that changed.

    This is for when there is no checkout, and so no journal. All files are written under
    temporary names first, and then renamed.
    """
    written = [path for path in differing_paths(old, new) if path in new]
    # The manifest goes last, so that it never names a file that is not there yet.
    if MANIFEST in written:
        written.remove(MANIFEST)
        written.append(MANIFEST)

    target_by_staged: dict[Path, Path] = {}
    try:
        for number, path in enumerate(written):
            target = (folder / path).resolve()
            staged = target.with_name(f".#tfpatch-{number}")
            target_by_staged[staged] = target
            _write(staged, _with_permissions_of(read_file(target), new[path]))
        for staged, target in target_by_staged.items():
            os.replace(staged, target)
    finally:
        for staged in target_by_staged:
            staged.unlink(missing_ok=True)

    removed = sorted(old.keys() - new.keys())
    for path in removed:
        (folder / path).unlink()
    return written + removed


def as_changes(folder: Path, old: Mapping[str, File], new: Mapping[str, File]) -> FolderChanges:
    """Describe the step from `old` to `new`, for a checkout's journal to carry out."""
    folder = folder.resolve()
    # The journal needs a folder that exists, and a new set's does not yet.
    root = folder
    while not root.is_dir():
        root = root.parent

    changes = []
    for path in differing_paths(old, new):
        place = folder / path
        present = read_file(place.resolve())
        if present != old.get(path):
            raise Refused(
                f"{place} was edited while tfpatch ran; nothing was changed", hint="Run it again."
            )
        # If the path is a link, a write goes to the linked file, but a removal takes the link.
        if path in new:
            target = place.resolve()
            after = _with_permissions_of(present, new[path])
        else:
            target = place.parent.resolve() / place.name
            after = None
        if not target.is_relative_to(folder):
            raise BadInput(f"{place} leads out of the set")
        path_from_root = target.relative_to(root).as_posix()
        changes.append(Change(path_from_root, read_file(target), after))
    return FolderChanges(root, changes)


def differing_paths(old: Mapping[str, File], new: Mapping[str, File]) -> list[str]:
    """Return the paths that are added, removed or changed, sorted."""
    all_paths = sorted(old.keys() | new.keys())
    return [path for path in all_paths if old.get(path) != new.get(path)]


def _with_permissions_of(present: File | None, file: File) -> File:
    """Give a file the exact permissions of the one that it replaces, unless its mode changes."""
    if present and present.mode == file.mode:
        return replace(file, permissions=present.permissions)
    return file


def _write(path: Path, file: File) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(file.data)
    path.chmod(file.permissions or stat.S_IMODE(file.mode))
