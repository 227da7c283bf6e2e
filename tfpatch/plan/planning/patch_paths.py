"""Which files of the tree a diff means."""

import re
from dataclasses import replace
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.diff.patchfile import Diff, FileDiff
from tfpatch.model.sets.table import path_problem
from tfpatch.model.tree.view import Tree, parents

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
                raise Misfit(
                    f"line {file.number}: without {level} leading folders, {path!r} {problem}",
                )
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
    """Find how many leading folders to drop. Raises Misfit where nothing tells."""
    if all(file.is_git and not file.has_prefixes for file in diff.files):  # `git diff --no-prefix`
        return max((0, 1), key=lambda level: _fit(diff, level, trees).files)
    if not any("/" in f"{file.old_name}{file.new_name}" for file in diff.files):
        return 0
    names = [(file.old_name or "a/", file.new_name or "b/") for file in diff.files]
    if all(old.startswith("a/") and new.startswith("b/") for old, new in names):
        return 1

    levels = [0, 1] if all(old == new for old, new in names) else [1, 0]
    depth = min(max(old.count("/"), new.count("/")) for old, new in names)
    if not diff.files[0].is_git:
        # A name with no folder left is not tried: every tree has some BUILD or README at its top.
        levels += range(2, min(_MOST_LEVELS, depth))
    level = max(levels, key=lambda level: _fit(diff, level, trees))

    for file in diff.files:
        if file.old_name is None and file.new_name:
            _require_sure_level(file, file.new_name, level, diff, trees)
    return level


def _require_sure_level(
    file: FileDiff,
    name: str,
    level: int,
    diff: Diff,
    trees: list[Tree],
) -> None:
    """Refuse to drop a folder from a new file's name on a guess.

    No missing file would show the mistake.
    """
    if (
        level == 0
        or file.has_prefixes
        or name.startswith("b/")
        or _fit(replace(diff, files=[file]), level, trees).folders
    ):
        return
    top = name.removeprefix("./").partition("/")[0]
    is_tree_folder = f"{top}/" in trees[0].entries("")
    # Another file, which is placed by better evidence, may show that this first folder is only a
    # prefix.
    others = [other for other in diff.files if other.old_name and other.new_name]
    if any(f"{other.new_name}".startswith(f"{top}/") for other in others):
        return
    if is_tree_folder or not any(_fit(diff, level, trees)):
        raise Misfit(
            f"line {file.number}: the new file may be "
            f"{_stripped(name, 0)} or {_stripped(name, level)}; "
            "give `strip`, or start its name with b/",
        )


class _Fit(NamedTuple):
    files: int  # that the diff changes, and that exist
    folders: int  # above all its files, and that exist


def _fit(diff: Diff, level: int, trees: list[Tree]) -> _Fit:
    files = 0
    folders: set[str] = set()
    for file in diff.files:
        _, old, new = _resolve(file, level, trees)
        path = old or new or ""
        if not path_problem(path):
            files += _exists(old, trees)
            above = filter(None, parents(path))
            folders.update(filter(trees[0].entries, above))
    return _Fit(files, len(folders))
