"""Running git's plumbing commands as child processes, with their output in bytes."""

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.machine import GIT_REDIRECTIONS


class GitFailed(EnvironmentFault):
    """git ran and exited with an error. Each line that it printed is one of the problems."""


class GitMissing(EnvironmentFault):
    """There is no git to run."""

    def __init__(self, message: str = "git was not found") -> None:
        super().__init__(message, hint="Install git and put it on PATH.")


def global_options(folder: Path) -> list[str]:
    """Return the options that go between `git` and its command."""
    options = ["-c", "i18n.logOutputEncoding=UTF-8"]
    if _is_named_bare_repository(folder):
        options += ["-c", "safe.bareRepository=all"]
    return [*options, "--literal-pathspecs", "-C", str(folder)]


def _is_named_bare_repository(folder: Path) -> bool:
    """Return whether this is a bare repository that the user named, or that tfpatch made.

    `safe.bareRepository=explicit` guards against one that git finds around the current folder,
    and that guard stays.
    """
    is_bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    return is_bare and not Path.cwd().is_relative_to(folder.resolve())


def start(
    folder: Path,
    arguments: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    stderr: int = subprocess.PIPE,
) -> "subprocess.Popen[bytes]":
    """Start git, with pipes to its input and output. The caller must wait for it."""
    environment = dict(os.environ)
    for name in GIT_REDIRECTIONS:
        environment.pop(name, None)
    environment.update(LC_ALL="C", LANGUAGE="C")  # its messages become part of ours
    environment.update(env or {})
    try:
        return subprocess.Popen(
            ["git", *global_options(folder), *arguments],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
    except (FileNotFoundError, PermissionError) as error:
        raise GitMissing() from error


def failure(folder: Path, arguments: Sequence[str], *, status: int, stderr: str) -> GitFailed:
    """Return the error for a command that ended with this status."""
    return GitFailed(
        f"`git {' '.join(arguments)}` failed with status {status} in {folder}",
        problems=stderr.strip().splitlines(),
    )


def run(
    folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """Run git and return its output, or raise `GitFailed`. `env` adds to its environment."""
    with start(folder, arguments, env=env) as process:
        try:
            output, errors = process.communicate(stdin)
        finally:
            process.terminate()  # after an interrupt; unlike SIGKILL, it lets git remove its locks
    if process.returncode:
        stderr = errors.decode(errors="replace")
        raise failure(folder, arguments, status=process.returncode, stderr=stderr)
    return output


def line(
    folder: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> str:
    """Run git and return its output as text, without the final newline."""
    output = run(folder, *arguments, stdin=stdin, env=env)
    return os.fsdecode(output).rstrip("\n")


def paths(folder: Path, *arguments: str, stdin: bytes = b"") -> list[str]:
    """Run git, with `-z` among the arguments, and return the fields that it prints."""
    output = run(folder, *arguments, stdin=stdin)
    return os.fsdecode(output).split("\0")[:-1]


def ask(folder: Path, *arguments: str) -> str:
    """Run git and return its output as text, which is "" if git fails or is not installed.

    This is for work that must go on without git, as applying a set must.
    """
    with in_background(folder, *arguments) as wait_for_output:
        return wait_for_output().decode(errors="replace")


@contextmanager
def in_background(folder: Path, *arguments: str) -> Iterator[Callable[[], bytes]]:
    """Run git while the block runs, and yield a function that waits for its output.

    The output is empty if git fails or is not installed. git is ended with the block.
    """
    try:
        process = start(folder, arguments, stderr=subprocess.DEVNULL)
    except GitMissing:
        process = None
    if process is None:
        yield lambda: b""
        return

    def wait_for_output() -> bytes:
        output, _ = process.communicate()
        if process.returncode:
            return b""
        return output

    with process:
        try:
            yield wait_for_output
        finally:
            process.terminate()
