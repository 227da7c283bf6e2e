"""Showing what sets do to a tree, as one diff."""

from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions.planned_sets import plan_without_applying
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.ground.system.files import Change
from tfpatch.ground.text.diff import gitdiff
from tfpatch.plan.set_plan import combine


@dataclass(frozen=True, kw_only=True)
class Diff:
    """The changes that some sets make together."""

    files: tuple[Change, ...]
    text: bytes  # in git's format


def diff_sets(
    tree: Path | None, choice: SetChoice, *, rev: str | None = None, reporter: Reporter
) -> Diff:
    """Compare the tree without any set to the tree with the chosen sets, or the applied ones."""
    planned = plan_without_applying(tree, choice, rev=rev, reporter=reporter)
    if not planned.sets:
        reporter.note("no sets are applied; name one, or give --mode")
    changes = tuple(combine(planned.plans))
    return Diff(files=changes, text=gitdiff.render(changes))
