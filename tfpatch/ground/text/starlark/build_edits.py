"""Edits of BUILD and .bzl files. Each changes one statement and leaves every other byte alone."""

import ast
from collections.abc import Callable, Iterable, Iterator

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark import build_file, buildifier, sequences
from tfpatch.ground.text.starlark.build_file import BuildFile, Call
from tfpatch.ground.text.starlark.buildifier import Value, quoted
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.ground.text.syntax import Node, string_of

# A rule's name, or a search for a call that has none.
Which = str | Callable[[BuildFile], Call]


class OnlyConditional(Misfit):
    """An item to add is there already, but not in every configuration."""


def _find(data: bytes, which: Which) -> tuple[BuildFile, Call]:
    build = build_file.parse(data)
    return build, build.rule(which) if isinstance(which, str) else which(build)


def _identity(attribute: str, item: str, package: str) -> object:
    return Label.parse(item, package) if buildifier.is_unordered(attribute) else item


def _list_operands(node: ast.expr) -> Iterator[ast.List]:
    """The lists that a sum holds directly: never a `select` branch or a shared variable."""
    if isinstance(node, ast.List):
        yield node
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        yield from _list_operands(node.left)
        yield from _list_operands(node.right)


def add_items(
    data: bytes, which: Which, attribute: str, items: Iterable[str], package: str
) -> bytes:
    """Add what the list lacks."""
    if not buildifier.is_unordered(attribute):
        return _append_run(data, which, attribute, list(items))
    for item in items:
        build, call = _find(data, which)
        value = call.attributes.get(attribute)
        if Label.parse(item, package) in (
            Label.parse(held, package) for held in build.certain_strings(value)
        ):
            continue
        if string_of(value) is None and holds(data, which, attribute, item, package):
            raise OnlyConditional(
                f"{attribute} has {item!r} under a condition, and Bazel refuses a label twice"
            )
        if value is None:
            data = set_attribute(data, which, attribute, [item])
        else:
            data = _extend(build, value, attribute, buildifier.shortened(item))
    return data


def _append_run(data: bytes, which: Which, attribute: str, items: list[str]) -> bytes:
    """Flags such as `-include x.h` only make sense together, and in order."""
    build, call = _find(data, which)
    held = list(build.certain_strings(call.attributes.get(attribute)))
    if any(held[start : start + len(items)] == items for start in range(len(held) + 1)):
        return data
    if attribute not in call.attributes:
        return set_attribute(data, which, attribute, items)
    for item in items:
        build, call = _find(data, which)
        data = _extend(build, call.attributes[attribute], attribute, item)
    return data


def add_to_variable(data: bytes, variable: str, item: str) -> bytes:
    """Add to a sorted top-level list."""
    build = build_file.parse(data)
    if variable not in build.variables:
        raise Misfit(f"no list named {variable}")
    value = build.variables[variable]
    return data if item in build.certain_strings(value) else _extend(build, value, "srcs", item)


def _extend(build: BuildFile, value: ast.expr, attribute: str, item: str) -> bytes:
    source, data = build.source, build.source.data
    unordered = buildifier.is_unordered(attribute)
    lists = list(_list_operands(value))
    if not lists:
        return _add_operand(build, value, attribute, item)
    target = lists[0 if unordered else -1]
    start, end = source.start(target), source.end(target)
    values = [string for element in target.elts if (string := string_of(element)) is not None]
    if b"\n" not in data[start:end] and len(values) == len(target.elts):
        new = buildifier.value_text(attribute, [*values, item], sequences.indent_at(data, start))
        return _confirmed(data, plain_text.splice(data, start, end, new))
    index = sequences.sorted_index(source, target, item) if unordered else len(target.elts)
    return _confirmed(data, sequences.insert(source, target, target.elts, index, quoted(item)))


def _add_operand(build: BuildFile, value: ast.expr, attribute: str, item: str) -> bytes:
    data, start, end = build.source.data, build.source.start(value), build.source.end(value)
    if isinstance(value, ast.Constant) and value.value is None:
        return _confirmed(data, plain_text.splice(data, start, end, f"[{quoted(item)}]"))
    if isinstance(value, ast.Constant | ast.Dict | ast.Tuple):
        raise Misfit(f"{attribute} is not a list")
    old = (
        b"(%s)" % data[start:end] if isinstance(value, ast.IfExp | ast.BoolOp) else data[start:end]
    )
    return _confirmed(data, data[:start] + old + f" + [{quoted(item)}]".encode() + data[end:])


def holds(data: bytes, which: Which, attribute: str, item: str, package: str) -> bool:
    build, call = _find(data, which)
    return _identity(attribute, item, package) in (
        _identity(attribute, held, package) for held in build.strings(call, attribute)
    )


def remove_item(data: bytes, which: Which, attribute: str, item: str, package: str) -> bytes:
    build, call = _find(data, which)
    identity = _identity(attribute, item, package)
    for operand in _list_operands(call.attributes.get(attribute, ast.Constant(None))):
        for element in operand.elts:
            if _identity(attribute, string_of(element) or "", package) == identity:
                if len(operand.elts) == 1 and b"#" not in data[slice(*span(build, operand))]:
                    return _confirmed(data, plain_text.splice(data, *span(build, operand), "[]"))
                return _confirmed(data, sequences.remove(build.source, operand, element))
    held = build.strings(call, attribute)
    if holds(data, which, attribute, item, package):
        raise Misfit(
            f"{item!r} reaches {attribute} through a condition or a variable; use `replace`"
        )
    raise Misfit(f"{attribute} does not hold {item!r}{did_you_mean(item, held)}")


def set_attribute(data: bytes, which: Which, attribute: str, value: Value) -> bytes:
    build, call = _find(data, which)
    new = buildifier.value_text(attribute, value)
    if old := call.attributes.get(attribute):
        if ast.dump(old) == ast.dump(ast.parse(new, mode="eval").body):
            return data
        return _confirmed(data, plain_text.splice(data, *span(build, old), new))
    order = buildifier.attribute_order
    earlier = [
        at
        for at, key in enumerate(call.node.keywords, 1)
        if key.arg and order(key.arg) < order(attribute)
    ]
    index = len(call.node.args) + max(earlier, default=0)
    elements: list[Node] = [*call.node.args, *call.node.keywords]
    return _confirmed(
        data, sequences.insert(build.source, call.node, elements, index, f"{attribute} = {new}")
    )


def span(build: BuildFile, node: ast.expr) -> tuple[int, int]:
    return build.source.start(node), build.source.end(node)


def add_rule(data: bytes, rule: str, after: Call | None = None) -> bytes:
    """Add one call, last in the file unless `after` is given. The same call is not added twice."""
    build, new = build_file.parse(data), build_file.parse(rule.encode())
    if len(new.source.statements) != 1 or not new.calls:
        raise Misfit("a new rule must be exactly one call")
    call = new.calls[0]
    peers = (old for old in build.calls if (old.kind, old.name) == (call.kind, call.name))
    if any(ast.dump(old.node) == ast.dump(call.node) for old in peers):
        return data
    if call.name in build.rules:
        line = build.rules[call.name].node.lineno
        raise Misfit(f"line {line} already has a different rule named {call.name!r}")
    offset = plain_text.next_line_start(data, build.source.end(after.node)) if after else len(data)
    gap = (
        "\n"
        if data[:offset].strip() and not plain_text.with_lf(data[:offset]).endswith(b"\n\n")
        else ""
    )
    return _confirmed(data, plain_text.insert_lines(data, offset, f"{gap}{rule.strip()}\n"))


def add_load(data: bytes, file: str, symbol: str, package: str) -> bytes:
    build = build_file.parse(data)
    label = Label.parse(file, package)
    if symbol in build.loads:
        if Label.parse(build.loads[symbol], package) != label:
            raise Misfit(f"{symbol} is already loaded from {build.loads[symbol]}")
        return data
    files = {call: string_of(call.args[0]) or "" for call in build.load_calls}
    for call, loaded in files.items():
        if Label.parse(loaded, package) == label:
            index = 1 + sum((string_of(other) or "") < symbol for other in call.args[1:])
            return _confirmed(
                data, sequences.insert(build.source, call, call.args, index, quoted(symbol))
            )
    statement = f"load({quoted(file)}, {quoted(symbol)})\n"
    earlier = [
        call for call in files if buildifier.load_order(files[call]) <= buildifier.load_order(file)
    ]
    if earlier:
        offset = plain_text.next_line_start(data, build.source.end(earlier[-1]))
        return _confirmed(data, plain_text.insert_lines(data, offset, statement))
    code = [
        s for s in build.source.statements if not (isinstance(s, ast.Expr) and string_of(s.value))
    ]
    offset = _above_comments(data, build.source.start(code[0])) if code else len(data)
    before_load = code and isinstance(code[0], ast.Expr) and code[0].value in files
    return _confirmed(
        data,
        plain_text.insert_lines(data, offset, statement + "\n" * bool(code and not before_load)),
    )


def _above_comments(data: bytes, offset: int) -> int:
    while offset and data[plain_text.line_start(data, offset - 1) :].startswith(b"#"):
        offset = plain_text.line_start(data, offset - 1)
    return offset


def _confirmed(old: bytes, new: bytes) -> bytes:
    """Parse the result, and see that one statement at most was changed or added."""
    before, after = (
        [
            source.data[source.start(statement) : source.end(statement)]
            for statement in source.statements
        ]
        for source in (build_file.parse(old).source, build_file.parse(new).source)
    )
    if len(after) - len(before) not in (0, 1) or len(set(after) - set(before)) > 1:
        raise Misfit("the edit would have changed more than one statement")
    return new
