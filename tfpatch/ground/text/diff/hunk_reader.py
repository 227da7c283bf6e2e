"""Reading hunks with unidiff, and guarding against its traps.

unidiff reads a hunk's header and its lines, finds its end by the header's counts, and restores the
space that a blank context line has lost. This module adds what real series need beyond that:

- unidiff decodes text and may translate line endings. It is given single lines as Latin-1, which
  carries every byte through.
- It refuses a last hunk whose blank context an editor has trimmed. It is given padding instead.
- It takes a mail's signature, or the next file's header, for lines that such a hunk lacks.
- It stops when the counts are met, and silently drops the lines of a hunk that goes on.
- It accepts a hunk that changes nothing, or whose last line a mailer has wrapped.
"""

import re
from collections.abc import Iterator

import unidiff.patch
from unidiff.constants import RE_HUNK_HEADER
from unidiff.errors import UnidiffParseError

from tfpatch.ground.text.diff.cursor import Cursor, Malformed
from tfpatch.ground.text.diff.hunks import ADDED, CONTEXT, REMOVED, Hunk
from tfpatch.ground.text.diff.unread import SIGNATURES

_ANY_BYTES = "latin-1"
_NO_NEWLINE = b"\\"  # the mark of `\ No newline at end of file`, whose words diff translates
_LINE_OPENINGS = (CONTEXT, ADDED, REMOVED, _NO_NEWLINE, b"\n", b"\r\n")
_USUAL_CONTEXT = 3

_TOO_LONG = "a hunk has more lines than its header counts"
_TOO_SHORT = "a hunk lacks lines that its header counts"

# What tools and people write directly under a hunk. Few hunks need it, so it is compiled on use.
_UNDER_A_HUNK = (
    rb"\s*\Z|diff |Index: |index |Only in |Common subdirectories: |(Binary f|F)iles? "
    rb"|Submodule |={10}|-{2}|@@|```"
    rb"|#+\s|commit [0-9a-f]{7}|From:? |base-commit: "
)


def read_hunks(cursor: Cursor) -> list[Hunk]:
    """Read the hunks of one file, and move the cursor past them. Raises Malformed."""
    hunks = []
    while header := RE_HUNK_HEADER.match(cursor.peek().decode(_ANY_BYTES)):
        hunks.append(_read_hunk(cursor, stated=unidiff.patch.Hunk(*header.groups())))
        # People leave empty lines between hunks.
        empty_count = cursor.count_lines(starting_with=b"\n")
        if cursor.peek(empty_count).startswith(b"@@"):
            cursor.index += empty_count
    return hunks


class _OneHunk(unidiff.patch.PatchSet):
    """unidiff's reading of the hunk at a cursor, which ends up after the lines that it took.

    unidiff reads only whole patches, and pulls their lines as it goes. So it gets a made-up file
    header, and then one line at a time until it has added the finished hunk to this list.
    """

    def __init__(self, cursor: Cursor, stated: unidiff.patch.Hunk) -> None:
        self._cursor = cursor
        # How many more lines the rest of the hunk must add than remove.
        self._growth_due = stated.target_length - stated.source_length
        self.padding = 0  # the number of context lines that were made up
        header_line = cursor.line_number
        try:
            super().__init__(self._feed())
        except UnidiffParseError:
            # It is offered only lines of a hunk, so it can fail only on their number.
            cause = _TOO_SHORT if self.padding else _TOO_LONG
            raise Malformed(cause, line=header_line) from None

    def _feed(self) -> Iterator[str]:
        yield "--- old\n"
        yield "+++ new\n"
        yield self._cursor.take().decode(_ANY_BYTES)

        while not self._is_finished() and self._at_line_of_hunk():
            line = self._cursor.take()
            if line.startswith(ADDED):
                self._growth_due -= 1
            elif line.startswith(REMOVED):
                self._growth_due += 1
            yield line.decode(_ANY_BYTES)

        # Editors trim the blank context at the end of a patch. If the hunk lacks anything else,
        # or more than that, this does not finish it.
        while not self._is_finished() and self.padding < _USUAL_CONTEXT:
            self.padding += 1
            yield " \n"

    def _is_finished(self) -> bool:
        return bool(self[0])

    def _at_line_of_hunk(self) -> bool:
        if not self._cursor.peek().startswith(_LINE_OPENINGS):
            return False
        # `-- ` and `--- name` can also be removed lines. They are, if the counts call for one.
        may_lack_only_context = self._growth_due == 0
        return not (may_lack_only_context and _at_trailer(self._cursor))

    def marked_lines(self) -> list[tuple[bytes, bytes]]:
        """List the mark and the text of each line that was read, without the padding."""
        hunk = self[0][0]
        lines = []
        for line in hunk[: len(hunk) - self.padding]:
            lines.append((line.line_type.encode(), line.value.encode(_ANY_BYTES)))
        return lines


def _read_hunk(cursor: Cursor, stated: unidiff.patch.Hunk) -> Hunk:
    """Read the hunk whose header is at the cursor, and says what `stated` holds."""
    header_line = cursor.line_number
    marked_lines = []
    missing_context = 0
    if stated.source_length or stated.target_length:
        reading = _OneHunk(cursor, stated)
        marked_lines = reading.marked_lines()
        missing_context = reading.padding
    else:
        cursor.take()  # unidiff would read a line even for a hunk of none
    # The counts leave out a marker after the last line.
    while cursor.peek().startswith(_NO_NEWLINE):
        marked_lines.append((_NO_NEWLINE, cursor.take().removeprefix(_NO_NEWLINE)))

    if _hunk_goes_on(cursor):
        raise Malformed(_TOO_LONG, line=header_line)
    if missing_context and cursor.peek().startswith(b"@@"):
        raise Malformed(_TOO_SHORT, line=header_line)  # only a file's last hunk gets trimmed

    hunk = Hunk(
        old_start=_first_index(stated.source_start, stated.source_length),
        new_start=_first_index(stated.target_start, stated.target_length),
        lines=_apply_markers(cursor, marked_lines, first_line=header_line + 1),
        line_in_patch=header_line,
        is_short=missing_context > 0,
        heading=stated.section_header.encode(_ANY_BYTES).strip(),
    )
    if not hunk.added_lines and not hunk.removed_lines:
        raise Malformed("a hunk lacks added or removed lines", line=header_line)
    _report_lost_end(cursor, hunk, missing_context)
    return hunk


def _first_index(stated_start: int, length: int) -> int:
    """Turn a header's line number into an index from 0."""
    if length == 0:
        return stated_start  # an empty side is named by the line before it
    return max(stated_start - 1, 0)


def _apply_markers(
    cursor: Cursor,
    marked_lines: list[tuple[bytes, bytes]],
    *,
    first_line: int,
) -> tuple[tuple[bytes, bytes], ...]:
    """Drop each `\\ No newline` marker, and take the ending off the line above it."""
    lines: list[tuple[bytes, bytes]] = []
    for line_number, (mark, text) in enumerate(marked_lines, start=first_line):
        if mark != _NO_NEWLINE:
            lines.append((mark, text))
            continue
        # A line of a macro that was wrapped just before its backslash looks like a marker.
        if not text.startswith(b" "):
            cause = "this line is neither part of a hunk nor `\\ No newline at end of file`"
            cursor.report_damage(cause, line=line_number)
        if lines:
            last_mark, last_text = lines.pop()
            lines.append((last_mark, last_text.removesuffix(b"\n")))
    return tuple(lines)


def _at_trailer(cursor: Cursor) -> bool:
    """Tell whether the next line looks like a signature or the next file's header."""
    if cursor.peek() in SIGNATURES:
        return not cursor.peek(1).startswith((CONTEXT, ADDED, REMOVED, b"@@"))
    return cursor.at_plain_diff()


def _hunk_goes_on(cursor: Cursor) -> bool:
    """Tell whether more lines of a hunk follow those that its header counts."""
    context_count = cursor.count_lines(starting_with=(CONTEXT, b"\n"))
    if cursor.peek(context_count).startswith(ADDED):
        return True
    next_line = cursor.peek()
    is_blank_or_ruler = not next_line.strip(b" -\n")
    if is_blank_or_ruler or _at_trailer(cursor):
        return False
    return next_line.startswith((CONTEXT, REMOVED))


def _report_lost_end(cursor: Cursor, hunk: Hunk, missing_context: int) -> None:
    """Record the signs that a hunk which could be read has lost its end."""
    last_mark, _ = hunk.lines[-1]
    # Where no context follows the last change, wrapping that line does not upset the counts.
    may_hide_wrapping = hunk.is_short or last_mark == ADDED
    if may_hide_wrapping and not re.match(_UNDER_A_HUNK, cursor.peek()):
        cause = "this may be the wrapped end of the line above; put an empty line before prose"
        cursor.report_damage(cause, line=cursor.line_number)
        return

    # If the missing lines are too many to be trailing context, a change was among them.
    most_context = max(hunk.leading_context, _USUAL_CONTEXT)
    if missing_context and hunk.trailing_context + missing_context > most_context:
        cursor.report_damage(_TOO_SHORT, line=hunk.line_in_patch)
