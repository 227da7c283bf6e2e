"""The list of patches in a recipe.yaml, whose conditions are items with `if`, `then` and `else`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tfpatch.effects.authoring.lists.recipe_lines import Line, as_yaml
from tfpatch.effects.authoring.lists.rows import Row
from tfpatch.model.sets import conditions

_KEY = re.compile(
    r"(?P<margin> *(?:- +)?)(?P<key>if|then|else):"
    r"(?:\s+(?P<value>[^\s#].*?))?(?:\s+(?P<comment>#.*))?"
)
_QUOTED = re.compile(r"""'(?P<single>(?:[^']|'')*)'|"(?P<double>(?:[^"\\]|\\")*)\"""")


@dataclass(kw_only=True)
class _Branching:
    """An item with an `if` that is being read."""

    column: int  # of its keys
    condition: str
    guard: str | None = None  # the condition of the branch that is being read


def read(lines: Sequence[Line]) -> list[Row]:
    """Read the lines below `patches:`."""
    rows = []
    enclosing: list[_Branching] = []
    for line in lines:
        text = line.text.rstrip()
        if not text:
            continue
        if text.lstrip().startswith("#"):
            rows.append(Row(comment=text.lstrip()))
            continue

        while enclosing and enclosing[-1].column > line.indent:
            enclosing.pop()
        if key := _KEY.fullmatch(text):
            rows += _follow(key, enclosing, line)
        elif line.is_item:
            rows.append(_row(text.lstrip().removeprefix("- "), enclosing, line))
        else:
            raise line.error("this is not the path of one patch")
    return rows


def _follow(key: re.Match[str], enclosing: list[_Branching], line: Line) -> list[Row]:
    """Enter an `if` or one of its branches, and return the rows that the same line holds."""
    column = len(key["margin"])
    comment = key["comment"] or ""
    if key["key"] == "if" and line.is_item:
        condition = line.condition(_unquoted(key["value"] or ""))
        enclosing.append(_Branching(column=column, condition=condition))
    elif key["key"] == "if" or line.is_item or not enclosing or enclosing[-1].column != column:
        raise line.error("an item must start with its `if`, and `then` and `else` follow that")
    else:
        branching = enclosing[-1]
        branching.guard = branching.condition
        if key["key"] == "else":
            branching.guard = conditions.negated(branching.condition)
        if key["value"]:
            return [_row(f"{key['value']} {comment}", enclosing, line)]
    return [Row(comment=comment)] if comment else []


def _unquoted(value: str) -> str:
    quoted = _QUOTED.fullmatch(value)
    if not quoted:
        return value
    if quoted["single"] is not None:
        return quoted["single"].replace("''", "'")
    return quoted["double"].replace('\\"', '"')


def _row(text: str, enclosing: Sequence[_Branching], line: Line) -> Row:
    guards = []
    for branching in enclosing:
        if branching.guard is None:
            raise line.error("a patch below an `if` needs `then` or `else`")
        guards.append(branching.guard)
    path, comment = line.path_and_comment(text)
    return Row(path=path, comment=comment, when=conditions.all_of(guards))


def write(rows: Sequence[Row], *, indent: int) -> list[str]:
    """Write a list afresh. Neighbours with the same condition share one `if`."""
    margin = " " * indent
    texts = []
    waiting_comments: list[str] = []
    open_condition = ""
    for row in rows:
        if not row.path:
            waiting_comments.append(row.comment)
            continue
        item_margin = f"{margin}    " if row.when else margin
        opens_a_branch = row.when and row.when != open_condition
        comment_margin = margin if opens_a_branch else item_margin
        texts += [comment_margin + comment for comment in waiting_comments]
        waiting_comments = []
        if opens_a_branch:
            texts += [f"{margin}- if: {as_yaml(row.when)}", f"{margin}  then:"]
        open_condition = row.when
        texts.append(f"{item_margin}- {as_yaml(row.path)}  {row.comment}".rstrip())
    return texts + [margin + comment for comment in waiting_comments]
