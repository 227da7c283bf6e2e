"""Dropping, moving, folding and pruning a set's patches, for the options of `rebase`."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet

from tfpatch.actions import rebase
from tfpatch.actions.rebase import PortedPart, RebaseResult, RebaseState
from tfpatch.actions.reporter import Reporter
from tfpatch.effects.authoring import new_misfits, set_folder
from tfpatch.effects.authoring.rearranging import removing, reordering
from tfpatch.effects.authoring.rearranging.reordering import Witness
from tfpatch.effects.authoring.rearranging.result import Rearranged
from tfpatch.effects.authoring.rebase import rebasing
from tfpatch.effects.authoring.rebase.rebase_losses import LossFinder, Unserved, served_revisions
from tfpatch.effects.checkout import baselines, journal, remembered
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import Change
from tfpatch.model.layout import versions
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import library, locations, selection
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.sets.table import version_range
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning import planner


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to do to a set. Exactly one of `drop`, `move`, `fold` and `prune_to` is given."""

    drop: tuple[str, ...] = ()
    move: str | None = None
    before: str | None = None  # where `move` goes; None for the end
    fold: str | None = None
    prune_to: str | None = None  # a range of releases

    @property
    def count(self) -> int:
        """How many things it asks for."""
        return sum(map(bool, (self.drop, self.move, self.fold, self.prune_to)))


def rearrange_set(
    tree: Path | None,
    word: str,
    request: Request,
    *,
    origin: str | None = None,
    patches: Path | None = None,
    names: Names,
    dry_run: bool = False,
    reporter: Reporter,
) -> RebaseResult:
    """Change the set that `word` names. It is tried on `origin`, or else on the checkout."""
    root = find_root(tree, or_repository=True)
    with (
        rebase.opened_unless_bare(root, reporter, while_partial=True) as checkout,
        _tree_to_try_on(root, checkout, origin) as trial_tree,
        History(root) as history,
    ):
        sets = _read_sets(word, patches, names=names, checkout=checkout, reporter=reporter)
        patch_set = sets[-1]
        witness = Witness(required_sets=sets[:-1], tree=trial_tree, history=history)
        rearranged = _rearranged(patch_set, request, witness)

        notes = list(rearranged.notes)
        unserved: list[Unserved] = []
        new_sets = [*sets[:-1], rearranged.patch_set]
        if not request.prune_to:
            notes += new_misfits.notes_for_other_names(
                old=sets, new=new_sets, tree=trial_tree, history=history
            )
        if request.drop:
            notes += new_misfits.notes(old=sets, new=new_sets, tree=trial_tree, history=history)
        elif not request.prune_to and (not checkout or checkout.head.commit):
            revisions = served_revisions(
                root, patch_set, near=versions.release_or_other(trial_tree)
            )
            loss_finder = LossFinder(sets, history=history, revisions_to_try=revisions)
            unserved = loss_finder.lost_by(rearranged.patch_set)

        written = []
        if not dry_run:
            written = _write(checkout, old=patch_set, new=rearranged.patch_set)

    parts = []
    for entry, result in rearranged.entries:
        parts.append(PortedPart(name=planner.title(entry), result=result, notes=[], conflicts=[]))
    old_files, new_files = patch_set.contents, rearranged.patch_set.contents
    set_changes = []
    for path in set_folder.differing_paths(old_files, new_files):
        set_changes.append(Change(path, old_files.get(path), new_files.get(path)))
    return RebaseResult(
        state=RebaseState.REARRANGED,
        written=written,
        notes=notes,
        parts=parts,
        no_longer_served=unserved,
        set_changes=set_changes,
    )


@contextlib.contextmanager
def _tree_to_try_on(root: Path, checkout: Checkout | None, origin: str | None) -> Iterator[Tree]:
    if checkout and not origin:
        yield baselines.tree_without_sets(checkout)
        return
    with RevisionTree(root, origin or "HEAD") as revision:
        yield revision


def _read_sets(
    word: str, patches: Path | None, *, names: Names, checkout: Checkout | None, reporter: Reporter
) -> list[PatchSet]:
    """Read the named set, after those that it requires, and select their entries."""
    library_folder = locations.choose_library(patches)
    patch_set = library.by_word(word, library_folder)
    rebasing.require_own_manifest(patch_set)
    sets = library.in_order(
        library.with_requirements([patch_set], {}, library_folder, note=reporter.note)
    )
    selection.require_used(names, sets)
    for doubt in selection.doubts(names, sets):
        reporter.warn(doubt)
    if checkout:
        return remembered.select(checkout, sets, given=names)
    return selection.all_with_names(sets, names)


def _rearranged(patch_set: PatchSet, request: Request, witness: Witness) -> Rearranged:
    if request.move:
        return reordering.move(patch_set, request.move, before=request.before, witness=witness)
    if request.fold:
        return reordering.fold(patch_set, request.fold, witness=witness)
    if request.prune_to:
        return removing.prune(patch_set, _parse_range(request.prune_to))
    return removing.drop(patch_set, request.drop)


def _parse_range(text: str) -> SpecifierSet:
    try:
        return version_range(text)
    except ValueError:
        raise BadInput(f'--prune-to takes a range such as ">=2.16", not {text!r}') from None


def _write(checkout: Checkout | None, *, old: PatchSet, new: PatchSet) -> list[str]:
    """Write the changed set, and return the paths that changed."""
    folder = locations.folder_of(old.source)
    if not checkout:
        return set_folder.update(folder, old.contents, new.contents)
    written = set_folder.differing_paths(old.contents, new.contents)
    if written:
        journal.commit(checkout, [], [set_folder.as_changes(folder, old.contents, new.contents)])
    return written
