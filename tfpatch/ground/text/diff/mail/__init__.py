"""Patch files as a run of messages. A message is a mail, or one text with prose at its top.

`mailbox` splits a file into messages, with `mime` for those that are encoded or have parts.
`message` reads a message's head, and `prose` finds and rewrites the text above its diff.
"""

from tfpatch.ground.text.diff.mail.mailbox import messages
from tfpatch.ground.text.diff.mail.message import (
    SEPARATOR,
    Message,
    author,
    decoded,
    has_diff,
    is_cover_letter,
    is_mail,
    subject,
)
from tfpatch.ground.text.diff.mail.prose import (
    end_of_prose,
    files_counted,
    stable_header,
    with_message_of,
    without_diffstat,
    without_lines_of_tools,
)

__all__ = [
    "SEPARATOR",
    "Message",
    "author",
    "decoded",
    "end_of_prose",
    "files_counted",
    "has_diff",
    "is_cover_letter",
    "is_mail",
    "messages",
    "stable_header",
    "subject",
    "with_message_of",
    "without_diffstat",
    "without_lines_of_tools",
]
