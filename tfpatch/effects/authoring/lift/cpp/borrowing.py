"""Chooses the pieces of headers, and of the sources behind them, that go along with an op.

With a target, those are what the target lacks or has in too old a version. Without one, they are
the classes that no other code uses.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from tfpatch.effects.authoring.lift.cpp import declarations, pieces, registering, versions
from tfpatch.effects.authoring.lift.cpp.pieces import Kind, Piece
from tfpatch.effects.authoring.lift.result import Lifting, Searchable
from tfpatch.model.layout import places
from tfpatch.model.ops import roles

# A copy of a part of these would not work with the rest, so what they lack is only named.
_BASIC_FOLDERS = (places.FRAMEWORK_FOLDER, f"{places.CORE}/platform", f"{places.CORE}/lib")
_LENDING_FOLDERS = (f"{places.CORE}/", f"{places.XLA_KERNELS}/")
# These functions are written on top of XLA's builder, as kernels are. The folder has moved.
_XLA_LIBRARY = "/xla/client/lib/"


@dataclass(kw_only=True)
class Surroundings:
    """The headers of one source, and what may be copied from them."""

    pieces_by_file: dict[str, list[Piece]] = field(default_factory=dict)  # a header before its user
    copyable: list[Piece] = field(default_factory=list)
    dissolved: set[str] = field(default_factory=set)  # the target lacks these files altogether
    outdated: set[str] = field(default_factory=set)  # a copy of one of these needs a new name

    @property
    def all_pieces(self) -> list[Piece]:
        return [piece for file_pieces in self.pieces_by_file.values() for piece in file_pieces]


def may_lend(header: str) -> bool:
    """Tell whether a header's code can be copied. The framework's cannot, nor a proto's."""
    if header.startswith(_BASIC_FOLDERS) or not roles.is_header(header):
        return False
    return header.startswith(_LENDING_FOLDERS) or _XLA_LIBRARY in header


def source_behind(header: str) -> str:
    """Return the path of the source that goes with a header, whether or not there is one."""
    return header.removesuffix(roles.HEADER_ENDING) + roles.SOURCE_ENDING


def surroundings(
    lifting: Lifting,
    path: str,
    file_pieces: list[Piece],
    *,
    roots: list[Piece],
    op_files: Sequence[str],
) -> Surroundings:
    """Read the headers of a source with these pieces, of which the roots register the ops."""
    around = Surroundings()
    _read_headers(lifting, path, around, reading={path})
    if lifting.target is None:
        around.copyable = _classes_of_the_ops(lifting, around, file_pieces, roots, op_files)
        return around

    wanted_by_header = _wanted_from_headers(lifting, lifting.target, path, file_pieces, around)
    for header, wanted in wanted_by_header.items():
        for piece in around.pieces_by_file[header]:
            if piece.names and piece.names <= wanted:
                around.copyable.append(piece)

    # The source behind one header may need something more from another.
    while True:
        used = pieces.words_of(pieces.needed_by(roots, [*around.copyable, *file_pieces]))
        headers = [header for header, wanted in wanted_by_header.items() if wanted & used]
        if not headers:
            return around
        for header in headers:
            wanted = wanted_by_header.pop(header)
            if source_behind(header) != path:
                _read_source_behind(lifting, header, around, wanted=wanted)


def _read_headers(lifting: Lifting, path: str, around: Surroundings, *, reading: set[str]) -> None:
    for header in lifting.source.included_by(path):
        if not may_lend(header) or header in reading or header in lifting.taken:
            continue
        reading.add(header)
        if lifting.target_lacks(header):
            around.dissolved.add(header)
        _read_headers(lifting, header, around, reading=reading)
        header_pieces = registering.pieces_for_the_ops(lifting, header)
        around.pieces_by_file[header] = _without_guard(header_pieces)


def _without_guard(header_pieces: list[Piece]) -> list[Piece]:
    if [piece.kind for piece in header_pieces[:2]] == [Kind.IF, Kind.DEFINE]:
        return header_pieces[2:-1]
    return [piece for piece in header_pieces if piece.words[:2] != ("pragma", "once")]


def _wanted_from_headers(
    lifting: Lifting, target: Searchable, path: str, file_pieces: list[Piece], around: Surroundings
) -> dict[str, set[str]]:
    """Return the names in each header that the target lacks, or has in too old a version."""
    reached = lifting.source.headers.reached_from(lifting.source.included_by(path))
    present = [header for header in reached if target.has(header)]
    kernel_classes = versions.with_bases(
        registering.kernel_classes(lifting, path), [*around.all_pieces, *file_pieces]
    )

    wanted_by_header = {}
    for header, header_pieces in around.pieces_by_file.items():
        names = pieces.names_of(header_pieces)
        if header in around.dissolved:
            wanted_by_header[header] = names
            continue
        outdated = outdated_in(lifting, header, kernel_classes=kernel_classes)
        around.outdated |= outdated
        absent = target.headers.absent(names, present)
        wanted_by_header[header] = outdated | absent
        # The members of a new enum often have names that other headers use too.
        declared_by_target = pieces.names_of(pieces.split(target.text(header)))
        for piece in header_pieces:
            if piece.names & absent and piece.names.isdisjoint(declared_by_target):
                wanted_by_header[header] |= piece.names
    return wanted_by_header


def outdated_in(lifting: Lifting, header: str, *, kernel_classes: Collection[str]) -> set[str]:
    """Return the names that a header declares, and of which the target's version will not do."""
    assert lifting.target
    ours = pieces.split(lifting.source.text(header))
    theirs = pieces.split(lifting.target.text(header))
    outdated = versions.outdated(ours=ours, theirs=theirs, kernel_classes=kernel_classes)

    # A kernel's methods may be all that has changed.
    declared_kernels = pieces.names_of(ours).intersection(kernel_classes)
    if declared_kernels:
        ours = pieces.split(lifting.source.text(source_behind(header)))
        theirs = pieces.split(lifting.target.text(source_behind(header)))
        changed = versions.outdated(ours=ours, theirs=theirs, kernel_classes=declared_kernels)
        outdated |= changed & declared_kernels
    return outdated


def _read_source_behind(
    lifting: Lifting, header: str, around: Surroundings, *, wanted: set[str]
) -> None:
    """Add the source that defines what is wanted from a header, with helpers of its own."""
    source = source_behind(header)
    if not lifting.source.has(source):
        return
    left_to_target = pieces.names_of(around.pieces_by_file[header]) - wanted
    around.pieces_by_file[source] = list(pieces.split(lifting.source.text(source)))
    for piece in around.pieces_by_file[source]:
        if piece.names and piece.names.isdisjoint(left_to_target):
            around.copyable.append(piece)


def _classes_of_the_ops(
    lifting: Lifting,
    around: Surroundings,
    file_pieces: list[Piece],
    roots: list[Piece],
    op_files: Sequence[str],
) -> list[Piece]:
    """Return the classes in shared headers that nothing but the ops' own code uses."""
    everything = [*around.all_pieces, *file_pieces]
    needed = pieces.needed_by(roots, everything)
    # Whatever the other registrations reach is shared.
    others = [piece for piece in file_pieces if piece.is_macro_use and piece not in roots]
    only_for_the_ops = needed - pieces.needed_by(others, everything)

    own = []
    for header, header_pieces in around.pieces_by_file.items():
        used_by_the_rest = pieces.words_of(set(header_pieces) - needed)
        for piece in header_pieces:
            if piece not in only_for_the_ops or not declarations.is_class(piece.words):
                continue
            if piece.names & used_by_the_rest:
                continue
            if _files_that_use(lifting.source, piece.names) <= {header, *op_files}:
                own.append(piece)
    return own


def _files_that_use(source: Searchable, names: Collection[str]) -> set[str]:
    files = set()
    for name in names:
        for file in source.cpp_files_with(name):
            if name.encode() in source.headers.words(file):  # and not only in a comment
                files.add(file)
    return files
