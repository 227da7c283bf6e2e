"""Which Python tests need pytest to run them, and which only to be there."""

import posixpath
import re

_CALLS_MAIN = re.compile(rb"^[^#\n]*\b((\w+_)?main|app\.run|TextTestRunner)\(", re.MULTILINE)
_PLAIN_CASE = re.compile(rb"^(def test|class Test\w*(\(\))?:)", re.MULTILINE)
_ANY_CASE = re.compile(rb"^\s*def test", re.MULTILINE)
_IMPORTS_PYTEST = re.compile(rb"^\s*(import|from) pytest\b", re.MULTILINE)


def is_for_pytest(test: bytes, *, is_adopted: bool) -> bool:
    """Whether a test leaves it to pytest to find its cases.

    Outside an adopted folder, a unittest class with no `main()` is a mistake, since Bazel would
    pass it without running it.
    """
    if _CALLS_MAIN.search(test):
        return False
    return bool((_ANY_CASE if is_adopted else _PLAIN_CASE).search(test))


def imports_pytest(source: bytes) -> bool:
    """Whether a module imports pytest."""
    return bool(_IMPORTS_PYTEST.search(source))


def is_conftest(path: str) -> bool:
    """Whether pytest takes fixtures and hooks from a file."""
    return posixpath.basename(path) == "conftest.py"
