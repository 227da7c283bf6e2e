"""A scope is a named run of lines: a function, a class, a rule or a block of a text proto."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(eq=False)
class Scope:
    """Lines count from 0. The whole file is the scope with no name and no parent."""

    name: str
    start: int  # with the comments and decorators above it
    opening: int  # the line that holds its name
    end: int = 0  # past its last line
    signature: bytes = b""  # tells overloads apart
    # Tells apart those of one signature: the branches that it lies in, and its decorators.
    setting: tuple[object, ...] = ()
    parent: "Scope | None" = None
    children: list["Scope"] = field(default_factory=list)

    def adopt(self, child: "Scope") -> None:
        """Add a finished scope. A line that two scopes share stays with the first."""
        if self.children:
            child.start = max(child.start, self.children[-1].end)
        if self.name:
            child.start = max(child.start, self.opening + 1)
        if child.start <= child.opening < child.end:
            child.parent = self
            self.children.append(child)

    def at(self, line: int) -> "Scope":
        """The innermost scope that holds a line."""
        for child in self.children:
            if child.start <= line < child.end:
                return child.at(line)
        return self

    def around(self, start: int, end: int) -> "Scope":
        """The innermost scope that holds these lines and at least one more.

        With no lines, that is the scope of the lines on both sides of the gap.
        """
        for child in self.children:
            if start == end:
                holds = child.start < start < child.end
            else:
                is_all = (child.start, child.end) == (start, end)
                holds = child.start <= start and end <= child.end and not is_all
            if holds:
                return child.around(start, end)
        return self

    def chain(self) -> list["Scope"]:
        """The named scopes from the outermost down to this one."""
        return [*self.parent.chain(), self] if self.parent else []

    def descendants(self) -> Iterator["Scope"]:
        for child in self.children:
            yield child
            yield from child.descendants()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(scope.name for scope in self.chain())

    @property
    def title(self) -> str:
        """How a message names it."""
        return ".".join(self.names) or "the file's top level"
