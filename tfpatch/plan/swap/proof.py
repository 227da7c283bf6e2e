"""The evidence that a run exercised a change: which of the changed lines ran."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Observed:
    """What ran during the cases that passed. Paths are those of the tree, and lines start at 1."""

    # The lines for which the compiler made code, or on which a Python statement starts.
    executable: Mapping[str, Set[int]] = field(default_factory=dict)
    ran: Mapping[str, Set[int]] = field(default_factory=dict)
    # The ops whose swapped definition was used: for a shape, or through a regenerated wrapper.
    used_ops: Set[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class FileCoverage:
    """The changed lines of one file, by their numbers after the change."""

    path: str
    changed: tuple[int, ...]  # those that hold code, and one for each place where code was deleted
    ran: tuple[int, ...]  # among those
    is_new: bool = False  # the change adds the whole file

    @property
    def not_run(self) -> tuple[int, ...]:
        return tuple(line for line in self.changed if line not in self.ran)


def deciding_files(coverage: Iterable[FileCoverage]) -> list[FileCoverage]:
    """Return the files of which some line must run before a change can pass.

    Where existing code is changed, only that counts. A new op's tests say nothing of it.
    """
    with_code = [file for file in coverage if file.changed]
    existing = [file for file in with_code if not file.is_new]
    return existing or with_code
