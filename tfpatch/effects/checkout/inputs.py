"""Recording all that a plan reads, and telling later whether any of that has changed.

A plan depends on more than the files that it edits: wiring copies a stock op, and looks for files
that may not be there. While all of those are as they were, and so is tfpatch's own code, a fresh
plan would be the same.
"""

import hashlib
import os
import posixpath
from collections.abc import Sequence

from tfpatch.effects.checkout.state import AppliedSet, PlanInputs
from tfpatch.ground.system import records
from tfpatch.ground.system.files import File
from tfpatch.model.tree.view import Tree, walk


class RecordingTree:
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

    def inputs(self, *, commit: str | None, release: str) -> PlanInputs:
        """Return digests of all that has been asked for, as the inputs of the lowest set."""
        files = {path: _file_digest(self._tree, path) for path in sorted(self._files)}
        folders = {path: _folder_digest(self._tree, path) for path in sorted(self._folders)}
        return PlanInputs(
            commit=commit,
            release=release,
            below=(),
            files=files,
            folders=folders,
            code=records.digest_of_code(),
        )


def still_hold(applied: AppliedSet, *, below: Sequence[AppliedSet], base: Tree) -> bool:
    """Whether a fresh plan of a set would get the same answers to all that it asks.

    `base` is the tree without any set, and `below` has the sets that would be planned first.
    """
    inputs = applied.inputs
    if inputs is None:
        return False
    if inputs.code != records.digest_of_code():
        return False  # another tfpatch may wire the set, or place its hunks, in another way
    if applied.dormant:
        return False  # the plan has lost edits since it was made
    if inputs.below != tuple(lower.name for lower in below):
        return False

    for path, digest in inputs.files.items():
        if _file_digest(base, path) != digest:
            return False
    for folder, digest in inputs.folders.items():
        is_same_listing = _folder_digest(base, folder) == digest
        if not is_same_listing:
            return False
    return True


def _file_digest(tree: Tree, path: str) -> str | None:
    file = tree.read(path)
    if not file:
        return None
    return _digest(b"%o\0%s" % (file.mode, file.data))


def _folder_digest(tree: Tree, folder: str) -> str:
    """Return a digest of the names in a folder, less those of folders that hold no file.

    A folder that holds only new files of a set is on disk only while the set is, and the tree
    without the set still lists it.
    """
    names = []
    for name in tree.entries(folder):
        if name.endswith("/"):
            subfolder = posixpath.join(folder, name.removesuffix("/"))
            if not any(walk(tree, subfolder)):
                continue
        names.append(name)
    return _digest(os.fsencode("\0".join(names)))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
