"""The kernels that a build certainly registers, one for each type, and its C++ gradients.

`cpp.Code.kernels` answers "is there any kernel?" and so keeps every branch of a condition. This
answers "are there two?", and so leaves out whatever source cannot decide.
"""

import functools
import re
from dataclasses import dataclass, field

from tfpatch.ground.text.cpp import preprocessor
from tfpatch.ground.text.cpp.preprocessor import Macro, literal
from tfpatch.model.layout import cpp, cpp_calls, places, specs
from tfpatch.model.layout.cpp_calls import Chain, FunctionCall

# The macros of an ordinary build for CUDA, which has every kernel of a build for the CPU too.
_ORDINARY_BUILD = (
    ("GOOGLE_CUDA", True),
    ("TENSORFLOW_USE_ROCM", False),
    ("TENSORFLOW_USE_SYCL", False),
    ("IS_MOBILE_PLATFORM", False),
    ("__ANDROID_TYPES_SLIM__", False),
)
# C++ has two registries of gradients: that of its own API, and that of functions. Each is known
# here by the folder that holds its stock gradients.
_REGISTRY_OF_MACRO = {
    "REGISTER_GRADIENT_OP": places.CC_GRADIENTS,
    "REGISTER_NO_GRADIENT_OP": places.CC_GRADIENTS,
    "REGISTER_OP_GRADIENT": places.OPS,
    "REGISTER_OP_NO_GRADIENT": places.OPS,
}
# Any other method of the builder may tell two kernels apart in a way that is not read here.
_KNOWN_METHODS = {"Device", "TypeConstraint", "HostMemory", "Label", "Priority"}
_DTYPE_OF_CPP_TYPE = {
    "tstring": "string",
    "ResourceHandle": "resource",
    "Variant": "variant",
    "int": "int32",
}

TypeConstraints = frozenset[tuple[str, str]]  # each constrained attribute, with its dtype


@dataclass(frozen=True, kw_only=True)
class Registration:
    """One kernel, by all that TensorFlow looks at when it chooses a kernel for a node."""

    op: str
    device: str  # such as CPU; XLA, or XLA and a device
    label: str
    priority: str
    types: TypeConstraints
    line: int = field(compare=False)

    def clashes_with(self, other: "Registration") -> bool:
        """Whether some node matches both kernels, so that TensorFlow cannot choose."""
        if self.op != other.op or self.device != other.device:
            return False
        if self.label != other.label or self.priority != other.priority:
            return False
        # A node can meet both sets of constraints unless they ask one attribute to be two types.
        constraints = self.types | other.types
        attributes = {attribute for attribute, _ in constraints}
        return len(attributes) == len(constraints)


@dataclass(frozen=True, kw_only=True)
class Gradient:
    """A C++ gradient, or the statement that an op has none."""

    op: str
    registry: str  # the folder that holds its stock gradients
    line: int = field(compare=False)


def gradients_in(data: bytes) -> list[Gradient]:
    """Return the gradients that a C++ file certainly registers."""
    if b"_GRADIENT" not in data:
        return []
    tokens = preprocessor.expand(preprocessor.compiled(data, _ORDINARY_BUILD), {})
    words = [token.text for token in tokens]
    gradients = []
    for call in cpp_calls.calls_of(words, *_REGISTRY_OF_MACRO):
        op = literal(call.arguments[:1])
        if op:
            registry = _REGISTRY_OF_MACRO[call.function]
            gradients.append(Gradient(op=op, registry=registry, line=tokens[call.start].line))
    return gradients


@functools.lru_cache(maxsize=256)
def in_file(data: bytes, headers: tuple[bytes, ...]) -> list[Registration]:
    """Return the kernels that a file certainly registers. `headers` hold more macros."""
    source = preprocessor.compiled(data, _ORDINARY_BUILD)
    tokens = preprocessor.expand(source, _macros_in(headers))
    words = [token.text for token in tokens]
    registrations = []
    for call in cpp_calls.calls_of(words, *cpp.KERNEL_MACROS):
        registration = _registration(call, line=tokens[call.start].line)
        if registration:
            registrations.append(registration)
    return registrations


@functools.lru_cache(maxsize=32)
def _macros_in(headers: tuple[bytes, ...]) -> dict[str, Macro]:
    macros: dict[str, Macro] = {}
    for header in headers:
        for item in preprocessor.compiled(header, _ORDINARY_BUILD).items:
            if isinstance(item, Macro):
                preprocessor.define(macros, item)
    return macros


def _registration(call: FunctionCall, *, line: int) -> Registration | None:
    """Read one use of a kernel macro, or return None where source does not show all of it."""
    builder = cpp_calls.kernel_builder(call.arguments)
    if builder is None:
        return None
    op = literal(builder.name)
    if not op or builder.chain.has_unknown_macro:
        return None

    given = {link.method: "".join(link.arguments) for link in builder.chain.calls}
    unqualified_device = given.get("Device", "").rpartition(":")[2]
    device = unqualified_device.removeprefix("DEVICE_").strip('"')

    types: TypeConstraints | None
    if call.function == cpp.XLA_MACRO:
        device = f"{cpp.XLA} {device}".strip()
        types = frozenset()  # there, types do not tell two kernels apart
    elif device.isupper() and given.keys() <= _KNOWN_METHODS:
        types = _type_constraints(builder.chain)
    else:
        return None
    if types is None:
        return None

    return Registration(
        op=op,
        device=device,
        label=given.get("Label", ""),
        priority=given.get("Priority", "0"),
        types=types,
        line=line,
    )


def _type_constraints(chain: Chain) -> TypeConstraints | None:
    """Return a kernel's type constraints, or None where source does not tell one of them."""
    constraints = set()
    for call in chain.calls:
        if call.method != "TypeConstraint":
            continue
        attribute = literal(call.arguments)
        cpp_type = re.sub(r".*:|_t$", "", "".join(call.template))  # `std::int64_t` gives `int64`
        dtype = _DTYPE_OF_CPP_TYPE.get(cpp_type, cpp_type)
        if not attribute or not specs.is_dtype(dtype):
            return None
        constraints.add((attribute, dtype))
    return frozenset(constraints)
