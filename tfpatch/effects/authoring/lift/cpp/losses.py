"""Names the C++ that a cut leaves behind, where the copy may behave otherwise for it.

Code that the copy calls is either taken or missed by the compiler. This is about the rest.
"""

from collections.abc import Collection, Sequence

from tfpatch.effects.authoring.lift.cpp import (
    borrowing,
    declarations,
    pieces,
    registering,
    versions,
)
from tfpatch.effects.authoring.lift.cpp.borrowing import Surroundings
from tfpatch.effects.authoring.lift.cpp.pieces import Kind, Piece
from tfpatch.effects.authoring.lift.result import Lifting, Searchable
from tfpatch.model.ops import roles


def name_dropped_code(
    lifting: Lifting,
    origin: str,
    all_pieces: Sequence[Piece],
    *,
    kept: set[Piece],
    copies: Collection[Piece],
) -> None:
    """Name what was cut away although it mentions an op, or acts on the copies' originals."""
    dropped = [piece for piece in all_pieces if piece.kind is Kind.CODE and piece not in kept]
    reasons = [
        *_mentions_of_the_ops(lifting, dropped),
        *_work_at_startup(all_pieces, dropped, copies=copies),
        *_divided_state(dropped, copies=copies),
    ]
    for reason in reasons:
        lifting.leave(origin, reason)


def _mentions_of_the_ops(lifting: Lifting, dropped: Sequence[Piece]) -> list[str]:
    strings = {f'"{op}"' for op in lifting.ops}
    reasons = []
    for piece in dropped:
        if piece.words[0] in registering.MACROS:
            continue  # it is another op's, or goes into another file of the set
        if strings.intersection(piece.words):
            reasons.append(
                f"{_label_of(piece)} names the op, but no registration of the op uses it"
            )
    return reasons


def _work_at_startup(
    all_pieces: Sequence[Piece], dropped: Sequence[Piece], *, copies: Collection[Piece]
) -> list[str]:
    """Describe the registrations that the copies do not get, such as a variant's decoder."""
    # A constant is the same thing wherever it is, so its copy needs no registration.
    copied = pieces.names_of(copy for copy in copies if not declarations.is_variable(copy.words))
    macros_by_use = pieces.macros_by_use(all_pieces)
    reasons = []
    for piece in dropped:
        words = pieces.words_of([piece, *macros_by_use.get(piece, ())])
        if words.isdisjoint(copied) or not words.isdisjoint(registering.MACROS):
            continue
        if _is_registration(piece, words) or _is_there_for_its_initialiser(piece, all_pieces):
            reasons.append(f"{_label_of(piece)} is used on code that was copied for the op")
    return reasons


def _is_registration(piece: Piece, expanded_words: Collection[str]) -> bool:
    return piece.is_macro_use and any("REGISTER_" in word for word in expanded_words)


def _is_there_for_its_initialiser(piece: Piece, all_pieces: Sequence[Piece]) -> bool:
    """Tell whether a piece is a variable that nothing reads."""
    if not piece.is_declaration or not declarations.is_variable(piece.words):
        return False
    return piece.names.isdisjoint(pieces.words_of(set(all_pieces) - {piece}))


def _divided_state(dropped: Sequence[Piece], *, copies: Collection[Piece]) -> list[str]:
    """Describe the state of which there are now two, as the code left behind uses it too."""
    with_state = pieces.names_of(copy for copy in copies if declarations.has_state(copy.words))
    reasons = []
    for name in sorted(with_state):
        users = sorted({_label_of(piece) for piece in dropped if name in piece.words})
        if users:
            reasons.append(
                f"{name} holds state, and its copy is not shared with {', '.join(users)}"
            )
    return reasons


def _label_of(piece: Piece) -> str:
    return ", ".join(sorted(piece.names)) or piece.words[0]


def name_changed_helpers(lifting: Lifting, around: Surroundings, *, kept: set[Piece]) -> None:
    """Name the helpers that the kept pieces use directly, and that are otherwise in the target."""
    if lifting.target is None:
        return
    left_to_target = pieces.words_of(kept) - pieces.names_of(kept)
    for header, header_pieces in around.pieces_by_file.items():
        used = left_to_target & pieces.names_of(header_pieces)
        if not used or not roles.is_header(header):
            continue
        changed = versions.changed(
            used,
            ours=_with_source(lifting.source, header),
            theirs=_with_source(lifting.target, header),
        )
        if changed:
            names = ", ".join(sorted(changed))
            lifting.leave(
                header, f"the ops will use the target's version of {names}, which differs"
            )


def _with_source(tree: Searchable, header: str) -> list[Piece]:
    """Return the pieces of a header, and of the source behind it."""
    source = borrowing.source_behind(header)
    return [*pieces.split(tree.text(header)), *pieces.split(tree.text(source))]
