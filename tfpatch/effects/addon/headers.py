"""What a compile took from headers: those that it read, and those that it looked for.

A header that appears earlier on the search path, or that `__has_include` asks about, changes the
object although no file that was read has changed. Compilers do not list their failed lookups, so
these are worked out: every name that a file mentions, in every folder that could have served it.

Absolute names are files of the machine. Others are the sets' own, by their paths in the tree.
"""

import functools
import os
import posixpath
import re
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfpatch.ground.system import cache

_FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
_MENTION = re.compile(
    rb'(?:include(?:_next)?|(?i:has_include)\w*\s*\()[ \t]*["<](?P<name>[^">\n\0]+)[">]'
    # A macro can stand for a header's name.
    rb'|define[ \t]+\w+[ \t]+["<](?P<defined>[\w./+-]+\.\w+)[">]'
)


@dataclass
class Dependencies:
    read: dict[str, object] = field(default_factory=dict)  # each with its stamp
    looked_for: dict[str, bool] = field(default_factory=dict)  # each with whether it was there

    def merged(self, other: "Dependencies") -> "Dependencies":
        return Dependencies(self.read | other.read, self.looked_for | other.looked_for)


@dataclass(frozen=True)
class Headers:
    """The headers as one compiler with its flags sees them."""

    command: tuple[str, ...]  # with the flags
    stage: Path  # the compiler's current folder, which holds `files`
    files: Mapping[str, bytes]

    def are_unchanged(self, dependencies: Dependencies) -> bool:
        if any(self._stamp(name) != stamp for name, stamp in dependencies.read.items()):
            return False
        looked_for = dependencies.looked_for
        return all(self._exists(name) == was_there for name, was_there in looked_for.items())

    def of_compile(
        self,
        source: str,
        read: Iterable[str],
        known: Dependencies,
        started_ns: int,
    ) -> Dependencies:
        """Record what compiling `source` depended on, beyond what is `known` already.

        `read` is the compiler's own list. A header that has changed since the compile started gets
        a stamp that never matches.
        """
        dependencies = Dependencies()
        names = {self._name(path) for path in read} - known.read.keys() - {source}
        for name in names:
            is_newer = posixpath.isabs(name) and started_ns <= _change_time(name) <= time.time_ns()
            dependencies.read[name] = "changing" if is_newer else self._stamp(name)
        exists = functools.cache(self._exists)
        for candidate in self._candidates(source, names):
            # A folder that is absent stands for all the headers that were looked for in it.
            while posixpath.isabs(candidate) and not exists(posixpath.dirname(candidate)):
                candidate = posixpath.dirname(candidate)
            if candidate not in names and candidate not in known.read:
                dependencies.looked_for[candidate] = exists(candidate)
        return dependencies

    def _candidates(self, source: str, read: set[str]) -> set[str]:
        """Return every place in which the compiler may have looked for a header."""
        folders = {"", posixpath.dirname(source), *self._search_path}
        flags = os.fsencode("\n".join(self.command))
        mentioned = set(_mentions(re.sub(rb"-D\s*(\w+)=", rb"define \1 ", flags)))
        candidates = set()
        for file in (source, *read):
            names = set(_mentions(self._text(file)))
            candidates |= {posixpath.join(posixpath.dirname(file), name) for name in names}
            mentioned |= names
        # However a header came to be included, it was by its path below some folder.
        for folder in filter(None, folders):
            prefix = folder.rstrip("/") + "/"
            mentioned |= {file.removeprefix(prefix) for file in read if file.startswith(prefix)}
        for folder in folders:
            candidates |= {posixpath.join(folder, name) for name in mentioned}
        return {self._name(candidate) for candidate in candidates}

    @functools.cached_property
    def _search_path(self) -> list[str]:
        """The folders that are searched, with those that would be if they existed."""
        folders = []
        words = iter(self.command)
        for word in words:
            for flag in _FOLDER_FLAGS:
                if word.startswith(flag):
                    folders.append(word.removeprefix(flag) or next(words, ""))
        # The compiler adds its own, and those of CPATH and the like.
        command = [*self.command, "-E", "-v", "-x", "c++", os.devnull]
        english = {**os.environ, "LC_ALL": "C"}
        done = subprocess.run(command, cwd=self.stage, env=english, capture_output=True)
        said = os.fsdecode(done.stderr)
        folders += re.findall(r'^ignoring nonexistent directory "(.*)"$', said, re.MULTILINE)
        listing = said.partition("search starts here:")[2].partition("End of search list")[0]
        folders += re.findall(r"^ (.+)$", listing, re.MULTILINE)
        return [self._name(folder) for folder in folders]

    def _name(self, path: str) -> str:
        """Name a staged file by its path in the tree, since sets share objects among stages."""
        stage = f"{self.stage}/"
        if path.startswith("/") and not path.startswith(stage):
            return path  # not normalised: it may have `..` after a link
        return posixpath.normpath(posixpath.join(stage, path)).removeprefix(stage)

    def _text(self, name: str) -> bytes:
        if not posixpath.isabs(name):
            return self.files.get(name, b"")
        try:
            with open(name, "rb") as stream:
                return stream.read()
        except OSError:
            return b""

    def _exists(self, name: str) -> bool:
        return os.access(name, os.F_OK) if name.startswith("/") else name in self.files

    def _stamp(self, name: str) -> object:
        """The sets' own files go by content, and others by size and time."""
        if not name.startswith("/"):
            return cache.key(self.files.get(name))
        try:
            status = os.stat(name)
        except OSError:
            return None
        # A copy can keep its modification time, but not its change time. That also moves with
        # each new hard link, though, and installers make those.
        change_time = status.st_ctime_ns if status.st_nlink == 1 else 0
        return [status.st_size, status.st_mtime_ns, change_time]


def _change_time(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


def _mentions(text: bytes) -> Iterator[str]:
    for match in _MENTION.finditer(text):
        yield os.fsdecode(match["name"] or match["defined"])


def listed_in(rule: str) -> Sequence[str]:
    """Return the files in the rule for make that a compiler's -MD writes."""
    words = re.findall(r"(?:\\.|[^\s\\])+", rule.partition(": ")[2])
    return [re.sub(r"\\(.)", r"\1", word).replace("$$", "$") for word in words]
