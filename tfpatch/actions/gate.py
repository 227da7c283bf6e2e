"""The check that runs before `apply` and before Bazel, and stops them on an error."""

from collections.abc import Sequence

from tfpatch.actions.reporter import Reporter
from tfpatch.actions.wording import count
from tfpatch.effects.checkout import replanning, transition
from tfpatch.effects.checkout.state import AppliedSet, Checkout, Transition
from tfpatch.ground.system.errors import Problem, Refused
from tfpatch.model.tree import view
from tfpatch.model.tree.view import Tree
from tfpatch.plan.check.result import CheckResult
from tfpatch.plan.check.sets import check_applied
from tfpatch.plan.findings import Finding
from tfpatch.plan.set_plan import combine
from tfpatch.plan.subject import Subject


def before_applying(checkout: Checkout, planned: Transition, *, reporter: Reporter) -> None:
    """Check the tree as the transition would leave it, and refuse errors in the sets asked for."""
    result = _check(view.after(checkout.disk, planned.writes), planned.sets)

    def concerns_asked_sets(finding: Finding, _ops: list[str]) -> bool:
        # A mistake in another applied set must not block this one. One that belongs to no set
        # may be anybody's, and so it counts.
        set_names = result.sets.get(finding)
        return not set_names or any(name in planned.outcomes for name in set_names)

    result.keep(concerns_asked_sets)
    _stop_on_errors(result, consequence="nothing was changed", reporter=reporter)


def before_building(checkout: Checkout, *, reporter: Reporter) -> None:
    """Refuse applied sets that have an error, or that the tree has moved away from."""
    replanning.require_current(checkout)
    result = _check(checkout.disk, checkout.sets)
    _stop_on_errors(result, consequence="Bazel was not run", reporter=reporter)


def _check(tree: Tree, applied_sets: Sequence[AppliedSet]) -> CheckResult:
    """Check what the sets bring into a tree that has them."""
    plans = [applied.plan for applied in applied_sets]
    patch_sets = list(transition.stored_patch_sets(applied_sets).values())
    base = view.before(tree, combine(plans))
    return check_applied(Subject(tree, base, base.files), patch_sets, plans, as_gate=True)


def _stop_on_errors(result: CheckResult, *, consequence: str, reporter: Reporter) -> None:
    """Report each warning, and raise the errors as one refusal."""
    if not result.findings:
        return
    # Most runs of `apply` find nothing, and are spared the time to define the public types.
    from tfpatch.actions import findings
    from tfpatch.actions.results.findings import Severity

    errors = []
    for finding in findings.in_order(result):
        if finding.severity is Severity.ERROR:
            text = findings.describe(finding)
            errors.append(Problem(text, path=finding.file, line=finding.line))
        else:
            reporter.say(findings.describe(finding, label=reporter.label))

    if errors:
        raise Refused(
            f"the check found {count(len(errors), 'error')}; {consequence}",
            problems=errors,
            hint="Mend them, list a code under `ignore` in the manifest, or pass --no-check.",
        )
