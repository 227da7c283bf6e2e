"""What a check found, as text, as JSON and as annotations for GitHub Actions."""

from collections.abc import Iterator, Sequence

import click

from tfpatch.actions import findings
from tfpatch.actions.check import CheckReport
from tfpatch.actions.results.findings import Finding, Severity
from tfpatch.actions.results.verdict import Verdict
from tfpatch.actions.wording import count
from tfpatch.cli import output
from tfpatch.cli.output import Json
from tfpatch.plan.check.chain import Link

# The characters that GitHub's workflow commands need escaped.
_SPECIAL_IN_MESSAGES = "%\r\n"
_SPECIAL_IN_PROPERTIES = "%\r\n:,"


def show(report: CheckReport, *, dry_run: bool, may_suggest_fix: bool) -> None:
    """Print the fixes that were made, each op's chain, the findings and a summary."""
    verb = "would fix" if dry_run else "fixed"
    output.table([(verb, fix.path, fix.edit) for fix in report.fixes])

    for op_name, chain in report.chains.items():
        click.echo(op_name)
        for line in _draw_chain(chain):
            click.echo(line)
        click.echo()

    for finding in report.findings:
        click.echo(findings.describe(finding, label=output.coloured))

    click.echo(_summary(report))
    if may_suggest_fix and report.is_fixable:
        click.echo("`tfpatch check --fix` adds missing wiring.")
    if not report.has_errors:
        click.echo("Not covered: whether the code compiles, and what it computes.")
    _show_left_out(report)


def _show_left_out(report: CheckReport) -> None:
    for sentence in report.left_out:
        click.echo(f"Not covered: {sentence}")


def _draw_chain(links: Sequence[Link], indent: str = "") -> Iterator[str]:
    """Draw links as the branches of a tree, one to a line."""
    for number, link in enumerate(links, start=1):
        if number == len(links):
            branch, trunk = "└─", "   "
        else:
            branch, trunk = "├─", "│  "

        line = f"{indent}{branch} {link.role}: {link.name}"
        if link.broken_by:
            line += f"  {output.coloured('BROKEN:')} {', '.join(link.broken_by)}"
        yield line
        yield from _draw_chain(link.links, indent + trunk)


def _summary(report: CheckReport) -> str:
    subject = count(len(report.chains), "op")
    if report.changed_files:
        subject += f" and {count(len(report.changed_files), 'changed file')}"

    severities = [finding.severity for finding in report.findings]
    errors = count(severities.count(Severity.ERROR), "error")
    warnings = count(severities.count(Severity.WARNING), "warning")
    return f"Checked {subject}: {errors}, {warnings}."


def annotate(report: CheckReport) -> None:
    """Print the findings as workflow commands, which GitHub shows beside the lines."""
    for finding in report.findings:
        path = _escape(findings.path_to_edit(finding), _SPECIAL_IN_PROPERTIES)
        properties = f"file={path},line={findings.line_to_edit(finding)},title={finding.code}"
        message = _escape(f"{finding.cause}\n{finding.fix}", _SPECIAL_IN_MESSAGES)
        click.echo(f"::{finding.severity} {properties}::{message}")
    click.echo(_summary(report))
    _show_left_out(report)


def _escape(text: str, special_characters: str) -> str:
    codes = {ord(character): f"%{ord(character):02X}" for character in special_characters}
    return text.translate(codes)


def as_json(report: CheckReport) -> Json:
    return {
        "result": Verdict.FAILED if report.has_errors else Verdict.PASSED,
        "findings": [_finding_json(finding) for finding in report.findings],
        "ops": [_op_json(name, chain) for name, chain in report.chains.items()],
        "fixes": [{"path": fix.path, "edit": fix.edit} for fix in report.fixes],
        "not_covered": report.left_out,
    }


def _finding_json(finding: Finding) -> Json:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "file": finding.file,
        "line": finding.line,
        "cause": finding.cause,
        "fix": finding.fix,
        "source": finding.source,
        "source_line": finding.source_line,
        "ops": finding.ops,
        "sets": finding.sets,
    }


def _op_json(name: str, chain: Sequence[Link]) -> Json:
    return {"name": name, "chain": [_link_json(link) for link in chain]}


def _link_json(link: Link) -> Json:
    return {
        "role": link.role,
        "name": link.name,
        "broken_by": list(link.broken_by),
        "links": [_link_json(inner) for inner in link.links],
    }
