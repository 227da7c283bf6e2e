"""What a manifest says of an op's files, in the form that `parts.discover` takes."""

from tfpatch.model.layout import places
from tfpatch.model.ops.parts import Stated
from tfpatch.model.sets.model import Op, WrapperKind, XlaKernel


def stated_by(entry: Op | XlaKernel) -> Stated:
    """Return the files that an `[[op]]` or an `[[xla_kernel]]` names."""
    if isinstance(entry, XlaKernel):
        return Stated(xla_kernels=entry.kernels or None, xla_tests=entry.tests)
    wrappers: list[str] | None = None
    if entry.wrapper is WrapperKind.NONE:
        wrappers = []
    elif entry.wrapper is WrapperKind.USER:
        wrappers = [places.USER_OPS_PY]
    elif entry.module:
        wrappers = [entry.module]
    return Stated(
        definition=entry.definition,
        kernels=entry.kernels,
        wrappers=wrappers,
        gradient=entry.gradient,
        tests=entry.tests,
    )
