"""Printing. Results go to stdout, and news and errors to stderr. Only a terminal gets colour."""

import json
import os
from collections.abc import Sequence
from typing import Any

import click

from tfpatch.actions.reporter import Reporter
from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import TfpatchError

Json = dict[str, Any]

_WORDS_BY_COLOUR = {
    "green": {
        "add",
        "analysed",
        "applied",
        "built",
        "fits",
        "passed",
        "replaced",
        "restored",
        "reverted",
    },
    "yellow": {
        "edit",
        "excused",
        "forgotten",
        "merged",
        "modified",
        "not run",
        "note:",
        "out of date",
        "partial",
        "refused",
        "skipped",
        "warning:",
    },
    "red": {"BROKEN:", "conflict", "delete", "error:", "failed", "gone"},
}


def coloured(text: str) -> str:
    """Give a status word its colour, and leave any other text as it is.

    `click.echo` takes the colour off again where the stream is no terminal.
    """
    if os.environ.get("NO_COLOR"):
        return text
    for colour, words in _WORDS_BY_COLOUR.items():
        if text.strip() in words:
            return click.style(text, fg=colour)
    return text


def say(message: str) -> None:
    """Print a message on stderr, clear of any spinner or bar."""
    with progress.paused():
        click.echo(message, err=True)


class _TerminalReporter(Reporter):
    def label(self, word: str) -> str:
        return coloured(word)


REPORTER: Reporter = _TerminalReporter(on_message=say)


def note(message: str) -> None:
    """Print a message on stderr, marked as a note."""
    REPORTER.note(message)


def table(rows: Sequence[Sequence[str]], *, indent: str = "") -> None:
    """Print rows in aligned columns, with each status word in its colour."""
    widths = []
    for column in zip(*rows, strict=True):
        widths.append(max(len(cell) for cell in column))

    for *first_cells, last_cell in rows:
        # A cell is padded before it is coloured, since the colour's codes take no room on screen.
        cells = []
        for cell, width in zip(first_cells, widths, strict=False):
            cells.append(coloured(cell.ljust(width)))
        cells.append(coloured(last_cell))
        line = indent + "  ".join(cells)
        click.echo(line.rstrip())


def json_text(document: Json, *, on_one_line: bool = False) -> str:
    """Write a document as JSON. A command that prints many documents gives each one line."""
    if on_one_line:
        return json.dumps(document)
    return json.dumps(document, indent=2)


def print_json(document: Json, *, on_one_line: bool = False) -> None:
    click.echo(json_text(document, on_one_line=on_one_line))


def error(failure: TfpatchError, *, as_json: bool, on_one_line: bool = False) -> int:
    """Print an error with its problems and its hint, and return its exit status."""
    say(f"{coloured('error:')} {failure.message}")
    problems = [str(problem) for problem in failure.problems]
    for problem in problems:
        say("  " + problem.replace("\n", "\n    "))
    if failure.hint:
        say(failure.hint)

    if as_json:
        document = _error_json(
            message=failure.message,
            problems=problems,
            hint=failure.hint,
            exit_status=failure.exit_status,
        )
        print_json(document, on_one_line=on_one_line)
    return failure.exit_status


def usage_error(failure: click.ClickException, *, as_json: bool) -> None:
    """Print an error in the command line itself, with the verb's usage line."""
    failure.show()
    if as_json:
        print_json(_error_json(message=failure.format_message(), exit_status=failure.exit_code))


def _error_json(
    *, message: str, exit_status: int, problems: Sequence[str] = (), hint: str = ""
) -> Json:
    return {
        "error": {
            "message": message,
            "problems": problems,
            "hint": hint,
            "exit_status": exit_status,
        }
    }
