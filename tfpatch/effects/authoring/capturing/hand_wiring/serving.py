"""Chooses the releases for the entries that go with an `[[op]]`.

An entry is for every release, unless there is a sign that it would not fit one. To leave it out
needlessly would lose an edit, while `check` names a label that a release lacks.
"""

import functools
from collections.abc import Iterable
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.authoring import ranges, revisions
from tfpatch.effects.authoring.capturing.hand_wiring.counterparts import Counterparts
from tfpatch.effects.authoring.capturing.hand_wiring.extras import Extra
from tfpatch.ground.system.errors import TfpatchError
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import declared, owners, versions
from tfpatch.model.layout.packages import Packages
from tfpatch.model.tree.history import History


class Releases:
    """The checkout's release, and the others that its repository has tags of."""

    def __init__(self, root: Path, history: History, rules: Counterparts) -> None:
        self._root = root
        self._history = history
        self._rules = rules
        self._release = versions.release(rules.unwired.tree)
        self._packages_by_tag: dict[str, Packages | None] = {}

    def range_of(self, extra: Extra) -> str:
        """Return the run of releases, around this one, that an entry fits. Empty stands for all."""
        labels = [label for label in extra.labels if self._is_upstreams(label)]
        if extra.is_local or any(map(self._is_respelt_between_releases, labels)):
            return f"=={ranges.minor(self._release)}.*"
        if not labels and not extra.symbols:
            return ""

        here = _minor(self._release)
        older = sorted((minor for minor in self._tags if minor < here), reverse=True)
        newer = sorted(minor for minor in self._tags if minor > here)
        clauses = []
        if oldest := self._last_before_a_misfit(older, extra, labels):
            clauses.append(f">={oldest}")
        if newest := self._last_before_a_misfit(newer, extra, labels):
            clauses.append(f"<{newest.major}.{newest.minor + 1}")
        return ",".join(clauses)

    @functools.cached_property
    def _tags(self) -> dict[Version, str]:
        """The last tag of each minor version that can be wired."""
        tags = {}
        for tag in revisions.release_tags(self._root, near=[self._release]):
            if Version(tag) >= versions.OLDEST_KNOWN:
                tags[_minor(Version(tag))] = tag
        return tags

    def _is_upstreams(self, label: Label) -> bool:
        """Whether a label is neither the op's own, nor one of a repository that is downloaded."""
        if label.repository:
            return label.repository in self._rules.unwired.vendored or owners.is_eigen(label)
        is_new = self._rules.by_hand.rule(label) or self._rules.derived.rule(label)
        return not is_new or self._rules.unwired.rule(label) is not None

    def _is_respelt_between_releases(self, label: Label) -> bool:
        return bool(label.repository) or owners.is_eigen(label)

    def _last_before_a_misfit(
        self, minors: Iterable[Version], extra: Extra, labels: list[Label]
    ) -> Version | None:
        last = _minor(self._release)
        for minor in minors:
            if not self._fits(self._tags[minor], extra, labels):
                return last
            last = minor
        return None

    def _fits(self, tag: str, extra: Extra, labels: list[Label]) -> bool:
        try:
            if tag not in self._packages_by_tag:
                tree = self._history.tree(tag)
                self._packages_by_tag[tag] = Packages(tree) if tree else None
            packages = self._packages_by_tag[tag]
            if not packages:
                return True
            build = packages.build_file(extra.table["file"])
            if not set(extra.symbols) <= build.loads.keys() | build.variables.keys():
                return False
            return all(self._has(packages, label, extra) for label in labels)
        except TfpatchError:
            return True  # the clone holds only a part of that release, which is no sign

    def _has(self, packages: Packages, label: Label, extra: Extra) -> bool:
        rule = packages.rule(label)
        if rule:
            return packages.is_visible(rule, packages.label_of(extra.table["file"]).package)
        is_edited = label.name == extra.table.get("rule")
        return not is_edited and declared.exists(packages, label) is not False


def _minor(release: Version) -> Version:
    return Version(ranges.minor(release))
