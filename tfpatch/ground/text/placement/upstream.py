"""Judging, with no old file, whether a file has a hunk's change already.

"Already upstream" makes a user drop a patch, so it needs more than that the hunk's result is
somewhere in the file. It takes all of these:

1. The result, with its context, lies under the function that the hunk's header names.
2. The hunk does not also match as it is, so that it could still be applied.
3. No other place looks like what the hunk was made for. Otherwise the result may be a twin's,
   while the function that is meant has changed and still lacks the fix.
4. No line that the hunk removes lives on in the same scope, in other words or at another place.

If only the first holds, the hunk is applied where that is plainly meant, and is otherwise refused.
"""

from collections import Counter

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import leftovers
from tfpatch.ground.text.diff.hunk_placer import HunkPlacer, nearest, refusal
from tfpatch.ground.text.diff.hunks import Hunk
from tfpatch.ground.text.diff.line_index import with_lf
from tfpatch.ground.text.placement.outlines import outline


class ResultFinder:
    """Looks for the results of a file's hunks, in step with the placer that places the others."""

    def __init__(self, path: str, data: bytes, placer: HunkPlacer) -> None:
        self._path = path
        self._data = data
        self._placer = placer
        self._index = placer.index

    def find(self, hunk: Hunk) -> int | None:
        """Find the line at which the next hunk's result starts, or None if it is to be applied.

        Raises Misfit if the file has the result, and that does not prove the hunk upstream.
        """
        results = self._results(hunk)
        if not results:
            return None
        stated = self._placer.stated_line(hunk)
        result = nearest(results, to=stated)

        matches = self._matches_apart_from(results, hunk)
        if matches:
            match = nearest(matches, to=stated)
            is_nearer = abs(match - stated) < abs(result - stated)
            # A removal's result is only its context, which proves little: its lines are still here.
            if is_nearer or self._placer.leeway.nearest or not hunk.added_lines:
                return None
            problem = f"matches at line {match + 1}, and its result is at line {result + 1}"
            raise refusal(hunk, problem)

        doubt = self._doubt_of_place(hunk, result, results) or self._doubt_of_removal(hunk, result)
        if doubt:
            problem = f"matches nowhere; its result is at line {result + 1}, but {doubt}"
            raise refusal(hunk, problem)
        return result

    def _results(self, hunk: Hunk) -> list[int]:
        """List the lines at which the file reads as if the hunk had been applied."""
        undoing = hunk.reversed()
        results = []
        # A removal with no context leaves no trace, and so has no matches here.
        for start in self._index.matches(undoing, earliest=self._placer.earliest):
            if self._may_be_result(hunk, start) and not self._placer.objection(undoing, start):
                results.append(start)
        return results

    def _may_be_result(self, hunk: Hunk, start: int) -> bool:
        """Rule out the places where a hunk's new lines could stand without its being applied."""
        if not hunk.has_context:
            return start == self._placer.stated_line(hunk)
        removes_last_lines = (
            hunk.ends_the_file and hunk.trailing_context == 0 and not hunk.added_lines
        )
        if removes_last_lines:
            return start + len(hunk.new_lines) == len(self._index.lines)
        return True

    def _matches_apart_from(self, results: list[int], hunk: Hunk) -> list[int]:
        """List the hunk's matches, less those that one of its results explains.

        A result holds such a match if the context is on one side only, or if the added lines end
        as the context does, which a new rule or test often does.
        """
        growth = len(hunk.new_lines) - len(hunk.old_lines)
        stated = self._placer.stated_line(hunk)
        matches = []
        for start in self._placer.allowed_matches(hunk):
            is_within_result = any(result <= start <= result + growth for result in results)
            # A match at the very line that the header states counts, unless a result does too.
            is_as_stated = start == stated and stated not in results
            if is_as_stated or not is_within_result:
                matches.append(start)
        return matches

    def _doubt_of_place(self, hunk: Hunk, result: int, results: list[int]) -> str | None:
        """Look for another place that the hunk may be meant for, and whose lines have changed.

        That is a place outside the results with at least half of the hunk's old lines.
        """
        if self._names_its_scope(hunk, result):
            return None

        offsets = {}  # in the hunk, of its old lines that say something
        for offset, line in enumerate(with_lf(hunk.old_lines)):
            if leftovers.says_something(line):
                offsets[line] = offset
        in_results: set[int] = set()
        for start in results:
            in_results.update(range(start, start + len(hunk.new_lines)))

        for line, offset in offsets.items():
            for occurrence in set(self._index.occurrences(line)) - in_results:
                start = max(occurrence - offset, 0)
                nearby = self._lines_near(start, len(hunk.old_lines), excluded=in_results)
                has_half = 2 * len(nearby & offsets.keys()) >= len(offsets)
                if has_half and not self._placer.objection(hunk, start):
                    return f"it may be meant for the like lines at line {start + 1}"
        return None

    def _lines_near(self, start: int, length: int, *, excluded: set[int]) -> set[bytes]:
        """Gather a run of lines, with a margin for those that upstream may have inserted."""
        first = max(start - 1, 0)
        end = min(start + length + 2, len(self._index.lines))
        nearby = set()
        for index in range(first, end):
            if index not in excluded:
                nearby.add(self._index.lines[index])
        return nearby

    def _names_its_scope(self, hunk: Hunk, result: int) -> bool:
        """Tell whether the result holds the opening line of a scope that it is in, or that it adds.

        Such a result cannot be a twin's. But a name such as `Compute` tells nothing, since many
        scopes in the file have it.
        """
        root = outline(self._path, self._data)
        name_counts = Counter(scope.name for scope in root.descendants())
        for edit in hunk.edits():
            start = result + edit.new_start
            end = result + edit.new_end
            home = root.around(start, end)
            added = [child for child in home.children if start <= child.opening < end]
            for scope in [home, *added]:
                if scope.opening >= result and name_counts[scope.name] == 1:
                    return True
        return False

    def _doubt_of_removal(self, hunk: Hunk, result: int) -> str | None:
        """Look in the result's scope for a line that the hunk removes, however it is worded now."""
        root = outline(self._path, self._data)
        result_lines = range(result, result + len(hunk.new_lines))
        for edit in hunk.edits():
            if not edit.is_removal:
                continue  # the added lines stand in the place of the removed ones
            gap = result + edit.new_start
            scope = root.around(gap, gap)
            candidates = []
            for index in range(scope.start, scope.end):
                if index not in result_lines and root.at(index) is scope:
                    candidates.append(self._index.lines[index])

            survivor = leftovers.survivor(
                removed=hunk.old_lines[edit.old_slice],
                neighbours=hunk.new_lines,
                candidates=candidates,
            )
            if survivor:
                return f"what it removes may live on as `{plain_text.decode(survivor).strip()}`"
        return None
