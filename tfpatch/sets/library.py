"""Finding the sets that a command names, and putting sets in order."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tfpatch.errors import BadInput, Refused, did_you_mean
from tfpatch.sets import manifest, sources
from tfpatch.sets.folder import MANIFEST, read_folder
from tfpatch.sets.model import PatchSet

MODES = {
    "user": ("user_ops",),
    "standard": ("standard_ops",),
    "xla": ("xla",),
    "all": ("user_ops", "standard_ops", "xla"),
}


def load(folder: Path) -> PatchSet:
    return manifest.parse(read_folder(folder), sources.source_of(folder))


def named(name: str, library: Path) -> PatchSet | None:
    """The set in the folder of that name, or else the one whose manifest gives that name."""
    if (library / name / MANIFEST).is_file():
        return load(library / name)
    for folder in sources.set_folders(library):
        if name.encode() in (folder / MANIFEST).read_bytes() and (found := load(folder)).name == name:
            return found
    return None


def by_name(name: str, library: Path) -> PatchSet:
    if found := named(name, library):
        return found
    known = [folder.name for folder in sources.set_folders(library)]
    raise BadInput(
        f"no set named {name!r} in {library}{did_you_mean(name, known)}",
        hint="`tfpatch list` shows the sets; --patches names another folder of them.",
    )


def by_word(word: str, library: Path) -> PatchSet:
    """A name, or the path of a set or of its manifest."""
    path = Path(word)
    folder = path.parent if path.name == MANIFEST else path
    is_set = (folder / MANIFEST).is_file()
    if os.sep in word or word in (".", "..", MANIFEST):
        if not is_set:
            raise BadInput(f"{word} is not a patch set: {f'it has no {MANIFEST}' if path.exists() else 'no such path'}")
        return load(folder)
    if not is_set:
        return by_name(word, library)
    if (other := named(word, library)) and other.source != sources.source_of(folder):
        raise BadInput(
            f"{word!r} is both a folder here and a different set in {library}",
            hint=f"Write ./{word} or {sources.folder_of(other.source)}.",
        )
    return load(folder)


def select(words: Iterable[str], modes: Iterable[str], library: Path) -> list[PatchSet]:
    chosen: dict[str, PatchSet] = {}
    by_mode = [by_name(name, library) for mode in modes for name in MODES[mode]]
    for found in by_mode + [by_word(word, library) for word in words]:
        if chosen.setdefault(found.name, found).source != found.source:
            raise BadInput(f"two sets are named {found.name}: {chosen[found.name].source} and {found.source}")
    return list(chosen.values())


def with_requirements(chosen: Sequence[PatchSet], applied: Mapping[str, PatchSet], library: Path) -> list[PatchSet]:
    """The chosen sets and all that they require. An applied set that will do is kept as it is."""
    wanted = {found.name: found for found in chosen}
    queue = list(chosen)
    for needy in queue:
        for requirement in needy.requires:
            if requirement.name in wanted:
                continue
            found = applied.get(requirement.name)
            if not found or found.version not in requirement.versions:
                siblings = sources.folder_of(needy.source).parent
                found = named(requirement.name, siblings) or named(requirement.name, library) or found
            if not found or found.name != requirement.name:
                raise BadInput(f"{needy.name} requires {requirement}, which is neither beside it nor in {library}")
            wanted[found.name] = found
            queue.append(found)
    return list(wanted.values())


def in_order(sets: Sequence[PatchSet]) -> list[PatchSet]:
    """Each set after those it requires, and otherwise as given."""
    known = {found.name: found for found in sets}
    ordered: dict[str, PatchSet] = {}

    def place(current: PatchSet, chain: tuple[str, ...]) -> None:
        if current.name in chain:
            raise BadInput(f"sets require each other: {' -> '.join((*chain, current.name))}")
        for requirement in current.requires:
            required = known.get(requirement.name)
            if not required:
                raise Refused(f"{current.name} requires {requirement}", hint=f"Revert {current.name} as well.")
            if required.version not in requirement.versions:
                raise Refused(f"{current.name} requires {requirement}, not version {required.version}")
            if required.name not in ordered:
                place(required, (*chain, current.name))
        ordered.setdefault(current.name, current)

    for found in sets:
        place(found, ())
    return list(ordered.values())
