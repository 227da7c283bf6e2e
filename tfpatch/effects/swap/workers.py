"""The workers of one wheel, kept from one run to the next.

Changed C++ is loaded in a fork, so one worker serves any. A changed module has to be in place when
TensorFlow is imported, so each version of the modules needs a worker of its own.
"""

import contextlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfpatch.effects.addon import worker
from tfpatch.effects.addon.worker import Worker
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache

_MOST_WORKERS = 3  # each holds half a gigabyte
_VARIABLES = {
    # oneDNN's passes replace ops with versions of their own, and a changed kernel would not run.
    "TF_ENABLE_ONEDNN_OPTS": "0",
    # Only kernels for the CPU are swapped.
    "CUDA_VISIBLE_DEVICES": "",
}


class Pool:
    """The running workers. `opened` makes one."""

    variables: Mapping[str, str] = _VARIABLES  # for each worker's environment

    def __init__(self, wheel: Wheel, *, further_variables: Mapping[str, str] | None = None) -> None:
        self.wheel = wheel
        self.variables = {**self.variables, **(further_variables or {})}
        self._running: dict[str, tuple[Worker, contextlib.ExitStack]] = {}  # the last used last

    def worker_with(self, modules: Mapping[str, Any] | None) -> Worker:
        """Return a worker that imports TensorFlow with these modules, without waiting for it.

        `modules` is the document that inside/serve.py takes. Its files must be written already.
        """
        texts = []
        if modules:
            texts = [Path(module["file"]).read_bytes() for module in modules["modules"]]
        key = cache.key(modules, texts)

        entry = self._running.pop(key, None) or self._start(modules)
        self._running[key] = entry
        if len(self._running) > _MOST_WORKERS:
            self._end(next(iter(self._running)))
        return entry[0]

    def discard(self, dead: Worker) -> None:
        """Forget a worker that has stopped, so that the next run starts another."""
        for key, (running, _) in list(self._running.items()):
            if running is dead:
                self._end(key)

    def close(self) -> None:
        for key in list(self._running):
            self._end(key)

    def _start(self, modules: Mapping[str, Any] | None) -> tuple[Worker, contextlib.ExitStack]:
        stack = contextlib.ExitStack()
        arguments = []
        if modules:
            file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "modules.json")
            file.write_text(json.dumps(modules))
            arguments.append(str(file))
        starting = worker.started(self.wheel, arguments=arguments, variables=self.variables)
        return stack.enter_context(starting), stack

    def _end(self, key: str) -> None:
        _, stack = self._running.pop(key)
        stack.close()


@contextlib.contextmanager
def opened(wheel: Wheel, *, further_variables: Mapping[str, str] | None = None) -> Iterator[Pool]:
    """Give a pool for the block, and end its workers afterwards."""
    with contextlib.closing(Pool(wheel, further_variables=further_variables)) as pool:
        yield pool
