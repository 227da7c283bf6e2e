"""`try` finds a kernel's faults with a sanitizer, stops at them in gdb, and runs benchmarks."""

import subprocess
import sys

import pytest
from try_runs import OLD, USER_OP, USER_TEST, ZEROING, run_try

from tfpatch.effects.addon import sanitizers

# Neither fault crashes by itself. They share a kernel, since each sanitizer sees only its own.
FAULTS = """
    volatile int largest = 2147483647;
    volatile int sum = largest + 1;
    int size = zeroed->NumElements();
    volatile int beyond = size ? zeroed->flat<int32_t>().data()[size] : 0;
"""
BENCHMARK = """import tensorflow.compat.v1 as tf
class Zeroing(tf.test.Benchmark):
  def benchmarkSmall(self):
    with tf.Session() as session:
      self.run_op_benchmark(session, tf.user_ops.x_zero_out([1]), min_iters=3)
"""


@pytest.fixture
def faulty(user_ops):
    """The set `user_ops`, with the faults in its kernel."""
    user_ops.replace(f"files/{USER_OP}", ZEROING, ZEROING + FAULTS)
    return user_ops


def line_with(faulty, words):
    before, _, _ = faulty.read(f"files/{USER_OP}").partition(words)
    return f"{faulty.root}/files/{USER_OP}:{len(before.splitlines())}"


@pytest.mark.wheel
def test_a_read_beyond_a_tensor_fails_with_its_line(faulty):
    report = run_try(faulty, faulty.root, "--sanitize", "address", status=1)
    (test,) = (target for target in report["targets"] if target["is_test"])
    assert "heap-buffer-overflow" in test["log_tail"]
    assert line_with(faulty, "int beyond") in test["log_tail"]


@pytest.mark.wheel
def test_gdb_stops_at_undefined_behaviour_in_the_users_frame(faulty):
    command = [sys.executable, "-m", "tfpatch", "try", faulty.root, "--wheel", OLD]
    command += ["--gdb", "--sanitize", "undefined"]
    done = subprocess.run(command, input="print largest\n", capture_output=True, text=True)

    assert done.returncode == 1
    assert "$1 = 2147483647" in done.stdout
    _, _, report = done.stdout.partition(f"--- {USER_TEST}")
    assert "signed integer overflow" in report
    assert line_with(faulty, "int sum") in report


@pytest.mark.wheel
def test_on_a_tree_gdb_stops_at_the_line_of_a_read_beyond_a_tensor(faulty, make_project):
    command = [sys.executable, "-m", "tfpatch", "try", faulty.root, "--wheel", OLD]
    command += ["--tree", make_project("1.15").root, "--gdb", "--sanitize", "address"]
    done = subprocess.run(command, input="print size\n", capture_output=True, text=True)

    assert done.returncode == 1
    session, _, report = done.stdout.partition("(gdb) $1 = ")
    assert "volatile int beyond" in session.splitlines()[-1]
    assert "heap-buffer-overflow" in report


@pytest.mark.wheel
def test_benchmarks_need_a_figure_to_pass(user_ops):
    run_try(user_ops, user_ops.root, "--benchmarks", status=3)

    user_ops.write("files/tensorflow/python/user_ops/zeroing_benchmark.py", BENCHMARK)
    (figure,) = run_try(user_ops, user_ops.root, "--benchmarks")["benchmarks"]
    assert (figure["name"], figure["iterations"]) == ("Zeroing.benchmarkSmall", 3)


@pytest.mark.parametrize(
    "options",
    [
        ["--benchmarks", "--release", "2.16"],
        ["--benchmarks", "--sanitize", "address"],
        ["--gdb", "--watch"],
    ],
)
def test_an_option_that_would_do_nothing_is_refused(user_ops, options):
    assert options[0] in user_ops.run("try", user_ops.root, *options, status=2).err


def test_a_report_keeps_only_the_top_of_each_stack():
    frames = [f"    #{depth} 0x1 in f" for depth in range(9)]
    log = ["noise", "==1==ERROR: AddressSanitizer: x", *frames, "freed by", *frames, "SUMMARY: x"]
    assert sanitizers.report_in(log) == [log[1], *frames[:4], "freed by", *frames[:4]]
