"""Which scope and which line of a file stand for each one of an older version.

Scopes are paired by name, and lines only within paired scopes. So a line is never taken for the
same line of a twin function, and a function that has moved is still found.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.leftovers import says_something
from tfpatch.ground.text.diff.linediff import differences
from tfpatch.ground.text.placement import names
from tfpatch.ground.text.placement.outlines import outline
from tfpatch.ground.text.placement.scopes import Scope

# A renamed scope keeps this share of its lines, and is this much more alike than any other.
_LEAST_LIKENESS = 0.6
_LEAST_LEAD = 0.2
_MOST_COMPARISONS = 40_000


class Counterparts:
    """Each scope is compared only when it is asked about."""

    def __init__(self, path: str, old: bytes, current: bytes) -> None:
        self.old_lines = plain_text.lines(old)
        self.lines = plain_text.lines(current)
        self.old_root = outline(path, old)
        self.root = outline(path, current)
        self._children: dict[Scope, dict[Scope, Scope]] = {}
        self._own_lines: dict[Scope, dict[int, int]] = {}
        self._bodies: dict[Scope, Counter[bytes]] = {}

    def scope(self, old: Scope) -> Scope | None:
        """What an old scope is now: the one of its name, or one that was plainly renamed."""
        if old.parent is None:
            return self.root
        return self._paired_children(old.parent).get(old)

    def line(self, old_line: int) -> int | None:
        """Where an old line is now, if it is unchanged."""
        return self._paired_lines(self.old_root.at(old_line)).get(old_line)

    def new_lines(self, old: Scope) -> list[int]:
        """The lines that an old scope has gained, with those of scopes that are new in it."""
        current = self.scope(old)
        if current is None:
            return []
        known = set(self._paired_lines(old).values())
        for child in self._paired_children(old).values():
            known.update(range(child.start, child.end))
        return [line for line in range(current.start, current.end) if line not in known]

    def new_scopes(self, old: Scope) -> list[Scope]:
        """The scopes that are new beside an old scope, or beside one that holds it."""
        gained = []
        for outer in (self.old_root, *old.chain()[:-1]):
            if current := self.scope(outer):
                known = set(self._paired_children(outer).values())
                gained += [child for child in current.children if child not in known]
        return gained

    def _paired_children(self, old: Scope) -> dict[Scope, Scope]:
        if old not in self._children:
            current = self.scope(old)
            self._children[old] = self._pair(old.children, current.children) if current else {}
        return self._children[old]

    def _pair(self, olds: list[Scope], currents: list[Scope]) -> dict[Scope, Scope]:
        pairs: dict[Scope, Scope] = {}
        namesakes = _grouped(currents, lambda scope: scope.name)
        old_namesakes = _grouped(olds, lambda scope: scope.name)
        for name, group in old_namesakes.items():
            pairs |= self._pair_namesakes(group, namesakes.get(name, []))

        gone = [scope for scope in olds if scope.name not in namesakes]
        appeared = [scope for scope in currents if scope.name not in old_namesakes]
        if gone and appeared:
            for old in gone:
                renamed = _most_alike(old, olds, currents, self._body_likeness, _LEAST_LEAD)
                if renamed is None or renamed not in appeared:
                    continue
                if names.may_be_renamed(old.name, renamed.name):
                    pairs[old] = renamed
        return pairs

    def _pair_namesakes(self, olds: list[Scope], currents: list[Scope]) -> dict[Scope, Scope]:
        """Overloads, the branches of an #if, and blocks with no name of their own share a name."""
        if len(olds) == len(currents) == 1:
            return {olds[0]: currents[0]}
        pairs: dict[Scope, Scope] = {}
        by_signature = _grouped(currents, lambda scope: scope.signature)
        by_old_signature = _grouped(olds, lambda scope: scope.signature)
        for signature, group in by_old_signature.items():
            pairs |= self._pair_by_setting(group, by_signature.get(signature, []))

        gone = [scope for scope in olds if scope.signature not in by_signature]
        appeared = [scope for scope in currents if scope.signature not in by_old_signature]
        for old in gone:
            alike = _most_alike(old, gone, appeared, self._overload_likeness)
            if alike is None:
                continue
            # With other types it may be a new overload, unless its body alone singles it out.
            has_other_types = names.differ_in_parameters(old.signature, alike.signature)
            if not has_other_types or alike is _most_alike(
                old, olds, currents, self._body_likeness
            ):
                pairs[old] = alike
        return pairs

    def _pair_by_setting(self, olds: list[Scope], currents: list[Scope]) -> dict[Scope, Scope]:
        """Pair scopes of one signature by their branches and decorators, where those are kept."""
        pairs: dict[Scope, Scope] = {}
        by_setting = _grouped(currents, lambda scope: scope.setting)
        by_old_setting = _grouped(olds, lambda scope: scope.setting)
        for setting, group in by_old_setting.items():
            pairs |= self._pair_equals(group, by_setting.get(setting, []))
        olds = [scope for scope in olds if scope.setting not in by_setting]
        currents = [scope for scope in currents if scope.setting not in by_old_setting]
        return pairs | self._pair_equals(olds, currents)

    def _pair_equals(self, olds: list[Scope], currents: list[Scope]) -> dict[Scope, Scope]:
        """Pair scopes of one signature by their bodies, and those that remain by their order."""
        pairs = {}
        if len(olds) * len(currents) > _MOST_COMPARISONS:
            return self._pair_unchanged(olds, currents)
        for old in olds:
            if alike := _most_alike(old, olds, currents, self._body_likeness):
                pairs[old] = alike
        if len(olds) == len(currents):
            in_order = dict(zip(olds, currents, strict=True))
            if pairs.items() <= in_order.items():
                return in_order
        return pairs

    def _pair_unchanged(self, olds: list[Scope], currents: list[Scope]) -> dict[Scope, Scope]:
        """Pair only the scopes whose text is as it was, which takes no comparing."""
        by_text = _grouped(currents, lambda scope: tuple(self.lines[scope.start : scope.end]))
        by_old_text = _grouped(olds, lambda scope: tuple(self.old_lines[scope.start : scope.end]))
        pairs: dict[Scope, Scope] = {}
        for lines, group in by_old_text.items():
            if len(by_text.get(lines, [])) == len(group):
                pairs.update(zip(group, by_text[lines], strict=True))
        return pairs

    def _body_likeness(self, old: Scope, current: Scope) -> float:
        return _likeness(self._body(old, self.old_lines), self._body(current, self.lines))

    def _overload_likeness(self, old: Scope, current: Scope) -> float:
        words = (
            Counter(re.findall(rb"[A-Za-z]+|\d+", scope.signature)) for scope in (old, current)
        )
        return (_likeness(*words) + self._body_likeness(old, current)) / 2

    def _body(self, scope: Scope, lines: list[bytes]) -> Counter[bytes]:
        """A scope's lines that say something, but for the one with its name."""
        if scope not in self._bodies:
            body = lines[scope.start : scope.opening] + lines[scope.opening + 1 : scope.end]
            self._bodies[scope] = Counter(line.strip() for line in body if says_something(line))
        return self._bodies[scope]

    def _paired_lines(self, old: Scope) -> dict[int, int]:
        if old not in self._own_lines:
            current = self.scope(old)
            self._own_lines[old] = dict(self._compare(old, current)) if current else {}
        return self._own_lines[old]

    def _compare(self, old: Scope, current: Scope) -> Iterator[tuple[int, int]]:
        """Pair the scopes' own lines. Each inner scope counts as one line, which anchors them."""
        labels = {}
        for number, pair in enumerate(self._paired_children(old).items()):
            labels.update(dict.fromkeys(pair, b"\n%d" % number))  # no real line starts so
        old_numbers, old_rows = _rows(self.old_lines, old, labels, unpaired=b"\ngone")
        numbers, rows = _rows(self.lines, current, labels, unpaired=b"\nnew")
        start = new_start = 0
        for block in differences(old_rows, rows):
            same = old_numbers[start : block.start], numbers[new_start : block.new_start]
            yield from zip(*same, strict=True)
            start, new_start = block.end, block.new_end
        yield from zip(old_numbers[start:], numbers[new_start:], strict=True)


def _grouped(scopes: list[Scope], key: Callable[[Scope], object]) -> dict[object, list[Scope]]:
    groups = defaultdict(list)
    for scope in scopes:
        groups[key(scope)].append(scope)
    return dict(groups)


def _rows(
    lines: list[bytes],
    scope: Scope,
    labels: dict[Scope, bytes],
    unpaired: bytes,
) -> tuple[list[int], list[bytes]]:
    """A scope's own lines and a label for each child, with their line numbers."""
    children = {child.start: child for child in scope.children}
    numbers, rows = [], []
    at = scope.start
    while at < scope.end:
        numbers.append(at)
        if child := children.get(at):
            rows.append(labels.get(child, unpaired))
            at = child.end
        else:
            rows.append(lines[at])
            at += 1
    return numbers, rows


def _most_alike(
    old: Scope,
    olds: list[Scope],
    currents: list[Scope],
    likeness: Callable[[Scope, Scope], float],
    lead: float = 0,
) -> Scope | None:
    """The current scope that is most like `old`, if neither of the two has a close rival."""
    scores = {current: likeness(old, current) for current in currents}
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None or scores[best] < _LEAST_LIKENESS:
        return None
    rivals = [score for current, score in scores.items() if current is not best]
    rivals += [likeness(other, best) for other in olds if other is not old]
    return best if max(rivals, default=0) < scores[best] - lead else None


def _likeness(first: Counter[bytes], second: Counter[bytes]) -> float:
    return 2 * (first & second).total() / max(first.total() + second.total(), 1)
