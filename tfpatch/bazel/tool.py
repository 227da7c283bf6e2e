"""Finding Bazel and running it."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tfpatch import machine
from tfpatch.errors import EnvironmentFault

if TYPE_CHECKING:
    from packaging.version import Version

HOW_TO_GET = (
    "Install bazelisk (`npm install -g @bazel/bazelisk`, `brew install bazelisk`) or conda-forge's Bazel "
    "(`conda install -c conda-forge bazel=7`), or name one with --bazel."
)
_INTERRUPTED = 8


@dataclass(frozen=True)
class Bazel:
    program: Path
    environment: Mapping[str, str]
    workspace: Path
    startup: tuple[str, ...] = ()

    def within(self, workspace: Path, *startup: str) -> "Bazel":
        return replace(self, workspace=workspace, startup=startup)

    def capture(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [self.program, *self.startup, *arguments],
            cwd=self.workspace,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode == _INTERRUPTED:
            raise KeyboardInterrupt
        return done

    def stream(self, *arguments: str) -> int:
        """Bazel's own progress goes to stderr. An interrupt is passed on, and Bazel is given time to stop."""
        sys.stderr.flush()
        command = [str(self.program), *self.startup, *arguments]
        with subprocess.Popen(
            command, cwd=self.workspace, env=self.environment, stdin=subprocess.DEVNULL, stdout=2
        ) as child:
            try:
                if child.wait() == _INTERRUPTED:
                    raise KeyboardInterrupt
            except KeyboardInterrupt:
                child.send_signal(signal.SIGINT)
                child.wait()
                raise
        return child.returncode

    def version(self) -> "Version":
        """Asked in the workspace, so that bazelisk answers with the Bazel that it would run there."""
        from packaging.version import Version

        output = ""
        for arguments in (["--version"], ["--batch", "version"]):  # old releases lack the first
            done = self.within(self.workspace).capture(*arguments)
            output = done.stdout + done.stderr
            if match := re.search(r"^(?:bazel|Build label:) (\d+\.\d+\.\d+)", done.stdout, re.MULTILINE):
                return Version(match[1])
        raise EnvironmentFault(
            f"{self.program} does not say which Bazel it is", problems=output.splitlines()[-5:], hint=HOW_TO_GET
        )

    def query(self, expression: str, *flags: str) -> tuple[str, str]:
        """The answer, which is partial where some package does not load, and the errors."""
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".query") as file:
            file.write(expression)
            file.flush()
            done = self.capture("query", "--keep_going", "--noimplicit_deps", f"--query_file={file.name}", *flags)
        if done.returncode not in (0, 3):
            raise EnvironmentFault(
                f"`bazel query` failed with status {done.returncode}", problems=done.stderr.splitlines()[-12:]
            )
        return done.stdout, done.stderr


def label_set(labels: Iterable[object]) -> str:
    return "set(" + " ".join(sorted(f'"{label}"' for label in labels)) + ")"


def find(given: str | None, workspace: Path, version: str | None = None) -> Bazel:
    found = shutil.which(given) if given else shutil.which("bazelisk") or shutil.which("bazel")
    if not found:
        raise EnvironmentFault(f"{given} is not a program" if given else "Bazel was not found", hint=HOW_TO_GET)
    program = Path(found).absolute()
    environment = machine.environment()
    environment |= {"USE_BAZEL_VERSION": version} if version else {}  # for bazelisk
    prefix = program.resolve().parents[1]
    if (
        (prefix / "conda-meta").is_dir()
        and (prefix / "bin/bazel-real").is_file()
        and "bazelisk" not in program.resolve().name
    ):
        # conda-forge's wrapper splits arguments at spaces, and counts on an activated environment.
        program = prefix / "bin/bazel-real"
        environment["JAVA_HOME"] = str(prefix / "lib/jvm")
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(
            filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(prefix / "lib")])
        )
    return Bazel(program, environment, workspace)
