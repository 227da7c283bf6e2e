"""Finding a file's scopes.

These readers follow brackets and indentation only. So they also read a file that does not
compile, a template, or Python 2, and no input is an error.
"""

import bisect
import functools
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import indentation
from tfpatch.ground.text.placement import branches, cpp_outline
from tfpatch.ground.text.placement.scopes import Scope

_BRACED = re.compile(r".*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inc|mm|proto)(\.tpl|\.in)?")
_PYTHON = re.compile(r".*\.(py|pyi)(\.tpl|\.in)?")
_STARLARK = re.compile(r"(BUILD|WORKSPACE)(\..*)?|.*\.(BUILD|bazel|bzl)(\.tpl)?")
_TEXT_PROTO = re.compile(r".*\.(pbtxt|textproto|txtpb|prototxt)")
# Languages whose definitions start at the margin: the line that opens one, by the file's suffix.
_AT_MARGIN = {
    ".td": re.compile(rb"(?:def|defm|class|multiclass) (\w+) *(?:[:<{]|\r?$)"),
    ".mlir": re.compile(rb"(?:func\.)?func (?:private )?@([\w.]+)"),
    ".go": re.compile(rb"func ((?:\([^)]*\) )?\w+)"),
    ".sh": re.compile(rb"(?=function |\w+ *\(\))(?:function )?(\w+)"),
}
_CLOSING = re.compile(rb"\};?\s*")
_MOST_LEVELS = 50  # deeper blocks count as part of their parent

_PYTHON_TOKEN = re.compile(
    rb"""\#[^\n]*
      | \"\"\"(?:[^\\]|\\.)*?\"\"\" | '''(?:[^\\]|\\.)*?'''
      | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+'
      | \\\r?\n | [][(){}\n]""",
    re.VERBOSE | re.DOTALL,
)
_DEFINITION = re.compile(rb"\s*(?:async\s+)?(?:def|class)\s+(\w+)")
_NAMED_CALL = re.compile(
    rb"""\s*[\w.]+\((?:.*?[\s,])??name\s*=\s*["']([^"'\n]+)["']""",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(rb"(\w+)\s*=(?!=)")

_PROTO_TOKEN = re.compile(
    rb"""\#[^\n]*
      | <<(?P<end>\w+)\r?\n.*?^(?P=end)\b
      | \b(?:name|key|graph_op_name)\s*:\s*"(?P<name>[^"\n]*)"
      | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+'
      | \b(?P<field>\w+)\s*:?\s*\{ | (?P<open>\{) | (?P<close>\})""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


@functools.lru_cache(maxsize=16)
def outline(path: str, data: bytes) -> Scope:
    """The scope of the whole file. In a language that is not known, it has no children."""
    lines = plain_text.lines(data)
    root = Scope(name="", start=0, opening=0, end=len(lines))
    name = posixpath.basename(path)
    if is_cpp(path):
        cpp_outline.read(root, data)
        for scope in root.descendants():
            scope.setting = branches.open_branches(data)[scope.opening]
        _attach_comments(root, lines, b"//")
    elif _PYTHON.fullmatch(name) or _STARLARK.fullmatch(name):
        _read_python(root, data, has_rules=not _PYTHON.fullmatch(name))
        _attach_comments(root, lines, b"#")
    elif _TEXT_PROTO.fullmatch(name):
        _read_text_proto(root, data)
    elif opener := _AT_MARGIN.get(posixpath.splitext(name)[1]):
        _read_at_margin(root, lines, opener)
    return root


def is_cpp(path: str) -> bool:
    return bool(_BRACED.fullmatch(posixpath.basename(path)))


def name_in_heading(path: str, heading: bytes) -> str | None:
    """The function or class that a line opens, if it opens one."""
    if is_cpp(path):
        return cpp_outline.name_in_heading(heading)
    definition = _AT_MARGIN.get(posixpath.splitext(path)[1], _DEFINITION).match(heading)
    return plain_text.decode(definition[1]) if definition else None


def _attach_comments(scope: Scope, lines: list[bytes], marker: bytes) -> None:
    """A comment directly above a scope moves with it."""
    floor = scope.opening + 1 if scope.parent else 0
    for child in scope.children:
        while child.start > floor and lines[child.start - 1].lstrip().startswith(marker):
            child.start -= 1
        _attach_comments(child, lines, marker)
        floor = child.end


@dataclass(frozen=True)
class _Statement:
    start: int
    end: int
    code: bytes

    @property
    def unspaced(self) -> bytes:
        return b"".join(self.code.split())


def _python_statements(data: bytes) -> Iterator[_Statement]:
    """The logical lines, without those that are blank or comments."""
    depth = offset = line = 0
    for token in _PYTHON_TOKEN.finditer(data + b"\n"):
        if token[0] in (b"(", b"[", b"{"):
            depth += 1
        elif token[0] in (b")", b"]", b"}"):
            depth = max(depth - 1, 0)
        elif token[0] == b"\n" and not depth:
            code = data[offset : token.start()]
            end = line + code.count(b"\n") + 1
            if code.strip() and not code.lstrip().startswith(b"#"):
                yield _Statement(line, end, code)
            offset, line = token.end(), end


def _read_python(root: Scope, data: bytes, has_rules: bool) -> None:
    stack = [(-1, root)]  # the open scopes, each with its indentation
    decorators: list[_Statement] = []
    enclosing: list[_Statement] = []  # such as the `if` that a definition is under

    def close_down_to(indent: int) -> None:
        while stack[-1][0] >= indent:
            _, finished = stack.pop()
            stack[-1][1].adopt(finished)

    for statement in _python_statements(data.removeprefix(plain_text.BOM)):
        indent = indentation(statement.code)
        close_down_to(indent)
        for _, scope in stack[1:]:
            scope.end = statement.end
        if statement.code.lstrip().startswith(b"@"):
            decorators.append(statement)
            continue
        while enclosing and indentation(enclosing[-1].code) >= indent:
            enclosing.pop()

        named = _DEFINITION.match(statement.code)
        if not named and has_rules:
            named = _NAMED_CALL.match(statement.code)
        if not named and statement.end - statement.start > 1:
            named = _ASSIGNMENT.match(statement.code)
        if named and len(stack) < _MOST_LEVELS:
            scope = Scope(
                name=plain_text.decode(named[1]),
                start=decorators[0].start if decorators else statement.start,
                opening=statement.start,
                end=statement.end,
                signature=statement.unspaced,
                setting=tuple(above.unspaced for above in [*enclosing, *decorators]),
            )
            stack.append((indent, scope))
        else:
            enclosing.append(statement)
        decorators = []
    close_down_to(0)


def _read_at_margin(root: Scope, lines: list[bytes], opener: re.Pattern[bytes]) -> None:
    """A definition ends at a brace in the margin. One that has none is no scope."""
    scope = None
    for number, line in enumerate(lines):
        if named := opener.match(line):
            scope = Scope(plain_text.decode(named[1]), start=number, opening=number)
        elif scope and _CLOSING.fullmatch(line):
            scope.end = number + 1
            root.adopt(scope)
            scope = None


def _read_text_proto(root: Scope, data: bytes) -> None:
    """A block is named by its field and its own `name`, as in `op "Roll"`."""
    newlines = [newline.start() for newline in re.finditer(b"\n", data)]
    stack = [root]
    for token in _PROTO_TOKEN.finditer(data):
        line = bisect.bisect_left(newlines, token.start())
        if token["field"] or token["open"]:
            stack.append(
                Scope(plain_text.decode(token["field"] or b"block"), start=line, opening=line)
            )
        elif len(stack) == 1:
            continue
        elif token["name"] and '"' not in stack[-1].name:
            stack[-1].name += f' "{plain_text.decode(token["name"])}"'
        elif token["close"]:
            finished = stack.pop()
            finished.end = line + 1
            if len(stack) < _MOST_LEVELS:
                stack[-1].adopt(finished)
