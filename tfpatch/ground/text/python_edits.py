"""Imports and definitions added to Python modules."""

import ast
from collections.abc import Iterator

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax

_IMPORTS = ast.Import | ast.ImportFrom


def _bindings(statement: ast.stmt) -> Iterator[tuple[str, str | None]]:
    if isinstance(statement, _IMPORTS):
        parent = (
            f"{'.' * statement.level}{statement.module}."
            if isinstance(statement, ast.ImportFrom)
            else ""
        )
        yield from ((parent + alias.name, alias.asname) for alias in statement.names)


def imported_names(data: bytes) -> list[str]:
    """The dotted name behind every import, at any depth: `from a import b` gives `a.b`."""
    nodes = (node for statement in syntax.parse(data).statements for node in ast.walk(statement))
    return [name for node in nodes if isinstance(node, _IMPORTS) for name, _ in _bindings(node)]


def add_import(data: bytes, line: str) -> bytes:
    """Add an import beside those most like it, in order, unless the module has it."""
    new = syntax.parse(line.strip().encode()).statements
    if len(new) != 1 or not isinstance(new[0], _IMPORTS):
        raise Misfit(f"{line!r} is not one import statement")
    source = syntax.parse(data)
    imports = {s: next(_bindings(s))[0] for s in source.statements if isinstance(s, _IMPORTS)}
    if set(_bindings(new[0])) <= {binding for s in imports for binding in _bindings(s)}:
        return data
    name = next(_bindings(new[0]))[0]
    row = line.strip() + "\n"
    if not imports:
        docstring = (
            source.statements[:1] if ast.get_docstring(ast.Module(source.statements, [])) else []
        )
        if docstring or not source.statements:
            end = (
                plain_text.next_line_start(data, source.end(docstring[0]))
                if docstring
                else len(data)
            )
            return plain_text.insert_lines(data, end, "\n" + row)
        return plain_text.insert_lines(data, _first_line(source, source.statements[0]), row + "\n")

    def kinship(other: str) -> tuple[bool, int, bool]:
        pairs = enumerate(zip(name.split("."), other.split("."), strict=False))
        shared = next((depth for depth, (ours, theirs) in pairs if ours != theirs), name.count("."))
        return (
            other.endswith("*") == name.endswith("*"),
            shared,
            other.count(".") == name.count("."),
        )

    closest = max(map(kinship, imports.values()))
    kin = [statement for statement, other in imports.items() if kinship(other) == closest]
    earlier = [s for s in kin if imports[s] <= name or imports[s].startswith("__future__")]
    if earlier:
        return plain_text.insert_lines(
            data, plain_text.next_line_start(data, source.end(earlier[-1])), row
        )
    return plain_text.insert_lines(data, _first_line(source, kin[0]), row)


def _first_line(source: syntax.Source, statement: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
    return plain_text.line_start(
        source.data, source.start(decorators[0] if decorators else statement)
    )


def defined_names(data: bytes) -> set[str]:
    return {
        s.name
        for s in syntax.parse(data).statements
        if isinstance(s, ast.FunctionDef | ast.ClassDef)
    }


def append_code(data: bytes, code: bytes) -> bytes:
    """Append definitions. The code's leading imports join the module's own; its docstring is dropped."""
    imports, body = _split(code)
    for line in imports:
        data = add_import(data, line)
    result = (
        data if body in plain_text.decode(data) else plain_text.append(data, body, blank_lines=2)
    )
    if result != data and (taken := defined_names(data) & defined_names(code)):
        raise Misfit(f"it already defines {', '.join(sorted(taken))}")
    return result


def appended_part(code: bytes) -> bytes:
    return _split(code)[1].encode()


def _split(code: bytes) -> tuple[list[str], str]:
    source = syntax.parse(code)
    imports = []
    body_start = 0
    for statement in source.statements:
        if not isinstance(statement, _IMPORTS) and not (
            isinstance(statement, ast.Expr) and syntax.string_of(statement.value)
        ):
            break
        body_start = plain_text.next_line_start(code, source.end(statement))
        if isinstance(statement, _IMPORTS) and getattr(statement, "module", "") != "__future__":
            imports.append(plain_text.decode(code[source.start(statement) : body_start]))
    return imports, plain_text.decode(code[body_start:]).strip("\n") + "\n"
