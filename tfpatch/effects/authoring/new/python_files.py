"""A new op's Python wrapper and its gradient, in TensorFlow's style."""

import re
from collections.abc import Sequence

from tfpatch.effects.authoring.new.design import OpDesign, python_name
from tfpatch.model.layout import api, naming
from tfpatch.model.layout.specs import Argument, Attribute
from tfpatch.model.sets.model import OpKind, WrapperKind

_WRAPPER = '''\
@tf_export({export})
def {function}({parameters}):
  """Computes {name}.

  Args:
{described_parameters}    name: A name for the operation (optional).

  Returns:
{described_outputs}  """
  return {module}.{function}({call_arguments})
'''
_GRADIENT = '''\
"""The gradient of {name}."""

from tensorflow.python.framework import ops


@ops.RegisterGradient("{name}")
def _{class_name}Grad({parameters}):
{body}'''


# The wrapper


def wrapper(op: OpDesign) -> str:
    """Return the op's public function: a module, or a fragment to append to user_ops.py."""
    signature = api.op_signature(op.definition, [])
    assert signature
    attributes = {python_name(name): attribute for name, attribute in op.attributes.items()}
    # The last parameter is always `name=None`. The defaults belong to the last parameters.
    names = signature.arguments[:-1]
    defaults = dict(zip(reversed(signature.arguments), reversed(signature.defaults), strict=False))

    parameters = []
    described_parameters = ""
    for name in names:
        if name in defaults:
            parameters.append(f"{name}={_as_python(defaults[name], attributes[name])}")
        else:
            parameters.append(name)
        description = "An attribute." if name in attributes else "An input."
        described_parameters += f"    {name}: {description}\n"
    described_outputs = ""
    for output in op.outputs:
        described_outputs += f"    {output.name}: {op.description_of(output)}\n"

    if op.wrapper is WrapperKind.STANDARD:
        export = f'"{op.function}"'
    else:
        export = f'v1=["user_ops.{op.function}"]'
    function = _WRAPPER.format(
        export=export,
        function=op.function,
        parameters=", ".join([*parameters, "name=None"]),
        name=op.name,
        described_parameters=described_parameters,
        described_outputs=described_outputs,
        module=_generated_module(op),
        call_arguments=", ".join(f"{name}={name}" for name in signature.arguments),
    )
    return _wrapper_head(op, parameters) + function


def _as_python(default: str, attribute: Attribute) -> str:
    """Turn a default, as TensorFlow's golden files spell it, into Python's source."""
    if attribute.kind == "string" and not attribute.is_list:
        return repr(default)
    if attribute.kind == "type":
        return re.sub(r"<dtype: '(\w+)'>|tf\.(\w+)", r"dtypes.\1\2", default)
    return default


def _generated_module(op: OpDesign) -> str:
    """Return the name under which the wrapper finds the function that TensorFlow generates."""
    if op.kind is OpKind.STANDARD:
        return naming.generated_module(op.stem)
    if op.wrapper is WrapperKind.STANDARD:
        return "user_ops"
    return "_gen_user_ops"  # user_ops.py has imported it


def _wrapper_head(op: OpDesign, parameters: Sequence[str]) -> str:
    """Return what comes before the function. A fragment of user_ops.py may need nothing."""
    is_module = op.wrapper is WrapperKind.STANDARD
    lines = []
    if is_module:
        lines.append(f'"""The op {op.name}."""\n')
    if any("=dtypes." in parameter for parameter in parameters):
        lines.append("from tensorflow.python.framework import dtypes")
    if op.kind is OpKind.STANDARD:
        lines.append(f"from tensorflow.python.ops import {_generated_module(op)}")
    elif is_module:
        lines.append("from tensorflow.python.user_ops import user_ops")
    if is_module:
        lines.append("from tensorflow.python.util.tf_export import tf_export")

    if not lines:
        return ""
    return "\n".join(lines) + "\n\n\n"


# The gradient


def gradient(op: OpDesign) -> str:
    """Return the module with the op's gradient. Each input gets the sum for its copies."""
    if any(map(op.is_list, op.arguments)):
        return _gradient_of_lists(op)

    input_gradients = []
    for argument in op.inputs:
        terms = [f"{output.name}_grad" for output in op.copies_of(argument)]
        input_gradients.append(" + ".join(terms) or "None")
    output_gradients = [f"{output.name}_grad" for output in op.outputs]
    return _GRADIENT.format(
        name=op.name,
        class_name=op.class_name,
        parameters=", ".join(["_", *output_gradients]),
        body=f"  return [{', '.join(input_gradients)}]\n",
    )


def _gradient_of_lists(op: OpDesign) -> str:
    """Return the gradient of an op with lists, whose tensors TensorFlow passes in one flat run."""
    body = "  grads = iter(grads)\n"
    for output in op.outputs:
        body += f"  {output.name}_grads = [next(grads) for _ in range({_length(op, output)})]\n"

    input_gradients = []
    for argument in op.inputs:
        lists = [f"{output.name}_grads" for output in op.copies_of(argument)]
        if not lists:
            input_gradients.append(f"[None] * {_length(op, argument)}")
        elif len(lists) == 1:
            input_gradients.append(lists[0])
        else:
            input_gradients.append(f"[sum(each[1:], each[0]) for each in zip({', '.join(lists)})]")
    body += f"  return {' + '.join(input_gradients)}\n"
    return _GRADIENT.format(
        name=op.name, class_name=op.class_name, parameters="op, *grads", body=body
    )


def _length(op: OpDesign, argument: Argument) -> str:
    """Return an expression for the number of an argument's tensors."""
    if argument.count:
        return f'op.get_attr("{argument.count}")'
    if op.is_list(argument):
        return f'len(op.get_attr("{argument.type}"))'
    return "1"
