"""Finding a file's scopes, with one reader for each kind of language.

The readers follow brackets and indentation only. So they also read a file that does not compile,
a template, or Python 2, and no input is an error.
"""

import functools
import posixpath
import re

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.placement import branches
from tfpatch.ground.text.placement.outlines import cpp, margin, python, text_proto
from tfpatch.ground.text.placement.scopes import Scope

# A `.proto` is so much like C++ that the same reader serves.
_CPP_NAME = re.compile(r".*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inc|mm|proto)(\.tpl|\.in)?")
_PYTHON_NAME = re.compile(r".*\.(py|pyi)(\.tpl|\.in)?")
_STARLARK_NAME = re.compile(r"(BUILD|WORKSPACE)(\..*)?|.*\.(BUILD|bazel|bzl)(\.tpl)?")
_TEXT_PROTO_NAME = re.compile(r".*\.(pbtxt|textproto|txtpb|prototxt)")


@functools.lru_cache(maxsize=16)
def outline(path: str, data: bytes) -> Scope:
    """Return the scope of a whole file. The path only tells the language.

    In a language that is not known, the scope has no children. The result is cached, so callers
    must not change it.
    """
    lines = plain_text.lines(data)
    root = Scope(name="", start=0, opening=0, end=len(lines))
    name = posixpath.basename(path)
    _, suffix = posixpath.splitext(name)
    is_python = bool(_PYTHON_NAME.fullmatch(name))
    if is_cpp(path):
        cpp.read(root, data)
        for scope in root.descendants():
            scope.setting = branches.open_branches(data)[scope.opening]
        _attach_comments(root, lines, marker=b"//")
    elif is_python or _STARLARK_NAME.fullmatch(name):
        python.read(root, data, has_rules=not is_python)
        _attach_comments(root, lines, marker=b"#")
    elif _TEXT_PROTO_NAME.fullmatch(name):
        text_proto.read(root, data)
    elif suffix in margin.OPENINGS:
        margin.read(root, lines, opening=margin.OPENINGS[suffix])
    return root


def is_cpp(path: str) -> bool:
    """Tell whether a file is read as C++."""
    return bool(_CPP_NAME.fullmatch(posixpath.basename(path)))


def name_in_heading(path: str, heading: bytes) -> str | None:
    """Return the name of the function or class that a line opens, if it opens one."""
    if is_cpp(path):
        return cpp.name_in_heading(heading)
    _, suffix = posixpath.splitext(path)
    opening = margin.OPENINGS.get(suffix, python.DEFINITION)
    definition = opening.match(heading)
    if not definition:
        return None
    return plain_text.decode(definition["name"])


def _attach_comments(scope: Scope, lines: list[bytes], *, marker: bytes) -> None:
    """Extend each scope over the comment directly above it, which moves with it."""
    first_free_line = 0 if scope.is_root else scope.opening + 1
    for child in scope.children:
        while child.start > first_free_line and lines[child.start - 1].lstrip().startswith(marker):
            child.start -= 1
        _attach_comments(child, lines, marker=marker)
        first_free_line = child.end
