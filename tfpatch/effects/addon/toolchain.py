"""The compiler and the linker, and their flags."""

import functools
import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache, machine
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.records import Record
from tfpatch.ground.system.say import Say

# Compiled files depend on no other code of tfpatch's than this folder's. Records are told so, or
# any edit of tfpatch would cost minutes of compiling.
ADDON_CODE = Path(__file__).parent

# clang comes first, since its precompiled headers make an edit several times faster than g++'s.
# Debian's clang packages install only a name with the version in it.
_VERSIONED_CLANGS = [f"clang++-{major}" for major in range(30, 13, -1)]
_COMPILERS = ("clang++", *_VERSIONED_CLANGS, "g++", "c++")
_FAST_LINKERS = ("lld", "mold", "gold")
# A set that serves old releases must use names that new ones deprecate.
_WARNINGS = ("-Wall", "-Wno-sign-compare", "-Wno-deprecated-declarations")
# For the frames of a crash. Older releases of addr2line cannot read clang's DWARF 5.
_LINE_NUMBERS = ("-gdwarf-4", "-g1")
# The compiler adds the folders in these variables to its search for headers.
_SEARCH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH")


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """A C++ compiler that runs. `find` makes one."""

    command: tuple[str, ...]  # the program's absolute path, and the words that follow it
    version: str  # all that --version prints
    search_variables: tuple[str | None, ...]  # their values in the environment

    @property
    def program(self) -> str:
        """The compiler's file, which is an input of all that it compiles."""
        return self.command[0]

    @property
    def is_clang(self) -> bool:
        return "clang version" in self.version

    def flags(self, wheel: Wheel, *, optimised: bool) -> list[str]:
        """Return the flags that compile a file against this wheel."""
        return [
            "-fPIC",
            "-O2" if optimised else "-O0",
            # The wheel was built with NDEBUG, and some of its classes have another layout without.
            "-DNDEBUG",
            *_LINE_NUMBERS,
            *_WARNINGS,
            *wheel.compile_flags,
            *system_includes(wheel.includes),
            *machine.flags("CXXFLAGS"),
        ]

    def c_flags(self, wheel: Wheel, *, optimised: bool) -> list[str]:
        """Return the flags that compile plain C. The wheel's headers include its C API."""
        return [
            *("-x", "c"),
            "-fPIC",
            "-O2" if optimised else "-O0",
            "-DNDEBUG",
            *_LINE_NUMBERS,
            *_WARNINGS,
            *system_includes(wheel.includes),
            *machine.flags("CFLAGS"),
        ]

    @functools.cached_property
    def linker_flags(self) -> list[str]:
        """The flag that chooses a fast linker, if this compiler can use one."""
        for linker in _FAST_LINKERS:
            if not shutil.which(f"ld.{linker}"):
                continue
            flag = f"-fuse-ld={linker}"
            attempt = subprocess.run([*self.command, flag, "-Wl,--version"], capture_output=True)
            if attempt.returncode == 0:
                return [flag]
        return []

    def small_library(self, name: str, arguments: Sequence[str], *, failure: str, say: Say) -> Path:
        """Build a shared library of tfpatch's own, once for each compiler, and return its path.

        No code of the user's is in it. So if it does not build, the machine is at fault, and the
        error says that the compiler `failure`.
        """
        with cache.reserved(say, "objects", cache.key(self, name, arguments)) as place:
            library = place / name
            record = Record(place / "record.json", code=ADDON_CODE)
            if library.exists() and record.load():
                return library

            inputs = record.begin()
            # Another run may have the old library open, so the new one is renamed into place.
            unfinished = place / "linking"
            compiler = run([*self.command, "-shared", *arguments, "-o", str(unfinished)])
            if compiler.returncode:
                raise EnvironmentFault(
                    f"{self.program} {failure}",
                    problems=compiler.stderr.splitlines()[-5:],
                )
            unfinished.rename(library)
            inputs.add([self.program])
            record.save(None, inputs)
            return library


def find(given: str | None) -> Toolchain:
    """Find the compiler that the user names, or else the best one on PATH.

    `given` is a path, which may hold spaces, or else a command line such as `ccache g++`.
    """
    if given and shutil.which(given):
        words = [given]
    else:
        words = machine.words(given or "", name="the compiler")

    program = first_on_path(words[:1] or _COMPILERS)
    if not program:
        message = f"{given} is not a program" if given else "no C++ compiler was found"
        raise EnvironmentFault(message, hint="Install clang or g++, or name one with --compiler.")

    command = (os.path.abspath(program), *words[1:])
    compiler = run([*command, "--version"])
    if compiler.returncode:
        raise EnvironmentFault(
            f"`{shlex.join(command)} --version` failed",
            problems=compiler.stderr.splitlines()[-3:],
        )
    return Toolchain(
        command=command,
        version=compiler.stdout,
        search_variables=tuple(os.environ.get(name) for name in _SEARCH_VARIABLES),
    )


def system_includes(folders: Sequence[str]) -> list[str]:
    """Return flags that search these folders as the system's, which silences their warnings."""
    flags = []
    for folder in folders:
        flags += ["-isystem", folder]
    return flags


def demangled(symbol: str) -> str:
    """Return a symbol's name as C++ writes it, or as it is if no tool can tell."""
    program = first_on_path(["c++filt", "llvm-cxxfilt"])
    if not program:
        return symbol
    demangler = subprocess.run([program], input=symbol, capture_output=True, text=True)
    return demangler.stdout.strip() or symbol


def first_on_path(names: Sequence[str]) -> str | None:
    """Return the path of the first of these programs that is installed."""
    for name in names:
        path = shutil.which(name)
        if path:
            return path
    return None


def run(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Run a tool and keep its output. That may quote source text in any encoding."""
    return subprocess.run(command, capture_output=True, text=True, errors="replace")
