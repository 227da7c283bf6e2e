"""Porting a set to another release, in as many steps as it has conflicts."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from tfpatch.actions.reporter import Reporter
from tfpatch.actions.tree_paths import path_in_tree
from tfpatch.effects.authoring.rearranging.result import Rearrangement
from tfpatch.effects.authoring.rebase import rebasing
from tfpatch.effects.authoring.rebase.entry_outcome import EntryResult
from tfpatch.effects.authoring.rebase.rebase_losses import Unserved
from tfpatch.effects.authoring.rebase.rebasing import Effects, Progress
from tfpatch.effects.checkout import access, remembered
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.files import Change
from tfpatch.ground.system.say import say_nothing
from tfpatch.model.layout.root import find_root, is_bare_repository
from tfpatch.model.sets import library, locations, selection
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.model import Edit, Entry, NewFile
from tfpatch.plan.planning import planner


class Resumption(StrEnum):
    """What to do with a rebase that has stopped at a conflict."""

    CONTINUE = "continue"  # with the conflict as the user has resolved it
    SKIP = "skip"  # leave the part with the conflict out of the new release
    ABORT = "abort"


class RebaseState(StrEnum):
    """How one step of a rebase ended."""

    PORTED = "ported"
    CONFLICT = "conflict"
    ABORTED = "aborted"
    REARRANGED = "rearranged"


@dataclass(frozen=True, kw_only=True)
class PortedPart:
    """What became of one patch, file or edit of the set."""

    name: str
    result: EntryResult | Rearrangement
    notes: list[str]
    conflicts: list[str]  # the files that have one


@dataclass(frozen=True, kw_only=True)
class LeftOutPart:
    """A part of the set whose own range excludes the new release, or whose condition is false."""

    name: str
    tensorflow: str  # that range
    when: str | None = None  # its condition, if that is false


@dataclass(frozen=True, kw_only=True)
class RebaseResult:
    """What one step of a rebase did."""

    state: RebaseState
    written: list[str]  # the set's files that changed
    notes: list[str]
    in_progress: bool = False  # the checkout has markers, and waits for the user
    conflicts: list[str] = field(default_factory=list)  # the files to resolve next
    parts: list[PortedPart] = field(default_factory=list)
    left_out: list[LeftOutPart] = field(default_factory=list)
    no_longer_served: list[Unserved] = field(default_factory=list)
    # What a rearrangement does to the set's files, or would do but for a dry run.
    set_changes: list[Change] = field(default_factory=list)


def start_rebase(
    tree: Path | None,
    word: str,
    *,
    onto: str,
    origin: str | None = None,
    patches: Path | None = None,
    names: Names | None = None,
    dry_run: bool = False,
    reporter: Reporter,
) -> RebaseResult:
    """Port the set that `word` names from `origin` to `onto`, as far as its first conflict."""
    root = find_root(tree, or_repository=True)
    with opened_unless_bare(root, reporter) as checkout:
        library_folder = locations.choose_library(patches)
        patch_set = library.by_word(word, library_folder)
        sets = library.with_requirements([patch_set], {}, library_folder, note=say_nothing)
        selection.require_used(names or {}, sets)
        for doubt in selection.doubts(names or {}, sets):
            reporter.warn(doubt)
        if not names and checkout:
            names = selection.names_of(remembered.select(checkout, sets, given={}))
        rebase = rebasing.begin(
            root,
            patch_set,
            onto=onto,
            origin=origin,
            library_folder=library_folder,
            names=names or {},
        )
        return _conclude(checkout, rebasing.advance(root, rebase), dry_run=dry_run)


def resume_rebase(
    tree: Path | None,
    resumption: Resumption,
    *,
    paths: Sequence[str] = (),
    dry_run: bool = False,
    reporter: Reporter,
) -> RebaseResult:
    """Go on with the rebase that has stopped in this checkout, or give it up.

    With `paths`, a skip leaves out only those files, and takes the others as they are resolved.
    """
    with access.opened(find_root(tree), reporter.note, during_rebase=True) as checkout:
        # This refuses a checkout in which no rebase has stopped.
        conflicts = rebasing.in_progress(checkout).saved

        progress = None
        if resumption is Resumption.CONTINUE or paths:
            skipped_paths = [
                path_in_tree(checkout.root, path, expected=conflicts) for path in paths
            ]
            progress = rebasing.resume(checkout, skipped_paths)
        elif resumption is Resumption.SKIP:
            progress = rebasing.skip(checkout)
        return _conclude(checkout, progress, dry_run=dry_run)


@contextlib.contextmanager
def opened_unless_bare(
    root: Path, reporter: Reporter, *, while_partial: bool = False
) -> Iterator[Checkout | None]:
    """Open the checkout, if there is one. Only a conflict needs files to write markers into."""
    if is_bare_repository(root):
        yield None
        return
    with access.opened(root, reporter.note, while_partial=while_partial) as checkout:
        yield checkout


def _conclude(
    checkout: Checkout | None, progress: Progress | None, *, dry_run: bool
) -> RebaseResult:
    """Write what the rebase has come to, and describe it. With no progress, it is given up."""
    effects = Effects()
    if not dry_run:
        effects = rebasing.carry_out(checkout, progress)
    if progress is None:
        return RebaseResult(state=RebaseState.ABORTED, written=effects.written, notes=effects.notes)

    parts = []
    for outcome in progress.outcomes:
        part = PortedPart(
            name=_part_name(outcome.entry),
            result=outcome.result,
            notes=list(outcome.notes),
            conflicts=list(outcome.conflicts),
        )
        parts.append(part)

    left_out = []
    for entry in progress.left_out:
        when = None if entry.is_selected else str(entry.when)
        left_out.append(
            LeftOutPart(name=_part_name(entry), tensorflow=str(entry.tensorflow), when=when)
        )

    state = RebaseState.PORTED
    conflicts = []
    if progress.conflict:
        state = RebaseState.CONFLICT
        conflicts = list(progress.conflict.conflicts)

    return RebaseResult(
        state=state,
        written=effects.written,
        notes=[*progress.notes, *effects.notes],
        in_progress=bool(conflicts) and checkout is not None and not dry_run,
        conflicts=conflicts,
        parts=parts,
        left_out=left_out,
        no_longer_served=list(progress.unserved),
    )


def _part_name(entry: Entry) -> str:
    # Files and edits share their origins, and need their paths to be told apart.
    is_unlisted_file = isinstance(entry, NewFile) and not entry.is_listed
    if is_unlisted_file or isinstance(entry, Edit):
        return planner.title(entry)
    return entry.origin
