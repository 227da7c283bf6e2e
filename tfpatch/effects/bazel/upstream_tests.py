"""TensorFlow's own tests that a new or changed op can break."""

from collections.abc import Iterator

from tfpatch.effects.bazel import holders
from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.holders import Holder
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import cpp, places
from tfpatch.model.tree.view import contents

_FOR_ANY_OP = {
    "//tensorflow/core/api_def:api_test": "checks that each op has an api_def",
    "//tensorflow/tools/api/tests:api_compatibility_test": (
        "compares the public API with the goldens"
    ),
    "//tensorflow/python/eager:gradient_input_output_exclusions_test": (
        "checks the gradient exclusions"
    ),
}
_XLA_ALLOWLIST_TEST = "//tensorflow/compiler/jit:compilation_passes_test"
_OLD_GRAPHS_TEST = "//tensorflow/core/ops/compat:backwards_compatibility_test"
_HISTORY_OF_OPS = f"{places.OPS}/compat/ops_history"
# Its rule has had three names, so it is found by its file.
_SHAPE_TEST_FILE = f"{places.OPS}/shape_function_test.cc"


def find(affected: Affected) -> Iterator[tuple[Holder, str]]:
    """Yield each test that the tree has, with the reason to run it."""
    wanted = dict(_FOR_ANY_OP)
    if any(path.startswith(places.XLA_KERNELS) for path in affected.files):
        wanted[_XLA_ALLOWLIST_TEST] = "checks the XLA allowlist"
    for path in affected.files:
        if path.startswith(_HISTORY_OF_OPS) or _changes_an_op(affected, path):
            wanted[_OLD_GRAPHS_TEST] = f"checks that old graphs survive the change to {path}"
    wanted[str(places.ROOT_INIT_GEN)] = "generates the public API"

    for label, reason in wanted.items():
        rule = affected.packages.rule(Label.parse(label))
        if rule and rule.kind != "alias":
            yield Holder(rule), reason
    for holder in holders.find(affected.packages, _SHAPE_TEST_FILE):
        if holder.rule.is_test:
            yield holder, "checks that each op has a shape function"


def _changes_an_op(affected: Affected, path: str) -> bool:
    """Whether the sets may change or remove the definition of an op in this file."""
    old = contents(affected.base, path)
    if not path.endswith(".cc") or path.endswith("_test.cc") or b"REGISTER_OP" not in old:
        return False
    new_definitions = cpp.op_definitions(contents(affected.tree, path))
    for name, definition in cpp.op_definitions(old).items():
        # Where a macro or a variable supplies a part, source cannot show that it is the same.
        if new_definitions.get(name) != definition or not definition.is_literal:
            return True
    return False
