"""Expressing a change of a file as `[[edit]]` entries.

Entries are returned only if carrying them out gives exactly the changed file's bytes.
"""

import posixpath
from typing import Any

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import Block, differences
from tfpatch.ground.text.starlark import build_edits, build_file, rule_changes

# The keys and values of one `[[edit]]` table.
EditTable = dict[str, Any]


def as_rule_edits(path: str, *, old: bytes, new: bytes) -> list[EditTable] | None:
    """Express a BUILD file's change as new loads, new rules and changed attributes."""
    try:
        replay = _Replay(path, old=old, new=new)
        replay.add_loads()
        replay.add_and_change_rules()
    except Misfit:
        return None
    if replay.data != new:  # for example, a comment has changed too
        return None
    return replay.entries


class _Replay:
    """Writes an entry for each difference between two BUILD files, and carries it out."""

    def __init__(self, path: str, *, old: bytes, new: bytes) -> None:
        self.entries: list[EditTable] = []
        self.data = old  # with the entries so far carried out
        self._path = path
        self._package = posixpath.dirname(path)
        self._new_data = new
        self._old = build_file.parse(old)
        self._new = build_file.parse(new)

    def add_loads(self) -> None:
        symbols_by_file: dict[str, list[str]] = {}
        for symbol, bzl_file in self._new.loads.items():
            if symbol not in self._old.loads:
                symbols_by_file.setdefault(bzl_file, []).append(symbol)
                self.data = build_edits.add_load(self.data, bzl_file, symbol, self._package)
        if symbols_by_file:
            self.entries.append({"file": self._path, "load": symbols_by_file})

    def add_and_change_rules(self) -> None:
        names = list(self._new.rules)
        for position, name in enumerate(names):
            if name in self._old.rules:
                self._change_rule(name)
                continue
            # With no `after`, a rule goes to the end. That fits more releases, so prefer it.
            after = None
            is_among_the_last = self._old.rules.keys().isdisjoint(names[position:])
            if position > 0 and not is_among_the_last:
                after = names[position - 1]
            self._add_rule(name, after=after)

    def _add_rule(self, name: str, *, after: str | None) -> None:
        start, end = build_edits.span(self._new, self._new.rules[name].node)
        text = plain_text.decode(self._new_data[start:end])
        self.entries.append({"file": self._path, "new_rule": text, "after": after})

        previous_rule = None
        if after:
            previous_rule = build_file.parse(self.data).rule(after)
        self.data = build_edits.add_rule(self.data, text, previous_rule)

    def _change_rule(self, name: str) -> None:
        change = rule_changes.between(self._old.rules[name], self._new.rules[name])
        if not change or not (change.remove or change.add or change.set):
            return
        entry = {
            "file": self._path,
            "rule": name,
            "remove": change.remove,
            "add": change.add,
            "set": change.set,
        }
        self.entries.append(entry)
        self.data = rule_changes.apply(self.data, name, change, self._package)


def as_replacements(path: str, *, old: bytes, new: bytes) -> list[EditTable] | None:
    """Express any change of text as `replace` entries."""
    entries: list[EditTable] = []
    lines = plain_text.lines(old)
    new_lines = plain_text.lines(new)
    # Working from the end keeps the line numbers of the remaining blocks true.
    for block in reversed(differences(lines, new_lines)):
        context = _unique_context(lines, block)
        if context is None:
            return None
        added = new_lines[block.new_start : block.new_end]
        above = lines[context.start : block.start]
        below = lines[block.end : context.stop]

        whole_file = b"".join(lines)
        old_text = _as_text(lines[context], whole_file)
        new_text = _as_text(above + added + below, whole_file)
        if old_text is None or new_text is None:
            return None
        entries.append({"file": path, "replace": old_text, "with": new_text})
        lines[block.start : block.end] = added
    return entries


def _unique_context(lines: list[bytes], block: Block) -> slice | None:
    """Widen a block, upwards and then downwards, until its text occurs just once in the file."""
    whole_file = b"".join(lines)
    start = block.start
    end = block.end
    while start == end or whole_file.count(b"".join(lines[start:end])) > 1:
        if start > 0:
            start -= 1
        elif end < len(lines):
            end += 1
        else:
            return None
    return slice(start, end)


def _as_text(lines: list[bytes], whole_file: bytes) -> str | None:
    """Decode lines for the manifest. Return None if they would not encode to the same bytes.

    That happens with mixed line ends, and with text that is not UTF-8.
    """
    data = b"".join(lines)
    text = plain_text.decode(data)
    if plain_text.encode_like(whole_file, text) != data:
        return None
    return text
