"""Mistakes in the sets' rules that the wheel would hide, since it answers for every outside dep."""

from collections.abc import Iterator

from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.prebuilt.graph import Graph
from tfpatch.effects.bazel.tool import label_set
from tfpatch.ground.system.errors import did_you_mean
from tfpatch.ground.text import python_edits
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import cpp, places
from tfpatch.model.layout.owners import Owners
from tfpatch.model.layout.packages import DEP_ATTRIBUTES, Rule
from tfpatch.model.tree.view import contents


def problems(affected: Affected, graph: Graph) -> list[str]:
    """Each kind of check needs the one before it to have passed."""
    unloaded = [
        rule
        for rule, _ in affected.changed_rules
        if not (rule.label in graph.nodes or graph.expansions[rule.label])
    ]
    for path in dict.fromkeys(rule.build_path for rule in unloaded if rule.declares_its_name):
        return [
            f"Bazel cannot load {path}:\n"
            + "\n".join(graph.errors_about(path)[:3] or graph.errors.splitlines()[-12:])
        ]
    orphans = [
        path
        for path in affected.sources
        if affected.is_new(path) and affected.packages.is_orphan(path)
    ]
    return (
        [f"{path} is in no rule" for path in orphans]
        or list(_bad_deps(affected, graph))
        or list(_missing_deps(affected, graph))
    )


def added_deps(rule: Rule, old: Rule | None) -> list[Label]:
    """Those under a condition are left out: upstream has dangling labels in branches that nobody takes."""
    written = (
        item
        for key in DEP_ATTRIBUTES
        for item in rule.build.certain_strings(rule.call.attributes.get(key))
    )
    return [label for label in map(rule.label.sibling, written) if not (old and label in old.deps)]


def _where(rule: Rule) -> str:
    return f"{rule.build_path}:{rule.call.node.lineno}: {rule.label}"


def _bad_deps(affected: Affected, graph: Graph) -> Iterator[str]:
    packages, known = affected.packages, Owners(affected.base_packages).known_labels
    deps = {
        rule: [label for label in added_deps(rule, old) if packages.folder(*label[:2]) is not None]
        for rule, old in affected.changed_rules
    }
    # Bazel takes a name in the same package that nothing declares for a source file.
    wanted = label_set({label for labels in deps.values() for label in labels})
    existing = graph.labels(f'{wanted} except kind("source file", {wanted})')
    for rule, old in affected.changed_rules:
        for label in added_deps(rule, old):
            if (
                label not in deps[rule]
                and label not in known
                and not packages.names_repository(label.repository)
            ):
                yield f"{_where(rule)} depends on {label}, but the tree defines no repository of that name"
            elif label in deps[rule] and label not in existing:
                hint = did_you_mean(label.name, packages.rules(label.package, label.repository))
                yield f"{_where(rule)} depends on {label}, which does not exist{hint}"
    checks = {}
    for rule, labels in deps.items():
        foreign = label_set(
            label for label in labels if label in existing and label[:2] != rule.label[:2]
        )
        if node := graph.main_node(rule.label):
            checks[rule] = f'({foreign} except visible("{node.label}", {foreign}))'
    for rule, label in _offenders(graph, checks):
        yield f"{_where(rule)} depends on {label}, which is not visible to it"


def _offenders(graph: Graph, checks: dict[Rule, str]) -> Iterator[tuple[Rule, Label]]:
    """One query clears them all. Only where it does not is each rule asked about."""
    if checks and graph.labels(" union ".join(checks.values())):
        for rule, expression in checks.items():
            yield from ((rule, label) for label in sorted(graph.labels(expression)))


def _missing_deps(affected: Affected, graph: Graph) -> Iterator[str]:
    owners = Owners(affected.packages)
    used: dict[Rule, dict[Label, str]] = {}
    for path in affected.sources:
        if ".cu." not in path and (
            rule := affected.packages.test_of(path) or affected.packages.compiler_of(path)
        ):
            used.setdefault(rule, {}).update(
                (label, f"{path} uses {name}") for label, name in _uses(affected, owners, path)
            )
    checks = {
        rule: f'({label_set(labels)} except deps("{node.label}"))'
        for rule, labels in used.items()
        if labels and (node := graph.main_node(rule.label))
    }
    for rule, label in _offenders(graph, checks):
        yield f"{_where(rule)}: {used[rule][label]}, which is in none of its deps"


def _uses(affected: Affected, owners: Owners, path: str) -> Iterator[tuple[Label, str]]:
    """The targets behind the includes and imports of TensorFlow that a file gains."""
    old, new = contents(affected.base, path), contents(affected.tree, path)
    if path.endswith(".py"):
        for name in set(python_edits.imported_names(new)) - set(python_edits.imported_names(old)):
            if owners.of_outside_module(name) == places.TENSORFLOW_PY:
                yield places.ROOT_INIT_GEN, name
            elif file := owners.module_path(name):
                yield affected.packages.label_of(file), name
            else:
                yield from ((rule.label, name) for rule in owners.of_module(name)[:1])
    elif path.endswith((".cc", ".h")):
        for include in set(cpp.includes(new)) - set(cpp.includes(old)):
            file = None if include.for_gpu else owners.header_path(include.path, path)
            if file and file.startswith("tensorflow/") and not file.endswith(".proto"):
                yield affected.packages.label_of(file), include.path
