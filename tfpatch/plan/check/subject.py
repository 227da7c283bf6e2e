"""What is being checked: a tree, the tree that it was made from, and the files in which they differ."""

import functools
import re
from collections.abc import Iterable, Iterator

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.starlark import build_file
from tfpatch.ground.text.starlark.build_file import BuildFile
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import places, python_code
from tfpatch.model.layout.owners import Owners
from tfpatch.model.layout.packages import Packages, Rule
from tfpatch.model.ops.anatomy import Index
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.check.findings import Finding


class Unreadable(Exception):
    """Ends one check, so that a syntax error is not followed by all that it hides."""

    def __init__(self, path: str, error: Misfit) -> None:
        line = re.search(r" on line (\d+)", error.message)
        cause = error.message.replace(line[0], "") if line else error.message
        self.finding = Finding(
            "syntax", path, int(line[1]) if line else 1, cause, "Mend the syntax."
        )


class _Packages(Packages):
    """For a tree that no longer changes."""

    def __init__(self, tree: Tree) -> None:
        super().__init__(tree)
        self._owners: dict[tuple[str, ...], list[Rule]] = {}
        self._rules: dict[tuple[str, str], dict[str, Rule]] = {}

    def build_file(self, path: str) -> BuildFile:
        try:
            return build_file.parse(contents(self.tree, path))
        except Misfit as error:
            raise Unreadable(path, error) from error

    def rules(self, package: str, repository: str = "") -> dict[str, Rule]:
        if (package, repository) not in self._rules:
            self._rules[package, repository] = super().rules(package, repository)
        return self._rules[package, repository]

    def owners(self, path: str, *attributes: str) -> list[Rule]:
        if (path, *attributes) not in self._owners:
            self._owners[path, *attributes] = super().owners(path, *attributes)
        return self._owners[path, *attributes]


def _lists_op(tree: Tree, op: str) -> bool:
    return f'\n  name: "{op}"'.encode() in contents(tree, places.RELEASED_OPS)


class Subject:
    def __init__(self, tree: Tree, base: Tree, paths: Iterable[str]) -> None:
        self.tree, self.base = tree, base
        self.differing = [path for path in sorted(paths) if tree.read(path) != base.read(path)]
        self.changed = list(filter(tree.read, self.differing))
        self.packages = _Packages(tree)
        self.owners = Owners(self.packages)
        self.index = Index(self.packages, self.changed)
        self.base_index = Index(Packages(base))
        self._searches: dict[tuple[tuple[Label, ...], str], tuple[set[Label], Iterator[Label]]] = {}

    def read(self, path: str) -> bytes:
        return contents(self.tree, path)

    def is_new(self, path: str) -> bool:
        return self.base.read(path) is None

    def is_released(self, op: str) -> bool:
        """Whether upstream has recorded the op among its own."""
        return _lists_op(self.tree, op)

    def was_released(self, op: str) -> bool:
        """Whether it had done so before the changes."""
        return _lists_op(self.base, op)

    def module(self, path: str) -> python_code.Module:
        try:
            return python_code.module(self.read(path))
        except Misfit as error:
            raise Unreadable(path, error) from error

    def reaches(self, starts: Iterable[Label], wanted: Iterable[Label], under: str = "") -> bool:
        """Goes through packages whose name starts with `under`, and no farther than it must."""
        key, goals = (tuple(starts), under), set(wanted)
        if key not in self._searches:
            found = set(key[0])
            self._searches[key] = found, self._search(key[0], under, found)
        found, search = self._searches[key]
        try:
            return (
                bool(goals & found)
                or any(label in goals for label in search)
                or bool(goals & found)
            )
        except Unreadable:
            del self._searches[key]
            raise

    def _search(self, starts: tuple[Label, ...], under: str, found: set[Label]) -> Iterator[Label]:
        queue = list(starts)
        for label in queue:
            if (label in starts or label.package.startswith(under)) and (
                rule := self.packages.rule(label)
            ):
                new = [dep for dep in dict.fromkeys(rule.deps) if dep not in found]
                found.update(new)
                queue += new
                yield from new

    @functools.cached_property
    def parses_for_names(self) -> bool:
        """Whether the API generator finds public names without importing their modules."""
        return bool(self.tree.entries(places.STATIC_API_GENERATOR))
