"""Finds the specialisations and overloads that macros define.

No piece uses these by name. Without them the code still compiles, and runs the general version.
"""

from collections.abc import Collection, Sequence

from tfpatch.effects.authoring.lift.cpp import declarations, pieces, registering
from tfpatch.effects.authoring.lift.cpp.pieces import Kind, Piece


def of(names: Collection[str], file_pieces: Sequence[Piece]) -> list[Piece]:
    """Return the uses of macros that define a further version of one of these names."""
    found = []
    for use, macros in pieces.macros_by_use(file_pieces).items():
        if not pieces.words_of([use, *macros]).isdisjoint(registering.MACROS):
            continue
        if any(_defined_by(macro).intersection(names) for macro in macros):
            found.append(use)
    return found


def _defined_by(macro: Piece) -> set[str]:
    """Return the names of the code that a macro stands for. A mere declaration has none."""
    assert macro.kind is Kind.DEFINE
    body = macro.words[2:]
    if "{" not in body:
        return set()
    if body[0] == "(":
        body = body[body.index(")") + 1 :]
    return set(declarations.names_in(body))
