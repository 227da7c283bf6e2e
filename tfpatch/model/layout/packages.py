"""Bazel's packages as read from a tree: which rule holds a file, and what a rule depends on.

Nothing is run, so a macro's own targets are unknown here; `declared` guesses at those. Answers
follow the tree, which may be edited between two questions.
"""

import functools
import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark import build_file
from tfpatch.ground.text.starlark.build_file import BuildFile
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming, visibility
from tfpatch.model.layout.rules import (
    DEP_ATTRIBUTES,
    FILE_ATTRIBUTES,
    PackageRules,
    Rule,
    preference,
)
from tfpatch.model.tree.view import Tree, contents, parents, walk

__all__ = [
    "BUILD_NAMES",
    "DEP_ATTRIBUTES",
    "FILE_ATTRIBUTES",
    "ChangedRule",
    "Packages",
    "Rule",
    "changed_rules",
    "preference",
    "within",
]

BUILD_NAMES = ("BUILD.bazel", "BUILD")  # Bazel takes the first that a folder has

_WORKSPACE_FILES = (
    "WORKSPACE",
    "MODULE.bazel",
    *(f"tensorflow/workspace{part}.bzl" for part in ("", "0", "1", "2", "3")),
)
_VENDORED = r'tf_vendored\(\s*name = "(\w+)",\s*(?:rel)?path = "([^"]+)"'


def within(package: str, path: str) -> str:
    """Return a file's path within a package that holds it."""
    if not package:
        return path
    return path.removeprefix(f"{package}/")


class Packages:
    """The packages of a tree, those of its vendored repositories included."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    # Repositories

    @functools.cached_property
    def vendored(self) -> dict[str, str]:
        """The folder of each repository that lies inside the tree, such as XLA."""
        source = b"".join(contents(self.tree, path) for path in _WORKSPACE_FILES)
        return dict(re.findall(_VENDORED, plain_text.decode(source)))

    def names_repository(self, name: str) -> bool:
        """Whether the files that set the workspace up mention this outside repository."""
        mention = re.compile(rb'["@]%s["/]' % re.escape(name.encode()))
        for path in itertools.chain(_WORKSPACE_FILES, self._third_party_scripts()):
            if mention.search(contents(self.tree, path)):
                return True
        return False

    def _third_party_scripts(self) -> Iterator[str]:
        for root in ("", *self.vendored.values()):
            for path in walk(self.tree, posixpath.join(root, "third_party")):
                if path.endswith(".bzl"):
                    yield path

    # Between paths and labels

    def folder(self, repository: str, package: str) -> str | None:
        """Return a package's folder in the tree, or None for one of an outside repository."""
        if not repository:
            return package.rstrip("/")
        if repository not in self.vendored:
            return None
        return posixpath.join(self.vendored[repository], package).rstrip("/")

    def file_path(self, label: Label) -> str | None:
        """Return the path that a file with this label would have, or None outside the tree."""
        folder = self.folder(label.repository, label.package)
        if folder is None:
            return None
        return posixpath.join(folder, label.name)

    def build_path(self, folder: str) -> str | None:
        """Return the path of a folder's BUILD file, or None where the folder is no package."""
        for path in _build_paths_in(folder):
            if self.tree.read(path):
                return path
        return None

    def label_of(self, path: str) -> Label:
        """Return a file's own label, in the nearest package above it."""
        folder = next(filter(self.build_path, _folders_above(path)), "")

        # One vendored repository may lie inside another.
        repository = root = ""
        for name, candidate in self.vendored.items():
            if path.startswith(f"{candidate}/") and (candidate, name) > (root, repository):
                repository, root = name, candidate

        package = "" if folder == root else within(root, folder)
        return Label(repository, package, within(folder, path))

    # Rules

    def build_file(self, path: str) -> BuildFile:
        """Parse a BUILD file. Every other method reads rules through this one."""
        try:
            return build_file.parse(contents(self.tree, path))
        except Misfit as error:
            raise error.in_file(path) from error

    def rules(self, package: str, repository: str = "") -> Mapping[str, Rule]:
        """Return a package's rules by name. There are none where the tree lacks the package."""
        folder = self.folder(repository, package)
        if folder is None:
            return {}
        path = self.build_path(folder)
        if path is None:
            return {}
        return _package_rules(self.build_file(path), path, repository, package)

    def rule(self, label: Label) -> Rule | None:
        """Return the rule with this label, if a BUILD file of the tree spells its name."""
        return self.rules(label.package, label.repository).get(label.name)

    def generated_wrappers(self, package: str) -> list[Rule]:
        """Return a package's rules that generate the Python of op libraries."""
        rules = self.rules(package)
        if not isinstance(rules, PackageRules):  # there is no such package
            return []
        return rules.generated_wrappers()

    def possible_generators(self, path: str) -> list[Rule]:
        """Return the wrapper rules that may write a module: its namesake, and those with `out`."""
        label = self.label_of(path)
        rules = self.rules(label.package)
        if not isinstance(rules, PackageRules):  # there is no such package
            return []
        names = [naming.wrapper_rule(naming.group_of_generated_module(naming.stem(path)))]
        names += [call.name for call in rules.build.calls_with("out") if call.name]
        candidates = [rules[name] for name in dict.fromkeys(names) if name in rules]
        return [rule for rule in candidates if rule.is_generated_wrapper]

    def owners(self, path: str, *attributes: str) -> list[Rule]:
        """Return the rules of a file's package that hold it, in these attributes or in any."""
        label = self.label_of(path)
        rules = self.rules(label.package, label.repository)
        if not isinstance(rules, PackageRules):  # there is no such package
            return []
        return rules.holders(label.name, *attributes)

    def compiler_of(self, path: str) -> Rule | None:
        """Return the rule that best counts as building a file, if any builds it."""
        compilers = [rule for rule in self.owners(path) if rule.compiles]
        if len(compilers) > 1:
            compilers.sort(key=preference(path))
        return next(iter(compilers), None)

    def test_of(self, path: str) -> Rule | None:
        """Return the first test that holds a file, if there is one."""
        for rule in self.owners(path):
            if rule.is_test:
                return rule
        return None

    def reached(self, start: Label, under: str) -> set[Label]:
        """Return a rule and all that it depends on, through packages that start with `under`."""
        rules_by_package: dict[tuple[str, str], Mapping[str, Rule]] = {}
        reached = {start}
        queue = [start]
        for label in queue:  # which grows
            package = (label.package, label.repository)
            if package not in rules_by_package:
                rules_by_package[package] = self.rules(*package)
            rule = rules_by_package[package].get(label.name)
            if rule is None:
                continue
            for dep in rule.deps:
                if dep not in reached:
                    reached.add(dep)
                    if dep.package.startswith(under):
                        queue.append(dep)
        return reached

    def visibility(self, rule: Rule) -> list[Label]:
        """Return a rule's visibility: its own, its macro's, or its package's default."""
        return visibility.of_rule(rule)

    def is_visible(self, rule: Rule, package: str) -> bool:
        """Whether a package of the main repository may depend on a rule."""
        return visibility.is_visible(rule, package, find_rule=self.rule)


@functools.lru_cache(maxsize=4096)  # each file of an op is asked about many times
def _folders_above(path: str) -> tuple[str, ...]:
    return tuple(parents(path))


@functools.lru_cache(maxsize=1024)  # nearly every question starts with this
def _build_paths_in(folder: str) -> tuple[str, ...]:
    return tuple(posixpath.join(folder, name) for name in BUILD_NAMES)


@functools.lru_cache(maxsize=64)  # so that one version of a file gives the same Rule objects
def _package_rules(build: BuildFile, path: str, repository: str, package: str) -> PackageRules:
    return PackageRules(build, build_path=path, repository=repository, package=package)


class ChangedRule(NamedTuple):
    """A rule that was added or edited."""

    rule: Rule
    old: Rule | None  # None where it was added


def changed_rules(before: Packages, after: Packages, path: str) -> Iterator[ChangedRule]:
    """Yield each rule that a file adds or edits. There are none unless it is a BUILD file."""
    if posixpath.basename(path) not in BUILD_NAMES:
        return
    file = after.tree.read(path)
    if file is None or file == before.tree.read(path):
        return

    label = after.label_of(path)
    old_rules = before.rules(label.package, label.repository)
    for name, rule in after.rules(label.package, label.repository).items():
        old = old_rules.get(name)
        if old is None or _differ(old, rule):
            yield ChangedRule(rule, old)


def _differ(old: Rule, new: Rule) -> bool:
    """Whether two versions of a rule differ in more than their spacing."""
    old_call, new_call = old.call, new.call
    if old_call.source.text_of(old_call.node) == new_call.source.text_of(new_call.node):
        return False
    return old.kind != new.kind or _attribute_words(old) != _attribute_words(new)


def _attribute_words(rule: Rule) -> list[list[bytes]]:
    words = []
    for attribute, value in rule.call.attributes.items():
        # One more name in that list declares another library, and leaves this one as it was.
        if attribute != naming.OP_LIB_NAMES:
            words.append(rule.call.source.text_of(value).split())
    return words
