"""Making an adopted test start pytest itself, as it must in a tree."""

import ast

from tfpatch.ground.text import python_spans, syntax
from tfpatch.ground.text.python_spans import Node
from tfpatch.model.ops import frameworks
from tfpatch.model.sets.adopted.moved_python import CannotMove

# Bazel runs a test as a script. This comes last, so that no line moves. Without the option,
# pytest would look for no conftest.py above the test's own folder.
_RUN_BY_PYTEST = b"""

if __name__ == "__main__":
    import pathlib
    import sys

    import pytest

    top = pathlib.Path(__file__).absolute().parents[%d]
    sys.exit(pytest.main([__file__, f"--confcutdir={top}", *sys.argv[1:]]))
"""


def added_to(test: bytes, *, depth: int) -> bytes:
    """Return a test that starts pytest. `depth` is how many folders down it lies in its set."""
    if frameworks.calls_main(test):
        test = _without_own_runner(test)
    return test.rstrip() + b"\n" + _RUN_BY_PYTEST % depth


def _without_own_runner(test: bytes) -> bytes:
    """Switch off a test's own runner, which would exit before pytest ran the plain cases."""
    conditions: dict[Node, str] = {}
    for statement in syntax.parse(test).statements:
        if isinstance(statement, ast.If) and "'__main__'" in ast.unparse(statement.test):
            conditions[statement.test] = "False"
    if not conditions:
        raise CannotMove('put its call of main() under `if __name__ == "__main__":`')
    return python_spans.replaced(test, conditions)
