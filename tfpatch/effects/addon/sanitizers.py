"""Running the sets' C++ under a sanitizer, in a Python and a TensorFlow that were built without."""

import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from tfpatch.effects.addon import toolchain
from tfpatch.effects.addon.toolchain import Toolchain
from tfpatch.ground.system.errors import EnvironmentFault


class Check(StrEnum):
    """What a sanitizer looks for. The values are those of the compilers' `-fsanitize`."""

    ADDRESS = "address"
    UNDEFINED = "undefined"


# A plain crash is the crash handler's to report. It raises the signal again, with no address.
_NO_HANDLERS = ("handle_segv=0", "handle_sigbus=0", "handle_sigfpe=0")
# Each report ends the test by SIGABRT, so that it fails and the crash handler records its frames.
_COMMON_OPTIONS = ("abort_on_error=1", "color=never", *_NO_HANDLERS)
_ADDRESS_OPTIONS = (
    *_COMMON_OPTIONS,
    # These four would report Python, or TensorFlow's own code.
    "detect_leaks=0",
    "alloc_dealloc_mismatch=0",
    "new_delete_type_mismatch=0",
    "detect_odr_violation=0",
    "detect_container_overflow=0",  # it errs when only some of a container's users are checked
    "allocator_may_return_null=1",  # a test may expect TensorFlow's ResourceExhaustedError
)
_UNDEFINED_OPTIONS = (*_COMMON_OPTIONS, "print_stacktrace=1")

_START_OF_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")
_FRAME = re.compile(r"\s+#(?P<depth>\d+) 0x")
_END_OF_REPORT = ("SUMMARY: ", "Fatal Python error")
_FRAMES_SHOWN = 4  # of each stack
_MOST_LINES = 30
_MOST_COLUMNS = 240  # the name of a template can fill a screen


@dataclass(frozen=True, kw_only=True)
class Sanitizer:
    """A sanitizer that a compiler has. `find` makes one."""

    check: Check
    toolchain: Toolchain
    runtime: str  # its shared library

    def compile_flags(self) -> list[str]:
        flags = [f"-fsanitize={self.check}", "-fno-omit-frame-pointer"]
        if self.check is Check.UNDEFINED:
            # The check of vtables needs type information that the wheel does not export.
            return [*flags, "-fno-sanitize-recover=all", "-fno-sanitize=vptr"]
        # Abseil's containers get another layout where they see the sanitizer, and the wheel's
        # code would misread them.
        if self.toolchain.is_clang:
            return [*flags, "-Wno-builtin-macro-redefined", "-D__has_feature(feature)=0"]
        return [*flags, "-U__SANITIZE_ADDRESS__"]

    def variables(self) -> dict[str, str]:
        """Return the environment in which Python can load sanitized code."""
        # The runtime must come first. It looks for C++'s `throw` as it starts, and Python has none.
        preloaded = [self.runtime, "libstdc++.so.6", os.environ.get("LD_PRELOAD", "")]
        if self.check is Check.ADDRESS:
            name, options = "ASAN_OPTIONS", list(_ADDRESS_OPTIONS)
        else:
            name, options = "UBSAN_OPTIONS", list(_UNDEFINED_OPTIONS)
        options.append(os.environ.get(name, ""))
        return {
            "LD_PRELOAD": ":".join(filter(None, preloaded)),
            name: ":".join(filter(None, options)),
            # oneDNN's allocator cuts tensors out of one block, so an overrun would go unseen.
            "TF_ENABLE_ONEDNN_OPTS": "0",
        }


def find(check: Check, compiler: Toolchain, *, is_users_choice: bool) -> Sanitizer:
    """Find a sanitizer. clang's is often not installed, and then g++ stands in for the default."""
    candidates = [compiler]
    if not is_users_choice and toolchain.first_on_path(["g++"]):
        candidates.append(toolchain.find("g++"))
    for candidate in candidates:
        runtime = _runtime(check, candidate)
        if runtime:
            return Sanitizer(check=check, toolchain=candidate, runtime=runtime)
    raise EnvironmentFault(
        f"{compiler.program} has no runtime for --sanitize {check}",
        hint="Install it, or name another compiler with --compiler.",
    )


def _runtime(check: Check, compiler: Toolchain) -> str | None:
    if compiler.is_clang:
        stem = "libclang_rt.asan" if check is Check.ADDRESS else "libclang_rt.ubsan_standalone"
        names = [f"{stem}-{platform.machine()}.so", f"{stem}.so"]
    else:
        names = ["libasan.so" if check is Check.ADDRESS else "libubsan.so"]
    for name in names:
        path = toolchain.run([*compiler.command, f"-print-file-name={name}"]).stdout.strip()
        if os.path.isabs(path) and os.path.isfile(path):
            return os.path.realpath(path)
    return None


def report_in(log_lines: Sequence[str]) -> list[str]:
    """Return a sanitizer's report with only the top frames of each stack, if the log has one."""
    report: list[str] = []
    for line in log_lines:
        if not report and not _START_OF_REPORT.search(line):
            continue
        if line.startswith(_END_OF_REPORT):
            break
        frame = _FRAME.match(line)
        is_deep = frame is not None and int(frame["depth"]) >= _FRAMES_SHOWN
        if line.strip() and not is_deep:
            report.append(_shortened(line))
    return report[:_MOST_LINES]


def _shortened(line: str) -> str:
    """Cut the middle out of a long line. A frame has its file at the end."""
    if len(line) <= _MOST_COLUMNS:
        return line
    half = _MOST_COLUMNS // 2
    return f"{line[:half]} ... {line[-half:]}"
