"""A hotfix is written only once it is proved, and its import either applies it or raises."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from try_runs import NEW

import roll_fix
from roll_fix import MODULE
from tfpatch.ground.system import cache

pytestmark = pytest.mark.wheel

KERNEL = "tensorflow/core/kernels/avgpooling_op.cc"
# A stand-in for a stock op's file. The wheel has a oneDNN version of this op.
OLD_KERNEL = """\
#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {

class PoolOp : public OpKernel {
 public:
  explicit PoolOp(OpKernelConstruction* context) : OpKernel(context) {}

  void Compute(OpKernelContext* context) override {
    Tensor* output = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, {1, 1, 1, 1}, &output));
    output->flat<float>()(0) = 0;
  }
};

REGISTER_KERNEL_BUILDER(Name("AvgPool").Device(DEVICE_CPU).TypeConstraint<float>("T"), PoolOp);

}  // namespace tensorflow
"""
POOLING = "tf.function(tf.nn.avg_pool2d)(tf.ones([1, 1, 1, 1]), 1, 1, 'SAME').numpy().item()"
KERNEL_TEST = "tensorflow/python/kernel_tests/pool_test.py"
POOLING_TEST = f"""\
import tensorflow as tf

class PoolTest(tf.test.TestCase):
  def testAnswer(self):
    self.assertEqual({POOLING}, 0)

if __name__ == "__main__":
  tf.test.main()
"""
ROLLING = "import tensorflow as tf; print(tf.roll([1, 2], None, 0))"


@pytest.fixture
def release(project, wheel_python):
    """A checkout at the wheel's tag."""
    roll_fix.take_module_from_wheel(project, wheel_python)
    project.commit({KERNEL: OLD_KERNEL, KERNEL_TEST: POOLING_TEST})
    project.git("tag", f"v{NEW}")
    return project


@pytest.fixture
def run_as_user(wheel_python):
    """A function that runs statements in a plain Python, and returns the last line of the end."""

    def run(statements, *, python=wheel_python, path="site", **variables):
        environment = {**os.environ, "PYTHONPATH": path, **variables}
        done = subprocess.run(
            [python, "-c", statements], env=environment, capture_output=True, text=True
        )
        return (done.stderr if done.returncode else done.stdout).splitlines()[-1]

    return run


def package(release, files, *, status=0):
    """Package the change to these texts as `fix`, and unpack any wheel into ./site."""
    Path("fix.patch").write_text(release.diff_for(files))
    result = release.run(
        "package", "fix.patch", "--tree", release.root, "--wheel", NEW, status=status
    )
    wheel_files = list(Path().glob("dist/*.whl"))
    assert bool(wheel_files) == (status == 0)
    for wheel_file in wheel_files:
        with zipfile.ZipFile(wheel_file) as archive:
            archive.extractall("site")
    return result.out


def test_a_fixed_module_is_in_place_or_the_import_raises(release, run_as_user):
    assert "Import fix before TensorFlow." in package(release, roll_fix.fixed_files(release))
    shutil.copytree("site/fix", "site/rival")

    assert run_as_user(f"import fix, importlib; importlib.reload(fix); {ROLLING}") == "[1, 2]"
    assert "imported already" in run_as_user("import tensorflow, fix")
    assert f"rival and fix both replace {MODULE}" in run_as_user("import fix, rival")

    # Any other TensorFlow is refused before it is imported, so an empty one serves here.
    other = release.at(Path("other"))
    other.write("tensorflow/__init__.py", "")
    other.write(MODULE, release.read(MODULE) + "# edited\n")
    with_other = {"python": sys.executable, "path": f"site{os.pathsep}other"}
    assert "is not the file that that version has" in run_as_user("import fix", **with_other)
    other.write("tensorflow_cpu-2.16.2.dist-info/RECORD", "tensorflow/__init__.py,,\n")
    refusal = run_as_user("import fix", **with_other)
    assert f"exactly TensorFlow {NEW}, and this is 2.16.2" in refusal


def test_a_fixed_kernel_runs_in_spite_of_onednn_or_the_import_raises(release, run_as_user):
    files = {
        KERNEL: OLD_KERNEL.replace("(0) = 0;", "(0) = 42;"),
        KERNEL_TEST: POOLING_TEST.replace(", 0)", ", 42)"),
    }
    assert "It turns oneDNN off, which has its own code for AvgPool." in package(release, files)
    library = Path("site/fix/_ops.so").read_bytes()
    assert b"gcov" not in library
    assert bytes(cache.folder()) not in library

    assert run_as_user(f"import fix, tensorflow as tf; print({POOLING})") == "42.0"
    assert "bypassed by oneDNN" in run_as_user("import fix", TF_ENABLE_ONEDNN_OPTS="1")
    assert "too late" in run_as_user("import tensorflow as tf; tf.ones([2]); import fix")


def test_a_changed_line_that_did_not_run_is_not_shipped(release):
    files = roll_fix.fixed_files(release)
    guard = "  if shift is None:\n"
    files[MODULE] = files[MODULE].replace(guard, f"  if axis is None:\n    return None\n{guard}")
    assert f"no Python case that passed ran {MODULE}:" in package(release, files, status=3)


def test_a_tree_that_is_not_the_release_is_refused(release):
    release.commit({KERNEL: OLD_KERNEL + "int later_change;\n"})
    files = {KERNEL: release.read(KERNEL).replace("(0) = 0;", "(0) = 42;")}
    assert f"are not those of TensorFlow {NEW}" in package(release, files, status=3)
