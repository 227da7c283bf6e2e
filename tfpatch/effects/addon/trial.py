"""One run of `try`: build the library, load it, and run the sets' own tests."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from tfpatch.effects.addon import library, model
from tfpatch.effects.addon.library import Settings
from tfpatch.effects.addon.testing import Build, Tester
from tfpatch.effects.addon.worker import Worker
from tfpatch.effects.results.report import FAILED, Outcome, Report, why_untested
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache
from tfpatch.model.sets.model import PatchSet

_NEVER_COVERED = "BUILD rules and other wiring, real API generation, and TensorFlow's own tests"


def run(
    sets: Sequence[PatchSet],
    named: Collection[str],
    worker: Worker,
    settings: Settings,
    say: cache.Say,
) -> Report:
    """Build and test the sets. `named` are those that were asked for, rather than required."""
    with built(sets, worker.wheel, settings, say) as (report, build):
        if build and report.result != FAILED:
            Tester(build=build, worker=worker, settings=settings, say=say).run(report)
    judge_sets(named, build, report)
    return report


def judge_sets(named: Collection[str], build: Build | None, report: Report) -> None:
    """Record which of the named sets no test speaks for. A required set's tests do not."""
    tests = [outcome for outcome in report.targets if outcome.is_test]
    for name in named:
        if build:
            own = [test for test in tests if build.addon.set_of_test[test.label] == name]
            report.sets[name] = why_untested(own)
        else:
            report.sets[name] = report.not_covered[0]


@contextmanager
def built(
    sets: Sequence[PatchSet], wheel: Wheel, settings: Settings, say: cache.Say
) -> Iterator[tuple[Report, Build | None]]:
    """Compile the sets, and give a report in which no test has run yet.

    The build stays as it is within the block. There is none if a set is for another release.
    """
    report = Report("test", [], wheel=wheel.version)
    for patch_set in sets:
        if model.release_of(wheel) not in patch_set.tensorflow:
            report.not_covered.append(
                f"{patch_set.name}: it is for TensorFlow {patch_set.tensorflow}",
            )
    if report.not_covered:
        yield report, None
        return
    addon = model.assemble(sets, wheel)
    report.not_covered = list(addon.not_covered)
    report.missing_changes = addon.missing_changes
    key = cache.key([patch_set.source for patch_set in sets], wheel.python, settings.optimised)
    with cache.reserved(say, "addons", key) as place:
        linked = library.build(addon, wheel, settings, place, report, say)
        causes = dict.fromkeys(addon.tests, "the library was not built") | addon.left_out
        for path, cause in causes.items():
            report.targets.append(Outcome(path, is_test=True, cause=cause))
        report.not_covered.append(_NEVER_COVERED)
        yield report, Build(addon, place, linked)
