"""The top-level calls of a BUILD file, and an index of the files that they list."""

import ast
from collections.abc import Iterable
from typing import Any

from tfpatch.ground.text.syntax import Source, string_of

_FILE_ATTRIBUTE_ENDINGS = ("srcs", "src", "hdrs", "data", "main")


class Call:
    """A top-level call: a rule, a macro or `package`. It never changes, and compares by identity.

    The versions of a file that edits make share the calls that were not edited.
    """

    def __init__(self, node: ast.Call, source: Source) -> None:
        self.node = node
        self.source = source  # the text in which the positions of its nodes hold
        self.kind = _callee(node)
        self.attributes = keywords_of(node)
        self.name = self.string("name")
        self.memo: dict[object, Any] = {}  # for what callers work out from this call alone

    def __repr__(self) -> str:
        return f"{self.kind}(name = {self.name!r})"

    def string(self, attribute: str) -> str | None:
        """Return an attribute's value if that is a string literal."""
        return string_of(self.attributes.get(attribute))


def _callee(node: ast.Call) -> str:
    if isinstance(node.func, ast.Name):
        return node.func.id
    return ast.unparse(node.func)  # such as native.cc_library


def keywords_of(node: ast.Call) -> dict[str, ast.expr]:
    """Return a call's keyword arguments by name, leaving out any `**arguments`."""
    return {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}


class FileIndex:
    """Narrows down which calls may hold a file, since asking each of a thousand rules is slow."""

    def __init__(self, calls: Iterable[Call] = ()) -> None:
        self._by_file: dict[str, tuple[Call, ...]] = {}
        self._by_prefix: dict[str, tuple[Call, ...]] = {}
        self._computed: set[Call] = set()  # their files are not all spelt out: they may hold any
        for call in calls:
            self._add(call)

    def candidates(self, file: str) -> set[Call]:
        """Return every call that holds the file, and perhaps a few more."""
        calls = self._computed.union(self._by_file.get(file, ()))
        for length in range(1, len(file) + 1):
            calls.update(self._by_prefix.get(file[:length], ()))
        return calls

    def updated(self, *, added: Call, removed: Call | None) -> "FileIndex":
        """Return the index of a file in which one call is new, or stands for another."""
        index = FileIndex()
        index._by_file = self._by_file.copy()
        index._by_prefix = self._by_prefix.copy()
        index._computed = self._computed.copy()
        if removed:
            index._remove(removed)
        index._add(added)
        return index

    def _add(self, call: Call) -> None:
        if call.name is None:  # a macro such as tf_gen_op_libs works its file names out
            self._computed.add(call)
        for table, key in self._entries(call):
            if key is None:
                self._computed.add(call)
            else:
                table[key] = (*table.get(key, ()), call)

    def _remove(self, call: Call) -> None:
        self._computed.discard(call)
        for table, key in self._entries(call):
            if key is not None:
                table[key] = tuple(other for other in table[key] if other is not call)

    def _entries(self, call: Call) -> list[tuple[dict[str, tuple[Call, ...]], str | None]]:
        """Return the table and key of each of the call's entries. A computed one has no key."""
        entries = []
        if "prefix" in call.attributes:
            prefix = call.string("prefix")
            if prefix and "*" in prefix:  # the macro puts it in a glob
                prefix = None
            entries.append((self._by_prefix, prefix))

        for attribute, value in call.attributes.items():
            if not attribute.endswith(_FILE_ATTRIBUTE_ENDINGS):
                continue
            elements = [value]
            if isinstance(value, ast.List):
                elements = value.elts
            for element in elements:
                file = string_of(element)
                if file is not None:
                    file = file.removeprefix(":")
                entries.append((self._by_file, file))
        return entries
