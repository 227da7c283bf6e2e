"""Turning a checkout's transition into the result of `apply` or `revert`."""

from collections.abc import Mapping

from tfpatch.actions.results.changes import (
    Changes,
    Edit,
    FileAction,
    FileChange,
    SetChange,
    SetResult,
)
from tfpatch.effects.checkout import outcome_notes
from tfpatch.effects.checkout.state import Checkout, Transition


def describe_changes(
    checkout: Checkout, transition: Transition, *, dry_run: bool, commit_ids: Mapping[str, str]
) -> Changes:
    """Tell what the transition does to the checkout, which is given as it was before."""
    return Changes(
        tree=checkout.root,
        dry_run=dry_run,
        sets=_set_changes(checkout, transition, commit_ids),
        files=_file_changes(transition),
    )


def _set_changes(
    checkout: Checkout, transition: Transition, commit_ids: Mapping[str, str]
) -> tuple[SetChange, ...]:
    # A set that goes has only its old plan. For one that stays, the new plan replaces the old.
    newest_plans = {}
    for applied in (*checkout.aside, *checkout.sets, *transition.sets):
        newest_plans[applied.name] = applied.plan

    set_changes = []
    for name, plan in newest_plans.items():
        if name not in transition.outcomes:
            continue
        set_change = SetChange(
            name=name,
            version=plan.version,
            result=SetResult(transition.outcomes[name]),
            notes=tuple(outcome_notes.for_set(checkout, transition, plan)),
            commit=commit_ids.get(name),
        )
        set_changes.append(set_change)
    return tuple(set_changes)


def _file_changes(transition: Transition) -> tuple[FileChange, ...]:
    edits_by_path: dict[str, list[Edit]] = {}
    for applied in transition.sets:
        # The sets that were there already, and were not asked for, are no news.
        if applied.name not in transition.outcomes:
            continue
        for step in applied.plan.steps:
            edit = Edit(set=applied.name, origin=step.origin, summary=step.summary)
            edits_by_path.setdefault(step.path, []).append(edit)

    file_changes = []
    for write in transition.writes:
        edits = tuple(edits_by_path.get(write.path, ()))
        action = FileAction(write.action)
        file_changes.append(FileChange(path=write.path, action=action, edits=edits))
    return tuple(file_changes)
