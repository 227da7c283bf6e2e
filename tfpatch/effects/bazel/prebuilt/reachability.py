"""Which of a run's code each test would find in a full build. This is all that Bazel adds.

The wheel answers for every old rule, so a test could be given all the new code and pass, although a
full build would never link that code. So a test gets only what the real graph gives it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.prebuilt import libraries
from tfpatch.effects.bazel.prebuilt.graph import Graph, Node
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.owners import Owners
from tfpatch.model.layout.packages import Rule
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import contents
from tfpatch.plan.run import on_tree
from tfpatch.plan.run.dependence import ReachedCode
from tfpatch.plan.run.description import RunDescription


@dataclass(frozen=True, kw_only=True)
class Reach:
    """What one test gets. wheel/inside/graft.py says what it does with the last three."""

    libraries: tuple[Label, ...]
    data: tuple[str, ...]  # the files that the modules' rules list
    generated: Mapping[str, str]  # each file that defines a new op, with its generated module
    modules: Mapping[str, str]  # each new or changed Python file, with its module's name
    public: tuple[str, ...]  # the modules that the API generator would find by itself


def labels_to_load(changes: AppliedChanges) -> set[Label]:
    """Name a target in each package whose rules must be known."""
    labels = {rule.label for rule, _ in changes.changed_rules}
    for path in (*changes.sources, *changes.named_tests):
        if roles.is_cpp(path) or roles.is_python(path):
            labels.add(changes.packages.label_of(path))
    return labels


class Reachability:
    """The rules that hold a run's code, and the paths that lead to them in the real graph."""

    def __init__(self, description: RunDescription, changes: AppliedChanges, graph: Graph) -> None:
        self._changes = changes
        self._graph = graph
        self._new_rules = _new_rules(changes, graph)
        self.libraries = libraries.find(description, changes, graph, self._new_rules)
        self.protos = libraries.of_protos(description, changes)
        self._module_rules = _rules_of_modules(description, changes)
        self._wrapper_rules = _rules_that_wrap(description, changes)
        # The run's description, less the additions to old files that no rule builds.
        self.description = description.with_only_built({*self.library_files, *self._module_rules})

    @property
    def library_files(self) -> set[str]:
        """The files that any of the libraries holds."""
        paths: set[str] = set()
        for library in self.libraries.values():
            paths.update(library.files)
        return paths

    def own_deps(self, label: Label) -> list[Label]:
        """List a library's direct deps that are built too. The wheel answers for the others."""
        deps = dict.fromkeys(self.libraries[label].node.deps)
        return [dep for dep in deps if dep in self.libraries]

    def proto_deps(self, label: Label) -> list[Label]:
        """List those of a library's direct deps that hold the C++ of new protos."""
        deps = dict.fromkeys(self.libraries[label].node.deps)
        return [dep for dep in deps if dep in self.protos]

    def with_own_deps(self, label: Label) -> list[Label]:
        """List a library, and then those of the others that it needs at any depth."""
        labels = [label]
        for current in labels:  # which grows
            for dep in self.own_deps(current):
                if dep not in labels:
                    labels.append(dep)
        return labels

    def linked_anywhere(self) -> set[Label]:
        """Return the old rules of the loaded packages, and the new ones that those link."""
        return self._linked_from(self._graph.nodes)

    def of_test(self, test: Node) -> Reach:
        """Ask what a test gets."""
        reached = self._graph.reached(test.label, self._rules_of_interest())
        # A wrapper's generator depends on the op library too, so being reached is not yet being
        # linked.
        linked = self._linked_from(reached)

        generated = {}
        for path, rule in self._wrapper_rules.items():
            if rule.label in reached:
                generated[path] = places.generated_module(rule)

        # Older generators see only the modules that something imports, and so does the test.
        finds_by_parsing = places.has_static_api_generator(self._changes.tree)
        modules = {}
        public = []
        for path, label in self._module_rules.items():
            if label not in reached:
                continue
            modules[path] = naming.module_name(path)
            has_exports = b"tf_export" in contents(self._changes.tree, path)
            if finds_by_parsing and has_exports and label in linked:
                public.append(modules[path])

        return Reach(
            libraries=tuple(sorted(linked.intersection(self.libraries))),
            data=self._data_of({self._module_rules[path] for path in modules}),
            generated=generated,
            modules=modules,
            public=tuple(public),
        )

    def _data_of(self, rules: Iterable[Label]) -> tuple[str, ...]:
        paths = set()
        for rule in self._graph.nodes.keys() & rules:
            for label in self._graph.nodes[rule].labels("data"):
                paths.add(libraries.path_of(label, self._changes))
        return tuple(sorted(filter(None, paths)))

    def code_of(self, reach: Reach) -> ReachedCode:
        """Gather the sets' code that a test with this reach may run."""
        cpp = {}
        for label in reach.libraries:
            for path in self.libraries[label].files:
                cpp[path] = contents(self._changes.tree, path)

        changed_modules = self.description.changed_modules
        python = {}
        for path in reach.modules:
            python[path] = changed_modules.get(path, contents(self._changes.tree, path))
        return ReachedCode(cpp=cpp, python=python, set_names=[on_tree.ALL_SETS])

    def _rules_of_interest(self) -> set[Label]:
        """Name the rules with the run's code, and the old ones that lead to a new one."""
        labels = {*self.libraries, *self._module_rules.values()}
        labels.update(rule.label for rule in self._wrapper_rules.values())
        for label, node in self._graph.nodes.items():
            if label not in self._new_rules and not self._new_rules.isdisjoint(node.deps):
                labels.add(label)
        return labels

    def _linked_from(self, reached: Iterable[Label]) -> set[Label]:
        """Return the old rules among these, and the new ones that those list as libraries do."""
        linked = set(reached) - self._new_rules
        queue = list(linked)
        for label in queue:  # which grows
            node = self._graph.nodes.get(label)
            if node and node.kind.endswith(("library", "alias")):
                newly_linked = self._new_rules.intersection(node.deps) - linked
                linked |= newly_linked
                queue += newly_linked
        return linked


def _new_rules(changes: AppliedChanges, graph: Graph) -> set[Label]:
    """Name the nodes that came of the sets' new declarations. A macro makes several of each."""
    declarations = set()
    for rule, old_rule in changes.changed_rules:
        if not old_rule:
            declarations.add(rule.label)

    labels = set()
    for label, node in graph.nodes.items():
        if label in declarations or node.declared_as in declarations:
            labels.add(label)
    return labels


def _rules_of_modules(description: RunDescription, changes: AppliedChanges) -> dict[str, Label]:
    """Find the library of each new or changed Python file that has one.

    A file's name does not decide here: a library may hold a test, for other tests to import.
    """
    rules = {}
    for path in sorted([*description.files, *description.changed_modules]):
        if not roles.is_python(path) or not changes.tree.read(path):
            continue
        rule = changes.packages.compiler_of(path)
        if rule and not rule.is_test:
            rules[path] = rule.label
    for path in filter(roles.is_python, description.generated):
        proto = description.generated[path]
        label = Owners(changes.packages).of_proto_for_python(proto)
        if label and changes.packages.owners(proto):
            rules[path] = label
    return rules


def _rules_that_wrap(description: RunDescription, changes: AppliedChanges) -> dict[str, Rule]:
    """Find the rule that generates the Python of each file that defines a new op."""
    packages = changes.packages
    # Such a rule lies where TensorFlow keeps its own, or else in a package that the sets edit.
    searched_packages = {rule.label.package for rule, _ in changes.changed_rules}
    for path in (places.USER_OPS_PY, places.STANDARD_OPS_PY):
        searched_packages.add(packages.label_of(path).package)

    generators = []
    for package in sorted(searched_packages):
        for rule in packages.rules(package).values():
            if rule.is_generated_wrapper:
                generators.append(rule)

    rules = {}
    for path in description.new_ops.values():
        op_library = packages.compiler_of(path)
        for generator in generators:
            if op_library and places.wraps(generator, op_library.label):
                rules[path] = generator
    return rules
