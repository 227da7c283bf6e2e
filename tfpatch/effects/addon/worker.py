"""The process that has TensorFlow imported. wheel/inside/serve.py is its other end.

Importing TensorFlow takes seconds, so the worker does it once and forks for each job. The two
ends exchange lines of JSON: one request, and then one answer for each of its jobs.
"""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

from tfpatch.effects.wheel.probe import INSIDE, Wheel
from tfpatch.ground.system import machine, progress
from tfpatch.ground.system.errors import EnvironmentFault

_LOG_LINES_SHOWN = 6
_DEFAULT_VARIABLES = {
    "TF_CPP_MIN_LOG_LEVEL": "1",
    # Tests run side by side, and otherwise the first would take all of a GPU's memory.
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}


@dataclass(frozen=True, kw_only=True)
class Ending:
    """How one job ended."""

    status: int  # negative for a signal
    seconds: float


class Worker:
    """Our end of a running worker. `started` makes one."""

    def __init__(self, wheel: Wheel, process: "subprocess.Popen[str]", log: IO[bytes]) -> None:
        self.wheel = wheel
        self._process = process
        self._log = log
        self._has_imported = False

    def run(self, request: dict[str, Any]) -> list[Ending]:
        """Run the request's jobs, and say how each one ended, in the order of the request."""
        self.wait_for_import()
        assert self._process.stdin
        # If the worker has died, reading its answer reports that, with its log.
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)

        jobs = request["jobs"]
        unfinished_tests = {}
        for index, job in enumerate(jobs):
            if job["test"]:
                unfinished_tests[index] = os.path.basename(job["test"])
        activity = "running the tests" if unfinished_tests else "loading the ops"

        endings: dict[int, Ending] = {}
        with progress.step(activity, total=len(unfinished_tests) or None) as step:
            while len(endings) < len(jobs):
                # The worker starts the jobs in order, so the first of these are running now.
                running = list(unfinished_tests.values())[: request["parallel"]]
                step.detail = ", ".join(running)
                index, wait_status, seconds = self._read_answer()
                status = os.waitstatus_to_exitcode(wait_status)
                endings[index] = Ending(status=status, seconds=seconds)
                if index in unfinished_tests:
                    del unfinished_tests[index]
                    step.advance()
        return [endings[index] for index in sorted(endings)]

    def wait_for_import(self) -> None:
        """Wait for the line with which the worker says that it is ready."""
        if self._has_imported:
            return
        with progress.step(f"importing TensorFlow {self.wheel.version}"):
            self._read_answer()
        self._has_imported = True

    def _read_answer(self) -> Any:
        """Read the worker's next line. A worker that has died is a fault of the environment."""
        assert self._process.stdout
        answer = self._process.stdout.readline()
        if answer:
            return json.loads(answer)
        self._log.seek(0)
        log_lines = self._log.read().decode(errors="replace").splitlines()
        raise EnvironmentFault(
            f"TensorFlow stopped working in {self.wheel.python}",
            problems=log_lines[-_LOG_LINES_SHOWN:],
        )


@contextlib.contextmanager
def started(
    wheel: Wheel, *, arguments: Sequence[str] = (), variables: Mapping[str, str] | None = None
) -> Iterator[Worker]:
    """Start a worker for the block, and end it and its forks afterwards.

    This does not wait for the import, which therefore runs beside the compiler.
    """
    environment = {**_DEFAULT_VARIABLES, **machine.environment(), **(variables or {})}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [wheel.python, INSIDE / "serve.py", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            text=True,
            start_new_session=True,  # so that its forks can be ended with it
        )
        try:
            yield Worker(wheel, process, log)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            # This closes the pipes, and collects the process.
            with contextlib.suppress(BrokenPipeError):
                process.communicate()
