"""The expression of `-k`: words that a case's name must hold, with `and`, `or`, `not` and `()`."""

import ast
import re
from typing import TypeAlias

from tfpatch.ground.system.errors import BadInput

# A word in lower case, or an operator followed by its operands. inside/case_choice.py evaluates it.
Expression: TypeAlias = str | list["Expression"]

_WORD = re.compile(r"[^\s()]+")
_OPERATORS = ("and", "or", "not")


def parse(text: str) -> Expression:
    """Read an expression. It has Python's grammar, once each word is quoted."""
    try:
        return _of_node(ast.parse(_WORD.sub(_quoted, text).strip(), mode="eval").body)
    except (SyntaxError, ValueError):
        raise BadInput(
            f"-k {text!r} is not an expression",
            hint="Join words with and, or, not and parentheses, as in 'Roll and not Large'.",
        ) from None


def _quoted(word: re.Match[str]) -> str:
    if word[0] in _OPERATORS:
        return word[0]
    # Without the parentheses, Python would join two words that stand side by side.
    return f"({word[0].lower()!r})"


def _of_node(node: ast.expr) -> Expression:
    if isinstance(node, ast.Constant):
        return str(node.value)
    if isinstance(node, ast.UnaryOp):
        return ["not", _of_node(node.operand)]
    if isinstance(node, ast.BoolOp):
        operator = "and" if isinstance(node.op, ast.And) else "or"
        return [operator, *map(_of_node, node.values)]
    raise ValueError("two words with no operator between them")
