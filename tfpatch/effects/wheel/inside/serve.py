"""The warm worker: imports TensorFlow once, then runs each job in a fork of itself.

So a job starts at once, sees no other job's ops, and a crash ends only that job.

The protocol is one JSON value to a line. The worker first writes the string "imported" to stdout.
Then it reads requests from stdin until that ends. A request is an object with these keys:

    description    what to graft; see graft.py and inspect_ops.py
    package        null, or the `name` and `site` of an installed package to import instead
    swap           optional: the changed code to put in place of the wheel's; see swap.py
    adopted        optional: the folders of adopted sets; see adopted.py
    path_start, path_end  optional: folders with packages, to put around Python's path
    folder         the current folder of each job
    timeout        for each job, in whole seconds; it then ends by SIGALRM
    parallel       how many jobs may run at once
    crash_handler  the library that is made of addon/crash_handler.cc
    jobs           a list of objects with these keys:
        test    the test file to run, or null to inspect the ops
        log     the file for the job's stdout and stderr
        report  the file for a test's JUnit XML, or for the JSON answer of inspect_ops.py
        frames  the file for the C++ stack, if the job crashes
        pytest  optional: whether pytest runs the test
        arguments  optional: what the test, or pytest, is given
        folder  optional: the current folder of an adopted set's test, which imports its neighbours
        load_mark  a file to create if an adopted set's Python asks for the library
        benchmarks  optional: run the file's benchmarks instead; see run_benchmarks.py

As each job ends, the worker writes `[index, wait status, seconds]`, where the index is the job's
place in `jobs`. It reads the next request once all have ended.

An optional argument is a JSON file with `modules` and `generated` for staged_modules.py. Those
modules then take the place of the wheel's as TensorFlow is imported. The file may also have a
`hotfix`, with the `name` and `site` of an installed package to import before TensorFlow.

For a debugger, TFPATCH_ONE_JOB may name a file with a request. Its first job then runs in this very
process, with the terminal's output, no timeout and no crash handler.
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
from typing import Any, NamedTuple, NoReturn

import staged_modules  # type: ignore[import-not-found,unused-ignore]

_STDIN, _STDOUT, _STDERR = 0, 1, 2
_ONE_JOB = os.environ.pop("TFPATCH_ONE_JOB", None)

# TensorFlow and the tests may print, so the answers get a descriptor of their own.
_answers = os.fdopen(os.dup(_STDOUT), "w")
os.dup2(_STDERR, _STDOUT)


class _RunningJob(NamedTuple):
    position: int  # in the request's list of jobs
    started: float


# In the worker


def _answer(value: object) -> None:
    print(json.dumps(value), file=_answers, flush=True)


def _serve(request: dict[str, Any]) -> None:
    """Run a request's jobs, and answer for each as it ends."""
    waiting = list(enumerate(request["jobs"]))
    running: dict[int, _RunningJob] = {}  # by process id
    while waiting or running:
        if waiting and len(running) < request["parallel"]:
            position, job = waiting.pop(0)
            child = os.fork()
            if child == 0:
                _run_and_exit(request, job)
            running[child] = _RunningJob(position=position, started=time.monotonic())
            continue

        child, wait_status = os.wait()
        if child in running:  # TensorFlow's import may have started children too
            ended = running.pop(child)
            _answer([ended.position, wait_status, time.monotonic() - ended.started])


# In a fork


def _run_and_exit(request: dict[str, Any], job: dict[str, Any]) -> NoReturn:
    """Run a job, and end the fork as Python would end a program.

    Whatever happens, the fork must not return into the worker's loop.
    """
    exit_status = 1
    try:
        _run(request, job)
        exit_status = 0
    except SystemExit as stop:
        if not stop.code:
            exit_status = 0
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(exit_status)


def _run(request: dict[str, Any], job: dict[str, Any]) -> None:
    """Run the job's test, or else inspect the ops."""
    # The handler that tf.test.main installs would end every crash with SIGABRT.
    tf_test._test_util.InstallStackTraceHandler = lambda: None
    if not _ONE_JOB:
        _redirect_streams(job["log"])
        _watch_for_crashes(request["crash_handler"], frames_path=job["frames"])
        signal.alarm(request["timeout"])
    os.chdir(job.get("folder") or request["folder"])
    sys.path[:] = [*request.get("path_start", []), *sys.path, *request.get("path_end", [])]
    sys.dont_write_bytecode = True  # the modules are the user's own files

    if job["test"] is None:
        if "swap" in request:
            findings = swap.inspect(request)
        else:
            findings = inspect_ops.inspect(request["description"], lambda: _add_ops(request))
            findings["gpus"] = inspect_ops.visible_gpus()
        with open(job["report"], "w") as stream:
            json.dump(findings, stream)
        return

    # A test finds these two set under Bazel as well.
    os.environ["XML_OUTPUT_FILE"] = job["report"]
    os.environ["TEST_TMPDIR"] = tempfile.mkdtemp(dir=os.path.dirname(job["log"]))
    if "swap" in request:
        swap.run(request, job)
        return
    _add_ops(request)
    if request.get("adopted") and request["description"]["library"]:
        _answer_own_loads(request, job)
    if job.get("benchmarks"):
        run_benchmarks.run_file(job["test"], report_path=job["report"])
        return
    if job.get("folder") and not job["pytest"]:
        adopted.put_first_on_path(os.path.dirname(job["test"]))
    arguments = [job["test"], *job.get("arguments", [])]
    run_test.run_file(arguments, with_pytest=job.get("pytest", False))


def _redirect_streams(log_path: str) -> None:
    """Send all output to the log, and cut the fork off from the requests and the answers."""
    _answers.close()
    log = os.open(log_path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    os.dup2(os.open(os.devnull, os.O_RDONLY), _STDIN)
    os.dup2(log, _STDOUT)
    os.dup2(log, _STDERR)
    # A crash would lose what is still in a buffer.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]


def _watch_for_crashes(handler_library: str, *, frames_path: str) -> None:
    """On a fatal signal or a timeout, write the C++ stack to a file, and Python's to the log."""
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    ctypes.CDLL(handler_library).tfpatch_watch_for_crashes(os.fsencode(frames_path))


def _add_ops(request: dict[str, Any]) -> list[Any]:
    """Give TensorFlow the sets' ops, and return the new functions and classes."""
    package = request["package"]
    if not package:
        for folder in request.get("adopted", []):
            adopted.make_importable(folder)
        return list(graft.graft(request["description"]))
    adopted.put_first_on_path(package["site"])
    sys.modules.pop(package["name"], None)
    return list(importlib.import_module(package["name"])._exported)


def _answer_own_loads(request: dict[str, Any], job: dict[str, Any]) -> None:
    package = request["package"]
    settings = {
        "library": request["description"]["library"],
        "folders": request["adopted"],
        "site": package["site"] if package else None,
        "path_start": request["path_start"],
        "path_end": request["path_end"],
        "mark": job["load_mark"],
    }
    own_loads.take_over(settings)


def _import_hotfix(*, name: str, site: str) -> None:
    """Import a package, and free its name again, which one of these scripts may share."""
    sys.path.insert(0, site)
    sys.modules.pop(name, None)
    importlib.import_module(name)
    sys.path.remove(site)
    if os.path.exists(os.path.join(os.path.dirname(__file__), f"{name}.py")):
        del sys.modules[name]


def _replace_modules(path: str) -> None:
    with open(path, encoding="utf-8") as stream:
        staged = json.load(stream)
    staged_modules.install(staged["modules"], staged["generated"])
    if "hotfix" in staged:
        _import_hotfix(**staged["hotfix"])


def _require_that_no_op_has_run() -> None:
    """Exit if a changed module has started TensorFlow, whose kernels could then not be swapped."""
    from tensorflow.python.eager import context

    if getattr(context.context_safe(), "_context_handle", None):
        sys.exit("Error: a changed module ran an op while TensorFlow was being imported")


if __name__ == "__main__":
    replaces_modules = bool(sys.argv[1:])
    if replaces_modules:
        _replace_modules(sys.argv.pop())

    # These imports bring in TensorFlow. They come last, so that stdout is set aside by now, and
    # the garbage collector is off, which saves a tenth of their time.
    gc.disable()
    from tensorflow.python.platform import test as tf_test

    import adopted  # type: ignore[import-not-found,unused-ignore]
    import graft
    import inspect_ops
    import own_loads  # type: ignore[import-not-found,unused-ignore]
    import run_benchmarks  # type: ignore[import-not-found,unused-ignore]
    import run_test  # type: ignore[import-not-found,unused-ignore]
    import swap  # type: ignore[import-not-found,unused-ignore]

    if replaces_modules:
        _require_that_no_op_has_run()
    gc.freeze()  # or each fork's collector would touch, and so copy, all of TensorFlow's objects
    gc.enable()

    if _ONE_JOB:
        with open(_ONE_JOB, encoding="utf-8") as request_file:
            only_request = json.load(request_file)
        _run_and_exit(only_request, only_request["jobs"][0])

    _answer("imported")
    for line in sys.stdin:
        _serve(json.loads(line))
    os._exit(0)  # an orderly shutdown of TensorFlow is slow, and there is nothing to save
