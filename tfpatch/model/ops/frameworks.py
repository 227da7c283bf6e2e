"""Which Python tests need pytest to run them, and which only to be there."""

import posixpath
import re

_CALLS_MAIN = re.compile(rb"^[^#\n]*\b((\w+_)?main|app\.run|TextTestRunner)\(", re.MULTILINE)
_PLAIN_CASE = re.compile(rb"^(def test|class Test\w*(\(\))?:)", re.MULTILINE)
_NAME_OF_PLAIN_CASE = re.compile(rb"^(?:def (test\w*)|class (Test\w*)(?:\(\))?:)", re.MULTILINE)
_ANY_CASE = re.compile(rb"^\s*(async )?def test", re.MULTILINE)
_TEST_CLASS = re.compile(rb"^class (?:Test\w*|\w+Tests?)\((?P<bases>[^()]*)\)", re.MULTILINE)
_BASE_WITH_CASES = re.compile(rb"(Test|Tests|Base|Mixin|Cases)\s*(,|$)")
_IMPORTS_PYTEST = re.compile(rb"^\s*(from |import ([\w. ]+, *)*)pytest\b", re.MULTILINE)


def is_for_pytest(test: bytes, *, is_adopted: bool) -> bool:
    """Whether a test leaves it to pytest to find its cases.

    Outside an adopted folder, a unittest class with no `main()` is a mistake, since Bazel would
    pass it without running it.
    """
    if _CALLS_MAIN.search(test):
        return is_adopted and _has_case_that_main_misses(test)
    if is_adopted:
        return defines_cases(test) or inherits_cases(test)
    return bool(_PLAIN_CASE.search(test))


def _has_case_that_main_misses(test: bytes) -> bool:
    """Whether a test has a plain case, which unittest does not find and nothing else in it uses."""
    if b"pytest.main(" in test:
        return False
    for function, class_name in _NAME_OF_PLAIN_CASE.findall(test):
        mentions = re.findall(rb"\b%s\b" % (function or class_name), test)
        if len(mentions) == 1:
            return True
    return False


def defines_cases(source: bytes) -> bool:
    """Whether a module has a function or a method that is named as a test case."""
    return bool(_ANY_CASE.search(source))


def inherits_cases(source: bytes) -> bool:
    """Whether a module has a class such as `TestFloat(SortingBase)`, whose base may have cases."""
    return any(_BASE_WITH_CASES.search(bases) for bases in _TEST_CLASS.findall(source))


def imports_pytest(source: bytes) -> bool:
    """Whether a module imports pytest."""
    return bool(_IMPORTS_PYTEST.search(source))


def is_conftest(path: str) -> bool:
    """Whether pytest takes fixtures and hooks from a file."""
    return posixpath.basename(path) == "conftest.py"
