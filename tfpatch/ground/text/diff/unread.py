"""The lines of a patch file outside any diff. None that looks like a change passes as prose."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from tfpatch.ground.text import plain_text

NO_DATA = "it names a binary change without its data; use `git diff --binary`"
SUBMODULE = "it changes a submodule, which tfpatch cannot do"
SIGNATURES = (b"-- \n", b"--\n")


@dataclass(frozen=True)
class Unread:
    """A part of a patch file that is not applied."""

    place: str  # such as "fix.patch:12"
    cause: str
    is_damage: bool  # the patch cannot be trusted; otherwise the user only needs to know

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


class Gap(Enum):
    """Where some text lies among the diffs of one message."""

    BEFORE_FIRST = auto()
    AFTER_FILE = auto()


_CUT_HEADER = "a file's header is damaged, or has no hunk after it"
_OTHER_FORMAT = "this part is not a unified diff; make it again with `diff -u`"

# Each pattern is matched at the start of a line, and may go on into the next.
_DAMAGE = [
    (rb"@@ -\d+(,\d+)? \+\d+(,\d+)? @@", "a hunk is cut off from its file's header by other text"),
    (rb"@@(?![A-Za-z_])", "a hunk's header is not like `@@ -12,6 +12,7 @@`"),
    (rb"diff --(cc|combined) ", "a merge's combined diff cannot be applied"),
    (rb"(\xef\xbb\xbf)?(\+\+\+[ \t]+[^\s+]|--- (\S*/\S+\r?$|[^\t\n]+\t))", _CUT_HEADER),
    (rb"(old|new|new file|deleted file) mode \d{6}\r?$(?!(\nindex .*)?\n--- )", _CUT_HEADER),
    (rb"(old|new) mode \d{6}\r?$|new file mode (?!100644)\d{6}\r?$", _CUT_HEADER),
    (rb"index [0-9a-f]{4,}\.\.[0-9a-f]{4,}.*$(?!\n--- )", _CUT_HEADER),
    (
        rb"(rename|copy) from .*\n(rename|copy) to |GIT binary patch\r?$|(literal|delta) \d+\r?$",
        _CUT_HEADER,
    ),
    (rb"\\ No newline", "this marker belongs to no hunk"),
    (
        rb"(Binary files|Files) .* and .* differ\r?$|Cannot display: file marked as a binary",
        NO_DATA,
    ),
    (
        rb"File .* is an? .* while file |Symbolic links .* differ\r?$",
        "it names a change without its data",
    ),
    (rb"Submodule \S+ ([0-9a-f]+\.\.|contains )", SUBMODULE),
    (rb"\* Unmerged path ", "it names a file with an unresolved conflict"),
    (rb"\*\*\* .*\n--- .*\n\*{15}|\*\*\* \d+(,\d+)? \*{4}", _OTHER_FORMAT),
    (rb"\d+(,\d+)?[acd]\d+(,\d+)?\r?\n[<>]|\*\*\* (Update|Add|Delete) File: ", _OTHER_FORMAT),
    (
        rb"(?i:Content-Transfer-Encoding: *(base64|quoted-printable))\s*$|begin [0-7]{3} \S+\r?$",
        "this part is encoded, and lies in no mail; give each mail a file of its own",
    ),
    (rb"(<{7}|>{7}) ", "this is a conflict marker"),
    (
        rb"([ \t>]|\xc2\xa0|\x1b\[[\d;]*m|<\w[^<>\n]*>)+(@@ -\d|diff --git \S+ \S)",
        "this diff is indented, quoted or coloured",
    ),
]
_ONLY_NAMED = re.compile(rb"Only in (.*): (.*?)\r?$")
_NOT_COMPARED = re.compile(rb"Common subdirectories: |Property changes on: ")
_NEVER_SOURCE = re.compile(rb"\.git|__pycache__|bazel-.*|.*(\.orig|\.rej|\.pyc|\.swp|~)")

# Tools write these above a file's header.
_ANNOUNCEMENT = re.compile(rb"(diff -|Index: )(?:\S+ .*)?\S*[/.]\w+\r?$")
_NEXT_COMMIT = re.compile(rb"commit [0-9a-f]{7,}|From:? |Subject: |# HG changeset")


def looks_like_diff(lines: Sequence[bytes]) -> int | None:
    """The index of the first line that only a diff would have."""
    for at, line in enumerate(lines):
        if line.startswith(b"diff --git ") or _damage(line):
            return at
    return None


def scan(lines: Sequence[bytes], gap: Gap, following: bytes) -> Iterator[tuple[int, str, bool]]:
    """Find what is not prose in text between diffs: its index, the cause, and whether it is damage.

    `following` is the first line of the next file's diff, if there is one.
    """
    lines = [*lines, following]
    hunk_line = _stray_hunk_line(lines[:-1], gap)
    for at, line in enumerate(lines[:-1]):
        if cause := _damage(b"".join(lines[at : at + 3])):
            yield at, cause, True
        elif _is_empty_announcement(lines, at):
            yield at, "this line announces a file's diff, and none follows", True
        elif named := _ONLY_NAMED.match(line):
            if not _NEVER_SOURCE.fullmatch(named[2]):
                path = plain_text.decode(named[1].rstrip(b"/") + b"/" + named[2])
                yield (
                    at,
                    f"{path} is only named, so it is not added or deleted; use `diff -N`",
                    False,
                )
        elif _NOT_COMPARED.match(line):
            yield (
                at,
                f"the patch holds no change for this line: {plain_text.decode(line).strip()}",
                False,
            )
    if hunk_line is not None:
        yield hunk_line, "this line looks added or removed, and belongs to no hunk", True


def _damage(lines: bytes) -> str | None:
    for pattern, cause in _DAMAGE:
        if re.match(pattern, lines, re.MULTILINE):
            return cause
    return None


def _is_empty_announcement(lines: Sequence[bytes], at: int) -> bool:
    """Whether the next announcement, or the end, comes before any diff.

    The last line opens a diff, or is empty.
    """
    announcement = _ANNOUNCEMENT.match(lines[at])
    if not announcement:
        return False
    for later in range(at + 1, len(lines) - 1):
        if lines[later].startswith(announcement[1]):
            return True
        if _damage(lines[later]):  # that line says it better
            return False
    return not lines[-1]


def _stray_hunk_line(lines: Sequence[bytes], gap: Gap) -> int | None:
    """The index of an added or removed line that has lost its hunk."""
    if gap is Gap.BEFORE_FIRST:
        # A description may hold lists of any kind. The end of a hunk whose top was cut off holds
        # nothing else.
        if not all(line.startswith((b" ", b"+", b"-", b"\n")) for line in lines):
            return None
        return next((at for at, line in enumerate(lines) if line.startswith(b"+")), None)

    after_prose = False
    for at, line in enumerate(lines):
        if line in SIGNATURES and b"".join(lines[at + 1 : at + 2]).startswith(b"+"):
            return at + 1  # no signature opens so; the dashes were a removed line
        if line in SIGNATURES or _NEXT_COMMIT.match(line):
            return None
        is_ruler = not line.strip(b"- \r\n") or line.startswith(b"--- ")
        is_bullet = after_prose and re.match(rb"- \S", line)
        if line.startswith(b"+") or (line.startswith(b"-") and not is_ruler and not is_bullet):
            return at
        if not line.startswith((b" ", b"\n")):
            after_prose = True
    return None
