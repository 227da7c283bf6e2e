"""Bazel packages as read from a tree: which rule holds a file, what it depends on, who may see it."""

import ast
import functools
import itertools
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax
from tfpatch.ground.text.starlark import build_file
from tfpatch.ground.text.starlark.build_file import BuildFile, Call, Glob
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.tree.view import Tree, contents, parents, walk

_WORKSPACE_FILES = (
    "WORKSPACE",
    "MODULE.bazel",
    *(f"tensorflow/workspace{n}.bzl" for n in ("", 0, 1, 2, 3)),
)
BUILD_NAMES = ("BUILD.bazel", "BUILD")
FILE_ATTRIBUTES = ("srcs", "hdrs", "textual_hdrs", "gpu_srcs", "src")
DEP_ATTRIBUTES = ("deps", "additional_deps", "gpu_deps", "cuda_deps", "actual")


@dataclass(frozen=True, eq=False)
class Rule:
    """A target. Each name in a `tf_gen_op_libs` call is one, so several can share a call."""

    label: Label
    call: Call
    build: BuildFile
    build_path: str  # in the tree
    _files: dict[tuple[str, ...], tuple[set[str], list[Glob]]] = field(
        default_factory=dict, repr=False
    )

    @property
    def kind(self) -> str:
        return self.call.kind

    @property
    def is_test(self) -> bool:
        return bool(re.search(r"_tests?(_mkl)?$", self.kind))

    @property
    def is_generated_wrapper(self) -> bool:
        return bool(re.fullmatch(r"tf_gen_op_\w*wrapper\w*_py", self.kind))

    @property
    def declares_its_name(self) -> bool:
        """False for the macros that use `name` only as a stem, and for what is no rule."""
        return not re.search(
            r"proto_library|^gentbl|lit_tests?$|^tf_cc_tests$|package_group|config_setting",
            self.kind,
        )

    @property
    def compiles(self) -> bool:
        """Whether it builds its files, rather than only listing them."""
        is_catch_all = "avoid_dep" in self.build.strings(self.call, "tags") and any(
            isinstance(i, Glob) for i in self.file_items()
        )
        return (
            "filegroup" not in self.kind
            and self.kind not in ("genrule", "alias")
            and not is_catch_all
        )

    def labels(self, *attributes: str) -> list[Label]:
        return [self.label.sibling(item) for item in self.build.strings(self.call, *attributes)]

    @property
    def deps(self) -> list[Label]:
        return self.labels(*DEP_ATTRIBUTES)

    def file_items(self, *attributes: str) -> Iterator[str | Glob]:
        """The files that the call lists, and those that its macro adds."""
        attributes = attributes or FILE_ATTRIBUTES
        yield from self.build.items(self.call, *attributes)
        if self.call.name is None and "srcs" in attributes:
            folder = self.call.string("sub_directory")
            yield f"{'ops/' if folder is None else folder}{self.label.name.removesuffix('_op_lib')}.cc"
        if self.kind.endswith("kernel_library") and (prefix := self.call.string("prefix")):
            endings = (".cc", ".h") if "srcs" in attributes else (".h",)
            yield Glob(tuple(f"{prefix}*{ending}" for ending in endings), (f"{prefix}*test*",))

    def holds(self, name: str, *attributes: str) -> bool:
        """`name` is a path within the rule's package."""
        if attributes not in self._files:
            items = list(self.file_items(*attributes))
            listed = {item.removeprefix(":") for item in items if isinstance(item, str)}
            self._files[attributes] = listed, [item for item in items if isinstance(item, Glob)]
        listed, globs = self._files[attributes]
        return name in listed or any(glob_matches(glob, name) for glob in globs)


@functools.cache
def _glob_pattern(patterns: tuple[str, ...]) -> re.Pattern[str]:
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
    return re.compile(
        "|".join(
            "".join(
                wildcards.get(part) or re.escape(part)
                for part in re.split(r"(\*\*/|\*\*|\*)", pattern)
            )
            for pattern in patterns
        )
    )


def glob_matches(glob: Glob, name: str) -> bool:
    if not any(name.startswith(pattern.partition("*")[0]) for pattern in glob.include):
        return False  # which spares compiling a pattern for each of a thousand kernels
    return bool(_glob_pattern(glob.include).fullmatch(name)) and not _glob_pattern(
        glob.exclude
    ).fullmatch(name)


def within(package: str, path: str) -> str:
    return path.removeprefix(f"{package}/") if package else path


@functools.lru_cache(maxsize=64)
def _declared(build: BuildFile, build_path: str, repository: str, package: str) -> dict[str, Rule]:
    calls = dict(build.rules)
    for call in build.calls:
        calls |= {f"{name}_op_lib": call for name in build.strings(call, "op_lib_names")}
    return {
        name: Rule(Label(repository, package, name), call, build, build_path)
        for name, call in calls.items()
    }


class Packages:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    @functools.cached_property
    def vendored(self) -> dict[str, str]:
        """The repositories that lie inside the tree, such as XLA: name to folder."""
        source = "".join(plain_text.decode(contents(self.tree, path)) for path in _WORKSPACE_FILES)
        return dict(
            re.findall(r'tf_vendored\(\s*name = "(\w+)",\s*(?:rel)?path = "([^"]+)"', source)
        )

    def names_repository(self, name: str) -> bool:
        """Whether the files that set the workspace up mention this outside repository."""
        folders = ["third_party", *(f"{folder}/third_party" for folder in self.vendored.values())]
        scripts = (
            path for folder in folders for path in walk(self.tree, folder) if path.endswith(".bzl")
        )
        is_in = re.compile(rb'["@]%s["/]' % re.escape(name.encode())).search
        return any(
            is_in(contents(self.tree, path)) for path in itertools.chain(_WORKSPACE_FILES, scripts)
        )

    def folder(self, repository: str, package: str) -> str | None:
        if repository and repository not in self.vendored:
            return None
        return posixpath.join(self.vendored[repository] if repository else "", package).rstrip("/")

    def build_path(self, folder: str) -> str | None:
        candidates = (posixpath.join(folder, name) for name in BUILD_NAMES)
        return next((path for path in candidates if self.tree.read(path)), None)

    def label_of(self, path: str) -> Label:
        """A file's own label, in the nearest package."""
        folder = next((folder for folder in parents(path) if self.build_path(folder)), "")
        roots = sorted(
            (root, name) for name, root in self.vendored.items() if path.startswith(f"{root}/")
        )
        root, repository = roots[-1] if roots else ("", "")
        return Label(
            repository, "" if folder == root else within(root, folder), within(folder, path)
        )

    def build_file(self, path: str) -> BuildFile:
        try:
            return build_file.parse(contents(self.tree, path))
        except Misfit as error:
            raise Misfit(f"{path}: {error.message}") from error

    def rules(self, package: str, repository: str = "") -> dict[str, Rule]:
        folder = self.folder(repository, package)
        path = None if folder is None else self.build_path(folder)
        return _declared(self.build_file(path), path, repository, package) if path else {}

    def rule(self, label: Label) -> Rule | None:
        return self.rules(label.package, label.repository).get(label.name)

    def owners(self, path: str, *attributes: str) -> list[Rule]:
        """The rules of a file's package that hold it."""
        label = self.label_of(path)
        rules = self.rules(label.package, label.repository)
        if not rules:
            return []
        build = next(iter(rules.values())).build
        calls = build.calls_that_may_hold(label.name)
        return [
            rule
            for rule in rules.values()
            if rule.call in calls and rule.holds(label.name, *attributes)
        ]

    def compiler_of(self, path: str) -> Rule | None:
        """The rule that best counts as building this file."""
        return min(
            (rule for rule in self.owners(path) if rule.compiles),
            key=preference(path),
            default=None,
        )

    def is_orphan(self, path: str) -> bool:
        """Whether this is code for the ops that no rule builds."""
        is_code = re.fullmatch(
            r"tensorflow/(core/(kernels|ops|user_ops)|compiler/tf2xla/kernels|python)/.*\.(cc|py)",
            path,
        )
        return bool(is_code) and not path.endswith("/__init__.py") and not self.compiler_of(path)

    def test_of(self, path: str) -> Rule | None:
        return next((rule for rule in self.owners(path) if rule.is_test), None)

    def reached(self, start: Label, under: str) -> set[Label]:
        """What `start` depends on, going only through packages whose name starts with `under`."""
        found = {start}
        queue = [start]
        for label in queue:
            if (label == start or label.package.startswith(under)) and (rule := self.rule(label)):
                queue += [dep for dep in rule.deps if dep not in found]
                found.update(rule.deps)
        return found

    def visibility(self, rule: Rule) -> list[Label]:
        if "visibility" in rule.call.attributes:
            return rule.labels("visibility")
        if rule.call.name is None:
            return [Label("", "visibility", "public")]
        defaults = [
            call
            for call in rule.build.calls
            if call.kind == "package" and not rule.is_generated_wrapper
        ]
        return [
            rule.label.sibling(s)
            for call in defaults
            for s in rule.build.strings(call, "default_visibility")
        ]

    def is_visible(self, rule: Rule, package: str) -> bool:
        if (rule.label.repository, rule.label.package) == ("", package):
            return True
        written = rule.call.attributes.get("visibility")
        defaults = [
            call.attributes.get("default_visibility")
            for call in rule.build.calls
            if call.kind == "package"
        ]
        deciding = [written] if written or rule.is_generated_wrapper else defaults
        if rule.label.repository or any(map(rule.build.is_computed, deciding)):
            return "//visibility:private" not in syntax.strings_in(written or ast.Pass())
        return any(self._admits(label, package, ()) for label in self.visibility(rule))

    def _admits(self, label: Label, package: str, seen: tuple[Label, ...]) -> bool:
        if label.package == "visibility":
            return label.name == "public"
        if label.name in ("__pkg__", "__subpackages__"):
            return package == label.package or (
                label.name != "__pkg__" and _is_under(package, label.package)
            )
        group = None if label in seen else self.rule(label)
        if not group:
            return False
        if any(
            group.build.is_computed(group.call.attributes.get(key))
            for key in ("packages", "includes")
        ):
            return True
        return any(
            spec in ("public", f"//{package}")
            or (spec.endswith("/...") and _is_under(package, spec[2:-4]))
            for spec in group.build.strings(group.call, "packages")
        ) or any(self._admits(other, package, (*seen, label)) for other in group.labels("includes"))


def _is_under(package: str, top: str) -> bool:
    return not top or f"{package}/".startswith(f"{top}/")


def stem(path: str) -> str:
    return posixpath.basename(path).split(".")[0]


def preference(path: str) -> "functools.partial[tuple[bool, bool, bool, int]]":
    """A sort key for the rules that hold a file: an ordinary library, named after it, and small."""
    return functools.partial(_rank, stem(path))


def _rank(file_stem: str, rule: Rule) -> tuple[bool, bool, bool, int]:
    special = re.search(r"android|mobile|portable|ios_|_lite|_hdrs?$|headers", rule.label.name)
    return rule.is_test, bool(special), rule.label.name != file_stem, len(list(rule.file_items()))


def changed_rules(
    before: Packages, after: Packages, path: str
) -> Iterator[tuple[Rule, Rule | None]]:
    """Each rule that a BUILD file adds or edits, with what it was before."""
    if posixpath.basename(path) in BUILD_NAMES and after.tree.read(path) not in (
        None,
        before.tree.read(path),
    ):
        repository, package, _ = after.label_of(path)
        old = before.rules(package, repository)
        for name, rule in after.rules(package, repository).items():
            if name not in old or _meaning(old[name]) != _meaning(rule):
                yield rule, old.get(name)


def _meaning(rule: Rule) -> object:
    source = rule.build.source
    values = (value for key, value in rule.call.attributes.items() if key != "op_lib_names")
    return rule.kind, [
        source.data[source.start(value) : source.end(value)].split() for value in values
    ]
