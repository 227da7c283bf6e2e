"""Finding the patch of a set that a user names."""

from pathlib import PurePosixPath

from tfpatch.ground.system.errors import BadInput, did_you_mean
from tfpatch.model.sets.model import Patch, PatchSet


def matching(patch_set: PatchSet, name: str) -> list[Patch]:
    """Return the patches that a name stands for. If there are several, they share a file name.

    The name is a patch's path in the set, its file name with or without the extension, or the
    start of just one file name, such as `0015`.
    """
    by_file_name: dict[str, list[Patch]] = {}
    for patch in patch_set.patches:
        by_file_name.setdefault(PurePosixPath(patch.source).name, []).append(patch)

    whole = [known for known in by_file_name if name in (known, PurePosixPath(known).stem)]
    file_names = whole or [known for known in by_file_name if name and known.startswith(name)]
    if len(file_names) == 1:
        return by_file_name[file_names[0]]
    if at_path := [patch for patch in patch_set.patches if patch.source == name]:
        return at_path
    if file_names:
        raise BadInput(f"several patches of {patch_set.name} match {name!r}", problems=file_names)
    raise BadInput(
        f"{patch_set.name} has no patch {name!r}{did_you_mean(name, by_file_name)}",
        hint="`tfpatch list SET` shows its patches.",
    )


def has_name(patch: Patch, name: str) -> bool:
    """Tell whether this is the patch's whole name. That may lack its folder, and `.patch`."""
    spellings = (patch.source, PurePosixPath(patch.source).name)
    return name in spellings or f"{name}.patch" in spellings


def are_variants(one: Patch, other: Patch) -> bool:
    """Tell whether two entries are versions of one patch. `rebase` gives those one file name."""
    return PurePosixPath(one.source).name == PurePosixPath(other.source).name
