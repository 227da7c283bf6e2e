"""`try` builds and tests a set, with a real compiler and real wheels."""

import os
import shutil
from xml.etree import ElementTree

import pytest
from try_runs import (
    NEW,
    OLD,
    OP_TEST,
    USER_OP,
    USER_TEST,
    XLA_TEST,
    ZEROING,
    results_of_tests,
    run_try,
)

pytestmark = pytest.mark.wheel


def test_the_bundled_sets_on_two_wheels(sets, tmp_path):
    wheels = ["--wheel", OLD, "--wheel", NEW]
    result = sets.run("try", "--mode", "all", *wheels, "--junit", "junit.xml", "--json")
    old, new = result.json["runs"]

    assert results_of_tests(old) == {OP_TEST: "passed", USER_TEST: "passed", XLA_TEST: "not-run"}
    assert results_of_tests(new) == {OP_TEST: "passed", USER_TEST: "passed", XLA_TEST: "passed"}
    assert "tf.xx_do_nothing" in new["public_names"]
    assert "tf.compat.v1.user_ops.x_zero_out" in new["public_names"]
    assert "tf.x_do_nothing" not in new["public_names"]  # its api_def hides it
    assert "no tf2xla headers" in str(old["not_covered"])
    junit = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert junit.attrib["skipped"] == "1"


def test_without_its_xla_kernel_the_xla_test_fails(sets):
    shutil.rmtree(sets.root / "xla/files/tensorflow/compiler")
    report = run_try(sets, "standard_ops", sets.root / "xla", wheel=NEW, status=1)
    assert results_of_tests(report) == {OP_TEST: "passed", XLA_TEST: "failed"}


def test_with_no_bazel_the_demo_uses_try(sets, monkeypatch, wheel_python):
    folders_without_bazel = []
    for folder in os.environ["PATH"].split(os.pathsep):
        if not shutil.which("bazel", path=folder) and not shutil.which("bazelisk", path=folder):
            folders_without_bazel.append(folder)
    monkeypatch.setenv("PATH", os.pathsep.join(folders_without_bazel))

    result = sets.run("demo", "--out", "sample")
    assert "the tests run with `try`" in result.err
    assert "Tests: 3 passed" in result.out


def test_errors_and_warnings_name_the_users_own_line(user_ops):
    source = f"files/{USER_OP}"
    last_line = user_ops.read(source).count("\n")

    user_ops.append(source, "void Unused() { int unused; }\n")
    warning = run_try(user_ops, user_ops.root)["warnings"][0]
    assert f"{user_ops.root}/{source}:{last_line + 1}:" in warning
    assert "site-packages" not in warning

    user_ops.append(source, "oops\n")
    report = run_try(user_ops, user_ops.root, status=1)
    assert f"{user_ops.root}/{source}:{last_line + 2}:" in report["targets"][0]["log_tail"]
    assert results_of_tests(report) == {USER_TEST: "not-run"}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("zeroed->flat<int32_t>().setConstant(1);", "testReturnsZeros"),
        ("extern void Nowhere(int); Nowhere(1);", "nothing defines tensorflow::Nowhere(int)"),
        ("(void)sizeof(ResourceMgr);", "did not compile"),  # its header is not included
    ],
    ids=["wrong", "undefined", "missing-include"],
)
def test_a_faulty_kernel_is_a_reported_failure(user_ops, code, message):
    user_ops.replace(f"files/{USER_OP}", ZEROING, code)
    assert message in user_ops.run("try", user_ops.root, "--wheel", OLD, status=1).out


def test_a_library_that_does_not_link_fails_though_an_earlier_one_did(user_ops, monkeypatch):
    run_try(user_ops, user_ops.root)
    monkeypatch.setenv("LDFLAGS", "-lnowhere")
    report = run_try(user_ops, user_ops.root, status=1)
    assert report["problems"][0].startswith("the library did not link")
    assert results_of_tests(report) == {USER_TEST: "not-run"}


def test_objects_are_cached_by_all_that_they_depend_on(user_ops, monkeypatch, tmp_path):
    def is_cached(status=0):
        report = run_try(user_ops, user_ops.root, status=status)
        return report["targets"][0]["cached"]

    source = f"files/{USER_OP}"
    own_header = "files/tensorflow/core/user_ops/value.h"
    outside = user_ops.at(tmp_path)
    # The path makes this header differ from that of any earlier run of the test.
    user_ops.write(own_header, f"// {tmp_path}\n#define OWN 0\n")
    outside.write("outside.h", "#define OUTSIDE 0\n")
    # One header is among the precompiled directives, and one is not.
    user_ops.replace(source, "#include <cstdint>", '/**/ #include "../user_ops/value.h"')
    namespace = "namespace tensorflow {"
    user_ops.replace(source, namespace, f"{namespace}\n#include <outside.h>")
    user_ops.replace(source, "setZero()", "setConstant(OWN + OUTSIDE)")
    monkeypatch.setenv("CXXFLAGS", f"-I{tmp_path}")
    assert not is_cached()
    assert is_cached()

    user_ops.replace(own_header, "OWN 0", "OWN 1")
    assert not is_cached(status=1)

    # The two now add up to 0 again, so the test passes only if the library is linked anew too.
    outside.write("outside.h", "#define OUTSIDE -1\n")
    assert not is_cached()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name: "x"', 'name: "input"', "no in_arg 'input'"),
        ("summary", "sumary", "sumary"),
        ('"XZ', '"Z', "graph_op"),
    ],
)
def test_the_api_def_is_compared_with_the_loaded_op(user_ops, old, new, message):
    user_ops.replace("files/tensorflow/core/api_def/base_api/api_def_XZeroOut.pbtxt", old, new)
    report = run_try(user_ops, user_ops.root, status=1)
    assert message in report["problems"][0]


def test_an_op_inside_a_plain_diff(sets, project, tmp_path):
    patch = tmp_path / "op.patch"
    patch.write_bytes(project.run("diff", "standard_ops").raw)
    report = run_try(sets, patch)
    assert results_of_tests(report) == {OP_TEST: "passed"}
    assert "tensorflow/core/BUILD: changes to existing code" in report["not_covered"]


def test_what_new_writes_passes_unedited(sets):
    inputs = ["--input", "x: T", "--input", "more: N * int64"]
    outputs = ["--output", "y: T", "--output", "z: bool"]
    attrs = ["--attr", "T: {float, int32}", "--attr", "N: int", "--attr", "mode: {'a', 'b'} = 'a'"]
    kinds = ["--kind", "user", "--wrapper", "standard", "--gradient"]
    sets.is_tree = False
    sets.run("new", "Made", *inputs, *outputs, *attrs, *kinds, "--out", "made")

    results = results_of_tests(run_try(sets, "./made"))
    assert list(results.values()) == ["passed"]


def test_a_misnamed_op_or_test_is_pointed_out(user_ops):
    misnamed = "tensorflow/python/ops/test_mine.py"
    user_ops.write(f"files/{misnamed}", "def test_it(): assert False\n")
    assert results_of_tests(run_try(user_ops, user_ops.root))[misnamed] == "not-run"

    user_ops.replace("patchset.toml", '"XZeroOut"', '"XZeroout"')
    result = user_ops.run("try", user_ops.root, "--wheel", OLD, status=1)
    assert "did you mean 'XZeroOut'" in result.err
