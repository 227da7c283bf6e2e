"""The three versions of a file in a merge, and the questions that every step of `carry` asks.

The patch turns the OLD version into the NEW one. The CURRENT version is the one in the tree. An
EDIT is one run of lines that differ between old and new, and its HOME is the old scope that it is
made in.
"""

from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import Block, differences
from tfpatch.ground.text.placement import branches, outlines
from tfpatch.ground.text.placement.counterparts import Counterparts
from tfpatch.ground.text.placement.scopes import Scope

CONTEXT_LINES = 3


class Conflict(Misfit):
    """An edit has no certain place. Its `line` is near that place in the current file."""


class Home(NamedTuple):
    """The scope that an edit is made in, as it was and as it is."""

    old: Scope
    current: Scope


class Versions:
    """The lines and scopes of the three versions. The path only tells the language."""

    def __init__(self, path: str, *, old: bytes, new: bytes, current: bytes) -> None:
        self.path = path
        self._old_data = old
        self._current_data = current
        self.counterparts = Counterparts(path, old=old, current=current)
        self.old = self.counterparts.old_lines
        self.new = plain_text.lines(new)
        self.current = self.counterparts.current_lines
        self.new_root = outlines.outline(path, new)
        self.edits = differences(self.old, self.new)

    def removed(self, edit: Block) -> list[bytes]:
        return self.old[edit.old_slice]

    def added(self, edit: Block) -> list[bytes]:
        return self.new[edit.new_slice]

    def home(self, edit: Block) -> Home:
        """Find the scope that an edit is made in. Raises Conflict if the tree no longer has it."""
        old = self._old_home(edit)
        current = self.counterparts.current_root
        # From the outside in, so that a class that is gone is named, and not its method.
        for scope in old.chain():
            counterpart = self.counterparts.scope(scope)
            if counterpart is None:
                raise self.conflict(edit, f"{scope.title}, which the patch edits, is gone")
            current = counterpart
        return Home(old=old, current=current)

    def _old_home(self, edit: Block) -> Scope:
        old_root = self.counterparts.old_root
        if edit.is_insertion:
            # Lines added at the edge of a scope, as after a function's last statement, may belong
            # to it. Only the new file shows that.
            names = self.new_root.around(edit.new_start, edit.new_end).names
            for neighbour in (edit.start - 1, edit.start):
                for scope in old_root.at(neighbour).chain():
                    if scope.names == names:
                        return scope
        return old_root.around(edit.start, edit.end)

    def locate(self, old_line: int, home: Home) -> int | None:
        """Find where an old line of `home` is now. Returns None if it has changed.

        The two lines just outside `home` stand for its edges, whatever they hold. Lines further
        out say nothing about a place within it, so they are never found.
        """
        if old_line == home.old.start - 1:
            return home.current.start - 1
        if old_line == home.old.end:
            return home.current.end
        if home.old.start <= old_line < home.old.end:
            return self.counterparts.line(old_line)
        return None

    def keeps_its_branch(self, edit: Block, *, first: int, last: int) -> bool:
        """Tell whether one of these current lines is in the `#if` branch that an edit was in."""
        if not outlines.is_cpp(self.path):
            return True
        for line in range(max(first, 0), min(last, len(self.current)) + 1):
            is_elsewhere = branches.is_other_branch(
                old=self._old_data,
                old_line=edit.start,
                current=self._current_data,
                line=line,
            )
            if not is_elsewhere:
                return True
        return False

    def conflict(self, edit: Block, message: str) -> Conflict:
        """Make the error for an edit. It points below the last unchanged line above the edit."""
        for old_line in reversed(range(edit.start)):
            line = self.counterparts.line(old_line)
            if line is not None:
                line_below = line + 2  # counted from 1
                return Conflict(message, line=min(line_below, len(self.current)))
        return Conflict(message, line=1)
