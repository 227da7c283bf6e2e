"""A set's files while they are being changed, and writing them out. The manifest keeps its comments."""

import itertools
import os
import posixpath
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit

from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text import plain_text
from tfpatch.model.sets import manifest
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.folder import read_file


class SetFiles:
    def __init__(self, contents: Mapping[str, File]) -> None:
        self.files = dict(contents)
        self._original = contents.get(MANIFEST, File(b""))
        self.document: Any = tomlkit.parse(plain_text.decode(self._original.data))

    def entry(self, kind: str, index: int) -> Any:
        return self.document[kind][index]

    def add_entry(self, kind: str, values: Mapping[str, Any], after: int | None = None) -> None:
        table = tomlkit.table()
        for key, value in values.items():
            if value not in (None, "", {}) or key == "with":
                table[key] = _inline(value)
        entries = self.document.get(kind)
        if entries is None:
            if not tomlkit.dumps(self.document).endswith("\n\n"):
                table.trivia.indent = "\n"
            self.document[kind] = entries = tomlkit.aot()
        position = len(entries) if after is None else after + 1
        if position < len(entries):
            table.add(tomlkit.nl())
        entries.insert(position, table)

    def free_name(self, wanted: str) -> str:
        stem, ending = posixpath.splitext(wanted)
        names = itertools.chain(
            [wanted], (f"{stem}-{number}{ending}" for number in itertools.count(2))
        )
        return next(name for name in names if name not in self.files)

    def contents(self) -> dict[str, File]:
        written, old = tomlkit.dumps(self.document), self._original.data
        if MANIFEST not in self.files or written == plain_text.decode(old):
            return dict(self.files)
        data = plain_text.BOM * old.startswith(plain_text.BOM) + plain_text.encode_like(
            old, written
        )
        return {**self.files, MANIFEST: replace(self._original, data=data)}

    def as_set(self, source: str) -> PatchSet:
        return manifest.parse(self.contents(), source)


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table
    if (
        isinstance(value, str)
        and "\n" in value
        and "'''" not in value
        and value.replace("\n", "").isprintable()
    ):
        return (
            tomlkit.string(value, literal=True, multiline=True)
            if not value.startswith("\n")
            else value
        )
    return value


def require_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} exists and is not an empty folder")


def create(folder: Path, files: Mapping[str, File]) -> None:
    """A new folder appears whole or not at all."""
    require_free(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".tfpatch-", dir=folder.parent))
    try:
        update(staging, {}, files)
        staging.chmod(0o755)
        os.replace(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _in_place_of(present: File | None, file: File) -> File:
    return (
        replace(file, permissions=present.permissions)
        if present and present.mode == file.mode
        else file
    )


def as_changes(
    folder: Path, old: Mapping[str, File], new: Mapping[str, File]
) -> tuple[Path, list[Change]]:
    """For a checkout's journal: the nearest folder that exists, and the changes below it."""
    folder = folder.resolve()
    root = next(place for place in (folder, *folder.parents) if place.is_dir())
    changes = []
    for path in sorted(path for path in {*old, *new} if old.get(path) != new.get(path)):
        target = folder / path
        present = read_file(target.resolve())
        if present != old.get(path):
            raise Refused(
                f"{target} was edited while tfpatch ran; nothing was changed", hint="Run it again."
            )
        # A link within a set is written through, and only itself removed.
        target = target.resolve() if path in new else target.parent.resolve() / target.name
        if not target.is_relative_to(folder):
            raise BadInput(f"{folder / path} leads out of the set")
        after = _in_place_of(present, new[path]) if path in new else None
        changes.append(Change(target.relative_to(root).as_posix(), read_file(target), after))
    return root, changes


def update(folder: Path, old: Mapping[str, File], new: Mapping[str, File]) -> list[str]:
    """Returns the files that changed. All are staged first, and the manifest goes in last."""
    changed = sorted(
        (path for path in new if new[path] != old.get(path)),
        key=lambda path: (path == MANIFEST, path),
    )
    staged = {
        path: (folder / path).resolve().with_name(f".#tfpatch-{number}")
        for number, path in enumerate(changed)
    }
    try:
        for path, staging in staged.items():
            staging.parent.mkdir(parents=True, exist_ok=True)
            staging.write_bytes(new[path].data)
            staging.chmod(
                _in_place_of(read_file((folder / path).resolve()), new[path]).permissions
                or new[path].mode & 0o777
            )
        for path, staging in staged.items():
            os.replace(staging, (folder / path).resolve())
    finally:
        for staging in staged.values():
            staging.unlink(missing_ok=True)
    removed = sorted(old.keys() - new.keys())
    for path in removed:
        (folder / path).unlink()
    return changed + removed
