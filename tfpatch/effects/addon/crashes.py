"""Explaining a crash or a timeout: the signal, the last words, and the user's own frames."""

import itertools
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.addon.model import Addon
from tfpatch.effects.addon.toolchain import Toolchain
from tfpatch.effects.results.report import TAIL_LINES
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import EnvironmentFault

_HANDLER = Path(__file__).with_name("crash_handler.cc")
_LINES_BEFORE_THE_END = 6
# A fatal line of TensorFlow's or Abseil's log, an uncaught exception, or a failed assert().
_FATAL_LINE = re.compile(
    r"Check failed|: F \S+:\d+\] |^F\d{4} |^terminate called|^\s+what\(\):|Assertion .* failed",
)
# These two are faulthandler's.
_PYTHON_STACKS = re.compile(r"Fatal Python error|(Current thread|Thread) 0x[0-9a-f]+ ")
_PYTHON_FRAME = re.compile(r'  File "(?P<file>.*)", line (?P<line>\d+) in (?P<function>.*)')
_SOURCE_LINE = re.compile(r"(?P<file>.*):(?P<line>[1-9]\d*)( \(discriminator \d+\))?")


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    function: str


def handler(toolchain: Toolchain, say: cache.Say) -> Path:
    """Build the library that records a crash's frames, once for each compiler."""
    key = cache.key(toolchain.identity, _HANDLER.read_bytes())
    with cache.reserved(say, "objects", key) as place:
        library = place / "crash_handler.so"
        if not library.exists():
            command = [*toolchain.command, "-shared", "-fPIC", str(_HANDLER), "-ldl"]
            command += ["-o", str(place / "linking")]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise EnvironmentFault(
                    f"{toolchain.command[0]} cannot build a small library",
                    problems=done.stderr.splitlines()[-5:],
                )
            (place / "linking").rename(library)
        return library


def cause(number: int, timeout: int) -> str:
    """Say what it means that this signal ended a test."""
    if number == signal.SIGALRM:
        return f"a timeout after {timeout} s"
    names = {known.value: known.name for known in signal.Signals}
    return f"a crash ({names.get(number, f'signal {number}')}: {signal.strsignal(number)})"


def account(log: str, recorded: str, addon: Addon, loaded: Path | None, built: Path | None) -> str:
    """Give the last words in the log, and the frames that lie in the sets' own files.

    `recorded` is what the handler wrote. `loaded` is the library that ran, and `built` is the
    same with its line numbers.
    """
    lines = log.splitlines()
    end = next((at for at, line in enumerate(lines) if _PYTHON_STACKS.match(line)), len(lines))
    text = _last_words(lines[:end])
    if not recorded:
        text.append("No frame was recorded. That happens when a process is killed, and when the")
        text.append("stack overflows on one of TensorFlow's threads.")
    frames: list[Frame] = []
    offsets = _offsets_in(loaded, recorded) if loaded else []
    program = shutil.which("addr2line") or shutil.which("llvm-addr2line")
    if offsets and built and program:
        frames += _native_frames(program, built, offsets, addon)
    elif offsets:
        text.append("It was in the sets' C++. Install addr2line, from binutils, to see the lines.")
    frames += _python_frames(lines[end:], addon)
    if frames:
        text.append("Frames in the sets' files, innermost first:")
        text += itertools.islice(_listed(frames), TAIL_LINES)
    return "\n".join(text)


def _last_words(lines: Sequence[str]) -> list[str]:
    """Return the end of the log, from its fatal line on if it has one."""
    fatal = [line for line in lines[-200:] if _FATAL_LINE.search(line)]
    ending = [line for line in lines[-_LINES_BEFORE_THE_END:] if line.strip()]
    # Abseil follows a failed check with a long stack, which would push the check out of sight.
    earlier = [line for line in fatal if line not in ending]
    return earlier[-_LINES_BEFORE_THE_END:] + ending


def _offsets_in(library: Path, recorded: str) -> list[str]:
    offsets = []
    for line in recorded.splitlines():
        offset, _, path = line.partition(" ")
        if os.path.basename(path) == library.name:
            offsets.append(f"0x{offset}")
    return offsets


def _native_frames(program: str, library: Path, offsets: list[str], addon: Addon) -> list[Frame]:
    command = [program, "--functions", "--demangle", "--inlines", "-e", str(library), *offsets]
    lines = os.fsdecode(subprocess.run(command, capture_output=True).stdout).splitlines()
    frames = []
    for function, position in zip(lines[::2], lines[1::2], strict=False):
        match = _SOURCE_LINE.fullmatch(position)
        if match and (file := _own_file(match["file"], addon)):
            frames.append(Frame(file, int(match["line"]), function))
    return frames


def _python_frames(lines: Sequence[str], addon: Addon) -> list[Frame]:
    frames = []
    for line in lines:
        match = _PYTHON_FRAME.fullmatch(line)
        if match and (file := _own_file(match["file"], addon)):
            frames.append(Frame(file, int(match["line"]), match["function"]))
    return frames


def _own_file(name: str, addon: Addon) -> str | None:
    """Return the user's name for a file of the sets, given that or the name of a copy."""
    for path in addon.files:
        shown = addon.shown(path)
        escaped = shown.encode("ascii", "backslashreplace").decode()  # as faulthandler has it
        if name in (shown, escaped, path) or name.endswith((f"/stage/{path}", f"/sources/{path}")):
            return shown
    return None


def _listed(frames: Sequence[Frame]) -> Iterator[str]:
    for frame, repeats in itertools.groupby(frames):
        count = len(list(repeats))
        again = f" ({count} times)" if count > 1 else ""
        yield f"  {frame.file}:{frame.line} in {frame.function}{again}"
