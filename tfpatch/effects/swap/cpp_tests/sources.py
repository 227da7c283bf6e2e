"""Finding the files of the tree that a C++ test needs, because the wheel lacks them.

Files go by their *names*, which are what an `#include` says. A name is the file's path, except in a
repository that lies inside the tree: `tsl/platform/test.h` is somewhere below `third_party/`.
"""

import functools
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from tfpatch.effects.wheel.probe import Wheel
from tfpatch.model.layout import cpp, places
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Tree

# Where a header's source may lie, from the header's folder. The second is for portable code.
_SOURCE_FOLDERS = ("", "default")
_REGISTRATION = re.compile(rb"^\s*REGISTER_(OP|KERNEL_BUILDER|XLA_OP)\b", re.MULTILINE)
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_ABI_TAG = re.compile(r"\[abi:\w+\]")
_OF_A_CLASS = ("vtable for ", "typeinfo for ", "VTT for ")


class Sources:
    """A tree, as the source of what a wheel lacks.

    A header that both have is the wheel's, unless its path is among the `changed`.
    """

    def __init__(self, tree: Tree, *, wheel: Wheel, changed: Collection[str]) -> None:
        self._tree = tree
        self._changed = changed
        # The same few hundred headers are met again and again.
        self._from_wheel = functools.cache(wheel.header)
        self._outside_folder = functools.cache(wheel.outside_folder)
        self._path_of = functools.cache(self._path_of_uncached)
        self._includes_of = functools.cache(self._includes_of_uncached)

    def read(self, name: str) -> bytes | None:
        """Return the tree's file of this name, if it has one."""
        path = self._path_of(name)
        file = self._tree.read(path) if path else None
        return file.data if file else None

    def to_stage(self, sources: Sequence[str]) -> dict[str, bytes]:
        """Return these sources, and the headers that they must get from the tree."""
        names = list(sources)
        for header in self._headers_of(sources):
            if self._comes_from_tree(header):
                names.append(header)

        files = {}
        for name in names:
            data = self.read(name)
            if data is not None:
                files[name] = data
        return files

    def outside_folders(self, source: str) -> list[str]:
        """List the folders of other libraries, such as gemmlowp, that a source needs searched."""
        folders = set()
        for name in self._included_by([source]):
            if not self._path_of(name) and self._from_wheel(name) is None:
                folders.add(self._outside_folder(name))
        return sorted(filter(None, folders))

    def newer_than_wheel(self, source: str) -> list[str]:
        """List the paths of the headers that a source gets from the wheel, in another version."""
        paths = []
        for header in self._headers_of([source]):
            if not self._comes_from_tree(header) and self._from_wheel(header) != self.read(header):
                paths.append(self._path_of(header) or header)
        return paths

    def that_may_define(self, symbols: Iterable[str], *, used_by: Sequence[str]) -> list[str]:
        """List the sources that seem to define any of these demangled symbols.

        Only those beside a header that `used_by` include are considered. This reads their text, so
        the answer is a guess, which their objects must confirm.
        """
        patterns = {_pattern_of_definition(symbol) for symbol in symbols}
        definition = re.compile("|".join(sorted(patterns)).encode(), re.MULTILINE)

        sources = []
        for name in self._beside_headers(used_by):
            data = self.read(name)
            if not data or name in used_by or not definition.search(data):
                continue
            # The wheel has that op or kernel already, and a second registration would break it.
            if _REGISTRATION.search(data) and not _serves_tests(name):
                continue
            sources.append(name)
        return sources

    def _beside_headers(self, sources: Sequence[str]) -> Iterator[str]:
        for header in self._headers_of(sources):
            folder, file_name = posixpath.split(header)
            stem, _ = posixpath.splitext(file_name)
            for subfolder in _SOURCE_FOLDERS:
                yield posixpath.join(folder, subfolder, f"{stem}.cc")

    def _headers_of(self, sources: Sequence[str]) -> list[str]:
        """List the tree's headers that the sources may include, at any depth."""
        return [name for name in self._included_by(sources) if self._path_of(name)]

    def _included_by(self, sources: Sequence[str]) -> list[str]:
        names = list(sources)
        seen = set(names)
        for includer in names:  # which grows
            for header in self._includes_of(includer):
                if header not in seen:
                    seen.add(header)
                    names.append(header)
        return names[len(sources) :]

    def _includes_of_uncached(self, includer: str) -> list[str]:
        """Name what a file of the tree includes, in the version of it that is compiled."""
        if not self._path_of(includer):
            return []  # it is generated, or another library's
        data = self.read(includer) if self._comes_from_tree(includer) else None
        names = []
        # An include in a branch that is not taken only stages a file that is not read.
        for written in cpp.quoted_includes(data or self._from_wheel(includer) or b""):
            name = posixpath.normpath(written)
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), name))
            if not self._path_of(name) and self._path_of(beside):
                name = beside
            names.append(name)
        return names

    def _comes_from_tree(self, name: str) -> bool:
        in_wheel = self._from_wheel(name)
        if in_wheel is None or self._path_of(name) in self._changed:
            return True
        # Wheels hold some headers of test code, and none of that code. Such a header must agree
        # with its source, which matters in a tree that is not at the wheel's release.
        return _serves_tests(name) and in_wheel != self.read(name)

    def _path_of_uncached(self, name: str) -> str | None:
        if name.startswith(("/", "../")):
            return None
        for root in places.INCLUDE_ROOTS:
            path = posixpath.join(root, name)
            if self._tree.read(path):
                return path
        return None


def _serves_tests(name: str) -> bool:
    """Whether a file is test code, as `ops_testutil.h` and `testlib.cc` are too."""
    return roles.is_test_code(name) or "test" in posixpath.basename(name)


def _pattern_of_definition(symbol: str) -> str:
    """Write a pattern for the line that starts the definition of a demangled symbol.

    In TensorFlow's style, such a line is not indented, and a call is.
    """
    if symbol.startswith(_OF_A_CLASS):
        # These are emitted with one of the class's methods.
        class_name = _parts_of_name(symbol)[-1]
        return rf"^(?=\S).*\b{re.escape(class_name)}::~?\w+\("

    *scopes, name = _parts_of_name(symbol)
    pattern = re.escape(name)
    # Namespaces are in lower case, and a definition leaves them out.
    if scopes and scopes[-1][:1].isupper():
        pattern = rf"{re.escape(scopes[-1])}(<.*>)?::\s*{pattern}"
    if not name.startswith("operator"):
        pattern += r"\s*[(<=;\[{]"
    return rf"^(?!\s|//).*?\b{pattern}"


def _parts_of_name(symbol: str) -> list[str]:
    """Split `int a::B<int>::f(int)` into a, B and f. Any operator's name is just `operator`."""
    text = _ABI_TAG.sub("", symbol)
    text = re.sub(r"\boperator\b.*", "operator", text)
    while _TEMPLATE_ARGUMENTS.search(text):
        text = _TEMPLATE_ARGUMENTS.sub("", text)
    before_parameters, _, _ = text.partition("(")
    _, _, qualified_name = before_parameters.strip().rpartition(" ")
    return qualified_name.split("::")
