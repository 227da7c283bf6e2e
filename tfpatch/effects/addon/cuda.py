"""Compiling a set's GPU code with nvcc."""

import os
import shutil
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

    def host_flags(self) -> list[str]:
        """Return the flags that let the other files register and launch the GPU kernels."""
        return [_GPU_BUILD, *self._includes()]

    def link_flags(self) -> list[str]:
        return [f"-L{self.folder}/lib64", f"-L{self.folder}/lib", "-lcudart_static"]

    def _includes(self) -> list[str]:
        """Return flags that find CUDA's headers, by TensorFlow's path for them and by their own."""
        headers = self.folder / "include"
        links = cache.folder("cuda", cache.key(self.folder))
        cache.mirror(links, {places.CUDA_HEADERS: headers})
        return toolchain.system_includes([str(links), str(headers)])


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
