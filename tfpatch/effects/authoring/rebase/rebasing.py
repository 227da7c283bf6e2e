"""A rebase from its start to its end.

Between commands, a checkout keeps only the original set and the user's resolutions. Each step
replays the whole port from those. `begin`, `advance`, `skip` and `resume` work out a step, and
only `carry_out` writes.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.authoring import new_misfits, set_folder
from tfpatch.effects.authoring.ranges import Reach
from tfpatch.effects.authoring.rebase import conflict_files, variants
from tfpatch.effects.authoring.rebase.conflict_files import Cleanup
from tfpatch.effects.authoring.rebase.entry_outcome import EntryOutcome, first_conflict
from tfpatch.effects.authoring.rebase.porter import Porter
from tfpatch.effects.authoring.rebase.rebase_losses import LossFinder, Unserved, revisions_beside
from tfpatch.effects.authoring.rebase.resolution import ResolutionReader
from tfpatch.effects.authoring.rebase.variants import Port
from tfpatch.effects.checkout import journal
from tfpatch.effects.checkout.journal import FolderChanges
from tfpatch.effects.checkout.state import Checkout, Files, StoppedRebase, StopSnapshot
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput, Refused, TfpatchError
from tfpatch.ground.system.files import Change
from tfpatch.ground.system.say import say_nothing
from tfpatch.model.layout import versions
from tfpatch.model.sets import library, locations, manifest, selection
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.folder import read_folder
from tfpatch.model.sets.model import Entry, PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning import other_projects, planner
from tfpatch.plan.set_plan import combine


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far a rebase gets with the resolutions so far."""

    rebase: StoppedRebase
    outcomes: list[EntryOutcome]
    ported: PatchSet | None = None  # None while there are conflicts
    left_out: list[Entry] = field(default_factory=list)  # by their ranges or their conditions
    unserved: list[Unserved] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def conflict(self) -> EntryOutcome | None:
        return first_conflict(self.outcomes)


@dataclass(frozen=True, kw_only=True)
class Effects:
    """What `carry_out` has done."""

    written: list[str] = field(default_factory=list)  # the set's files that changed
    notes: list[str] = field(default_factory=list)  # on the checkout's files


class _Candidate(NamedTuple):
    """The ported set with ranges of one width, and the revisions that those ranges lose."""

    ported: PatchSet
    unserved: list[Unserved]


def begin(
    root: Path,
    patch_set: PatchSet,
    onto: str,
    origin: str | None,
    library_folder: Path,
    names: Names,
) -> StoppedRebase:
    """Describe a new rebase, for `advance`. With no `origin`, one is chosen."""
    require_own_manifest(patch_set)
    with RevisionTree(root, onto) as new_tree:
        other_projects.require_sign_of_belonging([patch_set], new_tree)
    origin = origin or _choose_origin(root, patch_set, onto)
    if _is_tensorflow(root, origin) != _is_tensorflow(root, onto):
        raise BadInput(f"of {origin} and {onto}, one is not a TensorFlow tree")

    # A name such as HEAD may mean another commit by the time of `--continue`.
    return StoppedRebase(
        source=patch_set.source,
        contents=patch_set.contents,
        library=str(library_folder.resolve()),
        origin=git.stable_name(root, origin),
        onto=git.stable_name(root, onto),
        resolutions={},
        pending="",
        saved={},
        names=names,
    )


def require_own_manifest(patch_set: PatchSet) -> None:
    """Refuse a bare or a bundled set, in which no entry can be changed."""
    message = f"{patch_set.name} has no manifest of yours to write to"
    if library.is_bare(patch_set):
        raise BadInput(message, hint="Make a set of it with `tfpatch import`.")
    if locations.is_bundled(patch_set.source):
        raise BadInput(message, hint="Copy it, and port the copy.")


def _is_tensorflow(root: Path, revision: str) -> bool:
    """Tell whether a revision is a TensorFlow tree. Raise if the repository lacks it."""
    with RevisionTree(root, revision) as tree:
        return versions.release_or_other(tree) != versions.OTHER_PROJECT


def _choose_origin(root: Path, patch_set: PatchSet, onto: str) -> str:
    """Choose the revision to port from: the nearest of the patches' bases, or else HEAD."""
    bases = {patch.base for patch in patch_set.patches if patch.base}
    # A set that was pruned keeps the bases of patches that never needed a variant.
    bases = {base for base in bases if _may_serve(patch_set, root, base)}
    origin = _nearest(root, bases, to=onto) or _nearest(root, {"HEAD"}, to=onto)
    if not origin:
        raise BadInput(
            f"nothing tells which revision {patch_set.name} was made on",
            hint="Name it with --from. If that tree is not at hand, port the set in a checkout of "
            "the new one, with `tfpatch apply --markers`.",
        )
    return origin


def _may_serve(patch_set: PatchSet, root: Path, revision: str) -> bool:
    """Tell whether the repository has a revision, and the set's range holds it."""
    with History(root) as history:
        tree = history.tree(revision)
        return tree is not None and versions.release_or_other(tree) in patch_set.tensorflow


def _nearest(root: Path, names: set[str], *, to: str) -> str | None:
    """Return the newest of these revisions that is not after `to`, or else the oldest.

    A revision that the repository lacks, or that has the same files as `to`, does not count.
    """
    with RevisionTree(root, to) as goal_tree:
        goal = versions.release_or_other(goal_tree)
    goal_tree_id = git.resolve_tree(root, to)

    candidates = []
    with History(root) as history:
        for name in names:
            tree = history.tree(name)
            if tree and git.resolve_tree(root, name) != goal_tree_id:
                candidates.append((versions.release_or_other(tree), name))
    if not candidates:
        return None
    if goal == versions.OTHER_PROJECT:
        # With no release to go by, the newest is the one with the longest history.
        return max(sorted(name for _, name in candidates), key=lambda name: _age(root, name))

    not_after_goal = [(release, name) for release, name in candidates if release <= goal]
    _, name = max(not_after_goal, default=min(candidates))
    return name


def _age(root: Path, revision: str) -> int:
    return int(git.line(root, "rev-list", "--count", "--end-of-options", revision, "--"))


def advance(root: Path, rebase: StoppedRebase) -> Progress:
    """Port the set as far as the resolutions allow."""
    sets = _sets_of(rebase)
    with History(root) as history, _porter(root, rebase, sets, history) as porter:
        outcomes = porter.port()
        if first_conflict(outcomes):
            return Progress(rebase=rebase, outcomes=outcomes)

        port = Port(
            origin=porter.old_release,
            onto=porter.new_release,
            origin_name=rebase.origin,
            onto_name=rebase.onto,
            onto_is_tagged=bool(git.resolve(root, f"refs/tags/{rebase.onto}")),
        )
        revisions = revisions_beside(root, sets[-1], port)
        loss_finder = LossFinder(sets, history=history, revisions_to_try=revisions)
        ported, unserved = _with_best_ranges(sets[-1], outcomes, port, loss_finder)
        with RevisionTree(root, rebase.onto) as new_release:
            new_sets = [*sets[:-1], ported]
            _prove(new_sets, new_release, history, porter)
            notes = new_misfits.notes_for_other_names(
                old=sets, new=new_sets, tree=new_release, history=history
            )

    left_out = [entry for entry in planner.entries(ported) if not entry.serves(port.onto)]
    return Progress(
        rebase=rebase,
        outcomes=outcomes,
        ported=ported,
        left_out=left_out,
        unserved=unserved,
        notes=notes,
    )


def _with_best_ranges(
    patch_set: PatchSet, outcomes: Sequence[EntryOutcome], port: Port, loss_finder: LossFinder
) -> _Candidate:
    """Write the ported set with the widest ranges among those that lose the fewest revisions."""
    best = None
    for reach in (Reach.ONWARD, Reach.MINOR, Reach.RELEASE):
        ported = variants.with_variants(patch_set, outcomes, port=port, reach=reach)
        unserved = loss_finder.lost_by(ported)
        if best is None or len(unserved) < len(best.unserved):
            best = _Candidate(ported, unserved)
        if not unserved:
            break
    assert best is not None
    return best


def _prove(sets: Sequence[PatchSet], new_release: Tree, history: History, porter: Porter) -> None:
    """Refuse unless applying the ported set gives exactly the files that the port made."""
    plans = planner.plan_sets(sets, new_release, history)
    applied = view.after(new_release, combine(plans))
    paths = sorted(applied.files.keys() | porter.changed_paths())
    wrong_paths = [path for path in paths if applied.read(path) != porter.tree.read(path)]
    if wrong_paths:
        raise Refused(
            "the ported set would not give the merged files; nothing was written",
            problems=wrong_paths,
        )


def in_progress(checkout: Checkout) -> StoppedRebase:
    """Return the rebase that waits in a checkout, or raise."""
    if not checkout.rebase:
        raise BadInput(f"no rebase is in progress in {checkout.root}")
    return checkout.rebase


def skip(checkout: Checkout) -> Progress:
    """Go on without the part that has the conflict."""
    rebase = _with_resolution(in_progress(checkout), None)
    return advance(checkout.root, rebase)


def resume(checkout: Checkout, skipped_paths: Sequence[str] = ()) -> Progress:
    """Go on, with all that the user has changed since the stop as the resolution.

    The part with the conflict no longer changes the files in `skipped_paths`.
    """
    rebase = in_progress(checkout)
    with _pending_conflict(checkout.root, rebase) as conflict:
        reader = ResolutionReader(
            checkout=checkout,
            rebase=rebase,
            patch_set=_sets_of(rebase)[-1],
            conflict=conflict,
            skipped_paths=skipped_paths,
        )
        resolution = reader.read()
    progress = advance(checkout.root, _with_resolution(rebase, resolution.files))
    return replace(progress, notes=[*resolution.notes, *progress.notes])


def _with_resolution(rebase: StoppedRebase, files: Files | None) -> StoppedRebase:
    return replace(rebase, resolutions={**rebase.resolutions, rebase.pending: files})


def _sets_of(rebase: StoppedRebase) -> list[PatchSet]:
    """Return the set to port, after the sets that it requires."""
    patch_set = manifest.parse(rebase.contents, rebase.source)
    # Notes on how the required sets were read belong to `apply`, not to every step of a rebase.
    sets = library.with_requirements([patch_set], {}, Path(rebase.library), note=say_nothing)
    required_sets = library.in_order(sets)[:-1]
    return selection.all_with_names([*required_sets, patch_set], rebase.names)


@contextmanager
def _porter(
    root: Path, rebase: StoppedRebase, sets: list[PatchSet], history: History
) -> Iterator[Porter]:
    """Give a porter, and keep the two revisions that it reads open meanwhile."""
    with RevisionTree(root, rebase.origin) as origin, RevisionTree(root, rebase.onto) as onto:
        yield Porter(
            sets, origin=origin, onto=onto, history=history, resolutions=rebase.resolutions
        )


@contextmanager
def _pending_conflict(root: Path, rebase: StoppedRebase) -> Iterator[EntryOutcome | None]:
    """Work out again the conflict at which the rebase stopped, and keep its tree readable."""
    with History(root) as history, _porter(root, rebase, _sets_of(rebase), history) as porter:
        outcome_by_key = {outcome.key: outcome for outcome in porter.port()}
        yield outcome_by_key.get(rebase.pending)


def carry_out(checkout: Checkout | None, progress: Progress | None) -> Effects:
    """Write what a step has worked out: the ported set, or the markers of the next conflict.

    With no `progress`, the rebase is given up. With a checkout, all is one transaction. A bare
    repository has none, and can then take only a rebase without conflicts.
    """
    written: list[str] = []
    set_writes = []
    if progress and progress.ported:
        folder = locations.folder_of(progress.rebase.source)
        old_files = read_folder(folder)
        new_files = progress.ported.contents
        # It may hold the new files already, if an earlier attempt was cut short.
        if old_files not in (progress.rebase.contents, new_files):
            raise Refused(
                f"{folder} has changed since the rebase began",
                hint="Undo that, or use `tfpatch rebase --abort`.",
            )
        if not checkout:
            return Effects(written=set_folder.update(folder, old_files, new_files))
        written = set_folder.differing_paths(old_files, new_files)
        if written:
            set_writes.append(set_folder.as_changes(folder, old_files, new_files))

    if not checkout:
        return Effects()
    notes = _update_checkout(checkout, progress, set_writes)
    return Effects(written=written, notes=notes)


def _update_checkout(
    checkout: Checkout, progress: Progress | None, set_writes: Sequence[FolderChanges]
) -> list[str]:
    """Put back the files of the last conflict, and write those of the next. Return any notes."""
    cleanup = _clean_up_last_conflict(checkout, progress)
    files = dict(cleanup.files)

    stopped_rebase = None
    if progress and (conflict := progress.conflict):
        saved = {}
        for path in conflict.conflicts:
            saved[path] = files.get(path, checkout.disk.read(path))
        files.update(conflict.conflicts)
        stop = conflict_files.snapshot(checkout, conflict, writes=files)
        stopped_rebase = replace(progress.rebase, pending=conflict.key, saved=saved, stop=stop)

    if stopped_rebase or checkout.rebase or set_writes:
        writes = []
        for path in sorted(files):
            on_disk = checkout.disk.read(path)
            if on_disk != files[path]:
                writes.append(Change(path, on_disk, files[path]))
        journal.commit(replace(checkout, rebase=stopped_rebase), writes, set_writes)
    return cleanup.notes


def _clean_up_last_conflict(checkout: Checkout, progress: Progress | None) -> Cleanup:
    rebase = checkout.rebase
    if not rebase:
        return Cleanup()
    resolution: Files = {}
    if progress:
        resolution = progress.rebase.resolutions[rebase.pending] or {}
    stop = rebase.stop or _reconstruct_stop(checkout, rebase)
    return conflict_files.plan_cleanup(checkout, rebase, stop, resolution=resolution)


def _reconstruct_stop(checkout: Checkout, rebase: StoppedRebase) -> StopSnapshot:
    """Replay the port to learn what was written at a stop. State format 1 did not record that."""
    written: Files = {}
    # Giving up must work even if the revisions have gone.
    with suppress(TfpatchError), _pending_conflict(checkout.root, rebase) as conflict:
        if conflict:
            written = conflict.conflicts
    return StopSnapshot(commit=conflict_files.head_commit(checkout), files=written)
