"""Placing hunks by their context: at the stated line, or at the only match, or not at all.

`git apply` and GNU patch take the nearest of several matches. In a file of near-identical rules
or kernels that is often the wrong one, so here it takes the user's leave, and is reported.

This module knows nothing of scopes. `placement.matching` adds them, as objections to a match.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.diff import hunks
from tfpatch.ground.text.diff.hunks import Hunk, Placement
from tfpatch.ground.text.diff.line_index import LineIndex

# Says why a hunk cannot start at a line, or returns None. Its words follow "matches only".
Objection = Callable[[Hunk, int], str | None]

_MOST_MATCHES_LISTED = 12


class Leeway(NamedTuple):
    """What the user allows beyond an exact and unambiguous match."""

    fuzz: int = 0  # how many lines at each end of a hunk's context may differ
    nearest: bool = False  # whether to take the nearest of several matches


NO_LEEWAY = Leeway()


def on_original(data: bytes, file_hunks: Sequence[Hunk]) -> list[Placement]:
    """Place hunks in the very file that they were made on.

    Their lines are still compared, since a patch that was edited by hand keeps its blob ids.
    """
    return HunkPlacer(data).place_all(file_hunks)


def _no_objection(hunk: Hunk, start: int) -> None:
    return None


class HunkPlacer:
    """Places the hunks of one file, from top to bottom."""

    def __init__(
        self,
        data: bytes,
        *,
        leeway: Leeway = NO_LEEWAY,
        objection: Objection = _no_objection,
    ) -> None:
        self.index = LineIndex(data)
        self.leeway = leeway
        self.objection = objection
        self.earliest = 0  # hunks keep their order, so the next cannot start above this line
        self._drift = 0  # how far the last hunk was from its stated line

    def place_all(self, file_hunks: Sequence[Hunk]) -> list[Placement]:
        """Place every hunk. Raises Misfit for the first that has no certain place."""
        return [self.place(hunk) for hunk in file_hunks]

    def place(self, hunk: Hunk) -> Placement:
        """Place the next hunk. Raises Misfit if it has no certain place."""
        placement = self._find_place(hunk)
        self.move_past(placement.hunk, end=placement.end)
        return placement

    def move_past(self, hunk: Hunk, *, end: int) -> None:
        """Record that a hunk, or its result, takes the file's lines up to `end`."""
        stated_end = hunk.old_start + len(hunk.old_lines)
        self._drift = end - stated_end
        # The next hunk may share this one's trailing context.
        self.earliest = end - hunk.trailing_context

    def stated_line(self, hunk: Hunk) -> int:
        """Return the line at which a hunk should start, if it has moved as far as the last one."""
        return hunk.old_start + self._drift

    def allowed_matches(self, hunk: Hunk) -> list[int]:
        """List the lines at which the hunk matches, and to which there is no objection."""
        return [start for start in self._matches(hunk) if not self.objection(hunk, start)]

    def _matches(self, hunk: Hunk) -> list[int]:
        if hunk.old_lines:
            return self.index.matches(hunk, earliest=self.earliest)
        # With no old lines, there is nothing to go by but the number.
        stated = self.stated_line(hunk)
        if self.earliest <= stated <= len(self.index.lines):
            return [stated]
        return []

    def _find_place(self, hunk: Hunk) -> Placement:
        # A match at the stated line wins over all others, so they need not be looked for.
        stated = self.stated_line(hunk)
        is_as_stated = stated >= self.earliest and self.index.surely_matches(hunk, stated)
        if is_as_stated and not self.objection(hunk, stated):
            return Placement(hunk, start=stated)

        matches = self.allowed_matches(hunk)
        if matches:
            return self._choose(hunk, matches, fuzz=0)
        for fuzz in range(1, self.leeway.fuzz + 1):
            fuzzed = hunk.fuzzed(fuzz)
            if not fuzzed.old_lines:
                break  # it would match anywhere
            matches = self.allowed_matches(fuzzed)
            if matches:
                return self._choose(hunk, matches, fuzz=fuzz)
        raise self._no_match(hunk)

    def _choose(self, hunk: Hunk, matches: list[int], *, fuzz: int) -> Placement:
        """Choose among the matches that a hunk has with this much fuzz."""
        matched_hunk = hunk
        leeway_taken = []
        if fuzz:
            matched_hunk = hunk.fuzzed(fuzz)
            leeway_taken.append(f"fuzz {fuzz}")

        stated = self.stated_line(matched_hunk)
        if len(matches) > 1 and stated not in matches:
            if not self.leeway.nearest:
                raise refusal(hunk, f"matches at lines {_listed(matches)}")
            leeway_taken.append(f"the nearest of {len(matches)} matches")
        return Placement(
            matched_hunk,
            start=nearest(matches, to=stated),
            leeway=" and ".join(leeway_taken),
        )

    def _no_match(self, hunk: Hunk) -> Misfit:
        """Explain why a hunk has no allowed match."""
        refused_matches = self._matches(hunk)
        if refused_matches:
            start = nearest(refused_matches, to=self.stated_line(hunk))
            return refusal(hunk, f"matches only {self.objection(hunk, start)}")
        return refusal(hunk, "matches nowhere", detail=self.index.describe_nearest_text(hunk))


def nearest(lines: Sequence[int], *, to: int) -> int:
    """Pick the line that is nearest to another. The earlier in the list wins a tie."""
    return min(lines, key=lambda line: abs(line - to))


def refusal(hunk: Hunk, problem: str, *, detail: str = "") -> Misfit:
    """Make the error for a hunk that has no certain place. It quotes the hunk."""
    details = [hunks.quote([hunk])]
    if detail:
        details.append(detail)
    return Misfit(f"{hunk.title} {problem}", details=details)


def _listed(matches: list[int]) -> str:
    numbers = [str(start + 1) for start in matches[:_MOST_MATCHES_LISTED]]
    if len(matches) > _MOST_MATCHES_LISTED:
        numbers.append("...")
    return ", ".join(numbers)
