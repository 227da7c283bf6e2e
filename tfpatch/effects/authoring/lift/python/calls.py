"""Tells which op a name in Python code stands for."""

import ast
from collections.abc import Iterable

from tfpatch.effects.authoring.lift.python.modules import Function, Module
from tfpatch.effects.authoring.lift.result import Lifting, Searchable
from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import syntax
from tfpatch.model.layout import naming, places, python_code
from tfpatch.model.ops import roles

_RAW_OPS = "raw_ops"


class Calls:
    """Knows the generated functions of some ops, through whichever module they are reached."""

    def __init__(self, source: Searchable, ops: Iterable[str]) -> None:
        self._source = source
        self._op_by_function = {}
        for op in ops:
            function = naming.snake_case(op)
            # Old releases put an underscore before a hidden op's function.
            for spelling in (function, f"_{function}", naming.identifier(op)):
                self._op_by_function[spelling] = op

    @property
    def words(self) -> list[str]:
        """A file that calls one of the ops has one of these."""
        return list(self._op_by_function)

    def op_of(self, full_name: str) -> str | None:
        """Return the op whose generated function has this name, if it is one of the ops."""
        module, _, function = full_name.rpartition(".")
        if function not in self._op_by_function:
            return None
        if is_generated(full_name) or self._passes_on(module, function):
            return self._op_by_function[function]
        return None

    def ops_in(self, module: Module, node: ast.AST) -> set[str]:
        """Return those of the ops that some code uses directly."""
        return set(filter(None, map(self.op_of, module.full_names_in(node))))

    def uses_another_op(self, module: Module, node: ast.AST) -> bool:
        """Tell whether some code uses a generated function that is not one of the ops'."""
        generated = filter(is_generated, module.full_names_in(node))
        return not all(map(self.op_of, generated))

    def _passes_on(self, module_name: str, function: str) -> bool:
        """Tell whether a module has a function only by `import *`, as `math_ops` has many."""
        path = naming.module_file(module_name)
        try:
            module = Module(path, self._source.index.read(path))
        except Misfit:
            return False
        return module.code.takes_names_from_others and function not in module.statements_by_name


def is_generated(full_name: str) -> bool:
    """Tell whether a name is that of a member of a generated module, or of `raw_ops`."""
    module = full_name.rpartition(".")[0]
    last = module.rpartition(".")[2]
    return naming.is_generated_module(last) or last == _RAW_OPS


def is_in_raw_ops(full_name: str) -> bool:
    """Tell whether a name is that of a member of `raw_ops`, where every op stays."""
    return full_name.split(".")[-2:-1] == [_RAW_OPS]


def testing_ops_lacking_in_target(lifting: Lifting, module: Module) -> set[str]:
    """Return the functions that a module uses, of the testing ops that only the source has."""
    if lifting.target is None:
        return set()
    ours = {op.name for op in lifting.source.index.code(places.TESTING_OPS).ops}
    theirs = {op.name for op in lifting.target.index.code(places.TESTING_OPS).ops}
    generated = naming.module_name(places.TESTING_OPS.removesuffix(roles.SOURCE_ENDING))
    lacking = {f"{generated}.{naming.snake_case(op)}" for op in ours - theirs}
    return {name for name in lacking if name.rpartition(".")[2].encode() in module.data}


def gradients_in(statement: ast.stmt) -> dict[ast.expr, str]:
    """Return the decorators or the call with which a statement registers gradients, and the ops."""
    expressions: list[ast.expr] = []
    if isinstance(statement, Function):
        expressions = statement.decorator_list
    elif isinstance(statement, ast.Expr):
        expressions = [statement.value]

    registrations = {}
    for expression in expressions:
        call = expression
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Call):
            call = call.func  # RegisterGradient("Op")(function)
        if not isinstance(call, ast.Call) or not call.args:
            continue
        op = syntax.string_of(call.args[0])
        if op and python_code.last_name(call.func) in python_code.GRADIENT_FUNCTIONS:
            registrations[expression] = op
    return registrations
