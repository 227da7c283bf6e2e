"""Restates the edits that add an op as its sources, its `[[op]]`, and what wiring does not derive.

Each edit of a file that wiring touches meets one of three ends. It is *replaced*, if wiring derives
the like. It becomes an *extra*, an `[[edit]]` of or about a derived rule. Or it is *left* in the
file, and captured as any other edit is. `require_nothing_lost` then compares the outcome with the
user's tree. Whatever is in doubt raises NotFaithful, and the caller captures the edits literally.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfpatch.effects.authoring.capturing.hand_wiring import (
    counterparts,
    extras,
    listings,
    op_entries,
)
from tfpatch.effects.authoring.capturing.hand_wiring.counterparts import Counterparts, NotFaithful
from tfpatch.effects.authoring.capturing.hand_wiring.extras import Extra
from tfpatch.effects.authoring.capturing.hand_wiring.op_entries import Entries, Table
from tfpatch.effects.authoring.capturing.hand_wiring.serving import Releases
from tfpatch.effects.authoring.capturing.hand_wiring.unwiring import Unwiring
from tfpatch.effects.authoring.set_files import SetFiles
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import gitdiff
from tfpatch.model.layout import naming, places
from tfpatch.model.ops import roles
from tfpatch.model.sets import bare
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.check import run
from tfpatch.plan.planning.planner import plan_sets
from tfpatch.plan.set_plan import UnitKind
from tfpatch.plan.subject import Subject


@dataclass(kw_only=True)
class Derived:
    """The edits, restated."""

    entries: Entries
    user_wrapper: bytes | None = None  # the text for the first user op's `user_wrapper`
    left: dict[str, Change] = field(default_factory=dict)  # by path, what remains of each edit
    replaced: dict[str, list[str]] = field(default_factory=dict)  # by path, in words
    extras: list[Table] = field(default_factory=list)
    wired_paths: set[str] = field(default_factory=set)  # the files that wiring edits

    def add_to(self, files: SetFiles) -> None:
        """Add the entries to a set."""
        wrapper = self.user_wrapper
        for table in self.entries.ops:
            if wrapper and _has_user_wrapper(table):
                source = files.free_name(f"{naming.snake_case(table['name'])}_wrapper.py")
                files.files[source] = File(wrapper)
                table = {**table, "user_wrapper": source}
                wrapper = None  # it has the functions of all user ops
            files.add_entry("op", table)
        for table in self.entries.xla_kernels:
            files.add_entry("xla_kernel", table)
        for table in self.extras:
            files.add_entry("edit", table)


def _has_user_wrapper(op: Table) -> bool:
    return op.get("kind") == "user" and "wrapper" not in op


def is_wiring(edit: Change) -> bool:
    """Whether an edit is of a file to which wiring adds."""
    if not edit.before or not edit.after:
        return False
    return roles.is_build_file(edit.path) or listings.is_listing(edit.path)


class HandWiring:
    """Some edits of a checkout, which may add ops."""

    def __init__(self, edits: Sequence[Change], *, root: Path, by_hand: Tree) -> None:
        self._edits = edits
        self._root = root
        self._by_hand = by_hand
        self._before = view.before(by_hand, edits)
        self._wiring_edits = [edit for edit in edits if is_wiring(edit)]
        self._unwired = view.before(by_hand, self._wiring_edits)

    def entries(self, *, with_helpers: bool = True) -> Entries:
        """Find the ops and XLA kernels that the edits add."""
        return op_entries.find(
            self._edits, before=self._before, after=self._by_hand, with_helpers=with_helpers
        )

    def derive(self) -> Derived:
        """Restate the edits, or raise Refused."""
        # A helper's deps are derived only if it is built with the kernels, so try that first.
        try:
            return self._derive(self.entries(with_helpers=True))
        except NotFaithful:
            return self._derive(self.entries(with_helpers=False))

    def _derive(self, entries: Entries) -> Derived:
        derived = Derived(entries=entries, left={edit.path: edit for edit in self._edits})
        self._take_user_wrapper(derived)
        with History(self._root) as history:
            tree = self._wire(derived, history)
            rules = self._counterparts(tree)
            moved_imports = self._unwire_listings(derived, tree)

            kept = extras.of_all_rules(rules)
            for path in rules.build_paths:
                unwiring = Unwiring(path, rules, moved_imports=moved_imports)
                _leave(derived, path, unwiring.data, replaced=unwiring.replaced)
                kept += unwiring.extras

            for op in entries.ops:
                if deps := extras.deps_of_op_library(rules, entries.definitions[op["name"]]):
                    op["deps"] = {"definition": deps}
            releases = Releases(self._root, history, rules)
            for extra in kept:
                _keep(derived, extra, rules=rules, releases=releases.range_of(extra))
        return derived

    def _take_user_wrapper(self, derived: Derived) -> None:
        edit = derived.left.get(places.USER_OPS_PY)
        if not edit or not edit.before or not edit.after:
            return
        if any(map(_has_user_wrapper, derived.entries.ops)):
            old = edit.before.data
            derived.user_wrapper = listings.as_user_wrapper(old=old, users=edit.after.data)
            if derived.user_wrapper:
                _leave(derived, edit.path, old, replaced=["the wrapper, by `user_wrapper`"])

    def _wire(self, derived: Derived, history: History) -> Tree:
        """Return the tree that the sources and the entries give, with no wiring of the user's."""
        manifest_text = bare.manifest_text("captured", "1.0.0", {}, [])
        files = SetFiles({MANIFEST: File(manifest_text.encode())})
        sources = [edit for edit in derived.left.values() if not is_wiring(edit)]
        files.files["sources.patch"] = File(gitdiff.render(sources))
        files.add_entry("patch", {"source": "sources.patch"})
        derived.add_to(files)

        (plan,) = plan_sets([files.as_set("captured")], self._before, history)
        for unit in plan.units:
            if unit.kind is UnitKind.WIRING:
                derived.wired_paths.update(change.path for change in unit.changes)
        return view.after(self._before, plan.changes)

    def _counterparts(self, derived_tree: Tree) -> Counterparts:
        wiring_paths = [edit.path for edit in self._wiring_edits]
        return Counterparts(
            unwired=self._unwired,
            by_hand=self._by_hand,
            derived=derived_tree,
            new_paths=[edit.path for edit in self._edits if not edit.before],
            build_paths=list(filter(roles.is_build_file, wiring_paths)),
        )

    def _unwire_listings(self, derived: Derived, tree: Tree) -> list[str]:
        """Take the wiring out of all but BUILD files. Return the importers that lose a line."""
        modules = set()
        for path in derived.wired_paths.intersection(listings.IMPORTERS):
            old_modules = listings.imported_modules(contents(self._before, path))
            modules |= listings.imported_modules(contents(tree, path)) - old_modules

        importers = []
        for edit in self._wiring_edits:
            path = edit.path
            old = contents(self._before, path)
            users = contents(self._by_hand, path)
            if path in listings.IMPORTERS:
                data = listings.without_imports(old=old, users=users, modules=modules)
                if data != users:
                    importers.append(path)
                    _leave(derived, path, data, replaced=["the op's imports"])
            elif listings.is_listing(path):
                wired = contents(tree, path)
                data = listings.without_entries(path, old=old, users=users, derived=wired)
                if data != users:
                    _leave(derived, path, data, replaced=["the op's entries"])
        return importers

    def require_nothing_lost(self, derived: Derived, outcome: Tree) -> None:
        """Raise NotFaithful unless the tree that the set gives has all that the user's has."""
        for edit in self._edits:
            if outcome.read(edit.path) == edit.after:
                continue
            left = derived.left.get(edit.path)
            is_rewritten = left != edit or edit.path in derived.wired_paths
            if not is_rewritten or (left and not _has_words_of(left, outcome)):
                raise NotFaithful(f"the set would not give your edit of {edit.path} back")

        rules = self._counterparts(outcome)
        for extra in extras.of_all_rules(rules):
            raise NotFaithful(f"the rule {extra.table['rule']} would lack a part of yours")

        known = self._errors(self._by_hand, [edit.path for edit in self._edits])
        paths = sorted({*(edit.path for edit in self._edits), *derived.wired_paths})
        for (code, path), cause in self._errors(outcome, paths).items():
            if (code, path) not in known:
                raise NotFaithful(f"`check` would then fail: {path}: {cause}")

    def _errors(self, tree: Tree, paths: Sequence[str]) -> dict[tuple[str, str], str]:
        result = run.check_changes(Subject(tree, self._before, paths=paths), as_gate=True)
        return {(error.code, error.file): error.cause for error in result.errors}


def _leave(derived: Derived, path: str, data: bytes, *, replaced: list[str]) -> None:
    """Record what remains of a file's edit."""
    edit = derived.left.pop(path)
    assert edit.after, "only a file that exists is unwired"
    after = replace(edit.after, data=data)
    if after != edit.before:
        derived.left[path] = replace(edit, after=after)
    if replaced:
        derived.replaced[path] = replaced


def _keep(derived: Derived, extra: Extra, *, rules: Counterparts, releases: str) -> None:
    """Put an extra into the manifest, in the plainest form that holds it."""
    if extra.dep_of and not releases:
        is_for_kernels = counterparts.is_kernel_or_helper(rules.pairs[extra.dep_of])
        for op in derived.entries.ops:
            labels = set()
            for path in derived.entries.kernels[op["name"]]:
                labels.add(places.compiler_of(rules.derived, path).label)
            if is_for_kernels and labels == {rules.translated(extra.dep_of)}:
                deps = op.setdefault("deps", {}).setdefault("kernels", [])
                deps += [dep for dep in extra.table["add"]["deps"] if dep not in deps]
                return

    table = {**extra.table, "tensorflow": releases}
    for earlier in reversed(derived.extras):
        if _joined(earlier, table):
            return
    derived.extras.append(table)


def _joined(earlier: Table, table: Table) -> bool:
    """Add to an earlier entry what a later one adds or sets in the same rule, if that is all."""
    place = ("file", "rule", "tensorflow")
    if any(earlier.get(key) != table.get(key) for key in place):
        return False
    if not (earlier.keys() | table.keys()) <= {*place, "add", "set"}:
        return False
    for attribute, items in table.get("add", {}).items():
        held = earlier.setdefault("add", {}).setdefault(attribute, [])
        held += [item for item in items if item not in held]
    if "set" in table:
        earlier.setdefault("set", {}).update(table["set"])
    earlier["tensorflow"] = earlier.pop("tensorflow")  # it reads best as the last key
    return True


def _has_words_of(change: Change, tree: Tree) -> bool:
    """Whether a tree has each word that a change adds to a file. Wiring may lay lists out anew."""
    if not change.after or not change.before:
        return bool(change.after) == bool(tree.read(change.path))
    old = _words(change.before.data)
    wanted = _words(change.after.data)
    present = _words(contents(tree, change.path))
    return all(present[word] >= wanted[word] for word in wanted - old)


def _words(data: bytes) -> Counter[str]:
    return Counter(re.findall(r"\w+", plain_text.decode(data)))
