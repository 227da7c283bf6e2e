"""The targets that the applied sets affect, each with its reasons, as the BUILD files tell."""

import contextlib
import posixpath
from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

from tfpatch import progress
from tfpatch.bazel import upstream_tests, wiring_edits
from tfpatch.bazel.affected import Affected
from tfpatch.edits.labels import Label
from tfpatch.errors import Misfit
from tfpatch.layout.packages import BUILD_NAMES, FILE_ATTRIBUTES, Rule, preference, stem
from tfpatch.tree.view import walk

_CPP_ENDINGS = (".cc", ".cpp", ".c", ".h")


class Scope(StrEnum):
    """How far from the sets to go. Each scope includes the one before it."""

    COMPILE = "compile"
    OWN = "own"
    UPSTREAM = "upstream"
    ALL = "all"


@dataclass(kw_only=True)
class Target:
    label: Label
    is_test: bool
    reasons: list[str] = field(default_factory=list)
    is_named: bool = False  # by a set or by the scope, so that no tag may leave it out
    is_nearby: bool = False  # it is here only because it depends on what the sets change
    compiles_own_code: bool = False


@dataclass
class Selection:
    """The targets to build, and those that were passed over."""

    targets: dict[Label, Target] = field(default_factory=dict)
    left_out: dict[Label, str] = field(default_factory=dict)  # each with the reason

    def add(self, label: Label, reason: str, *, is_test: bool, is_nearby: bool = False) -> Target:
        target = self.targets.setdefault(label, Target(label=label, is_test=is_test, is_nearby=is_nearby))
        target.is_nearby &= is_nearby
        if reason not in target.reasons:
            target.reasons.append(reason)
        self.left_out.pop(label, None)
        return target

    def add_rule(
        self,
        rule: Rule,
        reason: str,
        *,
        path: str | None = None,
        is_named: bool = False,
        is_nearby: bool = False,
    ) -> list[Target]:
        """Add what a rule declares, or only the test that it makes of the file at `path`."""
        added = []
        for label in declared_labels(rule, path):
            if _is_manual(rule) and not is_named and label not in self.targets:
                if not is_nearby:
                    self.left_out[label] = "it is tagged manual, and no set names it"
                continue
            target = self.add(label, reason, is_test=rule.is_test, is_nearby=is_nearby)
            target.is_named |= is_named
            added.append(target)
        return added

    def in_order(self) -> list[Target]:
        return [self.targets[label] for label in sorted(self.targets)]


def declared_labels(rule: Rule, path: str | None = None) -> list[Label]:
    """Name a rule's targets. Macros such as `tf_cc_tests` make a test of each source file."""
    if not rule.kind.endswith(("cc_tests", "py_tests")):
        return [rule.label] if rule.declares_its_name else []
    labels = []
    for source in rule.build.strings(rule.call, "srcs"):
        if path and not path.endswith(f"/{source}"):
            continue
        if rule.kind.endswith("cc_tests"):
            name = source.replace("/", "_").replace(":", "_").split(".")[0]
        else:
            name = "_".join(filter(None, [rule.call.string("prefix"), stem(source)]))
        labels.append(rule.label._replace(name=name))
    return labels


def _is_manual(rule: Rule) -> bool:
    return "manual" in rule.build.certain_strings(rule.call.attributes.get("tags"))


def choose(affected: Affected, scope: Scope) -> Selection:
    """Select a scope's targets. `add_reverse_deps` adds the rest of `Scope.ALL`."""
    selection = _own(affected)
    if scope == Scope.COMPILE:
        compiling = [target for target in selection.in_order() if target.compiles_own_code]
        return Selection({target.label: target for target in compiling}, selection.left_out)
    if scope != Scope.OWN:
        for rule, path, reason in upstream_tests.find(affected):
            selection.add_rule(rule, reason, path=path, is_named=True)
    return selection


def _own(affected: Affected) -> Selection:
    selection = Selection()
    for rule, old_rule in affected.changed_rules:
        verb = "edited" if old_rule else "added"
        selection.add_rule(rule, f"{verb} by {affected.sets_behind(rule)}")
    for path in affected.sources:
        _add_holders(affected, path, selection)
    for path, set_name in affected.named_tests.items():
        if path not in affected.files:
            for rule in _holders(affected, path):
                reason = f"runs {path}, which {set_name} names"
                selection.add_rule(rule, reason, path=path, is_named=True)
    return selection


def _add_holders(affected: Affected, path: str, selection: Selection) -> None:
    """Add the rules that hold a changed file, and the tests of those whose code has changed."""
    is_new = affected.is_new(path)
    is_wiring = not is_new and wiring_edits.only_wires(affected.base, affected.tree, path)
    reason = f"holds {path}, {'added' if is_new else 'changed'} by {affected.files[path]}"
    for rule in _holders(affected, path):
        is_named = rule.is_test and path in affected.named_tests
        targets = selection.add_rule(rule, reason, path=path, is_named=is_named)
        if rule.is_test or is_wiring:
            continue
        for target in targets:
            target.compiles_own_code |= rule.compiles and path.endswith(_CPP_ENDINGS)
        if is_new:
            continue  # a new file in an old library, such as `xla_ops`, changes no old code
        for other in affected.packages.rules(rule.label.package, rule.label.repository).values():
            if other.is_test and rule.label in other.deps:
                selection.add_rule(other, f"tests {rule.label}", is_nearby=True)


def _holders(affected: Affected, path: str) -> list[Rule]:
    """Find a file's tests and its best library.

    Mobile builds hold it too, but need toolchains of their own.
    """
    rules = affected.packages.owners(path)
    library = affected.packages.compiler_of(path) or min(rules, key=preference(path), default=None)
    return [rule for rule in rules if rule.is_test or rule is library]


def changed_labels(affected: Affected) -> list[Label]:
    """Name the targets whose reverse deps make up `Scope.ALL`."""
    return [target.label for target in _own(affected).in_order() if not target.is_nearby]


def add_reverse_deps(affected: Affected, selection: Selection) -> None:
    """Add all that depends on the sets' targets, as far as the BUILD files show it."""
    users: defaultdict[Label, list[Rule]] = defaultdict(list)
    with progress.step("reading every BUILD file"):
        for path in walk(affected.tree, "tensorflow"):
            if posixpath.basename(path) not in BUILD_NAMES:
                continue
            with contextlib.suppress(Misfit):  # a template, or a file that Bazel never loads
                for rule in affected.packages.rules(posixpath.dirname(path)).values():
                    for label in {*rule.deps, *rule.labels("data", "tools", *FILE_ATTRIBUTES)}:
                        users[label].append(rule)

    queue = changed_labels(affected)
    seen = set(queue)
    for label in queue:
        for rule in users[label]:
            if rule.label not in seen:
                seen.add(rule.label)
                queue.append(rule.label)
                selection.add_rule(rule, f"depends on {label}", is_nearby=True)
