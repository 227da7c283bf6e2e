"""The label to depend on for an `#include` or an `import`, in this tree."""

import functools
import posixpath
import re
from collections.abc import Iterator

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark.build_file import Glob
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import places
from tfpatch.model.layout.packages import Packages, Rule, glob_matches, preference, stem
from tfpatch.model.tree.view import contents, parents

_HEADERS = ("hdrs", "textual_hdrs")
# Their parts have rules too, but code outside core that uses those links the framework in twice.
_UMBRELLAS = (
    "framework",
    "lib",
    "test",
    "core_cpu",
    "testlib",
    "framework_internal",
    "lib_internal",
)
_ABSL_EXCEPTIONS = {
    **dict.fromkeys(["attributes", "macros", "optimization", "thread_annotations"], "core_headers"),
    "hash": "hash",
}
_PYTHON_PACKAGES = {
    "numpy": r"//third_party/py/numpy(:numpy)?",
    "six": r"@six_archive//:six",
    "absl": r"@absl_py//absl(/[a-z]+)?(:[a-z]+)?",
}
_KNOWN_FROM = (
    "tensorflow/core",
    places.KERNELS,
    places.XLA_KERNELS,
    places.PYTHON,
    places.PYTHON_OPS,
)


class Owners:
    def __init__(self, packages: Packages) -> None:
        self.packages = packages

    @functools.cached_property
    def known_labels(self) -> list[Label]:
        """Outside code is not in the tree, so its labels are learnt from the tree's own use of them."""
        source = "".join(
            plain_text.decode(contents(self.packages.tree, f"{folder}/BUILD"))
            for folder in _KNOWN_FROM
        )
        written = re.findall(r'^[^#\n]*?"((?:@|//third_party/)[^"]+)"', source, re.MULTILINE)
        return [Label.parse(label) for label in sorted(set(written))]

    def _known(self, pattern: str) -> list[Label]:
        return [label for label in self.known_labels if re.fullmatch(pattern, str(label))]

    def header_path(self, include: str, source: str) -> str | None:
        """The file in the tree that an include means. For a generated header, that is its proto."""
        include = re.sub(r"\.pb\.h$", ".proto", include)
        for folder in (posixpath.dirname(source), "", *self.packages.vendored.values()):
            path = posixpath.normpath(posixpath.join(folder, include))
            if not path.startswith(("../", "/", "third_party/eigen3")) and self.packages.tree.read(
                path
            ):
                return path
        return None

    def of_outside_header(self, include: str) -> Label | None:
        if re.search(r"(^|/)Eigen/", include):
            return next(
                iter(self._known(r"@eigen_archive//:eigen3|//third_party/eigen3:eigen3")[-1:]), None
            )
        if include.startswith(("gtest/", "gmock/")):
            return Label.parse("@com_google_googletest//:gtest")
        if include.startswith("absl/"):
            folder, name = posixpath.dirname(include), stem(include)
            for target in (_ABSL_EXCEPTIONS.get(name, name), posixpath.basename(folder)):
                label = Label("com_google_absl", folder, target)
                if label in self.known_labels:
                    return label
        return None

    def of_header(self, path: str) -> list[Rule]:
        """The libraries that offer a header of the tree, best first."""
        if path.endswith(".proto"):
            return []
        label = self.packages.label_of(path)
        core = self.packages.rules("tensorflow/core")
        if path.startswith("tensorflow/core/") and not path.startswith(places.KERNELS):
            for name in _UMBRELLAS:
                if name in core and self._offers(core[name], label, _HEADERS):
                    return [core[name]]
        found = [rule for rule in self.packages.owners(path, *_HEADERS) if rule.compiles]
        for folder in [] if found or label.repository else parents(label.package):
            libraries = (rule for rule in self.packages.rules(folder).values() if rule.compiles)
            if found := [rule for rule in libraries if self._offers(rule, label, _HEADERS)]:
                break
        return sorted(found, key=preference(path))

    def of_proto(self, path: str) -> Label | None:
        label = self.packages.label_of(path)
        if re.match(r"tensorflow/core/(framework|protobuf|example|util|lib)/", path):
            return Label.parse("//tensorflow/core:protos_all_cc")
        rules = (rule for rule in self.packages.owners(path) if "proto_library" in rule.kind)
        return next((label._replace(name=f"{rule.label.name}_cc") for rule in rules), None)

    def _offers(self, rule: Rule, header: Label, attributes: tuple[str, ...]) -> bool:
        for item in rule.file_items(*attributes):
            if isinstance(item, Glob):
                if header[:2] == rule.label[:2] and glob_matches(item, header.name):
                    return True
            elif (label := rule.label.sibling(item)) == header:
                return True
            elif "." not in label.name and f"{header.package}/".startswith(f"{label.package}/"):
                group = self.packages.rule(label)
                if group and "filegroup" in group.kind and self._offers(group, header, ("srcs",)):
                    return True
        return False

    def of_outside_module(self, name: str) -> Label | None:
        top, *rest = name.split(".")
        if name == "tensorflow" or re.match(r"tensorflow\.compat\.v[12]\b", name):
            return places.TENSORFLOW_PY
        known = self._known(_PYTHON_PACKAGES[top]) if top in _PYTHON_PACKAGES else []
        return next((label for label in known if top != "absl" or label.name in rest), None)

    def of_module(self, name: str) -> list[Rule]:
        """The libraries that offer a dotted name, which may end in a member of a module. Best first."""
        if path := self.module_path(name):
            libraries = (rule for rule in self.packages.owners(path, "srcs") if rule.compiles)
            return sorted(libraries, key=preference(path))
        return [
            rule for module in (name, name.rpartition(".")[0]) for rule in self._generators(module)
        ]

    def module_path(self, name: str) -> str | None:
        paths = (module.replace(".", "/") + ".py" for module in (name, name.rpartition(".")[0]))
        return next(
            (path for path in paths if not path.startswith("/") and self.packages.tree.read(path)),
            None,
        )

    def _generators(self, module: str) -> Iterator[Rule]:
        path = module.replace(".", "/").lstrip("/") + ".py"
        if stem(path).startswith("gen_"):
            rules = self.packages.rules(self.packages.label_of(path).package).values()
            yield from (
                rule
                for rule in rules
                if rule.is_generated_wrapper and places.generated_module(rule) == module
            )
