"""What a set must be like for a tree that is not TensorFlow's."""

from collections.abc import Iterator, Sequence

from tfpatch.ground.system.errors import BadInput, Misfit
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.signs import MARKER
from tfpatch.model.tree.view import Tree, parents
from tfpatch.plan.planning import patch_paths

NOT_TENSORFLOW = f"this is not a TensorFlow tree: it has no {MARKER}"


def require_plain(patch_set: PatchSet) -> None:
    """Refuse a set that has ops or ranges of releases, which mean nothing in another project."""
    needs = []
    if patch_set.tensorflow:
        needs.append(f"{patch_set.name} is for TensorFlow {patch_set.tensorflow}")
    for entry in (*patch_set.ops, *patch_set.xla_kernels):
        needs.append(f"{patch_set.name}: {entry.origin} needs TensorFlow's wiring")
    for entry in (*patch_set.files, *patch_set.patches, *patch_set.edits):
        if entry.tensorflow:
            needs.append(f"{patch_set.name}: {entry.origin} is for TensorFlow {entry.tensorflow}")
    if needs:
        raise BadInput(NOT_TENSORFLOW, problems=needs, hint="Name TensorFlow's with --tree.")


def require_sign_of_belonging(sets: Sequence[PatchSet], tree: Tree) -> None:
    """Refuse a tree that is not TensorFlow's, and has no file or folder that the sets name.

    New files fit any tree, so their fit does not show that this is the one that was meant.
    """
    if tree.read(MARKER):
        return
    for patch_set in sets:
        require_plain(patch_set)
    for patch_set in sets:
        if any(_is_known(path, tree) for path in _paths_named_by(patch_set, tree)):
            return
    raise BadInput(
        f"{NOT_TENSORFLOW}, and none of the files and folders that the sets name",
        hint="Name the right tree with --tree. If this is it, `apply` takes --no-check.",
    )


def _is_known(path: str, tree: Tree) -> bool:
    if tree.read(path):
        return True
    return any(folder and tree.entries(folder) for folder in parents(path))


def _paths_named_by(patch_set: PatchSet, tree: Tree) -> Iterator[str]:
    yield from (new_file.file for new_file in patch_set.files)
    yield from (edit.file for edit in patch_set.edits)
    for patch in patch_set.patches:
        for diff in patch.diffs:
            try:
                resolved_diffs = patch_paths.resolve(diff, patch.strip, tree=tree, base=None)
            except Misfit:
                continue
            for _, old_path, new_path in resolved_diffs:
                yield old_path or new_path or ""
