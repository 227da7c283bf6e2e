"""REGISTER_OP's notation for inputs, outputs and attributes, such as `x: N * T`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.system.frozen import frozen
from tfpatch.model.layout.cpp import OpDefinition

FLOATS = ("float", "double", "half", "bfloat16")
COMPLEX = ("complex64", "complex128")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
QUANTIZED = ("qint8", "quint8", "qint16", "quint16", "qint32")
DTYPES = (*FLOATS, *COMPLEX, "bool", "string", "resource", "variant", *INTEGERS, *QUANTIZED)
TYPE_CLASSES = ("type", "numbertype", "realnumbertype", "quantizedtype")

# TensorFlow takes these spellings too.
_SYNONYMS = {
    "float32": "float",
    "float64": "double",
    "float16": "half",
    "numerictype": "numbertype",
    "realnumerictype": "realnumbertype",
}
# Only some releases have these, so they are accepted but never suggested.
_NEWER_DTYPE = re.compile(r"u?int[124]|float[468]_\w+|\w+_ref")
# The kinds of attribute that are not a type.
_PLAIN_KINDS = ("string", "int", "float", "bool", "shape", "tensor", "func")
# What a default looks like, for the kinds where a mistake is easy to see.
_DEFAULT_PATTERNS = {
    "int": r"-?\s*(0[xX][\da-fA-F]+|\d+)",
    "bool": "[Tt]rue|[Ff]alse|[tf01]",
    "string": "['\"].*",
    "type": r"DT_\w+|\d+",
}

_ARGUMENT = re.compile(
    r"""\s* (?P<name>[a-z][a-z0-9_]*) \s* : \s*
        (?P<ref>Ref\s*\()? \s*
        (?: (?P<count>\w+) \s* \* \s* )?
        (?P<type>\w+) \s*
        (?(ref)\)) \s*""",
    re.VERBOSE,
)
_ATTRIBUTE = re.compile(
    r"""\s* (?P<name>[A-Za-z_]\w*) \s* : \s*
        (?P<list>list\s*\()? \s*
        (?P<kind>\w+|\{.*?\}) \s*
        (?(list)\)) \s*
        (?: >= \s* (?P<minimum>-?\d+) )? \s*
        (?: = \s* (?P<default>\S.*) )?""",
    re.VERBOSE | re.DOTALL,
)
_CHOICE = re.compile(r"""'[^']*'|"[^"]*"|\w+""")


@frozen
class Argument:
    """An input or an output."""

    name: str
    type: str  # a dtype, or an attribute
    count: str | None  # the attribute that gives a list's length
    is_ref: bool


@frozen
class Attribute:
    """An attribute, with the values that it takes."""

    name: str
    kind: str  # "type", or one of the plain kinds
    is_list: bool
    choices: tuple[str, ...]  # quoted strings, dtypes, or classes of types
    minimum: int | None
    default: str | None  # as it is written


def is_dtype(name: str) -> bool:
    """Whether some release has a dtype of this name."""
    return name in DTYPES or bool(_NEWER_DTYPE.fullmatch(name))


def argument(spec: str) -> Argument:
    """Parse the spec of an input or an output, or raise Misfit."""
    match = _ARGUMENT.fullmatch(spec)
    if not match:
        raise Misfit(f'{spec!r} is not like "x: float" or "x: N * T", with a name in lower case')
    return Argument(
        name=match["name"],
        type=_usual_spelling(match["type"]),
        count=match["count"],
        is_ref=bool(match["ref"]),
    )


def attribute(spec: str) -> Attribute:
    """Parse the spec of an attribute, or raise Misfit."""
    match = _ATTRIBUTE.fullmatch(spec)
    if not match:
        raise Misfit(f'{spec!r} is not like "n: int = 1" or "T: {{float, double}}"')

    kind = match["kind"]
    choices: tuple[str, ...] = ()
    if kind not in _PLAIN_KINDS:
        choices = tuple(map(_usual_spelling, _CHOICE.findall(kind)))
        if choices and choices[0].startswith(("'", '"')):
            kind = "string"
        else:
            kind = "type"
            _require_types(spec, choices)

    return Attribute(
        name=match["name"],
        kind=kind,
        is_list=bool(match["list"]),
        choices=choices,
        minimum=int(match["minimum"]) if match["minimum"] else None,
        default=match["default"],
    )


def _usual_spelling(name: str) -> str:
    return _SYNONYMS.get(name, name)


def _require_types(spec: str, choices: Sequence[str]) -> None:
    for choice in choices:
        if not is_dtype(choice) and choice not in TYPE_CLASSES:
            suggestion = did_you_mean(choice, DTYPES + TYPE_CLASSES + _PLAIN_KINDS)
            raise Misfit(f"{spec!r}: {choice} is no type{suggestion}")


def problems(op: OpDefinition) -> Iterator[str]:
    """Say each thing in a definition that would make TensorFlow abort when it loads the op."""
    try:
        attributes = [attribute(spec) for spec in op.attrs]
        arguments = [argument(spec) for spec in (*op.inputs, *op.outputs)]
    except Misfit as error:
        yield error.message
        return
    # A part that source does not show may declare an attribute, or replace one.
    if not op.is_literal:
        return
    yield from _name_problems(attributes, arguments)
    yield from _default_problems(attributes)
    yield from _reference_problems(attributes, arguments)


def _name_problems(attributes: Sequence[Attribute], arguments: Sequence[Argument]) -> Iterator[str]:
    uses = Counter(attr.name for attr in attributes)
    uses.update(arg.name for arg in arguments)
    for name, count in uses.items():
        if count > 1:
            yield f"the name {name} is used twice"
    for attr in attributes:
        if attr.name in DTYPES:
            yield f"an attribute may not be named {attr.name}, as a type is"


def _default_problems(attributes: Sequence[Attribute]) -> Iterator[str]:
    for attr in attributes:
        pattern = _DEFAULT_PATTERNS.get(attr.kind)
        if not attr.default or attr.is_list or not pattern:
            continue
        if not re.fullmatch(pattern, attr.default.strip(), re.DOTALL):
            yield f"{attr.name}: {attr.default} is not a default for the kind {attr.kind}"


def _reference_problems(
    attributes: Sequence[Attribute], arguments: Sequence[Argument]
) -> Iterator[str]:
    """Say which arguments refer to an attribute that the op lacks."""
    types = list(DTYPES)
    counts = []
    for attr in attributes:
        if attr.kind == "type":
            types.append(attr.name)
        elif attr.kind == "int" and not attr.is_list:
            counts.append(attr.name)

    for arg in arguments:
        if arg.type not in types and not is_dtype(arg.type):
            suggestion = did_you_mean(arg.type, types)
            yield f"{arg.name}: {arg.type} is neither a type nor a type attribute{suggestion}"
        if arg.count and arg.count not in counts:
            suggestion = did_you_mean(arg.count, counts)
            yield f"{arg.name}: there is no int attribute {arg.count}{suggestion}"
