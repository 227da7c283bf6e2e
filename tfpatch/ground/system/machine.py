"""What tfpatch takes from the machine: its system, cores, environment and child processes."""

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
from typing import NamedTuple

from tfpatch.ground.system.errors import BadInput, EnvironmentFault

# These variables would point a child's git at another repository, or change what it prints.
# Hooks and `git rebase --exec` export most of them for their own repository.
GIT_REDIRECTIONS = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
)
_PREFIXES_OF_SECRETS = ("TFPATCH_REMOTE_", "TFPATCH_REPOSITORY")
_SECONDS_BETWEEN_LOOKS_AT_PARENT = 0.2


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
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):  # macOS lacks it
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def end_with_parent() -> None:
    """Make this worker end quietly on a signal, and as soon as its parent is gone.

    A parent that is killed outright cannot end its workers, which would wait for work for ever.
    """
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.SIG_DFL)
    parent_id = os.getppid()

    def watch_parent() -> None:
        while os.getppid() == parent_id:
            time.sleep(_SECONDS_BETWEEN_LOOKS_AT_PARENT)
        os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()


def environment() -> dict[str, str]:
    """Return the environment for a child such as Bazel.

    It lacks tfpatch's settings that can hold credentials, since a child may log its environment.
    It also lacks git's redirections, since a child may run git on repositories of its own.
    """
    variables = {}
    for name, value in os.environ.items():
        if not name.startswith(_PREFIXES_OF_SECRETS) and name not in GIT_REDIRECTIONS:
            variables[name] = value
    return variables


class Finished(NamedTuple):
    """A program that has ended."""

    status: int
    output: bytes  # stdout and stderr together


class Children:
    """Programs that threads run, and that an interrupt of the main thread can end."""

    def __init__(self) -> None:
        self._process_groups: set[int] = set()
        self._is_stopped = False

    def run(self, command: Sequence[str], folder: Path, stdin: bytes) -> Finished:
        """Run a program in `folder`, and wait for it."""
        with subprocess.Popen(
            command,
            cwd=folder,
            process_group=0,  # its own, so that `stop` also reaches a compiler's subprocesses
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as child:
            self._process_groups.add(child.pid)
            if self._is_stopped:  # `stop` came while this one was starting
                self.stop()
            output, _ = child.communicate(stdin)
            self._process_groups.discard(child.pid)
        return Finished(status=child.returncode, output=output)

    def stop(self) -> None:
        """End the programs that are running, and any that start later."""
        self._is_stopped = True
        for group in list(self._process_groups):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, signal.SIGTERM)


def words(text: str, name: str) -> list[str]:
    """Split a text as a shell would. `name` says in an error what the text is."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BadInput(f"{name} cannot be split into words: {error}") from None


def flags(variable: str) -> list[str]:
    """Return the words of an environment variable such as CXXFLAGS."""
    return words(os.environ.get(variable, ""), name=variable)
