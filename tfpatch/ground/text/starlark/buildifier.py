"""New Starlark text, laid out and ordered as buildifier would leave it."""

import json
import re
from collections.abc import Mapping, Sequence

from tfpatch.ground.text.starlark.labels import Label

Value = str | bool | int | Sequence[str]

INDENT = "    "
_ATTRIBUTE_RANK = {
    **dict(
        zip(
            ["name", "size", "timeout", "testonly", "src", "srcs", "out", "outs", "hdrs"],
            range(-9, 0),
            strict=True,
        )
    ),
    "exports": 1,
    "runtime_deps": 2,
    "deps": 3,
    "implementation": 4,
    "alwayslink": 5,
}
# Lists whose order means nothing. In any other, such as copts, new items go last.
_UNORDERED = re.compile(
    r".*(deps|srcs|hdrs)|data|exports|outs|tags|tests|tools|visibility|op_lib_names"
)


def is_unordered(attribute: str) -> bool:
    return bool(_UNORDERED.fullmatch(attribute))


def item_order(item: str) -> tuple[int, list[str], str]:
    phase = (
        1
        if item.startswith(":")
        else 2
        if item.startswith("//")
        else 3
        if item.startswith("@")
        else 0
    )
    return phase, re.split("[.:]", item), item


def attribute_order(attribute: str) -> tuple[int, str]:
    return _ATTRIBUTE_RANK.get(attribute, 0), attribute


def load_order(file: str) -> tuple[int, str, list[str], str]:
    label = Label.parse(file)
    phase = 0 if file.startswith("@") else 1 if file.startswith("//") else 2
    return phase, label.repository, label.package.lower().split("/"), label.name


def shortened(item: str) -> str:
    """`//a/b:b` as `//a/b`."""
    return re.sub(r"^((?:@[\w.-]*)?//(?:.*/)?([^/:]+)):\2$", r"\1", item)


def quoted(string: str) -> str:
    escaped = json.dumps(string, ensure_ascii=False)
    return re.sub(
        r"\\u00([01][0-9a-f])|\\\\", lambda m: f"\\{int(m[1], 16):03o}" if m[1] else m[0], escaped
    )


def value_text(attribute: str, value: Value, indent: str = INDENT) -> str:
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, int):
        return str(value)
    items = sorted(set(map(shortened, value)), key=item_order) if is_unordered(attribute) else value
    if len(items) < 2:
        return f"[{''.join(map(quoted, items))}]"
    return "[\n" + "".join(f"{indent}{INDENT}{quoted(item)},\n" for item in items) + f"{indent}]"


def call_text(kind: str, attributes: Mapping[str, Value]) -> str:
    """A rule. Empty lists are left out."""
    present = sorted((key for key, value in attributes.items() if value != []), key=attribute_order)
    return (
        f"{kind}(\n"
        + "".join(f"{INDENT}{key} = {value_text(key, attributes[key])},\n" for key in present)
        + ")\n"
    )
