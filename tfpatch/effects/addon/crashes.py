"""Explaining a crash or a timeout: the signal, the last words, and the user's own frames.

crash_handler.cc records the C++ frames, and Python's faulthandler prints its own into the log.
"""

import itertools
import os
import re
import signal
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tfpatch.effects.addon import sanitizers, toolchain
from tfpatch.effects.addon.library import STAGE, Build
from tfpatch.effects.addon.toolchain import Toolchain
from tfpatch.effects.results.logs import TAIL_LINES
from tfpatch.ground.system.say import Say
from tfpatch.plan.run.description import RunDescription

# The folder of an installed package that holds a copy of the sets' Python.
PACKAGED_SOURCES = "sources"

_HANDLER_SOURCE = Path(__file__).with_name("crash_handler.cc")
_LAST_LINES_SHOWN = 6
_LAST_LINES_SEARCHED = 200
# A fatal line of TensorFlow's or Abseil's log, an uncaught exception, or a failed assert().
_FATAL_LINE = re.compile(
    r"Check failed|: F \S+:\d+\] |^F\d{4} |^terminate called|^\s+what\(\):|Assertion .* failed"
)
# These two are faulthandler's.
_PYTHON_STACKS = re.compile(r"Fatal Python error|(Current thread|Thread) 0x[0-9a-f]+ ")
_PYTHON_FRAME = re.compile(r'  File "(?P<file>.*)", line (?P<line>\d+) in (?P<function>.*)')
# This one is addr2line's. It gives line 0, or "?", where it does not know.
_SOURCE_LINE = re.compile(r"(?P<file>.*):(?P<line>[1-9]\d*)( \(discriminator \d+\))?")


@dataclass(frozen=True, kw_only=True)
class _Frame:
    file: str
    line: int
    function: str


def handler_library(compiler: Toolchain, say: Say) -> Path:
    """Return the library that records a crash's frames, building it on first use."""
    return compiler.small_library(
        "crash_handler.so",
        ["-fPIC", str(_HANDLER_SOURCE), "-ldl"],
        failure="cannot build a small library",
        say=say,
    )


def cause(signal_number: int, *, timeout: int) -> str:
    """Say what it means that this signal ended a test."""
    if signal_number == signal.SIGALRM:
        return f"a timeout after {timeout} s"
    try:
        name = signal.Signals(signal_number).name
    except ValueError:  # most real-time signals have no name
        name = f"signal {signal_number}"
    return f"a crash ({name}: {signal.strsignal(signal_number)})"


def account(*, log: str, recorded: str, build: Build, loaded_library: Path | None) -> str:
    """Give the last words in the log, and the frames that lie in the sets' own files.

    `recorded` is what the handler wrote. `loaded_library` is the library that ran, which in a
    package is a twin of the build's, with no line numbers.
    """
    log_lines = log.splitlines()
    stacks_start = _start_of_python_stacks(log_lines)
    lines = sanitizers.report_in(log_lines) or _last_words(log_lines[:stacks_start])
    if not recorded:
        lines.append("No frame was recorded. That happens when a process is killed, and when the")
        lines.append("stack overflows on one of TensorFlow's threads.")

    frames = []
    offsets = _offsets_in(loaded_library, recorded) if loaded_library else []
    addr2line = toolchain.first_on_path(["addr2line", "llvm-addr2line"])
    if offsets and build.library and addr2line:
        frames += _cpp_frames(addr2line, build.library, offsets)
    elif offsets:
        lines.append("It was in the sets' C++. Install addr2line, from binutils, to see the lines.")
    frames += _python_frames(log_lines[stacks_start:])

    own_frames = _in_own_files(frames, build.description)
    if own_frames:
        lines.append("Frames in the sets' files, innermost first:")
        lines += _listed(own_frames)[:TAIL_LINES]
    return "\n".join(lines)


def _start_of_python_stacks(log_lines: Sequence[str]) -> int:
    """Return the index at which faulthandler's output starts, or else the end of the log."""
    for index, line in enumerate(log_lines):
        if _PYTHON_STACKS.match(line):
            return index
    return len(log_lines)


def _last_words(log_lines: Sequence[str]) -> list[str]:
    """Return the end of the log, after any fatal lines that came shortly before it."""
    ending = [line for line in log_lines[-_LAST_LINES_SHOWN:] if line.strip()]
    # Abseil follows a failed check with a long stack, which would push the check out of sight.
    fatal_lines = []
    for line in log_lines[-_LAST_LINES_SEARCHED:]:
        if _FATAL_LINE.search(line) and line not in ending:
            fatal_lines.append(line)
    return fatal_lines[-_LAST_LINES_SHOWN:] + ending


def _offsets_in(library: Path, recorded: str) -> list[str]:
    """Pick the recorded frames that lie in this library."""
    offsets = []
    for line in recorded.splitlines():
        offset, _, path = line.partition(" ")
        if os.path.basename(path) == library.name:
            offsets.append(f"0x{offset}")
    return offsets


def _cpp_frames(addr2line: str, library: Path, offsets: Sequence[str]) -> list[_Frame]:
    """Look up the function and the source line at each offset of the library."""
    command = [addr2line, "--functions", "--demangle", "--inlines", "-e", str(library), *offsets]
    output = subprocess.run(command, capture_output=True).stdout
    lines = os.fsdecode(output).splitlines()

    frames = []
    # Each frame takes two lines.
    for function, position in zip(lines[::2], lines[1::2], strict=False):
        match = _SOURCE_LINE.fullmatch(position)
        if match:
            frames.append(_Frame(file=match["file"], line=int(match["line"]), function=function))
    return frames


def _python_frames(log_lines: Iterable[str]) -> list[_Frame]:
    frames = []
    for line in log_lines:
        match = _PYTHON_FRAME.fullmatch(line)
        if match:
            frame = _Frame(file=match["file"], line=int(match["line"]), function=match["function"])
            frames.append(frame)
    return frames


def _in_own_files(frames: Iterable[_Frame], description: RunDescription) -> list[_Frame]:
    """Keep the frames that lie in the sets' files, under the user's names for those files."""
    own_frames = []
    for frame in frames:
        own_file = _own_file(frame.file, description)
        if own_file:
            own_frames.append(replace(frame, file=own_file))
    return own_frames


def _own_file(name: str, description: RunDescription) -> str | None:
    """Return the user's name for a file of the sets, given that or the name of a copy."""
    for path in description.files:
        shown = description.shown(path)
        escaped = shown.encode("ascii", "backslashreplace").decode()  # as faulthandler has it
        is_copy = name.endswith((f"/{STAGE}/{path}", f"/{PACKAGED_SOURCES}/{path}"))
        if is_copy or name in (shown, escaped, path):
            return shown
    return None


def _listed(frames: Iterable[_Frame]) -> list[str]:
    """Write a line for each frame. The repeats of a recursion share one."""
    lines = []
    for frame, repeats in itertools.groupby(frames):
        line = f"  {frame.file}:{frame.line} in {frame.function}"
        count = len(list(repeats))
        if count > 1:
            line += f" ({count} times)"
        lines.append(line)
    return lines
