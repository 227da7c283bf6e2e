"""A folder on disk."""

import os
import stat
from dataclasses import replace
from pathlib import Path

from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.files import EXECUTABLE, REGULAR, SYMLINK, Change, File

_NO_SUCH_PATH = (
    FileNotFoundError,
    NotADirectoryError,
    ValueError,
)  # a label can hold what no file name can


def read_file(path: Path) -> File | None:
    try:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return File(os.fsencode(os.readlink(path)), SYMLINK)
        if stat.S_ISREG(mode):
            return File(
                path.read_bytes(),
                EXECUTABLE if mode & stat.S_IXUSR else REGULAR,
                stat.S_IMODE(mode),
            )
    except _NO_SUCH_PATH:
        pass
    except OSError as error:
        raise EnvironmentFault(f"cannot read {path}: {error.strerror}") from error
    return None


class FolderTree:
    """Remembers what it has read, so that one plan sees one version of each file."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, File | None] = {}
        self._listed: set[str] = set()
        self._converted: dict[str, File] = {}

    @property
    def consulted(self) -> list[str]:
        """The files that have been asked for, and the folders."""
        return [*self._files, *self._listed]

    @property
    def files_read(self) -> list[str]:
        return list(self._files)

    def read(self, path: str) -> File | None:
        if path not in self._files:
            self._files[path] = read_file(self.root / path)
        return self._files[path]

    def read_with_lf(self, path: str) -> None:
        """From now on, gives this file with LF line ends."""
        if path not in self._converted and (file := self.read(path)):
            self._converted[path] = file
            self._files[path] = replace(file, data=file.data.replace(b"\r\n", b"\n"))

    def as_on_disk(self, change: Change) -> Change:
        """Has a change to a file that was read with LF start from the file's true bytes."""
        if change.path in self._converted and change.before == self.read(change.path):
            return replace(change, before=self._converted[change.path])
        return change

    def entries(self, folder: str) -> list[str]:
        self._listed.add(folder)
        try:
            with os.scandir(self.root / folder) as found:
                return sorted(
                    entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in found
                )
        except _NO_SUCH_PATH:
            return []
