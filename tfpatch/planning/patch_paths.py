"""Which files of the tree a diff means."""

import re

from tfpatch.edits.patchfile import Diff, FileDiff
from tfpatch.errors import Misfit
from tfpatch.sets.table import path_problem
from tfpatch.tree.view import Tree, parents

Resolved = tuple[FileDiff, str | None, str | None]  # with its path before and after

_MOST_LEVELS = 12
_BACKUP = re.compile(r"(\.orig|\.old|\.bak|\.new|~)$")


def resolve(diff: Diff, strip: int | None, tree: Tree, base: Tree | None) -> list[Resolved]:
    trees = [tree, base] if base else [tree]
    level = _detect(diff, trees) if strip is None else strip
    found = [_resolve(file, level, trees) for file in diff.files]
    for file, *paths in found:
        for path in paths:
            if path is not None and (problem := path_problem(path)):
                raise Misfit(f"line {file.number}: without {level} leading folders, {path!r} {problem}")
    return found


def _stripped(name: str | None, level: int) -> str | None:
    if name is None:
        return None
    return re.sub(r"^(\./)+", "", "/".join(re.split("/+", name)[level:]))


def _exists(path: str | None, trees: list[Tree]) -> bool:
    return bool(path and not path_problem(path) and any(tree.read(path) for tree in trees))


def _resolve(file: FileDiff, level: int, trees: list[Tree]) -> Resolved:
    old, new = _stripped(file.old_name, level), _stripped(file.new_name, level)
    if file.move or old is None or new is None:
        return file, old, new
    # Plain diffs name a backup on one side, and quilt's may lie in another folder.
    names = sorted({old, new}, key=lambda name: (bool(_BACKUP.search(name)), name != new))
    path = next((name for name in names if _exists(name, trees)), names[0])
    return file, path, path


def _detect(diff: Diff, trees: list[Tree]) -> int:
    names = [(file.old_name or "a/", file.new_name or "b/") for file in diff.files]
    if all(old.startswith("a/") and new.startswith("b/") for old, new in names):
        return 1
    levels = [0, 1] if all(old == new for old, new in names) else [1, 0]
    if not diff.files[0].is_git:
        # A name with no folder left is not tried: every tree has some BUILD or README at its top.
        levels += range(2, min(_MOST_LEVELS, *(max(old.count("/"), new.count("/")) for old, new in names)))
    return max(levels, key=lambda level: _fit(diff, level, trees))


def _fit(diff: Diff, level: int, trees: list[Tree]) -> tuple[int, int]:
    """How many of its files exist at this level, and how many of their folders."""
    paths = [old or new or "" for _, old, new in (_resolve(file, level, trees) for file in diff.files)]
    usable = [path for path in paths if not path_problem(path)]
    folders = {folder for path in usable for folder in parents(path) if folder}
    return sum(_exists(path, trees) for path in usable), sum(bool(trees[0].entries(folder)) for folder in folders)
