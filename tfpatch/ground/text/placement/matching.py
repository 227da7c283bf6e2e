"""Placing hunks by their context: at the stated line, or at the only match, or not at all."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import hunks, leftovers
from tfpatch.ground.text.diff.hunks import (
    ADDED,
    CONTEXT,
    REMOVED,
    Hunk,
    Leeway,
    Placement,
    Target,
    line_key,
)
from tfpatch.ground.text.placement.counterparts import Counterparts
from tfpatch.ground.text.placement.headings import Headings
from tfpatch.ground.text.placement.outlines import outline

# Why a hunk cannot start at a line, if it cannot. The words follow "matches only".
Objection = Callable[[Hunk, int], str | None]

_MOST_MATCHES_SHOWN = 12


@dataclass
class Matched:
    placements: list[Placement] = field(default_factory=list)
    upstream: list[Placement] = field(default_factory=list)  # each where its result is


def on_original(data: bytes, file_hunks: Sequence[Hunk]) -> list[Placement]:
    """Place hunks in the very file that they were made on."""
    return _Matcher("", data, Leeway(), lambda hunk, at: None).match(file_hunks).placements


def forward(path: str, data: bytes, file_hunks: Sequence[Hunk]) -> list[Placement]:
    """Place every hunk, each under the function that its header names."""
    return (
        _Matcher(path, data, Leeway(), Headings(path, data).objection).match(file_hunks).placements
    )


def forward_or_upstream(
    path: str, data: bytes, file_hunks: Sequence[Hunk], leeway: Leeway
) -> Matched:
    """Place each hunk, or show that the file has its result. For when no old file is known."""
    matcher = _Matcher(path, data, leeway, Headings(path, data).objection)
    return matcher.match(file_hunks, may_be_upstream=True)


def within_scopes(
    pairs: Counterparts, in_old: Sequence[Placement], leeway: Leeway
) -> list[Placement]:
    """Place hunks with the user's leeway, but only in the scopes that they had in the old file."""
    first_lines = {placement.hunk.number: placement for placement in in_old}

    def objection(hunk: Hunk, at: int) -> str | None:
        whole, old_at, _ = first_lines[hunk.number]
        for old_edit, edit in zip(whole.edits(), hunk.edits(), strict=True):
            meant = pairs.old_root.around(old_at + old_edit.start, old_at + old_edit.end)
            reached = pairs.root.around(at + edit.start, at + edit.end)
            if pairs.scope(meant) is not reached:
                return f"in {reached.title}, but was made in {meant.title}"
        return None

    matcher = _Matcher("", b"".join(pairs.lines), leeway, objection)
    return matcher.match([placement.hunk for placement in in_old]).placements


class _Matcher:
    def __init__(self, path: str, data: bytes, leeway: Leeway, objection: Objection) -> None:
        self._path = path
        self._data = data
        self._target = Target(data)
        self._leeway = leeway
        self._objection = objection
        self._start = 0  # hunks keep their order, so none goes above this line
        self._offset = 0  # how far the hunk before this one had moved

    def match(self, file_hunks: Sequence[Hunk], may_be_upstream: bool = False) -> Matched:
        matched = Matched()
        for hunk in file_hunks:
            at = self._find_result(hunk) if may_be_upstream else None
            if at is None:
                placement = self._place(hunk)
                matched.placements.append(placement)
                length = len(placement.hunk.side(without=ADDED))
            else:
                placement = Placement(hunk, at, "")
                matched.upstream.append(placement)
                length = len(hunk.side(without=REMOVED))
            old_end = placement.hunk.old_start + len(placement.hunk.side(without=ADDED))
            self._offset = placement.at + length - old_end
            self._start = placement.at + length - placement.hunk.context()[1]
        return matched

    def _matches(self, hunk: Hunk) -> list[int]:
        if hunk.side(without=ADDED):
            return self._target.matches(hunk, self._start)
        stated = hunk.old_start + self._offset  # with no context, there is nothing else to go by
        return [stated] if self._start <= stated <= len(self._target.lines) else []

    def _allowed_matches(self, hunk: Hunk) -> list[int]:
        return [at for at in self._matches(hunk) if not self._objection(hunk, at)]

    def _place(self, hunk: Hunk) -> Placement:
        for fuzz in range(self._leeway.fuzz + 1):
            tried = hunk.fuzzed(fuzz) if fuzz else hunk
            if fuzz and not tried.side(without=ADDED):
                break
            matches = self._allowed_matches(tried)
            if not matches:
                continue
            stated = tried.old_start + self._offset
            took = [f"fuzz {fuzz}"] if fuzz else []
            if len(matches) > 1 and stated not in matches:
                if not self._leeway.nearest:
                    raise _misfit(hunk, f"matches at lines {_listed(matches)}")
                took.append(f"the nearest of {len(matches)} matches")
            return Placement(tried, _nearest(matches, stated), " and ".join(took))
        if refused := self._matches(hunk):
            at = _nearest(refused, hunk.old_start + self._offset)
            raise _misfit(hunk, f"matches only {self._objection(hunk, at)}")
        raise _misfit(hunk, "matches nowhere", hunks.nearest_text(self._target, hunk))

    def _find_result(self, hunk: Hunk) -> int | None:
        """Where the hunk has been applied already. None means that it is to be placed."""
        stated = hunk.old_start + self._offset
        undone = hunk.reversed()
        if not undone.side(without=ADDED):
            return None  # a removal with no context leaves no trace
        results = self._target.matches(undone, self._start)
        if all(mark != CONTEXT for mark, _ in hunk.lines):
            results = [at for at in results if at == stated]
        results = [at for at in results if not self._objection(undone, at)]
        if hunk.ends_the_file and not hunk.context()[1] and not _adds_lines(hunk):
            length = len(undone.side(without=ADDED))
            results = [at for at in results if at + length == len(self._target.lines)]
        if not results:
            return None

        at = _nearest(results, stated)
        if places := self._clean_matches(hunk, results, stated):
            place = _nearest(places, stated)
            is_plain = abs(place - stated) < abs(at - stated) or self._leeway.nearest
            if is_plain or not _adds_lines(hunk):
                return None
            raise _misfit(hunk, f"matches at line {place + 1}, and its result is at line {at + 1}")
        doubt = self._rival(hunk, at, results) or self._survivor(hunk, at)
        if doubt:
            raise _misfit(hunk, f"matches nowhere; its result is at line {at + 1}, but {doubt}")
        return at

    def _clean_matches(self, hunk: Hunk, results: list[int], stated: int) -> list[int]:
        """The hunk's matches, less those that its own result explains.

        A result holds such a match if the context is on one side only, or if the added lines end
        as the context does, which a new rule or test often does.
        """
        growth = len(hunk.side(without=REMOVED)) - len(hunk.side(without=ADDED))
        matches = []
        for at in self._allowed_matches(hunk):
            is_explained = any(0 <= at - result <= growth for result in results)
            if not is_explained or (at == stated and stated not in results):
                matches.append(at)
        return matches

    def _rival(self, hunk: Hunk, at: int, results: list[int]) -> str | None:
        """Look for another place that the hunk may be meant for, and whose lines have changed."""
        if self._names_its_scope(hunk, at):
            return None
        old = [line_key(line) for line in hunk.side(without=ADDED)]
        length = len(hunk.side(without=REMOVED))
        keys = self._target.keys
        telling = {line: index for index, line in enumerate(old) if leftovers.says_something(line)}
        taken = {line for result in results for line in range(result, result + length)}
        for line, index in telling.items():
            for place in set(self._target.places[line]) - taken:
                start = max(place - index, 0)
                window = range(max(start - 1, 0), min(start + len(old) + 2, len(keys)))
                shared = telling.keys() & {keys[near] for near in window if near not in taken}
                if 2 * len(shared) >= len(telling) and not self._objection(hunk, start):
                    return f"it may be meant for the like lines at line {start + 1}"
        return None

    def _names_its_scope(self, hunk: Hunk, at: int) -> bool:
        """Whether the result holds the line that opens a scope that it is in, or that it adds.

        A name such as `Compute` tells nothing, since many scopes in the file have it.
        """
        root = outline(self._path, self._data)
        names = Counter(scope.name for scope in root.descendants())
        for edit in hunk.edits():
            start, end = at + edit.new_start, at + edit.new_end
            home = root.around(start, end)
            added = [child for child in home.children if start <= child.opening < end]
            if any(scope.opening >= at and names[scope.name] == 1 for scope in [home, *added]):
                return True
        return False

    def _survivor(self, hunk: Hunk, at: int) -> str | None:
        """Look in the hunk's scope for a line that it removes, however that is worded now."""
        root = outline(self._path, self._data)
        old, new = hunk.side(without=ADDED), hunk.side(without=REMOVED)
        for edit in hunk.edits():
            if edit.new_start < edit.new_end:
                continue  # the added lines stand in their place
            scope = root.around(at + edit.new_start, at + edit.new_end)
            others = [
                self._target.lines[line]
                for line in range(scope.start, scope.end)
                if not at <= line < at + len(new) and root.at(line) is scope
            ]
            if survivor := leftovers.survivor(old[edit.start : edit.end], new, others):
                return f"what it removes may live on as `{plain_text.decode(survivor).strip()}`"
        return None


def _adds_lines(hunk: Hunk) -> bool:
    return any(mark == ADDED for mark, _ in hunk.lines)


def _nearest(matches: list[int], stated: int) -> int:
    return min(matches, key=lambda at: abs(at - stated))


def _listed(matches: list[int]) -> str:
    lines = [str(at + 1) for at in matches[:_MOST_MATCHES_SHOWN]]
    if len(matches) > _MOST_MATCHES_SHOWN:
        lines.append("...")
    return ", ".join(lines)


def _misfit(hunk: Hunk, problem: str, more: str = "") -> Misfit:
    return Misfit(
        f"the hunk on line {hunk.number} of the patch {problem}\n{hunks.shown([hunk])}{more}"
    )
