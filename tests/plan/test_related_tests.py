"""Upstream's tests for a change to code: those of the ops that the changed lines serve."""

import pytest
from small_changes import edited, spelt

from tfpatch.ground.system.files import File
from tfpatch.model.tree.view import Overlay
from tfpatch.plan.run import on_tree
from tfpatch.plan.swap import related_tests
from tfpatch.plan.swap.choices import Breadth

KERNELS = "tensorflow/core/kernels"
KERNEL = f"{KERNELS}/turn_ops.cc"
HEADER = f"{KERNELS}/turn_ops.h"
HELPER = f"{KERNELS}/angles.cc"
CPP_TEST = f"{KERNELS}/turn_ops_test.cc"
DEFINITIONS = "tensorflow/core/ops/turn_ops.cc"
XLA_KERNEL = "tensorflow/compiler/tf2xla/kernels/spin_op.cc"
MODULE = "tensorflow/python/ops/turn_ops.py"
GRADIENTS = "tensorflow/python/ops/turn_grad.py"
TURN_TEST = "tensorflow/python/kernel_tests/turn_ops_test.py"
FLIP_TEST = "tensorflow/python/kernel_tests/flip_op_test.py"
PASSING_TEST = "tensorflow/python/ops/unrelated_test.py"
XLA_TEST = "tensorflow/compiler/tests/turn_ops_test.py"


def cases(**bodies: str) -> str:
    methods = [f"  def {name}(self):\n    {body}\n" for name, body in bodies.items()]
    return "class T(test.TestCase):\n" + "".join(methods)


TREE = {
    HEADER: "template <class T> struct Mirror { int Apply() { return 10; } };\n",
    KERNEL: f"""\
#include "{HEADER}"
#include "{KERNELS}/angles.h"
static int Offset() {{ return 20; }}
class SpinOp : public OpKernel {{
  void Compute(OpKernelContext* c) override {{ Offset(); Wrap(1); }}
}};
class FlipOp : public OpKernel {{
  void Compute(OpKernelContext* c) override;
}};
void FlipOp::Compute(OpKernelContext* c) {{ Mirror<int>().Apply(30); }}
class TiltOp : public OpKernel {{ int angle = 40; }};
#define REGISTER(T) REGISTER_KERNEL_BUILDER(Name("Spin").Device(DEVICE_CPU), SpinOp)
TF_CALL_float(REGISTER)
#undef REGISTER
#define REGISTER(T) \\
  REGISTER_KERNEL_BUILDER(Name("Flip").Device(DEVICE_CPU), FlipOp); \\
  REGISTER_KERNEL_BUILDER(Name("Tilt").Device(DEVICE_CPU), TiltOp)
TF_CALL_float(REGISTER);
""",
    f"{KERNELS}/angles.h": "int Wrap(int angle);\n",
    HELPER: f'#include "{KERNELS}/angles.h"\nint Wrap(int angle) {{ return angle % 50; }}\n',
    CPP_TEST: "TEST(Turn, All) {}\n",
    DEFINITIONS: """\
Status SpinShape(InferenceContext* c) { return Rank(60); }
REGISTER_OP("Spin").SetShapeFn(SpinShape);
REGISTER_OP("Flip").SetShapeFn([](InferenceContext* c) { return Rank(70); });
""",
    XLA_KERNEL: 'class SpinOp { int a = 80; };\nREGISTER_XLA_OP(Name("Spin"), SpinOp);\n',
    MODULE: """\
def _checked(x):
  return gen_turn_ops.spin(x, 90)

@tf_export("whirl")
def rotate(x):
  return _checked(x)

def rest(x):
  return x
""",
    GRADIENTS: '@ops.RegisterGradient("Spin")\ndef _SpinGrad(op, grad):\n  return grad * 100\n',
    TURN_TEST: cases(
        _run="turn_ops.rotate(1)",
        testHelped="self._run()",
        testRaw="raw_ops.Spin(x=1)",
        testSlope="compute_gradient(tf.whirl)",
        testNumpy="np.spin(1)",
        testRest="turn_ops.rest(1)",
    ),
    FLIP_TEST: cases(testFlip="gen_turn_ops.flip(1)", testOther="pass"),
    PASSING_TEST: cases(testOnce="turn_ops.rotate(1)"),
    XLA_TEST: cases(testSpin="turn_ops.rotate(1)", testFlip="gen_turn_ops.flip(1)"),
    "tensorflow/python/distribute/spin_test.py": cases(testMany="turn_ops.rotate(1)"),
}
OF_SPIN = {TURN_TEST: {"T.testHelped", "T.testRaw", "T.testSlope"}}
OF_FLIP = {FLIP_TEST: None}


def found(path, old, new, breadth=Breadth.OWN):
    planned = edited(TREE, path, old, new)
    tests = related_tests.of_files(planned, [path], rebuilt={HEADER: [KERNEL]}, breadth=breadth)
    return spelt(tests)


@pytest.mark.parametrize(
    ("path", "number", "tests"),
    [
        (HEADER, "10", OF_FLIP),
        (KERNEL, "20", OF_SPIN),
        (KERNEL, "30", OF_FLIP),
        (HELPER, "50", OF_SPIN),
        (DEFINITIONS, "60", OF_SPIN),
        (DEFINITIONS, "70", OF_FLIP),
        (XLA_KERNEL, "80", {XLA_TEST: {"T.testSpin"}}),
        (MODULE, "90", {TURN_TEST: {"T.testHelped", "T.testSlope"}}),
        (GRADIENTS, "100", {TURN_TEST: {"T.testSlope"}}),
    ],
)
def test_only_the_op_that_the_changed_line_serves_is_tested(path, number, tests):
    assert found(path, number, "1") == tests


def test_a_test_that_the_change_adds_does_not_crowd_out_upstreams():
    planned = edited(TREE, KERNEL, "20", "1")
    path = "tensorflow/python/kernel_tests/spin_op_test.py"
    tree = Overlay(planned.tree, {path: File(b"import tensorflow as tf\ntf.raw_ops.Spin(x=1)\n")})
    planned = on_tree.plan(base=planned.base, tree=tree, paths=[KERNEL, path])
    tests = related_tests.of_files(planned, [KERNEL], rebuilt={}, breadth=Breadth.OWN)
    assert spelt(tests) == OF_SPIN


def test_an_edit_to_a_macro_does_not_reach_the_users_of_its_namesake():
    assert found(KERNEL, "CPU), SpinOp", 'CPU).HostMemory("x"), SpinOp') == OF_SPIN


def test_the_cpp_test_stands_in_where_no_python_test_uses_the_op():
    assert found(KERNEL, "40", "1") == {CPP_TEST: None}


def test_an_edit_that_names_no_op_tests_all_those_of_its_file():
    tests = found(KERNEL, "static int", "#include <vector>\nstatic int")
    assert tests == OF_SPIN | OF_FLIP


def test_an_edit_to_a_comment_needs_no_test():
    assert found(KERNEL, "static int", "// The start.\nstatic int") == {}
    assert found(MODULE, "def rest(x):", 'def rest(x):\n  """Stays."""') == {}


def test_a_wider_run_takes_whole_files_but_none_that_needs_several_processes():
    assert found(KERNEL, "20", "1", Breadth.UPSTREAM) == {TURN_TEST: None, CPP_TEST: None}
    assert list(found(KERNEL, "20", "1", Breadth.ALL)) == [TURN_TEST, CPP_TEST, PASSING_TEST]


def test_a_module_that_does_not_parse_gets_the_tests_of_its_name():
    assert found(MODULE, "90)", "90")[TURN_TEST] is None


def test_a_test_whose_cases_are_in_its_base_module_is_found():
    test = "tensorflow/python/kernel_tests/lean_op_test.py"
    base = "tensorflow/python/kernel_tests/lean_op_base.py"
    texts = TREE | {test: "T = lean_op_base.T\n", base: cases(testTilt="gen_turn_ops.tilt(1)")}
    planned = edited(texts, KERNEL, "40", "1")
    tests = related_tests.of_files(planned, [KERNEL], rebuilt={}, breadth=Breadth.OWN)
    assert spelt(tests) == {test: None}


def test_the_test_of_another_modules_namesake_function_is_not_taken():
    texts = TREE | {"tensorflow/python/other/rest_test.py": cases(testRest="other.rest(1)")}
    planned = edited(texts, MODULE, "  return x", "  return -x")
    tests = related_tests.of_files(planned, [MODULE], rebuilt={}, breadth=Breadth.ALL)
    assert spelt(tests) == {TURN_TEST: None}
