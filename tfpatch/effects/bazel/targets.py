"""The targets that the applied sets affect, each with its reasons, as the BUILD files tell."""

import contextlib
import posixpath
from collections import defaultdict
from dataclasses import dataclass, field

from tfpatch.effects.bazel import holders, upstream_tests, wiring_edits
from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.holders import CODE_ENDINGS, CPP_ENDINGS, Holder
from tfpatch.effects.bazel.options import Scope as Scope  # TRANSITION: use options.Scope
from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout.packages import BUILD_NAMES, FILE_ATTRIBUTES, Rule
from tfpatch.model.tree.view import walk

_CPP_LIBRARIES = ("cc_library", "kernel_library", "cuda_library")


@dataclass(kw_only=True)
class Target:
    label: Label
    is_test: bool
    reasons: list[str] = field(default_factory=list)
    is_named: bool = False  # by a set or by the scope, so that no tag may leave it out
    is_nearby: bool = False  # it is here only because it depends on what the sets change
    is_added: bool = False  # by a set
    compiles_own_code: bool = False
    files: list[str] = field(default_factory=list)  # the changed ones that it builds or runs


@dataclass
class Selection:
    """The targets to build, and those that were passed over."""

    targets: dict[Label, Target] = field(default_factory=dict)
    left_out: dict[Label, str] = field(default_factory=dict)  # each with the reason

    def add(self, label: Label, reason: str, *, is_test: bool, is_nearby: bool = False) -> Target:
        target = self.targets.setdefault(
            label, Target(label=label, is_test=is_test, is_nearby=is_nearby)
        )
        target.is_nearby &= is_nearby
        if reason not in target.reasons:
            target.reasons.append(reason)
        self.left_out.pop(label, None)
        return target

    def add_holder(
        self, holder: Holder, reason: str, *, is_named: bool = False, is_nearby: bool = False
    ) -> list[Target]:
        """Add a rule's targets, unless it is tagged manual and nobody names it."""
        rule = holder.rule
        is_manual = "manual" in rule.build.certain_strings(rule.call.attributes.get("tags"))
        added = []
        for label in holder.labels:
            if is_manual and not is_named and label not in self.targets:
                if not is_nearby:
                    self.left_out[label] = "it is tagged manual, and no set names it"
                continue
            target = self.add(label, reason, is_test=rule.is_test, is_nearby=is_nearby)
            target.is_named |= is_named
            added.append(target)
        return added

    def in_order(self) -> list[Target]:
        return [self.targets[label] for label in sorted(self.targets)]

    def unbuilt_files(self, affected: Affected, scope: Scope) -> list[str]:
        """List the changed files that none of the targets builds or runs."""
        built = {path for target in self.targets.values() for path in target.files}
        unbuilt = []
        for path in sorted(affected.files.keys() - built):
            is_in_scope = scope != Scope.COMPILE or path.endswith(CPP_ENDINGS)
            if is_in_scope and posixpath.basename(path) not in BUILD_NAMES:
                unbuilt.append(path)
        return unbuilt


@progress.step("choosing the targets")
def choose(affected: Affected, scope: Scope) -> Selection:
    """Select a scope's targets. `add_reverse_deps` adds the rest of `Scope.ALL`."""
    selection = _own(affected)
    if scope == Scope.COMPILE:
        compiling = [target for target in selection.in_order() if target.compiles_own_code]
        return Selection({target.label: target for target in compiling}, selection.left_out)
    if scope != Scope.OWN:
        for holder, reason in upstream_tests.find(affected):
            selection.add_holder(holder, reason, is_named=True)
    return selection


def _own(affected: Affected) -> Selection:
    selection = Selection()
    for rule, old_rule in affected.changed_rules:
        _add_changed_rule(affected, rule, old_rule, selection)
    for path in affected.sources:
        _add_holders(affected, path, selection)
    for path in sorted(affected.files):
        if path.endswith(CODE_ENDINGS) and not affected.tree.read(path):
            _add_former_holders(affected, path, selection)
    for path, set_name in affected.named_tests.items():
        if path not in affected.files:
            for holder in holders.find(affected.packages, path):
                selection.add_holder(holder, f"runs {path}, which {set_name} names", is_named=True)
    return selection


def _add_changed_rule(
    affected: Affected, rule: Rule, old_rule: Rule | None, selection: Selection
) -> None:
    reason = f"{'edited' if old_rule else 'added'} by {affected.sets_behind(rule)}"
    changes_old_code = old_rule is not None and not wiring_edits.only_lists_more(old_rule, rule)
    for target in selection.add_holder(Holder(rule), reason):
        target.is_added = old_rule is None
        target.compiles_own_code |= changes_old_code and rule.kind.endswith(_CPP_LIBRARIES)
    if changes_old_code:
        _add_tests_of(affected, rule, selection)


def _add_holders(affected: Affected, path: str, selection: Selection) -> None:
    """Add the rules that hold a changed file, and the tests of those whose code has changed."""
    is_new = affected.is_new(path)
    is_wiring = not is_new and wiring_edits.only_wires(affected, path)
    reason = f"holds {path}, {'added' if is_new else 'changed'} by {affected.files[path]}"
    for holder in holders.find(affected.packages, path):
        rule = holder.rule
        is_library = not rule.is_test and not is_wiring
        is_named = rule.is_test and path in affected.named_tests
        for target in selection.add_holder(holder, reason, is_named=is_named):
            target.files.append(path)
            target.compiles_own_code |= is_library and path.endswith(CPP_ENDINGS)
        # A new file in an old library, such as `xla_ops`, changes no old code.
        if is_library and not is_new:
            _add_tests_of(affected, rule, selection)


def _add_former_holders(affected: Affected, path: str, selection: Selection) -> None:
    """Add the library that held a deleted file, since it must now build without it."""
    for holder in holders.find(affected.base_packages, path):
        rule = affected.packages.rule(holder.rule.label)
        if rule and not rule.is_test:
            reason = f"held {path}, which {affected.files[path]} deletes"
            for target in selection.add_holder(Holder(rule), reason):
                target.files.append(path)
            _add_tests_of(affected, rule, selection)


def _add_tests_of(affected: Affected, library: Rule, selection: Selection) -> None:
    label = library.label
    for rule in affected.packages.rules(label.package, label.repository).values():
        if rule.is_test and label in rule.deps:
            selection.add_holder(Holder(rule), f"tests {label}", is_nearby=True)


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
                selection.add_holder(Holder(rule), f"depends on {label}", is_nearby=True)
