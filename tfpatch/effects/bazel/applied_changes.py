"""What the applied sets do to the tree's rules, read from the BUILD files as they are now."""

import functools
import posixpath

from tfpatch.effects.checkout import journal, passed, survey, transition
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.model.layout import cpp
from tfpatch.model.layout.packages import BUILD_NAMES, Packages, Rule, changed_rules
from tfpatch.model.tree import view
from tfpatch.model.tree.view import contents


class AppliedChanges:
    def __init__(self, checkout: Checkout) -> None:
        if not checkout.sets and not checkout.aside:
            raise BadInput(
                f"no sets are applied to {checkout.root}", hint="Run `tfpatch apply` first."
            )
        if gone := [applied.name for applied in checkout.aside]:
            raise Refused(
                f"the edits of {', '.join(gone)} are gone from the tree",
                hint="Apply that again, or revert it.",
            )
        self._checkout = checkout
        self.root = checkout.root
        self.tree = checkout.disk
        self.base = transition.base(checkout)
        self.packages = Packages(self.tree)
        self.base_packages = Packages(self.base)
        # Each changed file, and each test that a set names, with the names of those sets.
        self.files = {
            path: ", ".join(name for name, _ in history)
            for path, history in survey.histories(checkout.sets).items()
        }
        self.named_tests = {
            path: applied.name for applied in checkout.sets for path in applied.plan.tests
        }
        self._plans = [applied.plan for applied in checkout.sets]

    @property
    def consulted(self) -> list[str]:
        """All that has been read so far. An interrupted command shows in the journal."""
        return [
            *passed.consulted(self._checkout),
            str(self._checkout.state_folder / journal.JOURNAL),
        ]

    @functools.cached_property
    def sources(self) -> list[str]:
        """The changed files that exist, other than BUILD files."""
        return [
            p
            for p in sorted(self.files)
            if posixpath.basename(p) not in BUILD_NAMES and self.tree.read(p)
        ]

    def is_new(self, path: str) -> bool:
        return self.base.read(path) is None

    @functools.cached_property
    def changed_rules(self) -> list[tuple[Rule, Rule | None]]:
        """Each added or edited rule, with what it was before."""
        return [
            pair
            for path in sorted(self.files)
            for pair in changed_rules(self.base_packages, self.packages, path)
        ]

    def tests(self) -> list[Rule]:
        """The tests that the sets add, change or name."""
        added = [rule for rule, old in self.changed_rules if not old]
        holders = [
            rule
            for path in (*self.sources, *self.named_tests)
            for rule in self.packages.owners(path)
        ]
        return list({rule.label: rule for rule in added + holders if rule.is_test}.values())

    def sets_behind(self, rule: Rule) -> str:
        names = []
        for plan in self._plans:
            before, after = (
                Packages(side(self.tree, plan.changes)) for side in (view.before, view.after)
            )
            if any(
                other.label == rule.label
                for other, _ in changed_rules(before, after, rule.build_path)
            ):
                names.append(plan.name)
        return ", ".join(names) or "your own edit"

    @functools.cached_property
    def new_ops(self) -> dict[str, str]:
        """Each op that was not there before, with its file."""
        return {
            op: path
            for path in self.sources
            if path.endswith(".cc") and not path.endswith("_test.cc")
            for op in cpp.op_definitions(contents(self.tree, path))
            if op not in cpp.op_definitions(contents(self.base, path))
        }
