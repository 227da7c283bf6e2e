"""The directives that open a C++ file, which are the part of it that gets precompiled.

One precompiled header for all files would be simpler. But it would supply headers that a file
forgot to include, and that file would then fail in TensorFlow's own build.
"""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass

# What may stand before the first line of code: space, a comment, or a directive.
_OPENING_PIECE = re.compile(
    rb"""
    \s+
    | //(?:\\\r?\n|[^\n])*
    | /\*.*?\*/
    | (?P<directive>
        \#[ \t]*(?P<name>\w*)
        # Strings, comments and continuations do not end the directive's line.
        (?:"[^"\n]*"|/\*.*?\*/|//[^\n]*|\\\r?\n|[^\n])*
    )
    """,
    re.DOTALL | re.VERBOSE,
)
# The group is empty where a macro gives the header's name.
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include\b[ \t]*(?:["<]([^">\n]*))?', re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class SplitSource:
    """A C++ file in two parts."""

    # Without the comments between them, so that editing those costs no full compile.
    directives: bytes
    # Blank lines take the place of the first part, so that line numbers stay.
    body: bytes


def split(source: bytes) -> SplitSource:
    """Split a file after its last opening #include, or after the #endif that encloses that."""
    directives: list[bytes] = []
    open_conditions = 0
    has_new_include = False
    position = 0
    # The last place at which the file may be split.
    split_position = 0
    directives_before_split = 0

    while piece := _OPENING_PIECE.match(source, position):
        position = piece.end()
        if not piece["directive"]:
            continue
        directives.append(piece["directive"] + b"\n")
        if piece["name"].startswith(b"if"):
            open_conditions += 1
        elif piece["name"] == b"endif":
            open_conditions -= 1
        elif piece["name"] == b"include":
            has_new_include = True
        if has_new_include and open_conditions == 0:
            split_position = position
            directives_before_split = len(directives)
            has_new_include = False

    blank_lines = b"\n" * source.count(b"\n", 0, split_position)
    return SplitSource(
        directives=b"".join(directives[:directives_before_split]),
        body=blank_lines + source[split_position:],
    )


def own_headers(text: bytes, path: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Find those among `files` that this text of the file `path` may include, at any depth."""
    headers: dict[str, bytes] = {}
    queue = [(path, text)]
    for includer, includers_text in queue:  # which grows
        for written in _INCLUDE.findall(includers_text):
            name = written.decode(errors="replace")
            if name:
                beside = posixpath.join(posixpath.dirname(includer), name)
                candidates = [name, posixpath.normpath(beside)]
            else:
                # A macro can name any file.
                candidates = list(files.keys() - {path})
            for header in candidates:
                if header in files and header not in headers:
                    headers[header] = files[header]
                    queue.append((header, files[header]))
    return dict(sorted(headers.items()))
