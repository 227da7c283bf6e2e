"""A patch set as typed values. docs/manifest.md describes each key."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff.patchfile import Diff
from tfpatch.ground.text.starlark.buildifier import Value

Unused = Literal["all"] | tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Entry:
    origin: str  # how messages name it, such as "op XDoNothing"
    line: int  # in the manifest; 0 where it has none
    tensorflow: SpecifierSet
    index: int = 0  # among the set's entries of its kind

    def serves(self, release: Version) -> bool:
        return release in self.tensorflow


@dataclass(frozen=True)
class NewFile(Entry):
    file: str
    contents: File
    source: str


@dataclass(frozen=True)
class Patch(Entry):
    source: str
    diffs: tuple[Diff, ...]
    base: str | None
    strip: int | None
    fuzz: int
    nearest: bool


@dataclass(frozen=True)
class Op(Entry):
    """A path that is None is looked for among the set's files."""

    name: str
    kind: str
    wrapper: str
    definition: str | None
    kernels: tuple[str, ...] | None
    module: str | None
    user_wrapper: bytes | None
    gradient: str | None
    tests: tuple[str, ...] | None
    deps: Mapping[str, tuple[str, ...]]
    unused_inputs: Unused | None
    unused_outputs: Unused | None


@dataclass(frozen=True)
class XlaKernel(Entry):
    op: str
    kernels: tuple[str, ...] | None
    tests: tuple[str, ...] | None
    deps: Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Replacement:
    old: str
    new: str
    count: int


@dataclass(frozen=True)
class Edit(Entry):
    file: str
    rule: str | None
    load: Mapping[str, tuple[str, ...]]
    new_rule: str | None
    after: str | None
    remove: Mapping[str, tuple[str, ...]]
    add: Mapping[str, tuple[str, ...]]
    set: Mapping[str, Value]
    python_import: str | None
    replace: Replacement | None
    append: str | None


@dataclass(frozen=True)
class Requirement:
    name: str
    versions: SpecifierSet

    def __str__(self) -> str:
        return f"{self.name}{self.versions}"


@dataclass(frozen=True)
class PatchSet:
    name: str
    version: str
    summary: str
    tensorflow: SpecifierSet
    requires: tuple[Requirement, ...]
    files: tuple[NewFile, ...]
    patches: tuple[Patch, ...]
    ops: tuple[Op, ...]
    xla_kernels: tuple[XlaKernel, ...]
    edits: tuple[Edit, ...]
    source: str  # see sources.py
    contents: Mapping[str, File]  # the whole folder, from which the rest was read
    ignore: tuple[str, ...] = ()  # codes of findings
