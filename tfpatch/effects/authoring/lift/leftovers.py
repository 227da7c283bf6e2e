"""Names whatever else in the source concerns the ops."""

from collections.abc import Sequence

from tfpatch.effects.authoring.lift.result import SEARCHED_FOLDERS, Lifting
from tfpatch.model.layout import places
from tfpatch.model.ops import roles
from tfpatch.model.ops.parts import OpParts


def name(lifting: Lifting, ops: Sequence[OpParts]) -> None:
    """List each file that has an op's name as a string, and of which nothing was said yet."""
    known: set[str] = set()
    for taken in lifting.taken.values():
        known.update([taken.origin, *taken.lenders])
    known.update(left.path for left in lifting.left)
    known.add(places.XLA_ALLOWLIST)  # wiring makes these entries
    known.add(places.GRADIENT_EXCLUSIONS)

    for op in ops:
        for path in _files_that_name(lifting, op.op):
            if path not in known:
                lifting.leave(path, f"it names {op.op}")
        for path, _ in op.definitions[1:]:
            lifting.leave(path, f"it has a second definition of {op.op}")
        if not op.kernels and not op.xla_kernels:
            lifting.leave(op.definitions[0].path, f"no kernel of {op.op} was found in the tree")
        if lifting.target and lifting.target.index.far_definitions(op.op):
            lifting.leave(op.definitions[0].path, f"the target has an op {op.op} already")


def _files_that_name(lifting: Lifting, op: str) -> list[str]:
    index = lifting.source.index
    string = f'"{op}"'
    paths = lifting.source.cpp_files_with(string)
    paths += index.modules_with(string, SEARCHED_FOLDERS)
    paths += index.modules_with(f"'{op}'", SEARCHED_FOLDERS)
    paths += index.holding(SEARCHED_FOLDERS, roles.TABLEGEN_ENDING, string)
    return paths
