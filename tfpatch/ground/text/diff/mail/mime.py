"""Decoding mails that have a transport encoding or several parts.

Every part of such a mail is either read or named in a note, so no change is dropped in silence.
"""

import email.errors
import email.message
import email.parser
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.mail.message import (
    SEPARATOR,
    Message,
    as_written,
    has_diff,
    head,
    is_mail,
    split_at_separators,
)

_PATCH_NAME = re.compile(r"\.(patch|diff)(\.(gz|bz2|xz|zst|zip|txt))?$", re.IGNORECASE)
_MIME_FIELDS = ("mime-version", "content-type", "content-transfer-encoding")
_ENCODINGS = (b"base64", b"quoted-printable")
# The parser reads on after any defect. These are the ones by which contents are lost.
_LOSSES = (
    email.errors.CloseBoundaryNotFoundDefect,
    email.errors.InvalidBase64CharactersDefect,
    email.errors.InvalidBase64LengthDefect,
    email.errors.InvalidBase64PaddingDefect,
    email.errors.NoBoundaryInMultipartDefect,
    email.errors.StartBoundaryNotFoundDefect,
)
_MOST_LEVELS = 20  # of mails within mails


class _Part(NamedTuple):
    """A part of a mail that has contents of its own."""

    entity: email.message.Message
    content: bytes  # decoded


@dataclass
class _SortedParts:
    """The parts of one mail, sorted by what becomes of them."""

    body: list[bytes] = field(default_factory=list)  # its own text, and the attached diffs
    attached_mails: list[bytes] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)


def rejoin_attached_mails(pieces: list[bytes]) -> list[bytes]:
    """Mend the split of a mailbox, so that a mail which is attached to another stays within it.

    An attached mail has a separator too. So a mail with parts runs on to its closing boundary.
    """
    mails = []
    remaining = iter(pieces)
    for piece in remaining:
        joined = [piece]
        boundary = _parse_head(piece).get_boundary()
        closing_line = _original_bytes(f"--{boundary}--")
        if boundary and closing_line not in piece:
            for following in remaining:
                joined.append(following)
                if closing_line in following:
                    break
        mails.append(b"".join(joined))
    return mails


def decode(message: Message, level: int = 0) -> Iterator[Message]:
    """Yield a mail as its text with its attached diffs after it, and then each attached mail.

    Raises ValueError if some of it is lost.
    """
    if level > _MOST_LEVELS:
        raise ValueError("its mails are nested too deeply")
    mail_head = _parse_head(message.text)
    if mail_head.get_param("format") == "flowed":
        note = "the mail is format=flowed, so its spaces may have been changed"
        message = message._replace(notes=(note,))
    if not _is_encoded(message.text) and mail_head.get_content_maintype() != "multipart":
        yield message
        return

    mail = email.parser.BytesParser().parsebytes(message.text)
    parts = list(_parts(mail))
    damage = []
    if any(map(_has_diff_outside_parts, mail.walk())):
        damage.append("a diff lies outside the mail's parts; give it a file of its own")
    sorted_parts = _sort_parts(parts)

    yield message._replace(
        text=_plain_head(mail_head, _charset(parts)) + b"".join(sorted_parts.body),
        is_decoded=True,
        notes=(*message.notes, *sorted_parts.notes),
        damage=(*damage, *sorted_parts.damage),
    )
    for text in sorted_parts.attached_mails:
        attached = message._replace(text=text, is_decoded=True, notes=())
        yield from decode(attached, level=level + 1)


def _parse_head(text: bytes) -> email.message.Message:
    first_paragraph = re.split(rb"\n\r?\n", text, maxsplit=1)[0]
    return email.parser.BytesHeaderParser().parsebytes(first_paragraph + b"\n")


def _original_bytes(parsed: str) -> bytes:
    """Turn text from the mail parser back into the bytes that it was given."""
    return parsed.encode(errors="surrogateescape")


def _is_encoded(text: bytes) -> bool:
    encoding = head(text).get("content-transfer-encoding", b"")
    return encoding.strip().lower() in _ENCODINGS


def _parts(entity: email.message.Message) -> Iterator[_Part]:
    """Yield each part that has contents. Raises ValueError if some contents are lost."""
    # Decoding finds more defects, so it comes first.
    content = entity.get_payload(decode=True)
    for defect in entity.defects:
        if isinstance(defect, _LOSSES):
            raise ValueError(f"it is cut short or damaged ({type(defect).__name__})")
    if isinstance(content, bytes):
        yield _Part(entity, as_written(content))
        return

    children = [child for child in entity.get_payload() if isinstance(child, email.message.Message)]
    if entity.get_content_maintype() == "message":
        yield _Part(entity, as_written(children[0].as_bytes()))
        return

    # Alternatives are one text several times, the plainest first. A later one may hold attachments.
    has_alternatives = entity.get_content_subtype() == "alternative"
    for index, child in enumerate(children):
        is_repetition = has_alternatives and index > 0
        for part in _parts(child):
            if not is_repetition or part.entity.get_filename():
                yield part


def _has_diff_outside_parts(entity: email.message.Message) -> bool:
    """Tell whether a diff lies before the first part or after the last, where mailers hide it."""
    outside = f"{entity.preamble or ''}\n{entity.epilogue or ''}"
    return has_diff(_original_bytes(outside))


def _sort_parts(parts: list[_Part]) -> _SortedParts:
    """Decide what becomes of each part. Its contents count for more than its label."""
    sorted_parts = _SortedParts()
    for index, (entity, content) in enumerate(parts):
        name = entity.get_filename() or entity.get_content_type()
        is_attached = entity.get_filename() or entity.is_multipart()
        is_own_text = index == 0 and entity.get_content_type() == "text/plain"
        if is_attached and is_mail(content):
            sorted_parts.attached_mails += rejoin_attached_mails(split_at_separators(content))
        elif is_own_text or has_diff(content):
            sorted_parts.body.append(content.removesuffix(b"\n") + b"\n")
        elif _is_labelled_a_patch(entity):
            cause = f"the attachment {name} is no plain unified diff; save it as one"
            sorted_parts.damage.append(cause)
        elif not entity.get_content_subtype().endswith("-signature"):
            sorted_parts.notes.append(f"the attachment {name} holds no diff")
    return sorted_parts


def _is_labelled_a_patch(entity: email.message.Message) -> bool:
    if entity.get_content_subtype() in ("x-patch", "x-diff"):
        return True
    return bool(_PATCH_NAME.search(entity.get_filename() or ""))


def _charset(parts: list[_Part]) -> str:
    """Return the character set of the mail's own text, which is its first part."""
    if not parts:
        return "UTF-8"
    return parts[0].entity.get_content_charset() or "UTF-8"


def _plain_head(mail_head: email.message.Message, charset: str) -> bytes:
    """Write a mail's head again, for a body that is now plain text."""
    lines = []
    for name, value in mail_head.raw_items():
        if name.lower() not in _MIME_FIELDS:
            lines.append(f"{name}: {value}")
    lines += [
        "MIME-Version: 1.0",
        f"Content-Type: text/plain; charset={charset}",
        "Content-Transfer-Encoding: 8bit",
    ]
    fields = plain_text.with_lf(_original_bytes("\n".join(lines)))
    return SEPARATOR + fields + b"\n\n"
