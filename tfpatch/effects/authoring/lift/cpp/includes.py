"""Chooses the includes that a file still needs when most of its pieces are cut away."""

import re
from collections.abc import Collection, Sequence

from tfpatch.effects.authoring.lift.cpp import borrowing, pieces
from tfpatch.effects.authoring.lift.cpp.pieces import Kind, Piece
from tfpatch.effects.authoring.lift.result import Lifting
from tfpatch.model.ops import roles

_SETTINGS_OF_HEADERS = ("EIGEN_", "USE_", "_USE_")  # such as EIGEN_USE_THREADS
_TYPE_IN_PROTO = re.compile(rb"(?:message|enum) (\w+)")


def still_needed(
    lifting: Lifting,
    path: str,
    file_pieces: Sequence[Piece],
    *,
    used: set[str],
    dissolved: Collection[str],
) -> list[Piece]:
    """Return a file's includes and their settings, less those that no `used` word needs.

    Only a header that might be absent from some release is dropped. The others do no harm.
    """
    headers = lifting.source.headers
    located = headers.includes(path)
    remaining = set(lifting.source.included_by(path))
    names = {word for word in used if word.isidentifier()}
    absent_anyway = headers.absent(names, remaining)

    needed = []
    for piece in file_pieces:
        if piece.kind is Kind.DEFINE and piece.words[1].startswith(_SETTINGS_OF_HEADERS):
            needed.append(piece)
        if piece.kind is not Kind.INCLUDE:
            continue
        header = located.get(piece.words[1].strip('"'))
        if header in dissolved:
            continue
        if header and (lifting.target_lacks(header) or borrowing.may_lend(header)):
            others_suffice = headers.absent(names, remaining - {header}) == absent_anyway
            if others_suffice and _declared_in(lifting, header).isdisjoint(used):
                remaining.discard(header)
                continue
        needed.append(piece)
    return needed


def _declared_in(lifting: Lifting, header: str) -> set[str]:
    if roles.is_proto(header):
        types = _TYPE_IN_PROTO.findall(lifting.source.headers.code(header))
        return {name.decode() for name in types}
    return pieces.names_of(pieces.split(lifting.source.text(header)))
