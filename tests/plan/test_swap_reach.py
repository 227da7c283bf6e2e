"""What source alone shows about a swap: which files are rebuilt, and which are refused."""

import pytest
from wheel_facts import Facts

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.model.tree.view import EmptyTree, Overlay
from tfpatch.plan.run import on_tree
from tfpatch.plan.swap import changed_lines, describing_swaps, expressions, reach
from tfpatch.plan.swap.proof import Observed

KERNELS = "tensorflow/core/kernels"
HEADER = f"{KERNELS}/spin.h"
INCLUDE = f'#include "{HEADER}"\n'


def swap_of(before, after):
    return description_of(before, after).swap


def description_of(before, after):
    """Describe a change. `after` holds the texts that differ, and None for a deleted file."""

    def as_files(texts):
        return {path: text and File(text.encode()) for path, text in texts.items()}

    base = Overlay(EmptyTree(), as_files(before))
    planned = on_tree.plan(base=base, tree=Overlay(base, as_files(after)), paths=after)
    return describing_swaps.describe(planned, Facts(ops=("Spin",)))


def kernel(*types):
    line = 'REGISTER_KERNEL_BUILDER(Name("Spin").Device(DEVICE_CPU).TypeConstraint<{}>("T"), Op);\n'
    return "".join(line.format(cpp_type) for cpp_type in types)


def test_a_header_is_rebuilt_with_all_that_includes_it_on_the_cpu():
    before = {
        HEADER: "int a;\n",
        f"{KERNELS}/spin_impl.h": '#include "spin.h"\n',
        f"{KERNELS}/direct.cc": INCLUDE,
        "tensorflow/core/data/far.cc": f'#include "{KERNELS}/spin_impl.h"\n',
        f"{KERNELS}/spin_gpu.cu.cc": INCLUDE,
        f"{KERNELS}/spin_test.cc": INCLUDE,
        f"{KERNELS}/other.cc": "int b;\n",
    }
    swap = swap_of(before, {HEADER: "long a;\n"})
    assert swap.sources == ("tensorflow/core/data/far.cc", f"{KERNELS}/direct.cc")
    assert not swap.refusals


def test_a_class_whose_layout_the_wheel_would_keep_is_refused():
    binding = "tensorflow/python/client/wrapper.cc"
    before = {HEADER: "struct A { int a; };\n", binding: INCLUDE, f"{KERNELS}/spin.cc": INCLUDE}
    swap = swap_of(before, {HEADER: "struct A { int z; int a; };\n"})
    assert binding in str(swap.refusals[HEADER])
    assert swap.sources == ()
    assert swap.compiled_only == (f"{KERNELS}/spin.cc",)


def test_a_header_with_too_many_includers_is_refused():
    before = {f"{KERNELS}/op_{number}.cc": INCLUDE for number in range(reach.MOST_INCLUDERS + 1)}
    swap = swap_of({**before, HEADER: "int a;\n"}, {HEADER: "long a;\n"})
    assert "25 sources include it" in str(swap.refusals[HEADER])


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (f"{KERNELS}/spin_gpu.cu.cc", "GPU"),
        (f"{KERNELS}/mkl/mkl_spin.cc", "oneDNN"),
        ("tensorflow/compiler/mlir/tensorflow/pass.cc", "MLIR"),
        ("tensorflow/lite/kernels/spin.cc", "Lite"),
        ("tensorflow/python/eager/pywrap.cc", "extension"),
        ("tensorflow/core/protobuf/config.proto", "full build"),
        ("third_party/xla/xla/shape.cc", "another library"),
        ("tensorflow/workspace2.bzl", "how existing code is built"),
        (".bazelrc", "how existing code is built"),
    ],
)
def test_what_is_out_of_reach_is_refused(path, words):
    swap = swap_of({path: "a = 1\n"}, {path: "a = 2\n"})
    assert words in str(swap.refusals[path])


def test_a_change_that_only_a_gpu_build_compiles_is_refused():
    path = f"{KERNELS}/spin.cc"
    source = "#if GOOGLE_CUDA\nint gpu = 1;\n#else\nint cpu = 1;\n#endif\n"
    swap = swap_of({path: source}, {path: source.replace("gpu = 1", "gpu = 2")})
    assert "only its GPU code" in str(swap.refusals[path])
    assert not swap_of({path: source}, {path: source.replace("cpu = 1", "cpu = 2")}).refusals


@pytest.mark.parametrize(
    ("variable", "is_refused"),
    [
        ("static auto* passes = new Registry;", True),
        ("static std::map<int, Pass*>\n    passes;", True),
        ("static const auto* passes = new Table{1};", False),
        ("static bool passes = ReadFlag();", False),
        ("static Registry* passes = GlobalPasses();", False),
        ("static Status passes(int a) {}", False),
    ],
)
def test_a_helper_whose_registry_would_start_empty_is_refused(variable, is_refused):
    path = "tensorflow/core/common_runtime/registry.cc"
    swap = swap_of({path: f"{variable}\n"}, {path: f"{variable}\nint Added();\n"})
    assert ("static variable passes" in str(swap.refusals.get(path))) == is_refused


@pytest.mark.parametrize(
    ("remaining", "is_refused"),
    [
        ("struct Reader { ~Reader(); };\n", True),
        ("struct Reader {};  // ~Reader() is gone\n", False),
        ("struct Reader { ~Reader() { Close(); } };\n", False),
    ],
)
def test_a_deleted_function_is_not_left_to_the_wheel(remaining, is_refused):
    path = f"{KERNELS}/spin.cc"
    before = "struct Reader { ~Reader(); };\nReader::~Reader() { Close(); }\n"
    swap = swap_of({path: before}, {path: remaining})
    assert ("deletes ~Reader" in str(swap.refusals.get(path))) == is_refused


def test_a_deleted_source_is_refused():
    path = f"{KERNELS}/spin.cc"
    assert "deleted" in str(swap_of({path: "int a;\n"}, {path: None}).refusals[path])


def test_a_build_file_is_refused_only_for_a_setting_of_the_compiler():
    path = f"{KERNELS}/BUILD"
    before = {path: 'cc_library(\n    name = "spin",\n)\n'}
    with_dep = before[path].replace(",\n", ',\n    deps = [":other"],\n')
    with_flag = before[path].replace(",\n", ',\n    copts = ["-ffast-math"],\n')
    assert not swap_of(before, {path: with_dep}).refusals
    assert path in swap_of(before, {path: with_flag}).refusals

    # A rule for a new file may have flags of its own, and does not hide those of an old rule.
    new_file = {f"{KERNELS}/twist.cc": "int a;\n"}
    new_rule = 'cc_library(name = "twist", copts = ["-O1"])\n'
    assert not swap_of(before, {**new_file, path: before[path] + new_rule}).refusals
    assert path in swap_of(before, {**new_file, path: with_flag + new_rule}).refusals


def test_the_shared_rule_of_user_ops_may_get_flags_for_a_new_one():
    path = "tensorflow/core/user_ops/BUILD"
    before = {path: 'cc_library(name = "user_ops_op_lib")\n'}
    after = {path: 'cc_library(name = "user_ops_op_lib", copts = ["-DX"])\n'}
    assert path in swap_of(before, after).refusals
    assert not swap_of(before, {**after, "tensorflow/core/user_ops/x.cc": "int x;\n"}).refusals


def test_an_api_def_is_refused_only_if_it_changes_the_generated_code():
    path = "tensorflow/core/api_def/base_api/api_def_Spin.pbtxt"
    before = {path: 'op {\n  summary: "Spins."\n}\n'}
    hidden = before[path].replace("}", "  visibility: HIDDEN\n}")
    assert not swap_of(before, {path: before[path].replace("Spins", "Turns")}).refusals
    assert path in swap_of(before, {path: hidden}).refusals


def test_a_removed_registration_is_refused_unless_it_only_moved():
    first, second = f"{KERNELS}/spin_1.cc", f"{KERNELS}/spin_2.cc"
    before = {first: kernel("float", "double"), second: kernel("int32")}
    removed = {first: kernel("float")}
    assert "removes a registration of Spin" in str(swap_of(before, removed).refusals[first])
    assert not swap_of(before, {**removed, second: kernel("int32", "double")}).refusals


def test_a_second_registration_is_a_failure_that_the_swap_does_not_hide():
    first, second = f"{KERNELS}/spin_1.cc", f"{KERNELS}/spin_2.cc"
    before = {first: kernel("float"), second: kernel("int32")}
    assert not swap_of(before, {first: kernel("float", "double")}).problems
    [problem] = swap_of(before, {first: kernel("float", "int32")}).problems
    assert problem == f"{first}:2: this kernel of Spin is also registered in {second}"


def test_a_new_file_cannot_register_a_swapped_kernel_again():
    old, new = f"{KERNELS}/spin.cc", f"{KERNELS}/new_test_spin.cc"
    after = {old: kernel("float") + "int a;\n", new: kernel("float")}
    assert f"also registered in {old}" in str(swap_of({old: kernel("float")}, after).problems)


@pytest.mark.parametrize("path", [f"{KERNELS}/ops_testutil.cc", f"{KERNELS}/testdata/graph.pbtxt"])
def test_what_only_serves_tests_is_listed_as_not_covered(path):
    [omission] = description_of({path: "int a;\n"}, {path: "int b;\n"}).not_covered
    assert omission.path == path


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "import os\nfrom a import f\n", "import os\nfrom b import f\n"),
        ("a.cc", "int a;\n#if 0\nint b;\n#endif\n", "int a;\n#if 1\nint b;\n#endif\n"),
    ],
)
def test_a_changed_import_or_condition_is_a_change_that_did_not_run(path, before, after):
    coverage = changed_lines.coverage_of(
        path, before=before.encode(), after=after.encode(), observed=Observed(), sources={}
    )
    assert coverage.not_run == (2,)


def test_an_expression_has_pytests_grammar():
    parsed = expressions.parse("Roll.test-a and not (X or y)")
    assert parsed == ["and", "roll.test-a", ["not", ["or", "x", "y"]]]


@pytest.mark.parametrize("text", ["", "a b", "a and", "(a", "()"])
def test_a_malformed_expression_is_bad_input(text):
    with pytest.raises(BadInput, match="not an expression"):
        expressions.parse(text)


MODULE = "tensorflow/python/ops/spin_ops.py"
EXPORTED = '@tf_export("spin")\ndef spin(x):\n  return x\n'


@pytest.mark.parametrize(
    "after",
    [
        EXPORTED.replace('"spin"', '"turn"'),
        EXPORTED.replace('"spin"', 'v1=["spin"]'),
        EXPORTED.replace("def spin", "def turn"),
        EXPORTED.replace("def spin", "def spin_v2") + "def spin(x):\n  return x\n",
    ],
    ids=["another name", "only in v1", "renamed function", "another function"],
)
def test_a_public_name_that_the_wheel_would_keep_is_refused(after):
    swap = swap_of({MODULE: EXPORTED}, {MODULE: after})
    assert "spin as tf.spin" in str(swap.refusals[MODULE])


@pytest.mark.parametrize(
    "after", [EXPORTED.replace('"spin"', '"spin", "turn"'), EXPORTED.replace("(x)", "(x, y=1)")]
)
def test_a_public_function_may_gain_a_name_or_an_argument(after):
    assert not swap_of({MODULE: EXPORTED}, {MODULE: after}).refusals
