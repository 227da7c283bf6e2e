"""A transaction either happens whole or is undone, even if the process dies at any point.

The new state is staged, then the journal written, then every file staged beside its target and renamed
into place. Renaming the staged state commits. So a journal with a staged state beside it means "undo".
"""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from tfpatch.effects.checkout import state, store
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.errors import EnvironmentFault, Refused
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.model.tree.folder import read_file

JOURNAL = "journal.json"
_STAGED_STATE = "state.json.new"


Elsewhere = Sequence[tuple[Path, Sequence[Change]]]  # changes to sets' folders, each below its root


def commit(checkout: Checkout, changes: Sequence[Change], elsewhere: Elsewhere = ()) -> None:
    """`checkout` is the state to record."""
    root, folder = checkout.root, checkout.state_folder
    changes = [checkout.disk.as_on_disk(change) for change in changes]
    try:
        try:
            _begin(folder, changes, elsewhere, state.encode(checkout))
            for top, some in (*elsewhere, (root, changes)):
                _write(top, some)
            os.replace(folder / _STAGED_STATE, folder / state.STATE)
        finally:
            recover(root, folder)
    except OSError as error:
        pending = (folder / JOURNAL).exists() or (folder / _STAGED_STATE).exists()
        raise EnvironmentFault(
            f"cannot write {error.filename or root}: {error.strerror}",
            hint="Mend that; the next tfpatch command then settles the tree."
            if pending
            else "Nothing was changed.",
        ) from error
    if not (checkout.sets or checkout.aside or checkout.rebase):
        (folder / state.STATE).unlink()
        _remove_if_unused(folder)


def recover(root: Path, folder: Path) -> str | None:
    """Settle a transaction that did not end, and say how."""
    outcome = None
    if (folder / JOURNAL).exists():
        outcome = "completed an interrupted command"
        if (folder / _STAGED_STATE).exists():
            with store.reading(folder / JOURNAL) as (document, blobs):
                groups = [{"root": root, "changes": document["changes"]}]
                # A journal that came with a copied or downloaded tree has no say outside that tree.
                groups += (
                    document["elsewhere"] if document["folder_id"] == _identity(folder) else []
                )
                loaded = [
                    (Path(group["root"]), list(map(blobs.load_change, group["changes"])))
                    for group in groups
                ]
            kept = [path for top, changes in loaded for path in _undo(top, changes)]
            outcome = "undid an interrupted command" + (
                f", but not in {', '.join(kept)}, edited since" if kept else ""
            )
        (folder / JOURNAL).unlink()
    if (folder / _STAGED_STATE).exists():
        _staging_path(folder, JOURNAL).unlink(missing_ok=True)
        (folder / _STAGED_STATE).unlink()
        _remove_if_unused(folder)
        return outcome or "an interrupted command had changed nothing"
    return outcome


def _identity(folder: Path) -> str:
    return f"{folder}:{folder.stat().st_ino}"


def _begin(folder: Path, changes: Sequence[Change], elsewhere: Elsewhere, new_state: bytes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / state.PASSED).unlink(missing_ok=True)
    _create(folder / _STAGED_STATE, File(new_state), durable=True)
    if folder.name == state.FOLDER_WITHOUT_GIT:
        (folder / ".gitignore").write_text("*\n")
    journal = store.encode(
        lambda blobs: {
            "changes": list(map(blobs.dump_change, changes)),
            "elsewhere": [
                {"root": str(top), "changes": list(map(blobs.dump_change, some))}
                for top, some in elsewhere
            ],
            "folder_id": _identity(folder),
        }
    )
    _create(_staging_path(folder, JOURNAL), File(journal), durable=True)
    os.replace(_staging_path(folder, JOURNAL), folder / JOURNAL)


def _remove_if_unused(folder: Path) -> None:
    if set(os.listdir(folder)) <= {".gitignore"}:
        (folder / ".gitignore").unlink(missing_ok=True)
        folder.rmdir()


def _write(root: Path, changes: Sequence[Change]) -> None:
    """The contents are staged first, so a full disk stops it before any file changes."""
    staged = {}
    for change in changes:
        if change.after:
            # Its folder may not be there yet, and a file may have to make way for it.
            folder = next(
                f for f in (root / change.path).parents if f.is_dir() and f.resolve() == f
            )
            staged[change.path] = _staging_path(folder, change.path)
            _create(staged[change.path], change.after)
    for change in sorted(changes, key=lambda change: change.after is not None):
        target = root / change.path
        if target.parent.resolve() != target.parent:
            raise Refused(f"{change.path} lies behind a symlink; nothing was changed")
        if read_file(target) != change.before:
            raise Refused(
                f"{change.path} was edited while tfpatch ran; nothing was changed",
                hint="Run it again.",
            )
        if change.after:
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(staged[change.path], target)
        else:
            target.unlink()
            _remove_empty_folders(root, change.path)


def _undo(root: Path, changes: Sequence[Change]) -> list[str]:
    """Returns the files that hold neither version, which are left alone."""
    found = {change.path: read_file(root / change.path) for change in changes}
    for change in changes:
        for folder in Path(change.path).parents:
            if os.path.lexists(staged := _staging_path(root / folder, change.path)):
                staged.unlink()
        _remove_empty_folders(root, change.path)
    _write(root, [Change(c.path, c.after, c.before) for c in changes if found[c.path] == c.after])
    return [
        change.path for change in changes if found[change.path] not in (change.before, change.after)
    ]


def _remove_empty_folders(root: Path, path: str) -> None:
    for folder in (root / parent for parent in Path(path).parents[:-1]):
        if folder.is_dir() and not folder.is_symlink() and not os.listdir(folder):
            folder.rmdir()


def _staging_path(folder: Path, path: str) -> Path:
    return folder / f".tfpatch-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"


def _create(path: Path, file: File, durable: bool = False) -> None:
    if os.path.lexists(path):
        path.unlink()
    if file.mode == SYMLINK:
        os.symlink(file.data, path)
        return
    with open(path, "xb") as stream:
        stream.write(file.data)
        os.fchmod(
            stream.fileno(), file.mode & 0o777 if file.permissions is None else file.permissions
        )
        if durable:
            stream.flush()
            os.fsync(stream.fileno())
