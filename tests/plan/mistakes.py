"""Mistakes to make in a sample tree that has the bundled ops, each with the code that finds it."""

from collections.abc import Callable
from typing import NamedTuple

import ops
from scenario import CORE_BUILD, KERNEL, KERNEL_DEP, KERNELS_BUILD, USER_OPS_PY
from tfpatch.model.layout import places

DEFINITION = "tensorflow/core/ops/x_do_nothing_op.cc"
OPS_BUILD = "tensorflow/core/ops/BUILD"
USER_OP = "tensorflow/core/user_ops/x_zero_out_op.cc"
USER_OP_IN_SUBFOLDER = "tensorflow/core/user_ops/a/x.cc"
XLA_KERNEL = "tensorflow/compiler/tf2xla/kernels/x_do_nothing_op.cc"
XLA_BUILD = "tensorflow/compiler/tf2xla/kernels/BUILD"
WRAPPER = "tensorflow/python/ops/x_do_nothing_op.py"
GRADIENT = "tensorflow/python/ops/x_do_nothing_grad.py"
TEST = "tensorflow/python/ops/x_do_nothing_op_test.py"
PYTHON_BUILD = "tensorflow/python/ops/BUILD"
BASE_API = "tensorflow/core/api_def/base_api/api_def_XDoNothing.pbtxt"
PYTHON_API = "tensorflow/core/api_def/python_api/api_def_XDoNothing.pbtxt"
GOLDEN = "tensorflow/tools/api/golden/v2/tensorflow.raw_ops.pbtxt"

PREFIX = 'prefix = "x_do_nothing_op",'
OWN_DEP = '        ":x_do_nothing_op",\n'
KERNEL_RULE_END = 'x_do_nothing_op",\n    deps = ["//tensorflow/core:framework"],\n)'
CPU_KERNEL = 'Name("XDoNothing").Device(DEVICE_CPU)'
PUBLIC_NAME = '"xx_do_nothing"'
SET_ZERO = "zeroed->flat<int32_t>().setZero();"
HOST_LOOP = "auto out = zeroed->flat<int32_t>();\n for (int i = 0; i < out.size(); ++i) out(i) = 0;"


class Mistake(NamedTuple):
    code: str
    make: Callable  # takes the project


def change(path, old, new):
    return lambda project: project.replace(path, old, new)


def write(path, text):
    return lambda project: project.write(path, text)


def remove(path):
    return lambda project: (project.root / path).unlink()


def move(path, to):
    def make(project):
        project.write(to, project.read(path))
        (project.root / path).unlink()

    return make


def both(first, second):
    def make(project):
        first(project)
        second(project)

    return make


def drop_from_rules(path):
    """Leave a Python file in no rule, by giving its rule another source."""
    name = path.rpartition("/")[2]
    return change(PYTHON_BUILD, f'srcs = ["{name}"]', 'srcs = ["manip_ops.py"]')


_IN_BUILD_FILES = {
    "misspelt-label": Mistake(
        "unknown-label", change(PYTHON_BUILD, '":x_do_nothing_op_gen"', '":x_do_thing_op_gen"')
    ),
    "no-such-package": Mistake(
        "unknown-label", change(CORE_BUILD, "kernels:x_do_nothing_op", "kernel:x_do_nothing_op")
    ),
    "wrong-file": Mistake(
        "unknown-label",
        write(
            "tensorflow/compiler/kernels/BUILD",
            'cc_library(name = "x", srcs = ["x_do_nothing_op.cc"])\n',
        ),
    ),
    "invisible": Mistake(
        "not-visible",
        change(KERNELS_BUILD, PREFIX, f'{PREFIX} visibility = ["//visibility:private"],'),
    ),
    "build-syntax": Mistake("syntax", change(KERNELS_BUILD, PREFIX, PREFIX.removesuffix(","))),
    "duplicate": Mistake(
        "duplicate", change(KERNELS_BUILD, 'name = "manip"', 'name = "x_do_nothing_op"')
    ),
    "macro": Mistake(
        "not-loaded",
        change(PYTHON_BUILD, 'strict_test(\n    name = "x_do', 'test(\n    name = "x_do'),
    ),
    "attribute": Mistake(
        "wrong-attribute",
        change(PYTHON_BUILD, '_op_test.py"],\n    deps', '_op_test.py"],\n    additional_deps'),
    ),
    "comma": Mistake("joined-strings", change(CORE_BUILD, 'kernels:manip",', 'kernels:manip"')),
    "gen-name": Mistake(
        "wrapper-rule-name", change(PYTHON_BUILD, "x_do_nothing_op_gen", "x_do_nothing_op_py")
    ),
}

_IN_PLACEMENT = {
    "prefix": Mistake(
        "taken-by-prefix", change(KERNELS_BUILD, 'prefix = "roll_op"', 'prefix = "x_do"')
    ),
    "stray-build": Mistake(
        "user-op-hidden",
        both(move(USER_OP, USER_OP_IN_SUBFOLDER), write("tensorflow/core/user_ops/a/BUILD", "\n")),
    ),
    "subfolder": Mistake("user-op-hidden", move(USER_OP, USER_OP_IN_SUBFOLDER)),
    "test-in-glob": Mistake(
        "taken-by-user-glob", write("tensorflow/core/user_ops/x_zero_out_op_test.cc", "\n")
    ),
    "gpu-in-glob": Mistake(
        "taken-by-user-glob", write("tensorflow/core/user_ops/x_zero_out_op.cu.cc", "\n")
    ),
}

# `check --fix` mends each of these, even once it is committed.
MISSING_WIRING = {
    "ops": Mistake("op-not-linked", change(OPS_BUILD, '":x_do_nothing_op_op_lib",', "")),
    "all-kernels": Mistake("kernel-not-linked", change(CORE_BUILD, KERNEL_DEP, "")),
    "xla-ops": Mistake("xla-kernel-not-linked", change(XLA_BUILD, OWN_DEP, "")),
    "standard-ops": Mistake("module-not-linked", change(PYTHON_BUILD, OWN_DEP, "")),
    "gradient-dep": Mistake("module-not-linked", change(PYTHON_BUILD, '":x_do_nothing_grad",', "")),
    "gradient-import": Mistake(
        "module-not-imported", change(places.GRADIENTS_PY, "import x_do_nothing_grad", "import a")
    ),
    "namespace": Mistake(
        "namespace-missing", change(WRAPPER, PUBLIC_NAME, f'{PUBLIC_NAME}, "mine.nothing"')
    ),
    "golden": Mistake("golden-missing", change(GOLDEN, '"XDoNothing"', '"Other"')),
    "allowlist": Mistake("xla-allowlist", change(places.XLA_ALLOWLIST, '"XDoNothing",', "")),
    "allowlist-comment": Mistake(
        "xla-allowlist", change(places.XLA_ALLOWLIST, '"XDoNothing",', '// "XDoNothing",')
    ),
}

_IN_OTHER_WIRING = {
    "no-rule": Mistake("source-in-no-rule", change(KERNELS_BUILD, PREFIX, 'prefix = "other",')),
    "no-definition-rule": Mistake("source-in-no-rule", change(OPS_BUILD, '"x_do_nothing_op",', "")),
    "no-xla-rule": Mistake(
        "source-in-no-rule", change(XLA_BUILD, '"x_do_nothing_op.cc"', '"roll_op.cc"')
    ),
    "no-wrapper-rule": Mistake("source-in-no-rule", drop_from_rules(WRAPPER)),
    "no-gradient-rule": Mistake("source-in-no-rule", drop_from_rules(GRADIENT)),
    "no-test-rule": Mistake("source-in-no-rule", drop_from_rules(TEST)),
    "no-generator": Mistake(
        "generated-wrapper-missing", change(PYTHON_BUILD, "x_do_nothing_op_op_lib", "other_op_lib")
    ),
    "no-deps": Mistake(
        "dep-missing", change(KERNELS_BUILD, KERNEL_RULE_END, 'x_do_nothing_op",\n)')
    ),
}

_IN_CPP = {
    "shape": Mistake(
        "no-shape-function", change(DEFINITION, ".SetShapeFn(shape_inference::UnchangedShape)", "")
    ),
    "spec": Mistake("bad-op-spec", change(DEFINITION, "x: float", "x: T")),
    "taken": Mistake(
        "op-registered-twice", write("tensorflow/core/user_ops/again.cc", ops.definition("Roll"))
    ),
    "kernel-of-nothing": Mistake(
        "unknown-op", change(KERNEL, CPU_KERNEL, CPU_KERNEL.replace("XDo", "XDoo"))
    ),
    "xla-of-nothing": Mistake("unknown-op", change(XLA_KERNEL, '"XDoNothing"', '"XDooNothing"')),
    "no-kernel": Mistake("no-kernel", change(USER_OP, "REGISTER_KERNEL_BUILDER", "IGNORED")),
    "xla-kernel-only": Mistake("no-kernel", write(KERNEL, "\n")),
    "host-memory": Mistake(
        "kernel-argument", change(USER_OP, 'HostMemory("x")', 'HostMemory("input")')
    ),
}

_IN_API_DEFS = {
    "no-api-def": Mistake("api-def-missing", remove(BASE_API)),
    "api-def-folder": Mistake(
        "api-def-misplaced", move(BASE_API, BASE_API.replace("base_api/", ""))
    ),
    "api-def-op": Mistake("api-def-wrong-op", change(BASE_API, '"XDoNothing"', '"Roll"')),
    "api-def-argument": Mistake("api-def-argument", change(BASE_API, 'name: "x"', 'name: "input"')),
    "api-def-syntax": Mistake("syntax", change(BASE_API, "in_arg {", "in_arg")),
    "doc": Mistake(
        "doc-in-op", change(DEFINITION, "UnchangedShape);", 'UnchangedShape).Doc(R"doc(x")doc");')
    ),
}

_IN_PYTHON = {
    "too-few": Mistake("wrong-arguments", change(WRAPPER, "(x, name=name)", "(name=name)")),
    "too-few-user": Mistake("wrong-arguments", change(USER_OPS_PY, "(x, name=name)", "()")),
    "given-twice": Mistake("wrong-arguments", change(WRAPPER, "(x, name=name)", "(x, x=x)")),
    "wrong-name": Mistake(
        "unknown-function", change(WRAPPER, "op.x_do_nothing(", "op.xdo_nothing(")
    ),
    "wrong-module": Mistake(
        "unknown-module", change(WRAPPER, "gen_x_do_nothing_op", "gen_x_do_nothing")
    ),
    "python-syntax": Mistake("syntax", change(WRAPPER, "name=None):", "name=None)")),
    "twice": Mistake(
        "exported-twice", both(remove(PYTHON_API), change(WRAPPER, PUBLIC_NAME, '"x_do_nothing"'))
    ),
    "stock-name": Mistake("exported-twice", change(WRAPPER, PUBLIC_NAME, f'{PUBLIC_NAME}, "roll"')),
    "v1-only": Mistake("v1-only-name", change(WRAPPER, PUBLIC_NAME, f"v1=[{PUBLIC_NAME}]")),
    "not-exported": Mistake("not-exported", change(TEST, "tf.xx_do_nothing", "tf.x_do_nothing")),
    "main": Mistake("test-never-runs", change(TEST, "test.main()", "pass")),
    "stale-golden": Mistake(
        "golden-differs", change(DEFINITION, '"y: float")', '"y: float").Attr("n: int = 1")')
    ),
}

ERRORS = {
    **_IN_BUILD_FILES,
    **_IN_PLACEMENT,
    **MISSING_WIRING,
    **_IN_OTHER_WIRING,
    **_IN_CPP,
    **_IN_API_DEFS,
    **_IN_PYTHON,
}

WARNINGS = {
    "include": Mistake(
        "dep-missing",
        change(KERNEL, "#include", '#include "tensorflow/core/platform/logging.h"\n#include'),
    ),
    "header": Mistake("unknown-include", change(KERNEL, "op_kernel.h", "op_kernels.h")),
    "gpu-only": Mistake(
        "gpu-kernel-only", change(KERNEL, "DEVICE_CPU)", 'DEVICE_GPU).Label("other")')
    ),
    "meant-for-xla-alone": Mistake(
        "no-kernel",
        both(
            write(KERNEL, "\n"), change(WRAPPER, "@tf_export", "# Needs jit_compile.\n@tf_export")
        ),
    ),
    "host-loop": Mistake(
        "host-loop-on-gpu",
        both(
            change(USER_OP, '.HostMemory("x").HostMemory("zeroed")', ""),
            change(USER_OP, SET_ZERO, HOST_LOOP),
        ),
    ),
    "exclusions": Mistake(
        "gradient-exclusions", change(places.GRADIENT_EXCLUSIONS, '{"XDoNothing"},', "")
    ),
    "for-a-download": Mistake(
        "unknown-label", write("third_party/a/BUILD", 'cc_library(name = "a", srcs = ["a.c"])\n')
    ),
    "misnamed": Mistake(
        "api-def-wrong-op", change(PYTHON_API, "op {", 'op { graph_op_name: "Roll" }\nop {')
    ),
    "crlf": Mistake("crlf-script", write("tensorflow/tools/build.sh", "#!/bin/sh\r\n")),
}

_KERNEL_FROM_A_MACRO = """#define R(N, D) /**/ \\
 REGISTER_KERNEL_BUILDER(Name("X" #N).Device(DEVICE_##D), Op)
R(DoNothing,
CPU);"""
_RULE_END_WITH_A_COMPUTED_DEP = """x_do_nothing_op",
    deps = ["//tensorflow/core:framework", ":a_lib"],
)
[cc_library(name = "%s_lib" % n) for n in ["a"]]"""

# These only look like mistakes.
ODDITIES = {
    "no-semicolon": change(KERNEL, "XDoNothingOp);", "XDoNothingOp)"),
    "float32": change(DEFINITION, ": float", ": float32"),
    "compilation-only": change(XLA_KERNEL, '"XDoNothing")', '"XDoNothing").CompilationOnly()'),
    "host-loop-with-host-memory": change(USER_OP, SET_ZERO, HOST_LOOP),
    "comments-and-raw-strings": change(
        KERNEL,
        "namespace tensorflow {",
        '/* REGISTER_OP("Roll"); */ auto s = R"x(REGISTER_OP("Roll"))x";\nnamespace {',
    ),
    "macro": change(
        KERNEL, f"REGISTER_KERNEL_BUILDER({CPU_KERNEL}, XDoNothingOp);", _KERNEL_FROM_A_MACRO
    ),
    "computed-label": change(KERNELS_BUILD, KERNEL_RULE_END, _RULE_END_WITH_A_COMPUTED_DEP),
}
