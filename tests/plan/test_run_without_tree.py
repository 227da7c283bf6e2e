"""The description of a run, for sets that are planned with no tree, as `try` plans them."""

import pytest
from packaging.version import Version
from wheel_facts import Facts

import ops
from scenario import Project
from tfpatch.ground.system.errors import Refused, lines_of
from tfpatch.ground.system.say import say_nothing
from tfpatch.model.layout import places
from tfpatch.model.sets import library, locations
from tfpatch.plan.run import without_tree
from tfpatch.plan.run.describing import describe
from tfpatch.plan.run.reasons import Cause, Reason

ROLL = "tensorflow/core/kernels/roll_op.cc"
HEADER = "tensorflow/core/util/helper.h"
MODULE = "tensorflow/python/ops/manip_ops.py"
SOURCE = "tensorflow/core/ops/mine.cc"
TEST = "tensorflow/python/ops/mine_test.py"
ONLY_A_TEST = {"python/ops/mine_test.py": "tf.roll(x)"}


@pytest.fixture
def author(tmp_path, capfdbinary):
    return Project(tmp_path / "tree", capfdbinary)


def plan(*sets):
    words = [str(word) for word in sets]
    loaded = library.resolve(words, (), locations.bundled_folder(), note=say_nothing)
    return without_tree.plan(loaded, Version("2.16.1"))


def described(*sets, **facts):
    return describe(plan(*sets), Facts(**facts))


def append(path, text="this is not code"):
    return f"[[edit]]\nfile = '{path}'\nappend = '''{text}'''\n"


def new_op(*, includes=(), test="tf.mine(x)", module=""):
    return {
        "core/ops/mine.cc": ops.definition("Mine") + ops.kernel("Mine", includes=includes),
        "python/ops/mine.py": module,
        "python/ops/mine_test.py": test,
    }


def depends_on(path):
    return Reason(Cause.DEPENDS_ON_CHANGE, path=path)


def write_patch(author, diff, files=None):
    body = '[[patch]]\nsource = "a.patch"\n'
    return author.write_set("mine", body, files, extra={"a.patch": diff})


def test_each_file_of_the_bundled_sets_has_its_place():
    description = described("user_ops", "standard_ops", "xla")
    assert description.generated_modules == {
        "tensorflow.python.ops.gen_x_do_nothing_op": ["XDoNothing"],
        Facts.user_ops_module: ["XZeroOut"],
    }
    assert len(description.sources) == 4
    assert description.user_wrappers == ("tensorflow/python/user_ops/XZeroOut.wrapper",)
    assert len(description.runnable_tests) == 3
    assert description.has_xla
    assert description.not_covered == ()
    assert description.data_files == ()


def test_a_wheel_without_xla_headers_runs_all_but_xla():
    description = described("xla", version="1.15.5", has_xla_headers=False)
    (omission,) = description.not_covered
    assert omission.path.startswith(places.XLA_KERNELS)
    assert str(omission.reason) == "the wheel of TensorFlow 1.15.5 has no tf2xla headers"
    assert list(description.tests_not_run.values()) == [omission.reason]
    assert not description.has_xla


def test_files_that_are_not_plain_cpp_or_python_are_told_apart(author):
    files = {
        "core/kernels/mine.cu.cc": "",
        "core/kernels/fast.c": "",
        "core/kernels/mine.h": "",
        "mine/BUILD": "",
        "mine/table.txt": "",
    }
    description = described(author.write_set("mine", "", files))
    assert description.sources == ()
    assert description.gpu_sources == ("tensorflow/core/kernels/mine.cu.cc",)
    assert description.other_sources == ("tensorflow/core/kernels/fast.c",)
    assert description.data_files == ("tensorflow/core/kernels/fast.c", "tensorflow/mine/table.txt")


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("core/kernels/mine_test.cc", "", Cause.NO_GTEST),
        ("python/ops/test_mine.py", "def test_it(): pass", Cause.TEST_IS_MISNAMED),
        (
            "python/ops/mine_test.py",
            "from tensorflow.compiler.tests import xla_test",
            Cause.NO_XLA_TEST_MODULE,
        ),
    ],
)
def test_a_test_that_no_wheel_can_run_is_listed_with_its_cause(author, path, text, cause):
    description = described(author.write_set("mine", "", {path: text}))
    assert description.tests_not_run == {f"tensorflow/{path}": Reason(cause)}


@pytest.mark.parametrize(
    ("path", "line", "test", "depends"),
    [
        (ROLL, "x", "tf.roll(x)", True),
        (ROLL, "x", "helper(x)", True),
        (ROLL, "x", "tf.mine(tf.roll(x))", True),
        (ROLL, "x", "tf.mine(x)", False),
        ("tensorflow/core/api_def/base_api/api_def_Roll.pbtxt", "x", "tf.mine(x)", False),
        ("tensorflow/core/kernels/cwise_op_add.cc", "x", "tf.mine(x) + 1", True),
        ("tensorflow/core/framework/tensor.cc", "x", "tf.mine(x)", True),
        (MODULE, "x = 1", "tf.mine(x)", True),
        (MODULE, "import evil", "tf.mine(x)", True),
        (MODULE, "from tensorflow.python.ops.mine import *  # for its names", "f()", False),
        (MODULE, "from tensorflow.python.ops import gen_mine", "f()", False),
        (MODULE, "from tensorflow.python.ops import mine, math_ops", "f()", True),
        (MODULE, "from evil import mine", "f()", True),
        (MODULE, "from tensorflow.python.ops import mine; roll = None", "f()", True),
        (places.USER_OPS_PY, "def mine(x): return x", "tf.mine(x)", True),
        (places.XLA_ALLOWLIST, '"Mine",', "f()", False),
        (places.XLA_ALLOWLIST, '"Mine", "Roll",', "f()", True),
        (places.XLA_ALLOWLIST, 'if (op == "Mine") return;', "f()", True),
        (places.XLA_ALLOWLIST, "return;", "f()", True),
        (places.GRADIENT_EXCLUSIONS, '{"Mine", 1, {0}},', "f()", False),
        (places.RELEASED_OPS, 'op { name: "Mine" }', "f()", False),
        (places.RELEASED_OPS, 'op { name: "Roll" }', "f()", True),
        ("tensorflow/core/BUILD", "x", "f()", False),
        ("tensorflow/core/kernels/roll_op_test.cc", "x", "tf.roll(x)", False),
        ("RELEASE.md", "x", "f()", False),
    ],
)
def test_which_changes_a_test_depends_on(author, path, line, test, depends):
    description = described(author.write_set("mine", append(path, line), new_op(test=test)))
    expected = depends_on(path) if depends else None
    assert description.tests[TEST].obstacle == expected


@pytest.mark.parametrize(
    ("hunk", "is_missing"),
    [
        ('@@ -1,2 +1,2 @@\n-"Abs", "Roll",\n+"Abs", "Mine", "Roll",\n "Tan",\n', False),
        ('@@ -1,2 +1,2 @@\n-"Abs", "Roll",\n+"Abs", "Mine",\n "Tan",\n', True),
        ('@@ -1,2 +1,3 @@\n-"Roll",\n }, {\n+"Mine",\n+"Roll",\n', True),
    ],
    ids=["adds", "also-removes", "also-moves"],
)
def test_a_hunk_that_lists_a_new_op_must_do_nothing_else(author, hunk, is_missing):
    diff = f"--- a/{places.XLA_ALLOWLIST}\n+++ b/{places.XLA_ALLOWLIST}\n{hunk}"
    description = described(write_patch(author, diff, new_op()))
    assert bool(description.missing_changes) == is_missing


def test_a_test_depends_on_what_its_wrapper_calls(author):
    folder = author.write_set("mine", append(ROLL), new_op(module="manip_ops.roll(x)"))
    assert described(folder).tests_not_run == {TEST: depends_on(ROLL)}


@pytest.mark.parametrize(
    ("text", "imports_it"),
    [
        ("from tensorflow.python.ops import manip_ops", True),
        ("from tensorflow.python.ops import (\n  a,\n  manip_ops,\n)", True),
        ("def f():\n  from tensorflow.python.ops.manip_ops import roll", True),
        ("import tensorflow.python.ops.manip_ops as m", True),
        ("from tensorflow.python.ops import gen_manip_ops  # not manip_ops", False),
    ],
)
def test_a_test_that_imports_a_changed_module_depends_on_any_set(author, text, imports_it):
    fix = author.write_set("fix", append(MODULE))
    mine = author.write_set("mine", "", new_op(test=text))
    assert bool(described(fix, mine).tests_not_run) == imports_it


def test_code_that_includes_a_changed_header_is_not_compiled(author):
    description = described(author.write_set("mine", append(HEADER), new_op(includes=[HEADER])))
    assert description.sources == ()
    assert description.modules == ()
    assert description.tests_not_run == {TEST: description.absent_ops["Mine"]}
    assert [str(omission) for omission in description.not_covered] == [
        f"{HEADER}: changes to existing code",
        f"Mine needs the change to {HEADER}",
        f"{SOURCE}: not compiled",
    ]


def test_another_sets_change_counts_where_it_is_required(author):
    fix = author.write_set("fix", append(HEADER))
    alone = author.write_set("alone", "", new_op())
    assert described(fix, alone).runnable_tests == [TEST]
    on_top = author.write_set("on_top", 'requires = ["fix"]', new_op())
    assert described(fix, on_top).tests_not_run == {TEST: depends_on(HEADER)}


def test_a_changed_test_of_tensorflows_is_listed_as_not_run(author):
    stock_test = "tensorflow/python/kernel_tests/manip_ops_test.py"
    description = described(author.write_set("mine", append(stock_test), new_op()))
    assert description.runnable_tests == [TEST]
    assert description.tests_not_run == {stock_test: Reason(Cause.TEST_IS_UNREAD)}


def test_an_op_that_the_wheel_has_is_not_tested_under_another_name(author):
    files = {"core/ops/a.cc": ops.definition("Roll"), "python/ops/mine_test.py": "tf.turn(x)"}
    description = described(author.write_set("mine", "", files))
    assert str(description.tests_not_run[TEST]) == "the wheel already has Roll"


def test_a_kernel_whose_definition_is_in_a_change_is_not_built(author):
    definition = append("tensorflow/core/ops/manip_ops.cc", ops.registration("Mine"))
    files = {"core/kernels/mine.cc": ops.kernel("Mine"), "python/ops/mine_test.py": "tf.mine(x)"}
    description = described(author.write_set("mine", definition, files))
    assert description.sources == ()
    assert description.tests_not_run == {TEST: Reason(Cause.OP_HAS_NO_DEFINITION, op="Mine")}


def test_a_set_of_tests_alone_depends_on_the_other_sets_changes(author):
    fix = author.write_set("fix", append(ROLL))
    tests = author.write_set("tests", "", ONLY_A_TEST)
    assert described(tests).runnable_tests == [TEST]
    assert described(fix, tests).tests_not_run == {TEST: depends_on(ROLL)}


@pytest.mark.parametrize(
    ("path", "change", "depends"),
    [
        ("third_party/eigen3/workspace.bzl", 'replace = "old"\nwith = "new"', True),
        ("tensorflow/core/kernels/BUILD", 'rule = "roll_op"\nadd.copts = ["-DFAST"]', True),
        ("tensorflow/python/BUILD", 'rule = "tests"\nadd.srcs = ["ops/mine_test.py"]', False),
    ],
)
def test_a_test_of_a_change_to_the_build(author, path, change, depends):
    folder = author.write_set("fix", f'[[edit]]\nfile = "{path}"\n{change}\n', ONLY_A_TEST)
    assert bool(described(folder).tests_not_run) == depends


def plan_new_file(author, name):
    return plan(write_patch(author, f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x\n"))


@pytest.mark.parametrize("prefix", ["", "b/", "tensorflow/", "my-tensorflow/", "src/tensorflow/"])
@pytest.mark.parametrize("path", [TEST, "third_party/mine/mine.h"])
def test_a_new_file_has_its_path_whatever_the_checkout_is_called(author, prefix, path):
    assert list(plan_new_file(author, prefix + path).added) == [path]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("mine/a.cc", "may be mine/a.cc or a.cc"), ("b/../a.cc", "'../a.cc'")],
)
def test_a_new_file_with_no_sure_path_is_refused(author, name, cause):
    with pytest.raises(Refused) as refusal:
        plan_new_file(author, name)
    assert cause in " ".join(lines_of(refusal.value))


def test_an_op_that_its_condition_leaves_out_is_not_built(author):
    op = '[[op]]\nname = "Mine"\nwhen = "cuda"\n'
    source = 'REGISTER_OP("Mine");\n'
    with pytest.raises(Refused, match="would still be built"):
        plan(author.write_set("always", op, files={"core/ops/mine.cc": source}))

    file = f'[[file]]\nsource = "mine.cc"\nfile = "{SOURCE}"\nwhen = "cuda"\n'
    assert not plan(author.write_set("both", op + file, extra={"mine.cc": source})).added
