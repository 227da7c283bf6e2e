"""Whether graphs saved with an op's old definition still load, by TensorFlow's own rules."""

from collections.abc import Iterator, Mapping, Sequence

from tfpatch.model.layout import api, specs
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.model.layout.specs import Argument, Attribute

Attributes = Mapping[str, Attribute]

_INTEGERS = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_REAL = _INTEGERS | {"float", "double", "half", "bfloat16"}
_QUANTIZED = {"qint8", "quint8", "qint16", "quint16", "qint32"}
_CLASSES = {
    "realnumbertype": _REAL,
    "quantizedtype": _QUANTIZED,
    "numbertype": _REAL | _QUANTIZED | {"complex64", "complex128"},
}
_NUMBERS_IN_SOME_RELEASES = {"qint16", "quint16"}


def breaks(old: OpDefinition, new: OpDefinition) -> Iterator[str]:
    """Say each way in which the new definition breaks old graphs.

    Raises Misfit for a malformed spec.
    """
    old_attributes, new_attributes = _attributes(old), _attributes(new)
    for name, attribute in old_attributes.items():
        if name not in new_attributes:
            yield f"the attribute {name} is gone"
        elif problem := _narrowing(attribute, new_attributes[name], old, new):
            yield f"the attribute {name} {problem}"

    added = {name: value for name, value in new_attributes.items() if name not in old_attributes}
    required = [name for name, attribute in added.items() if attribute.default is None]
    for name in required:
        yield f"the new attribute {name} has no default"
    if not required:
        yield from _signature_changes("input", old.inputs, new.inputs, added)
        yield from _signature_changes("output", old.outputs, new.outputs, added)


def _attributes(op: OpDefinition) -> Attributes:
    return {attribute.name: attribute for attribute in map(specs.attribute, op.attrs)}


def _narrowing(
    old: Attribute,
    new: Attribute,
    old_op: OpDefinition,
    new_op: OpDefinition,
) -> str | None:
    if (old.kind, old.is_list) != (new.kind, new.is_list):
        return "is of another kind"
    if _is_restricted(new) and not _is_restricted(old):
        return f"took any {old.kind}, and now takes only {', '.join(new.choices)}"
    if _is_restricted(new) and (lost := _lost_choices(old, new)):
        return f"no longer takes {', '.join(sorted(lost))}"

    old_minimum, new_minimum = _minimum(old, old_op), _minimum(new, new_op)
    if new_minimum is not None and (old_minimum is None or new_minimum > old_minimum):
        return f"must now be at least {new_minimum}"

    if old.default is not None and new.default is None:
        return "has lost its default"
    if old.default and new.default and _differ(old, old.default, new.default):
        return f"has the default {new.default.strip()}, and had {old.default.strip()}"
    return None


def _is_restricted(attribute: Attribute) -> bool:
    return bool(attribute.choices) and "type" not in attribute.choices


def _lost_choices(old: Attribute, new: Attribute) -> set[str]:
    """The values that the old one took in every release, and the new one takes in none."""
    lost: set[str] = set()
    for choice in old.choices:
        lost |= _CLASSES.get(choice, {choice.strip("'\"")})
        if choice == "numbertype":
            lost -= _NUMBERS_IN_SOME_RELEASES.difference(old.choices)
    for choice in new.choices:
        lost -= _CLASSES.get(choice, {choice.strip("'\"")})
        if choice in _CLASSES:  # newer releases may count more types among them
            lost = {name for name in lost if name in specs.DTYPES}
    return lost


def _minimum(attribute: Attribute, op: OpDefinition) -> int | None:
    """Its minimum. One that gives the length of a list argument is at least 1 by default."""
    if attribute.minimum is not None:
        return attribute.minimum
    for argument in map(specs.argument, (*op.inputs, *op.outputs)):
        is_type_list = attribute.is_list and argument.type == attribute.name
        if is_type_list or argument.count == attribute.name:
            return 1
    return None


def _differ(attribute: Attribute, old_default: str, new_default: str) -> bool:
    """Whether two defaults are certainly different values, and not only spelt differently."""
    kind = f"list({attribute.kind})" if attribute.is_list else attribute.kind
    values = {api.attr_default(kind, default.strip()) for default in (old_default, new_default)}
    return None not in values and len(values) == 2


def _signature_changes(
    side: str,
    old_specs: Sequence[str],
    new_specs: Sequence[str],
    added: Attributes,
) -> Iterator[str]:
    old = [specs.argument(spec) for spec in old_specs]
    try:
        new = [part for spec in new_specs for part in _with_defaults(specs.argument(spec), added)]
    except ValueError:
        return
    # A graph refers to inputs by position alone, but a function's body refers to outputs by name.
    before, after = (_signature(arguments, with_names=side == "output") for arguments in (old, new))
    if before != after:
        yield f"its {side}s were ({before}), and are now ({after})"
        return
    for was, now in zip(old, new, strict=True):
        if side == "input" and now.is_ref and not was.is_ref:
            yield f"the input {now.name} is now a reference"
        elif side == "output" and was.is_ref and not now.is_ref:
            yield f"the output {now.name} is no longer a reference"


def _with_defaults(argument: Argument, added: Attributes) -> list[Argument]:
    """What an argument is in an old graph, where each added attribute has its default.

    Raises ValueError.
    """
    types = [argument.type]
    if argument.type in added:
        written = (added[argument.type].default or "").strip("[] \n").replace(",", " ").split()
        if not all(name.startswith("DT_") for name in written):
            raise ValueError(written)
        types = [name.removeprefix("DT_").lower() for name in written]
    count = argument.count
    if count and count in added:
        types *= min(int(added[count].default or ""), 1000)
        count = None
    return [Argument(argument.name, name, count, argument.is_ref) for name in types]


def _signature(arguments: Sequence[Argument], with_names: bool) -> str:
    parts = []
    for argument in arguments:
        written = f"{argument.count} * {argument.type}" if argument.count else argument.type
        parts.append(f"{argument.name}: {written}" if with_names else written)
    return ", ".join(parts)
