"""Checking a checkout: its applied sets, and what is not committed."""

from collections.abc import Sequence

from tfpatch.effects.checkout import transition, uncommitted
from tfpatch.effects.checkout.state import AppliedSet, Checkout, Transition
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.model.tree import view
from tfpatch.model.tree.view import Tree
from tfpatch.plan.check import sets
from tfpatch.plan.check.run import Result
from tfpatch.plan.check.subject import Subject
from tfpatch.plan.set_plan import combine


def with_uncommitted(checkout: Checkout) -> Subject:
    base = transition.base(checkout)
    try:
        status = (
            uncommitted.status(checkout.root, "all") if git.resolve(checkout.root, "HEAD") else {}
        )
    except EnvironmentFault:
        status = {}  # no git, or none that will read this tree
    for path, is_tracked in status.items():
        if (
            path.startswith(("tensorflow/", "third_party/"))
            and base.files.get(path, True) is not None
        ):
            base.files[path] = (
                uncommitted.committed(checkout.root, "HEAD", path) if is_tracked else None
            )
    return Subject(checkout.disk, base, base.files)


def check_subject(
    subject: Subject,
    applied: Sequence[AppliedSet],
    only_ops: Sequence[str] = (),
    as_gate: bool = False,
) -> Result:
    copies = list(transition.copies(applied).values())
    return sets.check_applied(subject, copies, [found.plan for found in applied], only_ops, as_gate)


def _check_sets(tree: Tree, applied: Sequence[AppliedSet]) -> Result:
    base = view.before(tree, combine(found.plan for found in applied))
    return check_subject(Subject(tree, base, base.files), applied, as_gate=True)


def check_applied(checkout: Checkout) -> Result:
    return _check_sets(checkout.disk, checkout.sets)


def check_transition(checkout: Checkout, change: Transition) -> Result:
    return _check_sets(view.after(checkout.disk, change.writes), change.sets)
