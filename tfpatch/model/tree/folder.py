"""The view of a tree that is a folder on disk."""

import os
import stat
from dataclasses import replace
from pathlib import Path

from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.files import EXECUTABLE, REGULAR, SYMLINK, Change, File

# ValueError is among them because a label can hold what no file name can, such as a NUL.
_NO_SUCH_PATH = (FileNotFoundError, NotADirectoryError, ValueError)


def read_file(path: Path) -> File | None:
    """Read a file or a symlink. Return None if anything else is there, or nothing."""
    try:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return File(os.fsencode(os.readlink(path)), mode=SYMLINK)
        if not stat.S_ISREG(mode):
            return None
        data = path.read_bytes()
    except _NO_SUCH_PATH:
        return None
    except OSError as error:
        raise EnvironmentFault(f"cannot read {path}: {error.strerror}") from error
    git_mode = EXECUTABLE if mode & stat.S_IXUSR else REGULAR
    return File(data, mode=git_mode, permissions=stat.S_IMODE(mode))


class FolderTree:
    """A folder on disk. It reads each file once, so that one plan sees one version of each."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._files: dict[str, File | None] = {}
        self._before_conversion: dict[str, File] = {}  # the files that `read_with_lf` changed
        self._listings: set[tuple[str, tuple[str, ...]]] = set()  # each folder, with what it gave

    def read(self, path: str) -> File | None:
        if path not in self._files:
            self._files[path] = read_file(self.root / path)
        return self._files[path]

    def entries(self, folder: str) -> list[str]:
        names = self._list(folder)
        self._listings.add((folder, tuple(names)))
        return names

    @property
    def paths_read(self) -> list[Path]:
        """Each file and folder that has been asked for, whether or not it was there."""
        folders = {folder for folder, _ in self._listings}
        return [self.root / path for path in sorted(folders.union(self._files))]

    def is_current(self) -> bool:
        """Tell whether the disk still holds all that this view has given."""
        for path, file in (self._files | self._before_conversion).items():
            if read_file(self.root / path) != file:
                return False
        return all(tuple(self._list(folder)) == names for folder, names in self._listings)

    def _list(self, folder: str) -> list[str]:
        names = []
        try:
            with os.scandir(self.root / folder) as listing:
                for entry in listing:
                    if entry.is_dir(follow_symlinks=False):
                        names.append(f"{entry.name}/")
                    else:
                        names.append(entry.name)
        except _NO_SUCH_PATH:
            return []
        return sorted(names)

    def read_with_lf(self, path: str) -> None:
        """From now on, give this file with LF line ends in place of CRLF."""
        file = self.read(path)
        if file and path not in self._before_conversion:
            self._before_conversion[path] = file
            self._files[path] = replace(file, data=file.data.replace(b"\r\n", b"\n"))

    @property
    def converted_paths(self) -> list[str]:
        """The files that `read_with_lf` has been applied to."""
        return sorted(self._before_conversion)

    def as_on_disk(self, change: Change) -> Change:
        """Return a change that starts from the file's true bytes, if it was read with LF."""
        true_file = self._before_conversion.get(change.path)
        if true_file and change.before == self.read(change.path):
            return replace(change, before=true_file)
        return change
