"""What a Python module of TensorFlow imports, uses and registers.

Each answer is worked out when it is first asked for, since to visit every expression of a large
module costs more than to parse it.
"""

import ast
import functools
from typing import NamedTuple

from tfpatch.ground.text import syntax

# The function of `tf` that loads a library of ops, and returns a module of their functions.
OP_LOADER = "load_op_library"

_REGISTER_GRADIENT = "RegisterGradient"
# The others declare that an op has no gradient, and so take its place in the same registry.
GRADIENT_FUNCTIONS = (_REGISTER_GRADIENT, "NotDifferentiable", "NoGradient", "no_gradient")

ImportStatement = ast.Import | ast.ImportFrom


class Use(NamedTuple):
    """A name that starts at an import, spelt in full: `tensorflow.nn.relu` for `tf.nn.relu`."""

    name: str
    line: int
    call: ast.Call | None  # where the name is called


def imported_by(statement: ImportStatement) -> list[str]:
    """Return the full names that a statement imports. `from a import b` gives `a.b`."""
    parent = _parent_in(statement)
    return [parent + alias.name for alias in statement.names]


def _parent_in(statement: ImportStatement) -> str:
    if isinstance(statement, ast.Import):
        return ""
    return f"{'.' * statement.level}{statement.module}."


def last_name(expression: ast.AST) -> str | None:
    """Return the last part of a dotted name: `ops.RegisterGradient` gives `RegisterGradient`."""
    match expression:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
    return None


class Module:
    """A parsed module. To make one raises Misfit if it does not parse."""

    def __init__(self, data: bytes) -> None:
        self.source = syntax.parse(data)
        self.statements = self.source.statements  # those at the top level

    @functools.cached_property
    def all_statements(self) -> list[ast.stmt]:
        """Every statement, at any depth."""
        statements: list[ast.stmt] = []
        for statement in self.statements:
            statements += syntax.nested_statements(statement)
        return statements

    @functools.cached_property
    def nodes(self) -> list[ast.AST]:
        """Every node, at any depth."""
        nodes: list[ast.AST] = []
        for statement in self.statements:
            nodes += syntax.walk(statement)
        return nodes

    # Imports

    @functools.cached_property
    def import_statements(self) -> list[ImportStatement]:
        """Every import, at any depth."""
        return [node for node in self.all_statements if isinstance(node, ImportStatement)]

    @functools.cached_property
    def imports(self) -> dict[str, int]:
        """Each full name that is imported, with its first line. `from a import b` gives `a.b`."""
        lines: dict[str, int] = {}
        for statement in self.import_statements:
            for name in imported_by(statement):
                lines.setdefault(name, statement.lineno)
        return lines

    @functools.cached_property
    def imported_as(self) -> dict[str, str]:
        """Each name that an import binds, with the full name that it stands for."""
        full_names = {}
        for statement in self.import_statements:
            parent = _parent_in(statement)
            for alias in statement.names:
                if alias.asname:
                    full_names[alias.asname] = parent + alias.name
                else:
                    top, _, _ = alias.name.partition(".")  # `import a.b` binds only `a`
                    full_names[top] = parent + top
        return full_names

    @property
    def takes_names_from_others(self) -> bool:
        """Whether the module has an `import *`."""
        return "*" in self.imported_as

    # Names

    @functools.cached_property
    def _assigned_names(self) -> set[str]:
        names = set()
        for node in self.nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
        return names

    @functools.cached_property
    def bound_names(self) -> set[str]:
        """Every name that the module binds, in any scope, since a function may make one global."""
        names = {*self.imported_as, *self._assigned_names}
        for statement in self.all_statements:
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                names.add(statement.name)
        return names

    @property
    def may_compute_names(self) -> bool:
        """Whether the module may have members that `bound_names` lacks."""
        if "__getattr__" in self.bound_names:
            return True
        names_used = {last_name(node) for node in self.nodes}
        return not names_used.isdisjoint(["globals", "exec", "modules"])

    @functools.cached_property
    def uses(self) -> list[Use]:
        """The dotted names that start at an import, each at its full length."""
        calls = {}
        continued = set()  # such as `tf.nn` in `tf.nn.relu`
        names: list[ast.Attribute | ast.Name] = []
        for node in self.nodes:
            if isinstance(node, ast.Name):
                names.append(node)
            elif isinstance(node, ast.Attribute):
                names.append(node)
                continued.add(node.value)
            elif isinstance(node, ast.Call):
                calls[node.func] = node

        uses = []
        for node in names:
            if node in continued:
                continue
            name = self._full_name(node)
            if name and isinstance(node.ctx, ast.Load):
                uses.append(Use(name=name, line=node.lineno, call=calls.get(node)))
        return uses

    def _full_name(self, expression: ast.expr) -> str | None:
        """Spell a dotted name in full, or return None unless it certainly starts at an import."""
        attributes = []
        while isinstance(expression, ast.Attribute):
            attributes.append(expression.attr)
            expression = expression.value
        if not isinstance(expression, ast.Name) or expression.id not in self.imported_as:
            return None
        if expression.id in self._assigned_names:  # a variable may hide the import
            return None
        return ".".join([self.imported_as[expression.id], *reversed(attributes)])

    # Gradients

    @functools.cached_property
    def _functions(self) -> list[ast.FunctionDef]:
        return [node for node in self.statements if isinstance(node, ast.FunctionDef)]

    @functools.cached_property
    def gradients(self) -> dict[str, ast.FunctionDef]:
        """The top-level function that is decorated as each op's gradient."""
        gradients: dict[str, ast.FunctionDef] = {}
        for function in self._functions:
            for decorator in function.decorator_list:
                if isinstance(decorator, ast.Call) and _is_register_gradient(decorator):
                    gradients |= dict.fromkeys(syntax.strings_in(decorator), function)
        return gradients

    @functools.cached_property
    def gradient_lines(self) -> dict[str, list[int]]:
        """For each op, the lines that register its gradient, or that it has none, on import."""
        lines: dict[str, list[int]] = {}
        for statement in self.statements:
            for expression in _may_register_a_gradient(statement):
                op = _op_given_a_gradient(expression)
                if op:
                    lines.setdefault(op, []).append(expression.lineno)
        return lines

    # Tests

    @property
    def runs_its_tests(self) -> bool:
        """Whether anything at the top level calls a function that could be a test runner."""
        own_functions = {function.name for function in self._functions}
        for statement in self.statements:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                continue
            for node in syntax.walk(statement):
                if not isinstance(node, ast.Call):
                    continue
                called = ast.unparse(node.func)
                is_named_as_runner = called.rpartition(".")[2].startswith("run")
                if called in own_functions or "main" in called.lower() or is_named_as_runner:
                    return True
        return False


def _is_register_gradient(call: ast.Call) -> bool:
    return (last_name(call.func) or "").endswith(_REGISTER_GRADIENT)


def _may_register_a_gradient(statement: ast.stmt) -> list[ast.expr]:
    """Return the expressions of a top-level statement that would register something on import."""
    match statement:
        case ast.FunctionDef():
            return statement.decorator_list
        case ast.Expr(ast.Call() as call) | ast.Assign(value=ast.Call() as call):
            if isinstance(call.func, ast.Call):  # RegisterGradient("Op")(function)
                return [call.func]
            # RegisterGradient("Op") alone only makes a decorator.
            if not _is_register_gradient(call):
                return [call]
    return []


def _op_given_a_gradient(expression: ast.expr) -> str | None:
    """Return the op in a call such as `NotDifferentiable("Op")`."""
    if not isinstance(expression, ast.Call) or last_name(expression.func) not in GRADIENT_FUNCTIONS:
        return None
    arguments = expression.args + [keyword.value for keyword in expression.keywords]
    if len(arguments) != 1:
        return None
    return syntax.string_of(arguments[0])


@functools.lru_cache(maxsize=512)
def module(data: bytes) -> Module:
    """Parse a module, or raise Misfit. The result is shared, so callers must not change it."""
    return Module(data)
