"""Writes what the test framework says of each case as JUnit XML, while the cases run.

The file is whole at every moment. While a run is under way it ends with an error for the case in
hand, so a process that crashes or exits early leaves a report which says so.

unittest, and so absltest and tf.test.main, is heard through its result object. For pytest, this
module is a plugin. PYTEST_DONT_REWRITE: it is imported before pytest is.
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
from typing import Any, Callable, Iterator
from xml.etree import ElementTree

_HEAD = b'<?xml version="1.0" encoding="utf-8"?>\n<testsuites><testsuite name="cases">\n'
_FOOT = b"</testsuite></testsuites>\n"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _Result(enum.IntEnum):
    """A case with several parts, such as subtests, has the highest result among them."""

    SKIPPED = 1
    PASSED = 2
    FAILED = 3
    UNFINISHED = 4


class _Case:
    def __init__(self, group: str, name: str) -> None:
        self.group = group
        self.name = name
        self.started = time.monotonic()
        self.parts: list[tuple[_Result, str]] = []

    def as_xml(self, parts: list[tuple[_Result, str]]) -> bytes:
        result = max((result for result, _ in parts), default=_Result.SKIPPED)
        message = _legal("\n".join(text for kind, text in parts if kind == result))
        element = ElementTree.Element("testcase", classname=_legal(self.group))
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
    def __init__(self, path: str) -> None:
        self._path = os.path.abspath(path)
        self._process = os.getpid()
        self._settled_bytes = 0  # what follows these is replaced by each write
        self._case: _Case | None = None
        self._has_failure = False
        self.depth = 0  # above 1 in a run that a case has started, whose cases are not the file's
        with open(self._path, "wb"):
            pass
        self._write(_HEAD)

    def begin_run(self) -> None:
        self.depth += 1
        self._write()

    def end_run(self, is_complete: bool) -> None:
        self.depth -= 1
        # A run may stop at its first failure, which is then all that there is to say.
        if not self.depth and (self._case or not (is_complete or self._has_failure)):
            unfinished = self._unfinished()
            self._case = None
            self._write(unfinished)
        else:
            self._write()

    def begin_case(self, case: _Case) -> None:
        self._case = case
        self._write()

    def add(self, case: _Case, result: _Result, message: str = "") -> None:
        """Add to the case in hand. Between cases, as in setUpClass, `case` is settled at once."""
        self._has_failure |= result == _Result.FAILED
        if self._case:
            self._case.parts.append((result, message))
        else:
            self._write(case.as_xml([(result, message)]))

    def end_case(self) -> None:
        case, self._case = self._case, None
        if case:
            self._write(case.as_xml(case.parts))

    def _unfinished(self) -> bytes:
        if self._case:
            return self._case.as_xml([(_Result.UNFINISHED, "the test ended during this case")])
        between = _Case("", "(between cases)")
        return between.as_xml([(_Result.UNFINISHED, "the test ended before all its cases had run")])

    def _write(self, settled: bytes = b"") -> None:
        if os.getpid() != self._process:
            return  # a case has forked
        pending = self._unfinished() if self.depth else b""
        # A case may have mocked `open`.
        descriptor = os.open(self._path, os.O_WRONLY)
        try:
            written = os.pwrite(descriptor, settled + pending + _FOOT, self._settled_bytes)
            os.ftruncate(descriptor, self._settled_bytes + written)
        finally:
            os.close(descriptor)
        self._settled_bytes += len(settled)


_report: _Report


def start(path: str, scratch: str) -> None:
    """Report all cases that this process runs from now on into the file `path`."""
    global _report
    _report = _Report(path)
    # absltest writes a report of its own, but only at the end, and over any earlier run's.
    os.environ["XML_OUTPUT_FILE"] = os.path.join(scratch, "framework.xml")
    for kind in (unittest.TestSuite, unittest.TestCase):
        kind.run = _reporting(kind.run)  # type: ignore[method-assign]
    plugins = filter(None, [os.environ.get("PYTEST_PLUGINS"), __name__])
    os.environ["PYTEST_PLUGINS"] = ",".join(plugins)
    # By default pytest would write its cache into the set, and swallow a crash's last words.
    cache = shlex.quote("cache_dir=" + os.path.join(scratch, "pytest_cache"))
    own_options = os.environ.get("PYTEST_ADDOPTS", "")
    os.environ["PYTEST_ADDOPTS"] = f"--capture=sys -o {cache} {own_options}"


# unittest


def _reporting(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def reporting_run(test: Any, result: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if _report.depth or result is None:
            return run(test, result, *arguments, **keywords)
        is_complete = False
        _report.begin_run()
        try:
            with _listening_to(result):
                returned = run(test, result, *arguments, **keywords)
            is_complete = not getattr(result, "shouldStop", False)
            return returned
        finally:
            _report.end_run(is_complete)

    return reporting_run


def _unittest_case(test: Any) -> _Case:
    group = f"{type(test).__module__}.{type(test).__qualname__}"
    if test.id().startswith(group + "."):
        return _Case(group, test.id()[len(group) + 1 :])
    return _Case("", test.id())


def _add_error(test: Any, error: Any) -> None:
    message = "".join(traceback.format_exception_only(error[0], error[1]))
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


_LISTENERS: dict[str, Callable[..., None]] = {
    "startTest": lambda test: _report.begin_case(_unittest_case(test)),
    "stopTest": lambda test: _report.end_case(),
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
    """Wrap the methods of the object itself, since a runner's class need not call its base."""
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


class _PytestSession:
    def __init__(self) -> None:
        self._finished = 0

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.pytest_runtest_logreport(report)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        _report.begin_case(_pytest_case(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        case = _pytest_case(report.nodeid)
        if report.failed:
            _report.add(case, _Result.FAILED, report.longreprtext)
        elif report.skipped:
            _report.add(case, _Result.SKIPPED)
        elif report.when == "call":
            _report.add(case, _Result.PASSED)

    def pytest_runtest_logfinish(self) -> None:
        self._finished += 1
        _report.end_case()

    def pytest_sessionfinish(self, session: Any) -> None:
        _report.end_run(is_complete=self._finished >= session.testscollected)


def _pytest_case(nodeid: str) -> _Case:
    file, _, name = nodeid.partition("::")
    return _Case("", name.replace("::", ".") or file)


def pytest_sessionstart(session: Any) -> None:
    """Listen to this session, unless a case has started it, here or in a process of its own."""
    if "_report" in globals() and not _report.depth:
        _report.begin_run()
        session.config.pluginmanager.register(_PytestSession())
