"""Applying sets to a checkout. Nothing is written until all of them are planned and checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results.changes import Changes
from tfpatch.actions.set_choice import SetChoice
from tfpatch.effects.checkout import access, uncommitted
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets.conditions import Names

if TYPE_CHECKING:
    from tfpatch.actions.apply_steps import Outcome
    from tfpatch.model.sets.model import PatchSet


def apply_sets(
    tree: Path | None,
    choice: SetChoice,
    *,
    dry_run: bool = False,
    check: bool = True,
    commit: bool = False,
    commit_each: bool = False,
    reporter: Reporter,
) -> Outcome:
    """Apply the chosen sets, and those that they require, to the checkout that holds `tree`."""
    if dry_run and (commit or commit_each):
        raise WrongUsage("a dry run makes no commit")
    return _apply(
        tree,
        read_sets=lambda: choice.named_sets(reporter),
        library_folder=choice.library_folder(),
        names=choice.names,
        dry_run=dry_run,
        check=check,
        commit=commit,
        commit_each=commit_each,
        reporter=reporter,
    )


def apply_in_part(
    tree: Path | None,
    choice: SetChoice,
    *,
    until: str | None,
    markers: bool,
    dry_run: bool = False,
    check: bool = True,
    reporter: Reporter,
) -> Outcome:
    """Apply one set up to the patch that `until` names.

    With `markers`, also stop at the first patch that does not fit, and write its conflicts.
    """

    def read_sets() -> list[PatchSet]:
        from tfpatch.model.sets import patch_names  # late, as in `_apply`

        sets = choice.named_sets(reporter)
        if len(sets) != 1:
            raise WrongUsage("--until and --markers take one set.")
        last_source = None
        if until:
            # The planner knows which of its variants serves the tree.
            last_source = patch_names.matching(sets[0], until)[0].source
        return [replace(sets[0], until=last_source, marks_conflicts=markers)]

    return _apply(
        tree,
        read_sets=read_sets,
        library_folder=choice.library_folder(),
        names=choice.names,
        dry_run=dry_run,
        check=check,
        commit=False,
        reporter=reporter,
    )


def apply_checked_sets(root: Path, sets: Sequence[PatchSet], *, reporter: Reporter) -> Changes:
    """Apply sets that were read and checked earlier, and that include all that they require."""
    from tfpatch.model.sets import selection  # late, as in `_apply`

    outcome = _apply(
        root,
        read_sets=lambda: sets,
        library_folder=root,
        names=selection.names_of(sets),
        dry_run=False,
        check=False,
        commit=False,
        reporter=reporter,
    )
    return outcome.changes


def _apply(
    tree: Path | None,
    *,
    read_sets: Callable[[], Sequence[PatchSet]],
    library_folder: Path,
    names: Names,
    dry_run: bool,
    check: bool,
    commit: bool,
    commit_each: bool = False,
    reporter: Reporter,
) -> Outcome:
    with access.opened(find_root(tree), reporter.note, while_partial=True) as checkout:
        # Before a first set, the state records what the user has edited already. git takes a
        # while to list that, and does so while the sets are read and planned.
        is_first = not checkout.sets and not dry_run
        with uncommitted.snapshot_meanwhile(checkout.root, is_needed=is_first) as earlier_edits:
            # Most of the imports of `apply` are behind this one, so that git runs meanwhile.
            from tfpatch.actions import apply_steps

            return apply_steps.run(
                checkout,
                read_sets(),
                library_folder=library_folder,
                names=names,
                earlier_edits=earlier_edits,
                dry_run=dry_run,
                check=check,
                commit=commit,
                commit_each=commit_each,
                reporter=reporter,
            )
