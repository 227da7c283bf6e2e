# Copyright 2026 The tfpatch Authors. SPDX-License-Identifier: Apache-2.0
"""An op that returns its input."""

from tensorflow.python.ops import gen_x_do_nothing_op
from tensorflow.python.util.tf_export import tf_export


@tf_export("xx_do_nothing")
def xx_do_nothing(x, name=None):
  """Returns `x`, without copying it.

  Args:
    x: A `Tensor` of type `float32`.
    name: A name for the operation (optional).

  Returns:
    A `Tensor` with the type, shape and values of `x`.
  """
  return gen_x_do_nothing_op.x_do_nothing(x, name=name)
