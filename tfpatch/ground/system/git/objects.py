"""Reading the files and folders that a repository stores."""

import contextlib
import os
import subprocess
import weakref
from collections.abc import Callable, Collection
from pathlib import Path

from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.system.git import process


@frozen
class TreeEntry:
    """What a commit has at one path."""

    mode: int
    object_id: str


def tree_entries(folder: Path, revision: str, paths: Collection[str]) -> dict[str, TreeEntry]:
    """Look up many files of a revision at once. Paths that are no file there are left out."""
    if not paths:
        return {}  # git would list the whole folder
    entries = {}
    for row in process.paths(folder, "ls-tree", "-z", revision, "--", *paths):
        facts, _, path = row.partition("\t")
        mode, kind, object_id = facts.split()
        if kind == "blob":
            entries[path] = TreeEntry(mode=int(mode, 8), object_id=object_id)
    return entries


def checked_out(folder: Path, revision: str, path: str) -> bytes:
    """Return a file as git would check it out, with its filters and line ends.

    The path starts at `folder`. The revision "" stands for the index.
    """
    return process.run(folder, "cat-file", "--filters", f"{revision}:./{path}")


class Objects:
    """Reads many objects through one child process.

    The child starts with the first read. It ends with `close`, or else when the reader is
    collected; a later read starts another. GitPython has such a reader too, but that one refuses
    SHA-256 ids.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._child: subprocess.Popen[bytes] | None = None
        self._end_child: Callable[[], object] | None = None

    def read(self, name: str) -> bytes | None:
        """Return an object's contents, or None if the repository has no object of this name."""
        child = self._child or self._start()
        assert child.stdin and child.stdout
        try:
            child.stdin.write(f"{name}\n".encode())
            child.stdin.flush()
        except BrokenPipeError:
            header = []
        else:
            header = child.stdout.readline().split()  # "ID KIND SIZE", or "NAME missing"
        if not header:
            # git has ended, as it does when a partial clone cannot fetch the object.
            self.close()
        if len(header) != 3:
            return None
        size = int(header[2])
        data = child.stdout.read(size + 1)  # a newline follows the contents
        if len(data) <= size:
            self.close()
            return None
        return data[:size]

    def close(self) -> None:
        """End the child, if there is one."""
        if self._end_child:
            self._end_child()
        self._child = None

    def _start(self) -> "subprocess.Popen[bytes]":
        # Nobody reads a long-lived child's errors, and a full pipe would stop it.
        child = process.start(self._folder, ["cat-file", "--batch"], stderr=subprocess.DEVNULL)
        self._child = child
        self._end_child = weakref.finalize(self, _end, child, parent_id=os.getpid())
        return child


def _end(child: "subprocess.Popen[bytes]", *, parent_id: int) -> None:
    if os.getpid() != parent_id:
        return  # this is a forked worker, and its parent may still be reading
    # Closing its input would not do, since forked workers hold copies of that pipe.
    with contextlib.suppress(BrokenPipeError), child:
        child.kill()
