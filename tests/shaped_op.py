"""An author's folder with one op that has a file of each kind.

The op is namespaced. Its kernel reads a proto that imports another, calls plain C, and needs a
flag. Its test is for pytest, and needs a fixture, data and a package from pip.
"""

from pathlib import Path

from scenario import CORE_BUILD
from tfpatch.model.layout import places

MANIFEST = """\
format = 1
name = "scaling"
version = "1.0.0"
copts = ["-DACME_ONE=1"]
linkopts = ["-lm"]
test_requirements = ["toolz"]

[adopted]
import_as = "scaling"
"""

KERNEL = """\
#include "scaling/plan.pb.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "times.h"

using namespace tensorflow;

REGISTER_OP("Acme>Scale")
    .Input("x: float")
    .Attr("plan: string")
    .Output("y: float")
    .SetShapeFn(shape_inference::UnchangedShape);

struct ScaleOp : OpKernel {
  explicit ScaleOp(OpKernelConstruction* context) : OpKernel(context) {
    std::string bytes;
    OP_REQUIRES_OK(context, context->GetAttr("plan", &bytes));
    plan.ParseFromString(bytes);
  }
  void Compute(OpKernelContext* context) override {
    Tensor* y;
    OP_REQUIRES_OK(context, context->allocate_output(0, {}, &y));
    float x = context->input(0).scalar<float>()();
    y->scalar<float>()() = Times(x, plan.factor().value()) + ACME_ONE;
  }
  acme::Plan plan;
};
REGISTER_KERNEL_BUILDER(Name("Acme>Scale").Device(DEVICE_CPU), ScaleOp);
"""

MODULE = """\
import tensorflow as tf
from scaling import plan_pb2

_library = tf.load_op_library("scale.so")


def scale(x, factor):
    plan = plan_pb2.Plan(factor={"value": factor})
    return _library.acme_scale(x, plan=plan.SerializeToString())
"""

TEST = """\
import os

import pytest
import toolz

from .. import api


@pytest.mark.parametrize("x", [1.0, 2.0])
def test_values(x, factor):
    assert toolz.identity(api.scale(x, factor)) == x * factor + 1


def test_data():
    assert os.path.exists(os.path.join(os.path.dirname(__file__), "../table.txt"))
"""
CASES = 3

_PROTO_START = 'syntax = "proto3";\npackage acme;\n'
FILES = {
    "patchset.toml": MANIFEST,
    "scale.cc": KERNEL,
    "times.h": 'extern "C" float Times(float x, float factor);\n',
    # No C++ compiler takes a parameter of this name.
    "times.c": "float Times(float x, float class) { return x * class * ACME_ONE; }\n",
    "plan.proto": _PROTO_START + 'import "factor.proto";\nmessage Plan { Factor factor = 1; }\n',
    "factor.proto": _PROTO_START + "message Factor { float value = 1; }\n",
    "__init__.py": "",
    "api.py": MODULE,
    "conftest.py": "import pytest\n\n\n@pytest.fixture\ndef factor():\n    return 3.0\n",
    "tests/__init__.py": "",
    "tests/test_api.py": TEST,
    "table.txt": "",
}

_PROTO_MACRO = """
def tf_proto_library(name, srcs, protodeps = [], **kwargs):
    native.filegroup(name = name, srcs = srcs + protodeps, **kwargs)
    for ending in ("_cc", "_py"):
        imported = [dep + ending for dep in protodeps]
        native.filegroup(name = name + ending, srcs = [name] + imported, **kwargs)
"""


def write(parent: Path) -> Path:
    """Write the folder below `parent`, and return its path."""
    folder = parent / "scaling"
    (folder / "tests").mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def add_proto_macro(project):
    """Commit to a sample a macro that declares the same targets as TensorFlow's does."""
    load = 'load("//tensorflow:tensorflow.bzl", "tf_proto_library")\n'
    macros = project.read(places.TENSORFLOW_BZL) + _PROTO_MACRO
    project.commit({places.TENSORFLOW_BZL: macros, CORE_BUILD: load + project.read(CORE_BUILD)})
