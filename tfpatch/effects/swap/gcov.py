"""Count the lines of C++ that run: the compiler's flags, and the reading of the counts.

Both compilers write a notes file (.gcno) beside an object. A process that runs the object's code
writes a counts file (.gcda) of the same path, below the folder that GCOV_PREFIX names.
"""

import json
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.addon import toolchain as toolchains
from tfpatch.effects.addon.toolchain import Toolchain
from tfpatch.effects.swap import clang_counts
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say

# Nothing in a library calls these two functions, so the linker would leave them out.
LINK_FLAGS = ("--coverage", "-Wl,-u,__gcov_dump", "-Wl,-u,__gcov_reset")

_FIRST_GCC_WITH_JSON = 9
# Both compilers read POSIX's extended expressions, where `re.escape` would escape too much.
_SPECIAL_IN_PATTERN = re.compile(r"[.\[()*+?{|^$\\]")


@dataclass(frozen=True, kw_only=True)
class Lines:
    """The lines of each file, by its path in the tree."""

    executable: dict[str, set[int]]
    ran: dict[str, set[int]]


@dataclass(frozen=True, kw_only=True)
class _Part:
    """Some of what an object holds of one source file."""

    file: str  # as the compiler saw it
    functions: list[str]
    executable: set[int]
    ran: set[int]


@dataclass(frozen=True, kw_only=True)
class Reader:
    """Reads one compiler's notes and counts. `find_reader` makes one."""

    gcov: str | None  # the program for g++. clang's files are read without one

    def functions(self, object: Path, paths: Collection[str]) -> list[str]:
        """Return the mangled names of the functions that an object defines in these files."""
        names = set()
        for part in self._read(object, counts=None):
            if part.file in paths:
                names.update(part.functions)
        return sorted(names)

    def lines(self, objects: Sequence[Path], counts_folder: Path, paths: Collection[str]) -> Lines:
        """Return the lines of these files that have code in any object, and those that ran."""
        lines = Lines(
            executable={path: set() for path in paths},
            ran={path: set() for path in paths},
        )
        for object in objects:
            for part in self._read(object, counts=_counts_file(object, counts_folder)):
                if part.file in paths:
                    lines.executable[part.file].update(part.executable)
                    lines.ran[part.file].update(part.ran)
        return lines

    def _read(self, object: Path, *, counts: Path | None) -> Iterator[_Part]:
        notes = object.absolute().with_suffix(".gcno")
        if not notes.exists():
            raise EnvironmentFault(
                f"the compiler left no notes on coverage beside {object}",
                hint="Name the compiler itself with --compiler, not a wrapper of it.",
            )
        if self.gcov:
            return _read_with_gcov(self.gcov, notes, counts)
        return _read_clang_files(notes, counts)


def compile_flags(paths: Collection[str]) -> list[str]:
    """Return the flags that count the lines of these files of the tree, and of no others.

    g++ gives the right lines only at -O0.
    """
    patterns = []
    for path in sorted(paths):
        # A semicolon parts the patterns, and cannot be escaped.
        escaped = _SPECIAL_IN_PATTERN.sub(r"\\\g<0>", path).replace(";", ".")
        patterns.append(f"(^|/){escaped}$")
    return [
        "--coverage",
        # Most counts are differences of others, so one lost update could credit an unrun line.
        "-fprofile-update=atomic",
        # An empty filter would let every file through.
        f"-fprofile-filter-files={';'.join(patterns) or '^$'}",
    ]


def find_reader(toolchain: Toolchain, say: Say) -> Reader:
    """Check that a compiler can count lines, and find the tool that reads its counts."""
    major = _major_version(toolchain)
    if toolchain.is_clang:
        _require_profile_runtime(toolchain, major)
        return Reader(gcov=None)

    if major < _FIRST_GCC_WITH_JSON:
        raise EnvironmentFault(
            f"{toolchain.program} is too old to tell which lines ran",
            hint=f"Name clang, or g++ {_FIRST_GCC_WITH_JSON} or later, with --compiler.",
        )
    for name in _names_of_gcov(toolchain, major):
        program = shutil.which(name)
        if program and _major_version_of_gcov(program) == major:
            return Reader(gcov=program)
    raise EnvironmentFault(
        f"gcov {major} was not found, which tells what ran of the code from {toolchain.program}",
        hint=f"Install it (on Debian, gcc-{major}), or name another compiler with --compiler.",
    )


def toolchain_for_coverage(given: str | None, say: Say) -> Toolchain:
    """Find the compiler that the user names, or else the best one that can count lines."""
    toolchain = toolchains.find(given)
    if given or not toolchain.is_clang or not shutil.which("g++"):
        return toolchain
    try:
        find_reader(toolchain, say)
    except EnvironmentFault:
        return toolchains.find("g++")
    return toolchain


def _counts_file(object: Path, counts_folder: Path) -> Path | None:
    """Return the file in which a process left the counts of this object, if one did."""
    for spelling in (object.absolute(), object.resolve()):
        counts = counts_folder.absolute() / spelling.with_suffix(".gcda").relative_to("/")
        if counts.exists():
            return counts
    return None


def _read_with_gcov(gcov: str, notes: Path, counts: Path | None) -> Iterator[_Part]:
    # gcov wants both files side by side, and the object's folder is shared with other runs.
    with tempfile.TemporaryDirectory(prefix="tfpatch-gcov-") as folder:
        link = Path(folder, "object.gcno")
        link.symlink_to(notes)
        if counts:
            link.with_suffix(".gcda").symlink_to(counts)
        command = [gcov, "--json-format", "--stdout", link.name]
        tool = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if tool.returncode:
        raise _unreadable(notes, tool.stderr.splitlines()[-3:])

    # It prints nothing for an object in which no function is counted.
    files = json.loads(tool.stdout)["files"] if tool.stdout.strip() else []
    for file in files:
        # Each instance of a template gives its lines again. A derived count may have wrapped.
        ran = [line for line in file["lines"] if 0 < line["count"] < 2**63]
        yield _Part(
            file=file["file"],
            functions=[function["name"] for function in file["functions"]],
            executable={line["line_number"] for line in file["lines"]},
            ran={line["line_number"] for line in ran},
        )


def _read_clang_files(notes: Path, counts: Path | None) -> Iterator[_Part]:
    try:
        functions = clang_counts.read(notes.read_bytes(), counts.read_bytes() if counts else None)
    except ValueError as error:
        raise _unreadable(notes, [str(error)]) from error
    for function in functions:
        yield _Part(
            file=function.file,
            functions=[function.name],
            executable={line for _, line in function.lines},
            ran=function.lines_that_ran(),
        )


def _unreadable(notes: Path, problems: list[str]) -> EnvironmentFault:
    return EnvironmentFault(f"{notes} or its counts cannot be read", problems=problems)


def _major_version(toolchain: Toolchain) -> int:
    named = re.search(r"clang version (\d+)", toolchain.version)
    if named:
        return int(named[1])
    dumped = toolchains.run([*toolchain.command, "-dumpversion"])
    number = re.match(r"\d+", dumped.stdout)
    return int(number[0]) if number else 0


def _major_version_of_gcov(program: str) -> int | None:
    """Read the version in `gcov (Debian 12.2.0-14) 12.2.0`."""
    version = re.search(r"\) (\d+)\.\d", toolchains.run([program, "--version"]).stdout)
    return int(version[1]) if version else None


def _names_of_gcov(toolchain: Toolchain, major: int) -> Iterator[str]:
    """Yield the names that gcov may have, those beside the compiler first."""
    compiler = Path(toolchain.program).resolve()
    if "g++" in compiler.name:
        # A compiler such as x86_64-conda-linux-gnu-g++ has its gcov under the same prefix.
        yield str(compiler.with_name(compiler.name.replace("g++", "gcov")))
    yield str(compiler.with_name("gcov"))
    yield f"gcov-{major}"
    yield "gcov"


def _require_profile_runtime(toolchain: Toolchain, major: int) -> None:
    """Check that the library which writes the counts is installed. Debian ships it apart."""
    dry_run = toolchains.run([*toolchain.command, "-###", "--coverage", "-x", "c++", "/dev/null"])
    for quoted in re.findall(r'"[^"]*libclang_rt\.profile[^"]*"', dry_run.stderr):
        if Path(shlex.split(quoted)[0]).exists():
            return
    raise EnvironmentFault(
        f"{toolchain.program} lacks its profile runtime, which records the lines that run",
        hint=f"Install it (on Debian, libclang-rt-{major}-dev), or pass --compiler g++.",
    )
