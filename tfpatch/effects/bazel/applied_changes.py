"""What a checkout's applied sets do to its files and rules."""

import functools
from collections.abc import Iterator

from tfpatch.effects.checkout import baselines, stacks
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import places
from tfpatch.model.layout.packages import ChangedRule, Packages, Rule, changed_rules
from tfpatch.model.ops import roles
from tfpatch.model.tree import view
from tfpatch.model.tree.signs import BAZEL_WORKSPACE_FILES, MARKER


class AppliedChanges:
    """The difference between a checkout as it is now, and the same without its sets.

    Files are read as they are on disk, so the user's own edits of the sets' files count too.

    Attributes:
        checkout, root: The checkout as it was opened, and its folder.
        tree, packages: Its files and its rules, as they are now.
        base, base_packages: The same without the sets.
        files: Each file that the sets change, with their names, as in "a, b".
        named_tests: Each test file that a set names, with the name of that set.
    """

    def __init__(self, checkout: Checkout) -> None:
        _require_sets(checkout)
        _require_workspace(checkout)
        self.checkout = checkout
        self.root = checkout.root
        self.tree = checkout.disk
        self.packages = Packages(self.tree)
        self.base = baselines.tree_without_sets(checkout)
        self.base_packages = Packages(self.base)
        self._plans = [applied.plan for applied in checkout.sets]

        self.files: dict[str, str] = {}
        for path, layers in stacks.by_file(checkout.sets).items():
            self.files[path] = ", ".join(layer.applied.name for layer in layers)

        self.named_tests: dict[str, str] = {}
        for applied in checkout.sets:
            for path in applied.plan.tests:
                self.named_tests[path] = applied.name

    @functools.cached_property
    def sources(self) -> list[str]:
        """The changed files that exist, other than BUILD files."""
        sources = []
        for path in sorted(self.files):
            if not roles.is_build_file(path) and self.tree.read(path):
                sources.append(path)
        return sources

    @property
    def is_tensorflow(self) -> bool:
        return self.tree.read(MARKER) is not None

    def all_paths(self) -> Iterator[str]:
        """Yield the files of the project's own packages, changed or not."""
        folders = (places.TOP,) if self.is_tensorflow else places.source_roots(self.tree)
        for folder in folders:
            yield from view.walk(self.tree, folder)
        if not self.is_tensorflow:
            yield from filter(roles.is_build_file, self.tree.entries(""))

    def is_new(self, path: str) -> bool:
        """Return whether the tree without the sets lacks this file."""
        return self.base.read(path) is None

    @functools.cached_property
    def changed_rules(self) -> list[ChangedRule]:
        """Each added or edited rule, with what it was before."""
        changed: list[ChangedRule] = []
        for path in sorted(self.files):
            changed += changed_rules(self.base_packages, self.packages, path)
        return changed

    def tests(self) -> list[Rule]:
        """List the tests that the sets add, change or name."""
        rules = [rule for rule, old_rule in self.changed_rules if old_rule is None]
        for path in (*self.sources, *self.named_tests):
            rules += self.packages.owners(path)
        tests_by_label = {rule.label: rule for rule in rules if rule.is_test}
        return list(tests_by_label.values())

    def sets_behind(self, rule: Rule) -> list[str]:
        """Name the sets that add or edit a rule. There are none if only the user has edited it."""
        return self._sets_by_rule.get(rule.label, [])

    @functools.cached_property
    def _sets_by_rule(self) -> dict[Label, list[str]]:
        """Compare each set's BUILD files before and after that set."""
        sets_by_rule: dict[Label, list[str]] = {}
        for plan in self._plans:
            before = Packages(view.before(self.tree, plan.changes))
            after = Packages(view.after(self.tree, plan.changes))
            for change in plan.changes:
                for rule, _ in changed_rules(before, after, change.path):
                    sets_by_rule.setdefault(rule.label, []).append(plan.name)
        return sets_by_rule


def _require_sets(checkout: Checkout) -> None:
    """Refuse a checkout in which a build would say nothing about any set, or about one of them."""
    if checkout.aside:
        names = ", ".join(applied.name for applied in checkout.aside)
        raise Refused(
            f"the edits of {names} are gone from the tree", hint="Apply that again, or revert it."
        )
    if not checkout.sets:
        raise BadInput(f"no sets are applied to {checkout.root}", hint="Run `tfpatch apply` first.")


def _require_workspace(checkout: Checkout) -> None:
    """Refuse another project that is no Bazel workspace. Bazel would use one further up."""
    if not any(checkout.disk.read(path) for path in (MARKER, *BAZEL_WORKSPACE_FILES)):
        raise BadInput(f"{checkout.root} is not a Bazel workspace")
