"""The targets that build or run a file, also where a filegroup stands between the two."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout.packages import FILE_ATTRIBUTES, Packages, Rule, preference, stem
from tfpatch.model.tree.view import parents

CPP_ENDINGS = (".cc", ".cpp", ".c", ".h")
# Files that are code, so that merely listing one in a filegroup shows nothing about it.
CODE_ENDINGS = (*CPP_ENDINGS, ".inc", ".py", ".pyx", ".i", ".proto", ".td", ".fbs", ".mlir")

# These macros ignore their name, and make a test of each source.
_CC_TEST_OF_EACH_SOURCE = ("cc_tests", "cc_test_mkl")
_PY_TEST_OF_EACH_SOURCE = ("py_tests",)


@dataclass(frozen=True)
class Holder:
    rule: Rule
    source: Label | None = None  # the file, or the filegroup with it, as the rule lists that

    @property
    def labels(self) -> list[Label]:
        """Name the targets that the rule makes of the source, or of all its sources."""
        rule = self.rule
        if rule.kind.endswith(_CC_TEST_OF_EACH_SOURCE):
            names = [
                src.replace("/", "_").replace(":", "_").split(".")[0] for src in self._sources()
            ]
        elif rule.kind.endswith(_PY_TEST_OF_EACH_SOURCE):
            prefix = rule.call.string("prefix")
            names = [f"{prefix}_{stem(src)}" if prefix else stem(src) for src in self._sources()]
        elif rule.kind.startswith("tf_proto_library") and not rule.kind.endswith("_py"):
            names = [f"{rule.label.name}_cc"]
        elif rule.kind == "tf_cuda_only_cc_test":
            names = [f"{rule.label.name}_gpu"]
        else:
            names = [rule.label.name] if rule.declares_its_name else []
        return [rule.label._replace(name=name) for name in names]

    def _sources(self) -> list[str]:
        written = self.rule.build.strings(self.rule.call, "srcs")
        return [src for src in written if self.source in (None, self.rule.label.sibling(src))]


def find(packages: Packages, path: str) -> list[Holder]:
    """Find a file's tests, and its best library.

    Mobile builds hold it too, but need toolchains of their own.
    """
    file = packages.label_of(path)
    holders = [Holder(rule, file) for rule in packages.owners(path)]
    if path.endswith(CODE_ENDINGS):
        if not any(holder.rule.compiles for holder in holders):
            holders = list(_through_filegroups(packages, path, holders))
        holders = [holder for holder in holders if holder.rule.compiles]

    tests = [holder for holder in holders if holder.rule.is_test]
    libraries = [holder for holder in holders if not holder.rule.is_test]
    rank = preference(path)
    libraries.sort(key=lambda holder: (not holder.rule.compiles, rank(holder.rule)))
    return tests + libraries[:1]


def _through_filegroups(packages: Packages, path: str, groups: list[Holder]) -> Iterator[Holder]:
    """Yield the rules that list the file or a filegroup with it, from its package or one above.

    That is how `//tensorflow/core` builds most of the folders below it.
    """
    file = packages.label_of(path)
    listers: dict[Label, list[Rule]] = {}
    for package in parents(posixpath.join(file.package, "BUILD")):
        for rule in packages.rules(package, file.repository).values():
            for source in rule.labels(*FILE_ATTRIBUTES):
                listers.setdefault(source, []).append(rule)

    sources = [file, *(group.rule.label for group in groups)]
    for source in sources:  # it grows, as filegroups nest
        for rule in listers.get(source, ()):
            if rule.compiles:
                yield Holder(rule, source)
            elif rule.label not in sources:
                sources.append(rule.label)
