"""Applying sets to a checkout. Nothing is written until all of them are planned and checked."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.changes import describe_changes
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results.changes import Changes
from tfpatch.actions.set_choice import SetChoice
from tfpatch.effects.checkout import access, commits, transition, uncommitted
from tfpatch.effects.checkout.state import Checkout, Files, Transition
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import selection
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.model import PatchSet


def apply_sets(
    tree: Path | None,
    choice: SetChoice,
    *,
    dry_run: bool = False,
    check: bool = True,
    commit: bool = False,
    reporter: Reporter,
) -> Changes:
    """Apply the chosen sets, and those that they require, to the checkout that holds `tree`."""
    if dry_run and commit:
        raise WrongUsage("a dry run makes no commit")
    return _apply(
        tree,
        read_sets=lambda: choice.named_sets(reporter),
        library_folder=choice.library_folder(),
        names=choice.names,
        dry_run=dry_run,
        check=check,
        commit=commit,
        reporter=reporter,
    )


def apply_checked_sets(root: Path, sets: Sequence[PatchSet], *, reporter: Reporter) -> Changes:
    """Apply sets that were read and checked earlier, and that include all that they require."""
    return _apply(
        root,
        read_sets=lambda: sets,
        library_folder=root,
        names=selection.names_of(sets),
        dry_run=False,
        check=False,
        commit=False,
        reporter=reporter,
    )


def _apply(
    tree: Path | None,
    *,
    read_sets: Callable[[], Sequence[PatchSet]],
    library_folder: Path,
    names: Names,
    dry_run: bool,
    check: bool,
    commit: bool,
    reporter: Reporter,
) -> Changes:
    with access.opened(find_root(tree), reporter.note) as checkout:
        # Before a first set, the state records what the user has edited already. git takes a
        # while to list that, and does so while the sets are read and planned.
        is_first = not checkout.sets and not dry_run
        with uncommitted.snapshot_meanwhile(checkout.root, is_needed=is_first) as earlier_edits:
            planned = transition.to_apply(
                checkout, read_sets(), library_folder, names=names, note=reporter.note
            )
            if check:
                _require_no_errors(checkout, planned, reporter)

            commit_ids: dict[str, str] = {}
            if commit:
                commit_ids = _write_and_commit(checkout, planned, earlier_edits)
            elif not dry_run:
                transition.carry_out(checkout, planned, earlier=earlier_edits())

        return describe_changes(checkout, planned, dry_run=dry_run, commit_ids=commit_ids)


def _require_no_errors(checkout: Checkout, planned: Transition, reporter: Reporter) -> None:
    # The checks take long to import, and `--no-check` should save that time too.
    from tfpatch.actions import gate

    gate.before_applying(checkout, planned, reporter=reporter)


def _write_and_commit(
    checkout: Checkout, planned: Transition, earlier_edits: Callable[[], Files | None]
) -> dict[str, str]:
    """Carry out the plan with one commit for each set, and return the commits' ids by set."""
    # The commits are made first and on no branch, so that a refusal leaves the tree as it was.
    prepared = commits.prepare(checkout, planned)
    transition.carry_out(checkout, planned, earlier=earlier_edits())
    if not prepared:
        return {}
    commits.publish(checkout, prepared)
    return dict(prepared.ids)
