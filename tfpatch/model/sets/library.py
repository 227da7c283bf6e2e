"""Finding the sets that a command names, and putting sets in order."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfpatch.ground.system.errors import BadInput, Refused, did_you_mean
from tfpatch.model.sets import bare, locations, manifest, whole
from tfpatch.model.sets.folder import MANIFEST, read_folder
from tfpatch.model.sets.model import PatchSet

MODES = {
    "user": ("user_ops",),
    "standard": ("standard_ops",),
    "xla": ("xla",),
    "all": ("user_ops", "standard_ops", "xla"),
}


def load(folder: Path) -> PatchSet:
    return whole.require(manifest.parse(read_folder(folder), locations.source_of(folder)))


def named(name: str, library: Path) -> PatchSet | None:
    """The set in the folder of that name, or else the one whose manifest gives that name."""
    if (library / name / MANIFEST).is_file():
        return load(library / name)
    for folder in locations.set_folders(library):
        if (
            name.encode() in (folder / MANIFEST).read_bytes()
            and (found := load(folder)).name == name
        ):
            return found
    return None


def by_name(name: str, library: Path) -> PatchSet:
    if found := named(name, library):
        return found
    known = [folder.name for folder in locations.set_folders(library)]
    raise BadInput(
        f"no set named {name!r} in {library}{did_you_mean(name, known)}",
        hint="`tfpatch list` shows the sets; --patches names another folder of them.",
    )


def by_word(
    word: str, library: Path, name: str | None = None, options: bare.Options | None = None
) -> PatchSet:
    """A set's name, or a path. `name` and `options` are for a bare patch or series."""
    path = Path(word).parent if Path(word).name in (MANIFEST, bare.SERIES) else Path(word)
    is_set = (path / MANIFEST).is_file()
    is_path = os.sep in word or word in (".", "..", MANIFEST) or word.endswith(bare.SUFFIXES)
    if not is_set and not bare.is_bare(path):
        if not is_path:
            return by_name(word, library)
        raise BadInput(
            f"{word} is not a set: {f'it has no {MANIFEST} or series' if path.exists() else 'no such path'}"
        )
    if (
        not is_path
        and (other := named(word, library))
        and other.source != locations.source_of(path)
    ):
        raise BadInput(
            f"{word!r} is both a path here and a different set in {library}",
            hint=f"Write ./{word} or {locations.folder_of(other.source)}.",
        )
    if is_set:
        return load(path)
    path = path.resolve()
    contents = bare.with_manifest(
        path,
        bare.read(path),
        name or bare.default_name(Path(word) if path.is_file() else path),
        options or {},
    )
    return whole.require(manifest.parse(contents, str(path)))


def is_bare(found: PatchSet) -> bool:
    return bare.MADE_UP_MANIFEST in found.contents


def select(
    words: Iterable[str],
    modes: Iterable[str],
    library: Path,
    name: str | None = None,
    **options: str | int | None,
) -> list[PatchSet]:
    by_path = [by_word(word, library, name, options) for word in words]
    given = [key for key, value in {"name": name, **options}.items() if value is not None]
    if given and not any(map(is_bare, by_path)):
        raise BadInput(
            f"--{given[0]} is for a bare patch or series; a set says that in its manifest"
        )
    chosen: dict[str, PatchSet] = {}
    by_mode = [by_name(word, library) for mode in modes for word in MODES[mode]]
    for found in by_mode + by_path:
        if chosen.setdefault(found.name, found).source != found.source:
            raise BadInput(
                f"two sets are named {found.name}: {chosen[found.name].source} and {found.source}"
            )
    for found in chosen.values():
        whole.warn(found)
    return list(chosen.values())


def resolve(
    words: Iterable[str], modes: Iterable[str], library: Path, **for_bare: Any
) -> list[PatchSet]:
    """The named sets and all that they require, in order."""
    return in_order(with_requirements(select(words, modes, library, **for_bare), {}, library))


def resolve_or_all(words: Sequence[str], modes: Sequence[str], library: Path) -> list[PatchSet]:
    """With none named, every set in the library."""
    everything = (
        []
        if words or modes
        else [str(folder.resolve()) for folder in locations.set_folders(library)]
    )
    if not (words or modes or everything):
        raise BadInput(f"{library} holds no sets")
    return resolve([*words, *everything], modes, library)


def with_requirements(
    chosen: Sequence[PatchSet], applied: Mapping[str, PatchSet], library: Path
) -> list[PatchSet]:
    """The chosen sets and all that they require. An applied set that will do is kept as it is."""
    wanted = {found.name: found for found in chosen}
    queue = list(chosen)
    for needy in queue:
        for requirement in needy.requires:
            if requirement.name in wanted:
                continue
            found = applied.get(requirement.name)
            if not found or found.version not in requirement.versions:
                siblings = locations.folder_of(needy.source).parent
                found = (
                    named(requirement.name, siblings) or named(requirement.name, library) or found
                )
            if not found or found.name != requirement.name:
                raise BadInput(
                    f"{needy.name} requires {requirement}, which is neither beside it nor in {library}"
                )
            if found is not applied.get(found.name):
                whole.warn(found)
            wanted[found.name] = found
            queue.append(found)
    return list(wanted.values())


def in_order(sets: Sequence[PatchSet], absent: Collection[str] = ()) -> list[PatchSet]:
    """Each set after those it requires, and otherwise as given. Those that are `absent` may be missing."""
    known = {found.name: found for found in sets}
    ordered: dict[str, PatchSet] = {}

    def place(current: PatchSet, chain: tuple[str, ...]) -> None:
        if current.name in chain:
            raise BadInput(f"sets require each other: {' -> '.join((*chain, current.name))}")
        for requirement in current.requires:
            required = known.get(requirement.name)
            if not required and requirement.name in absent:
                continue
            if not required:
                raise Refused(
                    f"{current.name} requires {requirement}", hint=f"Revert {current.name} as well."
                )
            if required.version not in requirement.versions:
                raise Refused(
                    f"{current.name} requires {requirement}, not version {required.version}"
                )
            if required.name not in ordered:
                place(required, (*chain, current.name))
        ordered.setdefault(current.name, current)

    for found in sets:
        place(found, ())
    return list(ordered.values())
