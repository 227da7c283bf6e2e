"""Finding the patch of a set that a user names, and the variants of a patch."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from tfpatch.ground.system.errors import BadInput, did_you_mean
from tfpatch.model.sets import overlaps
from tfpatch.model.sets.model import Patch, PatchSet


def matching(patch_set: PatchSet, name: str) -> list[Patch]:
    """Return the one patch that a name stands for, with its variants, in the set's order.

    The name is a patch's path in the set, or else its file name with or without the extension, or
    else the start of a file name, such as `0015`.
    """
    found = with_whole_name(patch_set, name)
    if not found:
        found = [patch for patch in patch_set.patches if PurePosixPath(patch.source).stem == name]
    if not found and name:
        found = [patch for patch in patch_set.patches if _file_name(patch).startswith(name)]
    if not found:
        raise BadInput(
            f"{patch_set.name} has no patch {name!r}"
            + did_you_mean(name, map(_file_name, patch_set.patches)),
            hint="`tfpatch list SET` shows its patches.",
        )

    meant = at_path(patch_set, found[0].source)
    if any(patch not in meant for patch in found):
        raise BadInput(
            f"several patches of {patch_set.name} match {name!r}",
            problems=dict.fromkeys(patch.source for patch in found),
        )
    return meant


def with_whole_name(patch_set: PatchSet, name: str) -> list[Patch]:
    """Return the patch at this path, or else all with this file name. `.patch` may be left off."""
    spellings = (name, f"{name}.patch")
    for spelling in spellings:
        if found := at_path(patch_set, spelling):
            return found
    return [patch for patch in patch_set.patches if _file_name(patch) in spellings]


def at_path(patch_set: PatchSet, source: str) -> list[Patch]:
    """Return each entry of this file, and their variants, in the set's order."""
    found = []
    for family in families(patch_set):
        if any(patch.source == source for patch in family):
            found += family
    return sorted(found, key=lambda patch: patch.index)


def stops_at(patch_set: PatchSet, source: str | None) -> bool:
    """Tell whether the set is to be planned up to this patch. None stands for its very end."""
    if not patch_set.until or source == patch_set.until:
        return source == patch_set.until
    # No release has two variants of a patch, so this one stands in for the one that was named.
    return any(patch.source == source for patch in at_path(patch_set, patch_set.until))


def variants_of(patch_set: PatchSet, patch: Patch) -> list[Patch]:
    """Return all versions of a patch, itself among them."""
    return next(family for family in families(patch_set) if patch in family)


def families(patch_set: PatchSet) -> list[list[Patch]]:
    """Group the entries that are versions of one patch.

    Those have one file name and one condition, as `rebase` writes them, and no release in common.
    """
    groups: list[list[Patch]] = []
    for patch in patch_set.patches:
        for group in reversed(groups):
            if _is_variant(patch, of=group):
                group.append(patch)
                break
        else:
            groups.append([patch])
    return groups


def _is_variant(patch: Patch, *, of: Sequence[Patch]) -> bool:
    for other in of:
        if _file_name(patch) != _file_name(other) or patch.when != other.when:
            return False
        if overlaps.overlap(patch.tensorflow, other.tensorflow):
            return False
    return True


def _file_name(patch: Patch) -> str:
    return patch.source.rpartition("/")[2]
