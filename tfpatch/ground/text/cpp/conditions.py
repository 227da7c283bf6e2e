"""The value of an `#if` where only some macros are known. None stands for "cannot be told"."""

import ast
import re
from collections.abc import Mapping, Sequence

_OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}


def evaluate(directive: str, words: Sequence[str], known: Mapping[str, bool]) -> bool | None:
    """`known` says which macros are defined, as 1, and which are not."""
    expression = re.sub(r"\bdefined\b", "", " ".join(words))
    expression = expression.replace("& &", "&&").replace("| |", "||")  # the lexer splits these
    if directive == "ifndef":
        if re.fullmatch(r"\w+_H_*", expression):  # a header's guard
            return True
        expression = f"!{expression}"
    expression = re.sub(r"&&|\|\||!", lambda operator: _OPERATORS[operator[0]], expression)
    try:
        return _value(ast.parse(expression.strip(), mode="eval").body, known)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _value(node: ast.expr, known: Mapping[str, bool]) -> bool | None:
    match node:
        case ast.Constant(int(number)):
            return bool(number)
        case ast.Name(name):
            return known.get(name)
        case ast.UnaryOp(ast.Not(), operand):
            value = _value(operand, known)
            return None if value is None else not value
        case ast.BoolOp(operator, operands):
            deciding = isinstance(operator, ast.Or)
            values = [_value(operand, known) for operand in operands]
            if deciding in values:
                return deciding
            return None if None in values else not deciding
    return None


class Branches:
    """Follows the nested conditions of a file."""

    def __init__(self, known: Mapping[str, bool]) -> None:
        self._known = known
        # For each open `#if`, the values of its conditions so far.
        self._open: list[list[bool | None]] = []

    def follow(self, directive: str, words: Sequence[str]) -> None:
        if directive in ("if", "ifdef", "ifndef"):
            self._open.append([evaluate(directive, words, self._known)])
        elif self._open and directive == "elif":
            self._open[-1].append(evaluate(directive, words, self._known))
        elif self._open and directive == "else":
            self._open[-1].append(True)
        elif self._open and directive == "endif":
            self._open.pop()

    @property
    def is_compiled(self) -> bool | None:
        """Whether the compiler reads the lines at this point."""
        is_certain = True
        for *earlier, own in self._open:
            if own is False or True in earlier:
                return False
            if own is None or None in earlier:
                is_certain = False
        return True if is_certain else None
