"""The sets and the tree from which `diff`, `list` and `export` start. Nothing is written."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.effects.checkout import access, baselines, line_ends, remembered, transition, unedited
from tfpatch.effects.checkout.state import Checkout
from tfpatch.model.layout import versions
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning import entry_fits
from tfpatch.plan.planning.entry_fits import Committed, EntryFit
from tfpatch.plan.planning.planner import plan_sets
from tfpatch.plan.set_plan import SetPlan


@dataclass(frozen=True, kw_only=True)
class SetsOnTree:
    """Sets in the order to apply them, and the tree that they are to be planned on."""

    sets: list[PatchSet]
    base: Tree
    history: History
    committed: Committed | None = None  # None where `base` is a commit

    @property
    def release(self) -> Version:
        return versions.release_or_other(self.base)

    def fits(self, sets: Sequence[PatchSet]) -> dict[str, list[EntryFit]]:
        """Say what becomes of each entry of these sets on the tree, by the set's name."""
        return entry_fits.of_sets(
            sets, self.base, self.history, release=self.release, committed=self.committed
        )

    def plan(self, reporter: Reporter) -> list[SetPlan]:
        """Plan each set, and report the plans' notes."""
        plans = plan_sets(self.sets, self.base, self.history)
        for plan in plans:
            for note in plan.notes:
                reporter.note(f"{plan.name}: {note}")
        return plans


@contextmanager
def on_tree(
    tree: Path | None, choice: SetChoice, *, rev: str | None, reporter: Reporter
) -> Iterator[SetsOnTree]:
    """Give the chosen sets, or else the applied ones, with `rev` or the tree without any set."""
    sets = choice.all_sets(reporter)
    root = find_root(tree, or_repository=rev is not None, or_new_project=bool(sets))

    if rev is not None:
        if not sets:
            raise WrongUsage("With --rev, name a set or give --mode.")
        with RevisionTree(root, rev) as revision, History(root) as history:
            yield SetsOnTree(sets=sets, base=revision, history=history)
    else:
        with (
            access.opened(root, reporter.note, while_partial=bool(sets)) as checkout,
            History(root) as history,
        ):
            sets = remembered.select(checkout, sets, given=choice.names)
            if not sets:
                sets = list(transition.stored_patch_sets(checkout.sets).values())
            # A patch must fit other checkouts too, so it has the line ends that git stores.
            base = line_ends.AsStored(checkout, baselines.tree_without_sets(checkout))
            committed = functools.cache(lambda: _committed_tree(checkout))
            yield SetsOnTree(sets=sets, base=base, history=history, committed=committed)


def _committed_tree(checkout: Checkout) -> Tree | None:
    tree = unedited.committed_tree(checkout)
    if tree is None:
        return None
    return line_ends.AsStored(checkout, tree)
