"""Finds the C++ files and protos that go into the set as they are."""

from collections.abc import Collection, Sequence

from tfpatch.effects.authoring.lift.cpp import borrowing, pieces, registering
from tfpatch.effects.authoring.lift.result import Lifting
from tfpatch.model.layout import cpp, naming, protos
from tfpatch.model.ops import roles


def among(lifting: Lifting, registrars: Sequence[str]) -> list[str]:
    """Return those of the ops' files that serve nothing else, with their own headers."""
    exclusive = [path for path in registrars if registering.is_only_for_the_ops(lifting, path)]
    files = _with_own_headers(lifting, exclusive, registrars=registrars)
    if all(_stands_alone(lifting, path, companions=files) for path in files):
        return files

    # A header that went along whole could not see the copies that are made for its source.
    sources = [path for path in files if path in exclusive]
    return [path for path in sources if _stands_alone(lifting, path, companions=[path])]


def family_of(header: str) -> list[str]:
    """Return the paths that a header and the sources behind it may have."""
    start = header.removesuffix(roles.HEADER_ENDING)
    return [start + ending for ending in (roles.SOURCE_ENDING, *roles.KERNEL_COMPANION_ENDINGS)]


def _with_own_headers(
    lifting: Lifting, exclusive: list[str], *, registrars: Sequence[str]
) -> list[str]:
    """Return the files that no other op needs: those of `exclusive`, and their headers."""
    source = lifting.source
    files = list(exclusive)
    shared = set(registrars) - set(exclusive)
    for path in files:  # which grows
        for header in source.included_by(path):
            if header in files or not borrowing.may_lend(header) or lifting.target_has(header):
                continue
            family = [member for member in family_of(header) if source.has(member)]
            includers = set(source.cpp_files_with(f'"{header}"'))
            if includers & shared or not includers <= {*files, *family}:
                continue
            if all(registering.is_only_for_the_ops(lifting, member) for member in family):
                files += [member for member in family if member not in files]
    return [path for path in files if not _implements_a_shared_header(lifting, path, files)]


def _implements_a_shared_header(lifting: Lifting, path: str, files: Collection[str]) -> bool:
    header = path.removesuffix(roles.SOURCE_ENDING) + roles.HEADER_ENDING
    return header not in files and header in lifting.source.included_by(path)


def _stands_alone(lifting: Lifting, path: str, *, companions: Collection[str]) -> bool:
    """Tell whether the target, if there is one, has room for a file and has all that it uses."""
    if lifting.target is None:
        return True
    if lifting.target.has(path):
        return False

    source = lifting.source
    words = {word.decode() for word in source.headers.words(path)}
    kernel_classes = registering.kernel_classes(lifting, path)
    for header in source.headers.reached_from([path]):
        if header in companions or not borrowing.may_lend(header):
            continue
        if not lifting.target.has(header):
            return False
        used = words & pieces.names_of(pieces.split(source.text(header)))
        if lifting.target.headers.absent(used, [header]):
            return False
        if used and used & borrowing.outdated_in(lifting, header, kernel_classes=kernel_classes):
            return False
    return True


def take_protos(lifting: Lifting) -> None:
    """Take the protos that the set's C++ includes, if they are new or serve nothing else."""
    wanted = []
    for taken in lifting.taken.values():
        if roles.is_cpp(taken.path):
            for include in cpp.includes(taken.data):
                wanted.append(naming.source_of_header(include.path))

    for proto in wanted:  # which grows
        if not roles.is_proto(proto) or proto in lifting.taken or not lifting.source.has(proto):
            continue
        if lifting.target_lacks(proto) or _is_only_included_by_the_set(lifting, proto):
            lifting.take_whole(proto)
            wanted += lifting.source.included_by(proto)


def _is_only_included_by_the_set(lifting: Lifting, proto: str) -> bool:
    if lifting.target is not None:
        return False
    header = protos.generated_header(proto)
    includers = lifting.source.cpp_files_with(f'"{header}"')
    # A file that was cut has other users of the proto in it, and so has every other release.
    return bool(includers) and all(includer in lifting.taken for includer in includers)
