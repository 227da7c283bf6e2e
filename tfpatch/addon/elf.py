"""Reading and changing what a shared library asks of the loader.

Every change is made in place, so no address moves, and the unchanged file's line numbers still
hold. The layouts are those of elf(5), for the 64-bit little-endian machines that have wheels.
"""

import enum
import os
import posixpath
import struct
from dataclasses import dataclass

from tfpatch.errors import EnvironmentFault

_MAGIC = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<32xQ14xHH")  # where the segments' table is, an entry's size, their count
_SEGMENT = struct.Struct("<I4xQQ8xQ")  # type, offset, address, size
_ENTRY = struct.Struct("<qQ")  # tag, value
_VERSION_NEED = struct.Struct("<4xI4xI")  # the library's name, and the distance to the next record
_LOAD_SEGMENT, _DYNAMIC_SEGMENT = 1, 2


class _Tag(enum.IntEnum):
    END = 0
    NEEDED = 1
    STRINGS = 5
    RPATH = 15
    RUNPATH = 29
    VERSION_NEEDS = 0x6FFFFFFE


@dataclass
class _Entry:
    tag: int
    value: int


class SharedLibrary:
    def __init__(self, data: bytes, name: str) -> None:
        if not data.startswith(_MAGIC):
            raise EnvironmentFault(f"{name} is not a 64-bit little-endian ELF library")
        self._name = name
        self._data = bytearray(data)
        table, size, count = _HEADER.unpack_from(data)
        self._segments = [_SEGMENT.unpack_from(data, table + at * size) for at in range(count)]
        offsets = {kind: offset for kind, offset, _, _ in self._segments}
        self._table = offsets[_DYNAMIC_SEGMENT]
        self._entries: list[_Entry] = []
        while True:
            tag, value = _ENTRY.unpack_from(data, self._table + len(self._entries) * _ENTRY.size)
            if tag == _Tag.END:
                break
            self._entries.append(_Entry(tag, value))
        self._table_size = len(self._entries) * _ENTRY.size
        self._strings = self._offset_of(self._with(_Tag.STRINGS)[0].value)

    @property
    def needed(self) -> list[str]:
        """The libraries that it links. One that has no soname is named by its path."""
        return [self._string(entry.value) for entry in self._with(_Tag.NEEDED)]

    def drop_folders_of_needed(self) -> None:
        """Name each needed library without a folder, so that the loader searches for it."""
        moves = {}
        for entry in self._with(_Tag.NEEDED):
            path = self._string(entry.value)
            moves[entry.value] = self._cut(entry.value, keep=posixpath.basename(path), is_last=True)
            entry.value = moves[entry.value]
        # The records of symbol versions name those libraries again.
        for entry in self._with(_Tag.VERSION_NEEDS):
            offset, step = self._offset_of(entry.value), -1
            while step:
                name, step = _VERSION_NEED.unpack_from(self._data, offset)
                struct.pack_into("<I", self._data, offset + 4, moves.get(name, name))
                offset += step

    def cut_search_path(self, keep: str) -> None:
        """Reduce the search path to this part of it, or remove it if that is empty.

        What stays becomes an RPATH, which unlike a RUNPATH also serves the needed libraries' needs.
        """
        entries = self._with(_Tag.RUNPATH) + self._with(_Tag.RPATH)
        self._entries = [entry for entry in self._entries if entry not in entries]
        strings = list(dict.fromkeys(entry.value for entry in entries))
        if keep and not (strings and keep in self._string(strings[0])):
            raise EnvironmentFault(f"the linker did not give {self._name} the search path {keep}")
        if keep:
            self._entries.append(_Entry(_Tag.RPATH, self._cut(strings.pop(0), keep=keep)))
        for index in strings:
            self._cut(index, keep="")

    def as_bytes(self) -> bytes:
        table = b"".join(_ENTRY.pack(entry.tag, entry.value) for entry in self._entries)
        data = self._data.copy()
        data[self._table : self._table + self._table_size] = table.ljust(self._table_size, b"\0")
        return bytes(data)

    def _with(self, tag: _Tag) -> list[_Entry]:
        return [entry for entry in self._entries if entry.tag == tag]

    def _offset_of(self, address: int) -> int:
        for kind, offset, start, size in self._segments:
            if kind == _LOAD_SEGMENT and start <= address < start + size:
                return int(offset + address - start)
        raise EnvironmentFault(f"{self._name} is damaged: its dynamic section points outside it")

    def _string(self, index: int) -> str:
        start = self._strings + index
        return os.fsdecode(bytes(self._data[start : self._data.index(0, start)]))

    def _cut(self, index: int, keep: str, is_last: bool = False) -> int:
        """Blank a string but for one part, and return that part's index."""
        whole, part = os.fsencode(self._string(index)), os.fsencode(keep)
        at = whole.rindex(part) if is_last else whole.index(part)
        cut = bytearray(len(whole))
        # A linker may store a symbol's name as the end of another string, so the end stays.
        last_name = whole.rfind(b"/") + 1
        cut[last_name:] = whole[last_name:]
        cut[at : at + len(part)] = part
        if part and at + len(part) < len(whole):
            cut[at + len(part)] = 0
        start = self._strings + index
        self._data[start : start + len(whole)] = cut
        return index + at
