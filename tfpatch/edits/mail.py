"""Patch files as a run of messages: mails from `git format-patch`, or one text with prose at its top."""

import base64
import quopri
import re

from tfpatch.edits import text

SEPARATOR = b"From 0000000000000000000000000000000000000000 Mon Sep 17 00:00:00 2001\n"
_NOBODY = b"tfpatch <tfpatch@localhost>"

_START = re.compile(rb"^(?=From \S+ +\w{3} \w{3} +\d+ [\d:]+ .*\n[\w-]+: )", re.MULTILINE)
_HEADER = re.compile(rb"^([\w-]+):[ \t]*(.*(?:\n[ \t].*)*)\n", re.MULTILINE)
_DIFFSTAT = re.compile(rb"^---\n(?: .*\|.*\n)*+ \d+ files? changed.*\n", re.MULTILINE)
_TRANSPORT = re.compile(rb"^Content-Transfer-Encoding: *(base64|quoted-printable) *\n", re.MULTILINE | re.IGNORECASE)


def as_written(data: bytes) -> bytes:
    """Undo what an editor adds. Where the headers end in CRLF, all lines were converted."""
    data = data.removeprefix(text.BOM)
    header = re.search(rb"^(?:\+\+\+ |diff --git ).*\n", data, re.MULTILINE)
    return text.with_lf(data) if header and header[0].endswith(b"\r\n") else data


def split(data: bytes) -> list[bytes]:
    return [message for message in _START.split(data) if message]


def is_mail(message: bytes) -> bool:
    head = message.partition(b"\n\n")[0]
    return all(re.search(rb"^%s: " % name, head, re.MULTILINE) for name in (b"From", b"Subject"))


def decoded(message: bytes) -> bytes:
    """Raises ValueError where the encoding is broken."""
    head, gap, body = message.partition(b"\n\n")
    if encoding := _TRANSPORT.search(head + b"\n") if is_mail(message) else None:
        body = base64.b64decode(body) if encoding[1].lower() == b"base64" else quopri.decodestring(body)
        return _TRANSPORT.sub(b"", head + b"\n") + b"\n" + body
    return head + gap + body


def message_end(message: bytes) -> int:
    """Where a mail's own text ends, if its diffstat tells: the text may quote a diff."""
    return max((stat.end() for stat in _DIFFSTAT.finditer(message)), default=0) if is_mail(message) else 0


def without_diffstat(prose: bytes) -> bytes:
    """For a message whose diff has changed."""
    return re.sub(rb"^---\n(?: .*\n)+\n\Z", b"---\n", prose, flags=re.MULTILINE)


def subject(prose: bytes) -> bytes:
    """Without `[PATCH 1/2]`, and still encoded as a header."""
    if not is_mail(prose):
        return b""
    found = dict(_HEADER.findall(prose.partition(b"\n\n")[0] + b"\n")).get(b"Subject", b"")
    return re.sub(rb"^\[[^\]]*PATCH[^\]]*\]\s*", b"", found)


def stable_header(prose: bytes, title: str) -> bytes:
    """A mail's head and message, with no commit id, counter or diffstat. `title` serves where it has no subject."""
    if not is_mail(prose):
        body = re.sub(rb"^(?:Index: |={20}|Only in |diff |---).*\n", b"", prose, flags=re.MULTILINE).strip()
        head = b"From: %s\nSubject: [PATCH] %s\n" % (_NOBODY, title.encode())
    else:
        original, _, body = prose.partition(b"\n\n")
        stat = [*_DIFFSTAT.finditer(body)] or [*re.finditer(rb"^---\n", body, re.MULTILINE)]
        body = body[: stat[-1].start() if stat else None].strip(b"\n")
        kept = (b"From", b"Date", b"Subject", b"MIME-Version", b"Content-Type", b"Content-Transfer-Encoding")
        fields = dict(_HEADER.findall(original + b"\n")) | {b"Subject": b"[PATCH] " + subject(prose)}
        head = b"".join(b"%s: %s\n" % (name, fields[name]) for name in kept if name in fields)
    return SEPARATOR + head + b"\n" + body + b"\n" * bool(body) + b"---\n"
