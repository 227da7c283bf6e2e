"""Reading patch files. unidiff reads each hunk; it has gaps in headers and hunks' extents."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import unidiff.patch

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import EXECUTABLE, REGULAR, SYMLINK
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import binary, mail, unread
from tfpatch.ground.text.diff.binary import BinaryHunk
from tfpatch.ground.text.diff.hunks import ADDED, CONTEXT, REMOVED, Hunk
from tfpatch.ground.text.diff.unread import NO_DATA, SIGNATURES, Gap, Unread

_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_EXTENDED = re.compile(
    rb"((?:old|new|deleted file|new file) mode|(?:copy|rename) (?:from|to)"
    rb"|(?:dis)?similarity index|index) (.*)",
)
_EPOCH = re.compile(rb"\t(1970-01-01|1969-12-31|Thu Jan  1 .* 1970)")
_SUBMODULE = 0o160000
_EMPTY_BLOB = re.compile("e69d|473a")  # how its id starts, with SHA-1 and SHA-256
_USUAL_CONTEXT = 3

# What tools and people write directly under a hunk.
_AFTER_HUNK = re.compile(
    rb"\s*\Z|diff |Index: |index |Only in |Common subdirectories: |(Binary f|F)iles? "
    rb"|Submodule |={10}|-{2}|@@|```"
    rb"|#+\s|commit [0-9a-f]{7}|From:? |base-commit: ",
)
_WHAT_A_PATCH_IS = (
    "A patch must be a unified diff, as `git diff` or `diff -u` writes it, and not a context diff. "
    "Save it as plain text such as UTF-8, with LF or CRLF line ends: "
    "not as UTF-16, compressed, coloured or as a web page."
)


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
    has_prefixes: bool | None = None  # whether its names start differently; None with only one


@dataclass(frozen=True)
class Diff:
    """One message of a patch file."""

    prose: bytes
    files: list[FileDiff]
    tail: bytes  # what follows the last hunk, such as a signature
    unread: tuple[Unread, ...] = ()


def parse(data: bytes, name: str, allowance: binary.Allowance | None = None) -> list[Diff]:
    """Read the messages that have a diff.

    Damage beside readable diffs is kept in `unread` and not raised, so that the copy of an
    applied set always opens. Whoever takes a patch from a user must refuse it.
    """
    allowance = allowance or binary.Allowance()
    diffs: list[Diff] = []
    left_over: list[Unread] = []  # from messages with no diff
    for message in mail.messages(data, name):
        try:
            diff = _Reader(message, allowance).diff()
        except _Malformed as error:
            raise BadInput(f"{message.place(error.line)}: {error.cause}") from None
        except ValueError as error:
            raise BadInput(f"{name}: cannot be decoded: {error}") from None
        if diff.files:
            diffs.append(diff)
        else:
            left_over += diff.unread
    if not diffs:
        damage = [str(part) for part in left_over if part.is_damage]
        raise BadInput(f"{name} holds no unified diff", problems=damage[:1], hint=_WHAT_A_PATCH_IS)
    diffs[-1] = replace(diffs[-1], unread=(*diffs[-1].unread, *left_over))
    return diffs


class _Malformed(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line = line  # in the message
        self.cause = cause


def _unquoted(name: bytes) -> str:
    if re.fullmatch(_QUOTED, name):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name)


def _header_name(line: bytes) -> str | None:
    """The name on a `---` or `+++` line, without the time that may follow it."""
    rest = line[4:].rstrip(b" \r\n")  # a name that ends in a space has a tab after it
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
    def __init__(self, message: mail.Message, allowance: binary.Allowance) -> None:
        self.message = message
        self.allowance = allowance
        self.lines = plain_text.lines(message.text.removesuffix(b"\n") + b"\n")
        self.at = message.text.count(b"\n", 0, mail.message_end(message.text))
        self.unread: list[Unread] = []

    def peek(self, ahead: int = 0) -> bytes:
        return self.lines[self.at + ahead] if self.at + ahead < len(self.lines) else b""

    @property
    def number(self) -> int:
        return self.at + 1

    def at_names(self) -> bool:
        return self.peek().startswith(b"--- ") and self.peek(1).startswith(b"+++ ")

    def at_file(self) -> bool:
        if self.peek().startswith(b"diff --git "):
            return True
        return self.at_names() and self.peek(2).startswith(b"@@")

    def damage(self, line: int, cause: str) -> None:
        self.unread.append(Unread(self.message.place(line), cause, is_damage=True))

    def note(self, line: int, cause: str) -> None:
        self.unread.append(Unread(self.message.place(line), cause, is_damage=False))

    def diff(self) -> Diff:
        quoted = unread.looks_like_diff(self.lines[: self.at])
        if quoted is not None:
            self.note(quoted + 1, "the mail's message quotes a diff, which is not applied")
        self.skip_to_file(Gap.BEFORE_FIRST)
        prose = b"".join(self.lines[: self.at])
        files = []
        end = self.at
        while self.at_file():
            start = self.at
            file = self.file()
            end = self.at
            file.text = b"".join(self.lines[start:end])
            files.append(file)
            self.skip_to_file(Gap.AFTER_FILE)
        self.check_mail(len(files))
        return Diff(prose, files, tail=b"".join(self.lines[end:]), unread=tuple(self.unread))

    def skip_to_file(self, gap: Gap) -> None:
        start = self.at
        while self.peek() and not self.at_file():
            self.at += 1
        for index, cause, is_damage in unread.scan(
            self.lines[start : self.at],
            gap,
            following=self.peek(),
        ):
            self.unread.append(Unread(self.message.place(start + index + 1), cause, is_damage))

    def check_mail(self, files_read: int) -> None:
        """Hold what was read against what the mail says of itself."""
        message = self.message
        start = f"{message.file_name}:{message.first_line}"
        self.unread += [Unread(start, cause, is_damage=False) for cause in message.notes]
        self.unread += [Unread(start, cause, is_damage=True) for cause in message.damage]
        counted = mail.files_counted(message.text)
        if mail.is_cover_letter(message.text):
            return
        if counted and not files_read:
            self.damage(1, "the mail has a diffstat and no diff")
        elif counted > files_read:
            # Packagers cut files out of a mail and leave its diffstat, so this may be meant.
            self.note(
                1,
                f"the mail's diffstat counts {counted} files, and its diff has {files_read}",
            )
        elif not files_read and not message.is_decoded and mail.is_mail(message.text):
            self.note(1, "the mail holds no diff")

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
            if file.old_name and file.new_name and not file.is_git:
                tops = {name.partition("/")[0] for name in (file.old_name, file.new_name)}
                file.has_prefixes = len(tops) == 2
            # `diff -N` marks a missing file by its time.
            if _EPOCH.search(old) and not file.hunks[0].side(without=ADDED):
                file.old_name = None
            if _EPOCH.search(new) and not file.hunks[0].side(without=REMOVED):
                file.new_name = None
        elif self.peek().startswith(b"Binary files "):
            raise _Malformed(self.number, NO_DATA)
        elif file.old_name and file.new_name and not file.move and file.old_mode == file.new_mode:
            raise _Malformed(self.number, "a file's header has no change after it")
        elif file.new_id not in ("", file.old_id) and not _EMPTY_BLOB.match(file.new_id):
            self.damage(
                file.number,
                "a file's header says that its contents change, and no hunk follows",
            )
        if not (file.old_name or file.new_name):
            raise _Malformed(file.number, "a diff names no file")
        return file

    def git_header(self, file: FileDiff) -> None:
        names = self.peek()[len(b"diff --git ") : -1]
        number = self.number
        if b"\r" in names.rstrip():
            raise _Malformed(number, "its lines end in a bare CR; save it with LF")
        self.at += 1
        fields = {}
        while match := _EXTENDED.match(self.peek()):
            fields[match[1].decode()] = match[2]
            self.at += 1
        file.is_git = True
        file.move = next((kind for kind in ("rename", "copy") if f"{kind} from" in fields), "")
        moved = [fields[key] for key in (f"{file.move} from", f"{file.move} to") if key in fields]
        old, new = _git_names(names, moved)
        if not new or (file.move and len(moved) < 2):
            self.damage(number, "a file's header is wrapped or cut short")
        file.has_prefixes = [old, new] != [_unquoted(name) for name in moved] and old != new
        file.old_name, file.new_name = (
            (None if "new file mode" in fields else old),
            (None if "deleted file mode" in fields else new),
        )
        ids = re.match(rb"([0-9a-f]+)\.\.([0-9a-f]+)(?: (\d+))?", fields.get("index", b""))
        if ids:
            file.old_id = ids[1].decode() if ids[1].strip(b"0") else ""
            file.new_id = ids[2].decode() if ids[2].strip(b"0") else ""
        same = ids[3] if ids else None
        file.old_mode = self.mode(fields.get("old mode") or fields.get("deleted file mode") or same)
        file.new_mode = self.mode(fields.get("new mode") or fields.get("new file mode") or same)

    def mode(self, written: bytes | None) -> int | None:
        if written is None:
            return None
        mode = int(written, 8)
        if mode == _SUBMODULE:
            raise _Malformed(self.number - 1, unread.SUBMODULE)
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
        """Whether this line is a signature or the next file's header, and not a removed one."""
        if self.peek() in SIGNATURES:
            return not self.peek(1).startswith((CONTEXT, ADDED, REMOVED, b"@@"))
        return self.at_names() and self.peek(2).startswith(b"@@")

    def hunk(self, old_start: int, old_count: int, new_start: int, new_count: int) -> Hunk:
        number = self.number
        heading = _HUNK.sub(b"", self.peek(), count=1).strip()
        self.at += 1
        body, old_missing, new_missing = self.hunk_body(old_count, new_count)
        if min(old_missing, new_missing) < 0 or self.hunk_goes_on():
            raise _Malformed(number, "a hunk has more lines than its header counts")
        # Editors trim the blank context at the end of a file's last hunk.
        is_short = old_missing > 0
        may_be_short = old_missing <= _USUAL_CONTEXT and not self.peek().startswith(b"@@")
        if old_missing != new_missing or (is_short and not may_be_short):
            raise _Malformed(number, "a hunk lacks lines that its header counts")
        hunk = Hunk(
            old_start=max(old_start - bool(old_count), 0),
            new_start=max(new_start - bool(new_count), 0),
            lines=_hunk_lines(body, old_count - old_missing, new_count - new_missing, number),
            number=number,
            is_short=is_short,
            heading=heading,
        )
        self.check_end(hunk, old_missing)
        return hunk

    def hunk_body(self, old_count: int, new_count: int) -> tuple[list[bytes], int, int]:
        """Read a hunk's lines. The numbers are how many each side still lacks."""
        body = []
        while old_count > 0 or new_count > 0 or self.peek().startswith(b"\\"):
            line = self.peek()
            if line in (b"\n", b"\r\n"):  # it lost its space
                line = CONTEXT + line
            if not line.startswith((CONTEXT, ADDED, REMOVED, b"\\")):
                break
            if old_count == new_count and self.at_trailer():
                break
            if line.startswith(b"\\") and not line.startswith(b"\\ "):
                self.damage(
                    self.number,
                    "this line is neither part of a hunk nor `\\ No newline at end of file`",
                )
            if line.startswith((CONTEXT, REMOVED)):
                old_count -= 1
            if line.startswith((CONTEXT, ADDED)):
                new_count -= 1
            body.append(line)
            self.at += 1
        return body, old_count, new_count

    def hunk_goes_on(self) -> bool:
        if self.peek(self.run_of((CONTEXT, b"\n"))).startswith(ADDED):
            return True
        has_text = bool(self.peek().strip(b" -\n"))
        return has_text and self.peek().startswith((CONTEXT, REMOVED)) and not self.at_trailer()

    def check_end(self, hunk: Hunk, missing: int) -> None:
        """Record the signs that a hunk which could be read has lost its end."""
        lead, trail = hunk.context()
        if (hunk.is_short or hunk.lines[-1][0] == ADDED) and not _AFTER_HUNK.match(self.peek()):
            cause = "this may be the wrapped end of the line above; put an empty line before prose"
            self.damage(self.number, cause)
        elif missing and trail + missing > max(
            lead,
            _USUAL_CONTEXT,
        ):  # more than context is missing
            self.damage(hunk.number, "a hunk lacks lines that its header counts")


def _hunk_lines(
    body: list[bytes],
    old_count: int,
    new_count: int,
    number: int,
) -> tuple[tuple[bytes, bytes], ...]:
    # Latin-1 carries any byte through, and a list of lines keeps unidiff from splitting at a bare
    # CR.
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
