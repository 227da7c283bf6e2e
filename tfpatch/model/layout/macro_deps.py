"""The deps that a macro adds to those it is given, read from the tree's own .bzl file.

Bazel refuses a dep that is given twice, so a rule must not list one that its macro adds.
"""

import ast
import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import syntax
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import places
from tfpatch.model.layout.packages import Packages, Rule
from tfpatch.model.tree.view import contents

_MOST_HOPS = 4  # from a file that only passes a macro on to the one that defines it
_MOST_FALSE_ENDS = 20  # lines at the margin within one statement


class MacroDeps(NamedTuple):
    """What a macro does with its `deps`."""

    added: tuple[Label, ...] = ()  # in every configuration
    drops_repeats: bool = False


def of_rule(packages: Packages, rule: Rule) -> MacroDeps:
    """Return what a rule's macro does with its deps: nothing, where the macro cannot be read."""
    file = places.macro_of(rule).file
    for _ in range(_MOST_HOPS):
        if file is None:
            break
        path = packages.file_path(file)
        if path is None:
            break
        data = contents(packages.tree, path)
        if _function(data, rule.kind):
            return _of_macro(data, file, rule.kind)
        loaded_from = _loads(data).get(rule.kind)
        file = file.sibling(loaded_from) if loaded_from else None
    return MacroDeps()


@functools.lru_cache(maxsize=64)
def _of_macro(data: bytes, file: Label, name: str) -> MacroDeps:
    macro = _function(data, name)
    assert macro
    added = [file.sibling(label) for label in _added(macro.body, data)]
    names_used = {node.id for node in ast.walk(macro) if isinstance(node, ast.Name)}
    return MacroDeps(added=tuple(added), drops_repeats="depset" in names_used)


# tensorflow.bzl has thousands of lines, so only the statements that are needed are parsed.


@functools.lru_cache(maxsize=64)
def _function(data: bytes, name: str) -> ast.FunctionDef | None:
    """Return the top-level function with this name."""
    for statement in _statements_starting_with(data, f"def {name}("):
        if isinstance(statement, ast.FunctionDef):
            return statement
    return None


@functools.lru_cache(maxsize=16)
def _loads(data: bytes) -> dict[str, str]:
    """Return the file from which each symbol is loaded."""
    loads: dict[str, str] = {}
    for statement in _statements_starting_with(data, "load("):
        match statement:
            case ast.Expr(ast.Call(ast.Name("load"), [ast.Constant(str(file)), *_])):
                loads |= dict.fromkeys(syntax.strings_in(statement), file)
    return loads


def _statements_starting_with(data: bytes, opening: str) -> Iterator[ast.stmt]:
    """Yield the top-level statements that start with this text, and that parse."""
    for match in re.finditer(b"\n" + re.escape(opening.encode()), b"\n" + data):
        statement = _statement_at(data, match.start())
        if statement:
            yield statement


def _statement_at(data: bytes, start: int) -> ast.stmt | None:
    """Parse one top-level statement, which ends before some later line that starts at the margin.

    That is nearly always the next such line, but one may also lie in a string or in brackets.
    """
    at_the_margin = re.compile(rb"\n(?=[^\s#)])|\Z")
    for count, end in enumerate(at_the_margin.finditer(data, start)):
        if count > _MOST_FALSE_ENDS:
            break
        try:
            return syntax.Source(data[start : end.end()]).statements[0]
        except Misfit:
            continue
    return None


def _added(body: Sequence[ast.stmt], data: bytes) -> Iterator[str]:
    """Yield the labels that are summed with `deps` outside any `if`. `data` is the whole file."""
    for statement in body:
        match statement:
            case ast.For():
                yield from _added(statement.body, data)
            case ast.Assign([ast.Name("deps")], value):
                yield from _summed_with_deps(value, data)
            case ast.Expr(ast.Call() as call):
                for keyword in call.keywords:
                    if keyword.arg == "deps":
                        yield from _summed_with_deps(keyword.value, data)


def _summed_with_deps(expression: ast.expr, data: bytes) -> Iterator[str]:
    """Yield the labels in a sum such as `deps + ["//a"] + more_deps()`, if `deps` is in it."""
    terms = _terms(expression)
    if not any(isinstance(term, ast.Name) and term.id == "deps" for term in terms):
        return
    for term in terms:
        match term:
            case ast.Call(ast.Name(name), [], []):
                yield from _returned_by(_function(data, name))
            case _:
                yield from _labels_in_list(term)


def _returned_by(function: ast.FunctionDef | None) -> Iterator[str]:
    """Yield the labels in the lists that a function ends by returning."""
    match function:
        case ast.FunctionDef(body=[*_, ast.Return(ast.expr() as value)]):
            for term in _terms(value):
                yield from _labels_in_list(term)


def _terms(expression: ast.expr) -> list[ast.expr]:
    """Return the terms of a sum."""
    if isinstance(expression, ast.BinOp) and isinstance(expression.op, ast.Add):
        return _terms(expression.left) + _terms(expression.right)
    return [expression]


def _labels_in_list(term: ast.expr) -> Iterator[str]:
    """Yield the absolute labels in a list. A relative one would depend on the macro's caller."""
    if not isinstance(term, ast.List):
        return
    for element in term.elts:
        match element:
            case ast.Call(ast.Name("clean_dep" | "Label"), [argument]):
                label = syntax.string_of(argument)
            case _:
                label = syntax.string_of(element)
        if label and label.startswith(("//", "@")):
            yield label
