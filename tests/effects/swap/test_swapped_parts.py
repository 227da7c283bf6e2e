"""Headers, helpers, definitions, XLA kernels and modules are swapped in too, or else refused."""

from pathlib import Path

import pytest
from stand_ins import KERNEL, OLD_KERNEL, TEST, cases_of, python_test, try_change

from tfpatch.effects.swap import workers
from tfpatch.effects.wheel import probe

pytestmark = pytest.mark.wheel

HEADER = "tensorflow/core/kernels/answer.h"
OLD_HEADER = """\
#include "tensorflow/core/framework/variant_op_registry.h"

namespace tensorflow {
struct Answer {
  float value = 0;
  float Get() const {
    return value;
  }
};
}
"""
# The stock list's decoder is registered a second time, which TensorFlow answers with an abort.
INCLUDER = OLD_KERNEL.replace("T answer = 0;", "T answer = Answer().Get();").replace(
    "namespace tensorflow {",
    f"""#include "{HEADER}"
namespace tensorflow {{
static bool registered = (UnaryVariantOpRegistry::Global()->RegisterDecodeFn(
    "tensorflow::TensorList", [](Variant*) {{ return true; }}), true);
""",
    1,
)

DEFINITION = "tensorflow/core/ops/nn_ops.cc"
OLD_DEFINITION = """\
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"

REGISTER_OP("L2Loss")
    .Input("t: T")
    .Output("output: T")
    .Attr("T: {half, bfloat16, float, double}")
    .SetShapeFn([](tensorflow::shape_inference::InferenceContext* c) {
      c->set_output(0, c->Scalar());
      return absl::OkStatus();
    });
"""

HELPER = "tensorflow/core/util/tensor_format.cc"
OLD_HELPER = """\
#include "absl/strings/string_view.h"

namespace tensorflow {
enum TensorFormat { FORMAT_NHWC, FORMAT_NCHW };

bool FormatFromString(absl::string_view text, TensorFormat* format) {
  *format = text == "NCHW" ? FORMAT_NCHW : FORMAT_NHWC;
  return true;
}
}
"""

XLA_KERNEL = "tensorflow/compiler/tf2xla/kernels/l2loss_op.cc"
OLD_XLA_KERNEL = """\
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_registry.h"

namespace tensorflow {
class Loss : public XlaOpKernel {
 public:
  using XlaOpKernel::XlaOpKernel;
  void Compile(XlaOpKernelContext* context) override {
    context->SetConstantOutput(0, Tensor(0.0f));
  }
};
REGISTER_XLA_OP(Name("L2Loss"), Loss);
}
"""

MODULE = "tensorflow/python/ops/manip_ops.py"


@pytest.fixture(scope="module")
def pool(wheel_python):
    with workers.opened(probe.probe(wheel_python)) as opened:
        yield opened


def stock_module(pool):
    return (Path(pool.wheel.package).parents[1] / MODULE).read_text()


def test_a_header_is_swapped_in_with_its_includers_even_if_a_layout_changes(pool):
    new_header = OLD_HEADER.replace("float value = 0;", "double extra = 42;\n  float value = 0;")
    new_header = new_header.replace("return value;", "return value + extra;")
    test = python_test(
        "testNew: self.assertEqual(self.evaluate(tf.nn.l2_loss([2.0])), 42)",
        # It needs one of the stock functions of Variants, which the swap must have put back.
        "testList: tf.zeros_like(tf.TensorArray(tf.float32, 1).unstack([1.0])._implementation.flow)"
        "; tf.raw_ops.ZerosLike(x=tf.raw_ops.TensorListFromTensor(tensor=[1.0], element_shape=-1))",
    )
    before = {HEADER: OLD_HEADER, KERNEL: INCLUDER}
    report = try_change(pool, before, {HEADER: new_header, TEST: test})
    assert report.result == "passed"
    assert [(file.path, file.not_run) for file in report.coverage] == [(HEADER, ())]


def test_a_changed_definition_gives_its_shapes_and_its_new_attribute(pool):
    definition = OLD_DEFINITION.replace("c->Scalar()", "c->Vector(7)")
    definition = definition.replace(
        "    .SetShapeFn", '    .Attr("scale: int = 1")\n    .SetShapeFn'
    )
    shape = """testShape:
        with tf.Graph().as_default():
          self.assertEqual(tf.nn.l2_loss([2.0]).shape, [7])"""
    attribute = """testAttribute:
        self.assertEqual(self.evaluate(tf.nn.l2_loss([2.0], scale=3)), 2)
        with tf.Graph().as_default():
          self.assertEqual(tf.raw_ops.L2Loss(t=[2.0], scale=3).op.get_attr("scale"), 3)"""
    before = {DEFINITION: OLD_DEFINITION}
    after = {DEFINITION: definition, TEST: python_test(shape, attribute)}
    report = try_change(pool, before, after, baseline=True)
    assert report.result == "passed"
    assert {case.baseline for case in cases_of(report).values()} == {"failed"}
    assert report.coverage[0].ran == (8, 10)

    # The registration runs as the library loads, and that must not count.
    after[TEST] = python_test("testOther: self.assertEqual(1, 1)")
    assert try_change(pool, before, after).result == "not-run"


def test_an_op_that_is_defined_twice_fails(pool):
    twice = OLD_DEFINITION + 'REGISTER_OP("L2Loss").Input("t: float").Output("output: float");\n'
    report = try_change(pool, {DEFINITION: OLD_DEFINITION}, {DEFINITION: twice})
    assert "L2Loss is registered twice" in str(report.problems)


def test_the_wheels_own_callers_reach_a_changed_helper(pool):
    case = """testFormat:
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "Invalid data format"):
          tf.raw_ops.BiasAdd(value=[[1.0]], bias=[1.0], data_format="NCHW")"""
    helper = OLD_HELPER.replace("return true;", "return *format == FORMAT_NHWC;")
    report = try_change(pool, {HELPER: OLD_HELPER}, {HELPER: helper, TEST: python_test(case)})
    assert report.result == "passed"


def test_a_helper_that_the_wheel_does_not_export_is_refused(pool):
    after = {HELPER: "int Hidden() { return 2; }\n", TEST: python_test("testOther: pass")}
    report = try_change(pool, {HELPER: "int Hidden() { return 1; }\n"}, after)
    assert "exports none of it" in report.refusals[HELPER]
    assert report.result == "not-run"


def test_an_xla_kernel_is_swapped_in_and_a_test_without_xla_proves_nothing(pool):
    before = {XLA_KERNEL: OLD_XLA_KERNEL}
    kernel = OLD_XLA_KERNEL.replace("0.0f", "42.0f")
    compiled = """testNew:
        loss = tf.function(tf.nn.l2_loss, jit_compile=True)
        self.assertEqual(self.evaluate(loss(tf.ones([1]))), 42)"""
    report = try_change(pool, before, {XLA_KERNEL: kernel, TEST: python_test(compiled)})
    assert report.result == "passed"

    # Here the op is folded before XLA sees it.
    folded = """testNew:
        add = tf.function(lambda x: x + tf.get_static_value(LOSS), jit_compile=True)
        self.assertEqual(self.evaluate(add(tf.ones([]))), 3)"""
    test = python_test(folded, opening="LOSS = tf.nn.l2_loss([2.0])")
    assert try_change(pool, before, {XLA_KERNEL: kernel, TEST: test}).result == "not-run"


def test_a_changed_module_takes_the_place_of_the_wheels(pool):
    stock = stock_module(pool)
    module = stock.replace("roll(input, shift, axis, name)", "roll(input, -shift, axis, name)")
    module += '\n@tf_export("roll_nothing")\ndef roll_nothing(x):\n  return x\n'
    test = python_test(
        "testNew: self.assertAllEqual(tf.roll([1, 2, 3], 1, 0), [2, 3, 1])",
        "testNewName: self.assertEqual(tf.roll_nothing(1), 1)",
    )
    report = try_change(pool, {MODULE: stock}, {MODULE: module, TEST: test}, baseline=True)
    assert report.result == "passed"
    assert {case.baseline for case in cases_of(report).values()} == {"failed"}
    assert report.coverage[0].not_run == ()
    assert stock_module(pool) == stock


def test_a_case_that_starts_another_python_does_not_pass_on_the_stock_code(pool):
    stock = stock_module(pool)
    module = stock.replace("roll(input, shift, axis, name)", "roll(input, -shift, axis, name)")
    test = python_test(
        "testProgram: tf.roll([1], 1, 0); subprocess.check_call([sys.executable, '-c', ''])",
        "testSpawn: multiprocessing.get_context('spawn').Process(target=print).start()",
        opening="import multiprocessing, subprocess, sys",
    )
    report = try_change(pool, {MODULE: stock}, {MODULE: module, TEST: test})
    assert report.result == "not-run"
    assert {case.result for case in cases_of(report).values()} == {"skipped"}


def test_a_module_that_does_not_import_fails_unless_the_old_one_does_not_either(pool):
    stock = stock_module(pool)
    report = try_change(pool, {MODULE: stock}, {MODULE: stock + "def broken(:\n"})
    assert "SyntaxError" in str(report.problems)

    newer = "from tensorflow.python.ops import of_a_later_release\n" + stock
    report = try_change(pool, {MODULE: newer}, {MODULE: newer + "VALUE = 1\n"})
    assert "even without the change" in report.refusals[MODULE]
    assert report.result == "not-run"


def test_a_kernel_that_needs_a_changed_proto_is_refused_and_not_failed(pool):
    proto = "tensorflow/core/protobuf/config.proto"
    before = {proto: "message A {}\n", KERNEL: "int a;\n"}
    after = {proto: "message A { int32 b = 1; }\n", KERNEL: "int a = A().b();\n"}
    report = try_change(pool, before, after)
    assert proto in report.refusals[KERNEL]
    assert report.result == "not-run"


BINDING = "tensorflow/python/client/wrapper.cc"


def test_a_compile_error_fails_even_a_file_that_cannot_be_swapped_in(pool):
    before = {BINDING: "int value = 1;\n"}
    assert try_change(pool, before, {BINDING: "int value = 2;\n"}).result == "not-run"

    report = try_change(pool, before, {BINDING: "int value = misspelt;\n"})
    assert f"{BINDING}:1" in report.targets[0].log_tail
    assert report.result == "failed"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("int a = later;\n", "int a = later + 1;\n", "even without the change"),
        ("int a;\n", '#include "other/library.h"\n', "needs other/library.h"),
        (
            "int a;\n",
            '#include "tensorflow/core/public/version.h"\nint a = LATER;\n',
            "needs newer code",
        ),
    ],
    ids=["old-file", "outside-header", "newer-header"],
)
def test_code_that_the_wheel_cannot_compile_is_refused_and_not_failed(pool, old, new, reason):
    before = {KERNEL: old, "tensorflow/core/public/version.h": "#define LATER 1\n"}
    report = try_change(pool, before, {KERNEL: new})
    assert reason in report.refusals[KERNEL]
    assert report.result == "not-run"
