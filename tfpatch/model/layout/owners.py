"""The label to depend on for an `#include` or an `import`, in this tree."""

import functools
import posixpath
import re
from collections.abc import Iterable

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming, places, protos
from tfpatch.model.layout.packages import Packages
from tfpatch.model.layout.rules import Rule, preference
from tfpatch.model.tree.view import contents, parents

_HEADER_ATTRIBUTES = ("hdrs", "textual_hdrs")
# The packages whose BUILD files teach the labels of outside libraries.
_TEACHING_PACKAGES = (
    places.CORE,
    places.KERNELS,
    places.XLA_KERNELS,
    places.PYTHON,
    places.PYTHON_OPS,
)
_OUTSIDE_LABEL = r'"((?:@|//third_party/)[^"]+)"'

# Patterns for the labels that outside libraries have had.
_EIGEN_LABELS = r"@eigen_archive//:eigen3|//third_party/eigen3:eigen3"
_PYTHON_PACKAGE_LABELS = {
    "numpy": r"//third_party/py/numpy(:numpy)?",
    "six": r"@six_archive//:six",
    "absl": r"@absl_py//absl(/[a-z]+)?(:[a-z]+)?",
}
_GTEST = Label.parse("@com_google_googletest//:gtest")
# Any other header of Abseil is offered by the target of its own name, or of its folder's.
_ABSL_CORE_HEADERS = ("attributes", "macros", "optimization", "thread_annotations")


def is_eigen(label: Label) -> bool:
    """Whether a label is one of those that Eigen has had."""
    return bool(re.fullmatch(_EIGEN_LABELS, str(label)))


class Owners:
    """Finds the libraries that offer headers and Python modules."""

    def __init__(self, packages: Packages) -> None:
        self.packages = packages
        self._matching_labels: dict[str, list[Label]] = {}

    # Outside libraries

    @functools.cached_property
    def known_labels(self) -> list[Label]:
        """The labels of outside libraries. They are not in the tree, so its own use tells them."""
        written = set()
        for package in _TEACHING_PACKAGES:
            source = plain_text.decode(contents(self.packages.tree, f"{package}/BUILD"))
            written.update(_outside_labels_in(source))
        return [Label.parse(label) for label in sorted(written)]

    def _known(self, pattern: str) -> list[Label]:
        """Return the known labels that match a pattern."""
        if pattern not in self._matching_labels:
            labels = [label for label in self.known_labels if re.fullmatch(pattern, str(label))]
            self._matching_labels[pattern] = labels
        return self._matching_labels[pattern]

    def of_outside_header(self, include: str) -> Label | None:
        """Return the label for a header of Eigen, googletest or Abseil, or None for any other."""
        if "/Eigen/" in f"/{include}":
            # Where a tree uses both labels, the archive's sorts last and is the newer.
            return next(reversed(self._known(_EIGEN_LABELS)), None)
        if include.startswith(("gtest/", "gmock/")):
            return _GTEST
        if include.startswith("absl/"):
            return self._of_absl_header(include)
        return None

    def _of_absl_header(self, include: str) -> Label | None:
        folder = posixpath.dirname(include)
        name = naming.stem(include)
        if name in _ABSL_CORE_HEADERS:
            name = "core_headers"
        for target in (name, posixpath.basename(folder)):
            label = Label("com_google_absl", folder, target)
            if label in self.known_labels:
                return label
        return None

    def of_outside_module(self, name: str) -> Label | None:
        """Return the label for `tensorflow` itself, NumPy, six or Abseil, or None for any other."""
        if name == places.TOP or re.match(r"tensorflow\.compat\.v[12]\b", name):
            return places.TENSORFLOW_PY
        top, *submodules = name.split(".")
        if top not in _PYTHON_PACKAGE_LABELS:
            return None
        for label in self._known(_PYTHON_PACKAGE_LABELS[top]):
            # Abseil has a target for each of its modules.
            if top != "absl" or label.name in submodules:
                return label
        return None

    # Headers of the tree

    def header_path(self, include: str, source: str) -> str | None:
        """Return the file of the tree that a source's include means, if the tree has it.

        For a header that is generated from a proto, that is the proto.
        """
        include = naming.source_of_header(include)
        for folder in (posixpath.dirname(source), "", *self.packages.vendored.values()):
            path = posixpath.normpath(posixpath.join(folder, include))
            is_outside = path.startswith(("../", "/", places.EIGEN))
            if not is_outside and self.packages.tree.read(path):
                return path
        return None

    def of_header(self, path: str) -> list[Rule]:
        """Return the libraries that offer a header of the tree, the best first."""
        if path.endswith(protos.ENDING):
            return []
        header = self.packages.label_of(path)
        if path.startswith(f"{places.CORE}/") and not path.startswith(places.KERNELS):
            umbrella = self._umbrella_for(header)
            if umbrella:
                return [umbrella]

        libraries = _compiling(self.packages.owners(path, *_HEADER_ATTRIBUTES))
        if not libraries and not header.repository:
            libraries = self._offering_from_above(header)
        return sorted(libraries, key=preference(path))

    def _umbrella_for(self, header: Label) -> Rule | None:
        """Return the first of core's umbrella libraries that offers a header."""
        core_rules = self.packages.rules(places.CORE)
        for name in places.UMBRELLAS:
            if name in core_rules and self._offers(core_rules[name], header):
                return core_rules[name]
        return None

    def _offering_from_above(self, header: Label) -> list[Rule]:
        """Return the libraries that offer a header in the nearest package above its own."""
        for package in parents(header.package):
            libraries = _compiling(self.packages.rules(package).values())
            offering = [rule for rule in libraries if self._offers(rule, header)]
            if offering:
                return offering
        return []

    def _offers(
        self, rule: Rule, header: Label, attributes: tuple[str, ...] = _HEADER_ATTRIBUTES
    ) -> bool:
        """Whether a rule lists a header: by name, by a glob or through a filegroup."""
        is_own_package = (header.repository, header.package) == rule.label[:2]
        if is_own_package and rule.holds(header.name, *attributes):
            return True
        listed = rule.labels(*attributes)
        if header in listed:
            return True
        # A name without a dot is not a file's.
        return any(self._is_group_with(label, header) for label in listed if "." not in label.name)

    def _is_group_with(self, label: Label, header: Label) -> bool:
        """Whether a label is that of a filegroup which lists a header."""
        is_above_the_header = f"{header.package}/".startswith(f"{label.package}/")
        if not is_above_the_header:
            return False
        group = self.packages.rule(label)
        if group is None or "filegroup" not in group.kind:
            return False
        return self._offers(group, header, attributes=("srcs",))

    def of_proto(self, path: str) -> Label | None:
        """Return the library with a proto's C++, if a rule builds the proto."""
        if path.startswith(places.CORE_PROTO_FOLDERS):
            return places.CORE_PROTOS
        return self._target_of_proto(path, suffix="_cc")

    def of_proto_for_python(self, path: str) -> Label | None:
        """Return the library with a proto's module, if a rule builds the proto."""
        if path.startswith(places.CORE_PROTO_FOLDERS):
            return places.CORE_PYTHON_PROTOS
        return self._target_of_proto(path, suffix="_py")

    def _target_of_proto(self, path: str, *, suffix: str) -> Label | None:
        """Return one of the targets that TensorFlow's macro declares for a proto's rule."""
        rule = self.proto_library(path)
        if not rule:
            return None
        return rule.label._replace(name=rule.label.name + suffix)

    def proto_library(self, path: str) -> Rule | None:
        """Return the rule that lists a proto."""
        for rule in self.packages.owners(path):
            if "proto_library" in rule.kind:
                return rule
        return None

    # Python modules of the tree

    def of_module(self, name: str) -> list[Rule]:
        """Return the libraries that offer a module, or a member of one, the best first."""
        path = self.module_path(name)
        if path:
            libraries = _compiling(self.packages.owners(path, "srcs"))
            return sorted(libraries, key=preference(path))
        return self._generators(name) + self._generators(_parent_of(name))

    def module_path(self, name: str) -> str | None:
        """Return the tree's file for a module, or for the module that has this member."""
        for module in (name, _parent_of(name)):
            path = naming.module_file(module)
            is_relative_import = path.startswith("/")
            if not is_relative_import and self.packages.tree.read(path):
                return path
        return None

    def _generators(self, module: str) -> list[Rule]:
        """Return the rules that generate a module from an op library."""
        path = naming.module_file(module).lstrip("/")
        if not naming.is_generated_module(naming.stem(path)):
            return []
        wrappers = self.packages.possible_generators(path)
        return [rule for rule in wrappers if places.generated_module(rule) == module]


def _outside_labels_in(source: str) -> list[str]:
    """Return the first outside label on each line of a BUILD file, but for those in comments."""
    labels = []
    previous_line_start = -1
    for match in re.finditer(_OUTSIDE_LABEL, source):
        line_start = source.rfind("\n", 0, match.start()) + 1
        is_in_comment = "#" in source[line_start : match.start()]
        if line_start != previous_line_start and not is_in_comment:
            labels.append(match[1])
        previous_line_start = line_start
    return labels


def _compiling(rules: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in rules if rule.compiles]


def _parent_of(dotted_name: str) -> str:
    return dotted_name.rpartition(".")[0]
