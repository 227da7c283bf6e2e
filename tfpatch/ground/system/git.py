"""Every call to git: in bytes, and deaf to the variables that redirect it to another repository."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import EnvironmentFault

# Hooks and `git rebase --exec` export most of these for their own repository.
_REDIRECTING = (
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


class GitFailed(EnvironmentFault):
    """git ran and exited with an error."""


@dataclass(frozen=True)
class Repository:
    top: Path
    git_dir: Path
    prefix: str  # from the top to the folder asked about: "" or "sub/folder/"


def find_repository(folder: Path) -> Repository | None:
    """The work tree around a folder. Reads `.git` itself, as starting git would double `status`'s time."""
    for top in (folder, *folder.parents):
        git_dir = top / ".git"
        if git_dir.is_file():
            git_dir = top / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
        if (git_dir / "HEAD").is_file():
            prefix = "" if top == folder else f"{folder.relative_to(top).as_posix()}/"
            return Repository(top, git_dir.resolve(), prefix)
    return None


def _command(folder: Path, args: Sequence[str]) -> list[str]:
    settings = ["-c", "i18n.logOutputEncoding=UTF-8"]
    if _is_named_bare_repository(folder):
        settings += ["-c", "safe.bareRepository=all"]
    return ["git", *settings, "--literal-pathspecs", "-C", str(folder), *args]


def _is_named_bare_repository(folder: Path) -> bool:
    """Whether this is a bare repository that the user named, or that tfpatch made.

    `safe.bareRepository=explicit` guards against one that git finds around the current folder,
    and that guard stays.
    """
    is_bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    return is_bare and not Path.cwd().is_relative_to(folder.resolve())


def _start(
    folder: Path, args: tuple[str, ...], env: Mapping[str, str] | None = None, quiet: bool = False
) -> Any:
    # GitPython can only add to the environment, so these must leave the process's own.
    for name in _REDIRECTING:
        os.environ.pop(name, None)
    try:
        from git.cmd import Git
    except ImportError as error:
        raise EnvironmentFault(
            "git was not found", hint="Install git and put it on PATH."
        ) from error
    command = _command(folder, args)
    if quiet:  # nobody reads a long-lived child's errors, and a full pipe would stop it
        command = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh", *command]
    start: Any = Git().execute
    return start(command, as_process=True, istream=subprocess.PIPE, env=env)


def run(
    folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    process = _start(folder, args, env)
    output, errors = process.communicate(stdin)
    if process.returncode:
        raise GitFailed(
            f"`git {' '.join(args)}` failed with status {process.returncode} in {folder}",
            problems=errors.decode(errors="replace").strip().splitlines(),
        )
    return bytes(output)


def with_progress(folder: Path, *args: str) -> None:
    """Run a slow command, and show its meters. Its other messages are kept for the error."""
    process = _start(folder, args)
    process.stdin.close()
    messages, pending = [], b""
    try:
        with progress.step(f"running `git {args[0]}`") as step:
            while chunk := process.stderr.read1():
                *lines, pending = re.split(rb"(?<=[\r\n])", pending + chunk)
                for text in (line.decode(errors="replace").strip() for line in lines):
                    if re.search(r": +\d+%|objects: \d+|Total \d+", text):
                        step.detail = text
                    else:
                        messages.append(text)
    except BaseException:
        process.terminate()
        raise
    finally:
        process.proc.wait()
    if process.returncode:
        raise GitFailed(
            f"`git {args[0]}` failed with status {process.returncode} in {folder}",
            problems=messages,
        )


@contextmanager
def in_background(folder: Path, *args: str) -> Iterator[Callable[[], bytes]]:
    """Gives a way to wait for the output, which is empty after a failure.

    It does without GitPython, whose import alone takes a third as long as the command that it would overlap.
    """
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    try:
        process = subprocess.Popen(
            _command(folder, args),
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    except FileNotFoundError:
        yield bytes
        return
    with process:
        try:
            yield lambda: process.communicate()[0] * (process.returncode == 0)
        finally:
            process.kill()


def line(folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
    return os.fsdecode(run(folder, *args, stdin=stdin, env=env)).rstrip("\n")


def resolve(folder: Path, name: str) -> str | None:
    """The id of the object with this name, if there is one."""
    try:
        return line(folder, "rev-parse", "--quiet", "--verify", "--end-of-options", name)
    except GitFailed as error:
        if error.problems:
            raise
        return None


def stable_name(folder: Path, revision: str) -> str:
    """A name that will mean the same later and in other clones: a tag, or else the commit's id."""
    commit = resolve(folder, f"{revision}^{{commit}}") or revision
    tags = line(
        folder, "for-each-ref", "--points-at", commit, "--format=%(refname:strip=2)", "refs/tags"
    ).split()
    return revision if revision in tags else min(tags, key=len, default=commit)


def merge_file(
    ancestor: bytes, ours: bytes, theirs: bytes, labels: Sequence[str] = ("", "", "")
) -> tuple[bytes, bool]:
    """git's merge of `ours` into `theirs`, and whether it has conflict markers. Labels go in the markers' order."""
    import tempfile

    with tempfile.TemporaryDirectory() as scratch:
        for name, data in (("theirs", theirs), ("ancestor", ancestor), ("ours", ours)):
            Path(scratch, name).write_bytes(data)
        named = [argument for label in labels for argument in ("-L", label)]
        process = _start(
            Path(scratch),
            ("merge-file", "--stdout", "--diff3", *named, "theirs", "ancestor", "ours"),
        )
        output, _ = process.communicate()
    return bytes(output), process.returncode != 0


class Objects:
    """Reads many objects through one child, which ends with this reader."""

    def __init__(self, folder: Path) -> None:
        self._process = _start(folder, ("cat-file", "--batch"), quiet=True)

    def read(self, object_id: str) -> bytes | None:
        self._process.stdin.write(f"{object_id}\n".encode())
        self._process.stdin.flush()
        header = self._process.stdout.readline().split()
        if len(header) != 3:
            return None
        return bytes(self._process.stdout.read(int(header[2]) + 1)[:-1])
