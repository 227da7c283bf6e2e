"""Protocol buffers: what a `.proto` imports, and the C++ files that protoc makes of it."""

import re

_IMPORT = re.compile(rb'^\s*import\s+(?:public\s+|weak\s+)?"([^"\n]+)"', re.MULTILINE)
_ENDING = ".proto"


def imports(data: bytes) -> list[str]:
    """Return the paths of the protos that a proto imports."""
    return [path.decode(errors="replace") for path in _IMPORT.findall(data)]


def generated_header(proto: str) -> str:
    """Return the path of a proto's C++ header."""
    return proto.removesuffix(_ENDING) + ".pb.h"


def generated_source(proto: str) -> str:
    """Return the path of a proto's C++ source."""
    return proto.removesuffix(_ENDING) + ".pb.cc"
