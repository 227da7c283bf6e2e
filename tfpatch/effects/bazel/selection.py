"""The targets that a run will build, each with its reasons, and those that were passed over."""

from dataclasses import dataclass, field

from tfpatch.effects.bazel.holders import Holder
from tfpatch.ground.text.starlark.labels import Label


@dataclass(kw_only=True)
class Target:
    """A target to build or test, and how it is related to the sets."""

    label: Label
    is_test: bool
    reasons: list[str] = field(default_factory=list)  # as `targets --why` prints them
    # A set, the scope or the user names it, so no tag or filter may leave it out.
    is_named: bool = False
    # It is here only because it depends on what the sets change.
    is_nearby: bool = False
    # A set adds its rule.
    is_added: bool = False
    # It compiles C++ that the sets add or change, so it is built first.
    compiles_own_code: bool = False
    # The changed files that it builds or runs.
    files: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Selection:
    """The targets to build, and those that were passed over."""

    targets: dict[Label, Target] = field(default_factory=dict)
    left_out: dict[Label, str] = field(default_factory=dict)  # each with the reason

    def add(
        self,
        label: Label,
        reason: str,
        *,
        is_test: bool,
        is_named: bool = False,
        is_nearby: bool = False,
    ) -> Target:
        """Add a target, or one more reason for it. The strongest reason decides how it is run."""
        if label not in self.targets:
            self.targets[label] = Target(label=label, is_test=is_test, is_nearby=is_nearby)
        self.left_out.pop(label, None)

        target = self.targets[label]
        if is_named:
            target.is_named = True
        if not is_nearby:
            target.is_nearby = False
        if reason not in target.reasons:
            target.reasons.append(reason)
        return target

    def add_holder(
        self, holder: Holder, reason: str, *, is_named: bool = False, is_nearby: bool = False
    ) -> list[Target]:
        """Add and return a rule's targets, unless it is tagged manual and nobody names it."""
        rule = holder.rule
        is_manual = "manual" in rule.build.certain_strings(rule.call.attributes.get("tags"))
        added = []
        for label in holder.labels:
            if is_named or not is_manual or label in self.targets:
                target = self.add(
                    label, reason, is_test=rule.is_test, is_named=is_named, is_nearby=is_nearby
                )
                added.append(target)
            elif not is_nearby:  # nobody would miss one that is merely nearby
                self.left_out[label] = "it is tagged manual, and no set names it"
        return added

    def in_order(self) -> list[Target]:
        """List the targets in the order of their labels."""
        return [self.targets[label] for label in sorted(self.targets)]
