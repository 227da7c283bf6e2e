"""The difference between two versions of a rule, as edits of its attributes."""

import ast
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.diff import leftovers
from tfpatch.ground.text.starlark import build_edits
from tfpatch.ground.text.starlark.build_edits import Which
from tfpatch.ground.text.starlark.build_file import Call
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.ground.text.syntax import string_of, strings_in


@dataclass
class RuleChange:
    remove: dict[str, list[str]] = field(default_factory=dict)
    add: dict[str, list[str]] = field(default_factory=dict)
    set: dict[str, Value] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        """True where only comments or layout differ."""
        return not (self.remove or self.add or self.set)

    def mapped(self, translate: Callable[[str, str], str]) -> "RuleChange":
        remove, add = (
            {key: [translate(key, item) for item in items] for key, items in side.items()}
            for side in (self.remove, self.add)
        )
        return RuleChange(remove, add, self.set)


def _parts(node: ast.expr | None) -> tuple[list[str], list[str]]:
    """The strings of a sum's plain lists, and all else in it."""
    if node is None:
        return [], []
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        left, right = _parts(node.left), _parts(node.right)
        return left[0] + right[0], left[1] + right[1]
    elements = node.elts if isinstance(node, ast.List) else []
    others = (
        [element for element in elements if string_of(element) is None]
        if isinstance(node, ast.List)
        else [node]
    )
    return [value for value in map(string_of, elements) if value is not None], [
        ast.dump(other) for other in others
    ]


def between(old: Call, new: Call) -> RuleChange | None:
    """None where attribute edits cannot say it, as for a change inside a `select`."""
    if old.kind != new.kind or list(map(ast.dump, old.node.args)) != list(
        map(ast.dump, new.node.args)
    ):
        return None
    change = RuleChange()
    for key in {**old.attributes, **new.attributes}:
        before, after = old.attributes.get(key), new.attributes.get(key)
        (old_items, old_rest), (new_items, new_rest) = _parts(before), _parts(after)
        if old_rest == new_rest:
            for side, items, others in (
                (change.remove, old_items, new_items),
                (change.add, new_items, old_items),
            ):
                if different := [item for item in items if item not in others]:
                    side[key] = different
            if old_items != new_items and key not in (*change.add, *change.remove):
                return None  # a new order
        elif isinstance(after, ast.Constant) and isinstance(after.value, str | int):
            change.set[key] = after.value
        else:
            return None
    return change


def require_no_survivor(
    change: RuleChange,
    old: Call,
    current: Call,
    package: str,
    rules: Mapping[str, Call],
) -> None:
    """Refuse where an item to remove is missing, but may only have been respelt or passed down.

    `rules` are those of the current package. A rule that is split hands its items to new deps.
    """
    gained = []
    for key, value in current.attributes.items():
        known = strings_in(old.attributes[key]) if key in old.attributes else []
        known += change.add.get(key, [])
        gained += [item for item in strings_in(value) if item not in known and key != "name"]
    for key, items in change.remove.items():
        listed = strings_in(current.attributes[key]) if key in current.attributes else []
        held = {Label.parse(item, package) for item in listed}
        for item in items:
            if Label.parse(item, package) in held:
                continue
            for other in gained:
                if _may_stand_for(other, item, package, rules):
                    subject = f"{item!r}, which the patch removes from the rule {old.name},"
                    raise Misfit(f"{subject} may live on as {other!r}")


def _may_stand_for(other: str, item: str, package: str, rules: Mapping[str, Call]) -> bool:
    if leftovers.survivor([_short_name(item)], [], [_short_name(other)]):
        return True
    label = Label.parse(other, package)
    if (label.repository, label.package) != ("", package) or label.name not in rules:
        return False
    return _short_name(item) in map(_short_name, strings_in(rules[label.name].node))


def _short_name(item: str) -> bytes:
    """What a label or a file keeps when it moves: its last part, with no suffix."""
    return posixpath.splitext(posixpath.basename(Label.parse(item).name))[0].encode()


def apply(data: bytes, which: Which, change: RuleChange, package: str) -> bytes:
    """An item to remove that has gone already is no obstacle."""
    for key, items in change.remove.items():
        for item in items:
            if build_edits.holds(data, which, key, item, package):
                data = build_edits.remove_item(data, which, key, item, package)
    for key, items in change.add.items():
        data = build_edits.add_items(data, which, key, items, package)
    for key, value in change.set.items():
        data = build_edits.set_attribute(data, which, key, value)
    return data
