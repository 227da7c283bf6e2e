"""The op that was asked for, checked, and the choices that its files share."""

import functools
import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfpatch.ground.system.errors import BadInput, Misfit
from tfpatch.model.layout import attr_defaults, naming, specs
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.model.layout.specs import Argument, Attribute
from tfpatch.model.sets.model import OpKind, WrapperKind

FLOATS = ("float", "double")

# A dtype from each class of types that an attribute can name.
_EXAMPLE_OF_CLASS = {
    "type": "float",
    "numbertype": "float",
    "realnumbertype": "float",
    "quantizedtype": "qint8",
}
_XLA_TYPES = (*FLOATS, "half", "bfloat16", "complex64", "complex128", "bool", "int32", "int64")
# TensorFlow's generated wrapper uses these itself, so a parameter with such a name would break it.
_NAMES_TAKEN_IN_WRAPPER = (
    "name",
    "ctx",
    "tld",
    "e",
    "len",
    "list",
    "tuple",
    "range",
    "isinstance",
    "type",
)
_START_PLAIN = "start with a plain type, and change it in the files"


@dataclass(frozen=True, kw_only=True)
class OpDesign:
    """A new op: its definition, and which files it gets."""

    definition: OpDefinition
    kind: OpKind
    wrapper: WrapperKind
    has_xla: bool
    has_gradient: bool

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def class_name(self) -> str:
        """The start of the names of its classes, such as `AcmeCut` for Acme>Cut."""
        return self.name.replace(naming.NAMESPACE_SEPARATOR, "")

    @property
    def function(self) -> str:
        """The name of its Python function, such as `my_op` for MyOp."""
        return naming.snake_case(self.name)

    @property
    def stem(self) -> str:
        """The name of its source files, without their endings."""
        return f"{self.function}_op"

    @functools.cached_property
    def inputs(self) -> list[Argument]:
        return [specs.argument(spec) for spec in self.definition.inputs]

    @functools.cached_property
    def outputs(self) -> list[Argument]:
        return [specs.argument(spec) for spec in self.definition.outputs]

    @property
    def arguments(self) -> list[Argument]:
        """The inputs, then the outputs."""
        return self.inputs + self.outputs

    @functools.cached_property
    def attributes(self) -> dict[str, Attribute]:
        """All attributes, by name."""
        attributes = map(specs.attribute, self.definition.attrs)
        return {attribute.name: attribute for attribute in attributes}

    @property
    def stated_attributes(self) -> list[Attribute]:
        """The attributes that a caller gives, since no input's type or length shows them."""
        inferred = names_in_types(self.inputs)
        stated = []
        for attribute in self.attributes.values():
            if attribute.name not in inferred:
                stated.append(attribute)
        return stated

    @property
    def template_attribute(self) -> Attribute | None:
        """The type attribute that the kernel is a template of: the first that an argument uses."""
        for argument in self.arguments:
            attribute = self.attributes.get(argument.type)
            if attribute and not attribute.is_list:
                return attribute
        return None

    @property
    def shaping_input(self) -> Argument | None:
        """The input whose shape an output of zeros gets. Without one, that output is a scalar."""
        for argument in self.inputs:
            if not self.is_list(argument):
                return argument
        return None

    @property
    def has_zeros(self) -> bool:
        """Whether some output has no input to copy, and so starts as zeros."""
        return any(self.source_of(output) is None for output in self.outputs)

    def is_list(self, argument: Argument) -> bool:
        """Whether an argument is a list of tensors: as `N * T`, or by a `list(type)` attribute."""
        if argument.count:
            return True
        attribute = self.attributes.get(argument.type)
        return attribute is not None and attribute.is_list

    def source_of(self, output: Argument) -> Argument | None:
        """Return the input that an output starts as a copy of: the first of the same type."""
        for argument in self.inputs:
            if argument.type == output.type and argument.count == output.count:
                return argument
        return None

    def copies_of(self, argument: Argument) -> list[Argument]:
        """Return the outputs that start as copies of an input."""
        return [output for output in self.outputs if self.source_of(output) == argument]

    def description_of(self, output: Argument) -> str:
        """Return the sentence that documents an output."""
        source = self.source_of(output)
        if source:
            return f"A copy of `{source.name}`."
        return "Zeros."

    def example_dtype(self, type_name: str) -> str:
        """Return a dtype to test with, for a dtype or a type attribute. A float suits best."""
        if type_name not in self.attributes:
            return type_name
        choices = self.attributes[type_name].choices
        dtypes = [_EXAMPLE_OF_CLASS.get(choice, choice) for choice in choices]
        for preferred in (*FLOATS, "int32"):
            if preferred in dtypes:
                return preferred
        return dtypes[0]

    def can_be_float(self, argument: Argument) -> bool:
        """Whether an argument can be float or double, as the test of a gradient needs."""
        return self.example_dtype(argument.type) in FLOATS


def names_in_types(arguments: Sequence[Argument]) -> set[str]:
    """Return the dtypes and attributes that the types of these arguments mention."""
    names = set()
    for argument in arguments:
        names.add(argument.type)
        if argument.count:
            names.add(argument.count)
    return names


def python_name(name: str) -> str:
    """Return the name that TensorFlow gives a parameter. It avoids Python 2's keywords too."""
    if keyword.iskeyword(name) or name in ("print", "exec"):
        return f"{name}_"
    return name


def design_op(
    name: str,
    *,
    kind: OpKind,
    wrapper: WrapperKind,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    attributes: Sequence[str] = (),
    has_xla: bool = False,
    has_gradient: bool = False,
) -> OpDesign:
    """Return the design of an op, from specs in REGISTER_OP's notation, such as "x: T".

    Raises BadInput for an op that TensorFlow would refuse, or that no working files are known for.
    """
    _require_valid_name(name)
    input_specs = _tidied(inputs)
    output_specs = _tidied(outputs)
    attribute_specs = _tidied(attributes)
    if not input_specs and not output_specs:
        input_specs = (_default_input(attribute_specs),)
    if not output_specs:
        output_specs = (_default_output(input_specs, attribute_specs),)

    definition = OpDefinition(
        name=name, inputs=input_specs, outputs=output_specs, attrs=attribute_specs, is_literal=True
    )
    op = OpDesign(
        definition=definition,
        kind=kind,
        wrapper=wrapper,
        has_xla=has_xla,
        has_gradient=has_gradient,
    )
    try:
        problems = list(specs.problems(definition))
        if not problems:
            problems = list(_unsupported_parts(op))
    except Misfit as error:
        problems = [error.message]
    if problems:
        raise BadInput(f"{name} cannot be written as given", problems=problems)
    return op


def _require_valid_name(name: str) -> None:
    if re.fullmatch(r"(?=.{1,100}$)[A-Z][A-Za-z0-9]*(>[A-Z][A-Za-z0-9]*)*", name):
        function = naming.snake_case(name)
        if python_name(function) == function:
            return
    raise BadInput(
        f"{name!r} cannot be an op's name",
        hint='Use letters and digits in CamelCase, such as "MyOp" or "Acme>MyOp", '
        "and no Python keyword.",
    )


def _tidied(given_specs: Sequence[str]) -> tuple[str, ...]:
    """Put each spec on one line, with single spaces."""
    return tuple(" ".join(spec.split()) for spec in given_specs)


def _default_input(attribute_specs: Sequence[str]) -> str:
    if _declares(attribute_specs, "T"):
        return "x: T"
    return "x: float"


def _default_output(input_specs: Sequence[str], attribute_specs: Sequence[str]) -> str:
    """Return the spec of an output with the first input's type."""
    first_type = input_specs[0].partition(":")[2]
    if _declares([*input_specs, *attribute_specs], "y"):
        return f"output:{first_type}"
    return f"y:{first_type}"


def _declares(given_specs: Sequence[str], name: str) -> bool:
    return any(re.match(f"{name} *:", spec) for spec in given_specs)


def _unsupported_parts(op: OpDesign) -> Iterator[str]:
    """Name each part of a valid op for which the generated files would not work."""
    for argument in op.arguments:
        problem = _argument_problem(op, argument)
        if problem:
            yield f"{argument.name}: {problem}"

    parameters: list[Argument | Attribute] = [*op.inputs, *op.stated_attributes]
    for parameter in parameters:
        if parameter.name in _NAMES_TAKEN_IN_WRAPPER or parameter.name == op.function:
            yield f"{parameter.name}: the generated wrapper needs that name itself"

    for attribute in op.attributes.values():
        problem = _attribute_problem(attribute)
        if problem:
            yield f"{attribute.name}: {problem}"

    if op.has_gradient and not any(map(op.can_be_float, op.inputs)):
        yield "a gradient needs an input that can be float or double"


def _argument_problem(op: OpDesign, argument: Argument) -> str | None:
    if argument.is_ref:
        return f"no kernel and test are written for Ref; {_START_PLAIN}"
    dtype = op.example_dtype(argument.type)
    is_quantized = dtype.startswith("q")
    if is_quantized or dtype in ("resource", "variant") or dtype not in specs.DTYPES:
        return f"no kernel and test are written for {dtype}; {_START_PLAIN}"
    if op.has_xla and (op.is_list(argument) or dtype not in _XLA_TYPES):
        return f"no XLA kernel is written for a list or for {dtype}; {_START_PLAIN}"
    return None


def _attribute_problem(attribute: Attribute) -> str | None:
    if attribute.kind in ("func", "tensor"):
        return f"no kernel and test are written for a {attribute.kind} attribute; {_START_PLAIN}"
    kind = attribute.kind
    if attribute.is_list:
        kind = f"list({kind})"
    if attribute.default and attr_defaults.as_python(kind, attribute.default) is None:
        return f"{attribute.default} is not a default that REGISTER_OP can read"
    return None
