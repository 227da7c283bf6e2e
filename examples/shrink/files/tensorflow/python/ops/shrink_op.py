"""The op Shrink."""

from tensorflow.python.ops import gen_shrink_op
from tensorflow.python.util.tf_export import tf_export


@tf_export("shrink")
def shrink(x, threshold, bias=0.0, name=None):
  """Sets small values to zero, and moves the others towards it.

  Args:
    x: A `Tensor` of type `float16`, `float32` or `float64`.
    threshold: A scalar, not negative. Values no larger in size become zero.
    bias: How far the other values move.
    name: A name for the operation (optional).

  Returns:
    A `Tensor` with the type and shape of `x`.
  """
  return gen_shrink_op.shrink(x=x, threshold=threshold, bias=bias, name=name)
