"""The words that a C++ file can see through its includes, as far as the tree has those headers."""

import posixpath
import re
from collections.abc import Iterable

from tfpatch.model.layout import cpp, naming, places, protos
from tfpatch.model.tree.view import Tree, contents

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)
_WORD = re.compile(rb"[A-Za-z_]\w*")


class HeaderWords:
    """Reads each header of a tree once. A proto stands for the header that is generated from it."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._code: dict[str, bytes] = {}
        self._words: dict[str, frozenset[bytes]] = {}
        self._includes: dict[str, dict[str, str | None]] = {}

    def code(self, path: str) -> bytes:
        """Return a file's text without its comments."""
        if path not in self._code:
            self._code[path] = _COMMENT.sub(b" ", contents(self._tree, path))
        return self._code[path]

    def includes(self, path: str) -> dict[str, str | None]:
        """Return a file's quoted includes, each with the file that it means, if the tree has it."""
        if path not in self._includes:
            code = self.code(path)
            written = [*cpp.quoted_includes(code), *protos.imports(code)]
            self._includes[path] = {name: self._locate(name, path) for name in written}
        return self._includes[path]

    def _locate(self, include: str, includer: str) -> str | None:
        source = naming.source_of_header(include)
        for root in (*places.INCLUDE_ROOTS, posixpath.dirname(includer)):
            path = posixpath.normpath(posixpath.join(root, source))
            if not path.startswith(("../", "/")) and self._tree.read(path):
                return path
        return None

    def reached_from(self, paths: Iterable[str]) -> list[str]:
        """Return these headers, and all that they include at any depth."""
        reached = list(dict.fromkeys(paths))
        seen = set(reached)
        for path in reached:  # which grows
            for header in self.includes(path).values():
                if header and header not in seen:
                    seen.add(header)
                    reached.append(header)
        return reached

    def words(self, path: str) -> frozenset[bytes]:
        """Return the words in the code of one file."""
        if path not in self._words:
            self._words[path] = frozenset(_WORD.findall(self.code(path)))
        return self._words[path]

    def absent(self, names: Iterable[str], headers: Iterable[str]) -> set[str]:
        """Return those of the names that neither these headers nor their includes have."""
        remaining = {name.encode() for name in names}
        for path in self.reached_from(headers):
            if not remaining:
                break
            remaining = remaining - self.words(path)
        return {name.decode() for name in remaining}
