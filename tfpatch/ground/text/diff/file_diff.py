"""The diff of one file, and reading it from a patch.

Headers are read here and not by unidiff, which leaves quoted names undecoded, splits names that
hold spaces wrongly, and keeps neither blob ids, copies nor binary data.
"""

import codecs
import os
import re
from dataclasses import dataclass, field
from enum import StrEnum

from tfpatch.ground.system.files import EXECUTABLE, REGULAR, SYMLINK
from tfpatch.ground.text.diff import binary, hunk_reader, unread
from tfpatch.ground.text.diff.binary import Allowance, BinaryHunk
from tfpatch.ground.text.diff.cursor import Cursor, Malformed
from tfpatch.ground.text.diff.hunks import Hunk

_GIT_HEADER_LINE = re.compile(
    rb"(?P<key>(?:old|new|deleted file|new file) mode|(?:copy|rename) (?:from|to)"
    rb"|(?:dis)?similarity index|index) (?P<value>.*)",
)
_INDEX = re.compile(rb"(?P<old_id>[0-9a-f]+)\.\.(?P<new_id>[0-9a-f]+)(?: (?P<mode>\d+))?")
# Few patches need these three, so they are compiled on use.
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_TIME_AFTER_SPACES = rb" +\d{4}-\d\d-\d\d \d\d:"  # where an editor has expanded the tab
_EPOCH = rb"\t(1970-01-01|1969-12-31|Thu Jan  1 .* 1970)"

_SUBMODULE_MODE = 0o160000
_OWNER_MAY_EXECUTE = 0o100
_EMPTY_BLOB_IDS = ("e69d", "473a")  # how they start, with SHA-1 and with SHA-256


class Move(StrEnum):
    """How a new file is made from an old one of another name. The values are git's words."""

    RENAME = "rename"
    COPY = "copy"


@dataclass(kw_only=True)
class FileDiff:
    """What a patch says about one file."""

    line_in_patch: int  # its first line, counted from 1
    # The names still have their leading folders, such as `a/`. None stands for no file.
    old_name: str | None = None
    new_name: str | None = None
    # Whether the names start differently, which shows that their first folder is no part of the
    # path. A plain diff that adds or deletes a file has only one name, and so cannot tell.
    has_prefixes: bool | None = None
    is_git: bool = False
    move: Move | None = None
    old_mode: int | None = None
    new_mode: int | None = None
    # Blob ids, often shortened. They are empty if they are not given, or there is no such file.
    old_id: str = ""
    new_id: str = ""
    hunks: list[Hunk] = field(default_factory=list)
    binary: BinaryHunk | None = None
    text: bytes = b""  # all of it, as written


def read_file_diff(cursor: Cursor, allowance: Allowance) -> FileDiff:
    """Read the diff that starts at the cursor, and move past it. Raises Malformed."""
    start = cursor.index
    file_diff = FileDiff(line_in_patch=cursor.line_number)
    if cursor.at_git_header():
        _read_git_header(cursor, file_diff)

    if cursor.peek() == b"GIT binary patch\n":
        file_diff.binary = _read_binary_patch(cursor, allowance)
    elif cursor.at_names():
        _read_names_and_hunks(cursor, file_diff)
    else:
        _check_header_without_hunks(cursor, file_diff)

    if not (file_diff.old_name or file_diff.new_name):
        raise Malformed("a diff names no file", line=file_diff.line_in_patch)
    file_diff.text = b"".join(cursor.lines[start : cursor.index])
    return file_diff


def _read_git_header(cursor: Cursor, file_diff: FileDiff) -> None:
    """Read the `diff --git` line and the lines that belong to it."""
    both_names = cursor.take().removeprefix(b"diff --git ").removesuffix(b"\n")
    if b"\r" in both_names.rstrip():
        raise Malformed("its lines end in a bare CR; save it with LF", line=file_diff.line_in_patch)

    fields = {}
    while header_line := _GIT_HEADER_LINE.match(cursor.peek()):
        fields[header_line["key"].decode()] = header_line["value"]
        cursor.take()

    file_diff.is_git = True
    _set_git_names(cursor, file_diff, both_names, fields)

    unchanged_mode = None
    index = _INDEX.match(fields.get("index", b""))
    if index:
        file_diff.old_id = _blob_id(index["old_id"])
        file_diff.new_id = _blob_id(index["new_id"])
        unchanged_mode = index["mode"]
    old_mode = fields.get("old mode") or fields.get("deleted file mode") or unchanged_mode
    new_mode = fields.get("new mode") or fields.get("new file mode") or unchanged_mode
    last_line = cursor.line_number - 1
    file_diff.old_mode = _mode(old_mode, line=last_line)
    file_diff.new_mode = _mode(new_mode, line=last_line)


def _set_git_names(
    cursor: Cursor,
    file_diff: FileDiff,
    both_names: bytes,
    fields: dict[str, bytes],
) -> None:
    """Work out the names from a git header. A diff with no hunks has no other source for them."""
    moved_paths = []  # from and to; these never have prefixes
    for move in Move:
        if f"{move} from" in fields:
            file_diff.move = move
            moved_paths.append(_unquoted(fields[f"{move} from"]))
            if f"{move} to" in fields:
                moved_paths.append(_unquoted(fields[f"{move} to"]))
            break

    old_name, new_name = _split_names(both_names, moved_paths)
    if not new_name or len(moved_paths) == 1:
        cause = "a file's header is wrapped or cut short"
        cursor.report_damage(cause, line=file_diff.line_in_patch)

    file_diff.has_prefixes = old_name != new_name and [old_name, new_name] != moved_paths
    if "new file mode" not in fields:
        file_diff.old_name = old_name
    if "deleted file mode" not in fields:
        file_diff.new_name = new_name


def _split_names(both_names: bytes, moved_paths: list[str]) -> tuple[str, str]:
    """Split the rest of a `diff --git` line into the old name and the new one.

    git does not quote a name for its spaces. So each space is tried, until both names fit.
    """
    for space in re.finditer(b" ", both_names):
        old_name = _unquoted(both_names[: space.start()])
        new_name = _unquoted(both_names[space.end() :])
        if len(moved_paths) == 2:
            fits = old_name.endswith(moved_paths[0]) and new_name.endswith(moved_paths[1])
        else:
            fits = _name_one_file(old_name, new_name)
        if fits:
            return old_name, new_name
    first, _, second = both_names.partition(b" ")
    return _unquoted(first), _unquoted(second)


def _name_one_file(old_name: str, new_name: str) -> bool:
    """Tell whether two names are the same, or differ only in their first folder."""
    if old_name == new_name:
        return True
    _, slash, old_path = old_name.partition("/")
    _, _, new_path = new_name.partition("/")
    return bool(slash) and old_path == new_path


def _unquoted(name: bytes) -> str:
    """Decode a name, which git may have put in quotes with C's escapes."""
    if name.startswith(b'"') and re.fullmatch(_QUOTED, name):
        # The codec turns each escape into the character of that number, which is one byte.
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name)


def _blob_id(written: bytes) -> str:
    if not written.strip(b"0"):
        return ""  # zeros stand for no file
    return written.decode()


def _mode(written: bytes | None, *, line: int) -> int | None:
    """Read a mode as one of the three that git keeps for a file."""
    if written is None:
        return None
    mode = int(written, 8)
    if mode == _SUBMODULE_MODE:
        raise Malformed(unread.SUBMODULE, line=line)
    if mode == SYMLINK:
        return SYMLINK
    if mode & _OWNER_MAY_EXECUTE:
        return EXECUTABLE
    return REGULAR


def _read_names_and_hunks(cursor: Cursor, file_diff: FileDiff) -> None:
    """Read the `---` and `+++` lines, and the hunks under them."""
    old_line = cursor.take()
    new_line = cursor.take()
    file_diff.hunks = hunk_reader.read_hunks(cursor)
    if not file_diff.hunks:
        raise Malformed("a file's header has no hunk after it", line=cursor.line_number)

    file_diff.old_name = _name_on(old_line)
    file_diff.new_name = _name_on(new_line)
    if file_diff.old_name and file_diff.new_name and not file_diff.is_git:
        old_top, _, _ = file_diff.old_name.partition("/")
        new_top, _, _ = file_diff.new_name.partition("/")
        file_diff.has_prefixes = old_top != new_top

    # `diff -N` names a file that does not exist, and gives it the time 0.
    first_hunk = file_diff.hunks[0]
    if not first_hunk.old_lines and re.search(_EPOCH, old_line):
        file_diff.old_name = None
    if not first_hunk.new_lines and re.search(_EPOCH, new_line):
        file_diff.new_name = None


def _name_on(line: bytes) -> str | None:
    """Read the name on a `---` or `+++` line, without the time that may follow it."""
    # A name that ends in a space has a tab after it, so none of the name is stripped.
    name = line[len(b"--- ") :].rstrip(b" \r\n")
    if name.startswith(b'"'):
        quoted = re.match(_QUOTED, name)
        if quoted:
            return _unquoted(quoted[0])

    name, _, _ = name.partition(b"\t")
    if b" " in name:
        name = re.split(_TIME_AFTER_SPACES, name)[0]
    if name == b"/dev/null":
        return None
    return _unquoted(name)


def _read_binary_patch(cursor: Cursor, allowance: Allowance) -> BinaryHunk:
    cursor.take()  # `GIT binary patch`
    first_line = cursor.line_number
    rows = _take_paragraph(cursor)
    header = rows.pop(0) if rows else b""
    try:
        hunk = binary.decode(header, rows, allowance)
    except ValueError as error:
        raise Malformed(f"a binary hunk cannot be read: {error}", line=first_line) from None

    # A second hunk is the way back, which is never needed.
    if cursor.peek().startswith((b"literal ", b"delta ")):
        _take_paragraph(cursor)
    return hunk


def _take_paragraph(cursor: Cursor) -> list[bytes]:
    """Take the lines up to the next blank one, and move past that too."""
    lines = []
    while cursor.peek().strip():
        lines.append(cursor.take())
    cursor.take()
    return lines


def _check_header_without_hunks(cursor: Cursor, file_diff: FileDiff) -> None:
    """Check that a git header which stands alone has not lost its hunks.

    It needs none to move a file, to change a mode, or to add or delete an empty file.
    """
    if cursor.peek().startswith(b"Binary files "):
        raise Malformed(unread.NO_DATA, line=cursor.line_number)

    keeps_its_name = file_diff.old_name and file_diff.new_name and not file_diff.move
    if keeps_its_name and file_diff.old_mode == file_diff.new_mode:
        raise Malformed("a file's header has no change after it", line=cursor.line_number)

    has_new_contents = file_diff.new_id not in ("", file_diff.old_id)
    if has_new_contents and not file_diff.new_id.startswith(_EMPTY_BLOB_IDS):
        cause = "a file's header says that its contents change, and no hunk follows"
        cursor.report_damage(cause, line=file_diff.line_in_patch)
