"""The ordinary build, with real Bazel in the sample tree. The tests share one tree."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from scenario import KERNEL, KERNELS_BUILD, Project
from tfpatch.effects.bazel.tool import label_set
from tfpatch.effects.sample.write import write_sample
from tfpatch.ground.system import cache

pytestmark = pytest.mark.bazel

OP_TEST = "//tensorflow/python:x_do_nothing_op_test"
API_TEST = "//tensorflow/tools/api/tests:api_compatibility_test"
# Rules that only the tests need. Each test is a script, so that it costs no compile.
SCRIPT_RULES = """
def _script_test(ctx):
    ctx.actions.write(ctx.outputs.executable, "#!/bin/sh\\n" + ctx.attr.script, is_executable = True)

script_test = rule(_script_test, test = True, attrs = {"script": attr.string(), "deps": attr.label_list()})

def both_devices_test(name, deps):
    script_test(name = name + "_cpu", deps = deps)
    script_test(name = name + "_gpu", script = "exit 1", tags = ["gpu"])
    native.test_suite(name = name, tests = [name + "_cpu", name + "_gpu"])

def by_hand_test(name, deps):
    script_test(name = name, script = "exit 1", deps = deps, tags = ["manual"])
"""
LOAD = 'load("//tensorflow:scripts.bzl", "both_devices_test", "by_hand_test", "script_test")\n'
NEARBY_TESTS = """
both_devices_test(name = "roll_test", deps = [":roll_op"])
by_hand_test(name = "roll_by_hand_test", deps = [":roll_op"])
script_test(name = "roll_broken_test", script = "exit 1", deps = [":roll_op"], tags = ["no_oss"])
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory, bazel):
    root = tmp_path_factory.mktemp("full") / "tensorflow"
    write_sample(root, "1.15", bazel.version())
    tree = Project(root, None)
    tree.write("tensorflow/scripts.bzl", SCRIPT_RULES)
    tree.write(KERNELS_BUILD, LOAD + tree.read(KERNELS_BUILD) + NEARBY_TESTS)
    api_test = 'script_test(name = "api_compatibility_test", size = "large", tags = ["no_oss"])\n'
    tree.write("tensorflow/tools/api/tests/BUILD", LOAD + api_test)
    yield root
    bazel.within(root).capture("clean", "--expunge")


@pytest.fixture
def project(root, capfdbinary, wheel_python):
    project = Project(root, capfdbinary)
    project.run("apply", "user_ops", "standard_ops")
    if not (root / ".tf_configure.bazelrc").exists():
        assert "the tree is not configured" in project.run("bazel-build", status=3).err
        project.run("bazel-build", "--configure", "--python", wheel_python, "--scope", "compile")
    yield project
    project.run("revert")


def results(report):
    return {target["label"]: target["result"] for target in report["targets"]}


def outcome(report, label):
    return next(target for target in report["targets"] if target["label"] == label)


def apply_rule(project, rule):
    body = f"[[edit]]\nfile = '{KERNELS_BUILD}'\nnew_rule = '''{rule}'''"
    project.run("apply", "--no-check", project.write_set("rule", body))


def test_build_then_test_compiles_nothing_again(project):
    built = results(
        project.run("bazel-build", "--pip-package", "--scope", "upstream", "--json").json
    )
    assert set(built.values()) == {"built"}
    assert "//tensorflow/tools/pip_package:build_pip_package" in built
    tested = project.run("bazel-test", "--scope", "upstream", "--json", "--", "--subcommands")
    assert "Compiling" not in tested.err
    assert results(tested.json)[OP_TEST] == "passed"
    assert results(tested.json)[API_TEST] == "passed", "configure's filters must not drop it"
    assert {"tf.xx_do_nothing", "tf.compat.v1.user_ops.x_zero_out"} < set(
        tested.json["public_names"]
    )


def test_a_run_that_leaves_out_a_test_of_its_scope_has_not_passed(project):
    result = project.run(
        "bazel-test", "--scope", "upstream", "--", "--test_tag_filters=-no_oss", status=3
    )
    assert result.out.endswith(f"Result: not run. 1 test was not run: {API_TEST}.\n")


def test_arguments_can_name_a_filtered_test_and_exclude_a_named_one(project):
    report = project.run("bazel-test", "--json", "--", API_TEST, "--", f"-{OP_TEST}").json
    assert results(report)[API_TEST] == "passed"
    assert OP_TEST not in results(report)
    assert f"{OP_TEST}: a pattern after `--` excludes it" in report["not_covered"]


def test_a_failed_configure_keeps_the_earlier_configuration(project, wheel_python, monkeypatch):
    earlier = project.read(".tf_configure.bazelrc")
    monkeypatch.setenv("SAMPLE_WHEEL_PYTHON", "false")
    result = project.run("bazel-build", "--configure", "--python", wheel_python, status=3)
    assert "The sample needs a Python that has TensorFlow" in result.err
    assert project.read(".tf_configure.bazelrc") == earlier


def test_a_repeated_run_keeps_bazels_server_and_analysis(project, bazel, wheel_python):
    def server():
        return bazel.within(project.root).capture("info", "server_pid").stdout

    first_server = server()
    project.run("bazel-test", "--scope", "upstream")
    again = project.run(
        "bazel-test", "--scope", "upstream", "--configure", "--python", wheel_python
    )
    assert "(0 packages loaded, 0 targets configured)." in again.err
    assert "discarding analysis cache" not in again.err
    assert server() == first_server


def test_public_names_are_confirmed_from_a_cache(project, bazel, tmp_path):
    arguments = ["--scope", "upstream", "--disk-cache", tmp_path / "cache", "--json"]
    arguments += ["--", "--compilation_mode", "fastbuild", "--test_output", "errors"]
    bazel_bin = (project.root / "bazel-bin").resolve()
    for _ in range(2):
        subprocess.run(["chmod", "-R", "u+w", bazel_bin / "tensorflow"], check=True)
        shutil.rmtree(bazel_bin / "tensorflow/_api", ignore_errors=True)
        (bazel_bin / "tensorflow/__init__.py").unlink(missing_ok=True)
        report = project.run("bazel-build", *arguments).json
    assert report["actions"]["disk cache hit"] >= 2
    assert "tf.xx_do_nothing" in report["public_names"]


def test_a_public_name_that_is_not_generated_fails(project):
    body = '[[edit]]\nfile = "tensorflow/python/BUILD"\nrule = "standard_ops"\nremove = { deps = [":x_do_nothing_op"] }'
    project.run("apply", project.write_set("unlisted", body))
    result = project.run("bazel-build", "--no-check", "--scope", "upstream", status=1)
    assert "tf.xx_do_nothing is not in the generated API" in result.out


def test_a_typo_stops_the_run_before_anything_else_is_built(project):
    body = f"[[edit]]\nfile = '{KERNEL}'\nreplace = 'op_kernel.h'\nwith = 'op_kernal.h'"
    project.run("apply", "--no-check", project.write_set("typo", body))
    report = project.run("bazel-test", "--no-check", "--scope", "upstream", "--json", status=1).json
    assert (
        "op_kernal.h: No such file"
        in outcome(report, "//tensorflow/core/kernels:x_do_nothing_op")["log_tail"]
    )
    assert outcome(report, API_TEST)["result"] == "not-run"
    assert outcome(report, OP_TEST)["cause"] == "the sets' own C++ did not build"


def test_a_change_to_existing_code_runs_the_tests_that_bazel_would(project):
    body = '[[edit]]\nfile = "tensorflow/core/kernels/roll_op.cc"\nappend = "// changed"'
    project.run("apply", project.write_set("changed", body))
    report = project.run("bazel-test", "--json").json
    nearby = {
        label.split(":")[1]: result for label, result in results(report).items() if ":roll" in label
    }
    assert nearby == {"roll_op": "built", "roll_test_cpu": "passed", "roll_broken_test": "not-run"}
    for_gpu = project.run("targets", "--query", "--", "--repo_env", "TF_NEED_CUDA=1")
    assert "//tensorflow/core/kernels:roll_test_gpu" in for_gpu.out.split()


def test_scope_all_asks_bazel_with_the_builds_environment(project):
    found = project.run("targets", "--scope", "all", "--query")
    assert "//tensorflow/python:manip_ops_test" in found.out.split()
    assert "could not" not in found.err


def test_a_query_that_fails_falls_back_and_says_so(project):
    found = project.run(
        "targets", "--scope", "all", "--query", "--", "--action_env=PYTHON_BIN_PATH="
    )
    assert "so the BUILD files' answer is used" in found.err
    assert "PYTHON_BIN_PATH is not set" in found.err
    assert "//tensorflow/tools/pip_package:build_pip_package" in found.out.split()


def test_arguments_pass_through(project):
    other_test = "//tensorflow/python:manip_ops_test"
    arguments = ["--test_filter", "NoSuchCase", other_test]
    report = project.run("bazel-test", "--json", "--", *arguments, status=1).json
    assert results(report)[OP_TEST] == "failed"
    assert results(report)[other_test] == "not-run"
    assert (
        "refused its command line"
        in project.run("bazel-build", "--", "--no_such_flag", status=2).err
    )


@pytest.mark.parametrize("verb", ["bazel-build", "bazel-test"])
def test_nobuild_is_a_success_that_claims_no_build(project, verb):
    report = project.run(verb, "--scope", "upstream", "--json", "--", "--nobuild").json
    assert {report["result"], *results(report).values()} == {"analysed"}


def test_a_retried_case_counts_once(project):
    xml = "<testsuite><testcase name='a'/><testcase name='b'><failure/></testcase></testsuite>"
    apply_rule(
        project,
        f'script_test(name = "retried", script = "echo \\"{xml}\\" > $XML_OUTPUT_FILE; exit 1")',
    )
    report = project.run("bazel-test", "--no-check", "--json", status=1).json
    cases = outcome(report, "//tensorflow/core/kernels:retried")["cases"]
    assert [(case["name"], case["result"]) for case in cases] == [("a", "passed"), ("b", "failed")]


def test_a_target_that_does_not_build_shows_its_deps_fault(project):
    body = f'[[edit]]\nfile = "{KERNELS_BUILD}"\nrule = "x_do_nothing_op"\nadd = {{ deps = ["//tensorflow:absent"] }}'
    project.run("apply", project.write_set("dangling", body))
    report = project.run("bazel-build", "--no-check", "--json", "--", "--nobuild", status=1).json
    for label in (
        "//tensorflow/core/kernels:x_do_nothing_op",
        "//tensorflow/core:all_kernels_impl",
    ):
        assert outcome(report, label)["result"] == "failed"
        assert "no such target '//tensorflow:absent'" in outcome(report, label)["log_tail"]
    shown = project.run("bazel-build", "--no-check", "--", "--nobuild", status=1).out
    assert shown.count("no such target '//tensorflow:absent'") == 1


def test_the_last_line_names_code_that_nothing_built(project):
    project.run(
        "apply",
        "--no-check",
        project.write_set("stray", files={"core/stray.cc": "this is not C++"}),
    )
    shown = project.run("bazel-build", "--no-check", "--", "--nobuild").out
    assert shown.endswith("The change to tensorflow/core/stray.cc was neither built nor run.\n")


def test_a_macro_that_fails_is_the_cause_shown(project):
    apply_rule(project, 'tf_kernel_library(name = "odd", no_such_attribute = 1)')
    report = project.run("bazel-build", "--no-check", "--json", "--", "--nobuild", status=1).json
    assert "no_such_attribute" in outcome(report, "//tensorflow/core/kernels:odd")["log_tail"]


def test_the_wrong_bazel_is_refused_before_the_build(project, bazel):
    if "bazelisk" in os.path.realpath(bazel.program):
        pytest.skip("bazelisk would download that version")
    body = f'[[edit]]\nfile = "configure.py"\nreplace = "MAX_BAZEL_VERSION = \'{bazel.version()}"\n'
    project.run("apply", project.write_set("older", body + 'with = "MAX_BAZEL_VERSION = \'3.1.0"'))
    assert "to 3.1.0, and " in project.run("bazel-build", status=3).err


def test_an_interrupt_stops_bazel_and_a_wait_for_it_is_explained(project, tmp_path):
    started = tmp_path / "started"
    apply_rule(
        project,
        f'genrule(name = "slow", outs = ["slow.txt"], cmd = "touch {started}; sleep 600", local = True)',
    )
    command = [sys.executable, "-m", "tfpatch", "bazel-build", "--tree", project.root]

    def start(**streams):
        # A shell starts background jobs with interrupts ignored, and children inherit that.
        return subprocess.Popen(
            command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **streams
        )

    with start() as child:
        while not started.exists() and child.poll() is None:
            time.sleep(0.1)
        with start(stderr=subprocess.PIPE, text=True) as waiting:
            assert any("Another command" in line for line in waiting.stderr)
            waiting.send_signal(signal.SIGINT)
            waiting.communicate()
        child.send_signal(signal.SIGINT)
    assert (child.returncode, waiting.returncode) == (130, 130)
    project.run("revert", "rule")
    project.run("bazel-build")


@pytest.mark.parametrize("layout", ["1.15", "2.8", "2.16", "2.22"])
def test_every_target_exists_in_each_layout(tmp_path, capfdbinary, bazel, layout):
    write_sample(tmp_path, layout, bazel.version())
    project = Project(tmp_path, capfdbinary)
    project.run("apply", "--mode", "all")
    labels = project.run("targets", "--scope", "all").out.split()
    bazel = bazel.within(tmp_path)
    try:
        answer = bazel.query(f"deps({label_set(labels)})", "--repo_env=PYTHON_BIN_PATH=python")
    finally:
        bazel.capture("clean", "--expunge")
    assert "ERROR" not in answer.errors
    assert set(labels) < set(answer.text.split())


def test_the_matrix_builds_a_tree_of_its_own_for_the_pins_python(
    project, bazel, wheel_python, tmp_path, monkeypatch
):
    repository = project.at(tmp_path / "repository")
    write_sample(repository.root, "2.16", bazel.version())
    repository.git("init", "-q")
    repository.commit({})
    repository.git("tag", "v2.16.1")
    (tmp_path / "pins.toml").write_text(
        'format = 1\n[[release]]\ntag = "v2.16.1"\npython = "3.10"\n'
    )
    monkeypatch.setenv("SAMPLE_WHEEL_PYTHON", wheel_python)
    place = cache.folder("matrix", cache.key(repository.root, "v2.16.1"))
    try:
        result = repository.run(
            "matrix", "user_ops", "--pins", tmp_path / "pins.toml", "--depth", "build"
        )
        configuration = (place / "tensorflow/.tf_configure.bazelrc").read_text()
    finally:
        bazel.within(place / "tensorflow").capture("clean", "--expunge")
        shutil.rmtree(place)
    assert "To the depth of build: 1 passed" in result.out
    assert "common --repo_env=TF_PYTHON_VERSION=3.10\n" in configuration
    assert repository.git("status", "--short") == ""
