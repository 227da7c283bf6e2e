"""What can be built and tested against one wheel, and what cannot."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from tfpatch.addon.sources import Source, gather
from tfpatch.errors import Refused, did_you_mean
from tfpatch.layout import api, cpp, places, versions
from tfpatch.layout.packages import stem
from tfpatch.planning.parts import named_after
from tfpatch.sets.model import PatchSet
from tfpatch.wheel.probe import Wheel


@dataclass
class Addon:
    """Paths are those of the tree."""

    files: Mapping[str, Source]
    compiled: list[str] = field(default_factory=list)
    for_gpu: list[str] = field(default_factory=list)
    wrapped: dict[str, list[str]] = field(default_factory=dict)  # the ops of each generated module
    modules: list[str] = field(default_factory=list)
    user_wrappers: list[str] = field(default_factory=list)
    api_defs: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # tests, each with the reason
    absent_ops: list[str] = field(default_factory=list)  # the sets' ops that cannot be built this way
    not_covered: list[str] = field(default_factory=list)

    @property
    def ops(self) -> list[str]:
        return [op for ops in self.wrapped.values() for op in ops]

    @property
    def has_xla(self) -> bool:
        return any(_is_xla(self.files[path]) for path in self.compiled)

    def shown(self, path: str) -> str:
        return self.files[path].own_path or path


def release_of(wheel: Wheel) -> Version:
    return versions.plain(Version(wheel.version))


def _is_xla(source: Source) -> bool:
    return b"tensorflow/compiler/tf2xla/" in source.data


def assemble(sets: Sequence[PatchSet], wheel: Wheel) -> Addon:
    release = release_of(wheel)
    found = gather(sets, release)
    wrappers = {f"{posixpath.dirname(places.USER_OPS_PY)}/{op}.wrapper": s for op, s in found.user_wrappers.items()}
    addon = Addon({**found.files, **wrappers}, not_covered=found.not_covered)
    native = [path for path in sorted(found.files) if path.endswith((".cc", ".cpp")) and not _is_program(path)]
    defined = {op: path for path in native for op in cpp.op_definitions(found.files[path].data)}
    obstacles = {op: f"the wheel already has {op}" for op in defined.keys() & set(wheel.ops)}
    for op in (op for patch_set in sets for op in patch_set.ops if op.serves(release)):
        if op.definition and op.definition not in found.files:
            obstacles[op.name] = f"{op.name} is defined in {op.definition}, which only a build compiles"
        elif op.definition and op.name not in defined:  # a macro from a header may register it
            defined[op.name] = op.definition
        elif not found.not_covered and not any(cpp.mentions(found.files[path].data, op.name) for path in native):
            raise Refused(f"no file below files/ registers the op {op.name}{did_you_mean(op.name, defined)}")
    # A diff can put an op's definition into an existing file, and bring its kernel as a new one.
    for kernel in (
        kernel for path in native if found.not_covered for kernel in cpp.code(found.files[path].data).kernels
    ):
        if kernel.op not in (*defined, *obstacles, *wheel.ops):
            obstacles[kernel.op] = f"{kernel.op} is defined in none of the sets' own files"
    addon.absent_ops = sorted(obstacles)
    addon.not_covered += [obstacles[op] for op in addon.absent_ops]
    for path in native:
        _place_native(addon, path, wheel, obstacles)
    for name, path in defined.items():
        if name not in obstacles:
            generated = f"{places.module_name(places.PYTHON_OPS)}.gen_{stem(path)}"
            module = wheel.user_ops_module if path.startswith(places.USER_OPS) else generated
            addon.wrapped.setdefault(module, []).append(name)
    addon.api_defs = [path for path in sorted(found.files) if path.startswith(places.API_DEFS)]
    addon.user_wrappers = [path for path in wrappers if stem(path) not in obstacles]
    _place_python(addon, sets, wheel, obstacles)
    return addon


def _is_program(path: str) -> bool:
    """A test or the like, rather than a part of the library."""
    return path.endswith(("_test.py", "_test.cc", "_benchmark.cc", "_fuzz.cc"))


def _place_native(addon: Addon, path: str, wheel: Wheel, obstacles: Mapping[str, str]) -> None:
    source = addon.files[path]
    code = cpp.code(source.data) if obstacles else None
    ops = {op.name for op in code.ops} | {kernel.op for kernel in code.kernels} if code else set()
    if ops and ops <= obstacles.keys():
        addon.not_covered.append(f"{path}: not compiled")
    elif _is_xla(source) and not wheel.has_xla_headers:
        addon.not_covered.append(f"{path}: the wheel of TensorFlow {wheel.version} has no tf2xla headers")
    else:
        (addon.for_gpu if ".cu." in path else addon.compiled).append(path)


def _place_python(addon: Addon, sets: Sequence[PatchSet], wheel: Wheel, obstacles: Mapping[str, str]) -> None:
    release = release_of(wheel)
    ops = [op for patch_set in sets for op in patch_set.ops if op.serves(release)]
    kernels = [kernel for patch_set in sets for kernel in patch_set.xla_kernels if kernel.serves(release)]
    of_xla = {path for kernel in kernels for path in kernel.tests or ()}
    named = {*of_xla, *(path for op in ops for path in op.tests or ())}
    addon.left_out = dict.fromkeys(sorted(named - addon.files.keys()), "it is a file of TensorFlow's own")
    for path in sorted(path for path in addon.files if path.endswith(".py") or _is_program(path)):
        concerned = [reason for op, reason in obstacles.items() if _concerns(path, addon.files[path], op)]
        if (
            posixpath.basename(path).startswith("test_")
            and b"def test" in addon.files[path].data
            and not (_is_program(path) or path in named)
        ):
            addon.left_out[path] = "a test's name must end in _test.py, or be listed under `tests`"
        elif not _is_program(path) and path not in named:
            is_usable = not concerned or any(_concerns(path, addon.files[path], op) for op in addon.ops)
            addon.modules += [path] * (is_usable and path.startswith(f"{places.TOP}/"))
        elif not path.endswith(".py"):
            addon.left_out[path] = "the wheel has no gtest"
        elif concerned:
            addon.left_out[path] = concerned[0]
        elif not wheel.has_xla_headers and (path in of_xla or path.endswith("_xla_test.py")):
            addon.left_out[path] = f"the wheel of TensorFlow {wheel.version} has no tf2xla headers"
        elif b"tensorflow.compiler.tests" in addon.files[path].data:
            addon.left_out[path] = "the wheel has no xla_test.py"
        else:
            addon.tests.append(path)


def _concerns(path: str, source: Source, op: str) -> bool:
    names = re.compile(rf"\b({op}|{api.snake_case(op)})\b".encode())
    return bool(names.search(source.data) or named_after(op, [path], places.TOP, r"(_xla)?(_test|_grad)?\.py"))
