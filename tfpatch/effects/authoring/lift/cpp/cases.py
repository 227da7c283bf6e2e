"""Takes the C++ test cases of the ops."""

from tfpatch.effects.authoring.lift.cpp import joining, pieces, registering
from tfpatch.effects.authoring.lift.cpp.pieces import Kind, Piece
from tfpatch.effects.authoring.lift.result import SEARCHED_FOLDERS, Form, Lifting, as_bytes
from tfpatch.model.layout import naming, places
from tfpatch.model.ops import roles

_TEST_MACROS = ("TEST", "TEST_F", "TEST_P", "TYPED_TEST")


def take(lifting: Lifting) -> list[str]:
    """Take the cases that name one of the ops, and return the set's files that hold them."""
    paths = []
    for origin in _candidates(lifting):
        if not origin.startswith((f"{places.KERNELS}/", f"{places.OPS}/")):
            lifting.leave(origin, "it tests another part of TensorFlow with the op")
            continue

        tested = lifting.taken.get(origin.removesuffix(roles.CPP_TEST_ENDING) + roles.SOURCE_ENDING)
        if tested and tested.form is Form.WHOLE:
            paths.append(lifting.take_whole(origin))
            continue

        text = _cut(lifting, origin)
        if text:
            folder = places.OPS if origin.startswith(places.OPS) else places.KERNELS
            ending = f"_{naming.stem(folder)}{roles.CPP_TEST_ENDING}"
            paths.append(lifting.take_cut(origin, as_bytes(text), folder=folder, ending=ending))
    return paths


def _candidates(lifting: Lifting) -> list[str]:
    """Return the tests that name an op, or that lie beside a source which is only the ops'."""
    index = lifting.source.index
    tests = []
    for op in lifting.ops:
        tests += index.holding(SEARCHED_FOLDERS, roles.CPP_TEST_ENDING, f'"{op}"', tests=True)
    for taken in lifting.taken.values():
        if not roles.is_standard_source(taken.origin):
            continue
        beside = taken.origin.removesuffix(roles.SOURCE_ENDING) + roles.CPP_TEST_ENDING
        if lifting.source.has(beside) and registering.is_only_for_the_ops(lifting, taken.origin):
            tests.append(beside)
    return list(dict.fromkeys(tests))


def _cut(lifting: Lifting, origin: str) -> str | None:
    """Return a test with only the ops' cases. If there can be none, say why in the report."""
    file_pieces = pieces.split(lifting.source.text(origin))
    strings = {f'"{op}"' for op in lifting.ops}
    cases = []
    for piece in filter(_is_case, file_pieces):
        if strings & pieces.words_of(pieces.needed_by([piece], file_pieces)):
            cases.append(piece)
    if not cases:
        lifting.leave(origin, "no plain case in it can be told to be the op's")
        return None

    suites = {case.words[2] for case in cases}
    for piece in file_pieces:
        if piece.is_macro_use and not _is_case(piece) and suites.intersection(piece.words):
            cases.append(piece)  # such as INSTANTIATE_TEST_SUITE_P
    kept = pieces.needed_by(cases, file_pieces)

    out_of_reach = sorted(_private_copies(lifting, origin) & pieces.words_of(kept))
    if out_of_reach:
        lifting.leave(origin, f"its cases use {out_of_reach[0]}, of which the copy is private")
        return None

    for header in lifting.source.included_by(origin):
        if lifting.target_lacks(header) and header not in lifting.taken:
            lifting.leave(origin, f"it includes {header}, which the target lacks")
            return None

    for piece in file_pieces:
        if piece.kind is Kind.INCLUDE or piece.is_using_directive:
            kept.add(piece)
    return joining.join(file_pieces, kept, hidden=())


def _is_case(piece: Piece) -> bool:
    return piece.kind is Kind.CODE and piece.words[0] in _TEST_MACROS


def _private_copies(lifting: Lifting, test: str) -> set[str]:
    """Return the names that a test gets from its headers, and that the target's do not have."""
    if lifting.target is None:
        return set()
    headers = lifting.source.included_by(test)
    names: set[str] = set()
    for taken in lifting.taken.values():
        for header in set(headers).intersection(taken.lenders):
            names |= pieces.names_of(pieces.split(lifting.source.text(header)))
    return lifting.target.headers.absent(names, headers)
