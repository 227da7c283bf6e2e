"""Protocol buffers: what a `.proto` imports, and the files that protoc makes of it."""

import posixpath
import re
from collections.abc import Iterable

IMPORT = re.compile(rb'^(\s*import\s+(?:public\s+|weak\s+)?)(")([^"\n]+)"', re.MULTILINE)
ENDING = ".proto"
HEADER_ENDING = ".pb.h"


def imports(data: bytes) -> list[str]:
    """Return the paths of the protos that a proto imports."""
    return [statement[3].decode(errors="replace") for statement in IMPORT.finditer(data)]


def generated_header(proto: str) -> str:
    """Return the path of a proto's C++ header."""
    return proto.removesuffix(ENDING) + HEADER_ENDING


def generated_source(proto: str) -> str:
    """Return the path of a proto's C++ source."""
    return proto.removesuffix(ENDING) + ".pb.cc"


def generated_module(proto: str) -> str:
    """Return the path of a proto's Python module."""
    return proto.removesuffix(ENDING).replace("-", "_") + "_pb2.py"


def source_of_module(module: str) -> str | None:
    """Return the proto from which a module is generated, if its name says that it is."""
    for suffix in ("_pb2", "_pb2_grpc"):
        if module.endswith(suffix):
            return module.removesuffix(suffix).replace(".", "/") + ENDING
    return None


def is_named_in(proto: str, modules: Iterable[bytes]) -> bool:
    """Whether any of these Python sources has the name of a proto's module."""
    name, _ = posixpath.splitext(posixpath.basename(generated_module(proto)))
    word = re.compile(rb"\b%s\b" % re.escape(name.encode(errors="replace")))
    return any(word.search(module) for module in modules)
