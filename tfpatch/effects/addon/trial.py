"""One run of `try`: describe it, build the library, and run the sets' own tests."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from tfpatch.effects.addon import hints, library
from tfpatch.effects.addon.library import Build
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.addon.testing import Tester
from tfpatch.effects.addon.worker import Worker
from tfpatch.effects.results.report import Command, Result, RunReport, TargetReport, why_untested
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache
from tfpatch.ground.system.say import Say
from tfpatch.model.sets.model import PatchSet
from tfpatch.plan.run import without_tree
from tfpatch.plan.run.describing import describe
from tfpatch.plan.run.description import RunDescription

_NEVER_COVERED = "BUILD rules and other wiring, real API generation, and TensorFlow's own tests"


def run(
    *,
    sets: Sequence[PatchSet],
    named: Collection[str],
    worker: Worker,
    settings: Settings,
    say: Say,
) -> RunReport:
    """Build and test the sets. `named` are those that were asked for, rather than required."""
    report = report_on_other_releases(sets, worker.wheel)
    if report:
        for name in named:
            report.sets[name] = report.not_covered[0]
        return report

    with built(sets, wheel=worker.wheel, settings=settings, say=say) as (build, report):
        if report.result is not Result.FAILED:
            Tester(build=build, worker=worker, settings=settings, say=say).run(report)
    judge_sets(named, build.description, report)
    return report


def describe_run(sets: Sequence[PatchSet], wheel: Wheel) -> RunDescription:
    """Plan the sets for the wheel's release, with no tree, and describe the run."""
    return describe(without_tree.plan(sets, wheel.release), wheel)


def report_on_other_releases(sets: Sequence[PatchSet], wheel: Wheel) -> RunReport | None:
    """Return a report of "not run" if any set is for another release than the wheel's."""
    report = RunReport(command=Command.TEST, wheel=wheel.version)
    for patch_set in sets:
        if wheel.release not in patch_set.tensorflow:
            reason = f"it is for TensorFlow {patch_set.tensorflow}"
            report.not_covered.append(f"{patch_set.name}: {reason}")
    if not report.not_covered:
        return None
    return report


@contextmanager
def built(
    sets: Sequence[PatchSet], *, wheel: Wheel, settings: Settings, say: Say
) -> Iterator[tuple[Build, RunReport]]:
    """Compile the sets, and give the build with a report in which no test has run yet.

    No other tfpatch touches the build's files while the block runs.
    """
    description = describe_run(sets, wheel)
    report = RunReport(
        command=Command.TEST,
        wheel=wheel.version,
        not_covered=[str(omission) for omission in description.not_covered],
        missing_changes=description.missing_changes,
    )

    origins = [patch_set.source for patch_set in sets]
    key = cache.key(origins, wheel.python, settings.optimised)
    with cache.reserved(say, "addons", key) as place:
        build = library.build(
            description, wheel=wheel, settings=settings, place=place, report=report, say=say
        )
        _list_tests(description, report)
        report.not_covered.append(_NEVER_COVERED)
        yield build, report
        report.notes += hints.after_failure(report)


def _list_tests(description: RunDescription, report: RunReport) -> None:
    """Add every test to the report as "not run". Only running one gives it another result."""
    for path in description.runnable_tests:
        cause = "the library was not built"
        report.targets.append(TargetReport(label=path, is_test=True, cause=cause))
    for path, reason in description.tests_not_run.items():
        report.targets.append(TargetReport(label=path, is_test=True, cause=str(reason)))


def judge_sets(named: Collection[str], description: RunDescription, report: RunReport) -> None:
    """Record which of the named sets no test speaks for. A required set's tests do not."""
    for name in named:
        own_tests = []
        for target in report.tests:
            if description.tests[target.label].set_name == name:
                own_tests.append(target)
        report.sets[name] = why_untested(own_tests)
