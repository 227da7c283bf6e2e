"""Reading and editing plain text as bytes. Every edit keeps the file's line endings."""

import io

from tfpatch.ground.system.errors import Misfit

BOM = b"\xef\xbb\xbf"

_BYTES_SEARCHED_FOR_NUL = 8000  # as many as git searches


def lines(data: bytes) -> list[bytes]:
    """Split text into lines as git does: at LF only, and keeping the line endings."""
    # `splitlines` would also split at a bare CR.
    return io.BytesIO(data).readlines()


def newline(data: bytes) -> bytes:
    """Return the line ending that most of the file's lines have, or LF if there is a tie."""
    # Most files have no CR at all, and looking for one byte is much faster than counting.
    if b"\r" in data and 2 * data.count(b"\r\n") > data.count(b"\n"):
        return b"\r\n"
    return b"\n"


def with_lf(data: bytes) -> bytes:
    """Turn every CRLF into LF."""
    if b"\r" not in data:
        return data  # the usual case, and the faster search
    return data.replace(b"\r\n", b"\n")


def with_newline(data: bytes, ending: bytes) -> bytes:
    """Give every line this line ending."""
    return with_lf(data).replace(b"\n", ending)


def decode(data: bytes) -> str:
    """Decode source text for reading, with LF line endings and no byte-order mark.

    Bytes that are not UTF-8 are replaced, so the result must not be written back to a file.
    """
    return with_lf(data.removeprefix(BOM)).decode(errors="replace")


def encode_like(data: bytes, text: str) -> bytes:
    """Encode `text` with the line endings of `data`."""
    return with_newline(text.encode(), newline(data))


def is_binary(data: bytes) -> bool:
    """Tell whether git would take these contents for binary."""
    return b"\0" in data[:_BYTES_SEARCHED_FOR_NUL]


def splice(data: bytes, start: int, end: int, text: str) -> bytes:
    """Replace the bytes from `start` to `end` with `text`."""
    return data[:start] + encode_like(data, text) + data[end:]


def line_start(data: bytes, offset: int) -> int:
    """Return the offset at which the line that holds `offset` starts."""
    return data.rfind(b"\n", 0, offset) + 1


def next_line_start(data: bytes, offset: int) -> int:
    """Return the offset at which the next line starts, or the file's length if none follows."""
    line_end = data.find(b"\n", offset)
    if line_end < 0:
        return len(data)
    return line_end + 1


def insert_lines(data: bytes, offset: int, text: str) -> bytes:
    """Insert whole lines at the start of a line, or after a last line that lacks its ending."""
    follows_unfinished_line = offset > 0 and data[offset - 1 : offset] != b"\n"
    if follows_unfinished_line:
        text = "\n" + text
    return splice(data, start=offset, end=offset, text=text)


def append(data: bytes, text: str, blank_lines: int = 0) -> bytes:
    """Add lines at the end of a file, unless it ends with them already.

    `blank_lines` are put between the old text and the new. An empty file gets none.
    """
    text = text.removesuffix("\n") + "\n"
    # The leading LFs make the comparison start at the start of a line.
    if (b"\n" + with_lf(data)).endswith(b"\n" + with_lf(text.encode())):
        return data
    if data:
        text = "\n" * blank_lines + text
    return insert_lines(data, len(data), text)


def replace(
    data: bytes,
    old: str,
    new: str,
    count: int,
    span: tuple[int, int] | None = None,
) -> bytes:
    """Replace `old` with `new` between the offsets in `span`, or in the whole file.

    Raises Misfit unless there are exactly `count` matches.
    """
    start, end = span or (0, len(data))
    old_bytes = encode_like(data, old)
    actual_count = data.count(old_bytes, start, end)
    if actual_count != count:
        noun = "match" if count == 1 else "matches"
        raise Misfit(f"expected {count} {noun} of {old!r}, found {actual_count}")
    replaced = data[start:end].replace(old_bytes, encode_like(data, new))
    return data[:start] + replaced + data[end:]
