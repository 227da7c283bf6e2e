"""Evaluating an `#if` when only some macros are known.

The logic has three values: True, False, and None for "cannot be told".
"""

import ast
import re
from collections.abc import Mapping, Sequence

# The tokenizer splits `&&` and `||` in two, so they may come with a space within.
_PYTHON_OPERATORS = {
    "& &": " and ",
    "&&": " and ",
    "| |": " or ",
    "||": " or ",
    "!": " not ",
}


def evaluate(directive: str, words: Sequence[str], known: Mapping[str, bool]) -> bool | None:
    """Evaluate the condition of an `if`, `ifdef`, `ifndef` or `elif`, given as its tokens.

    `known` says which macros are defined, as 1, and which are not. So `defined(X)` and `X` have
    the same value. Comparisons and arithmetic cannot be told.
    """
    expression = re.sub(r"\bdefined\b", "", " ".join(words))
    if directive == "ifndef":
        is_header_guard = re.fullmatch(r"\w+_H_*", expression)
        if is_header_guard:
            return True
        expression = f"!{expression}"

    # With Python's words for its operators, a condition is an expression that `ast` can parse.
    for operator, python_operator in _PYTHON_OPERATORS.items():
        expression = expression.replace(operator, python_operator)
    try:
        tree = ast.parse(expression.strip(), mode="eval")
        return _value(tree.body, known)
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
            if value is None:
                return None
            return not value
        case ast.BoolOp(operator, operands):
            # One True decides an `or`, and one False an `and`, whatever else is unknown.
            deciding_value = isinstance(operator, ast.Or)
            values = [_value(operand, known) for operand in operands]
            if deciding_value in values:
                return deciding_value
            if None in values:
                return None
            return not deciding_value
    return None


class Branches:
    """Follows the nested conditions of a file, one directive at a time."""

    def __init__(self, known: Mapping[str, bool]) -> None:
        self._known = known
        # For each open `#if`, the values of its branches so far. The last is the current branch.
        self._open_ifs: list[list[bool | None]] = []

    def follow(self, directive: str, words: Sequence[str]) -> None:
        """Take in the next directive. One that is no conditional, or has no `#if`, is ignored."""
        if directive in ("if", "ifdef", "ifndef"):
            self._open_ifs.append([evaluate(directive, words, self._known)])
        elif not self._open_ifs:
            return
        elif directive == "elif":
            self._open_ifs[-1].append(evaluate(directive, words, self._known))
        elif directive == "else":
            self._open_ifs[-1].append(True)
        elif directive == "endif":
            self._open_ifs.pop()

    @property
    def is_compiled(self) -> bool | None:
        """Whether the compiler reads the lines at this point."""
        is_certain = True
        for *earlier_branches, current_branch in self._open_ifs:
            if current_branch is False or True in earlier_branches:
                return False
            if current_branch is None or None in earlier_branches:
                is_certain = False
        if is_certain:
            return True
        return None
