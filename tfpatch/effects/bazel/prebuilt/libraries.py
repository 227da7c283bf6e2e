"""The C++ rules that build a run's sources, cut down to what is built against the wheel."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.prebuilt.graph import Graph, Node
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import places
from tfpatch.model.layout.owners import Owners
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import contents
from tfpatch.plan.run.description import RunDescription
from tfpatch.plan.run.reasons import Cause

# The kinds of rule that generate nothing.
_PLAIN_KINDS = ("cc_library", "alias", "filegroup")
_REGISTRATION = re.compile(rb"\bREGISTER_(OP|KERNEL|XLA_OP)")


@dataclass(frozen=True, kw_only=True)
class Library:
    """A C++ rule: a new one whole, or an older one with only the run's files."""

    node: Node
    files: tuple[str, ...]
    # Something that it needs and only a full build makes, such as a genrule's output.
    generated_input: Label | None = None

    @property
    def is_xla(self) -> bool:
        return self.node.label.package.startswith(places.TF2XLA)

    def registers_something(self, changes: AppliedChanges) -> bool:
        """Whether it has an op or a kernel, and so does nothing unless TensorFlow links it."""
        return any(_REGISTRATION.search(contents(changes.tree, path)) for path in self.files)


def find(
    description: RunDescription, changes: AppliedChanges, graph: Graph, new_rules: Collection[Label]
) -> dict[Label, Library]:
    """Find the C++ libraries that the sets add, and the older ones that hold the run's files.

    `new_rules` are the nodes that came of the sets' new declarations.
    """
    files_by_rule: defaultdict[Label, list[str]] = defaultdict(list)
    for path in sorted(_files_to_build(description)):
        rule = changes.packages.compiler_of(path)
        if rule:
            files_by_rule[rule.label].append(path)

    protos = of_protos(description, changes)
    libraries = {}
    for label, files in files_by_rule.items():
        node = graph.nodes.get(label)
        if node and node.kind == "cc_library":
            libraries[label] = Library(node=node, files=tuple(files))

    for rule, old_rule in changes.changed_rules:
        node = graph.nodes.get(rule.label)
        if node and node.kind == "cc_library" and not old_rule:
            libraries[rule.label] = Library(
                node=node,
                files=_listed_files(node, changes),
                generated_input=_generated_input(
                    node, changes, graph, set(new_rules) - protos.keys()
                ),
            )
    return libraries


def of_protos(description: RunDescription, changes: AppliedChanges) -> dict[Label, list[str]]:
    """Find the C++ libraries of the protos that the run has compiled, each with its protos."""
    protos: dict[Label, list[str]] = {}
    for path, proto in description.generated.items():
        # Core's library is named for any proto in its folders, even one that no rule lists.
        if not roles.is_cpp_source(path) or not changes.packages.owners(proto):
            continue
        label = Owners(changes.packages).of_proto(proto)
        if label:
            protos.setdefault(label, []).append(proto)
    return protos


def path_of(label: Label, changes: AppliedChanges) -> str | None:
    """Return the file of the tree that a label names. A rule or a generated file has none."""
    folder = changes.packages.folder(label.repository, label.package)
    if folder is None:
        return None
    path = posixpath.join(folder, label.name)
    if not changes.tree.read(path):
        return None
    return path


def _files_to_build(description: RunDescription) -> list[str]:
    """List the run's C++ for the CPU."""
    paths = [*description.sources, *description.c_sources, *description.changed_sources]
    for path in description.files.keys() - description.generated.keys():
        if roles.is_header(path) and not roles.is_gpu_code(path):
            paths.append(path)
    # These are not built, but their libraries tell which tests cannot run for want of them.
    for omission in description.not_covered:
        if omission.path and omission.reason.cause is Cause.NO_XLA_HEADERS:
            paths.append(omission.path)
    return paths


def _listed_labels(node: Node) -> list[Label]:
    return node.labels("srcs", "hdrs", "textual_hdrs")


def _listed_files(node: Node, changes: AppliedChanges) -> tuple[str, ...]:
    """List the files of the tree that a rule builds for the CPU."""
    paths = []
    for label in _listed_labels(node):
        path = path_of(label, changes)
        # Two branches of a `select` may list the same file.
        if path and not roles.is_gpu_code(path) and path not in paths:
            paths.append(path)
    return tuple(paths)


def _generated_input(
    node: Node, changes: AppliedChanges, graph: Graph, new_rules: Collection[Label]
) -> Label | None:
    """Find a generated source or dep of a new library. The wheel cannot stand in for a new one."""
    for label in _listed_labels(node):
        if not path_of(label, changes):
            return label

    for label in node.deps:
        if label not in new_rules:
            continue
        dep = graph.nodes[label]
        if dep.declared_as == node.declared_as:
            continue  # a helper from the same macro, such as a kernel's part for the GPU
        # The macros for protos expand to plain libraries of generated files.
        if dep.kind not in _PLAIN_KINDS or "proto" in dep.declared_as.name:
            return label
    return None
