"""The kernels that a build certainly registers, one for each type, and its C++ gradients.

`cpp.Code.kernels` answers "is there any kernel?" and so keeps every branch of a condition. This
answers "are there two?", and so leaves out whatever source cannot decide.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tfpatch.ground.text.cpp import preprocessor
from tfpatch.ground.text.cpp.preprocessor import Macro, enclosed, literal
from tfpatch.model.layout import cpp, places, specs

# An ordinary build for CUDA, which has every kernel of a build for the CPU too.
_BUILD = (
    ("GOOGLE_CUDA", True),
    ("TENSORFLOW_USE_ROCM", False),
    ("TENSORFLOW_USE_SYCL", False),
    ("IS_MOBILE_PLATFORM", False),
    ("__ANDROID_TYPES_SLIM__", False),
)
# C++ has two registries of gradients: that of its own API, and that of functions.
GRADIENT_REGISTRIES = {
    "REGISTER_GRADIENT_OP": "tensorflow/cc/gradients",
    "REGISTER_NO_GRADIENT_OP": "tensorflow/cc/gradients",
    "REGISTER_OP_GRADIENT": places.OPS,
    "REGISTER_OP_NO_GRADIENT": places.OPS,
}
_KNOWN_METHODS = {"Device", "TypeConstraint", "HostMemory", "Label", "Priority"}
_DTYPES = {"tstring": "string", "ResourceHandle": "resource", "Variant": "variant", "int": "int32"}


@dataclass(frozen=True)
class Registration:
    op: str
    device: str  # such as CPU; XLA, or XLA and a device
    label: str
    priority: str
    types: frozenset[tuple[str, str]]  # each constrained attribute, with its dtype
    line: int = field(compare=False)

    def clashes_with(self, other: "Registration") -> bool:
        """Whether some node matches both, so that TensorFlow cannot choose."""
        if (self.op, self.device, self.label, self.priority) != (
            other.op,
            other.device,
            other.label,
            other.priority,
        ):
            return False
        both = self.types | other.types
        return len(both) == len(dict(both))  # no attribute is asked to be two types


@dataclass(frozen=True)
class Gradient:
    op: str
    registry: str  # the folder that holds its stock gradients
    line: int = field(compare=False)


def gradients_in(data: bytes) -> list[Gradient]:
    if b"_GRADIENT" not in data:
        return []
    tokens = preprocessor.expand(preprocessor.compiled(data, _BUILD), {})
    words = [token.text for token in tokens]
    found = []
    for at, word in enumerate(words):
        if word in GRADIENT_REGISTRIES and (op := literal(words[at + 2 : at + 3])):
            found.append(Gradient(op, GRADIENT_REGISTRIES[word], tokens[at].line))
    return found


@functools.lru_cache(maxsize=256)
def in_file(data: bytes, headers: tuple[bytes, ...]) -> list[Registration]:
    macros: dict[str, Macro] = {}
    for header in headers:
        for item in preprocessor.compiled(header, _BUILD).items:
            if isinstance(item, Macro):
                preprocessor.define(macros, item)
    tokens = preprocessor.expand(preprocessor.compiled(data, _BUILD), macros)
    words = [token.text for token in tokens]
    found = []
    for at, word in enumerate(words):
        if word in cpp.KERNEL_MACROS:
            arguments, _ = enclosed(words, at + 1)
            if registration := _registration(arguments, word == cpp.XLA_MACRO, tokens[at].line):
                found.append(registration)
    return found


def _registration(arguments: list[str], is_xla: bool, line: int) -> Registration | None:
    if "Name" not in arguments:
        return None
    name, end = enclosed(arguments, arguments.index("Name") + 1)
    op = literal(name)
    calls, _ = cpp.chain(arguments, end)
    if not op or any(call.method.isupper() for call in calls):  # a macro from elsewhere
        return None
    given = {call.method: "".join(call.arguments) for call in calls}
    device = given.get("Device", "").rpartition(":")[2].removeprefix("DEVICE_").strip('"')
    label, priority = given.get("Label", ""), given.get("Priority", "0")
    if is_xla:  # there, types do not tell two kernels apart
        return Registration(op, f"{cpp.XLA} {device}".strip(), label, priority, frozenset(), line)
    types = frozenset(_constraints(calls))
    is_understood = given.keys() <= _KNOWN_METHODS and all(map(all, types))
    if not device.isupper() or not is_understood:
        return None
    return Registration(op, device, label, priority, types, line)


def _constraints(calls: list[cpp.MethodCall]) -> Iterator[tuple[str, str]]:
    """Each type constraint's attribute and dtype. Either is empty where source does not tell it."""
    for call in calls:
        if call.method == "TypeConstraint":
            name = re.sub(r".*:|_t$", "", "".join(call.template))
            dtype = _DTYPES.get(name, name)
            yield literal(call.arguments) or "", dtype if specs.is_dtype(dtype) else ""
