"""The checkout while a rebase waits: what the user has changed, and what may be put back.

No work of the user's is lost here. A file is replaced only if tfpatch wrote it, or if the set or
git has its contents.
"""

import itertools
import re
from dataclasses import dataclass, field

from tfpatch.effects.authoring.rebase.entry_outcome import EntryOutcome
from tfpatch.effects.checkout import uncommitted
from tfpatch.effects.checkout.state import Checkout, Files, StoppedRebase, StopSnapshot
from tfpatch.effects.checkout.uncommitted import Untracked
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import Change, File

# Python's caches, and the backups of editors and merge tools.
_LEFT_BY_TOOLS = re.compile(r"(.*/)?(__pycache__/.*|\.#.*|.*(\.orig|\.rej|\.sw[a-p]|~))")


def head_commit(checkout: Checkout) -> str:
    """Return the id of HEAD, or an empty string if there is none."""
    return git.resolve_commit(checkout.root, "HEAD") or ""


def file_at_head(checkout: Checkout, path: str) -> File | None:
    """Return HEAD's version of a file, as git would check it out."""
    return _committed(checkout, head_commit(checkout), path)


def snapshot(checkout: Checkout, conflict: EntryOutcome, *, writes: Files) -> StopSnapshot:
    """Record how the checkout will differ from HEAD, once these files are written."""
    files: dict[str, File | None] = {}
    differing = uncommitted.differing_paths(checkout.root, untracked=Untracked.ALL)
    for path, is_tracked in differing.items():
        # Of any other untracked file, the name is enough. It may be a large build output.
        is_in_the_port = conflict.tree is not None and conflict.tree.read(path) is not None
        files[path] = None
        if is_tracked or is_in_the_port:
            files[path] = checkout.disk.read(path)

    commit = head_commit(checkout)
    for path, file in writes.items():
        files[path] = file
        if file is None and _committed(checkout, commit, path) is None:
            del files[path]
    return StopSnapshot(commit=commit, files=files)


def edits_elsewhere(checkout: Checkout, rebase: StoppedRebase, stop: StopSnapshot) -> list[Change]:
    """Return what the user has changed since the stop, in files that had no conflict."""
    commit = head_commit(checkout)
    if commit not in (stop.commit, git.resolve_commit(checkout.root, rebase.onto)):
        raise Refused(
            "HEAD has moved since the rebase stopped, so your resolution cannot be found",
            hint=f"Bring HEAD back to {stop.commit[:12]} (`git reset --soft` undoes a commit), "
            "or use `tfpatch rebase --abort`.",
        )

    # A file that differed from HEAD at the stop, and was put back since, is not in git's status.
    is_tracked = {path: True for path, file in stop.files.items() if file}
    is_tracked.update(uncommitted.differing_paths(checkout.root, untracked=Untracked.ALL))

    edits = []
    for path in sorted(is_tracked):
        if path in rebase.saved:
            continue
        if not is_tracked[path] and _is_unrelated(path, stop):
            continue
        if path in stop.files:
            at_the_stop = stop.files[path]
        else:
            at_the_stop = _committed(checkout, commit, path)
        on_disk = checkout.disk.read(path)
        if on_disk != at_the_stop:
            edits.append(Change(path, at_the_stop, on_disk))
    return edits


def _is_unrelated(untracked_path: str, stop: StopSnapshot) -> bool:
    """Tell whether an untracked file is no part of a resolution."""
    was_there = untracked_path in stop.files and stop.files[untracked_path] is None
    return was_there or bool(_LEFT_BY_TOOLS.fullmatch(untracked_path))


@dataclass
class Cleanup:
    """The files to write so that a conflict's markers are gone, and what to tell the user."""

    files: dict[str, File | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def plan_cleanup(
    checkout: Checkout, rebase: StoppedRebase, stop: StopSnapshot, *, resolution: Files
) -> Cleanup:
    """Plan to put back what the markers replaced. `resolution` is what the rebase has taken."""
    cleanup = Cleanup()
    commit = head_commit(checkout)
    for path, saved in rebase.saved.items():
        committed = _committed(checkout, commit, path)
        # If HEAD has moved since, putting back the saved file would undo that move.
        restored = saved
        if commit != stop.commit:
            restored = committed

        replaceable = [committed, restored]
        for files in (stop.files, resolution):
            if path in files:
                replaceable.append(files[path])

        final = checkout.disk.read(path)
        if final in replaceable:
            final = restored
            cleanup.files[path] = restored
        else:
            cleanup.notes.append(
                f"{path} has changed since the rebase wrote it, and is left as it is"
            )

        # The state is about to drop the saved file, which may be the only copy of some edits.
        if saved and saved != final and saved != _committed(checkout, stop.commit, path):
            copy = _free_path(checkout, f"{path}.before-rebase")
            cleanup.files[copy] = saved
            cleanup.notes.append(f"your uncommitted {path} from before the rebase is in {copy}")
    return cleanup


def _committed(checkout: Checkout, commit: str, path: str) -> File | None:
    if not commit:
        return None
    return uncommitted.committed_file(checkout.root, commit, path)


def _free_path(checkout: Checkout, wanted: str) -> str:
    """Return `wanted`, or else the first of `wanted-2`, `wanted-3`... that is no file or folder."""
    numbers = itertools.count(2)
    path = wanted
    while checkout.disk.read(path) or checkout.disk.entries(path):
        path = f"{wanted}-{next(numbers)}"
    return path
