"""What lifting has made so far, and what it had to leave."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfpatch.model.layout import naming, places
from tfpatch.model.layout.header_words import HeaderWords
from tfpatch.model.ops import roles
from tfpatch.model.ops.source_index import SourceIndex

# No stock rule's `prefix` takes a file that starts so, and no stock file has such a name.
_PREFIX = "lifted_"
SEARCHED_FOLDERS = (places.CORE, places.PYTHON, places.COMPILER, places.CC_GRADIENTS)


@dataclass(frozen=True, kw_only=True)
class Taken:
    """A file of the set, and where it comes from."""

    path: str
    origin: str
    is_whole: bool
    text: str
    lenders: tuple[str, ...] = ()  # the other files from which it has pieces

    @property
    def data(self) -> bytes:
        return self.text.encode(errors="surrogateescape")


@dataclass(frozen=True, kw_only=True)
class Left:
    """Something that concerns the ops, and is not in the set."""

    path: str
    reason: str


@dataclass(kw_only=True)
class Lifting:
    """The work on some ops of one tree."""

    index: SourceIndex
    headers: HeaderWords
    target: HeaderWords | None  # of the tree that the set is meant for, if that is known
    ops: tuple[str, ...]
    taken: dict[str, Taken] = field(default_factory=dict)  # by origin
    left: list[Left] = field(default_factory=list)

    def text(self, path: str) -> str:
        """Return the text of a file of the tree."""
        return self.index.read(path).decode(errors="surrogateescape")

    def take(
        self, origin: str, text: str, *, path: str, is_whole: bool, lenders: Sequence[str] = ()
    ) -> None:
        """Add a file to the set. A second one from the same origin is kept under its own path."""
        key = path if origin in self.taken and not is_whole else origin
        self.taken[key] = Taken(
            path=path, origin=origin, is_whole=is_whole, text=text, lenders=tuple(lenders)
        )

    def take_whole(self, path: str) -> None:
        """Add a file to the set as it is, and where it is."""
        self.take(path, self.text(path), path=path, is_whole=True)

    def leave(self, path: str, reason: str) -> None:
        """Record something that is not taken."""
        left = Left(path=path, reason=reason)
        if left not in self.left:
            self.left.append(left)

    def new_path(self, folder: str, ending: str) -> str:
        """Name a file for pieces that were cut from a shared one."""
        stem = _PREFIX + naming.snake_case(self.ops[0].replace(">", "")).lstrip("_")
        used = {taken.path for taken in self.taken.values()}
        path = posixpath.join(folder, stem + ending)
        number = 1
        while path in used or self.index.tree.read(path):
            number += 1
            # The number goes first, or one file's `prefix` would take the other.
            numbered = stem.replace(_PREFIX, f"{_PREFIX}{number}_", 1)
            path = posixpath.join(folder, numbered + ending)
        return path

    def cpp_files_with(self, word: str) -> list[str]:
        """Return the library's C++ sources and headers that have a word."""
        sources = self.index.sources_with(word, SEARCHED_FOLDERS)
        return sources + self.index.holding(SEARCHED_FOLDERS, roles.HEADER_ENDING, word)
