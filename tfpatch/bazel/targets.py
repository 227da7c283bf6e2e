"""The targets that the applied sets affect, each with its reasons."""

import contextlib
import posixpath
from collections import defaultdict
from dataclasses import dataclass, field, replace

from tfpatch.bazel.affected import Affected
from tfpatch.bazel.tool import Bazel, label_set
from tfpatch.edits.labels import Label
from tfpatch.errors import Misfit, Refused
from tfpatch.layout import places
from tfpatch.layout.packages import BUILD_NAMES, FILE_ATTRIBUTES, Rule, preference
from tfpatch.tree.view import walk

_UPSTREAM_TESTS = {
    "//tensorflow/core/api_def:api_test": "checks that each op has an api_def",
    "//tensorflow/core:ops_tests": "checks that each op has a shape function",
    "//tensorflow/core/ops:ops_tests": "checks that each op has a shape function",
    "//tensorflow/tools/api/tests:api_compatibility_test": "compares the public API with the goldens",
    "//tensorflow/python/eager:gradient_input_output_exclusions_test": "checks the gradient exclusions",
}
_XLA_TEST = Label.parse("//tensorflow/compiler/jit:compilation_passes_test")


@dataclass
class Target:
    label: Label
    is_test: bool
    reasons: list[str] = field(default_factory=list)


class Targets(dict[Label, Target]):
    def add(self, label: Label, is_test: bool, reason: str) -> None:
        target = self.setdefault(label, Target(label, is_test))
        if reason not in target.reasons:
            target.reasons.append(reason)

    def add_rule(self, rule: Rule, reason: str) -> None:
        if rule.declares_its_name:
            self.add(rule.label, rule.is_test, reason)


def choose(affected: Affected, scope: str, bazel: Bazel | None) -> list[Target]:
    """With a Bazel, its answer settles what reading cannot: names that macros change, and their deps."""
    targets = _own(affected)
    seeds = list(targets)
    if scope != "own":
        _add_upstream(affected, targets)
    if bazel:
        targets = _confirmed(bazel, targets)
    if scope == "all" and bazel:
        answer, _ = bazel.query(f"kind(rule, rdeps(//tensorflow/..., {label_set(seeds)}))", "--output=label_kind")
        for label, is_test in _kinds(answer).items():
            if label not in targets:
                targets.add(label, is_test, "depends on what the sets change")
    elif scope == "all":
        _add_reverse_deps(affected, targets, seeds)
    return [targets[label] for label in sorted(targets)]


def _own(affected: Affected) -> Targets:
    targets = Targets()
    packages = affected.packages
    owners: dict[Label, Rule] = {}
    for rule, old in affected.changed_rules:
        targets.add_rule(rule, f"{'edited' if old else 'added'} by {affected.sets_behind(rule)}")
    for path in affected.sources:
        for rule in _owners(affected, path):
            targets.add_rule(
                rule, f"holds {path}, {'added' if affected.is_new(path) else 'changed'} by {affected.files[path]}"
            )
            owners[rule.label] = rule
    for path, name in affected.named_tests.items():
        if path not in affected.files:
            for rule in _owners(affected, path):
                targets.add_rule(rule, f"runs {path}, which {name} names")
    for label in owners:
        for rule in packages.rules(label.package, label.repository).values():
            if rule.is_test and label in rule.deps:
                targets.add_rule(rule, f"tests {label}")
    return targets


def _owners(affected: Affected, path: str) -> list[Rule]:
    """Its tests and its best library. Mobile builds hold it too, but need toolchains of their own."""
    rules = affected.packages.owners(path)
    library = affected.packages.compiler_of(path) or min(rules, key=preference(path), default=None)
    return [rule for rule in rules if rule.is_test or rule is library]


def _add_upstream(affected: Affected, targets: Targets) -> None:
    wanted = {Label.parse(label): reason for label, reason in _UPSTREAM_TESTS.items()}
    if any(path.startswith(places.XLA_KERNELS) for path in affected.files):
        wanted[_XLA_TEST] = "checks the XLA allowlist"
    wanted[places.ROOT_INIT_GEN] = "generates the public API"
    for label, reason in wanted.items():
        if (rule := affected.packages.rule(label)) and rule.kind != "alias":
            targets.add_rule(rule, reason)


def _add_reverse_deps(affected: Affected, targets: Targets, seeds: list[Label]) -> None:
    users: defaultdict[Label, list[Rule]] = defaultdict(list)
    for path in walk(affected.tree, "tensorflow"):
        if posixpath.basename(path) in BUILD_NAMES:
            with contextlib.suppress(Misfit):  # a template, or a file that Bazel never loads
                for rule in affected.packages.rules(posixpath.dirname(path)).values():
                    for label in {*rule.deps, *rule.labels("data", "tools", *FILE_ATTRIBUTES)}:
                        users[label].append(rule)
    queue = list(seeds)
    seen = set(seeds)
    for label in queue:
        for rule in users[label]:
            if rule.label not in seen:
                seen.add(rule.label)
                queue.append(rule.label)
                targets.add_rule(rule, f"depends on {label}")


def _kinds(answer: str) -> dict[Label, bool]:
    rows = (line.split() for line in answer.splitlines())
    return {Label.parse(row[-1]): row[0].endswith(("_test", "test_suite")) for row in rows if row[1:2] == ["rule"]}


def _confirmed(bazel: Bazel, targets: Targets) -> Targets:
    """A macro may name its targets `_cpu` and `_gpu`, or make a suite of them."""
    everything = label_set({label._replace(name="all") for label in targets})
    answer, errors = bazel.query(everything, "--output=label_kind")
    known = _kinds(answer)
    confirmed = Targets()
    for label, target in targets.items():
        for_cpu = label._replace(name=f"{label.name}_cpu")
        found = for_cpu if for_cpu in known and target.is_test else label
        if found in known:
            confirmed[found] = replace(target, label=found, is_test=known[found])
        elif not any(other[:2] == label[:2] for other in known):
            lines = [line for line in errors.splitlines() if line.startswith(("ERROR", "Error"))]
            raise Refused(f"Bazel cannot load the package of {label}", problems=lines[:10])
        else:
            confirmed[label] = target  # Bazel then says what is wrong with it
    return confirmed
