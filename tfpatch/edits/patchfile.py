"""Reading patch files. unidiff reads each hunk; the headers and the hunks' extents are where it has gaps."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import unidiff.patch

from tfpatch.edits import binary, mail, text
from tfpatch.edits.binary import BinaryHunk
from tfpatch.edits.hunks import ADDED, CONTEXT, REMOVED, Hunk
from tfpatch.errors import BadInput
from tfpatch.plan import EXECUTABLE, REGULAR, SYMLINK

_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_EXTENDED = re.compile(
    rb"((?:old|new|deleted file|new file) mode|(?:copy|rename) (?:from|to)|(?:dis)?similarity index|index) (.*)"
)
_EPOCH = re.compile(rb"\t(1970-01-01|1969-12-31|Thu Jan  1 .* 1970)")
_SUBMODULE = 0o160000
_NO_DATA = "it names a binary change without its data; use `git diff --binary`"


@dataclass
class FileDiff:
    """Names still have their leading folders, such as `a/`. None stands for no file."""

    number: int  # its first line in the patch
    old_name: str | None = None
    new_name: str | None = None
    is_git: bool = False
    move: str = ""  # "rename" or "copy"
    old_mode: int | None = None
    new_mode: int | None = None
    old_id: str = ""  # blob ids, often shortened
    new_id: str = ""
    hunks: list[Hunk] = field(default_factory=list)
    binary: BinaryHunk | None = None
    text: bytes = b""


@dataclass(frozen=True)
class Diff:
    """One message of a patch file."""

    prose: bytes
    files: list[FileDiff]
    tail: bytes  # what follows the last hunk, such as a signature


def parse(data: bytes, name: str, allowance: binary.Allowance | None = None) -> list[Diff]:
    allowance = allowance or binary.Allowance()
    diffs = []
    number = 0
    for message in mail.split(mail.as_written(data)):
        try:
            diffs.append(_Reader(mail.decoded(message), number, allowance).diff())
        except _Malformed as error:
            raise BadInput(f"{name}:{error.args[0]}: {error.args[1]}") from None
        except ValueError as error:
            raise BadInput(f"{name}: cannot be decoded: {error}") from None
        number += message.count(b"\n")
    if not any(diff.files for diff in diffs):
        is_context_diff = re.search(rb"^\*\*\* .*\n--- .*\n\*{15}", data, re.MULTILINE)
        hint = "It is a context diff; make it again with `diff -u`." if is_context_diff else ""
        raise BadInput(f"{name} holds no unified diff", hint=hint)
    return [diff for diff in diffs if diff.files]


class _Malformed(Exception):
    """A line number and a cause."""


def _unquoted(name: bytes) -> str:
    if re.fullmatch(_QUOTED, name):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name)


def _header_name(line: bytes) -> str | None:
    """The name on a `---` or `+++` line, without the time that may follow it."""
    rest = line[4:].rstrip(b"\r\n")
    quoted = re.match(_QUOTED, rest)
    name = quoted[0] if quoted else re.split(rb"\t| +\d{4}-\d\d-\d\d \d\d:", rest)[0]
    return None if name == b"/dev/null" else _unquoted(name)


def _git_names(rest: bytes, moved: list[bytes]) -> tuple[str, str]:
    """Unquoted names may hold spaces, so the split is where both sides end as they should."""
    for space in re.finditer(b" ", rest):
        old, new = _unquoted(rest[: space.start()]), _unquoted(rest[space.end() :])
        if len(moved) == 2:
            if old.endswith(_unquoted(moved[0])) and new.endswith(_unquoted(moved[1])):
                return old, new
        elif old == new or ("/" in old and old.partition("/")[2] == new.partition("/")[2]):
            return old, new
    first, _, second = rest.partition(b" ")
    return _unquoted(first), _unquoted(second)


class _Reader:
    def __init__(self, message: bytes, lines_before: int, allowance: binary.Allowance) -> None:
        self.allowance = allowance
        self.lines = text.lines(message if message.endswith(b"\n") else message + b"\n")
        self.at = message.count(b"\n", 0, mail.message_end(message))
        self.lines_before = lines_before

    def peek(self, ahead: int = 0) -> bytes:
        return self.lines[self.at + ahead] if self.at + ahead < len(self.lines) else b""

    @property
    def number(self) -> int:
        return self.lines_before + self.at + 1

    def at_names(self) -> bool:
        return self.peek().startswith(b"--- ") and self.peek(1).startswith(b"+++ ")

    def diff(self) -> Diff:
        files: list[FileDiff] = []
        first = last = len(self.lines)
        while line := self.peek():
            if line.startswith(b"diff --git ") or (self.at_names() and self.peek(2).startswith(b"@@")):
                start = self.at
                files.append(self.file())
                files[-1].text = b"".join(self.lines[start : self.at])
                first, last = min(first, start), self.at
            elif line.startswith((b"diff --cc ", b"diff --combined ")):
                raise _Malformed(self.number, "a merge's combined diff cannot be applied")
            elif re.match(rb"Binary files .* differ", line):
                raise _Malformed(self.number, _NO_DATA)
            elif files and _HUNK.match(line):
                raise _Malformed(self.number, "a hunk is cut off from its file's header by other text")
            else:
                self.at += 1
        return Diff(b"".join(self.lines[:first]), files, b"".join(self.lines[last:]))

    def file(self) -> FileDiff:
        file = FileDiff(self.number)
        if self.peek().startswith(b"diff --git "):
            self.git_header(file)
        if self.peek() == b"GIT binary patch\n":
            self.at += 1
            file.binary = self.binary_hunk()
            if self.peek().startswith((b"literal ", b"delta ")):
                self.binary_rows()  # the way back
        elif self.at_names():
            old, new = self.peek(), self.peek(1)
            self.at += 2
            file.hunks = list(self.hunks())
            if not file.hunks:
                raise _Malformed(self.number, "a file's header has no hunk after it")
            file.old_name, file.new_name = _header_name(old), _header_name(new)
            # `diff -N` marks a missing file by its time.
            if _EPOCH.search(old) and not file.hunks[0].side(without=ADDED):
                file.old_name = None
            if _EPOCH.search(new) and not file.hunks[0].side(without=REMOVED):
                file.new_name = None
        elif self.peek().startswith(b"Binary files "):
            raise _Malformed(self.number, _NO_DATA)
        elif file.old_name and file.new_name and not file.move and file.old_mode == file.new_mode:
            raise _Malformed(self.number, "a file's header has no change after it")
        if not (file.old_name or file.new_name):
            raise _Malformed(file.number, "a diff names no file")
        return file

    def git_header(self, file: FileDiff) -> None:
        names = self.peek()[len(b"diff --git ") : -1]
        self.at += 1
        fields = {}
        while match := _EXTENDED.match(self.peek()):
            fields[match[1].decode()] = match[2]
            self.at += 1
        file.is_git = True
        file.move = next((kind for kind in ("rename", "copy") if f"{kind} from" in fields), "")
        moved = [fields[key] for key in (f"{file.move} from", f"{file.move} to") if key in fields]
        old, new = _git_names(names, moved)
        file.old_name, file.new_name = (
            (None if "new file mode" in fields else old),
            (None if "deleted file mode" in fields else new),
        )
        ids = re.match(rb"([0-9a-f]+)\.\.([0-9a-f]+)(?: (\d+))?", fields.get("index", b""))
        if ids:
            file.old_id, file.new_id = (found.decode() if found.strip(b"0") else "" for found in ids.group(1, 2))
        same = ids[3] if ids else None
        file.old_mode = self.mode(fields.get("old mode") or fields.get("deleted file mode") or same)
        file.new_mode = self.mode(fields.get("new mode") or fields.get("new file mode") or same)

    def mode(self, written: bytes | None) -> int | None:
        if written is None:
            return None
        mode = int(written, 8)
        if mode == _SUBMODULE:
            raise _Malformed(self.number - 1, "it changes a submodule, which tfpatch cannot do")
        return SYMLINK if mode == SYMLINK else EXECUTABLE if mode & 0o100 else REGULAR

    def binary_rows(self) -> list[bytes]:
        start = self.at
        while self.peek().strip():
            self.at += 1
        self.at += 1
        return self.lines[start : self.at - 1]

    def binary_hunk(self) -> BinaryHunk:
        number, rows = self.number, self.binary_rows()
        try:
            return binary.decode(b"".join(rows[:1]), rows[1:], self.allowance)
        except ValueError as error:
            raise _Malformed(number, f"a binary hunk cannot be read: {error}") from None

    def hunks(self) -> Iterator[Hunk]:
        while header := _HUNK.match(self.peek()):
            yield self.hunk(*(1 if group is None else int(group) for group in header.groups()))
            blank = self.run_of((b"\n",))
            self.at += blank if self.peek(blank).startswith(b"@@") else 0

    def run_of(self, starts: tuple[bytes, ...]) -> int:
        count = 0
        while self.peek(count).startswith(starts):
            count += 1
        return count

    def at_trailer(self) -> bool:
        """A line that starts like a removed one, and is a signature or the next file's header."""
        is_signature = self.peek() in (b"-- \n", b"--\n") and not self.peek(1).startswith(
            (CONTEXT, ADDED, REMOVED, b"@@")
        )
        return is_signature or (self.at_names() and self.peek(2).startswith(b"@@"))

    def hunk(self, old_start: int, old_count: int, new_start: int, new_count: int) -> Hunk:
        number, old, new = self.number, old_count, new_count
        heading = _HUNK.sub(b"", self.peek(), count=1).strip()
        self.at += 1
        body = []
        while old > 0 or new > 0 or self.peek().startswith(b"\\"):
            line = CONTEXT + self.peek() if self.peek() in (b"\n", b"\r\n") else self.peek()  # it lost its space
            if not line.startswith((CONTEXT, ADDED, REMOVED, b"\\")) or (old == new and self.at_trailer()):
                break
            old, new = old - line.startswith((CONTEXT, REMOVED)), new - line.startswith((CONTEXT, ADDED))
            body.append(line)
            self.at += 1
        after_context = self.peek(self.run_of((CONTEXT, b"\n")))
        goes_on = self.peek().startswith((CONTEXT, REMOVED)) and self.peek().strip(b" -\n") and not self.at_trailer()
        if min(old, new) < 0 or goes_on or after_context.startswith(ADDED):
            raise _Malformed(number, "a hunk has more lines than its header counts")
        if old != new or old > 3 or (old and self.peek().startswith(b"@@")):
            raise _Malformed(number, "a hunk lacks lines that its header counts")
        lines = _hunk_lines(body, old_count - old, new_count - new, number)
        old_start, new_start = max(old_start - bool(old_count), 0), max(new_start - bool(new_count), 0)
        return Hunk(old_start, new_start, lines, number, is_short=bool(old), heading=heading)


def _hunk_lines(body: list[bytes], old_count: int, new_count: int, number: int) -> tuple[tuple[bytes, bytes], ...]:
    # Latin-1 carries any byte through, and a list of lines keeps unidiff from splitting at a bare CR.
    source = ["--- a\n", "+++ b\n", f"@@ -1,{old_count} +1,{new_count} @@\n"]
    source += (line.decode("latin-1") for line in body if not line.startswith(b"\\"))
    parsed = iter(unidiff.patch.PatchSet(source)[0][0] if old_count or new_count else ())
    lines: list[tuple[bytes, bytes]] = []
    for raw in body:
        if not raw.startswith(b"\\"):
            line = next(parsed)
            lines.append((line.line_type.encode(), line.value.encode("latin-1")))
        elif lines:
            lines[-1] = (lines[-1][0], lines[-1][1].removesuffix(b"\n"))
    if all(mark == CONTEXT for mark, _ in lines):
        raise _Malformed(number, "a hunk lacks added or removed lines")
    return tuple(lines)
