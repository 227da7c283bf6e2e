"""The steps of the matrix. Each runs some sets together on one revision."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.addon import model, toolchain, trial, worker
from tfpatch.effects.addon.library import Settings
from tfpatch.effects.bazel import job
from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.checkout import access, transition
from tfpatch.effects.results.report import FAILED, NOT_RUN, PASSED, Report, why_untested
from tfpatch.effects.wheel import probe
from tfpatch.ground.system import cache
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.check.sets import check_planned


@dataclass
class Attempt:
    failure: str = ""
    untested: dict[str, str] = field(
        default_factory=dict
    )  # sets of which nothing ran, each with the reason
    not_covered: list[str] = field(default_factory=list)
    actions: dict[str, int] = field(default_factory=dict)


Step = Callable[[Sequence[PatchSet]], Attempt]


def checking(tree: Tree, history: History) -> Step:
    def step(sets: Sequence[PatchSet]) -> Attempt:
        result = check_planned(sets, tree, history)
        lines = (
            f"{result.sources.get(f.file, f.file)}:{f.line}: {f.cause} [{f.code}]"
            for f in result.errors
        )
        return Attempt(
            "\n".join(lines), not_covered=["whether the code compiles, and what it computes"]
        )

    return step


@contextmanager
def trying(python: str, release: Version, compiler: str | None, say: cache.Say) -> Iterator[Step]:
    settings = Settings(toolchain.find(compiler))
    with worker.started(probe.probe(python)) as process:

        def step(sets: Sequence[PatchSet]) -> Attempt:
            report = trial.run(sets, [found.name for found in sets], process, settings, say)
            if model.release_of(process.wheel).release[:2] != release.release[:2]:
                report.not_covered.append(
                    f"the tree is TensorFlow {release}, and the wheel is {report.wheel}"
                )
            return _attempt(report, report.sets)

        yield step


def building(root: Path, asked: job.Job, say: cache.Say) -> Step:
    def step(sets: Sequence[PatchSet]) -> Attempt:
        with access.opened(root, say) as checkout:
            transition.carry_out(
                checkout, transition.to_revert(checkout, [found.name for found in checkout.sets])
            )
        with access.opened(root, say) as checkout:
            transition.carry_out(checkout, transition.to_apply(checkout, sets, root))
        with access.opened(root, say) as checkout:
            affected = Affected(checkout)
        report = job.run(replace(asked, keep_server=False), root, lambda: affected, say)
        owners = [
            (str(rule.label), applied.name)
            for applied in checkout.sets
            for path in (*applied.plan.tests, *(change.path for change in applied.plan.changes))
            for rule in affected.packages.owners(path)
        ]
        if not asked.prebuilt and report.result == PASSED:
            return _attempt(report, {})  # all that a set changes was built, whosever tests ran
        tests = [outcome for outcome in report.targets if outcome.is_test]
        return _attempt(
            report,
            {s.name: why_untested([t for t in tests if (t.label, s.name) in owners]) for s in sets},
        )

    return step


def _attempt(report: Report, untested: dict[str, str]) -> Attempt:
    attempt = Attempt(
        "", {name: why for name, why in untested.items() if why}, report.not_covered, report.actions
    )
    if report.result == FAILED:
        failed = [outcome for outcome in report.targets if outcome.result == FAILED]
        causes = [f"{o.label}: {o.cause or 'it failed'}\n{o.log_tail}".strip() for o in failed]
        attempt.failure = "\n".join([*report.problems, *causes])
    left_out = [outcome for outcome in report.targets if outcome.result == NOT_RUN]
    attempt.not_covered += [f"{outcome.label}: {outcome.cause}" for outcome in left_out]
    return attempt
