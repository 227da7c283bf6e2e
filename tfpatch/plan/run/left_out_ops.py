"""Keeping a run from testing an op that its condition leaves out.

A run finds ops in the files that a set adds, and `files/` is added whatever the conditions say.
"""

from collections.abc import Sequence

from tfpatch.ground.system.errors import Refused
from tfpatch.model.layout import cpp
from tfpatch.model.ops import roles
from tfpatch.model.sets.model import NewFile, Op, PatchSet, XlaKernel


def refuse_their_sources(sets: Sequence[PatchSet]) -> None:
    """Refuse a set that leaves out an op or an XLA kernel, and yet adds the code for it."""
    for patch_set in sets:
        entries: list[Op | XlaKernel] = [*patch_set.ops, *patch_set.xla_kernels]
        # Two entries for one op may be alternatives.
        selected = {entry.origin for entry in entries if entry.is_selected}
        for entry in entries:
            if entry.origin in selected:
                continue
            for file in patch_set.files:
                if file.is_selected and _registers(file, entry):
                    raise Refused(
                        f"{patch_set.name}: {entry.origin} is for `{entry.when}` and is left out, "
                        f"but {file.source} would still be built",
                        hint="Select it with --with, or add its files as [[file]] entries "
                        "with the same `when`.",
                    )


def _registers(file: NewFile, entry: Op | XlaKernel) -> bool:
    if not roles.is_cpp(file.file):
        return False
    data = file.contents.data
    if isinstance(entry, Op):
        return entry.name in cpp.op_definitions(data)
    return b"REGISTER_XLA_OP" in data and cpp.mentions(data, entry.op)
