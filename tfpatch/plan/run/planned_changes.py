"""What some sets do to TensorFlow, in the terms that a run needs. No wheel is involved yet."""

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from tfpatch.ground.system.files import REGULAR
from tfpatch.model.layout import cpp
from tfpatch.model.ops import roles
from tfpatch.model.ops.roles import Role
from tfpatch.model.sets.model import Adopted, Op
from tfpatch.model.tree.view import Tree
from tfpatch.plan.run.flags import Flags


@dataclass(frozen=True, kw_only=True)
class AddedFile:
    """A file that TensorFlow does not have, as the last set to touch it leaves it."""

    data: bytes
    set_name: str
    mode: int = REGULAR
    own_path: str | None = None  # the user's file, where one has just these bytes


@dataclass(frozen=True, kw_only=True)
class Passage:
    """A stretch of a file, before and after a change."""

    before: bytes
    after: bytes

    @property
    def added_lines(self) -> tuple[bytes, ...]:
        """The lines that are there more often than before. One that only moved is not."""
        return tuple(Counter(self.after.splitlines()) - Counter(self.before.splitlines()))

    @property
    def removed_lines(self) -> tuple[bytes, ...]:
        """The lines that are there less often than before."""
        return tuple(Counter(self.before.splitlines()) - Counter(self.after.splitlines()))


@dataclass(frozen=True, kw_only=True)
class ChangedFile:
    """A change to a file that TensorFlow has.

    On a tree, the whole file is known. Without one, only the passages that the set quotes are, so
    nothing of the file can be built or loaded.
    """

    path: str
    set_name: str
    passages: tuple[Passage, ...]
    is_whole: bool  # the one passage is the entire file; a deleted file is empty afterwards
    added_lines: tuple[bytes, ...]
    removed_lines: tuple[bytes, ...]

    @classmethod
    def of_passage(
        cls, path: str, passage: Passage, *, set_name: str, is_whole: bool
    ) -> "ChangedFile":
        """Make the change that has this one passage."""
        return cls(
            path=path,
            set_name=set_name,
            passages=(passage,),
            is_whole=is_whole,
            added_lines=passage.added_lines,
            removed_lines=passage.removed_lines,
        )

    @property
    def whole(self) -> Passage | None:
        """The entire file before and after, where that is known."""
        if not self.is_whole:
            return None
        return self.passages[0]

    @functools.cached_property
    def roles(self) -> frozenset[Role]:
        """What the changed file does for an op. None are known unless the whole file is."""
        if not self.whole:
            return frozenset()
        return roles.classify(self.path, self.whole.after)


@dataclass(frozen=True, kw_only=True)
class SetOutline:
    """What a set's manifest says, for the release at hand."""

    name: str
    requires: tuple[str, ...] = ()
    ops: tuple[Op, ...] = ()
    named_tests: tuple[str, ...] = ()
    xla_tests: tuple[str, ...] = ()  # among the named ones
    requirements: tuple[str, ...] = ()  # the Python packages that its tests need
    adopted: Adopted | None = None  # only with no tree, where its files keep their own layout


@dataclass(frozen=True, kw_only=True)
class PlannedChanges:
    """All that the sets of one run do. Paths are those of the tree."""

    sets: tuple[SetOutline, ...]
    # What is known of TensorFlow before and after. Without a tree, that is only the added files.
    base: Tree
    tree: Tree
    added: Mapping[str, AddedFile]
    changed: tuple[ChangedFile, ...]  # a path can come more than once, where it is not whole
    # By op: the code that wiring would append to user_ops.py, where there is no tree to wire.
    user_wrappers: Mapping[str, AddedFile] = field(default_factory=dict)
    flags: Flags = field(default_factory=Flags)  # the manifests'; on a tree, the rules hold them

    @functools.cached_property
    def added_sources(self) -> list[str]:
        """The added C++ files that belong in a library, in order."""
        sources = []
        for path in sorted(self.added):
            if roles.is_cpp_source(path) and not roles.is_program(path):
                sources.append(path)
        return sources

    @functools.cached_property
    def new_ops(self) -> Mapping[str, str]:
        """Each op that the sets' C++ registers and that was not there before, with its file."""
        definitions = {}
        for path in self.added_sources:
            for op in cpp.op_definitions(self.added[path].data):
                definitions[op] = path
        for change in self.changed:
            if change.whole and Role.DEFINITION in change.roles:
                old_ops = cpp.op_definitions(change.whole.before)
                for op in cpp.op_definitions(change.whole.after):
                    if op not in old_ops:
                        definitions[op] = change.path
        return definitions

    def with_requirements(self, set_name: str) -> list[str]:
        """Name a set, and then those that it requires at any depth."""
        requirements = {outline.name: outline.requires for outline in self.sets}
        names = [set_name]
        for name in names:  # which grows
            for required in requirements.get(name, ()):
                if required not in names:
                    names.append(required)
        return names
