"""Linking a C++ test into a shared library, and finding the symbols that it still lacks."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.addon import toolchain
from tfpatch.effects.addon.linking import LinkFailure
from tfpatch.effects.addon.toolchain import Toolchain
from tfpatch.effects.results.logs import TAIL_LINES
from tfpatch.ground.system import machine
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.records import Record

# With these, the linker can drop each function that the cases do not reach.
COMPILE_FLAGS = ("-ffunction-sections", "-fdata-sections")

_LIBRARY = "tfpatch_test.so"
_EXPORTS = Path(__file__).with_name("exports.map")
_UNDEFINED = re.compile(r"^undefined symbol: (?P<symbol>[^\s,]+).*\t\((?P<user>.*)\)$", re.M)


@dataclass(frozen=True, kw_only=True)
class Linked:
    """A test's library. It can be loaded only if no symbol is undefined."""

    library: Path
    undefined: Sequence[str]  # mangled


@dataclass(frozen=True, kw_only=True)
class Linker:
    """Links tests against the run's own library, if it has one, and then against the wheel."""

    toolchain: Toolchain
    flags: Sequence[str]  # those that link googletest and the wheel
    run_library: Path | None
    wheel_libraries: Sequence[str]

    def link(self, objects: Sequence[Path], place: Path) -> Linked:
        """Link a library into `place`, unless the one there still holds. Raises LinkFailure."""
        library = place / _LIBRARY
        command = self._command(objects)
        record = Record(place / "library.json", key=(self.toolchain, command))
        remembered = record.load()
        if remembered and library.exists():
            return Linked(library=library, undefined=remembered.value)

        inputs = record.begin()
        library.unlink(missing_ok=True)  # a process may still have it loaded
        linker = toolchain.run([*command, "-o", str(library)])
        if linker.returncode:
            raise LinkFailure("\n".join(linker.stderr.splitlines()[:TAIL_LINES]))
        undefined = undefined_in(library)

        # Which files the linker read for LDFLAGS is not known.
        if not machine.flags("LDFLAGS"):
            inputs.add([self.toolchain.program, *objects, *self.wheel_libraries])
            if self.run_library:
                inputs.add([self.run_library])
            record.save(undefined, inputs)
        return Linked(library=library, undefined=undefined)

    def _command(self, objects: Sequence[Path]) -> list[str]:
        command = [*self.toolchain.command, "-shared", "-pthread", *map(str, objects)]
        if self.run_library:
            # The loader searches a library's needs in this order, so the changed code is found
            # before the wheel's. run_cpp_test.py sees to it that they are searched first of all.
            command += ["-Wl,--no-as-needed", str(self.run_library)]
            command += ["-Xlinker", f"-rpath={self.run_library.parent}"]
        return [
            *command,
            *self.flags,
            f"-Wl,-soname,{_LIBRARY}",
            "-Wl,--gc-sections",
            *("-Xlinker", f"--version-script={_EXPORTS}"),
        ]


def defined_in(object_file: Path) -> set[str]:
    """Return the mangled symbols that an object offers to others."""
    listing = _output_of(["nm", "--defined-only", "--extern-only", "-P", str(object_file)])
    return {line.partition(" ")[0] for line in listing.splitlines()}


def demangled(symbols: Sequence[str]) -> list[str]:
    """Return the symbols' names as C++ writes them."""
    return _output_of(["c++filt"], stdin="\n".join(symbols)).splitlines()


def undefined_in(library: Path) -> list[str]:
    """Ask the loader which of a library's symbols it cannot find. That runs none of its code."""
    symbols = set()
    for line in _UNDEFINED.finditer(_output_of(["ldd", "-r", str(library)])):
        # The wheel's own libraries lack Python's symbols here, and will have them in the worker.
        if line["user"] == str(library):
            symbols.add(line["symbol"])
    return sorted(symbols)


def _output_of(command: Sequence[str], *, stdin: str = "") -> str:
    try:
        tool = subprocess.run(
            command,
            input=stdin.encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "LC_ALL": "C"},
        )
    except FileNotFoundError:
        raise EnvironmentFault(f"a C++ test needs {command[0]}, which is not on PATH") from None
    return os.fsdecode(tool.stdout)
