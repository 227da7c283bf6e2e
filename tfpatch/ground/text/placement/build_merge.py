"""Three-way merge of BUILD files, rule by rule. Rules end alike, so only names tell them apart."""

import ast
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax
from tfpatch.ground.text.diff.linediff import Block, differences
from tfpatch.ground.text.placement.carry import carry
from tfpatch.ground.text.starlark import build_edits, build_file, rule_changes
from tfpatch.ground.text.starlark.build_file import Call
from tfpatch.ground.text.syntax import string_of

_END = ("end",)
_LEAST_LIKENESS = 0.6  # of a statement that may have been renamed

Key = tuple[Hashable, ...]


class AbsentRule(NamedTuple):
    """A rule that the patch edits, and that is not in this file."""

    before: Call
    after: Call
    edits: list[Block]


@dataclass
class Merged:
    """Edits are known by their lines in the old file."""

    data: bytes = b""
    made: list[Block] = field(default_factory=list)
    upstream: list[Block] = field(default_factory=list)
    absent: list[AbsentRule] = field(default_factory=list)
    missing: list[Call] = field(default_factory=list)  # rules to remove that are not in this file


def _key(statement: ast.stmt) -> Key:
    match statement:
        case ast.Expr(ast.Call(ast.Name("load"), [file, *_])):
            return "load", string_of(file)
        case ast.Expr(ast.Call(function, _, keywords)):
            name = next(
                (string_of(keyword.value) for keyword in keywords if keyword.arg == "name"), None
            )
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
        end = plain_text.next_line_start(data, source.end(statement))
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
        keys.get(at) or (*key, 0 if counts[key] == 1 else (at, body)): body
        for at, (key, body) in enumerate(segments)
    }


def _likeness(first: bytes, second: bytes) -> float:
    ours, theirs = (set(body.split()) for body in (first, second))
    return len(ours & theirs) / len(ours | theirs)


def _meaning(segment: bytes) -> list[str]:
    return [ast.dump(statement) for statement in syntax.parse(segment).statements]


def _call(segment: bytes) -> Call | None:
    return next(iter(build_file.parse(segment).calls), None)


def merge_build(old: bytes, new: bytes, current: bytes, package: str) -> Merged:
    """Make in `current` the change from `old` to `new`. All three have LF line ends."""
    return _Merger(old, new, current, package).merge()


class _Merger:
    def __init__(self, old: bytes, new: bytes, current: bytes, package: str) -> None:
        self._package = package
        self._rules = build_file.parse(current).rules
        self._before = _keyed(_segments(old), {})
        self._after = _keyed(_segments(new), self._before)
        self._current = _keyed(_segments(current), self._before)
        self._bodies = dict(self._current)
        self._order = list(self._current)
        self._merged = Merged()
        self._old_lines: dict[Key, range] = {}
        line = 0
        for key, body in self._before.items():
            self._old_lines[key] = range(line, line + body.count(b"\n"))
            line = self._old_lines[key].stop

    def merge(self) -> Merged:
        for key in self._before:
            if key not in self._after:
                self._remove(key)
        previous: Key | None = None
        old_line = 0
        for key, body in self._after.items():
            if key in self._before:
                old_line = self._old_lines[key].stop
                if body != self._before[key]:
                    self._edit(key)
            else:
                is_made = self._add(key, previous)
                self._record(Block(old_line, old_line, 0, 0), is_made)
            if key in self._bodies and key[:-1] != _END:
                previous = key
        bodies = [self._bodies[key] for key in self._order if self._bodies[key]]
        whole_lines = [body.removesuffix(b"\n") + b"\n" for body in bodies[:-1]]
        self._merged.data = b"".join(whole_lines + bodies[-1:])
        return self._merged

    def _record(self, edit: Block, is_made: bool) -> None:
        if is_made:
            self._merged.made.append(edit)
        else:
            self._merged.upstream.append(edit)

    def _remove(self, key: Key) -> None:
        body = self._before[key]
        lines = self._old_lines[key]
        self._record(Block(lines.start, lines.stop, 0, 0), is_made=key in self._current)
        if key in self._current:
            if _meaning(self._current[key]) != _meaning(body):
                raise Misfit(f"{_title(key)}, which the patch removes, has changed")
            self._bodies[key] = b""
            return
        for other, other_body in self._current.items():
            is_new = other not in self._before and other not in self._after
            if is_new and _may_replace(key, body, other, other_body):
                raise Misfit(
                    f"{_title(key)}, which the patch removes, may live on as {_title(other)}"
                )
        if key[0] == "rule" and (call := _call(body)):
            self._merged.missing.append(call)

    def _add(self, key: Key, previous: Key | None) -> bool:
        """Add a statement after `previous`. Returns False if the file has it already."""
        body = self._after[key]
        if key in self._current:
            if _meaning(self._current[key]) != _meaning(body):
                self._bodies[key] = _merged_load(key, b"", body, self._current[key], self._package)
            return self._bodies[key] != self._current[key]
        if any(other[:-1] == key[:-1] and held == body for other, held in self._current.items()):
            return False
        self._bodies[key] = body
        self._order.insert(self._order.index(previous) + 1 if previous else 0, key)
        return True

    def _edit(self, key: Key) -> None:
        old, new = self._before[key], self._after[key]
        old_lines, new_lines = plain_text.lines(old), plain_text.lines(new)
        edits = differences(old_lines, new_lines)
        first_line = self._old_lines[key].start
        if key not in self._current:
            if old.split() == new.split():
                return  # only the gap above it changed, as when a neighbour is added
            before, after = _call(old), _call(new)
            if key[0] != "rule" or not before or not after:
                raise Misfit(f"{_title(key)}, which the patch edits, is gone")
            edits = [edit.shifted(first_line) for edit in edits]
            self._merged.absent.append(AbsentRule(before, after, edits))
            return

        current = self._current[key]
        before, after, now = _call(old), _call(new), _call(current)
        if before and after and now and (change := rule_changes.between(before, after)):
            rule_changes.require_no_survivor(change, before, now, self._package, self._rules)
        self._bodies[key] = _merged(key, old, new, current, self._package)
        held = Counter(plain_text.lines(current))
        result = Counter(plain_text.lines(self._bodies[key]))
        for edit in edits:
            added = new_lines[edit.new_start : edit.new_end]
            changed = old_lines[edit.start : edit.end] + added
            was_there = all(held[line] == result[line] for line in changed)
            is_upstream = held == result or (was_there and all(held[line] for line in added))
            is_reordered = held == result and self._bodies[key] != current
            self._record(edit.shifted(first_line), is_made=is_reordered or not is_upstream)


def _may_replace(key: Key, body: bytes, other: Key, other_body: bytes) -> bool:
    """Whether a new statement may be an old one in other words, or under another name."""
    if key[1:-1] == other[1:-1]:
        return True
    if key[0] == other[0] == "load":
        return bool(build_file.parse(body).loads.keys() & build_file.parse(other_body).loads.keys())
    return key[0] == other[0] and _likeness(body, other_body) >= _LEAST_LIKENESS


def _title(key: Key) -> str:
    return f"the {key[0]} {key[1]}" if key[:-1] != _END else "the end of the file"


def _merged(key: Key, old: bytes, new: bytes, current: bytes, package: str) -> bytes:
    """One statement that the patch edits: merged by its lines, or else by its attributes."""
    if current in (old, new):
        return new
    by_lines: bytes | None
    try:
        by_lines = carry("", old, new, current).data
        merged_call = _call(by_lines)
    except Misfit:
        by_lines = merged_call = None
    before, after, now = _call(old), _call(new), _call(current)
    change = rule_changes.between(before, after) if before and after else None
    if not (change and before and after and now):
        return _merged_load(key, old, new, current, package) if by_lines is None else by_lines

    # Lines keep comments and places, but can land in the wrong attribute or list an item twice.
    if by_lines and merged_call and rule_changes.between(now, merged_call) == change:
        return by_lines
    for name in change.set:
        if _value(now, name) not in (_value(before, name), _value(after, name)):
            raise Misfit(f"`{name}` of {_title(key)} was changed both by the patch and in the tree")
    if change.is_empty and old.split() != new.split():
        raise Misfit(f"a comment of {_title(key)} was changed by the patch, and has no place now")
    return rule_changes.apply(current, lambda build: build.calls[0], change, package)


def _value(call: Call, attribute: str) -> str:
    return ast.dump(call.attributes[attribute]) if attribute in call.attributes else ""


def _merged_load(key: Key, old: bytes, new: bytes, current: bytes, package: str) -> bytes:
    """Symbols added to a load. Any other statement that comes here is a conflict."""
    had, wanted = (build_file.parse(side).loads for side in (old, new))
    if (
        key[0] != "load"
        or not had.keys() < wanted.keys()
        or build_file.parse(new).load_calls[0].keywords
    ):
        raise Misfit(f"{_title(key)} was changed both by the patch and in the tree")
    for symbol in sorted(wanted.keys() - had.keys()):
        current = build_edits.add_load(current, wanted[symbol], symbol, package)
    return current
