"""The part of a report that is about changes to existing code, as text."""

from collections import Counter
from collections.abc import Iterator

import click

from tfpatch.actions.wording import count
from tfpatch.cli import output
from tfpatch.effects.results import evidence
from tfpatch.effects.results.evidence import Effect
from tfpatch.effects.results.report import Case, CaseVerdict, Result, RunReport

# A planted fault can break hundreds of cases. JSON has them all.
_MOST_CASES_OF_AN_EFFECT = 10
_LONGEST_MESSAGE = 160


def show(report: RunReport) -> None:
    """Print what the change does to the cases, and then what became of each changed file."""
    if report.baseline:
        _show_effects(report, baseline=report.baseline)

    rows = []
    for file in report.coverage:
        # After a failure, "not covered" would read as if the file could not be the cause.
        if file.ran or report.result is not Result.FAILED:
            rows.append((file.path, evidence.describe_coverage(file)))
    for path, reason in report.refusals.items():
        rows.append((path, f"{output.coloured('refused')}: {reason}"))
    if not rows:
        return

    if report.result is Result.FAILED and report.coverage:
        click.echo("Changed files (only the cases that passed count):")
    else:
        click.echo("Changed files:")
    for path, outcome in sorted(rows):
        click.echo(f"  {path}: {outcome}")


def _show_effects(report: RunReport, *, baseline: str) -> None:
    cases_by_effect: dict[Effect, list[Case]] = {effect: [] for effect in Effect}
    for case in _cases(report):
        effect = evidence.effect_on(case)
        if effect:
            cases_by_effect[effect].append(case)
    if not any(cases_by_effect.values()):
        return

    click.echo(f"Compared with {baseline}:")
    for effect, cases in cases_by_effect.items():
        for case in cases[:_MOST_CASES_OF_AN_EFFECT]:
            click.echo(f"  {case.name} {evidence.describe_effect(effect, case, baseline=baseline)}")
            if effect is Effect.MENDS and case.baseline_message.strip():
                headline = case.baseline_message.strip().splitlines()[0]
                click.echo(f"    without it: {headline[:_LONGEST_MESSAGE]}")
        if len(cases) > _MOST_CASES_OF_AN_EFFECT:
            click.echo(f"  and {len(cases) - _MOST_CASES_OF_AN_EFFECT} more like that")


def totals(report: RunReport) -> list[str]:
    """Sum up the baseline and the coverage, as sentences for the last line."""
    sentences = []
    if report.baseline:
        sentences += _totals_of_effects(report, baseline=report.baseline)

    # Only cases that pass count, so after a failure the tally would mislead.
    if report.coverage and report.result is not Result.FAILED:
        sentences.append(f"{evidence.total_coverage(report.coverage)}.")
    return sentences


def _totals_of_effects(report: RunReport, *, baseline: str) -> list[str]:
    cases = list(_cases(report))
    if not cases:
        return []
    if not any(case.baseline in (CaseVerdict.PASSED, CaseVerdict.FAILED) for case in cases):
        return [f"No case ran on {baseline}, so nothing was compared."]

    numbers = Counter(evidence.effect_on(case) for case in cases)
    effects = []
    for effect in (Effect.MENDS, Effect.BREAKS):
        if numbers[effect]:
            effects.append(f"{effect} {count(numbers[effect], 'case')}")

    if effects:
        sentences = [f"The change {' and '.join(effects)}."]
    else:
        sentences = [f"No case tells the change from {baseline}."]

    excused = sum(case.is_excused for case in cases)
    if excused == 1:
        sentences.append("1 case fails either way, and is excused.")
    elif excused:
        sentences.append(f"{excused} cases fail either way, and are excused.")
    return sentences


def _cases(report: RunReport) -> Iterator[Case]:
    for test in report.tests:
        yield from test.cases
