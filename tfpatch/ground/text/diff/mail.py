"""Patch files as a run of messages: mails, or one text with prose at its top."""

import email.errors
import email.message
import email.parser
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import unread

SEPARATOR = b"From 0000000000000000000000000000000000000000 Mon Sep 17 00:00:00 2001\n"
_NOBODY = b"tfpatch <tfpatch@localhost>"

_START = re.compile(rb"^(?=From \S+ +\w{3} \w{3} +\d+ [\d:]+ .*\n[\w-]+: )", re.MULTILINE)
_DIFFSTAT = re.compile(rb"^---\n(?: .*\|.*\n)*+ (\d+) files? changed.*\n", re.MULTILINE)
_FILE_HEADER = re.compile(rb"^(?:\+\+\+ |diff --git ).*\n", re.MULTILINE)
_PATCH_NAME = re.compile(r"\.(patch|diff)(\.(gz|bz2|xz|zst|zip|txt))?$", re.IGNORECASE)
_MIME_FIELDS = ("mime-version", "content-type", "content-transfer-encoding")
_EXPORTED_FIELDS = (
    "From",
    "Date",
    "Subject",
    "MIME-Version",
    "Content-Type",
    "Content-Transfer-Encoding",
)
_LOSSES = (
    email.errors.CloseBoundaryNotFoundDefect,
    email.errors.InvalidBase64CharactersDefect,
    email.errors.InvalidBase64LengthDefect,
    email.errors.InvalidBase64PaddingDefect,
    email.errors.NoBoundaryInMultipartDefect,
    email.errors.StartBoundaryNotFoundDefect,
)
_MOST_DEPTH = 20  # of mails within mails


@dataclass(frozen=True)
class Message:
    """One message, as plain text with no transport encoding and no parts."""

    text: bytes
    file_name: str
    first_line: int  # in the file
    is_decoded: bool = False  # then its lines are not the file's
    notes: tuple[str, ...] = ()  # on what decoding left out
    damage: tuple[str, ...] = ()  # where what it left out is meant as a change

    def place(self, line: int) -> str:
        """Name a line of this message, counted from 1, for a user."""
        if self.is_decoded:
            return f"{self.file_name}:{self.first_line}: line {line} of the decoded mail"
        return f"{self.file_name}:{self.first_line + line - 1}"


def messages(data: bytes, file_name: str) -> Iterator[Message]:
    first_line = 1
    for written in _split(data.removeprefix(plain_text.BOM)):
        try:
            yield from _decoded(Message(_as_written(written), file_name, first_line), depth=0)
        except (ValueError, RecursionError) as error:
            raise BadInput(
                f"{file_name}:{first_line}: the mail cannot be decoded: {error}",
            ) from None
        first_line += written.count(b"\n")


def _as_written(data: bytes) -> bytes:
    """Undo what an editor adds. Where the headers end in CRLF, all lines were converted."""
    data = data.removeprefix(plain_text.BOM)
    header = _FILE_HEADER.search(data)
    if not header or header[0].endswith(b"\r\n"):
        return plain_text.with_lf(data)
    return data


def _split(data: bytes) -> Iterator[bytes]:
    """Split a mailbox. A mail that is attached to another stays within it."""
    pieces = (piece for piece in _START.split(data) if piece)
    for piece in pieces:
        whole = [piece]
        if boundary := _head(piece).get_boundary():
            closing = _bytes(f"--{boundary}--")
            while closing not in whole[-1] and (more := next(pieces, None)):
                whole.append(more)
        yield b"".join(whole)


def _head(message: bytes) -> email.message.Message:
    first_paragraph = re.split(rb"\n\r?\n", message, maxsplit=1)[0]
    return email.parser.BytesHeaderParser().parsebytes(first_paragraph + b"\n")


def _bytes(parsed: str) -> bytes:
    """The bytes that the mail parser was given."""
    return parsed.encode(errors="surrogateescape")


def _fields(head: email.message.Message) -> dict[str, bytes]:
    """A head's fields as they are written, by their names in lower case."""
    return {name.lower(): _bytes(value) for name, value in head.raw_items()}


def is_mail(message: bytes) -> bool:
    head = _head(message)
    return "From" in head and "Subject" in head


def has_diff(message: bytes) -> bool:
    """Whether it holds a diff, be it a damaged one."""
    return unread.looks_like_diff(plain_text.lines(message)) is not None


def is_cover_letter(message: bytes) -> bool:
    return bool(re.match(rb"\[[^\]]*\b0+/\d+\]", _fields(_head(message)).get("subject", b"")))


def _decoded(message: Message, depth: int) -> Iterator[Message]:
    """Give a mail's text with its attached diffs after it, and then each attached mail."""
    if depth > _MOST_DEPTH:
        raise ValueError("its mails are nested too deeply")
    head = _head(message.text)
    if head.get_param("format") == "flowed":
        message = replace(
            message,
            notes=("the mail is format=flowed, so its spaces may have been changed",),
        )
    is_encoded = _fields(head).get("content-transfer-encoding", b"").strip().lower() in (
        b"base64",
        b"quoted-printable",
    )
    if not is_encoded and head.get_content_maintype() != "multipart":
        yield message
        return

    parsed = email.parser.BytesParser().parsebytes(message.text)
    parts = list(_parts(parsed))
    damage = []
    if any(map(_has_diff_outside_parts, parsed.walk())):
        damage.append("a diff lies outside the mail's parts; give it a file of its own")
    notes = list(message.notes)
    body = []
    attached_mails: list[bytes] = []
    for index, (part, content) in enumerate(parts):
        if is_mail(content) and (part.get_filename() or part.is_multipart()):
            attached_mails += _split(content)
        elif has_diff(content) or (index == 0 and part.get_content_type() == "text/plain"):
            body.append(content if content.endswith(b"\n") else content + b"\n")
        elif _is_labelled_a_patch(part):
            name = part.get_filename() or part.get_content_type()
            damage.append(f"the attachment {name} is no plain unified diff; save it as one")
        elif not part.get_content_subtype().endswith("-signature"):
            notes.append(
                f"the attachment {part.get_filename() or part.get_content_type()} holds no diff",
            )

    charset = parts[0][0].get_content_charset() if parts else None
    plain = _plain_head(head, charset or "UTF-8") + b"".join(body)
    yield replace(message, text=plain, is_decoded=True, notes=tuple(notes), damage=tuple(damage))
    for attached in attached_mails:
        yield from _decoded(replace(message, text=attached, is_decoded=True, notes=()), depth + 1)


def _has_diff_outside_parts(part: email.message.Message) -> bool:
    return has_diff(_bytes(f"{part.preamble or ''}\n{part.epilogue or ''}"))


def _is_labelled_a_patch(part: email.message.Message) -> bool:
    has_type = part.get_content_subtype() in ("x-patch", "x-diff")
    return has_type or bool(_PATCH_NAME.search(part.get_filename() or ""))


def _parts(part: email.message.Message) -> Iterator[tuple[email.message.Message, bytes]]:
    """Each part that has contents, with them decoded. Raises ValueError where some were lost."""
    content = part.get_payload(decode=True)  # decoding finds more defects
    for defect in part.defects:
        if isinstance(defect, _LOSSES):
            raise ValueError(f"it is cut short or damaged ({type(defect).__name__})")
    if isinstance(content, bytes):
        yield part, _as_written(content)
        return
    children = [child for child in part.get_payload() if isinstance(child, email.message.Message)]
    if part.get_content_maintype() == "message":
        yield part, _as_written(children[0].as_bytes())
        return
    # Alternatives are one text several times, the plainest first. A later one may hold attachments.
    is_repeated = part.get_content_subtype() == "alternative"
    for index, child in enumerate(children):
        for inner, inner_content in _parts(child):
            if not (is_repeated and index) or inner.get_filename():
                yield inner, inner_content


def _plain_head(head: email.message.Message, charset: str) -> bytes:
    kept = (field for field in head.raw_items() if field[0].lower() not in _MIME_FIELDS)
    lines = [f"{name}: {value}" for name, value in kept]
    lines += [
        "MIME-Version: 1.0",
        f"Content-Type: text/plain; charset={charset}",
        "Content-Transfer-Encoding: 8bit",
    ]
    return SEPARATOR + plain_text.with_lf(_bytes("\n".join(lines))) + b"\n\n"


def message_end(message: bytes) -> int:
    """Where a mail's own text, which may quote a diff, ends; 0 where that is not certain."""
    if not is_mail(message):
        return 0
    first_header = _FILE_HEADER.search(message)
    first_diff = first_header.start() if first_header else len(message)
    stat = _DIFFSTAT.search(message)
    # A subject after a diff opens another mail, and the diffstat is that one's.
    if stat and b"\nSubject: " not in message[first_diff : stat.start()]:
        return stat.end()
    return max(message.find(b"\n---\n", 0, first_diff) + 1, 0)


def files_counted(message: bytes) -> int:
    """How many files a mail's diffstat counts; 0 where it has none."""
    stat = _DIFFSTAT.search(message, 0, message_end(message))
    return int(stat[1][:9]) if stat else 0


def without_diffstat(prose: bytes) -> bytes:
    """For a message whose diff has changed."""
    return re.sub(rb"^---\n(?: .*\n)+\n\Z", b"---\n", prose, flags=re.MULTILINE)


def subject(prose: bytes) -> bytes:
    """A mail's subject without `[PATCH 1/2]`, and still encoded as a header."""
    if not is_mail(prose):
        return b""
    return re.sub(rb"^\[[^\]]*PATCH[^\]]*\]\s*", b"", _fields(_head(prose))["subject"])


def stable_header(prose: bytes, title: str) -> bytes:
    """A mail's head and message, with no commit id, counter or diffstat.

    `title` serves where it has no subject.
    """
    if is_mail(prose):
        body = prose.partition(b"\n\n")[2]
        stats = [*_DIFFSTAT.finditer(body)] or [*re.finditer(rb"^---\n", body, re.MULTILINE)]
        if stats:
            body = body[: stats[-1].start()]
        body = body.strip(b"\n")
        fields = _fields(_head(prose)) | {"subject": b"[PATCH] " + subject(prose)}
    else:
        body = re.sub(
            rb"^(?:Index: |={20}|Only in |diff |---).*\n",
            b"",
            prose,
            flags=re.MULTILINE,
        ).strip()
        fields = {"from": _NOBODY, "subject": b"[PATCH] " + title.encode()}
    kept = [name for name in _EXPORTED_FIELDS if name.lower() in fields]
    head = b"".join(b"%s: %s\n" % (name.encode(), fields[name.lower()]) for name in kept)
    if body:
        body = _with_quotes_marked(body) + b"\n"
    return SEPARATOR + head + b"\n" + body + b"---\n"


def _with_quotes_marked(body: bytes) -> bytes:
    """Indent the headers of a diff that a message quotes.

    With no diffstat after them, they would be applied.
    """
    return re.sub(rb"^(?=diff --git |--- .*\n\+\+\+ |\+\+\+ )", b" ", body, flags=re.MULTILINE)
