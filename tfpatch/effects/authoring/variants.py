"""A ported set: the old release keeps its entries, and the new one gets variants."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from packaging.version import Version

from tfpatch.effects.authoring import ranges
from tfpatch.effects.authoring.ranges import Reach
from tfpatch.effects.authoring.rebase import KINDS, Outcome, Portable, Result
from tfpatch.effects.authoring.set_files import SetFiles
from tfpatch.ground.system.files import File
from tfpatch.model.sets.model import NewFile, Patch, PatchSet


@dataclass(frozen=True, kw_only=True)
class Port:
    """The two ends of a rebase."""

    origin: Version
    onto: Version
    origin_name: str  # of the revision
    onto_name: str
    onto_is_tagged: bool


def with_variants(
    patch_set: PatchSet, outcomes: Sequence[Outcome], port: Port, reach: Reach
) -> PatchSet:
    """The set, with what each outcome calls for. No new range goes beyond `reach`."""
    writer = _Writer(patch_set, port, reach)
    for outcome in reversed(outcomes):  # so that a new entry moves none that is still to come
        if isinstance(outcome.entry, Portable):
            writer.record(outcome, outcome.entry)
    return writer.finish()


class _Writer:
    def __init__(self, patch_set: PatchSet, port: Port, reach: Reach) -> None:
        self._set = patch_set
        self._port = port
        self._reach = reach
        self._files = SetFiles(patch_set.contents)
        self._late_patches: list[dict[str, str]] = []  # variants of files and edits
        if port.onto not in patch_set.tensorflow:
            self._files.document["tensorflow"] = ranges.widened(patch_set.tensorflow, port.onto)

    def finish(self) -> PatchSet:
        for values in reversed(self._late_patches):
            self._files.add_entry("patch", values)
        return self._files.as_set(self._set.source)

    def record(self, outcome: Outcome, entry: Portable) -> None:
        onto = self._port.onto
        origin = outcome.origin or self._port.origin
        if _is_unlisted(entry) and outcome.result in (Result.FITS, Result.UPSTREAM):
            return
        kind = KINDS[type(entry)]
        index = self._listed_index(entry, origin)
        table = self._files.entry(kind, index)
        if isinstance(entry, Patch) and not entry.base and entry.serves(self._port.origin):
            table["base"] = self._port.origin_name
        if outcome.result is Result.FITS or self._stays(outcome, origin):
            if outcome.result is Result.FITS and not entry.serves(onto):
                table["tensorflow"] = ranges.widened(entry.tensorflow, onto)
            return

        written = table.unwrap()
        if origin == onto:  # no range tells the two apart
            del self._files.document[kind][index]
            new_range, position = str(entry.tensorflow), entry.index - 1
        else:
            reach = self._reach_of(outcome, origin)
            table["tensorflow"], new_range = ranges.split(entry.tensorflow, origin, onto, reach)
            position = entry.index
        if outcome.edit:
            values: dict[str, Any] = {**written, **outcome.edit, "tensorflow": new_range}
            self._files.add_entry("edit", values, position)
        elif outcome.result is Result.MERGED:
            self._add_patch(entry, outcome.diff, ranges.name_of(onto, origin), new_range, position)

    def _stays(self, outcome: Outcome, origin: Version) -> bool:
        """Whether an entry that is upstream keeps its range, and is found upstream at each apply.

        Commits share their version, so one of them shows nothing of the others.
        """
        if outcome.result is not Result.UPSTREAM or not outcome.fits_as_written:
            return False
        is_one_commit = self._reach is Reach.RELEASE and not self._port.onto_is_tagged
        return origin == self._port.onto or is_one_commit

    def _reach_of(self, outcome: Outcome, origin: Version) -> Reach:
        """Later releases descend from X.Y.0, but not from a patch release."""
        onto = self._port.onto
        if onto.micro == 0 and origin < onto:
            return self._reach
        if outcome.result is Result.UPSTREAM or outcome.relies_on_upstream:
            return Reach.RELEASE
        if outcome.is_dropped:
            return min(self._reach, Reach.MINOR)
        return self._reach

    def _listed_index(self, entry: Portable, origin: Version) -> int:
        """The entry's place in the manifest. A file of `files/` is given one, and moves out."""
        if not isinstance(entry, NewFile):
            return entry.index
        if not _is_unlisted(entry):
            return entry.index - sum(map(_is_unlisted, self._set.files))
        source = self._files.free_name(f"{ranges.name_of(origin, self._port.onto)}/{entry.file}")
        self._files.files[source] = self._files.files.pop(entry.source)
        self._files.add_entry("file", {"source": source, "file": entry.file})
        return -1

    def _add_patch(
        self, entry: Portable, diff: bytes, folder: str, releases: str, after: int
    ) -> None:
        name = entry.source if isinstance(entry, Patch) else f"{entry.file}.patch"
        source = self._files.free_name(f"{folder}/{posixpath.basename(name)}")
        self._files.files[source] = File(diff)
        values = {"source": source, "base": self._port.onto_name, "tensorflow": releases}
        if isinstance(entry, Patch):
            self._files.add_entry("patch", values, after)
        else:
            self._late_patches.append(values)


def _is_unlisted(entry: Portable) -> bool:
    return isinstance(entry, NewFile) and entry.origin == "files"
