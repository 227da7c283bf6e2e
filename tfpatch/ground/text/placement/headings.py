"""Holding a match against the function that the hunk's header names.

That heading is the nearest line above the hunk that looked like a function's start to git or
`diff -p`. It may be cut short, and it may belong to a function that ended before the hunk.
"""

import functools
import re

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.hunks import ADDED, Hunk
from tfpatch.ground.text.placement import names, outlines
from tfpatch.ground.text.placement.scopes import Scope

_MAY_BE_A_HEADING = re.compile(rb"[A-Za-z_$]")  # git's default rule


class Headings:
    """The file's scopes are read only if git would give a match another heading."""

    def __init__(self, path: str, data: bytes) -> None:
        self._path = path
        self._data = data
        self._lines = plain_text.lines(data)

    @functools.cached_property
    def _root(self) -> Scope:
        return outlines.outline(self._path, self._data)

    def objection(self, hunk: Hunk, at: int) -> str | None:
        """Why the hunk cannot start at this line, if it cannot."""
        if not hunk.heading or self._is_heading(self._default_heading(at), hunk):
            return None
        name = outlines.name_in_heading(self._path, hunk.heading)
        if name is None:
            return None
        inside = [scope for scope in self._root.at(at).chain() if scope.opening < at]
        if not hunk.side(without=ADDED):
            # Only the heading vouches for lines that are added with no context.
            inside = inside or self._last_opened(self._root, at).chain() or [self._root]
        elif not inside or self._shows_its_own_scope(hunk, at):
            return None
        if inside[0].name.startswith("#define"):
            return None  # no tool takes a macro for a heading

        suspects = [*inside, self._last_opened(inside[0], at)]
        if any(self._has_heading(scope, hunk) for scope in suspects):
            return None
        # Where no line reads like the heading, the function's parameters may have changed.
        is_elsewhere = any(self._has_heading(scope, hunk) for scope in self._root.descendants())
        namesakes = [scope for scope in suspects if scope.name == name]
        if not is_elsewhere and not all(self._is_overload(scope, hunk) for scope in namesakes):
            return None
        return f"in {inside[-1].title}, but its header names `{plain_text.decode(hunk.heading)}`"

    def _is_overload(self, scope: Scope, hunk: Hunk) -> bool:
        """Whether a function of the heading's name takes other types, not just more or fewer."""
        if not outlines.is_cpp(self._path):
            return False
        return names.differ_in_parameters(hunk.heading, scope.signature)

    def _default_heading(self, at: int) -> bytes:
        above = (self._lines[line] for line in reversed(range(min(at, len(self._lines)))))
        return next(filter(_MAY_BE_A_HEADING.match, above), b"")

    @staticmethod
    def _is_heading(line: bytes, hunk: Hunk) -> bool:
        return line.strip().startswith(hunk.heading)

    def _has_heading(self, scope: Scope, hunk: Hunk) -> bool:
        lines = self._lines[scope.start : scope.opening + 1]
        return any(self._is_heading(line, hunk) for line in lines)

    @staticmethod
    def _last_opened(outer: Scope, at: int) -> Scope:
        """The scope that a tool which knows methods would name."""
        opened = [scope for scope in outer.descendants() if scope.opening < at]
        return opened[-1] if opened else outer

    def _shows_its_own_scope(self, hunk: Hunk, at: int) -> bool:
        """Whether each edit is in a function that opens within the hunk, and so has matched."""
        end = at + len(hunk.side(without=ADDED))
        for edit in hunk.edits():
            scope = self._root.around(at + edit.start, at + edit.end)
            if not scope.parent:
                # A file's top level, which is known by the function that follows.
                following = (child for child in scope.children if child.end > at + edit.start)
                scope = next(following, scope)
            if not scope.parent or not at <= scope.chain()[0].opening < end:
                return False
        return True
