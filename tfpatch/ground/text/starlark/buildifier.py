"""Writes new Starlark text, laid out and ordered as buildifier would leave it."""

import functools
import json
import re
from collections.abc import Mapping, Sequence

from tfpatch.ground.text.starlark.labels import Label

Value = str | bool | int | Sequence[str]

INDENT = "    "

# An attribute that is not named here has rank 0. Those of one rank are sorted by name.
_ATTRIBUTE_RANK = {
    "name": -9,
    "size": -8,
    "timeout": -7,
    "testonly": -6,
    "src": -5,
    "srcs": -4,
    "out": -3,
    "outs": -2,
    "hdrs": -1,
    "exports": 1,
    "runtime_deps": 2,
    "deps": 3,
    "implementation": 4,
    "alwayslink": 5,
}
_UNORDERED_ENDINGS = ("deps", "srcs", "hdrs")
_UNORDERED_NAMES = {
    "data",
    "exports",
    "op_lib_names",
    "outs",
    "tags",
    "tests",
    "tools",
    "visibility",
}


def is_unordered(attribute: str) -> bool:
    """Return whether the order of this attribute's list means nothing, so that it is kept sorted.

    In any other list, such as copts, new items go last.
    """
    return attribute in _UNORDERED_NAMES or attribute.endswith(_UNORDERED_ENDINGS)


@functools.lru_cache(maxsize=4096)  # each item of a list is asked for again at each insertion
def item_order(item: str) -> tuple[int, tuple[str, ...], str]:
    """Return the sort key of a list item: files, then local, absolute and outside labels."""
    if item.startswith(":"):
        group = 1
    elif item.startswith("//"):
        group = 2
    elif item.startswith("@"):
        group = 3
    else:
        group = 0
    return group, tuple(re.split("[.:]", item)), item


def attribute_order(attribute: str) -> tuple[int, str]:
    """Return the sort key of an attribute within a rule."""
    return _ATTRIBUTE_RANK.get(attribute, 0), attribute


def load_order(file: str) -> tuple[int, str, list[str], str]:
    """Return the sort key of a `load` statement: outside files, then absolute, then local."""
    if file.startswith("@"):
        group = 0
    elif file.startswith("//"):
        group = 1
    else:
        group = 2
    label = Label.parse(file)
    return group, label.repository, label.package.lower().split("/"), label.name


def shortened(item: str) -> str:
    """Spell `//a/b:b` as `//a/b`, and leave anything else as it is."""
    return re.sub(r"^((?:@[\w.-]*)?//(?:.*/)?([^/:]+)):\2$", r"\1", item)


@functools.lru_cache(maxsize=4096)  # a short list is written anew for each item that it gains
def quoted(string: str) -> str:
    """Return a string as a Starlark literal."""
    as_json = json.dumps(string, ensure_ascii=False)
    # An escaped backslash is matched too, so that a "u00" after it is not taken for an escape.
    return re.sub(r"\\u00([01][0-9a-f])|\\\\", _as_octal, as_json)


def _as_octal(escape: re.Match[str]) -> str:
    r"""Respell JSON's escape of a control character, since older Bazels do not know `\u`."""
    hex_digits = escape[1]
    if not hex_digits:
        return escape[0]
    return f"\\{int(hex_digits, 16):03o}"


def value_text(attribute: str, value: Value, indent: str = INDENT) -> str:
    """Return an attribute's value as text. `indent` is that of the line on which it starts."""
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, int):
        return str(value)

    items = value
    if is_unordered(attribute):
        items = sorted(set(map(shortened, value)), key=item_order)
    if not items:
        return "[]"
    if len(items) == 1:
        return f"[{quoted(items[0])}]"

    lines = ["["]
    for item in items:
        lines.append(f"{indent}{INDENT}{quoted(item)},")
    lines.append(f"{indent}]")
    return "\n".join(lines)


def call_text(kind: str, attributes: Mapping[str, Value]) -> str:
    """Return the text of a rule. Attributes whose list is empty are left out."""
    lines = [f"{kind}("]
    for attribute in sorted(attributes, key=attribute_order):
        value = attributes[attribute]
        if value != []:
            lines.append(f"{INDENT}{attribute} = {value_text(attribute, value)},")
    lines.append(")")
    return "\n".join(lines) + "\n"
