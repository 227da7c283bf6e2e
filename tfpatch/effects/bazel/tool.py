"""Finding Bazel and running it. This is the only module that starts Bazel as a process."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from packaging.version import Version

from tfpatch.ground.system import machine, progress
from tfpatch.ground.system.errors import EnvironmentFault

HOW_TO_GET = (
    "Install bazelisk (`npm install -g @bazel/bazelisk`, `brew install bazelisk`) or conda-forge's "
    "Bazel (`conda install -c conda-forge bazel=7`), or name one with --bazel."
)
BAZELISK_VERSION = "USE_BAZEL_VERSION"  # the variable that tells bazelisk which Bazel to run

# Two of Bazel's exit statuses. runner.py has those of a build.
_INTERRUPTED = 8
_PARTIAL_ANSWER = 3

_STDERR = 2
# How the lines start that say what Bazel is doing or waiting for. bazelisk's carry a time.
_PROGRESS_LINE = re.compile(
    r"\s*(\[[\d,]+ / |Loading:|Analyzing:|Computing main|Fetching|currently loading"
    r"|Another command|Waiting for|Starting local|Extracting|[\d/]+ [\d:]+ Downloading)"
)
# `bazel --version` prints the first form, and `bazel version` the second.
_VERSION_LINE = re.compile(r"^(?:bazel|Build label:) (\d+\.\d+\.\d+)", re.MULTILINE)
_OPTION_IN_HELP = re.compile(r"^\s+--(?:\[no\])?(\w+)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What a query printed."""

    text: str
    errors: str
    is_partial: bool  # some package did not load


@dataclass(frozen=True, kw_only=True)
class Bazel:
    """A Bazel or bazelisk program, and the place and environment to run it in."""

    program: Path
    environment: Mapping[str, str]
    workspace: Path
    startup: tuple[str, ...] = ()  # the options that go before the command

    def within(self, workspace: Path, *startup: str) -> "Bazel":
        """Return the same program for another workspace, with only these startup options."""
        return replace(self, workspace=workspace, startup=startup)

    def capture(
        self,
        *arguments: str,
        doing: str = "",
        on_message: Callable[[str], None] | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Run a command and keep its output, showing only that it is `doing` something.

        `on_message` gets each line of stderr that is more than news of progress.
        """
        stderr_lines = []
        # stdout goes to a file: a second pipe could fill up while we wait on the first.
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stdout,
            progress.step(doing or f"running `bazel {arguments[0]}`") as step,
            self._started(arguments, stdout=stdout, stderr=subprocess.PIPE) as child,
        ):
            assert child.stderr
            for line in child.stderr:
                stderr_lines.append(line)
                if _PROGRESS_LINE.match(line):
                    step.detail = line.strip()
                elif on_message:
                    on_message(line.rstrip("\n"))
            status = child.wait()
            stdout.seek(0)
            return subprocess.CompletedProcess(
                arguments, returncode=status, stdout=stdout.read(), stderr="".join(stderr_lines)
            )

    def stream(self, *arguments: str) -> int:
        """Run a command with Bazel's own display on stderr, and return its exit status."""
        sys.stderr.flush()
        # Our stdout may be JSON, so Bazel's must stay out of it.
        with progress.paused(), self._started(arguments, stdout=_STDERR) as child:
            return child.wait()

    def relay(self, *arguments: str, on_line: Callable[[str], None]) -> int:
        """Run a command, hand each line that it prints to `on_line`, and return its exit status."""
        with self._started(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
            assert child.stdout
            for line in child.stdout:
                on_line(line.rstrip("\n"))
            return child.wait()

    @contextmanager
    def _started(
        self, arguments: Iterable[str], *, stdout: int | IO[str], stderr: int | None = None
    ) -> Iterator[subprocess.Popen[str]]:
        """Start Bazel. If the block is interrupted or fails, Bazel is stopped before it ends."""
        with subprocess.Popen(
            [str(self.program), *self.startup, *arguments],
            cwd=self.workspace,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            encoding="utf-8",
            errors="replace",
        ) as child:
            try:
                yield child
            except BaseException:
                # The child is only a client. On SIGINT it cancels the server's work, and waits.
                child.send_signal(signal.SIGINT)
                child.communicate()
                raise
        if child.returncode == _INTERRUPTED:
            raise KeyboardInterrupt

    def version(self, *, may_start_server: bool = True) -> Version:
        """Ask which Bazel this is, or which one bazelisk runs here.

        Old releases lack `--version`. Their server is quick to answer. Batch mode takes seconds,
        and kills the workspace's server unless it has an output base of its own.
        """
        doing = "asking for Bazel's version"
        without_startup_options = self.within(self.workspace)
        process = without_startup_options.capture("--version", doing=doing)
        is_old = "Unknown startup option" in process.stdout + process.stderr
        if is_old and may_start_server:
            process = self.capture("version", doing=doing)
        elif is_old:
            with tempfile.TemporaryDirectory() as scratch:
                in_batch_mode = self.within(self.workspace, "--batch", f"--output_base={scratch}")
                process = in_batch_mode.capture("--ignore_all_rc_files", "version", doing=doing)

        match = _VERSION_LINE.search(process.stdout)
        if not match:
            raise EnvironmentFault(
                f"{self.program} does not say which Bazel it is",
                problems=(process.stdout + process.stderr).splitlines()[-5:],
                hint=HOW_TO_GET,
            )
        return Version(match[1])

    def options_of(self, command: str) -> set[str]:
        """List the documented options that this release's command takes, without their dashes."""
        help_text = self.capture("help", command, "--short").stdout
        return set(_OPTION_IN_HELP.findall(help_text))

    def query(self, expression: str, *flags: str) -> Answer:
        """Run `bazel query`. A package that does not load gives a partial answer, not an error."""
        # The expression can be too long for a command line.
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".query") as file:
            file.write(expression)
            file.flush()
            process = self.capture(
                "query", "--keep_going", "--noimplicit_deps", f"--query_file={file.name}", *flags
            )
        if process.returncode not in (0, _PARTIAL_ANSWER):
            raise EnvironmentFault(
                f"`bazel query` failed with status {process.returncode}",
                problems=process.stderr.splitlines()[-12:],
            )
        return Answer(
            text=process.stdout,
            errors=process.stderr,
            is_partial=process.returncode == _PARTIAL_ANSWER,
        )


def label_set(labels: Iterable[object]) -> str:
    """Write labels as a query's `set(...)`."""
    quoted = sorted(f'"{label}"' for label in labels)
    return f"set({' '.join(quoted)})"


def find(given: str | None, workspace: Path, version: str | None = None) -> Bazel:
    """Find the named program, or else bazelisk or Bazel on PATH.

    bazelisk runs `version`, if there is one. Any other program ignores it.
    """
    program = _locate(given)
    environment = machine.environment()
    if version:
        environment[BAZELISK_VERSION] = version

    prefix = _conda_prefix(program)
    if prefix:
        # conda-forge's wrapper splits arguments at spaces, and counts on an activated environment.
        program = prefix / "bin/bazel-real"
        environment["JAVA_HOME"] = str(prefix / "lib/jvm")
        library_path = str(prefix / "lib")
        if os.environ.get("LD_LIBRARY_PATH"):
            library_path = os.environ["LD_LIBRARY_PATH"] + os.pathsep + library_path
        environment["LD_LIBRARY_PATH"] = library_path
    return Bazel(program=program, environment=environment, workspace=workspace)


def _locate(given: str | None) -> Path:
    """Return the program's absolute path, since it will run in another folder."""
    if given:
        path = shutil.which(given)
        complaint = f"{given} is not a program"
    else:
        path = shutil.which("bazelisk") or shutil.which("bazel")
        complaint = "Bazel was not found"
    if not path:
        raise EnvironmentFault(complaint, hint=HOW_TO_GET)
    return Path(path).absolute()


def _conda_prefix(program: Path) -> Path | None:
    """Return the conda environment of a program that is conda-forge's Bazel, or else None."""
    resolved = program.resolve()
    if "bazelisk" in resolved.name:
        return None  # it can share an environment with that Bazel
    prefix = resolved.parent.parent
    if (prefix / "conda-meta").is_dir() and (prefix / "bin/bazel-real").is_file():
        return prefix
    return None
