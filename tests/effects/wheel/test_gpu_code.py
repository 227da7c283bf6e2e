"""On a machine with no GPU, GPU code is built, and a case that needs it is not run."""

import shutil
from pathlib import Path

import pytest
from try_runs import OLD, run_try

pytestmark = pytest.mark.wheel

OPS = """\
#include "tensorflow/core/framework/op_kernel.h"
{include}
using namespace tensorflow;
void Launch();

struct Launching : OpKernel {{
  using OpKernel::OpKernel;
  void Compute(OpKernelContext*) override {{ {launch} }}
}};
REGISTER_OP("OnGpu").Output("y: float");
REGISTER_KERNEL_BUILDER(Name("OnGpu").Device(DEVICE_GPU), Launching);
REGISTER_OP("Nowhere").Output("y: float");
"""
LAUNCHER = "__global__ void Idle() {}\nvoid Launch() { Idle<<<1, 1>>>(); }\n"
CASES = {
    "graph": "with self.session(): ops.on_gpu().eval()",
    "placed": "with tf.Session(), tf.device('/gpu:0'): tf.sin(tf.zeros(1)).eval()",
    "skips": "self.skipTest('Test requires GPU')",
    "plain": "pass",
    "no_kernel": "with self.session(): ops.nowhere().eval()",
    "wrong": "self.fail('on the GPU')",
    "old": "tf.no_such_name",
}


def script(*names):
    lines = ["import tensorflow as tf", "ops = tf.load_op_library('ops.so')"]
    lines.append("class Test(tf.test.TestCase):")
    for name in names:
        lines += [f"  def test_{name}(self):", f"    {CASES[name]}"]
    return "\n".join([*lines, "tf.test.main()\n"])


@pytest.fixture
def folder(sets, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return sets.at(sets.root / "on_gpu", is_tree=False)


def test_only_the_lack_of_a_gpu_excuses_a_case(folder):
    folder.write("ops.cc", OPS.format(include="", launch=""))
    folder.write("all_test.py", script("graph", "placed", "skips"))
    folder.write("some_test.py", script("graph", "plain"))
    folder.write("wrong_test.py", script("graph", "no_kernel", "wrong"))
    folder.write("old_test.py", script("old"))

    report = run_try(folder, folder.root, status=1)
    outcomes = {}
    for test in filter(lambda target: target["is_test"], report["targets"]):
        cases = ["gpu" if case["needs_gpu"] else case["result"] for case in test["cases"]]
        outcomes[Path(test["label"]).stem] = (test["result"], cases)
    assert outcomes == {
        "all_test": ("not-run", ["gpu", "gpu", "gpu"]),
        "some_test": ("passed", ["gpu", "passed"]),
        "wrong_test": ("failed", ["gpu", "failed", "failed"]),
        "old_test": ("failed", ["failed"]),
    }
    (wrong,) = [each for each in report["targets"] if each["label"].endswith("wrong_test.py")]
    assert wrong["log_tail"].startswith("ERROR: test_no_kernel")
    assert "`tfpatch check" in report["notes"][0]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
def test_host_code_may_call_cuda_in_a_wheel_without_it(folder):
    launch = "cudaDeviceSynchronize(); Launch();"
    folder.write("ops.cc", OPS.format(include="#include <cuda_runtime.h>", launch=launch))
    folder.write("launch.cu", LAUNCHER)
    folder.write("unused.cu", "void NotInTheWheel();\nvoid Unused() { NotInTheWheel(); }\n")
    folder.write("some_test.py", script("graph", "plain"))

    output = folder.run("package", folder.root, "--wheel", OLD).out
    assert "launch.cu: compiled and linked, but TensorFlow sees no GPU" in output
    assert "unused.cu: compiled, and not linked" in output
    assert "Not run, for want of a GPU: Test.test_graph." in output
    assert len(list(Path("dist").iterdir())) == 1
