"""Runs the cases of a C++ test, which swap/cpp_tests has built as a shared library.

The library's main.cc calls back as each case starts and ends, and case_report.py is told at once.
So a crash names its case.
"""

from __future__ import annotations

import ctypes
import enum
import os
import sys

import case_choice  # type: ignore[import-not-found,unused-ignore]
import case_report  # type: ignore[import-not-found,unused-ignore]

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p)
# googletest takes its options from such variables. With them it could leave cases out.
_OPTION_PREFIXES = ("GTEST_", "TESTBRIDGE_")


class _Event(enum.IntEnum):
    """What main.cc reports. Its `Event` has the same values."""

    LISTED = 0
    STARTED = 1
    FAILURE = 2
    SKIP = 3
    PASSED = 4
    ENDED = 5  # without passing


def run(library_path: str, *, binds_deeply: bool) -> None:
    """Run the cases that case_choice.py chooses, and exit with 1 if one fails.

    The run's own library must be loaded, and XML_OUTPUT_FILE and TEST_TMPDIR set.
    """
    case_report.start(os.environ["XML_OUTPUT_FILE"], os.environ["TEST_TMPDIR"])
    for name in list(os.environ):
        if name.startswith(_OPTION_PREFIXES):
            del os.environ[name]
    # Some wheels are loaded into the global scope. Without DEEPBIND the test would find their
    # functions there, before those of the libraries that it links.
    mode = os.RTLD_NOW | os.RTLD_DEEPBIND if binds_deeply else os.RTLD_NOW
    library = ctypes.CDLL(library_path, mode=mode)

    listener = _Listener()
    callback = _Callback(listener.hear)
    library.tfpatch_list_cases(callback)
    chosen = [case for case in listener.listed if _is_chosen(*case)]
    if not chosen:
        return

    report = case_report._report
    report.begin_run()
    for case in chosen:
        if _is_disabled(*case):
            report.add(_case(*case), case_report._Result.SKIPPED, "it is disabled")
    case_filter = ":".join(f"{suite}.{name}" for suite, name in chosen)
    status = library.tfpatch_run_cases(case_filter.encode(), callback)
    ctypes.CDLL(None).fflush(None)  # the fork will end without doing so
    for case in chosen:
        if case not in listener.started and not _is_disabled(*case):
            report.add(_case(*case), case_report._Result.SKIPPED, "googletest did not start it")
    report.end_run(is_complete=True)
    if status:
        sys.exit(1)


def _is_chosen(suite: str, name: str) -> bool:
    group, method = _names_in_source(suite, name)
    full_name = f"{suite}.{name}"
    return bool(
        case_choice.is_chosen(groups=[group], method=method, full_name=full_name, is_exact=True)
    )


def _is_disabled(suite: str, name: str) -> bool:
    return any(part.startswith("DISABLED_") for part in f"{suite}/{name}".split("/"))


def _names_in_source(suite: str, name: str) -> tuple[str, str]:
    """Return a case's suite and name as its TEST macro has them.

    With parameters, googletest makes `Prefix/Suite.Name/0` of them. With types, it makes
    `Suite/0.Name` or `Prefix/Suite/0.Name`.
    """
    suite_parts = suite.split("/")
    if "/" in name or len(suite_parts) == 1:
        return suite_parts[-1], name.partition("/")[0]
    return suite_parts[-2], name


def _case(suite: str, name: str) -> case_report._Case:
    return case_report._Case(class_name=suite, name=name)


class _Listener:
    """Takes main.cc's events."""

    def __init__(self) -> None:
        self.listed: list[tuple[str, str]] = []
        self.started: set[tuple[str, str]] = set()

    def hear(self, event: int, *texts: bytes) -> None:
        suite, name, message = (text.decode(errors="replace") for text in texts)
        report = case_report._report
        # What is said between cases, as by SetUpTestSuite, becomes a case of this name.
        case = _case(suite, name or case_report.NO_CASE)

        if event == _Event.LISTED:
            self.listed.append((suite, name))
        elif event == _Event.STARTED:
            self.started.add((suite, name))
            report.begin_case(case)
        elif event == _Event.FAILURE:
            report.add(case, case_report._Result.FAILED, message.strip())
        elif event == _Event.SKIP:
            report.add(case, case_report._Result.SKIPPED, message.strip())
        else:
            if event == _Event.PASSED:
                report.add(case, case_report._Result.PASSED)
            report.end_case()
