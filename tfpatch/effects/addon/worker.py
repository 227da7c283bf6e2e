"""The process that has TensorFlow imported. inside/serve.py is its other end."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from tfpatch.effects.wheel.probe import INSIDE, Wheel
from tfpatch.ground.system import machine, progress
from tfpatch.ground.system.errors import EnvironmentFault


@dataclass(frozen=True)
class Ending:
    status: int  # negative for a signal
    seconds: float


class Worker:
    def __init__(self, wheel: Wheel, process: "subprocess.Popen[str]", log: IO[bytes]) -> None:
        self.wheel = wheel
        self._process = process
        self._log = log
        self._has_imported = False

    def run(self, request: dict[str, Any]) -> list[Ending]:
        """Run the request's jobs, and say how each one ended."""
        if not self._has_imported:
            with progress.step(f"importing TensorFlow {self.wheel.version}"):
                self._answer()
            self._has_imported = True
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
        jobs = request["jobs"]
        tests = {at: os.path.basename(job["test"]) for at, job in enumerate(jobs) if job["test"]}
        endings: dict[int, Ending] = {}
        doing = "running the tests" if tests else "loading the ops"
        with progress.step(doing, total=len(tests) or None) as step:
            while len(endings) < len(jobs):
                step.detail = ", ".join(list(tests.values())[: request["parallel"]])
                index, status, seconds = self._answer()
                endings[index] = Ending(os.waitstatus_to_exitcode(status), seconds)
                if tests.pop(index, None):
                    step.advance()
        return [endings[index] for index in sorted(endings)]

    def _answer(self) -> Any:
        assert self._process.stdout
        if answer := self._process.stdout.readline():
            return json.loads(answer)
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        raise EnvironmentFault(
            f"TensorFlow stopped working in {self.wheel.python}",
            problems=lines[-6:],
        )


@contextlib.contextmanager
def started(wheel: Wheel) -> Iterator[Worker]:
    """Returns at once, so that the import runs beside the compiler."""
    environment = {"TF_CPP_MIN_LOG_LEVEL": "1", **machine.environment()}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [wheel.python, INSIDE / "serve.py"],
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
            with contextlib.suppress(BrokenPipeError):
                process.communicate()
