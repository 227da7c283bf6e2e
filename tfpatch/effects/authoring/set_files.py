"""A set's files in memory, while they are being changed. The manifest keeps its comments."""

import itertools
import posixpath
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import tomlkit
from tomlkit.items import AoT

from tfpatch.effects.authoring.manifest_blocks import ManifestBlocks, new_block
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.ground.text import plain_text
from tfpatch.model.sets import manifest
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet


class SetFiles:
    """An editable copy of a set. Change `files` and `document`, then call `as_set`."""

    def __init__(self, contents: Mapping[str, File], names: Names | None = None) -> None:
        """`names` select the entries of the set that `as_set` gives."""
        self.files = dict(contents)
        self._names = names
        self._original_manifest = contents.get(MANIFEST, File(b""))
        # The manifest as tomlkit holds it, with its comments and layout.
        self.document: Any = tomlkit.parse(plain_text.decode(self._original_manifest.data))

    def entry(self, kind: str, index: int) -> Any:
        """Return the editable table of one entry, such as the second `[[patch]]`."""
        return self.document[kind][index]

    def add_entry(self, kind: str, values: Mapping[str, Any], after: int | None = None) -> None:
        """Add an entry after the one with this index, or else last. Empty values are left out."""
        table = tomlkit.table()
        for key, value in values.items():
            is_empty = value in (None, "", {})
            # An empty `with` means something: it deletes the text that `replace` names.
            if not is_empty or key == "with":
                table[key] = _as_toml(value)

        if after is not None and after >= 0 and self._has_headers(kind):
            # tomlkit would put it between the next entry and the comment above that.
            with self._as_blocks(kind) as blocks:
                block = new_block(kind, table.as_string())
                blocks.insert_after(blocks.entries(kind)[after], block)
            return

        # tomlkit puts no blank lines between tables by itself.
        entries = self.document.get(kind)
        if entries is None:
            if not tomlkit.dumps(self.document).endswith("\n\n"):
                table.trivia.indent = "\n"
            entries = tomlkit.aot()
            self.document[kind] = entries

        position = len(entries)
        if after is not None:
            position = after + 1
        if position < len(entries):
            table.add(tomlkit.nl())
        entries.insert(position, table)

    def set_range(self, releases: str) -> None:
        """Say which releases of TensorFlow the whole set is for."""
        if "tensorflow" in self.document:
            self.document["tensorflow"] = releases
            return
        # tomlkit would put a new key between the first entry and the comment above that.
        blocks = ManifestBlocks(tomlkit.dumps(self.document))
        blocks.top.lines.append(tomlkit.dumps({"tensorflow": releases}))
        self.document = tomlkit.parse(blocks.text())

    def remove_entry(self, kind: str, index: int, *, comments_to: int | None = None) -> None:
        """Remove an entry. Its comments go with it, or to the one with the index `comments_to`."""
        if not self._has_headers(kind):
            del self.document[kind][index]
            return
        with self._as_blocks(kind) as blocks:
            entries = blocks.entries(kind)
            if comments_to is not None:
                entries[comments_to].take_comments_of(entries[index])
            blocks.remove(entries[index])

    def move_entries(self, kind: str, indexes: Sequence[int], *, before: int | None) -> None:
        """Put some entries, with their comments, before the one with this index, or else last."""
        with self._as_blocks(kind) as blocks:
            entries = blocks.entries(kind)
            for index in indexes:
                last = blocks.entries(kind)[-1]
                if before is None and last is entries[index]:
                    continue
                blocks.remove(entries[index])
                if before is None:
                    blocks.insert_after(last, entries[index])
                else:
                    blocks.insert_before(entries[before], entries[index])

    def _has_headers(self, kind: str) -> bool:
        """Tell whether the entries are written as `[[kind]]`, and not as a list of tables."""
        return isinstance(self.document.get(kind), AoT)

    @contextmanager
    def _as_blocks(self, kind: str) -> Iterator[ManifestBlocks]:
        """Edit the manifest as text. Tables that `entry` gave before are then no part of it."""
        blocks = ManifestBlocks(tomlkit.dumps(self.document))
        if len(blocks.entries(kind)) != len(self.document[kind]):
            raise BadInput(f"to be changed so, {MANIFEST} must write each {kind} as [[{kind}]]")
        yield blocks
        self.document = tomlkit.parse(blocks.text())

    def free_name(self, wanted: str) -> str:
        """Return a name like `wanted` that no file of the set has."""
        return free_name(wanted, taken=self.files)

    def contents(self) -> dict[str, File]:
        """Return the files as they are now. The manifest keeps its encoding and line ends."""
        contents = dict(self.files)
        old_data = self._original_manifest.data
        new_text = tomlkit.dumps(self.document)
        if MANIFEST not in contents or new_text == plain_text.decode(old_data):
            return contents

        new_data = plain_text.encode_like(old_data, new_text)
        if old_data.startswith(plain_text.BOM):
            new_data = plain_text.BOM + new_data
        contents[MANIFEST] = replace(self._original_manifest, data=new_data)
        return contents

    def as_set(self, source: str) -> PatchSet:
        """Parse the files as they are now, as a set that is kept at `source`."""
        return manifest.parse(self.contents(), source, self._names)


def free_name(wanted: str, *, taken: Container[str]) -> str:
    """Return `wanted`, or if that is taken, the first free one of `NAME-2.EXT`, `NAME-3.EXT`..."""
    stem, extension = posixpath.splitext(wanted)
    numbers = itertools.count(2)
    name = wanted
    while name in taken:
        name = f"{stem}-{next(numbers)}{extension}"
    return name


def _as_toml(value: Any) -> Any:
    """Give a value the form that a person would write: an inline table, or a block of text."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table
    if isinstance(value, str) and _suits_a_literal_block(value):
        return tomlkit.string(value, literal=True, multiline=True)
    return value


def _suits_a_literal_block(text: str) -> bool:
    """Tell whether text has several lines, and would come back unchanged from between `'''`."""
    if "\n" not in text or "'''" in text:
        return False
    if text.startswith("\n"):  # TOML drops a newline that follows the opening quotes
        return False
    return text.replace("\n", "").isprintable()
