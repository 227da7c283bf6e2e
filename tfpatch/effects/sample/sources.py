"""The sample's other files: as little as gives each edit its place."""

from tfpatch.effects.sample.layouts import Layout
from tfpatch.model.layout import places

_HEADERS = (
    *(
        f"core/framework/{name}.h"
        for name in ("common_shape_fns", "op", "op_kernel", "register_types", "shape_inference")
    ),
    *("core/platform/logging.h", "core/util/work_sharder.h"),
    *(
        "compiler/tf2xla/xla_op_kernel.h",
        "compiler/tf2xla/xla_op_registry.h",
        "compiler/tf2xla/xla_helpers.h",
    ),
)
_IN_THE_WHEEL = "The pip wheel has the real one."

_ROLL = """\
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"

REGISTER_OP("Roll")
    .Input("input: T")
    .Input("shift: int32")
    .Input("axis: int32")
    .Output("output: T")
    .Attr("T: type")
    .SetShapeFn(tensorflow::shape_inference::UnchangedShape);
"""
_MANIP_OPS = '''\
"""The stock op that wiring takes as its model."""

from tensorflow.python.ops import gen_manip_ops
from tensorflow.python.util.tf_export import tf_export


@tf_export("roll")
def roll(input, shift, axis, name=None):
  return gen_manip_ops.roll(input, shift, axis, name)
'''
_MANIP_OPS_TEST = '''\
"""Tests for the stock op."""

from tensorflow.python.ops import manip_ops
from tensorflow.python.platform import test


class RollTest(test.TestCase):

  def testRoll(self):
    self.assertAllEqual(manip_ops.roll([1, 2, 3], 1, 0), [3, 1, 2])


if __name__ == "__main__":
  test.main()
'''
_USER_OPS = '''\
"""Wrappers of user ops."""

from {package} import gen_user_ops as _gen_user_ops
from {package}.gen_user_ops import *
from tensorflow.python.util.tf_export import tf_export
'''
_STANDARD_OPS = '''\
"""Brings in the standard ops."""

from tensorflow.python.ops import gradients_impl

from tensorflow.python.ops.manip_ops import *
'''
_ALLOWLIST = """\
Names GetKnownXLAAllowlistOp() {
  Names result{
      "Roll",
      "Zeta",
      "_Arg"};
  return result;
}
"""
_EXCLUSIONS = """\
Indices OpGradientUnused%sIndices(const Name& name) {
  static std::array<OpIndexInfo, 3> a = {{
      {"Roll"%s},
      {"ZerosLike"},
      {"VarHandleOp"},
  }};
  return Find(a, name);
}
"""


def _golden(path: str, modules: tuple[str, ...], methods: tuple[str, ...]) -> str:
    entries = [("member", name, "mtype: \"<type \\'module\\'>\"") for name in modules]
    entries += [
        ("member_method", name, 'argspec: "args=[], varargs=None, keywords=None, defaults=None"')
        for name in methods
    ]
    body = "".join(
        f'  {kind} {{\n    name: "{name}"\n    {detail}\n  }}\n' for kind, name, detail in entries
    )
    return f'path: "{path}"\ntf_module {{\n{body}}}\n'


def _version(layout: Layout) -> dict[str, str]:
    if layout.is_newest:
        return {"tensorflow/tf_version.bzl": f'TF_VERSION = "{layout.release}"\n'}
    numbers = zip(("MAJOR", "MINOR", "PATCH"), layout.release.split("."), strict=True)
    return {
        "tensorflow/core/public/version.h": "".join(
            f"#define TF_{part}_VERSION {n}\n" for part, n in numbers
        )
    }


def _api(api_version: int) -> dict[str, str]:
    namespaces = ("raw_ops", "user_ops") if api_version == 1 else ("raw_ops",)
    path, variable = places.API_INIT_FILES[api_version]
    rows = "".join(
        f'    "{folder}__init__.py",\n' for folder in ("", *(f"{name}/" for name in namespaces))
    )
    goldens = f"{places.GOLDENS}/v{api_version}/tensorflow"
    return {
        path: f"{variable} = [\n    # BEGIN GENERATED FILES\n{rows}    # END GENERATED FILES\n]\n",
        f"{goldens}.pbtxt": _golden("tensorflow", namespaces, ("roll", "zeros")),
        f"{goldens}.raw_ops.pbtxt": _golden("tensorflow.raw_ops", (), ("Roll", "Zeta")),
    }


def source_files(layout: Layout) -> dict[str, str]:
    empty_cpp = ("ops/no_op", "user_ops/fact", "kernels/roll_op", "kernels/image/crop_op")
    empty_python = ["util/tf_export", "framework/dtypes", "framework/ops", "platform/test"]
    empty_python += ["ops/manip_grad", "ops/math_ops"]
    generated = (
        "tensorflow.python.user_ops.ops" if layout.has_small_packages else "tensorflow.python.ops"
    )
    files = {
        **{
            f"tensorflow/{name}": f"// {_IN_THE_WHEEL}\n#include_next <tensorflow/{name}>\n"
            for name in _HEADERS
        },
        **{f"tensorflow/core/{name}.cc": f"// {_IN_THE_WHEEL}\n" for name in empty_cpp},
        **{f"{places.PYTHON}/{name}.py": f"# {_IN_THE_WHEEL}\n" for name in empty_python},
        f"{places.XLA_KERNELS}/roll_op.cc": f"// {_IN_THE_WHEEL}\n",
        f"{places.OPS}/manip_ops.cc": _ROLL,
        f"{places.API_DEFS}/base_api/api_def_Roll.pbtxt": 'op {\n  graph_op_name: "Roll"\n}\n',
        f"{places.PYTHON_OPS}/manip_ops.py": _MANIP_OPS,
        f"{places.PYTHON_OPS}/manip_ops_test.py": _MANIP_OPS_TEST,
        places.USER_OPS_PY: _USER_OPS.format(package=generated),
        places.STANDARD_OPS_PY: _STANDARD_OPS,
        places.GRADIENTS_PY: '"""Registers the gradients."""\n\nfrom tensorflow.python.ops import manip_grad\n',
        **_version(layout),
        **_api(1),
        **_api(2),
    }
    if layout.has_small_packages:
        files[places.XLA_ALLOWLIST] = _ALLOWLIST
        files[places.GRADIENT_EXCLUSIONS] = (
            _EXCLUSIONS % ("Input", ", 1, {0}") + "\n" + _EXCLUSIONS % ("Output", "")
        )
    if layout.has_python_ops_package:
        files[f"{places.STATIC_API_GENERATOR}/README"] = (
            "From here on, TensorFlow finds public names by parsing.\n"
        )
    return files
