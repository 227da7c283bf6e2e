"""Pairs each Bazel rule that the user wrote for an op with the one that wiring writes instead."""

from collections.abc import Sequence

from tfpatch.ground.system.errors import Refused
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.packages import Packages, Rule, changed_rules
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Tree


class NotFaithful(Refused):
    """Derived wiring would not do what the user's does. The message says why."""


class Counterparts:
    """Three versions of a tree that has an op's sources, and how their new rules correspond."""

    def __init__(
        self,
        *,
        unwired: Tree,
        by_hand: Tree,
        derived: Tree,
        new_paths: Sequence[str],
        build_paths: Sequence[str],
    ) -> None:
        """Pair the rules, or raise NotFaithful.

        Args:
            new_paths: The files that the user has added.
            build_paths: The BUILD files that the user has edited.
        """
        self.unwired = Packages(unwired)
        self.by_hand = Packages(by_hand)
        self.derived = Packages(derived)
        self.new_paths = new_paths
        self.build_paths = build_paths
        self.pairs: dict[Label, Rule] = {}  # the derived rule, by the label of the user's
        self.sources: dict[Label, str] = {}  # a file of each of the user's rules that has any
        for path in sorted(new_paths, key=roles.is_header):
            self._pair_compilers(path)
        for path in build_paths:
            for rule, old in changed_rules(self.unwired, self.by_hand, path):
                if rule.is_generated_wrapper and not old:
                    self._pair_generator(rule)

    def _pair_compilers(self, path: str) -> None:
        users = self.by_hand.compiler_of(path)
        derived = self.derived.compiler_of(path)
        if not users or not derived:
            return
        if self.is_new(users) and self.is_new(derived):
            if self.pairs.setdefault(users.label, derived).label != derived.label:
                raise NotFaithful(f"wiring would share out the files of {users.label}")
            self.sources.setdefault(users.label, path)
        elif users.label != derived.label and not roles.is_header(path):
            raise NotFaithful(
                f"{users.label} builds {path}, and wiring would leave that to {derived.label}"
            )

    def _pair_generator(self, users: Rule) -> None:
        libraries = places.wrapped_library_names(users)
        for derived in self.derived.generated_wrappers(users.label.package):
            is_same_module = places.generated_module(derived) == places.generated_module(users)
            has_same_ops = places.wrapped_library_names(derived) == libraries
            if is_same_module and has_same_ops and self.is_new(derived):
                self.pairs[users.label] = derived

    def is_new(self, rule: Rule) -> bool:
        """Whether the tree had no rule of this name before it was wired."""
        return self.unwired.rule(rule.label) is None

    def users_rule(self, label: Label) -> Rule:
        """Return the user's rule of a pair."""
        rule = self.by_hand.rule(label)
        assert rule, "only rules of the user's are paired"
        return rule

    def of(self, label: Label) -> Rule | None:
        """Return the derived rule that takes the place of a target of the user's, if one does."""
        if label in self.pairs:
            return self.pairs[label]
        # Some releases offer each op library in core too, through an alias of the same name.
        if naming.is_op_library(label.name) and label.package == places.CORE:
            return self.pairs.get(label._replace(package=places.OPS))
        return None

    def translated(self, label: Label) -> Label:
        """Return the label that a target of the user's has once the wiring is derived."""
        derived = self.of(label)
        if derived:
            return derived.label
        return label

    def is_merged(self, label: Label) -> bool:
        """Whether wiring makes one rule of this rule of the user's and another."""
        derived_labels = [rule.label for rule in self.pairs.values()]
        return derived_labels.count(self.translated(label)) > 1


def is_kernel_or_helper(rule: Rule) -> bool:
    """Whether a rule is a C++ library of kernels, or of what they use."""
    is_among_kernels = f"{rule.label.package}/".startswith(
        (f"{places.KERNELS}/", f"{places.XLA_KERNELS}/")
    )
    return is_among_kernels and not rule.is_test and not is_python(rule)


def is_python(rule: Rule) -> bool:
    """Whether a rule builds, generates or tests Python."""
    return "py" in rule.kind.split("_") or rule.kind.startswith("pytype")
