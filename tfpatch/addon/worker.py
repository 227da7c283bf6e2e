"""The process that has TensorFlow imported. inside/serve.py is its other end."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from tfpatch import machine
from tfpatch.errors import EnvironmentFault
from tfpatch.wheel.probe import INSIDE, Wheel


class Worker:
    def __init__(self, wheel: Wheel, process: "subprocess.Popen[str]", log: IO[bytes]) -> None:
        self.wheel = wheel
        self._process = process
        self._log = log

    def run(self, request: dict[str, Any]) -> list[tuple[int, float]]:
        """Each job's exit status, which is negative for a signal, and its time."""
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
        if answer := self._process.stdout.readline():
            return [(os.waitstatus_to_exitcode(status), seconds) for status, seconds in json.loads(answer)]
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        raise EnvironmentFault(f"TensorFlow stopped working in {self.wheel.python}", problems=lines[-6:])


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
