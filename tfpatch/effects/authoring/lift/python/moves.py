"""Makes the set's modules look for each moved function in its new module."""

import ast
from collections.abc import Mapping

from tfpatch.effects.authoring.lift.python import calls, imports
from tfpatch.effects.authoring.lift.python.calls import Calls
from tfpatch.effects.authoring.lift.python.modules import Module
from tfpatch.effects.authoring.lift.result import Lifting, Taken
from tfpatch.ground.text import python_edits, python_spans
from tfpatch.model.layout import naming
from tfpatch.model.ops import roles


def follow(
    lifting: Lifting, op_calls: Calls, *, wrappers: Mapping[str, str], generated: Mapping[str, str]
) -> None:
    """Rewrite the uses of what has moved.

    The new modules are given by each wrapper's full name in the source, and by each op.
    """
    for taken in list(lifting.taken.values()):
        if roles.is_python(taken.path):
            data = _followed(taken, op_calls, wrappers=wrappers, generated=generated)
            lifting.take(taken.with_data(data))


def _followed(
    taken: Taken, op_calls: Calls, *, wrappers: Mapping[str, str], generated: Mapping[str, str]
) -> bytes:
    module = Module(taken.origin, taken.data)  # its own names are known by where they were
    references: dict[ast.expr, str] = {}
    for statement in module.statements:
        references |= module.references(statement)

    texts: dict[python_spans.Node, str] = {}
    new_modules = set()
    for node, full_name in references.items():
        new_module = wrappers.get(full_name)
        op = op_calls.op_of(full_name)
        if op and not calls.is_in_raw_ops(full_name):
            new_module = generated.get(op)
        if not new_module or new_module == naming.module_name(taken.path):
            continue
        imported_name = new_module.rpartition(".")[2]
        function = full_name.rpartition(".")[2]
        texts[node] = f"{imported_name}.{function}"
        new_modules.add(new_module)

    old_imports = {ast.unparse(node).partition(".")[0] for node in texts}
    new_imports = []
    for new_module in sorted(new_modules - module.code.imports.keys()):
        package, _, name = new_module.rpartition(".")
        new_imports.append(f"from {package} import {name}")

    data = python_spans.replaced(taken.data, texts)
    data = python_edits.add_leading_imports(data, new_imports)
    return imports.removed(data, old_imports)
