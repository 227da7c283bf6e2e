"""`--prebuilt` with real Bazel and a real wheel.

The tests share one tree, so that each compiles little.
"""

import contextlib
import shutil
from xml.etree import ElementTree

import pytest
from try_runs import results_of_tests

import ops
import roll_fix
import shaped_op
from scenario import CORE_BUILD, KERNEL, KERNEL_DEP, KERNELS_BUILD, Project
from tfpatch.effects.bazel.prebuilt.bazels import bazel_in
from tfpatch.ground.system import cache

pytestmark = pytest.mark.bazel

OP_TEST = "//tensorflow/python/ops:x_do_nothing_op_test"
XLA_TEST = "//tensorflow/python/ops:x_do_nothing_op_xla_test"
USER_TEST = "//tensorflow/python/user_ops:user_ops_test"
ROLL_TEST = "//tensorflow/python/ops:manip_ops_test"
PYTHON_BUILD = "tensorflow/python/ops/BUILD"
OPS_BUILD = "tensorflow/core/ops/BUILD"
XLA_BUILD = "tensorflow/compiler/tf2xla/kernels/BUILD"
TOUCH_ROLL_TEST = "[[edit]]\nfile = 'tensorflow/python/ops/manip_ops_test.py'\nappend = '#'\n"


@pytest.fixture(scope="module")
def root(samples, tmp_path_factory, bazel):
    """The shared tree. Its Bazel server and its outputs go when the last test has run."""
    root = shutil.copytree(samples / "2.16", tmp_path_factory.mktemp("prebuilt") / "a tree")
    yield root
    place = cache.folder("prebuilt", cache.key(root))
    bazel_in(place, bazel).capture("clean", "--expunge")
    shutil.rmtree(place)


@pytest.fixture
def project(root, capfdbinary, wheel_python):
    """The shared tree with the bundled sets applied. It is reset afterwards."""
    project = Project(root, capfdbinary)
    project.run("apply", "--mode", "all")
    yield project
    project.run("revert", "--forget")
    project.git("reset", "-q", "--hard")
    project.git("clean", "-qfd")


@contextlib.contextmanager
def own_commits(project):
    """Take the sets out, and let the block make commits, which are gone afterwards."""
    project.run("revert")
    start = project.git("rev-parse", "HEAD").strip()
    try:
        yield
    finally:
        project.git("reset", "-q", "--hard", start)


def run_prebuilt(project, *arguments, status=0):
    """Return the report of a prebuilt run. `check` is off, so that Bazel must find each mistake."""
    options = ["--prebuilt", "--no-check", "--json"]
    return project.run("bazel-test", *options, *arguments, status=status).json


def target(report, label):
    (entry,) = (entry for entry in report["targets"] if entry["label"] == label)
    return entry


def failed_tests(report):
    return {label for label, result in results_of_tests(report).items() if result == "failed"}


def test_the_bundled_sets_pass_and_the_tree_is_left_alone(project, tmp_path):
    stamps = project.stamps()
    report = run_prebuilt(project, "--junit", tmp_path / "junit.xml")

    assert results_of_tests(report) == {OP_TEST: "passed", XLA_TEST: "passed", USER_TEST: "passed"}
    for label, count in {OP_TEST: 4, XLA_TEST: 1, USER_TEST: 3}.items():
        assert len(target(report, label)["cases"]) == count
    assert "mark_for_compilation_pass.cc" in str(report["not_covered"])
    assert report["missing_changes"] == []
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().attrib["tests"] == "8"
    assert project.stamps() == stamps

    again = project.run("apply", "--mode", "all", "--test", "--prebuilt")
    assert again.out.count(", cached") == 3


@pytest.mark.parametrize(
    ("path", "entry", "failures", "symptom"),
    [
        (CORE_BUILD, KERNEL_DEP, {OP_TEST}, "x_do_nothing_op is not linked"),
        (OPS_BUILD, '":x_do_nothing_op_op_lib",', {OP_TEST, XLA_TEST}, "op_lib is not linked"),
        (XLA_BUILD, '":x_do_nothing_op",', {XLA_TEST}, "is not linked"),
        (PYTHON_BUILD, '":x_do_nothing_op",', set(), "which is in none of its deps"),
    ],
    ids=["all_kernels_impl", "ops", "xla_ops", "standard_ops"],
)
def test_a_forgotten_entry_fails_as_in_a_full_build(project, path, entry, failures, symptom):
    project.replace(path, entry, "")
    project.run("check", status=1)
    report = run_prebuilt(project, status=1)
    assert failures <= failed_tests(report)
    assert symptom in str(report)


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        pytest.param(
            PYTHON_BUILD,
            '":x_do_nothing_op_gen"',
            '":x_do_thing_op_gen"',
            "did you mean 'x_do_nothing_op_gen'",
            id="misspelt-here",
        ),
        pytest.param(
            CORE_BUILD,
            "kernels:x_do_nothing_op",
            "kernels:x_do_nothin_op",
            "which does not exist",
            id="misspelt-there",
        ),
        pytest.param(
            KERNELS_BUILD,
            'x_do_nothing_op",\n    deps = ["',
            'x_do_nothing_op",\n    deps = ["@nowhere',
            "no repository",
            id="misspelt-repository",
        ),
        pytest.param(
            KERNELS_BUILD,
            'prefix = "x_do_nothing_op",',
            'prefix = "x_do_nothing_op", visibility = [":__pkg__"],',
            "not visible",
            id="invisible",
        ),
        pytest.param(
            KERNELS_BUILD,
            'x_do_nothing_op",\n    deps = ["//tensorflow/core:framework"]',
            'x_do_nothing_op"',
            "none of its deps",
            id="no-deps",
        ),
        pytest.param(
            KERNELS_BUILD,
            'tf_kernel_library(\n    name = "x_',
            'tf_kernel_librar(\n    name = "x_',
            "is not defined",
            id="unknown-macro",
        ),
    ],
)
def test_a_mistake_in_the_rules_is_found_before_anything_is_built(project, path, old, new, message):
    project.replace(path, old, new)
    # `check` sees each of these too, but only warns of an unknown repository.
    check_status = 0 if "@" in new else 1
    assert project.run("check", "--json", status=check_status).json["findings"]

    report = run_prebuilt(project, status=1)
    assert message in "\n".join(report["problems"])
    assert set(results_of_tests(report).values()) == {"not-run"}


def test_a_wrong_result_fails_its_case(project):
    project.replace("tensorflow/core/user_ops/x_zero_out_op.cc", "setZero()", "setConstant(1)")
    report = run_prebuilt(project, status=1)
    assert failed_tests(report) == {USER_TEST}
    cases = target(report, USER_TEST)["cases"]
    failed_cases = [case["name"] for case in cases if case["result"] == "failed"]
    assert failed_cases == ["XZeroOutTest.testReturnsZeros"]


def test_a_compiler_error_names_the_file_and_line(project):
    project.append(KERNEL, "oops\n")
    line = project.read(KERNEL).count("\n")
    assert f"\n{KERNEL}:{line}:" in project.run("bazel-test", "--prebuilt", status=1).out


def test_a_cpp_file_in_a_new_rule_is_compiled(project):
    project.write("tensorflow/core/kernels/helper.cpp", "oops\n")
    project.append(KERNELS_BUILD, '\ncc_library(name = "helper", srcs = ["helper.cpp"])\n')
    report = run_prebuilt(project, status=1)
    assert target(report, "//tensorflow/core/kernels:helper")["result"] == "failed"


def test_a_test_that_runs_no_case_fails(project):
    project.replace("tensorflow/python/user_ops/user_ops_test.py", "test.main()", "pass")
    report = run_prebuilt(project, status=1)
    assert "ran no case" in target(report, USER_TEST)["cause"]


def test_a_change_that_cannot_be_swapped_in_is_never_passed(project):
    gpu_code = "tensorflow/core/kernels/roll_op_gpu.cu.cc"
    with own_commits(project):
        project.commit({gpu_code: "// Roll, for a GPU.\n"})
        break_roll = f"[[edit]]\nfile = '{gpu_code}'\nappend = 'this is not C++'\n"
        broken = project.write_set("broken", break_roll + TOUCH_ROLL_TEST)
        project.run("apply", "--no-check", "--mode", "all", broken)
        results = results_of_tests(run_prebuilt(project))
        assert results[ROLL_TEST] == "not-run"
        assert results[OP_TEST] == "passed"
        last_line = project.run("bazel-test", "--prebuilt", "--no-check").out.splitlines()[-1]
        assert f"1 test was not run: {ROLL_TEST}. The change to {gpu_code} was" in last_line

        project.run("revert", "xla", "standard_ops", "user_ops")
        assert run_prebuilt(project, status=3)["result"] == "not-run"


def test_a_change_to_a_module_is_swapped_in_beside_a_new_op(project, wheel_python, tmp_path):
    with own_commits(project):
        roll_fix.take_module_from_wheel(project, wheel_python)
        (tmp_path / "fix.patch").write_text(project.diff_for(roll_fix.fixed_files(project)))
        project.run("apply", "--no-check", "user_ops", tmp_path / "fix.patch")
        report = run_prebuilt(project)

    assert results_of_tests(report) == {USER_TEST: "passed", ROLL_TEST: "passed"}
    assert roll_fix.MODULE in [file["file"] for file in report["coverage"] if file["ran"]]
    assert report["missing_changes"] == []
    assert roll_fix.MODULE not in str(report["not_covered"])


def test_a_change_to_a_flag_is_never_passed(project):
    project.run("revert")
    flag = f"[[edit]]\nfile = '{KERNELS_BUILD}'\nrule = 'roll_op'\nadd.copts = ['-ffast-math']\n"
    project.run("apply", project.write_set("flag", flag + TOUCH_ROLL_TEST))
    report = run_prebuilt(project, status=3)
    assert KERNELS_BUILD in target(report, ROLL_TEST)["cause"]


def write_op_in_existing_file(project):
    """Write an op with a header, a renamed argument and a C++ test, defined in manip_ops.cc."""
    definitions = "tensorflow/core/ops/manip_ops.cc"
    registration = ops.registration("Foo")
    project.write_set(
        "definition", f"[[edit]]\nfile = '{definitions}'\nappend = '''{registration}'''"
    )

    header = "tensorflow/core/kernels/image/foo_op.h"
    calls = ["tf.extra.foo(value=[2.0])", "tf.raw_ops.Foo(value=[2.0])"]
    python_api = 'endpoint { name: "extra.foo" } in_arg { name: "x" rename_to: "value" }'
    files = {
        "core/kernels/image/foo_op.h": "#pragma once\n",
        "core/kernels/image/foo_op.cc": ops.kernel("Foo", includes=[header]),
        "core/kernels/image/foo_op_test.cc": "\n",
        "python/ops/foo_op_test.py": ops.python_test(*calls),
        **ops.api_defs("Foo", python=python_api),
    }
    manifest = f"""
        requires = ['definition']
        [[op]]
        name = 'Foo'
        wrapper = 'none'
        definition = '{definitions}'
    """
    return project.write_set("foo", manifest, files)


def test_ops_of_other_shapes_run(project):
    project.run("revert")
    project.run("apply", ops.pair(project, "user", "standard"))
    project.run("apply", ops.pair(project, "standard", "user"))
    project.run("apply", write_op_in_existing_file(project))
    assert results_of_tests(run_prebuilt(project)) == {
        "//tensorflow/python/ops:user_standard_op_test": "passed",
        "//tensorflow/python/ops:standard_user_op_test": "passed",
        "//tensorflow/python/ops:foo_op_test": "passed",
        "//tensorflow/core/kernels/image:foo_op_test": "not-run",
    }


def test_an_op_gets_its_protos_its_c_and_the_packages_of_its_test(project, tmp_path):
    with own_commits(project):
        shaped_op.add_proto_macro(project)
        project.run("apply", shaped_op.write(tmp_path))
        report = run_prebuilt(project)

    test = target(report, "//tensorflow/adopted/scaling:api_test")
    assert [case["result"] for case in test["cases"]] == ["passed"] * shaped_op.CASES
    assert report["missing_changes"] == []


def test_the_choice_of_targets_is_remembered_until_a_file_that_it_read_changes(project):
    first = run_prebuilt(project)
    place = cache.folder("prebuilt", cache.key(project.root))
    shutil.rmtree(place / "prebuilt")
    record_stamp = (place / "targets.json").stat().st_mtime_ns

    second = run_prebuilt(project)
    assert (place / "targets.json").stat().st_mtime_ns == record_stamp
    assert results_of_tests(second) == results_of_tests(first)
    assert second["not_covered"] == first["not_covered"]

    # No BUILD file changes and no file is added, so Bazel's remembered answers all still hold.
    wrapper = "tensorflow/python/ops/x_do_nothing_op.py"
    project.append(wrapper, "from tensorflow.python.ops import manip_ops\n")
    assert "in none of its deps" in run_prebuilt(project, status=1)["problems"][0]
