"""What a checkout remembers: each applied set in order, with a copy of it and the changes that it made."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tfpatch import git
from tfpatch.checkout import store
from tfpatch.checkout.store import Blobs, Json
from tfpatch.plan import Change, File, SetPlan, Step
from tfpatch.tree.folder import FolderTree

STATE = "state.json"
PASSED = "passed.json"
FOLDER_WITHOUT_GIT = ".tfpatch"

Files = Mapping[str, File | None]


@dataclass(frozen=True)
class AppliedSet:
    plan: SetPlan
    source: str
    contents: Mapping[str, File]

    @property
    def name(self) -> str:
        return self.plan.name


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


@dataclass(frozen=True)
class Checkout:
    root: Path
    state_folder: Path
    disk: FolderTree
    sets: list[AppliedSet]
    aside: list[AppliedSet]  # those whose edits git has taken away, and may bring back
    # What differed from git's HEAD before the first set. None is a missing file or an untracked path.
    earlier: Files
    rebase: Rebase | None = None


@dataclass(frozen=True)
class Transition:
    sets: list[AppliedSet]
    writes: list[Change]
    outcomes: dict[str, str]  # by name: applied, replaced, restored, unchanged, reverted or forgotten


def state_folder(root: Path) -> Path:
    repository = git.find_repository(root)
    if repository is None or (root / FOLDER_WITHOUT_GIT).is_dir():
        return root / FOLDER_WITHOUT_GIT
    return repository.git_dir / "tfpatch" / ("trees" if repository.prefix else "") / repository.prefix


def load(root: Path, folder: Path) -> Checkout:
    if not (folder / STATE).exists():
        return Checkout(root, folder, FolderTree(root), [], [], {})
    with store.reading(folder / STATE) as (document, blobs):
        sets, aside = ([_load_set(record, blobs) for record in document[key]] for key in ("sets", "aside"))
        earlier = blobs.load_all(document["earlier"])
        rebase = _load_rebase(document["rebase"], blobs) if document["rebase"] else None
    return Checkout(root, folder, FolderTree(root), sets, aside, earlier, rebase)


def encode(checkout: Checkout) -> bytes:
    def body(blobs: Blobs) -> Json:
        return {
            "sets": [_dump_set(applied, blobs) for applied in checkout.sets],
            "aside": [_dump_set(applied, blobs) for applied in checkout.aside],
            "earlier": blobs.dump_all(checkout.earlier),
            "rebase": _dump_rebase(checkout.rebase, blobs) if checkout.rebase else None,
        }

    return store.encode(body)


def _dump_set(applied: AppliedSet, blobs: Blobs) -> Json:
    return {
        "name": applied.name,
        "version": applied.plan.version,
        "source": applied.source,
        "contents": blobs.dump_all(applied.contents),
        "changes": [blobs.dump_change(change) for change in applied.plan.changes],
        "steps": [{"origin": step.origin, "path": step.path, "summary": step.summary} for step in applied.plan.steps],
        "notes": applied.plan.notes,
        "tests": applied.plan.tests,
    }


def _dump_rebase(rebase: Rebase, blobs: Blobs) -> Json:
    return {
        "source": rebase.source,
        "contents": blobs.dump_all(rebase.contents),
        "library": rebase.library,
        "from": rebase.origin,
        "onto": rebase.onto,
        "resolutions": {part: files and blobs.dump_all(files) for part, files in rebase.resolutions.items()},
        "pending": rebase.pending,
        "saved": blobs.dump_all(rebase.saved),
    }


def _load_rebase(record: Json, blobs: Blobs) -> Rebase:
    contents = {path: blobs.load(file) for path, file in record["contents"].items()}
    resolutions = {part: files and blobs.load_all(files) for part, files in record["resolutions"].items()}
    revisions = record["from"], record["onto"]
    return Rebase(
        record["source"],
        contents,
        record["library"],
        *revisions,
        resolutions,
        record["pending"],
        blobs.load_all(record["saved"]),
    )


def _load_set(record: Json, blobs: Blobs) -> AppliedSet:
    texts = (record["name"], record["version"], record["source"], *record["notes"], *record["tests"])
    if not all(isinstance(text, str) for text in (*texts, *(v for step in record["steps"] for v in step.values()))):
        raise ValueError("a set's record holds something else in place of a string")
    plan = SetPlan(
        record["name"],
        record["version"],
        tuple(map(blobs.load_change, record["changes"])),
        tuple(Step(step["origin"], step["path"], step["summary"]) for step in record["steps"]),
        tuple(record["notes"]),
        tuple(record["tests"]),
    )
    return AppliedSet(plan, record["source"], {path: blobs.load(file) for path, file in record["contents"].items()})
