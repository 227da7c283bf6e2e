"""The sets' changes as two trees show them. Every changed file is known whole."""

from collections.abc import Iterable

from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.run.planned_changes import (
    AddedFile,
    ChangedFile,
    Passage,
    PlannedChanges,
    SetOutline,
)

# A tree does not show where one set's edits end, and the user's own belong to none. So all count
# as those of one set, and any test may depend on any change.
ALL_SETS = "the applied sets"


def plan(
    *,
    base: Tree,
    tree: Tree,
    paths: Iterable[str],
    named_tests: Iterable[str] = (),
    requirements: Iterable[str] = (),
) -> PlannedChanges:
    """Compare these paths in `base`, which is TensorFlow without the sets, and in `tree`."""
    added = {}
    changed = []
    for path in sorted(paths):
        old_file = base.read(path)
        new_file = tree.read(path)
        if old_file:
            passage = Passage(before=old_file.data, after=contents(tree, path))
            changed.append(ChangedFile.of_passage(path, passage, set_name=ALL_SETS, is_whole=True))
        elif new_file:
            added[path] = AddedFile(data=new_file.data, set_name=ALL_SETS, mode=new_file.mode)

    outline = SetOutline(
        name=ALL_SETS, named_tests=tuple(named_tests), requirements=tuple(requirements)
    )
    return PlannedChanges(
        sets=(outline,),
        base=base,
        tree=tree,
        added=added,
        changed=tuple(changed),
    )
