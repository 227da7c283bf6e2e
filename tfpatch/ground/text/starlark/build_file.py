"""What a BUILD or .bzl file declares, as far as that can be read without running it."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.text import syntax
from tfpatch.ground.text.syntax import string_of


class Glob(NamedTuple):
    include: tuple[str, ...]
    exclude: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Call:
    """A top-level call: a rule, a macro or `package`."""

    kind: str
    node: ast.Call
    attributes: dict[str, ast.expr]

    @property
    def name(self) -> str | None:
        return self.string("name")

    def string(self, attribute: str) -> str | None:
        return string_of(self.attributes.get(attribute))


class BuildFile:
    def __init__(self, data: bytes) -> None:
        self.source = syntax.parse(data)
        self.calls: list[Call] = []
        self.load_calls: list[ast.Call] = []
        self.loads: dict[str, str] = {}  # each symbol, with the label of its file
        self.variables: dict[str, ast.expr] = {}

        for statement in self.source.statements:
            match statement:
                case ast.Expr(ast.Call(ast.Name("load"), [label, *symbols]) as call):
                    self.load_calls.append(call)
                    for local in [
                        *map(string_of, symbols),
                        *(keyword.arg for keyword in call.keywords),
                    ]:
                        self.loads[local or ""] = string_of(label) or ""
                case ast.Expr(ast.Call() as call):
                    attributes = {
                        keyword.arg: keyword.value for keyword in call.keywords if keyword.arg
                    }
                    self.calls.append(
                        Call(
                            getattr(call.func, "id", None) or ast.unparse(call.func),
                            call,
                            attributes,
                        )
                    )
                case ast.Assign([ast.Name(name)], value):
                    self.variables[name] = value

        self.rules = {call.name: call for call in self.calls if call.name}

    def rule(self, name: str) -> Call:
        if name not in self.rules:
            raise Misfit(f"no rule named {name!r}{did_you_mean(name, self.rules)}")
        return self.rules[name]

    def calls_that_may_hold(self, name: str) -> set[Call]:
        """Asking each of a thousand rules is slow. This leaves out those that list only other files, by name."""
        listed, computed = self._listings
        return computed | listed.get(name, set())

    @functools.cached_property
    def _listings(self) -> tuple[dict[str, set[Call]], set[Call]]:
        listed: dict[str, set[Call]] = {}
        computed = set()
        for call in self.calls:
            if call.name is None or "prefix" in call.attributes:
                computed.add(call)
            for key, value in call.attributes.items():
                if key.endswith(("srcs", "src", "hdrs", "data", "main")):
                    for item in map(
                        string_of, value.elts if isinstance(value, ast.List) else [value]
                    ):
                        (
                            computed
                            if item is None
                            else listed.setdefault(item.removeprefix(":"), set())
                        ).add(call)
        return listed, computed

    def strings(self, call: Call, *attributes: str) -> list[str]:
        """Every string that these attributes may hold, under any condition."""
        return [item for item in self.items(call, *attributes) if isinstance(item, str)]

    def items(self, call: Call, *attributes: str) -> Iterator[str | Glob]:
        for attribute in attributes:
            yield from self._items(call.attributes.get(attribute), frozenset())

    def certain_strings(
        self, node: ast.expr | None, seen: frozenset[str] = frozenset()
    ) -> Iterator[str]:
        """The strings that a list holds in every configuration."""
        match node:
            case ast.List(elements):
                yield from filter(None, map(string_of, elements))
            case ast.BinOp(left, ast.Add(), right):
                yield from self.certain_strings(left, seen)
                yield from self.certain_strings(right, seen)
            case ast.Name(name) if name not in seen:
                yield from self.certain_strings(self.variables.get(name), seen | {name})

    def is_computed(self, node: ast.expr | None, seen: frozenset[str] = frozenset()) -> bool:
        """Whether a function, or a value from another file, has a part in it."""
        if isinstance(node, ast.Name) and node.id in self.variables and node.id not in seen:
            return self.is_computed(self.variables[node.id], seen | {node.id})
        if isinstance(node, ast.List | ast.BinOp):
            parts = node.elts if isinstance(node, ast.List) else [node.left, node.right]
            return any(self.is_computed(part, seen) for part in parts)
        return node is not None and not isinstance(node, ast.Constant)

    def _items(self, node: ast.expr | None, seen: frozenset[str]) -> Iterator[str | Glob]:
        children: list[ast.expr] = []
        match node:
            case ast.Constant(str(value)):
                yield value
            case ast.Name(name) if name not in seen:
                yield from self._items(self.variables.get(name), seen | {name})
            case ast.Call(ast.Name("glob"), arguments, keywords):
                given = dict(zip(("include", "exclude"), arguments, strict=False))
                given |= {keyword.arg: keyword.value for keyword in keywords if keyword.arg}
                include, exclude = (
                    self.certain_strings(given.get(key)) for key in ("include", "exclude")
                )
                yield Glob(tuple(include), tuple(exclude))
            case ast.Call(ast.Name(), arguments, keywords):
                children = [*arguments, *(keyword.value for keyword in keywords)]
            case ast.List(elements) | ast.Tuple(elements) | ast.Dict(values=elements):
                children = elements
            case ast.BinOp(left, ast.Add(), right) | ast.IfExp(body=left, orelse=right):
                children = [left, right]
        for child in children:
            yield from self._items(child, seen)


@functools.lru_cache(maxsize=64)
def parse(data: bytes) -> BuildFile:
    return BuildFile(data)


def repeats(data: bytes) -> dict[tuple[str, ...], int]:
    """Each rule, attribute or dep that Bazel would refuse as given twice, with its line."""
    try:
        build = parse(data)
    except Misfit:
        return {("syntax",): 0}
    seen: set[tuple[str, ...]] = set()
    found = {}
    for call in filter(lambda call: call.name, build.calls):
        name = call.name or ""
        keys: list[tuple[str, ...]] = [
            (name,),
            *((name, keyword.arg or "") for keyword in call.node.keywords),
        ]
        for key in keys + [
            (name, "deps", dep) for dep in build.certain_strings(call.attributes.get("deps"))
        ]:
            if key in seen:
                found[key] = call.node.lineno
            seen.add(key)
    return found
