"""Reading patch files. All of a file is read, or the part that is not is named.

A patch file is a run of messages (`mail`). A message is prose and then the diffs of some files
(`file_diff`), each with a header and hunks (`hunk_reader`). Whatever lies between those diffs is
searched for signs of a diff that could not be read (`unread`).
"""

from dataclasses import replace

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.text.diff import mail, unread
from tfpatch.ground.text.diff.binary import Allowance
from tfpatch.ground.text.diff.cursor import Cursor, Malformed
from tfpatch.ground.text.diff.file_diff import FileDiff, Move, read_file_diff
from tfpatch.ground.text.diff.unread import Unread

__all__ = ["Diff", "FileDiff", "Move", "parse"]

_WHAT_A_PATCH_IS = (
    "A patch must be a unified diff, as `git diff` or `diff -u` writes it, and not a context diff. "
    "Save it as plain text such as UTF-8, with LF or CRLF line ends: "
    "not as UTF-16, compressed, coloured or as a web page."
)


@frozen
class Diff:
    """One message of a patch file."""

    prose: bytes  # all that is above the first file's diff, with a mail's head
    files: list[FileDiff]
    tail: bytes  # what follows the last hunk, such as a signature
    unread: tuple[Unread, ...] = ()


def parse(data: bytes, name: str, allowance: Allowance | None = None) -> list[Diff]:
    """Read the messages of a patch file that have a diff. `name` is the file's, for errors.

    Raises BadInput if there is no diff, or one that cannot be read. Damage beside readable diffs
    is kept in `Diff.unread` and not raised, so that the copy of an applied set always opens.
    Whoever takes a patch from a user must refuse it.
    """
    allowance = allowance or Allowance()
    diffs: list[Diff] = []
    unread_elsewhere: list[Unread] = []  # in messages with no diff
    for message in mail.messages(data, name):
        try:
            diff = _read_message(message, allowance)
        except Malformed as error:
            raise BadInput(f"{message.place(error.line)}: {error.cause}") from None
        except ValueError as error:  # such as a false escape in a name, or a mode that is no number
            raise BadInput(f"{name}: cannot be decoded: {error}") from None
        if diff.files:
            diffs.append(diff)
        else:
            unread_elsewhere += diff.unread

    if not diffs:
        damage = [str(part) for part in unread_elsewhere if part.is_damage]
        raise BadInput(f"{name} holds no unified diff", problems=damage[:1], hint=_WHAT_A_PATCH_IS)
    last = diffs[-1]
    diffs[-1] = replace(last, unread=(*last.unread, *unread_elsewhere))
    return diffs


def _read_message(message: mail.Message, allowance: Allowance) -> Diff:
    cursor = Cursor(message)
    _skip_commit_message(cursor)
    _skip_to_next_file(cursor, follows_a_diff=False)
    prose = b"".join(cursor.lines[: cursor.index])

    files = []
    tail_start = cursor.index
    while cursor.at_file():
        files.append(read_file_diff(cursor, allowance))
        tail_start = cursor.index
        _skip_to_next_file(cursor, follows_a_diff=True)

    _report_losses_in_decoding(cursor)
    _compare_with_diffstat(cursor, files_read=len(files))
    return Diff(
        prose=prose,
        files=files,
        tail=b"".join(cursor.lines[tail_start:]),
        unread=tuple(cursor.unread),
    )


def _skip_commit_message(cursor: Cursor) -> None:
    """Move past a mail's own text, which may quote a diff."""
    text = cursor.message.text
    cursor.index = text.count(b"\n", 0, mail.end_of_prose(text))
    quoted = unread.first_diff_line(cursor.lines[: cursor.index])
    if quoted is not None:
        cursor.note("the mail's message quotes a diff, which is not applied", line=quoted + 1)


def _skip_to_next_file(cursor: Cursor, *, follows_a_diff: bool) -> None:
    """Move to the next file's diff or to the end, and report what on the way is not prose."""
    first_line = cursor.line_number
    skipped = []
    while cursor.peek() and not cursor.at_file():
        skipped.append(cursor.take())

    for suspect in unread.scan(skipped, follows_a_diff=follows_a_diff, next_line=cursor.peek()):
        place = cursor.message.place(first_line + suspect.offset)
        cursor.unread.append(Unread(place, suspect.cause, is_damage=suspect.is_damage))


def _report_losses_in_decoding(cursor: Cursor) -> None:
    message = cursor.message
    # What was left out has no line in the decoded text, so the mail's first line stands for it.
    place = f"{message.file_name}:{message.first_line}"
    for cause in message.notes:
        cursor.unread.append(Unread(place, cause, is_damage=False))
    for cause in message.damage:
        cursor.unread.append(Unread(place, cause, is_damage=True))


def _compare_with_diffstat(cursor: Cursor, *, files_read: int) -> None:
    """Report a mail that holds fewer diffs than it says."""
    message = cursor.message
    if mail.is_cover_letter(message.text):
        return  # its diffstat counts the files of the whole series

    files_counted = mail.files_counted(message.text)
    if files_counted and not files_read:
        cursor.report_damage("the mail has a diffstat and no diff", line=1)
    elif files_counted > files_read:
        # Packagers cut files out of a mail and leave its diffstat, so this may be meant.
        cause = f"the mail's diffstat counts {files_counted} files, and its diff has {files_read}"
        cursor.note(cause, line=1)
    elif not files_read and not message.is_decoded and mail.is_mail(message.text):
        # A decoded mail is let off, since its diffs may be in the mails attached to it.
        cursor.note("the mail holds no diff", line=1)
