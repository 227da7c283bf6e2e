"""`try` says "passed" only with evidence, and names what it did not run."""

import pytest
from try_runs import NEW, OLD, USER_TEST, XLA_TEST, results_of_tests, run_try

import ops

pytestmark = pytest.mark.wheel

ROLL = "tensorflow/core/kernels/roll_op.cc"


def change_to(path):
    return f'[[edit]]\nfile = "{path}"\nappend = "this is not code"\n'


def last_line(result):
    return result.out.splitlines()[-1]


@pytest.mark.parametrize(
    "body",
    ["self.fail()\nunittest.main(exit=False)", "self.skipTest('no')\nunittest.main()", "pass"],
    ids=["failed", "skipped", "never-run"],
)
def test_an_exit_status_of_0_alone_is_no_pass(user_ops, body):
    test = f"import unittest\nclass T(unittest.TestCase):\n  def test(self): {body}\n"
    user_ops.write(f"files/{USER_TEST}", test)
    report = run_try(user_ops, user_ops.root, status=1)
    assert results_of_tests(report) == {USER_TEST: "failed"}


def test_words_in_a_log_are_no_pass(user_ops):
    user_ops.write(f"files/{USER_TEST}", 'print("Ran 3 tests in 0.1s\\n\\nOK\\n3 passed")\n')
    report = run_try(user_ops, user_ops.root, status=1)
    assert results_of_tests(report) == {USER_TEST: "failed"}


def test_an_op_that_the_wheel_has_is_never_a_pass(sets):
    files = {
        "core/ops/roll_op.cc": ops.definition("Roll"),
        "python/ops/roll_op_test.py": ops.python_test("[2.0]"),
    }
    manifest = '[[op]]\nname = "Roll"\n' + change_to("tensorflow/core/kernels/cast_op.cc")
    folder = sets.write_set("roll", manifest, files)

    report = run_try(sets, folder, status=3)
    assert list(results_of_tests(report).values()) == ["not-run"]
    assert "already has Roll" in str(report["not_covered"])
    assert "cast_op.cc: changes to existing code" in str(report["not_covered"])
    assert "Nothing was written" in sets.run("package", folder, "--wheel", OLD, status=3).out


def test_a_set_for_another_release_is_not_run(sets):
    report = run_try(sets, sets.write_set("later", 'tensorflow = ">=2"'), status=3)
    assert report["not_covered"] == ["later: it is for TensorFlow >=2"]


def test_a_required_sets_tests_do_not_pass_for_it(sets):
    report = run_try(sets, "xla", status=3)
    assert "no tf2xla headers" in report["sets"]["xla"]


def test_the_last_line_names_a_test_that_was_not_run(sets):
    on_one = sets.run("try", "--mode", "all", "--wheel", OLD)
    assert f"Result: passed. 1 test was not run: {XLA_TEST}." in last_line(on_one)
    on_both = sets.run("try", "--mode", "all", "--wheel", OLD, "--wheel", NEW)
    assert f"not run: {XLA_TEST} on {OLD}." in last_line(on_both)


@pytest.mark.parametrize(
    "call",
    ["tf.roll([2.0], 0, 0)", "tf.roll([2.0], 0, 0, new=1)"],
    ids=["would-pass", "would-fail"],
)
def test_a_test_of_a_change_is_neither_passed_nor_failed(sets, wheel_python, call):
    files = {"python/ops/mine_test.py": ops.python_test(call)}
    folder = sets.write_set("fix", change_to(ROLL), files)
    result = sets.run("try", folder, "--python", wheel_python, status=3)
    assert f"it depends on the change to {ROLL}" in result.out
    verdict = "Result: not run. 1 test was not run: tensorflow/python/ops/mine_test.py."
    assert verdict in last_line(result)


def test_the_last_line_names_the_code_that_a_pass_does_not_speak_for(sets, wheel_python):
    files = {
        "python/ops/mine.py": "",
        "python/ops/mine_test.py": ops.python_test("tf.constant([2.0])"),
        "core/kernels/fast.S": "this is not assembly",
    }
    mine = sets.write_set("mine", "", files)
    change = sets.write_set("change", change_to(ROLL))
    result = sets.run("try", mine, change, "--python", wheel_python)
    assert f"fast.S, {ROLL} was neither built nor run" in last_line(result)
