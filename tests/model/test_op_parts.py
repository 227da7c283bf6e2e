"""What a file is to an op, and which files an op has."""

import pytest

import ops
from tfpatch.ground.system.files import File
from tfpatch.model.layout import places
from tfpatch.model.ops import parts, roles
from tfpatch.model.ops.parts import Evidence, Scope, Stated
from tfpatch.model.ops.roles import Role
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.model.ops.text_search import TextSearch
from tfpatch.model.tree.view import EmptyTree, Overlay

DEFINITION = f"{places.OPS}/foo_op.cc"
KERNEL = f"{places.KERNELS}/foo_op.cc"
WRAPPER = f"{places.PYTHON_OPS}/foo_op.py"
GRADIENT_CODE = '@ops.RegisterGradient("Foo")\ndef _Grad(op, grad):\n  return grad\n'
XLA_CODE = 'REGISTER_XLA_OP(Name("Foo"), FooOp);\n'
FOO = {
    DEFINITION: ops.definition("Foo"),
    KERNEL: ops.kernel("Foo"),
    WRAPPER: ops.wrapper("Foo", '"foo"'),
}


def discover(own, stock=None, **options):
    """Find Foo's parts in a tree of these files, of which `own` are the author's."""
    texts = {**(stock or {}), **own}
    tree = Overlay(EmptyTree(), {path: File(text.encode()) for path, text in texts.items()})
    return parts.discover(SourceIndex(tree, list(own)), "Foo", **options)


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a/foo.cc", ops.definition("Foo") + ops.kernel("Foo"), {Role.DEFINITION, Role.KERNEL}),
        ("a/foo.cpp", ops.kernel("Foo"), {Role.KERNEL}),
        ("a/foo.cc", XLA_CODE, {Role.XLA_KERNEL}),
        ("a/foo.cc", '// REGISTER_OP("Foo")', {Role.HELPER}),
        ("a/foo_gpu.cu.cc", "", {Role.GPU_KERNEL}),
        ("a.cu.d/foo.cc", "", {Role.HELPER}),
        ("a/foo.cu.h", "", {Role.HEADER}),
        ("a/foo.cu", "", {Role.OTHER_SOURCE}),
        ("a/foo.proto", "", {Role.PROTO}),
        ("a/foo_test.cc", ops.definition("Foo"), {Role.CPP_TEST}),
        ("a/foo_benchmark.cc", "", {Role.BENCHMARK}),
        ("a/foo.py", "", {Role.WRAPPER}),
        ("a/foo.py", GRADIENT_CODE, {Role.WRAPPER, Role.GRADIENT}),
        ("a/foo_grad.py", "", {Role.GRADIENT}),
        ("a/foo_test.py", "", {Role.PYTHON_TEST}),
        ("a/foo_xla_test.py", "", {Role.PYTHON_TEST, Role.XLA_TEST}),
        ("a/test_foo.py", "def test_it(): pass", {Role.PYTHON_TEST}),
        ("a/test_util.py", "def helper(): pass", {Role.WRAPPER}),
        (f"{places.API_DEFS}/base_api/api_def_Foo.pbtxt", "", {Role.API_DEF}),
        (f"{places.GOLDENS}/v2/tensorflow.pbtxt", "", {Role.BUILD}),
        ("a/BUILD", "", {Role.BUILD}),
        ("a/graph.pbtxt", "", {Role.DATA}),
    ],
)
def test_the_roles_of_a_file(path, text, expected):
    assert roles.classify(path, text.encode()) == expected


def test_the_kernel_of_an_op_named_test_is_not_test_code():
    assert not roles.is_test_code(f"{places.KERNELS}/foo_test_op.cc")
    assert roles.is_test_code(f"{places.KERNELS}/foo_test_util.cc")
    assert not roles.is_program(f"{places.KERNELS}/foo_test_util.cc")


def test_each_part_of_an_op_is_found_in_its_role():
    others = {
        Role.HEADER: (f"{places.KERNELS}/foo_op.h", ""),
        Role.GPU_KERNEL: (f"{places.KERNELS}/foo_op_gpu.cu.cc", ""),
        Role.XLA_KERNEL: (f"{places.XLA_KERNELS}/foo_op.cc", XLA_CODE),
        Role.API_DEF: (f"{places.API_DEFS}/base_api/api_def_Foo.pbtxt", ""),
        Role.GRADIENT: (f"{places.PYTHON_OPS}/foo_grad.py", GRADIENT_CODE),
        Role.PYTHON_TEST: (f"{places.PYTHON_OPS}/foo_op_shapes_test.py", ""),
        Role.XLA_TEST: (f"{places.PYTHON_OPS}/foo_op_xla_test.py", ""),
        Role.CPP_TEST: (f"{places.KERNELS}/foo_op_test.cc", ""),
        Role.BENCHMARK: (f"{places.KERNELS}/foo_op_benchmark.cc", 'auto op = "Foo";'),
    }
    foo = discover(FOO | dict(others.values()))

    expected = {role: path for role, (path, _) in others.items()}
    expected |= {Role.DEFINITION: DEFINITION, Role.KERNEL: KERNEL, Role.WRAPPER: WRAPPER}
    assert len(foo.parts) == len(expected)
    assert {part.role: part.path for part in foo.parts} == expected


def test_a_kernel_brings_the_own_files_that_it_needs_and_no_others():
    header = f"{places.KERNELS}/util.h"
    implementation = f"{places.KERNELS}/util_impl.cc"
    proto = f"{places.KERNELS}/options.proto"
    foo = discover(
        {
            KERNEL: ops.kernel("Foo", includes=["util.h"]),
            header: f'#include "{places.KERNELS}/options.pb.h"\n',
            implementation: "",
            proto: "",
            f"{places.KERNELS}/util_test.cc": "",
            f"{places.KERNELS}/unrelated.cc": "",
        }
    )
    assert foo.paths(*Role, evidence=Evidence.INCLUDED) == (header, implementation, proto)


def test_a_kernel_whose_op_only_a_header_names_is_found():
    header = f"{places.KERNELS}/macros.h"
    kernel = f"{places.KERNELS}/all.cc"
    macro = "#define MAKE(N) REGISTER_KERNEL_BUILDER(Name(#N).Device(DEVICE_CPU), Op)\n"
    foo = discover({header: macro, kernel: f'#include "{header}"\nMAKE(Foo);  // REGISTER\n'})
    assert foo.paths(Role.KERNEL) == (kernel,)


def test_a_name_is_told_apart_from_contents():
    by_name = f"{places.PYTHON_OPS}/foo_grad.py"
    by_contents = f"{places.PYTHON_OPS}/more_grad.py"
    foo = discover(FOO | {by_name: "", by_contents: GRADIENT_CODE})
    assert foo.paths(Role.GRADIENT, evidence=Evidence.NAME) == (by_name,)
    assert foo.paths(Role.GRADIENT, evidence=Evidence.CONTENTS) == (by_contents,)


def test_what_a_manifest_states_replaces_the_search():
    test = f"{places.PYTHON_OPS}/foo_op_test.py"
    stated = Stated(kernels=["a/mine.cc", "a/mine.h"], wrappers=[], tests=[])
    foo = discover(FOO | {test: ""}, stated=stated)
    assert foo.paths(*Role) == (DEFINITION, "a/mine.cc", "a/mine.h")


def test_stock_files_are_read_only_when_the_scope_says_so():
    assert discover(own={}, stock=FOO).parts == ()
    in_the_tree = discover(own={}, stock=FOO, scope=Scope.WHOLE_TREE)
    assert in_the_tree.paths(*Role) == (DEFINITION, KERNEL, WRAPPER)


def test_a_stock_test_must_be_named_after_the_op_or_after_a_file_of_it():
    kernel = f"{places.KERNELS}/several_ops.cc"
    of_the_kernel = f"{places.KERNELS}/several_ops_test.cc"
    stock = {
        DEFINITION: ops.definition("Foo"),
        kernel: ops.kernel("Foo"),
        of_the_kernel: '"Foo"',
        f"{places.PYTHON}/foo_bar_op_test.py": "tf.foo_bar(x)",
        f"{places.PYTHON}/other_test.py": "tf.foo(x)",
    }
    foo = discover(own={}, stock=stock, scope=Scope.WHOLE_TREE)
    assert foo.paths(*roles.TEST_ROLES) == (of_the_kernel,)


def test_a_new_op_that_the_tree_defines_too_has_both_definitions():
    stock = {f"{places.OPS}/old_ops.cc": ops.definition("Foo")}
    foo = discover(FOO, stock=stock, scope=Scope.NEW_OP)
    assert [definition.path for definition in foo.definitions] == [DEFINITION, *stock]


def test_a_benchmark_that_names_the_op_is_not_built_into_its_kernel(project):
    benchmark = "core/kernels/foo_op_benchmark.cc"
    files = {
        "core/ops/foo_op.cc": ops.definition("Foo"),
        "core/kernels/foo_op.cc": ops.kernel("Foo"),
        benchmark: 'auto op = "Foo";\n',
    }
    manifest = '[[op]]\nname = "Foo"\nwrapper = "none"\n'
    project.run("apply", "--no-check", project.write_set("foo", manifest, files))
    assert project.packages.compiler_of(f"tensorflow/{benchmark}") is None


def test_a_search_gives_the_same_answers_once_it_has_an_index():
    texts = {"b": b"Op1(x)", "a": b'"MyOp10" Op1\xff', "c": b"op1 O p1"}
    search = TextSearch(texts)
    for number in range(100):
        search.paths_with(f"Absent{number}")

    for string in ("Op1", "Op10", "p1", "x", '"MyOp10"', "O p1"):
        expected = [path for path, text in texts.items() if string.encode() in text]
        assert search.paths_with(string) == expected
