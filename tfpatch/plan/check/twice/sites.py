"""The places of two registrations that clash, and which of them a finding is reported at."""

from collections.abc import Iterable
from typing import NamedTuple

from tfpatch.plan.subject import Subject


class Site(NamedTuple):
    """The place of one registration."""

    path: str
    line: int

    def seen_from(self, other: "Site") -> str:
        """Name this site's file, in the cause of a finding at the other site.

        A cause holds no line, so that a clash which the base has too is known as the same.
        """
        if self.path == other.path:
            return "this file"
        return self.path


def changed_last(subject: Subject, paths: Iterable[str]) -> list[str]:
    """Order files so that the later of two sites, which gets the finding, is the changed one."""
    return sorted(set(paths), key=lambda path: (subject.is_changed(path), path))


def is_new_op(subject: Subject, op: str) -> bool:
    """Whether a new file defines an op, so that only changed files can register things for it."""
    definitions = subject.index.changed_definitions(op)
    return any(subject.is_new(definition.path) for definition in definitions)
