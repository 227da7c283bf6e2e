"""The deps that a macro adds to those it is given, read from the tree's own .bzl file."""

import ast
import functools
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import syntax
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import places
from tfpatch.model.layout.packages import Packages, Rule
from tfpatch.model.tree.view import contents

Functions = Mapping[str, ast.FunctionDef]

_MOST_HOPS = 4  # from a file that only passes a macro on to the one that defines it


@dataclass(frozen=True)
class MacroDeps:
    added: tuple[Label, ...] = ()  # in every configuration
    drops_repeats: bool = False


def of_rule(packages: Packages, rule: Rule) -> MacroDeps:
    file = places.macro_of(rule).file
    for _ in range(_MOST_HOPS):
        folder = packages.folder(file.repository, file.package) if file else None
        if file is None or folder is None:
            break
        functions, loads = _declarations(contents(packages.tree, posixpath.join(folder, file.name)))
        if macro := functions.get(rule.kind):
            added = tuple(file.sibling(label) for label in _added(macro.body, functions))
            called = {node.id for node in ast.walk(macro) if isinstance(node, ast.Name)}
            return MacroDeps(added, drops_repeats="depset" in called)
        file = file.sibling(loads[rule.kind]) if rule.kind in loads else None
    return MacroDeps()


@functools.lru_cache(maxsize=16)
def _declarations(data: bytes) -> tuple[Functions, Mapping[str, str]]:
    """A file's functions, and the file from which it loads each other symbol."""
    try:
        statements = syntax.parse(data).statements
    except Misfit:
        return {}, {}
    functions = {}
    loads: dict[str, str] = {}
    for statement in statements:
        match statement:
            case ast.FunctionDef(name):
                functions[name] = statement
            case ast.Expr(ast.Call(ast.Name("load"), [ast.Constant(str(file)), *_])):
                loads |= dict.fromkeys(syntax.strings_in(statement), file)
    return functions, loads


def _added(body: Sequence[ast.stmt], functions: Functions) -> Iterator[str]:
    """The labels that are summed with `deps` outside any `if`."""
    for statement in body:
        match statement:
            case ast.For():
                yield from _added(statement.body, functions)
            case ast.Assign([ast.Name("deps")], value):
                yield from _summed_with_deps(value, functions)
            case ast.Expr(ast.Call() as call):
                for keyword in call.keywords:
                    if keyword.arg == "deps":
                        yield from _summed_with_deps(keyword.value, functions)


def _summed_with_deps(expression: ast.expr, functions: Functions) -> Iterator[str]:
    terms = _terms(expression)
    if not any(isinstance(term, ast.Name) and term.id == "deps" for term in terms):
        return
    for term in terms:
        match term:
            case ast.Call(ast.Name(name), [], []) if name in functions:
                if isinstance(last := functions[name].body[-1], ast.Return) and last.value:
                    for part in _terms(last.value):
                        yield from _listed(part)
            case _:
                yield from _listed(term)


def _terms(expression: ast.expr) -> list[ast.expr]:
    if isinstance(expression, ast.BinOp) and isinstance(expression.op, ast.Add):
        return _terms(expression.left) + _terms(expression.right)
    return [expression]


def _listed(term: ast.expr) -> Iterator[str]:
    for element in term.elts if isinstance(term, ast.List) else ():
        match element:
            case ast.Constant(str(label)) | ast.Call(
                ast.Name("clean_dep" | "Label"),
                [ast.Constant(str(label))],
            ):
                if label.startswith(("//", "@")):
                    yield label
