"""Imports TensorFlow once, then runs jobs in forks, so that each starts fresh and a crash ends only itself.

Each line of stdin is a request: `description` (see graft.py), `folder`, `timeout`, `parallel` and `jobs`. A job has
`test` (a file, or null to inspect the ops), `log` and `report`. The answer has each one's wait status and time.
"""

from __future__ import annotations

import json
import os
import signal
import sys
import tempfile
import time
import traceback
from typing import Any

# TensorFlow and the tests may print, so the answers get a descriptor of their own.
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def _job(request: dict[str, Any], job: dict[str, Any]) -> None:
    log = os.open(job["log"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    for descriptor, source in ((0, os.open(os.devnull, os.O_RDONLY)), (1, log), (2, log)):
        os.dup2(source, descriptor)
    os.chdir(request["folder"])
    sys.dont_write_bytecode = True  # the modules are the user's own files
    signal.alarm(request["timeout"])
    faulthandler.enable()
    if job["test"] is None:
        with open(job["report"], "w") as stream:
            json.dump(inspect_ops.inspect(request["description"]), stream)
        return
    os.environ.update(XML_OUTPUT_FILE=job["report"], TEST_TMPDIR=tempfile.mkdtemp(dir=os.path.dirname(job["log"])))
    graft.graft(request["description"])
    sys.argv = [job["test"]]
    runpy.run_path(job["test"], run_name="__main__")


def _in_child(request: dict[str, Any], job: dict[str, Any]) -> None:
    status = 1
    try:
        _job(request, job)
        status = 0
    except SystemExit as stop:
        status = int(bool(stop.code))
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def _serve(request: dict[str, Any]) -> list[tuple[int, float]]:
    waiting = list(enumerate(request["jobs"]))
    running: dict[int, tuple[int, float]] = {}
    ended = {}
    while waiting or running:
        if waiting and len(running) < request["parallel"]:
            at, job = waiting.pop(0)
            child = os.fork()
            if not child:
                _in_child(request, job)
            running[child] = at, time.monotonic()
            continue
        child, status = os.wait()
        if child in running:
            at, started = running.pop(child)
            ended[at] = status, time.monotonic() - started
    return [ended[at] for at in sorted(ended)]


if __name__ == "__main__":
    import faulthandler
    import gc
    import runpy

    gc.disable()  # a tenth of the import's time
    from tensorflow.python.platform import test  # noqa: F401 (so that no fork has to)

    import graft
    import inspect_ops

    gc.freeze()
    gc.enable()
    for line in sys.stdin:
        print(json.dumps(_serve(json.loads(line))), file=answers, flush=True)
    os._exit(0)
