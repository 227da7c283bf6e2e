"""What `check` finds by comparing a file with what it was."""

import pytest

import ops
from tfpatch.ground.text.cpp import conditions
from tfpatch.model.layout import api, compatibility, cpp, places

KERNEL, DEFINITION = "tensorflow/core/kernels/roll_op.cc", "tensorflow/core/ops/manip_ops.cc"
MODULE, GRADIENT = "tensorflow/python/ops/manip_ops.py", "tensorflow/python/ops/manip_grad.py"
TYPE_MACROS = """
#if !defined(IS_MOBILE_PLATFORM)
#define TF_CALL_int32(m) m(::tensorflow::int32)
#else
#define TF_CALL_int32(m)
#endif
#define TF_CALL_NUMBERS(m) TF_CALL_int32(m) m(float)
"""
TYPED = '#define R(T) REGISTER_KERNEL_BUILDER(Name("Mine").Device(DEVICE_CPU).TypeConstraint<T>("T"), Op<T>);\n'
MINE = 'REGISTER_OP("Mine").Input("x: T").Attr("T: type").SetShapeFn(Shape);\n'


def severities(project, code):
    findings = project.run("check", "--json", status=(0, 1)).json["findings"]
    return [finding["severity"] for finding in findings if finding["code"] == code]


def kernel(chain="", device="CPU"):
    return f'REGISTER_KERNEL_BUILDER(Name("Mine").Device(DEVICE_{device}){chain}, Op);\n'


@pytest.fixture
def project(project):
    """A tree that has released the op Mine, which has no kernel yet."""
    project.append(DEFINITION, MINE)
    api_defs = {f"tensorflow/{path}": text for path, text in ops.api_defs("Mine").items()}
    project.commit(
        {
            places.TYPE_MACROS: TYPE_MACROS,
            places.RELEASED_OPS: 'op {\n  name: "Mine"\n}\n',
            **api_defs,
        }
    )
    return project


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
    project.commit({KERNEL: project.read(KERNEL) + TYPED + "R(float);\nR(double);\nR(double);\n"})
    (tmp_path / "bad.patch").write_text(
        project.diff_for({KERNEL: project.read(KERNEL) + "R(float);\n"})
    )
    (tmp_path / "good.patch").write_text(
        project.diff_for({KERNEL: project.read(KERNEL) + "R(bool);\n"})
    )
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


LOADS = 'load("//tensorflow:macros.bzl", "tf_gen_op_libs")\nload("@p//:p.bzl", "proto_library_cc", "proto_library_py")\n'
RULES = {
    "a dep": ('cc_test(name = "a", deps = ["//b:c", "//b:c"])', ["error"]),
    "two spellings": ('cc_library(name = "a", deps = [":b", "//tensorflow/mine:b"])', ["error"]),
    "the macro's own": (
        'tf_gen_op_libs(op_lib_names = ["a"], deps = ["//tensorflow/core:framework"])',
        ["error"],
    ),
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


def definition(specs):
    """`<` starts an input, and `>` an output."""
    methods = {"<": "Input", ">": "Output"}
    calls = (
        f'.{methods.get(spec[0], "Attr")}("{spec.lstrip("<>")}")'
        for spec in specs.split("; ")
        if spec
    )
    return cpp.op_definitions(f'REGISTER_OP("A"){"".join(calls)};'.encode())["A"]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("n: int", "", "n is gone"),
        ("", "n: int", "n has no default"),
        ("n: int", "n: list(int)", "another kind"),
        ("T: type", "T: numbertype", "took any type"),
        ("T: realnumbertype", "T: {float, double}", "no longer takes bfloat16"),
        ("s: {'a', 'b'}", "s: {'a'}", "no longer takes b"),
        ("n: int >= 0", "n: int >= 1", "at least 1"),
        ("n: int = 1", "n: int = 2", "has the default 2"),
        ("n: int = 1", "n: int", "lost its default"),
        ("<x: float", "<x: float; <y: float", "inputs were (float)"),
        ("<x: float", "<x: T; T: type = DT_INT32", "are now (int32)"),
        ("<x: float", "<x: Ref(float)", "now a reference"),
        (">y: float", ">z: float", "are now (z: float)"),
        ("<x: float", "<renamed: T; T: {float, double} = DT_FLOAT", None),
        ("<x: float", "<x: N * float; <more: L; N: int = 1; L: list(type) >= 0 = []", None),
        ("<x: N * float; N: int", "<x: N * float; N: int >= 1", None),
        ("T: {float32, int8}; f: float = 1.0", "T: {numbertype, bool}; f: float = 1", None),
        ("n: int", "n: int = 0", None),
    ],
)
def test_which_changes_break_old_graphs(old, new, problem):
    problems = list(compatibility.breaks(definition(old), definition(new)))
    assert [problem in found for found in problems] == ([True] if problem else [])


def test_breaking_a_released_op_is_an_error_unless_its_history_is_rewritten(project):
    project.replace(DEFINITION, MINE, MINE.replace("T: type", "T: {float}"))
    assert severities(project, "breaks-old-graphs") == ["error"]
    project.write(f"{places.OP_HISTORY}ops_history_v2/Mine.pbtxt", "")
    assert severities(project, "breaks-old-graphs") == ["warning"]


def test_an_op_that_was_never_released_may_change(project):
    project.commit({places.RELEASED_OPS: ""})
    project.replace(DEFINITION, MINE, MINE.replace("T: type", "T: {float}"))
    assert severities(project, "breaks-old-graphs") == []


IMPORTS = {
    "a package": ("from tensorflow.python.trackable import base", ["error"]),
    "a module": ("import tensorflow.python.ops.later_ops", ["error"]),
    "a member": ("from tensorflow.python.ops.old import later", ["error"]),
    "in a function": ("def f():\n  from tensorflow.python.ops import later_ops", ["warning"]),
    "guarded": (
        "try:\n  from tensorflow.python.ops import later_ops\nexcept ImportError:\n  pass",
        [],
    ),
    "guarded against another error": (
        "try:\n  from tensorflow.python.ops import later_ops\nexcept KeyError:\n  pass",
        ["warning"],
    ),
    "outside python": ("from tensorflow.dtensor.python import api", ["error"]),
    "present": (
        "from tensorflow.python.ops.old import early\nfrom tensorflow.python.ops import old",
        [],
    ),
    "built": (
        "from tensorflow.python.made import _wrap\nfrom tensorflow.python.made.out import a",
        [],
    ),
    "the public API": ("from tensorflow.keras import layers", []),
}


@pytest.mark.parametrize(("code", "expected"), IMPORTS.values(), ids=IMPORTS)
def test_an_import_that_the_release_lacks(project, code, expected):
    rules = 'pybind_extension(name = "_wrap")\ngenrule(name = "g", outs = ["out/a.py"])\n'
    project.commit(
        {
            "tensorflow/python/ops/old.py": "def early(): pass\n",
            "tensorflow/python/made/BUILD": rules,
        }
    )
    project.append(MODULE, f"{code}\n")
    assert severities(project, "unknown-import") == expected


LOADING = {
    "beside the module": (
        'm = load_op_library(resource_loader.get_path_to_datafile("_mine.so"))',
        ["error"],
    ),
    "by a variable": (
        'p = os.path.join(os.path.dirname(__file__), "_mine.so")\ntf.load_op_library(p)',
        ["error"],
    ),
    "from anywhere": ('tf.load_op_library("/opt/mine.so")', ["warning"]),
    "built": ('load_op_library(get_path_to_datafile("_built.so"))', []),
    "computed": ("tf.load_op_library(path)", []),
}


@pytest.mark.parametrize(("code", "expected"), LOADING.values(), ids=LOADING)
def test_a_library_that_nothing_builds(project, code, expected):
    project.commit(
        {"tensorflow/mine/testdata/BUILD": 'tf_custom_op_library(name = "ops/_built.so")\n'}
    )
    project.append(MODULE, f"{code}\n")
    assert severities(project, "library-not-built") == expected


@pytest.mark.parametrize(
    ("specs", "rename", "expected"),
    [
        ('.Input("len: N * float").Attr("N: int")', "", ["error"]),
        ('.Attr("list: list(int)")', "", ["error"]),
        ('.Attr("list: list(int)")', 'attr { name: "list" rename_to: "items" }', []),
        ('.Attr("len: int")', "", ["warning"]),
        ('.Input("input: N * float").Attr("N: int")', "", []),
    ],
)
def test_an_argument_that_hides_a_builtin(project, specs, rename, expected):
    project.append(DEFINITION, ops.registration("New", specs))
    project.write(api.api_def_path("New"), f'op {{ graph_op_name: "New" {rename} }}\n')
    assert severities(project, "hidden-builtin") == expected


def test_a_wrapper_that_calls_its_own_argument(project):
    project.append(MODULE, "def cut(x, len, filter):\n  return filter(x)[:len(x)]\n")
    assert severities(project, "hidden-builtin") == ["warning"]


def errors(project):
    findings = project.run("check", "--json", status=(0, 1)).json["findings"]
    return {finding["code"] for finding in findings if finding["severity"] == "error"}


def test_an_op_that_the_c_api_registers(project):
    code = 'void F() { TF_NewOpDefinitionBuilder("Cast2"); TF_NewKernelBuilder("Cast2", tensorflow::DEVICE_CPU, a); }'
    project.commit({f"{places.C_KERNELS}/cast2.cc": code})
    project.write(api.api_def_path("Cast2"), 'op { graph_op_name: "Cast2" in_arg { name: "x" } }\n')
    assert errors(project) == set()
    assert "(CPU)" in project.run("check", "--op", "Cast2").out
    project.append(DEFINITION, ops.registration("Cast2"))
    assert "op-registered-twice" in errors(project)


def test_an_op_whose_name_a_macro_puts_together(project):
    project.append(
        DEFINITION, '#define OP(N) REGISTER_OP(#N "Grad").SetShapeFn(Shape)\nOP(Mine);\n'
    )
    project.append(
        KERNEL,
        '#define K(N) REGISTER_KERNEL_BUILDER(Name(#N "Grad").Device(DEVICE_CPU), Op)\nK(Mine);\n',
    )
    project.write(api.api_def_path("MineGrad"), 'op { graph_op_name: "MineGrad" }\n')
    assert errors(project) <= {"golden-missing"}
    assert "MineGrad" in project.run("check", status=(0, 1)).out


@pytest.mark.parametrize(("name", "expected"), [("TPUFeed", "warning"), ("Feed", "error")])
def test_a_tpu_op_needs_no_open_kernel(project, name, expected):
    project.append(DEFINITION, ops.registration(name))
    assert severities(project, "no-kernel") == [expected]


def test_naming_an_op_that_never_had_a_kernel_loses_none(project):
    project.append(f"{places.API_DEFS}/base_api/api_def_Mine.pbtxt", "# a comment\n")
    assert severities(project, "no-kernel") == []
    project.commit({KERNEL: project.read(KERNEL) + kernel()})
    project.replace(KERNEL, kernel(), "")
    assert severities(project, "no-kernel") == ["error"]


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


def test_fix_gives_an_old_test_macro_additional_deps(make_project):
    project = make_project("1.15")
    project.run("apply", "--mode", "standard")
    project.run("revert", "--forget")
    project.git("checkout", "-q", "--", ".")
    rule = '\ntf_py_test(\n    name = "x_do_nothing_op_test",\n    srcs = ["ops/x_do_nothing_op_test.py"],\n)\n'
    project.append("tensorflow/python/BUILD", rule)
    project.run("check", "--fix")
    attributes = project.packages.rules("tensorflow/python")["x_do_nothing_op_test"].call.attributes
    assert attributes.keys() & {"deps", "additional_deps"} == {"additional_deps"}


@pytest.mark.parametrize(("others_are_listed", "expected"), [(True, "error"), (False, "warning")])
def test_an_op_beside_others_that_the_goldens_lack(project, others_are_listed, expected):
    golden = f"{places.GOLDENS}/v2/tensorflow.raw_ops.pbtxt"
    if not others_are_listed:
        project.commit({golden: project.read(golden).replace('"Roll"', '"Other"')})
    project.append(DEFINITION, ops.registration("New"))
    assert set(severities(project, "golden-missing")) == {expected}
