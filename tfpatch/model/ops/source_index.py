"""Searches of a tree's source, for the files that define an op, register its kernels or use a word.

An index reads each folder and each file once, however many ops it is asked about. So the source
files must not change while it is in use.
"""

import functools
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfpatch.model.layout import cpp, naming, places, registrations
from tfpatch.model.layout.cpp import Kernel, OpDefinition
from tfpatch.model.layout.registrations import Registration
from tfpatch.model.ops import roles
from tfpatch.model.ops.text_search import TextSearch
from tfpatch.model.tree.view import Tree, contents, walk

# The text before a macro's first or second argument, such as `REGISTER(` or `REGISTER(CPU, `.
_MACRO_OPENING = re.compile(rb"[A-Z0-9]\((\w+,\s*)?\Z")
_LONGEST_MACRO_OPENING = 80

KernelsByFile = dict[str, list[Kernel]]


class Definition(NamedTuple):
    """One registration of an op, with the file that has it."""

    path: str
    op: OpDefinition


class SourceIndex:
    """A tree, and the files in it that are the author's own.

    `own_paths` are a set's files, or those that a change touches. Every search takes them first,
    wherever they lie, and then the folders that it is given. With no folders, it takes only them.
    """

    def __init__(self, tree: Tree, own_paths: Sequence[str] = ()) -> None:
        self.tree = tree
        self.own_paths = own_paths
        self._own = {path: position for position, path in enumerate(own_paths)}
        self._listings: dict[str, list[str]] = {}
        self._files: dict[tuple[tuple[str, ...], str], list[str]] = {}
        self._searches: dict[tuple[tuple[str, ...], str, bool], TextSearch] = {}
        self._definitions: dict[str, list[Definition]] = {}
        self._macro_headers: dict[str, tuple[bytes, ...]] = {}
        self._code: dict[str, cpp.Code] = {}
        self._registrations: dict[str, list[Registration]] = {}

    def read(self, path: str) -> bytes:
        """Return a file's contents, which are empty where there is no such file."""
        return contents(self.tree, path)

    def is_own(self, path: str) -> bool:
        """Whether a file is one of `own_paths`."""
        return path in self._own

    # Files, by name and by the words in them.

    def files(self, folders: Iterable[str], ending: str) -> list[str]:
        """Return the files with this ending, among the own files and below these folders."""
        folders = tuple(folders)
        if (folders, ending) not in self._files:
            paths = list(self.own_paths)
            for folder in folders:
                paths += self._listing(folder)
            matching = [path for path in paths if path.endswith(ending)]
            if ending == roles.SOURCE_ENDING:  # TensorFlow has no `.cpp`, but a set may
                matching += filter(roles.is_cpp_source, self.own_paths)
            self._files[folders, ending] = list(dict.fromkeys(matching))
        return self._files[folders, ending]

    def _listing(self, folder: str) -> list[str]:
        if folder not in self._listings:
            # The history of the ops is thousands of files, and names every op.
            paths = walk(self.tree, folder)
            self._listings[folder] = [path for path in paths if "/ops/compat/" not in path]
        return self._listings[folder]

    def own_files_named_after(self, op: str) -> list[str]:
        """Return the own files whose names start with an op's, as `roll_op_test.py` does Roll's."""
        return self._own_by_leading_words.get(naming.snake_case(op), [])

    @functools.cached_property
    def _own_by_leading_words(self) -> dict[str, list[str]]:
        paths_by_words = defaultdict(list)
        for path in self.own_paths:
            words = naming.stem(path).split("_")
            for count in range(1, len(words) + 1):
                paths_by_words["_".join(words[:count])].append(path)
        return paths_by_words

    def in_own_order(self, paths: Iterable[str]) -> list[str]:
        """Return some own files in the order of `own_paths`, each once."""
        return sorted(set(paths), key=self._own.__getitem__)

    def _search_of(self, paths: Iterable[str]) -> TextSearch:
        return TextSearch({path: self.read(path) for path in paths})

    @functools.cached_property
    def _own_tests(self) -> TextSearch:
        return self._search_of(filter(roles.is_test, self.own_paths))

    def own_tests_with(self, word: str) -> list[str]:
        """Return the own tests whose text has a word."""
        return self._own_tests.paths_with(word)

    @functools.cached_property
    def _own_cpp(self) -> TextSearch:
        cpp_files = filter(roles.is_cpp, self.own_paths)
        return self._search_of(itertools.filterfalse(roles.is_program, cpp_files))

    def own_cpp_with(self, word: str) -> list[str]:
        """Return the library's own C++ sources and headers whose text has a word."""
        return self._own_cpp.paths_with(word)

    def own_files_needed_by(self, path: str) -> list[str]:
        """Return the own files that a C++ file includes, and those that implement a header."""
        needed = set()
        for include in cpp.includes(self.read(path)):
            # The compiler looks beside the file first, and then at the root.
            written = naming.source_of_header(include.path)
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
            needed.add(beside if self.is_own(beside) else posixpath.normpath(written))
        if roles.is_header(path):
            start = re.escape(posixpath.splitext(path)[0])
            implementation = re.compile(rf"{start}(_\w+)?((\.cu)?\.cc|\.cpp|\.cxx)")
            needed.update(filter(implementation.fullmatch, self._own_cpp.texts))
            needed.add(f"{posixpath.splitext(path)[0]}.c")
        own = [file for file in needed if self.is_own(file) and not roles.is_program(file)]
        return self.in_own_order(own)

    def holding(
        self, folders: Iterable[str], ending: str, word: str, tests: bool = False
    ) -> list[str]:
        """Return those of `files` whose text has a word: in library code, or else in `tests`."""
        folders = tuple(folders)
        key = (folders, ending, tests)
        if key not in self._searches:
            files = self.files(folders, ending)
            wanted = [path for path in files if roles.is_test_code(path) == tests]
            self._searches[key] = self._search_of(wanted)
        return self._searches[key].paths_with(cpp.as_written(word))

    def sources_with(self, word: str, folders: Iterable[str] = ()) -> list[str]:
        """Return the library's C++ sources whose text has a word."""
        return self.holding(folders, roles.SOURCE_ENDING, word)

    def modules_with(self, word: str, folders: Iterable[str] = ()) -> list[str]:
        """Return the library's Python modules whose text has a word."""
        return self.holding(folders, roles.PYTHON_ENDING, word)

    def build_files_with(self, word: str, *, tests: bool = False) -> list[str]:
        """Return the library's BUILD files whose text has a word, or else those of the `tests`."""
        return self.holding([places.TOP], "/BUILD", word, tests)

    # Definitions.

    @functools.cached_property
    def _own_registering_sources(self) -> list[str]:
        """These are parsed whether or not they spell an op's name, since a macro may build it."""
        sources = []
        for path in self.own_paths:
            is_library_source = roles.is_cpp_source(path) and not roles.is_test_code(path)
            if is_library_source and cpp.may_register(self.read(path)):
                sources.append(path)
        return sources

    @functools.cached_property
    def own_definitions(self) -> dict[str, list[Definition]]:
        """The ops that the own files define, test code aside."""
        definitions: dict[str, list[Definition]] = {}
        for path in self._own_registering_sources:
            data = self.read(path)
            if not cpp.op_definitions(data):
                continue
            for op in cpp.code(data).ops:
                definitions.setdefault(op.name, []).append(Definition(path, op))
        return definitions

    def changed_definitions(self, op: str) -> list[Definition]:
        """Return an op's definitions in the own files."""
        return list(self.own_definitions.get(op, ()))

    def definitions(self, op: str) -> list[Definition]:
        """Return an op's definitions in the own files, and then those in the usual folders."""
        if op not in self._definitions:
            self._definitions[op] = self.changed_definitions(op) + self._stock_definitions(op)
        return list(self._definitions[op])

    def _stock_definitions(self, op: str) -> list[Definition]:
        definitions = []
        for path in self.sources_with(op, places.DEFINITION_FOLDERS):
            data = self.read(path)
            if self.is_own(path) or not _may_name(data, op):
                continue
            for definition in cpp.code(data).ops:
                if definition.name == op:
                    definitions.append(Definition(path, definition))
        return definitions

    def far_definitions(self, op: str) -> list[Definition]:
        """Return an op's definitions anywhere. This reads all of the C++, so it comes last."""
        definitions = []
        for path in self.sources_with(f'"{op}"', [places.TOP]):
            definition = cpp.op_definitions(self.read(path)).get(op)
            if definition:
                definitions.append(Definition(path, definition))
        return definitions

    # Kernels.

    def kernels(self, op: str, folders: Sequence[str]) -> KernelsByFile:
        """Return an op's kernels, for every device and XLA, in the own files and these folders."""
        paths = list(self._own_files_by_kernel.get(op, ()))
        paths += self._may_register(op, folders, roles.SOURCE_ENDING)
        for header in self._may_register(op, folders, roles.HEADER_ENDING):
            # A header's macros are used in files that never name the op.
            paths += self.sources_with(f'{header}"', folders)

        kernels_by_file = {}
        for path in paths:
            kernels = [kernel for kernel in self.code(path).kernels if kernel.op == op]
            if kernels:
                kernels_by_file[path] = kernels
        return kernels_by_file

    @functools.cached_property
    def _own_files_by_kernel(self) -> dict[str, list[str]]:
        paths_by_op = defaultdict(list)
        for path in self._own_registering_sources:
            for op in {kernel.op for kernel in self.code(path).kernels}:
                paths_by_op[op].append(path)
        return paths_by_op

    def _may_register(self, op: str, folders: Sequence[str], ending: str) -> list[str]:
        """Return the files that are worth parsing for an op's kernels."""
        paths = []
        for path in self.holding(folders, ending, op):
            data = self.read(path)
            if cpp.may_register(data) and _may_name(data, op):
                paths.append(path)
        return paths

    def code(self, path: str) -> cpp.Code:
        """Parse a C++ file, with the macros of the kernels' headers that it includes."""
        if path not in self._code:
            self._code[path] = cpp.code(self.read(path), self._headers_with_macros(path))
        return self._code[path]

    def registrations(self, path: str) -> list[Registration]:
        """Return the kernels that a build certainly registers from a file, one for each type."""
        if path not in self._registrations:
            headers = (self.read(places.TYPE_MACROS), *self._headers_with_macros(path))
            self._registrations[path] = registrations.in_file(self.read(path), headers)
        return self._registrations[path]

    def _headers_with_macros(self, path: str) -> tuple[bytes, ...]:
        """Return the text of each included header that may register something, innermost first."""
        if path not in self._macro_headers:
            reached = [path]
            for file in reached:  # which grows
                for header in self._kernel_headers_included_by(file):
                    if header not in reached:
                        reached.append(header)
            texts = [self.read(header) for header in reversed(reached[1:])]
            self._macro_headers[path] = tuple(text for text in texts if b"REGISTER" in text)
        return self._macro_headers[path]

    def _kernel_headers_included_by(self, path: str) -> list[str]:
        """Return a file's includes that are own files or lie among the kernels."""
        headers = []
        for header in cpp.quoted_includes(self.read(path)):
            if "/" not in header:
                header = posixpath.join(posixpath.dirname(path), header)
            if header.startswith(places.KERNEL_FOLDERS) or self.is_own(header):
                headers.append(header)
        return headers


def _may_name(data: bytes, op: str) -> bool:
    """Whether C++ has an op's name as a string, or as an argument that a macro may make one of."""
    if f'"{op}"'.encode() in data:
        return True
    name = re.escape(cpp.as_written(op).encode())
    for argument in re.finditer(rb"%s\s*[,)]" % name, data):
        earliest = max(argument.start() - _LONGEST_MACRO_OPENING, 0)
        if _MACRO_OPENING.search(data, earliest, argument.start()):
            return True
    return False
