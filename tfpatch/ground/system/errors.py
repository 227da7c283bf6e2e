"""The errors that reach a user, and the single problems that they list.

These classes are part of the public API. What a program may want to know about an error is an
attribute, so that nothing has to parse a message.
"""

import copy
from collections.abc import Iterable
from dataclasses import KW_ONLY, asdict, dataclass, replace
from enum import IntEnum
from typing import ClassVar, Self


class ExitStatus(IntEnum):
    """The statuses with which the command line ends."""

    SUCCESS = 0
    REFUSED = 1  # the answer is no: a set does not fit, a check or a test failed
    BAD_INPUT = 2
    ENVIRONMENT_FAULT = 3
    INTERRUPTED = 130  # 128 + SIGINT, as shells report it


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong. Each attribute but `text` is None where it is not known.

    `str(problem)` is the line that the command line prints: the set and the entry, then the text.
    """

    text: str
    """What is wrong. It names the file itself where it needs to, and may have several lines."""

    _: KW_ONLY

    set_name: str | None = None
    """The patch set that has the problem."""

    entry: str | None = None
    """The entry of that set, such as "op XDoNothing" or "patch fix.patch"."""

    manifest_line: int | None = None
    """The line of the set's manifest on which that entry starts."""

    path: str | None = None
    """The file that the problem is in, from the root of the tree."""

    line: int | None = None
    """The line of that file, counted from 1."""

    def __str__(self) -> str:
        parts = []
        if self.set_name:
            parts.append(self.set_name)
        if self.entry and self.manifest_line:
            parts.append(f"{self.entry} (patchset.toml:{self.manifest_line})")
        elif self.entry:
            parts.append(self.entry)
        parts.append(self.text)
        return ": ".join(parts)


@dataclass(frozen=True, kw_only=True)
class _LongProblem(Problem):
    """A problem whose text goes on after its summary, as with a quoted hunk."""

    summary: str


def in_brief(problem: Problem) -> Problem:
    """Return a problem without the excerpt and the advice that follow its summary."""
    if isinstance(problem, _LongProblem):
        return replace(problem, text=problem.summary)
    return problem


class TfpatchError(Exception):
    """The base class of every error that tfpatch raises on purpose.

    Attributes:
        message: What went wrong.
        problems: The single problems behind it. A string given here becomes a `Problem`.
        hint: What to do next, or "".
        exit_status: The status with which the command line ends after this error.
    """

    exit_status: ClassVar[int]

    def __init__(
        self, message: str, *, problems: Iterable[Problem | str] = (), hint: str = ""
    ) -> None:
        super().__init__(message)
        self.message = message
        self.problems = tuple(_as_problem(problem) for problem in problems)
        self.hint = hint


def lines_of(error: TfpatchError) -> list[str]:
    """Return an error's message and then each problem, as text. The hint is left out."""
    return [error.message, *map(str, error.problems)]


def _as_problem(problem: Problem | str) -> Problem:
    if isinstance(problem, Problem):
        return problem
    return Problem(problem)


class Refused(TfpatchError):
    """The request was understood, and the answer is no."""

    exit_status = ExitStatus.REFUSED


class Misfit(Refused):
    """One edit does not fit the file or the tree in front of it.

    Attributes:
        path: The file, from the root of the tree, if it is known.
        line: The line of that file, if it is known.
        message_without_line: The message, for a reader that shows `line` by itself.
        summary: The message without its details.
        details: What follows the summary on lines of its own, such as an excerpt and advice.
    """

    def __init__(
        self,
        message: str,
        *,
        problems: Iterable[Problem | str] = (),
        hint: str = "",
        path: str | None = None,
        line: int | None = None,
        details: Iterable[str] = (),
    ) -> None:
        self.summary = message.removesuffix(":")
        self.details = tuple(details)
        message = "\n".join([message, *self.details])
        super().__init__(message, problems=problems, hint=hint)
        self.path = path
        self.line = line
        self.message_without_line = message

    @classmethod
    def on_line(cls, what: str, *, line: int, detail: str = "") -> Self:
        """Make a misfit that reads "WHAT on line LINE: DETAIL", such as a syntax error."""
        ending = f": {detail}" if detail else ""
        misfit = cls(f"{what} on line {line}{ending}", line=line)
        misfit.message_without_line = what + ending
        return misfit

    def followed_by(self, *details: str) -> Self:
        """Return a copy that has these further details."""
        longer = copy.copy(self)
        longer.details = (*self.details, *details)
        longer.message = "\n".join([self.message, *details])
        longer.message_without_line = "\n".join([self.message_without_line, *details])
        longer.args = (longer.message,)
        return longer

    def in_file(self, path: str) -> Self:
        """Return a copy that has this `path`, and whose message starts with "PATH: "."""
        located = copy.copy(self)
        located.path = path
        located.summary = f"{path}: {self.summary}"
        located.message = f"{path}: {self.message}"
        located.message_without_line = f"{path}: {self.message_without_line}"
        located.args = (located.message,)
        return located

    def as_problem(
        self,
        *,
        set_name: str | None = None,
        entry: str | None = None,
        manifest_line: int | None = None,
    ) -> Problem:
        """Return this misfit as one problem of a larger error."""
        problem = Problem(
            self.message,
            set_name=set_name,
            entry=entry,
            manifest_line=manifest_line or None,
            path=self.path,
            line=self.line,
        )
        if not self.details:
            return problem
        return _LongProblem(**asdict(problem), summary=self.summary)


class BadInput(TfpatchError):
    """The usage is wrong, or an input cannot be read."""

    exit_status = ExitStatus.BAD_INPUT


class EnvironmentFault(TfpatchError):
    """The machine is at fault: a tool is missing, a lock is held, or the disk is full."""

    exit_status = ExitStatus.ENVIRONMENT_FAULT


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a clause that suggests the nearest known word, or "" where none is near."""
    import difflib  # only an error needs it, and every command imports this module

    nearest = difflib.get_close_matches(word, sorted(known), n=1)
    if not nearest:
        return ""
    return f"; did you mean {nearest[0]!r}?"
