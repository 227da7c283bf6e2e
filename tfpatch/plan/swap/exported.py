"""What a change does to the public names of the modules that are swapped in.

The wheel's API is generated code, which imports each public function by its name in its module. So
it would go on serving a name that the change removes, or gives to another function.
"""

import ast
from collections.abc import Iterable

from tfpatch.ground.text import syntax
from tfpatch.model.layout import api
from tfpatch.model.tree.view import contents
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.run.reasons import Cause, Reason


def removals(planned: PlannedChanges, modules: Iterable[str]) -> dict[str, Reason]:
    """Return a reason for each module in which a function or a class loses a public name."""
    reasons = {}
    for path in modules:
        before = contents(planned.base, path)
        after = contents(planned.tree, path)
        # A syntax error is a failure, which the import shows.
        if b"tf_export" not in before or not syntax.parses(before) or not syntax.parses(after):
            continue
        lost = _bindings(before) - _bindings(after)
        if lost:
            definition, public_name = max(lost)
            reasons[path] = Reason(Cause.REMOVES_EXPORT, name=f"{definition} as {public_name}")
    return reasons


def _bindings(module: bytes) -> set[tuple[str, str]]:
    """Pair the name of each function and class with each of its public names."""
    name_at_line = {}
    for statement in syntax.parse(module).statements:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            for decorator in statement.decorator_list:
                name_at_line[decorator.lineno] = statement.name

    bindings = set()
    for export in api.python_exports(module):
        prefix = "tf.compat.v1" if export.api_version == 1 else "tf"
        bindings.add((name_at_line[export.line], f"{prefix}.{export.name}"))
    return bindings
