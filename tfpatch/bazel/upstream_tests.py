"""TensorFlow's own tests that a new or changed op can break."""

from collections.abc import Iterator

from tfpatch.bazel.affected import Affected
from tfpatch.edits.labels import Label
from tfpatch.layout import cpp, places
from tfpatch.layout.packages import Rule
from tfpatch.tree.view import contents

_FOR_ANY_OP = {
    "//tensorflow/core/api_def:api_test": "checks that each op has an api_def",
    "//tensorflow/tools/api/tests:api_compatibility_test": ("compares the public API with the goldens"),
    "//tensorflow/python/eager:gradient_input_output_exclusions_test": ("checks the gradient exclusions"),
}
_XLA_ALLOWLIST_TEST = "//tensorflow/compiler/jit:compilation_passes_test"
_OLD_GRAPHS_TEST = "//tensorflow/core/ops/compat:backwards_compatibility_test"
# Its rule has had three names, so it is found by its file.
_SHAPE_TEST_FILE = f"{places.OPS}/shape_function_test.cc"


def find(affected: Affected) -> Iterator[tuple[Rule, str | None, str]]:
    """Yield each test that the tree has: its rule, its file if that matters, and the reason."""
    wanted = dict(_FOR_ANY_OP)
    if any(path.startswith(places.XLA_KERNELS) for path in affected.files):
        wanted[_XLA_ALLOWLIST_TEST] = "checks the XLA allowlist"
    if changed := _changed_ops(affected):
        wanted[_OLD_GRAPHS_TEST] = f"checks that old graphs can still use {', '.join(changed)}"
    wanted[str(places.ROOT_INIT_GEN)] = "generates the public API"

    for label, reason in wanted.items():
        rule = affected.packages.rule(Label.parse(label))
        if rule and rule.kind != "alias":
            yield rule, None, reason
    if rule := affected.packages.test_of(_SHAPE_TEST_FILE):
        yield rule, _SHAPE_TEST_FILE, "checks that each op has a shape function"


def _changed_ops(affected: Affected) -> list[str]:
    """Name the ops whose definitions the sets change or remove."""
    changed = []
    for path in affected.files:
        old = contents(affected.base, path)
        if not path.endswith(".cc") or path.endswith("_test.cc") or b"REGISTER_OP" not in old:
            continue
        new_definitions = cpp.op_definitions(contents(affected.tree, path))
        for name, definition in cpp.op_definitions(old).items():
            # Where a macro or a variable supplies a part, source cannot show that it is the same.
            if new_definitions.get(name) != definition or not definition.is_literal:
                changed.append(name)
    return sorted(changed)
