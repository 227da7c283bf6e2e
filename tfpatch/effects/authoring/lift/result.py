"""What lifting has made so far, and what it had to leave."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from tfpatch.model.layout import naming, places
from tfpatch.model.layout.header_words import HeaderWords
from tfpatch.model.ops import roles
from tfpatch.model.ops.source_index import SourceIndex

# No stock rule's `prefix` takes a file that starts so, and no stock file has such a name.
_PREFIX = "lifted_"
SEARCHED_FOLDERS = (places.CORE, places.PYTHON, places.COMPILER, places.CC_GRADIENTS)
_BYTES_AS_THEY_ARE = "surrogateescape"


def as_text(data: bytes) -> str:
    """Return the text of a file, from which `as_bytes` gives back the very same bytes."""
    return data.decode(errors=_BYTES_AS_THEY_ARE)


def as_bytes(text: str) -> bytes:
    """Undo `as_text`."""
    return text.encode(errors=_BYTES_AS_THEY_ARE)


class Form(StrEnum):
    """How a file of the set relates to its origin."""

    WHOLE = "whole"
    CUT = "cut"  # some pieces, in a new file
    APPENDED = "appended"  # some pieces, at the end of the target's file of the same name
    WRITTEN = "written"  # an api_def that the source lacks, made from the op's definition


@dataclass(frozen=True, kw_only=True)
class Taken:
    """A file as the set leaves it in a tree, and where its code comes from."""

    path: str
    origin: str
    form: Form
    text: str
    lenders: tuple[str, ...] = ()  # the other files from which it has pieces
    revised: tuple[str, ...] = ()  # what was copied although the target has an older version
    respellings: tuple[str, ...] = ()  # such as "success is now written Status()"

    @property
    def data(self) -> bytes:
        return as_bytes(self.text)

    def with_data(self, data: bytes) -> "Taken":
        """Return the same file with other contents."""
        return replace(self, text=as_text(data))


@dataclass(frozen=True, kw_only=True)
class Left:
    """Something that concerns the ops, and is not in the set."""

    path: str
    reason: str


class Searchable:
    """A tree, with the searches that lifting makes in it. Each file is read once."""

    def __init__(self, index: SourceIndex) -> None:
        self.index = index
        self.tree = index.tree
        self.headers = HeaderWords(index.tree)

    def has(self, path: str) -> bool:
        """Tell whether the tree has a file."""
        return self.tree.read(path) is not None

    def text(self, path: str) -> str:
        """Return the text of a file, which is empty if there is none."""
        return as_text(self.index.read(path))

    def included_by(self, path: str) -> list[str]:
        """Return the tree's files that a C++ file includes, or a proto imports."""
        return [header for header in self.headers.includes(path).values() if header]

    def cpp_files_with(self, word: str) -> list[str]:
        """Return the library's C++ sources and headers that have a word."""
        sources = self.index.sources_with(word, SEARCHED_FOLDERS)
        headers = self.index.holding(SEARCHED_FOLDERS, roles.HEADER_ENDING, word)
        return sources + headers


@dataclass(kw_only=True)
class Lifting:
    """The work on some ops of one tree."""

    source: Searchable
    target: Searchable | None  # the tree that the set is meant for, if that is known
    ops: tuple[str, ...]
    taken: dict[str, Taken] = field(default_factory=dict)  # by path
    left: list[Left] = field(default_factory=list)

    def target_has(self, path: str) -> bool:
        """Tell whether there is a target, and it has a file."""
        return self.target is not None and self.target.has(path)

    def target_lacks(self, path: str) -> bool:
        """Tell whether there is a target, and it lacks a file."""
        return self.target is not None and not self.target.has(path)

    def take(self, taken: Taken) -> None:
        """Add a file to the set, or replace the one at its path."""
        self.taken[taken.path] = taken

    def take_whole(self, origin: str, *, path: str | None = None) -> str:
        """Add a file to the set as it is, by default where it is. Returns its path there."""
        path = path or origin
        self.take(Taken(path=path, origin=origin, form=Form.WHOLE, text=self.source.text(origin)))
        return path

    def take_cut(
        self, origin: str, data: bytes, *, folder: str, ending: str, revised: Sequence[str] = ()
    ) -> str:
        """Add a new file with pieces of a shared one. Returns its path."""
        path = self.new_path(folder, ending)
        text = as_text(data)
        self.take(Taken(path=path, origin=origin, form=Form.CUT, text=text, revised=tuple(revised)))
        return path

    def taken_from(self, origin: str) -> Taken | None:
        """Return the first file of the set that was made of this one."""
        for taken in self.taken.values():
            if taken.origin == origin:
                return taken
        return None

    def path_for(self, origin: str) -> str:
        """Return the path in the set of a C++ file that was taken."""
        taken = self.taken_from(origin)
        assert taken
        return taken.path

    def leave(self, path: str, reason: str) -> None:
        """Record something that is not taken."""
        left = Left(path=path, reason=reason)
        if left not in self.left:
            self.left.append(left)

    def new_path(self, folder: str, ending: str) -> str:
        """Name a file for pieces that were cut from a shared one."""
        first_op = self.ops[0].replace(naming.NAMESPACE_SEPARATOR, "")
        function = naming.snake_case(first_op).lstrip("_")
        path = posixpath.join(folder, f"{_PREFIX}{function}{ending}")
        number = 1
        while path in self.taken or self.source.has(path) or self.target_has(path):
            number += 1
            # The number goes first, or one file's `prefix` would take the other.
            path = posixpath.join(folder, f"{_PREFIX}{number}_{function}{ending}")
        return path
