"""How the verbs that build and test show a report."""

from collections.abc import Sequence

import click

from tfpatch.cli import output
from tfpatch.effects.results.report import (
    ANALYSED,
    BUILT,
    FAILED,
    NOT_RUN,
    PASSED,
    SKIPPED,
    Outcome,
    Report,
)

_MOST_ROWS = 40  # beyond these, only what needs attention is listed
_MOST_NAMES = 3  # in the last line


def show(report: Report) -> None:
    for warning in report.warnings:
        output.say(warning)
    _show_failures(report)
    rows = []
    is_brief = len(report.targets) > _MOST_ROWS
    for outcome in sorted(report.targets, key=lambda outcome: (outcome.is_test, outcome.label)):
        if not (is_brief and outcome.result in (PASSED, BUILT)):
            rows.append((outcome.result.replace("-", " "), outcome.label, _detail(outcome)))
            listed = [
                case
                for case in outcome.cases
                if case.result != PASSED or len(outcome.cases) <= _MOST_ROWS // 2
            ]
            rows += [
                (f"  {case.result}", f"  {case.name}", "")
                for case in listed
                if case.name != outcome.label
            ]
    output.table(rows)
    for problem in report.problems:
        click.echo(f"{output.word('error:')} {problem}")
    if report.public_names:
        click.echo(f"Public names: {', '.join(report.public_names)}")
    for name, why in report.sets.items():
        if why and report.result != FAILED:
            click.echo(f"No test of {name} ran: {why}")
    if report.not_covered:
        click.echo("Not covered:\n" + "\n".join(f"  {item}" for item in report.not_covered))
    if report.actions:
        click.echo(actions_line(report.actions))
    click.echo(_summary(report))


def _show_failures(report: Report) -> None:
    """Print each cause once. One file that does not compile fails every target that needs it."""
    names_by_cause: dict[str, list[str]] = {}
    for outcome in report.targets:
        if outcome.result == FAILED and outcome.log_tail:
            name = f"{outcome.label} ({outcome.log})" if outcome.log else outcome.label
            names_by_cause.setdefault(outcome.log_tail, []).append(name)
    for cause, names in names_by_cause.items():
        click.echo(f"--- {_some_of(names)}\n{cause}\n")


def actions_line(actions: dict[str, int]) -> str:
    hits = sum(count for how, count in actions.items() if how.endswith("cache hit"))
    details = ", ".join(f"{how}: {count}" for how, count in actions.items())
    return (
        f"Bazel's actions: {hits} of {sum(actions.values())} came from a cache ({details})."
        * bool(actions)
    )


def _detail(outcome: Outcome) -> str:
    ran = [case for case in outcome.cases if case.result != SKIPPED]
    facts = [outcome.cause, output.count(len(ran), "case") if ran else ""]
    facts.append(
        "cached" if outcome.cached else f"{outcome.seconds:.1f} s" if outcome.seconds else ""
    )
    return ", ".join(filter(None, facts))


def _summary(report: Report) -> str:
    is_test = report.command == "test"
    results = [outcome.result for outcome in report.targets if outcome.is_test or not is_test]
    counts = []
    for result in (PASSED, BUILT, ANALYSED, FAILED, NOT_RUN):
        if result in results:
            counts.append(f"{results.count(result)} {result.replace('-', ' ')}")
    noun = "Tests" if is_test else "Targets"
    against = f", against the TensorFlow {report.wheel} wheel" if report.wheel else ""
    return f"{noun}: {', '.join(counts) or 'none'}{against}. {verdict(report.result, [report])}"


def verdict(result: str, reports: Sequence[Report]) -> str:
    """Word the end of a summary: the result, and the tests that it does not speak for."""
    sentences = [f"Result: {output.word(result.replace('-', ' '))}."]
    tests = []
    untested_sets = []
    changes = sorted({path for report in reports for path in report.missing_changes})
    for report in reports:
        if report.command != "test":
            continue
        where = f" on {report.wheel}" if len(reports) > 1 else ""
        for outcome in report.targets:
            if outcome.is_test and outcome.result == NOT_RUN:
                tests.append(outcome.label + where)
        if report.result != FAILED:
            untested_sets += [name + where for name, why in report.sets.items() if why]
    if tests:
        verb = "was" if len(tests) == 1 else "were"
        sentences.append(f"{output.count(len(tests), 'test')} {verb} not run: {_some_of(tests)}.")
    if untested_sets:
        sentences.append(f"No test was run for {_some_of(untested_sets)}.")
    if changes:
        sentences.append(f"The change to {_some_of(changes)} was neither built nor run.")
    return " ".join(sentences)


def _some_of(names: Sequence[str]) -> str:
    listed = ", ".join(names[:_MOST_NAMES])
    if len(names) > _MOST_NAMES:
        return f"{listed} and {len(names) - _MOST_NAMES} more"
    return listed
