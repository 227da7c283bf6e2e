"""Telling an edit that only wires a new part in from a change to existing code.

Adding an op touches files that half of TensorFlow depends on, such as the list of gradients to
import. That changes nothing for the ops that were there. So it is no reason for a full build to run
their tests, nor for a run against the wheel to hold a test back. Both ask here.

In any doubt an edit is not wiring. Less can be proved of a passage than of a whole file.
"""

import ast
import re
from collections.abc import Collection, Iterable, Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax
from tfpatch.model.layout import naming, places
from tfpatch.model.ops import roles
from tfpatch.plan.run import module_additions
from tfpatch.plan.run.planned_changes import ChangedFile, Passage, PlannedChanges
from tfpatch.plan.wiring.rules import RULES

# `"Roll",` in the allowlist, and `{"Roll", 1, {0}},` in the exclusions; without their spaces.
_TABLE_ENTRY = re.compile(r'\{"[\w>]+"(?:,\d+,\{[\d,]*\})?\},?|"[\w>]+",?')
_QUOTED_OP = re.compile(r'"([\w>]+)"')
# The exclusions are a `std::array<OpIndexInfo, 362>`.
_TABLE_SIZE = re.compile(r"(?<=OpIndexInfo,)\d+")


def only_wires(change: ChangedFile, planned: PlannedChanges, new_ops: Collection[str]) -> bool:
    """Whether a change to an existing file only adds new parts to a list."""
    if change.path in (places.XLA_ALLOWLIST, places.GRADIENT_EXCLUSIONS):
        return _only_adds_entries(change, planned, new_ops)
    if any(change.path in rule.list_files for rule in RULES):
        return not change.removed_lines
    if not roles.is_python(change.path):
        return False

    statements = _added_statements(change)
    if not statements:
        return False
    if change.path == places.USER_OPS_PY and change.is_whole:
        # It is there to be appended to. Only the whole file shows that no name is hidden.
        return True
    return all(_imports_new_modules(statement, planned) for statement in statements)


def names_any(lines: Iterable[bytes], names: Iterable[str]) -> bool:
    """Whether any of these names is a whole word in the lines."""
    text = b"\n".join(lines)
    words = set(re.findall(rb"\w+", text))
    words.update(re.findall(rb"\w+(?:>\w+)+", text))  # the names of ops with a namespace
    return any(name.encode(errors="replace") in words for name in names)


# The tables of ops.


def _only_adds_entries(
    change: ChangedFile, planned: PlannedChanges, new_ops: Collection[str]
) -> bool:
    """Whether a table gains entries for new ops, and is otherwise the same."""
    ops = set(new_ops)
    # An old op may join the allowlist with a new XLA kernel. A passage does not show which of the
    # file's lists an entry joins, so it is trusted only for ops that no old code can use.
    if change.path == places.XLA_ALLOWLIST and change.is_whole:
        ops |= _ops_in_new_xla_kernels(planned)

    if not names_any(change.added_lines, ops):
        return False
    for passage in change.passages:
        old_table = _table_without(ops, passage.before)
        new_table = _table_without(ops, passage.after)
        if old_table != new_table:
            return False
    return True


def _ops_in_new_xla_kernels(planned: PlannedChanges) -> set[str]:
    """Take every quoted name in the new XLA kernels, since a macro may register an op."""
    names = set()
    for path, file in planned.added.items():
        if path.startswith(places.XLA_KERNELS):
            names.update(_QUOTED_OP.findall(plain_text.decode(file.data)))
    return names


def _table_without(ops: Collection[str], source: bytes) -> str:
    """Drop these ops' entries from C++ source, and all else that adding an entry changes.

    That is the space between entries, the comma after the last one, and the table's size.
    """

    def kept_part(entry: re.Match[str]) -> str:
        op = _QUOTED_OP.findall(entry[0])[0]
        if op in ops:
            return ""
        return entry[0].rstrip(",")

    without_space = "".join(plain_text.decode(source).split())
    without_size = _TABLE_SIZE.sub("", without_space)
    return _TABLE_ENTRY.sub(kept_part, without_size)


# Python modules.


def _added_statements(change: ChangedFile) -> Sequence[ast.stmt]:
    """List the top-level statements that a module gains, or none if it may change otherwise too."""
    try:
        if change.whole:
            return _added_to_whole(change.whole)
        return _added_to_passages(change)
    except Misfit:  # a syntax error
        return []


def _added_to_whole(module: Passage) -> Sequence[ast.stmt]:
    additions = module_additions.find(module)
    if not additions.is_whole_change:
        return []
    for statement in additions.statements:
        if names_any([module.before], _names_given_by(statement)):
            return []  # it may hide something that the old code uses
    return additions.statements


def _added_to_passages(change: ChangedFile) -> Sequence[ast.stmt]:
    if change.removed_lines:
        return []
    # Old lines may lie between the added ones, so each must be a top-level statement by itself.
    statements = []
    for line in change.added_lines:
        statements += syntax.parse(line).statements
    return statements


def _names_given_by(statement: ast.stmt) -> list[str]:
    """Name what a definition or a `from` import puts into its module."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.ImportFrom):
        return [alias.asname or alias.name for alias in statement.names]
    return []


def _imports_new_modules(statement: ast.stmt, planned: PlannedChanges) -> bool:
    """Whether a statement is `from a import b` with a new module as `a`, or as each `b`."""
    if not isinstance(statement, ast.ImportFrom) or not statement.module:
        return False
    if not statement.module.startswith(f"{places.TOP}."):
        return False

    members = [f"{statement.module}.{alias.name}" for alias in statement.names]
    # Even a new package can hold an old module, where the folder had no __init__.py.
    for member in members:
        if any(planned.base.read(path) for path in _files_of(member)):
            return False
    if _is_new_module(statement.module, planned):
        return True
    return all(_is_new_module(member, planned) for member in members)


def _is_new_module(module: str, planned: PlannedChanges) -> bool:
    """Whether the sets add this module, or it is generated from a file that defines a new op."""
    if any(path in planned.added for path in _files_of(module)):
        return True
    if any(planned.base.read(path) for path in _files_of(module)):
        return False
    _, _, last_name = module.rpartition(".")
    # A macro may define an op in an added source, where parsing does not see it.
    for path in (*planned.added_sources, *planned.new_ops.values()):
        if last_name == naming.generated_module(naming.stem(path)):
            return True
    return False


def _files_of(module: str) -> tuple[str, str]:
    """Return the two files that a module's name can stand for."""
    return naming.module_file(module), naming.package_file(module)
