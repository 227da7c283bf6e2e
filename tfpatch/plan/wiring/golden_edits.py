"""Adds entries to the API goldens. Each is read through once, however many entries it gains."""

import bisect
import itertools
import re

from tfpatch.ground.text import plain_text
from tfpatch.model.layout import goldens, places
from tfpatch.plan.draft import Draft

_ENTRY = re.compile(rb'\n  (member|member_method) \{\r?\n    name: "(\w+)"')


def lists(draft: Draft, path: str, name: str) -> bool:
    """Return whether a golden has an entry of this name."""
    return name.encode() in _editor(draft, path).names


def add_entry(draft: Draft, path: str, *, kind: str, name: str, detail: str) -> None:
    """Add an entry to a golden, unless it has one of that name."""

    def with_entry(_: bytes) -> bytes:
        editor = _editor(draft, path)
        editor.add(kind=kind, name=name, detail=detail)
        return editor.data

    draft.edit(path, f"list {name}", with_entry)


class _Editor:
    """Adds entries to one golden. `data` is the golden as it is now."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.names = set(goldens.members(data))
        entries = list(_ENTRY.finditer(data))
        closing_brace = data.rfind(b"\n}") + 1
        self._is_closed = closing_brace > 0
        # The length of the text above the entries, and then of each entry.
        bounds = [0, *(entry.start() + 1 for entry in entries), closing_brace]
        self._lengths = [end - start for start, end in itertools.pairwise(bounds)]
        # The greatest kind and name up to each entry. These are in order even if the golden is not.
        keys = [entry.groups() for entry in entries]
        self._greatest_keys = list(itertools.accumulate(keys, max))

    def add(self, *, kind: str, name: str, detail: str) -> None:
        """Put an entry before the first later one. Members come before methods, each by name."""
        if name.encode() in self.names:
            return
        if not self._is_closed:
            raise places.unknown_layout("closing brace")

        key = (kind.encode(), name.encode())
        index = bisect.bisect_right(self._greatest_keys, key)
        offset = sum(self._lengths[: index + 1])
        text = f'  {kind} {{\n    name: "{name}"\n    {detail}\n  }}\n'
        data = plain_text.insert_lines(self.data, offset, text)

        self._lengths.insert(index + 1, len(data) - len(self.data))
        self._greatest_keys.insert(index, key)
        self.names.add(name.encode())
        self.data = data


def _editor(draft: Draft, path: str) -> _Editor:
    """Return the editor of a golden: the last one, unless something else has changed the file."""
    key = (_Editor, path)
    data = draft.read(path)
    if key not in draft.memo or draft.memo[key].data != data:
        draft.memo[key] = _Editor(data)
    editor: _Editor = draft.memo[key]
    return editor
