"""Checking a match against the function that the hunk's header names.

The heading is the text after a hunk's second `@@`: the nearest line above the hunk that looked
like a function's start to git or `diff -p`. With no old file, it is the only witness of the scope
that the hunk was made in. It is a poor one. It may be cut short, it may name a class and not its
method, and it may belong to a function that ended before the hunk. So it only rules out a match
that lies in a function which it cannot mean.
"""

import functools
import re

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.hunks import Hunk
from tfpatch.ground.text.placement import names, outlines
from tfpatch.ground.text.placement.scopes import Scope

_MAY_BE_A_HEADING = re.compile(rb"[A-Za-z_$]")  # git's default rule


class Headings:
    """Judges the matches of hunks in one file by their headings."""

    def __init__(self, path: str, data: bytes) -> None:
        self._path = path
        self._data = data
        self._lines = plain_text.lines(data)

    @functools.cached_property
    def _root(self) -> Scope:
        # Reading scopes is slow. They are needed only if git would give a match another heading.
        return outlines.outline(self._path, self._data)

    def objection(self, hunk: Hunk, start: int) -> str | None:
        """Say why the hunk cannot start at this line, or return None if it can."""
        if not hunk.heading or _reads_as(self._default_heading(start), hunk.heading):
            return None
        name = outlines.name_in_heading(self._path, hunk.heading)
        if name is None:
            return None  # the heading is no function's start, and so says nothing

        enclosing = self._scopes_to_account_for(hunk, start)
        if not enclosing:
            return None
        # Which of these a tool names depends on whether it knows methods.
        nameable = [*enclosing, _last_opened(enclosing[0], above=start)]
        if self._may_be_named(nameable, name=name, heading=hunk.heading):
            return None
        return f"in {enclosing[-1].title}, but its header names `{plain_text.decode(hunk.heading)}`"

    def _default_heading(self, start: int) -> bytes:
        """Find the heading that git, with no setting, would give to a hunk at this line."""
        for line in reversed(self._lines[:start]):
            if _MAY_BE_A_HEADING.match(line):
                return line
        return b""

    def _scopes_to_account_for(self, hunk: Hunk, start: int) -> list[Scope]:
        """List the scopes around a match, outermost first, of which the heading should name one.

        The list is empty if the heading has no say about this match.
        """
        enclosing = [scope for scope in self._root.at(start).chain() if scope.opening < start]
        if hunk.old_lines:
            if enclosing and self._shows_its_own_scope(hunk, start):
                return []
        elif not enclosing:
            # Only the heading vouches for lines that are added with no context. So even between
            # functions, it must name the last one above.
            enclosing = _last_opened(self._root, above=start).chain() or [self._root]

        if enclosing and enclosing[0].name.startswith("#define"):
            return []  # no tool takes a macro for a heading
        return enclosing

    def _shows_its_own_scope(self, hunk: Hunk, start: int) -> bool:
        """Tell whether each edit is in a function that opens within the hunk.

        Then that function's name is among the lines that have matched, and the heading only names
        whatever stood above it.
        """
        end = start + len(hunk.old_lines)
        for edit in hunk.edits():
            lines = edit.shifted(start)
            scope = self._root.around(lines.start, lines.end)
            if scope.is_root:
                # A place at the file's top level is known by the function that follows.
                scope = _first_child_below(scope, line=lines.start)
            if scope.is_root:
                return False
            outermost = scope.chain()[0]
            if not start <= outermost.opening < end:
                return False
        return True

    def _may_be_named(self, scopes: list[Scope], *, name: str, heading: bytes) -> bool:
        """Tell whether a heading, which opens a function of this name, may mean one of these."""
        if any(self._has_heading(scope, heading) for scope in scopes):
            return True
        if any(self._has_heading(scope, heading) for scope in self._root.descendants()):
            return False  # the very line opens another function

        # No line reads like the heading any more. Its function's parameters may have changed.
        namesakes = [scope for scope in scopes if scope.name == name]
        return any(not self._is_other_overload(scope, heading) for scope in namesakes)

    def _has_heading(self, scope: Scope, heading: bytes) -> bool:
        head = self._lines[scope.start : scope.opening + 1]
        return any(_reads_as(line, heading) for line in head)

    def _is_other_overload(self, scope: Scope, heading: bytes) -> bool:
        """Tell whether a function takes other types than the heading's, not just more or fewer."""
        if not outlines.is_cpp(self._path):
            return False
        return names.differ_in_parameters(heading, scope.signature)


def _reads_as(line: bytes, heading: bytes) -> bool:
    """Tell whether a line is the heading, which tools cut short."""
    return line.strip().startswith(heading)


def _last_opened(outer: Scope, *, above: int) -> Scope:
    """Find the last scope within `outer` that opens above a line, or else `outer` itself."""
    last = outer
    for scope in outer.descendants():
        if scope.opening < above:
            last = scope
    return last


def _first_child_below(root: Scope, *, line: int) -> Scope:
    """Find the first child that reaches past a line, or else `root` itself."""
    for child in root.children:
        if child.end > line:
            return child
    return root
