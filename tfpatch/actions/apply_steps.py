"""The steps of `apply` in a checkout that is open: plan, check, and write."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tfpatch.actions.changes import describe_changes
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results.changes import Changes
from tfpatch.actions.stops import Stop, stops_of
from tfpatch.effects.checkout import transition
from tfpatch.effects.checkout.state import Checkout, Files, Transition
from tfpatch.ground.system.errors import Refused
from tfpatch.model.sets import selection
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.model import PatchSet
from tfpatch.plan.planning import other_projects


class Outcome(NamedTuple):
    """What `apply` did, and where each set that is applied only in part has stopped."""

    changes: Changes
    stops: dict[str, Stop]  # by name, for the sets that the command was about


def run(
    checkout: Checkout,
    sets: Sequence[PatchSet],
    *,
    library_folder: Path,
    names: Names,
    earlier_edits: Callable[[], Files | None],
    dry_run: bool,
    check: bool,
    commit: bool,
    commit_each: bool,
    reporter: Reporter,
) -> Outcome:
    """Apply the sets. `earlier_edits` waits for git's list of what the user had edited."""
    if check and not checkout.sets:
        other_projects.require_sign_of_belonging(sets, checkout.disk)
    planned = transition.to_apply(checkout, sets, library_folder, names=names, note=reporter.note)
    if names:
        all_sets = transition.stored_patch_sets(planned.sets).values()
        for doubt in selection.doubts(names, all_sets):
            reporter.warn(doubt)
    stops = stops_of(applied for applied in planned.sets if applied.name in planned.outcomes)
    if stops and (commit or commit_each):
        raise Refused(f"{', '.join(stops)} is applied only in part, and cannot be committed")
    # Half of a series need not pass, and nothing is built from it before it is whole.
    if check and not stops:
        _require_no_errors(checkout, planned, reporter)

    commit_ids: dict[str, str] = {}
    if commit or commit_each:
        commit_ids = _write_and_commit(checkout, planned, earlier_edits, for_each_patch=commit_each)
    elif not dry_run:
        transition.carry_out(checkout, planned, earlier=earlier_edits())
    changes = describe_changes(checkout, planned, dry_run=dry_run, commit_ids=commit_ids)
    return Outcome(changes=changes, stops=stops)


def _require_no_errors(checkout: Checkout, planned: Transition, reporter: Reporter) -> None:
    # The checks take long to import, and `--no-check` should save that time too.
    from tfpatch.actions import gate

    gate.before_applying(checkout, planned, reporter=reporter)


def _write_and_commit(
    checkout: Checkout,
    planned: Transition,
    earlier_edits: Callable[[], Files | None],
    *,
    for_each_patch: bool,
) -> dict[str, str]:
    """Carry out the plan and commit it. Return the id of each set's last commit."""
    from tfpatch.effects.checkout import commits  # a plain `apply` should not wait for it

    # The commits are made first and on no branch, so that a refusal leaves the tree as it was.
    prepared = commits.prepare(checkout, planned, for_each_patch=for_each_patch)
    transition.carry_out(
        checkout, planned, earlier=earlier_edits(), new_commits=prepared.fingerprints
    )
    commits.publish(checkout, prepared)
    return dict(prepared.ids)
