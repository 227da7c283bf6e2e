"""A new op's C++: its definition, its kernel and its XLA kernel, in source for every release."""

import json
import textwrap
from collections.abc import Iterable, Iterator
from string import Template
from typing import NamedTuple

from tfpatch.effects.authoring.new.design import OpDesign
from tfpatch.model.layout import places
from tfpatch.model.layout.specs import Argument, Attribute

_FRAMEWORK = places.FRAMEWORK_FOLDER

# The C++ types of those dtypes that have the same one in every release.
_ELEMENT_TYPES = {
    "float": "float",
    "double": "double",
    "bool": "bool",
    "complex64": "complex64",
    "complex128": "complex128",
    "bfloat16": "bfloat16",
    "int8": "int8_t",
    "int16": "int16_t",
    "int32": "int32_t",
    "uint8": "uint8_t",
    "uint16": "uint16_t",
    "uint32": "uint32_t",
}
# The C++ types of attributes. `float` and `bool` keep their names.
_ATTRIBUTE_TYPES = {
    "int": "int32_t",
    "string": "std::string",
    "type": "DataType",
    "shape": "PartialTensorShape",
}
# The TF_CALL_ macros that cover each class of types. A single dtype has a macro of its own name.
_MACROS_OF_CLASS = {
    "type": ("POD_TYPES", "string"),
    "numbertype": ("NUMBER_TYPES",),
    "realnumbertype": ("REAL_NUMBER_TYPES",),
    "quantizedtype": ("QUANTIZED_TYPES",),
}

_KERNEL_CLASS = Template("""\
class ${class_name}Op : public OpKernel {
 public:
  explicit ${class_name}Op(OpKernelConstruction* context) : OpKernel(context) $constructor

  void Compute(OpKernelContext* context) override {
$compute  }
$private};

""")
_SET_ZERO = """\
  static void SetZero(Tensor* tensor) {
    if (DataTypeCanUseMemcpy(tensor->dtype()) && tensor->NumElements() > 0) {
      const auto bytes = tensor->tensor_data();
      std::memset(const_cast<char*>(bytes.data()), 0, bytes.size());
    }
  }
"""
_XLA_COMMENT = "// xla_builder.h moves between releases. xla_op_kernel.h includes the right one.\n"
_XLA_KERNEL = Template("""\
namespace {

class ${class_name}Op : public XlaOpKernel {
 public:
  explicit ${class_name}Op(OpKernelConstruction* ctx) : XlaOpKernel(ctx) {}

  void Compile(XlaOpKernelContext* ctx) override {
$compile  }
};

REGISTER_XLA_OP(Name("$name"), ${class_name}Op);

}  // namespace""")


class Fragment(NamedTuple):
    """Some code for the namespace `tensorflow`, and the headers that it needs."""

    code: str
    headers: set[str]  # a name with no dot is the standard library's


def source_file(*fragments: Fragment) -> str:
    """Return a source file that holds these fragments."""
    headers: set[str] = set()
    for fragment in fragments:
        headers |= fragment.headers
    standard_includes = ""
    own_includes = ""
    for header in sorted(headers):
        if "." in header:
            own_includes += f'#include "{header}"\n'
        else:
            standard_includes += f"#include <{header}>\n"

    sections = [own_includes, "namespace tensorflow {\n"]
    if standard_includes:
        sections.insert(0, standard_includes)
    sections += [fragment.code for fragment in fragments]
    sections.append("}  // namespace tensorflow\n")
    return "\n".join(sections)


def _indented(lines: Iterable[str], *, depth: int) -> str:
    text = "".join(f"{line}\n" for line in lines)
    return textwrap.indent(text, "  " * depth)


# The definition


def definition(op: OpDesign) -> Fragment:
    """Return the op's REGISTER_OP, with a shape function that fits what the kernel does."""
    specs_by_method = {
        "Input": op.definition.inputs,
        "Output": op.definition.outputs,
        "Attr": op.definition.attrs,
    }
    calls = []
    for method, specs in specs_by_method.items():
        for spec in specs:
            # JSON's quoting is C++'s too.
            calls.append(f".{method}({json.dumps(spec, ensure_ascii=False)})")

    headers = {f"{_FRAMEWORK}/common_shape_fns.h", f"{_FRAMEWORK}/op.h"}
    if _keeps_first_shape(op):
        calls.append(".SetShapeFn(shape_inference::UnchangedShape);")
    else:
        headers |= {"vector", f"{_FRAMEWORK}/shape_inference.h"}
        body = _indented(_shape_function(op), depth=1)
        calls.append(f".SetShapeFn([](shape_inference::InferenceContext* c) {{\n{body}}});")
    code = f'REGISTER_OP("{op.name}")\n' + _indented(calls, depth=2)
    return Fragment(code=code, headers=headers)


def _keeps_first_shape(op: OpDesign) -> bool:
    """Whether the op gives one tensor, with the shape of its first input."""
    if len(op.outputs) != 1 or not op.inputs:
        return False
    output = op.outputs[0]
    return not op.is_list(output) and _shape_source(op, output) == op.inputs[0]


def _shape_source(op: OpDesign, output: Argument) -> Argument | None:
    """Return the input whose shape an output has. Without one, it holds scalars."""
    source = op.source_of(output)
    if source or op.is_list(output):
        return source
    return op.shaping_input


def _shape_function(op: OpDesign) -> Iterator[str]:
    yield "std::vector<shape_inference::ShapeHandle> shapes;"
    for output in op.outputs:
        source = _shape_source(op, output)
        if source:
            yield f'TF_RETURN_IF_ERROR(c->input("{source.name}", &shapes));'
        else:
            # Reading the output first gives the length of a list.
            yield f'TF_RETURN_IF_ERROR(c->output("{output.name}", &shapes));'
            yield "shapes.assign(shapes.size(), c->Scalar());"

        set_output = f'c->set_output("{output.name}", shapes)'
        if output is op.outputs[-1]:
            # An OK status is spelt differently from release to release, so none is written.
            yield f"return {set_output};"
        else:
            yield f"TF_RETURN_IF_ERROR({set_output});"


# The kernel


def kernel(op: OpDesign) -> Fragment:
    """Return the op's CPU kernel, with its registration."""
    members = _indented(map(_member, op.stated_attributes), depth=1)
    headers = {f"{_FRAMEWORK}/op_kernel.h"}
    if op.has_zeros:
        headers.add("cstring")
    for name in ("string", "vector"):
        if f"std::{name}" in members:
            headers.add(name)

    kernel_class = _KERNEL_CLASS.substitute(
        class_name=op.class_name,
        constructor=_constructor_body(op),
        compute=_indented(_compute(op), depth=2).lstrip("\n"),
        private=_private_section(op, members),
    )
    builder = f'Name("{op.name}").Device(DEVICE_CPU)'
    type_attribute = op.template_attribute
    if type_attribute:
        headers.add(f"{_FRAMEWORK}/register_types.h")
        registration = _registration_for_each_type(op, builder, type_attribute)
        code = f"template <typename T>\n{kernel_class}{registration}"
    else:
        code = f"{kernel_class}REGISTER_KERNEL_BUILDER({builder}, {op.class_name}Op);\n"
    return Fragment(code=code, headers=headers)


def _member(attribute: Attribute) -> str:
    """Return the declaration of the member that holds an attribute."""
    cpp_type = _ATTRIBUTE_TYPES.get(attribute.kind, attribute.kind)
    if attribute.is_list:
        cpp_type = f"std::vector<{cpp_type}>"
    return f"{cpp_type} {attribute.name}_;"


def _constructor_body(op: OpDesign) -> str:
    statements = []
    for attribute in op.stated_attributes:
        name = attribute.name
        statements.append(f'OP_REQUIRES_OK(context, context->GetAttr("{name}", &{name}_));')
    if not statements:
        return "{}"
    return "{\n" + _indented(statements, depth=2) + "  }"


def _private_section(op: OpDesign, members: str) -> str:
    parts = []
    if op.has_zeros:
        parts.append(_SET_ZERO)
    if members:
        parts.append(members)
    if not parts:
        return ""
    return "\n private:\n" + "\n".join(parts)


def _registration_for_each_type(op: OpDesign, builder: str, type_attribute: Attribute) -> str:
    """Return a macro that registers the kernel for one type, and a call of it for each."""
    continued_lines = [
        "#define REGISTER_CPU(T)",
        "  REGISTER_KERNEL_BUILDER(",
        f'      {builder}.TypeConstraint<T>("{type_attribute.name}"),',
    ]
    width = max(map(len, continued_lines))
    lines = [f"{line.ljust(width)} \\" for line in continued_lines]
    lines.append(f"      {op.class_name}Op<T>);")

    for choice in type_attribute.choices:
        for macro in _MACROS_OF_CLASS.get(choice, (choice,)):
            call = f"TF_CALL_{macro}(REGISTER_CPU);"
            if call not in lines:
                lines.append(call)
    lines.append("#undef REGISTER_CPU")
    return _indented(lines, depth=0)


def _compute(op: OpDesign) -> Iterator[str]:
    """Give the lines of Compute. Variables get a suffix, so that no name clashes with C++'s."""
    for argument in op.inputs:
        # An input that nothing uses would draw a warning.
        if argument == op.shaping_input or op.copies_of(argument):
            yield from _read_input(op, argument)
    for output in op.outputs:
        yield ""
        if op.is_list(output):
            yield from _fill_list(op, output)
        else:
            yield from _fill_tensor(op, output)


def _read_input(op: OpDesign, argument: Argument) -> Iterator[str]:
    name = argument.name
    if op.is_list(argument):
        yield f"OpInputList {name}_in;"
        yield f'OP_REQUIRES_OK(context, context->input_list("{name}", &{name}_in));'
    else:
        yield f"const Tensor* {name}_in;"
        yield f'OP_REQUIRES_OK(context, context->input("{name}", &{name}_in));'


def _fill_list(op: OpDesign, output: Argument) -> Iterator[str]:
    variable = f"{output.name}_out"
    source = op.source_of(output)
    yield f"OpOutputList {variable};"
    yield f'OP_REQUIRES_OK(context, context->output_list("{output.name}", &{variable}));'
    yield f"for (int i = 0; i < {variable}.size(); ++i) {{"
    if source:
        yield f"  {variable}.set(i, {source.name}_in[i]);"
    else:
        yield "  Tensor* one;"
        yield f"  OP_REQUIRES_OK(context, {variable}.allocate(i, TensorShape(), &one));"
        yield "  SetZero(one);"
    yield "}"


def _fill_tensor(op: OpDesign, output: Argument) -> Iterator[str]:
    variable = f"{output.name}_out"
    source = op.source_of(output)
    element = _element_type(op, output)
    if source and not element:
        # Its type is known only at run time, so the tensor is passed on as it is.
        yield f'OP_REQUIRES_OK(context, context->set_output("{output.name}", *{source.name}_in));'
        return

    shape = "TensorShape()"
    shape_source = _shape_source(op, output)
    if shape_source:
        shape = f"{shape_source.name}_in->shape()"
    yield f"Tensor* {variable};"
    yield "OP_REQUIRES_OK(context,"
    yield f'               context->allocate_output("{output.name}", {shape}, &{variable}));'
    if source:
        yield f"{variable}->flat<{element}>() = {source.name}_in->flat<{element}>();"
    else:
        yield f"SetZero({variable});"


def _element_type(op: OpDesign, argument: Argument) -> str | None:
    """Return the C++ type of an argument's elements, unless only the run time knows it."""
    if op.template_attribute and argument.type == op.template_attribute.name:
        return "T"
    if argument.type in op.attributes:
        return None
    if argument.type in _ELEMENT_TYPES:
        return _ELEMENT_TYPES[argument.type]
    # The C++ types behind int64 and string differ between releases.
    return f"EnumToDataType<DT_{argument.type.upper()}>::Type"


# The XLA kernel


def xla_kernel_file(op: OpDesign) -> str:
    """Return the source file of the op's XLA kernel."""
    statements = []
    for index in range(len(op.outputs)):
        statements.append(f"ctx->SetOutput({index}, {_xla_value(op, index)});")
    headers = {
        f"{places.TF2XLA}/xla_op_kernel.h",
        f"{places.TF2XLA}/xla_op_registry.h",
        f"{_FRAMEWORK}/op_kernel.h",
    }
    if op.has_zeros:
        headers.add(f"{places.TF2XLA}/xla_helpers.h")
    code = _XLA_KERNEL.substitute(
        name=op.name, class_name=op.class_name, compile=_indented(statements, depth=2)
    )
    return _XLA_COMMENT + source_file(Fragment(code=code, headers=headers))


def _xla_value(op: OpDesign, output_index: int) -> str:
    source = op.source_of(op.outputs[output_index])
    if source:
        return f'ctx->Input("{source.name}")'
    zero = f"XlaHelpers::Zero(ctx->builder(), output_type({output_index}))"
    if not op.shaping_input:
        return zero
    sizes = f'ctx->InputShape("{op.shaping_input.name}").dim_sizes()'
    return f"xla::Broadcast(\n    {zero},\n    {sizes})"
