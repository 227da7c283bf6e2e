"""The description of a run, for changes that a tree shows whole, as `--prebuilt` has them."""

import pytest
from wheel_facts import Facts

import ops
from tfpatch.ground.system.files import File
from tfpatch.model.layout import places
from tfpatch.model.tree.view import EmptyTree, Overlay
from tfpatch.plan.run import on_tree
from tfpatch.plan.run.dependence import ReachedCode
from tfpatch.plan.run.describing import describe
from tfpatch.plan.run.impact import Impact
from tfpatch.plan.run.reasons import Cause, Reason

DEFINITIONS = "tensorflow/core/ops/manip_ops.cc"
KERNEL = "tensorflow/core/kernels/roll_op.cc"
HEADER = "tensorflow/core/kernels/roll_op.h"
MODULE = "tensorflow/python/ops/manip_ops.py"
STOCK_TEST = "tensorflow/python/ops/manip_ops_test.py"
SOURCE = "tensorflow/core/ops/mine.cc"
NEW_TEST = "tensorflow/python/ops/mine_test.py"

STOCK = {
    DEFINITIONS: ops.definition("Roll"),
    KERNEL: ops.kernel("Roll"),
    HEADER: "#pragma once\n",
    MODULE: "def roll(x):\n  return x\n",
    STOCK_TEST: "tf.roll(x)\n",
    places.USER_OPS_PY: "def my_fact():\n  pass\n",
    places.XLA_ALLOWLIST: 'auto ops = {"Abs", "Tan"};\n',
    places.GRADIENT_EXCLUSIONS: 'std::array<OpIndexInfo, 1> a = {{\n{"Abs"},\n}};\n',
}
NEW_OP = {
    SOURCE: ops.definition("Mine") + ops.kernel("Mine"),
    "tensorflow/python/ops/mine.py": "",
    NEW_TEST: "tf.mine(x)\n",
}


def with_files(tree, texts):
    """Lay these texts over a tree. None deletes a file."""
    files = {}
    for path, text in texts.items():
        files[path] = None if text is None else File(text.encode())
    return Overlay(tree, files)


def described(changes):
    base = with_files(EmptyTree(), STOCK)
    planned = on_tree.plan(base=base, tree=with_files(base, changes), paths=changes)
    return describe(planned, Facts())


def appended(path, text):
    return {path: STOCK[path] + text}


def replaced(path, old, new):
    return {path: STOCK[path].replace(old, new)}


def impact_of(description):
    (change,) = description.changes
    return change.impact


@pytest.mark.parametrize(
    ("change", "impact"),
    [
        (replaced(places.XLA_ALLOWLIST, '"Tan"', '"Tan",\n  "Mine"'), Impact.WIRING),
        (replaced(places.XLA_ALLOWLIST, '"Tan"', '"Mine"'), Impact.BEHAVIOUR),
        (replaced(places.XLA_ALLOWLIST, '"Tan"', '"Tan", "Roll"'), Impact.BEHAVIOUR),
        (replaced(places.GRADIENT_EXCLUSIONS, "1> a = {{", '2> a = {{{"Mine"},'), Impact.WIRING),
        (appended(MODULE, "from tensorflow.python.ops.mine import *\n"), Impact.WIRING),
        (appended(MODULE, "from tensorflow.python.ops import gen_mine\n"), Impact.WIRING),
        (appended(MODULE, "from tensorflow.python.ops.mine import roll\n"), Impact.ADDITION),
        (appended(MODULE, "from tensorflow.python.ops.gen_nn_ops import *\n"), Impact.ADDITION),
        (appended(MODULE, "def turn(x):\n  pass\n"), Impact.ADDITION),
        (appended(MODULE, "def roll(x):\n  pass\n"), Impact.BEHAVIOUR),
        (appended(MODULE, "def (\n"), Impact.BEHAVIOUR),
        (replaced(MODULE, "return x", "return -x"), Impact.BEHAVIOUR),
        ({MODULE: None}, Impact.BEHAVIOUR),
        (appended(places.USER_OPS_PY, "def mine():\n  pass\n"), Impact.WIRING),
        (appended(places.USER_OPS_PY, "def my_fact():\n  return 1\n"), Impact.BEHAVIOUR),
        (appended(DEFINITIONS, ops.registration("Other")), Impact.ADDITION),
        (replaced(DEFINITIONS, "Roll", "Other"), Impact.BEHAVIOUR),
        (appended(KERNEL, "int x;\n"), Impact.BEHAVIOUR),
        (appended(KERNEL, ""), Impact.NONE),
        (appended(STOCK_TEST, "tf.roll(y)\n"), Impact.NONE),
    ],
)
def test_the_impact_of_a_change_beside_a_new_op(change, impact):
    assert impact_of(described(NEW_OP | change)) is impact


def test_an_old_op_may_join_the_allowlist_with_its_new_xla_kernel():
    kernel = {f"{places.XLA_KERNELS}/roll_op.cc": 'REGISTER_XLA_OP(Name("Roll"), RollOp);\n'}
    entry = replaced(places.XLA_ALLOWLIST, '"Tan"', '"Tan", "Roll"')
    assert impact_of(described(kernel | entry)) is Impact.WIRING


def test_an_op_in_an_existing_file_is_built_and_the_file_is_not_covered():
    description = described(appended(DEFINITIONS, ops.registration("Other")))
    assert description.new_ops == {"Other": DEFINITIONS}
    assert description.changed_sources == [DEFINITIONS]
    assert description.missing_changes == []
    (omission,) = description.not_covered
    assert str(omission) == f"{DEFINITIONS}: changes to existing code"


def test_an_addition_that_no_rule_builds_is_missing():
    description = described(appended(MODULE, "def turn(x):\n  pass\n"))
    assert description.with_only_built([MODULE]).missing_changes == []
    assert description.with_only_built([]).missing_changes == [MODULE]


def test_only_a_modules_new_statements_are_loaded_and_they_keep_their_lines():
    text = "def roll(x):\n  return -x\n@decorated\ndef turn(x):\n  pass\n"
    description = described({MODULE: text})
    assert description.changed_modules == {MODULE: b"\n\n@decorated\ndef turn(x):\n  pass\n"}
    assert description.missing_changes == [MODULE]
    (omission,) = description.not_covered
    assert omission.reason.cause is Cause.CHANGES_OLD_STATEMENTS


def test_a_changed_test_of_tensorflows_runs_unless_it_tests_a_change():
    test = appended(STOCK_TEST, "tf.roll(y)\n")
    assert described(test).runnable_tests == [STOCK_TEST]
    assert described(test | appended(KERNEL, "int x;\n")).runnable_tests == []


def test_code_that_includes_a_changed_header_is_compiled_and_its_test_is_not_run():
    source = {SOURCE: ops.definition("Mine") + ops.kernel("Mine", includes=[HEADER])}
    description = described(NEW_OP | source | appended(HEADER, "int x;\n"))
    assert description.sources == (SOURCE,)
    assert description.tests_not_run == {NEW_TEST: Reason(Cause.DEPENDS_ON_CHANGE, path=HEADER)}


def test_a_test_that_reaches_no_new_code_can_only_be_testing_the_change():
    description = described(NEW_OP | appended(KERNEL, "int x;\n"))
    assert description.runnable_tests == [NEW_TEST]
    nothing = ReachedCode(cpp={}, python={}, set_names=[on_tree.ALL_SETS])
    reason = description.why_not_run(b"tf.mine(x)\n", nothing)
    assert reason == Reason(Cause.DEPENDS_ON_CHANGE, path=KERNEL)
