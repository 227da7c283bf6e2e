"""A position in one message of a patch file, shared by the readers of its parts."""

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.mail import Message
from tfpatch.ground.text.diff.unread import Unread


class Malformed(Exception):
    """A diff cannot be read. `line` counts from 1 in its message."""

    def __init__(self, cause: str, *, line: int) -> None:
        super().__init__(cause)
        self.cause = cause
        self.line = line


class Cursor:
    """The lines of a message, the one to read next, and the parts so far that are not applied."""

    def __init__(self, message: Message) -> None:
        self.message = message
        # A patch file may lack its last newline. Only a `\ No newline` says that a file does.
        self.lines = plain_text.lines(message.text.removesuffix(b"\n") + b"\n")
        self.index = 0
        self.unread: list[Unread] = []

    @property
    def line_number(self) -> int:
        """The number of the next line, counted from 1."""
        return self.index + 1

    def peek(self, ahead: int = 0) -> bytes:
        """Return the next line, or a later one. Past the end, that is empty."""
        if self.index + ahead >= len(self.lines):
            return b""
        return self.lines[self.index + ahead]

    def take(self) -> bytes:
        """Return the next line, and move past it."""
        line = self.peek()
        self.index += 1
        return line

    def count_lines(self, *, starting_with: bytes | tuple[bytes, ...]) -> int:
        """Count how many lines in a row, from the next one on, start in this way."""
        count = 0
        while self.peek(count).startswith(starting_with):
            count += 1
        return count

    def at_names(self) -> bool:
        """Tell whether the next lines are like the `---` and `+++` that name a file."""
        return self.peek().startswith(b"--- ") and self.peek(1).startswith(b"+++ ")

    def at_plain_diff(self) -> bool:
        """Tell whether the next lines name a file and open a hunk."""
        return self.at_names() and self.peek(2).startswith(b"@@")

    def at_git_header(self) -> bool:
        return self.peek().startswith(b"diff --git ")

    def at_file(self) -> bool:
        """Tell whether a file's diff starts at the next line."""
        return self.at_git_header() or self.at_plain_diff()

    def report_damage(self, cause: str, *, line: int) -> None:
        """Record a sign that the patch cannot be trusted, although it can be read."""
        self.unread.append(Unread(self.message.place(line), cause, is_damage=True))

    def note(self, cause: str, *, line: int) -> None:
        """Record something that is not applied, and that the user only needs to know of."""
        self.unread.append(Unread(self.message.place(line), cause, is_damage=False))
