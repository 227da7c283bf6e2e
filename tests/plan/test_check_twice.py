"""What `check` finds when a change gives a kernel, a gradient, a target or a dep twice."""

import pytest

from released_op import GRADIENT, KERNEL, MODULE, kernel, release_mine, severities
from tfpatch.ground.text.cpp import conditions


@pytest.fixture
def project(project):
    return release_mine(project)


# Kernels.

# It defines R(T), which registers a kernel for the type T.
TYPED = """\
#define R(T) REGISTER_KERNEL_BUILDER(Name("Mine").Device(DEVICE_CPU).TypeConstraint<T>("T"), Op<T>);
"""
KERNELS = {
    "the same twice": (kernel() * 2, ["error"]),
    "a type that a list of types has": (TYPED + "TF_CALL_NUMBERS(R);\nR(int32_t);", ["error"]),
    "any type, and one": (kernel() + kernel('.TypeConstraint<float>("T")'), ["error"]),
    "for CUDA": (
        f"#if GOOGLE_CUDA || TENSORFLOW_USE_ROCM\n{kernel(device='GPU') * 2}#endif\n",
        ["error"],
    ),
    "for XLA": ('REGISTER_XLA_OP(Name("Mine"), A);\nREGISTER_XLA_OP(Name("Mine"), B);', ["error"]),
    "other types": (TYPED + "TF_CALL_NUMBERS(R);\nR(double);", []),
    "other devices": (kernel() + kernel(device="GPU"), []),
    "a label": (kernel() + kernel('.Label("fast")'), []),
    "a priority": (kernel() + kernel(".Priority(1)"), []),
    "two branches": (f"#if FAST\n{kernel()}#else\n{kernel()}#endif\n", []),
    "two conditions": (f"#ifndef FAST\n{kernel()}#endif\n#if FAST\n{kernel()}#endif\n", []),
    "an alias for a type": (TYPED + "namespace a { R(U); }\nnamespace b { R(U); }", []),
    "a macro that a branch may empty": (
        TYPED + "#if SLIM\n#undef R\n#define R(T)\n#endif\nR(float);R(float);",
        [],
    ),
}


@pytest.mark.parametrize(("code", "expected"), KERNELS.values(), ids=KERNELS)
def test_a_kernel_registered_twice(project, code, expected):
    project.append(KERNEL, code)
    assert severities(project, "kernel-registered-twice") == expected


@pytest.mark.parametrize(("folder", "expected"), [("user_ops", "error"), ("kernels", "warning")])
def test_a_kernel_that_another_file_has_is_an_error_only_if_both_are_linked(
    project, folder, expected
):
    project.commit({KERNEL: project.read(KERNEL) + kernel()})
    project.write(f"tensorflow/core/{folder}/again.cc", kernel())
    assert severities(project, "kernel-registered-twice") == [expected]


def test_one_more_type_stops_apply_and_an_old_clash_does_not(project, tmp_path):
    with_a_clash = project.read(KERNEL) + TYPED + "R(float);\nR(double);\nR(double);\n"
    project.commit({KERNEL: with_a_clash})
    for name, line in (("bad.patch", "R(float);\n"), ("good.patch", "R(bool);\n")):
        (tmp_path / name).write_text(project.diff_for({KERNEL: with_a_clash + line}))

    assert "another CPU kernel for T = float" in project.run("apply", "bad.patch", status=1).err
    project.run("apply", "good.patch")


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("A && ! B", True),
        ("defined ( B ) && X", False),
        ("A | | X", True),
        ("! X", None),
        ("A > 2", None),
    ],
)
def test_a_condition_with_unknown_macros(condition, value):
    assert conditions.evaluate("if", condition.split(), {"A": True, "B": False}) is value


# Gradients.

DECORATED = '@ops.RegisterGradient("Mine")\ndef _Grad(op, grad):\n  return grad\n'


@pytest.mark.parametrize(
    ("path", "code", "expected"),
    [
        (GRADIENT, DECORATED, ["error"]),
        (MODULE, 'ops.NotDifferentiable("Mine")\n', ["error"]),
        (MODULE, 'ops.RegisterGradient("Mine")(f)\n', ["error"]),
        (MODULE, '_g = ops.RegisterGradient("Mine")(f)\n', ["error"]),
        (MODULE, 'ops.NotDifferentiable(op_type="Mine")\n', ["error"]),
        (MODULE, '_register = ops.RegisterGradient("Mine")\n', []),
        (MODULE, 'if fast:\n  ops.NotDifferentiable("Mine")\n', []),
        (MODULE, '"""Like ops.NotDifferentiable("Mine")."""\n', []),
    ],
)
def test_a_gradient_registered_twice(project, path, code, expected):
    project.commit({GRADIENT: DECORATED})
    project.append(path, code)
    assert severities(project, "gradient-registered-twice") == expected


def test_two_gradients_in_modules_that_may_never_meet(project):
    for name in "ab":
        project.write(f"tensorflow/python/{name}.py", DECORATED)
    assert severities(project, "gradient-registered-twice") == ["warning"]


@pytest.mark.parametrize(
    ("file", "code", "expected"),
    [
        ("stock_grad.cc", 'REGISTER_NO_GRADIENT_OP("Mine");', ["error"]),
        ("mine_grad.cc", 'REGISTER_GRADIENT_OP("Mine", Other);', ["warning"]),
        ("stock_grad.cc", 'REGISTER_OP_GRADIENT("Mine", OfAnotherRegistry);', []),
        ("stock_grad.cc", '// REGISTER_GRADIENT_OP("Mine", Other);', []),
    ],
)
def test_a_cpp_gradient_registered_twice(project, file, code, expected):
    stock = 'REGISTER_GRADIENT_OP("Mine", Grad);\n'
    folder = "tensorflow/cc/gradients"
    project.commit({f"{folder}/stock_grad.cc": stock, f"{folder}/mine_grad.cc": ""})
    project.append(f"{folder}/{file}", code)
    assert severities(project, "gradient-registered-twice") == expected


# Targets and deps.

LOADS = """\
load("//tensorflow:macros.bzl", "tf_gen_op_libs")
load("@p//:p.bzl", "proto_library_cc", "proto_library_py")
"""
RULES = {
    "a dep": ('cc_test(name = "a", deps = ["//b:c", "//b:c"])', ["error"]),
    "two spellings": ('cc_library(name = "a", deps = [":b", "//tensorflow/mine:b"])', ["error"]),
    "the macro's own": (
        'tf_gen_op_libs(op_lib_names = ["a"], deps = ["//tensorflow/core:framework"])',
        ["error"],
    ),
    "an attribute": ('cc_library(name = "a", deps = [], deps = [])', ["error"]),
    "a plain rule and a macro": ('filegroup(name = "a")\nsome_macro(name = "a")', ["warning"]),
    "under a condition": (
        'cc_library(name = "a", deps = [":b"] + select({":c": [":b"]}))',
        ["warning"],
    ),
    "in two branches": ('cc_library(name = "a", deps = select({":c": [":b"], ":d": [":b"]}))', []),
    "one macro twice": ('proto_library_cc(name = "a")\nproto_library_cc(name = "a")', ["error"]),
    "two suffixes": (
        'proto_library_cc(name = "a", deps = [":b"])\nproto_library_py(name = "a", deps = [":b"])',
        [],
    ),
}


@pytest.mark.parametrize(("rules", "expected"), RULES.values(), ids=RULES)
def test_a_dep_or_target_given_twice(project, rules, expected):
    project.write("tensorflow/mine/BUILD", f"{LOADS}{rules}\n")
    assert severities(project, "duplicate") == expected
