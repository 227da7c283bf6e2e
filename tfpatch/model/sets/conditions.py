"""An entry's `when`: an expression of names, which is parsed and never run as code.

The grammar is the part of Python's that conda's selectors use, and so is the meaning. Every value
is a string, and a name that is not set has the empty one. docs/conditions.md has the rules.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from tfpatch.ground.system.errors import BadInput, Misfit
from tfpatch.ground.text import syntax

# The value of each name.
Names = Mapping[str, str]

TRUE = "true"  # the value of a name that is given without one
UNSET = ""
_FALSE_VALUES = (UNSET, "0", "false")  # as in a conda variant
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_MOST_CHARACTERS = 500  # which also keeps the nesting within what the functions below can follow
_GRAMMAR = "names, quoted strings, brackets, and, or, not, ==, != and .startswith()"


@dataclass(frozen=True, kw_only=True)
class Condition:
    """A parsed `when`. Get one with `parse`."""

    text: str
    expression: ast.expr = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.text

    def holds(self, names: Names) -> bool:
        """Return whether the condition is true for these values."""
        return _is_true(_value(self.expression, names))

    @property
    def names(self) -> list[str]:
        """The names that it uses, sorted."""
        return sorted(_names_in(self.expression))

    @property
    def compared_names(self) -> set[str]:
        """The names of which more counts than whether they are true."""
        names = set()
        for node in ast.walk(self.expression):
            if isinstance(node, ast.Compare | ast.Call):
                names |= _names_in(node)
        return names

    def telling_values(self) -> dict[str, list[str]]:
        """Return for each name the values that the condition looks for.

        A name that stands by itself, or is compared only with another name, has `TRUE`.
        """
        values: dict[str, list[str]] = {}
        for name, value in _telling_values(self.expression):
            known = values.setdefault(name, [])
            if value not in known:
                known.append(value)
        return values


def parse(text: str) -> Condition:
    """Parse a condition, or raise ValueError with the reason."""
    text = text.strip()
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(f"it has more than {_MOST_CHARACTERS} characters")
    # A condition is written back into comments and YAML, where these would end it early.
    if not (text.isascii() and text.isprintable()) or re.search(r"[#;\\\[\]]", text):
        raise ValueError(f"it may hold only {_GRAMMAR}, on one line")
    try:
        statements = syntax.Source(text.encode()).statements
    except Misfit:
        statements = []
    if len(statements) != 1 or not isinstance(statements[0], ast.Expr):
        raise ValueError(f"it is no expression of {_GRAMMAR}")
    _require_known_forms(statements[0].value)
    return Condition(text=text, expression=statements[0].value)


def _require_known_forms(node: ast.expr) -> None:
    match node:
        case ast.Name() | ast.Constant(value=str() | int()):
            operands = []
        case ast.BoolOp(values=operands):
            pass
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            operands = [operand]
        case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[right]):
            operands = [left, right]
        case ast.Call(func=ast.Attribute(attr="startswith") as method, args=[prefix], keywords=[]):
            operands = [method.value, prefix]
        case _:
            raise ValueError(f"`{ast.unparse(node)}` is not made of {_GRAMMAR}")
    for operand in operands:
        _require_known_forms(operand)


def is_truth_value(value: str) -> bool:
    """Tell whether a value plainly says true or false."""
    return value.lower() in (TRUE, "1", *_FALSE_VALUES)


def _is_true(value: str) -> bool:
    return value.lower() not in _FALSE_VALUES


def _as_value(is_true: bool) -> str:
    return TRUE if is_true else UNSET


def _value(node: ast.expr, names: Names) -> str:
    match node:
        case ast.Name(id=name):
            return names.get(name, UNSET)
        case ast.Constant(value=bool() as flag):
            return _as_value(flag)
        case ast.Constant(value=constant):
            return str(constant)
        case ast.BoolOp(op=operator, values=operands):
            # As in Python, the operand that settles it is the result: `(version or "")`.
            for operand in operands:
                value = _value(operand, names)
                if _is_true(value) == isinstance(operator, ast.Or):
                    break
            return value
        case ast.UnaryOp(operand=operand):
            return _as_value(not _is_true(_value(operand, names)))
        case ast.Compare(left=left, ops=[comparison], comparators=[right]):
            are_equal = _value(left, names) == _value(right, names)
            return _as_value(are_equal == isinstance(comparison, ast.Eq))
        case ast.Call(func=ast.Attribute(value=subject), args=[prefix]):
            return _as_value(_value(subject, names).startswith(_value(prefix, names)))
    raise AssertionError("`parse` lets no other form through")


def _names_in(node: ast.expr) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _telling_values(node: ast.expr) -> Iterator[tuple[str, str]]:
    match node:
        case ast.Name(id=name):
            yield name, TRUE
        case ast.BoolOp(values=operands):
            for operand in operands:
                yield from _telling_values(operand)
        case ast.UnaryOp(operand=operand):
            yield from _telling_values(operand)
        case (
            ast.Compare(left=left, comparators=[right])
            | ast.Call(func=ast.Attribute(value=left), args=[right])
        ):
            for side, other_side in ((left, right), (right, left)):
                value = TRUE
                if isinstance(other_side, ast.Constant):
                    value = _value(other_side, {})
                for name in sorted(_names_in(side)):
                    yield name, value


def all_of(texts: Iterable[str]) -> str:
    """Write the condition that all of these hold. An empty text stands for no condition."""
    parts = [text for text in texts if text]
    if len(parts) == 1:
        return parts[0]
    operands = []
    for text in parts:
        expression = parse(text).expression
        is_looser = isinstance(expression, ast.BoolOp) and isinstance(expression.op, ast.Or)
        operands.append(f"({text})" if is_looser else text)
    return " and ".join(operands)


def negated(text: str) -> str:
    """Write the condition that this one does not hold."""
    if isinstance(parse(text).expression, ast.Name):
        return f"not {text}"
    return f"not ({text})"


def parse_names(words: Iterable[str], *, option: str = "--with") -> dict[str, str]:
    """Read names from the command line. Each word is NAME or NAME=VALUE."""
    names: dict[str, str] = {}
    for word in words:
        name, equals_sign, value = word.partition("=")
        if not re.fullmatch(_NAME, name) or not value.isprintable() or value.startswith("="):
            raise BadInput(f"{option}: {word!r} is not one NAME or NAME=VALUE")
        if not equals_sign:
            value = TRUE
        if names.setdefault(name, value) != value:
            raise BadInput(f"{option} gives {name} two values: {names[name]!r} and {value!r}")
    return names


def as_words(names: Names) -> list[str]:
    """Write the names that are set as `--with` takes them, sorted."""
    words = []
    for name, value in sorted(names.items()):
        if value == TRUE:
            words.append(name)
        elif value != UNSET:
            words.append(f"{name}={value}")
    return words
