"""Judging the lines of a patch file that lie outside every diff.

Other tools skip whatever they cannot read, and so apply half of a patch that a mailer has wrapped
or an editor has cut. Here, no line that looks like a part of a change passes as prose.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from tfpatch.ground.text import plain_text

NO_DATA = "it names a binary change without its data; use `git diff --binary`"
SUBMODULE = "it changes a submodule, which tfpatch cannot do"
# The line above a mail's signature. Editors trim its space.
SIGNATURES = (b"-- \n", b"--\n")

_CUT_HEADER = "a file's header is damaged, or has no hunk after it"
_OTHER_FORMAT = "this part is not a unified diff; make it again with `diff -u`"


class Unread(NamedTuple):
    """A part of a patch file that is not applied."""

    place: str  # such as "fix.patch:12"
    cause: str
    is_damage: bool  # the patch cannot be trusted; otherwise the user only needs to know

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


class Suspect(NamedTuple):
    """A line between diffs that is not prose."""

    offset: int  # among the lines that were scanned
    cause: str
    is_damage: bool


class _Sign(NamedTuple):
    """A sign of damage: text that only a diff would have."""

    # What its first line may start with. Compiling every pattern takes longer than reading a whole
    # series, so a pattern is tried only on such lines.
    openings: tuple[bytes, ...]
    pattern: bytes  # matched at the start of a line; it may go on into the next two
    cause: str


# The first sign that matches gives the cause.
_SIGNS = (
    _Sign(
        openings=(b"@@",),
        pattern=rb"@@ -\d+(,\d+)? \+\d+(,\d+)? @@",
        cause="a hunk is cut off from its file's header by other text",
    ),
    _Sign(
        openings=(b"@@",),
        pattern=rb"@@(?![A-Za-z_])",  # old docstrings name a symbol as `@@roll`
        cause="a hunk's header is not like `@@ -12,6 +12,7 @@`",
    ),
    _Sign(
        openings=(b"diff --c",),
        pattern=rb"diff --(cc|combined) ",
        cause="a merge's combined diff cannot be applied",
    ),
    _Sign(
        # Patch files that were joined leave a byte-order mark in the middle.
        openings=(b"+++", b"--- ", plain_text.BOM),
        pattern=rb"(\xef\xbb\xbf)?(\+\+\+[ \t]+[^\s+]|--- (\S*/\S+\r?$|[^\t\n]+\t))",
        cause=_CUT_HEADER,
    ),
    # git's header lines that have lost their `diff --git`. They do no harm if a plain diff follows
    # and says all that they do. It cannot say that a mode changes, or that a new file is special.
    _Sign(
        openings=(b"old mode ", b"new mode ", b"new file mode ", b"deleted file mode "),
        pattern=rb"(old|new|new file|deleted file) mode \d{6}\r?$(?!(\nindex .*)?\n--- )",
        cause=_CUT_HEADER,
    ),
    _Sign(
        openings=(b"old mode ", b"new mode ", b"new file mode "),
        pattern=rb"(old|new) mode \d{6}\r?$|new file mode (?!100644)\d{6}\r?$",
        cause=_CUT_HEADER,
    ),
    _Sign(
        openings=(b"index ",),
        pattern=rb"index [0-9a-f]{4,}\.\.[0-9a-f]{4,}.*$(?!\n--- )",
        cause=_CUT_HEADER,
    ),
    _Sign(
        openings=(b"rename from ", b"copy from "),
        pattern=rb"(rename|copy) from .*\n(rename|copy) to ",
        cause=_CUT_HEADER,
    ),
    _Sign(
        openings=(b"GIT binary patch", b"literal ", b"delta "),
        pattern=rb"GIT binary patch\r?$|(literal|delta) \d+\r?$",
        cause=_CUT_HEADER,
    ),
    _Sign(
        openings=(b"\\",),
        pattern=rb"\\ No newline",
        cause="this marker belongs to no hunk",
    ),
    # Changes that git, diff or Subversion only mention.
    _Sign(
        openings=(b"Binary files ", b"Files "),
        pattern=rb"(Binary files|Files) .* and .* differ\r?$",
        cause=NO_DATA,
    ),
    _Sign(
        openings=(b"Cannot display",),
        pattern=rb"Cannot display: file marked as a binary",
        cause=NO_DATA,
    ),
    _Sign(
        openings=(b"File ", b"Symbolic links "),
        pattern=rb"File .* is an? .* while file |Symbolic links .* differ\r?$",
        cause="it names a change without its data",
    ),
    _Sign(
        openings=(b"Submodule ",),
        pattern=rb"Submodule \S+ ([0-9a-f]+\.\.|contains )",
        cause=SUBMODULE,
    ),
    _Sign(
        openings=(b"* Unmerged",),
        pattern=rb"\* Unmerged path ",
        cause="it names a file with an unresolved conflict",
    ),
    # Other formats: a context diff, the patches of coding assistants, and diff's default output.
    _Sign(
        openings=(b"*** ",),
        pattern=rb"\*\*\* .*\n--- .*\n\*{15}|\*\*\* \d+(,\d+)? \*{4}",
        cause=_OTHER_FORMAT,
    ),
    _Sign(
        openings=(b"*** ",),
        pattern=rb"\*\*\* (Update|Add|Delete) File: ",
        cause=_OTHER_FORMAT,
    ),
    _Sign(
        openings=tuple(b"%d" % digit for digit in range(10)),
        pattern=rb"\d+(,\d+)?[acd]\d+(,\d+)?\r?\n[<>]",
        cause=_OTHER_FORMAT,
    ),
    _Sign(
        openings=(b"C", b"c", b"begin "),
        pattern=(
            rb"(?i:Content-Transfer-Encoding: *(base64|quoted-printable))\s*$"
            rb"|begin [0-7]{3} \S+\r?$"  # uuencode
        ),
        cause="this part is encoded, and lies in no mail; give each mail a file of its own",
    ),
    _Sign(
        openings=(b"<<<", b">>>"),
        pattern=rb"(<{7}|>{7}) ",
        cause="this is a conflict marker",
    ),
    _Sign(
        # A header after blanks, quote marks, no-break spaces, colour codes or HTML tags.
        openings=(b" ", b"\t", b">", b"\xc2\xa0", b"\x1b", b"<"),
        pattern=rb"([ \t>]|\xc2\xa0|\x1b\[[\d;]*m|<\w[^<>\n]*>)+(@@ -\d|diff --git \S+ \S)",
        cause="this diff is indented, quoted or coloured",
    ),
)
_LINES_IN_A_SIGN = 3
_ANY_OPENING = tuple(chain.from_iterable(sign.openings for sign in _SIGNS))

# The patterns below are compiled on first use, for the same reason.
_ONLY_IN = rb"Only in (?P<folder>.*): (?P<name>.*?)\r?$"
_NEVER_SOURCE = rb"\.git|__pycache__|bazel-.*|.*(\.orig|\.rej|\.pyc|\.swp|~)"
_NOT_COMPARED = (b"Common subdirectories: ", b"Property changes on: ")
# diff and quilt write these above a file's header.
_ANNOUNCEMENT_OPENINGS = (b"diff -", b"Index: ")
_ANNOUNCEMENT = rb"(?P<opening>diff -|Index: )(?:\S+ .*)?\S*[/.]\w+\r?$"
_NEXT_COMMIT = rb"commit [0-9a-f]{7,}|From:? |Subject: |# HG changeset"


def first_diff_line(lines: Sequence[bytes]) -> int | None:
    """Find the index of the first line that only a diff would have."""
    for index, line in enumerate(lines):
        if line.startswith(b"diff --git ") or _cause_of_damage(line):
            return index
    return None


def scan(lines: Sequence[bytes], *, follows_a_diff: bool, next_line: bytes) -> Iterator[Suspect]:
    """Find what is not prose in the lines above, between or below the diffs of a message.

    `next_line` is the first line of the next file's diff, or empty if there is none.
    """
    with_next_line = [*lines, next_line]
    for index, line in enumerate(lines):
        text = b"".join(with_next_line[index : index + _LINES_IN_A_SIGN])
        cause = _cause_of_damage(text)
        if not cause and _announces_nothing(lines, index, diff_follows=bool(next_line)):
            cause = "this line announces a file's diff, and none follows"
        if cause:
            yield Suspect(index, cause, is_damage=True)
            continue
        note = _note_on_uncompared_file(line)
        if note:
            yield Suspect(index, note, is_damage=False)

    if follows_a_diff:
        stray = _stray_line_below_a_diff(lines)
    else:
        stray = _stray_line_at_the_top(lines)
    if stray is not None:
        cause = "this line looks added or removed, and belongs to no hunk"
        yield Suspect(stray, cause, is_damage=True)


def _cause_of_damage(text: bytes) -> str | None:
    """Say what is wrong, if the text starts with a sign of damage."""
    if not text.startswith(_ANY_OPENING):  # as most prose does not
        return None
    for sign in _SIGNS:
        if text.startswith(sign.openings) and re.match(sign.pattern, text, re.MULTILINE):
            return sign.cause
    return None


def _announces_nothing(lines: Sequence[bytes], index: int, *, diff_follows: bool) -> bool:
    """Tell whether a line announces a diff, and the next such line or the end comes first."""
    if not lines[index].startswith(_ANNOUNCEMENT_OPENINGS):
        return False
    announcement = re.match(_ANNOUNCEMENT, lines[index])
    if not announcement:
        return False
    for later in range(index + 1, len(lines)):
        if lines[later].startswith(announcement["opening"]):
            return True
        if _cause_of_damage(lines[later]):
            return False  # that line is reported, and says it better
    return not diff_follows


def _note_on_uncompared_file(line: bytes) -> str | None:
    """Explain a line by which diff or Subversion mentions a file that it did not compare."""
    if line.startswith(_NOT_COMPARED):
        return f"the patch holds no change for this line: {plain_text.decode(line).strip()}"
    if not line.startswith(b"Only in "):
        return None
    only_in = re.match(_ONLY_IN, line)
    if not only_in or re.fullmatch(_NEVER_SOURCE, only_in["name"]):
        return None
    path = plain_text.decode(only_in["folder"].rstrip(b"/") + b"/" + only_in["name"])
    return f"{path} is only named, so it is not added or deleted; use `diff -N`"


def _stray_line_at_the_top(lines: Sequence[bytes]) -> int | None:
    """Find an added line, above the first diff, of a hunk whose top was cut off.

    A description may hold lists of any kind. The rest of such a hunk holds nothing else.
    """
    if not all(line.startswith((b" ", b"+", b"-", b"\n")) for line in lines):
        return None
    for index, line in enumerate(lines):
        if line.startswith(b"+"):
            return index
    return None


def _stray_line_below_a_diff(lines: Sequence[bytes]) -> int | None:
    """Find an added or removed line, below a file's diff, that has lost its hunk.

    The search ends at a signature or at the next commit, where any text may follow.
    """
    after_prose = False
    for index, line in enumerate(lines):
        if line in SIGNATURES:
            # No signature starts with a plus. Then the dashes were a removed line.
            if index + 1 < len(lines) and lines[index + 1].startswith(b"+"):
                return index + 1
            return None
        if re.match(_NEXT_COMMIT, line):
            return None
        if line.startswith(b"+") or _looks_removed(line, after_prose=after_prose):
            return index
        if not line.startswith((b" ", b"\n")):
            after_prose = True
    return None


def _looks_removed(line: bytes, *, after_prose: bool) -> bool:
    """Tell whether a line starts with a minus, and is neither a ruler nor an item of a list."""
    if not line.startswith(b"-"):
        return False
    is_ruler = not line.strip(b"- \r\n") or line.startswith(b"--- ")
    is_item = after_prose and re.match(rb"- \S", line)
    return not is_ruler and not is_item
