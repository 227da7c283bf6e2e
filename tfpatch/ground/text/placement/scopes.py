"""A scope is a named run of lines: a function, a class, a rule or a block of a text proto."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

# Scopes are walked by recursion. So the readers count deeper ones as a part of their parent.
MOST_LEVELS = 50


@dataclass(eq=False, kw_only=True)
class Scope:
    """A node in a file's tree of scopes. The root is the whole file, with no name and no parent.

    Lines count from 0. Children are in order, and never share a line. Scopes compare by identity.
    """

    name: str
    start: int  # its first line, with the comments and decorators above it
    opening: int  # the line that holds its name
    end: int = 0  # the line after its last
    signature: bytes = b""  # its declaration, which tells overloads apart
    # What tells apart those of one signature: the branches that it lies in, and its decorators.
    setting: tuple[Hashable, ...] = ()
    parent: "Scope | None" = None
    children: list["Scope"] = field(default_factory=list)

    @property
    def is_root(self) -> bool:
        return self.parent is None

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the scopes from the outermost down to this one."""
        return tuple(scope.name for scope in self.chain())

    @property
    def title(self) -> str:
        """The scope's name in a message."""
        return ".".join(self.names) or "the file's top level"

    def adopt(self, child: "Scope") -> None:
        """Add a finished scope as the last child.

        A line that two scopes share stays with the first. A child that thereby loses the line of
        its name is dropped.
        """
        if self.children:
            child.start = max(child.start, self.children[-1].end)
        # A scope has no parent until it is finished itself, so only its name shows it is no root.
        if self.name:
            child.start = max(child.start, self.opening + 1)
        if child.start <= child.opening < child.end:
            child.parent = self
            self.children.append(child)

    def at(self, line: int) -> "Scope":
        """Find the innermost scope that holds a line."""
        for child in self.children:
            if child.start <= line < child.end:
                return child.at(line)
        return self

    def around(self, start: int, end: int) -> "Scope":
        """Find the scope in which an edit of the lines from `start` to `end` is made.

        That is the innermost scope that holds those lines and at least one more: to replace a
        whole function is an edit of its class. An insertion has no lines, and is made in the scope
        that holds the lines on both sides of it.
        """
        for child in self.children:
            if child._surrounds(start, end):
                return child.around(start, end)
        return self

    def _surrounds(self, start: int, end: int) -> bool:
        if start == end:
            return self.start < start < self.end
        if start == self.start and end == self.end:
            return False
        return self.start <= start and end <= self.end

    def child_named(self, name: str) -> "Scope | None":
        """Find the first child that has this name."""
        for child in self.children:
            if child.name == name:
                return child
        return None

    def chain(self) -> list["Scope"]:
        """List the named scopes from the outermost down to this one. The root's list is empty."""
        if self.parent is None:
            return []
        return [*self.parent.chain(), self]

    def descendants(self) -> Iterator["Scope"]:
        """Yield every scope within this one, in the order in which they open."""
        for child in self.children:
            yield child
            yield from child.descendants()
