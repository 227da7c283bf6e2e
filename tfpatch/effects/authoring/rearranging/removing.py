"""Taking entries out of a set: the patches that the user names, or those for other releases."""

from collections.abc import Sequence

from packaging.specifiers import SpecifierSet

from tfpatch.effects.authoring import ranges
from tfpatch.effects.authoring.rearranging.result import Rearranged, Rearrangement
from tfpatch.effects.authoring.set_files import SetFiles
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.sets import overlaps, patch_names
from tfpatch.model.sets.model import Entry, NewFile, Patch, PatchSet


def drop(patch_set: PatchSet, names: Sequence[str]) -> Rearranged:
    """Take the named patches, with all their variants, out of the manifest. Their files stay."""
    patches_by_index = {}
    for name in names:
        for patch in patch_names.matching(patch_set, name):
            patches_by_index[patch.index] = patch

    files = SetFiles(patch_set.contents, patch_set.names)
    for index in sorted(patches_by_index, reverse=True):
        files.remove_entry("patch", index)

    dropped = [patches_by_index[index] for index in sorted(patches_by_index)]
    return Rearranged(
        patch_set=files.as_set(patch_set.source),
        entries=[(patch, Rearrangement.DROPPED) for patch in dropped],
        notes=[f"the file {patch.source} stays in the set's folder" for patch in dropped],
    )


def prune(patch_set: PatchSet, releases: SpecifierSet) -> Rearranged:
    """Narrow the set to these releases, and delete the entries that are for none of them."""
    if not overlaps.overlap(patch_set.tensorflow, releases):
        raise BadInput(
            f"{patch_set.name} is for TensorFlow {patch_set.tensorflow or 'of any release'}, "
            f"and so for nothing in {releases}"
        )
    served = ranges.narrowed(patch_set.tensorflow, releases)
    files = SetFiles(patch_set.contents, patch_set.names)
    if SpecifierSet(served) != patch_set.tensorflow:
        files.set_range(served)

    def is_needed(entry: Entry) -> bool:
        return overlaps.overlap(entry.tensorflow, SpecifierSet(served))

    for kind, entries in _listed_entries(patch_set).items():
        # Going backwards, a removal never shifts the index of one that is still to come.
        remaining = list(entries)
        for index in reversed(range(len(entries))):
            if not is_needed(entries[index]):
                heir = _next_variant(patch_set, remaining, index)
                files.remove_entry(kind, index, comments_to=heir)
                del remaining[index]

    pruned = [entry for entry in patch_set.entries if not is_needed(entry)]
    needed = [entry for entry in patch_set.entries if is_needed(entry)]
    for source in _sources(pruned) - _sources(needed):
        del files.files[source]
    return Rearranged(
        patch_set=files.as_set(patch_set.source),
        entries=[(entry, Rearrangement.PRUNED) for entry in pruned],
    )


def _listed_entries(patch_set: PatchSet) -> dict[str, Sequence[Entry]]:
    """Return the entries that the manifest names, by the name of their tables."""
    return {
        "file": [file for file in patch_set.files if file.is_listed],
        "patch": patch_set.patches,
        "op": patch_set.ops,
        "xla_kernel": patch_set.xla_kernels,
        "edit": patch_set.edits,
    }


def _next_variant(patch_set: PatchSet, entries: Sequence[Entry], index: int) -> int | None:
    """Find the variant that takes over from a patch. It inherits the patch's comments."""
    patch = entries[index]
    if not isinstance(patch, Patch):
        return None
    variants = patch_names.variants_of(patch_set, patch)
    for neighbour in (index + 1, index - 1):
        if 0 <= neighbour < len(entries) and entries[neighbour] in variants:
            return neighbour
    return None


def _sources(entries: Sequence[Entry]) -> set[str]:
    return {entry.source for entry in entries if isinstance(entry, NewFile | Patch)}
