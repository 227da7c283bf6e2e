"""Writing a set of ops that a tree has."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions import tree_choice
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.tree_choice import TreeChoice
from tfpatch.effects.authoring import set_folder
from tfpatch.effects.authoring.lift import lifting
from tfpatch.effects.authoring.lift.lifting import Lifted
from tfpatch.effects.checkout import access
from tfpatch.model.layout import versions
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.model.sets import bare
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.model.tree.view import Tree


@dataclass(frozen=True, kw_only=True)
class LiftedSet:
    """A set that was written."""

    name: str
    folder: Path
    lifted: Lifted


def lift_ops(
    names: Sequence[str],
    *,
    out: Path,
    tree: Path | None,
    rev: str | None,
    target_rev: str | None,
    reporter: Reporter,
) -> LiftedSet:
    """Lift ops out of a checkout or a revision, into a new set at `out`.

    `target_rev` is the revision, in the same repository, that the set is meant for.
    """
    set_folder.require_free(out)
    set_name = bare.safe_name(out.resolve().name)
    place = tree_choice.locate(TreeChoice(tree=tree, rev=rev), reporter)

    with ExitStack() as stack:
        source: Tree
        if rev is not None:
            source = stack.enter_context(RevisionTree(place.folder, rev))
        else:
            source = stack.enter_context(access.opened(place.folder, reporter.note)).disk
        versions.release(source)  # it refuses another project, whose ops are laid out in other ways

        target = None
        if target_rev is not None:
            tree_choice.locate(TreeChoice(tree=place.folder, rev=target_rev), reporter)
            target = stack.enter_context(RevisionTree(place.folder, target_rev))
        lifted = lifting.lift(SourceIndex(source), names, set_name=set_name, target=target)
    set_folder.create(out, lifted.contents)
    return LiftedSet(name=set_name, folder=out, lifted=lifted)
