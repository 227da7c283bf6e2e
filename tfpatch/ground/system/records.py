"""Remembering the result of slow work. This is the only way in which tfpatch does so.

A result is given back only while its key, tfpatch's own code and every input of the work are as
they were. In any doubt there is no result, and the work is done again.

    record = Record(folder / "record.json", key=(command, flags))
    remembered = record.load()
    if remembered:
        return remembered.value
    inputs = record.begin()
    value = work()
    inputs.add(paths_that_it_read)
    record.save(value, inputs)

The key holds what is known before the work, and the inputs what only the work finds out.
"""

import contextlib
import functools
import hashlib
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfpatch.ground.system.inputs import Inputs, Stopwatch

_PACKAGE = Path(__file__).resolve().parents[2]


@dataclass(frozen=True, kw_only=True)
class Remembered:
    """A result that still holds."""

    value: Any  # as JSON gives it back, so a tuple has become a list
    inputs: Inputs  # for later work that builds on this result: see `Inputs.include`


class Record:
    """One file that holds one result.

    Args:
        path: The file. Its folder must exist.
        key: All that the result depends on besides its inputs. Keys are compared by `repr`.
        root: The folder from which relative inputs start. It may be another one at each use, so
            copies of the same files share a result.
        code: The folder of tfpatch whose code decides the result; by default, all of tfpatch.
    """

    def __init__(
        self, path: Path, *, key: object = (), root: Path | None = None, code: Path = _PACKAGE
    ) -> None:
        self._path = path
        self._root = root
        whole_key = (key, digest_of_code(code), digest_of_code(Path(__file__).parent))
        self._key = hashlib.sha256(repr(whole_key).encode()).hexdigest()

    def load(self) -> Remembered | None:
        """Return the result, if there is one and the work would give the same today."""
        try:
            document = json.loads(self._path.read_bytes())
            if document["key"] != self._key:
                return None
            value = document["value"]
            inputs = Inputs.from_document(document["inputs"], root=self._root)
            touched = inputs.touched()
            if touched and not inputs.confirm(touched, Stopwatch(self._path.parent)):
                return None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None  # the record is absent or damaged
        if touched:
            self.save(value, inputs)  # with the new stamps, so that the next load reads no file
        return Remembered(value=value, inputs=inputs)

    def begin(self) -> Inputs:
        """Forget the result, and return an empty list of inputs. Call this before the work.

        Work that is interrupted thus leaves no record that vouches for its half-written outputs.
        """
        self.forget()
        return Inputs(root=self._root, stopwatch=Stopwatch(self._path.parent))

    def save(self, value: Any, inputs: Inputs) -> None:
        """Remember a value that JSON can hold, unless an input changed while the work ran."""
        # The second test is for inputs that were added early, and have been written since.
        if inputs.changed_meanwhile or inputs.touched():
            return
        document = {"key": self._key, "value": value, "inputs": inputs.as_document()}
        with contextlib.suppress(OSError):  # a record only saves time
            _write_atomically(self._path, json.dumps(document))

    def forget(self) -> None:
        """Delete the result, if there is one."""
        self._path.unlink(missing_ok=True)


def _write_atomically(path: Path, text: str) -> None:
    """Replace a file, so that a reader in another process sees all of the old or of the new."""
    descriptor, scratch = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.", suffix=".tmp")
    try:
        with os.fdopen(descriptor, "w") as stream:
            stream.write(text)
        os.replace(scratch, path)
    finally:
        Path(scratch).unlink(missing_ok=True)


@functools.cache  # a process goes on running the code that it loaded, whatever is on disk later
def digest_of_code(folder: Path = _PACKAGE) -> str:
    """Hash a folder of tfpatch, with its templates and scripts.

    The version would not do: it stays the same between two commits, and in an editable install.
    """
    digest = hashlib.sha256()
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for name in sorted(names):
            if name.startswith("."):
                continue  # an editor's swap file or lock
            path = os.path.join(parent, name)
            with open(path, "rb") as stream:
                data = stream.read()
            digest.update(os.fsencode(f"{path.removeprefix(str(folder))}\0{len(data)}\0"))
            digest.update(data)
    return digest.hexdigest()
