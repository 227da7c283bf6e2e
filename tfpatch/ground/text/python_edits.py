"""Adds imports and definitions to Python modules, and leaves every other byte alone."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax

Import = ast.Import | ast.ImportFrom


class _Binding(NamedTuple):
    """One name of an import statement. `from a import b as c` has the name `a.b`."""

    name: str
    alias: str | None


def _bindings(statement: Import) -> list[_Binding]:
    parent = ""
    if isinstance(statement, ast.ImportFrom):
        parent = f"{'.' * statement.level}{statement.module}."
    return [_Binding(parent + alias.name, alias.asname) for alias in statement.names]


def imported_names(data: bytes) -> list[str]:
    """Return the dotted name behind every import, at any depth: `from a import b` gives `a.b`."""
    names = []
    for top_statement in syntax.parse(data).statements:
        # An import is a statement, so the search need not enter expressions, which are most nodes.
        queue: list[ast.AST] = [top_statement]
        for node in queue:
            if isinstance(node, Import):
                names += [binding.name for binding in _bindings(node)]
                continue
            for child in ast.iter_child_nodes(node):
                if not isinstance(child, ast.expr):
                    queue.append(child)
    return names


def add_import(data: bytes, line: str) -> bytes:
    """Add an import beside those most like it, in order, unless the module has it already."""
    statement_text = line.strip()
    parsed = syntax.Source(statement_text.encode()).statements
    if len(parsed) != 1 or not isinstance(parsed[0], Import):
        raise Misfit(f"{line!r} is not one import statement")
    wanted = _bindings(parsed[0])

    source = syntax.parse(data)
    first_names: dict[ast.stmt, str] = {}  # each import of the module, with the name it sorts by
    present: set[_Binding] = set()
    for statement in source.statements:
        if isinstance(statement, Import):
            bindings = _bindings(statement)
            first_names[statement] = bindings[0].name
            present.update(bindings)

    if present.issuperset(wanted):
        return data
    if not first_names:
        return _add_first_import(source, statement_text)
    offset = _place_among(source, first_names, name=wanted[0].name)
    return plain_text.insert_lines(data, offset, f"{statement_text}\n")


def _add_first_import(source: syntax.Source, statement_text: str) -> bytes:
    """Put an import below the docstring and above all code, with a blank line between."""
    data = source.data
    if not source.statements:
        return plain_text.insert_lines(data, len(data), f"\n{statement_text}\n")

    first = source.statements[0]
    if ast.get_docstring(ast.Module(source.statements, [])):
        offset = plain_text.next_line_start(data, source.end(first))
        return plain_text.insert_lines(data, offset, f"\n{statement_text}\n")
    return plain_text.insert_lines(data, _first_line(source, first), f"{statement_text}\n\n")


def _place_among(source: syntax.Source, first_names: dict[ast.stmt, str], name: str) -> int:
    """Return the offset at which an import of `name` keeps its closest relatives in order."""
    parts = name.split(".")
    kinships = {
        statement: _kinship(parts, other.split(".")) for statement, other in first_names.items()
    }
    closest = max(kinships.values())
    relatives = [statement for statement in kinships if kinships[statement] == closest]

    for statement in reversed(relatives):
        other = first_names[statement]
        # Python wants nothing above an import from __future__.
        if other <= name or other.startswith("__future__"):
            return plain_text.next_line_start(source.data, source.end(statement))
    return _first_line(source, relatives[0])


def _kinship(ours: Sequence[str], theirs: Sequence[str]) -> tuple[bool, int, bool]:
    """Return a sort key that grows with the likeness of two dotted names, given in parts."""
    shared_depth = len(ours) - 1
    for depth, (our_part, their_part) in enumerate(zip(ours, theirs, strict=False)):
        if our_part != their_part:
            shared_depth = depth
            break
    # TensorFlow keeps its wildcard imports in a block of their own.
    has_same_form = (ours[-1] == "*") == (theirs[-1] == "*")
    return has_same_form, shared_depth, len(ours) == len(theirs)


def _first_line(source: syntax.Source, statement: ast.stmt) -> int:
    """Return the offset of a statement's first line, which may be that of a decorator."""
    first: syntax.Node = statement
    decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
    if decorators:
        first = decorators[0]
    return plain_text.line_start(source.data, source.start(first))


def defined_names(data: bytes) -> set[str]:
    """Return the names of a module's top-level functions and classes."""
    names = set()
    for statement in syntax.parse(data).statements:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names.add(statement.name)
    return names


class _Fragment(NamedTuple):
    """Code that is meant to be appended to a module, split after its leading imports."""

    imports: list[str]
    body: str


def append_code(data: bytes, code: bytes) -> bytes:
    """Append definitions to a module, unless it has that text already.

    The code's leading imports join the module's own, and its docstring is dropped.
    """
    fragment = _split(code)
    for line in fragment.imports:
        data = add_import(data, line)
    if fragment.body in plain_text.decode(data):
        return data

    taken = defined_names(data) & defined_names(code)
    if taken:
        raise Misfit(f"it already defines {', '.join(sorted(taken))}")
    return plain_text.append(data, fragment.body, blank_lines=2)


def appended_part(code: bytes) -> bytes:
    """Return the part of the code that `append_code` puts at the end of a module."""
    return _split(code).body.encode()


def _split(code: bytes) -> _Fragment:
    source = syntax.parse(code)
    imports = []
    body_start = 0
    for statement in source.statements:
        if not isinstance(statement, Import) and not syntax.is_docstring(statement):
            break
        body_start = plain_text.next_line_start(code, source.end(statement))
        # An import from __future__ would change the meaning of the module's own code.
        if isinstance(statement, Import) and getattr(statement, "module", "") != "__future__":
            imports.append(plain_text.decode(code[source.start(statement) : body_start]))
    body = plain_text.decode(code[body_start:]).strip("\n")
    return _Fragment(imports=imports, body=f"{body}\n")
