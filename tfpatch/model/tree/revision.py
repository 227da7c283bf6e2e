"""The view of a tree that is a git revision. It needs no checkout."""

import os
import posixpath
from pathlib import Path
from typing import NamedTuple, Self

from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.ground.system.files import File
from tfpatch.model.tree.signs import BAZEL_WORKSPACE_FILES, MARKER

# git's modes for what is not a file. A submodule is seen as an empty folder.
_FOLDER = 0o040000
_SUBMODULE = 0o160000
# How many folders down TensorFlow is looked for, as in src/third_party/tensorflow.
_DEEPEST_ROOT = 3


class _Entry(NamedTuple):
    """One name in a folder. It is a tuple because a walk makes tens of thousands of them."""

    mode: int
    object_id: str

    @property
    def is_file(self) -> bool:
        return self.mode not in (_FOLDER, _SUBMODULE)


class RevisionTree:
    """One revision of a repository, whose folders and files are read as they are asked for.

    `folder` is a bare repository, or the place in a work tree that becomes this view's root.
    In a bare repository that holds TensorFlow in a subfolder, that subfolder is the root.
    The view keeps a git process. `close`, or the end of a `with` block, ends it.
    """

    def __init__(self, folder: Path, revision: str) -> None:
        try:
            self._prefix = git.line(folder, "rev-parse", "--show-prefix").rstrip("/")
        except git.GitFailed as error:
            raise BadInput(f"{folder} is not a git repository", problems=error.problems) from error
        top_id = git.resolve_tree(folder, revision)
        if not top_id:
            raise BadInput(f"the repository at {folder} has no revision {revision!r}")
        self._objects = git.Objects(folder)
        self._id_bytes = len(top_id) // 2  # 20 for SHA-1, 32 for SHA-256
        # Folders are keyed by their paths from the repository's top, and files from the root.
        self._folders = {"": self._read_folder(top_id, name=revision)}
        self._files: dict[str, File] = {}
        if (folder / "HEAD").is_file():
            self._prefix = self._root_in_bare_repository()

    def read(self, path: str) -> File | None:
        if path not in self._files:
            entry = self._entry(posixpath.join(self._prefix, path))
            if not (entry and entry.is_file):
                return None
            data = self._read_object(entry.object_id, name=path)
            self._files[path] = File(data, mode=entry.mode)
        return self._files[path]

    def entries(self, folder: str) -> list[str]:
        path_from_top = posixpath.join(self._prefix, folder).rstrip("/")
        names = []
        for name, entry in self._folder(path_from_top).items():
            names.append(name if entry.is_file else f"{name}/")
        return sorted(names)

    def close(self) -> None:
        """End the git process. A later read starts it again."""
        self._objects.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _root_in_bare_repository(self) -> str:
        """Find the subfolder that holds TensorFlow. Return "" if the top is a tree by itself."""
        if any(self._entry(path) for path in (MARKER, *BAZEL_WORKSPACE_FILES)):
            return ""
        level = [""]
        for _ in range(_DEEPEST_ROOT):
            level = self._subfolders(level)
            roots = [folder for folder in level if self._entry(f"{folder}/{MARKER}")]
            if len(roots) > 1:
                self.close()
                raise BadInput(
                    "the repository holds several TensorFlow trees",
                    problems=roots,
                    hint="Use a clone that has files, and give one of them as --tree.",
                )
            if roots:
                return roots[0]
        return ""

    def _subfolders(self, parents: list[str]) -> list[str]:
        subfolders = []
        for parent in parents:
            for name, entry in self._folder(parent).items():
                if entry.mode == _FOLDER:
                    subfolders.append(posixpath.join(parent, name))
        return subfolders

    def _entry(self, path_from_top: str) -> _Entry | None:
        parent, name = posixpath.split(path_from_top)
        return self._folder(parent).get(name)

    def _folder(self, path_from_top: str) -> dict[str, _Entry]:
        """Return a folder's entries by name. There are none if it is no folder."""
        if path_from_top not in self._folders:
            entry = self._entry(path_from_top)
            listing = {}
            if entry and entry.mode == _FOLDER:
                listing = self._read_folder(entry.object_id, name=path_from_top)
            self._folders[path_from_top] = listing
        return self._folders[path_from_top]

    def _read_folder(self, object_id: str, *, name: str) -> dict[str, _Entry]:
        """Parse a tree object. Each entry is its mode, a space, its name, a NUL and its raw id."""
        data = self._read_object(object_id, name=name)
        listing = {}
        start = 0
        while start < len(data):
            name_end = data.index(b"\0", start)
            end = name_end + 1 + self._id_bytes
            mode, entry_name = data[start:name_end].split(b" ", 1)
            entry_id = data[name_end + 1 : end].hex()
            listing[os.fsdecode(entry_name)] = _Entry(int(mode, 8), entry_id)
            start = end
        return listing

    def _read_object(self, object_id: str, *, name: str) -> bytes:
        data = self._objects.read(object_id)
        if data is None:
            raise EnvironmentFault(f"the repository lacks object {object_id}, which is {name}")
        return data
