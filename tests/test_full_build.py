"""The ordinary build, with real Bazel in the sample tree. The tests share one tree."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from scenario import KERNELS_BUILD, Project
from tfpatch import cache
from tfpatch.bazel.tool import label_set
from tfpatch.sample.write import write_sample

pytestmark = pytest.mark.bazel


@pytest.fixture(scope="module")
def root(tmp_path_factory, bazel):
    root = tmp_path_factory.mktemp("full") / "tensorflow"
    write_sample(root, "1.15", bazel.version())
    yield root
    bazel.within(root).capture("clean", "--expunge")


@pytest.fixture
def project(root, capfdbinary, wheel_python):
    project = Project(root, capfdbinary)
    project.run("apply", "user_ops", "standard_ops")
    if not (root / ".tf_configure.bazelrc").exists():
        assert "the tree is not configured" in project.run("bazel-build", status=3).err
        project.run("bazel-build", "--configure", "--python", wheel_python)
    yield project
    project.run("revert")


def results(report):
    return {target["label"]: target["result"] for target in report["targets"]}


def test_build_then_test_compiles_nothing_again(project):
    built = results(project.run("bazel-build", "--pip-package", "--scope", "upstream", "--json").json)
    assert set(built.values()) == {"built"}
    assert "//tensorflow/tools/pip_package:build_pip_package" in built
    tested = project.run("bazel-test", "--scope", "upstream", "--json", "--", "--subcommands")
    assert "Compiling" not in tested.err
    assert results(tested.json)["//tensorflow/python:x_do_nothing_op_test"] == "passed"
    assert {"tf.xx_do_nothing", "tf.compat.v1.user_ops.x_zero_out"} < set(tested.json["public_names"])


def test_a_public_name_that_is_not_generated_fails(project):
    body = '[[edit]]\nfile = "tensorflow/python/BUILD"\nrule = "standard_ops"\nremove = { deps = [":x_do_nothing_op"] }'
    project.run("apply", project.write_set("unlisted", body))
    assert (
        "tf.xx_do_nothing is not in the generated API"
        in project.run("bazel-build", "--no-check", "--scope", "upstream", status=1).out
    )


def test_scope_all_asks_bazel_and_arguments_pass_through(project):
    report = project.run("bazel-test", "--scope", "all", "--json", "--", "--test_filter=NoSuchCase", status=1).json
    assert results(report)["//tensorflow/python:manip_ops_test"] == "failed"
    assert "refused its command line" in project.run("bazel-build", "--", "--no_such_flag", status=2).err


def test_a_target_that_does_not_build_is_named(project):
    body = f'[[edit]]\nfile = "{KERNELS_BUILD}"\nrule = "x_do_nothing_op"\nadd = {{ deps = ["//tensorflow:absent"] }}'
    project.run("apply", project.write_set("dangling", body))
    report = project.run("bazel-build", "--no-check", "--json", status=1).json
    assert results(report)["//tensorflow/core/kernels:x_do_nothing_op"] == "failed"
    assert results(report)["//tensorflow/core:user_ops_op_lib"] == "built"


def test_the_wrong_bazel_is_refused_before_the_build(project):
    if "bazelisk" in os.path.realpath(shutil.which("bazelisk") or shutil.which("bazel")):
        pytest.skip("bazelisk would download that version")
    body = '[[edit]]\nfile = ".bazelversion"\nreplace = "{}"\nwith = "3.1.0"'.format(
        project.read(".bazelversion").strip()
    )
    project.run("apply", project.write_set("old_bazel", body))
    assert "this tree asks for Bazel 3.1.0" in project.run("bazel-build", status=3).err


def test_an_interrupt_stops_bazel(project, tmp_path):
    started = tmp_path / "started"
    rule = f'genrule(name = "slow", outs = ["slow.txt"], cmd = "touch {started}; sleep 600", local = True)'
    project.run("apply", project.write_set("slow", f"[[edit]]\nfile = '{KERNELS_BUILD}'\nnew_rule = '{rule}'"))
    command = [sys.executable, "-m", "tfpatch", "bazel-build", "--tree", project.root]
    # A shell starts background jobs with interrupts ignored, and children inherit that.
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        while not started.exists() and child.poll() is None:
            time.sleep(0.1)
        child.send_signal(signal.SIGINT)
    assert child.returncode == 130
    project.run("revert", "slow")
    project.run("bazel-build")


@pytest.mark.parametrize("layout", ["1.15", "2.8", "2.16", "2.22"])
def test_every_target_exists_in_each_layout(tmp_path, capfdbinary, bazel, layout):
    write_sample(tmp_path, layout, bazel.version())
    project = Project(tmp_path, capfdbinary)
    project.run("apply", "--mode", "all")
    labels = project.run("targets", "--scope", "all").out.split()
    bazel = bazel.within(tmp_path)
    try:
        found, errors = bazel.query(f"deps({label_set(labels)})")
    finally:
        bazel.capture("clean", "--expunge")
    assert "ERROR" not in errors
    assert set(labels) < set(found.split())


def test_the_matrix_configures_and_builds_a_tree_of_its_own(project, bazel, wheel_python, tmp_path):
    repository = project.at(tmp_path / "repository")
    write_sample(repository.root, "2.16", bazel.version())
    repository.git("init", "-q")
    repository.commit({})
    place = cache.folder("matrix", cache.key(repository.root, "main"))
    try:
        result = repository.run("matrix", "user_ops", "--rev", "main", "--depth", "build", "--python", wheel_python)
    finally:
        bazel.within(place / "tensorflow").capture("clean", "--expunge")
        shutil.rmtree(place)
    assert "To the depth of build: 1 passed" in result.out
    assert repository.git("status", "--short") == ""
