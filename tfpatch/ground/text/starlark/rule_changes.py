"""The difference between two versions of a rule, as edits of its attributes.

A line diff of a BUILD file fits only one release. Such edits fit the rule wherever it now stands.
"""

import ast
import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.diff import leftovers
from tfpatch.ground.text.starlark import build_file
from tfpatch.ground.text.starlark.build_file import BuildFile, Call
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.ground.text.starlark.rule_editor import RuleEditor
from tfpatch.ground.text.syntax import string_of, strings_in

# A rule's name, or a search for a call that has none.
Which = str | Callable[[BuildFile], Call]


@dataclass
class RuleChange:
    """Items to remove from lists, items to add to lists, and values to set, each by attribute."""

    remove: dict[str, list[str]] = field(default_factory=dict)
    add: dict[str, list[str]] = field(default_factory=dict)
    set: dict[str, Value] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        """Whether it changes nothing, as when only comments or layout differ."""
        return not (self.remove or self.add or self.set)

    def mapped(self, translate: Callable[[str, str], str]) -> "RuleChange":
        """Return the change with each list item respelt by `translate(attribute, item)`."""

        def translated(lists: Mapping[str, list[str]]) -> dict[str, list[str]]:
            result = {}
            for attribute, items in lists.items():
                result[attribute] = [translate(attribute, item) for item in items]
            return result

        return RuleChange(remove=translated(self.remove), add=translated(self.add), set=self.set)


class _SplitValue(NamedTuple):
    """An attribute's value, split into what list edits can change and what they cannot."""

    strings: list[str]  # those of the plain lists in a sum
    rest: list[str]  # a dump of each other node


def _split(node: ast.expr | None) -> _SplitValue:
    match node:
        case None:
            return _SplitValue(strings=[], rest=[])
        case ast.BinOp(left, ast.Add(), right):
            first = _split(left)
            second = _split(right)
            return _SplitValue(first.strings + second.strings, first.rest + second.rest)
        case ast.List(elements):
            value = _SplitValue(strings=[], rest=[])
            for element in elements:
                string = string_of(element)
                if string is None:
                    value.rest.append(ast.dump(element))
                else:
                    value.strings.append(string)
            return value
        case _:
            return _SplitValue(strings=[], rest=[ast.dump(node)])


def between(old: Call, new: Call) -> RuleChange | None:
    """Return the edits that turn one version of a rule into another.

    Returns None where attribute edits cannot say it, as for a change inside a `select`.
    """
    if old.kind != new.kind or _positional_arguments(old) != _positional_arguments(new):
        return None

    change = RuleChange()
    for attribute in old.attributes | new.attributes:
        new_node = new.attributes.get(attribute)
        before = _split(old.attributes.get(attribute))
        after = _split(new_node)

        if before.rest != after.rest:
            if not isinstance(new_node, ast.Constant) or not isinstance(new_node.value, str | int):
                return None
            change.set[attribute] = new_node.value
            continue

        removed = _without(before.strings, after.strings)
        added = _without(after.strings, before.strings)
        if removed:
            change.remove[attribute] = removed
        if added:
            change.add[attribute] = added
        if not removed and not added and before.strings != after.strings:
            return None  # the same items in a new order
    return change


def _positional_arguments(call: Call) -> list[str]:
    return list(map(ast.dump, call.node.args))


def _without(items: Iterable[str], unwanted: list[str]) -> list[str]:
    return [item for item in items if item not in unwanted]


def require_no_survivor(
    change: RuleChange, old: Call, current: Call, package: str, rules: Mapping[str, Call]
) -> None:
    """Raise Misfit if an item to remove is missing, but may only have been respelt or passed down.

    `old` is the rule that the change was made for, and `current` the one that it is to go into.
    `rules` are those of the current package: a rule that is split hands its items to new deps.
    """
    gained = _gained_items(change, old, current)
    for attribute, items in change.remove.items():
        held = {Label.parse(item, package) for item in _strings_of(current, attribute)}
        for item in items:
            if Label.parse(item, package) in held:
                continue
            for other in gained:
                if _may_stand_for(other, item=item, package=package, rules=rules):
                    subject = f"{item!r}, which the patch removes from the rule {old.name},"
                    raise Misfit(f"{subject} may live on as {other!r}")


def _gained_items(change: RuleChange, old: Call, current: Call) -> list[str]:
    """Return the strings of the current rule that neither the old rule nor the change has."""
    gained = []
    for attribute in current.attributes:
        if attribute != "name":
            known = _strings_of(old, attribute) + change.add.get(attribute, [])
            gained += _without(_strings_of(current, attribute), known)
    return gained


def _strings_of(call: Call, attribute: str) -> list[str]:
    if attribute not in call.attributes:
        return []
    return strings_in(call.attributes[attribute])


def _may_stand_for(other: str, *, item: str, package: str, rules: Mapping[str, Call]) -> bool:
    """Return whether `other` looks like the item, or is a rule of this package that lists it."""
    if leftovers.survivor([_short_name(item)], [], [_short_name(other)]):
        return True
    label = Label.parse(other, package)
    if label.repository or label.package != package or label.name not in rules:
        return False
    return _short_name(item) in map(_short_name, strings_in(rules[label.name].node))


def _short_name(item: str) -> bytes:
    """Return what a label or a file keeps when it moves: its last part, with no suffix."""
    last_part = posixpath.basename(Label.parse(item).name)
    stem, _ = posixpath.splitext(last_part)
    return stem.encode()


def apply(data: bytes, which: Which, change: RuleChange, package: str) -> bytes:
    """Make a change to one rule of a file. An item to remove that has gone is no obstacle."""
    if change.is_empty:
        return data
    build = build_file.parse(data)
    if isinstance(which, str):
        call = build.rule(which)
    else:
        call = which(build)

    editor = RuleEditor(build, call, package)
    for attribute, items in change.remove.items():
        for item in items:
            if editor.holds(attribute, item):
                editor.remove_item(attribute, item)
    for attribute, items in change.add.items():
        editor.add_items(attribute, items)
    for attribute, value in change.set.items():
        editor.set_attribute(attribute, value)
    return editor.build.data
