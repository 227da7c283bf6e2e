"""Keeping a refresh from destroying what exists nowhere else.

A file may be deleted or written over only if its bytes can be had again: from a set, from the new
export, or from the commit that the folder's repository is at.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from packaging.version import Version

from tfpatch.effects.authoring.refreshing import Refresh
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import File
from tfpatch.model.sets import bare, locations
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import Patch, PatchSet


def refuse_foreign_folder(folder: Path, refresh: Refresh, sets: Sequence[PatchSet]) -> None:
    """Refuse a folder that has patches, of which none is the sets' by its name or its bytes."""
    own_titles = set(map(_title, refresh.patches))
    own_data = set()
    for patch_set in sets:
        own_titles.add(_title(f"{patch_set.name}.patch"))
        for path, file in patch_set.contents.items():
            own_data.add(file.data)
            if path.endswith(bare.SUFFIXES):
                own_titles.add(_title(path))

    old_patches = _old_patches(refresh)
    for path, file in old_patches.items():
        if _title(path) in own_titles or file.data in own_data:
            return
    if old_patches:
        raise Refused(
            f"{folder} is no export of these sets, which have none of its patches",
            problems=old_patches,
            hint="Check --out, or export into a new folder. Nothing was written.",
        )


def refuse_forgotten_names(
    refresh: Refresh, sets: Sequence[PatchSet], *, release: Version, given: Names
) -> None:
    """Refuse to take out a patch that the sets still have, for want of a name that selects it."""
    old_titles = Counter(map(_title, _old_patches(refresh)))
    gone_titles = old_titles - Counter(map(_title, refresh.patches))
    # An export tells namesakes apart by a number.
    titles = {*gone_titles, *(re.sub(r"-\d+$", "", title) for title in gone_titles)}

    problems = []
    for patch_set in sets:
        for entry in patch_set.entries:
            if not entry.when or entry.is_selected or not entry.is_for(release):
                continue
            if all(name in given for name in entry.when.names):
                continue
            # A set's other work is exported under the set's name.
            source = entry.source if isinstance(entry, Patch) else f"{patch_set.name}.patch"
            if _title(source) in titles:
                problems.append(f"{patch_set.name}: {entry.origin} is for `{entry.when}`")
    if problems:
        raise Refused(
            "the folder has patches that these names leave out; nothing was written",
            problems=problems,
            hint="Give the --with of the earlier export. To take a patch out, give every name "
            "in its condition: `--with NAME=` says that one is not set.",
        )


def without_losses(
    folder: Path, refresh: Refresh, sets: Sequence[PatchSet], *, has_list: bool
) -> Refresh:
    """Return a refresh that loses nothing, or refuse.

    Where a list says which patches count, one that would be lost is only taken off the list.
    """
    spare_copies = {file.data for file in refresh.new.values()}
    for patch_set in sets:
        # A set in this very folder has no second copy.
        if not _are_nested(locations.folder_of(patch_set.source), folder):
            spare_copies.update(file.data for file in patch_set.contents.values())

    old = dict(refresh.old)
    notes = list(refresh.notes)
    problems = []
    for path, file in _old_patches(refresh).items():
        if file.data in spare_copies or file.data == _committed(folder / path):
            continue
        if path in refresh.new:
            problems.append(f"{path} would be written over")
        elif has_list:
            del old[path]
            notes.append(f"{path} leaves the list, and its file stays: there is no other copy")
        else:
            problems.append(f"{path} would be deleted")

    for line in _lost_lines_of_list(folder, refresh):
        if _has_unknown_comment(line, refresh, sets):
            problems.append(f"{refresh.list_name} would lose the comment in `{line}`")
        else:
            notes.append(f"{refresh.list_name} loses the uncommitted line `{line}`")

    if problems:
        raise Refused(
            f"{folder} has work that is neither in the sets nor committed; nothing was written",
            problems=problems,
            hint="Commit it, put it into the set, or remove it. A missing patch is written anew.",
        )
    return replace(refresh, old=old, notes=notes)


def _old_patches(refresh: Refresh) -> Mapping[str, File]:
    return {path: file for path, file in refresh.old.items() if path != refresh.list_name}


def _title(path: str) -> str:
    """Return as much of a patch's name as every format keeps."""
    return bare.safe_name(PurePosixPath(path).stem).lstrip("0123456789-")


def _are_nested(one: Path, other: Path) -> bool:
    one, other = one.resolve(), other.resolve()
    return one.is_relative_to(other) or other.is_relative_to(one)


def _committed(path: Path) -> bytes | None:
    """Return a file as git would check it out again, if HEAD has it."""
    path = path.resolve()
    if not git.ask(path.parent, "ls-tree", "HEAD", "--", path.name):
        return None
    return git.checked_out(path.parent, "HEAD", path.name)


def _lost_lines_of_list(folder: Path, refresh: Refresh) -> list[str]:
    """Return the old list's lines that neither the new list nor the committed one has."""
    name = refresh.list_name
    if not name or refresh.old[name] == refresh.new[name]:
        return []
    kept = {*_lines(refresh.new[name].data), *_lines(_committed(folder / name) or b"")}
    return [line for line in _lines(refresh.old[name].data) if line and line not in kept]


def _lines(data: bytes) -> Iterable[str]:
    return [line.strip() for line in data.decode(errors="replace").splitlines()]


def _has_unknown_comment(line: str, refresh: Refresh, sets: Sequence[PatchSet]) -> bool:
    """Tell whether a line has a comment or a selector that no other list or manifest has."""
    files = [refresh.new.get(refresh.list_name or "")]
    for patch_set in sets:
        files += [patch_set.contents.get(MANIFEST), patch_set.contents.get(bare.SERIES)]
    known_text = "\n".join(file.data.decode(errors="replace") for file in files if file)
    comments = line.split("#")[1:]
    return any(comment.strip(" []") not in known_text for comment in comments)
