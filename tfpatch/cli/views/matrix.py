"""The result of a matrix, as text, as JSON, as JUnit XML and as Markdown."""

import html
import re
import textwrap
from collections import Counter

import click

from tfpatch.actions.matrix.cells import Cell, CellResult, Matrix, Row
from tfpatch.actions.wording import in_words
from tfpatch.cli import output
from tfpatch.cli.output import Json
from tfpatch.cli.views import reports
from tfpatch.effects.results import evidence, junit
from tfpatch.effects.results.report import Case, CaseVerdict
from tfpatch.plan.planning.entry_fits import Fit

_MARKS = {
    CellResult.PASSED: "✅",
    CellResult.FAILED: "❌",
    CellResult.NOT_RUN: "⚠️",
    CellResult.NOT_APPLICABLE: "—",
}
_HEADINGS_OF_FITS = {
    Fit.UPSTREAM: "Upstream has taken",
    Fit.PARTLY_UPSTREAM: "Upstream has taken a part of",
    Fit.MERGED: "These apply only by a merge or with fuzz, so other tools may refuse them",
}
_SPECIAL_IN_MARKDOWN = re.compile(r"[^\w .,-]|_")


def show(matrix: Matrix) -> None:
    """Print the grid, the cause of each cell that needs attention, and a summary."""
    grid = [["", *matrix.set_names]]
    for row in matrix.rows:
        grid.append([row.title, *(in_words(cell.result) for cell in row.cells)])
    output.table(grid)

    for row in matrix.rows:
        _show_causes(row)

    for heading, lines in _patch_news(matrix).items():
        click.echo(f"\n{heading}:")
        click.echo(textwrap.indent("\n".join(lines), "  "))

    proofs = _proofs(matrix)
    if proofs:
        click.echo("\nChanges to existing code:")
        click.echo(textwrap.indent("\n".join(proofs), "  "))

    not_covered = matrix.not_covered()
    if not_covered:
        click.echo("\nNot covered:")
        click.echo(textwrap.indent("\n".join(not_covered), "  "))

    click.echo()
    if matrix.actions:
        click.echo(reports.actions_line(matrix.actions))
    click.echo(_summary(matrix))


def _show_causes(row: Row) -> None:
    """Print each cause once. A revision that cannot be fetched stops all its sets alike."""
    sets_by_outcome: dict[tuple[str, str, str], list[str]] = {}
    for cell in row.cells:
        if cell.needs_attention:
            outcome = (cell.result, cell.step, cell.cause)
            sets_by_outcome.setdefault(outcome, []).append(cell.set)

    for (result, step, cause), set_names in sets_by_outcome.items():
        verdict = output.coloured(in_words(result))
        click.echo(f"\n{row.title}, {', '.join(set_names)}: {verdict} ({step})")
        click.echo(textwrap.indent(cause, "  "))


def _proofs(matrix: Matrix) -> list[str]:
    """Say, for each cell that passed with a change to existing code, how much of that ran."""
    lines = []
    for row in matrix.rows:
        for cell in row.passing_cells:
            if cell.coverage:
                lines.append(f"{row.title}, {cell.set}: {evidence.total_coverage(cell.coverage)}")
    return lines


def _patch_news(matrix: Matrix) -> dict[str, list[str]]:
    """List by heading the patches that need their owner's eye, each with its rows."""
    lines_by_heading = {}
    for fit, heading in _HEADINGS_OF_FITS.items():
        titles_by_patch: dict[str, list[str]] = {}
        for row in matrix.rows:
            for cell in row.cells:
                for source in cell.patches_that(fit):
                    titles_by_patch.setdefault(f"{cell.set}: {source}", []).append(row.title)
        lines = [f"{patch} ({', '.join(titles)})" for patch, titles in titles_by_patch.items()]
        if lines:
            lines_by_heading[heading] = lines
    return lines_by_heading


def _summary(matrix: Matrix) -> str:
    numbers = Counter(cell.result for cell in matrix.cells)
    counts = []
    for result in CellResult:
        if numbers[result]:
            counts.append(f"{numbers[result]} {in_words(result)}")
    return f"To the depth of {matrix.depth}: {', '.join(counts)}. Result: {matrix.result.words}."


def as_json(matrix: Matrix) -> Json:
    return {
        "result": matrix.result,
        "depth": matrix.depth,
        "cells": [_cell_json(cell) for cell in matrix.cells],
        "actions": matrix.actions,
    }


def _cell_json(cell: Cell) -> Json:
    return {
        "release": cell.release,
        "set": cell.set,
        "result": cell.result,
        "step": cell.step,
        "cause": cell.cause,
        "commit": cell.commit,
        "is_fault": cell.is_fault,
        "not_covered": [*cell.not_covered, *cell.left_out],
        "with": cell.names,
        "patches": [{"name": source, "result": fit} for source, fit in cell.patches],
        "coverage": [reports.coverage_json(file) for file in cell.coverage],
    }


def as_junit(matrix: Matrix) -> bytes:
    """Write a suite for each revision, with a case for each set."""
    suites = []
    for row in matrix.rows:
        cases = [_as_case(cell) for cell in row.cells]
        suites.append(junit.Suite(name=row.title, cases=cases))
    return junit.write(suites)


def _as_case(cell: Cell) -> Case:
    if cell.result is CellResult.PASSED:
        items = [*cell.not_covered, *cell.left_out]
        limits = "".join(f"not covered: {item}\n" for item in items)
        return Case(name=cell.set, result=CaseVerdict.PASSED, message=limits)

    message = f"{in_words(cell.result)} ({cell.step}): {cell.cause}"
    if cell.result is CellResult.FAILED:
        return Case(name=cell.set, result=CaseVerdict.FAILED, message=message)
    return Case(name=cell.set, result=CaseVerdict.SKIPPED, message=message)


def as_markdown(matrix: Matrix) -> str:
    """Write a page for the summary of a CI job. More can be appended after it."""
    paragraphs = ["## tfpatch matrix", _markdown_grid(matrix), _summary(matrix)]
    if matrix.actions:
        paragraphs.append(reports.actions_line(matrix.actions))

    for row in matrix.rows:
        for cell in row.cells:
            if cell.needs_attention:
                place = f"{_escape(row.title)}, {_escape(cell.set)}"
                paragraphs.append(f"### {place}: {in_words(cell.result)} ({cell.step})")
                paragraphs.append(f"<pre>{html.escape(cell.cause)}</pre>")

    for heading, lines in _patch_news(matrix).items():
        paragraphs.append(f"### {heading}")
        paragraphs.append("\n".join(f"- {_escape(line)}" for line in lines))

    proofs = _proofs(matrix)
    if proofs:
        paragraphs.append("### Changes to existing code")
        paragraphs.append("\n".join(f"- {_escape(proof)}" for proof in proofs))

    not_covered = matrix.not_covered()
    if not_covered:
        paragraphs.append("### Not covered")
        paragraphs.append("\n".join(f"- {_escape(item)}" for item in not_covered))
    return "\n\n".join(paragraphs) + "\n\n"


def _markdown_grid(matrix: Matrix) -> str:
    headings = ["Release", *(_escape(name) for name in matrix.set_names)]
    lines = [headings, ["---"] * len(headings)]
    for row in matrix.rows:
        line = [_escape(row.title)]
        for cell in row.cells:
            line.append(f"{_MARKS[cell.result]} {in_words(cell.result)}")
        lines.append(line)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escape(text: str) -> str:
    """Write each character that Markdown or HTML could act on as its number."""
    return _SPECIAL_IN_MARKDOWN.sub(_as_character_reference, text)


def _as_character_reference(match: re.Match[str]) -> str:
    return f"&#{ord(match[0])};"
