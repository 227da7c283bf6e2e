"""Count the lines of C++ that run: the compiler's flags, and the tool that reads the counts.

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
from dataclasses import dataclass, field
from pathlib import Path

from tfpatch.effects.addon import toolchain as toolchains
from tfpatch.effects.addon.toolchain import Toolchain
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


@dataclass(kw_only=True)
class _FileCounts:
    """What one object holds of one source file."""

    name: str  # as the compiler saw it
    functions: list[str] = field(default_factory=list)
    # Pairs of a line and its count. Each instance of a template may give the line again.
    counts: list[tuple[int, int]] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Reader:
    """The tool that reads one compiler's notes and counts. `find_reader` makes one."""

    program: str
    is_llvm: bool

    def functions(self, object: Path, paths: Collection[str]) -> list[str]:
        """Return the mangled names of the functions that an object defines in these files."""
        names = set()
        for file in self._read(object, counts=None):
            if file.name in paths:
                names.update(file.functions)
        return sorted(names)

    def lines(self, objects: Sequence[Path], counts_folder: Path, paths: Collection[str]) -> Lines:
        """Return the lines of these files that have code in any object, and those that ran."""
        lines = Lines(
            executable={path: set() for path in paths},
            ran={path: set() for path in paths},
        )
        for object in objects:
            for file in self._read(object, counts=_counts_file(object, counts_folder)):
                if file.name not in paths:
                    continue
                for line, count in file.counts:
                    lines.executable[file.name].add(line)
                    # A count that was derived by subtraction may have wrapped around.
                    if 0 < count < 2**63:
                        lines.ran[file.name].add(line)
        return lines

    def _read(self, object: Path, *, counts: Path | None) -> list[_FileCounts]:
        """Run the tool in a folder of its own, since it wants both files side by side."""
        notes = object.absolute().with_suffix(".gcno")
        if not notes.exists():
            raise EnvironmentFault(
                f"the compiler left no notes on coverage beside {object}",
                hint="Name the compiler itself with --compiler, not a wrapper of it.",
            )

        with tempfile.TemporaryDirectory(prefix="tfpatch-gcov-") as temporary:
            folder = Path(temporary)
            (folder / "object.gcno").symlink_to(notes)
            if counts:
                (folder / "object.gcda").symlink_to(counts)

            if not self.is_llvm:
                return list(_parse_json(self._run(["--json-format", "--stdout"], folder, notes)))
            self._run(["gcov", "-i"], folder, notes)
            files: list[_FileCounts] = []
            for report in folder.glob("*.gcov"):
                files += _parse_intermediate(report.read_text(errors="replace"))
            return files

    def _run(self, arguments: Sequence[str], folder: Path, notes: Path) -> str:
        command = [self.program, *arguments, "object.gcno"]
        tool = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if tool.returncode:
            raise EnvironmentFault(
                f"{self.program} cannot read {notes} and its counts",
                problems=tool.stderr.splitlines()[-3:],
            )
        return tool.stdout


def compile_flags(paths: Collection[str]) -> list[str]:
    """Return the flags that count the lines of these files of the tree, and of no others."""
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
    """Find the tool that reads this compiler's counts, and check that the compiler can count."""
    major = _major_version(toolchain)
    if toolchain.is_clang:
        _require_profile_runtime(toolchain, major)
        tool = "llvm-cov"
        package = f"llvm-{major}"
    else:
        if major < _FIRST_GCC_WITH_JSON:
            raise EnvironmentFault(
                f"{toolchain.program} is too old to tell which lines ran",
                hint=f"Name clang, or g++ {_FIRST_GCC_WITH_JSON} or later, with --compiler.",
            )
        tool = "gcov"
        package = f"gcc-{major}"

    for name in _names_of_tool(toolchain, tool, major):
        program = shutil.which(name)
        if program and _major_version_of_tool(program) == major:
            return Reader(program=program, is_llvm=toolchain.is_clang)
    raise EnvironmentFault(
        f"{tool} {major} was not found, which tells what ran of the code from {toolchain.program}",
        hint=f"Install it (on Debian, {package}), or name another compiler with --compiler.",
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


def _parse_json(output: str) -> Iterator[_FileCounts]:
    """Read gcov's report. It prints none for an object in which no function is counted."""
    if not output.strip():
        return
    for file in json.loads(output)["files"]:
        yield _FileCounts(
            name=file["file"],
            functions=[function["name"] for function in file["functions"]],
            counts=[(line["line_number"], line["count"]) for line in file["lines"]],
        )


def _parse_intermediate(report: str) -> list[_FileCounts]:
    """Read llvm-cov's report: `file:NAME`, `function:LINE,COUNT,NAME` and `lcount:LINE,COUNT`."""
    files = []
    for row in report.splitlines():
        kind, _, value = row.partition(":")
        if kind == "file":
            files.append(_FileCounts(name=value))
        elif kind == "function":
            files[-1].functions.append(value.rpartition(",")[2])
        elif kind == "lcount":
            line, count = value.split(",")[:2]
            files[-1].counts.append((int(line), int(count)))
    return files


def _major_version(toolchain: Toolchain) -> int:
    named = re.search(r"clang version (\d+)", toolchain.version)
    if named:
        return int(named[1])
    dumped = toolchains.run([*toolchain.command, "-dumpversion"])
    number = re.match(r"\d+", dumped.stdout)
    return int(number[0]) if number else 0


def _major_version_of_tool(program: str) -> int | None:
    """Read the version in `gcov (Debian 12.2.0-14) 12.2.0`, or in `LLVM version 14.0.6`."""
    output = toolchains.run([program, "--version"]).stdout
    version = re.search(r"(?:LLVM version|\)) (\d+)\.\d", output)
    return int(version[1]) if version else None


def _names_of_tool(toolchain: Toolchain, tool: str, major: int) -> Iterator[str]:
    """Yield the names that the tool may have, those beside the compiler first."""
    compiler = Path(toolchain.program).resolve()
    yield str(compiler.with_name(tool))
    if "g++" in compiler.name and not toolchain.is_clang:
        # A compiler such as x86_64-conda-linux-gnu-g++ has its gcov under the same prefix.
        yield str(compiler.with_name(compiler.name.replace("g++", tool)))
    yield f"{tool}-{major}"
    yield tool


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
