"""What a change does to the registrations in the files that are swapped in.

A swapped file's kernels win over the wheel's. That would hide two things which a full build shows:
a kernel or an op that the change removes, and one that it registers a second time.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from tfpatch.model.layout import cpp, places
from tfpatch.model.layout.registrations import Registration
from tfpatch.model.ops import roles
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.run.reasons import Cause, Reason


@dataclass(kw_only=True)
class Comparison:
    """What the comparison found."""

    removals: dict[str, Reason] = field(default_factory=dict)  # by file
    duplicates: list[str] = field(default_factory=list)  # each is a problem to report


def compare(planned: PlannedChanges, rebuilt: Collection[str]) -> Comparison:
    """Compare what these files register before and after the change."""
    sources = [path for path in rebuilt if roles.is_cpp_source(path)]
    before = SourceIndex(planned.base)
    after = SourceIndex(planned.tree)
    # A registration may have moved from one of these files to another.
    remaining: set[object] = set()
    for path in sources:
        remaining.update(_registered_in(after, path))

    comparison = Comparison()
    for path in sources:
        for registered, op in _registered_in(before, path).items():
            if registered not in remaining:
                comparison.removals[path] = Reason(Cause.REMOVES_REGISTRATION, op=op)

    # A new file gets no priority, so it would not even tie with a swapped one.
    new_sources = planned.added_sources if sources else []
    for path in [*sources, *new_sources]:
        for added in set(after.registrations(path)) - set(before.registrations(path)):
            other = _other_file_with(added, after, path=path)
            if other:
                comparison.duplicates.append(
                    f"{path}:{added.line}: this kernel of {added.op} is also registered in {other}"
                )
    comparison.duplicates = sorted(set(comparison.duplicates))
    return comparison


def _registered_in(index: SourceIndex, path: str) -> dict[object, str]:
    """Return a key for each thing that a file registers for the CPU or XLA, with its op."""
    registered: dict[object, str] = {}
    for op in cpp.op_definitions(index.read(path)):
        registered[op] = op
    # These two overlap. The first has every op, and the second the types where source shows them.
    for kernel in index.code(path).kernels:
        if kernel.device != "GPU":
            registered[kernel.op, kernel.device] = kernel.op
    for registration in index.registrations(path):
        if registration.device != "GPU":
            registered[registration] = registration.op
    return registered


def _other_file_with(registration: Registration, index: SourceIndex, *, path: str) -> str | None:
    for other in index.kernels(registration.op, places.KERNEL_FOLDERS):
        if other != path and any(map(registration.clashes_with, index.registrations(other))):
            return other
    return None
