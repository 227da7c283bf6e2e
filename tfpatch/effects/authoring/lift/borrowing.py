"""Chooses the pieces of headers, and of the sources behind them, that go along with an op.

With a target, those are what the target lacks. Without one, they are the classes that no other
code uses.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tfpatch.effects.authoring.lift import cpp_pieces
from tfpatch.effects.authoring.lift.cpp_pieces import Kind, Piece
from tfpatch.effects.authoring.lift.result import Lifting
from tfpatch.model.layout import places
from tfpatch.model.ops import roles

# A copy of a part of these would not work with the rest, so what they lack is only named.
_BASIC_FOLDERS = (places.FRAMEWORK_FOLDER, f"{places.CORE}/platform", f"{places.CORE}/lib")


@dataclass(kw_only=True)
class Surroundings:
    """The headers of one source, and what may be copied from them."""

    pieces_by_file: dict[str, list[Piece]] = field(default_factory=dict)  # a header before its user
    copyable: list[Piece] = field(default_factory=list)
    dissolved: set[str] = field(default_factory=set)  # the target lacks these files altogether


def is_basic(header: str) -> bool:
    """Tell whether a header is a part of TensorFlow's framework, or is no plain header of core."""
    is_in_core = header.startswith((f"{places.CORE}/", f"{places.XLA_KERNELS}/"))
    return header.startswith(_BASIC_FOLDERS) or not is_in_core or not roles.is_header(header)


def surroundings(
    lifting: Lifting,
    path: str,
    pieces: list[Piece],
    *,
    roots: list[Piece],
    op_files: Sequence[str],
) -> Surroundings:
    """Read the headers of a source with these pieces, of which the roots register the ops."""
    around = Surroundings()
    _read_headers(lifting, path, around, reading={path})
    if lifting.target is None:
        around.copyable = _classes_of_the_ops(lifting, around, pieces, roots, op_files)
        return around

    included = filter(None, lifting.headers.includes(path).values())
    reached = lifting.headers.reached_from(included)
    present = [header for header in around.pieces_by_file if header not in around.dissolved]
    present += [header for header in reached if lifting.target.code(header)]
    lacking_by_header = {}
    for header, its_pieces in around.pieces_by_file.items():
        names = {name for piece in its_pieces for name in piece.names}
        if header not in around.dissolved:
            names = lifting.target.absent(names, present)
        lacking_by_header[header] = names
        for piece in its_pieces:
            if piece.names and piece.names <= names:
                around.copyable.append(piece)

    # The source behind one header may need something more from another.
    while True:
        needed = cpp_pieces.needed_by(roots, [*around.copyable, *pieces])
        used = {word for piece in needed for word in piece.words}
        headers = [header for header, names in lacking_by_header.items() if names & used]
        if not headers:
            return around
        for header in headers:
            names = lacking_by_header.pop(header)
            source = header.removesuffix(roles.HEADER_ENDING) + roles.SOURCE_ENDING
            if source != path and lifting.index.read(source):
                declared = around.pieces_by_file[header]
                _read_source(lifting, source, around, declared=declared, lacking=names)


def _read_headers(lifting: Lifting, path: str, around: Surroundings, *, reading: set[str]) -> None:
    for header in filter(None, lifting.headers.includes(path).values()):
        if is_basic(header) or header in reading or header in lifting.taken:
            continue
        reading.add(header)
        if lifting.target is not None:
            if not lifting.target.code(header):
                around.dissolved.add(header)
            _read_headers(lifting, header, around, reading=reading)
        around.pieces_by_file[header] = _without_guard(cpp_pieces.split(lifting.text(header)))


def _without_guard(pieces: list[Piece]) -> list[Piece]:
    if [piece.kind for piece in pieces[:2]] == [Kind.IF, Kind.DEFINE]:
        return pieces[2:-1]
    return [piece for piece in pieces if piece.words[:2] != ("pragma", "once")]


def _read_source(
    lifting: Lifting, source: str, around: Surroundings, *, declared: list[Piece], lacking: set[str]
) -> None:
    """Add the source behind a header. It defines what is lacking, with helpers of its own."""
    kept_by_target = {name for piece in declared for name in piece.names} - lacking
    pieces = cpp_pieces.split(lifting.text(source))
    around.pieces_by_file[source] = pieces
    for piece in pieces:
        if piece.names and piece.names.isdisjoint(kept_by_target):
            around.copyable.append(piece)


def _classes_of_the_ops(
    lifting: Lifting,
    around: Surroundings,
    pieces: list[Piece],
    roots: list[Piece],
    op_files: Sequence[str],
) -> list[Piece]:
    """Return the classes in shared headers that nothing but the ops' own code uses."""
    everything = []
    for its_pieces in around.pieces_by_file.values():
        everything += its_pieces
    everything += pieces
    needed = cpp_pieces.needed_by(roots, everything)
    # Whatever the other registrations reach is shared.
    others = []
    for piece in pieces:
        if piece.kind is Kind.CODE and not piece.names and piece not in roots:
            others.append(piece)
    shared = cpp_pieces.needed_by(others, everything)

    own = []
    for header, its_pieces in around.pieces_by_file.items():
        unneeded = [piece for piece in its_pieces if piece not in needed]
        for piece in its_pieces:
            is_class = piece.kind is Kind.CODE and piece.words[-2:] == ("}", ";")
            if not is_class or piece not in needed or piece in shared:
                continue
            if any(piece.names.intersection(other.words) for other in unneeded):
                continue
            users = {file for name in piece.names for file in _users_of(lifting, name)}
            if users <= {header, *op_files}:
                own.append(piece)
    return own


def _users_of(lifting: Lifting, name: str) -> list[str]:
    files = lifting.cpp_files_with(name)
    return [file for file in files if name.encode() in lifting.headers.words(file)]
