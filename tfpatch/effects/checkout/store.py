"""Changes as JSON, with each file's contents stored once under its hash. docs/state.md has the format."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import EXECUTABLE, REGULAR, SYMLINK, Change, File

_PERMISSIONS = {None, *range(0o10000)}

Json = dict[str, Any]


class Blobs:
    def __init__(self, table: Json) -> None:
        self.table = table

    def dump(self, file: File | None) -> Json | None:
        if file is None:
            return None
        key = hashlib.sha256(file.data).hexdigest()
        try:
            self.table[key] = {"text": file.data.decode()}
        except UnicodeDecodeError:
            self.table[key] = {"base64": base64.b64encode(file.data).decode()}
        return {"blob": key, "mode": file.mode, "permissions": file.permissions}

    def load(self, record: Json) -> File:
        blob = self.table[record["blob"]]
        data = blob["text"].encode() if "text" in blob else base64.b64decode(blob["base64"])
        if hashlib.sha256(data).hexdigest() != record["blob"]:
            raise ValueError("a stored file does not match its hash")
        if (
            record["mode"] not in (REGULAR, EXECUTABLE, SYMLINK)
            or record["permissions"] not in _PERMISSIONS
        ):
            raise ValueError("a stored file has no valid mode")
        return File(data, int(record["mode"]), record["permissions"])

    def dump_all(self, files: Mapping[str, File | None]) -> Json:
        return {path: self.dump(file) for path, file in files.items()}

    def load_all(self, records: Json) -> dict[str, File | None]:
        return {path: record and self.load(record) for path, record in records.items()}

    def dump_change(self, change: Change) -> Json:
        return {
            "path": change.path,
            "before": self.dump(change.before),
            "after": self.dump(change.after),
        }

    def load_change(self, record: Json) -> Change:
        before, after = (
            self.load(record[side]) if record[side] else None for side in ("before", "after")
        )
        if {"", ".."} & set(record["path"].split("/")):
            raise ValueError(f"{record['path']} is not in the tree")
        return Change(record["path"], before, after)


def encode(body: Callable[[Blobs], Json], format_number: int = 1) -> bytes:
    blobs = Blobs({})
    return json.dumps({"format": format_number, **body(blobs), "blobs": blobs.table}).encode()


@contextmanager
def reading(path: Path, newest_format: int = 1) -> Iterator[tuple[Json, Blobs]]:
    """Whatever is amiss in the document, here or in the caller's block, is reported as damage."""
    try:
        document = json.loads(path.read_bytes())
        if document["format"] not in range(1, newest_format + 1):
            raise BadInput(
                f"{path} has format {document['format']}, and this tfpatch reads up to format {newest_format}",
                hint="Upgrade tfpatch.",
            )
        yield document, Blobs(document["blobs"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadInput(
            f"{path} is damaged: {type(error).__name__}: {error}",
            hint=f"Move {path.parent} away to start afresh. The tree keeps its changes; undo those with git.",
        ) from error
