"""What a BUILD or .bzl file declares, as far as that can be read without running it.

A BuildFile never changes. An edit gives a new one, for which only the edited call is parsed again.
"""

import ast
import bisect
import copy
import functools
from collections.abc import Iterator
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.text import syntax
from tfpatch.ground.text.starlark import grown_lists
from tfpatch.ground.text.starlark.calls import Call, FileIndex, keywords_of
from tfpatch.ground.text.syntax import Source, string_of

__all__ = ["BuildFile", "Call", "Glob", "parse", "repeats"]


class Glob(NamedTuple):
    """The patterns of a `glob(...)`."""

    include: tuple[str, ...]
    exclude: tuple[str, ...]


class BuildFile:
    """A parsed file: its calls, its loads and its variables.

    In a file that `parse` returns, every node has its true line and lies in `source`. In one that
    an edit returns, a call may come from an earlier version: use `line_of` and `source_of` there.
    """

    def __init__(self, data: bytes) -> None:
        source = syntax.parse(data)
        self.data = source.data
        self.calls: list[Call] = []
        self.load_calls: list[ast.Call] = []
        self.loads: dict[str, str] = {}  # each symbol, with the label of its file
        self.variables: dict[str, ast.expr] = {}

        for statement in source.statements:
            match statement:
                case ast.Expr(ast.Call(ast.Name("load"), [_, *_]) as load):
                    self._add_load(load)
                case ast.Expr(ast.Call() as node):
                    self.calls.append(Call(node, source))
                case ast.Assign([ast.Name(name)], value):
                    self.variables[name] = value

        self.named_calls = _by_name(self.calls)  # as `rules`, but in no particular order
        self.unnamed_calls = [call for call in self.calls if not call.name]
        self._rules: dict[str, Call] | None = self.named_calls
        self._calls_by_attribute: dict[str, list[Call]] = {}
        self._source: Source | None = source
        self._starts = [source.start(call.node) for call in self.calls]
        self._placed: dict[Call, Source] = {}  # the answers of `source_of`
        self._file_index: FileIndex | None = None
        # Later versions share this. That is safe, as no edit of a call changes a variable.
        self._strings: dict[tuple[Call, tuple[str, ...]], list[str]] = {}

    def _add_load(self, load: ast.Call) -> None:
        file, *symbols = load.args
        self.load_calls.append(load)
        # A keyword loads a symbol under another name.
        for local_name in (*map(string_of, symbols), *keywords_of(load)):
            self.loads[local_name or ""] = string_of(file) or ""

    # Finding calls

    @property
    def rules(self) -> dict[str, Call]:
        """The calls that have a name, in the file's order. Of two namesakes, the later counts."""
        if self._rules is None:
            self._rules = _by_name(self.calls)
        return self._rules

    def rule(self, name: str) -> Call:
        """Return the call with this name, or raise Misfit."""
        if name not in self.named_calls:
            raise Misfit(f"no rule named {name!r}{did_you_mean(name, self.rules)}")
        return self.named_calls[name]

    def calls_with(self, attribute: str) -> list[Call]:
        """Return the calls that give this attribute."""
        if attribute not in self._calls_by_attribute:
            calls = [call for call in self.calls if attribute in call.attributes]
            self._calls_by_attribute[attribute] = calls
        return self._calls_by_attribute[attribute].copy()

    def calls_that_may_hold(self, name: str) -> set[Call]:
        """Return the calls that may hold a file of the package, without asking each of them."""
        if self._file_index is None:
            self._file_index = FileIndex(self.calls)
        return self._file_index.candidates(name)

    # Positions

    @property
    def source(self) -> Source:
        """The whole file, parsed. For an edited file that means parsing it now."""
        if self._source is None:
            self._source = syntax.parse(self.data)
        return self._source

    def source_of(self, call: Call) -> Source:
        """Return the source that tells where this call's nodes lie in `data`."""
        if call.source.data == self.data:
            return call.source
        if call not in self._placed:
            start = self._starts[self.calls.index(call)]
            self._placed[call] = call.source.placed_in(self.data, node=call.node, offset=start)
        return self._placed[call]

    def line_of(self, call: Call) -> int:
        """Return the line on which a call starts."""
        if call.source.data == self.data:
            return call.node.lineno
        return self.data.count(b"\n", 0, self.source_of(call).start(call.node)) + 1

    # Reading values

    def strings(self, call: Call, *attributes: str) -> list[str]:
        """Return every string that these attributes may hold, under any condition."""
        key = (call, attributes)
        if key not in self._strings:
            items = self.items(call, *attributes)
            self._strings[key] = [item for item in items if isinstance(item, str)]
        return self._strings[key].copy()

    def items(self, call: Call, *attributes: str) -> Iterator[str | Glob]:
        """Yield every string and glob that these attributes may hold, under any condition."""
        for attribute in attributes:
            if attribute in call.attributes:
                yield from self._items(call.attributes[attribute], seen=frozenset())

    def _items(self, node: ast.expr | None, seen: frozenset[str]) -> Iterator[str | Glob]:
        """`seen` holds the variables on the way here, since one may be defined by itself."""
        children: list[ast.expr] = []
        match node:
            case ast.Constant(str(value)):
                yield value
            case ast.Name(name) if name not in seen:
                yield from self._items(self.variables.get(name), seen | {name})
            case ast.Call(ast.Name("glob")):
                yield self._glob(node)
            case ast.Call(ast.Name()):  # select(), if_cuda() and the like pass their lists on
                children = node.args + [keyword.value for keyword in node.keywords]
            case ast.List(elements) | ast.Tuple(elements) | ast.Dict(values=elements):
                children = elements
            case ast.BinOp(left, ast.Add(), right) | ast.IfExp(body=left, orelse=right):
                children = [left, right]

        for child in children:
            string = string_of(child)
            if string is not None:  # as most children are: spare them a generator each
                yield string
            else:
                yield from self._items(child, seen)

    def _glob(self, node: ast.Call) -> Glob:
        arguments = dict(zip(("include", "exclude"), node.args, strict=False))
        arguments |= keywords_of(node)
        return Glob(
            include=tuple(self.certain_strings(arguments.get("include"))),
            exclude=tuple(self.certain_strings(arguments.get("exclude"))),
        )

    def certain_strings(
        self, node: ast.expr | None, seen: frozenset[str] = frozenset()
    ) -> Iterator[str]:
        """Yield the strings that a list holds in every configuration."""
        match node:
            case ast.List(elements):
                yield from filter(None, map(string_of, elements))
            case ast.BinOp(left, ast.Add(), right):
                yield from self.certain_strings(left, seen)
                yield from self.certain_strings(right, seen)
            case ast.Name(name) if name not in seen:
                yield from self.certain_strings(self.variables.get(name), seen | {name})

    def is_computed(self, node: ast.expr | None, seen: frozenset[str] = frozenset()) -> bool:
        """Return whether a function, or a value from another file, has a part in a value."""
        match node:
            case None | ast.Constant():
                return False
            case ast.Name(name) if name in self.variables and name not in seen:
                return self.is_computed(self.variables[name], seen | {name})
            case ast.List(elements):
                return any(self.is_computed(element, seen) for element in elements)
            case ast.BinOp(left, _, right):
                return self.is_computed(left, seen) or self.is_computed(right, seen)
        return True

    # Confirming edits

    def after_edit(self, data: bytes) -> "BuildFile":
        """Parse an edited text, and confirm that one statement at most was changed or added."""
        edited = parse(data)
        before = list(map(self.source.text_of, self.source.statements))
        after = list(map(edited.source.text_of, edited.source.statements))
        added_count = len(after) - len(before)
        if added_count not in (0, 1) or len(set(after) - set(before)) > 1:
            raise Misfit("the edit would have changed more than one statement")
        return edited

    def after_edit_of(self, call: Call, data: bytes) -> "BuildFile":
        """Do as `after_edit` does, for an edit inside one call. Only that call is parsed again."""
        source = self.source_of(call)
        start = source.start(call.node)
        old_end = source.end(call.node)
        new_call = self._call_between(data, start=start, old_end=old_end, replaced=call)

        # Text after the closing parenthesis, such as a comment, could swallow what follows it.
        if new_call is None or new_call.source.text_of(new_call.node) != new_call.source.data:
            return self.after_edit(data)
        index = self.calls.index(call)
        return self._with_call(data, new_call, index=index, start=start, replaced=call)

    def after_insertion(self, data: bytes, *, offset: int) -> "BuildFile":
        """Do as `after_edit` does, for a call that was put at `offset`. Only that one is parsed.

        The offset must be the end of the file, or the start of a line between two statements.
        """
        new_call = self._call_between(data, start=offset, old_end=offset, replaced=None)
        if new_call is None:
            return self.after_edit(data)
        index = bisect.bisect_left(self._starts, offset)
        start = offset + new_call.source.start(new_call.node)
        return self._with_call(data, new_call, index=index, start=start, replaced=None)

    def _call_between(
        self, data: bytes, *, start: int, old_end: int, replaced: Call | None
    ) -> Call | None:
        """Parse the text that `data` has in place of a part of this file.

        Returns None unless that text is exactly one call, and the rest of the file is the same.
        """
        new_end = old_end + len(data) - len(self.data)
        old = memoryview(self.data)
        if new_end < start or not data.startswith(old[:start]) or not data.endswith(old[old_end:]):
            return None
        text = data[start:new_end]

        # A call has a source of its own once it has been edited.
        if replaced and replaced.source.data == self.data[start:old_end]:
            grown = grown_lists.reread(replaced, text)
            if grown:
                return grown
        try:
            source = Source(text)
        except Misfit:
            return None  # parsing the whole file will give the error with its true line

        match source.statements:
            case [ast.Expr(ast.Call(ast.Name("load")))]:
                return None
            case [ast.Expr(ast.Call() as node)]:
                return Call(node, source)
        return None

    def _with_call(
        self, data: bytes, call: Call, *, index: int, start: int, replaced: Call | None
    ) -> "BuildFile":
        """Return a version of this file that has a call at `index`, and shares all the others."""
        first_later = index
        if replaced:
            first_later += 1
        growth = len(data) - len(self.data)
        later_starts = [later + growth for later in self._starts[first_later:]]

        edited = copy.copy(self)
        edited.data = data
        edited.calls = [*self.calls[:index], call, *self.calls[first_later:]]
        edited._starts = [*self._starts[:index], start, *later_starts]
        edited._source = None
        edited._rules = None
        edited._placed = {}
        if self._file_index is not None:
            edited._file_index = self._file_index.updated(added=call, removed=replaced)

        edited._calls_by_attribute = {}
        for attribute, calls in self._calls_by_attribute.items():
            if attribute not in call.attributes and replaced not in calls:
                edited._calls_by_attribute[attribute] = calls

        # Most edits add a name that is free, or keep the name of the call that they replace.
        if call.name and self.named_calls.get(call.name) is replaced:
            edited.named_calls = self.named_calls | {call.name: call}
        else:
            edited.named_calls = _by_name(edited.calls)
            edited.unnamed_calls = [other for other in edited.calls if not other.name]
        return edited


def _by_name(calls: list[Call]) -> dict[str, Call]:
    return {call.name: call for call in calls if call.name}


@functools.lru_cache(maxsize=64)
def parse(data: bytes) -> BuildFile:
    """Parse a whole file, or raise Misfit. The result is shared, so callers must not change it."""
    return BuildFile(data)


def repeats(data: bytes) -> dict[tuple[str, ...], int]:
    """Return each rule, attribute or dep that Bazel would refuse as given twice, with its line.

    The keys are (rule,), (rule, attribute) and (rule, "deps", dep). A file that does not parse
    has the single key ("syntax",).
    """
    try:
        build = parse(data)
    except Misfit:
        return {("syntax",): 0}

    seen = set()
    repeated = {}
    for call in build.calls:
        if not call.name:
            continue
        keys: list[tuple[str, ...]] = [(call.name,)]
        for keyword in call.node.keywords:
            keys.append((call.name, keyword.arg or ""))
        for dep in build.certain_strings(call.attributes.get("deps")):
            keys.append((call.name, "deps", dep))

        for key in keys:
            if key in seen:
                repeated[key] = call.node.lineno
            seen.add(key)
    return repeated
