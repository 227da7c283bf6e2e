"""Turning the sets' protos into code, with the protoc that matches the wheel's protobuf."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tfpatch.effects.addon import toolchain
from tfpatch.effects.wheel import conda
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.files import File
from tfpatch.ground.system.say import Say
from tfpatch.model.layout import protos
from tfpatch.model.ops import roles
from tfpatch.model.sets.model import Adopted
from tfpatch.plan.run import own_protos
from tfpatch.plan.run.description import RunDescription
from tfpatch.plan.run.planned_changes import AddedFile

_VERSION_HEADER = "google/protobuf/stubs/common.h"
_VERSION = re.compile(rb"#define GOOGLE_PROTOBUF_VERSION (\d+)(\d{3})(\d{3})\b")


class ProtocFailure(Exception):
    """A proto does not compile. Its text is the problem to report."""


def with_generated(description: RunDescription, *, wheel: Wheel, say: Say) -> RunDescription:
    """Add to a run the C++ and the Python that it needs of its protos. Raises ProtocFailure."""
    proto_of_output = {}
    for proto in own_protos.for_cpp(description):
        proto_of_output[protos.generated_header(proto)] = proto
        proto_of_output[protos.generated_source(proto)] = proto
    for proto in own_protos.for_python(description):
        proto_of_output[protos.generated_module(proto)] = proto
    if not proto_of_output:
        return description

    files = dict(description.files)
    modules = list(description.modules)
    adopted = dict(description.adopted)
    for path, data in _generate(proto_of_output, description, wheel=wheel, say=say).items():
        set_name = files[proto_of_output[path]].set_name
        if roles.is_python(path) and set_name in adopted:
            data = _with_own_imports(data, adopted[set_name])
            adopted[set_name] = _with_module(adopted[set_name], path, data)
        elif roles.is_python(path):
            modules.append(path)
        files[path] = AddedFile(data=data, set_name=set_name)
    return replace(
        description, files=files, modules=tuple(modules), adopted=adopted, generated=proto_of_output
    )


def _generate(
    proto_of_output: Mapping[str, str], description: RunDescription, *, wheel: Wheel, say: Say
) -> dict[str, bytes]:
    # Generated code compiles only against the headers of the very protobuf that made it.
    program = conda.program("protoc", _protobuf_version(wheel), say, package="libprotobuf")
    paths = own_protos.with_imports(proto_of_output.values(), description)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cache.mirror(folder, {path: description.files[path].data for path in paths})
        _run(program, paths, folder=folder, wheel=wheel)
        return {path: (folder / path).read_bytes() for path in proto_of_output}


def _run(program: Path, paths: Sequence[str], *, folder: Path, wheel: Wheel) -> None:
    command = [str(program), f"--cpp_out={folder}", f"--python_out={folder}"]
    command += [f"--proto_path={root}" for root in (folder, *wheel.includes)]
    protoc = toolchain.run([*command, *(str(folder / path) for path in paths)])
    if protoc.returncode:
        raise ProtocFailure(f"a proto did not compile\n{protoc.stderr.rstrip()}")


def _with_own_imports(module: bytes, adopted: Adopted) -> bytes:
    """Have a generated module import its siblings by the names that their author uses."""
    package = re.escape(adopted.folder.replace("/", ".").encode())

    def rewrite(statement: re.Match[bytes]) -> bytes:
        own_package = (adopted.import_as.encode() + statement[1]).lstrip(b".")
        if not own_package:
            return b"import "
        return b"from %s import " % own_package

    return re.sub(rb"^from %s((?:\.\w+)*) import " % package, rewrite, module, flags=re.MULTILINE)


def _with_module(adopted: Adopted, path: str, data: bytes) -> Adopted:
    """Count a generated module among an adopted set's files, so that a package ships it."""
    source = path.removeprefix(f"{adopted.folder}/")
    entry = replace(adopted.files[-1], file=path, contents=File(data), source=source)
    return replace(adopted, files=(*adopted.files, entry))


def _protobuf_version(wheel: Wheel) -> str:
    version = _VERSION.search(wheel.header(_VERSION_HEADER) or b"")
    if not version:
        raise EnvironmentFault(f"cannot tell which protobuf TensorFlow {wheel.version} has")
    return ".".join(str(int(part)) for part in version.groups())
