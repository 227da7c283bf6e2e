"""What is being checked: a tree, the tree that it was made from, and the files that differ.

Neither tree changes during a check, so a Subject keeps all that it works out.
"""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.system.files import File
from tfpatch.ground.text import plain_text, textproto
from tfpatch.ground.text.starlark import build_file
from tfpatch.ground.text.starlark.build_file import BuildFile
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.ground.text.textproto import Message
from tfpatch.model.layout import api, places, python_code
from tfpatch.model.layout.owners import Owners
from tfpatch.model.layout.packages import Packages, Rule
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.findings import Finding

if TYPE_CHECKING:
    from tfpatch.model.ops.anatomy import OpIndex


class Unreadable(Exception):
    """A file does not parse. It ends one check, so that the errors which it hides do not follow."""

    def __init__(self, path: str, error: Misfit) -> None:
        super().__init__(path)
        self.finding = Finding(
            code="syntax",
            file=path,
            line=error.line or 1,
            cause=error.message_without_line,
            fix="Mend the syntax.",
        )


class _ListedOnce:
    """A view of a tree that lists each folder once. Every op asks for the same few."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._listings: dict[str, list[str]] = {}

    def read(self, path: str) -> File | None:
        return self._tree.read(path)

    def entries(self, folder: str) -> list[str]:
        if folder not in self._listings:
            self._listings[folder] = self._tree.entries(folder)
        return self._listings[folder].copy()


class _CheckedPackages(Packages):
    """The packages of a tree that no longer changes. A syntax error raises Unreadable."""

    def __init__(self, tree: Tree) -> None:
        super().__init__(tree)
        self._known_rules: dict[tuple[str, str], Mapping[str, Rule]] = {}
        self._known_owners: dict[tuple[str, ...], list[Rule]] = {}
        self._known_labels: dict[str, Label] = {}

    def label_of(self, path: str) -> Label:
        if path not in self._known_labels:
            self._known_labels[path] = super().label_of(path)
        return self._known_labels[path]

    def build_file(self, path: str) -> BuildFile:
        try:
            return build_file.parse(contents(self.tree, path))
        except Misfit as error:
            raise Unreadable(path, error) from error

    def rules(self, package: str, repository: str = "") -> Mapping[str, Rule]:
        key = (package, repository)
        if key not in self._known_rules:
            self._known_rules[key] = super().rules(package, repository)
        return self._known_rules[key]

    def owners(self, path: str, *attributes: str) -> list[Rule]:
        key = (path, *attributes)
        if key not in self._known_owners:
            self._known_owners[key] = super().owners(path, *attributes)
        return self._known_owners[key]


class _DepSearch:
    """A breadth-first walk along deps. It stops at its goal, and goes on when asked for another."""

    def __init__(self, packages: Packages, starts: tuple[Label, ...], under: str) -> None:
        self._packages = packages
        self._starts = starts
        self._under = under
        self._reached = set(starts)
        self._queue = list(starts)
        self._done_count = 0

    def reaches(self, goals: set[Label]) -> bool:
        while self._reached.isdisjoint(goals):
            if self._done_count == len(self._queue):
                return False
            self._visit(self._queue[self._done_count])
            self._done_count += 1  # only now, so that a BUILD file that raised will do so again
        return True

    def _visit(self, label: Label) -> None:
        if label not in self._starts and not label.package.startswith(self._under):
            return
        rule = self._packages.rule(label)
        if not rule:
            return
        for dep in rule.deps:
            if dep not in self._reached:
                self._reached.add(dep)
                self._queue.append(dep)


class Subject:
    """A tree under check. `paths` are those in which it may differ from `base`."""

    def __init__(self, tree: Tree, base: Tree, paths: Iterable[str]) -> None:
        self.tree: Tree = _ListedOnce(tree)
        self.base: Tree = _ListedOnce(base)
        self.differing = [path for path in sorted(paths) if tree.read(path) != base.read(path)]
        self.changed = list(filter(tree.read, self.differing))  # without the deleted ones
        self.packages: Packages = _CheckedPackages(self.tree)
        self.base_packages = Packages(self.base)
        self.owners = Owners(self.packages)
        self.base_owners = Owners(self.base_packages)
        self.memo: dict[object, Any] = {}  # for what several checks work out alike
        self._changed = frozenset(self.changed)
        self._modules: dict[str, python_code.Module] = {}
        self._searches: dict[tuple[tuple[Label, ...], str], _DepSearch] = {}

    # Files

    def read(self, path: str) -> bytes:
        """Return a file's contents, or nothing if there is no such file."""
        return contents(self.tree, path)

    def read_base(self, path: str) -> bytes:
        """Return a file's contents before the changes, or nothing if it is new."""
        return contents(self.base, path)

    def is_new(self, path: str) -> bool:
        """Return whether the base lacks this file."""
        return self.base.read(path) is None

    def is_changed(self, path: str) -> bool:
        """Return whether this file is new or edited."""
        return path in self._changed

    def module(self, path: str) -> python_code.Module:
        """Return a Python file, parsed, or raise Unreadable."""
        if path not in self._modules:
            try:
                self._modules[path] = python_code.module(self.read(path))
            except Misfit as error:
                raise Unreadable(path, error) from error
        return self._modules[path]

    def api_def_messages(self, path: str) -> list[Message]:
        """Return the `op` blocks of an api_def file, or raise Unreadable."""
        try:
            return textproto.parse(plain_text.decode(self.read(path))).messages("op")
        except Misfit as error:
            raise Unreadable(path, error) from error

    # Ops

    @functools.cached_property
    def index(self) -> "OpIndex":
        """The ops of the tree."""
        return _op_index(self.packages, self.changed)

    @functools.cached_property
    def base_index(self) -> "OpIndex":
        """The ops of the tree before the changes."""
        return _op_index(self.base_packages, changed=[])

    def api_defs_of(self, op: str) -> list[Message]:
        """Return the api_defs that shape an op's Python, each overriding those before it."""
        paths = [api.api_def_path(op), api.api_def_path(op, api.PYTHON_API)]
        for path in self.index.misnamed_api_defs:
            if path not in paths and f'"{op}"'.encode() in self.read(path):
                paths.append(path)

        definitions = []
        for path in paths:
            for message in self.api_def_messages(path):
                if message.value("graph_op_name") == op:
                    definitions.append(message)
        return definitions

    def is_released(self, op: str) -> bool:
        """Return whether upstream has recorded the op among its own."""
        return _lists_op(self.tree, op)

    def was_released(self, op: str) -> bool:
        """Return whether upstream had recorded the op before the changes."""
        return _lists_op(self.base, op)

    @functools.cached_property
    def parses_for_names(self) -> bool:
        """Whether the API generator finds public names without importing their modules."""
        return places.has_static_api_generator(self.tree)

    # Linking

    def reaches(self, starts: Iterable[Label], wanted: Iterable[Label], under: str = "") -> bool:
        """Return whether one of `starts` is, or depends on, one of the wanted targets.

        The search goes only through packages whose name starts with `under`.
        """
        start_labels = tuple(starts)
        key = (start_labels, under)
        if key not in self._searches:
            self._searches[key] = _DepSearch(self.packages, start_labels, under)
        return self._searches[key].reaches(set(wanted))

    def compilers_of(self, path: str) -> list[Rule]:
        """Return all the rules that build a file."""
        return [rule for rule in self.packages.owners(path) if rule.compiles]

    def kernel_roots(self) -> list[Label]:
        """Return the targets from which every linked kernel is reached."""
        return [places.all_kernels(self.packages).label, places.ALL_KERNELS]

    def is_among_all_ops(self, definition: str) -> bool:
        """Return whether TensorFlow's library of all ops links the file with this path."""
        labels = []
        for rule in self.compilers_of(definition):
            # A loop in core/BUILD makes an alias of each op library, which reading cannot follow.
            alias = places.ALL_OPS._replace(name=rule.label.name)
            labels += [rule.label, alias]

        starts = [places.ALL_OPS, places.all_ops(self.packages).label]
        # The narrow search finds most, and spares parsing the rest of core.
        if self.reaches(starts, labels, under=places.OPS):
            return True
        return self.reaches(starts, labels, under=places.CORE)


def _op_index(packages: Packages, changed: list[str]) -> "OpIndex":
    # Imported late: most plain patches are checked without the model of ops, which loads slowly.
    from tfpatch.model.ops.anatomy import OpIndex

    return OpIndex(packages, changed)


def _lists_op(tree: Tree, op: str) -> bool:
    return op.encode() in _op_names_in(contents(tree, places.RELEASED_OPS))


@functools.lru_cache(maxsize=2)  # each op asks, and the file has more than a megabyte
def _op_names_in(data: bytes) -> frozenset[bytes]:
    return frozenset(re.findall(rb'\n  name: "([^"\n]*)"', data))
