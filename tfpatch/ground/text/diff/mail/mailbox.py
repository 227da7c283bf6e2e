"""Splitting a patch file into its messages."""

import re
from collections.abc import Iterator

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.mail.message import (
    Message,
    as_written,
    head_fields,
    split_at_separators,
)

# The values that `git format-patch` writes in these fields. They call for no decoding.
_PLAIN_VALUES = {
    "content-type": rb"text/plain; charset=[\w-]+",
    "content-transfer-encoding": rb"[78]bit",
}


def messages(data: bytes, file_name: str) -> Iterator[Message]:
    """Yield each message of a patch file as plain text. An attached mail is a message of its own.

    Raises BadInput if a mail cannot be decoded.
    """
    first_line = 1
    for written in _split(data.removeprefix(plain_text.BOM)):
        message = Message(text=as_written(written), file_name=file_name, first_line=first_line)
        if _is_plain(message.text):
            yield message
        else:
            yield from _decode(message)
        first_line += written.count(b"\n")


def _is_plain(text: bytes) -> bool:
    """Tell whether a message surely has no parts and no transport encoding."""
    for name, value in head_fields(text):
        if name in _PLAIN_VALUES and not re.fullmatch(_PLAIN_VALUES[name], value):
            return False
    return True


def _split(mailbox: bytes) -> list[bytes]:
    pieces = split_at_separators(mailbox)
    if all(map(_is_plain, pieces)):
        return pieces

    from tfpatch.ground.text.diff.mail import mime  # it loads `email`, which is slow to import

    return mime.rejoin_attached_mails(pieces)


def _decode(message: Message) -> Iterator[Message]:
    from tfpatch.ground.text.diff.mail import mime  # it loads `email`, which is slow to import

    try:
        yield from mime.decode(message)
    except (ValueError, RecursionError) as error:
        place = f"{message.file_name}:{message.first_line}"
        raise BadInput(f"{place}: the mail cannot be decoded: {error}") from None
