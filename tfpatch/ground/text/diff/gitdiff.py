"""Changes as a git-style diff."""

import hashlib
import os
from collections.abc import Iterable, Iterator

from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import binary
from tfpatch.ground.text.diff.linediff import Block, differences

_CONTEXT = 3
_ESCAPES = {9: b"\\t", 10: b"\\n", 34: b'\\"', 92: b"\\\\"}


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def render(changes: Iterable[Change]) -> bytes:
    return b"".join(
        part for change in changes for part in _file_diff(change.path, change.before, change.after)
    )


def _file_diff(path: str, before: File | None, after: File | None) -> Iterator[bytes]:
    if before and after and (before.mode == SYMLINK) != (after.mode == SYMLINK):
        yield from _file_diff(path, before, None)
        before = None
    old_name, new_name = _quoted("a/" + path), _quoted("b/" + path)
    yield b"diff --git %s %s\n" % (old_name, new_name)
    same_mode = b""
    if before and after and before.mode == after.mode:
        same_mode = b" %o" % after.mode
    elif before and after:
        yield b"old mode %o\nnew mode %o\n" % (before.mode, after.mode)
    elif before:
        yield b"deleted file mode %o\n" % before.mode
    elif after:
        yield b"new file mode %o\n" % after.mode
    old, new = (side.data if side else b"" for side in (before, after))
    if before and after and old == new:
        return
    old_id, new_id = (
        blob_id(side.data).encode() if side else b"0" * 40 for side in (before, after)
    )
    yield b"index %s..%s%s\n" % (old_id, new_id, same_mode)
    if plain_text.is_binary(old) or plain_text.is_binary(new):
        yield b"GIT binary patch\n" + binary.encode(new) + binary.encode(old)
    elif old != new:
        tab = b"\t" if " " in path else b""
        yield b"--- %s\n" % (old_name + tab if before else b"/dev/null")
        yield b"+++ %s\n" % (new_name + tab if after else b"/dev/null")
        yield from _hunks(plain_text.lines(old), plain_text.lines(new))


def _quoted(path: str) -> bytes:
    raw = os.fsencode(path)
    escaped = b"".join(
        _ESCAPES.get(c) or (bytes([c]) if 32 <= c < 127 else b"\\%03o" % c) for c in raw
    )
    return raw if escaped == raw else b'"%s"' % escaped


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    groups: list[list[Block]] = []
    for block in differences(old, new):
        if groups and block.start - groups[-1][-1].end <= 2 * _CONTEXT:
            groups[-1].append(block)
        else:
            groups.append([block])
    for group in groups:
        first, last = group[0], group[-1]
        lead, trail = min(_CONTEXT, first.start), min(_CONTEXT, len(old) - last.end)
        old_range = _range(first.start - lead, last.end + trail)
        yield b"@@ -%s +%s @@\n" % (old_range, _range(first.new_start - lead, last.new_end + trail))
        at = first.start - lead
        for block in group:
            yield from _marked(b" ", old[at : block.start])
            yield from _marked(b"-", old[block.start : block.end])
            yield from _marked(b"+", new[block.new_start : block.new_end])
            at = block.end
        yield from _marked(b" ", old[at : at + trail])


def _range(start: int, end: int) -> bytes:
    return b"%d" % end if end - start == 1 else b"%d,%d" % (start + (end > start), end - start)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield (
            mark + line
            if line.endswith(b"\n")
            else mark + line + b"\n\\ No newline at end of file\n"
        )
