"""The sample's sources and API lists: as little as gives each edit of an op its place.

The stock op is `Roll`. Most files are stubs, since the pip wheel has the code that really runs.
"""

from collections.abc import Sequence

from tfpatch.effects.sample.layouts import Layout

# Below tensorflow/core.
FRAMEWORK_HEADERS = (
    "framework/common_shape_fns.h",
    "framework/op.h",
    "framework/op_kernel.h",
    "framework/register_types.h",
    "framework/shape_inference.h",
    "util/work_sharder.h",
)
# Below tensorflow/compiler/tf2xla.
XLA_HEADERS = ("xla_helpers.h", "xla_op_kernel.h", "xla_op_registry.h")

_CPP_STUBS = (
    "tensorflow/core/ops/no_op.cc",
    "tensorflow/core/user_ops/fact.cc",
    "tensorflow/core/kernels/roll_op.cc",
    "tensorflow/core/kernels/image/crop_op.cc",
    "tensorflow/compiler/tf2xla/kernels/roll_op.cc",
)
_PYTHON_STUBS = (
    "tensorflow/python/util/tf_export.py",
    "tensorflow/python/framework/dtypes.py",
    "tensorflow/python/framework/ops.py",
    "tensorflow/python/platform/test.py",
    "tensorflow/python/ops/manip_grad.py",
    "tensorflow/python/ops/math_ops.py",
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
_ROLL_API_DEF = """\
op {
  graph_op_name: "Roll"
}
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
_GRADIENTS = '''\
"""Registers the gradients."""

from tensorflow.python.ops import manip_grad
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
Indices OpGradientUnusedInputIndices(const Name& name) {
  static std::array<OpIndexInfo, 3> a = {{
      {"Roll", 1, {0}},
      {"ZerosLike"},
      {"VarHandleOp"},
  }};
  return Find(a, name);
}

Indices OpGradientUnusedOutputIndices(const Name& name) {
  static std::array<OpIndexInfo, 3> a = {{
      {"Roll"},
      {"ZerosLike"},
      {"VarHandleOp"},
  }};
  return Find(a, name);
}
"""
_VERSION_HEADER = """\
#define TF_MAJOR_VERSION {major}
#define TF_MINOR_VERSION {minor}
#define TF_PATCH_VERSION {patch}
"""
_INIT_FILES = """\
{variable} = [
    # BEGIN GENERATED FILES
    "__init__.py",
{rows}    # END GENERATED FILES
]
"""
_GOLDEN_MODULE = """\
  member {{
    name: "{name}"
    mtype: "<type \\'module\\'>"
  }}
"""
_GOLDEN_FUNCTION = """\
  member_method {{
    name: "{name}"
    argspec: "args=[], varargs=None, keywords=None, defaults=None"
  }}
"""


def source_files(layout: Layout) -> dict[str, str]:
    """Return the sources and lists of a layout, by path."""
    if layout.has_small_packages:
        generated_package = "tensorflow.python.user_ops.ops"
    else:
        generated_package = "tensorflow.python.ops"
    files = {
        "tensorflow/core/ops/manip_ops.cc": _ROLL,
        "tensorflow/core/api_def/base_api/api_def_Roll.pbtxt": _ROLL_API_DEF,
        "tensorflow/python/ops/manip_ops.py": _MANIP_OPS,
        "tensorflow/python/ops/manip_ops_test.py": _MANIP_OPS_TEST,
        "tensorflow/python/ops/standard_ops.py": _STANDARD_OPS,
        "tensorflow/python/ops/gradients_impl.py": _GRADIENTS,
        "tensorflow/python/user_ops/user_ops.py": _USER_OPS.format(package=generated_package),
    }
    files |= _stubs()
    files |= _version_file(layout)
    files |= _api_lists()

    if layout.has_small_packages:
        files["tensorflow/compiler/jit/mark_for_compilation_pass.cc"] = _ALLOWLIST
        files["tensorflow/python/eager/pywrap_gradient_exclusions.cc"] = _EXCLUSIONS
    if layout.has_python_ops_package:
        readme = "From here on, TensorFlow finds public names by parsing.\n"
        files["tensorflow/python/tools/api/generator2/README"] = readme
    return files


def _stubs() -> dict[str, str]:
    """Return the files that only have to exist. Each header leads on to the wheel's own."""
    headers = ["tensorflow/core/platform/logging.h"]
    headers += [f"tensorflow/core/{name}" for name in FRAMEWORK_HEADERS]
    headers += [f"tensorflow/compiler/tf2xla/{name}" for name in XLA_HEADERS]

    files = {}
    for path in headers:
        files[path] = f"// {_IN_THE_WHEEL}\n#include_next <{path}>\n"
    for path in _CPP_STUBS:
        files[path] = f"// {_IN_THE_WHEEL}\n"
    for path in _PYTHON_STUBS:
        files[path] = f"# {_IN_THE_WHEEL}\n"
    return files


def _version_file(layout: Layout) -> dict[str, str]:
    if layout.is_newest:
        return {"tensorflow/tf_version.bzl": f'TF_VERSION = "{layout.release}"\n'}
    major, minor, patch = layout.release.split(".")
    header = _VERSION_HEADER.format(major=major, minor=minor, patch=patch)
    return {"tensorflow/core/public/version.h": header}


def _api_lists() -> dict[str, str]:
    """Return the lists of public names, for both versions of the API. Only v1 has user ops."""
    v1_namespaces = ("raw_ops", "user_ops")
    v2_namespaces = ("raw_ops",)
    v1_init_files = _init_files("TENSORFLOW_API_INIT_FILES_V1", v1_namespaces)
    v2_init_files = _init_files("TENSORFLOW_API_INIT_FILES", v2_namespaces)
    files = {
        "tensorflow/python/tools/api/generator/api_init_files_v1.bzl": v1_init_files,
        "tensorflow/python/tools/api/generator/api_init_files.bzl": v2_init_files,
    }
    for version, namespaces in (("v1", v1_namespaces), ("v2", v2_namespaces)):
        folder = f"tensorflow/tools/api/golden/{version}"
        top = _golden("tensorflow", modules=namespaces, functions=("roll", "zeros"))
        raw_ops = _golden("tensorflow.raw_ops", modules=(), functions=("Roll", "Zeta"))
        files[f"{folder}/tensorflow.pbtxt"] = top
        files[f"{folder}/tensorflow.raw_ops.pbtxt"] = raw_ops
    return files


def _init_files(variable: str, namespaces: Sequence[str]) -> str:
    """Return the list of the `__init__.py` files that the API generator writes."""
    rows = ""
    for namespace in namespaces:
        rows += f'    "{namespace}/__init__.py",\n'
    return _INIT_FILES.format(variable=variable, rows=rows)


def _golden(path: str, *, modules: Sequence[str], functions: Sequence[str]) -> str:
    """Return the golden file that lists the members of one public module."""
    members = ""
    for name in modules:
        members += _GOLDEN_MODULE.format(name=name)
    for name in functions:
        members += _GOLDEN_FUNCTION.format(name=name)
    return f'path: "{path}"\ntf_module {{\n{members}}}\n'
