"""The directives that open a C++ file. Precompiling just those cannot hide a missing #include."""

import posixpath
import re
from collections.abc import Mapping

_PIECE = re.compile(
    rb"\s+|//(?:\\\r?\n|[^\n])*|/\*.*?\*/"
    rb'|(?P<directive>\#[ \t]*(?P<name>\w*)(?:"[^"\n]*"|/\*.*?\*/|//[^\n]*|\\\r?\n|[^\n])*)',
    re.DOTALL,
)
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include\b[ \t]*(?:["<]([^">\n]*))?', re.MULTILINE)


def split(data: bytes) -> tuple[bytes, bytes]:
    """The directives up to the last whole #include, and the rest on its own line numbers."""
    directives: list[bytes] = []
    at = depth = end = count = 0
    has_include = False
    while piece := _PIECE.match(data, at):
        at = piece.end()
        if piece["directive"]:
            directives.append(piece["directive"] + b"\n")
            depth += piece["name"].startswith(b"if") - (piece["name"] == b"endif")
            has_include |= piece["name"] == b"include"
            if has_include and not depth:
                end, count, has_include = at, len(directives), False
    return b"".join(directives[:count]), b"\n" * data.count(b"\n", 0, end) + data[end:]


def own_headers(data: bytes, path: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Those among `files` that this text of the file `path` may include, at any depth."""
    found: dict[str, bytes] = {}
    queue = [(path, data)]
    for includer, text in queue:
        for name in (name.decode(errors="replace") for name in _INCLUDE.findall(text)):
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), name))
            # A macro can name any file.
            for header in (name, beside) if name else [other for other in files if other != path]:
                if header in files and header not in found:
                    found[header] = files[header]
                    queue.append((header, files[header]))
    return dict(sorted(found.items()))
