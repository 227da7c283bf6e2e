"""Whether a run of several sets on a tree speaks for one of them.

The run sees all sets as one change. A set has passed only if its own lines ran or, where it
changes no existing code, if one of its own tests passed.
"""

from collections.abc import Sequence

from tfpatch.effects.results.report import Result, RunReport, TargetReport, why_untested
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff import linediff
from tfpatch.plan.set_plan import SetPlan, combine
from tfpatch.plan.swap.proof import FileCoverage, deciding_files


def tests_by_path(plan: SetPlan, report: RunReport) -> list[TargetReport]:
    """List the tests that a set adds, changes or names, in a report whose labels are paths."""
    own_paths = {*plan.tests, *(change.path for change in plan.changes)}
    return [test for test in report.tests if test.label in own_paths]


def why_unproven(
    plan: SetPlan, report: RunReport, *, plans: Sequence[SetPlan], own_tests: Sequence[TargetReport]
) -> str | None:
    """Say why a run of all `plans` is no evidence for one of them. Return None if it is."""
    own_changes = {change.path: change for change in plan.changes}
    for path, reason in report.refusals.items():
        if path in own_changes:
            return f"{path}: {reason}"
    for test in own_tests:
        if test.result is Result.FAILED:
            return test.cause or "its tests failed"
        if test.is_required and test.result is Result.NOT_RUN:
            return f"{test.label}: {test.cause}"
    for path in report.missing_changes:
        if path in own_changes:
            return f"the change to {path} was not run"
    if own_tests and all(test.lacks_own_cases for test in own_tests):
        return "none of the cases that it adds or edits ran"

    own_files = deciding_files(file for file in report.coverage if file.path in own_changes)
    if not own_files:
        return why_untested(own_tests)
    net_changes = {change.path: change for change in combine(plans)}
    for file in own_files:
        # The user may have edited a file since the sets' changes to it cancelled out.
        net_change = net_changes.get(file.path)
        if net_change and _has_line_that_ran(own_changes[file.path], file, net_change=net_change):
            return None
    return "none of its changed lines ran"


def _has_line_that_ran(change: Change, file: FileCoverage, *, net_change: Change) -> bool:
    """Whether any line that ran is this change's, and not another set's in the same file."""
    if change == net_change:
        return bool(file.ran)

    own_lines = _lines_left_by(change, net_change.after)
    if own_lines.isdisjoint(file.changed):
        # Which of the changed lines stands for a deletion is not known, so all must have run.
        return _deletes_lines(change) and not file.not_run
    return not own_lines.isdisjoint(file.ran)


def _lines_left_by(change: Change, final_file: File | None) -> set[int]:
    """Find the lines that a change writes, by their numbers once all later sets have run."""
    after = _lines(change.after)
    written: set[int] = set()
    for block in linediff.differences(_lines(change.before), after):
        written.update(range(block.new_start, block.new_end))

    later_blocks = linediff.differences(after, _lines(final_file))
    numbers = set()
    for index in written:
        if any(block.start <= index < block.end for block in later_blocks):
            continue  # a later set has replaced it
        shift = 0
        for block in later_blocks:
            if block.end <= index:
                shift = block.new_end - block.end
        numbers.add(index + shift + 1)
    return numbers


def _deletes_lines(change: Change) -> bool:
    blocks = linediff.differences(_lines(change.before), _lines(change.after))
    return any(block.is_removal for block in blocks)


def _lines(file: File | None) -> list[bytes]:
    if not file:
        return []
    return file.data.split(b"\n")
