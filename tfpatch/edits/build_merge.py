"""Three-way merge of BUILD files, rule by rule. Rules end alike, so only a name tells which one was meant."""

import ast
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from tfpatch.edits import build_edits, rule_changes, starlark, syntax, text
from tfpatch.edits.merge import Collision, merge
from tfpatch.edits.starlark import Call
from tfpatch.edits.syntax import string_of
from tfpatch.errors import Misfit

_END = ("end",)

Key = tuple[Hashable, ...]


@dataclass(frozen=True)
class Merged:
    data: bytes
    absent: list[tuple[Call, Call]]  # rules that were edited and are not in this file, before and after


def _key(statement: ast.stmt) -> Key:
    match statement:
        case ast.Expr(ast.Call(ast.Name("load"), [file, *_])):
            return "load", string_of(file)
        case ast.Expr(ast.Call(function, _, keywords)):
            name = next((string_of(keyword.value) for keyword in keywords if keyword.arg == "name"), None)
            if name and ast.unparse(function) == "alias":
                return "alias", name  # often what a moved rule leaves behind
            return ("rule", name) if name else ("call", ast.unparse(function))
        case ast.Assign([ast.Name(name)]):
            return "variable", name
    return "other", type(statement).__name__


def _segments(data: bytes) -> list[tuple[Key, bytes]]:
    """Each statement with the comments and blank lines above it."""
    source = syntax.parse(data)
    segments = []
    start = 0
    for statement in source.statements:
        end = text.next_line_start(data, source.end(statement))
        if end > start:
            segments.append((_key(statement), data[start:end]))
        start = end
    return [*segments, (_END, data[start:])]


def _keyed(segments: list[tuple[Key, bytes]], model: dict[Key, bytes]) -> dict[Key, bytes]:
    """Statements with no name of their own take the key of the model's one that they most resemble."""
    counts = Counter(key for key, _ in segments) | Counter(key[:-1] for key in model)
    keys: dict[int, Key] = {}
    pairs = [
        (-_likeness(body, other), at, index, known)
        for at, (key, body) in enumerate(segments)
        if counts[key] > 1
        for index, (known, other) in enumerate(model.items())
        if known[:-1] == key
    ]
    for unlikeness, at, _, known in sorted(pairs):
        if unlikeness < -0.4 and at not in keys and known not in keys.values():
            keys[at] = known
    return {
        keys.get(at) or (*key, 0 if counts[key] == 1 else (at, body)): body for at, (key, body) in enumerate(segments)
    }


def _likeness(first: bytes, second: bytes) -> float:
    ours, theirs = (set(body.split()) for body in (first, second))
    return len(ours & theirs) / len(ours | theirs)


def _meaning(segment: bytes) -> list[str]:
    return [ast.dump(statement) for statement in syntax.parse(segment).statements]


def _call(segment: bytes) -> Call | None:
    return next(iter(starlark.parse(segment).calls), None)


def merge_build(old: bytes, new: bytes, current: bytes, package: str) -> Merged:
    """Make in `current` the change from `old` to `new`. All three have LF line ends."""
    before = _keyed(_segments(old), {})
    after, now = (_keyed(_segments(side), before) for side in (new, current))
    absent = []
    order = list(now)
    for key in before.keys() - after.keys():
        if key in now and _meaning(now[key]) != _meaning(before[key]):
            raise Misfit(f"{_title(key)}, which the patch removes, has changed")
        now[key] = b""
    previous: Key | None = None
    for key, body in after.items():
        if key not in before:
            if key in now and _meaning(now[key]) != _meaning(body):
                now[key] = _merged_load(key, b"", body, now[key], package)
            elif key not in now and not any(other[:-1] == key[:-1] and now[other] == body for other in now):
                now[key] = body
                order.insert(order.index(previous) + 1 if previous else 0, key)
        elif body != before[key] and key in now:
            now[key] = _merged(key, before[key], body, now[key], package)
        elif body != before[key] and _meaning(body) != _meaning(before[key]):
            calls = _call(before[key]), _call(body)
            if key[0] != "rule" or calls[0] is None or calls[1] is None:
                raise Misfit(f"{_title(key)}, which the patch edits, is gone")
            absent.append((calls[0], calls[1]))
        previous = key if key in order and key[:-1] != _END else previous
    bodies = [now[key] for key in order if now[key]]
    return Merged(b"".join([body.removesuffix(b"\n") + b"\n" for body in bodies[:-1]] + bodies[-1:]), absent)


def _title(key: Key) -> str:
    return f"the {key[0]} {key[1]}" if key[:-1] != _END else "the end of the file"


def _merged(key: Key, old: bytes, new: bytes, current: bytes, package: str) -> bytes:
    if current in (old, new):
        return new
    calls = [_call(side) for side in (old, new, current)]
    change = rule_changes.between(calls[0], calls[1]) if calls[0] and calls[1] else None
    by_lines: bytes | None
    try:
        by_lines = merge(old, new, current)
        merged_call = _call(by_lines)
    except (Collision, Misfit):
        by_lines = merged_call = None
    if change and calls[0] and calls[2]:
        # Lines keep comments and places, but can land in the wrong attribute or list an item twice.
        if by_lines and merged_call and rule_changes.between(calls[2], merged_call) == change:
            return by_lines
        for name in change.set:
            values = [ast.dump(call.attributes[name]) if call and name in call.attributes else "" for call in calls]
            if values[2] not in values[:2]:
                raise Misfit(f"`{name}` of {_title(key)} was changed both by the patch and in the tree")
        return rule_changes.apply(current, lambda build: build.calls[0], change, package)
    return by_lines if by_lines is not None else _merged_load(key, old, new, current, package)


def _merged_load(key: Key, old: bytes, new: bytes, current: bytes, package: str) -> bytes:
    """Symbols added to a load. Any other statement that comes here is a conflict."""
    had, wanted = (starlark.parse(side).loads for side in (old, new))
    if key[0] != "load" or had.keys() - wanted.keys() or starlark.parse(new).load_calls[0].keywords:
        raise Misfit(f"{_title(key)} was changed both by the patch and in the tree")
    for symbol in sorted(wanted.keys() - had.keys()):
        current = build_edits.add_load(current, wanted[symbol], symbol, package)
    return current


def rule_at(data: bytes, line: int) -> str | None:
    """The name of the rule that a line lies in."""
    rules = starlark.parse(data).rules.items()
    return next((name for name, call in rules if call.node.lineno < line <= (call.node.end_lineno or 0)), None)
