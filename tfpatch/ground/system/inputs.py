"""What a piece of work read from the disk, and whether that is still the same.

Each input has a stamp and a digest, as in git's index. The stamp takes one system call, so that
thousands of headers are checked in milliseconds. It holds the change time, which, unlike the
modification time, no program can set back. But the change time also moves when a file gets another
hard link, as each does when uv installs its package again. So a new stamp alone does not count as
a change: the digest of the contents decides.
"""

import hashlib
import os
import stat
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

_SECOND_NS = 10**9
_ABSENT = "absent"
# Larger files, such as programs, are not hashed. For them, any new stamp counts as a change.
_MOST_BYTES_HASHED = 16 * 2**20
_LONGEST_TICK_SECONDS = 0.02
_NO_SUCH_PATH = (FileNotFoundError, NotADirectoryError, ValueError)  # ValueError: a NUL in it


class Stopwatch:
    """Tells whether a file has changed since the stopwatch was made.

    It starts by the clock of the file system that holds `folder`, because files get their times
    from a clock that lags some milliseconds behind `time.time()`.
    """

    def __init__(self, folder: Path) -> None:
        self._started_ns = _next_tick(folder)
        self._started_monotonic_ns = time.monotonic_ns()

    def saw_change(self, status: os.stat_result) -> bool:
        """Return whether the file with this status may have changed since the start."""
        earliest_ns = self._started_ns
        if status.st_ctime_ns % _SECOND_NS == 0:
            earliest_ns -= 2 * _SECOND_NS  # its file system rounds times down, by up to this much
        # A time in the future was given before the clock was set back. If it counted, nothing
        # could be remembered until that time had come.
        elapsed_ns = time.monotonic_ns() - self._started_monotonic_ns
        latest_ns = max(self._started_ns + elapsed_ns, time.time_ns()) + 60 * _SECOND_NS
        return earliest_ns <= status.st_ctime_ns <= latest_ns


def _next_tick(folder: Path) -> int:
    """Wait for the file system's clock to advance, and return its time.

    Without the wait, a file written just before the work would seem to have changed during it.
    """
    deadline = time.monotonic() + _LONGEST_TICK_SECONDS
    with tempfile.TemporaryFile(dir=folder) as probe:
        first_ns = os.fstat(probe.fileno()).st_ctime_ns
        while True:
            time.sleep(0.001)
            os.utime(probe.fileno())
            now_ns = os.fstat(probe.fileno()).st_ctime_ns
            if now_ns > first_ns or time.monotonic() > deadline:
                return now_ns


class _Version(NamedTuple):
    """One input as the work saw it."""

    stamp: str
    digest: str | None  # None where the input is too large to hash, or cannot be read


class Inputs:
    """The files and folders on which a result depends. `Record.begin` makes an empty one.

    Inputs may be added during the work or after it. If one has changed since the work began, the
    work may have seen either version; `changed_meanwhile` is then true, and nothing is saved.
    """

    def __init__(self, *, root: Path | None, stopwatch: Stopwatch | None) -> None:
        self._root = root
        self._stopwatch = stopwatch
        self._versions: dict[str, _Version] = {}
        self._lookups: dict[str, bool] = {}  # each with whether it existed
        self.changed_meanwhile = False

    def __contains__(self, path: str | Path) -> bool:
        """Return whether this path was given to `add`, here or in inputs that are included."""
        return str(path) in self._versions

    def add(self, paths: Iterable[str | Path]) -> None:
        """Depend on what is at each path: a file's contents, a folder's names, or nothing."""
        assert self._stopwatch, "inputs that were loaded cannot grow"
        for name in map(str, paths):
            if name in self._versions:
                continue
            path = self._locate(name)
            self._versions[name] = _Version(stamp=_stamp(path), digest=_digest(path))
            # This comes last, so that it also notices a change while the file was hashed.
            if _has_changed_since(self._stopwatch, path):
                self.changed_meanwhile = True

    def add_lookups(self, paths: Iterable[str | Path]) -> None:
        """Depend only on whether each path exists, as a search along a list of folders does.

        A path that appeared during the work is noticed. One that vanished is not, since the folders
        above such paths, like /tmp, change all the time. Give to `add` what the search found.
        """
        assert self._stopwatch, "inputs that were loaded cannot grow"
        for name in map(str, paths):
            if name in self._lookups:
                continue
            path = self._locate(name)
            exists = _exists(path)
            self._lookups[name] = exists
            if exists and _has_changed_since(self._stopwatch, path):
                self.changed_meanwhile = True

    def include(self, earlier: "Inputs") -> None:
        """Depend on the inputs of an earlier result that the work used, as they were then."""
        self._versions.update(earlier._versions)
        self._lookups.update(earlier._lookups)
        if earlier.changed_meanwhile:
            self.changed_meanwhile = True

    def touched(self) -> list[str]:
        """Return the inputs that may have changed. This reads no file."""
        names = []
        for name, version in self._versions.items():
            if _stamp(self._locate(name)) != version.stamp:
                names.append(name)
        for name, existed in self._lookups.items():
            if _exists(self._locate(name)) != existed:
                names.append(name)
        return names

    def confirm(self, names: Iterable[str], stopwatch: Stopwatch) -> bool:
        """Return whether these touched inputs are the same after all, and renew their stamps."""
        for name in names:
            path = self._locate(name)
            if name in self._lookups and _exists(path) != self._lookups[name]:
                return False
            old = self._versions.get(name)
            new = _Version(stamp=_stamp(path), digest=_digest(path))
            if old is None or old.digest is None or old.digest != new.digest:
                return False
            # A file that is changing right now could change again and keep this stamp.
            if not _has_changed_since(stopwatch, path):
                self._versions[name] = new
        return True

    def as_document(self) -> dict[str, Any]:
        """Return the inputs as a value for JSON."""
        return {"versions": self._versions, "lookups": self._lookups}

    @classmethod
    def from_document(cls, document: dict[str, Any], *, root: Path | None) -> Self:
        """Return the inputs that `as_document` wrote."""
        inputs = cls(root=root, stopwatch=None)
        for name, version in document["versions"].items():
            inputs._versions[name] = _Version(*version)
        inputs._lookups = dict(document["lookups"])
        return inputs

    def _locate(self, name: str) -> str:
        if name.startswith("/"):
            return name
        if self._root is None:
            raise ValueError(f"the input {name!r} is relative, and its record has no root")
        return f"{self._root}/{name}"


def _exists(path: str) -> bool:
    try:
        return os.access(path, os.F_OK)  # quicker than os.path.exists, which raises inside
    except ValueError:
        return False


def _statuses(path: str) -> list[os.stat_result]:
    """Return the status of a path and, for a link, that of its target: those that exist."""
    statuses = []
    try:
        statuses.append(os.lstat(path))
        if stat.S_ISLNK(statuses[0].st_mode):
            statuses.append(os.stat(path))
    except (OSError, ValueError):
        pass
    return statuses


def _stamp(path: str) -> str:
    """Return a text that differs after any change to what is at the path."""
    stamp = ""
    for status in _statuses(path):
        stamp += f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns};"
    return stamp


def _digest(path: str) -> str | None:
    """Hash all that work can read at a path. Return None where that cannot be done."""
    try:
        link_target = os.readlink(path) if os.path.islink(path) else ""
        if link_target and not os.path.exists(path):
            return f"link to {link_target}"
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            contents = _listing(path)
        elif stat.S_ISREG(status.st_mode) and status.st_size <= _MOST_BYTES_HASHED:
            with open(path, "rb") as stream:
                contents = stream.read()
        else:
            return None
    except _NO_SUCH_PATH:
        return _ABSENT
    except OSError:
        return None
    digest = hashlib.sha256(os.fsencode(f"{status.st_mode} {link_target}\0"))
    digest.update(contents)
    return digest.hexdigest()[:32]


def _listing(folder: str) -> bytes:
    """Return the names in a folder, each with whether it is a folder itself."""
    with os.scandir(folder) as entries:
        names = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in entries]
    return ascii(sorted(names)).encode()


def _has_changed_since(stopwatch: Stopwatch, path: str) -> bool:
    """Return whether a path may have been written, made or deleted since the stopwatch started."""
    statuses = _statuses(path)
    # A deleted file leaves its trace only in the nearest folder that is still there.
    while not statuses and path != os.path.dirname(path):
        path = os.path.dirname(path)
        statuses = _statuses(path)
    return any(stopwatch.saw_change(status) for status in statuses)
