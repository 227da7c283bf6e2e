"""What tfpatch takes from the machine and its environment."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfpatch.ground.system.errors import BadInput, EnvironmentFault


def require_linux(what: str) -> None:
    """Refuse work that compiles against TensorFlow's wheel on any other system.

    That work links and loads ELF libraries, and forks a process that has imported TensorFlow.
    """
    if sys.platform != "linux":
        raise EnvironmentFault(
            f"{what} works on Linux only",
            hint="Use a Linux container. Patching, `check` and the full Bazel build need no wheel.",
        )


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def end_with_parent() -> None:
    """Make this worker end quietly on a signal, and as soon as its parent is gone.

    A parent that is killed outright cannot end its workers, which would wait for work for ever.
    """
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def environment() -> dict[str, str]:
    """For children, which may log it: without the settings that can hold credentials."""
    return {
        n: value
        for n, value in os.environ.items()
        if not n.startswith(("TFPATCH_REMOTE_", "TFPATCH_REPOSITORY"))
    }


class Children:
    """Programs that threads run, which an interrupt of the main thread can end."""

    def __init__(self) -> None:
        self._running: set[int] = set()
        self._is_stopped = False

    def run(self, command: Sequence[str], folder: Path, stdin: bytes) -> tuple[int, bytes]:
        """The exit status, and both streams of output together."""
        pipes: dict[str, Any] = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        with subprocess.Popen(command, cwd=folder, process_group=0, **pipes) as child:
            self._running.add(child.pid)
            if self._is_stopped:
                self.stop()
            output, _ = child.communicate(stdin)
            self._running.discard(child.pid)
        return child.returncode, output

    def stop(self) -> None:
        self._is_stopped = True
        for group in list(self._running):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGTERM)


def words(text: str, name: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BadInput(f"{name} cannot be split into words: {error}") from None


def flags(variable: str) -> list[str]:
    return words(os.environ.get(variable, ""), variable)
