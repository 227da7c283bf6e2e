"""Source text for ops of the tests' own. It compiles and runs, so the Bazel tests use it too.

Each op takes a float tensor `x`, and gives it back as `y`.
"""

from tfpatch.model.layout.naming import snake_case

_DEFINITION_INCLUDES = """\
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
"""

_KERNEL = """
struct {name}Op : tensorflow::OpKernel {{
  using OpKernel::OpKernel;
  void Compute(tensorflow::OpKernelContext* c) override {{ c->set_output(0, c->input(0)); }}
}};
REGISTER_KERNEL_BUILDER(Name("{name}").Device(tensorflow::DEVICE_CPU), {name}Op);
"""

_WRAPPER_IMPORTS = """\
from {package} import {module}
from tensorflow.python.util.tf_export import tf_export


"""

_WRAPPER = """\
@tf_export({export})
def my_{function}(x, name=None):
  return {module}.{function}(x, name=name)
"""

_TEST_START = """\
import tensorflow as tf
from tensorflow.python.platform import test


class OpTest(test.TestCase):
  def testIt(self):
"""

_TEST_MAIN = """

if __name__ == "__main__":
  test.main()
"""


def definition(*names, attrs=""):
    """Return a whole C++ file that defines these ops."""
    return _DEFINITION_INCLUDES + "".join(registration(name, attrs) for name in names)


def registration(name, attrs=""):
    """Return an op's REGISTER_OP statement. `attrs` are more calls, such as `.Attr("n: int")`."""
    shape = ".SetShapeFn(tensorflow::shape_inference::UnchangedShape)"
    return f'\nREGISTER_OP("{name}").Input("x: float").Output("y: float"){attrs}{shape};\n'


def kernel(*names, includes=()):
    """Return a whole C++ file with a CPU kernel for each of these ops."""
    text = ""
    for path in ("tensorflow/core/framework/op_kernel.h", *includes):
        text += f'#include "{path}"\n'
    for name in names:
        text += _KERNEL.format(name=name)
    return text


def api_defs(*names, python="visibility: HIDDEN"):
    """Return the two api_defs of each op, by their paths below `tensorflow/`."""
    files = {}
    for name in names:
        for folder, body in (("base_api", ""), ("python_api", python)):
            path = f"core/api_def/{folder}/api_def_{name}.pbtxt"
            files[path] = f'op {{\n  graph_op_name: "{name}"\n  {body}\n}}\n'
    return files


def wrapper(name, export, module=None, imports=True):
    """Return a Python function that calls an op.

    `export` is the text of tf_export's arguments, and `module` the op's generated module.
    """
    function = snake_case(name)
    module = module or f"tensorflow.python.ops.gen_{function}_op"
    package, _, module_name = module.rpartition(".")
    text = _WRAPPER.format(export=export, function=function, module=module_name)
    if not imports:
        return text
    return _WRAPPER_IMPORTS.format(package=package, module=module_name) + text


def python_test(*calls, main=True):
    """Return a test which asserts that each of these expressions gives [2.0]."""
    text = _TEST_START
    for call in calls:
        text += f"    self.assertAllEqual({call}, [2.0])\n"
    if main:
        text += _TEST_MAIN
    return text


def pair(project, kind, wrapper_kind):
    """Write a set with C++ of one kind and Python of another, and a test of its public name."""
    name = f"{kind.title()}{wrapper_kind.title()}"
    stem = f"{snake_case(name)}_op"
    is_user_op = kind == "user"
    manifest = f'[[op]]\nname = "{name}"\nkind = "{kind}"\nwrapper = "{wrapper_kind}"\n'
    files = api_defs(name)
    beside_the_manifest = {}

    if is_user_op:
        files[f"core/user_ops/{stem}.cc"] = definition(name) + kernel(name)
    else:
        files[f"core/ops/{stem}.cc"] = definition(name)
        files[f"core/kernels/{stem}.cc"] = kernel(name)

    if wrapper_kind == "user":
        public_name = f"user_ops.{stem}"
        # This text goes into user_ops.py, which imports the user ops' module already.
        generated = "x._gen_user_ops" if is_user_op else None
        text = wrapper(name, f'v1=["{public_name}"]', module=generated, imports=not is_user_op)
        beside_the_manifest["wrapper.py"] = text
        manifest += 'user_wrapper = "wrapper.py"\n'
    else:
        public_name = f"pairs.{stem}"
        generated = "tensorflow.python.user_ops.user_ops" if is_user_op else None
        files[f"python/ops/{stem}.py"] = wrapper(name, f'"{public_name}"', module=generated)

    files[f"python/ops/{stem}_test.py"] = python_test(f"tf.compat.v1.{public_name}([2.0])")
    return project.write_set(stem, manifest, files, extra=beside_the_manifest)
