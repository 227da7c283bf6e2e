"""A test that depends on a change to existing code is not run against the wheel, which lacks it."""

import pytest
from packaging.version import Version

import ops
from scenario import Project
from tfpatch.cli import trying
from tfpatch.effects.addon import model, sources
from tfpatch.effects.addon.changed_code import ChangedFile, Judge
from tfpatch.effects.wheel import probe
from tfpatch.ground.system.errors import Refused

ROLL = "tensorflow/core/kernels/roll_op.cc"
HEADER = "tensorflow/core/util/helper.h"
MODULE = "tensorflow/python/ops/manip_ops.py"
TEST = "tensorflow/python/ops/mine_test.py"
JUDGE = Judge(new_ops=["MyOp"], new_files=["tensorflow/python/ops/my_op.py"], stock_ops=["Roll"])


@pytest.mark.parametrize(
    ("path", "line", "test", "depends"),
    [
        (ROLL, "x", "tf.roll(x)", True),
        (ROLL, "x", "helper(x)", True),
        (ROLL, "x", "tf.my_op(tf.roll(x))", True),
        (ROLL, "x", "tf.my_op(x)", False),
        ("tensorflow/core/api_def/base_api/api_def_Roll.pbtxt", "x", "tf.my_op(x)", False),
        ("tensorflow/core/kernels/cwise_op_add.cc", "x", "tf.my_op(x) + 1", True),
        ("tensorflow/core/framework/tensor.cc", "x", "tf.my_op(x)", True),
        (MODULE, "x = 1", "tf.my_op(x)", True),
        (MODULE, "import evil", "tf.my_op(x)", True),
        (MODULE, "from tensorflow.python.ops.my_op import *  # for its names", "f()", False),
        ("tensorflow/compiler/jit/mark_for_compilation_pass.cc", '"MyOp",', "f()", False),
        ("tensorflow/compiler/jit/mark_for_compilation_pass.cc", "return;", "f()", True),
        ("tensorflow/core/BUILD", "x", "f()", False),
        ("tensorflow/core/kernels/roll_op_test.cc", "x", "tf.roll(x)", False),
        ("RELEASE.md", "x", "f()", False),
    ],
)
def test_which_changes_a_test_depends_on(path, line, test, depends):
    change = ChangedFile.between(path, b"old\n", f"old\n{line}\n".encode())
    assert (JUDGE.needed_by_test(test.encode(), [], [change]) == change) == depends


def test_a_test_depends_on_what_its_wrapper_calls():
    change = ChangedFile(ROLL)
    assert JUDGE.needed_by_test(b"tf.my_op(x)", [b"manip_ops.roll(x)"], [change]) == change


@pytest.mark.parametrize(
    ("text", "uses"),
    [
        ("from tensorflow.python.ops import manip_ops", True),
        ("from tensorflow.python.ops import (\n  a,\n  manip_ops,\n)", True),
        ("def f():\n  from tensorflow.python.ops.manip_ops import roll", True),
        ("import tensorflow.python.ops.manip_ops as m", True),
        ("from tensorflow.python.ops import gen_manip_ops  # not manip_ops", False),
    ],
)
def test_which_imports_need_a_change(text, uses):
    assert bool(JUDGE.needed_by_code("a.py", text.encode(), [ChangedFile(MODULE)])) == uses


@pytest.fixture
def author(tmp_path, capfdbinary):
    return Project(tmp_path / "tree", capfdbinary)


def edit(path):
    return f'[[edit]]\nfile = "{path}"\nappend = "this is not code"\n'


def new_op(*includes):
    return {
        "core/ops/mine.cc": ops.definition("Mine") + ops.kernel("Mine", includes=includes),
        "python/ops/mine_test.py": ops.python_test("tf.mine([2.0])"),
    }


def assemble(wheel_python, *folders):
    sets = trying.chosen(tuple(map(str, folders)), (), None)
    return model.assemble(sets, probe.probe(wheel_python))


@pytest.mark.wheel
@pytest.mark.parametrize("call", ["tf.roll([2.0], 0, 0)", "tf.roll([2.0], 0, 0, new=1)"])
def test_it_is_neither_passed_nor_failed(author, wheel_python, call):
    folder = author.write_set("fix", edit(ROLL), {"python/ops/mine_test.py": ops.python_test(call)})
    said = author.run("try", folder, "--python", wheel_python, status=3).out
    assert f"it depends on the change to {ROLL}" in said
    assert f"Result: not run. 1 test was not run: {TEST}." in said.splitlines()[-1]


@pytest.mark.wheel
def test_code_that_includes_a_changed_header_is_not_compiled(author, wheel_python):
    addon = assemble(wheel_python, author.write_set("mine", edit(HEADER), new_op(HEADER)))
    assert (addon.compiled, addon.tests, addon.absent_ops) == ([], [], ["Mine"])
    assert HEADER in addon.left_out[TEST]


@pytest.mark.wheel
def test_another_sets_change_counts_where_it_is_required(author, wheel_python):
    fix = author.write_set("fix", edit(HEADER))
    alone = author.write_set("alone", "", new_op())
    assert assemble(wheel_python, fix, alone).tests == [TEST]
    on_top = author.write_set("on_top", 'requires = ["fix"]', new_op())
    assert assemble(wheel_python, fix, on_top).depend_on_changes == [TEST]


@pytest.mark.wheel
def test_a_changed_test_of_tensorflows_is_listed_as_not_run(author, wheel_python):
    stock_test = "tensorflow/python/kernel_tests/manip_ops_test.py"
    addon = assemble(wheel_python, author.write_set("mine", edit(stock_test), new_op()))
    assert (addon.tests, list(addon.left_out)) == ([TEST], [stock_test])


@pytest.mark.wheel
def test_an_op_that_the_wheel_has_is_not_tested_under_another_name(author, wheel_python):
    files = {"core/ops/a.cc": ops.definition("Roll"), "python/ops/mine_test.py": "tf.turn(x)"}
    addon = assemble(wheel_python, author.write_set("mine", "", files))
    assert addon.left_out == {TEST: "the wheel already has Roll"}


ONLY_A_TEST = {"python/ops/mine_test.py": "tf.roll(x)"}


@pytest.mark.wheel
def test_a_set_of_tests_alone_depends_on_the_other_sets_changes(author, wheel_python):
    fix = author.write_set("fix", edit(ROLL))
    tests = author.write_set("tests", "", ONLY_A_TEST)
    assert assemble(wheel_python, tests).tests == [TEST]
    assert assemble(wheel_python, fix, tests).depend_on_changes == [TEST]


@pytest.mark.wheel
@pytest.mark.parametrize(
    ("path", "change", "depends"),
    [
        ("third_party/eigen3/workspace.bzl", 'replace = "old"\nwith = "new"', True),
        ("tensorflow/core/kernels/BUILD", 'rule = "roll_op"\nadd.copts = ["-DFAST"]', True),
        ("tensorflow/python/BUILD", 'rule = "tests"\nadd.srcs = ["ops/mine_test.py"]', False),
    ],
)
def test_a_test_of_a_change_to_the_build(author, wheel_python, path, change, depends):
    folder = author.write_set("fix", f'[[edit]]\nfile = "{path}"\n{change}\n', ONLY_A_TEST)
    assert assemble(wheel_python, folder).tests == ([] if depends else [TEST])


@pytest.mark.wheel
def test_the_last_line_names_the_code_that_a_pass_does_not_speak_for(author, wheel_python):
    files = {
        "python/ops/mine.py": "",
        "python/ops/mine_test.py": ops.python_test("tf.constant([2.0])"),
        "core/kernels/fast.c": "this is not C",
    }
    folder = author.write_set("mine", "", files)
    fix = author.write_set("fix", edit(ROLL))
    last = author.run("try", folder, fix, "--python", wheel_python).out.splitlines()[-1]
    assert f"fast.c, {ROLL} was neither built nor run" in last


def gather_new_file(author, name):
    diff = f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x\n"
    folder = author.write_set("mine", '[[patch]]\nsource = "a.patch"\n', extra={"a.patch": diff})
    return sources.gather(trying.chosen((str(folder),), (), None), Version("2.16.1"))


@pytest.mark.parametrize("prefix", ["", "b/", "tensorflow/", "my-tensorflow/", "src/tensorflow/"])
@pytest.mark.parametrize("path", [TEST, "third_party/mine/mine.h"])
def test_a_new_file_has_its_path_whatever_the_checkout_is_called(author, prefix, path):
    assert list(gather_new_file(author, prefix + path).files) == [path]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("mine/a.cc", "may be mine/a.cc or a.cc"), ("b/../a.cc", "'../a.cc'")],
)
def test_a_new_file_with_no_sure_path_is_refused(author, name, cause):
    with pytest.raises(Refused) as refusal:
        gather_new_file(author, name)
    assert cause in " ".join(refusal.value.problems)
