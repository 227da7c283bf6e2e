"""What a checkout remembers: each applied set in order, with a copy of it and the changes that it made."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from tfpatch import git
from tfpatch.checkout import store
from tfpatch.checkout.store import Blobs, Json
from tfpatch.plan import File, SetPlan, Step

STATE = "state.json"
FOLDER_WITHOUT_GIT = ".tfpatch"


@dataclass(frozen=True)
class AppliedSet:
    plan: SetPlan
    source: str
    contents: Mapping[str, File]

    @property
    def name(self) -> str:
        return self.plan.name


def state_folder(root: Path) -> Path:
    repository = git.find_repository(root)
    if repository is None or (root / FOLDER_WITHOUT_GIT).is_dir():
        return root / FOLDER_WITHOUT_GIT
    return repository.git_dir / "tfpatch" / ("trees" if repository.prefix else "") / repository.prefix


def load(folder: Path) -> list[AppliedSet]:
    if not (folder / STATE).exists():
        return []
    with store.reading(folder / STATE) as (document, blobs):
        return [_load_set(record, blobs) for record in document["sets"]]


def encode(sets: Sequence[AppliedSet]) -> bytes:
    return store.encode(lambda blobs: {"sets": [_dump_set(applied, blobs) for applied in sets]})


def _dump_set(applied: AppliedSet, blobs: Blobs) -> Json:
    return {
        "name": applied.name,
        "version": applied.plan.version,
        "source": applied.source,
        "contents": {path: blobs.dump(file) for path, file in applied.contents.items()},
        "changes": [blobs.dump_change(change) for change in applied.plan.changes],
        "steps": [asdict(step) for step in applied.plan.steps],
        "notes": applied.plan.notes,
        "tests": applied.plan.tests,
    }


def _load_set(record: Json, blobs: Blobs) -> AppliedSet:
    plan = SetPlan(
        record["name"],
        record["version"],
        tuple(map(blobs.load_change, record["changes"])),
        tuple(Step(**step) for step in record["steps"]),
        tuple(record["notes"]),
        tuple(record["tests"]),
    )
    return AppliedSet(plan, record["source"], {path: blobs.load(file) for path, file in record["contents"].items()})
