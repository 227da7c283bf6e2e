"""One message of a patch file, and what its head says.

Heads are read here and not by Python's `email` package, whose import takes longer than reading a
series of thirty patches. The rules are that package's.
"""

import re
from typing import NamedTuple

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import unread

# The line with which git starts a mail. The date is git's own constant.
SEPARATOR = b"From 0000000000000000000000000000000000000000 Mon Sep 17 00:00:00 2001\n"

FILE_HEADER = re.compile(rb"^(?:\+\+\+ |diff --git ).*\n", re.MULTILINE)

# A separator with a field after it. Prose may start a line with "From" too.
_MAIL_START = re.compile(rb"^(?=From \S+ +\w{3} \w{3} +\d+ [\d:]+ .*\n[\w-]+: )", re.MULTILINE)
# A field, with the indented lines that continue it. The lines of a head that are no fields, such
# as its separator, match with no name.
_HEAD_ENTRY = re.compile(
    rb"(?:From |[ \t]|(?P<name>[!-9;-~]*):[ \t]*)"
    rb"(?P<value>[^\r\n]*(?:(?:\r\n?|\n)[ \t][^\r\n]*)*)"
    rb"(?:\r\n?|\n|\Z)"
)


class Message(NamedTuple):
    """One message, as plain text with no transport encoding and no parts."""

    text: bytes
    file_name: str
    first_line: int  # in the file, counted from 1
    is_decoded: bool = False  # then its lines are not the file's
    notes: tuple[str, ...] = ()  # on what decoding left out
    damage: tuple[str, ...] = ()  # the same, where what it left out is meant as a change

    def place(self, line: int) -> str:
        """Name a line of this message, counted from 1, for a user."""
        if self.is_decoded:
            return f"{self.file_name}:{self.first_line}: line {line} of the decoded mail"
        return f"{self.file_name}:{self.first_line + line - 1}"


def head_fields(text: bytes) -> list[tuple[str, bytes]]:
    """List the fields at the top of a message: each name in lower case, with its raw value."""
    fields = []
    offset = 0
    while entry := _HEAD_ENTRY.match(text, offset):
        if entry["name"]:
            fields.append((entry["name"].decode().lower(), entry["value"]))
        offset = entry.end()
    return fields


def head(text: bytes) -> dict[str, bytes]:
    """Map the name of each field, in lower case, to its last value."""
    return dict(head_fields(text))


def is_mail(text: bytes) -> bool:
    """Tell whether a message has a mail's head, with an author and a subject."""
    fields = head(text)
    return "from" in fields and "subject" in fields


def is_cover_letter(text: bytes) -> bool:
    """Tell whether a mail introduces a series, as `[PATCH 0/3]` does."""
    written_subject = head(text).get("subject", b"")
    return bool(re.match(rb"\[[^\]]*\b0+/\d+\]", written_subject))


def subject(text: bytes) -> bytes:
    """Return a mail's subject without `[PATCH 1/2]`, and still encoded as a header.

    A message that is no mail has an empty subject.
    """
    if not is_mail(text):
        return b""
    return re.sub(rb"^\[[^\]]*PATCH[^\]]*\]\s*", b"", head(text)["subject"])


def author(text: bytes) -> bytes:
    """Return a mail's author, still encoded as a header. A message that is no mail has none."""
    if not is_mail(text):
        return b""
    return head(text)["from"]


def decoded(value: bytes) -> str:
    """Return a field's value on one line, with words such as `=?UTF-8?q?...?=` decoded."""
    import email.policy  # slow to import

    return str(email.policy.default.header_fetch_parse("Subject", value.decode(errors="replace")))


def has_diff(text: bytes) -> bool:
    """Tell whether a text holds a diff, be it a damaged one."""
    return unread.first_diff_line(plain_text.lines(text)) is not None


def as_written(text: bytes) -> bytes:
    """Undo what an editor adds to a patch: a byte-order mark, and CRLF line endings.

    A patch for a CRLF file has CRs in its hunks, which must stay. No tool writes one after a file's
    header, so a CR there shows that all lines were converted.
    """
    text = text.removeprefix(plain_text.BOM)
    header = FILE_HEADER.search(text)
    if not header or header[0].endswith(b"\r\n"):
        return plain_text.with_lf(text)
    return text


def split_at_separators(mailbox: bytes) -> list[bytes]:
    """Cut a text before each line that starts a mail."""
    return list(filter(None, _MAIL_START.split(mailbox)))
