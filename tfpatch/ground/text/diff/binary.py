"""git's binary hunks: reading, writing and applying them.

A hunk is a line `literal SIZE` or `delta SIZE`, and then zlib data in rows of base 85. A literal
holds the whole new file. A delta holds instructions in the format of git's pack files: the old
size, the new size, and then a run of "copy from the old file" and "insert these bytes".
"""

import base64
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit

MOST_BYTES = 256 * 2**20

# A row starts with a letter that counts its bytes: A is 1, and z is 52.
_ROW_LENGTHS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_HIGH_BIT = 0x80
_LOW_BITS = 0x7F
_LENGTH_FOR_ZERO = 0x10000  # a copy of no bytes would be useless, so 0 stands for this


class BinaryHunk(NamedTuple):
    """The inflated contents of a binary hunk."""

    is_delta: bool
    data: bytes


class Allowance:
    """Counts down the bytes that the binary hunks of one set may still inflate to.

    The limit is shared, because a small patch can hold many hunks that each inflate hugely.
    """

    def __init__(self) -> None:
        self.left = MOST_BYTES

    def take(self, size: int) -> None:
        """Use up `size` bytes. Raises ValueError if fewer are left."""
        if not 0 <= size <= self.left:
            megabytes = MOST_BYTES // 2**20
            raise ValueError(f"a set's binary hunks may inflate to at most {megabytes} MB")
        self.left -= size


def encode(data: bytes) -> bytes:
    """Write contents as a literal hunk, with the empty line that ends it."""
    packed = zlib.compress(data)
    bytes_per_row = len(_ROW_LENGTHS)
    rows = [b"literal %d" % len(data)]
    for start in range(0, len(packed), bytes_per_row):
        chunk = packed[start : start + bytes_per_row]
        length_letter = _ROW_LENGTHS[len(chunk) - 1]
        rows.append(bytes([length_letter]) + base64.b85encode(chunk, pad=True))
    return b"\n".join(rows) + b"\n\n"


def decode(header: bytes, rows: Sequence[bytes], allowance: Allowance) -> BinaryHunk:
    """Read a hunk from its first line and its rows.

    Raises ValueError if the hunk is damaged or too large.
    """
    kind, stated_size = header.split()
    if kind not in (b"literal", b"delta"):
        raise ValueError("it is neither a literal nor a delta")
    size = int(stated_size)
    allowance.take(size)

    packed = b"".join(map(_decode_row, rows))
    data = _inflate(packed, size)
    is_delta = kind == b"delta"
    if is_delta:
        # A delta that is cut short is refused when it is applied. The zeros get it that far.
        stream = iter(data + bytes(2))
        _read_size(stream)  # of the old file
        allowance.take(_read_size(stream))
    return BinaryHunk(is_delta=is_delta, data=data)


def _decode_row(row: bytes) -> bytes:
    if row[:1].isupper():
        length = row[0] - ord("A") + 1
    else:
        length = row[0] - ord("a") + 27
    return base64.b85decode(row[1:].strip())[:length]


def _inflate(packed: bytes, size: int) -> bytes:
    """Decompress data that must have exactly this size."""
    inflater = zlib.decompressobj()
    try:
        # One byte more than stated shows that the size is false, without inflating the rest.
        data = inflater.decompress(packed, size + 1)
    except zlib.error as error:
        raise ValueError(str(error)) from error
    if len(data) != size or not inflater.eof:
        raise ValueError("its size is not the stated one")
    return data


def apply(old: bytes, hunk: BinaryHunk) -> bytes:
    """Return the contents that a hunk makes of `old`. Raises Misfit if a delta does not fit."""
    if not hunk.is_delta:
        return hunk.data

    stream = iter(hunk.data)
    new = bytearray()
    try:
        old_size = _read_size(stream)
        new_size = _read_size(stream)
        for instruction in stream:
            if instruction & _HIGH_BIT:
                new += old[_read_copy(instruction, stream)]
            else:
                # Any other instruction is the number of bytes to insert, and they follow it.
                new += bytes([next(stream) for _ in range(instruction)])
            if len(new) > min(new_size, MOST_BYTES):
                break
    except StopIteration:
        raise Misfit("its binary delta is cut short") from None
    if old_size != len(old) or new_size != len(new):
        raise Misfit("its binary delta was made for another file")
    return bytes(new)


def _read_size(stream: Iterator[int]) -> int:
    """Read a number that is written seven bits to a byte, lowest first."""
    size = 0
    shift = 0
    byte = next(stream)
    # The high bit says that another byte follows.
    while byte & _HIGH_BIT and shift < 64:
        size |= (byte & _LOW_BITS) << shift
        shift += 7
        byte = next(stream)
    return size | byte << shift


def _read_copy(instruction: int, stream: Iterator[int]) -> slice:
    """Read which part of the old file to copy.

    The offset has four bytes and the length three. Only those whose bit is set in the instruction
    are written; the others are zero.
    """
    operands = bytearray(7)
    for index in range(len(operands)):
        if instruction & (1 << index):
            operands[index] = next(stream)
    offset = int.from_bytes(operands[:4], "little")
    length = int.from_bytes(operands[4:], "little") or _LENGTH_FOR_ZERO
    return slice(offset, offset + length)
