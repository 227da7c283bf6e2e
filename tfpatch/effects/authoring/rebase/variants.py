"""Writing a port into a set: the old release keeps its entries, and the new one gets variants."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from tfpatch.effects.authoring import ranges
from tfpatch.effects.authoring.ranges import Reach
from tfpatch.effects.authoring.rebase.entry_outcome import EntryOutcome, EntryResult, Portable
from tfpatch.effects.authoring.rebase.porter import kind_of
from tfpatch.effects.authoring.set_files import SetFiles
from tfpatch.ground.system.files import File
from tfpatch.model.layout import versions
from tfpatch.model.sets import bare
from tfpatch.model.sets.model import NewFile, Patch, PatchSet

_LAST = -1
_LONGEST_FOLDER_NAME = 12  # enough of a commit's id


@dataclass(frozen=True, kw_only=True)
class Port:
    """The two ends of a rebase, each as a release and as a revision."""

    origin: Version
    onto: Version
    origin_name: str
    onto_name: str
    onto_is_tagged: bool


def with_variants(
    patch_set: PatchSet, outcomes: Sequence[EntryOutcome], *, port: Port, reach: Reach
) -> PatchSet:
    """Return the set with the ranges and variants that the outcomes call for.

    No new range goes beyond `reach`.
    """
    writer = _Writer(patch_set, port=port, reach=reach)
    # Going backwards, a new entry never shifts the index of one that is still to come.
    for outcome in reversed(outcomes):
        if isinstance(outcome.entry, Portable):
            writer.record(outcome.entry, outcome)
    return writer.finish()


class _Writer:
    """Edits a copy of the set's manifest, one outcome at a time."""

    def __init__(self, patch_set: PatchSet, *, port: Port, reach: Reach) -> None:
        self._patch_set = patch_set
        self._port = port
        self._reach = reach
        self._files = SetFiles(patch_set.contents, patch_set.names)
        # Patches that stand in for a file or an edit. They go after all other patches.
        self._late_patches: list[dict[str, str]] = []
        if port.onto not in patch_set.tensorflow:
            self._files.document["tensorflow"] = ranges.widened(patch_set.tensorflow, port.onto)

    def finish(self) -> PatchSet:
        for values in reversed(self._late_patches):
            self._files.add_entry("patch", values)
        return self._files.as_set(self._patch_set.source)

    def record(self, entry: Portable, outcome: EntryOutcome) -> None:
        """Change one entry's range, and add its variant if it needs one."""
        needs_no_variant = outcome.result in (EntryResult.FITS, EntryResult.UPSTREAM)
        if _is_unlisted(entry) and needs_no_variant:
            return

        onto = self._port.onto
        origin = outcome.origin or self._port.origin
        kind = kind_of(entry).value
        index = self._index_in_manifest(entry, origin)
        table = self._files.entry(kind, index)
        # The origin is now known to be a base of the patch, which helps every later `apply`.
        if isinstance(entry, Patch) and not entry.base and entry.serves(self._port.origin):
            table["base"] = self._port.origin_name

        if outcome.result is EntryResult.FITS:
            if not entry.serves(onto):
                table["tensorflow"] = ranges.widened(entry.tensorflow, onto)
            return
        if self._keeps_its_range(outcome, origin):
            return

        old_values = table.unwrap()
        if origin == onto:
            # No range can tell two commits of one release apart, so the variant replaces the entry.
            new_range = str(entry.tensorflow)
        else:
            split = ranges.split(entry.tensorflow, origin, onto, self._reach_of(outcome, origin))
            table["tensorflow"] = split.old
            new_range = split.new

        if outcome.edit:
            values = {**old_values, **outcome.edit, "tensorflow": new_range}
            self._files.add_entry("edit", values, after=entry.index)
        elif outcome.result is EntryResult.MERGED:
            folder = ranges.short_name(onto, beside=origin)
            if onto == versions.OTHER_PROJECT:
                folder = bare.safe_name(self._port.onto_name)[:_LONGEST_FOLDER_NAME]
            self._add_patch(entry, outcome.diff, folder=folder, releases=new_range)

        if origin == onto:
            is_merged_patch = isinstance(entry, Patch) and outcome.result is EntryResult.MERGED
            variant_index = index + 1 if outcome.edit or is_merged_patch else None
            self._files.remove_entry(kind, index, comments_to=variant_index)

    def _keeps_its_range(self, outcome: EntryOutcome, origin: Version) -> bool:
        """Tell whether an entry that is upstream should stay, and be found upstream at each apply.

        Many commits share one version. That one of them has the change says nothing of the others.
        """
        if outcome.result is not EntryResult.UPSTREAM or not outcome.fits_as_written:
            return False
        speaks_for_one_commit = self._reach is Reach.RELEASE and not self._port.onto_is_tagged
        return origin == self._port.onto or speaks_for_one_commit

    def _reach_of(self, outcome: EntryOutcome, origin: Version) -> Reach:
        """Decide for how many releases one entry's outcome can be trusted."""
        onto = self._port.onto
        # Later releases descend from X.Y.0, so they have whatever it has.
        if onto.micro == 0 and origin < onto:
            return self._reach
        # They do not descend from a patch release, and older releases descend from neither.
        if outcome.result is EntryResult.UPSTREAM or outcome.relies_on_upstream:
            return Reach.RELEASE
        if outcome.is_dropped:
            return min(self._reach, Reach.MINOR)
        return self._reach

    def _index_in_manifest(self, entry: Portable, origin: Version) -> int:
        """Return the index of an entry's table. An unlisted file is first given a table."""
        if not isinstance(entry, NewFile):
            return entry.index
        if not _is_unlisted(entry):
            # Among a set's files, the unlisted ones come first.
            unlisted_files = [file for file in self._patch_set.files if _is_unlisted(file)]
            return entry.index - len(unlisted_files)

        # All of `files/` goes to every release, so a file that gets a range must move out.
        folder = ranges.short_name(origin, beside=self._port.onto)
        source = self._files.free_name(f"{folder}/{entry.file}")
        self._files.files[source] = self._files.files.pop(entry.source)
        self._files.add_entry("file", {"source": source, "file": entry.file})
        return _LAST

    def _add_patch(self, entry: Portable, diff: bytes, *, folder: str, releases: str) -> None:
        """Add the patch that serves the new release in an entry's place."""
        if isinstance(entry, Patch):
            name = posixpath.basename(entry.source)
            if f"{folder}/{name}" in self._files.files:
                # Another patch has that name. A variant is known by its file name, so keep it.
                name = entry.source.removeprefix(f"{folder}/")
        else:
            name = f"{posixpath.basename(entry.file)}.patch"
        source = self._files.free_name(f"{folder}/{name}")
        self._files.files[source] = File(diff)

        values = {"source": source, "base": self._port.onto_name, "tensorflow": releases}
        if entry.when:
            values["when"] = entry.when.text
        if isinstance(entry, Patch):
            self._files.add_entry("patch", values, after=entry.index)
        else:
            self._late_patches.append(values)


def _is_unlisted(entry: Portable) -> bool:
    """Tell whether an entry is a file of the `files/` folder, which the manifest does not name."""
    return isinstance(entry, NewFile) and not entry.is_listed
