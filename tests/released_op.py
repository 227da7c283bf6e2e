"""A sample tree that has released an op, for the tests of what `check` finds in a change."""

import ops
from tfpatch.model.layout import places

DEFINITION = "tensorflow/core/ops/manip_ops.cc"
KERNEL = "tensorflow/core/kernels/roll_op.cc"
MODULE = "tensorflow/python/ops/manip_ops.py"
GRADIENT = "tensorflow/python/ops/manip_grad.py"

MINE = 'REGISTER_OP("Mine").Input("x: T").Attr("T: type").SetShapeFn(Shape);\n'
TYPE_MACROS = """
#if !defined(IS_MOBILE_PLATFORM)
#define TF_CALL_int32(m) m(::tensorflow::int32)
#else
#define TF_CALL_int32(m)
#endif
#define TF_CALL_NUMBERS(m) TF_CALL_int32(m) m(float)
"""


def release_mine(project):
    """Commit the op Mine, which has no kernel yet, as one that upstream has released."""
    project.append(DEFINITION, MINE)
    files = {places.TYPE_MACROS: TYPE_MACROS, places.RELEASED_OPS: 'op {\n  name: "Mine"\n}\n'}
    for path, text in ops.api_defs("Mine").items():
        files[f"tensorflow/{path}"] = text
    project.commit(files)
    return project


def kernel(chain="", device="CPU"):
    """Return the registration of a kernel for Mine. `chain` has more calls of its builder."""
    return f'REGISTER_KERNEL_BUILDER(Name("Mine").Device(DEVICE_{device}){chain}, Op);\n'


def findings(project):
    return project.run("check", "--json", status=(0, 1)).json["findings"]


def severities(project, code):
    """Run `check`, and return the severity of each finding with this code."""
    return [finding["severity"] for finding in findings(project) if finding["code"] == code]


def errors(project):
    """Run `check`, and return the codes of its errors."""
    return {finding["code"] for finding in findings(project) if finding["severity"] == "error"}
