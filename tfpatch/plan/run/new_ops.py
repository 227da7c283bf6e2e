"""Which ops the sets define, and which of those cannot be added to a wheel."""

from collections.abc import Collection
from dataclasses import dataclass

from packaging.version import Version

from tfpatch.ground.system.errors import Refused, did_you_mean
from tfpatch.model.layout import cpp, naming
from tfpatch.model.sets.model import Op
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.run.reasons import Cause, Reason

_FIRST_MAJOR_WITH_NAMESPACES = 2


@dataclass(frozen=True, kw_only=True)
class OpsOfSets:
    """The sets' ops. One may be both defined and absent."""

    definitions: dict[str, str]  # each op, with its file
    absent: dict[str, Reason]


def find(planned: PlannedChanges, stock_ops: Collection[str], *, version: str) -> OpsOfSets:
    """Find the sets' ops. Refuse a manifest's op that nothing registers, as after a misspelling."""
    ops = OpsOfSets(definitions=dict(planned.new_ops), absent={})
    for op in ops.definitions:
        if op in stock_ops:
            # The library would load, and TensorFlow would silently keep its own version.
            ops.absent[op] = Reason(Cause.OP_IS_IN_WHEEL, op=op)
        elif naming.has_namespace(op) and Version(version).major < _FIRST_MAJOR_WITH_NAMESPACES:
            ops.absent[op] = Reason(Cause.OP_HAS_NAMESPACE, op=op)

    # A diff can put an op's definition into an existing file, where we do not see it.
    may_be_defined_unseen = not all(change.is_whole for change in planned.changed)
    for outline in planned.sets:
        for entry in outline.ops:
            if entry.definition and entry.definition not in planned.added:
                cause = Cause.OP_IS_IN_UNREAD_FILE
                ops.absent[entry.name] = Reason(cause, op=entry.name, path=entry.definition)
            elif entry.definition and entry.name not in ops.definitions:
                # A macro from a header may register it.
                ops.definitions[entry.name] = entry.definition
            elif not may_be_defined_unseen:
                _require_mention(entry, planned, ops)

    if may_be_defined_unseen:
        for op in _ops_with_new_kernels(planned):
            if op not in ops.definitions and op not in stock_ops:
                ops.absent.setdefault(op, Reason(Cause.OP_HAS_NO_DEFINITION, op=op))
    return ops


def _require_mention(entry: Op, planned: PlannedChanges, ops: OpsOfSets) -> None:
    for path in planned.added_sources:
        if cpp.mentions(planned.added[path].data, entry.name):
            return
    guess = did_you_mean(entry.name, ops.definitions)
    raise Refused(f"no file below files/ registers the op {entry.name}{guess}")


def _ops_with_new_kernels(planned: PlannedChanges) -> list[str]:
    ops = []
    for path in planned.added_sources:
        for kernel in cpp.code(planned.added[path].data).kernels:
            ops.append(kernel.op)
    return ops
