"""Correcting the BUILD files' choice of targets by what Bazel sees.

Macros rename targets, tag them, and add deps. Where Bazel cannot answer, the BUILD files' answer
stands, and the user is told.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tfpatch.bazel import failures, listing, targets
from tfpatch.bazel.affected import Affected
from tfpatch.bazel.events import error_messages
from tfpatch.bazel.listing import Listing
from tfpatch.bazel.runner import Runner
from tfpatch.bazel.targets import Scope, Selection
from tfpatch.bazel.tool import Bazel, label_set
from tfpatch.edits.labels import Label
from tfpatch.errors import EnvironmentFault


@dataclass(frozen=True, kw_only=True)
class Confirmed:
    selection: Selection
    listing: Listing
    doubts: list[str]  # where the BUILD files' answer had to stand, and why


def confirm(affected: Affected, selection: Selection, scope: Scope, runner: Runner) -> Confirmed:
    listed = listing.list_packages(runner, selection.targets)
    doubts = []
    unloaded = {label.package for label in selection.targets if not listed.has_package_of(label)}
    if unloaded:
        question = f"list the targets of {', '.join(sorted(unloaded))}"
        doubts.append(_doubt(question, listed.errors))

    confirmed = _as_listed(affected, selection, listed)
    if scope == Scope.ALL:
        errors = _add_reverse_deps(affected, confirmed, runner.bazel, listed)
        if errors is not None:
            doubts.append(_doubt("find every reverse dependency", errors))
            targets.add_reverse_deps(affected, confirmed)
    return Confirmed(selection=confirmed, listing=listed, doubts=doubts)


def _doubt(question: str, errors: Sequence[str]) -> str:
    headline = f"Bazel could not {question}, so the BUILD files' answer is used"
    return failures.with_hint([headline, *errors[:2]])


def _as_listed(affected: Affected, selection: Selection, listed: Listing) -> Selection:
    confirmed = Selection(left_out=dict(selection.left_out))
    for label, target in selection.targets.items():
        for_cpu = label._replace(name=f"{label.name}_cpu")
        if target.is_test and for_cpu in listed.labels:
            confirmed.targets[for_cpu] = replace(target, label=for_cpu)
        elif target.is_named or not _is_passed_over(affected, label, listed):
            confirmed.targets[label] = target  # if it is wrong, the build says why
        elif not target.is_nearby:
            confirmed.left_out[label] = "its macro tags it manual, or gives it another name"
    return confirmed


def _is_passed_over(affected: Affected, label: Label, listed: Listing) -> bool:
    """Whether an older rule is missing from a package that Bazel loaded with no error."""
    rule = affected.base_packages.rule(label)
    if not rule or rule.kind == "test_suite" or label in listed.labels:
        return False
    has_errors = any(rule.build_path in error for error in listed.errors)
    return listed.has_package_of(label) and not has_errors


def _add_reverse_deps(affected: Affected, selection: Selection, bazel: Bazel, listed: Listing) -> Sequence[str] | None:
    """Add what Bazel's query finds. Return its errors if it did not find everything."""
    changed = [label for label in targets.changed_labels(affected) if label in listed.labels]
    users = f"kind(rule, rdeps(//tensorflow/..., {label_set(changed)}))"
    expression = f'let users = {users} in $users except attr(tags, "[\\[ ]manual[,\\]]", $users)'
    try:
        answer = listing.query_as_built(bazel, listed, expression, "--output=label_kind")
    except EnvironmentFault as error:
        return error.problems

    for line in answer.text.splitlines():
        kind, _, name = line.partition(" rule ")
        label = Label.parse(name)
        if kind != "test_suite" and label not in selection.targets:
            reason = "depends on what the sets change"
            selection.add(label, reason, is_test=kind.endswith("_test"), is_nearby=True)
    return error_messages(answer.errors) if answer.is_partial else None
