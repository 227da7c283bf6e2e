"""Finding Bazel and running it."""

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
from typing import Any

from packaging.version import Version

from tfpatch.ground.system import machine, progress
from tfpatch.ground.system.errors import EnvironmentFault

HOW_TO_GET = (
    "Install bazelisk (`npm install -g @bazel/bazelisk`, `brew install bazelisk`) or conda-forge's "
    "Bazel (`conda install -c conda-forge bazel=7`), or name one with --bazel."
)
BAZELISK_VERSION = "USE_BAZEL_VERSION"  # the variable that tells bazelisk which Bazel to run

_INTERRUPTED = 8
_PARTIAL_ANSWER = 3
# How the lines start that say what Bazel is doing or waiting for. bazelisk's carry a time.
_NEWS = re.compile(
    r"\s*(\[[\d,]+ / |Loading:|Analyzing:|Computing main|Fetching|currently loading"
    r"|Another command|Waiting for|Starting local|Extracting|[\d/]+ [\d:]+ Downloading)"
)


@dataclass(frozen=True)
class Answer:
    """What a query printed."""

    text: str
    errors: str
    is_partial: bool  # some package did not load


@dataclass(frozen=True)
class Bazel:
    """A Bazel or bazelisk program, and the place and environment to run it in."""

    program: Path
    environment: Mapping[str, str]
    workspace: Path
    startup: tuple[str, ...] = ()

    def within(self, workspace: Path, *startup: str) -> "Bazel":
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
        messages = []
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stdout,
            progress.step(doing or f"running `bazel {arguments[0]}`") as step,
            self._started(arguments, stdout=stdout, stderr=subprocess.PIPE) as child,
        ):
            assert child.stderr
            for line in child.stderr:
                messages.append(line)
                if _NEWS.match(line):
                    step.detail = line.strip()
                elif on_message:
                    on_message(line.rstrip("\n"))
            status = child.wait()
            stdout.seek(0)
            return subprocess.CompletedProcess(arguments, status, stdout.read(), "".join(messages))

    def stream(self, *arguments: str) -> int:
        """Run a command with Bazel's own display on stderr, and return its exit status."""
        sys.stderr.flush()
        with progress.paused(), self._started(arguments, stdout=2) as child:
            return child.wait()

    @contextmanager
    def _started(self, arguments: Iterable[str], **streams: Any) -> Iterator[subprocess.Popen[str]]:
        """Start Bazel. An interrupt is passed on to it, and it is given time to stop."""
        with subprocess.Popen(
            [str(self.program), *self.startup, *arguments],
            cwd=self.workspace,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            encoding="utf-8",
            errors="replace",
            **streams,
        ) as child:
            try:
                yield child
            except KeyboardInterrupt:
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
        done = self.within(self.workspace).capture("--version", doing=doing)
        is_old = "Unknown startup option" in done.stdout + done.stderr
        if is_old and may_start_server:
            done = self.capture("version", doing=doing)
        elif is_old:
            with tempfile.TemporaryDirectory() as scratch:
                alone = self.within(self.workspace, "--batch", f"--output_base={scratch}")
                done = alone.capture("--ignore_all_rc_files", "version", doing=doing)
        match = re.search(r"^(?:bazel|Build label:) (\d+\.\d+\.\d+)", done.stdout, re.MULTILINE)
        if match:
            return Version(match[1])
        raise EnvironmentFault(
            f"{self.program} does not say which Bazel it is",
            problems=(done.stdout + done.stderr).splitlines()[-5:],
            hint=HOW_TO_GET,
        )

    def options_of(self, command: str) -> set[str]:
        """List the documented options that this release's command takes, without their dashes."""
        listing = self.capture("help", command, "--short").stdout
        return set(re.findall(r"^\s+--(?:\[no\])?(\w+)", listing, re.MULTILINE))

    def query(self, expression: str, *flags: str) -> Answer:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".query") as file:
            file.write(expression)
            file.flush()
            done = self.capture(
                "query", "--keep_going", "--noimplicit_deps", f"--query_file={file.name}", *flags
            )
        if done.returncode not in (0, _PARTIAL_ANSWER):
            raise EnvironmentFault(
                f"`bazel query` failed with status {done.returncode}",
                problems=done.stderr.splitlines()[-12:],
            )
        return Answer(done.stdout, done.stderr, is_partial=done.returncode == _PARTIAL_ANSWER)


def label_set(labels: Iterable[object]) -> str:
    """Write labels as a query's `set(...)`."""
    return "set(" + " ".join(sorted(f'"{label}"' for label in labels)) + ")"


def find(given: str | None, workspace: Path, version: str | None = None) -> Bazel:
    """Find the named program, or else bazelisk or Bazel on PATH.

    bazelisk runs `version`, if there is one. Any other program ignores it.
    """
    if given:
        path = shutil.which(given)
    else:
        path = shutil.which("bazelisk") or shutil.which("bazel")
    if not path:
        message = f"{given} is not a program" if given else "Bazel was not found"
        raise EnvironmentFault(message, hint=HOW_TO_GET)

    program = Path(path).absolute()
    environment = machine.environment()
    if version:
        environment[BAZELISK_VERSION] = version

    prefix = program.resolve().parents[1]
    is_from_conda = (prefix / "conda-meta").is_dir() and (prefix / "bin/bazel-real").is_file()
    if is_from_conda and "bazelisk" not in program.resolve().name:
        # conda-forge's wrapper splits arguments at spaces, and counts on an activated environment.
        program = prefix / "bin/bazel-real"
        environment["JAVA_HOME"] = str(prefix / "lib/jvm")
        libraries = [os.environ.get("LD_LIBRARY_PATH"), str(prefix / "lib")]
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
    return Bazel(program, environment, workspace)
