"""The errors that reach a user. Each carries its exit status."""

from collections.abc import Iterable


class TfpatchError(Exception):
    """What went wrong, the single problems behind it, and what to do next."""

    exit_status: int

    def __init__(self, message: str, *, problems: Iterable[str] = (), hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.problems = tuple(problems)
        self.hint = hint


class Refused(TfpatchError):
    """The answer is no."""

    exit_status = 1


class Misfit(Refused):
    """One edit does not fit the file or tree in front of it."""


class BadInput(TfpatchError):
    """Wrong usage, or input that cannot be read."""

    exit_status = 2


class EnvironmentFault(TfpatchError):
    """The machine is at fault: a missing tool, a lock, a full disk."""

    exit_status = 3


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause to end a message with, or nothing where no known word is near."""
    import difflib

    nearest = difflib.get_close_matches(word, sorted(known), n=1)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""
