"""Edits the attributes of one rule. Every byte outside that rule is left alone."""

import ast
from collections.abc import Iterable, Sequence

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark import buildifier, sequences
from tfpatch.ground.text.starlark.build_file import BuildFile, Call
from tfpatch.ground.text.starlark.buildifier import Value, quoted
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.ground.text.syntax import Node, Source, string_of


class OnlyConditional(Misfit):
    """An item to add is there already, but not in every configuration."""


class RuleEditor:
    """Edits one call of a file in `package`. After each edit, `build` is the file as it is now."""

    def __init__(self, build: BuildFile, call: Call, package: str) -> None:
        self.build = build
        self._index = build.calls.index(call)
        self._package = package

    @property
    def call(self) -> Call:
        """The call as it is now."""
        return self.build.calls[self._index]

    def holds(self, attribute: str, item: str) -> bool:
        """Return whether the attribute has the item, in any spelling and under any condition."""
        return self._is_among(attribute, item, self.build.strings(self.call, attribute))

    def add_items(self, attribute: str, items: Iterable[str]) -> None:
        """Add the items that a list lacks: in sorted places if it is unordered, else at its end."""
        if buildifier.is_unordered(attribute):
            for item in items:
                self._add_unordered(attribute, item)
        else:
            self._append_run(attribute, list(items))

    def remove_item(self, attribute: str, item: str) -> None:
        """Remove an item that the attribute lists directly, or raise Misfit."""
        for operand in _direct_lists(self.call.attributes.get(attribute)):
            for element in operand.elts:
                if self._is_among(attribute, item, [string_of(element) or ""]):
                    self._confirm(_without_element(self._source, operand, element))
                    return

        if self.holds(attribute, item):
            raise Misfit(
                f"{item!r} reaches {attribute} through a condition or a variable; use `replace`"
            )
        held = self.build.strings(self.call, attribute)
        raise Misfit(f"{attribute} does not hold {item!r}{did_you_mean(item, held)}")

    def set_attribute(self, attribute: str, value: Value) -> None:
        """Give an attribute this value. A new attribute goes where buildifier would put it."""
        text = buildifier.value_text(attribute, value)
        old_value = self.call.attributes.get(attribute)
        if old_value is None:
            self._insert_attribute(attribute, text)
        elif ast.dump(old_value) != ast.dump(ast.parse(text, mode="eval").body):
            self._confirm(_replaced(self._source, old_value, text))

    @property
    def _source(self) -> Source:
        return self.build.source_of(self.call)

    def _confirm(self, data: bytes) -> None:
        self.build = self.build.after_edit_of(self.call, data)

    def _is_among(self, attribute: str, item: str, others: Iterable[str]) -> bool:
        """In an unordered list items are labels, so that `:a` and `//package:a` are the same."""
        if not buildifier.is_unordered(attribute):
            return item in others
        label = Label.parse(item, self._package)
        # Every spelling has the name in it, which spares reading most of a long list as labels.
        similar = [other for other in others if label.name in other]
        return any(Label.parse(other, self._package) == label for other in similar)

    def _add_unordered(self, attribute: str, item: str) -> None:
        value = self.call.attributes.get(attribute)
        if value is None:
            self.set_attribute(attribute, [item])
            return

        # A bare string is no list at all, which `extended` reports.
        if string_of(value) is None and self.holds(attribute, item):
            if self._is_among(attribute, item, self.build.certain_strings(value)):
                return
            raise OnlyConditional(
                f"{attribute} has {item!r} under a condition, and Bazel refuses a label twice"
            )
        short_item = buildifier.shortened(item)
        self._confirm(extended(self._source, value, attribute=attribute, item=short_item))

    def _append_run(self, attribute: str, items: list[str]) -> None:
        """Flags such as `-include x.h` only make sense together, and in order."""
        held = list(self.build.certain_strings(self.call.attributes.get(attribute)))
        if _has_run(held, items):
            return
        if attribute not in self.call.attributes:
            self.set_attribute(attribute, items)
            return
        for item in items:
            value = self.call.attributes[attribute]
            self._confirm(extended(self._source, value, attribute=attribute, item=item))

    def _insert_attribute(self, attribute: str, value_text: str) -> None:
        node = self.call.node
        order = buildifier.attribute_order(attribute)

        # The rule may be out of order. Go after the last attribute that belongs before this one.
        keywords_before = 0
        for count, keyword in enumerate(node.keywords, start=1):
            if keyword.arg and buildifier.attribute_order(keyword.arg) < order:
                keywords_before = count

        arguments: list[Node] = [*node.args, *node.keywords]
        data = sequences.insert(
            self._source,
            outer=node,
            elements=arguments,
            index=len(node.args) + keywords_before,
            text=f"{attribute} = {value_text}",
        )
        self._confirm(data)


def extended(source: Source, value: ast.expr, *, attribute: str, item: str) -> bytes:
    """Return the source with one more item in a value, which may be a list or a sum of lists."""
    lists = _direct_lists(value)
    if not lists:
        return _with_new_list(source, value, attribute=attribute, item=item)

    if buildifier.is_unordered(attribute):
        target = lists[0]
        index = sequences.sorted_index(target, item)
    else:
        target = lists[-1]
        index = len(target.elts)

    if b"\n" not in source.text_of(target):
        # buildifier gives each item a line once there are two, so a one-line list is written anew.
        strings = [string for string in map(string_of, target.elts) if string is not None]
        if len(strings) == len(target.elts):
            indent = sequences.indent_at(source.data, source.start(target))
            text = buildifier.value_text(attribute, [*strings, item], indent)
            return _replaced(source, target, text)
    return sequences.insert(
        source, outer=target, elements=target.elts, index=index, text=quoted(item)
    )


def _direct_lists(node: ast.expr | None) -> list[ast.List]:
    """Return the lists that a sum holds directly: never a `select` branch or a shared variable."""
    match node:
        case ast.List():
            return [node]
        case ast.BinOp(left, ast.Add(), right):
            return _direct_lists(left) + _direct_lists(right)
    return []


def _with_new_list(source: Source, value: ast.expr, *, attribute: str, item: str) -> bytes:
    """Add `+ [item]` to a value that has no list of its own."""
    new_list = f"[{quoted(item)}]"
    if isinstance(value, ast.Constant) and value.value is None:
        return _replaced(source, value, new_list)
    if isinstance(value, ast.Constant | ast.Dict | ast.Tuple):
        raise Misfit(f"{attribute} is not a list")

    old_text = source.text_of(value)
    if isinstance(value, ast.IfExp | ast.BoolOp):  # these bind more loosely than +
        old_text = b"(" + old_text + b")"
    before = source.data[: source.start(value)]
    after = source.data[source.end(value) :]
    return before + old_text + f" + {new_list}".encode() + after


def _without_element(source: Source, outer: ast.List, element: ast.expr) -> bytes:
    if len(outer.elts) == 1 and b"#" not in source.text_of(outer):
        return _replaced(source, outer, "[]")
    return sequences.remove(source, outer=outer, element=element)


def _replaced(source: Source, node: ast.expr, text: str) -> bytes:
    return plain_text.splice(source.data, source.start(node), source.end(node), text)


def _has_run(items: Sequence[str], run: Sequence[str]) -> bool:
    starts = range(len(items) + 1)
    return any(items[start : start + len(run)] == run for start in starts)
