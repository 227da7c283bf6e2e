"""Adds imports and definitions to Python modules, and leaves every other byte alone."""

import ast
from collections import defaultdict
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
        for statement in syntax.nested_statements(top_statement):
            if isinstance(statement, Import):
                names += [binding.name for binding in _bindings(statement)]
    return names


def add_import(data: bytes, line: str) -> bytes:
    """Add an import beside those most like it, in order, unless the module has it already."""
    editor = ImportEditor(data)
    editor.add(line)
    return editor.data


def add_leading_imports(data: bytes, lines: Sequence[str]) -> bytes:
    """Add imports after the comments, docstring and imports with which a module starts.

    They are then above all code. `add_import` may choose a place below some.
    """
    if not lines:
        return data
    offset = len(data) - len(data.removeprefix(plain_text.BOM))
    while data.startswith(b"#", offset):
        offset = plain_text.next_line_start(data, offset)
    source = syntax.parse(data)
    for statement in source.statements:
        if not isinstance(statement, Import) and not syntax.is_docstring(statement):
            break
        offset = plain_text.next_line_start(data, source.end(statement))
    return plain_text.insert_lines(data, offset, "".join(f"{line}\n" for line in lines))


class _PlacedImport(NamedTuple):
    """A top-level import statement, by the whole lines that it takes."""

    name: str  # its first name, by which it is sorted
    start: int
    end: int


class ImportEditor:
    """Adds imports to a module, which is parsed only once. `data` is the module as it is now."""

    def __init__(self, data: bytes) -> None:
        self._read(data)

    def _read(self, data: bytes) -> None:
        source = syntax.parse(data)
        self.data = data
        self._imports: list[_PlacedImport] = []
        self._present: set[_Binding] = set()
        for statement in source.statements:
            if isinstance(statement, Import):
                bindings = _bindings(statement)
                start = _first_line(source, statement)
                end = plain_text.next_line_start(data, source.end(statement))
                self._imports.append(_PlacedImport(bindings[0].name, start=start, end=end))
                self._present.update(bindings)

    def add(self, line: str) -> None:
        """Add one import statement, unless the module has all of its names."""
        text = line.strip()
        parsed = syntax.Source(text.encode()).statements
        if len(parsed) != 1 or not isinstance(parsed[0], Import):
            raise Misfit(f"{line!r} is not one import statement")
        bindings = _bindings(parsed[0])
        if self._present.issuperset(bindings):
            return
        if not self._imports:
            self._read(_add_first_import(syntax.parse(self.data), text))
            return

        name = bindings[0].name
        offset = self._place_for(name)
        self._insert(f"{text}\n", name=name, offset=offset)
        self._present.update(bindings)

    def _place_for(self, name: str) -> int:
        """Return the offset at which an import of `name` keeps its closest relatives in order."""
        parts = name.split(".")
        by_kinship = defaultdict(list)
        for placed in self._imports:
            by_kinship[_kinship(parts, placed.name.split("."))].append(placed)
        relatives: list[_PlacedImport] = by_kinship[max(by_kinship)]

        for relative in reversed(relatives):
            # Python wants nothing above an import from __future__.
            if relative.name <= name or relative.name.startswith("__future__"):
                return relative.end
        return relatives[0].start

    def _insert(self, text: str, *, name: str, offset: int) -> None:
        data = plain_text.insert_lines(self.data, offset, text)
        if offset == len(self.data):  # the last line may have had no end, and so have grown too
            self._read(data)
            return

        growth = len(data) - len(self.data)
        imports = [placed for placed in self._imports if placed.start < offset]
        later = self._imports[len(imports) :]
        imports.append(_PlacedImport(name, start=offset, end=offset + growth))
        for placed in later:
            imports.append(_PlacedImport(placed.name, placed.start + growth, placed.end + growth))
        self._imports = imports
        self.data = data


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
