"""Building, testing or listing what a checkout's applied sets affect."""

from dataclasses import replace
from pathlib import Path

from tfpatch.actions import build_gate, nearest_wheel
from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results.runs import CaseResult, RunResult, TargetResult
from tfpatch.actions.results.verdict import Verdict
from tfpatch.effects.bazel import job
from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.job import TargetList
from tfpatch.effects.bazel.options import BuildOptions, Scope
from tfpatch.effects.checkout import access
from tfpatch.effects.results import evidence
from tfpatch.effects.results.report import Case, Command, RunReport, TargetReport
from tfpatch.effects.wheel import install, probe
from tfpatch.ground.system.errors import Problem
from tfpatch.model.layout import versions
from tfpatch.model.layout.root import find_root


def run_build(
    tree: Path | None, options: BuildOptions, *, check: bool = True, reporter: Reporter
) -> RunReport:
    """Build what the applied sets affect. With `check`, an error in them stops it first."""
    changes = _read_applied_changes(tree, check=check, reporter=reporter)
    options = _with_wheel_chosen(options, changes)
    return job.build_or_test(Command.BUILD, changes, options, say=reporter.say)


def run_tests(
    tree: Path | None, options: BuildOptions, *, check: bool = True, reporter: Reporter
) -> RunReport:
    """Test what the applied sets affect. With `check`, an error in them stops it first."""
    changes = _read_applied_changes(tree, check=check, reporter=reporter)
    options = _with_wheel_chosen(options, changes)
    report = job.build_or_test(Command.TEST, changes, options, say=reporter.say)
    # Bazel builds what is only added to an old file, and that needs no swap.
    if not options.prebuilt or not report.missing_changes:
        return report

    # Most sets only add ops, and should not wait for the code of the swap to load.
    from tfpatch.actions import prebuilt_swap

    python = options.python
    if not python:
        assert options.wheel
        python = str(install.python_with(install.parse_release(options.wheel), reporter.say))
    return prebuilt_swap.complete(report, changes, probe.probe(python), reporter=reporter)


def _with_wheel_chosen(options: BuildOptions, changes: AppliedChanges) -> BuildOptions:
    """Settle which release stands in for the tree in a prebuilt run. Nothing is installed yet."""
    if not options.prebuilt or options.python or not changes.is_tensorflow:
        return options
    if options.wheel:
        release = install.find_release(options.wheel)
    else:
        all_pins = nearest_wheel.default_pins()
        release = nearest_wheel.release_for(versions.release(changes.tree), all_pins)
    return replace(options, wheel=str(release))


def list_targets(
    tree: Path | None,
    *,
    scope: Scope,
    query: bool = False,
    bazel: str | None = None,
    bazel_arguments: tuple[str, ...] = (),
    reporter: Reporter,
) -> TargetList:
    """List the targets that the applied sets affect, and note what that list leaves out.

    The BUILD files give the answer. With `query`, or a `bazel` to ask, Bazel corrects it.
    """
    ask_bazel = query or bool(bazel)
    if bazel_arguments and not ask_bazel:
        raise WrongUsage("Arguments after `--` need --query.")

    changes = _read_applied_changes(tree, check=False, reporter=reporter)
    target_list = job.list_targets(
        changes, scope, ask_bazel=ask_bazel, bazel=bazel, arguments=bazel_arguments
    )

    for doubt in target_list.doubts:
        reporter.note(doubt)
    for label, reason in target_list.left_out.items():
        reporter.note(f"{label} is left out: {reason}")
    for path in target_list.unbuilt_files:
        reporter.note(f"none of these targets builds {path}")
    return target_list


def _read_applied_changes(tree: Path | None, *, check: bool, reporter: Reporter) -> AppliedChanges:
    """Read what the sets change. The lock ends here, so that hours of Bazel block nobody."""
    with access.opened(find_root(tree), reporter.note) as checkout:
        changes = AppliedChanges(checkout)
        if check:
            build_gate.before_building(checkout, reporter=reporter)
    return changes


def as_run_result(report: RunReport) -> RunResult:
    """Copy a report into the frozen types of the public API."""
    return RunResult(
        result=Verdict(report.result),
        targets=tuple(_as_target_result(target) for target in report.targets),
        problems=tuple(Problem(text) for text in report.problems),
        warnings=tuple(report.warnings),
        not_covered=(*report.not_covered, *evidence.limits(report)),
        missing_changes=tuple(report.missing_changes),
        public_names=tuple(report.public_names),
        wheel=report.wheel,
    )


def _as_target_result(target: TargetReport) -> TargetResult:
    return TargetResult(
        label=target.label,
        is_test=target.is_test,
        is_required=target.is_required,
        result=Verdict(target.result),
        cause=target.cause,
        cached=target.cached,
        seconds=target.seconds,
        log=Path(target.log) if target.log else None,
        log_tail=target.log_tail,
        cases=tuple(_as_case_result(case) for case in target.cases),
    )


def _as_case_result(case: Case) -> CaseResult:
    return CaseResult(
        name=case.name,
        result=Verdict(case.result),
        seconds=case.seconds,
        message=case.message,
        is_unfinished=case.is_unfinished,
    )
