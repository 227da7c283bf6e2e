"""What a Python module of TensorFlow imports, uses and registers."""

import ast
import functools
from dataclasses import dataclass

from tfpatch.ground.text import syntax

GRADIENT_FUNCTIONS = ("RegisterGradient", "NotDifferentiable", "NoGradient", "no_gradient")


@dataclass(frozen=True)
class Use:
    """A name that starts at an import, spelt in full."""

    name: str
    line: int
    call: ast.Call | None


def imported_by(node: ast.Import | ast.ImportFrom) -> list[str]:
    """The full names that a statement imports. `from a import b` gives `a.b`."""
    parent = f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""
    return [parent + alias.name for alias in node.names]


def _op_given_a_gradient(node: ast.expr) -> str | None:
    """Return the op in a call such as `NotDifferentiable("Op")`."""
    if not isinstance(node, ast.Call):
        return None
    if ast.unparse(node.func).rpartition(".")[2] not in GRADIENT_FUNCTIONS:
        return None
    match [*node.args, *(keyword.value for keyword in node.keywords)]:
        case [ast.Constant(str(op))]:
            return op
    return None


class Module:
    def __init__(self, data: bytes) -> None:
        self.statements = syntax.parse(data).statements
        self.nodes = [node for statement in self.statements for node in ast.walk(statement)]
        self.imports: dict[str, int] = {}  # `from a import b` gives `a.b`, with its line
        self._bound: dict[str, str] = {}
        for node in self.nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = (
                    f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""
                )
                for alias in node.names:
                    self.imports.setdefault(parent + alias.name, node.lineno)
                    name = alias.name if alias.asname else alias.name.partition(".")[0]
                    self._bound[alias.asname or name] = parent + name

    @functools.cached_property
    def uses(self) -> list[Use]:
        inner = {id(node.value) for node in self.nodes if isinstance(node, ast.Attribute)}
        calls = {id(node.func): node for node in self.nodes if isinstance(node, ast.Call)}
        shadowed = {
            node.id
            for node in self.nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        found = []
        for node in self.nodes:
            if (
                isinstance(node, ast.Attribute | ast.Name)
                and id(node) not in inner
                and isinstance(node.ctx, ast.Load)
            ):
                parts: list[str] = []
                first: ast.expr = node
                while isinstance(first, ast.Attribute):
                    parts, first = [first.attr, *parts], first.value
                if (
                    isinstance(first, ast.Name)
                    and first.id in self._bound
                    and first.id not in shadowed
                ):
                    found.append(
                        Use(
                            ".".join([self._bound[first.id], *parts]),
                            node.lineno,
                            calls.get(id(node)),
                        )
                    )
        return found

    @functools.cached_property
    def gradients(self) -> dict[str, ast.FunctionDef]:
        """By op."""
        return {
            op: function
            for function in self.statements
            if isinstance(function, ast.FunctionDef)
            for decorator in function.decorator_list
            if isinstance(decorator, ast.Call)
            and ast.unparse(decorator.func).endswith("RegisterGradient")
            for op in syntax.strings_in(decorator)
        }

    @functools.cached_property
    def gradient_lines(self) -> dict[str, list[int]]:
        """By op, the lines that register a gradient, or that it has none, whenever the module is imported."""
        calls: list[ast.expr] = []
        for statement in self.statements:
            match statement:
                case ast.FunctionDef():
                    calls += statement.decorator_list
                case ast.Expr(ast.Call() as call) | ast.Assign(value=ast.Call() as call):
                    if isinstance(call.func, ast.Call):  # RegisterGradient("Op")(function)
                        calls.append(call.func)
                    elif not ast.unparse(call.func).endswith("RegisterGradient"):
                        calls.append(call)
        lines: dict[str, list[int]] = {}
        for node in calls:
            if op := _op_given_a_gradient(node):
                lines.setdefault(op, []).append(node.lineno)
        return lines

    @functools.cached_property
    def bound_names(self) -> set[str]:
        """Every name that the module binds, in any scope: a function may make one global."""
        names = set(self._bound)
        for node in self.nodes:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                names.add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.add(node.id)
        return names

    @property
    def takes_names_from_others(self) -> bool:
        return "*" in self._bound

    @property
    def may_compute_names(self) -> bool:
        used = {node.id for node in self.nodes if isinstance(node, ast.Name)}
        used |= {node.attr for node in self.nodes if isinstance(node, ast.Attribute)}
        return bool(used & {"globals", "exec", "modules"}) or "__getattr__" in self.bound_names

    @property
    def runs_its_tests(self) -> bool:
        """Whether anything at the top level calls a function that could be a test runner."""
        own = {
            statement.name
            for statement in self.statements
            if isinstance(statement, ast.FunctionDef)
        }
        top = (s for s in self.statements if not isinstance(s, ast.FunctionDef | ast.ClassDef))
        called = (
            ast.unparse(node.func)
            for s in top
            for node in ast.walk(s)
            if isinstance(node, ast.Call)
        )
        return any(
            name in own or "main" in name.lower() or name.rpartition(".")[2].startswith("run")
            for name in called
        )


@functools.lru_cache(maxsize=128)
def module(data: bytes) -> Module:
    return Module(data)
