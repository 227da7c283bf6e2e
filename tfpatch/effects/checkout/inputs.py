"""Recording all that a plan reads, and telling later what of that has changed."""

import hashlib
import os
import posixpath
from collections.abc import Sequence

from tfpatch.effects.checkout.state import AppliedSet, Inputs
from tfpatch.ground.system.files import File
from tfpatch.model.tree.view import Tree, walk


class Recorder:
    """A view of a tree that remembers what was asked of it, missing files included."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._files: set[str] = set()
        self._folders: set[str] = set()

    def read(self, path: str) -> File | None:
        self._files.add(path)
        return self._tree.read(path)

    def entries(self, folder: str) -> list[str]:
        self._folders.add(folder)
        return self._tree.entries(folder)

    def inputs(self, commit: str | None, release: str) -> Inputs:
        return Inputs(
            commit,
            release,
            below=(),
            files={path: _file_digest(self._tree, path) for path in sorted(self._files)},
            folders={path: _folder_digest(self._tree, path) for path in sorted(self._folders)},
        )


def still_hold(applied: AppliedSet, below: Sequence[AppliedSet], tree: Tree) -> bool:
    """Whether a fresh plan of a set would get the same answers from the tree without any set."""
    inputs = applied.inputs
    if inputs is None or applied.dormant or inputs.below != tuple(other.name for other in below):
        return False
    if any(_file_digest(tree, path) != digest for path, digest in inputs.files.items()):
        return False
    return all(_folder_digest(tree, folder) == digest for folder, digest in inputs.folders.items())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _file_digest(tree: Tree, path: str) -> str | None:
    file = tree.read(path)
    return _digest(b"%o\0%s" % (file.mode, file.data)) if file else None


def _folder_digest(tree: Tree, folder: str) -> str:
    # A folder that holds only new files of a set is there only while the set is.
    names = []
    for name in tree.entries(folder):
        if not name.endswith("/") or any(walk(tree, posixpath.join(folder, name[:-1]))):
            names.append(name)
    return _digest(os.fsencode("\0".join(names)))
