"""The JSON that the state and the journal have in common.

A document has a `format`, its own keys, and `blobs`: the contents of each file that it mentions,
once, under their hash. docs/state.md has the formats.
"""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import EXECUTABLE, REGULAR, SYMLINK, Change, File

Json = dict[str, Any]

_MODES = (REGULAR, EXECUTABLE, SYMLINK)
_PERMISSIONS = range(0o10000)


class Blobs:
    """A document's table of contents by hash. It turns files and changes into records, and back.

    The methods that load raise ValueError for a record that cannot be right.
    """

    def __init__(self, table: Json) -> None:
        self.table = table

    def dump_file(self, file: File | None) -> Json | None:
        """Add a file's contents to the table, and return the record that refers to them."""
        if file is None:
            return None
        digest = hashlib.sha256(file.data).hexdigest()
        try:
            self.table[digest] = {"text": file.data.decode()}
        except UnicodeDecodeError:
            self.table[digest] = {"base64": base64.b64encode(file.data).decode()}
        return {"blob": digest, "mode": file.mode, "permissions": file.permissions}

    def dump_files(self, files: Mapping[str, File | None]) -> Json:
        return {path: self.dump_file(file) for path, file in files.items()}

    def dump_changes(self, changes: Iterable[Change]) -> list[Json]:
        records = []
        for change in changes:
            before = self.dump_file(change.before)
            after = self.dump_file(change.after)
            records.append({"path": change.path, "before": before, "after": after})
        return records

    def load_file(self, record: Json) -> File:
        """Return the file that a record refers to, after checking its hash and its mode."""
        digest = record["blob"]
        blob = self.table[digest]
        if "text" in blob:
            data = blob["text"].encode()
        else:
            data = base64.b64decode(blob["base64"])
        if hashlib.sha256(data).hexdigest() != digest:
            raise ValueError("a stored file does not match its hash")

        permissions = record["permissions"]
        has_valid_permissions = permissions is None or permissions in _PERMISSIONS
        if record["mode"] not in _MODES or not has_valid_permissions:
            raise ValueError("a stored file has no valid mode")
        return File(data, int(record["mode"]), permissions)

    def load_files(self, records: Json) -> dict[str, File | None]:
        return {path: self._load_file_or_none(record) for path, record in records.items()}

    def load_changes(self, records: Iterable[Json]) -> tuple[Change, ...]:
        """Return the changes that these records describe. None may lead out of its tree."""
        changes = []
        for record in records:
            before = self._load_file_or_none(record["before"])
            after = self._load_file_or_none(record["after"])
            path = record["path"]
            parts = path.split("/")
            # An absolute path has an empty first part.
            if "" in parts or ".." in parts:
                raise ValueError(f"{path} is not in the tree")
            changes.append(Change(path, before, after))
        return tuple(changes)

    def _load_file_or_none(self, record: Json | None) -> File | None:
        if not record:
            return None
        return self.load_file(record)


def encode(body: Json, blobs: Blobs, *, format_number: int) -> bytes:
    """Return the bytes of a document. `blobs` must be the table that `body` was dumped with."""
    document = {"format": format_number, **body, "blobs": blobs.table}
    return json.dumps(document).encode()


@contextmanager
def reading(path: Path, *, newest_format: int) -> Iterator[tuple[Json, Blobs]]:
    """Read a document, and give it with its blobs.

    Whatever is amiss in it is reported as damage, whether it shows here or in the caller's block.
    So the caller can take the document's shape for granted.
    """
    try:
        document = json.loads(path.read_bytes())
        format_number = document["format"]
        if format_number not in range(1, newest_format + 1):
            raise BadInput(
                f"{path} has format {format_number}, "
                f"and this tfpatch reads up to format {newest_format}",
                hint="Upgrade tfpatch.",
            )
        yield document, Blobs(document["blobs"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadInput(
            f"{path} is damaged: {type(error).__name__}: {error}",
            hint=f"Move {path.parent} away to start afresh. "
            "The tree keeps its changes; undo those with git.",
        ) from error
