"""Writing changes as a diff that `git apply` takes. The same changes always give the same bytes."""

import hashlib
import os
from collections.abc import Iterable, Iterator

from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import binary
from tfpatch.ground.text.diff.linediff import Block, differences

_CONTEXT_LINES = 3
_NO_FILE_ID = b"0" * 40
_NO_FILE_NAME = b"/dev/null"
_ESCAPES = {
    ord("\t"): b"\\t",
    ord("\n"): b"\\n",
    ord('"'): b'\\"',
    ord("\\"): b"\\\\",
}


def blob_id(data: bytes) -> str:
    """Compute the SHA-1 id that git gives to these contents."""
    blob = b"blob %d\0" % len(data) + data
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest()


def render(changes: Iterable[Change]) -> bytes:
    """Write the changes as one diff, in the order given."""
    parts: list[bytes] = []
    for change in changes:
        before, after = change.before, change.after
        if before and after and (before.mode == SYMLINK) != (after.mode == SYMLINK):
            # git cannot change a file's type. It deletes the file and adds the link, or vice versa.
            parts += _file_diff(change.path, before=before, after=None)
            before = None
        parts += _file_diff(change.path, before=before, after=after)
    return b"".join(parts)


def _file_diff(path: str, *, before: File | None, after: File | None) -> Iterator[bytes]:
    """Write the header and the hunks for one file."""
    old_name = _quoted("a/" + path)
    new_name = _quoted("b/" + path)
    yield b"diff --git %s %s\n" % (old_name, new_name)
    yield _mode_lines(before, after)
    if before and after and before.data == after.data:
        return
    yield _index_line(before, after)

    old = before.data if before else b""
    new = after.data if after else b""
    if plain_text.is_binary(old) or plain_text.is_binary(new):
        # The second hunk is the way back, for `git apply --reverse`.
        yield b"GIT binary patch\n" + binary.encode(new) + binary.encode(old)
    elif old != new:  # an empty file is added or deleted by its header alone
        yield _name_line(b"---", old_name, before)
        yield _name_line(b"+++", new_name, after)
        yield from _hunks(plain_text.lines(old), plain_text.lines(new))


def _mode_lines(before: File | None, after: File | None) -> bytes:
    if before and after and before.mode != after.mode:
        return b"old mode %o\nnew mode %o\n" % (before.mode, after.mode)
    if before and not after:
        return b"deleted file mode %o\n" % before.mode
    if after and not before:
        return b"new file mode %o\n" % after.mode
    return b""


def _index_line(before: File | None, after: File | None) -> bytes:
    line = b"index %s..%s" % (_id_of(before), _id_of(after))
    if before and after and before.mode == after.mode:
        line += b" %o" % after.mode
    return line + b"\n"


def _id_of(file: File | None) -> bytes:
    if file is None:
        return _NO_FILE_ID
    return blob_id(file.data).encode()


def _name_line(marker: bytes, name: bytes, file: File | None) -> bytes:
    if file is None:
        name = _NO_FILE_NAME
    elif b" " in name:
        name += b"\t"  # without it, GNU patch takes the first space for the end of the name
    return b"%s %s\n" % (marker, name)


def _quoted(path: str) -> bytes:
    """Write a path as git does: in quotes and with C's escapes, if any byte needs one."""
    raw = os.fsencode(path)
    escaped = b"".join(map(_escaped, raw))
    if escaped == raw:
        return raw
    return b'"%s"' % escaped


def _escaped(byte: int) -> bytes:
    if byte in _ESCAPES:
        return _ESCAPES[byte]
    if ord(" ") <= byte <= ord("~"):
        return bytes([byte])
    return b"\\%03o" % byte


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    """Write the hunks for two texts. Blocks whose context would meet share a hunk."""
    groups: list[list[Block]] = []
    for block in differences(old, new):
        if groups and block.start - groups[-1][-1].end <= 2 * _CONTEXT_LINES:
            groups[-1].append(block)
        else:
            groups.append([block])
    for blocks in groups:
        yield from _hunk(old, new, blocks)


def _hunk(old: list[bytes], new: list[bytes], blocks: list[Block]) -> Iterator[bytes]:
    first, last = blocks[0], blocks[-1]
    leading = min(_CONTEXT_LINES, first.start)
    trailing = min(_CONTEXT_LINES, len(old) - last.end)
    old_range = _range(first.start - leading, last.end + trailing)
    new_range = _range(first.new_start - leading, last.new_end + trailing)
    yield b"@@ -%s +%s @@\n" % (old_range, new_range)

    context_start = first.start - leading
    for block in blocks:
        yield from _marked(b" ", old[context_start : block.start])
        yield from _marked(b"-", old[block.old_slice])
        yield from _marked(b"+", new[block.new_slice])
        context_start = block.end
    yield from _marked(b" ", old[last.end : last.end + trailing])


def _range(start: int, end: int) -> bytes:
    """Write one side of a hunk's header, in which lines count from 1."""
    length = end - start
    if length == 0:
        return b"%d,0" % start  # an empty range is named by the line before it
    if length == 1:
        return b"%d" % (start + 1)
    return b"%d,%d" % (start + 1, length)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line
        if not line.endswith(b"\n"):
            yield b"\n\\ No newline at end of file\n"
