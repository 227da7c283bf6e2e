"""The compiler and the linker, and their flags."""

import functools
import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import machine
from tfpatch.ground.system.errors import EnvironmentFault

_VERSIONED_CLANGS = [f"clang++-{major}" for major in range(30, 13, -1)]
# A set that serves old releases must use names that new ones deprecate.
_WARNINGS = ("-Wall", "-Wno-sign-compare", "-Wno-deprecated-declarations")
# For the frames of a crash. Older releases of addr2line cannot read clang's DWARF 5.
_LINE_NUMBERS = ("-gdwarf-4", "-g1")
_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH")


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    identity: str  # changes when the same command could give other code

    @property
    def is_clang(self) -> bool:
        return "clang version" in self.identity

    def flags(self, wheel: Wheel, optimised: bool) -> list[str]:
        """TensorFlow's headers count as the system's, which silences their warnings and not the user's."""
        includes = [flag for folder in wheel.includes for flag in ("-isystem", folder)]
        # The wheel was built with NDEBUG, and some of its classes have another layout without.
        flags = ["-fPIC", "-O2" if optimised else "-O0", "-DNDEBUG", *_LINE_NUMBERS, *_WARNINGS]
        return [*flags, *wheel.compile_flags, *includes, *machine.flags("CXXFLAGS")]

    @functools.cached_property
    def linker_flags(self) -> list[str]:
        for name in ("lld", "mold", "gold"):
            trial = [*self.command, f"-fuse-ld={name}", "-Wl,--version"]
            if (
                shutil.which(f"ld.{name}")
                and not subprocess.run(trial, capture_output=True).returncode
            ):
                return [f"-fuse-ld={name}"]
        return []


def find(given: str | None) -> Toolchain:
    words = [given] if given and shutil.which(given) else machine.words(given or "", "the compiler")
    found = next(
        filter(None, map(shutil.which, words[:1] or ["clang++", *_VERSIONED_CLANGS, "g++", "c++"])),
        None,
    )
    if not found:
        raise EnvironmentFault(
            f"{given} is not a program" if given else "no C++ compiler was found",
            hint="Install clang or g++, or name one with --compiler.",
        )
    command = (os.path.abspath(found), *words[1:])
    done = subprocess.run([*command, "--version"], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise EnvironmentFault(
            f"`{shlex.join(command)} --version` failed", problems=done.stderr.splitlines()[-3:]
        )
    paths = [os.environ.get(name) for name in _SEARCH_PATHS]
    return Toolchain(command, f"{done.stdout}{command}{os.stat(found).st_mtime_ns}{paths}")


def cuda_toolkit() -> Path | None:
    nvcc = shutil.which("nvcc")
    if not nvcc:
        return None
    # The nvcc on PATH can be a link or a script; its dry run names the real folder.
    steps = subprocess.run(
        [nvcc, "--dryrun", "-c", "-x", "cu", os.devnull], capture_output=True, text=True
    ).stderr
    top = next(
        (line.partition("TOP=")[2] for line in steps.splitlines() if line.startswith("#$ TOP=")),
        None,
    )
    return Path(top).resolve() if top else None


def demangled(symbol: str) -> str:
    program = shutil.which("c++filt") or shutil.which("llvm-cxxfilt")
    done = (
        subprocess.run([program], input=symbol, capture_output=True, text=True) if program else None
    )
    return (done and done.stdout.strip()) or symbol
