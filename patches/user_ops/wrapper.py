@tf_export(v1=['user_ops.x_zero_out'])
def x_zero_out(x, name=None):
  """Returns zeros in the shape of `x`.

  Args:
    x: A `Tensor` of type `int32`.
    name: A name for the operation (optional).

  Returns:
    A `Tensor` of type `int32` with the shape of `x`.
  """
  return _gen_user_ops.x_zero_out(x, name=name)
