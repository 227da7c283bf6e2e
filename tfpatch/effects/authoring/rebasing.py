"""A rebase from its start to its end. Each step replays the port with the resolutions given so far."""

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfpatch.effects.authoring import conflict_files, set_files, variants
from tfpatch.effects.authoring.ranges import Reach
from tfpatch.effects.authoring.rebase import Outcome, Porter, carry_file
from tfpatch.effects.authoring.rebase_losses import Service, Unserved
from tfpatch.effects.authoring.variants import Port
from tfpatch.effects.checkout import journal, uncommitted
from tfpatch.effects.checkout.state import Checkout, Files, Rebase, Stop
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput, Misfit, Refused, TfpatchError
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.leftovers import says_something
from tfpatch.model.layout import versions
from tfpatch.model.sets import library, locations, manifest
from tfpatch.model.sets.folder import read_folder
from tfpatch.model.sets.model import Entry, PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import planner
from tfpatch.plan.set_plan import combine

_MARKER = re.compile(rb"^(<{7}|\|{7}|>{7}) ", re.MULTILINE)
_CONFLICT = re.compile(rb"^<{7} .*?^>{7} ", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Progress:
    rebase: Rebase
    outcomes: list[Outcome]
    ported: PatchSet | None = None  # None while there are conflicts
    left_out: list[Entry] = field(default_factory=list)  # of the new release, by their ranges
    unserved: list[Unserved] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def conflict(self) -> Outcome | None:
        return _first_conflict(self.outcomes)


@dataclass(frozen=True)
class Effects:
    written: list[str] = field(default_factory=list)  # the set's files that changed
    notes: list[str] = field(default_factory=list)  # on the checkout's files


def _first_conflict(outcomes: list[Outcome]) -> Outcome | None:
    return next((outcome for outcome in outcomes if outcome.conflicts), None)


def begin(
    root: Path, found: PatchSet, onto: str, origin: str | None, library_folder: Path
) -> Rebase:
    if library.is_bare(found) or locations.is_bundled(found.source):
        way = (
            "Make a set of it with `tfpatch import`."
            if library.is_bare(found)
            else "Copy it, and port the copy."
        )
        raise BadInput(f"{found.name} has no manifest of yours to write to", hint=way)
    for revision in filter(None, (onto, origin)):
        versions.release(RevisionTree(root, revision))  # refuses what is no TensorFlow
    origin, onto = (
        git.stable_name(root, name) for name in (origin or _origin(root, found, onto), onto)
    )
    return Rebase(
        found.source, found.contents, str(library_folder.resolve()), origin, onto, {}, "", {}
    )


def _origin(root: Path, found: PatchSet, onto: str) -> str:
    """The newest base of its patches before `onto`, else the oldest after it, else what is checked out."""
    goal = versions.release(RevisionTree(root, onto))
    history = History(root)
    for group in ({patch.base for patch in found.patches if patch.base}, {"HEAD"}):
        trees = {name: tree for name in group if (tree := history.tree(name))}
        others = [
            name
            for name in trees
            if git.resolve(root, f"{name}^{{tree}}") != git.resolve(root, f"{onto}^{{tree}}")
        ]
        if others:
            ordered = sorted((versions.release(trees[name]), name) for name in others)
            return max((pair for pair in ordered if pair[0] <= goal), default=ordered[0])[1]
    raise BadInput(
        f"nothing tells which revision {found.name} was made on", hint="Name it with --from."
    )


def _sets(rebase: Rebase) -> list[PatchSet]:
    """The set to port, after those that it requires."""
    patch_set = manifest.parse(rebase.contents, rebase.source)
    required = library.in_order(library.with_requirements([patch_set], {}, Path(rebase.library)))[
        :-1
    ]
    return [*required, patch_set]


def _porter(root: Path, rebase: Rebase, sets: list[PatchSet], history: History) -> Porter:
    origin, onto = RevisionTree(root, rebase.origin), RevisionTree(root, rebase.onto)
    return Porter(sets, origin, onto, history, rebase.resolutions)


def advance(root: Path, rebase: Rebase) -> Progress:
    """Port the set as far as the resolutions allow. Nothing is written."""
    sets, history = _sets(rebase), History(root)
    porter = _porter(root, rebase, sets, history)
    outcomes = porter.port()
    if _first_conflict(outcomes):
        return Progress(rebase, outcomes)

    port = Port(
        origin=porter.releases[0],
        onto=porter.releases[1],
        origin_name=rebase.origin,
        onto_name=rebase.onto,
        onto_is_tagged=bool(git.resolve(root, f"refs/tags/{rebase.onto}")),
    )
    service = Service(root, history, sets, port)
    candidates = []
    for reach in sorted(Reach, reverse=True):
        ported = variants.with_variants(sets[-1], outcomes, port, reach)
        candidates.append((ported, service.lost_by(ported)))
        if not candidates[-1][1]:
            break
    # The widest ranges among those that lose the fewest revisions.
    ported, unserved = min(candidates, key=lambda candidate: len(candidate[1]))

    onto = RevisionTree(root, rebase.onto)
    result = view.after(onto, combine(planner.plan_sets([*sets[:-1], ported], onto, history)))
    paths = {*result.files, *porter.changed_paths()}
    if wrong := [path for path in paths if result.read(path) != porter.tree.read(path)]:
        raise Refused(
            "the ported set would not give the merged files; nothing was written",
            problems=sorted(wrong),
        )
    left_out = [entry for entry in planner.entries(ported) if not entry.serves(port.onto)]
    return Progress(rebase, outcomes, ported, left_out, unserved)


def skip(checkout: Checkout) -> Progress:
    """Go on without the part that has the conflict."""
    return advance(checkout.root, _settled(in_progress(checkout), None))


def resume(checkout: Checkout) -> Progress:
    """Go on, with all that the user has changed since the stop as the resolution."""
    rebase = in_progress(checkout)
    files = {path: checkout.disk.read(path) for path in rebase.saved}
    stop = rebase.stop
    edits = conflict_files.edits_elsewhere(checkout, rebase, stop) if stop else []
    resolved = files | {edit.path: edit.after for edit in edits}
    if marked := [path for path, file in resolved.items() if file and _MARKER.search(file.data)]:
        raise Refused("there are still conflict markers", problems=marked)

    notes = [
        f"your edit of {edit.path} is part of the resolution, and stays in the checkout"
        for edit in edits
    ]
    conflict = _pending(checkout.root, rebase)
    if conflict and conflict.tree:
        for path in sorted(files.keys() & conflict.conflicts.keys()):
            files[path] = _on_ported_file(checkout, rebase, conflict, path)
            if files[path] != resolved[path]:
                notes.append(f"{path} was git's version again, so only your edits of it were taken")
    if edits:
        files |= _on_new_release(conflict, rebase, edits)
    if not stop:
        others = uncommitted.status(checkout.root, "normal").keys() - files.keys()
        reason = (
            "an older tfpatch began this rebase, and did not record whether it was edited before"
        )
        notes += [f"{path} is not part of the resolution: {reason}" for path in sorted(others)]
    return replace(advance(checkout.root, _settled(rebase, files)), notes=notes)


def _settled(rebase: Rebase, files: Files | None) -> Rebase:
    return replace(rebase, resolutions={**rebase.resolutions, rebase.pending: files})


def _pending(root: Path, rebase: Rebase) -> Outcome | None:
    """The conflict that the rebase stopped at, worked out again."""
    outcomes = _porter(root, rebase, _sets(rebase), History(root)).port()
    return next((outcome for outcome in outcomes if outcome.key == rebase.pending), None)


def _on_ported_file(
    checkout: Checkout, rebase: Rebase, conflict: Outcome, path: str
) -> File | None:
    """A file's resolution, allowing for one that began with `git checkout FILE`.

    Git's version lacks what the set's earlier entries did to the file, and HEAD may be another
    release. So only the user's edits of that version are taken, lest those changes be undone.
    """
    assert conflict.tree
    resolved, ported = checkout.disk.read(path), conflict.tree.read(path)
    if resolved is None or ported is None or plain_text.is_binary(resolved.data):
        return resolved
    released = RevisionTree(checkout.root, rebase.onto).read(path)
    # HEAD comes first, since its version lacks all that the release's does.
    for start in (conflict_files.at_head(checkout, path), released):
        if start is None or not _began_as(start, ported, conflict.conflicts[path], resolved):
            continue
        draft = Draft(_sets(rebase)[-1], conflict.tree)
        try:
            carry_file(draft, Change(path, start, resolved))
        except Misfit as error:
            raise Refused(
                f"{path} lacks what {rebase.onto} or the set's earlier entries changed in it",
                problems=[error.message],
                hint=f"Make your edit in the version of `git show {rebase.onto}:{path}`.",
            ) from None
        return draft.tree.read(path)
    return resolved


def _began_as(start: File, ported: File, marked: File, resolved: File) -> bool:
    """Whether a resolution is like `start` wherever the port differs, outside the conflicts."""
    if resolved.data == start.data:
        return True
    in_start, in_port, in_resolution = (
        _line_counts(file.data) for file in (start, ported, resolved)
    )
    in_markers = _line_counts(b"".join(_CONFLICT.findall(marked.data)))
    in_marked = _line_counts(marked.data)
    gained = [line for line in in_port - in_start if line in in_marked and line not in in_markers]
    lost = [line for line in in_start - in_port if in_marked[line] == in_port[line]]
    telling = gained + lost
    return bool(telling) and all(in_resolution[line] == in_start[line] for line in telling)


def _line_counts(data: bytes) -> Counter[bytes]:
    return Counter(filter(says_something, plain_text.lines(plain_text.with_lf(data))))


def _on_new_release(conflict: Outcome | None, rebase: Rebase, edits: list[Change]) -> Files:
    """Make the user's edits in the port's files, since the checkout may hold other versions."""
    if not conflict or not conflict.tree:
        raise Refused(
            "the conflict no longer arises", hint="Use `tfpatch rebase --abort`, and begin again."
        )
    draft = Draft(_sets(rebase)[-1], conflict.tree)
    problems = []
    for edit in edits:
        if edit.before is None:  # a file that the checkout lacked is taken whole
            edit = replace(edit, before=draft.tree.read(edit.path))
        try:
            carry_file(draft, edit)
        except Misfit as error:
            problems.append(error.message)
    if problems:
        raise Refused(
            f"an edit that you made since the rebase stopped does not fit {rebase.onto}",
            problems=problems,
            hint="Undo it, or make it in that revision's version of the file.",
        )
    return draft.tree.files


def in_progress(checkout: Checkout) -> Rebase:
    if not checkout.rebase:
        raise BadInput(f"no rebase is in progress in {checkout.root}")
    return checkout.rebase


def carry_out(checkout: Checkout | None, progress: Progress | None) -> Effects:
    """Write what a step has worked out; None gives up. With a checkout, it is one transaction."""
    written: list[str] = []
    elsewhere = []
    if progress and progress.ported:
        folder, new = locations.folder_of(progress.rebase.source), progress.ported.contents
        if (old := read_folder(folder)) not in (progress.rebase.contents, new):
            raise Refused(
                f"{folder} has changed since the rebase began",
                hint="Undo that, or use `tfpatch rebase --abort`.",
            )
        if not checkout:
            return Effects(set_files.update(folder, old, new))
        written = sorted(path for path in {*old, *new} if old.get(path) != new.get(path))
        elsewhere = [set_files.as_changes(folder, old, new)] if written else []
    return Effects(written, _record(checkout, progress, elsewhere) if checkout else [])


def _record(
    checkout: Checkout, progress: Progress | None, elsewhere: journal.Elsewhere
) -> list[str]:
    """Put back the files of the last conflict, and write out those of the next, if there is one."""
    cleanup = conflict_files.Cleanup()
    if last := checkout.rebase:
        in_set = progress.rebase.resolutions[last.pending] if progress else None
        cleanup = conflict_files.cleanup(checkout, last, _stop(checkout, last), in_set or {})
    files = cleanup.files
    rebase = None
    if progress and (conflict := progress.conflict):
        saved = {path: files.get(path, checkout.disk.read(path)) for path in conflict.conflicts}
        files = {**files, **conflict.conflicts}
        rebase = replace(progress.rebase, pending=conflict.key, saved=saved)
        rebase = replace(rebase, stop=conflict_files.stop_at(checkout, conflict, files))
    if rebase or checkout.rebase or elsewhere:
        changes = [
            Change(path, checkout.disk.read(path), file) for path, file in sorted(files.items())
        ]
        writes = [change for change in changes if change.before != change.after]
        journal.commit(replace(checkout, rebase=rebase), writes, elsewhere)
    return cleanup.notes


def _stop(checkout: Checkout, rebase: Rebase) -> Stop:
    """The recorded stop. Without one, the port is replayed to learn what was written."""
    if rebase.stop:
        return rebase.stop
    conflict = None
    with contextlib.suppress(TfpatchError):  # giving up must work even if the revisions have gone
        conflict = _pending(checkout.root, rebase)
    return Stop(conflict_files.head(checkout), conflict.conflicts if conflict else {})
