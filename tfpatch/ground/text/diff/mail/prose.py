"""The text above a message's diff: finding where it ends, and rewriting it for an export."""

import re

from tfpatch.ground.text.diff.mail.message import FILE_HEADER, SEPARATOR, head, is_mail, subject

_DIFFSTAT = re.compile(rb"^---\n(?: .*\|.*\n)*+ (?P<files>\d+) files? changed.*\n", re.MULTILINE)
_MOST_DIGITS = 9  # `int` refuses a number of thousands of digits
_NOBODY = b"tfpatch <tfpatch@localhost>"
# Other fields, such as a message's id, would differ from one export to the next.
_EXPORTED_FIELDS = (
    "From",
    "Date",
    "Subject",
    "MIME-Version",
    "Content-Type",
    "Content-Transfer-Encoding",
)


def end_of_prose(text: bytes) -> int:
    """Find the offset at which a mail's own text ends. A diff above that is only quoted.

    The text ends with the diffstat, or else at a `---` above the first diff. Returns 0 if there is
    no such certain end, or the message is no mail.
    """
    if not is_mail(text):
        return 0
    first_header = FILE_HEADER.search(text)
    first_diff = first_header.start() if first_header else len(text)

    diffstat = _DIFFSTAT.search(text)
    # A subject after a diff opens another mail, and the diffstat is that one's.
    if diffstat and b"\nSubject: " not in text[first_diff : diffstat.start()]:
        return diffstat.end()

    dashes = text.find(b"\n---\n", 0, first_diff)
    if dashes < 0:
        return 0
    return dashes + 1


def files_counted(text: bytes) -> int:
    """Return how many files a mail's diffstat counts, or 0 if it has none."""
    diffstat = _DIFFSTAT.search(text, 0, end_of_prose(text))
    if not diffstat:
        return 0
    return int(diffstat["files"][:_MOST_DIGITS])


def without_diffstat(prose: bytes) -> bytes:
    """Remove the diffstat from the prose of a message whose diff has changed."""
    return re.sub(rb"^---\n(?: .*\n)+\n\Z", b"---\n", prose, flags=re.MULTILINE)


def stable_header(prose: bytes, title: str) -> bytes:
    """Write prose as a mail's head and message, with no commit id, counter or diffstat.

    Prose that is no mail gets `title` as its subject.
    """
    if is_mail(prose):
        fields = head(prose)
        fields["subject"] = b"[PATCH] " + subject(prose)
        body = _commit_message(prose)
    else:
        fields = {"from": _NOBODY, "subject": b"[PATCH] " + title.encode()}
        body = without_lines_of_tools(prose)

    header = SEPARATOR
    for name in _EXPORTED_FIELDS:
        if name.lower() in fields:
            header += b"%s: %s\n" % (name.encode(), fields[name.lower()])
    header += b"\n"
    if body:
        body = _indent_quoted_headers(body)
        header += body + b"\n"
    return header + b"---\n"


def with_message_of(prose: bytes, other: bytes) -> bytes:
    """Add another patch's subject and message to the text above a diff."""
    addition = without_lines_of_tools(other)
    if is_mail(other):
        addition = _as_paragraph(other)
    if not addition:
        return prose
    addition = _indent_quoted_headers(addition)
    if not is_mail(prose):
        return b"\n\n".join(filter(None, [without_lines_of_tools(prose), addition])) + b"\n\n"

    header, _, _ = prose.partition(b"\n\n")
    body = _indent_quoted_headers(_commit_message(prose))
    return b"\n\n".join(filter(None, [header, body, addition])) + b"\n---\n"


def _as_paragraph(mail: bytes) -> bytes:
    """Return a mail's subject, decoded and on one line, and then its message."""
    import email.policy  # slow to import, and only folding needs it

    encoded = subject(mail).decode(errors="replace")
    title = str(email.policy.default.header_fetch_parse("Subject", encoded))
    return b"\n\n".join(filter(None, [title.encode(), _commit_message(mail)]))


def _commit_message(mail: bytes) -> bytes:
    """Return a mail's body up to its last diffstat, or else up to its last `---`."""
    _, _, body = mail.partition(b"\n\n")
    ends = list(_DIFFSTAT.finditer(body))
    if not ends:
        ends = list(re.finditer(rb"^---\n", body, re.MULTILINE))
    if ends:
        body = body[: ends[-1].start()]
    return body.strip(b"\n")


def without_lines_of_tools(prose: bytes) -> bytes:
    """Remove the lines that diff and quilt write above a file's header."""
    tools_line = rb"^(?:Index: |={20}|Only in |diff |---).*\n"
    return re.sub(tools_line, b"", prose, flags=re.MULTILINE).strip()


def _indent_quoted_headers(body: bytes) -> bytes:
    """Indent the headers of a diff that a message quotes.

    The exported mail has no diffstat to show where its message ends, so they would be applied.
    """
    before_header = rb"^(?=diff --git |--- .*\n\+\+\+ |\+\+\+ )"
    return re.sub(before_header, b" ", body, flags=re.MULTILINE)
