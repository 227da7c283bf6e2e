"""The report of a build or a test run, as text, as JSON and as a JUnit file."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from tfpatch.actions.wording import count
from tfpatch.cli import output
from tfpatch.cli.output import Json
from tfpatch.cli.views import swaps
from tfpatch.effects.results import evidence, junit
from tfpatch.effects.results.report import (
    Case,
    CaseVerdict,
    Command,
    Result,
    RunReport,
    TargetReport,
)
from tfpatch.plan.swap.proof import FileCoverage

# Of more targets, or more cases in a target, only those that need attention are listed.
_MOST_TARGETS = 40
_MOST_CASES = 20
_MOST_NAMES_IN_A_SENTENCE = 3

_ORDER_IN_SUMMARY = (Result.PASSED, Result.BUILT, Result.ANALYSED, Result.FAILED, Result.NOT_RUN)


def show(report: RunReport) -> None:
    """Print the logs of failures, then each target, and last what the run does not cover."""
    for warning in report.warnings:
        output.say(warning)
    _show_failures(report)
    _show_targets(report)
    swaps.show(report)
    _show_benchmarks(report)

    for problem in report.problems:
        click.echo(f"{output.coloured('error:')} {problem}")
    if report.public_names:
        click.echo(f"Public names: {', '.join(report.public_names)}")
    # After a failure or a refusal, that no test ran is no news.
    if report.result is not Result.FAILED and not report.refusals:
        for name, reason in report.untested_sets.items():
            if report.is_swap:
                click.echo(f"Nothing speaks for {name}: {reason}")
            else:
                click.echo(f"No test of {name} ran: {reason}")
    if report.not_covered:
        click.echo("Not covered:")
        for item in report.not_covered:
            click.echo(f"  {item}")
    for note in report.notes:
        click.echo(f"{output.coloured('note:')} {note}")
    if report.actions:
        click.echo(actions_line(report.actions))
    click.echo(_summary(report))


def _show_benchmarks(report: RunReport) -> None:
    if not report.benchmarks:
        return
    click.echo("Benchmarks, at -O2:")
    for figure in report.benchmarks:
        time = "no time" if figure.seconds is None else f"{figure.seconds * 1e6:,.1f} us"
        if figure.iterations:
            time += f" ({count(figure.iterations, 'iteration')})"
        click.echo(f"  {figure.name}: {time}")


def _show_failures(report: RunReport) -> None:
    """Print each cause once. One file that does not compile fails every target that needs it."""
    names_by_log: dict[str, list[str]] = {}
    for target in report.targets:
        if target.result is Result.FAILED and target.log_tail:
            name = target.label
            if target.log:
                name += f" ({target.log})"
            names_by_log.setdefault(target.log_tail, []).append(name)

    for log_tail, names in names_by_log.items():
        click.echo(f"--- {_some_of(names)}\n{log_tail}\n")


def _show_targets(report: RunReport) -> None:
    """Print a table of the targets with their cases. Tests come last, near the summary."""
    is_long = len(report.targets) > _MOST_TARGETS
    rows = []
    for target in sorted(report.targets, key=lambda target: (target.is_test, target.label)):
        if is_long and target.result in (Result.PASSED, Result.BUILT):
            continue
        rows.append((target.result.words, target.label, _details(target)))
        for case in _cases_to_list(target):
            word = "excused" if case.is_excused else case.result
            details = ""
            if case.needs_gpu:
                word, details = Result.NOT_RUN.words, "it needs a GPU"
            rows.append((f"  {word}", f"  {case.name}", details))
    output.table(rows)


def _cases_to_list(target: TargetReport) -> list[Case]:
    is_long = len(target.cases) > _MOST_CASES
    cases = []
    for case in target.cases:
        # A test with no framework has one case, which stands for the target itself.
        if case.name == target.label:
            continue
        if is_long and case.result is CaseVerdict.PASSED:
            continue
        cases.append(case)
    return cases


def _details(target: TargetReport) -> str:
    details = []
    if target.cause:
        details.append(target.cause)

    cases_run = [case for case in target.cases if case.result is not CaseVerdict.SKIPPED]
    if cases_run:
        details.append(count(len(cases_run), "case"))

    if target.cached:
        details.append("cached")
    elif target.seconds:
        details.append(f"{target.seconds:.1f} s")
    return ", ".join(details)


def actions_line(actions: Mapping[str, int]) -> str:
    """Say how many of Bazel's actions came from a cache. The keys are Bazel's own words."""
    hits = 0
    details = []
    for place, number in actions.items():
        details.append(f"{place}: {number}")
        if place.endswith("cache hit"):
            hits += number
    total = sum(actions.values())
    return f"Bazel's actions: {hits} of {total} came from a cache ({', '.join(details)})."


def _summary(report: RunReport) -> str:
    if report.command is Command.TEST:
        noun, targets = "Tests", report.tests
    else:
        noun, targets = "Targets", report.targets

    numbers = Counter(target.result for target in targets)
    counts = []
    for result in _ORDER_IN_SUMMARY:
        if numbers[result]:
            counts.append(f"{numbers[result]} {result.words}")

    tally = ", ".join(counts) or "none"
    if report.wheel:
        tally += f", against the TensorFlow {report.wheel} wheel"
    sentences = [f"{noun}: {tally}.", *swaps.totals(report), verdict(report.result, [report])]
    return " ".join(sentences)


def verdict(result: Result, reports: Sequence[RunReport]) -> str:
    """Word the end of a summary: the result, and then what it does not speak for.

    Many readers see only the last line, so a pass must carry its limits there.
    """
    tests_not_run = []
    gpu_cases = []
    untested_sets = []
    unproven_sets = []
    missing_changes = set()
    for report in reports:
        # A refused file has a sentence of its own.
        missing_changes.update(set(report.missing_changes) - report.refusals.keys())
        if report.command is not Command.TEST:
            continue
        where = f" on {report.wheel}" if len(reports) > 1 else ""
        for test in report.tests:
            if test.result is Result.NOT_RUN:
                tests_not_run.append(test.label + where)
            else:
                gpu_cases += [case.name + where for case in test.cases if case.needs_gpu]
        if report.result is Result.FAILED:
            continue
        names = [name + where for name in report.untested_sets]
        if not report.is_swap:
            untested_sets += names
        elif len(report.sets) > 1:  # for a single set, the files' own limits say it all
            unproven_sets += names

    sentences = [f"Result: {output.coloured(result.words)}."]
    if result is Result.NOT_RUN:
        sentences += _reasons_not_run(reports)
    sentences += _limits_of_swaps(reports)
    if len(tests_not_run) == 1:
        sentences.append(f"1 test was not run: {tests_not_run[0]}.")
    elif tests_not_run:
        sentences.append(f"{len(tests_not_run)} tests were not run: {_some_of(tests_not_run)}.")
    if gpu_cases:
        sentences.append(f"Not run, for want of a GPU: {_some_of(gpu_cases)}.")
    if untested_sets:
        sentences.append(f"No test was run for {_some_of(untested_sets)}.")
    if unproven_sets:
        sentences.append(f"Nothing speaks for {_some_of(unproven_sets)}.")
    if missing_changes:
        paths = _some_of(sorted(missing_changes))
        sentences.append(f"The change to {paths} was neither built nor run.")
    return " ".join(sentences)


def _reasons_not_run(reports: Sequence[RunReport]) -> list[str]:
    """Say why a run on a tree had nothing to run, or nothing to show for it."""
    sentences = []
    for report in reports:
        for target in report.targets:
            is_left_out = target.is_required and target.result is Result.NOT_RUN
            if is_left_out and not target.is_test and target.label not in report.refusals:
                sentences.append(f"Nothing ran for {target.label}: {target.cause}.")
        if report.lacks_proof and not report.tests:
            sentences.append("No test case was found or chosen.")
        elif report.lacks_proof and any(file.ran for file in report.coverage):
            sentences.append("Only new files ran, and no changed line of existing code.")
        elif report.lacks_proof:
            sentences.append("No case that passed ran a changed line.")
    return list(dict.fromkeys(sentences))[:_MOST_NAMES_IN_A_SENTENCE]


def _limits_of_swaps(reports: Sequence[RunReport]) -> list[str]:
    """Name the changed files that were refused, and those of which no line ran."""
    refused = []
    not_covered = []
    for report in reports:
        where = f" on {report.wheel}" if len(reports) > 1 else ""
        refused += [path + where for path in report.refusals]
        # Only cases that pass count, so after a failure this would mislead.
        if report.result is not Result.FAILED:
            not_covered += [file.path + where for file in report.coverage if not file.ran]

    sentences = []
    if refused:
        sentences.append(f"Refused: {_some_of(refused)}.")
    if not_covered:
        sentences.append(f"Not covered: {_some_of(not_covered)}.")
    return sentences


def _some_of(names: Sequence[str]) -> str:
    """List the first few names, and count the rest."""
    listed = ", ".join(names[:_MOST_NAMES_IN_A_SENTENCE])
    remaining = len(names) - _MOST_NAMES_IN_A_SENTENCE
    if remaining > 0:
        return f"{listed} and {remaining} more"
    return listed


def write_junit(report: RunReport, path: Path) -> None:
    path.write_bytes(junit.write(junit.suites_of(report)))


def as_json(report: RunReport) -> Json:
    document: Json = {
        "result": report.result,
        "command": report.command,
        "targets": [_target_json(target) for target in report.targets],
        "problems": report.problems,
        "not_covered": report.not_covered,
        "wheel": report.wheel,
        "public_names": report.public_names,
        "sets": {name: reason or "" for name, reason in report.sets.items()},
        "actions": report.actions,
        "warnings": report.warnings,
        "missing_changes": report.missing_changes,
        "refusals": [{"file": path, "reason": reason} for path, reason in report.refusals.items()],
        "coverage": [coverage_json(file) for file in report.coverage],
        "baseline": report.baseline,
        "notes": report.notes,
    }
    if report.benchmarks:
        document["benchmarks"] = [dataclasses.asdict(figure) for figure in report.benchmarks]
    return document


def coverage_json(file: FileCoverage) -> Json:
    return {"file": file.path, "changed": file.changed, "ran": file.ran, "not_run": file.not_run}


def _target_json(target: TargetReport) -> Json:
    return {
        "label": target.label,
        "is_test": target.is_test,
        "result": target.result,
        "cause": target.cause,
        "cached": target.cached,
        "seconds": target.seconds,
        "cases": [_case_json(case) for case in target.cases],
        "log": target.log,
        "log_tail": target.log_tail,
        "is_required": target.is_required,
    }


def _case_json(case: Case) -> Json:
    return {
        "name": case.name,
        "result": case.result,
        "seconds": case.seconds,
        "message": case.message,
        "is_unfinished": case.is_unfinished,
        "needs_gpu": case.needs_gpu,
        "baseline": case.baseline,
        "baseline_message": case.baseline_message,
        "baseline_crashed": case.baseline_crashed,
        "is_excused": case.is_excused,
        "effect": evidence.effect_on(case),
    }
