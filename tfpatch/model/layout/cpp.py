"""What a C++ file of TensorFlow includes, and the ops and kernels that it registers.

Every branch of a condition is read, so a kernel counts if any build has it. `registrations` gives
only those that a build certainly has.
"""

import functools
import re
from collections.abc import Iterable
from dataclasses import field
from typing import NamedTuple

from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.text.cpp import preprocessor
from tfpatch.ground.text.cpp.preprocessor import Macro, enclosed, literal
from tfpatch.model.layout import cpp_calls
from tfpatch.model.layout.cpp_calls import Chain, FunctionCall

XLA = "XLA"  # it stands for the device of an XLA kernel
XLA_MACRO = "REGISTER_XLA_OP"
KERNEL_MACROS = ("REGISTER_KERNEL_BUILDER", "REGISTER_SYSTEM_KERNEL_BUILDER", XLA_MACRO)
OP_MACROS = ("REGISTER_OP", "REGISTER_SYSTEM_OP")
_C_API_OP = "TF_NewOpDefinitionBuilder"
_C_API_KERNEL = "TF_NewKernelBuilder"
# A file that registers anything, even through a macro of its own, has one of these.
_SIGNS_OF_REGISTRATION = (b"REGISTER", b"GENERATE", _C_API_OP.encode(), _C_API_KERNEL.encode())

_QUOTED_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)
_GPU_CONDITION = r"(?!!).*(GOOGLE_CUDA|TENSORFLOW_USE_ROCM|GOOGLE_TENSORRT)"
# As much of the framework's macros for resource handles as gives the op's name.
_HANDLE_MACROS = b"""
#define REGISTER_RESOURCE_HANDLE_OP(T) REGISTER_OP(#T "HandleOp").MORE()
#define REGISTER_RESOURCE_HANDLE_KERNEL(T) \\
    REGISTER_KERNEL_BUILDER(Name(#T "HandleOp").Device(DEVICE_CPU), Handle)
"""


class Include(NamedTuple):
    """An `#include`."""

    path: str
    for_gpu: bool  # it is under a condition that only a GPU build meets


@frozen
class OpDefinition:
    """An op, with its specs as REGISTER_OP has them, such as "x: T"."""

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attrs: tuple[str, ...]
    # False where a condition, a variable or a macro from another file supplies a part.
    is_literal: bool
    methods: frozenset[str] = frozenset()  # all that are called, such as SetShapeFn
    line: int = field(default=0, compare=False)
    is_conditional: bool = False  # the whole registration is under an `#if`


@frozen
class Kernel:
    """A kernel's registration. One stands for those that differ only in their types."""

    op: str
    device: str  # such as CPU, GPU or XLA; "" where source does not tell
    host_memory: tuple[str, ...] = ()  # the arguments that stay on the host
    constrained: tuple[str, ...] = ()  # the attributes of its type constraints
    implementation: str = ""  # the class
    line: int = field(compare=False)

    @property
    def is_xla(self) -> bool:
        return self.device == XLA


def includes(data: bytes) -> dict[Include, int]:
    """Return a file's includes, each with its line."""
    lines = {}
    for include in preprocessor.parse(data).includes:
        lines[Include(include.path, _needs_gpu(include.conditions))] = include.line
    return lines


def quoted_includes(data: bytes) -> list[str]:
    """Return the name in each `#include "..."` line, even one in a comment or a dead branch.

    Unlike `includes`, this is quick enough for thousands of files.
    """
    return [name.decode(errors="replace") for name in _QUOTED_INCLUDE.findall(data)]


def differs_only_for_gpu(before: bytes, after: bytes) -> bool:
    """Whether two versions of a file differ, and only in code that a build for the CPU skips."""
    old_for_cpu, old_for_gpu = _split_by_device(before)
    new_for_cpu, new_for_gpu = _split_by_device(after)
    return old_for_cpu == new_for_cpu and old_for_gpu != new_for_gpu


def _split_by_device(data: bytes) -> tuple[list[str | Macro], list[str]]:
    """Return the words and macros that any build reads, and the words that need a GPU build."""
    source = preprocessor.parse(data)
    for_cpu: list[str | Macro] = []
    for_gpu = []
    for item in source.items:
        if isinstance(item, Macro):
            for_cpu.append(item)
        elif _needs_gpu(source.conditions.get(item.line, ())):
            for_gpu.append(item.text)
        else:
            for_cpu.append(item.text)
    return for_cpu, for_gpu


def _needs_gpu(conditions: tuple[str, ...]) -> bool:
    return any(re.match(_GPU_CONDITION, condition) for condition in conditions)


class Code:
    """A file with its macros expanded. `headers` are the texts of files that hold more macros."""

    def __init__(self, data: bytes, headers: tuple[bytes, ...]) -> None:
        self._source = preprocessor.parse(data)
        macros = _type_macros(data, *headers)
        for header in (_HANDLE_MACROS, *headers):
            for macro in _macros_in(header):
                preprocessor.define(macros, macro)
        tokens = preprocessor.expand(self._source, macros)
        self.words = [token.text for token in tokens]
        self.lines = [token.line for token in tokens]  # of each word

    def _string(self, words: list[str]) -> str | None:
        """Return the string that an argument gives, as a literal or as one of the constants."""
        string = literal(words)
        if not string and len(words) == 1:
            return self._constants.get(words[0])
        return string

    @functools.cached_property
    def _constants(self) -> dict[str, str | None]:
        """The string in each `name = "...";` or `name[] = "...";`, and None for other values."""
        words = self.words
        constants = {}
        for equals in range(3, len(words) - 2):
            if words[equals] == "=" and words[equals + 2] == ";":
                is_array = words[equals - 1] == "]"
                name = words[equals - 3] if is_array else words[equals - 1]
                constants[name] = literal([words[equals + 1]])
        return constants

    # Ops

    @functools.cached_property
    def ops(self) -> list[OpDefinition]:
        """The ops that the file defines, but for those whose name cannot be read."""
        definitions = []
        for call in cpp_calls.calls_of(self.words, *OP_MACROS):
            name = self._string(call.arguments)
            if name:
                definitions.append(self._definition(name, call))
        for call in cpp_calls.calls_of(self.words, _C_API_OP):
            name = self._string(call.arguments)
            if name:
                definitions.append(self._c_api_definition(name, call))
        return definitions

    def _definition(self, name: str, call: FunctionCall) -> OpDefinition:
        chain = cpp_calls.chain_at(self.words, call.end)
        line = self.lines[call.start]
        return OpDefinition(
            name=name,
            inputs=_literal_specs(chain, "Input"),
            outputs=_literal_specs(chain, "Output"),
            attrs=_literal_specs(chain, "Attr"),
            is_literal=self._is_literal(call, chain),
            methods=frozenset(method_call.method for method_call in chain.calls),
            line=line,
            is_conditional=line in self._source.conditions,
        )

    def _is_literal(self, call: FunctionCall, chain: Chain) -> bool:
        """Whether source shows the whole of a definition."""
        for method in ("Input", "Output", "Attr"):
            if not all(map(literal, chain.arguments_of(method))):
                return False
        ends_here = self.words[chain.end : chain.end + 1] == [";"]
        lines = self.lines[call.start : chain.end]
        conditions = {self._source.conditions.get(line) for line in lines}
        return ends_here and not chain.has_unknown_macro and len(conditions) == 1

    def _c_api_definition(self, name: str, call: FunctionCall) -> OpDefinition:
        # Statements build such an op, and any may be in a loop or a helper, so none is read.
        line = self.lines[call.start]
        return OpDefinition(
            name=name,
            inputs=(),
            outputs=(),
            attrs=(),
            is_literal=False,
            line=line,
            is_conditional=line in self._source.conditions,
        )

    # Kernels

    @functools.cached_property
    def kernels(self) -> list[Kernel]:
        """The kernels that the file registers, but for those whose op's name cannot be read."""
        kernels = []
        for call in cpp_calls.calls_of(self.words, *KERNEL_MACROS):
            kernels.append(self._kernel(call))
        for call in cpp_calls.calls_of(self.words, _C_API_KERNEL):
            kernels.append(self._c_api_kernel(call))
        return list(dict.fromkeys(filter(None, kernels)))

    def _kernel(self, call: FunctionCall) -> Kernel | None:
        builder = cpp_calls.kernel_builder(call.arguments)
        if builder is None:
            return None
        op = self._string(builder.name)
        if not op:
            return None

        # Such as `ns::RollOp<CPUDevice, T>`.
        qualified_class, _, _ = "".join(builder.implementation).partition("<")
        return Kernel(
            op=op,
            device=XLA if call.function == XLA_MACRO else _device_of(builder.chain),
            host_memory=_first_strings(builder.chain, "HostMemory"),
            constrained=_first_strings(builder.chain, "TypeConstraint"),
            implementation=qualified_class.rpartition(":")[2],
            line=self.lines[call.start],
        )

    def _c_api_kernel(self, call: FunctionCall) -> Kernel | None:
        """Read `TF_NewKernelBuilder(op, device, ...)`."""
        op_argument, _, others = " ".join(call.arguments).partition(" , ")
        device_argument, _, _ = others.partition(" , ")
        op = self._string([op_argument])
        if not op:
            return None
        last_word = device_argument.rpartition(" ")[2]  # of `tensorflow :: DEVICE_CPU`
        return Kernel(op=op, device=_device(last_word), line=self.lines[call.start])

    def class_body(self, name: str) -> tuple[list[str], list[int]]:
        """Return the words in a class, and their lines: none, if another file defines it."""
        for position, word in enumerate(self.words[:-1]):
            if word not in ("class", "struct") or self.words[position + 1] != name:
                continue
            opening = position
            while opening < len(self.words) and self.words[opening] not in ("{", ";"):
                opening += 1
            body, end = enclosed(self.words, opening)
            if body:  # a forward declaration has none
                return body, self.lines[opening + 1 : end - 1]
        return [], []


def _type_macros(*texts: bytes) -> dict[str, Macro]:
    """Define each TF_CALL macro in these texts to go through one type, which stands for all."""
    macros = {}
    for text in texts:
        for written in re.findall(rb"TF_CALL_\w+", text):
            name = written.decode()
            macros[name] = Macro(name, parameters=("m",), body=("m", "(", "T", ")"))
    return macros


@functools.lru_cache(maxsize=128)
def _macros_in(header: bytes) -> list[Macro]:
    return [item for item in preprocessor.parse(header).items if isinstance(item, Macro)]


def _literal_specs(chain: Chain, method: str) -> tuple[str, ...]:
    """Return the argument of each call of a method, where that is a string."""
    specs = map(literal, chain.arguments_of(method))
    return tuple(filter(None, specs))


def _first_strings(chain: Chain, method: str) -> tuple[str, ...]:
    """Return the first argument of each call of a method, where that is a string."""
    strings = [literal(arguments[:1]) for arguments in chain.arguments_of(method)]
    return tuple(filter(None, strings))


def _device_of(chain: Chain) -> str:
    for arguments in chain.arguments_of("Device"):
        if arguments:
            return _device(arguments[-1])
    return ""


def _device(word: str) -> str:
    """Return the device that `DEVICE_CPU` or `"CPU"` names, and "" for a variable."""
    if word.startswith(("DEVICE_", '"')):
        return word.removeprefix("DEVICE_").strip('"')
    return ""


_shared_code = functools.lru_cache(maxsize=1024)(Code)


def code(data: bytes, headers: tuple[bytes, ...] = ()) -> Code:
    """Read a C++ file. The result is shared, so callers must not change it."""
    # A cache on this function would read `code(data)` and `code(data, ())` once each.
    return _shared_code(data, headers)


@functools.lru_cache(maxsize=1024)
def may_register(data: bytes) -> bool:
    """Whether a file may register an op or a kernel. This spares reading most files as C++."""
    return any(sign in data for sign in _SIGNS_OF_REGISTRATION)


def gpu_only_ops(sources: Iterable[bytes]) -> set[str]:
    """Return the ops to which these files give a kernel for a GPU, and for no other device."""
    devices: dict[str, set[str]] = {}
    for data in sources:
        for kernel in code(data).kernels:
            devices.setdefault(kernel.op, set()).add(kernel.device)
    return {op for op in devices if devices[op] == {"GPU"}}


def op_definitions(data: bytes) -> dict[str, OpDefinition]:
    """Return the ops that a file defines, by name."""
    may_use_a_macro = b"REGISTER_" in data and b"_OP" in data
    if not may_use_a_macro and _C_API_OP.encode() not in data:
        return {}
    return {op.name: op for op in code(data).ops}


def mentions(data: bytes, op: str) -> bool:
    """Whether an op's name is a string in the code, as where an unknown macro registers it."""
    return op.encode() in data and f'"{op}"' in code(data).words


def as_written(op: str) -> str:
    """Return the part of an op's name that source must spell. A macro adds `HandleOp`."""
    return op.removesuffix("HandleOp")


def spec_name(spec: str) -> str:
    """Return the name in a spec: "x: T" gives "x"."""
    return spec.partition(":")[0].strip()
