"""Watching sets and a tree for saves.

Contents decide whether anything has changed. The file system's events only say when to look, and
the contents are also compared every so often without one. So no save is missed or counts twice.
"""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

from tfpatch.actions import tree_changes, wheels
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.tree_choice import TreePlace
from tfpatch.actions.wheels import SetsToCompile
from tfpatch.ground.system.errors import BadInput, Refused, TfpatchError
from tfpatch.model.layout import places
from tfpatch.model.ops import roles
from tfpatch.model.sets import locations
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.folder import read_file

_STDOUT = 1
_STDERR = 2
# An editor's save is several events. They count as one once they pause, or have gone on too long.
_PAUSE_MILLISECONDS = 10
_LONGEST_SAVE_MILLISECONDS = 200
_MILLISECONDS_BETWEEN_LOOKS = 500
# A look at a real checkout takes a fifth of a second. With no event, the watch rests for this
# many times as long as its last look took.
_REST_PER_LOOK = 10

# The sets as they are now, and a value that differs whenever a run's result could.
_Look = tuple[SetsToCompile, object]


def versions_of(
    choice: SetChoice, first_sets: SetsToCompile, *, report_file: Path | None
) -> Iterator[SetsToCompile | TfpatchError]:
    """Yield the sets now, and again whenever they differ. If they cannot be read, yield why."""
    return _versions(lambda: _look_at_sets(choice, report_file), _folders_of(first_sets))


def versions_on_tree(
    choice: SetChoice, first_sets: SetsToCompile, place: TreePlace, *, report_file: Path | None
) -> Iterator[SetsToCompile | TfpatchError]:
    """Do as `versions_of` does, and also yield whenever the tree differs. There may be no sets."""

    def look() -> _Look:
        sets = first_sets
        sets_fingerprint: object = None
        if first_sets.sets:
            sets, sets_fingerprint = _look_at_sets(choice, report_file)
        return sets, (sets_fingerprint, fingerprint_of_tree(place, report_file))

    folders = _folders_of(first_sets)
    if place.rev is None:
        # Not the root, whose bazel-* links lead to hundreds of thousands of outputs.
        for name in places.SOURCE_ROOTS:
            if (place.folder / name).is_dir():
                folders.add(place.folder / name)
    return _versions(look, folders)


def _versions(
    look: Callable[[], _Look], folders: Collection[Path]
) -> Iterator[SetsToCompile | TfpatchError]:
    events = _events_in(folders)
    last_fingerprint: object = None
    while True:
        started = time.monotonic()
        version: SetsToCompile | TfpatchError
        try:
            version, fingerprint = look()
        except (BadInput, Refused) as error:
            version = error
            fingerprint = error.message

        if fingerprint != last_fingerprint:
            last_fingerprint = fingerprint
            yield version
            continue  # a run is long, and there may have been a save meanwhile

        next_look = started + (time.monotonic() - started) * _REST_PER_LOOK
        for is_event in events:
            if is_event or time.monotonic() >= next_look:
                break


def _events_in(folders: Collection[Path]) -> Iterator[bool]:
    """Yield True after each event in the folders, and False after each while without one."""
    # Only a watch needs this library, which is slow to import.
    import watchfiles

    # The system limits how many folders are watched, and a checkout has thousands. Without events,
    # a save is only seen a little later.
    with contextlib.suppress(OSError, RuntimeError):
        if folders:
            for events in watchfiles.watch(
                *folders,
                step=_PAUSE_MILLISECONDS,
                debounce=_LONGEST_SAVE_MILLISECONDS,
                rust_timeout=_MILLISECONDS_BETWEEN_LOOKS,
                yield_on_timeout=True,
            ):
                yield bool(events)
    while True:
        time.sleep(_MILLISECONDS_BETWEEN_LOOKS / 1000)
        yield False


def _folders_of(sets: SetsToCompile) -> set[Path]:
    return {locations.folder_of(patch_set.source) for patch_set in sets.sets}


def _look_at_sets(choice: SetChoice, report_file: Path | None) -> _Look:
    # The notes on the sets were given at the start, and should not recur at every look.
    sets = wheels.read_sets(choice, Reporter())
    return sets, [_inputs_of(patch_set, report_file) for patch_set in sets.sets]


def fingerprint_of_tree(place: TreePlace, report_file: Path | None) -> object:
    """Return a tree's commit, and the contents of each file that differs from it."""
    if place.rev is not None:
        return place.origin().commit

    def is_ignored(path: Path) -> bool:
        return is_own_output(path, report_file)

    origin = tree_changes.origin_of(place.folder)
    if not origin:
        return _stamps_of_code(place.folder)
    edits = tree_changes.uncommitted_edits(place.folder, is_ignored=is_ignored)
    return origin.commit, {path: read_file(place.folder / path) for path in edits}


def _stamps_of_code(root: Path) -> dict[str, tuple[int, int]]:
    """Return the time and the size of each file of code. Without git, reading all is too slow."""
    stamps = {}
    for source_root in places.SOURCE_ROOTS:
        for parent, _, names in os.walk(root / source_root):
            for name in filter(roles.is_code, names):
                path = os.path.join(parent, name)
                with contextlib.suppress(FileNotFoundError):
                    status = os.stat(path)
                    stamps[path] = (status.st_mtime_ns, status.st_size)
    return stamps


def _inputs_of(patch_set: PatchSet, report_file: Path | None) -> object:
    """Return what a run takes from a set. Reports and logs in its folder are not among that."""
    folder = locations.folder_of(patch_set.source)
    tree_files = {}
    for entry in patch_set.files:
        if not is_own_output(folder / entry.source, report_file):
            tree_files[entry.source, entry.file] = entry.contents

    # Code that the manifest does not name may still be included or imported.
    code = {}
    for name, file in patch_set.contents.items():
        if name == MANIFEST or roles.is_cpp(name) or roles.is_python(name):
            code[name] = file
    return replace(patch_set, files=(), contents=code), tree_files


def is_own_output(path: Path, report_file: Path | None) -> bool:
    """Tell whether the file is the report, or is where stdout or stderr goes."""
    outputs: list[Path | int] = [_STDOUT, _STDERR]
    if report_file:
        outputs.append(report_file)
    for output in outputs:
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(output), path.stat()):
                return True
    return False
