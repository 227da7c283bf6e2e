"""The check that runs before `apply` and before Bazel, and stops them on an error."""

from collections.abc import Sequence

from tfpatch.actions import findings
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results.findings import Finding, Severity
from tfpatch.actions.wording import count
from tfpatch.effects.checkout import replanning, transition
from tfpatch.effects.checkout.state import AppliedSet, Checkout, Transition
from tfpatch.ground.system.errors import Refused
from tfpatch.model.tree import view
from tfpatch.model.tree.view import Tree
from tfpatch.plan.check.sets import check_applied
from tfpatch.plan.set_plan import combine
from tfpatch.plan.subject import Subject


def before_applying(checkout: Checkout, planned: Transition, *, reporter: Reporter) -> None:
    """Check the tree as the transition would leave it, and refuse errors in the sets asked for."""
    tree = view.after(checkout.disk, planned.writes)
    relevant = []
    for finding in _check(tree, planned.sets):
        # A mistake in another applied set must not block this one. One that belongs to no set
        # may be anybody's, and so it counts.
        is_in_asked_set = any(name in planned.outcomes for name in finding.sets)
        if is_in_asked_set or not finding.sets:
            relevant.append(finding)
    _stop_on_errors(relevant, consequence="nothing was changed", reporter=reporter)


def before_building(checkout: Checkout, *, reporter: Reporter) -> None:
    """Refuse applied sets that have an error, or that the tree has moved away from."""
    replanning.require_current(checkout)
    all_findings = _check(checkout.disk, checkout.sets)
    _stop_on_errors(all_findings, consequence="Bazel was not run", reporter=reporter)


def _check(tree: Tree, applied_sets: Sequence[AppliedSet]) -> Sequence[Finding]:
    """Check what the sets bring into a tree that has them."""
    plans = [applied.plan for applied in applied_sets]
    patch_sets = list(transition.stored_patch_sets(applied_sets).values())
    base = view.before(tree, combine(plans))
    result = check_applied(Subject(tree, base, base.files), patch_sets, plans, as_gate=True)
    return findings.in_order(result)


def _stop_on_errors(
    all_findings: Sequence[Finding], *, consequence: str, reporter: Reporter
) -> None:
    """Report each warning, and raise the errors as one refusal."""
    errors = []
    for finding in all_findings:
        if finding.severity is Severity.ERROR:
            errors.append(findings.describe(finding))
        else:
            reporter.say(findings.describe(finding, label=reporter.label))

    if errors:
        raise Refused(
            f"the check found {count(len(errors), 'error')}; {consequence}",
            problems=errors,
            hint="Mend them, list a code under `ignore` in the manifest, or pass --no-check.",
        )
