"""A crash or a timeout under `try` is a failed test that shows where it happened."""

import pytest
from try_runs import NEW, OLD, USER_OP, USER_TEST, ZEROING, run_try

pytestmark = pytest.mark.wheel

# The size of the op's input chooses the fault, so that one compile serves all of them.
NULL_POINTER, FAILED_CHECK, STACK_OVERFLOW, ENDLESS_LOOP = 1, 2, 3, 4
FAULTS = """
int Overflow(int depth) { return depth < 0 ? 0 : Overflow(depth + 1) + 1; }
void Fault(int kind) {
  if (kind == 1) *static_cast<volatile int*>(nullptr) = 1;
  if (kind == 2) CHECK_EQ(kind, 7) << "my own words";
  if (kind == 3) Overflow(0);
  if (kind == 4) for (volatile bool forever = true; forever;) {}
}
"""
FAULTY_TEST = """import tensorflow.compat.v1 as tf
class Faulty(tf.test.TestCase):
  def testA(self): pass
  def testB(self): self.evaluate(tf.user_ops.x_zero_out([0] * {fault}))
tf.test.main()
"""


@pytest.fixture
def faulty(user_ops):
    """The set `user_ops`, with the faults in its kernel."""
    source = f"files/{USER_OP}"
    user_ops.replace(source, "class XZeroOutOp", f"{FAULTS}class XZeroOutOp")
    user_ops.replace(source, ZEROING, "Fault(context->input(0).NumElements());")
    return user_ops


def frame_at(faulty, words):
    """Return how a frame starts for the kernel's line that has these words."""
    before, _, _ = faulty.read(f"files/{USER_OP}").partition(words)
    return f"{faulty.root}/files/{USER_OP}:{len(before.splitlines())} "


@pytest.mark.parametrize("wheel", [OLD, NEW])
def test_a_crash_shows_its_signal_its_case_and_the_users_frames(faulty, wheel):
    (faulty.root / f"files/{USER_TEST}").unlink()
    for fault in (NULL_POINTER, FAILED_CHECK, STACK_OVERFLOW):
        faulty.write(f"files/tensorflow/fault{fault}_test.py", FAULTY_TEST.format(fault=fault))
    report = run_try(faulty, faulty.root, wheel=wheel, status=1)
    null, check, overflow = (target for target in report["targets"] if "fault" in target["label"])

    assert null["cause"] == "a crash (SIGSEGV: Segmentation fault) in Faulty.testB"
    assert [case["result"] for case in null["cases"]] == ["passed", "failed"]
    _, _, frames = null["log_tail"].partition("innermost first")
    assert frame_at(faulty, "(nullptr)") + "in tensorflow::Fault(int)" in frames
    assert frame_at(faulty, "NumElements") in frames
    assert f"{faulty.root}/files/tensorflow/fault1_test.py:4 in testB" in frames
    assert "site-packages" not in frames

    assert "SIGABRT" in check["cause"]
    assert "Check failed: kind == 7 (2 vs. 7)" in check["log_tail"]
    assert frame_at(faulty, "my own words") in check["log_tail"]

    assert "SIGSEGV" in overflow["cause"]
    if wheel == OLD:
        # In a graph the kernel runs on one of TensorFlow's threads, with no stack for the handler.
        assert "stack overflows" in overflow["log_tail"]
    else:
        assert frame_at(faulty, "depth < 0") in overflow["log_tail"]


def test_a_timeout_shows_its_case(faulty):
    faulty.write(f"files/{USER_TEST}", FAULTY_TEST.format(fault=ENDLESS_LOOP))
    result = faulty.run("try", faulty.root, "--wheel", OLD, "--timeout", 8, status=1)
    assert "a timeout after 8 s in Faulty.testB" in result.out
    assert f"{faulty.root}/files/{USER_TEST}:4 in testB" in result.out
