"""What a C++ file of TensorFlow includes, and the ops and kernels that it registers."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tfpatch.ground.text.cpp import preprocessor
from tfpatch.ground.text.cpp.preprocessor import Macro, enclosed, literal

_GPU = re.compile(r"(?!!).*(GOOGLE_CUDA|TENSORFLOW_USE_ROCM|GOOGLE_TENSORRT)")
XLA_MACRO = "REGISTER_XLA_OP"
KERNEL_MACROS = ("REGISTER_KERNEL_BUILDER", "REGISTER_SYSTEM_KERNEL_BUILDER", XLA_MACRO)
_C_OP, _C_KERNEL = "TF_NewOpDefinitionBuilder", "TF_NewKernelBuilder"
XLA = "XLA"
# As much of the framework's macros for resource handles as gives the op's name.
_HANDLE_MACROS = b"""
#define REGISTER_RESOURCE_HANDLE_OP(T) REGISTER_OP(#T "HandleOp").MORE()
#define REGISTER_RESOURCE_HANDLE_KERNEL(T) REGISTER_KERNEL_BUILDER(Name(#T "HandleOp").Device(DEVICE_CPU), Handle)
"""


class Include(NamedTuple):
    path: str
    for_gpu: bool  # under a condition that only a GPU build meets


def includes(data: bytes) -> dict[Include, int]:
    """Each with its line."""
    found = preprocessor.parse(data).includes
    return {
        Include(include.path, any(map(_GPU.match, include.conditions))): include.line
        for include in found
    }


@dataclass(frozen=True)
class OpDefinition:
    """The specs as REGISTER_OP has them, such as "x: T"."""

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attrs: tuple[str, ...]
    is_literal: (
        bool  # False where a condition, a variable or a macro from elsewhere, supplies a part
    )
    methods: frozenset[str] = frozenset()
    line: int = field(default=0, compare=False)
    is_conditional: bool = False


@dataclass(frozen=True)
class Kernel:
    op: str
    device: str  # such as CPU, GPU or XLA; "" where source does not tell
    host_memory: tuple[str, ...]
    constrained: tuple[str, ...]  # the attributes of its type constraints
    implementation: str  # the class
    line: int = field(compare=False)

    @property
    def is_xla(self) -> bool:
        return self.device == XLA


class MethodCall(NamedTuple):
    """`.method<template>(arguments)`"""

    method: str
    template: list[str]
    arguments: list[str]


class Code:
    """A file with its macros expanded. `headers` hold more macros."""

    def __init__(self, data: bytes, headers: tuple[bytes, ...]) -> None:
        self._source = preprocessor.parse(data)
        # One type stands for all those that a TF_CALL macro goes through.
        macros = {
            name.decode(): Macro(name.decode(), ("m",), ("m", "(", "T", ")"))
            for name in set(re.findall(rb"\bTF_CALL_\w+", b"".join((data, *headers))))
        }
        for item in (
            item
            for header in (_HANDLE_MACROS, *headers)
            for item in preprocessor.parse(header).items
        ):
            if isinstance(item, Macro):
                preprocessor.define(macros, item)
        tokens = preprocessor.expand(self._source, macros)
        self.words = [token.text for token in tokens]
        self.lines = [token.line for token in tokens]

    def _calls(self, *names: str) -> Iterator[tuple[int, list[str], int]]:
        for at, word in enumerate(self.words[:-1]):
            if word in names and self.words[at + 1] == "(":
                yield at, *enclosed(self.words, at + 1)

    @functools.cached_property
    def _constants(self) -> dict[str, str | None]:
        words = self.words
        assignments = (
            at for at in range(3, len(words) - 2) if words[at] == "=" and words[at + 2] == ";"
        )
        return {
            words[at - 3 if words[at - 1] == "]" else at - 1]: literal([words[at + 1]])
            for at in assignments
        }

    def _string(self, words: list[str]) -> str | None:
        return literal(words) or (self._constants.get(words[0]) if len(words) == 1 else None)

    @functools.cached_property
    def ops(self) -> list[OpDefinition]:
        found = []
        for start, arguments, end in self._calls("REGISTER_OP", "REGISTER_SYSTEM_OP"):
            calls, end = chain(self.words, end)
            specs = [
                [literal(inner) for method, _, inner in calls if method == m]
                for m in ("Input", "Output", "Attr")
            ]
            inputs, outputs, attrs = (tuple(filter(None, values)) for values in specs)
            methods, line = frozenset(call.method for call in calls), self.lines[start]
            is_literal = (
                all(map(all, specs))
                and not any(map(str.isupper, methods))
                and ";" in self.words[end : end + 1]
            )
            is_literal &= len(set(map(self._source.conditions.get, self.lines[start:end]))) == 1
            if name := self._string(arguments):
                is_conditional = line in self._source.conditions
                found.append(
                    OpDefinition(
                        name, inputs, outputs, attrs, is_literal, methods, line, is_conditional
                    )
                )
        return found + list(self._c_api_ops())

    def _c_api_ops(self) -> Iterator[OpDefinition]:
        """Statements build these, and any may be in a loop or a helper, so none counts as literal."""
        for start, arguments, _ in self._calls(_C_OP):
            if name := self._string(arguments):
                line = self.lines[start]
                is_conditional = line in self._source.conditions
                yield OpDefinition(
                    name, (), (), (), is_literal=False, line=line, is_conditional=is_conditional
                )

    @functools.cached_property
    def kernels(self) -> list[Kernel]:
        found = []
        for start, arguments, _ in self._calls(*KERNEL_MACROS):
            if "Name" in arguments:
                name, at = enclosed(arguments, arguments.index("Name") + 1)
                calls, at = chain(arguments, at)
                if op := self._string(name):
                    is_xla = self.words[start] == XLA_MACRO
                    found.append(_kernel(op, calls, arguments[at + 1 :], is_xla, self.lines[start]))
        for start, arguments, _ in self._calls(_C_KERNEL):
            written, device, *_ = [*" ".join(arguments).split(" , "), ""]
            if op := self._string([written]):
                found.append(
                    Kernel(op, _device(device.rpartition(" ")[2]), (), (), "", self.lines[start])
                )
        return list(dict.fromkeys(found))

    def class_body(self, name: str) -> tuple[list[str], list[int]]:
        """Its words and their lines; none where another file defines it."""
        for at, word in enumerate(self.words[:-1]):
            if word in ("class", "struct") and self.words[at + 1] == name:
                opening = next(
                    (i for i in range(at, len(self.words)) if self.words[i] in ("{", ";")), at
                )
                body, end = enclosed(self.words, opening)
                if body:
                    return body, self.lines[opening + 1 : end - 1]
        return [], []


def chain(words: list[str], at: int) -> tuple[list[MethodCall], int]:
    """Read the calls `.Method<T>(arguments)` from here on. Gives the index after them too."""
    calls = []
    while words[at : at + 1] == ["."] and (
        opening := next((i for i in range(at, len(words)) if words[i] == "("), 0)
    ):
        method, template = words[at + 1], words[at + 3 : opening - 1]
        arguments, at = enclosed(words, opening)
        calls.append(MethodCall(method, template, arguments))
    return calls, at


def _device(word: str) -> str:
    return word.removeprefix("DEVICE_").strip('"') if word.startswith(("DEVICE_", '"')) else ""


def _kernel(op: str, calls: list[MethodCall], rest: list[str], is_xla: bool, line: int) -> Kernel:
    def strings(wanted: str) -> tuple[str, ...]:
        return tuple(
            filter(None, (literal(call.arguments[:1]) for call in calls if call.method == wanted))
        )

    device = _device(
        next(
            (call.arguments[-1] for call in calls if call.method == "Device" and call.arguments), ""
        )
    )
    implementation = "".join(rest).partition("<")[0].rpartition(":")[2]
    return Kernel(
        op,
        XLA if is_xla else device,
        strings("HostMemory"),
        strings("TypeConstraint"),
        implementation,
        line,
    )


def may_register(data: bytes) -> bool:
    """A quick test that spares reading most files as C++."""
    return any(
        word in data for word in (b"REGISTER", b"GENERATE", _C_OP.encode(), _C_KERNEL.encode())
    )


@functools.lru_cache(maxsize=512)
def code(data: bytes, headers: tuple[bytes, ...] = ()) -> Code:
    return Code(data, headers)


def op_definitions(data: bytes) -> dict[str, OpDefinition]:
    if (b"REGISTER_" in data and b"_OP" in data) or _C_OP.encode() in data:
        return {op.name: op for op in code(data).ops}
    return {}


def mentions(data: bytes, op: str) -> bool:
    """Whether the op's name is a string in the code. Registrations through macros count that way too."""
    return op.encode() in data and f'"{op}"' in code(data).words


def spec_name(spec: str) -> str:
    return spec.partition(":")[0].strip()


def as_written(op: str) -> str:
    """Return the part of an op's name that source must spell. A macro adds `HandleOp`."""
    return op.removesuffix("HandleOp")


def source_of_header(include: str) -> str:
    """Return the file that an include stands for: the header, or the proto that generates it."""
    if include.endswith(".pb.h"):
        return include.removesuffix(".pb.h") + ".proto"
    return include
