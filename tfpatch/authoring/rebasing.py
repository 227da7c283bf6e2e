"""A rebase from its start to its end. Each step replays the port with the resolutions given so far."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from tfpatch import git
from tfpatch.authoring import set_files, variants
from tfpatch.authoring.rebase import CONFLICT, Outcome, Porter
from tfpatch.checkout import journal
from tfpatch.checkout.state import Checkout, Rebase
from tfpatch.errors import BadInput, Refused
from tfpatch.layout import versions
from tfpatch.plan import Change, combine
from tfpatch.planning.planner import plan_sets
from tfpatch.sets import library, manifest, sources
from tfpatch.sets.folder import read_folder
from tfpatch.sets.model import PatchSet
from tfpatch.tree import view
from tfpatch.tree.history import History
from tfpatch.tree.revision import RevisionTree

_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)


@dataclass(frozen=True)
class Progress:
    rebase: Rebase
    outcomes: list[Outcome]
    ported: PatchSet | None  # None while there are conflicts

    @property
    def conflict(self) -> Outcome | None:
        return next((outcome for outcome in self.outcomes if outcome.result == CONFLICT), None)


def begin(root: Path, found: PatchSet, onto: str, origin: str | None, library_folder: Path) -> Rebase:
    if library.is_bare(found) or sources.is_bundled(found.source):
        way = "Make a set of it with `tfpatch import`." if library.is_bare(found) else "Copy it, and port the copy."
        raise BadInput(f"{found.name} has no manifest of yours to write to", hint=way)
    for revision in filter(None, (onto, origin)):
        versions.release(RevisionTree(root, revision))  # refuses what is no TensorFlow
    origin, onto = (git.stable_name(root, name) for name in (origin or _origin(root, found, onto), onto))
    return Rebase(found.source, found.contents, str(library_folder.resolve()), origin, onto, {}, "", {})


def _origin(root: Path, found: PatchSet, onto: str) -> str:
    """The newest base of its patches before `onto`, else the oldest after it, else what is checked out."""
    goal = versions.release(RevisionTree(root, onto))
    history = History(root)
    for group in ({patch.base for patch in found.patches if patch.base}, {"HEAD"}):
        trees = {name: tree for name in group if (tree := history.tree(name))}
        others = [
            name for name in trees if git.resolve(root, f"{name}^{{tree}}") != git.resolve(root, f"{onto}^{{tree}}")
        ]
        if others:
            ordered = sorted((versions.release(trees[name]), name) for name in others)
            return max((pair for pair in ordered if pair[0] <= goal), default=ordered[0])[1]
    raise BadInput(f"nothing tells which revision {found.name} was made on", hint="Name it with --from.")


def advance(root: Path, rebase: Rebase) -> Progress:
    found = manifest.parse(rebase.contents, rebase.source)
    required = library.in_order(library.with_requirements([found], {}, Path(rebase.library)))[:-1]
    origin, onto, history = RevisionTree(root, rebase.origin), RevisionTree(root, rebase.onto), History(root)
    porter = Porter([*required, found], origin, onto, history, rebase.resolutions)
    progress = Progress(rebase, porter.port(), None)
    if progress.conflict:
        return progress
    ported = variants.with_variants(found, progress.outcomes, porter.releases, (rebase.origin, rebase.onto))
    result = view.after(onto, combine(plan_sets([*required, ported], onto, history)))
    if wrong := [
        path for path in {*result.files, *porter.changed_paths()} if result.read(path) != porter.tree.read(path)
    ]:
        raise Refused("the ported set would not give the merged files; nothing was written", problems=sorted(wrong))
    return replace(progress, ported=ported)


def resolved(checkout: Checkout, skip: bool) -> Rebase:
    """The rebase in progress, with the conflict that it stopped at settled."""
    rebase = in_progress(checkout)
    files = {path: checkout.disk.read(path) for path in rebase.saved}
    if not skip and (marked := [path for path, file in files.items() if file and _MARKER.search(file.data)]):
        raise Refused("there are still conflict markers", problems=marked)
    return replace(rebase, resolutions={**rebase.resolutions, rebase.pending: None if skip else files})


def in_progress(checkout: Checkout) -> Rebase:
    if not checkout.rebase:
        raise BadInput(f"no rebase is in progress in {checkout.root}")
    return checkout.rebase


def carry_out(checkout: Checkout | None, progress: Progress | None) -> list[str]:
    """Returns the set's files that changed. With a checkout, they change in its transaction."""
    written: list[str] = []
    elsewhere = []
    if progress and progress.ported:
        folder, new = sources.folder_of(progress.rebase.source), progress.ported.contents
        if (old := read_folder(folder)) not in (progress.rebase.contents, new):
            raise Refused(
                f"{folder} has changed since the rebase began", hint="Undo that, or use `tfpatch rebase --abort`."
            )
        if not checkout:
            return set_files.update(folder, old, new)
        written = sorted(path for path in {*old, *new} if old.get(path) != new.get(path))
        elsewhere = [set_files.as_changes(folder, old, new)] if written else []
    if checkout:
        _record(checkout, progress, elsewhere)
    return written


def _record(checkout: Checkout, progress: Progress | None, elsewhere: journal.Elsewhere) -> None:
    """Put back the files of the last conflict, and write out those of the next, if there is one."""
    files = dict(checkout.rebase.saved if checkout.rebase else {})
    rebase = None
    if progress and (conflict := progress.conflict):
        saved = {path: files.get(path, checkout.disk.read(path)) for path in conflict.conflicts}
        rebase = replace(progress.rebase, pending=conflict.key, saved=saved)
        files |= conflict.conflicts
    if rebase or checkout.rebase or elsewhere:
        changes = [Change(path, checkout.disk.read(path), file) for path, file in sorted(files.items())]
        journal.commit(
            replace(checkout, rebase=rebase), [change for change in changes if change.before != change.after], elsewhere
        )
