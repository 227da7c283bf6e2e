"""Carrying a change to another version of its file: a three-way merge that keeps to scopes.

Each edit lands in the scope that it was made in, or is shown to be there already, or is refused.
Unlike git's merge, this lets an edit through where only a neighbouring line has changed.
"""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import leftovers
from tfpatch.ground.text.diff.leftovers import says_something
from tfpatch.ground.text.diff.linediff import Block, differences, indentation
from tfpatch.ground.text.placement import branches
from tfpatch.ground.text.placement.counterparts import Counterparts
from tfpatch.ground.text.placement.outlines import is_cpp, outline
from tfpatch.ground.text.placement.scopes import Scope

_CONTEXT = 3


class Conflict(Misfit):
    """An edit has no certain place. `line` is near that place in the current file, from 1."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Carried:
    data: bytes
    made: list[Block]  # edits, as differences between the old file and the new one
    upstream: list[Block]  # those that the current file had already
    renamed: dict[str, str] = field(default_factory=dict)  # the edits' scopes that have new names


class _Landing(NamedTuple):
    """An edit replaces current[start:end]."""

    start: int
    end: int
    edit: Block


def carry(path: str, old: bytes, new: bytes, current: bytes) -> Carried:
    """Make in `current` the change from `old` to `new`. The path tells the language."""
    ending = plain_text.newline(current)
    if ending != plain_text.newline(old):
        old, new = (plain_text.with_lf(side).replace(b"\n", ending) for side in (old, new))
    if current in (old, new):
        edits = differences(plain_text.lines(old), plain_text.lines(new))
        return Carried(new, edits, []) if current == old else Carried(new, [], edits)
    return _Carrier(path, old, new, current).carry()


class _Carrier:
    def __init__(self, path: str, old: bytes, new: bytes, current: bytes) -> None:
        self._path = path
        self._old_data = old
        self._current_data = current
        self._pairs = Counterparts(path, old, current)
        self._old = self._pairs.old_lines
        self._current = self._pairs.lines
        self._new = plain_text.lines(new)
        self._new_root = outline(path, new)
        self._edits = differences(self._old, self._new)
        self._added: set[bytes] = set()
        for edit in self._edits:
            self._added.update(self._new[edit.new_start : edit.new_end])

    def carry(self) -> Carried:
        landings = []
        upstream = []
        renamed = {}
        for edit in self._edits:
            home = self._home(edit)
            current = self._pairs.scope(home)
            if current is None:
                gone = next(scope for scope in home.chain() if not self._pairs.scope(scope))
                raise self._conflict(edit, f"{gone.title}, which the patch edits, is gone")
            if current.names != home.names:
                renamed[home.title] = current.title
            if self._is_upstream(edit, home):
                self._require_no_survivor(edit, home)
                upstream.append(edit)
            else:
                landings.append(self._landing(edit, home))
        made = [landing.edit for landing in landings]
        return Carried(self._merged(landings), made, upstream, renamed)

    def _home(self, edit: Block) -> Scope:
        """The old scope that an edit is made in."""
        root = self._pairs.old_root
        if edit.start == edit.end:
            # Lines added at the edge of a scope, as after a function's last statement, may be its.
            names = self._new_root.around(edit.new_start, edit.new_end).names
            for neighbour in (edit.start - 1, edit.start):
                for scope in root.at(neighbour).chain():
                    if scope.names == names:
                        return scope
        return root.around(edit.start, edit.end)

    def _where(self, line: int, home: Scope) -> int | None:
        """Where an old line is now. The lines just outside `home` stand for its edges."""
        current = self._pairs.scope(home)
        assert current is not None
        if line == home.start - 1:
            return current.start - 1
        if line == home.end:
            return current.end
        return self._pairs.line(line) if home.start <= line < home.end else None

    def _is_upstream(self, edit: Block, home: Scope) -> bool:
        """Whether the lines between two unchanged ones are just what the patch makes them.

        A diff can state one change at several places, so wider spans are tried too.
        """
        for before, new_before in self._anchors(edit, home, step=-1):
            for after, new_after in self._anchors(edit, home, step=1):
                if self._current[before + 1 : after] == self._new[new_before + 1 : new_after]:
                    return before < after and self._keeps_its_branch(edit, before, after)
        return False

    def _keeps_its_branch(self, edit: Block, first: int, last: int) -> bool:
        """Whether one of these current lines is in the branch of #if that the edit was made in."""
        if not is_cpp(self._path):
            return True
        for line in range(max(first, 0), min(last, len(self._current)) + 1):
            if not branches.is_other_branch(self._old_data, edit.start, self._current_data, line):
                return True
        return False

    def _anchors(self, edit: Block, home: Scope, step: int) -> Iterator[tuple[int, int]]:
        """Unchanged lines near an edit: each one's place now and in the new file."""
        first = edit.end if step > 0 else edit.start - 1
        for line in range(first, first + step * 2 * _CONTEXT, step):
            place = self._where(line, home)
            index = bisect.bisect_right(self._edits, line, key=lambda other: other.start)
            earlier = self._edits[index - 1] if index else Block(0, 0, 0, 0)
            if place is not None and earlier.end <= line:
                yield place, line + earlier.new_end - earlier.end

    def _require_no_survivor(self, edit: Block, home: Scope) -> None:
        removed = self._old[edit.start : edit.end]
        if len(removed) <= edit.new_end - edit.new_start:
            return  # the added lines stand in their place
        gained = [self._current[line] for line in self._pairs.new_lines(home)]
        gained += self._new_helpers(home, gained)
        neighbours = [
            *self._old[max(edit.start - _CONTEXT, home.start) : edit.start],
            *self._old[edit.end : min(edit.end + _CONTEXT, home.end)],
        ]
        candidates = [line for line in gained if line not in self._added]
        if survivor := leftovers.survivor(removed, neighbours, candidates):
            quoted = plain_text.decode(survivor).strip()
            raise self._conflict(edit, f"what the patch removes may live on as `{quoted}`")

    def _new_helpers(self, home: Scope, gained: list[bytes]) -> list[bytes]:
        """The lines of new functions that the scope's gained lines name."""
        words = set(re.findall(r"\w+", plain_text.decode(b"".join(gained))))
        lines = []
        for scope in self._pairs.new_scopes(home):
            if scope.name.rpartition("::")[2] in words:
                lines += self._current[scope.start : scope.end]
        return lines

    def _landing(self, edit: Block, home: Scope) -> _Landing:
        start = self._by_unchanged_lines(edit, home)
        if start is None:
            start = self._by_context(edit, home)
        if start is None:
            raise self._conflict(edit, "the tree has changed the lines that the patch changes")
        if not self._keeps_its_branch(edit, start, start):
            raise self._conflict(edit, "the lines that the patch changes are under another #if")
        landing = _Landing(start, start + edit.end - edit.start, edit)
        if not self._has_its_context(landing) and self._has_gained(edit, home):
            raise self._conflict(edit, "the tree has the lines that the patch adds, among others")
        return landing

    def _by_unchanged_lines(self, edit: Block, home: Scope) -> int | None:
        before = self._where(edit.start - 1, home)
        after = self._where(edit.end, home)
        if edit.start == edit.end:
            return self._gap(edit, home, before, after)
        start = self._pairs.line(edit.start)
        if start is None:
            return None
        for offset, line in enumerate(range(edit.start, edit.end)):
            if self._pairs.line(line) != start + offset:
                return None
        end = start + edit.end - edit.start
        if edit.new_start == edit.new_end and after != end:
            # The tree may have added to the end of a block that the patch removes.
            removed = self._old[edit.start : edit.end]
            if _continues(removed, self._current[end : end + 1 if after is None else after]):
                return None
        return start

    def _gap(self, edit: Block, home: Scope, before: int | None, after: int | None) -> int | None:
        """The place for added lines, given where the lines on each side of them are now."""
        if before is not None and after is not None:
            # Two insertions at one place have no right order.
            return after if after == before + 1 else None
        if before is not None:
            return None if self._splits_a_block(edit, before + 1) else before + 1
        if after is None or self._joins_another_block(edit, after):
            return None
        first_changed = edit.start - 1
        while first_changed > home.start and self._where(first_changed - 1, home) is None:
            first_changed -= 1
        if self._where(first_changed - 1, home) == after - 1:
            # The patch may add to the end of a block that the tree has removed.
            removed = self._old[first_changed : edit.start]
            if _continues(removed, self._new[edit.new_start : edit.new_end]):
                return None
        return after

    def _splits_a_block(self, edit: Block, place: int) -> bool:
        """Whether the lines were added after a block, and the tree has made that block longer."""
        added = self._new[edit.new_start : edit.new_end]
        if _continues(added, self._old[edit.end :]):
            return False
        return _continues(added, self._current[place:])

    def _joins_another_block(self, edit: Block, place: int) -> bool:
        """Whether the lines end a block, and the tree has put another after it, such as `else:`."""
        added = self._new[edit.new_start : edit.new_end]
        old_opener = _opener(self._old, edit.start, added)
        if old_opener is None:
            return False
        opener = self._pairs.line(old_opener)
        return opener is not None and opener != _opener(self._current, place, added)

    def _by_context(self, edit: Block, home: Scope) -> int | None:
        """Follow lines that have moved within their scope, if they are like no others in it."""
        first = max(edit.start - _CONTEXT, home.start)
        wanted = self._old[first : min(edit.end + _CONTEXT, home.end)]
        current = self._pairs.scope(home)
        assert current is not None
        places = _places(wanted, self._current, current)
        if len(places) != 1 or _places(wanted, self._old, home) != [first]:
            return None
        start = places[0] + edit.start - first
        lands_in = self._pairs.root.around(start, start + edit.end - edit.start)
        made_in = self._pairs.old_root.around(edit.start, edit.end)
        return start if lands_in is self._pairs.scope(made_in) else None

    def _has_its_context(self, landing: _Landing) -> bool:
        start, end, edit = landing
        lead = self._old[max(edit.start - _CONTEXT, 0) : edit.start]
        trail = self._old[edit.end : edit.end + _CONTEXT]
        has_lead = self._current[max(start - len(lead), 0) : start] == lead
        return has_lead and self._current[end : end + len(trail)] == trail

    def _has_gained(self, edit: Block, home: Scope) -> bool:
        """Whether an insertion would repeat what upstream has added to the same scope."""
        added = set(filter(says_something, self._new[edit.new_start : edit.new_end]))
        if edit.start != edit.end or not added:
            return False
        gained = {self._current[line].strip() for line in self._pairs.new_lines(home)}
        return all(line.strip() in gained for line in added)

    def _merged(self, landings: list[_Landing]) -> bytes:
        merged: list[bytes] = []
        starts = {}  # of each edit's added lines in the result
        done = 0
        for start, end, edit in sorted(landings):
            if start < done:
                raise self._conflict(edit, "two edits of the patch fall on the same lines")
            merged += self._current[done:start]
            starts[edit] = len(merged)
            merged += self._new[edit.new_start : edit.new_end]
            done = end
        merged += self._current[done:]
        if not all(line.endswith(b"\n") for line in merged[:-1]):
            raise Conflict("the tree and the patch both change the file's end", len(self._current))
        data = b"".join(merged)
        for edit, start in starts.items():
            self._confirm_scopes(edit, outline(self._path, data), start)
        return data

    def _confirm_scopes(self, edit: Block, result: Scope, start: int) -> None:
        """Read the result again: each added line must be in the scope that it was written in."""
        for offset, line in enumerate(range(edit.new_start, edit.new_end)):
            code = self._new[line].lstrip()
            if not says_something(code) or code.startswith((b"//", b"#")):
                continue  # a comment joins whichever scope comes next
            meant, landed = self._new_root.at(line), result.at(start + offset)
            if landed.names not in (meant.names, self._current_names(meant)):
                message = f"a line for {meant.title} would land in {landed.title}"
                raise self._conflict(edit, message)
            if line == meant.opening and meant.signature and _copies(landed) > _copies(meant):
                raise self._conflict(edit, f"the tree has its own {meant.title}")

    def _current_names(self, scope: Scope) -> tuple[str, ...]:
        """The names of a scope of the new file, with the tree's renamings."""
        names = list(scope.names)
        old = self._pairs.old_root
        for level, name in enumerate(scope.names):
            namesake = next((child for child in old.children if child.name == name), None)
            current = self._pairs.scope(namesake) if namesake else None
            if not namesake or not current:
                break
            names[level] = current.name
            old = namesake
        return tuple(names)

    def _conflict(self, edit: Block, message: str) -> Conflict:
        for line in reversed(range(edit.start)):
            if (place := self._pairs.line(line)) is not None:
                return Conflict(message, min(place + 2, len(self._current)))
        return Conflict(message, 1)


def _places(wanted: list[bytes], lines: list[bytes], scope: Scope) -> list[int]:
    starts = range(scope.start, scope.end - len(wanted) + 1)
    return [start for start in starts if lines[start : start + len(wanted)] == wanted]


def _continues(block: list[bytes], following: list[bytes]) -> bool:
    """Whether the following lines are indented as a part of the block."""
    first = next((line for line in block if line.strip()), None)
    second = next((line for line in following if line.strip()), None)
    return bool(first and second and indentation(second) > indentation(first))


def _opener(lines: list[bytes], place: int, added: list[bytes]) -> int | None:
    """The line that opens the block which lines added at this place would be in."""
    for line in reversed(range(place)):
        is_code = says_something(lines[line]) and not lines[line].lstrip().startswith((b"#", b"//"))
        if is_code and _continues([lines[line]], added):
            return line
    return None


def _copies(scope: Scope) -> int:
    """How often its parent defines the very same thing."""
    siblings = scope.parent.children if scope.parent else []
    return sum((other.name, other.signature) == (scope.name, scope.signature) for other in siblings)
