"""Choosing the targets that the applied sets affect, from the BUILD files alone.

This needs no Bazel. It cannot see what macros add; `confirming` corrects that.
"""

import contextlib
import posixpath
from collections import defaultdict

from tfpatch.effects.bazel import holders, macros, upstream_tests, wiring_edits
from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.holders import Holder
from tfpatch.effects.bazel.options import Scope
from tfpatch.effects.bazel.selection import Selection
from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout.packages import FILE_ATTRIBUTES, Rule
from tfpatch.model.ops import roles
from tfpatch.plan.run import only_wiring


@progress.step("choosing the targets")
def choose(changes: AppliedChanges, scope: Scope) -> Selection:
    """Select a scope's targets. `add_reverse_deps` adds the rest of `Scope.ALL`."""
    selection = _own_scope(changes)
    if scope == Scope.COMPILE:
        for target in selection.in_order():
            if not target.compiles_own_code:
                del selection.targets[target.label]
    elif scope != Scope.OWN:
        for test in upstream_tests.find(changes):
            selection.add_holder(test.holder, test.reason, is_named=True)
    return selection


def unbuilt_files(changes: AppliedChanges, selection: Selection, scope: Scope) -> list[str]:
    """List the changed files within the scope that none of the targets builds or runs."""
    built = set()
    for target in selection.targets.values():
        built.update(target.files)

    unbuilt = []
    for path in sorted(changes.files):
        if path in built or roles.is_build_file(path):
            continue
        if scope != Scope.COMPILE or _is_c_or_cpp(path):
            unbuilt.append(path)
    return unbuilt


def _is_c_or_cpp(path: str) -> bool:
    return roles.language(path) in (roles.Language.C, roles.Language.CPP)


# Scope.OWN


def _own_scope(changes: AppliedChanges) -> Selection:
    """Select the rules that the sets touch, those that hold their files, and the nearest tests."""
    selection = Selection()
    for rule, old_rule in changes.changed_rules:
        _add_changed_rule(changes, selection, rule=rule, old_rule=old_rule)
    wired_files = _wired_files(changes)
    for path in changes.sources:
        _add_holders(changes, selection, path, is_wiring=path in wired_files)
    for path in sorted(changes.files):
        if roles.is_code(path) and not changes.tree.read(path):
            _add_former_holders(changes, selection, path)

    for path, set_name in changes.named_tests.items():
        if path in changes.files:
            continue  # it was added with the other changed files
        for holder in holders.find(changes.packages, path):
            selection.add_holder(holder, f"runs {path}, which {set_name} names", is_named=True)
    return selection


def _add_changed_rule(
    changes: AppliedChanges, selection: Selection, *, rule: Rule, old_rule: Rule | None
) -> None:
    """Add a new or edited rule, and its tests if the edit may change how old code is built."""
    authors = ", ".join(changes.sets_behind(rule)) or "your own edit"
    if old_rule is None:
        for target in selection.add_holder(Holder(rule), f"added by {authors}"):
            target.is_added = True
        return

    edited_targets = selection.add_holder(Holder(rule), f"edited by {authors}")
    if wiring_edits.only_lists_more(old_rule, rule):
        return
    if macros.is_cpp_library(rule):
        for target in edited_targets:
            target.compiles_own_code = True
    _add_tests_of(changes, selection, library=rule)


def _wired_files(changes: AppliedChanges) -> set[str]:
    """Name the existing files whose edits only wire new parts in, and so call for no other test."""
    old_sources = {path for path in changes.sources if not changes.is_new(path)}
    planned = wiring_edits.planned_changes(changes)
    wired_files = set()
    for change in planned.changed:
        if change.path in old_sources and only_wiring.only_wires(change, planned, planned.new_ops):
            wired_files.add(change.path)
    return wired_files


def _add_holders(
    changes: AppliedChanges, selection: Selection, path: str, *, is_wiring: bool
) -> None:
    """Add the rules that hold a changed file, and the tests of those whose code has changed."""
    is_new = changes.is_new(path)
    verb = "added" if is_new else "changed"
    reason = f"holds {path}, {verb} by {changes.files[path]}"

    for holder in holders.find(changes.packages, path):
        rule = holder.rule
        is_named = rule.is_test and path in changes.named_tests
        changes_a_library = not rule.is_test and not is_wiring
        for target in selection.add_holder(holder, reason, is_named=is_named):
            target.files.append(path)
            if changes_a_library and _is_c_or_cpp(path):
                target.compiles_own_code = True
        # A new file in an old library, such as `xla_ops`, changes no old code.
        if changes_a_library and not is_new:
            _add_tests_of(changes, selection, library=rule)


def _add_former_holders(changes: AppliedChanges, selection: Selection, path: str) -> None:
    """Add the library that held a deleted file, since it must now build without it."""
    reason = f"held {path}, which {changes.files[path]} deletes"
    for former_holder in holders.find(changes.base_packages, path):
        rule = changes.packages.rule(former_holder.rule.label)
        if not rule or rule.is_test:
            continue
        for target in selection.add_holder(Holder(rule), reason):
            target.files.append(path)
        _add_tests_of(changes, selection, library=rule)


def _add_tests_of(changes: AppliedChanges, selection: Selection, *, library: Rule) -> None:
    """Add the tests in a library's own package that depend directly on it."""
    label = library.label
    for rule in changes.packages.rules(label.package, label.repository).values():
        if rule.is_test and label in rule.deps:
            selection.add_holder(Holder(rule), f"tests {label}", is_nearby=True)


# Scope.ALL


def changed_labels(changes: AppliedChanges) -> list[Label]:
    """Name the targets whose reverse deps make up `Scope.ALL`."""
    own_targets = _own_scope(changes).in_order()
    return [target.label for target in own_targets if not target.is_nearby]


def add_reverse_deps(changes: AppliedChanges, selection: Selection) -> None:
    """Add all that depends on the sets' targets, as far as the BUILD files show it."""
    users = _users_by_label(changes)
    queue = changed_labels(changes)
    seen = set(queue)
    for label in queue:  # the queue grows
        for rule in users[label]:
            if rule.label in seen:
                continue
            seen.add(rule.label)
            queue.append(rule.label)
            selection.add_holder(Holder(rule), f"depends on {label}", is_nearby=True)


@progress.step("reading every BUILD file")
def _users_by_label(changes: AppliedChanges) -> defaultdict[Label, list[Rule]]:
    """Map each label in the tree to the rules that name it as a dep or as an input."""
    users: defaultdict[Label, list[Rule]] = defaultdict(list)
    for path in changes.all_paths():
        if not roles.is_build_file(path):
            continue
        with contextlib.suppress(Misfit):  # a template, or a file that Bazel never loads
            for rule in changes.packages.rules(posixpath.dirname(path)).values():
                inputs = rule.labels("data", "tools", *FILE_ATTRIBUTES)
                for label in {*rule.deps, *inputs}:
                    users[label].append(rule)
    return users
