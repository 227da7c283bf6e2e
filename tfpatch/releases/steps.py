"""The steps of the matrix. Each runs some sets together on one revision."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfpatch.addon import model, toolchain, trial, worker
from tfpatch.addon.library import Settings
from tfpatch.bazel import job
from tfpatch.bazel.affected import Affected
from tfpatch.check.sets import check_planned
from tfpatch.checkout import access, transition
from tfpatch.results.report import FAILED, NOT_RUN, PASSED, Outcome, Report
from tfpatch.sets.model import PatchSet
from tfpatch.tree.history import History
from tfpatch.tree.view import Tree
from tfpatch.wheel import cache, probe


@dataclass
class Attempt:
    failure: str = ""
    untested: dict[str, str] = field(default_factory=dict)  # sets of which nothing ran, each with the reason
    not_covered: list[str] = field(default_factory=list)
    actions: dict[str, int] = field(default_factory=dict)


Step = Callable[[Sequence[PatchSet]], Attempt]


def checking(tree: Tree, history: History) -> Step:
    def step(sets: Sequence[PatchSet]) -> Attempt:
        result = check_planned(sets, tree, history)
        lines = (f"{result.sources.get(f.file, f.file)}:{f.line}: {f.cause} [{f.code}]" for f in result.errors)
        return Attempt("\n".join(lines))

    return step


@contextmanager
def trying(python: str, compiler: str | None, say: cache.Say) -> Iterator[Step]:
    settings = Settings(toolchain.find(compiler))
    with worker.started(probe.probe(python)) as process:

        def step(sets: Sequence[PatchSet]) -> Attempt:
            report = trial.run(sets, process, settings, trial.TIMEOUT_SECONDS, say)
            addon = model.assemble(sets, process.wheel)
            owners = {path: source.set_name for path, source in addon.files.items()}
            return _attempt(report, sets, lambda test, name: owners.get(test.label) == name)

        yield step


def building(root: Path, asked: job.Job, say: cache.Say) -> Step:
    def step(sets: Sequence[PatchSet]) -> Attempt:
        with access.opened(root, say) as checkout:
            transition.carry_out(checkout, transition.to_revert(checkout, [found.name for found in checkout.sets]))
        with access.opened(root, say) as checkout:
            transition.carry_out(checkout, transition.to_apply(checkout, sets, root))
        with access.opened(root, say) as checkout:
            affected = Affected(checkout)
        report = job.run(replace(asked, keep_server=False), affected, say)
        owners = [
            (str(rule.label), applied.name)
            for applied in checkout.sets
            for path in (*applied.plan.tests, *(change.path for change in applied.plan.changes))
            for rule in affected.packages.owners(path)
        ]
        attempt = _attempt(report, sets, lambda test, name: (test.label, name) in owners)
        if not asked.prebuilt and report.result == PASSED:
            attempt.untested = {}  # all that a set changes was built, whosever tests ran
        return attempt

    return step


def _attempt(report: Report, sets: Sequence[PatchSet], belongs: Callable[[Outcome, str], bool]) -> Attempt:
    attempt = Attempt(not_covered=report.not_covered, actions=report.actions)
    if report.result == FAILED:
        failed = [outcome for outcome in report.targets if outcome.result == FAILED]
        causes = [f"{o.label}: {o.cause or 'it failed'}\n{o.log_tail}".strip() for o in failed]
        attempt.failure = "\n".join([*report.problems, *causes])
    left_out = [outcome for outcome in report.targets if outcome.result == NOT_RUN]
    attempt.not_covered += [f"{outcome.label}: {outcome.cause}" for outcome in left_out]
    for found in sets:
        tests = [outcome for outcome in report.targets if outcome.is_test and belongs(outcome, found.name)]
        if all(test.result != PASSED for test in tests):
            attempt.untested[found.name] = tests[0].cause if tests else "it has no test that this step can run"
    return attempt
