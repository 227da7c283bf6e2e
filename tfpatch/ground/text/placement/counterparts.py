"""Finding which scope and which line of a file stand for each one of an older version.

Scopes are paired first (`scope_pairs`), and lines only within paired scopes. So a line is never
taken for the same line of a twin function, and a function that has moved is still found.
"""

from typing import NamedTuple

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import differences
from tfpatch.ground.text.placement.outlines import outline
from tfpatch.ground.text.placement.scope_pairs import Pairs, ScopePairer
from tfpatch.ground.text.placement.scopes import Scope


class _Skeleton(NamedTuple):
    """A scope's own lines, with one made-up line in place of each child."""

    texts: list[bytes]
    line_numbers: list[int]  # of each in the file


class Counterparts:
    """Answers where an old scope or line is now. Each scope is compared when it is asked about."""

    def __init__(self, path: str, *, old: bytes, current: bytes) -> None:
        self.old_lines = plain_text.lines(old)
        self.current_lines = plain_text.lines(current)
        self.old_root = outline(path, old)
        self.current_root = outline(path, current)
        self._pairer = ScopePairer(old_lines=self.old_lines, current_lines=self.current_lines)
        # Both are keyed by the old scope.
        self._child_pairs: dict[Scope, Pairs] = {}
        self._line_pairs: dict[Scope, dict[int, int]] = {}

    def scope(self, old: Scope) -> Scope | None:
        """Find what an old scope is now: the one of its name, or one that was plainly renamed."""
        if old.parent is None:
            return self.current_root
        return self._paired_children(old.parent).get(old)

    def line(self, old_line: int) -> int | None:
        """Find where an old line is now. Returns None if it has changed or gone."""
        scope = self.old_root.at(old_line)
        return self._paired_lines(scope).get(old_line)

    def gained_lines(self, old: Scope) -> list[bytes]:
        """List the lines that an old scope has gained, with those of scopes that are new in it."""
        current = self.scope(old)
        if current is None:
            return []
        known = set(self._paired_lines(old).values())
        for child in self._paired_children(old).values():
            known.update(range(child.start, child.end))

        gained = []
        for index in range(current.start, current.end):
            if index not in known:
                gained.append(self.current_lines[index])
        return gained

    def new_neighbours(self, old: Scope) -> list[Scope]:
        """List the scopes that are new beside an old scope, or beside one that holds it."""
        neighbours = []
        for old_outer in (self.old_root, *old.chain()[:-1]):
            outer = self.scope(old_outer)
            if outer is None:
                continue
            known = set(self._paired_children(old_outer).values())
            for child in outer.children:
                if child not in known:
                    neighbours.append(child)
        return neighbours

    def _paired_children(self, old: Scope) -> Pairs:
        if old not in self._child_pairs:
            current = self.scope(old)
            if current is None:
                return {}
            self._child_pairs[old] = self._pairer.pair_children(old, current)
        return self._child_pairs[old]

    def _paired_lines(self, old: Scope) -> dict[int, int]:
        if old not in self._line_pairs:
            current = self.scope(old)
            if current is None:
                return {}
            self._line_pairs[old] = self._pair_lines(old, current)
        return self._line_pairs[old]

    def _pair_lines(self, old: Scope, current: Scope) -> dict[int, int]:
        """Pair the unchanged lines of two scopes, without those of their children.

        Each child counts as one line. That of a paired child is unique and the same on both sides,
        so it anchors the comparison of the lines around it.
        """
        # No real line starts with a line ending.
        stand_ins = {}
        for number, (old_child, child) in enumerate(self._paired_children(old).items()):
            stand_ins[old_child] = stand_ins[child] = b"\n%d" % number
        before = _skeleton(old, self.old_lines, stand_ins, unpaired=b"\ngone")
        now = _skeleton(current, self.current_lines, stand_ins, unpaired=b"\nnew")

        # What lies between the differences is unchanged.
        old_numbers = []
        numbers = []
        old_start = 0
        start = 0
        for block in differences(before.texts, now.texts):
            old_numbers += before.line_numbers[old_start : block.start]
            numbers += now.line_numbers[start : block.new_start]
            old_start, start = block.end, block.new_end
        old_numbers += before.line_numbers[old_start:]
        numbers += now.line_numbers[start:]
        return dict(zip(old_numbers, numbers, strict=True))


def _skeleton(
    scope: Scope,
    lines: list[bytes],
    stand_ins: dict[Scope, bytes],
    *,
    unpaired: bytes,
) -> _Skeleton:
    """Reduce a scope to its own lines. A child with no stand-in gets the line `unpaired`."""
    children_by_start = {child.start: child for child in scope.children}
    skeleton = _Skeleton(texts=[], line_numbers=[])
    index = scope.start
    while index < scope.end:
        skeleton.line_numbers.append(index)
        child = children_by_start.get(index)
        if child:
            skeleton.texts.append(stand_ins.get(child, unpaired))
            index = child.end
        else:
            skeleton.texts.append(lines[index])
            index += 1
    return skeleton
