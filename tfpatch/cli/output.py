"""Results go to stdout; progress and errors to stderr. Colour appears only on a terminal."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import click

from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import BadInput, TfpatchError

_COLOURS = {
    "green": (
        "add",
        "applied",
        "passed",
        "built",
        "analysed",
        "replaced",
        "restored",
        "reverted",
        "fits",
    ),
    "yellow": (
        "edit",
        "modified",
        "out of date",
        "not run",
        "note:",
        "warning:",
        "forgotten",
        "skipped",
        "merged",
    ),
    "red": ("delete", "gone", "failed", "error:", "conflict", "BROKEN:"),
}


def word(text: str) -> str:
    """A status word in its colour."""
    colour = next((colour for colour, words in _COLOURS.items() if text.strip() in words), None)
    return click.style(text, fg=colour) if colour and not os.environ.get("NO_COLOR") else text


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def say(message: str) -> None:
    with progress.paused():
        click.echo(message, err=True)


def note(message: str) -> None:
    say(f"{word('note:')} {message}")


def table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [word(cell.ljust(width)) for cell, width in zip(row[:-1], widths, strict=False)]
        click.echo((indent + "  ".join([*cells, word(row[-1])])).rstrip())


def as_text(value: object) -> str:
    return json.dumps(value, indent=2)


def document(value: object) -> None:
    click.echo(as_text(value))


def make_way(*reports: Path | None) -> None:
    """Clear the reports' places, so as to fail now rather than after hours, and leave no stale result.

    A link stays, and is written through. A pipe or a device is left alone.
    """
    for report in filter(None, reports):
        report.parent.mkdir(parents=True, exist_ok=True)
        if report.is_dir():
            raise BadInput(f"{report} is a folder, and a report needs a file's name")
        if report.is_file() and report.is_symlink():
            report.write_bytes(b"")
        elif report.is_file():
            report.unlink()


def json_error(
    message: str, status: int, problems: Sequence[str] = (), hint: str = "", indent: int | None = 2
) -> None:
    value = {
        "error": {"message": message, "problems": problems, "hint": hint, "exit_status": status}
    }
    click.echo(json.dumps(value, indent=indent))


def error(failure: TfpatchError, as_json: bool, on_one_line: bool = False) -> int:
    say(f"{word('error:')} {failure.message}")
    for problem in failure.problems:
        say("  " + problem.replace("\n", "\n    "))
    if failure.hint:
        say(failure.hint)
    if as_json:
        json_error(
            failure.message,
            failure.exit_status,
            failure.problems,
            failure.hint,
            None if on_one_line else 2,
        )
    return failure.exit_status
