"""Whether graphs saved with an op's old definition still load, by TensorFlow's own rules.

Only a certain break is reported: where releases differ, or a value cannot be read, nothing is.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from tfpatch.model.layout import attr_defaults, specs
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.model.layout.specs import Argument, Attribute

Attributes = Mapping[str, Attribute]

_REAL_TYPES = {*specs.INTEGERS, *specs.FLOATS}
_TYPES_IN_CLASS = {
    "realnumbertype": _REAL_TYPES,
    "quantizedtype": {*specs.QUANTIZED},
    "numbertype": {*_REAL_TYPES, *specs.QUANTIZED, *specs.COMPLEX},
}
_NUMBERS_IN_SOME_RELEASES = {"qint16", "quint16"}
_LONGEST_LIST = 1000  # of arguments, whatever length a default asks for


def breaks(old: OpDefinition, new: OpDefinition) -> Iterator[str]:
    """Say each way in which the new definition breaks old graphs. A bad spec raises Misfit."""
    old_attributes = _attributes(old)
    new_attributes = _attributes(new)
    for name, old_attribute in old_attributes.items():
        if name not in new_attributes:
            yield f"the attribute {name} is gone"
            continue
        narrowing = _narrowing(old_attribute, new_attributes[name], old_op=old, new_op=new)
        if narrowing:
            yield f"the attribute {name} {narrowing}"

    added = {name: attr for name, attr in new_attributes.items() if name not in old_attributes}
    required = [name for name, attr in added.items() if attr.default is None]
    for name in required:
        yield f"the new attribute {name} has no default"
    # The arguments of an old graph can be worked out only where each new attribute has a default.
    if not required:
        yield from _signature_changes("input", old.inputs, new.inputs, added)
        yield from _signature_changes("output", old.outputs, new.outputs, added)


def _attributes(op: OpDefinition) -> Attributes:
    return {attr.name: attr for attr in map(specs.attribute, op.attrs)}


# Attributes.


def _narrowing(
    old: Attribute, new: Attribute, *, old_op: OpDefinition, new_op: OpDefinition
) -> str | None:
    """Say the first way in which an attribute takes less, or means something else, than it did."""
    if old.kind != new.kind or old.is_list != new.is_list:
        return "is of another kind"

    if _is_restricted(new):
        if not _is_restricted(old):
            return f"took any {old.kind}, and now takes only {', '.join(new.choices)}"
        lost = _lost_choices(old, new)
        if lost:
            return f"no longer takes {', '.join(sorted(lost))}"

    old_minimum = _minimum(old, old_op)
    new_minimum = _minimum(new, new_op)
    if new_minimum is not None and (old_minimum is None or new_minimum > old_minimum):
        return f"must now be at least {new_minimum}"

    if old.default is None:
        return None
    if new.default is None:
        return "has lost its default"
    if _defaults_differ(old, old.default, new.default):
        return f"has the default {new.default.strip()}, and had {old.default.strip()}"
    return None


def _is_restricted(attr: Attribute) -> bool:
    return bool(attr.choices) and "type" not in attr.choices


def _lost_choices(old: Attribute, new: Attribute) -> set[str]:
    """Return the values that the old attribute took in every release, and the new takes in none."""
    lost: set[str] = set()
    for choice in old.choices:
        lost |= _values_of(choice)
        if choice == "numbertype":
            lost -= _NUMBERS_IN_SOME_RELEASES.difference(old.choices)
    for choice in new.choices:
        lost -= _values_of(choice)
        if choice in _TYPES_IN_CLASS:  # newer releases may count newer types among them
            lost.intersection_update(specs.DTYPES)
    return lost


def _values_of(choice: str) -> set[str]:
    """Return the types of a class, or else the one type or string that a choice names."""
    if choice in _TYPES_IN_CLASS:
        return _TYPES_IN_CLASS[choice]
    return {choice.strip("'\"")}


def _minimum(attr: Attribute, op: OpDefinition) -> int | None:
    """Return an attribute's minimum. By default, that is 1 where it gives an argument's length."""
    if attr.minimum is not None:
        return attr.minimum
    for argument in map(specs.argument, (*op.inputs, *op.outputs)):
        is_list_of_types = attr.is_list and argument.type == attr.name
        if is_list_of_types or argument.count == attr.name:
            return 1
    return None


def _defaults_differ(attr: Attribute, old_default: str, new_default: str) -> bool:
    """Whether two defaults are certainly different values, and not only spelt differently."""
    kind = f"list({attr.kind})" if attr.is_list else attr.kind
    old_value = attr_defaults.as_python(kind, old_default.strip())
    new_value = attr_defaults.as_python(kind, new_default.strip())
    return old_value is not None and new_value is not None and old_value != new_value


# Inputs and outputs.


def _signature_changes(
    side: Literal["input", "output"],
    old_specs: Sequence[str],
    new_specs: Sequence[str],
    added: Attributes,
) -> Iterator[str]:
    """Say how the inputs, or the outputs, differ for an old graph. `added` are new attributes."""
    old = [specs.argument(spec) for spec in old_specs]
    new = []
    for spec in new_specs:
        arguments = _in_an_old_graph(specs.argument(spec), added)
        if arguments is None:
            return
        new += arguments

    # A graph refers to inputs by position alone, but a function's body refers to outputs by name.
    before = _signature(old, with_names=side == "output")
    after = _signature(new, with_names=side == "output")
    if before != after:
        yield f"its {side}s were ({before}), and are now ({after})"
        return

    for was, now in zip(old, new, strict=True):
        if side == "input" and now.is_ref and not was.is_ref:
            yield f"the input {now.name} is now a reference"
        elif side == "output" and was.is_ref and not now.is_ref:
            yield f"the output {now.name} is no longer a reference"


def _in_an_old_graph(argument: Argument, added: Attributes) -> list[Argument] | None:
    """Return what an argument is where each added attribute has its default.

    A list may then be several arguments, or none. The answer is None if a default cannot be read.
    """
    types = [argument.type]
    if argument.type in added:
        default = added[argument.type].default or ""
        constants = default.strip("[] \n").replace(",", " ").split()
        if not all(constant.startswith("DT_") for constant in constants):
            return None
        types = [constant.removeprefix("DT_").lower() for constant in constants]

    count = argument.count
    if count and count in added:
        try:
            length = int(added[count].default or "")
        except ValueError:
            return None
        types *= min(length, _LONGEST_LIST)
        count = None
    return [replace(argument, type=name, count=count) for name in types]


def _signature(arguments: Sequence[Argument], *, with_names: bool) -> str:
    """Write arguments as their specs are written, which serves to compare and to report them."""
    parts = []
    for argument in arguments:
        written = argument.type
        if argument.count:
            written = f"{argument.count} * {written}"
        if with_names:
            written = f"{argument.name}: {written}"
        parts.append(written)
    return ", ".join(parts)
