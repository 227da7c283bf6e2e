"""REGISTER_OP's notation for inputs, outputs and attributes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.model.layout.cpp import OpDefinition

DTYPES = (
    *(
        "float",
        "double",
        "half",
        "bfloat16",
        "complex64",
        "complex128",
        "bool",
        "string",
        "resource",
        "variant",
    ),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("qint8", "quint8", "qint16", "quint16", "qint32"),
)
TYPE_CLASSES = ("type", "numbertype", "realnumbertype", "quantizedtype")
_SPELLINGS = {
    "float32": "float",
    "float64": "double",
    "float16": "half",
    "numerictype": "numbertype",
    "realnumerictype": "realnumbertype",
}
_NEWER_DTYPE = re.compile(r"u?int[124]|float[468]_\w+|\w+_ref")
_PLAIN_KINDS = ("string", "int", "float", "bool", "shape", "tensor", "func")
_DEFAULTS = {
    "int": r"-?\s*(0[xX][\da-fA-F]+|\d+)",
    "bool": "[Tt]rue|[Ff]alse|[tf01]",
    "string": "['\"].*",
    "type": r"DT_\w+|\d+",
}
_ARGUMENT = re.compile(
    r"\s*([a-z][a-z0-9_]*)\s*:\s*(Ref\s*\()?\s*(?:(\w+)\s*\*\s*)?(\w+)\s*(?(2)\))\s*"
)
_ATTRIBUTE = re.compile(
    r"\s*([A-Za-z_]\w*)\s*:\s*(list\s*\()?\s*(\w+|\{.*?\})\s*(?(2)\))\s*(?:>=\s*(-?\d+))?\s*(?:=\s*(\S.*))?",
    re.DOTALL,
)


@dataclass(frozen=True)
class Argument:
    name: str
    type: str  # a dtype, or an attribute
    count: str | None  # the attribute that gives a list's length
    is_ref: bool


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str  # "type", or one of the plain kinds
    is_list: bool
    choices: tuple[str, ...]  # quoted strings, dtypes, or classes of types
    minimum: int | None
    default: str | None


def is_dtype(name: str) -> bool:
    return name in DTYPES or bool(_NEWER_DTYPE.fullmatch(name))


def argument(spec: str) -> Argument:
    if not (match := _ARGUMENT.fullmatch(spec)):
        raise Misfit(f'{spec!r} is not like "x: float" or "x: N * T", with a name in lower case')
    return Argument(match[1], _SPELLINGS.get(match[4], match[4]), match[3], bool(match[2]))


def attribute(spec: str) -> Attribute:
    if not (match := _ATTRIBUTE.fullmatch(spec)):
        raise Misfit(f'{spec!r} is not like "n: int = 1" or "T: {{float, double}}"')
    name, is_list, kind, minimum, default = match.groups()
    written = [] if kind in _PLAIN_KINDS else re.findall(r"""'[^']*'|"[^"]*"|\w+""", kind)
    choices = tuple(_SPELLINGS.get(choice, choice) for choice in written)
    if kind not in _PLAIN_KINDS:
        kind = "string" if choices and choices[0][0] in "'\"" else "type"
    for choice in choices if kind == "type" else ():
        if choice not in (*DTYPES, *TYPE_CLASSES) and not _NEWER_DTYPE.fullmatch(choice):
            raise Misfit(
                f"{spec!r}: {choice} is no type{did_you_mean(choice, DTYPES + TYPE_CLASSES + _PLAIN_KINDS)}"
            )
    return Attribute(name, kind, bool(is_list), choices, int(minimum) if minimum else None, default)


def problems(op: OpDefinition) -> Iterator[str]:
    """What would make TensorFlow abort when it loads the op."""
    try:
        attributes = [attribute(spec) for spec in op.attrs]
        inputs, outputs = ([argument(spec) for spec in specs] for specs in (op.inputs, op.outputs))
    except Misfit as error:
        yield error.message
        return
    if not op.is_literal:
        return
    names = [part.name for parts in (attributes, inputs, outputs) for part in parts]
    yield from (
        f"the name {name} is used twice" for name in dict.fromkeys(names) if names.count(name) > 1
    )
    yield from (
        f"an attribute may not be named {a.name}, as a type is"
        for a in attributes
        if a.name in DTYPES
    )
    for a in attributes:
        if (
            a.default
            and not a.is_list
            and not re.fullmatch(_DEFAULTS.get(a.kind, ".*"), a.default.strip(), re.DOTALL)
        ):
            yield f"{a.name}: {a.default} is not a default for the kind {a.kind}"
    types = [*DTYPES, *(a.name for a in attributes if a.kind == "type")]
    counts = [a.name for a in attributes if a.kind == "int" and not a.is_list]
    for part in (*inputs, *outputs):
        if part.type not in types and not _NEWER_DTYPE.fullmatch(part.type):
            yield f"{part.name}: {part.type} is neither a type nor a type attribute{did_you_mean(part.type, types)}"
        if part.count and part.count not in counts:
            yield f"{part.name}: there is no int attribute {part.count}{did_you_mean(part.count, counts)}"
