"""Telling an edit that only wires a new part in from a change to existing code.

Adding an op touches files that half of TensorFlow depends on, such as the list of gradients to
import. That changes nothing for the ops that were there, so it is no reason to run their tests.
"""

import ast
import re
from collections.abc import Iterator

from tfpatch.effects.bazel.affected import Affected
from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax
from tfpatch.model.layout import places
from tfpatch.model.layout.packages import DEP_ATTRIBUTES, FILE_ATTRIBUTES, Rule
from tfpatch.model.tree.view import Tree, contents

_TABLES_OF_OPS = (places.XLA_ALLOWLIST, places.GRADIENT_EXCLUSIONS)
# `"Roll",` in the allowlist, and `{"Roll", 1, {0}},` in the exclusions; without their spaces.
_TABLE_ENTRY = re.compile(r'\{"[\w>]+"(?:,\d+,\{[\d,]*\})?\},?|"[\w>]+",?')
_OP_NAME = re.compile(r'"([\w>]+)"')
_TABLE_SIZE = re.compile(r"(?<=OpIndexInfo,)\d+")


def only_wires(affected: Affected, path: str) -> bool:
    """Whether the edits of an existing file only add new parts to a list."""
    old, new = contents(affected.base, path), contents(affected.tree, path)
    if path in _TABLES_OF_OPS:
        return _only_adds_entries(
            plain_text.decode(old), plain_text.decode(new), _new_to(path, affected)
        )
    if not path.endswith(".py"):
        return False
    try:
        added = _added_statements(old, new)
    except Misfit:
        return False
    if not added or any(_hides_a_name(statement, old) for statement in added):
        return False
    if path == places.USER_OPS_PY:  # it is there to be appended to
        return True
    return all(_imports_new_modules(statement, affected.base) for statement in added)


def _new_to(table: str, affected: Affected) -> set[str]:
    """Name the ops that wiring may add to a table: new ones, and those with a new XLA kernel."""
    names = set(affected.new_ops)
    if table == places.XLA_ALLOWLIST:
        for path in affected.sources:
            if path.startswith(places.XLA_KERNELS) and affected.is_new(path):
                names.update(_OP_NAME.findall(plain_text.decode(contents(affected.tree, path))))
    return names


def _only_adds_entries(old: str, new: str, new_ops: set[str]) -> bool:
    def without_new_op(entry: re.Match[str]) -> str:
        return "" if _OP_NAME.findall(entry[0])[0] in new_ops else entry[0].rstrip(",")

    def normalised(source: str) -> str:
        return _TABLE_ENTRY.sub(without_new_op, _TABLE_SIZE.sub("", "".join(source.split())))

    return normalised(old) == normalised(new)


def _hides_a_name(statement: ast.stmt, old: bytes) -> bool:
    """Whether a new statement binds a name that the module had."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        names = [statement.name]
    elif isinstance(statement, ast.ImportFrom):
        names = [alias.asname or alias.name for alias in statement.names]
    else:
        return False
    return not set(re.findall(r"\w+", plain_text.decode(old))).isdisjoint(names)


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


def only_lists_more(old: Rule, new: Rule) -> bool:
    """Whether an edit of a rule does nothing but add deps or files, as wiring does."""
    for name in {*old.call.attributes, *new.call.attributes} - {"op_lib_names"}:
        if name in (*DEP_ATTRIBUTES, *FILE_ATTRIBUTES):
            if not set(old.labels(name)) <= set(new.labels(name)):
                return False
        elif _written(old, name) != _written(new, name):
            return False
    return old.kind == new.kind


def _written(rule: Rule, attribute: str) -> str | None:
    value = rule.call.attributes.get(attribute)
    return ast.dump(value) if value else None
