"""How findings and chains are shown, and the check that other verbs run first."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from tfpatch.cli import output
from tfpatch.ground.system.errors import Refused
from tfpatch.plan.check.chain import Link, chain
from tfpatch.plan.check.findings import ERROR, WIRING, Finding
from tfpatch.plan.check.run import Result


def _in_order(result: Result) -> list[Finding]:
    return sorted(
        result.findings, key=lambda f: (f.severity != ERROR, f.file, f.line, f.code, f.cause)
    )


def _path(result: Result, finding: Finding) -> str:
    """The file to edit: a set's own, where the tree's is a copy of that."""
    path = Path(result.sources.get(finding.file, finding.file))
    return (
        os.path.relpath(path)
        if path.is_absolute() and path.is_relative_to(Path.cwd())
        else str(path)
    )


def described(result: Result, finding: Finding) -> str:
    head = f"{_path(result, finding)}:{finding.line}: {output.word(f'{finding.severity}:')}"
    return f"{head} {finding.cause} [{finding.code}]\n  {finding.fix}"


def chain_of(result: Result, at: int) -> list[Link]:
    op = result.ops[at]
    return chain(
        result.subject, op, (finding for finding, ops in result.findings.items() if op.name in ops)
    )


def _drawn(links: Sequence[Link], indent: str = "") -> Iterator[str]:
    for link in links:
        is_last = link is links[-1]
        mark = f"  {output.word('BROKEN:')} {', '.join(link.broken_by)}" if link.broken_by else ""
        yield f"{indent}{'└─' if is_last else '├─'} {link.role}: {link.name}{mark}"
        yield from _drawn(link.links, indent + ("   " if is_last else "│  "))


def summary(result: Result) -> str:
    errors = len(result.errors)
    counts = (
        f"{output.count(errors, 'error')}, {output.count(len(result.findings) - errors, 'warning')}"
    )
    files = f" and {output.count(len(result.files), 'changed file')}" * bool(result.files)
    return f"Checked {output.count(len(result.ops), 'op')}{files}: {counts}."


def show(result: Result, can_fix: bool) -> None:
    for at, op in enumerate(result.ops):
        click.echo("\n".join([op.name, *_drawn(chain_of(result, at)), ""]))
    for finding in _in_order(result):
        click.echo(described(result, finding))
    click.echo(summary(result))
    if can_fix and any(finding.code in WIRING and ops for finding, ops in result.findings.items()):
        click.echo("`tfpatch check --fix` adds missing wiring.")
    if not result.errors:
        click.echo("Not covered: whether the code compiles, and what it computes.")


def annotate(result: Result) -> None:
    """As workflow commands of GitHub Actions."""

    def escaped(text: str, more: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in f"%\r\n{more}" else c for c in text)

    for f in _in_order(result):
        place = f"file={escaped(_path(result, f), ':,')},line={f.line},title={f.code}"
        click.echo(f"::{f.severity} {place}::{escaped(f.cause + chr(10) + f.fix)}")
    click.echo(summary(result))


def as_document(result: Result) -> dict[str, Any]:
    return {
        "result": "failed" if result.errors else "passed",
        "findings": [
            {
                **{
                    key: getattr(finding, key)
                    for key in ("code", "severity", "file", "line", "cause", "fix")
                },
                "source": result.sources.get(finding.file),
                "ops": result.findings[finding],
                "sets": result.sets.get(finding, []),
            }
            for finding in _in_order(result)
        ],
        "ops": [
            {"name": op.name, "chain": [asdict(link) for link in chain_of(result, at)]}
            for at, op in enumerate(result.ops)
        ],
    }


def stop_on_errors(result: Result, consequence: str) -> None:
    for finding in _in_order(result):
        if finding.severity != ERROR:
            output.say(described(result, finding))
    if result.errors:
        raise Refused(
            f"the check found {output.count(len(result.errors), 'error')}; {consequence}",
            problems=[
                click.unstyle(described(result, f))
                for f in _in_order(result)
                if f.severity == ERROR
            ],
            hint="Mend them, list a code under `ignore` in the manifest, or pass --no-check.",
        )
