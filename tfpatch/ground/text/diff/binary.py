"""git's binary hunks."""

import base64
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfpatch.ground.system.errors import Misfit

MOST_BYTES = 256 * 2**20


@dataclass(frozen=True)
class BinaryHunk:
    is_delta: bool
    data: bytes


def _varint(stream: Iterator[int]) -> int:
    value = shift = 0
    while (byte := next(stream)) & 0x80 and shift < 64:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


class Allowance:
    """What is left for the hunks of one set. A small patch can hold many that each inflate hugely."""

    def __init__(self) -> None:
        self.left = MOST_BYTES

    def take(self, size: int) -> None:
        if not 0 <= size <= self.left:
            raise ValueError(
                f"a set's binary hunks may inflate to at most {MOST_BYTES // 2**20} MB"
            )
        self.left -= size


def encode(data: bytes) -> bytes:
    packed = zlib.compress(data)
    rows = [b"literal %d" % len(data)]
    for start in range(0, len(packed), 52):
        row = packed[start : start + 52]
        length = ord("A") + len(row) - 1 if len(row) <= 26 else ord("a") + len(row) - 27
        rows.append(bytes([length]) + base64.b85encode(row, pad=True))
    return b"\n".join(rows) + b"\n\n"


def decode(header: bytes, rows: Sequence[bytes], allowance: Allowance) -> BinaryHunk:
    """Raises ValueError where the hunk is damaged or too large."""
    kind, size = header.split()
    if kind not in (b"literal", b"delta"):
        raise ValueError("it is neither a literal nor a delta")
    allowance.take(int(size))
    lengths = (
        row[0] - ord("A") + 1 if row[:1].isupper() else row[0] - ord("a") + 27 for row in rows
    )
    packed = b"".join(
        base64.b85decode(row[1:].strip())[:length]
        for row, length in zip(rows, lengths, strict=True)
    )
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(packed, int(size) + 1)
    except zlib.error as error:
        raise ValueError(str(error)) from error
    if len(data) != int(size) or not inflater.eof:
        raise ValueError("its size is not the stated one")
    if kind == b"delta":
        stream = iter(data + bytes(2))  # one that is cut short is refused when it is applied
        allowance.take([_varint(stream), _varint(stream)][1])
    return BinaryHunk(kind == b"delta", data)


def apply(old: bytes, hunk: BinaryHunk) -> bytes:
    if not hunk.is_delta:
        return hunk.data
    stream = iter(hunk.data)
    result = bytearray()
    try:
        old_size, size = _varint(stream), _varint(stream)
        for code in stream:
            if code & 0x80:  # a copy: the low bits tell which bytes of offset and length follow
                fields = bytes([next(stream) if code & (1 << bit) else 0 for bit in range(7)])
                offset, length = (
                    int.from_bytes(fields[:4], "little"),
                    int.from_bytes(fields[4:], "little"),
                )
                result += old[offset : offset + (length or 0x10000)]
            else:
                result += bytes([next(stream) for _ in range(code)])
            if len(result) > min(size, MOST_BYTES):
                break
    except StopIteration:
        raise Misfit("its binary delta is cut short") from None
    if (old_size, size) != (len(old), len(result)):
        raise Misfit("its binary delta was made for another file")
    return bytes(result)
