"""Telling an edit that only wires a new part in from a change to existing code.

Adding an op touches files that half of TensorFlow depends on, such as the list of gradients to
import. That changes nothing for the ops that were there, so it is no reason to run their tests.
"""

import ast
import re
from collections.abc import Iterator

from tfpatch.edits import syntax, text
from tfpatch.errors import Misfit
from tfpatch.layout import places
from tfpatch.tree.view import Tree, contents

_TABLES_OF_OPS = (places.XLA_ALLOWLIST, places.GRADIENT_EXCLUSIONS)
# `"Roll",` in the allowlist, and `{"Roll", 1, {0}},` in the exclusions; without their spaces.
_TABLE_ENTRY = re.compile(r'\{"[\w>]+"(?:,\d+,\{[\d,]*\})?\},?|"[\w>]+",?')
_TABLE_SIZE = re.compile(r"(?<=OpIndexInfo,)\d+")


def only_wires(base: Tree, tree: Tree, path: str) -> bool:
    """Whether the edits of an existing file only add it to a list of parts."""
    old, new = contents(base, path), contents(tree, path)
    if path in _TABLES_OF_OPS:
        return _only_adds_entries(text.decode(old), text.decode(new))
    if not path.endswith(".py"):
        return False
    try:
        added = _added_statements(old, new)
    except Misfit:
        return False
    if not added:
        return False
    if path == places.USER_OPS_PY:  # it is there to be appended to
        return True
    return all(_imports_new_modules(statement, base) for statement in added)


def _only_adds_entries(old: str, new: str) -> bool:
    old, new = (_TABLE_SIZE.sub("", "".join(source.split())) for source in (old, new))
    if _TABLE_ENTRY.sub("", old) != _TABLE_ENTRY.sub("", new):
        return False
    new_entries = iter(entry.rstrip(",") for entry in _TABLE_ENTRY.findall(new))
    return all(entry.rstrip(",") in new_entries for entry in _TABLE_ENTRY.findall(old))


def _added_statements(old: bytes, new: bytes) -> list[ast.stmt]:
    """List a module's new top-level statements, or none if any old one changed or went."""
    remaining = [ast.dump(statement) for statement in syntax.parse(old).statements]
    added = []
    for statement in syntax.parse(new).statements:
        if remaining and ast.dump(statement) == remaining[0]:
            remaining.pop(0)
        else:
            added.append(statement)
    return [] if remaining else added


def _imports_new_modules(statement: ast.stmt, base: Tree) -> bool:
    if not isinstance(statement, ast.ImportFrom) or not statement.module:
        return False
    if not statement.module.startswith("tensorflow."):
        return False
    return not any(base.read(path) for path in _files_behind(statement))


def _files_behind(statement: ast.ImportFrom) -> Iterator[str]:
    """Yield the files that `from a import b` could mean."""
    module = (statement.module or "").replace(".", "/")
    yield f"{module}.py"
    for alias in statement.names:
        yield f"{module}/{alias.name}.py"
        yield f"{module}/{alias.name}/__init__.py"
