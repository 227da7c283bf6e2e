"""A new op's C++ and api_def files, in source that suits every release."""

import json
import textwrap
from collections.abc import Iterator

from tfpatch.effects.authoring.new.design import Design
from tfpatch.model.layout.specs import Argument, Attribute

_PLAIN_TYPES = {
    name: name for name in ("float", "double", "bool", "complex64", "complex128", "bfloat16")
}
_PLAIN_TYPES |= {
    f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32)
}
_ATTRIBUTE_TYPES = {
    "int": "int32_t",
    "string": "std::string",
    "type": "DataType",
    "shape": "PartialTensorShape",
}
_TYPE_LISTS = {
    "type": ("POD_TYPES", "string"),
    "numbertype": ("NUMBER_TYPES",),
    "realnumbertype": ("REAL_NUMBER_TYPES",),
    "quantizedtype": ("QUANTIZED_TYPES",),
}
_FRAMEWORK = "tensorflow/core/framework"


def source(headers: set[str], *parts: str) -> str:
    groups = (
        [f"#include <{h}>\n" for h in sorted(headers) if "." not in h],
        [f'#include "{h}"\n' for h in sorted(headers) if "." in h],
    )
    return "\n".join(
        [
            *("".join(g) for g in groups if g),
            "namespace tensorflow {\n",
            *parts,
            "}  // namespace tensorflow\n",
        ]
    )


def _indented(lines: Iterator[str] | list[str], depth: int) -> str:
    return textwrap.indent("".join(f"{line}\n" for line in lines), "  " * depth)


def definition(op: Design) -> tuple[set[str], str]:
    found = op.definition
    groups = {"Input": found.inputs, "Output": found.outputs, "Attr": found.attrs}
    calls = [
        f".{method}({json.dumps(spec, ensure_ascii=False)})"
        for method, specs in groups.items()
        for spec in specs
    ]
    headers = {f"{_FRAMEWORK}/common_shape_fns.h", f"{_FRAMEWORK}/op.h"}
    first = op.outputs[0]
    if (
        len(op.outputs) == 1
        and op.inputs
        and op.inputs[0] == op.model == (op.source_of(first) or op.model)
        and not op.is_list(first)
    ):
        calls.append(".SetShapeFn(shape_inference::UnchangedShape);")
    else:
        headers |= {"vector", f"{_FRAMEWORK}/shape_inference.h"}
        calls.append(
            f".SetShapeFn([](shape_inference::InferenceContext* c) {{\n{_indented(_shapes(op), 1)}}});"
        )
    return headers, f'REGISTER_OP("{op.name}")\n{_indented(calls, 2)}'


def _shapes(op: Design) -> Iterator[str]:
    yield "std::vector<shape_inference::ShapeHandle> shapes;"
    for output in op.outputs:
        like = op.source_of(output) or (None if op.is_list(output) else op.model)
        if like:
            yield f'TF_RETURN_IF_ERROR(c->input("{like.name}", &shapes));'
        else:
            yield f'TF_RETURN_IF_ERROR(c->output("{output.name}", &shapes));'
            yield "shapes.assign(shapes.size(), c->Scalar());"
        call = f'c->set_output("{output.name}", shapes)'
        yield f"return {call};" if output is op.outputs[-1] else f"TF_RETURN_IF_ERROR({call});"


def _element_type(op: Design, argument: Argument) -> str | None:
    if op.template and argument.type == op.template.name:
        return "T"
    if argument.type in op.attributes:
        return None
    # The C++ types behind int64 and string differ between releases.
    return _PLAIN_TYPES.get(argument.type, f"EnumToDataType<DT_{argument.type.upper()}>::Type")


def _compute(op: Design) -> Iterator[str]:
    """Variables get a suffix, so that no argument's name clashes with C++."""
    for argument in op.inputs:
        if argument == op.model or argument in map(op.source_of, op.outputs):
            kind, getter = (
                ("OpInputList ", "input_list")
                if op.is_list(argument)
                else ("const Tensor* ", "input")
            )
            yield f"{kind}{argument.name}_in;"
            yield f'OP_REQUIRES_OK(context, context->{getter}("{argument.name}", &{argument.name}_in));'
    for output in op.outputs:
        like, name, element = op.source_of(output), f"{output.name}_out", _element_type(op, output)
        yield ""
        if op.is_list(output):
            yield f'OpOutputList {name};\nOP_REQUIRES_OK(context, context->output_list("{output.name}", &{name}));'
            zeros = f"Tensor* one;\nOP_REQUIRES_OK(context, {name}.allocate(i, TensorShape(), &one));\nSetZero(one);"
            body = f"{name}.set(i, {like.name}_in[i]);" if like else zeros
            yield f"for (int i = 0; i < {name}.size(); ++i) {{\n{_indented([body], 1)}}}"
        elif like and not element:
            yield f'OP_REQUIRES_OK(context, context->set_output("{output.name}", *{like.name}_in));'
        else:
            shaped = like or op.model
            shape = f"{shaped.name}_in->shape()" if shaped else "TensorShape()"
            yield f"Tensor* {name};\nOP_REQUIRES_OK(context,"
            yield f'{" " * 15}context->allocate_output("{output.name}", {shape}, &{name}));'
            if like:
                yield f"{name}->flat<{element}>() = {like.name}_in->flat<{element}>();"
            else:
                yield f"SetZero({name});"


_SET_ZERO = """\
  static void SetZero(Tensor* tensor) {
    if (DataTypeCanUseMemcpy(tensor->dtype()) && tensor->NumElements() > 0) {
      const auto bytes = tensor->tensor_data();
      std::memset(const_cast<char*>(bytes.data()), 0, bytes.size());
    }
  }
"""


def _attribute_type(attribute: Attribute) -> str:
    name = _ATTRIBUTE_TYPES.get(attribute.kind, attribute.kind)
    return f"std::vector<{name}>" if attribute.is_list else name


def kernel(op: Design) -> tuple[set[str], str]:
    kernel_class, attributes = f"{op.name}Op", op.stated_attributes
    reads = [
        f'OP_REQUIRES_OK(context, context->GetAttr("{a.name}", &{a.name}_));' for a in attributes
    ]
    constructor = f"{{\n{_indented(reads, 2)}  }}" if reads else "{}"
    has_zeros = not all(map(op.source_of, op.outputs))
    members = _indented([f"{_attribute_type(a)} {a.name}_;" for a in attributes], 1)
    private = "\n".join(filter(None, (_SET_ZERO * has_zeros, members)))
    body = _indented(_compute(op), 2).lstrip("\n")
    text = "template <typename T>\n" * bool(op.template) + (
        f"class {kernel_class} : public OpKernel {{\n public:\n"
        f"  explicit {kernel_class}(OpKernelConstruction* context) : OpKernel(context) {constructor}\n\n"
        f"  void Compute(OpKernelContext* context) override {{\n{body}  }}\n"
        + f"\n private:\n{private}" * bool(private)
        + "};\n\n"
    )
    headers = {f"{_FRAMEWORK}/op_kernel.h", *(["cstring"] * has_zeros)}
    headers |= {name for name in ("string", "vector") if f"std::{name}" in members}
    name = f'Name("{op.name}").Device(DEVICE_CPU)'
    if not op.template:
        return headers, f"{text}REGISTER_KERNEL_BUILDER({name}, {kernel_class});\n"
    lines = [
        "#define REGISTER_CPU(T)",
        "  REGISTER_KERNEL_BUILDER(",
        f'      {name}.TypeConstraint<T>("{op.template.name}"),',
    ]
    width = max(map(len, lines))
    macro = "".join(f"{line.ljust(width)} \\\n" for line in lines) + f"      {kernel_class}<T>);\n"
    groups = dict.fromkeys(
        group for choice in op.template.choices for group in _TYPE_LISTS.get(choice, (choice,))
    )
    calls = "".join(f"TF_CALL_{group}(REGISTER_CPU);\n" for group in groups)
    return headers | {
        f"{_FRAMEWORK}/register_types.h"
    }, f"{text}{macro}{calls}#undef REGISTER_CPU\n"


def xla_kernel(op: Design) -> str:
    lines = []
    for at, output in enumerate(op.outputs):
        if like := op.source_of(output):
            lines.append(f'ctx->SetOutput({at}, ctx->Input("{like.name}"));')
        else:
            zero = f"XlaHelpers::Zero(ctx->builder(), output_type({at}))"
            value = (
                f'xla::Broadcast(\n    {zero},\n    ctx->InputShape("{op.model.name}").dim_sizes())'
                if op.model
                else zero
            )
            lines.append(f"ctx->SetOutput({at}, {value});")
    folder = "tensorflow/compiler/tf2xla"
    headers = {
        f"{folder}/xla_op_kernel.h",
        f"{folder}/xla_op_registry.h",
        f"{_FRAMEWORK}/op_kernel.h",
    }
    headers |= set() if all(map(op.source_of, op.outputs)) else {f"{folder}/xla_helpers.h"}
    text = (
        f"namespace {{\n\nclass {op.name}Op : public XlaOpKernel {{\n public:\n"
        f"  explicit {op.name}Op(OpKernelConstruction* ctx) : XlaOpKernel(ctx) {{}}\n\n"
        f"  void Compile(XlaOpKernelContext* ctx) override {{\n{_indented(lines, 2)}  }}\n}};\n\n"
        f'REGISTER_XLA_OP(Name("{op.name}"), {op.name}Op);\n\n}}  // namespace'
    )
    return (
        "// xla_builder.h moves between releases. xla_op_kernel.h includes the right one.\n"
        + source(headers, text)
    )


def described(op: Design, output: Argument) -> str:
    like = op.source_of(output)
    return f"A copy of `{like.name}`." if like else "Zeros."


def base_api_def(op: Design) -> str:
    entries = [("in_arg", argument.name, "An input.") for argument in op.inputs]
    entries += [("out_arg", output.name, described(op, output)) for output in op.outputs]
    entries += [("attr", attribute.name, "An attribute.") for attribute in op.stated_attributes]
    body = "".join(
        f'  {key} {{\n    name: "{name}"\n    description: "{text}"\n  }}\n'
        for key, name, text in entries
    )
    return f'op {{\n  graph_op_name: "{op.name}"\n{body}  summary: "Computes {op.name}."\n}}\n'


def hiding_api_def(op: Design) -> str:
    return f'op {{\n  graph_op_name: "{op.name}"\n  visibility: HIDDEN\n}}\n'
