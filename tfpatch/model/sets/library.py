"""Finding the sets that a command names, and putting sets in order.

A library is a folder that holds sets, each in a subfolder. A user names a set by a word: its name
in the library, or the path of a set's folder, a patch file or a quilt series.
"""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from tfpatch.ground.system.errors import BadInput, Refused, did_you_mean
from tfpatch.ground.system.say import Say
from tfpatch.model.sets import bare, locations, manifest, unread_parts
from tfpatch.model.sets.bare import BareOptions
from tfpatch.model.sets.folder import MANIFEST, read_folder
from tfpatch.model.sets.model import PatchSet, Requirement

# The sets that each value of --mode stands for.
MODES = {
    "user": ("user_ops",),
    "standard": ("standard_ops",),
    "xla": ("xla",),
    "all": ("user_ops", "standard_ops", "xla"),
}


def load(folder: Path) -> PatchSet:
    """Read the set in a folder."""
    patch_set = manifest.parse(read_folder(folder), locations.source_of(folder))
    return unread_parts.refuse_damage(patch_set)


def is_bare(patch_set: PatchSet) -> bool:
    """Return whether the set is a patch file or a quilt series, with no manifest of its own."""
    return bare.MADE_UP_MANIFEST in patch_set.contents


def by_name(name: str, library: Path) -> PatchSet:
    """Return the library's set of this name."""
    patch_set = _look_up(name, library)
    if patch_set:
        return patch_set
    known = [folder.name for folder in locations.set_folders(library)]
    raise BadInput(
        f"no set named {name!r} in {library}{did_you_mean(name, known)}",
        hint="`tfpatch list` shows the sets; --patches names another folder of them.",
    )


def _look_up(name: str, library: Path) -> PatchSet | None:
    """Return the set in the folder of this name, or else the one whose manifest gives the name."""
    if (library / name / MANIFEST).is_file():
        return load(library / name)
    for folder in locations.set_folders(library):
        # Other sets are not loaded, so that a broken one does not stand in the way.
        if name.encode() not in (folder / MANIFEST).read_bytes():
            continue
        patch_set = load(folder)
        if patch_set.name == name:
            return patch_set
    return None


def by_word(
    word: str,
    library: Path,
    *,
    bare_options: BareOptions = bare.NO_OPTIONS,
    takes_source: bool = False,
) -> PatchSet:
    """Return the set that a word names: a path, or a name in the library.

    With `takes_source`, a folder of an op's source needs no manifest.
    """
    path = Path(word)
    if path.name in (MANIFEST, bare.SERIES):
        path = path.parent
    has_manifest = (path / MANIFEST).is_file()
    can_be_name = not _can_only_be_path(word)

    if not has_manifest and not bare.is_bare(path):
        if takes_source and path.is_dir() and not (can_be_name and _look_up(word, library)):
            return _load_source(path)
        if can_be_name:
            return by_name(word, library)
        reason = f"it has no {MANIFEST} or series" if path.exists() else "no such path"
        hint = "`tfpatch adopt` makes a set of an op's own folder." if path.is_dir() else ""
        raise BadInput(f"{word} is not a set: {reason}", hint=hint)
    if can_be_name:
        _refuse_ambiguity(word, path, library)
    if has_manifest:
        return load(path)
    contents = bare.read_as_set(path, bare_options)
    return unread_parts.refuse_damage(manifest.parse(contents, str(path.resolve())))


def _load_source(folder: Path) -> PatchSet:
    # Imported late: it reads C++, which plain patches never need.
    from tfpatch.model.sets.adopted import guessing

    return manifest.parse(guessing.read_as_set(folder), locations.source_of(folder))


def _can_only_be_path(word: str) -> bool:
    return os.sep in word or word in (".", "..", MANIFEST) or word.endswith(bare.SUFFIXES)


def _refuse_ambiguity(word: str, path: Path, library: Path) -> None:
    namesake = _look_up(word, library)
    if namesake and namesake.source != locations.source_of(path):
        raise BadInput(
            f"{word!r} is both a path here and a different set in {library}",
            hint=f"Write ./{word} or {locations.folder_of(namesake.source)}.",
        )


def select(
    words: Iterable[str],
    modes: Iterable[str],
    library: Path,
    *,
    note: Say,
    bare_options: BareOptions = bare.NO_OPTIONS,
    takes_source: bool = False,
) -> list[PatchSet]:
    """Return the sets of these modes and words, each once. `note` gets their patches' notes."""
    named_sets = [
        by_word(word, library, bare_options=bare_options, takes_source=takes_source)
        for word in words
    ]
    if not any(map(is_bare, named_sets)):
        _refuse_bare_options(bare_options)
    sets_of_modes = []
    for mode in modes:
        sets_of_modes += [by_name(name, library) for name in MODES[mode]]

    chosen: dict[str, PatchSet] = {}
    for patch_set in sets_of_modes + named_sets:
        first = chosen.setdefault(patch_set.name, patch_set)
        if first.source != patch_set.source:
            raise BadInput(
                f"two sets are named {patch_set.name}: {first.source} and {patch_set.source}"
            )
    for patch_set in chosen.values():
        _give_notes(patch_set, note)
    return list(chosen.values())


def _refuse_bare_options(options: BareOptions) -> None:
    for option, value in asdict(options).items():
        if value is not None:
            raise BadInput(
                f"--{option} is for a bare patch or series; a set says that in its manifest"
            )


def _give_notes(patch_set: PatchSet, note: Say) -> None:
    for text in unread_parts.notes(patch_set):
        note(text)


def resolve(
    words: Iterable[str],
    modes: Iterable[str],
    library: Path,
    *,
    note: Say,
    bare_options: BareOptions = bare.NO_OPTIONS,
) -> list[PatchSet]:
    """Return the named sets and all that they require, in order."""
    chosen = select(words, modes, library, note=note, bare_options=bare_options)
    return in_order(with_requirements(chosen, applied={}, library=library, note=note))


def resolve_or_all(
    words: Sequence[str], modes: Sequence[str], library: Path, *, note: Say
) -> list[PatchSet]:
    """Return what `resolve` does or, if no set is named, every set in the library."""
    if not words and not modes:
        words = [str(folder.resolve()) for folder in _all_folders(library)]
    return resolve(words, modes, library, note=note)


def _all_folders(library: Path) -> list[Path]:
    """Return the folders of a library's sets or, if it is itself one set or series, that folder."""
    # A pass for the bundled sets would be taken for a pass of the user's own patches.
    if library == locations.bundled_folder() and _has_patches(locations.LOCAL_LIBRARY):
        library = locations.LOCAL_LIBRARY
    if folders := locations.set_folders(library):
        return folders
    if (library / MANIFEST).is_file() or bare.is_bare(library):
        return [library]
    raise BadInput(
        f"{library} holds no sets",
        hint="Name a set, a patch or a series, or make a set with `tfpatch import`.",
    )


def _has_patches(folder: Path) -> bool:
    """Tell whether a folder has patches at any depth, or a list of them, but is no library."""
    if locations.set_folders(folder):
        return False
    for path in folder.rglob("*"):
        if path.name in (MANIFEST, bare.SERIES) or path.name.endswith(bare.SUFFIXES):
            return True
    return False


def with_requirements(
    chosen: Sequence[PatchSet],
    applied: Mapping[str, PatchSet],
    library: Path,
    *,
    note: Say,
) -> list[PatchSet]:
    """Return the chosen sets and all that they require. An applied set that will do is kept."""
    wanted = {patch_set.name: patch_set for patch_set in chosen}
    queue = list(chosen)
    while queue:
        dependant = queue.pop(0)
        for requirement in dependant.requires:
            if requirement.name in wanted:
                continue
            applied_set = applied.get(requirement.name)
            required = _find_required(requirement, dependant, applied_set, library)
            if required is not applied_set:  # whose notes were given when it was applied
                _give_notes(required, note)
            wanted[required.name] = required
            queue.append(required)
    return list(wanted.values())


def _find_required(
    requirement: Requirement, dependant: PatchSet, applied_set: PatchSet | None, library: Path
) -> PatchSet:
    """Return the set for a requirement. If its version will not do, `in_order` says so later."""
    if applied_set and applied_set.version in requirement.versions:
        return applied_set
    beside = locations.folder_of(dependant.source).parent
    name = requirement.name
    required = _look_up(name, beside) or _look_up(name, library) or applied_set
    if not required or required.name != name:
        raise BadInput(
            f"{dependant.name} requires {requirement}, which is neither beside it nor in {library}"
        )
    return required


def stack_of(patch_set: PatchSet, *, among: Sequence[PatchSet]) -> list[PatchSet]:
    """Return a set after all that it requires, out of some sets that are in order."""
    needed = {patch_set.name}
    for other in reversed(among):
        if other.name in needed:
            needed.update(requirement.name for requirement in other.requires)
    return [other for other in among if other.name in needed]


def in_order(sets: Sequence[PatchSet], absent: Collection[str] = ()) -> list[PatchSet]:
    """Return the sets with each after those that it requires, and otherwise as given.

    A requirement that is not among them is refused, unless its name is in `absent`.
    """
    known = {patch_set.name: patch_set for patch_set in sets}
    ordered: dict[str, PatchSet] = {}

    def place(patch_set: PatchSet, dependants: tuple[str, ...]) -> None:
        chain = (*dependants, patch_set.name)
        if patch_set.name in dependants:
            raise BadInput(f"sets require each other: {' -> '.join(chain)}")
        for requirement in patch_set.requires:
            required = known.get(requirement.name)
            if not required and requirement.name in absent:
                continue
            need = f"{patch_set.name} requires {requirement}"
            if not required:
                raise Refused(need, hint=f"Revert {patch_set.name} as well.")
            if required.version not in requirement.versions:
                raise Refused(f"{need}, not version {required.version}")
            if required.name not in ordered:
                place(required, dependants=chain)
        ordered.setdefault(patch_set.name, patch_set)

    for patch_set in sets:
        place(patch_set, dependants=())
    return list(ordered.values())
