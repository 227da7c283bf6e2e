"""Miniatures of files that the wheel was built from, and a way to try a change to them.

They register under the names of stock ops, so a swap puts them in place of the real kernels. Each
change makes an op give a value that stock TensorFlow never would, which shows whose code ran.
"""

import textwrap

from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.swap import gcov, trial
from tfpatch.ground.system.files import File
from tfpatch.model.tree.view import EmptyTree, Overlay
from tfpatch.plan.run import on_tree
from tfpatch.plan.swap.choices import Request

KERNEL = "tensorflow/core/kernels/l2loss_op.cc"
TEST = "tensorflow/python/kernel_tests/l2_loss_op_test.py"

# The class has the name of the wheel's own, so the two have the same symbols.
OLD_KERNEL = """\
#define EIGEN_USE_THREADS
#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {

template <typename Device, typename T>
class L2LossOp : public OpKernel {
 public:
  explicit L2LossOp(OpKernelConstruction* context) : OpKernel(context) {}

  void Compute(OpKernelContext* context) override {
    const Tensor& input = context->input(0);
    Tensor* output = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, {}, &output));
    T answer = 0;
    output->scalar<T>()() = answer;
  }
};

using FloatKernel = L2LossOp<Eigen::ThreadPoolDevice, float>;
REGISTER_KERNEL_BUILDER(Name("L2Loss").Device(DEVICE_CPU).TypeConstraint<float>("T"), FloatKernel);
REGISTER_KERNEL_BUILDER(Name("AvgPool").Device(DEVICE_CPU).TypeConstraint<float>("T"), FloatKernel);

}  // namespace tensorflow
"""
NEW_KERNEL = OLD_KERNEL.replace(
    "    T answer = 0;\n",
    "    CHECK_NE(input.NumElements(), 13);\n    T answer = 42;\n",
)


def python_test(*cases, opening=""):
    """Write a test file. Each case is a name, a colon and its statements, on one line or more."""
    text = f"import tensorflow as tf\n{opening}\n"
    text += "class L2LossTest(tf.test.TestCase):\n  longMessage = True\n"
    for case in cases:
        name, _, body = case.partition(":")
        statements = textwrap.indent(textwrap.dedent(body).strip(), "    ")
        text += f"\n  def {name}(self):\n{statements}\n"
    return text + '\nif __name__ == "__main__":\n  tf.test.main()\n'


def planned(before, after):
    """Plan the change between two sets of texts, by path. `after` holds only what differs."""

    def as_files(texts):
        return {path: text and File(text.encode()) for path, text in texts.items()}

    base = Overlay(EmptyTree(), as_files(before))
    return on_tree.plan(base=base, tree=Overlay(base, as_files(after)), paths=after)


def try_change(pool, before, after, **request):
    """Swap a change into the pool's wheel, and return the report."""
    return trial.run(
        planned(before, after),
        request=Request(**request),
        pool=pool,
        settings=Settings(toolchain=gcov.toolchain_for_coverage(None, print)),
        tree_is_stock=True,
        say=print,
    )


def cases_of(report):
    """Return each case of a report by the name of its method."""
    return {case.name.partition(".")[2]: case for test in report.tests for case in test.cases}
