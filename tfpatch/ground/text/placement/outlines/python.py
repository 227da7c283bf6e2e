"""The scopes of Python and Starlark.

They are classes, functions, and top-level values that take several lines. In Starlark, a call with
a `name` is one too.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import indentation
from tfpatch.ground.text.placement.scopes import MOST_LEVELS, Scope

DEFINITION = re.compile(rb"\s*(?:async\s+)?(?:def|class)\s+(?P<name>\w+)")
_NAMED_CALL = re.compile(
    rb"""\s*[\w.]+\((?:.*?[\s,])??name\s*=\s*["'](?P<name>[^"'\n]+)["']""",
    re.DOTALL,
)
_TOP_LEVEL_ASSIGNMENT = re.compile(rb"(?P<name>\w+)\s*=(?!=)")

# Brackets and line ends. Comments, strings and continued lines match so as to be passed over.
_TOKEN = re.compile(
    rb"""\#[^\n]*
      | \"\"\"(?:[^\\]|\\.)*?\"\"\" | '''(?:[^\\]|\\.)*?'''
      | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+'
      | \\\r?\n | [][(){}\n]""",
    re.VERBOSE | re.DOTALL,
)


class _Statement(NamedTuple):
    """A logical line: a simple statement, or the head of a block."""

    start: int
    end: int  # the line after its last
    code: bytes
    indent: int

    @property
    def unspaced(self) -> bytes:
        """The code in a form that does not depend on its layout."""
        return b"".join(self.code.split())


class _OpenScope(NamedTuple):
    scope: Scope
    indent: int  # of its first line


def read(root: Scope, data: bytes, *, has_rules: bool) -> None:
    """Give `root` its children. `has_rules` makes a scope of each call that has a `name`."""
    reader = _Reader(root, has_rules=has_rules)
    for statement in _statements(data.removeprefix(plain_text.BOM)):
        reader.take(statement)
    reader.close_scopes(indent=0)


def _statements(data: bytes) -> Iterator[_Statement]:
    """Yield the logical lines, without those that are blank or comments."""
    depth = 0
    start_offset = 0
    start_line = 0
    for token in _TOKEN.finditer(data + b"\n"):
        if token[0] in (b"(", b"[", b"{"):
            depth += 1
        elif token[0] in (b")", b"]", b"}"):
            depth = max(depth - 1, 0)
        elif token[0] == b"\n" and depth == 0:
            code = data[start_offset : token.start()]
            end_line = start_line + code.count(b"\n") + 1
            if code.strip() and not code.lstrip().startswith(b"#"):
                yield _Statement(start_line, end_line, code, indentation(code))
            start_offset = token.end()
            start_line = end_line


class _Reader:
    """Builds scopes from statements, by their indentation."""

    def __init__(self, root: Scope, *, has_rules: bool) -> None:
        self._has_rules = has_rules
        self._open_scopes = [_OpenScope(root, indent=-1)]  # no statement closes the root
        self._decorators: list[_Statement] = []  # those that wait for their definition
        self._enclosing: list[_Statement] = []  # such as the `if` that a definition is under

    def take(self, statement: _Statement) -> None:
        """Take in the next statement."""
        self.close_scopes(indent=statement.indent)
        # A scope ends with its last statement, and not with the blank lines or comments after it.
        for open_scope in self._open_scopes[1:]:
            open_scope.scope.end = statement.end
        if statement.code.lstrip().startswith(b"@"):
            self._decorators.append(statement)
            return

        while self._enclosing and self._enclosing[-1].indent >= statement.indent:
            self._enclosing.pop()
        name = self._scope_name(statement)
        if name is not None and len(self._open_scopes) < MOST_LEVELS:
            self._open_scope(name, statement)
        else:
            self._enclosing.append(statement)
        self._decorators = []

    def close_scopes(self, *, indent: int) -> None:
        """Finish the scopes that a statement with this indentation lies outside of."""
        while self._open_scopes[-1].indent >= indent:
            finished = self._open_scopes.pop()
            self._open_scopes[-1].scope.adopt(finished.scope)

    def _scope_name(self, statement: _Statement) -> str | None:
        """Return the name of the scope that a statement opens, if it opens one."""
        patterns = [DEFINITION]
        if self._has_rules:
            patterns.append(_NAMED_CALL)
        if statement.end - statement.start > 1:
            patterns.append(_TOP_LEVEL_ASSIGNMENT)
        for pattern in patterns:
            match = pattern.match(statement.code)
            if match:
                return plain_text.decode(match["name"])
        return None

    def _open_scope(self, name: str, statement: _Statement) -> None:
        first = self._decorators[0] if self._decorators else statement
        above = [*self._enclosing, *self._decorators]
        scope = Scope(
            name=name,
            start=first.start,
            opening=statement.start,
            end=statement.end,
            signature=statement.unspaced,
            setting=tuple(other.unspaced for other in above),
        )
        self._open_scopes.append(_OpenScope(scope, indent=statement.indent))
