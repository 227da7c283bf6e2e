"""Pairing the scopes of an old file with those of the current one, among siblings.

A scope is paired by the first of these that singles out a partner:

1. Its name.
2. Among namesakes, its signature, and then its setting: its `#if` branches and its decorators.
3. Among scopes that are equal in all that, the likeness of their bodies, and then their order.

A scope whose name or signature is gone may pair with one that is new, but only if the two are
plainly alike. Twins are alike too, so a close rival on either side leaves the scope unpaired.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import NamedTuple

from tfpatch.ground.text.diff.leftovers import says_something
from tfpatch.ground.text.placement import names
from tfpatch.ground.text.placement.scopes import Scope

_LEAST_LIKENESS = 0.6  # of two scopes that are paired by their lines
_LEAST_LEAD_OF_RENAMED = 0.2  # how much more alike a renamed scope must be than any rival
_MOST_COMPARISONS = 40_000  # a text proto may have thousands of blocks with no name

# From each old scope to the current one that stands for it.
Pairs = dict[Scope, Scope]
Likeness = Callable[[Scope, Scope], float]
Key = Callable[[Scope], Hashable]


class _Rivals(NamedTuple):
    """Old scopes, and the current ones that they may be paired with."""

    old: list[Scope]
    current: list[Scope]

    def sharing(self, key: Key) -> list["_Rivals"]:
        """Split the scopes into groups with the same key, for each key that both sides have."""
        current_groups = _grouped(self.current, key)
        groups = []
        for value, old_group in _grouped(self.old, key).items():
            if value in current_groups:
                groups.append(_Rivals(old=old_group, current=current_groups[value]))
        return groups

    def unshared(self, key: Key) -> "_Rivals":
        """Keep the scopes whose key the other side lacks: those that are gone, and that are new."""
        old_keys = set(map(key, self.old))
        current_keys = set(map(key, self.current))
        return _Rivals(
            old=[scope for scope in self.old if key(scope) not in current_keys],
            current=[scope for scope in self.current if key(scope) not in old_keys],
        )


class ScopePairer:
    """Pairs the scopes of two versions of one file."""

    def __init__(self, *, old_lines: list[bytes], current_lines: list[bytes]) -> None:
        self._old_lines = old_lines
        self._current_lines = current_lines
        self._bodies: dict[Scope, Counter[bytes]] = {}

    def pair_children(self, old: Scope, current: Scope) -> Pairs:
        """Pair the children of two scopes. An old child that has no sure partner is left out."""
        siblings = _Rivals(old=old.children, current=current.children)
        pairs: Pairs = {}
        for namesakes in siblings.sharing(attrgetter("name")):
            pairs |= self._pair_namesakes(namesakes)
        return pairs | self._pair_renamed(siblings)

    def _pair_renamed(self, siblings: _Rivals) -> Pairs:
        """Pair each scope whose name is gone with a new one that is plainly the same."""
        gone, appeared = siblings.unshared(attrgetter("name"))
        if not appeared:
            return {}
        pairs = {}
        for old in gone:
            # Every sibling is a rival, for a body that a twin has too shows nothing.
            best = _most_alike(old, siblings, self._body_likeness, lead=_LEAST_LEAD_OF_RENAMED)
            if best and best in appeared and names.may_be_renamed(old.name, best.name):
                pairs[old] = best
        return pairs

    def _pair_namesakes(self, namesakes: _Rivals) -> Pairs:
        """Pair scopes of one name: overloads, the branches of an `#if`, or blocks with no name."""
        if len(namesakes.old) == len(namesakes.current) == 1:
            return {namesakes.old[0]: namesakes.current[0]}
        pairs: Pairs = {}
        for group in namesakes.sharing(attrgetter("signature")):
            pairs |= self._pair_by_setting(group)
        return pairs | self._pair_changed_overloads(namesakes)

    def _pair_changed_overloads(self, namesakes: _Rivals) -> Pairs:
        """Pair each overload whose signature is gone with a new one that is plainly the same."""
        changed = namesakes.unshared(attrgetter("signature"))
        pairs = {}
        for old in changed.old:
            best = _most_alike(old, changed, self._overload_likeness)
            if best is None:
                continue
            # With other types it may be a new overload, unless its body alone singles it out.
            has_other_types = names.differ_in_parameters(old.signature, best.signature)
            if has_other_types and best is not _most_alike(old, namesakes, self._body_likeness):
                continue
            pairs[old] = best
        return pairs

    def _pair_by_setting(self, scopes: _Rivals) -> Pairs:
        """Pair scopes of one signature by their branches and decorators, where those are kept."""
        pairs: Pairs = {}
        for group in scopes.sharing(attrgetter("setting")):
            pairs |= self._pair_equals(group)
        return pairs | self._pair_equals(scopes.unshared(attrgetter("setting")))

    def _pair_equals(self, scopes: _Rivals) -> Pairs:
        """Pair scopes that only their bodies and their order tell apart."""
        if len(scopes.old) * len(scopes.current) > _MOST_COMPARISONS:
            return self._pair_unchanged(scopes)

        by_body = {}
        for old in scopes.old:
            best = _most_alike(old, scopes, self._body_likeness)
            if best:
                by_body[old] = best

        # The order counts if there are as many as before, and no body contradicts it.
        if len(scopes.old) == len(scopes.current):
            by_order = dict(zip(scopes.old, scopes.current, strict=True))
            if by_body.items() <= by_order.items():
                return by_order
        return by_body

    def _pair_unchanged(self, scopes: _Rivals) -> Pairs:
        """Pair only the scopes whose text is as it was, which takes no comparing."""

        def old_text(scope: Scope) -> tuple[bytes, ...]:
            return tuple(self._old_lines[scope.start : scope.end])

        def current_text(scope: Scope) -> tuple[bytes, ...]:
            return tuple(self._current_lines[scope.start : scope.end])

        current_groups = _grouped(scopes.current, current_text)
        pairs: Pairs = {}
        for text, old_group in _grouped(scopes.old, old_text).items():
            current_group = current_groups.get(text, [])
            if len(current_group) == len(old_group):
                pairs.update(zip(old_group, current_group, strict=True))
        return pairs

    def _body_likeness(self, old: Scope, current: Scope) -> float:
        old_body = self._body(old, self._old_lines)
        current_body = self._body(current, self._current_lines)
        return _likeness(old_body, current_body)

    def _overload_likeness(self, old: Scope, current: Scope) -> float:
        signature_likeness = _likeness(_signature_words(old), _signature_words(current))
        return (signature_likeness + self._body_likeness(old, current)) / 2

    def _body(self, scope: Scope, lines: list[bytes]) -> Counter[bytes]:
        """Count a scope's lines that say something, but for the one with its name."""
        if scope not in self._bodies:
            body = lines[scope.start : scope.opening] + lines[scope.opening + 1 : scope.end]
            telling_lines = filter(says_something, body)
            self._bodies[scope] = Counter(map(bytes.strip, telling_lines))
        return self._bodies[scope]


def _grouped(scopes: list[Scope], key: Key) -> dict[Hashable, list[Scope]]:
    groups = defaultdict(list)
    for scope in scopes:
        groups[key(scope)].append(scope)
    return dict(groups)


def _most_alike(old: Scope, rivals: _Rivals, likeness: Likeness, lead: float = 0) -> Scope | None:
    """Find the current scope that is most like `old`.

    Returns None unless the two are alike enough, and more so by `lead` than either of them is like
    another scope.
    """
    scores = {current: likeness(old, current) for current in rivals.current}
    if not scores:
        return None
    best = max(scores, key=scores.__getitem__)
    best_score = scores.pop(best)
    if best_score < _LEAST_LIKENESS:
        return None

    rival_scores = list(scores.values())
    for other in rivals.old:
        if other is not old:
            rival_scores.append(likeness(other, best))
    if max(rival_scores, default=0) < best_score - lead:
        return best
    return None


def _signature_words(scope: Scope) -> Counter[bytes]:
    return Counter(re.findall(rb"[A-Za-z]+|\d+", scope.signature))


def _likeness(first: Counter[bytes], second: Counter[bytes]) -> float:
    """Measure the share of their items that two collections have in common, from 0 to 1."""
    common_count = (first & second).total()
    return 2 * common_count / max(first.total() + second.total(), 1)
