"""Cuts some statements out of a module, with all the code that they need."""

import ast
import builtins
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from tfpatch.effects.authoring.lift.python import imports, modules
from tfpatch.effects.authoring.lift.python.modules import Module
from tfpatch.ground.text import python_edits
from tfpatch.model.layout import python_code

# With these, a copy would take the place of its original, or clash with it.
_REGISTERING_DECORATOR = re.compile(r"tf_export|[Rr]egister|dispatch\.")
_GAP_IN_A_BLOCK = re.compile(rb"(\r?\n){3,}(?= )")
_GAP_AT_THE_TOP_LEVEL = re.compile(rb"(\r?\n){4,}")


def cut(
    module: Module,
    roots: Sequence[ast.stmt],
    *,
    without: Collection[ast.AST] = (),
    elsewhere: Mapping[str, str] | None = None,
) -> bytes:
    """Return the roots and what they use, less some nodes inside of them.

    `elsewhere` has the names that are imported and not copied, each with its module.
    """
    elsewhere = elsewhere or {}
    kept = list(roots)
    used: set[str] = set()
    for user in kept:  # which grows
        for name in modules.global_names(user, without=without):
            used.add(name.id)
            if name.id not in elsewhere:
                kept += [maker for maker in _makers_of(module, name.id) if maker not in kept]

    if used - module.code.bound_names - set(dir(builtins)):
        kept += module.statements_by_name.get("*", [])
    kept += filter(imports.is_from_future, module.statements)

    others = [statement for statement in module.statements if statement not in kept]
    data = _less(module, [*others, *without])
    imported = sorted(used.intersection(elsewhere) - modules.names_bound_by(*kept))
    new_imports = [f"from {elsewhere[name]} import {name}" for name in imported]
    return python_edits.add_leading_imports(data, new_imports)


def _makers_of(module: Module, name: str) -> list[ast.stmt]:
    """Return the statements that give a name its value."""
    binders = module.statements_by_name.get(name, [])
    # Without its items, a list of types would let a test pass that had tried none.
    fillers = module.fillers_by_name.get(name, [])
    return list(dict.fromkeys([*binders, *fillers]))


def registering_decorators(statements: Iterable[ast.stmt]) -> list[ast.AST]:
    """Return the decorators that make these statements public, or enter them in a registry."""
    decorators: list[ast.AST] = []
    for statement in statements:
        for decorator in getattr(statement, "decorator_list", ()):
            callee = decorator.func if isinstance(decorator, ast.Call) else decorator
            if _REGISTERING_DECORATOR.search(ast.unparse(callee)):
                decorators.append(decorator)
    return decorators


def left_to_target(module: Module, theirs: Module | None, roots: Sequence[ast.stmt]) -> set[str]:
    """Return the names of a module for which the target's own version will do.

    What is public keeps working from release to release. What is private must be the same.
    """
    if theirs is None:
        return set()
    # The target's version of these would not use the roots.
    copied = {*roots, *module.users_of(roots)}
    names = set()
    for name, statements in module.statements_by_name.items():
        their_statements = theirs.statements_by_name.get(name)
        is_import = isinstance(statements[0], python_code.ImportStatement)
        if not their_statements or is_import or copied.intersection(statements):
            continue
        is_the_same = list(map(ast.dump, statements)) == list(map(ast.dump, their_statements))
        if is_the_same or not name.startswith("_"):
            names.add(name)
    return names


def _less(module: Module, nodes: Collection[ast.AST]) -> bytes:
    """Return a module's text without the lines of these statements and decorators."""
    lines = module.data.splitlines(keepends=True)
    replacements: dict[int, bytes] = {}
    for node in nodes:
        replacements.update(dict.fromkeys(_lines_of(node, lines), b""))

    for statement in module.statements:
        body = getattr(statement, "body", None)
        if body and statement not in nodes and all(part in nodes for part in body):
            indent = lines[body[0].lineno - 1][: body[0].col_offset]
            replacements[body[0].lineno] = indent + b"pass\n"

    data = b"".join(replacements.get(number, line) for number, line in enumerate(lines, start=1))
    data = _GAP_IN_A_BLOCK.sub(rb"\1\1", data)
    data = _GAP_AT_THE_TOP_LEVEL.sub(rb"\1\1\1", data)
    return data.rstrip() + b"\n"


def _lines_of(node: ast.AST, lines: Sequence[bytes]) -> range:
    """Return a node's lines, with its decorators and the comments right above it."""
    assert isinstance(node, ast.stmt | ast.expr) and node.end_lineno
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    above = first
    while above > 1 and lines[above - 2].lstrip().startswith(b"#"):
        above -= 1
    if above > 1:  # the comment at the very top is the licence
        first = above
    return range(first, node.end_lineno + 1)
