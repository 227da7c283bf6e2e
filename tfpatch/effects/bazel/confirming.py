"""Correcting the BUILD files' choice of targets by what Bazel sees.

Macros rename targets, tag them, and add deps. Where Bazel cannot answer, the BUILD files' answer
stands, and the user is told.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tfpatch.effects.bazel import failures, listing, targets
from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.events import error_messages
from tfpatch.effects.bazel.listing import Listing
from tfpatch.effects.bazel.runner import Runner
from tfpatch.effects.bazel.targets import Scope, Selection
from tfpatch.effects.bazel.tool import Bazel, label_set
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.text.starlark.labels import Label


@dataclass(frozen=True, kw_only=True)
class Confirmed:
    selection: Selection
    runner: Runner  # with only the user's flags
    other_patterns: Sequence[str]  # the user's wildcards, test suites and exclusions
    is_for_gpu: bool
    doubts: list[str]  # where the BUILD files' answer had to stand, and why


def confirm(affected: Affected, selection: Selection, scope: Scope, runner: Runner) -> Confirmed:
    listed = as_asked = listing.list_packages(runner, selection.targets)
    runner = listing.with_patterns_apart(runner, as_asked)
    patterns = runner.users_patterns
    runner = replace(runner, users_patterns=())
    if patterns:
        listed = listing.list_packages(runner, selection.targets)

    doubts = []
    unloaded = {label.package for label in selection.targets if not listed.has_package_of(label)}
    if unloaded:
        question = f"list the targets of {', '.join(sorted(unloaded))}"
        doubts.append(_doubt(question, listed.errors))

    confirmed = _as_listed(affected, selection, listed)
    for label in listed.labels - as_asked.labels:
        if confirmed.targets.pop(label, None):
            confirmed.left_out[label] = "a pattern after `--` excludes it"
    other_patterns = _add_users_targets(affected, confirmed, patterns, as_asked)
    if scope == Scope.ALL:
        errors = _add_reverse_deps(affected, confirmed, runner.bazel, listed)
        if errors is not None:
            doubts.append(_doubt("find every reverse dependency", errors))
            targets.add_reverse_deps(affected, confirmed)
    return Confirmed(
        selection=confirmed,
        runner=runner,
        other_patterns=other_patterns,
        is_for_gpu=listed.is_for_gpu,
        doubts=doubts,
    )


def _add_users_targets(
    affected: Affected, selection: Selection, patterns: Sequence[str], listed: Listing
) -> list[str]:
    """Add each pattern that is one target, so that no filter drops it. Return the others."""
    labels = {str(label): label for label in listed.labels}
    others = []
    for pattern in patterns:
        if label := labels.get(pattern):
            rule = affected.packages.rule(label)
            is_test = rule.is_test if rule else "_test" in label.name
            selection.add(label, "is named after `--`", is_test=is_test).is_named = True
        else:
            others.append(pattern)
    return others


def _doubt(question: str, errors: Sequence[str]) -> str:
    headline = f"Bazel could not {question}, so the BUILD files' answer is used"
    return failures.with_hint([headline, *errors[:2]])


def _as_listed(affected: Affected, selection: Selection, listed: Listing) -> Selection:
    confirmed = Selection(left_out=dict(selection.left_out))
    for label, target in selection.targets.items():
        for_cpu = label._replace(name=f"{label.name}_cpu")
        for_gpu = label._replace(name=f"{label.name}_gpu")
        if target.is_test and for_gpu in listed.labels and listed.is_for_gpu:
            confirmed.targets[for_gpu] = replace(target, label=for_gpu, is_named=False)
        if target.is_test and for_cpu in listed.labels:
            confirmed.targets[for_cpu] = replace(target, label=for_cpu)
        elif target.is_named or target.is_added or not _is_passed_over(affected, label, listed):
            confirmed.targets[label] = target  # if it is wrong, the build says why
        elif not target.is_nearby:
            confirmed.left_out[label] = "its macro tags it manual, or gives it another name"
    return confirmed


def _is_passed_over(affected: Affected, label: Label, listed: Listing) -> bool:
    """Whether a label is missing from a package that Bazel loaded with no error."""
    rule = affected.packages.rule(label)
    if label in listed.labels or (rule and rule.kind == "test_suite"):
        return False
    has_errors = any(f"{label.package}/BUILD" in error for error in listed.errors)
    return listed.has_package_of(label) and not has_errors


def _add_reverse_deps(
    affected: Affected, selection: Selection, bazel: Bazel, listed: Listing
) -> Sequence[str] | None:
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
