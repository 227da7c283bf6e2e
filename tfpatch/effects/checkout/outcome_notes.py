"""Notes on a set that was applied or reverted, where its outcome alone would mislead."""

from tfpatch.effects.checkout import presence, uncommitted
from tfpatch.effects.checkout.presence import Presence
from tfpatch.effects.checkout.state import Checkout, SetOutcome, Transition
from tfpatch.plan.set_plan import SetPlan


def for_set(checkout: Checkout, transition: Transition, plan: SetPlan) -> list[str]:
    """Return the notes on one set of a transition. `checkout` is as it was before that."""
    outcome = transition.outcomes[plan.name]
    if outcome is SetOutcome.FORGOTTEN:
        return []
    if outcome is SetOutcome.REVERTED:
        return _on_revert(checkout, plan)

    notes = list(plan.notes)
    set_survey = checkout.surveys.get(plan.name)
    if set_survey and set_survey.overridden_files and not set_survey.is_gone:
        files = ", ".join(set_survey.overridden_files)
        notes.append(f"you have changed its lines in {files}; that stays")
    return notes


def _on_revert(checkout: Checkout, plan: SetPlan) -> list[str]:
    """Say where edits of a reverted set are still to be found."""
    notes = []
    set_survey = checkout.surveys[plan.name]
    if set_survey.upstream_files:
        files = ", ".join(set_survey.upstream_files)
        notes.append(f"its edits to {files} are in the tree without it, and stay")
    elif not plan.changes and not set_survey.is_gone:
        notes.append("it had changed no file here, so there was nothing to undo")

    staged_paths = _paths_with_staged_edits(checkout, plan)
    if staged_paths:
        files = ", ".join(staged_paths)
        notes.append(f"git's index still has its edits to {files}; `git add` those files")
    return notes


def _paths_with_staged_edits(checkout: Checkout, plan: SetPlan) -> list[str]:
    """Return the files in which git's index has edits of a plan. A commit would bring them back."""
    if not plan.changes or not checkout.head.commit:
        return []
    changed_paths = [change.path for change in plan.changes]
    staged = uncommitted.staged_files(checkout.root, changed_paths)

    paths = []
    for change in plan.changes:
        if change.path not in staged:
            continue
        sightings = presence.locate(change, staged[change.path])
        is_new_file = change.before is None
        if is_new_file or presence.having(Presence.PRESENT, sightings):
            paths.append(change.path)
    return paths
