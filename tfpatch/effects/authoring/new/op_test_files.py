"""A new op's tests, in TensorFlow's style. They pass on the op as it is first written."""

from tfpatch.effects.authoring.new.design import OpDesign, names_in_types, python_name
from tfpatch.model.layout import naming
from tfpatch.model.layout.specs import Argument, Attribute
from tfpatch.model.sets.model import WrapperKind

# Python's names for dtypes, where they differ from REGISTER_OP's.
_PYTHON_DTYPES = {"float": "float32", "double": "float64", "half": "float16"}
_NUMBERS = "[[1, 2, 3], [4, 5, 6]]"
_VALUES_OF_OTHER_DTYPES = {"bool": "[True, False]", "string": '[b"a", b"bc"]'}
_ATTRIBUTE_VALUES = {"string": '"a"', "float": "0.5", "bool": "True", "shape": "[2]"}

_MODULE = '''\
"""{title}"""

import tensorflow as tf

from tensorflow.python.platform import test


def _inputs():
  return [{inputs}]


def _run(*inputs):
  return tf.nest.flatten({function}({call_arguments}))


class {class_name}(test.TestCase):

  def assertSame(self, actual, expected):
    self.assertEqual([t.dtype for t in actual], [t.dtype for t in expected])
    for one, other in zip(self.evaluate(actual), self.evaluate(expected)):
      self.{assertion}(one, other)
{cases}

if __name__ == "__main__":
  test.main()
'''
_CASES = """
  def testValues(self):
    inputs = _inputs()
    expected = tf.nest.flatten([{expected}])
    self.assertSame(_run(*inputs), expected)

  def testGraphAgreesWithEager(self):
    self.assertSame(tf.function(_run)(*_inputs()), _run(*_inputs()))

  def testShapeInference(self):
    shapes = [list(t.shape) for t in self.evaluate(_run(*_inputs()))]
    with tf.Graph().as_default():
      self.assertEqual([t.shape.as_list() for t in _run(*_inputs())], shapes)
"""
_GRADIENT_CASE = """
  def testGradient(self):

    def total(x):
      inputs = _inputs()
      inputs{subscript} = x
      outputs = [y for y in _run(*inputs) if y.dtype == x.dtype]
      return sum(map(tf.reduce_sum, outputs), 0 * tf.reduce_sum(x))

    with self.cached_session():
      computed, numerical = tf.compat.v2.test.compute_gradient(
          total, [_inputs(){subscript}])
    self.assertAllClose(computed, numerical, rtol=1e-2, atol=1e-2)
"""
_XLA_CASE = """
  def testCompiledAgreesWithEager(self):
    try:
      compiled = tf.function(_run, jit_compile=True)
    except TypeError:  # TensorFlow before 2.5
      compiled = tf.function(lambda *xs: tf.xla.experimental.compile(_run, xs))
    self.assertSame(compiled(*_inputs()), _run(*_inputs()))
"""


def op_test(op: OpDesign) -> str:
    """Return the test of the op's values, of its shapes, and of its gradient if it has one."""
    expected = [_expected_value(op, output) for output in op.outputs]
    cases = _CASES.format(expected=", ".join(expected))
    if op.has_gradient:
        argument = _input_to_differentiate(op)
        subscript = f"[{op.inputs.index(argument)}]"
        if op.is_list(argument):
            subscript += "[0]"
        cases += _GRADIENT_CASE.format(subscript=subscript)
    return _module(
        op, title=f"Tests for {op.name}.", class_name=f"{op.class_name}Test", cases=cases
    )


def xla_test(op: OpDesign) -> str:
    """Return the test that the XLA kernel agrees with the ordinary one."""
    title = f"Tests that XLA compiles {op.name}."
    return _module(op, title=title, class_name=f"{op.class_name}XlaTest", cases=_XLA_CASE)


def _module(op: OpDesign, *, title: str, class_name: str, cases: str) -> str:
    assertion = "assertAllClose"
    for output in op.outputs:
        if op.example_dtype(output.type) in _VALUES_OF_OTHER_DTYPES:
            assertion = "assertAllEqual"  # only numbers can be close
    inputs = [_example_input(op, argument) for argument in op.inputs]
    return _MODULE.format(
        title=title,
        inputs=", ".join(inputs),
        function=_public_function(op),
        call_arguments=", ".join(_call_arguments(op)),
        class_name=class_name,
        assertion=assertion,
        cases=cases,
    )


def _public_function(op: OpDesign) -> str:
    if op.wrapper is WrapperKind.STANDARD:
        return f"tf.{op.function}"
    if op.wrapper is WrapperKind.USER:
        return f"tf.compat.v1.user_ops.{op.function}"
    return f"tf.raw_ops.{naming.identifier(op.name)}"


def _call_arguments(op: OpDesign) -> list[str]:
    """Return the arguments with which a test calls the op. `tf.raw_ops` takes only keywords."""
    arguments = []
    for index, argument in enumerate(op.inputs):
        arguments.append(f"{python_name(argument.name)}=inputs[{index}]")
    # The expected outputs assume the example values, so these must not be left at their defaults.
    shaping_names = names_in_types(op.outputs)
    for attribute in op.stated_attributes:
        if attribute.default is None or attribute.name in shaping_names:
            arguments.append(f"{python_name(attribute.name)}={_example_attribute(op, attribute)}")
    return arguments


def _example_input(op: OpDesign, argument: Argument) -> str:
    values = _VALUES_OF_OTHER_DTYPES.get(op.example_dtype(argument.type), _NUMBERS)
    tensor = f"tf.constant({values}, {_python_dtype(op, argument.type)})"
    if op.is_list(argument):
        return f"[{tensor} for _ in range({_example_length(op, argument)})]"
    return tensor


def _example_attribute(op: OpDesign, attribute: Attribute) -> str:
    if attribute.kind == "type":
        value = _python_dtype(op, attribute.name)
    elif attribute.kind == "int" and attribute.is_list:
        value = "2"  # a list's minimum is that of its length
    elif attribute.kind == "int":
        value = str(_example_number(attribute))
    elif attribute.choices:
        value = attribute.choices[0]
    else:
        value = _ATTRIBUTE_VALUES[attribute.kind]

    if attribute.is_list:
        return f"[{value}] * {_example_number(attribute)}"
    return value


def _expected_value(op: OpDesign, output: Argument) -> str:
    source = op.source_of(output)
    if source:
        return f"inputs[{op.inputs.index(source)}]"
    dtype = _python_dtype(op, output.type)
    if op.is_list(output):
        return f"[tf.zeros([], {dtype})] * {_example_length(op, output)}"
    if op.shaping_input:
        return f"tf.zeros(inputs[{op.inputs.index(op.shaping_input)}].shape, {dtype})"
    return f"tf.zeros([], {dtype})"


def _input_to_differentiate(op: OpDesign) -> Argument:
    """Return an input that can be a float. One that is copied is best: its gradient is not zero."""
    for output in op.outputs:
        source = op.source_of(output)
        if source and op.can_be_float(source):
            return source
    # `design_op` has refused a gradient for an op with no such input.
    return next(filter(op.can_be_float, op.inputs))


def _python_dtype(op: OpDesign, type_name: str) -> str:
    dtype = op.example_dtype(type_name)
    return f"tf.{_PYTHON_DTYPES.get(dtype, dtype)}"


def _example_length(op: OpDesign, list_argument: Argument) -> int:
    attribute_name = list_argument.count or list_argument.type
    return _example_number(op.attributes[attribute_name])


def _example_number(attribute: Attribute) -> int:
    """Return a value for an int attribute, or a length for a list: 2, unless it must be more."""
    return max(attribute.minimum or 0, 2)
