"""The op that was asked for, checked, and the choices that its files share."""

import functools
import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfpatch.ground.system.errors import BadInput, Misfit
from tfpatch.model.layout import api, specs
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.model.layout.specs import Argument, Attribute

FLOATS = ("float", "double")
_CLASS_EXAMPLES = {
    "type": "float",
    "numbertype": "float",
    "realnumbertype": "float",
    "quantizedtype": "qint8",
}
_XLA_TYPES = (*FLOATS, "half", "bfloat16", "complex64", "complex128", "bool", "int32", "int64")
_TAKEN_IN_PYTHON = (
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


@dataclass(frozen=True)
class Design:
    definition: OpDefinition
    kind: str
    wrapper: str
    has_xla: bool
    has_gradient: bool

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def function(self) -> str:
        return api.snake_case(self.name)

    @property
    def stem(self) -> str:
        return f"{self.function}_op"

    @functools.cached_property
    def inputs(self) -> list[Argument]:
        return list(map(specs.argument, self.definition.inputs))

    @functools.cached_property
    def outputs(self) -> list[Argument]:
        return list(map(specs.argument, self.definition.outputs))

    @functools.cached_property
    def attributes(self) -> dict[str, Attribute]:
        return {
            attribute.name: attribute for attribute in map(specs.attribute, self.definition.attrs)
        }

    @property
    def stated_attributes(self) -> list[Attribute]:
        """Those that a caller gives, since no input shows them."""
        inferred = {word for argument in self.inputs for word in (argument.type, argument.count)}
        return [attribute for name, attribute in self.attributes.items() if name not in inferred]

    @property
    def template(self) -> Attribute | None:
        """The type attribute that the kernel is a template of."""
        used = (self.attributes.get(argument.type) for argument in (*self.inputs, *self.outputs))
        return next((attribute for attribute in used if attribute and not attribute.is_list), None)

    def is_list(self, argument: Argument) -> bool:
        return bool(argument.count) or (
            argument.type in self.attributes and self.attributes[argument.type].is_list
        )

    def source_of(self, output: Argument) -> Argument | None:
        return next(
            (
                other
                for other in self.inputs
                if (other.type, other.count) == (output.type, output.count)
            ),
            None,
        )

    @property
    def model(self) -> Argument | None:
        """The input whose shape an output of zeros gets. Without one, that is a scalar."""
        return next((argument for argument in self.inputs if not self.is_list(argument)), None)

    def example_type(self, name: str) -> str:
        """A dtype to test with, for a dtype or a type attribute."""
        if name not in self.attributes:
            return name
        choices = [_CLASS_EXAMPLES.get(choice, choice) for choice in self.attributes[name].choices]
        return next((dtype for dtype in (*FLOATS, "int32") if dtype in choices), choices[0])


def python_name(name: str) -> str:
    return name + "_" * (keyword.iskeyword(name) or name in ("print", "exec"))


def design(
    name: str,
    kind: str,
    wrapper: str,
    parts: tuple[Sequence[str], ...],
    has_xla: bool,
    has_gradient: bool,
) -> Design:
    """`parts` are the specs of the inputs, outputs and attributes."""
    if not re.fullmatch(r"[A-Z][A-Za-z0-9]{0,99}", name) or python_name(
        api.snake_case(name)
    ).endswith("_"):
        hint = 'Use letters and digits in CamelCase, such as "MyOp", and no Python keyword.'
        raise BadInput(f"{name!r} cannot be an op's name", hint=hint)
    inputs, outputs, attrs = (tuple(" ".join(spec.split()) for spec in group) for group in parts)
    if not inputs and not outputs:
        has_type = any(re.match(r"T *:", spec) for spec in attrs)
        inputs = ("x: T" if has_type else "x: float",)
    if not outputs:
        outputs = (
            f"{'output' if any(re.match('y *:', s) for s in inputs + attrs) else 'y'}:{inputs[0].partition(':')[2]}",
        )
    found = Design(
        OpDefinition(name, inputs, outputs, attrs, True), kind, wrapper, has_xla, has_gradient
    )
    try:
        problems = list(specs.problems(found.definition)) or list(_limits(found))
    except Misfit as error:
        problems = [error.message]
    if problems:
        raise BadInput(f"{name} cannot be written as given", problems=problems)
    return found


def _limits(found: Design) -> Iterator[str]:
    later = "start with a plain type, and change it in the files"
    for argument in (*found.inputs, *found.outputs):
        dtype = found.example_type(argument.type)
        if (
            argument.is_ref
            or dtype in ("resource", "variant")
            or dtype not in specs.DTYPES
            or dtype.startswith("q")
        ):
            yield f"{argument.name}: no kernel and test are written for {'Ref' if argument.is_ref else dtype}; {later}"
        elif found.has_xla and (found.is_list(argument) or dtype not in _XLA_TYPES):
            yield f"{argument.name}: no XLA kernel is written for a list or for {dtype}; {later}"
    for name in [part.name for part in found.inputs] + [
        part.name for part in found.stated_attributes
    ]:
        if name in (*_TAKEN_IN_PYTHON, found.function):
            yield f"{name}: the generated wrapper needs that name itself"
    for attribute in found.attributes.values():
        if attribute.kind in ("func", "tensor"):
            yield f"{attribute.name}: no kernel and test are written for a {attribute.kind} attribute; {later}"
        elif (
            attribute.default
            and api.attr_default(
                attribute.kind.join(("list(", ")")) if attribute.is_list else attribute.kind,
                attribute.default,
            )
            is None
        ):
            yield f"{attribute.name}: {attribute.default} is not a default that REGISTER_OP can read"
    if found.has_gradient and not any(
        found.example_type(argument.type) in FLOATS for argument in found.inputs
    ):
        yield "a gradient needs an input that can be float or double"
