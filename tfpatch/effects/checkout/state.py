"""What a checkout remembers: each applied set in order, with a copy of it, its changes, and what
they were made on. docs/state.md has the format.
"""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tfpatch.effects.checkout import store
from tfpatch.effects.checkout.head import Head, Position
from tfpatch.effects.checkout.store import Blobs, Json
from tfpatch.ground.system import git
from tfpatch.ground.system.files import Change, File
from tfpatch.model.tree.folder import FolderTree
from tfpatch.plan.set_plan import SetPlan, Step

FORMAT = 2
STATE = "state.json"
PASSED = "passed.json"
FOLDER_WITHOUT_GIT = ".tfpatch"

Files = Mapping[str, File | None]


@dataclass(frozen=True)
class Inputs:
    """What a plan was made on. Files and folders are those of the tree without any set."""

    commit: str | None
    release: str
    below: tuple[str, ...]  # the names of the sets that were applied under it
    files: Mapping[str, str | None]  # a digest of each file that it read; None for a missing one
    folders: Mapping[str, str]  # a digest of each listing that it read


@dataclass(frozen=True)
class AppliedSet:
    plan: SetPlan
    source: str
    contents: Mapping[str, File]
    inputs: Inputs | None = None  # None for a plan from format 1
    # Edits that have left the plan since HEAD moved: HEAD has them, or has no place for them.
    dormant: tuple[Change, ...] = ()
    commits: tuple[str, ...] = ()  # fingerprints of the commits made here while it was applied

    @property
    def name(self) -> str:
        return self.plan.name


@dataclass(frozen=True)
class Stop:
    """The checkout as a rebase left it at a conflict."""

    commit: str  # HEAD; empty where there was none
    # Each file that differed from HEAD. An untracked file that is nothing to the set is None.
    files: Files


@dataclass(frozen=True)
class Rebase:
    """One that has stopped at a conflict."""

    source: str
    contents: Mapping[str, File]  # the set as it was
    library: str
    origin: str
    onto: str
    resolutions: Mapping[str, Files | None]  # by part; None where that was skipped
    pending: str  # the part with the conflict
    saved: Files  # what the checkout had where the markers now are
    stop: Stop | None = None  # format 1 did not record it


@dataclass(frozen=True, kw_only=True)
class Standing:
    """What the files on disk hold of one set."""

    applied: AppliedSet
    is_gone: bool
    gone: tuple[str, ...]  # files that hold none of its edits
    modified: tuple[str, ...]  # files that hold some, and have been edited since
    overridden: tuple[str, ...]  # files where the user has changed its own lines
    upstream: tuple[str, ...]  # files where HEAD has edits of the set as its own
    missing: Mapping[str, Change]  # by file, the edits that are simply not there
    tangled: Mapping[str, int]  # by file, a line where the set cannot be told from other changes
    conflicts: Mapping[str, int]  # by file, the line of a conflict marker that git has left


@dataclass(frozen=True)
class Earlier:
    """What differed from git's HEAD before the first set."""

    commit: str | None = None  # that HEAD, where it is known
    files: Files = field(default_factory=dict)  # None is a missing file or an untracked path


@dataclass(frozen=True)
class Checkout:
    root: Path
    state_folder: Path
    disk: FolderTree
    head: Head
    position: Position | None = None  # of the HEAD that the sets' changes rest on
    sets: list[AppliedSet] = field(default_factory=list)
    aside: list[AppliedSet] = field(default_factory=list)  # their edits have gone, and may be back
    earlier: Earlier = Earlier()
    rebase: Rebase | None = None
    standings: Mapping[str, Standing] = field(default_factory=dict)  # by name; not stored


@dataclass(frozen=True)
class Transition:
    sets: list[AppliedSet]
    writes: list[Change]
    outcomes: dict[
        str, str
    ]  # by name: applied, replaced, restored, unchanged, reverted or forgotten


def state_folder(root: Path) -> Path:
    repository = git.find_repository(root)
    if repository is None or (root / FOLDER_WITHOUT_GIT).is_dir():
        return root / FOLDER_WITHOUT_GIT
    return (
        repository.git_dir / "tfpatch" / ("trees" if repository.prefix else "") / repository.prefix
    )


def load(root: Path, folder: Path) -> Checkout:
    """The state as it was saved. `survey.settled` brings it up to date."""
    if not (folder / STATE).exists():
        return Checkout(root, folder, FolderTree(root), Head(root, None))
    with store.reading(folder / STATE, FORMAT) as (document, blobs):
        if document["format"] == 1:
            document = _from_format_1(document)
        _follow_move(document, root)
        position = _load_position(document["head"]) if document["head"] else None
        earlier = Earlier(
            _commit_id(document["earlier_commit"]), blobs.load_all(document["earlier"])
        )
        return Checkout(
            root,
            folder,
            FolderTree(root),
            Head(root, position, saved_at=int((folder / STATE).stat().st_mtime)),
            position=position,
            sets=[_load_set(record, blobs) for record in document["sets"]],
            aside=[_load_set(record, blobs) for record in document["aside"]],
            earlier=earlier,
            rebase=_load_rebase(document["rebase"], blobs) if document["rebase"] else None,
        )


def _from_format_1(document: Json) -> Json:
    """Format 1 does not say what its plans were made on, so that is marked as unknown."""
    unknown: Json = {"inputs": None, "dormant": [], "commits": []}
    return {
        **document,
        "head": None,
        "earlier_commit": None,
        "sets": [record | unknown for record in document["sets"]],
        "aside": [record | unknown for record in document["aside"]],
    }


def _follow_move(document: Json, root: Path) -> None:
    """Sets that are kept in the tree go with it when it is moved or copied."""
    old_root = document.get("root")
    if not old_root:
        return
    for record in (*document["sets"], *document["aside"], document["rebase"]):
        if record and Path(record["source"]).is_relative_to(old_root):
            record["source"] = str(root / Path(record["source"]).relative_to(old_root))


def encode(checkout: Checkout) -> bytes:
    def body(blobs: Blobs) -> Json:
        return {
            "root": str(checkout.root),
            "head": asdict(checkout.position) if checkout.position else None,
            "sets": [_dump_set(applied, blobs) for applied in checkout.sets],
            "aside": [_dump_set(applied, blobs) for applied in checkout.aside],
            "earlier": blobs.dump_all(checkout.earlier.files),
            "earlier_commit": checkout.earlier.commit,
            "rebase": _dump_rebase(checkout.rebase, blobs) if checkout.rebase else None,
        }

    return store.encode(body, FORMAT)


def is_saved(checkout: Checkout) -> bool:
    """Whether the state on disk says just this."""
    if not (checkout.state_folder / STATE).exists():
        return not (checkout.sets or checkout.aside or checkout.rebase)
    return (checkout.state_folder / STATE).read_bytes() == encode(checkout)


def _dump_set(applied: AppliedSet, blobs: Blobs) -> Json:
    return {
        "name": applied.name,
        "version": applied.plan.version,
        "source": applied.source,
        "contents": blobs.dump_all(applied.contents),
        "changes": [blobs.dump_change(change) for change in applied.plan.changes],
        "steps": [
            {"origin": step.origin, "path": step.path, "summary": step.summary}
            for step in applied.plan.steps
        ],
        "notes": applied.plan.notes,
        "tests": applied.plan.tests,
        "inputs": asdict(applied.inputs) if applied.inputs else None,
        "dormant": [blobs.dump_change(change) for change in applied.dormant],
        "commits": applied.commits,
    }


def _commit_id(value: str | None) -> str | None:
    if value is not None and not re.fullmatch("[0-9a-f]{40,64}", value):
        raise ValueError(f"{value!r} is not the id of a commit")
    return value


def _load_position(record: Json) -> Position:
    commit, length = _commit_id(record["commit"]), record["reflog_length"]
    if not (commit and isinstance(length, int) and length >= 0):
        raise ValueError("HEAD's position is not valid")
    return Position(commit, length)


def _load_inputs(record: Json) -> Inputs:
    files, folders = dict(record["files"]), dict(record["folders"])
    below = tuple(record["below"])
    return Inputs(_commit_id(record["commit"]), str(record["release"]), below, files, folders)


def _dump_rebase(rebase: Rebase, blobs: Blobs) -> Json:
    stop = rebase.stop and {
        "commit": rebase.stop.commit,
        "files": blobs.dump_all(rebase.stop.files),
    }
    return {
        "source": rebase.source,
        "contents": blobs.dump_all(rebase.contents),
        "library": rebase.library,
        "from": rebase.origin,
        "onto": rebase.onto,
        "resolutions": {
            part: files and blobs.dump_all(files) for part, files in rebase.resolutions.items()
        },
        "pending": rebase.pending,
        "saved": blobs.dump_all(rebase.saved),
        "stop": stop,
    }


def _load_rebase(record: Json, blobs: Blobs) -> Rebase:
    contents = {path: blobs.load(file) for path, file in record["contents"].items()}
    resolutions = {
        part: files and blobs.load_all(files) for part, files in record["resolutions"].items()
    }
    stop = None
    if record.get("stop"):
        stop = Stop(
            _commit_id(record["stop"]["commit"] or None) or "",
            blobs.load_all(record["stop"]["files"]),
        )
    return Rebase(
        source=record["source"],
        contents=contents,
        library=record["library"],
        origin=record["from"],
        onto=record["onto"],
        resolutions=resolutions,
        pending=record["pending"],
        saved=blobs.load_all(record["saved"]),
        stop=stop,
    )


def _load_set(record: Json, blobs: Blobs) -> AppliedSet:
    texts = (
        record["name"],
        record["version"],
        record["source"],
        *record["notes"],
        *record["tests"],
    )
    texts += tuple(record["commits"])
    if not all(
        isinstance(text, str)
        for text in (*texts, *(v for step in record["steps"] for v in step.values()))
    ):
        raise ValueError("a set's record holds something else in place of a string")
    plan = SetPlan(
        record["name"],
        record["version"],
        tuple(map(blobs.load_change, record["changes"])),
        tuple(Step(step["origin"], step["path"], step["summary"]) for step in record["steps"]),
        tuple(record["notes"]),
        tuple(record["tests"]),
    )
    return AppliedSet(
        plan,
        record["source"],
        contents={path: blobs.load(file) for path, file in record["contents"].items()},
        inputs=_load_inputs(record["inputs"]) if record["inputs"] else None,
        dormant=tuple(map(blobs.load_change, record["dormant"])),
        commits=tuple(record["commits"]),
    )
