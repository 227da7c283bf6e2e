"""Writes what the test framework says of each case as JUnit XML, while the cases run.

The file is whole at every moment. While a run is under way it ends with an error for the case in
hand, so a process that crashes or exits early leaves a report which says so.

For unittest, and so for absltest and tf.test.main, this module listens to the result object. For
pytest it is a plugin. `results/junit.py` reads the file.

PYTEST_DONT_REWRITE: this mark stops pytest's warning that the module was imported before it was.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import os
import re
import shlex
import time
import traceback
import unittest
from typing import Any, Callable, Iterator, NamedTuple
from xml.etree import ElementTree

_HEAD = b'<?xml version="1.0" encoding="utf-8"?>\n<testsuites><testsuite name="cases">\n'
_FOOT = b"</testsuite></testsuites>\n"
_ADDRESS = re.compile(r" at 0x[0-9a-f]+(?=>)")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

# The name under which an event outside of any case is reported. swap/rounds.py knows it too.
NO_CASE = "(between cases)"

# What to call as each case starts, and after each one that passed.
BEFORE_EACH_CASE: list[Callable[[], None]] = []
AFTER_EACH_PASS: list[Callable[[], None]] = []


class _Result(enum.IntEnum):
    """A case with several parts, such as subtests, has the highest result among them."""

    SKIPPED = 1
    PASSED = 2
    FAILED = 3
    UNFINISHED = 4


class _Part(NamedTuple):
    """One thing that the framework said of a case."""

    result: _Result
    message: str


class _Case:
    """A case, and what the framework has said of it so far."""

    def __init__(self, *, class_name: str = "", name: str) -> None:
        self.class_name = class_name
        # A parameter's address would give the same case another name in each process.
        self.name = _ADDRESS.sub("", name)
        self.started = time.monotonic()
        self.parts: list[_Part] = []

    def as_xml(self, parts: list[_Part]) -> bytes:
        """Return the `<testcase>` element that these parts make of the case."""
        # A case of which nothing was said has not shown that it passed.
        result = max((part.result for part in parts), default=_Result.SKIPPED)
        messages = [part.message for part in parts if part.result == result]
        message = _legal("\n".join(messages))

        element = ElementTree.Element("testcase", classname=_legal(self.class_name))
        element.set("name", _legal(self.name))
        element.set("time", f"{time.monotonic() - self.started:.3f}")
        if result == _Result.SKIPPED:
            ElementTree.SubElement(element, "skipped", message=message)
        elif result == _Result.FAILED:
            ElementTree.SubElement(element, "failure", message=message)
        elif result == _Result.UNFINISHED:
            element.set("result", "interrupted")
            ElementTree.SubElement(element, "error", message=message)
        return ElementTree.tostring(element, encoding="unicode").encode() + b"\n"


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub("?", text)


class _Report:
    """The report's file.

    It starts with the *settled* cases, which never change again. Each write replaces the rest:
    an error that stands if the process ends now, and the closing tags.

    A *run* is one call of a framework's runner. A test file may make several.
    """

    def __init__(self, path: str) -> None:
        self._path = os.path.abspath(path)  # a case may change the current folder
        self._process_id = os.getpid()
        self._settled_bytes = 0
        self._current_case: _Case | None = None
        self._has_failure = False
        # A run that starts during another was started by a case. Its cases are not the file's.
        self.is_running = False
        with open(self._path, "wb"):
            pass
        self._write(settled=_HEAD)

    def begin_run(self) -> None:
        self.is_running = True
        self._write()

    def end_run(self, *, is_complete: bool) -> None:
        """End the run. If it stopped early, the error that says so becomes settled."""
        self.is_running = False
        # A run may stop at its first failure, which is then all that there is to say.
        is_accounted_for = is_complete or self._has_failure
        if is_accounted_for and not self._current_case:
            self._write()
            return
        error = self._error_for_ending_now()
        self._current_case = None
        self._write(settled=error)

    def begin_case(self, case: _Case) -> None:
        self._current_case = case
        self._write()
        for listener in BEFORE_EACH_CASE:
            listener()

    def add(self, case: _Case, result: _Result, message: str = "") -> None:
        """Add to the case in hand. Between cases, as in setUpClass, `case` is settled at once."""
        if result == _Result.FAILED:
            self._has_failure = True
        part = _Part(result, message)
        if self._current_case:
            self._current_case.parts.append(part)
        else:
            self._write(settled=case.as_xml([part]))

    def end_case(self) -> None:
        case = self._current_case
        self._current_case = None
        if not case:
            return
        self._write(settled=case.as_xml(case.parts))
        results = {part.result for part in case.parts}
        if max(results, default=_Result.SKIPPED) == _Result.PASSED:
            for listener in AFTER_EACH_PASS:
                listener()

    @property
    def is_in_case(self) -> bool:
        return self._current_case is not None

    def _error_for_ending_now(self) -> bytes:
        """Return the `<testcase>` which says that the run did not get past this point."""
        if self._current_case:
            case = self._current_case
            message = "the test ended during this case"
        else:
            case = _Case(name=NO_CASE)
            message = "the test ended before all its cases had run"
        return case.as_xml([_Part(_Result.UNFINISHED, message)])

    def _write(self, *, settled: bytes = b"") -> None:
        """Add to the settled part of the file, and write the rest afresh."""
        if os.getpid() != self._process_id:
            return  # a case has forked, and the report is its parent's
        text = settled
        if self.is_running:
            text += self._error_for_ending_now()
        text += _FOOT

        # A case may have mocked `open`.
        descriptor = os.open(self._path, os.O_WRONLY)
        try:
            written = os.pwrite(descriptor, text, self._settled_bytes)
            os.ftruncate(descriptor, self._settled_bytes + written)
        finally:
            os.close(descriptor)
        self._settled_bytes += len(settled)


# The process's one report. It is unbound until `start` is called.
_report: _Report


def start(path: str, scratch: str) -> None:
    """Report all cases that this process runs from now on into the file `path`.

    The frameworks' own files go into the folder `scratch`.
    """
    global _report
    _report = _Report(path)
    # absltest writes a report of its own, but only at the end, and over any earlier run's.
    os.environ["XML_OUTPUT_FILE"] = os.path.join(scratch, "framework.xml")
    _hook_into_unittest()
    _hook_into_pytest(scratch)


def is_running() -> bool:
    """Whether a framework is running cases now, or setting them up."""
    return _report.is_running


def is_in_case() -> bool:
    """Whether a case is running now."""
    return _report.is_in_case


def name_of(test: unittest.TestCase) -> str:
    """Return the name that results/junit.py will give this case."""
    case = _unittest_case(test)
    class_name = re.sub(r"^__main__\.", "", case.class_name)
    return _legal(f"{class_name}.{case.name}".lstrip("."))


# unittest


def _hook_into_unittest() -> None:
    # A runner is given either a suite or a single case.
    for test_class in (unittest.TestSuite, unittest.TestCase):
        test_class.run = _reporting(test_class.run)  # type: ignore[method-assign]


def _reporting(run: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a `run` method, so that its outermost call is a run of the report."""

    @functools.wraps(run)
    def reporting_run(test: Any, result: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if _report.is_running or result is None:
            return run(test, result, *arguments, **keywords)
        is_complete = False
        _report.begin_run()
        try:
            with _listening_to(result):
                returned = run(test, result, *arguments, **keywords)
            is_complete = not getattr(result, "shouldStop", False)
            return returned
        finally:
            _report.end_run(is_complete=is_complete)

    return reporting_run


def _unittest_case(test: Any) -> _Case:
    """Name a case. An error in setUpClass comes with a stand-in, whose id has another form."""
    class_name = f"{type(test).__module__}.{type(test).__qualname__}"
    prefix = class_name + "."
    if test.id().startswith(prefix):
        return _Case(class_name=class_name, name=test.id()[len(prefix) :])
    return _Case(name=test.id())


def _start_test(test: Any) -> None:
    _report.begin_case(_unittest_case(test))


def _stop_test(test: Any) -> None:
    _report.end_case()


def _add_error(test: Any, error: Any) -> None:
    exception_type, exception, _ = error
    message = "".join(traceback.format_exception_only(exception_type, exception))
    _report.add(_unittest_case(test), _Result.FAILED, message.strip())


def _add_success(test: Any, *_: Any) -> None:
    _report.add(_unittest_case(test), _Result.PASSED)


def _add_skip(test: Any, reason: Any) -> None:
    _report.add(_unittest_case(test), _Result.SKIPPED, str(reason))


def _add_unexpected_success(test: Any) -> None:
    _report.add(_unittest_case(test), _Result.FAILED, "it passed, and was expected to fail")


def _add_subtest(test: Any, subtest: Any, error: Any) -> None:
    if error:
        _add_error(test, error)
    else:
        _add_success(test)


# What to do when each method of unittest's result object is called.
_LISTENERS: dict[str, Callable[..., None]] = {
    "startTest": _start_test,
    "stopTest": _stop_test,
    "addSuccess": _add_success,
    "addExpectedFailure": _add_success,
    "addFailure": _add_error,
    "addError": _add_error,
    "addSkip": _add_skip,
    "addUnexpectedSuccess": _add_unexpected_success,
    "addSubTest": _add_subtest,
}


@contextlib.contextmanager
def _listening_to(result: Any) -> Iterator[None]:
    """Have a result object call the listeners too, within the block.

    The object's own methods are wrapped, since a runner's class need not call its base.
    """
    methods = {name: getattr(result, name) for name in _LISTENERS if hasattr(result, name)}
    for name, method in methods.items():
        setattr(result, name, functools.partial(_call_both, _LISTENERS[name], method))
    try:
        yield
    finally:
        for name, method in methods.items():
            setattr(result, name, method)


def _call_both(listener: Callable[..., None], method: Callable[..., Any], *arguments: Any) -> Any:
    listener(*arguments)
    return method(*arguments)


# pytest


def _hook_into_pytest(scratch: str) -> None:
    """Have pytest load this module as a plugin, if the test file goes on to call it."""
    plugins = __name__
    if os.environ.get("PYTEST_PLUGINS"):
        plugins = f"{os.environ['PYTEST_PLUGINS']},{plugins}"
    os.environ["PYTEST_PLUGINS"] = plugins

    # By default pytest would write its cache into the set, and swallow a crash's last words.
    cache_setting = shlex.quote("cache_dir=" + os.path.join(scratch, "pytest_cache"))
    users_options = os.environ.get("PYTEST_ADDOPTS", "")
    os.environ["PYTEST_ADDOPTS"] = f"--capture=sys -o {cache_setting} {users_options}"


def pytest_sessionstart(session: Any) -> None:
    """Listen to a pytest run, unless a case has started it, here or in a process of its own."""
    # A child process inherits PYTEST_PLUGINS, and so loads this module without calling `start`.
    is_reporting_process = "_report" in globals()
    if is_reporting_process and not _report.is_running:
        _report.begin_run()
        session.config.pluginmanager.register(_PytestListener())


class _PytestListener:
    """The hooks for one session. pytest finds them by their names."""

    def __init__(self) -> None:
        self._finished_cases = 0

    def pytest_collectreport(self, report: Any) -> None:
        # A file that cannot be imported, or that skips itself, counts as one case.
        if not report.passed:
            self.pytest_runtest_logreport(report)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        _report.begin_case(_pytest_case(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        case = _pytest_case(report.nodeid)
        if report.failed:
            _report.add(case, _Result.FAILED, report.longreprtext)
        elif report.skipped:
            # For a skip, pytest gives a file, a line and the reason. For an xfail, it does not.
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            _report.add(case, _Result.SKIPPED, reason)
        elif report.when == "call":  # a setup or a teardown that passes shows nothing
            _report.add(case, _Result.PASSED)

    def pytest_runtest_logfinish(self) -> None:
        self._finished_cases += 1
        _report.end_case()

    def pytest_sessionfinish(self, session: Any) -> None:
        _report.end_run(is_complete=self._finished_cases >= session.testscollected)


def _pytest_case(node_id: str) -> _Case:
    """Name a case by an id such as `a_test.py::Class::method`, or by its file alone."""
    file, _, name = node_id.partition("::")
    return _Case(name=name.replace("::", ".") or file)
