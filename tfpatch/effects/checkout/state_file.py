"""The stored form of a checkout's state: how it is written and read.

Every format that was ever released can be read. Format 3 is written only for a state that needs
it, so that an older tfpatch refuses just the states that it would misread. docs/state.md lists the
keys. Only `journal` puts the file on disk.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from tfpatch.effects.checkout import stored_json
from tfpatch.effects.checkout.head import Head
from tfpatch.effects.checkout.reflog import Position
from tfpatch.effects.checkout.state import (
    AppliedSet,
    Checkout,
    EarlierEdits,
    Files,
    PlanInputs,
    StoppedRebase,
    StopSnapshot,
)
from tfpatch.effects.checkout.stored_json import Json, Reader, Writer
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.model.tree.folder import FolderTree
from tfpatch.plan.set_plan import SetPlan, Step

FORMAT = 3
NAME = "state.json"

# The keys that format 3 adds to the record of a set or a rebase. They are written only when in use.
_FORMAT_3_KEYS = frozenset({"with", "patch_commits", "until", "conflicts"})
_FORMAT_2_KEYS = frozenset(
    {"name", "version", "source", "contents", "changes", "steps", "notes", "tests", "inputs"}
    | {"dormant", "commits"}
    | {"library", "from", "onto", "resolutions", "pending", "saved", "stop"}  # of a rebase
)


# Writing


def is_saved(checkout: Checkout) -> bool:
    """Whether the file on disk already says just what this checkout would write."""
    path = checkout.state_folder / NAME
    if not path.exists():
        return not checkout.has_state
    return path.read_bytes() == encode(checkout, Writer())


def encode(checkout: Checkout, writer: Writer) -> bytes:
    """Return the contents of the state file for a checkout."""
    body: Json = {
        "root": str(checkout.root),
        "head": _dump_position(checkout.position),
        "sets": [_dump_set(applied, writer) for applied in checkout.sets],
        "aside": [_dump_set(applied, writer) for applied in checkout.aside],
        "earlier": writer.dump_files(checkout.earlier.files),
        "earlier_commit": checkout.earlier.commit,
        "rebase": _dump_rebase(checkout.rebase, writer),
    }
    needs_format_3 = any(_FORMAT_3_KEYS.intersection(record) for record in _records(body))
    return writer.finish(body, format_number=3 if needs_format_3 else 2)


def _records(document: Json) -> list[Json]:
    """Return the record of each set, and of the rebase if there is one."""
    records = [*document["sets"], *document["aside"]]
    if document["rebase"]:
        records.append(document["rebase"])
    return records


def _dump_names(names: Mapping[str, str]) -> Json:
    if not names:
        return {}
    return {"with": dict(sorted(names.items()))}


def _dump_patch_commits(applied: AppliedSet) -> Json:
    if not applied.patch_commits:
        return {}
    return {"patch_commits": applied.patch_commits}


def _dump_stop(plan: SetPlan) -> Json:
    if not plan.until:
        return {}
    return {"until": plan.until, "conflicts": plan.conflicts}


def _dump_position(position: Position | None) -> Json | None:
    if position is None:
        return None
    return {"commit": position.commit, "reflog_length": position.reflog_length}


def _dump_set(applied: AppliedSet, writer: Writer) -> Json:
    plan = applied.plan
    steps = []
    for step in plan.steps:
        steps.append({"origin": step.origin, "path": step.path, "summary": step.summary})
    return {
        "name": plan.name,
        "version": plan.version,
        "source": applied.source,
        "contents": writer.dump_files(applied.contents),
        "changes": writer.dump_changes(plan.changes),
        "steps": steps,
        "notes": plan.notes,
        "tests": plan.tests,
        "inputs": _dump_inputs(applied.inputs),
        "dormant": writer.dump_changes(applied.dormant),
        "commits": applied.commits,
        **_dump_names(applied.names),
        **_dump_stop(plan),
        **_dump_patch_commits(applied),
    }


def _dump_inputs(inputs: PlanInputs | None) -> Json | None:
    if inputs is None:
        return None
    record: Json = {
        "commit": inputs.commit,
        "release": inputs.release,
        "below": inputs.below,
        "files": inputs.files,
        "folders": inputs.folders,
    }
    if inputs.code:
        record["code"] = inputs.code
    return record


def _dump_rebase(rebase: StoppedRebase | None, writer: Writer) -> Json | None:
    if rebase is None:
        return None
    stop = None
    if rebase.stop:
        stop = {"commit": rebase.stop.commit, "files": writer.dump_files(rebase.stop.files)}
    contents = writer.dump_files(rebase.contents)
    resolutions: Json = {}
    for part, files in rebase.resolutions.items():
        if files is None:
            resolutions[part] = None
        else:
            resolutions[part] = writer.dump_files(files)
    return {
        "source": rebase.source,
        "contents": contents,
        "library": rebase.library,
        "from": rebase.origin,
        "onto": rebase.onto,
        "resolutions": resolutions,
        "pending": rebase.pending,
        "saved": writer.dump_files(rebase.saved),
        "stop": stop,
        **_dump_names(rebase.names),
    }


# Reading. `stored_json.reading` reports as damage whatever goes wrong in these functions.


def load(root: Path, folder: Path) -> Checkout:
    """Return the state as it was saved, which git may have left behind since.

    It has no surveys yet. Code outside this folder gets its checkout from `access`.
    """
    path = folder / NAME
    disk = FolderTree(root)
    if not path.exists():
        return Checkout(root=root, state_folder=folder, disk=disk, head=Head(root, recorded=None))

    with stored_json.reading(path, newest_format=FORMAT) as (document, reader):
        if document["format"] == 1:
            _upgrade_format_1(document)
        if document["format"] == 3:
            _refuse_unknown_keys(document, path)
        _follow_moved_tree(document, root)
        position = _load_position(document["head"])
        earlier = EarlierEdits(
            commit=_checked_commit(document["earlier_commit"]),
            files=reader.load_files(document["earlier"]),
        )
        return Checkout(
            root=root,
            state_folder=folder,
            disk=disk,
            head=Head(root, recorded=position, saved_at=int(path.stat().st_mtime)),
            position=position,
            sets=[_load_set(record, reader) for record in document["sets"]],
            aside=[_load_set(record, reader) for record in document["aside"]],
            earlier=earlier,
            rebase=_load_rebase(document["rebase"], reader),
        )


def _upgrade_format_1(document: Json) -> None:
    """Add the keys of format 2. Format 1 does not say what its plans were made on."""
    document.update(head=None, earlier_commit=None)
    for record in (*document["sets"], *document["aside"]):
        record.update(inputs=None, dormant=[], commits=[])


def _refuse_unknown_keys(document: Json, path: Path) -> None:
    """Refuse a key that a later tfpatch has added, since it may change what a record means."""
    for record in _records(document):
        unknown_keys = record.keys() - _FORMAT_2_KEYS - _FORMAT_3_KEYS
        if unknown_keys:
            raise BadInput(
                f"{path} has the key {min(unknown_keys)!r}, which this tfpatch does not know",
                hint="Upgrade tfpatch.",
            )


def _follow_moved_tree(document: Json, root: Path) -> None:
    """Point each set that is kept in the tree at the tree's new place, after a move or a copy."""
    old_root = document.get("root")  # format 1 lacks it
    if not old_root:
        return
    for record in _records(document):
        source = Path(record["source"])
        if source.is_relative_to(old_root):
            record["source"] = str(root / source.relative_to(old_root))


def _load_position(record: Json | None) -> Position | None:
    if not record:
        return None
    commit = _checked_commit(record["commit"])
    length = record["reflog_length"]
    if not commit or not isinstance(length, int) or length < 0:
        raise ValueError("HEAD's position is not valid")
    return Position(commit=commit, reflog_length=length)


def _load_set(record: Json, reader: Reader) -> AppliedSet:
    _require_strings([record["name"], record["version"], record["source"]])
    for key in ("notes", "tests", "commits"):
        _require_strings(record[key])
    _require_strings(record.get("patch_commits", ()))
    _require_strings([record.get("until", ""), *record.get("conflicts", ())])

    steps = []
    for step in record["steps"]:
        _require_strings(step.values())
        steps.append(Step(origin=step["origin"], path=step["path"], summary=step["summary"]))
    plan = SetPlan(
        name=record["name"],
        version=record["version"],
        changes=reader.load_changes(record["changes"]),
        steps=tuple(steps),
        notes=tuple(record["notes"]),
        tests=tuple(record["tests"]),
        until=record.get("until"),
        conflicts=tuple(record.get("conflicts", ())),
    )
    return AppliedSet(
        plan=plan,
        source=record["source"],
        contents=_load_contents(record["contents"], reader),
        inputs=_load_inputs(record["inputs"]),
        dormant=reader.load_changes(record["dormant"]),
        commits=tuple(record["commits"]),
        patch_commits=tuple(record.get("patch_commits", ())),
        names=_load_names(record),
    )


def _load_names(record: Json) -> dict[str, str]:
    names: dict[str, str] = record.get("with", {})
    _require_strings(names.values())
    return names


def _load_contents(records: Json, reader: Reader) -> dict[str, File]:
    """Load the copy of a set. Unlike other stored files, each of these must exist."""
    return {path: reader.load_file(record) for path, record in records.items()}


def _load_inputs(record: Json | None) -> PlanInputs | None:
    if not record:
        return None
    return PlanInputs(
        commit=_checked_commit(record["commit"]),
        release=str(record["release"]),
        below=tuple(record["below"]),
        files=dict(record["files"]),
        folders=dict(record["folders"]),
        code=record.get("code"),
    )


def _load_rebase(record: Json | None, reader: Reader) -> StoppedRebase | None:
    if not record:
        return None
    resolutions: dict[str, Files | None] = {}
    for part, files in record["resolutions"].items():
        if files is None:
            resolutions[part] = None
        else:
            resolutions[part] = reader.load_files(files)
    return StoppedRebase(
        source=record["source"],
        contents=_load_contents(record["contents"], reader),
        library=record["library"],
        origin=record["from"],
        onto=record["onto"],
        resolutions=resolutions,
        pending=record["pending"],
        saved=reader.load_files(record["saved"]),
        stop=_load_stop(record.get("stop"), reader),  # format 1 lacks it
        names=_load_names(record),
    )


def _load_stop(record: Json | None, reader: Reader) -> StopSnapshot | None:
    if not record:
        return None
    commit = record["commit"] or ""  # empty where there was no HEAD
    if commit:
        _checked_commit(commit)
    return StopSnapshot(commit=commit, files=reader.load_files(record["files"]))


def _checked_commit(value: str | None) -> str | None:
    """Return a stored commit id. It is later given to git, so it must be nothing but an id."""
    if value is not None and not re.fullmatch("[0-9a-f]{40,64}", value):
        raise ValueError(f"{value!r} is not the id of a commit")
    return value


def _require_strings(values: Iterable[object]) -> None:
    for value in values:
        if not isinstance(value, str):
            raise ValueError("a set's record holds something else in place of a string")
