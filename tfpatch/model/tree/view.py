"""What every view offers, and a view with changes laid over it."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from tfpatch.ground.system.files import Change, File


class Tree(Protocol):
    def read(self, path: str) -> File | None:
        """The file or symlink at this path; None for a folder or nothing."""

    def entries(self, folder: str) -> list[str]:
        """The names in a folder. Those of folders end in a slash."""


def contents(tree: Tree, path: str) -> bytes:
    file = tree.read(path)
    return file.data if file else b""


def walk(tree: Tree, folder: str) -> Iterator[str]:
    for name in tree.entries(folder):
        path = posixpath.join(folder, name)
        if name.endswith("/"):
            yield from walk(tree, path[:-1])
        else:
            yield path


def parents(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, ending with the root: ""."""
    while path:
        path = posixpath.dirname(path)
        yield path


class EmptyTree:
    def read(self, path: str) -> File | None:
        return None

    def entries(self, folder: str) -> list[str]:
        return []


class Overlay:
    def __init__(self, under: Tree, files: Mapping[str, File | None]) -> None:
        self.under = under
        self.files = dict(files)

    def read(self, path: str) -> File | None:
        return self.files[path] if path in self.files else self.under.read(path)

    def entries(self, folder: str) -> list[str]:
        prefix = f"{folder}/" if folder else ""
        names = set(self.under.entries(folder))
        for path, file in self.files.items():
            if path.startswith(prefix):
                name, slash, _ = path.removeprefix(prefix).partition("/")
                if file:
                    names.add(name + slash)
                elif not slash:
                    names.discard(name)
        return sorted(names)


def before(tree: Tree, changes: Iterable[Change]) -> Overlay:
    return Overlay(tree, {change.path: change.before for change in changes})


def after(tree: Tree, changes: Iterable[Change]) -> Overlay:
    return Overlay(tree, {change.path: change.after for change in changes})
