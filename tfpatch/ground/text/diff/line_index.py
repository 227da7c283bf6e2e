"""Searching a file for the lines of a hunk.

Lines match whether they end in LF or CRLF, so that an LF patch fits a CRLF file.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import hunks
from tfpatch.ground.text.diff.hunks import CONTEXT, Hunk

_MOST_VOTING_LINES = 50


class LineIndex:
    """A file's lines, and where each of them occurs. Lines count from 0."""

    def __init__(self, data: bytes) -> None:
        self.lines = plain_text.lines(plain_text.with_lf(data))

    @functools.cached_property
    def _occurrences(self) -> dict[bytes, list[int]]:
        # This is built only when a hunk is not at its stated line.
        occurrences = defaultdict(list)
        for index, line in enumerate(self.lines):
            occurrences[line].append(index)
        return dict(occurrences)

    def occurrences(self, line: bytes) -> Sequence[int]:
        """List the places of a line, which is given with an LF ending."""
        return self._occurrences.get(line, ())

    def matches(self, hunk: Hunk, *, earliest: int) -> list[int]:
        """List the lines, from `earliest` on, at which the hunk's old lines start."""
        wanted = with_lf(hunk.old_lines)
        if not wanted:
            return []

        # Every match holds the hunk's rarest line, so only the places of that one are tried.
        counts = [len(self.occurrences(line)) for line in wanted]
        rarest = counts.index(min(counts))
        starts = []
        for occurrence in self.occurrences(wanted[rarest]):
            start = occurrence - rarest
            if start >= earliest and self._holds(wanted, start):
                starts.append(start)

        # Context that stops early means the end of the file, if that is among the matches.
        start_at_end = len(self.lines) - len(wanted)
        if hunk.ends_the_file and start_at_end in starts:
            return [start_at_end]
        return starts

    def surely_matches(self, hunk: Hunk, start: int) -> bool:
        """Tell, without a search, whether `matches` is sure to list this line."""
        wanted = with_lf(hunk.old_lines)
        if hunk.ends_the_file and start + len(wanted) != len(self.lines):
            return False  # a match at the end of the file would win
        return bool(wanted) and self._holds(wanted, start)

    def _holds(self, wanted: list[bytes], start: int) -> bool:
        return self.lines[start : start + len(wanted)] == wanted

    def describe_nearest_text(self, hunk: Hunk) -> str:
        """Show the part of the file that is most like a hunk which matches nowhere."""
        start = self.nearest_start(hunk)
        if start is None:
            return "nothing in the file is like it"
        nearest = [CONTEXT + line for line in self.lines[start : start + len(hunk.old_lines)]]
        return f"the nearest text is on line {start + 1}:\n{hunks.quote_lines(nearest)}"

    def nearest_start(self, hunk: Hunk) -> int | None:
        """Find where the text starts that is most like a hunk's old lines, if any is like them."""
        votes = self._votes(with_lf(hunk.old_lines[:_MOST_VOTING_LINES]))
        if not votes:
            return None

        def merit(start: int) -> tuple[float, int]:
            # Rounding lets sums that are equal tie, so that the stated line decides between them.
            return round(votes[start], 3), -abs(start - hunk.old_start)

        return max(votes, key=merit)

    def _votes(self, wanted: list[bytes]) -> dict[int, float]:
        """Let each line vote for where the run would start. A common line splits its vote."""
        votes: dict[int, float] = defaultdict(float)
        for offset, line in enumerate(wanted):
            occurrences = self.occurrences(line)
            for occurrence in occurrences:
                start = max(occurrence - offset, 0)
                votes[start] += 1 / len(occurrences)
        return votes


def with_lf(lines: Sequence[bytes]) -> list[bytes]:
    """Give lines the form in which they are compared."""
    return list(map(plain_text.with_lf, lines))
