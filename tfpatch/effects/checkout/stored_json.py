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
from typing import Any, NamedTuple

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import EXECUTABLE, REGULAR, SYMLINK, Change, File

Json = dict[str, Any]

_MODES = (REGULAR, EXECUTABLE, SYMLINK)
_PERMISSIONS = range(0o10000)


class _Blob(NamedTuple):
    """A file's contents, ready to go into a document."""

    digest: str
    encoded: bytes  # as JSON


class Writer:
    """Writes documents, one after another. Dump a document's files and changes, then `finish` it.

    The state and the journal of one transaction hold nearly the same files, often megabytes of
    them. With one writer for both, each file is hashed and escaped only once.
    """

    def __init__(self) -> None:
        self._known_blobs: dict[bytes, _Blob] = {}  # by their contents
        self._table: dict[str, bytes] = {}  # this document's encoded blobs, by digest

    def dump_file(self, file: File | None) -> Json | None:
        """Add a file's contents to the document, and return the record that refers to them."""
        if file is None:
            return None
        if file.data not in self._known_blobs:
            self._known_blobs[file.data] = _as_blob(file.data)
        blob = self._known_blobs[file.data]
        self._table[blob.digest] = blob.encoded
        return {"blob": blob.digest, "mode": file.mode, "permissions": file.permissions}

    def dump_files(self, files: Mapping[str, File | None]) -> Json:
        return {path: self.dump_file(file) for path, file in files.items()}

    def dump_changes(self, changes: Iterable[Change]) -> list[Json]:
        records = []
        for change in changes:
            before = self.dump_file(change.before)
            after = self.dump_file(change.after)
            records.append({"path": change.path, "before": before, "after": after})
        return records

    def finish(self, body: Json, *, format_number: int) -> bytes:
        """Return the bytes of the document that has these keys, and start a new one."""
        # The blobs are JSON already, so they are spliced in as the last key.
        other_keys = json.dumps({"format": format_number, **body}).removesuffix("}")
        parts = [other_keys.encode(), b', "blobs": {']
        separator = ""
        for digest, encoded in self._table.items():
            parts += [f'{separator}"{digest}": '.encode(), encoded]
            separator = ", "
        parts.append(b"}}")
        self._table = {}
        return b"".join(parts)


def _as_blob(data: bytes) -> _Blob:
    try:
        record = {"text": data.decode()}
    except UnicodeDecodeError:
        record = {"base64": base64.b64encode(data).decode()}
    return _Blob(digest=hashlib.sha256(data).hexdigest(), encoded=json.dumps(record).encode())


class Reader:
    """Turns a document's records back into files and changes.

    Its methods raise ValueError for a record that cannot be right.
    """

    def __init__(self, blobs: Json) -> None:
        self._blobs = blobs

    def load_file(self, record: Json) -> File:
        """Return the file that a record refers to, after checking its hash and its mode."""
        digest = record["blob"]
        blob = self._blobs[digest]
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


@contextmanager
def reading(path: Path, *, newest_format: int) -> Iterator[tuple[Json, Reader]]:
    """Read a document, and give it with a reader for its records.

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
        yield document, Reader(document["blobs"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadInput(
            f"{path} is damaged: {type(error).__name__}: {error}",
            hint=f"Move {path.parent} away to start afresh. "
            "The tree keeps its changes; undo those with git.",
        ) from error
