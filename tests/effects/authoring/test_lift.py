import pytest

DEFINITIONS = """\
// A licence.
#include "tensorflow/core/framework/op.h"

namespace tensorflow {

Status SameShape(InferenceContext* c) { return OkStatus(); }

Status OtherShape(InferenceContext* c) { return OkStatus(); }

REGISTER_OP("Halve").Input("x: T").Output("y: T").Attr("T: type").SetShapeFn(SameShape);

REGISTER_OP("Third").Input("x: T").Output("y: T").Attr("T: type").SetShapeFn(OtherShape);

}  // namespace tensorflow
"""
KERNELS = """\
#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {

int Divide(int x, int by) { return x / by; }

template <typename T>
class HalveOp : public OpKernel {
  void Compute(OpKernelContext* context) override;
};

template <typename T>
void HalveOp<T>::Compute(OpKernelContext* context) { Divide(1, 2); }

class ThirdOp : public OpKernel {};

#define REGISTER(T) \\
  REGISTER_KERNEL_BUILDER(Name("Third").Device(DEVICE_CPU).TypeConstraint<T>("T"), ThirdOp); \\
  REGISTER_KERNEL_BUILDER(Name("Halve").Device(DEVICE_CPU).TypeConstraint<T>("T"), HalveOp<T>);
REGISTER(float)
REGISTER(double)
#undef REGISTER

}  // namespace tensorflow
"""
WRAPPERS = """\
from tensorflow.python.ops import gen_fraction_ops
from tensorflow.python.util.tf_export import tf_export


@tf_export("halve")
def halve(x):
  return gen_fraction_ops.halve(x)


def sixth(x):
  return gen_fraction_ops.third(gen_fraction_ops.halve(x))
"""
GRADIENTS = """\
from tensorflow.python.framework import ops


@ops.RegisterGradient("Halve")
@ops.RegisterGradient("Third")
def _Grad(op, grad):
  return grad
"""
TESTS = """\
from tensorflow.python.ops import fraction_ops
from tensorflow.python.platform import test


class FractionTest(test.TestCase):

  def _half(self):
    return fraction_ops.halve(2.0)

  def testThroughHelper(self):
    self.assertEqual(self._half(), 1.0)

  def testSixth(self):
    self.assertEqual(fraction_ops.sixth(6.0), 1.0)


if __name__ == "__main__":
  test.main()
"""
KERNEL_FILE = "tensorflow/core/kernels/fraction_ops.cc"
FORK = {
    "tensorflow/core/ops/fraction_ops.cc": DEFINITIONS,
    KERNEL_FILE: KERNELS,
    "tensorflow/core/api_def/base_api/api_def_Halve.pbtxt": (
        'op {\n  graph_op_name: "Halve"\n  visibility: HIDDEN\n}\n'
    ),
    "tensorflow/core/grappler/costs.cc": 'const char kCheap[] = "Halve";\n',
    "tensorflow/python/ops/fraction_ops.py": WRAPPERS,
    "tensorflow/python/ops/fraction_grad.py": GRADIENTS,
    "tensorflow/python/ops/fraction_ops_test.py": TESTS,
}


@pytest.fixture
def fork(make_project):
    fork = make_project(name="fork")
    fork.commit(FORK)
    return fork


def lift(fork, *arguments, status=0):
    return fork.run("adopt", "--op", "Halve", "--out", "halve", *arguments, status=status)


def lifted(fork, path):
    return (fork.root.parent / "halve/files/tensorflow" / path).read_text()


def test_only_the_ops_own_pieces_are_cut_from_shared_files(fork):
    lift(fork)
    definition = lifted(fork, "core/ops/lifted_halve_op.cc")
    assert definition.startswith("// A licence.")
    assert "{ return Status(); }" in definition
    assert "OtherShape" not in definition

    kernel = lifted(fork, "core/kernels/lifted_halve_op.cc")
    assert "Third" not in kernel
    for piece in ("namespace {\nint Divide", "::Compute", "REGISTER(double)", "#undef REGISTER"):
        assert piece in kernel

    assert "Third" not in lifted(fork, "python/ops/lifted_halve_grad.py")
    assert "gen_lifted_halve_op.halve(x)" in lifted(fork, "python/ops/lifted_halve_op.py")
    test = lifted(fork, "python/ops/lifted_halve_op_test.py")
    assert "testThroughHelper" in test and "lifted_halve_op.halve(2.0)" in test
    assert "fraction_ops" not in test


@pytest.mark.parametrize("layout", ["1.15", "2.16"])
def test_a_lifted_op_is_wired_anew_in_a_tree_that_lacks_it(fork, make_project, layout):
    lift(fork, "--rev", "HEAD")
    target = make_project(layout)
    target.run("apply", "./halve")
    assert target.reaches(
        "//tensorflow/core:all_kernels", KERNEL_FILE.replace("fraction_ops", "lifted_halve_op")
    )


def test_a_shared_helper_is_copied_only_if_the_target_lacks_it(fork):
    header = "tensorflow/core/kernels/rounding.h"
    fork.commit({header: "int Floor(int x);\n"})
    fork.commit(
        {
            header: "int Floor(int x);\nint Round(int x);\nint Unused();\n",
            header.replace(".h", ".cc"): "int Floor(int x) {}\nint Round(int x) { Floor(x); }\n",
            KERNEL_FILE: f'#include "{header}"\n' + KERNELS.replace("x / by", "Round(x / by)"),
        }
    )
    lift(fork, "--for", "HEAD~")
    kernel = lifted(fork, "core/kernels/lifted_halve_op.cc")
    assert "int Round(int x) { Floor(x); }" in kernel and header in kernel
    assert "int Floor" not in kernel and "Unused" not in kernel


def test_an_op_with_no_api_def_gets_one_from_its_doc(fork):
    documented = DEFINITIONS.replace("(OtherShape)", '(OtherShape).Doc("Divides by three.")')
    fork.write("tensorflow/core/ops/fraction_ops.cc", documented)
    assert "since the source has none" in lift(fork, "--op", "Third").out
    assert '"Divides by three."' in lifted(fork, "core/api_def/base_api/api_def_Third.pbtxt")
    assert "HIDDEN" in lifted(fork, "core/api_def/base_api/api_def_Halve.pbtxt")
    assert ".Doc" not in lifted(fork, "core/ops/fraction_ops.cc")


def test_whatever_else_names_the_op_is_reported(fork):
    left = lift(fork, "--json").json["left"]
    assert [item["file"] for item in left] == [
        "tensorflow/core/grappler/costs.cc",
        "tensorflow/python/ops/fraction_ops.py",
    ]
    assert left[1]["reason"].startswith("sixth calls the op")


def test_a_statement_that_names_the_op_and_is_cut_away_is_reported(fork):
    path = "tensorflow/python/ops/fraction_grad.py"
    fork.write(path, GRADIENTS + '\n\nregister_read_only_resource_op("Halve")\n')
    assert {"file": path, "reason": "line 10 names Halve"} in lift(fork, "--json").json["left"]


def reasons(fork, path):
    return [left["reason"] for left in lift(fork, "--json").json["left"] if left["file"] == path]


def with_divide(code):
    return KERNELS.replace("int Divide(int x, int by) { return x / by; }", code)


def test_a_specialisation_that_a_macro_defines_is_taken(fork):
    code = """\
template <typename T> T Divide(T x, T by) { return x / by; }
template <typename T> T Other() { return 0; }
int Shift(int x) { return x >> 1; }
#define FAST(T) template <> T Divide<T>(T x, T by) { return Shift(x); }
FAST(int)
#define ONE(T) template <> T Other<T>() { return 1; }
ONE(int)"""
    fork.write(KERNEL_FILE, with_divide(code))
    lift(fork)
    kernel = lifted(fork, "core/kernels/lifted_halve_op.cc")
    assert "namespace {\nFAST(int)" in kernel and "int Shift" in kernel
    assert "Other" not in kernel


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (
            "namespace {\nstruct Divide {};\nREGISTER_DECODER(Divide);\n}",
            "REGISTER_DECODER is used",
        ),
        ("struct Divide {};\n#define ADD(T) REGISTER_COPY(T)\nADD(Divide);", "ADD is used"),
        ("struct Divide {};\nconst bool is_added = Add<Divide>();", "is_added is used"),
        (
            "int mode = 0;\nint Divide() { return mode; }\nvoid Set() { mode = 1; }",
            "mode holds state, and its copy is not shared with Set",
        ),
        (
            "Map* Divide() { static Map* const map = New(); return map; }\nint F() { Divide(); }",
            "Divide holds state",
        ),
        ("const int kBy = 2;\nint Divide() { return kBy; }\nint Get() { return kBy; }", None),
    ],
)
def test_code_that_acts_on_the_original_of_a_copy_is_reported(fork, code, reason):
    fork.write(KERNEL_FILE, with_divide(code))
    found = reasons(fork, KERNEL_FILE)
    assert [text.startswith(reason) for text in found] == ([True] if reason else [])


def test_a_functor_in_a_header_that_another_includes_is_taken(fork):
    functors = "tensorflow/core/kernels/functors.h"
    common = "tensorflow/core/kernels/functors_common.h"
    fork.write(functors, "struct halver {};\nstruct rounder {};\n")
    fork.write(common, f'#include "{functors}"\nusing Default = rounder;\n')
    kernel = 'REGISTER_KERNEL_BUILDER(Name("{}").Device(DEVICE_CPU), Unary<{}>);\n'
    kernels = kernel.format("Halve", "halver, rounder") + kernel.format("Third", "rounder")
    fork.write(KERNEL_FILE, f'#include "{common}"\n{kernels}')

    [reason] = reasons(fork, functors)
    assert reason.startswith("rounder also serves other ops")
    assert "struct halver" in lifted(fork, "core/kernels/lifted_halve_op.cc")


def test_what_uses_a_wrapper_and_is_not_taken_is_reported(fork):
    module = "tensorflow/python/ops/fraction_ops.py"
    dispatchers = "tensorflow/python/ops/ragged_fractions.py"
    fork.write(module, WRAPPERS + 'tf_export("math.halve")(halve)\n')
    fork.write(
        dispatchers,
        "from tensorflow.python.ops import fraction_ops\n"
        "@dispatch_for_api(fraction_ops.halve)\ndef _ragged(x):\n  pass\n",
    )
    left = lift(fork, "--json").json["left"]
    assert {"file": dispatchers, "reason": "_ragged uses the wrapper halve"} in left
    assert any(item["reason"].startswith("line 12 makes halve public") for item in left)


def test_the_flags_of_a_kernels_rule_are_reported(fork):
    rule = (
        'cc_library(name = "x", srcs = ["fraction_ops.cc"], copts = ["-O3"], defines = ["A=1"])\n'
    )
    fork.write("tensorflow/core/kernels/BUILD", rule)
    [reason] = reasons(fork, KERNEL_FILE)
    assert reason.startswith("its rule has -O3 -DA=1;")


def test_gpu_code_that_does_not_go_with_a_whole_file_is_reported(fork):
    path = "tensorflow/core/kernels/halve_op.cc"
    fork.write(path, 'REGISTER_KERNEL_BUILDER(Name("Halve").Device(DEVICE_GPU), HalveOp);\n')
    assert reasons(fork, path) == ["its GPU kernels are registered, but no .cu.cc file is taken"]


def test_a_header_that_only_forwards_to_eigens_is_skipped(fork):
    fork.write("third_party/eigen3/Eigen/Core", '#include "Eigen/Core"\n')
    fork.write("third_party/eigen3/Eigen/Ours", "struct Ours {};\n")
    ours = '#include "third_party/eigen3/Eigen/Ours"\n'
    fork.write(KERNEL_FILE, f'#include "third_party/eigen3/Eigen/Core"\n{ours}{KERNELS}')
    lift(fork)
    assert f'#include "Eigen/Core"\n{ours}' in lifted(fork, "core/kernels/lifted_halve_op.cc")


def test_a_case_keeps_what_its_module_prepares_for_it(fork):
    preparations = [
        "TYPES = []",
        "for size in (16, 32):\n  TYPES.append(size)",
        "TYPES[0] = 8",
        "def setUpModule():\n  pass",
    ]
    cases = TESTS.replace("halve(2.0)", "halve(TYPES)")
    others = ["OTHERS = []", "OTHERS.append(TYPES)"]
    module = "\n".join([*preparations, *others, cases])
    fork.write("tensorflow/python/ops/fraction_ops_test.py", module)
    lift(fork)

    test = lifted(fork, "python/ops/lifted_halve_op_test.py")
    assert all(statement in test for statement in preparations)
    assert "OTHERS" not in test


def test_kernels_that_cannot_be_separated_are_refused(fork):
    both = '#define BOTH(a, b) ONE(a) ONE(b)\nBOTH("Halve", "Third")\n'
    one = "#define ONE(op) REGISTER_KERNEL_BUILDER(Name(op).Device(DEVICE_CPU), Op);\n"
    fork.write(KERNEL_FILE, one + both)
    assert "registers Third" in lift(fork, status=1).err
    assert not (fork.root.parent / "halve").exists()
    lift(fork, "--op", "Third")


def test_an_unknown_op_is_refused(project):
    assert "nothing in this tree registers" in lift(project, status=1).err


@pytest.mark.parametrize(
    "arguments", [["--op", "Roll"], ["."], [".", "--op", "Roll", "--out", "x"]]
)
def test_the_two_forms_of_the_verb_do_not_mix(project, arguments):
    project.run("adopt", *arguments, status=2)
