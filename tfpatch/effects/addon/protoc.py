"""Turning the sets' protos into C++, with the protoc that matches the wheel's protobuf."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from tfpatch.effects.addon import toolchain
from tfpatch.effects.wheel import conda
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say
from tfpatch.model.layout import cpp, naming, protos
from tfpatch.model.ops import roles
from tfpatch.plan.run.description import RunDescription

_VERSION_HEADER = "google/protobuf/stubs/common.h"
_VERSION = re.compile(rb"#define GOOGLE_PROTOBUF_VERSION (\d+)(\d{3})(\d{3})\b")


class ProtocFailure(Exception):
    """A proto does not compile. Its text is the problem to report."""


def needed_protos(description: RunDescription) -> list[str]:
    """List the sets' protos that their C++ includes, and those that these import."""
    own = set(filter(roles.is_proto, description.other_sources))
    if not own:
        return []
    wanted = []
    for path, file in description.files.items():
        if not roles.is_cpp(path) or roles.is_program(path):
            continue
        for include in cpp.includes(file.data):
            proto = naming.source_of_header(include.path)
            wanted += [proto, posixpath.normpath(posixpath.join(posixpath.dirname(path), proto))]

    needed = []
    for path in wanted:  # which grows
        if path in own and path not in needed:
            needed.append(path)
            wanted += protos.imports(description.files[path].data)
    return sorted(needed)


def generate(
    paths: Sequence[str], description: RunDescription, *, wheel: Wheel, place: Path, say: Say
) -> dict[str, bytes]:
    """Return the header and the source of each proto, by path. Raises ProtocFailure."""
    if not paths:
        return {}
    # Generated code compiles only against the headers of the very protobuf that made it.
    program = conda.program("protoc", _protobuf_version(wheel), say, package="libprotobuf")

    folder = place / "protos"
    folder.mkdir(exist_ok=True)
    cache.mirror(folder, {path: description.files[path].data for path in paths})
    command = [str(program), f"--cpp_out={folder}"]
    command += [f"--proto_path={root}" for root in (folder, *wheel.includes)]
    protoc = toolchain.run([*command, *(str(folder / path) for path in paths)])
    if protoc.returncode:
        raise ProtocFailure(f"a proto did not compile\n{protoc.stderr.rstrip()}")

    files = {}
    for path in paths:
        for generated in (protos.generated_header(path), protos.generated_source(path)):
            files[generated] = (folder / generated).read_bytes()
    return files


def _protobuf_version(wheel: Wheel) -> str:
    version = _VERSION.search(wheel.header(_VERSION_HEADER) or b"")
    if not version:
        raise EnvironmentFault(f"cannot tell which protobuf TensorFlow {wheel.version} has")
    return ".".join(str(int(part)) for part in version.groups())
