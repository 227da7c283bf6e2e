"""The targets that one BUILD file declares, and the files that each of them holds.

A plan edits a large BUILD file thousands of times, and each version shares its unedited calls with
the one before. So rules are made only on demand, and what is worked out is kept with the call.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tfpatch.ground.text.starlark.build_file import BuildFile, Call, Glob
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming

FILE_ATTRIBUTES = ("srcs", "hdrs", "textual_hdrs", "gpu_srcs", "src")
DEP_ATTRIBUTES = ("deps", "additional_deps", "gpu_deps", "cuda_deps", "actual")

# These stay uncompiled, since every command imports this module; `re` keeps them once used.
_TEST_KIND = r"_tests?(_mkl)?$"
_WRAPPER_KIND = r"tf_gen_op_\w*wrapper\w*_py"
_KIND_WITHOUT_ITS_NAME = (
    r"proto_library|^gentbl|lit_tests?$|^tf_cc_tests$|package_group|config_setting"
)
# Such rules list a file again for another platform, or offer only its headers.
_SPECIAL_PURPOSE_NAME = r"android|mobile|portable|ios_|_lite|_hdrs?$|headers"
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}


class _HeldFiles(NamedTuple):
    """The files of a rule: those that it names, and those that its globs take."""

    names: frozenset[str]
    globs: tuple[Glob, ...]

    def include(self, name: str) -> bool:
        if name in self.names:
            return True
        return bool(self.globs) and any(glob_matches(glob, name) for glob in self.globs)


@dataclass(frozen=True, eq=False)
class Rule:
    """A target. Each name in a `tf_gen_op_libs` call is one, so several can share a call."""

    label: Label
    call: Call
    build: BuildFile
    build_path: str  # in the tree

    @property
    def kind(self) -> str:
        return self.call.kind

    @property
    def is_test(self) -> bool:
        return bool(re.search(_TEST_KIND, self.kind))

    @property
    def is_generated_wrapper(self) -> bool:
        """Whether the rule generates the Python of an op library."""
        return _is_wrapper_kind(self.kind)

    @property
    def declares_its_name(self) -> bool:
        """Whether there is a target of this name. Some macros use `name` only as a stem."""
        return not re.search(_KIND_WITHOUT_ITS_NAME, self.kind)

    @property
    def compiles(self) -> bool:
        """Whether the rule builds its files, and does not merely list them."""
        if "filegroup" in self.kind or self.kind in ("genrule", "alias"):
            return False
        if "avoid_dep" not in self.build.strings(self.call, "tags"):
            return True
        # A library that nobody should depend on, with a glob, is a catch-all for its folder.
        return not self._held_files(()).globs

    @property
    def deps(self) -> list[Label]:
        """What the rule depends on, under any condition."""
        return self.labels(*DEP_ATTRIBUTES)

    def labels(self, *attributes: str) -> list[Label]:
        """Return the labels that these attributes may hold, under any condition."""
        # Two packages with the same BUILD file share its calls.
        key = ("labels", self.label.repository, self.label.package, attributes)
        if key not in self.call.memo:
            written = self.build.strings(self.call, *attributes)
            self.call.memo[key] = [self.label.sibling(item) for item in written]
        return list(self.call.memo[key])

    def file_items(self, *attributes: str) -> Iterator[str | Glob]:
        """Yield the files that the call lists, and those that its macro adds.

        With no attribute named, all that hold files are read.
        """
        attributes = attributes or FILE_ATTRIBUTES
        yield from self.build.items(self.call, *attributes)

        if self.call.name is None and "srcs" in attributes:
            group = naming.group_of_op_library(self.label.name)
            yield f"{_folder_of_definitions(self.call)}{group}.cc"

        prefix = self.call.string("prefix")
        if prefix and self.kind.endswith("kernel_library"):
            patterns: tuple[str, ...] = (f"{prefix}*.h",)
            if "srcs" in attributes:
                patterns = (f"{prefix}*.cc", *patterns)
            yield Glob(include=patterns, exclude=(f"{prefix}*test*",))

    def holds(self, name: str, *attributes: str) -> bool:
        """Whether the rule has a file, given by its path within the rule's package."""
        return self._held_files(attributes).include(name)

    def held_among(self, names: Iterable[str], *attributes: str) -> list[str]:
        """Return those of some files that the rule `holds`."""
        return list(filter(self._held_files(attributes).include, names))

    def _held_files(self, attributes: tuple[str, ...]) -> _HeldFiles:
        key = ("files", self.label.name, attributes)
        if key not in self.call.memo:
            names = set()
            globs = []
            for item in self.file_items(*attributes):
                if isinstance(item, Glob):
                    globs.append(item)
                else:
                    names.add(item.removeprefix(":"))
            self.call.memo[key] = _HeldFiles(frozenset(names), tuple(globs))
        held: _HeldFiles = self.call.memo[key]
        return held


class PackageRules(Mapping[str, Rule]):
    """A package's rules by name: those that have a call each, and then the op libraries."""

    def __init__(self, build: BuildFile, *, build_path: str, repository: str, package: str) -> None:
        self.build = build
        self._build_path = build_path
        self._repository = repository
        self._package = package
        self._rules: dict[str, Rule] = {}
        self._holders: dict[tuple[str, tuple[str, ...]], list[Rule]] = {}
        self._op_libraries: dict[str, Call] = {}
        for call in build.unnamed_calls:
            if naming.OP_LIB_NAMES in call.attributes:
                self._op_libraries |= _op_libraries_of(build, call)

    def __getitem__(self, name: str) -> Rule:
        if name not in self._rules:
            call = self._op_libraries.get(name) or self.build.named_calls[name]
            label = Label(self._repository, self._package, name)
            self._rules[name] = Rule(label, call, self.build, self._build_path)
        return self._rules[name]

    def __contains__(self, name: object) -> bool:
        return name in self.build.named_calls or name in self._op_libraries

    def __iter__(self) -> Iterator[str]:
        return iter(self.build.rules | self._op_libraries)

    def __len__(self) -> int:
        return len(self.build.rules | self._op_libraries)

    def holders(self, file: str, *attributes: str) -> list[Rule]:
        """Return the rules that hold a file of the package, in the order of this mapping."""
        key = (file, attributes)
        if key not in self._holders:
            self._holders[key] = self._find_holders(file, attributes)
        return self._holders[key].copy()

    def _find_holders(self, file: str, attributes: tuple[str, ...]) -> list[Rule]:
        holders = []
        for call in self.build.calls_that_may_hold(file):
            name = call.name
            if not name and naming.OP_LIB_NAMES in call.attributes:
                name = _op_library_for(call, file)
            if not name or name not in self:
                continue
            rule = self[name]
            # A later call of the same name hides an earlier one.
            if rule.call is call and rule.holds(file, *attributes):
                holders.append(rule)
        if len(holders) > 1:
            holders.sort(key=self._position)
        return holders

    def _position(self, rule: Rule) -> tuple[bool, int]:
        return rule.call.name is None, self.build.calls.index(rule.call)

    def generated_wrappers(self) -> list[Rule]:
        """Return the rules that generate the Python of op libraries."""
        wrappers = []
        for name, call in self.build.rules.items():
            if _is_wrapper_kind(call.kind):
                wrappers.append(self[name])
        return wrappers


@functools.lru_cache(maxsize=256)
def _is_wrapper_kind(kind: str) -> bool:
    return bool(re.fullmatch(_WRAPPER_KIND, kind))


def _op_libraries_of(build: BuildFile, call: Call) -> dict[str, Call]:
    """Return a `tf_gen_op_libs` call under the name of each library that it declares."""
    key = "op libraries"
    if key not in call.memo:
        groups = build.strings(call, naming.OP_LIB_NAMES)
        call.memo[key] = dict.fromkeys(map(naming.op_library, groups), call)
    libraries: dict[str, Call] = call.memo[key]
    return libraries


def _folder_of_definitions(call: Call) -> str:
    """Return what `tf_gen_op_libs` puts before a group's name to find its file."""
    folder = call.string("sub_directory")
    if folder is None:
        return "ops/"
    return folder


def _op_library_for(call: Call, file: str) -> str:
    """Return the name of the only library of a `tf_gen_op_libs` call that could hold a file."""
    group = file.removeprefix(_folder_of_definitions(call)).removesuffix(".cc")
    return naming.op_library(group)


def glob_matches(glob: Glob, name: str) -> bool:
    """Whether a glob takes a file, given by its path within the package."""
    return _matches_any(glob.include, name) and not _matches_any(glob.exclude, name)


def _matches_any(patterns: tuple[str, ...], name: str) -> bool:
    for pattern in patterns:
        # Only the part from the first wildcard on is compiled. A thousand kernels share a few.
        start, wildcard, rest = pattern.partition("*")
        if name.startswith(start) and _compiled(wildcard + rest).fullmatch(name, len(start)):
            return True
    return False


@functools.lru_cache(maxsize=512)
def _compiled(pattern: str) -> re.Pattern[str]:
    pieces = re.split(r"(\*\*/|\*\*|\*)", pattern)
    return re.compile("".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces))


def preference(path: str) -> Callable[[Rule], tuple[bool, bool, bool, int]]:
    """Return a sort key for the rules that hold a file.

    The best is an ordinary library that is named after the file, and holds little else.
    """
    file_stem = naming.stem(path)

    def rank(rule: Rule) -> tuple[bool, bool, bool, int]:
        is_special = bool(re.search(_SPECIAL_PURPOSE_NAME, rule.label.name))
        size = len(list(rule.file_items()))
        return rule.is_test, is_special, rule.label.name != file_stem, size

    return rank
