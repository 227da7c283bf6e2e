"""A new op's wrapper, gradient and tests, in TensorFlow's style."""

import re
from collections.abc import Iterator

from tfpatch.effects.authoring.new.design import FLOATS, Design, python_name
from tfpatch.effects.authoring.new.native import described
from tfpatch.model.layout import api
from tfpatch.model.layout.specs import Argument, Attribute

_DTYPES = {"float": "float32", "double": "float64", "half": "float16"}
_VALUES = {"bool": "[True, False]", "string": '[b"a", b"bc"]'}
_MAIN = '\n\nif __name__ == "__main__":\n  test.main()\n'


def _default(written: str, attribute: Attribute) -> str:
    if attribute.kind == "string" and not attribute.is_list:
        return repr(written)
    return (
        re.sub(r"<dtype: '(\w+)'>|tf\.(\w+)", r"dtypes.\1\2", written)
        if attribute.kind == "type"
        else written
    )


def wrapper(op: Design) -> str:
    signature = api.op_signature(op.definition, [])
    assert signature
    attributes = {python_name(name): attribute for name, attribute in op.attributes.items()}
    optional = dict(
        zip(signature.arguments[-len(signature.defaults) : -1], signature.defaults, strict=False)
    )
    parameters = [
        f"{name}={_default(optional[name], attributes[name])}" if name in optional else name
        for name in signature.arguments[:-1]
    ]
    imports = ["from tensorflow.python.framework import dtypes"] * any(
        "=dtypes." in p for p in parameters
    )
    if op.kind == "standard":
        module, line = f"gen_{op.stem}", f"from tensorflow.python.ops import gen_{op.stem}"
    elif op.wrapper == "standard":
        module, line = "user_ops", "from tensorflow.python.user_ops import user_ops"
    else:
        module, line = "_gen_user_ops", ""
    if op.wrapper == "standard":
        head = [
            f'"""The op {op.name}."""\n',
            *imports,
            line,
            "from tensorflow.python.util.tf_export import tf_export",
        ]
        export = f'"{op.function}"'
    else:
        head, export = [*imports, *filter(None, [line])], f'v1=["user_ops.{op.function}"]'
    arguments = "".join(
        f"    {name}: An {'attribute' if name in attributes else 'input'}.\n"
        for name in signature.arguments[:-1]
    )
    returns = "".join(f"    {output.name}: {described(op, output)}\n" for output in op.outputs)
    call = ", ".join(f"{name}={name}" for name in signature.arguments)
    return ("\n".join(head) + "\n\n\n") * bool(head) + (
        f"@tf_export({export})\ndef {op.function}({', '.join([*parameters, 'name=None'])}):\n"
        f'  """Computes {op.name}.\n\n  Args:\n{arguments}    name: A name for the operation (optional).\n\n'
        f'  Returns:\n{returns}  """\n  return {module}.{op.function}({call})\n'
    )


def gradient(op: Design) -> str:
    head = f'"""The gradient of {op.name}."""\n\nfrom tensorflow.python.framework import ops\n\n\n'
    head += f'@ops.RegisterGradient("{op.name}")\ndef _{op.name}Grad('
    if not any(map(op.is_list, (*op.inputs, *op.outputs))):
        sums = (
            " + ".join(f"{o.name}_grad" for o in op.outputs if op.source_of(o) == i) or "None"
            for i in op.inputs
        )
        return f"{head}_, {', '.join(f'{o.name}_grad' for o in op.outputs)}):\n  return [{', '.join(sums)}]\n"
    lines = ["grads = iter(grads)"]
    lines += [
        f"{o.name}_grads = [next(grads) for _ in range({_length(op, o)})]" for o in op.outputs
    ]
    parts = []
    for argument in op.inputs:
        copies = [f"{o.name}_grads" for o in op.outputs if op.source_of(o) == argument]
        summed = (
            f"[sum(each[1:], each[0]) for each in zip({', '.join(copies)})]"
            if copies[1:]
            else "".join(copies)
        )
        parts.append(summed or f"[None] * {_length(op, argument)}")
    return f"{head}op, *grads):\n" + "".join(
        f"  {line}\n" for line in [*lines, f"return {' + '.join(parts)}"]
    )


def _length(op: Design, argument: Argument) -> str:
    if argument.count:
        return f'op.get_attr("{argument.count}")'
    return f'len(op.get_attr("{argument.type}"))' if op.is_list(argument) else "1"


def _dtype(op: Design, name: str) -> str:
    return f"tf.{_DTYPES.get(op.example_type(name), op.example_type(name))}"


def _count(op: Design, argument: Argument) -> int:
    return max(op.attributes[argument.count or argument.type].minimum or 0, 2)


def _input(op: Design, argument: Argument) -> str:
    values = _VALUES.get(op.example_type(argument.type), "[[1, 2, 3], [4, 5, 6]]")
    tensor = f"tf.constant({values}, {_dtype(op, argument.type)})"
    return f"[{tensor} for _ in range({_count(op, argument)})]" if op.is_list(argument) else tensor


def _attribute(op: Design, attribute: Attribute) -> str:
    if attribute.kind == "type":
        value = _dtype(op, attribute.name)
    elif attribute.kind == "int":
        value = str(2 if attribute.is_list else max(attribute.minimum or 0, 2))
    else:
        plain = {"string": '"a"', "float": "0.5", "bool": "True", "shape": "[2]"}
        value = attribute.choices[0] if attribute.choices else plain[attribute.kind]
    return f"[{value}] * {max(attribute.minimum or 0, 2)}" if attribute.is_list else value


def _expected(op: Design) -> Iterator[str]:
    for output in op.outputs:
        like = op.source_of(output)
        shape = (
            f"inputs[{op.inputs.index(op.model)}].shape"
            if op.model and not op.is_list(output)
            else "[]"
        )
        zeros = f"tf.zeros({shape}, {_dtype(op, output.type)})"
        zeros = f"[{zeros}] * {_count(op, output)}" if op.is_list(output) else zeros
        yield f"inputs[{op.inputs.index(like)}]" if like else zeros


def _test_head(op: Design, title: str, name: str) -> str:
    function = {
        "standard": f"tf.{op.function}",
        "user": f"tf.compat.v1.user_ops.{op.function}",
    }.get(op.wrapper)
    given = [f"{python_name(argument.name)}=inputs[{at}]" for at, argument in enumerate(op.inputs)]
    is_exact = any(op.example_type(output.type) in _VALUES for output in op.outputs)
    shaping = {word for output in op.outputs for word in (output.type, output.count)}
    attributes = (a for a in op.stated_attributes if a.default is None or a.name in shaping)
    given += [
        f"{python_name(attribute.name)}={_attribute(op, attribute)}" for attribute in attributes
    ]
    return f'''"""{title}"""

import tensorflow as tf

from tensorflow.python.platform import test


def _inputs():
  return [{", ".join(_input(op, argument) for argument in op.inputs)}]


def _run(*inputs):
  return tf.nest.flatten({function or f"tf.raw_ops.{op.name}"}({", ".join(given)}))


class {name}(test.TestCase):

  def assertSame(self, actual, expected):
    self.assertEqual([t.dtype for t in actual], [t.dtype for t in expected])
    for one, other in zip(self.evaluate(actual), self.evaluate(expected)):
      self.{"assertAllEqual" if is_exact else "assertAllClose"}(one, other)
'''


def test(op: Design) -> str:
    text = _test_head(op, f"Tests for {op.name}.", f"{op.name}Test")
    text += f"""
  def testValues(self):
    inputs = _inputs()
    expected = tf.nest.flatten([{", ".join(_expected(op))}])
    self.assertSame(_run(*inputs), expected)

  def testGraphAgreesWithEager(self):
    self.assertSame(tf.function(_run)(*_inputs()), _run(*_inputs()))

  def testShapeInference(self):
    shapes = [list(t.shape) for t in self.evaluate(_run(*_inputs()))]
    with tf.Graph().as_default():
      self.assertEqual([t.shape.as_list() for t in _run(*_inputs())], shapes)
"""
    if op.has_gradient:
        output = next(
            (o for o in op.outputs if op.source_of(o) and op.example_type(o.type) in FLOATS), None
        )
        argument = (output and op.source_of(output)) or next(
            i for i in op.inputs if op.example_type(i.type) in FLOATS
        )
        at = op.inputs.index(argument)
        place = f"inputs[{at}]" + "[0]" * op.is_list(argument)
        text += f"""
  def testGradient(self):

    def total(x):
      inputs = _inputs()
      {place} = x
      outputs = [y for y in _run(*inputs) if y.dtype == x.dtype]
      return sum(map(tf.reduce_sum, outputs), 0 * tf.reduce_sum(x))

    with self.cached_session():
      computed, numerical = tf.compat.v2.test.compute_gradient(
          total, [{place.replace("inputs", "_inputs()")}])
    self.assertAllClose(computed, numerical, rtol=1e-2, atol=1e-2)
"""
    return text + _MAIN


def xla_test(op: Design) -> str:
    text = _test_head(op, f"Tests that XLA compiles {op.name}.", f"{op.name}XlaTest")
    return f"""{text}
  def testCompiledAgreesWithEager(self):
    try:
      compiled = tf.function(_run, jit_compile=True)
    except TypeError:  # TensorFlow before 2.5
      compiled = tf.function(lambda *xs: tf.xla.experimental.compile(_run, xs))
    self.assertSame(compiled(*_inputs()), _run(*_inputs()))
{_MAIN}"""
