"""Takes the C++ of some ops: whole files that are theirs alone, and pieces of the others."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from tfpatch.effects.authoring.lift import borrowing, cpp_pieces
from tfpatch.effects.authoring.lift.borrowing import Surroundings
from tfpatch.effects.authoring.lift.cpp_pieces import Kind, Piece
from tfpatch.effects.authoring.lift.result import SEARCHED_FOLDERS, Lifting
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import File
from tfpatch.model.layout import cpp, cpp_calls, naming, places
from tfpatch.model.ops import roles
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.model.tree.view import Overlay

_REGISTERING = (*cpp.OP_MACROS, *cpp.KERNEL_MACROS)
_NAMED_KERNEL = re.compile(
    rf'\b(?:{"|".join(cpp.KERNEL_MACROS)})\([\s\\]*(?:\w*::)*Name\([\s\\]*"(?P<op>[^"]+)"'
)
_SUCCESS = re.compile(r"(?<![\w:])(?:(?:absl::)?OkStatus|Status::OK)\(\)")
_SETTINGS_OF_HEADERS = ("EIGEN_", "USE_", "_USE_")  # such as EIGEN_USE_THREADS
_TEST_MACROS = ("TEST", "TEST_F", "TEST_P", "TYPED_TEST")


def take_sources(lifting: Lifting, *, definitions: Sequence[str], kernels: Sequence[str]) -> None:
    """Take what these files register for the ops, and the headers that only they use."""
    paths = list(dict.fromkeys([*definitions, *kernels]))
    whole = [path for path in paths if _registered(lifting.index, path).keys() <= set(lifting.ops)]
    own_files = _with_own_headers(lifting, whole, users=paths)
    if not all(_stands_alone(lifting, path, own_files) for path in own_files):
        # A header that went along whole could not see the copies that are made for its source.
        own_files = [path for path in own_files if path in whole]
        own_files = [path for path in own_files if _stands_alone(lifting, path, [path])]
    shared = [path for path in paths if path not in own_files]

    for path in own_files:
        lifting.take_whole(path)
        is_usual = posixpath.dirname(path) in (places.OPS, places.USER_OPS)
        if path in definitions and not is_usual:
            new_path = lifting.new_path(places.OPS, "_op.cc")
            lifting.take(path, lifting.text(path), path=new_path, is_whole=True)
    for path in shared:
        folder = places.KERNELS
        if path in definitions:
            folder = places.OPS
        elif path.startswith(places.XLA_KERNELS):
            folder = places.XLA_KERNELS
        text, lenders = _cut(lifting, path, op_files=[*paths, *own_files])
        if path in definitions:
            text = _with_literal_specs(lifting, text)
        new_path = lifting.new_path(folder, "_op.cc")
        lifting.take(path, text, path=new_path, is_whole=False, lenders=lenders)
        _confirm_cut(lifting, path)


def _stands_alone(lifting: Lifting, path: str, companions: Collection[str]) -> bool:
    """Tell whether the target, if there is one, has room for a file and has its headers."""
    if lifting.target is None:
        return True
    if lifting.target.code(path):
        return False
    words = {word.decode() for word in lifting.headers.words(path)}
    for header in lifting.headers.reached_from([path]):
        if header in companions or borrowing.is_basic(header):
            continue
        if not lifting.target.code(header):
            return False
        declared = {
            name for piece in cpp_pieces.split(lifting.text(header)) for name in piece.names
        }
        if lifting.target.absent(declared & words, [header]):
            return False
    return True


def _with_literal_specs(lifting: Lifting, text: str) -> str:
    """Write out each attribute that a function supplies, so that wiring can read the signature."""
    for function in dict.fromkeys(re.findall(r"\.Attr\((\w+)\(\)\)", text)):
        body = rf'\b{function}\(\) {{\s*return ((?:"[^"\n]*"\s*)+);\s*}}'
        specs = set()
        for path in lifting.cpp_files_with(f"{function}() {{"):
            specs.update(re.findall(body, lifting.text(path)))
        if len(specs) == 1:
            text = text.replace(f".Attr({function}())", f".Attr({specs.pop()})")
    return text


def _registered(index: SourceIndex, path: str) -> dict[str, set[str]]:
    """Return the ops for which a file registers anything, each with the devices."""
    code = index.code(path)
    devices: dict[str, set[str]] = {op.name: {"definition"} for op in code.ops}
    for kernel in code.kernels:
        devices.setdefault(kernel.op, set()).add(kernel.device)
    return devices


def _confirm_cut(lifting: Lifting, origin: str) -> None:
    """Refuse pieces that register more or less than the shared file does for the ops."""
    taken = lifting.taken[origin]
    tree = Overlay(lifting.index.tree, {origin: File(taken.data)})
    actual = _registered(SourceIndex(tree), origin)
    expected = _registered(lifting.index, origin)
    others = sorted(actual.keys() - set(lifting.ops))
    if others:
        raise Refused(
            f"{origin} registers {', '.join(others)} in a way that cannot be cut away",
            hint="Lift them together, with an --op for each.",
        )
    for op in lifting.ops:
        if actual.get(op) != expected.get(op):
            raise Refused(f"what {origin} registers for {op} cannot be cut out of it")
        if "GPU" in actual.get(op, ()):
            lifting.leave(origin, "its GPU kernels are registered, but no .cu.cc file is taken")


def _with_own_headers(lifting: Lifting, whole: list[str], *, users: list[str]) -> list[str]:
    """Return the files that no other op needs: those of `whole` that stay so, and their headers."""
    files = list(whole)
    for path in files:  # which grows
        for header in filter(None, lifting.headers.includes(path).values()):
            if header in files or borrowing.is_basic(header):
                continue
            if lifting.target and lifting.target.code(header):
                continue
            start = header.removesuffix(roles.HEADER_ENDING)
            endings = (roles.SOURCE_ENDING, *roles.KERNEL_COMPANION_ENDINGS)
            family = [start + ending for ending in endings if lifting.index.read(start + ending)]
            includers = set(lifting.cpp_files_with(f'"{header}"'))
            registered = set().union(*(_registered(lifting.index, file) for file in family))
            is_own = includers <= {*files, *family, *users} and registered <= set(lifting.ops)
            if is_own and includers.isdisjoint(set(users) - set(whole)):
                files += [file for file in family if file not in files]
    return [path for path in files if not _serves_others(lifting, path, files)]


def _serves_others(lifting: Lifting, path: str, files: Collection[str]) -> bool:
    header = path.removesuffix(roles.SOURCE_ENDING) + roles.HEADER_ENDING
    return header not in files and header in lifting.headers.includes(path).values()


def _cut(lifting: Lifting, path: str, *, op_files: Sequence[str]) -> tuple[str, list[str]]:
    """Return the ops' registrations in a file with all that they need, and its other origins."""
    text = lifting.text(path)
    lines = _registering_lines(lifting, path)
    pieces = [_without_other_kernels(piece, lifting.ops) for piece in cpp_pieces.split(text)]
    roots = []
    for piece in pieces:
        if lines.intersection(piece.lines) or _registers_something_else(piece, lifting.ops):
            roots.append(piece)
    around = borrowing.surroundings(lifting, path, pieces, roots=roots, op_files=op_files)

    # What a shared header declares is the target's to define. A template cannot be left to it.
    header_by_name = {}
    for header, its_pieces in around.pieces_by_file.items():
        for piece in its_pieces:
            is_declaration = piece.kind is Kind.CODE and not piece.is_alias
            if is_declaration and roles.is_header(header) and piece not in around.copyable:
                header_by_name.update(dict.fromkeys(piece.names, header))
    usable = []
    for piece in pieces:
        is_exported = piece.kind is Kind.CODE and not piece.is_private and not piece.is_template
        if not is_exported or piece.is_alias or piece.names.isdisjoint(header_by_name):
            usable.append(piece)
    kept = cpp_pieces.needed_by(roots, [*around.copyable, *usable])
    kept.update(piece for piece in pieces if piece.words[:2] == ("using", "namespace"))

    used = {word for piece in kept for word in piece.words}
    _name_what_stays(lifting, path, header_by_name, used, set(pieces) - set(usable))
    lenders = [file for file, lent in around.pieces_by_file.items() if kept.intersection(lent)]
    kept.update(_needed_includes(lifting, path, pieces, used, around))
    # The pieces of other files go between this one's includes and its code.
    inserted: list[Piece] = []
    for file, its_pieces in around.pieces_by_file.items():
        inserted += its_pieces
        if file in lenders or file in around.dissolved:
            kept.update(_needed_includes(lifting, file, its_pieces, used, around))

    hidden = set()
    for piece in kept:
        is_plain = piece.kind is Kind.CODE and not piece.is_alias and not piece.is_private
        if is_plain and piece.names and piece.names.isdisjoint(header_by_name):
            hidden.add(piece)
    _name_dropped_statements(lifting, path, [*inserted, *pieces], kept=kept, hidden=hidden)
    start = next(place for place, piece in enumerate(pieces) if _starts_the_code(piece))
    joined = cpp_pieces.join([*pieces[:start], *inserted, *pieces[start:]], kept, hidden=hidden)
    # The licence is the comment above the first piece, which may be gone.
    licence = re.match(r"/\*.*?\*/\n|(//[^\n]*\n)+", text, re.DOTALL)
    if licence and not joined.startswith(licence[0]):
        joined = licence[0] + joined
    return joined, lenders


def _registers_something_else(piece: Piece, ops: Collection[str]) -> bool:
    """Tell whether a piece is like `REGISTER_INPUT_COLOCATION_EXEMPTION("Op");`."""
    return any(piece.words[1:4] == ("(", f'"{op}"', ")") for op in ops)


def _name_dropped_statements(
    lifting: Lifting, path: str, pieces: list[Piece], *, kept: set[Piece], hidden: set[Piece]
) -> None:
    """Name what was cut away although it mentions an op, or registers one of the copied types."""
    strings = {f'"{op}"' for op in lifting.ops}
    copied = {name for piece in hidden for name in piece.names}
    for piece in pieces:
        if piece in kept or piece.kind is not Kind.CODE:
            continue
        macro = piece.words[0]
        is_registration = "REGISTER_" in macro and macro not in _REGISTERING
        if is_registration and copied.intersection(piece.words):
            lifting.leave(path, f"{macro} is used on code that was copied for the op")
        elif strings.intersection(piece.words):
            name = ", ".join(sorted(piece.names)) or macro
            lifting.leave(path, f"{name} names the op, but no registration of the op uses it")


def _starts_the_code(piece: Piece) -> bool:
    return piece.kind in (Kind.OPENING, Kind.CODE)


def _registering_lines(lifting: Lifting, path: str) -> set[int]:
    """Return the lines that register something for the ops, themselves or through macros."""
    code = lifting.index.code(path)
    lines = {op.line for op in code.ops if op.name in lifting.ops}
    lines.update(kernel.line for kernel in code.kernels if kernel.op in lifting.ops)
    # `kernels` has only the first of those that differ in nothing but their types.
    strings = {f'"{op}"' for op in lifting.ops}
    for place, word in enumerate(code.words):
        if word in strings and code.words[place - 1] == "=":
            is_array = code.words[place - 2] == "]"
            strings.add(code.words[place - 4 if is_array else place - 2])
    for call in cpp_calls.calls_of(code.words, *_REGISTERING):
        if strings.intersection(call.arguments):
            lines.add(code.lines[call.start])
    return lines


def _without_other_kernels(piece: Piece, ops: Collection[str]) -> Piece:
    """Remove from a macro the kernels that it registers for other ops."""
    if piece.kind is not Kind.DEFINE:
        return piece
    text = piece.text
    for match in reversed(list(_NAMED_KERNEL.finditer(text))):
        if match["op"] in ops:
            continue
        depth = 0
        for bracket in re.finditer(r"\(|\)(;?[ \t]*(\\\n[ \t]*)?)", text[match.start() :]):
            depth += 1 if bracket[0] == "(" else -1
            if depth == 0:
                text = text[: match.start()] + text[match.start() + bracket.end() :]
                break
    text = re.sub(r"[ \t]*\\\n[ \t]*\n\Z", "\n", text)
    return replace(piece, text=text, words=tuple(cpp_pieces.words_of(text)))


def _name_what_stays(
    lifting: Lifting, path: str, header_by_name: dict[str, str], used: set[str], omitted: set[Piece]
) -> None:
    """Name the shared code behind the ops. A target may have it in a form that predates them."""
    names = {name for piece in omitted for name in piece.names}
    for kernel in lifting.index.code(path).kernels:
        if kernel.op in lifting.ops:
            names.add(kernel.implementation)
    for name in sorted(names & used & header_by_name.keys()):
        reason = f"{name} also serves other ops, so the target's own is used, which may be older"
        lifting.leave(header_by_name[name], reason)


def _needed_includes(
    lifting: Lifting, path: str, pieces: list[Piece], used: set[str], around: Surroundings
) -> list[Piece]:
    """Return a file's includes, but for those that only the pieces which were cut away need."""
    headers = lifting.headers
    located = headers.includes(path)
    remaining = set(filter(None, located.values()))
    names = {word for word in used if word.isidentifier()}
    absent_anyway = headers.absent(names, remaining)
    includes = []
    for piece in pieces:
        if piece.kind is Kind.DEFINE and piece.words[1].startswith(_SETTINGS_OF_HEADERS):
            includes.append(piece)
        if piece.kind is not Kind.INCLUDE:
            continue
        header = located.get(piece.words[1].strip('"'))
        if header in around.dissolved:
            continue
        is_lacking = header and lifting.target and not lifting.target.code(header)
        if header and (is_lacking or not borrowing.is_basic(header)):
            its_pieces = cpp_pieces.split(lifting.text(header))
            declared = {name for other in its_pieces for name in other.names}
            if roles.is_proto(header):
                types = re.findall(rb"(?:message|enum) (\w+)", headers.code(header))
                declared = {name.decode() for name in types}
            is_replaceable = headers.absent(names, remaining - {header}) == absent_anyway
            if is_replaceable and declared.isdisjoint(used):
                remaining.discard(header)
                continue
        includes.append(piece)
    return includes


def take_tests(lifting: Lifting) -> list[str]:
    """Take the C++ test cases that name one of the ops, and return the files that they are from."""
    origins = []
    candidates = []
    for op in lifting.ops:
        candidates += lifting.index.holding(
            SEARCHED_FOLDERS, roles.CPP_TEST_ENDING, f'"{op}"', True
        )
    for source in filter(roles.is_standard_source, lifting.taken):
        beside = source.removesuffix(roles.SOURCE_ENDING) + roles.CPP_TEST_ENDING
        is_only_theirs = _registered(lifting.index, source).keys() <= set(lifting.ops)
        if is_only_theirs and lifting.index.read(beside):
            candidates.append(beside)
    for path in dict.fromkeys(candidates):
        if not path.startswith((f"{places.KERNELS}/", f"{places.OPS}/")):
            lifting.leave(path, "it tests another part of TensorFlow with the op")
            continue
        tested = lifting.taken.get(path.removesuffix(roles.CPP_TEST_ENDING) + roles.SOURCE_ENDING)
        if tested and tested.is_whole:
            lifting.take_whole(path)
            origins.append(path)
            continue
        text = _cut_test(lifting, path)
        if not text:
            lifting.leave(path, "no plain case in it can be told to be the op's")
            continue
        folder = places.OPS if path.startswith(places.OPS) else places.KERNELS
        ending = f"_{naming.stem(folder)}{roles.CPP_TEST_ENDING}"
        lifting.take(path, text, path=lifting.new_path(folder, ending), is_whole=False)
        origins.append(path)
    return origins


def _cut_test(lifting: Lifting, path: str) -> str | None:
    pieces = cpp_pieces.split(lifting.text(path))
    strings = {f'"{op}"' for op in lifting.ops}
    cases = []
    for piece in pieces:
        if piece.kind is Kind.CODE and piece.words[0] in _TEST_MACROS:
            needed = cpp_pieces.needed_by([piece], pieces)
            if any(strings.intersection(other.words) for other in needed):
                cases.append(piece)
    if not cases:
        return None
    suites = {case.words[2] for case in cases}
    for piece in pieces:
        is_macro_use = piece.kind is Kind.CODE and piece.words[0] not in _TEST_MACROS
        if is_macro_use and not piece.names and suites.intersection(piece.words):
            cases.append(piece)  # such as INSTANTIATE_TEST_SUITE_P
    kept = cpp_pieces.needed_by(cases, pieces)
    for piece in pieces:
        if piece.kind is Kind.INCLUDE or piece.words[:2] == ("using", "namespace"):
            kept.add(piece)
    return cpp_pieces.join(pieces, kept, hidden=())


def respell(lifting: Lifting) -> list[str]:
    """Write success as every release does, and return the files that this changes."""
    changed = []
    for origin, taken in lifting.taken.items():
        # Outside TensorFlow's namespace, or beside Abseil's type, `Status` may mean another thing.
        is_plain = "namespace tensorflow" in taken.text and "absl::Status " not in taken.text
        if roles.is_cpp(taken.path) and is_plain and _SUCCESS.search(taken.text):
            lifting.taken[origin] = replace(taken, text=_SUCCESS.sub("Status()", taken.text))
            changed.append(taken.path)
    return changed
