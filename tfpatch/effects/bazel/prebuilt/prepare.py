"""Getting a prebuilt workspace ready, and the account of what it leaves out."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.prebuilt import audit, own, repository, workspace
from tfpatch.effects.bazel.prebuilt.changes import MissingChanges
from tfpatch.effects.bazel.prebuilt.graph import Graph, Node, Queries
from tfpatch.effects.bazel.prebuilt.own import Own
from tfpatch.effects.bazel.prebuilt.prepared import REPOSITORY, Prepared
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import versions
from tfpatch.model.layout.owners import Owners
from tfpatch.model.tree.view import contents

_NEVER_COVERED = (
    "link order, real API generation, the API goldens, TensorFlow's own tests, and GPU code"
)


def prepare(
    affected: Affected, bazel: Bazel, version: Version, wheel: Wheel, place: Path, say: cache.Say
) -> tuple[Prepared, list[str]]:
    """Write the workspace in `place`, where `bazel` runs, and check the sets' rules there.

    Also returns the files and folders of the tree that Bazel's loading depends on.
    """
    if taken := sorted(set(affected.new_ops) & set(wheel.ops)):
        raise EnvironmentFault(
            f"TensorFlow {wheel.version} already has {', '.join(taken)}, and would ignore the set's version",
            hint="Use a wheel without it, or run the full build.",
        )
    outline = workspace.outline(affected.root)
    workspace.write(affected, outline, version, place)
    say("checking the sets' rules with TensorFlow's own macros")
    queries = Queries(bazel, place / "queries", cache.key(outline.digest, version))
    parts = Own(affected, Graph(queries, own.packages_to_load(affected)))
    prepared = Prepared(wheel.version, problems=audit.problems(affected, parts.graph))
    if prepared.problems:
        prepared.left_out = [
            (str(rule.label), True, "the rules have errors") for rule in affected.tests()
        ]
    else:
        _generate(parts, wheel, place, prepared)
    prepared.not_covered += _not_covered(parts, wheel)
    return prepared, outline.paths


def _is_xla(label: Label) -> bool:
    return label.package.startswith("tensorflow/compiler/tf2xla")


def _obstacles(parts: Own, wheel: Wheel) -> dict[Label, str]:
    found = {}
    for label, library in parts.libraries.items():
        if _is_xla(label) and not wheel.has_xla_headers:
            found[label] = f"the wheel of TensorFlow {wheel.version} has no tf2xla headers"
        elif obstacle := next(
            filter(None, (parts.libraries[dep].obstacle for dep in parts.closure(library))), ""
        ):
            found[label] = obstacle
    return found


def _main_file(parts: Own, node: Node) -> str | None:
    paths = [
        path for path in map(parts.path_of, node.labels("main") or node.labels("srcs")) if path
    ]
    return next(
        (path for path in paths if path.endswith(f"/{node.declared_as.name}.py")),
        paths[0] if paths else None,
    )


def _generate(parts: Own, wheel: Wheel, place: Path, prepared: Prepared) -> None:
    generated = repository.Repository(parts, wheel)
    obstacles = _obstacles(parts, wheel)
    left_out = [(str(label), False, cause) for label, cause in obstacles.items()]
    targets = {label: False for label in parts.libraries if label not in obstacles}
    for label in targets:
        generated.add_library(parts.libraries[label])
    missing = MissingChanges(parts, wheel)
    prepared.missing_changes = [change.path for change in missing.changes]
    unlinked = {}
    for rule in parts.affected.tests():
        node = parts.graph.main_node(rule.label, "py_test")
        main = node and _main_file(parts, node)
        if not node or not main:
            left_out.append((str(rule.label), True, f"a {rule.kind} needs the full build"))
            continue
        reach = parts.reach(node)
        if (
            "xla_enabled" not in rule.call.attributes
        ):  # it does without an XLA kernel that cannot be built
            usable = (
                label for label in reach.libraries if label not in obstacles or not _is_xla(label)
            )
            reach = replace(reach, libraries=tuple(usable))
        if blocked := [obstacles[label] for label in reach.libraries if label in obstacles]:
            left_out.append((str(rule.label), True, blocked[0]))
            continue
        if reason := missing.why_not_run(main, reach):
            left_out.append((str(rule.label), True, reason))
            continue
        generated.add_test(rule.label, node, main, reach)
        targets[rule.label] = True
        unlinked[str(rule.label)] = set(parts.libraries) - {*reach.libraries, *obstacles}
    cache.mirror(place / REPOSITORY, generated.files())
    prepared.targets = {str(label): is_test for label, is_test in targets.items()}
    prepared.left_out = left_out
    listed = parts.linked_from(parts.graph.nodes)
    for label in sorted(filter(parts.registers, parts.libraries)):
        if (
            label not in listed
        ):  # a full build would leave it out of TensorFlow, whatever the tests say
            prepared.problems.append(f"{label} is not linked: no library of TensorFlow lists it")
        elif unlinked and all(label in labels for labels in unlinked.values()):
            prepared.not_covered.append(f"{label}: no test reaches it")


def _not_covered(parts: Own, wheel: Wheel) -> Iterator[str]:
    affected = parts.affected
    release, found = versions.release(affected.tree), Version(wheel.version)
    if release.release[:2] != found.release[:2]:
        yield f"the tree is TensorFlow {release}, and the wheel is {found}"
    compiled = {path for library in parts.libraries.values() for path in library.files}
    for path in affected.sources:
        old, new = contents(affected.base, path), contents(affected.tree, path)
        if path in parts.python_files and old and own.added_code(old, new)[1]:
            yield f"{path}: changes to its existing code"
        elif path.endswith((".cc", ".h", ".c", ".proto", ".td")) and (old or path not in compiled):
            yield f"{path}: {'changes to existing code' if old else 'not compiled'}"
    known = Owners(affected.base_packages).known_labels
    for rule, old_rule in affected.changed_rules:
        for label in audit.added_deps(rule, old_rule):
            if affected.packages.folder(*label[:2]) is None and label not in known:
                yield f"{label}, a dep of {rule.label}: its repository was not fetched"
    yield _NEVER_COVERED
