"""Working out which files of the tree a diff means.

A diff's names start with folders that are no part of the path, such as `a/` or the name of the
author's checkout. How many there are is the strip level, as in `patch -p1`. Real series mix levels
and seldom state them, so the level is detected for each message.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.diff.patchfile import Diff, FileDiff
from tfpatch.model.sets.table import path_problem
from tfpatch.model.tree.view import Tree, parents

_MOST_LEVELS = 12
_BACKUP_SUFFIXES = (".orig", ".old", ".bak", ".new", "~")


class ResolvedDiff(NamedTuple):
    """A file's diff with its paths in the tree. They differ only for a rename or a copy."""

    file_diff: FileDiff
    old_path: str | None  # None if the diff adds the file
    new_path: str | None  # None if it deletes the file


class _Fit(NamedTuple):
    """How well a strip level fits the tree. A greater fit is a better one."""

    files: int  # that the diffs change, and that exist
    folders: int  # above the diffs' files, and that exist


def resolve(diff: Diff, strip: int | None, tree: Tree, base: Tree | None) -> list[ResolvedDiff]:
    """Find the paths of each file in one message of a patch.

    `strip` is the level, or None to detect it. `base` is the tree that the patch was made on; it
    still has the files that have moved since. Raises Misfit if the level cannot be told, or if a
    path leads out of the tree.
    """
    trees = [tree]
    if base:
        trees.append(base)
    level = strip
    if level is None:
        level = _detect_level(diff.files, trees)

    resolved_diffs = [_resolve_file(file_diff, level, trees) for file_diff in diff.files]
    for file_diff, old_path, new_path in resolved_diffs:
        _require_safe(old_path, file_diff, level)
        _require_safe(new_path, file_diff, level)
    return resolved_diffs


def _require_safe(path: str | None, file_diff: FileDiff, level: int) -> None:
    if path is None:
        return
    problem = path_problem(path)
    if problem:
        place = f"line {file_diff.line_in_patch}"
        raise Misfit(f"{place}: without {level} leading folders, {path!r} {problem}")


def _resolve_file(file_diff: FileDiff, level: int, trees: list[Tree]) -> ResolvedDiff:
    old_path = _stripped(file_diff.old_name, level)
    new_path = _stripped(file_diff.new_name, level)
    if file_diff.move or old_path is None or new_path is None or old_path == new_path:
        return ResolvedDiff(file_diff, old_path, new_path)

    # The names differ, and mean one file. A plain diff names a backup on one side, and quilt's
    # may lie in another folder. Take the likelier name, unless only the other one exists.
    likelier, other = new_path, old_path
    if new_path.endswith(_BACKUP_SUFFIXES) and not old_path.endswith(_BACKUP_SUFFIXES):
        likelier, other = old_path, new_path
    path = likelier
    if not _exists(likelier, trees) and _exists(other, trees):
        path = other
    return ResolvedDiff(file_diff, old_path=path, new_path=path)


def _stripped(name: str | None, level: int) -> str | None:
    if name is None:
        return None
    path = "/".join(re.split("/+", name)[level:])
    while path.startswith("./"):
        path = path.removeprefix("./")
    return path


def _exists(path: str | None, trees: list[Tree]) -> bool:
    # A path that leads out of the tree must not even be read.
    if not path or path_problem(path):
        return False
    return any(tree.read(path) for tree in trees)


def _detect_level(file_diffs: list[FileDiff], trees: list[Tree]) -> int:
    """Find how many leading folders to drop. Raises Misfit if nothing tells."""
    if all(map(_is_git_without_prefixes, file_diffs)):
        # That means level 0, unless both sides were given the same prefix.
        fits_better_stripped = _fit(file_diffs, 1, trees).files > _fit(file_diffs, 0, trees).files
        return 1 if fits_better_stripped else 0
    if not any(map(_names_a_folder, file_diffs)):
        return 0
    if all(map(_has_usual_prefixes, file_diffs)):
        return 1

    # `max` keeps the first of equals, which is the likelier level.
    level = max(_possible_levels(file_diffs), key=lambda level: _fit(file_diffs, level, trees))
    for file_diff in file_diffs:
        _require_sure_level(file_diff, level, file_diffs, trees)
    return level


def _is_git_without_prefixes(file_diff: FileDiff) -> bool:
    """Tell whether a diff is as `git diff --no-prefix` writes it."""
    return file_diff.is_git and not file_diff.has_prefixes


def _names_a_folder(file_diff: FileDiff) -> bool:
    return "/" in (file_diff.old_name or "") or "/" in (file_diff.new_name or "")


def _both_names(file_diff: FileDiff) -> tuple[str, str]:
    """Return a diff's names, with git's usual prefix standing for a side that has none."""
    return file_diff.old_name or "a/", file_diff.new_name or "b/"


def _has_usual_prefixes(file_diff: FileDiff) -> bool:
    old_name, new_name = _both_names(file_diff)
    return old_name.startswith("a/") and new_name.startswith("b/")


def _possible_levels(file_diffs: list[FileDiff]) -> list[int]:
    """List the levels that are worth trying, the likeliest first."""
    levels = [0, 1]
    shallowest = _MOST_LEVELS
    for old_name, new_name in map(_both_names, file_diffs):
        if old_name != new_name:
            levels = [1, 0]
        depth = max(old_name.count("/"), new_name.count("/"))
        shallowest = min(shallowest, depth)
    if file_diffs[0].is_git:
        return levels  # git's names start at the top of the repository
    # A name with no folder left is not tried: every tree has some BUILD or README at its top.
    return [*levels, *range(2, shallowest)]


def _require_sure_level(
    file_diff: FileDiff,
    level: int,
    all_diffs: list[FileDiff],
    trees: list[Tree],
) -> None:
    """Refuse to drop a folder from a new file's name on a guess.

    A wrong level for any other file shows, since the file is then missing. A new one would just
    be put in the wrong place.
    """
    name = file_diff.new_name
    if level == 0 or file_diff.old_name is not None or not name:
        return
    if file_diff.has_prefixes or name.startswith("b/"):
        return
    if _fit([file_diff], level, trees).folders:
        return  # the shortened name leads into a folder of the tree

    # Another file, which is placed by better evidence, may show that the folder is only a prefix.
    top_folder = name.removeprefix("./").partition("/")[0] + "/"
    for other in all_diffs:
        if other.old_name and other.new_name and other.new_name.startswith(top_folder):
            return

    is_folder_of_tree = top_folder in trees[0].entries("")
    nothing_fits = _fit(all_diffs, level, trees) == _Fit(files=0, folders=0)
    if is_folder_of_tree or nothing_fits:
        raise Misfit(
            f"line {file_diff.line_in_patch}: the new file may be "
            f"{_stripped(name, 0)} or {_stripped(name, level)}; "
            "give `strip`, or start its name with b/"
        )


def _fit(file_diffs: Sequence[FileDiff], level: int, trees: list[Tree]) -> _Fit:
    file_count = 0
    folders = set()
    for file_diff in file_diffs:
        _, old_path, new_path = _resolve_file(file_diff, level, trees)
        path = old_path or new_path or ""
        if path_problem(path):
            continue
        if _exists(old_path, trees):
            file_count += 1
        for folder in parents(path):
            if folder and trees[0].entries(folder):
                folders.add(folder)
    return _Fit(files=file_count, folders=len(folders))
