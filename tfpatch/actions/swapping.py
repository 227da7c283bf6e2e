"""One run of a tree's changes against a wheel. `try`, `matrix` and `--prebuilt` all come here."""

from collections.abc import Collection

from tfpatch.actions import set_evidence
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.tree_changes import TreeChanges
from tfpatch.actions.wording import count
from tfpatch.effects.addon.settings import TIMEOUT_SECONDS, Settings
from tfpatch.effects.results.report import RunReport
from tfpatch.effects.swap import gcov
from tfpatch.effects.swap import trial as swap_trial
from tfpatch.effects.swap.workers import Pool
from tfpatch.effects.wheel import distance
from tfpatch.effects.wheel.distance import Distance
from tfpatch.plan.run import on_tree
from tfpatch.plan.swap.choices import Request

_OWN_COMMITS = (
    "what your own commits change; to include it, try `git diff BASE` as a patch, with --rev BASE"
)


def settings_for(
    *,
    compiler: str | None = None,
    will_be_edited: bool = False,
    cuda: bool = True,
    timeout: int = TIMEOUT_SECONDS,
    reporter: Reporter,
) -> Settings:
    """Find a compiler that can count lines. Headers are precompiled only if more runs follow."""
    precompile: frozenset[str] = frozenset()
    if will_be_edited:
        precompile = frozenset([on_tree.ALL_SETS])
    return Settings(
        toolchain=gcov.toolchain_for_coverage(compiler, reporter.say),
        precompile=precompile,
        cuda=cuda,
        timeout=timeout,
    )


def run(
    changes: TreeChanges,
    *,
    named: Collection[str] = (),
    request: Request,
    pool: Pool,
    settings: Settings,
    reporter: Reporter,
) -> RunReport:
    """Swap the changes into the wheel and test them. The sets in `named` each get a verdict."""
    planned = changes.planned
    gap = distance.measure(planned.base, pool.wheel, origin=changes.origin, paths=changes.paths)
    report = swap_trial.run(
        planned,
        request=request,
        pool=pool,
        settings=settings,
        tree_is_stock=gap.is_stock,
        say=reporter.say,
    )

    if not gap.is_zero:
        report.notes.append(describe_distance(gap))
    report.notes += changes.notes
    if changes.committed:
        report.missing_changes += changes.committed
        report.not_covered.append(_OWN_COMMITS)
    for plan in changes.plans:
        if plan.name in named:
            own_tests = set_evidence.tests_by_path(plan, report)
            report.sets[plan.name] = set_evidence.why_unproven(
                plan, report, plans=changes.plans, own_tests=own_tests
            )
    return report


def describe_distance(gap: Distance) -> str:
    """Say how far apart a tree and a wheel are."""
    if gap.tree_release == gap.wheel_version:
        parts = [f"the tree and the wheel both call themselves TensorFlow {gap.tree_release}"]
    else:
        parts = [f"the tree is TensorFlow {gap.tree_release}, and the wheel is {gap.wheel_version}"]

    if gap.commits and (gap.commits.only_in_tree or gap.commits.only_in_tag):
        history = f"the tree has {count(gap.commits.only_in_tree, 'commit')} that {gap.tag} lacks"
        if gap.commits.only_in_tag:
            history += f", and lacks {gap.commits.only_in_tag} of its commits"
        parts.append(history)

    if gap.shared_headers:
        headers = count(gap.shared_headers, "core header")
        verb = "differs" if gap.differing_headers == 1 else "differ"
        parts.append(f"{gap.differing_headers or 'none'} of the {headers} that they share {verb}")
    else:
        parts.append("they share no core header")
    return "; ".join(parts)
