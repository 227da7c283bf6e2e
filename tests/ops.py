"""Source text for ops of the tests' own. It compiles and runs, so the Bazel tests use it too."""

from tfpatch.model.layout.api import snake_case


def definition(*names, attrs=""):
    header = '#include "tensorflow/core/framework/common_shape_fns.h"\n#include "tensorflow/core/framework/op.h"\n'
    return header + "".join(registration(name, attrs) for name in names)


def registration(name, attrs=""):
    shape = ".SetShapeFn(tensorflow::shape_inference::UnchangedShape)"
    return f'\nREGISTER_OP("{name}").Input("x: float").Output("y: float"){attrs}{shape};\n'


def kernel(*names, includes=()):
    lines = [f'#include "{path}"' for path in ("tensorflow/core/framework/op_kernel.h", *includes)]
    for name in names:
        lines.append(f"""
struct {name}Op : tensorflow::OpKernel {{
  using OpKernel::OpKernel;
  void Compute(tensorflow::OpKernelContext* c) override {{ c->set_output(0, c->input(0)); }}
}};
REGISTER_KERNEL_BUILDER(Name("{name}").Device(tensorflow::DEVICE_CPU), {name}Op);""")
    return "\n".join(lines) + "\n"


def api_defs(*names, python="visibility: HIDDEN"):
    return {
        f"core/api_def/{folder}/api_def_{name}.pbtxt": f'op {{\n  graph_op_name: "{name}"\n  {body}\n}}\n'
        for name in names
        for folder, body in (("base_api", ""), ("python_api", python))
    }


def wrapper(name, export, module=None, imports=True):
    function = snake_case(name)
    module = module or f"tensorflow.python.ops.gen_{function}_op"
    parent, _, last = module.rpartition(".")
    header = (
        f"from {parent} import {last}\nfrom tensorflow.python.util.tf_export import tf_export\n\n\n"
    )
    body = f"def my_{function}(x, name=None):\n  return {last}.{function}(x, name=name)\n"
    return f"{header * imports}@tf_export({export})\n{body}"


def python_test(*calls, main=True):
    checks = "".join(f"    self.assertAllEqual({call}, [2.0])\n" for call in calls)
    body = "import tensorflow as tf\nfrom tensorflow.python.platform import test\n\n\nclass OpTest(test.TestCase):\n"
    return (
        f"{body}  def testIt(self):\n{checks}"
        + '\n\nif __name__ == "__main__":\n  test.main()\n' * main
    )


def pair(project, kind, wrapper_kind):
    """A set with C++ of one kind and Python of another, and a test that calls its public name."""
    name = f"{kind.title()}{wrapper_kind.title()}"
    stem = f"{snake_case(name)}_op"
    files = api_defs(name)
    if kind == "user":
        files[f"core/user_ops/{stem}.cc"] = definition(name) + kernel(name)
    else:
        files |= {f"core/ops/{stem}.cc": definition(name), f"core/kernels/{stem}.cc": kernel(name)}
    body, extra = f'[[op]]\nname = "{name}"\nkind = "{kind}"\nwrapper = "{wrapper_kind}"\n', {}
    if wrapper_kind == "user":
        public = f"user_ops.{stem}"
        generated = "x._gen_user_ops" if kind == "user" else None
        extra["wrapper.py"] = wrapper(name, f'v1=["{public}"]', generated, imports=kind != "user")
        body += 'user_wrapper = "wrapper.py"\n'
    else:
        public = f"pairs.{stem}"
        generated = "tensorflow.python.user_ops.user_ops" if kind == "user" else None
        files[f"python/ops/{stem}.py"] = wrapper(name, f'"{public}"', generated)
    files[f"python/ops/{stem}_test.py"] = python_test(f"tf.compat.v1.{public}([2.0])")
    return project.write_set(stem, body, files, extra=extra)
