"""What a run shows of a change to existing code: its effect on each case, and the lines that ran.

The terminal and JUnit XML both take their words from here.
"""

from collections.abc import Sequence
from enum import StrEnum

from tfpatch.effects.results.report import Case, CaseVerdict, RunReport
from tfpatch.plan.swap.proof import FileCoverage

_MOST_LINE_RANGES = 12


class Effect(StrEnum):
    """What a change does to one case, going by a run without it."""

    MENDS = "mends"
    BREAKS = "breaks"
    FAILS_EITHER_WAY = "fails-either-way"


def effect_on(case: Case) -> Effect | None:
    """Compare a case with its baseline. Return None if it passes in both, or ran in only one."""
    if case.result is CaseVerdict.PASSED and case.baseline is CaseVerdict.FAILED:
        return Effect.MENDS
    if case.result is CaseVerdict.FAILED and case.baseline is CaseVerdict.PASSED:
        return Effect.BREAKS
    if case.result is CaseVerdict.FAILED and case.baseline is CaseVerdict.FAILED:
        return Effect.FAILS_EITHER_WAY
    return None


def describe_effect(effect: Effect, case: Case, *, baseline: str) -> str:
    """Word an effect, to follow the case's name. `baseline` is such as "the stock wheel"."""
    verb_before = "crashes" if case.baseline_crashed else "fails"
    if effect is Effect.MENDS:
        return f"{verb_before} on {baseline}, and passes with the change"
    if effect is Effect.BREAKS:
        return f"passes on {baseline}, and fails with the change"
    if case.is_excused:
        return f"{verb_before} on {baseline} too, so it does not count against the change"
    return f"{verb_before} on {baseline}, and still fails with the change"


def describe_coverage(file: FileCoverage) -> str:
    """Say how many of a file's changed lines ran, and which did not."""
    if not file.changed:
        return "not covered: none of its changed lines holds code that runs"
    tally = total_coverage([file])
    if not file.not_run:
        return tally
    if not file.ran:
        return f"not covered: {tally} ({_line_ranges(file.not_run)})"
    return f"{tally}; not {_line_ranges(file.not_run)}"


def limits(report: RunReport) -> list[str]:
    """List the refused files and the changed lines that did not run, for a reader of plain text."""
    lines = [f"{path}: refused: {reason}" for path, reason in report.refusals.items()]
    for file in report.coverage:
        if file.not_run or not file.ran:
            lines.append(f"{file.path}: {describe_coverage(file)}")
    return lines


def total_coverage(files: Sequence[FileCoverage]) -> str:
    """Write a tally such as "9 of 9 changed lines ran"."""
    changed = sum(len(file.changed) for file in files)
    ran = sum(len(file.ran) for file in files)
    noun = "line" if changed == 1 else "lines"
    return f"{ran} of {changed} changed {noun} ran"


def _line_ranges(lines: Sequence[int]) -> str:
    """Write line numbers as in "lines 3-5, 9"."""
    runs: list[list[int]] = []
    for line in sorted(lines):
        if runs and runs[-1][-1] == line - 1:
            runs[-1].append(line)
        else:
            runs.append([line])

    words = []
    for run in runs[:_MOST_LINE_RANGES]:
        if len(run) == 1:
            words.append(str(run[0]))
        else:
            words.append(f"{run[0]}-{run[-1]}")
    if len(runs) > _MOST_LINE_RANGES:
        words.append("and more")
    noun = "line" if len(lines) == 1 else "lines"
    return f"{noun} {', '.join(words)}"
