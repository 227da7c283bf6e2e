"""Choosing those of TensorFlow's own tests that a new or changed op can break."""

from collections.abc import Iterator
from typing import NamedTuple

from tfpatch.effects.bazel import holders
from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.holders import Holder
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import cpp, places
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import contents

_REASONS_FOR_ANY_OP = {
    places.API_DEF_TEST: "checks that each op has an api_def",
    places.API_COMPATIBILITY_TEST: "compares the public API with the goldens",
    places.GRADIENT_EXCLUSIONS_TEST: "checks the gradient exclusions",
}


class UpstreamTest(NamedTuple):
    """One of TensorFlow's tests, or its API generator, and the reason to run it."""

    holder: Holder
    reason: str


def find(changes: AppliedChanges) -> Iterator[UpstreamTest]:
    """Yield the tests that the changes call for, as far as this release has them."""
    for label, reason in _wanted_labels(changes).items():
        rule = changes.packages.rule(label)
        if rule and rule.kind != "alias":
            yield UpstreamTest(holder=Holder(rule), reason=reason)
    for holder in holders.find(changes.packages, places.SHAPE_FUNCTION_TEST_FILE):
        if holder.rule.is_test:
            yield UpstreamTest(holder=holder, reason="checks that each op has a shape function")


def _wanted_labels(changes: AppliedChanges) -> dict[Label, str]:
    """Return the tests that are known by their labels, each with the reason."""
    reasons = dict(_REASONS_FOR_ANY_OP)
    if any(path.startswith(places.XLA_KERNELS) for path in changes.files):
        reasons[places.XLA_ALLOWLIST_TEST] = "checks the XLA allowlist"
    for path in changes.files:
        if path.startswith(places.OP_HISTORY_FILES) or _may_change_an_op(changes, path):
            reasons[places.OLD_GRAPHS_TEST] = f"checks that old graphs survive the change to {path}"
    reasons[places.ROOT_INIT_GEN] = "generates the public API"
    return reasons


def _may_change_an_op(changes: AppliedChanges, path: str) -> bool:
    """Return whether the sets may change or remove the definition of an op in this file."""
    if not roles.is_cpp_source(path) or roles.is_cpp_test(path):
        return False  # a test's ops are in no graph that must still load
    old_definitions = cpp.op_definitions(contents(changes.base, path))
    if not old_definitions:
        return False

    new_definitions = cpp.op_definitions(contents(changes.tree, path))
    for op, definition in old_definitions.items():
        # Where a macro or a variable supplies a part, source cannot show that it is the same.
        if new_definitions.get(op) != definition or not definition.is_literal:
            return True
    return False
