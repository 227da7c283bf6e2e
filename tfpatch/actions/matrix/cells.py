"""The matrix's result: a cell for each release and set, as a value, as JUnit XML and as Markdown."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfpatch.effects.results import junit
from tfpatch.effects.results.report import FAILED, NOT_RUN, PASSED, SKIPPED, Case

NOT_APPLICABLE = "not-applicable"
_MARKS = {PASSED: "✅", FAILED: "❌", NOT_RUN: "⚠️", NOT_APPLICABLE: "—"}


@dataclass
class Cell:
    release: str
    set: str
    result: str = PASSED
    step: str = "check"  # the last one that it reached
    cause: str = ""
    commit: str | None = None
    is_fault: bool = False  # the machine kept it from running, rather than a limit of the step
    not_covered: list[str] = field(default_factory=list)


@dataclass
class Row:
    cells: list[Cell]
    actions: dict[str, int] = field(default_factory=dict)  # Bazel's, by how they were got


def verdict(cells: Sequence[Cell]) -> str:
    results = {cell.result for cell in cells}
    if FAILED in results:
        return FAILED
    return PASSED if PASSED in results and not any(cell.is_fault for cell in cells) else NOT_RUN


def words(result: str) -> str:
    return result.replace("-", " ")


def summary(cells: Sequence[Cell], depth: str) -> str:
    results = [cell.result for cell in cells]
    counts = ", ".join(
        f"{results.count(result)} {words(result)}" for result in _MARKS if result in results
    )
    return f"To the depth of {depth}: {counts}. Result: {words(verdict(cells))}."


def not_covered(rows: Sequence[Row]) -> list[str]:
    """What the passes leave out, each with its releases unless it holds for all."""
    places: dict[str, dict[str, None]] = {}
    passed = [cell for row in rows for cell in row.cells if cell.result == PASSED]
    for cell in passed:
        for item in cell.not_covered:
            places.setdefault(item, {})[cell.release] = None
    everywhere = {cell.release for cell in passed}
    return [
        item + f" ({', '.join(names)})" * (names.keys() != everywhere)
        for item, names in places.items()
    ]


def as_junit(rows: Sequence[Row]) -> bytes:
    def case(cell: Cell) -> Case:
        result = cell.result if cell.result in (PASSED, FAILED) else SKIPPED
        left_out = "".join(f"not covered: {item}\n" for item in cell.not_covered)
        return Case(
            cell.set,
            result,
            message=left_out
            if result == PASSED
            else f"{words(cell.result)} ({cell.step}): {cell.cause}",
        )

    return junit.write((row.cells[0].release, list(map(case, row.cells))) for row in rows)


def _text(text: str) -> str:
    return re.sub(r"[^\w .,-]|_", lambda match: f"&#{ord(match[0])};", text)


def as_markdown(rows: Sequence[Row], depth: str, footer: str) -> str:
    cells = [cell for row in rows for cell in row.cells]
    table = [
        ["Release", *(_text(cell.set) for cell in rows[0].cells)],
        ["---"] * (len(rows[0].cells) + 1),
    ]
    for row in rows:
        table.append(
            [
                _text(row.cells[0].release),
                *(f"{_MARKS[c.result]} {words(c.result)}" for c in row.cells),
            ]
        )
    parts = [
        "## tfpatch matrix",
        "\n".join(f"| {' | '.join(line)} |" for line in table),
        summary(cells, depth),
        footer,
    ]
    for cell in cells:
        if cell.result in (FAILED, NOT_RUN):
            parts.append(
                f"### {_text(cell.release)}, {_text(cell.set)}: {words(cell.result)} ({cell.step})"
            )
            parts.append(f"<pre>{html.escape(cell.cause)}</pre>")
    if left_out := not_covered(rows):
        parts += ["### Not covered", "\n".join(f"- {_text(item)}" for item in left_out)]
    return "\n\n".join(filter(None, parts)) + "\n\n"
