"""The check that runs before `apply`, and stops it on an error. `build_gate` runs it for Bazel."""

from collections.abc import Sequence

from tfpatch.actions.reporter import Reporter
from tfpatch.effects.checkout import transition
from tfpatch.effects.checkout.state import AppliedSet, Checkout, Transition
from tfpatch.model.tree import view
from tfpatch.model.tree.view import Tree
from tfpatch.plan.check.result import CheckResult
from tfpatch.plan.check.sets import check_applied
from tfpatch.plan.findings import Finding
from tfpatch.plan.set_plan import combine
from tfpatch.plan.subject import Subject


def before_applying(checkout: Checkout, planned: Transition, *, reporter: Reporter) -> None:
    """Check the tree as the transition would leave it, and refuse errors in the sets asked for."""
    result = check_sets(view.after(checkout.disk, planned.writes), planned.sets)

    def concerns_asked_sets(finding: Finding, _ops: list[str]) -> bool:
        # A mistake in another applied set must not block this one. One that belongs to no set
        # may be anybody's, and so it counts.
        set_names = result.sets.get(finding)
        return not set_names or any(name in planned.outcomes for name in set_names)

    result.keep(concerns_asked_sets)
    if not result.findings:
        return
    # Most runs of `apply` find nothing, and are spared the time to define the public types.
    from tfpatch.actions import findings

    ordered = findings.in_order(result)
    findings.stop_on_errors(ordered, consequence="nothing was changed", reporter=reporter)


def check_sets(tree: Tree, applied_sets: Sequence[AppliedSet]) -> CheckResult:
    """Check what the sets bring into a tree that has them."""
    plans = [applied.plan for applied in applied_sets]
    patch_sets = list(transition.stored_patch_sets(applied_sets).values())
    base = view.before(tree, combine(plans))
    return check_applied(Subject(tree, base, base.files), patch_sets, plans, as_gate=True)
