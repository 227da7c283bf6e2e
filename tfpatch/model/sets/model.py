"""A patch set as typed values. docs/manifest.md describes each key of the manifest."""

from collections.abc import Mapping
from dataclasses import field, replace
from enum import StrEnum
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tfpatch.ground.system.files import File
from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.text.diff.patchfile import Diff
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.model.sets.conditions import Condition, Names

# The inputs or outputs of an op that its gradient does not read: all, or those with these names.
Unused = Literal["all"] | tuple[str, ...]


class OpKind(StrEnum):
    """Where in TensorFlow an op's C++ goes."""

    STANDARD = "standard"  # core/ops and core/kernels
    USER = "user"  # core/user_ops


class WrapperKind(StrEnum):
    """Where an op's hand-written Python function goes."""

    STANDARD = "standard"  # a module of its own
    USER = "user"  # appended to user_ops.py
    NONE = "none"


@frozen
class Entry:
    """One thing that a set does: a table of its manifest, or a file below `files/`."""

    origin: str  # how messages name it, such as "op XDoNothing"
    line: int = 0  # in the manifest; 0 where it has none
    tensorflow: SpecifierSet = field(default_factory=SpecifierSet)  # empty for every release
    index: int = 0  # among the set's entries of its kind
    when: Condition | None = None
    is_selected: bool = True  # whether `when` holds for the set's `names`

    def serves(self, release: Version) -> bool:
        """Return whether the entry is to be carried out on this release of TensorFlow."""
        return self.is_selected and self.is_for(release)

    def is_for(self, release: Version) -> bool:
        """Return whether the entry's range holds this release, whatever its condition says."""
        return release in self.tensorflow

    def why_left_out(self, release: Version) -> str:
        """Say why the entry does not serve this release."""
        if self.is_for(release):
            return f"it is for `{self.when}`"
        return f"it is for TensorFlow {self.tensorflow}"


@frozen
class NewFile(Entry):
    """A file that the set adds to the tree."""

    file: str  # its path in the tree
    contents: File
    source: str  # its path in the set's folder
    is_listed: bool = True  # False for a file of `files/`, which the manifest does not name


@frozen
class Patch(Entry):
    """A patch file of the set."""

    source: str  # its path in the set's folder
    diffs: tuple[Diff, ...]  # one for each mail in it
    base: str | None = None  # the revision that it was made on
    strip: int | None = None  # as for `patch -p`; None to work it out
    fuzz: int = 0
    nearest: bool = False  # whether a hunk that matches in several places takes the nearest


@frozen
class Op(Entry):
    """An op to wire into the build. A path that is None is looked for among the set's files."""

    name: str
    kind: OpKind = OpKind.STANDARD
    wrapper: WrapperKind = WrapperKind.STANDARD
    definition: str | None = None
    kernels: tuple[str, ...] | None = None
    module: str | None = None  # the file of a standard wrapper
    user_wrapper: bytes | None = None  # the text of a user wrapper
    gradient: str | None = None
    tests: tuple[str, ...] | None = None
    deps: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # more labels, by part
    unused_inputs: Unused | None = None
    unused_outputs: Unused | None = None


@frozen
class XlaKernel(Entry):
    """An XLA kernel for an op. Paths that are None are looked for among the set's files."""

    op: str
    kernels: tuple[str, ...] | None = None
    tests: tuple[str, ...] | None = None
    deps: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # more labels, by part


@frozen
class Replacement:
    """A text to replace, and the number of times that it must occur."""

    old: str
    new: str
    count: int


@frozen
class Edit(Entry):
    """An explicit edit of one file. It does each thing for which it has a value."""

    file: str
    rule: str | None  # the BUILD rule that `remove`, `add`, `set` and `replace` work in
    load: Mapping[str, tuple[str, ...]]  # symbols, by the label of their .bzl file
    new_rule: str | None  # its text
    after: str | None  # the rule that the new one follows
    remove: Mapping[str, tuple[str, ...]]  # items, by attribute
    add: Mapping[str, tuple[str, ...]]  # items, by attribute
    set: Mapping[str, Value]  # values, by attribute
    python_import: str | None
    replace: Replacement | None
    append: str | None


@frozen
class Requirement:
    """Another set that must be applied first."""

    name: str
    versions: SpecifierSet

    def __str__(self) -> str:
        return f"{self.name}{self.versions}"


@frozen
class Adopted:
    """A folder of source in its author's own layout, as it runs against a wheel."""

    source: str  # the folder on disk
    import_as: str  # the folder's dotted name; empty if its modules go by their own names
    folder: str  # the path in the tree below which `files` have their places
    files: tuple[NewFile, ...]  # only their includes differ from the author's
    tests: tuple[str, ...]  # by their paths in the set
    requirements: tuple[str, ...]  # the Python packages that its modules need
    obstacles: tuple[str, ...] = ()  # why it cannot be put into a tree


@frozen
class PatchSet:
    """A named change to TensorFlow, which is applied and reverted as a whole."""

    name: str
    version: str = "0"
    summary: str = ""
    tensorflow: SpecifierSet = field(default_factory=SpecifierSet)  # empty for every release
    requires: tuple[Requirement, ...] = ()
    files: tuple[NewFile, ...] = ()
    patches: tuple[Patch, ...] = ()
    ops: tuple[Op, ...] = ()
    xla_kernels: tuple[XlaKernel, ...] = ()
    edits: tuple[Edit, ...] = ()
    source: str = ""  # where it came from: see `locations`
    # The whole folder by relative path, from which the other fields were read.
    contents: Mapping[str, File] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()  # the codes of findings that `check` leaves out
    test_requirements: tuple[str, ...] = ()  # the Python packages that its tests need
    # With this, `files` and `ops` are derived from the author's files, for a tree.
    adopted: Adopted | None = None
    copts: tuple[str, ...] = ()  # the compiler's flags for the set's new C++
    linkopts: tuple[str, ...] = ()  # the linker's, which name the libraries that it needs
    # The value of each name that its conditions use. `selection.with_names` sets them.
    names: Names = field(default_factory=dict)
    # These two are not in the manifest. They ask for a plan that stops after the patch with this
    # source, or after the first one that does not fit, which then leaves conflict markers.
    until: str | None = None
    marks_conflicts: bool = False

    @property
    def python_requirements(self) -> tuple[str, ...]:
        """The Python packages that the tests need, for themselves and for the set's modules."""
        if not self.adopted:
            return self.test_requirements
        return (*self.test_requirements, *self.adopted.requirements)

    @property
    def has_flags(self) -> bool:
        """Whether the set's C++ needs flags of its own."""
        return bool(self.copts or self.linkopts)

    @property
    def gpu_copts(self) -> tuple[str, ...]:
        """Those of `copts` that mean the same to a compiler of GPU code: the preprocessor's."""
        return tuple(flag for flag in self.copts if flag.startswith(("-D", "-U", "-I")))

    @property
    def whole(self) -> "PatchSet":
        """The same set, to be planned to its end."""
        return replace(self, until=None, marks_conflicts=False)

    @property
    def entries(self) -> tuple[Entry, ...]:
        """All of the set's entries, in the order of work."""
        return (*self.files, *self.patches, *self.ops, *self.xla_kernels, *self.edits)
