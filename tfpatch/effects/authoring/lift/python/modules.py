"""Reads a module: what each statement binds, and which names from elsewhere it uses."""

import ast
import functools
import re
from collections.abc import Collection, Iterable, Iterator

from tfpatch.effects.authoring.lift.result import SEARCHED_FOLDERS, Lifting
from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import naming, python_code
from tfpatch.model.ops import roles

Function = ast.FunctionDef | ast.AsyncFunctionDef

_METHODS_THAT_FILL = ("append", "extend", "insert", "add", "update", "setdefault")


class Module:
    """The code of a module, or of a part of one. To make one raises Misfit if it does not parse."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.name = naming.module_name(path)
        self.data = data
        self.code = python_code.module(data)
        self.statements = list(self.code.statements)

    @functools.cached_property
    def statements_by_name(self) -> dict[str, list[ast.stmt]]:
        """The statements that bind each name of the module."""
        by_name: dict[str, list[ast.stmt]] = {}
        for statement in self.statements:
            for name in names_bound_by(statement):
                by_name.setdefault(name, []).append(statement)
        return by_name

    @functools.cached_property
    def fillers_by_name(self) -> dict[str, list[ast.stmt]]:
        """The statements that add to each collection, as `TYPES.append(x)` does."""
        by_name: dict[str, list[ast.stmt]] = {}
        for statement in self.statements:
            for name in _collections_filled_by(statement):
                by_name.setdefault(name, []).append(statement)
        return by_name

    def references(self, node: ast.AST) -> dict[ast.expr, str]:
        """Spell in full each name and attribute in some code that does not start at a local.

        After `import a.b as c`, the code `c.f(g)` gives `a.b`, `a.b.f` and `THIS.MODULE.g`.
        """
        full_names: dict[ast.expr, str] = {}
        for name in global_names(node):
            full_names[name] = self.code.imported_as.get(name.id, f"{self.name}.{name.id}")
        # An attribute comes before its owner in a walk.
        for part in reversed(list(ast.walk(node))):
            if isinstance(part, ast.Attribute) and part.value in full_names:
                full_names[part] = f"{full_names[part.value]}.{part.attr}"
        return full_names

    def full_names_in(self, node: ast.AST) -> set[str]:
        """Return the values of `references`."""
        return set(self.references(node).values())

    def users_of(self, statements: Iterable[ast.stmt]) -> list[ast.stmt]:
        """Return the statements that use a name which one of these binds."""
        names = names_bound_by(*statements)
        users = []
        for statement in self.statements:
            if any(name.id in names for name in global_names(statement)):
                users.append(statement)
        return users


def with_any(lifting: Lifting, words: Iterable[str], *, tests: bool) -> list[Module]:
    """Return the source's library modules, or else its tests, that have one of the words."""
    index = lifting.source.index
    paths = set()
    for word in words:
        whole_word = re.compile(rf"\b_?{re.escape(word)}\b")
        for path in index.holding(SEARCHED_FOLDERS, roles.PYTHON_ENDING, word, tests=tests):
            if whole_word.search(lifting.source.text(path)):
                paths.add(path)

    modules = []
    for path in sorted(paths):
        try:
            modules.append(Module(path, index.read(path)))
        except Misfit:
            lifting.leave(path, "it names the op, and does not parse")
    return modules


def in_target(lifting: Lifting, path: str) -> Module | None:
    """Return the target's version of a module, if there is one that parses."""
    if lifting.target is None or not lifting.target.has(path):
        return None
    try:
        return Module(path, lifting.target.index.read(path))
    except Misfit:
        return None


def names_bound_by(*statements: ast.stmt) -> set[str]:
    """Return the names that some statements give to the scope in which they stand."""
    names = set()
    nodes: list[ast.AST] = list(statements)
    for node in nodes:  # which grows
        if isinstance(node, Function | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, ast.comprehension):
            nodes += ast.iter_child_nodes(node)
    return names


def _collections_filled_by(statement: ast.stmt) -> set[str]:
    """Return the names to whose values a statement adds items as soon as it runs."""
    names = set()
    nodes: list[ast.AST] = [statement]
    for node in nodes:  # which grows
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                continue
            case ast.Subscript(value=ast.Name(name), ctx=ast.Store()):
                names.add(name)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method))):
                if method in _METHODS_THAT_FILL:
                    names.add(name)
        nodes += ast.iter_child_nodes(node)
    return names


def global_names(
    node: ast.AST, *, without: Collection[ast.AST] = (), local: frozenset[str] = frozenset()
) -> Iterator[ast.Name]:
    """Yield the places where some code reads a name that is not a function's own."""
    if node in without:
        return
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id not in local:
        yield node

    body: list[ast.stmt] = []
    in_body = local
    if isinstance(node, Function):
        body = node.body
        in_body = local | _locals_of(node)
    for child in ast.iter_child_nodes(node):
        # Decorators and defaults are worked out before the function's names exist.
        yield from global_names(child, without=without, local=in_body if child in body else local)


def _locals_of(function: Function) -> set[str]:
    names = names_bound_by(*function.body)
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            names.add(node.arg)
    for node in ast.walk(function):
        if isinstance(node, ast.Global):
            names -= set(node.names)
        elif isinstance(node, python_code.ImportStatement):  # it stands for a name elsewhere
            names -= names_bound_by(node)
    return names
