"""A git revision, read with no checkout."""

import os
import posixpath
from pathlib import Path

from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.ground.system.files import File

_FOLDER = 0o040000
_SUBMODULE = 0o160000


class RevisionTree:
    def __init__(self, folder: Path, revision: str) -> None:
        """`folder` is a bare repository, or the place in a work tree that becomes this view's root."""
        try:
            self._prefix = git.line(folder, "rev-parse", "--show-prefix").rstrip("/")
        except git.GitFailed as error:
            raise BadInput(f"{folder} is not a git repository", problems=error.problems) from error
        root = git.resolve(folder, f"{revision}^{{tree}}")
        if not root:
            raise BadInput(f"the repository at {folder} has no revision {revision!r}")
        self._objects = git.Objects(folder)
        self._id_bytes = len(root) // 2
        self._folders = {"": self._parse_folder(root, revision)}
        self._files: dict[str, File] = {}

    def read(self, path: str) -> File | None:
        if path not in self._files:
            parent, name = posixpath.split(posixpath.join(self._prefix, path))
            mode, object_id = self._folder(parent).get(name, (_FOLDER, ""))
            if mode in (_FOLDER, _SUBMODULE):
                return None
            self._files[path] = File(self._object(object_id, path), mode)
        return self._files[path]

    def entries(self, folder: str) -> list[str]:
        listing = self._folder(posixpath.join(self._prefix, folder).rstrip("/"))
        return sorted(
            name + "/" * (mode in (_FOLDER, _SUBMODULE)) for name, (mode, _) in listing.items()
        )

    def _folder(self, path: str) -> dict[str, tuple[int, str]]:
        if path not in self._folders:
            parent, name = posixpath.split(path)
            mode, object_id = self._folder(parent).get(name, (0, ""))
            self._folders[path] = self._parse_folder(object_id, path) if mode == _FOLDER else {}
        return self._folders[path]

    def _parse_folder(self, object_id: str, path: str) -> dict[str, tuple[int, str]]:
        data = self._object(object_id, path)
        listing = {}
        at = 0
        while at < len(data):
            end = data.index(b"\0", at)
            mode, name = data[at:end].split(b" ", 1)
            at = end + 1 + self._id_bytes
            listing[os.fsdecode(name)] = (int(mode, 8), data[end + 1 : at].hex())
        return listing

    def _object(self, object_id: str, path: str) -> bytes:
        data = self._objects.read(object_id)
        if data is None:
            raise EnvironmentFault(f"the repository lacks object {object_id}, which is {path}")
        return data
