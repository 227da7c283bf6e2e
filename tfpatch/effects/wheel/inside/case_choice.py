"""Narrows an unmodified test file to the cases that a job asks for.

A *choice* is a JSON object with these keys:

    cases       null for all, or pairs of a class's name and a method's, as the source has them
    expression  null, or what a case's name must match, as plan/swap/expressions.py gives it
    done        the names of the cases that have run already

PYTEST_DONT_REWRITE: see case_report.py.
"""

from __future__ import annotations

import functools
import os
import unittest
from typing import Any, Iterable

import case_report  # type: ignore[import-not-found,unused-ignore]

# TensorFlow's base classes have these context managers, which would count as cases that pass.
_ONLY_LOOK_LIKE_CASES = ("test_session", "test_scope")
_NO_CASE_COLLECTED = 5  # an exit status of pytest

# The job's choice. It is empty until `start` is called.
_choice: dict[str, Any] = {}


def start(choice: dict[str, Any]) -> None:
    """Have unittest and pytest run only the chosen cases."""
    _choice.update(choice, done=set(choice["done"]))
    plugins = [os.environ.get("PYTEST_PLUGINS"), __name__]
    os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, plugins))

    run = unittest.TestSuite.run

    @functools.wraps(run)
    def run_chosen(suite: Any, *arguments: Any, **keywords: Any) -> Any:
        if not case_report.is_in_case():  # a case may run a suite of its own
            suite._tests = [test for test in suite._tests if _is_kept(test)]
        return run(suite, *arguments, **keywords)

    unittest.TestSuite.run = run_chosen  # type: ignore[method-assign,assignment]


def is_chosen(
    *, groups: Iterable[str], method: str, full_name: str, is_exact: bool = False
) -> bool:
    """Whether to run a case. `groups` are its class and that one's bases, or its suite.

    `is_exact` says that `method` is the name in the source, which no decorator has extended.
    """
    if full_name in _choice["done"]:
        return False
    if _choice["expression"] and not _matches(_choice["expression"], full_name.lower()):
        return False
    if _choice["cases"] is None:
        return True
    groups = set(groups)
    if is_exact:
        return any([group, method] in _choice["cases"] for group in groups)
    return any(group in groups and _is_made_of(method, name) for group, name in _choice["cases"])


def _is_made_of(method: str, name: str) -> bool:
    """Whether a method is the one of this name, or one that a decorator made of that."""
    if not method.startswith(name):
        return False
    suffix = method[len(name) :]
    return not suffix or suffix[0].isdigit() or suffix[0] in "_/"


def _matches(expression: Any, name: str) -> bool:
    if isinstance(expression, str):
        return expression in name
    operator, *operands = expression
    if operator == "named":  # no -k gives this; its operands are whole names
        return name in operands
    answers = [_matches(operand, name) for operand in operands]
    if operator == "not":
        return not answers[0]
    return all(answers) if operator == "and" else any(answers)


def _is_kept(test: Any) -> bool:
    if not isinstance(test, unittest.TestCase):
        return True  # a suite, which is narrowed when it runs
    method = test._testMethodName
    if method in _ONLY_LOOK_LIKE_CASES:
        return False
    groups = _groups_of(type(test))
    full_name = case_report.name_of(test)
    if is_chosen(groups=groups, method=method, full_name=full_name):
        return True
    # absl's named_parameters may join a name to the method's with nothing between them.
    original = getattr(getattr(type(test), method, None), "__wrapped__", None)
    original_name = getattr(original, "__name__", method)
    return is_chosen(groups=groups, method=original_name, full_name=full_name)


def _groups_of(test_class: type | None) -> list[str]:
    if not test_class:
        return [""]
    return [base.__name__ for base in test_class.__mro__]


def pytest_collection_modifyitems(items: list[Any]) -> None:
    """Narrow a pytest run. A child process loads this plugin too, and has no choice."""
    if not _choice:
        return
    kept = []
    for item in items:
        full_name = item.nodeid.partition("::")[2].replace("::", ".")
        method = item.name.partition("[")[0]
        if is_chosen(groups=_groups_of(item.cls), method=method, full_name=full_name):
            kept.append(item)
    items[:] = kept


def pytest_sessionfinish(session: Any) -> None:
    """Let a run end well if no case was chosen. Its report shows that none ran."""
    if _choice and session.exitstatus == _NO_CASE_COLLECTED:
        session.exitstatus = 0
