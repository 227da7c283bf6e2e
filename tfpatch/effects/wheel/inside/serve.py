"""Imports TensorFlow once, then runs jobs in forks, so that a crash ends only its own job.

The first line of stdout says that the import is done. Then each line of stdin is a request:
  description    see graft.py
  package        null, or the `name` and `site` of an installed package, which is imported instead
  folder         where the jobs run
  timeout        for each job, in seconds
  parallel       how many jobs may run at once
  crash_handler  the library made of addon/crash_handler.cc
  jobs           each has `test` (a file, or null to inspect the ops), and the files to write:
                 `log`, `report` and `frames`

As each job ends, a line of stdout gives its index, its wait status and its time.
"""

from __future__ import annotations

import ctypes
import faulthandler
import gc
import importlib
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


def _answer(value: object) -> None:
    print(json.dumps(value), file=answers, flush=True)


def _redirect(log_path: str) -> None:
    answers.close()
    log = os.open(log_path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    for descriptor, source in ((0, os.open(os.devnull, os.O_RDONLY)), (1, log), (2, log)):
        os.dup2(source, descriptor)
    # A crash would lose what is still in a buffer.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]


def _watch_for_crashes(handler: str, frames_path: str) -> None:
    """On a fatal signal or a timeout, write the C++ frames to that file and Python's to the log."""
    # The handler that tf.test.main installs would end every crash with SIGABRT.
    test._test_util.InstallStackTraceHandler = lambda: None
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    ctypes.CDLL(handler).tfpatch_watch_for_crashes(os.fsencode(frames_path))


def _add_ops(request: dict[str, Any]) -> list[Any]:
    """Give TensorFlow the sets' ops, and return the new functions and classes."""
    package = request["package"]
    if not package:
        return list(graft.graft(request["description"]))
    sys.path.insert(0, package["site"])
    sys.modules.pop(package["name"], None)  # it may share its name with one of these scripts
    return list(importlib.import_module(package["name"])._exported)


def _job(request: dict[str, Any], job: dict[str, Any]) -> None:
    _redirect(job["log"])
    os.chdir(request["folder"])
    sys.dont_write_bytecode = True  # the modules are the user's own files
    _watch_for_crashes(request["crash_handler"], job["frames"])
    signal.alarm(request["timeout"])
    if job["test"] is None:
        findings = inspect_ops.inspect(request["description"], lambda: _add_ops(request))
        with open(job["report"], "w") as stream:
            json.dump(findings, stream)
        return
    os.environ["XML_OUTPUT_FILE"] = job["report"]
    os.environ["TEST_TMPDIR"] = tempfile.mkdtemp(dir=os.path.dirname(job["log"]))
    _add_ops(request)
    run_test.run_file([job["test"]])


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
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(status)


def _serve(request: dict[str, Any]) -> None:
    waiting = list(enumerate(request["jobs"]))
    running: dict[int, tuple[int, float]] = {}
    while waiting or running:
        if waiting and len(running) < request["parallel"]:
            index, job = waiting.pop(0)
            child = os.fork()
            if not child:
                _in_child(request, job)
            running[child] = index, time.monotonic()
            continue
        child, status = os.wait()
        if child in running:
            index, started = running.pop(child)
            _answer([index, status, time.monotonic() - started])


if __name__ == "__main__":
    gc.disable()  # a tenth of the import's time
    from tensorflow.python.platform import test

    import graft
    import inspect_ops
    import run_test  # type: ignore[import-not-found,unused-ignore]

    gc.freeze()
    gc.enable()
    _answer("imported")
    for line in sys.stdin:
        _serve(json.loads(line))
    os._exit(0)
