"""Following `#include`: down to the headers that a source needs, and up to a header's includers.

Every branch of a condition is followed, so both answers err towards too many files.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from tfpatch.model.layout import cpp, places
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Tree, contents, walk
from tfpatch.plan.swap import type_identity
from tfpatch.plan.swap.installed import Installed


@dataclass(kw_only=True)
class NeededHeaders:
    """Where the headers of some sources come from. Keys are the names that they are included by."""

    # The wheel lacks these, or its version cannot serve as it is.
    from_tree: dict[str, bytes] = field(default_factory=dict)
    # The wheel's version is used for these, and this is the tree's.
    differing: dict[str, bytes] = field(default_factory=dict)
    outside_folders: list[str] = field(default_factory=list)  # to add to the search
    # Only a full build has these. Most are under a condition, and are never read.
    unavailable: set[str] = field(default_factory=set)


def needed_by(files: Mapping[str, bytes], *, tree: Tree, wheel: Installed) -> NeededHeaders:
    """Find what these files include, at any depth. They themselves come before any other."""
    needed = NeededHeaders()
    seen = set(files)
    queue = list(files.items())
    for includer, text in queue:  # which grows
        for name in _included_by(includer, text, tree):
            if name in seen:
                continue
            seen.add(name)
            header = _take(name, needed, tree=tree, wheel=wheel)
            if header is not None:
                queue.append((name, header))
    return needed


def _take(name: str, needed: NeededHeaders, *, tree: Tree, wheel: Installed) -> bytes | None:
    """Record where a header comes from. Return its text if it is TensorFlow's."""
    in_tree = _in_tree(name, tree)
    in_wheel = wheel.header(name)
    if in_wheel is not None:
        if in_tree is None:
            return None  # it is generated, or another library's
        if in_tree.replace(b"\r\n", b"\n") != in_wheel:
            needed.differing[name] = in_tree
        if name == type_identity.HEADER:
            adapted = type_identity.adapted(in_wheel, wheel_version=wheel.version)
            if adapted:
                needed.from_tree[name] = adapted
        return in_wheel
    if in_tree is not None:
        needed.from_tree[name] = in_tree
        return in_tree

    folder = wheel.outside_folder(name)
    if folder and folder not in needed.outside_folders:
        needed.outside_folders.append(folder)
    elif not folder and (roles.is_generated_header(name) or not _is_own_name(name)):
        needed.unavailable.add(name)
    return None


def _is_own_name(name: str) -> bool:
    """Whether the tree should have this header, so that its absence is the author's mistake."""
    return name.startswith(f"{places.TOP}/") and not name.startswith(f"{places.MLIR}/")


def _in_tree(name: str, tree: Tree) -> bytes | None:
    for root in places.INCLUDE_ROOTS:
        file = tree.read(posixpath.join(root, name))
        if file:
            return file.data
    return None


def _included_by(path: str, text: bytes, tree: Tree) -> list[str]:
    """Name a file's includes. One that lies beside the file gets its path from the root."""
    names = []
    for name in cpp.quoted_includes(text):
        if not name.startswith(f"{places.TOP}/"):
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            if tree.read(beside):
                name = beside
        names.append(name)
    return names


class Includers:
    """The files of a tree's library that include a header. The first question reads all its C++."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def of(self, header: str, *, passing_over: Collection[str] = ()) -> list[str]:
        """List the sources and headers that include one at any depth, the nearest first."""
        reached = [header]
        seen = {header, *passing_over}
        for path in reached:  # which grows
            for includer in self._direct_includers.get(path, ()):
                if includer not in seen:
                    seen.add(includer)
                    reached.append(includer)
        return reached[1:]

    @cached_property
    def _direct_includers(self) -> Mapping[str, list[str]]:
        includers = defaultdict(list)
        for path in library_files(self._tree):
            for name in cpp.quoted_includes(contents(self._tree, path)):
                if not name.startswith(f"{places.TOP}/"):
                    name = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                includers[name].append(path)
        return includers


def library_files(tree: Tree) -> Iterable[str]:
    """Yield the C++ files that may be a part of the wheel."""
    for path in walk(tree, places.TOP):
        if roles.is_cpp(path) and not path.startswith(places.OUTSIDE_THE_RUNTIME):
            yield path
