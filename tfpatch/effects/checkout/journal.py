"""Writing files and state in one transaction. It happens whole or is undone, even if the process
dies at any point.

A transaction has four steps:

1. The new state is staged beside the state file.
2. The journal is written, with each file as it is before and after.
3. Each file is staged beside its target, and then renamed into place.
4. The staged state is renamed into place. This is the moment at which the transaction commits.

So the state's folder shows how far an interrupted transaction got:

    staged state   journal   meaning
    yes            no        no file was touched
    yes            yes       some files may have been written, and must be put back
    no             yes       it has committed, and only the journal is left to remove
"""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.checkout import state_file, stored_json
from tfpatch.effects.checkout.state import Checkout
from tfpatch.effects.checkout.stored_json import Writer
from tfpatch.ground.system.errors import EnvironmentFault, Refused
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.model.layout.root import STATE_FOLDER_WITHOUT_GIT
from tfpatch.model.tree.folder import read_file

FORMAT = 1
JOURNAL = "journal.json"
_STAGED_STATE = "state.json.new"
# Earlier versions of tfpatch kept this beside the state. It would keep the folder from going.
_OBSOLETE_RECORD = "passed.json"


class FolderChanges(NamedTuple):
    """Changes to the files below one folder: the tree, or a set that is rewritten."""

    root: Path
    changes: Sequence[Change]


def commit(
    checkout: Checkout, changes: Sequence[Change], elsewhere: Sequence[FolderChanges] = ()
) -> None:
    """Make the changes in the tree, and save `checkout` as its state, all or nothing.

    The changes `elsewhere`, which are to sets' folders, are part of the same transaction.
    """
    folder = checkout.state_folder
    # Undoing must give back the true bytes of a file that was read with other line ends.
    exact_changes = [checkout.disk.as_on_disk(change) for change in changes]
    in_tree = FolderChanges(checkout.root, exact_changes)
    try:
        _transact(checkout, in_tree=in_tree, elsewhere=elsewhere)
    except OSError as error:
        if (folder / JOURNAL).exists() or (folder / _STAGED_STATE).exists():
            hint = "Mend that; the next tfpatch command then settles the tree."
        else:
            hint = "Nothing was changed."
        path = error.filename or checkout.root
        raise EnvironmentFault(f"cannot write {path}: {error.strerror}", hint=hint) from error

    if not checkout.has_state:
        (folder / state_file.NAME).unlink()
        _remove_if_unused(folder)


def recover(root: Path, folder: Path) -> str | None:
    """Settle a transaction that did not end. Return a message on how, or None if there was none."""
    journal = folder / JOURNAL
    staged_state = folder / _STAGED_STATE
    has_begun = journal.exists()
    is_uncommitted = staged_state.exists()

    if not is_uncommitted:
        if not has_begun:
            return None
        journal.unlink()
        return "completed an interrupted command"

    if has_begun:
        message = _roll_back(root, folder)
        # The journal goes first: without the staged state, it would say "committed".
        journal.unlink()
    else:
        message = "an interrupted command had changed nothing"
    _staging_path(folder, JOURNAL).unlink(missing_ok=True)
    staged_state.unlink()
    _remove_if_unused(folder)
    return message


def _transact(
    checkout: Checkout, *, in_tree: FolderChanges, elsewhere: Sequence[FolderChanges]
) -> None:
    """Take the four steps."""
    folder = checkout.state_folder
    writer = Writer()
    try:
        _stage_state(folder, state_file.encode(checkout, writer))
        _write_journal(folder, writer, in_tree=in_tree, elsewhere=elsewhere)
        for group in (*elsewhere, in_tree):
            _write(group.root, group.changes)
        os.replace(folder / _STAGED_STATE, folder / state_file.NAME)
    finally:
        # Success and failure both end by the code that the next command would run after a crash.
        recover(in_tree.root, folder)


def _stage_state(folder: Path, new_state: bytes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _OBSOLETE_RECORD).unlink(missing_ok=True)
    _create(folder / _STAGED_STATE, File(new_state), durable=True)
    if folder.name == STATE_FOLDER_WITHOUT_GIT:
        (folder / ".gitignore").write_text("*\n")


def _write_journal(
    folder: Path, writer: Writer, *, in_tree: FolderChanges, elsewhere: Sequence[FolderChanges]
) -> None:
    tree_records = writer.dump_changes(in_tree.changes)
    other_records = []
    for group in elsewhere:
        changes = writer.dump_changes(group.changes)
        other_records.append({"root": str(group.root), "changes": changes})
    body = {"changes": tree_records, "elsewhere": other_records, "folder_id": _identity(folder)}
    journal = File(writer.finish(body, format_number=FORMAT))

    # It is staged too, so that no command ever finds half a journal.
    staged = _staging_path(folder, JOURNAL)
    _create(staged, journal, durable=True)
    os.replace(staged, folder / JOURNAL)


def _read_journal(root: Path, folder: Path) -> list[FolderChanges]:
    with stored_json.reading(folder / JOURNAL, newest_format=FORMAT) as (document, reader):
        groups = [FolderChanges(root, reader.load_changes(document["changes"]))]
        # A journal that came with a copied or downloaded tree has no say outside that tree.
        if document["folder_id"] == _identity(folder):
            for record in document["elsewhere"]:
                changes = reader.load_changes(record["changes"])
                groups.append(FolderChanges(Path(record["root"]), changes))
    return groups


def _identity(folder: Path) -> str:
    """Return a name for a folder that no copy of it has."""
    return f"{folder}:{folder.stat().st_ino}"


def _roll_back(root: Path, folder: Path) -> str:
    """Undo all that the journal lists, and return a message that says so."""
    edited_since = []
    for group in _read_journal(root, folder):
        edited_since += _undo(group.root, group.changes)
    if edited_since:
        return f"undid an interrupted command, but not in {', '.join(edited_since)}, edited since"
    return "undid an interrupted command"


def _undo(root: Path, changes: Sequence[Change]) -> list[str]:
    """Put back the files that were written. Return those that hold neither version, which stay."""
    reversals = []
    edited_since = []
    for change in changes:
        on_disk = read_file(root / change.path)
        if on_disk == change.after:
            reversals.append(Change(change.path, change.after, change.before))
        elif on_disk != change.before:
            edited_since.append(change.path)

    for change in changes:
        _remove_staged(root, change.path)
        _remove_empty_folders(root, change.path)
    _write(root, reversals)
    return edited_since


def _write(root: Path, changes: Sequence[Change]) -> None:
    """Make the changes. All contents are staged first, so a full disk stops it before any is."""
    staged = {}
    for change in changes:
        if change.after:
            folder = _nearest_real_folder(root / change.path)
            staged[change.path] = _staging_path(folder, change.path)
            _create(staged[change.path], change.after)

    # Deletions go first, since a file may have to make way for a folder, or a folder for a file.
    for change in changes:
        if not change.after:
            _require_as_planned(root, change)
            (root / change.path).unlink()
            _remove_empty_folders(root, change.path)
    for change in changes:
        if change.after:
            _require_as_planned(root, change)
            target = root / change.path
            if not change.before:
                target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(staged[change.path], target)


def _require_as_planned(root: Path, change: Change) -> None:
    """Refuse to replace a file that is not the one which the change was planned on."""
    target = root / change.path
    if not _is_free_of_symlinks(target.parent):
        raise Refused(f"{change.path} lies behind a symlink; nothing was changed")
    if read_file(target) != change.before:
        raise Refused(
            f"{change.path} was edited while tfpatch ran; nothing was changed",
            hint="Run it again.",
        )


def _nearest_real_folder(target: Path) -> Path:
    """Return the folder in which to stage a file.

    The file's own folder may not be there yet, and a file or a link may still be in its place.
    """
    for folder in target.parents:
        if folder.is_dir() and _is_free_of_symlinks(folder):
            break
    return folder


def _is_free_of_symlinks(folder: Path) -> bool:
    return os.path.realpath(folder) == str(folder)


def _staging_path(folder: Path, path: str) -> Path:
    """Return where a file is staged. The name follows from its path, so recovery can find it."""
    digest = hashlib.sha256(os.fsencode(path)).hexdigest()
    return folder / f".tfpatch-{digest[:16]}"


def _remove_staged(root: Path, path: str) -> None:
    """Remove a file's staged contents, from whichever folder above it has them."""
    for parent in Path(path).parents:
        staged = _staging_path(root / parent, path)
        if os.path.lexists(staged):
            staged.unlink()


def _remove_empty_folders(root: Path, path: str) -> None:
    """Remove those folders above a path that are empty, as git does. The root stays."""
    for parent in Path(path).parents[:-1]:
        folder = root / parent
        if folder.is_dir() and not folder.is_symlink() and not os.listdir(folder):
            folder.rmdir()


def _remove_if_unused(folder: Path) -> None:
    """Remove the state's folder if nothing is kept in it, so that tfpatch leaves no trace."""
    if set(os.listdir(folder)) <= {".gitignore"}:
        (folder / ".gitignore").unlink(missing_ok=True)
        folder.rmdir()


def _create(path: Path, file: File, *, durable: bool = False) -> None:
    """Write a new file or link. One that is `durable` is on the disk when this returns."""
    # What is there may be a link, and must not be written through.
    if os.path.lexists(path):
        path.unlink()
    if file.mode == SYMLINK:
        os.symlink(file.data, path)
        return

    permissions = file.permissions
    if permissions is None:
        permissions = file.mode & 0o777
    with open(path, "xb") as stream:
        stream.write(file.data)
        os.fchmod(stream.fileno(), permissions)
        if durable:
            stream.flush()
            os.fsync(stream.fileno())
