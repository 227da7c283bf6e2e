"""Adds rules, loads and items of variables to BUILD and .bzl files.

Each edit changes or adds one statement, leaves every other byte alone, and is confirmed by parsing.
For the attributes of a rule that is there, see rule_editor.py.
"""

import ast

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax
from tfpatch.ground.text.starlark import build_file, buildifier, rule_editor, sequences
from tfpatch.ground.text.starlark.build_file import BuildFile, Call
from tfpatch.ground.text.starlark.buildifier import quoted
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.ground.text.syntax import string_of


def span(build: BuildFile, node: ast.expr) -> tuple[int, int]:
    """Return the start and end of a node of a file that `build_file.parse` returned."""
    return build.source.start(node), build.source.end(node)


def add_to_variable(data: bytes, variable: str, item: str) -> bytes:
    """Add a file name to a sorted top-level list, unless it is there."""
    build = build_file.parse(data)
    if variable not in build.variables:
        raise Misfit(f"no list named {variable}")
    value = build.variables[variable]
    if item in build.certain_strings(value):
        return data
    # The list is sorted as a rule's sources are.
    edited = rule_editor.extended(build.source, value, attribute="srcs", item=item)
    return build.after_edit(edited).data


def add_rule(data: bytes, rule: str, after: Call | None = None) -> bytes:
    """Do as `with_rule` does, from text to text. `after` is a call of the parsed text."""
    build = build_file.parse(data)
    return with_rule(build, rule, after=after).data


def with_rule(build: BuildFile, rule: str, *, after: Call | None) -> BuildFile:
    """Add the text of one call below another call, or else last in the file.

    The same call is not added twice. A different one of the same name raises Misfit.
    """
    parsed = BuildFile(rule.encode())
    if len(parsed.source.statements) != 1 or not parsed.calls:
        raise Misfit("a new rule must be exactly one call")
    call = parsed.calls[0]
    if _has_call(build, call):
        return build
    if call.name in build.named_calls:
        line = build.line_of(build.named_calls[call.name])
        raise Misfit(f"line {line} already has a different rule named {call.name!r}")

    data = build.data
    offset = len(data)
    rest_of_line = b""
    if after:
        end = build.source_of(after).end(after.node)
        offset = plain_text.next_line_start(data, end)
        rest_of_line = data[end:offset].strip()

    text = f"{rule.strip()}\n"
    if _needs_blank_line(data, offset):
        text = f"\n{text}"
    edited = plain_text.insert_lines(data, offset, text)

    # After a semicolon another statement may start, and the new rule could land inside that.
    if rest_of_line and not rest_of_line.startswith(b"#"):
        return build.after_edit(edited)
    return build.after_insertion(edited, offset=offset)


def _has_call(build: BuildFile, call: Call) -> bool:
    """Return whether the file has the same call, whatever its layout and comments."""
    if call.name and call.name not in build.named_calls:
        return False
    for other in build.calls:
        is_namesake = other.kind == call.kind and other.name == call.name
        if is_namesake and ast.dump(other.node) == ast.dump(call.node):
            return True
    return False


def _needs_blank_line(data: bytes, offset: int) -> bool:
    """Return whether there is text above this offset, with no blank line below it."""
    above = data[:offset]
    return bool(above) and not above.isspace() and not above.endswith((b"\n\n", b"\n\r\n"))


def add_load(data: bytes, file: str, symbol: str, package: str) -> bytes:
    """Load a symbol from a file: in that file's `load` if there is one, else in a new one."""
    build = build_file.parse(data)
    label = Label.parse(file, package)
    if symbol in build.loads:
        if Label.parse(build.loads[symbol], package) != label:
            raise Misfit(f"{symbol} is already loaded from {build.loads[symbol]}")
        return data

    for load in build.load_calls:
        if Label.parse(_file_of(load), package) == label:
            return build.after_edit(_with_symbol(build, load, symbol)).data
    return build.after_edit(_with_load(build, file, symbol)).data


def _file_of(load: ast.Call) -> str:
    return string_of(load.args[0]) or ""


def _with_symbol(build: BuildFile, load: ast.Call, symbol: str) -> bytes:
    index = 1  # the first argument is the file
    for other in load.args[1:]:
        if (string_of(other) or "") < symbol:
            index += 1
    return sequences.insert(
        build.source, outer=load, elements=load.args, index=index, text=quoted(symbol)
    )


def _with_load(build: BuildFile, file: str, symbol: str) -> bytes:
    """Add a `load` statement in buildifier's order."""
    data = build.data
    text = f"load({quoted(file)}, {quoted(symbol)})\n"

    for load in reversed(build.load_calls):
        if buildifier.load_order(_file_of(load)) <= buildifier.load_order(file):
            offset = plain_text.next_line_start(data, build.source.end(load))
            return plain_text.insert_lines(data, offset, text)

    # It sorts first, so it goes below the docstring and above everything else.
    for statement in build.source.statements:
        if syntax.is_docstring(statement):
            continue
        is_load = isinstance(statement, ast.Expr) and statement.value in build.load_calls
        if not is_load:
            text += "\n"
        offset = _above_comments(data, build.source.start(statement))
        return plain_text.insert_lines(data, offset, text)
    return plain_text.insert_lines(data, len(data), text)


def _above_comments(data: bytes, offset: int) -> int:
    """Return the start of the comment lines that lie directly above a line."""
    while offset:
        previous_line = plain_text.line_start(data, offset - 1)
        if not data.startswith(b"#", previous_line):
            break
        offset = previous_line
    return offset
