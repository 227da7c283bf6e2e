"""The gradient of Shrink."""

from tensorflow.python.framework import ops
from tensorflow.python.ops import math_ops


@ops.RegisterGradient("Shrink")
def _ShrinkGrad(op, y_grad):
  x, threshold = op.inputs
  is_kept = math_ops.abs(x) > threshold
  return [y_grad * math_ops.cast(is_kept, y_grad.dtype), None]
