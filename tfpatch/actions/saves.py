"""Watching sets for saves.

The sets' contents decide whether they have changed. The file system's events only say when to
look, and the contents are also compared twice a second. So no save is missed or counts twice.
"""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tfpatch.actions import wheels
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.wheels import SetsToCompile
from tfpatch.ground.system.errors import BadInput, Refused, TfpatchError
from tfpatch.model.ops import roles
from tfpatch.model.sets import locations
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet

_STDOUT = 1
_STDERR = 2
# An editor's save is several events. They count as one once they pause, or have gone on too long.
_PAUSE_MILLISECONDS = 10
_LONGEST_SAVE_MILLISECONDS = 200
_MILLISECONDS_BETWEEN_LOOKS = 500


def versions_of(
    choice: SetChoice, first_sets: SetsToCompile, *, report_file: Path | None
) -> Iterator[SetsToCompile | TfpatchError]:
    """Yield the sets now, and again whenever they differ. If they cannot be read, yield why."""
    # Only a watch needs this library, which is slow to import.
    import watchfiles

    folders = {locations.folder_of(patch_set.source) for patch_set in first_sets.sets}
    events = watchfiles.watch(
        *folders,
        step=_PAUSE_MILLISECONDS,
        debounce=_LONGEST_SAVE_MILLISECONDS,
        rust_timeout=_MILLISECONDS_BETWEEN_LOOKS,
        yield_on_timeout=True,
    )

    last_fingerprint: object = None
    while True:
        version: SetsToCompile | TfpatchError
        fingerprint: object
        try:
            # The notes on the sets were given at the start, and should not recur at every look.
            version = wheels.read_sets(choice, Reporter())
            fingerprint = [_inputs_of(patch_set, report_file) for patch_set in version.sets]
        except (BadInput, Refused) as error:
            version = error
            fingerprint = error.message

        if fingerprint != last_fingerprint:
            yield version
        last_fingerprint = fingerprint
        next(events)


def _inputs_of(patch_set: PatchSet, report_file: Path | None) -> object:
    """Return what a run takes from a set. Reports and logs in its folder are not among that."""
    folder = locations.folder_of(patch_set.source)
    tree_files = {}
    for entry in patch_set.files:
        if not _is_own_output(folder / entry.source, report_file):
            tree_files[entry.source, entry.file] = entry.contents

    # Code that the manifest does not name may still be included or imported.
    code = {}
    for name, file in patch_set.contents.items():
        if name == MANIFEST or roles.is_cpp(name) or roles.is_python(name):
            code[name] = file
    return replace(patch_set, files=(), contents=code), tree_files


def _is_own_output(path: Path, report_file: Path | None) -> bool:
    """Tell whether the file is the report, or is where stdout or stderr goes."""
    outputs: list[Path | int] = [_STDOUT, _STDERR]
    if report_file:
        outputs.append(report_file)
    for output in outputs:
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(output), path.stat()):
                return True
    return False
