"""The plan that the verbs which only read start from."""

from pathlib import Path
from typing import Any

import click

from tfpatch.cli import output
from tfpatch.effects.checkout import access, line_ends, transition
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import library, locations
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.plan.planning.planner import plan_sets
from tfpatch.plan.set_plan import SetPlan


def planned(
    words: tuple[str, ...],
    modes: tuple[str, ...],
    patches: Path | None,
    tree: Path | None,
    rev: str | None,
    **for_bare: Any,
) -> tuple[list[PatchSet], list[SetPlan]]:
    """The named sets, or else the applied ones, against the tree without any set."""
    sets = library.resolve(words, modes, locations.choose_library(patches), **for_bare)
    root = find_root(tree, or_repository=rev is not None)
    if rev is not None:
        if not sets:
            raise click.UsageError("With --rev, name a set or give --mode.")
        plans = plan_sets(sets, RevisionTree(root, rev), History(root))
    else:
        with access.opened(root, output.note) as checkout:
            sets = sets or list(transition.copies(checkout.sets).values())
            # A patch must fit the repository, and other checkouts of it.
            base = line_ends.AsStored(checkout, transition.base(checkout))
            plans = plan_sets(sets, base, History(root))
    for plan in plans:
        for message in plan.notes:
            output.note(f"{plan.name}: {message}")
    return sets, plans
