"""Checks for a kernel, a gradient, a target or a dep that is given twice."""

from tfpatch.plan.check.twice.gradients import (
    gradients_in_file,
    gradients_of_op,
    native_gradients_in_file,
)
from tfpatch.plan.check.twice.kernels import kernels_in_file, kernels_of_op
from tfpatch.plan.check.twice.targets_and_deps import in_build_file

__all__ = [
    "gradients_in_file",
    "gradients_of_op",
    "in_build_file",
    "kernels_in_file",
    "kernels_of_op",
    "native_gradients_in_file",
]
