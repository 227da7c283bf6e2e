"""Compiling a set's GPU code with nvcc."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.addon import toolchain
from tfpatch.effects.addon.toolchain import Toolchain
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache, machine
from tfpatch.model.layout import places

_GPU_BUILD = "-DGOOGLE_CUDA=1"
_NVCC_FLAGS = (
    *("-x", "cu"),  # the files end in .cc, which nvcc would take for host code
    _GPU_BUILD,
    "-DNDEBUG",
    "-O2",
    "--expt-relaxed-constexpr",
    *("-Xcompiler", "-fPIC"),
)

_FOLDER_LINE = "#$ TOP="
_INCLUDE_OF_RUNTIME = re.compile(rb"""^\s*#\s*include\s*[<"]cuda_runtime(_api)?\.h""", re.MULTILINE)


@dataclass(frozen=True)
class Toolkit:
    """An installation of CUDA."""

    folder: Path

    def nvcc(self) -> Toolchain:
        return toolchain.find(str(self.folder / "bin/nvcc"))

    def nvcc_flags(self, wheel: Wheel) -> list[str]:
        """Return the flags that compile GPU code against this wheel."""
        return [
            *_NVCC_FLAGS,
            *wheel.compile_flags,
            *toolchain.system_includes(wheel.includes),
            *self._includes(),
            *machine.flags("NVCCFLAGS"),
        ]

    def host_flags(self, wheel: Wheel) -> list[str]:
        """Return the flags that let the other files call CUDA, and register GPU kernels."""
        if not wheel.has_cuda:
            return self._includes()
        return [_GPU_BUILD, *self._includes()]

    def link_flags(self) -> list[str]:
        return [f"-L{self.folder}/lib64", f"-L{self.folder}/lib", "-lcudart_static"]

    def _includes(self) -> list[str]:
        """Return flags that find CUDA's headers, by TensorFlow's path for them and by their own."""
        headers = self.folder / "include"
        links = cache.folder("cuda", cache.key(self.folder))
        cache.mirror(links, {places.CUDA_HEADERS: headers})
        return toolchain.system_includes([str(links), str(headers)])


def includes_runtime(source: bytes) -> bool:
    """Whether host code includes a header of CUDA's runtime."""
    return bool(_INCLUDE_OF_RUNTIME.search(source))


def called_from(host_objects: Sequence[Path], gpu_objects: Mapping[str, Path]) -> list[str]:
    """Return the GPU sources that the host code cannot be loaded without.

    Code that has no `#if GOOGLE_CUDA` calls its launchers even in a wheel without CUDA. The other
    GPU sources may use symbols that such a wheel lacks.
    """
    needed = _symbols(host_objects, "--undefined-only") - _symbols(host_objects, "--defined-only")
    offers = {path: _symbols([file], "--defined-only") for path, file in gpu_objects.items()}
    called = []
    while found := [path for path in offers if not offers[path].isdisjoint(needed)]:
        for path in found:
            del offers[path]
            called.append(path)
            needed |= _symbols([gpu_objects[path]], "--undefined-only")
    return called


def _symbols(objects: Sequence[Path], kind: str) -> set[str]:
    nm = toolchain.first_on_path(["nm", "llvm-nm"])
    if not nm or not objects:
        return set()
    listing = toolchain.run([nm, kind, "--extern-only", "-P", *map(str, objects)])
    return {line.partition(" ")[0] for line in listing.stdout.splitlines()}


def find_toolkit() -> Toolkit | None:
    """Find the toolkit of the nvcc on PATH, if there is one."""
    nvcc = shutil.which("nvcc")
    if not nvcc:
        return None
    # The nvcc on PATH can be a link or a script. Its dry run names the real folder.
    dry_run = toolchain.run([nvcc, "--dryrun", "-c", "-x", "cu", os.devnull])
    for line in dry_run.stderr.splitlines():
        if line.startswith(_FOLDER_LINE):
            folder = line.removeprefix(_FOLDER_LINE)
            return Toolkit(Path(folder).resolve())
    return None
