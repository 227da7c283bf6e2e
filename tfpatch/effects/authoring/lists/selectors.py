"""The list of patches in a meta.yaml, whose conditions are `# [selectors]` and Jinja's `if`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfpatch.effects.authoring.lists.recipe_lines import Line, as_yaml
from tfpatch.effects.authoring.lists.rows import Row
from tfpatch.model.sets import conditions

# As conda-build matches it. The `#` is optional, and a comment may stand before the brackets.
_SELECTOR = re.compile(
    r"(?P<item>.+?)\s*(?P<comment>#.*)?\[(?P<when>[^\[\]]+)\](?P<rest>(?(comment)[^()]*))"
)
_STATEMENT = re.compile(r"\s*\{%-?\s*(?P<word>\w+)\s*(?P<condition>.*?)\s*-?%\}\s*(?:#.*)?")
_JINJA_COMMENT = re.compile(r"\{(#.*?)\s*#\}")


class _Written(NamedTuple):
    """A row as the recipe has it."""

    row: Row
    text: str
    guards: tuple[str, ...] = ()  # the conditions of the `if` blocks around it, outermost first
    has_gap: bool = False  # whether a blank line is above it


def depth_after(texts: Iterable[str]) -> int:
    """Count the `if` blocks that these lines leave open."""
    words = [statement["word"] for statement in map(_STATEMENT.fullmatch, texts) if statement]
    return words.count("if") - words.count("endif")


def read(lines: Sequence[Line]) -> list[Row]:
    """Read the lines below `patches:`."""
    return [written.row for written in _read(lines)]


def _read(lines: Sequence[Line]) -> Iterator[_Written]:
    # For each open block: the conditions of its branches so far. An `else` has None.
    blocks: list[list[str | None]] = []
    has_gap = False
    for line in lines:
        if not line.text.strip():
            has_gap = True
        elif statement := _STATEMENT.fullmatch(line.text):
            _follow(statement, blocks, line)
        else:
            guards = tuple(map(_guard, blocks))
            yield _Written(_row(line, guards), line.text.rstrip("\r"), guards, has_gap)
            has_gap = False
    if blocks:
        raise lines[-1].error("an `if` that starts in the list does not end in it")


def _follow(statement: re.Match[str], blocks: list[list[str | None]], line: Line) -> None:
    word = statement["word"]
    if word == "if":
        blocks.append([line.condition(statement["condition"])])
    elif word not in ("elif", "else", "endif"):
        raise line.error("of Jinja's statements, only `if` is read in the list of patches")
    elif not blocks or (word != "endif" and None in blocks[-1]):
        raise line.error("its `if` does not start in the list of patches")
    elif word == "elif":
        blocks[-1].append(line.condition(statement["condition"]))
    elif word == "else":
        blocks[-1].append(None)
    else:
        blocks.pop()


def _guard(branches: Sequence[str | None]) -> str:
    """Return the condition under which the last of a block's branches is taken."""
    *earlier, last = branches
    parts = [conditions.negated(condition) for condition in earlier if condition]
    return conditions.all_of([*parts, last or ""])


def _row(line: Line, guards: Sequence[str]) -> Row:
    text = line.text.strip()
    if "{%" in text:  # Jinja heeds it even in a comment
        raise line.error("put each statement of Jinja's on a line of its own")
    if jinja_comment := _JINJA_COMMENT.fullmatch(text):
        return Row(comment=jinja_comment[1])
    if text.startswith("#"):
        return Row(comment=text)
    if not line.is_item:
        raise line.error("this is not the path of one patch")

    selector = _SELECTOR.fullmatch(text)
    if not selector:
        path, comment = line.path_and_comment(text.removeprefix("- "))
        return Row(path=path, comment=comment, when=conditions.all_of(guards))

    path, _ = line.path_and_comment(selector["item"].removeprefix("- "))
    words = [(selector["comment"] or "").strip("# "), selector["rest"].strip("# ")]
    comment = " ".join(filter(None, words))
    return Row(
        path=path,
        comment=f"# {comment}" if comment else "",
        when=conditions.all_of([*guards, line.condition(selector["when"])]),
    )


def write(rows: Sequence[Row], *, indent: int, old_lines: Sequence[Line] = ()) -> list[str]:
    """Write a list. A row that the old list had keeps its text, and its `if` blocks."""
    old_rows = list(_read(old_lines))
    texts = []
    open_guards: tuple[str, ...] = ()
    for row in rows:
        written = next((old for old in old_rows if old.row == row), None)
        if written:
            old_rows.remove(written)
        else:
            written = _Written(row, _new_text(row, margin=" " * indent))

        while written.guards[: len(open_guards)] != open_guards:
            texts.append("{% endif %}")
            open_guards = open_guards[:-1]
        if written.has_gap:
            texts.append("")
        for guard in written.guards[len(open_guards) :]:
            texts.append(f"{{% if {guard} %}}")
        open_guards = written.guards
        texts.append(written.text)
    return texts + ["{% endif %}"] * len(open_guards)


def _new_text(row: Row, *, margin: str) -> str:
    if not row.path:
        return margin + row.comment
    parts = [f"{margin}- {as_yaml(row.path)}"]
    if "[" in row.comment:  # beside the patch, it would be taken for a selector
        parts[0] = f"{margin}{row.comment}\n{parts[0]}"
    elif row.comment:
        parts.append(row.comment)
    if row.when:
        parts.append(f"# [{row.when}]")
    return "  ".join(parts)
