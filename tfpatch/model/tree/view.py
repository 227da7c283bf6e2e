"""What every view of a tree offers, and the view that lays changes over another."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from tfpatch.ground.system.files import Change, File


class Tree(Protocol):
    """A source tree that can be read. Paths start at its root, which is the folder ""."""

    def read(self, path: str) -> File | None:
        """Return the file or symlink at a path, or None if a folder is there, or nothing."""

    def entries(self, folder: str) -> list[str]:
        """Return the names in a folder, sorted. Those of folders end in a slash."""


def contents(tree: Tree, path: str) -> bytes:
    """Return a file's bytes, which are empty if there is no such file."""
    file = tree.read(path)
    return file.data if file else b""


def walk(tree: Tree, folder: str) -> Iterator[str]:
    """Yield the path of each file below a folder, at any depth."""
    for name in tree.entries(folder):
        path = posixpath.join(folder, name)
        if name.endswith("/"):
            yield from walk(tree, path.removesuffix("/"))
        else:
            yield path


def parents(path: str) -> Iterator[str]:
    """Yield the folders above a path, nearest first. The last is the root, ""."""
    while path:
        path = posixpath.dirname(path)
        yield path


class EmptyTree:
    """A tree with nothing in it."""

    def read(self, path: str) -> File | None:
        return None

    def entries(self, folder: str) -> list[str]:
        return []


class Overlay:
    """A tree with some of its files replaced, added or, where the value is None, deleted.

    The tree under it is never written. A planner records its edits by adding to `files`.
    """

    def __init__(self, under: Tree, files: Mapping[str, File | None]) -> None:
        self.under = under
        self.files = dict(files)

    def read(self, path: str) -> File | None:
        if path in self.files:
            return self.files[path]
        return self.under.read(path)

    def entries(self, folder: str) -> list[str]:
        prefix = f"{folder}/" if folder else ""
        names = set(self.under.entries(folder))
        for path, file in self.files.items():
            if not path.startswith(prefix):
                continue
            name, slash, _ = path.removeprefix(prefix).partition("/")
            if file:
                names.add(name + slash)
            elif not slash:  # a subfolder stays listed, even if all its files are deleted
                names.discard(name)
        return sorted(names)


def before(tree: Tree, changes: Iterable[Change]) -> Overlay:
    """Return the tree with each changed file as it was before its change."""
    return Overlay(tree, {change.path: change.before for change in changes})


def after(tree: Tree, changes: Iterable[Change]) -> Overlay:
    """Return the tree with each changed file as it is after its change."""
    return Overlay(tree, {change.path: change.after for change in changes})
