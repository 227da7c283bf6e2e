"""Correcting the BUILD files' choice of targets by what Bazel sees.

Macros rename targets, tag them, and add deps. Where Bazel cannot answer, the BUILD files' answer
stands, and the user is told.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tfpatch.effects.bazel import failures, listing, targets
from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.events import error_messages
from tfpatch.effects.bazel.listing import Listing
from tfpatch.effects.bazel.options import Scope
from tfpatch.effects.bazel.runner import Runner
from tfpatch.effects.bazel.selection import Selection
from tfpatch.effects.bazel.tool import Bazel, label_set
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import places

# A query sees `tags` as text such as `[no_oss, manual]`.
_TAGGED_MANUAL = r"[\[ ]manual[,\]]"
_ERRORS_IN_A_DOUBT = 2


@dataclass(frozen=True, kw_only=True)
class ConfirmedSelection:
    """The targets to build as Bazel names them, and what else Bazel's answer showed."""

    selection: Selection
    runner: Runner  # it has the user's flags, and none of their patterns
    other_patterns: Sequence[str] = ()  # the user's wildcards, test suites and exclusions
    is_for_gpu: bool = False
    doubts: Sequence[str] = ()  # where the BUILD files' answer had to stand, and why


def confirm(
    changes: AppliedChanges, selection: Selection, scope: Scope, runner: Runner
) -> ConfirmedSelection:
    """Ask Bazel about the selected targets, and add or exclude those that the user names."""
    with_users_patterns = listing.list_packages(runner, selection.targets)
    runner = listing.with_patterns_apart(runner, with_users_patterns)
    users_patterns = runner.users_patterns
    runner = replace(runner, users_patterns=())

    # A second listing, without the user's patterns, shows what those exclude.
    listed = with_users_patterns
    if users_patterns:
        listed = listing.list_packages(runner, selection.targets)

    confirmed = _as_listed(changes, selection, listed)
    for label in sorted(listed.labels - with_users_patterns.labels):
        if confirmed.targets.pop(label, None):
            confirmed.left_out[label] = "a pattern after `--` excludes it"
    other_patterns = _add_users_targets(changes, confirmed, users_patterns, with_users_patterns)

    doubts = _doubts_about_packages(selection, listed)
    if scope == Scope.ALL:
        doubts += _add_reverse_deps(changes, confirmed, runner.bazel, listed)
    return ConfirmedSelection(
        selection=confirmed,
        runner=runner,
        other_patterns=other_patterns,
        is_for_gpu=listed.is_for_gpu,
        doubts=doubts,
    )


def _as_listed(changes: AppliedChanges, selection: Selection, listed: Listing) -> Selection:
    """Give each target the name that Bazel has for it, and drop those that Bazel passes over."""
    confirmed = Selection(left_out=dict(selection.left_out))
    for label, target in selection.targets.items():
        # TensorFlow's macros make two tests of many: one for each kind of device.
        cpu_label = label._replace(name=f"{label.name}_cpu")
        gpu_label = label._replace(name=f"{label.name}_gpu")
        if target.is_test and gpu_label in listed.labels and listed.is_for_gpu:
            # It obeys the filters, since only they know which tests suit this GPU.
            confirmed.targets[gpu_label] = replace(target, label=gpu_label, is_named=False)

        if target.is_test and cpu_label in listed.labels:
            confirmed.targets[cpu_label] = replace(target, label=cpu_label)
        elif target.is_named or target.is_added or not _is_passed_over(changes, label, listed):
            confirmed.targets[label] = target  # if it is wrong, the build says why
        elif not target.is_nearby:
            confirmed.left_out[label] = "its macro tags it manual, or gives it another name"
    return confirmed


def _is_passed_over(changes: AppliedChanges, label: Label, listed: Listing) -> bool:
    """Return whether a label is missing from a package that Bazel loaded with no error."""
    if label in listed.labels:
        return False
    rule = changes.packages.rule(label)
    if rule and rule.kind == "test_suite":
        return False  # a listing never has those
    has_errors = any(f"{label.package}/BUILD" in error for error in listed.errors)
    return listed.has_package_of(label) and not has_errors


def _add_users_targets(
    changes: AppliedChanges, selection: Selection, patterns: Sequence[str], listed: Listing
) -> list[str]:
    """Add each pattern that is one target, so that no filter drops it. Return the others."""
    labels_by_text = {str(label): label for label in listed.labels}
    other_patterns = []
    for pattern in patterns:
        label = labels_by_text.get(pattern)
        if not label:
            other_patterns.append(pattern)
            continue
        rule = changes.packages.rule(label)
        if rule:
            is_test = rule.is_test
        else:
            is_test = "_test" in label.name  # a macro made it, so only its name is known
        selection.add(label, "is named after `--`", is_test=is_test, is_named=True)
    return other_patterns


def _doubts_about_packages(selection: Selection, listed: Listing) -> list[str]:
    """Return a doubt that names the selected packages which Bazel did not list, if any."""
    unlisted = set()
    for label in selection.targets:
        if not listed.has_package_of(label):
            unlisted.add(label.package)
    if not unlisted:
        return []
    return [_doubt(f"list the targets of {', '.join(sorted(unlisted))}", listed.errors)]


def _add_reverse_deps(
    changes: AppliedChanges, selection: Selection, bazel: Bazel, listed: Listing
) -> list[str]:
    """Add all that depends on the sets' targets. Return a doubt if Bazel could not find it all."""
    changed = [label for label in targets.changed_labels(changes) if label in listed.labels]
    universe = f"//{places.TOP}/..." if changes.is_tensorflow else "//..."
    users = f"kind(rule, rdeps({universe}, {label_set(changed)}))"
    expression = f'let users = {users} in $users except attr(tags, "{_TAGGED_MANUAL}", $users)'

    errors: Sequence[str]
    try:
        answer = listing.query_as_built(bazel, listed, expression, "--output=label_kind")
    except EnvironmentFault as error:
        errors = [str(problem) for problem in error.problems]
    else:
        _add_queried_rules(answer.text, selection)
        if not answer.is_partial:
            return []
        errors = error_messages(answer.errors)

    targets.add_reverse_deps(changes, selection)
    return [_doubt("find every reverse dependency", errors)]


def _add_queried_rules(answer: str, selection: Selection) -> None:
    """Add the rules of a query's answer, whose lines read like `cc_test rule //a:b`."""
    for line in answer.splitlines():
        kind, _, label_text = line.partition(" rule ")
        label = Label.parse(label_text)
        if kind == "test_suite" or label in selection.targets:
            continue
        is_test = kind.endswith("_test")
        selection.add(label, "depends on what the sets change", is_test=is_test, is_nearby=True)


def _doubt(task: str, errors: Sequence[str]) -> str:
    """Word a task that Bazel failed at. Bazel's first errors follow on further lines."""
    headline = f"Bazel could not {task}, so the BUILD files' answer is used"
    return failures.with_hint([headline, *errors[:_ERRORS_IN_A_DOUBT]])
