"""The checkout while a rebase waits: what the user has changed, and what may be put back.

tfpatch replaces a file only if it wrote that file itself, or the set or git has its contents.
"""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from tfpatch.effects.authoring.rebase import Outcome
from tfpatch.effects.checkout import uncommitted
from tfpatch.effects.checkout.state import Checkout, Files, Rebase, Stop
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import Change, File

_LEFT_BY_TOOLS = re.compile(r"(.*/)?(__pycache__/.*|\.#.*|.*(\.orig|\.rej|\.sw[a-p]|~))")


def head(checkout: Checkout) -> str:
    return git.resolve(checkout.root, "HEAD^{commit}") or ""


def at_head(checkout: Checkout, path: str) -> File | None:
    return _committed(checkout, head(checkout), path)


def stop_at(checkout: Checkout, conflict: Outcome, writes: Files) -> Stop:
    """The checkout as it will be once these files are written."""
    files = {}
    for path, is_tracked in uncommitted.status(checkout.root, "all").items():
        matters = is_tracked or (conflict.tree and conflict.tree.read(path))
        files[path] = checkout.disk.read(path) if matters else None
    commit = head(checkout)
    files.update(writes)
    for path, file in writes.items():
        if file is None and _committed(checkout, commit, path) is None:
            del files[path]
    return Stop(commit, files)


def edits_elsewhere(checkout: Checkout, rebase: Rebase, stop: Stop) -> list[Change]:
    """What the user has changed since the stop, in files that had no conflict."""
    commit = head(checkout)
    if commit not in (stop.commit, git.resolve(checkout.root, f"{rebase.onto}^{{commit}}")):
        raise Refused(
            "HEAD has moved since the rebase stopped, so your resolution cannot be found",
            hint=f"Bring HEAD back to {stop.commit[:12]} (`git reset --soft` undoes a commit), "
            "or use `tfpatch rebase --abort`.",
        )
    edits = []
    # A file that differed from HEAD at the stop, and was put back since, is not in git's status.
    candidates = dict.fromkeys([path for path, file in stop.files.items() if file], True)
    candidates |= uncommitted.status(checkout.root, "all")
    for path, is_tracked in sorted(candidates.items()):
        if path in rebase.saved:
            continue
        if not is_tracked and (stop.files.get(path, ...) is None or _LEFT_BY_TOOLS.fullmatch(path)):
            continue
        before = stop.files[path] if path in stop.files else _committed(checkout, commit, path)
        if before != checkout.disk.read(path):
            edits.append(Change(path, before, checkout.disk.read(path)))
    return edits


@dataclass
class Cleanup:
    files: dict[str, File | None] = field(default_factory=dict)  # to write
    notes: list[str] = field(default_factory=list)


def cleanup(
    checkout: Checkout, rebase: Rebase, stop: Stop, in_set: Mapping[str, File | None]
) -> Cleanup:
    """Put back what the markers replaced. `in_set` are the files that the rebase has taken."""
    result = Cleanup()
    commit = head(checkout)
    for path, saved in rebase.saved.items():
        now = checkout.disk.read(path)
        committed = _committed(checkout, commit, path)
        # What was saved under another HEAD would undo that move.
        wanted = saved if commit == stop.commit else committed
        expendable = [files[path] for files in (stop.files, in_set) if path in files]
        if now in (*expendable, committed, wanted):
            result.files[path] = wanted
        else:
            result.notes.append(
                f"{path} has changed since the rebase wrote it, and is left as it is"
            )
        is_back = result.files.get(path, now) == saved
        if saved and not is_back and saved != _committed(checkout, stop.commit, path):
            copy = _free_name(checkout, f"{path}.before-rebase")
            result.files[copy] = saved
            result.notes.append(f"your uncommitted {path} from before the rebase is in {copy}")
    return result


def _committed(checkout: Checkout, commit: str, path: str) -> File | None:
    return uncommitted.committed(checkout.root, commit, path) if commit else None


def _free_name(checkout: Checkout, wanted: str) -> str:
    names = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    return next(
        name for name in names if not (checkout.disk.read(name) or checkout.disk.entries(name))
    )
