"""Finding the rules that build or run a file, also where a filegroup stands between the two."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tfpatch.effects.bazel import macros
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout.packages import FILE_ATTRIBUTES, Packages, Rule, preference
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import parents


@dataclass(frozen=True)
class Holder:
    """A rule, and optionally the one of its sources that is of interest.

    The source matters because some macros make a target of each.
    """

    rule: Rule
    source: Label | None = None  # the file, or the filegroup with it, as the rule lists that

    @property
    def labels(self) -> list[Label]:
        """The targets that the rule makes of the source, or of all its sources."""
        return macros.targets_of(self.rule, self.source)


def find(packages: Packages, path: str) -> list[Holder]:
    """Find all the tests that hold a file, and the best one of its libraries.

    The other libraries are mostly for mobile builds, which need toolchains of their own.
    """
    file_label = packages.label_of(path)
    holders = [Holder(rule, file_label) for rule in packages.owners(path)]
    if roles.is_code(path):
        # To list code in a filegroup shows nothing about it, so only a rule that compiles will do.
        compilers = [holder for holder in holders if holder.rule.compiles]
        holders = compilers or list(_through_filegroups(packages, file_label, groups=holders))

    tests = []
    libraries = []
    for holder in holders:
        if holder.rule.is_test:
            tests.append(holder)
        else:
            libraries.append(holder)
    if not libraries:
        return tests

    rank = preference(path)
    best_library = min(libraries, key=lambda holder: (not holder.rule.compiles, rank(holder.rule)))
    return [*tests, best_library]


def _through_filegroups(
    packages: Packages, file_label: Label, *, groups: list[Holder]
) -> Iterator[Holder]:
    """Yield the rules that compile a file or a filegroup with it, from its package or one above.

    That is how `//tensorflow/core` builds most of the folders below it.
    """
    rules_by_source: defaultdict[Label, list[Rule]] = defaultdict(list)
    for package in parents(posixpath.join(file_label.package, "BUILD")):
        for rule in packages.rules(package, file_label.repository).values():
            for source in rule.labels(*FILE_ATTRIBUTES):
                rules_by_source[source].append(rule)

    sources = [file_label, *(group.rule.label for group in groups)]
    for source in sources:  # the list grows, as filegroups nest
        for rule in rules_by_source[source]:
            if rule.compiles:
                yield Holder(rule, source)
            elif rule.label not in sources:
                sources.append(rule.label)
