"""Where a use case sends its news while it runs."""

from collections.abc import Callable


class Reporter:
    """Hands each message to a callback as plain text. With no callback, it drops them.

    The command line has a subclass, which colours the labels and prints.
    """

    def __init__(self, on_message: Callable[[str], object] | None = None) -> None:
        self._on_message = on_message

    @classmethod
    def around(cls, on_message: Callable[[str], object] | None) -> "Reporter":
        """Return a reporter for a callback, which may be a reporter already."""
        if isinstance(on_message, Reporter):
            return on_message
        return cls(on_message)

    def __call__(self, message: str) -> None:
        """Say a message. This lets a reporter be given to `Workspace.open` as its callback."""
        self.say(message)

    def say(self, message: str) -> None:
        """Report what is being done, such as an installation that takes a while."""
        if self._on_message is not None:
            self._on_message(message)

    def note(self, message: str) -> None:
        """Report something that the user should know, and that does not change the result."""
        self.say(f"{self.label('note:')} {message}")

    def warn(self, message: str) -> None:
        """Report something that may well be a mistake."""
        self.say(f"{self.label('warning:')} {message}")

    def label(self, word: str) -> str:
        """Style the word that tells a message's kind."""
        return word
