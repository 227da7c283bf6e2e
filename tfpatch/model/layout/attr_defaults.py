"""The Python value that TensorFlow's generator gives to an attribute's default.

Values are returned as `str` shows them, since that is how the goldens record them.
"""

import ast
import re
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import textproto

_PYTHON_DTYPE_NAMES = {"float": "float32", "double": "float64", "half": "float16"}
_LIST_ITEM = r"""'[^']*'|"[^"]*"|\{.*?\}|[^\s,\[\]]+"""


class _DType(NamedTuple):
    """Prints as a `tf.DType` does: in one way alone, and in another inside a list."""

    name: str

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"

    def __repr__(self) -> str:
        return f"tf.{self.name}"


def _dtype(name: str) -> _DType:
    return _DType(_PYTHON_DTYPE_NAMES.get(name, name))


def dtype_as_python(name: str) -> str:
    """Return how Python shows a dtype: `half` gives `<dtype: 'float16'>`."""
    return str(_dtype(name))


def as_python(kind: str, written: str) -> str | None:
    """Return how Python shows a default, or None if it cannot be read.

    `kind` is the attribute's type as its spec has it, such as `list(int) >= 0`.
    """
    try:
        return str(_value(kind, written))
    except (ValueError, SyntaxError, Misfit):
        return None


def _value(kind: str, written: str) -> object:
    if kind.startswith("list"):
        item_kind = kind[kind.index("(") + 1 :].strip()
        return [_value(item_kind, item) for item in re.findall(_LIST_ITEM, written)]
    if written.startswith("DT_"):
        return _dtype(written.removeprefix("DT_").lower())
    if kind.startswith("bool"):
        return written.lower() in ("true", "t", "1")
    if kind.startswith("float"):
        return _number(written)
    if kind.startswith("shape"):
        return _shape(written)
    return ast.literal_eval(written)


def _number(written: str) -> int | float:
    """Read a float. The generator prints six digits, so that a whole number becomes an int."""
    if not written.lower().endswith("inf"):
        written = written.rstrip("fF")
    printed = f"{float(written):.6g}"
    if printed.lstrip("-").isdigit():
        return int(printed)
    return float(printed)


def _shape(written: str) -> list[int] | None:
    """Read a shape such as `{ dim { size: 2 } }`. One of unknown rank is None."""
    shape = textproto.parse(written[1:-1])
    if shape.value("unknown_rank"):
        return None
    return [int(dimension.value("size")) for dimension in shape.messages("dim")]
