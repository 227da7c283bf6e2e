"""Puts a choice of a file's pieces together again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tfpatch.effects.authoring.lift.cpp.pieces import Kind, Piece

_OPENING = "\nnamespace {\n"
_CLOSING = "}  // namespace\n"


@dataclass(kw_only=True)
class _Block:
    """The file, or a namespace or an `#if` that is open in it."""

    text: str
    is_needed: bool = False


def join(pieces: Sequence[Piece], kept: Collection[Piece], *, hidden: Collection[Piece]) -> str:
    """Write the kept pieces, with the namespaces and conditions around them.

    The `hidden` ones go into an unnamed namespace, so that they cannot clash with their originals.
    """
    blocks = [_Block(text="")]
    macros: set[str] = set()
    for piece in pieces:
        if piece.kind in (Kind.OPENING, Kind.IF):
            blocks.append(_Block(text=piece.text))
        elif piece.kind in (Kind.CLOSING, Kind.ENDIF) and len(blocks) > 1:
            closed = blocks.pop()
            if closed.is_needed:
                _add(blocks[-1], closed.text + piece.text)
        elif piece.kind is Kind.OTHER_DIRECTIVE:  # such as `#else`
            blocks[-1].text += piece.text
        elif piece.kind is Kind.UNDEF and piece.names <= macros:
            macros -= piece.names
            _add(blocks[-1], piece.text)
        elif piece in hidden:
            _add(blocks[-1], f"{_OPENING}{piece.text.strip()}\n{_CLOSING}")
        elif piece in kept:
            if piece.kind is Kind.DEFINE:
                macros |= piece.names
            _add(blocks[-1], piece.text)

    joined = "".join(block.text for block in blocks)
    return joined.replace(_CLOSING + _OPENING, "\n")


def _add(block: _Block, text: str) -> None:
    block.text += text
    block.is_needed = True
