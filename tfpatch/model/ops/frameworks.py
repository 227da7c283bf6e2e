"""Which Python tests need pytest to run them, and which only to be there."""

import ast
import posixpath
import re

from tfpatch.ground.text import syntax

_CALLS_MAIN = re.compile(rb"^[^#\n]*\b((\w+_)?main|app\.run|TextTestRunner)\(", re.MULTILINE)
_PLAIN_CASE = re.compile(rb"^(def test|class Test\w*(\(\))?:)", re.MULTILINE)
_ANY_CASE = re.compile(rb"^\s*(async )?def test", re.MULTILINE)
_TEST_CLASS = re.compile(rb"^class (?:Test\w*|\w+Tests?)\((?P<bases>[^()]*)\)", re.MULTILINE)
_BASE_WITH_CASES = re.compile(rb"(Test|Tests|Base|Mixin|Cases)\s*(,|$)")
_IMPORTS_PYTEST = re.compile(rb"^\s*(from |import ([\w. ]+, *)*)pytest\b", re.MULTILINE)


def is_for_pytest(test: bytes, *, is_adopted: bool) -> bool:
    """Whether a test leaves it to pytest to find its cases.

    Outside an adopted folder, a unittest class with no `main()` is a mistake, since Bazel would
    pass it without running it.
    """
    if calls_main(test):
        return is_adopted and _has_case_that_main_misses(test)
    if is_adopted:
        return defines_cases(test) or inherits_cases(test)
    return bool(_PLAIN_CASE.search(test))


def calls_main(test: bytes) -> bool:
    """Whether a test starts a runner of its own."""
    return bool(_CALLS_MAIN.search(test))


def _has_case_that_main_misses(test: bytes) -> bool:
    """Whether a test has a plain function or class that only pytest would run."""
    if b"pytest.main(" in test or not syntax.parses(test):
        return False
    module = ast.Module(body=list(syntax.parse(test).statements), type_ignores=[])
    return _has_uncalled_test_function(module) or _has_plain_test_class(module)


def _has_uncalled_test_function(module: ast.Module) -> bool:
    """Whether a `test` function is a case, and not a helper that other code of the module uses."""
    used_names = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    for statement in module.body:
        if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if statement.name.startswith("test") and statement.name not in used_names:
            return True
    return False


def _has_plain_test_class(module: ast.Module) -> bool:
    """Whether a `Test` class has no base from outside, and no other class inherits its cases."""
    plain = {"object"}
    inherited = set()
    for statement in module.body:
        if not isinstance(statement, ast.ClassDef):
            continue
        bases = set(map(ast.unparse, statement.bases))
        inherited |= bases
        if bases <= plain:
            plain.add(statement.name)
    return any(name.startswith("Test") for name in plain - inherited)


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
