"""`--prebuilt` with real Bazel and a real wheel. The tests share one tree, so that each compiles little."""

import shutil
from xml.etree import ElementTree

import pytest

import ops
from scenario import CORE_BUILD, KERNEL, KERNEL_DEP, KERNELS_BUILD, Project
from tfpatch.effects.bazel.prebuilt.prepared import bazel_in
from tfpatch.ground.system import cache

pytestmark = pytest.mark.bazel

OP_TEST = "//tensorflow/python/ops:x_do_nothing_op_test"
XLA_TEST = "//tensorflow/python/ops:x_do_nothing_op_xla_test"
USER_TEST = "//tensorflow/python/user_ops:user_ops_test"
PYTHON_BUILD = "tensorflow/python/ops/BUILD"


@pytest.fixture(scope="module")
def root(samples, tmp_path_factory, bazel):
    root = shutil.copytree(samples / "2.16", tmp_path_factory.mktemp("prebuilt") / "a tree")
    yield root
    place = cache.folder("prebuilt", cache.key(root))
    bazel_in(place, bazel).capture("clean", "--expunge")
    shutil.rmtree(place)


@pytest.fixture
def project(root, capfdbinary, wheel_python):
    project = Project(root, capfdbinary)
    project.run("apply", "--mode", "all")
    yield project
    project.run("revert", "--forget")
    project.git("reset", "-q", "--hard")
    project.git("clean", "-qfd")


def run(project, *arguments, status=0):
    report = project.run(
        "bazel-test", "--prebuilt", "--no-check", "--json", *arguments, status=status
    ).json
    return report, {target["label"]: target for target in report["targets"] if target["is_test"]}


def failed(tests):
    return {label for label, test in tests.items() if test["result"] == "failed"}


def test_the_bundled_sets_pass_and_the_tree_is_left_alone(project, tmp_path):
    stamps = project.stamps()
    report, tests = run(project, "--junit", tmp_path / "junit.xml")
    assert {label: (test["result"], len(test["cases"])) for label, test in tests.items()} == {
        OP_TEST: ("passed", 4),
        XLA_TEST: ("passed", 1),
        USER_TEST: ("passed", 3),
    }
    assert any("mark_for_compilation_pass.cc" in item for item in report["not_covered"])
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().attrib["tests"] == "8"
    assert project.stamps() == stamps
    again = project.run("apply", "--mode", "all", "--test", "--prebuilt")
    assert again.out.count(", cached") == 3


@pytest.mark.parametrize(
    ("path", "line", "failures", "symptom"),
    [
        (CORE_BUILD, KERNEL_DEP, {OP_TEST}, "x_do_nothing_op is not linked"),
        (
            "tensorflow/core/ops/BUILD",
            '":x_do_nothing_op_op_lib",',
            {OP_TEST, XLA_TEST},
            "op_lib is not linked",
        ),
        (
            "tensorflow/compiler/tf2xla/kernels/BUILD",
            '":x_do_nothing_op",',
            {XLA_TEST},
            "is not linked",
        ),
        (PYTHON_BUILD, '":x_do_nothing_op",', set(), "which is in none of its deps"),
    ],
    ids=["all_kernels_impl", "ops", "xla_ops", "standard_ops"],
)
def test_a_forgotten_entry_fails_as_in_a_full_build(project, path, line, failures, symptom):
    project.replace(path, line, "")
    project.run("check", status=1)
    report, tests = run(project, status=1)
    assert failures <= failed(tests)
    assert symptom in str(report)


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (
            PYTHON_BUILD,
            '":x_do_nothing_op_gen"',
            '":x_do_thing_op_gen"',
            "did you mean 'x_do_nothing_op_gen'",
        ),
        (CORE_BUILD, "kernels:x_do_nothing_op", "kernels:x_do_nothin_op", "which does not exist"),
        (
            KERNELS_BUILD,
            'x_do_nothing_op",\n    deps = ["',
            'x_do_nothing_op",\n    deps = ["@nowhere',
            "no repository",
        ),
        (
            KERNELS_BUILD,
            'prefix = "x_do_nothing_op",',
            'prefix = "x_do_nothing_op", visibility = [":__pkg__"],',
            "not visible",
        ),
        (
            KERNELS_BUILD,
            'x_do_nothing_op",\n    deps = ["//tensorflow/core:framework"]',
            'x_do_nothing_op"',
            "none of its deps",
        ),
        (
            KERNELS_BUILD,
            'tf_kernel_library(\n    name = "x_',
            'tf_kernel_librar(\n    name = "x_',
            "is not defined",
        ),
    ],
    ids=[
        "misspelt-here",
        "misspelt-there",
        "misspelt-repository",
        "invisible",
        "no-deps",
        "unknown-macro",
    ],
)
def test_a_mistake_in_the_rules_is_found_before_anything_is_built(project, path, old, new, message):
    project.replace(path, old, new)
    assert project.run("check", "--json", status=int("@" not in new)).json["findings"]
    report, tests = run(project, status=1)
    assert message in "\n".join(report["problems"])
    assert {test["result"] for test in tests.values()} == {"not-run"}


def test_a_wrong_result_fails_its_case(project):
    project.replace("tensorflow/core/user_ops/x_zero_out_op.cc", "setZero()", "setConstant(1)")
    _, tests = run(project, status=1)
    assert failed(tests) == {USER_TEST}
    assert [c["name"] for c in tests[USER_TEST]["cases"] if c["result"] == "failed"] == [
        "XZeroOutTest.testReturnsZeros"
    ]


def test_a_compiler_error_names_the_file_and_line(project):
    project.append(KERNEL, "oops\n")
    line = project.read(KERNEL).count("\n")
    assert f"\n{KERNEL}:{line}:" in project.run("bazel-test", "--prebuilt", status=1).out


def test_a_test_that_runs_no_case_fails(project):
    project.replace("tensorflow/python/user_ops/user_ops_test.py", "test.main()", "pass")
    _, tests = run(project, status=1)
    assert "ran no case" in tests[USER_TEST]["cause"]


def test_a_change_to_existing_code_is_never_passed(project):
    roll_test = "//tensorflow/python/ops:manip_ops_test"
    edit = "[[edit]]\nfile = 'tensorflow/{}'\nappend = '{}'\n"
    body = edit.format("core/kernels/roll_op.cc", "this is not C++") + edit.format(
        "python/ops/manip_ops_test.py", "#"
    )
    project.run("apply", "--no-check", project.write_set("broken", body))
    _, tests = run(project)
    assert (tests[roll_test]["result"], tests[OP_TEST]["result"]) == ("not-run", "passed")
    last_line = project.run("bazel-test", "--prebuilt", "--no-check").out.splitlines()[-1]
    assert (
        f"1 test was not run: {roll_test}. The change to tensorflow/core/kernels/roll_op.cc was"
        in last_line
    )
    project.run("revert", "xla", "standard_ops", "user_ops")
    assert run(project, status=3)[0]["result"] == "not-run"

    flag = f"[[edit]]\nfile = '{KERNELS_BUILD}'\nrule = 'roll_op'\nadd = {{ copts = ['-ffast-math'] }}\n"
    project.run(
        "apply",
        project.write_set("broken", flag + edit.format("python/ops/manip_ops_test.py", "#")),
    )
    assert KERNELS_BUILD in run(project, status=3)[1][roll_test]["cause"]


def test_ops_of_other_shapes_run(project):
    """The mixed pairs; an op in an existing file, with a header, a renamed argument and a C++ test."""
    header = "tensorflow/core/kernels/image/foo_op.h"
    edit = f"[[edit]]\nfile = 'tensorflow/core/ops/manip_ops.cc'\nappend = '''{ops.registration('Foo')}'''"
    project.write_set("definition", edit)
    files = {
        "core/kernels/image/foo_op.h": "#pragma once\n",
        "core/kernels/image/foo_op.cc": ops.kernel("Foo", includes=[header]),
        "core/kernels/image/foo_op_test.cc": "\n",
        "python/ops/foo_op_test.py": ops.python_test(
            "tf.extra.foo(value=[2.0])", "tf.raw_ops.Foo(value=[2.0])"
        ),
        **ops.api_defs(
            "Foo", python='endpoint { name: "extra.foo" } in_arg { name: "x" rename_to: "value" }'
        ),
    }
    body = "requires = ['definition']\n[[op]]\nname = 'Foo'\nwrapper = 'none'\n"
    body += "definition = 'tensorflow/core/ops/manip_ops.cc'"
    project.run("revert")
    project.run(
        "apply", ops.pair(project, "user", "standard"), ops.pair(project, "standard", "user")
    )
    project.run("apply", project.write_set("foo", body, files))
    _, tests = run(project)
    assert {label.split("/")[-1]: test["result"] for label, test in tests.items()} == {
        "ops:user_standard_op_test": "passed",
        "ops:standard_user_op_test": "passed",
        "ops:foo_op_test": "passed",
        "image:foo_op_test": "not-run",
    }
