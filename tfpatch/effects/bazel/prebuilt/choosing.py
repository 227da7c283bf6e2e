"""Checking the sets' rules with Bazel, and choosing those that can be built against the wheel."""

from dataclasses import replace

from packaging.version import Version

from tfpatch.effects.addon import protoc
from tfpatch.effects.bazel import wiring_edits
from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.prebuilt import audit, libraries, reachability
from tfpatch.effects.bazel.prebuilt.graph import Graph, Node, Queries
from tfpatch.effects.bazel.prebuilt.prepared import Prepared
from tfpatch.effects.bazel.prebuilt.reachability import Reach, Reachability
from tfpatch.effects.bazel.prebuilt.repository import Repository
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import versions
from tfpatch.model.layout.packages import Rule
from tfpatch.model.ops import frameworks, roles
from tfpatch.model.tree.view import contents
from tfpatch.plan.run import describing
from tfpatch.plan.run.description import RunDescription
from tfpatch.plan.run.reasons import Cause, Omission, Reason

_NEVER_COVERED = (
    "link order, real API generation, the API goldens, TensorFlow's own tests, and GPU code"
)


def choose(changes: AppliedChanges, *, wheel: Wheel, queries: Queries, say: Say) -> Prepared:
    """Decide what to build. This reads only its arguments, so that its result can be remembered."""
    description = describing.describe(wiring_edits.planned_changes(changes), wheel)
    _refuse_ops_of_wheel(description, wheel)

    graph = Graph(queries, reachability.labels_to_load(changes))
    problems = audit.problems(changes, graph)
    try:
        description = protoc.with_generated(description, wheel=wheel, say=say)
    except protoc.ProtocFailure as failure:
        problems.append(str(failure))
    rules = Reachability(description, changes, graph)

    if problems:
        prepared = Prepared(problems=problems)
        for test in changes.tests():
            prepared.leave_out(test.label, "the rules have errors", is_test=True)
    else:
        prepared = _TargetChoice(rules, changes, graph, wheel).choose_all()
    prepared.not_covered += _not_covered(rules, changes, wheel)
    return prepared


def _refuse_ops_of_wheel(description: RunDescription, wheel: Wheel) -> None:
    """Refuse a wheel that has one of the sets' ops, since no library can be built in part."""
    ops = []
    for op, reason in description.absent_ops.items():
        if reason.cause is Cause.OP_IS_IN_WHEEL:
            ops.append(op)
    if ops:
        raise EnvironmentFault(
            f"TensorFlow {wheel.version} already has {', '.join(ops)}, "
            "and would ignore the set's version",
            hint="Use a wheel without it, or run the full build.",
        )


class _TargetChoice:
    """Chooses the libraries and the tests that can be built against the wheel."""

    def __init__(
        self, rules: Reachability, changes: AppliedChanges, graph: Graph, wheel: Wheel
    ) -> None:
        self.rules = rules
        self.changes = changes
        self.graph = graph
        self.wheel = wheel
        self.repository = Repository(rules.description, changes, wheel)
        self.prepared = Prepared(missing_changes=rules.description.missing_changes)
        self.obstacles: dict[Label, str] = {}  # the libraries that cannot be built, and why
        self.tested_libraries: set[Label] = set()

    def choose_all(self) -> Prepared:
        """Put the chosen targets into the generated repository, and account for the others."""
        for label, paths in self.rules.protos.items():
            self.repository.add_protos(label, paths)
        for label in self.rules.libraries:
            self._choose_library(label)
        for test in self.changes.tests():
            self._choose_test(test)
        self.prepared.files = self.repository.files()
        self._report_idle_registrations()
        return self.prepared

    def _choose_library(self, label: Label) -> None:
        obstacle = self._obstacle_to_library(label)
        if obstacle:
            self.obstacles[label] = obstacle
            self.prepared.leave_out(label, obstacle, is_test=False)
            return
        deps = [*self.rules.own_deps(label), *self.rules.proto_deps(label)]
        self.repository.add_library(self.rules.libraries[label], deps=deps)
        self.prepared.targets[label] = False

    def _obstacle_to_library(self, label: Label) -> str | None:
        if self.rules.libraries[label].is_xla and not self.wheel.has_xla_headers:
            return str(Reason(Cause.NO_XLA_HEADERS, version=self.wheel.version))
        for needed in self.rules.with_own_deps(label):
            generated_input = self.rules.libraries[needed].generated_input
            if generated_input:
                return f"{needed} needs {generated_input}, which only a full build makes"
        return None

    def _choose_test(self, test: Rule) -> None:
        node = self.graph.main_node(test.label, kind="py_test")
        main = self._main_file(node) if node else None
        if not node or not main:
            self.prepared.leave_out(test.label, f"a {test.kind} needs the full build", is_test=True)
            return

        reach = self.rules.of_test(node)
        if "xla_enabled" not in test.call.attributes:
            reach = self._without_unbuilt_xla(reach)
        obstacle = self._obstacle_to_test(main, reach)
        if obstacle:
            self.prepared.leave_out(test.label, obstacle, is_test=True)
            return

        self.repository.add_test(test.label, node=node, main=main, reach=reach)
        self.prepared.targets[test.label] = True
        self.tested_libraries.update(reach.libraries)
        self.prepared.requirements = list(self.rules.description.requirements)
        for path in (main, *reach.modules):
            if frameworks.imports_pytest(contents(self.changes.tree, path)):
                self.prepared.needs_pytest = True

    def _main_file(self, test: Node) -> str | None:
        """Find the file that a Python test runs: that with the rule's name, or else the first."""
        paths = []
        for label in test.labels("main") or test.labels("srcs"):
            path = libraries.path_of(label, self.changes)
            if path:
                paths.append(path)
        for path in paths:
            if path.endswith(f"/{test.declared_as.name}{roles.PYTHON_ENDING}"):
                return path
        return paths[0] if paths else None

    def _without_unbuilt_xla(self, reach: Reach) -> Reach:
        """Drop the XLA kernels that cannot be built. Most tests reach them, and need them not."""
        kept = []
        for label in reach.libraries:
            if label not in self.obstacles or not self.rules.libraries[label].is_xla:
                kept.append(label)
        return replace(reach, libraries=tuple(kept))

    def _obstacle_to_test(self, main: str, reach: Reach) -> str | None:
        for label in reach.libraries:
            if label in self.obstacles:
                return self.obstacles[label]
        source = contents(self.changes.tree, main)
        reason = self.rules.description.why_not_run(source, self.rules.code_of(reach))
        return str(reason) if reason else None

    def _report_idle_registrations(self) -> None:
        """Report the ops and kernels that TensorFlow does not link, or that no test gets."""
        linked = self.rules.linked_anywhere()
        has_tests = any(self.prepared.targets.values())
        for label, library in sorted(self.rules.libraries.items()):
            if not library.registers_something(self.changes):
                continue
            if label not in linked:
                # A full build would leave it out of TensorFlow, whatever the tests say.
                problem = f"{label} is not linked: no library of TensorFlow lists it"
                self.prepared.problems.append(problem)
            elif has_tests and label not in self.tested_libraries and label not in self.obstacles:
                self.prepared.not_covered.append(f"{label}: no test reaches it")


def _not_covered(rules: Reachability, changes: AppliedChanges, wheel: Wheel) -> list[str]:
    """List what the run says nothing about, besides the targets that it leaves out."""
    lines = []
    tree_release = versions.release(changes.tree)
    wheel_version = Version(wheel.version)
    if (tree_release.major, tree_release.minor) != (wheel_version.major, wheel_version.minor):
        lines.append(f"the tree is TensorFlow {tree_release}, and the wheel is {wheel_version}")

    lines += map(str, _omitted_files(rules))
    for rule, dep in audit.unfetched_deps(changes):
        lines.append(f"{dep}, a dep of {rule.label}: its repository was not fetched")
    lines.append(_NEVER_COVERED)
    return lines


def _omitted_files(rules: Reachability) -> list[Omission]:
    """List the changed files that the run lacks, and the new sources that no library holds."""
    description = rules.description
    omissions = {}
    for omission in description.not_covered:
        # A new file in a library that is left out shows with that target.
        if omission.path and omission.path not in description.files:
            omissions[omission.path] = omission
    compiled = {*rules.library_files, *description.generated, *description.generated.values()}
    for path in description.files.keys() - compiled:
        if describing.is_built_source(path):
            omissions[path] = Omission(path=path, reason=Reason(Cause.NOT_COMPILED))
    return [omissions[path] for path in sorted(omissions)]
