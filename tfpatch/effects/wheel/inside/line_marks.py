"""Compiles a module so that it records which of its lines run.

A *mark* is a call that stands before each statement of a function, and before each expression
that may be skipped: the body of a lambda, and a branch on a line of its own. A line ran if all of
its marks did, so `if x: return` has not run until it has returned.

What a module runs as it is imported has no marks, since importing a change does not test it.
"""

from __future__ import annotations

import ast
import builtins
from types import CodeType
from typing import Any

# A built-in name adds nothing to a module or a closure. One of this form is not mangled in a class.
_MARK = "__tfpatch_mark__"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp)
# Annotations may be kept as their text, which a mark would change.
_ANNOTATION_FIELDS = ("annotation", "returns")

_paths: set[str] = set()
_places: list[tuple[str, int]] = []  # the path and line of each mark, by its number
_numbers: dict[tuple[str, bytes, int], int] = {}  # so that a module compiled twice shares its marks
_reached: set[int] = set()


def compile_marked(source: bytes, filename: str, path: str) -> CodeType:
    """Compile a module with marks. Tracebacks name `filename`, and the record names `path`."""
    module: Any = compile(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    _paths.add(path)
    _Marker(path, source).visit(module)
    setattr(builtins, _MARK, _reached.add)
    code: CodeType = compile(module, filename, "exec", dont_inherit=True)
    return code


def executable() -> dict[str, list[int]]:
    """Return the lines that have marks, for each module that was compiled."""
    return _by_path(set(_places))


def ran() -> dict[str, list[int]]:
    """Return the lines whose marks have all been reached since the last reset."""
    missed = {place for number, place in enumerate(_places) if number not in _reached}
    return _by_path(set(_places) - missed)


def reset() -> None:
    """Forget what has run."""
    _reached.clear()


def _by_path(places: set[tuple[str, int]]) -> dict[str, list[int]]:
    lines: dict[str, list[int]] = {path: [] for path in _paths}
    for path, line in sorted(places):
        lines[path].append(line)
    return lines


class _Marker:
    """Puts the marks into one module's syntax tree."""

    def __init__(self, path: str, source: bytes) -> None:
        self._path = path
        self._source = source
        self._count = 0

    def visit(self, module: ast.AST) -> None:
        # A stack takes the place of recursion, since a long chain of `+` is a deep tree.
        pending = [(module, False)]
        while pending:
            node, in_function = pending.pop()
            if isinstance(node, ast.JoinedStr):
                continue  # old Pythons give wrong lines to what is in an f-string
            is_function = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda))

            for name, value in ast.iter_fields(node):
                if name in _ANNOTATION_FIELDS:
                    continue
                is_marked = in_function or (is_function and name == "body")
                children = value if isinstance(value, list) else [value]
                pending += [(child, is_marked) for child in children if isinstance(child, ast.AST)]
                if is_marked and children and isinstance(children[0], ast.stmt):
                    setattr(node, name, self._marked_statements(children))

            if isinstance(node, ast.Lambda):
                node.body = self._marked_expression(node.body)
            elif in_function:
                self._mark_branches(node)

    def _marked_statements(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        marked: list[ast.stmt] = []
        for statement in statements:
            if not isinstance(statement, _DEFINITIONS) and not _is_string(statement):
                marked.append(ast.copy_location(ast.Expr(self._mark(statement)), statement))
            marked.append(statement)
        return marked

    def _mark_branches(self, node: ast.AST) -> None:
        if isinstance(node, ast.IfExp):
            node.body = self._marked_branch(node.body, guard=node.test)
            node.orelse = self._marked_branch(node.orelse, guard=node.test)
        elif isinstance(node, ast.BoolOp):
            guards = list(node.values)
            for index in range(1, len(guards)):
                node.values[index] = self._marked_branch(guards[index], guard=guards[index - 1])
        elif isinstance(node, ast.Assert) and node.msg:
            node.msg = self._marked_branch(node.msg, guard=node.test)
        elif isinstance(node, _COMPREHENSIONS):
            node.elt = self._marked_branch(node.elt, guard=node.generators[0].iter)
        elif isinstance(node, ast.DictComp):
            node.value = self._marked_branch(node.value, guard=node.generators[0].iter)

    def _marked_branch(self, branch: ast.expr, *, guard: ast.expr) -> ast.expr:
        """Mark a branch, unless all of it is on the line of the expression that decides on it."""
        lines = {getattr(node, "lineno", guard.lineno) for node in ast.walk(branch)}
        if lines == {guard.lineno}:
            return branch
        return self._marked_expression(branch)

    def _marked_expression(self, expression: ast.expr) -> ast.expr:
        """Return `mark() or expression`. A mark gives None, so the value is the same."""
        either = ast.BoolOp(ast.Or(), [self._mark(expression), expression])
        return ast.copy_location(either, expression)

    def _mark(self, node: ast.stmt | ast.expr) -> ast.expr:
        self._count += 1
        number = _numbers.setdefault((self._path, self._source, self._count), len(_places))
        if number == len(_places):
            _places.append((self._path, node.lineno))

        call = ast.Call(ast.Name(_MARK, ast.Load()), [ast.Constant(number)], [])
        for part in ast.walk(call):
            ast.copy_location(part, node)
        return call


def _is_string(statement: ast.stmt) -> bool:
    """Tell whether a statement is only a string, as a docstring is. Python 3.7 calls it `Str`."""
    if not isinstance(statement, ast.Expr):
        return False
    if isinstance(statement.value, ast.Constant):
        return isinstance(statement.value.value, str)
    return type(statement.value).__name__ == "Str"
