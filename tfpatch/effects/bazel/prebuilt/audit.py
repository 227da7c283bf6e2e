"""Mistakes in the sets' rules that the wheel would hide, since it answers for every outside dep.

This asks Bazel, and shares no rule with the wiring or with `check`. So it is a witness for them: a
mistake that they have in common still shows here.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.prebuilt.graph import Graph
from tfpatch.effects.bazel.tool import label_set
from tfpatch.ground.system.errors import did_you_mean
from tfpatch.ground.text import python_edits
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import cpp, places
from tfpatch.model.layout.owners import Owners
from tfpatch.model.layout.packages import DEP_ATTRIBUTES, Rule
from tfpatch.model.tree.view import contents

_ERRORS_SHOWN = 3
_LOG_LINES_SHOWN = 12


def problems(changes: AppliedChanges, graph: Graph) -> list[str]:
    """List the mistakes of the first kind that has any. Each check relies on those before it."""
    for check in (_unloaded_file, _files_in_no_rule, _bad_deps, _missing_deps):
        mistakes = list(check(changes, graph))
        if mistakes:
            return mistakes
    return []


def unfetched_deps(changes: AppliedChanges) -> Iterator[tuple[Rule, Label]]:
    """Yield each new dep that nothing could check, with its rule.

    It lies in an outside repository, and the stock tree does not use it either.
    """
    for rule, old_rule in changes.changed_rules:
        for dep in _added_deps(rule, old_rule):
            if _is_in_tree(changes, dep):
                continue
            if dep not in Owners(changes.base_packages).known_labels:
                yield rule, dep


def _unloaded_file(changes: AppliedChanges, graph: Graph) -> Iterator[str]:
    """Report the first BUILD file in which Bazel does not see a rule that the sets changed."""
    for rule, _ in changes.changed_rules:
        if rule.declares_its_name and not graph.has_declaration(rule.label):
            errors = graph.errors_about(rule.build_path)[:_ERRORS_SHOWN]
            if not errors:
                errors = graph.errors.splitlines()[-_LOG_LINES_SHOWN:]
            yield f"Bazel cannot load {rule.build_path}:\n" + "\n".join(errors)
            return


def _files_in_no_rule(changes: AppliedChanges, _graph: Graph) -> Iterator[str]:
    for path in changes.sources:
        if changes.is_new(path) and places.is_orphan(changes.packages, path):
            yield f"{path} is in no rule"


def _bad_deps(changes: AppliedChanges, graph: Graph) -> Iterator[str]:
    """Report the new deps that do not exist, and then those that their rules may not see."""
    deps_in_tree = set()
    for rule, old_rule in changes.changed_rules:
        for dep in _added_deps(rule, old_rule):
            if _is_in_tree(changes, dep):
                deps_in_tree.add(dep)
    # Bazel takes a name in the same package that nothing declares for a source file.
    wanted = label_set(deps_in_tree)
    existing = graph.labels(f'{wanted} except kind("source file", {wanted})')

    yield from _absent_deps(changes, existing)
    yield from _invisible_deps(changes, graph, existing)


def _absent_deps(changes: AppliedChanges, existing: set[Label]) -> Iterator[str]:
    """Report the new deps that name no target of the tree, or an unknown repository."""
    packages = changes.packages
    unfetched = set(unfetched_deps(changes))
    for rule, old_rule in changes.changed_rules:
        for dep in _added_deps(rule, old_rule):
            subject = f"{_position(rule)} depends on {dep}"
            if (rule, dep) in unfetched and not packages.names_repository(dep.repository):
                yield f"{subject}, but the tree defines no repository of that name"
            elif _is_in_tree(changes, dep) and dep not in existing:
                guess = did_you_mean(dep.name, packages.rules(dep.package, dep.repository))
                yield f"{subject}, which does not exist{guess}"


def _invisible_deps(changes: AppliedChanges, graph: Graph, existing: set[Label]) -> Iterator[str]:
    """Report the new deps in other packages that are not visible to their rules."""
    queries = {}
    for rule, old_rule in changes.changed_rules:
        node = graph.main_node(rule.label)
        if not node:
            continue
        foreign_deps = []
        for dep in _added_deps(rule, old_rule):
            is_beside = dep == rule.label._replace(name=dep.name)
            if dep in existing and not is_beside:
                foreign_deps.append(dep)
        foreign = label_set(foreign_deps)
        queries[rule] = f'({foreign} except visible("{node.label}", {foreign}))'

    for rule, dep in _offenders(graph, queries):
        yield f"{_position(rule)} depends on {dep}, which is not visible to it"


def _missing_deps(changes: AppliedChanges, graph: Graph) -> Iterator[str]:
    """Report the includes and imports of TensorFlow that lie in none of their rule's deps."""
    owners = Owners(changes.packages)
    # For each rule, the targets that its files use, with the words for that use.
    uses: defaultdict[Rule, dict[Label, str]] = defaultdict(dict)
    for path in changes.sources:
        if ".cu." in path:
            continue  # its deps hold only in a GPU build
        rule = changes.packages.test_of(path) or changes.packages.compiler_of(path)
        if rule:
            for target, name in _new_uses(changes, owners, path):
                uses[rule][target] = f"{path} uses {name}"

    queries = {}
    for rule, targets in uses.items():
        node = graph.main_node(rule.label)
        if node:
            queries[rule] = f'({label_set(targets)} except deps("{node.label}"))'
    for rule, target in _offenders(graph, queries):
        yield f"{_position(rule)}: {uses[rule][target]}, which is in none of its deps"


def _new_uses(changes: AppliedChanges, owners: Owners, path: str) -> Iterator[tuple[Label, str]]:
    """Yield the target behind each include or import of TensorFlow that a file gains.

    Each comes with the name that the file writes.
    """
    old_text = contents(changes.base, path)
    new_text = contents(changes.tree, path)
    if path.endswith(".py"):
        old_imports = set(python_edits.imported_names(old_text))
        new_imports = set(python_edits.imported_names(new_text))
        for module in sorted(new_imports - old_imports):
            target = _target_of_module(changes, owners, module)
            if target:
                yield target, module
    elif path.endswith((".cc", ".cpp", ".cxx", ".h", ".hpp", ".hh", ".hxx")):
        for include in sorted(cpp.includes(new_text).keys() - cpp.includes(old_text).keys()):
            if include.for_gpu:
                continue
            header = owners.header_path(include.path, path)
            # A proto's header is generated, so no target has its name.
            if header and header.startswith("tensorflow/") and not header.endswith(".proto"):
                yield changes.packages.label_of(header), include.path


def _target_of_module(changes: AppliedChanges, owners: Owners, module: str) -> Label | None:
    """Find the target that provides a module. There is none for another project's module."""
    if owners.of_outside_module(module) == places.TENSORFLOW_PY:
        return places.ROOT_INIT_GEN
    path = owners.module_path(module)
    if path:
        return changes.packages.label_of(path)
    generators = owners.of_module(module)
    if generators:
        return generators[0].label
    return None


def _offenders(graph: Graph, queries: Mapping[Rule, str]) -> Iterator[tuple[Rule, Label]]:
    """Yield each label in the answer to a rule's query, which is empty where all is well."""
    # One query clears them all. Only where it does not is each rule asked about.
    if not queries or not graph.labels(" union ".join(queries.values())):
        return
    for rule, query in queries.items():
        for label in sorted(graph.labels(query)):
            yield rule, label


def _added_deps(rule: Rule, old_rule: Rule | None) -> list[Label]:
    """List the deps that a rule has gained.

    Those under a condition are left out: upstream has dangling labels in unused branches.
    """
    old_deps = set(old_rule.deps) if old_rule else set()
    added = []
    for attribute in DEP_ATTRIBUTES:
        for written in rule.build.certain_strings(rule.call.attributes.get(attribute)):
            dep = rule.label.sibling(written)
            if dep not in old_deps:
                added.append(dep)
    return added


def _is_in_tree(changes: AppliedChanges, label: Label) -> bool:
    """Whether the label's repository is the tree, or one that is vendored in it."""
    return changes.packages.folder(label.repository, label.package) is not None


def _position(rule: Rule) -> str:
    return f"{rule.build_path}:{rule.build.line_of(rule.call)}: {rule.label}"
