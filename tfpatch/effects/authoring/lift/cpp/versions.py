"""Tells which C++ names the target has in a version that is too old for the lifted ops.

Nearly every line differs between two releases, so a difference alone shows nothing. These do:

- A kernel's class, or a base of it, is not the same. It may well not know of the new op.
- A function or a template takes a number of arguments that the target's does not.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from tfpatch.effects.authoring.lift.cpp import declarations
from tfpatch.effects.authoring.lift.cpp.pieces import Piece

_PREFIX_OF_COPIES = "Lifted"


def name_of_copy(name: str) -> str:
    """Name the newer version of something, which stands beside the target's own."""
    return _PREFIX_OF_COPIES + name


def with_bases(classes: Collection[str], pieces: Iterable[Piece]) -> set[str]:
    """Return these classes, and all from which the pieces derive them."""
    by_name = _by_name(pieces)
    names = list(classes)
    for name in names:  # which grows
        for piece in by_name.get(name, ()):
            bases = declarations.bases_of(piece.words)
            names += [base for base in bases if base not in names]
    return set(names)


def outdated(
    *, ours: Sequence[Piece], theirs: Sequence[Piece], kernel_classes: Collection[str]
) -> set[str]:
    """Return the names that both sides declare, and of which the target's will not do."""
    their_pieces = _by_name(theirs)
    names = set()
    for name, our_versions in _by_name(ours).items():
        their_versions = their_pieces.get(name)
        if not their_versions:
            continue
        if name in kernel_classes:
            is_outdated = _code_of(our_versions) != _code_of(their_versions)
        else:
            is_outdated = not _shapes_of(our_versions) <= _shapes_of(their_versions)
        if is_outdated:
            names.add(name)
    return names


def changed(names: Iterable[str], *, ours: Sequence[Piece], theirs: Sequence[Piece]) -> set[str]:
    """Return those of the names that both sides declare, and whose code is not the same."""
    our_pieces = _by_name(ours)
    their_pieces = _by_name(theirs)
    in_both = set(names) & our_pieces.keys() & their_pieces.keys()
    return {name for name in in_both if _code_of(our_pieces[name]) != _code_of(their_pieces[name])}


def _by_name(pieces: Iterable[Piece]) -> dict[str, list[Piece]]:
    by_name = defaultdict(list)
    for piece in pieces:
        # An enum has several names, and so may an operator. Neither could be renamed alone.
        if piece.is_declaration and len(piece.names) == 1 and "operator" not in piece.words[:8]:
            [name] = piece.names
            by_name[name].append(piece)
    return by_name


def _code_of(versions: Sequence[Piece]) -> list[tuple[str, ...]]:
    return [piece.words for piece in versions]


def _shapes_of(versions: Sequence[Piece]) -> set[declarations.Shape]:
    """Return the shapes of a function's overloads, or that of a class without its methods."""
    for piece in versions:
        if declarations.is_class(piece.words):
            # The template comes before its specialisations, which have fewer parameters.
            return {declarations.shape_of(versions[0].words)}
    return {declarations.shape_of(piece.words) for piece in versions}
