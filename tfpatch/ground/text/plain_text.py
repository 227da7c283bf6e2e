"""Plain text edits that keep a file's line endings."""

import io

from tfpatch.ground.system.errors import Misfit

BOM = b"\xef\xbb\xbf"


def lines(data: bytes) -> list[bytes]:
    """Split as git does: at LF only, keeping the ends."""
    return io.BytesIO(data).readlines()


def newline(data: bytes) -> bytes:
    """The line ending that most of the file uses."""
    return b"\r\n" if data.count(b"\r\n") * 2 > data.count(b"\n") else b"\n"


def with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def decode(data: bytes) -> str:
    """Source text for reading only: LF line ends, no byte-order mark."""
    return with_lf(data.removeprefix(BOM)).decode(errors="replace")


def encode_like(data: bytes, text: str) -> bytes:
    """The text as bytes with the line endings of `data`."""
    return with_lf(text.encode()).replace(b"\n", newline(data))


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000]


def splice(data: bytes, start: int, end: int, text: str) -> bytes:
    return data[:start] + encode_like(data, text) + data[end:]


def line_start(data: bytes, offset: int) -> int:
    return data.rfind(b"\n", 0, offset) + 1


def next_line_start(data: bytes, offset: int) -> int:
    return data.find(b"\n", offset) + 1 or len(data)


def insert_lines(data: bytes, offset: int, text: str) -> bytes:
    """Insert whole lines at the start of a line, or after a last line that lacks its end."""
    unfinished = offset > 0 and data[offset - 1 : offset] != b"\n"
    return splice(data, offset, offset, "\n" + text if unfinished else text)


def append(data: bytes, text: str, blank_lines: int = 0) -> bytes:
    """Add lines at the end, unless the file ends with them already."""
    text = text.removesuffix("\n") + "\n"
    if (b"\n" + with_lf(data)).endswith(b"\n" + with_lf(text.encode())):
        return data
    return insert_lines(data, len(data), "\n" * (blank_lines if data else 0) + text)


def replace(
    data: bytes, old: str, new: str, count: int, span: tuple[int, int] | None = None
) -> bytes:
    """Replace exactly `count` matches within the span."""
    start, end = span or (0, len(data))
    wanted = encode_like(data, old)
    found = data.count(wanted, start, end)
    if found != count:
        raise Misfit(f"expected {count} match{'es' * (count != 1)} of {old!r}, found {found}")
    return data[:start] + data[start:end].replace(wanted, encode_like(data, new)) + data[end:]
