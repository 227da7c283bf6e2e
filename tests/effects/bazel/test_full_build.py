"""The ordinary build, with real Bazel in the sample tree.

The tests share one tree, so that Bazel starts and compiles only once.
"""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from scenario import KERNEL, KERNELS_BUILD, Project, add_dep
from tfpatch.effects.bazel import job
from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.options import BuildOptions
from tfpatch.effects.checkout import access
from tfpatch.effects.results.report import Command, Result
from tfpatch.effects.sample.write import write_sample
from tfpatch.ground.system.say import say_nothing

pytestmark = pytest.mark.bazel

OP_KERNEL = "//tensorflow/core/kernels:x_do_nothing_op"
OP_TEST = "//tensorflow/python:x_do_nothing_op_test"
STOCK_TEST = "//tensorflow/python:manip_ops_test"
API_TEST = "//tensorflow/tools/api/tests:api_compatibility_test"
PIP_PACKAGE = "//tensorflow/tools/pip_package:build_pip_package"
UPSTREAM = ("--scope", "upstream")

# Rules that only these tests need. Each test is a script, so that it costs no compile.
SCRIPT_RULES = """
def _script_test(ctx):
    script = "#!/bin/sh\\n" + ctx.attr.script
    ctx.actions.write(ctx.outputs.executable, script, is_executable = True)

script_test = rule(
    _script_test,
    test = True,
    attrs = {"script": attr.string(), "deps": attr.label_list()},
)

def both_devices_test(name, deps):
    script_test(name = name + "_cpu", deps = deps)
    script_test(name = name + "_gpu", script = "exit 1", tags = ["gpu"])
    native.test_suite(name = name, tests = [name + "_cpu", name + "_gpu"])

def by_hand_test(name, deps):
    script_test(name = name, script = "exit 1", deps = deps, tags = ["manual"])
"""
LOAD = 'load("//tensorflow:scripts.bzl", "both_devices_test", "by_hand_test", "script_test")\n'
TESTS_OF_ROLL = """
both_devices_test(name = "roll_test", deps = [":roll_op"])
by_hand_test(name = "roll_by_hand_test", deps = [":roll_op"])
script_test(name = "roll_broken_test", script = "exit 1", deps = [":roll_op"], tags = ["no_oss"])
"""
# As in TensorFlow, the filters that configure.py writes would drop this one.
API_TEST_RULE = 'script_test(name = "api_compatibility_test", size = "large", tags = ["no_oss"])\n'


@pytest.fixture(scope="module")
def root(tmp_path_factory, bazel):
    root = tmp_path_factory.mktemp("full") / "tensorflow"
    write_sample(root, "1.15", bazel.version())
    tree = Project(root, None)
    tree.write("tensorflow/scripts.bzl", SCRIPT_RULES)
    tree.write(KERNELS_BUILD, LOAD + tree.read(KERNELS_BUILD) + TESTS_OF_ROLL)
    tree.write("tensorflow/tools/api/tests/BUILD", LOAD + API_TEST_RULE)
    yield root
    bazel.within(root).capture("clean", "--expunge")


@pytest.fixture
def project(root, capfdbinary, wheel_python):
    """The shared tree, configured, with the two bundled ops applied."""
    project = Project(root, capfdbinary)
    project.run("apply", "user_ops", "standard_ops")
    if not (root / ".tf_configure.bazelrc").exists():
        assert "the tree is not configured" in project.run("bazel-build", status=3).err
        project.run("bazel-build", "--configure", "--python", wheel_python, "--scope", "compile")
    yield project
    project.run("revert")


def results(report):
    """Return each target's result by its label, from a JSON report."""
    return {target["label"]: target["result"] for target in report["targets"]}


def target_in(report, label):
    return next(target for target in report["targets"] if target["label"] == label)


def apply_rule(project, rule):
    """Apply a set named `rule`, which adds this rule to the kernels' package."""
    body = f"[[edit]]\nfile = '{KERNELS_BUILD}'\nnew_rule = '''{rule}'''"
    project.run("apply", "--no-check", project.write_set("rule", body))


def server_id(bazel, project):
    return bazel.within(project.root).capture("info", "server_pid").stdout


# What is run


def test_build_then_test_compiles_nothing_again(project):
    built = results(project.run("bazel-build", "--pip-package", *UPSTREAM, "--json").json)
    assert set(built.values()) == {"built"}
    assert PIP_PACKAGE in built

    tested = project.run("bazel-test", *UPSTREAM, "--json", "--", "--subcommands")
    assert "Compiling" not in tested.err
    assert results(tested.json)[OP_TEST] == "passed"
    assert results(tested.json)[API_TEST] == "passed", "configure's filters must not drop it"
    public_names = set(tested.json["public_names"])
    assert {"tf.xx_do_nothing", "tf.compat.v1.user_ops.x_zero_out"} < public_names


def test_a_run_that_leaves_out_a_test_of_its_scope_has_not_passed(project):
    result = project.run("bazel-test", *UPSTREAM, "--", "--test_tag_filters=-no_oss", status=3)
    assert result.out.endswith(f"Result: not run. 1 test was not run: {API_TEST}.\n")


def test_a_change_to_existing_code_runs_the_tests_that_bazel_would(project):
    body = '[[edit]]\nfile = "tensorflow/core/kernels/roll_op.cc"\nappend = "// changed"'
    project.run("apply", project.write_set("changed", body))
    report = project.run("bazel-test", "--json").json

    near_roll = {}
    for label, result in results(report).items():
        name = label.partition(":")[2]
        if name.startswith("roll"):
            near_roll[name] = result
    assert near_roll == {
        "roll_op": "built",
        "roll_test_cpu": "passed",
        "roll_broken_test": "not-run",
    }

    for_gpu = project.run("targets", "--query", "--", "--repo_env", "TF_NEED_CUDA=1")
    assert "//tensorflow/core/kernels:roll_test_gpu" in for_gpu.out.split()


def test_scope_all_asks_bazel_with_the_builds_environment(project):
    result = project.run("targets", "--scope", "all", "--query")
    assert STOCK_TEST in result.out.split()
    assert "could not" not in result.err


def test_a_query_that_fails_falls_back_and_says_so(project):
    without_python = "--action_env=PYTHON_BIN_PATH="
    result = project.run("targets", "--scope", "all", "--query", "--", without_python)
    assert "so the BUILD files' answer is used" in result.err
    assert "PYTHON_BIN_PATH is not set" in result.err
    assert PIP_PACKAGE in result.out.split()


def test_the_last_line_names_code_that_nothing_built(project):
    stray = project.write_set("stray", files={"core/stray.cc": "this is not C++"})
    project.run("apply", "--no-check", stray)
    shown = project.run("bazel-build", "--no-check", "--", "--nobuild").out
    assert shown.endswith("The change to tensorflow/core/stray.cc was neither built nor run.\n")


# The user's arguments for Bazel


def test_arguments_can_name_a_filtered_test_and_exclude_a_named_one(project):
    report = project.run("bazel-test", "--json", "--", API_TEST, "--", f"-{OP_TEST}").json
    assert results(report)[API_TEST] == "passed"
    assert OP_TEST not in results(report)
    assert f"{OP_TEST}: a pattern after `--` excludes it" in report["not_covered"]


def test_arguments_pass_through(project):
    arguments = ["--test_filter", "NoSuchCase", STOCK_TEST]
    report = project.run("bazel-test", "--json", "--", *arguments, status=1).json
    # Neither ran a case, which fails only the set's own test.
    assert results(report)[OP_TEST] == "failed"
    assert results(report)[STOCK_TEST] == "not-run"

    refused = project.run("bazel-build", "--", "--no_such_flag", status=2)
    assert "refused its command line" in refused.err


@pytest.mark.parametrize("verb", ["bazel-build", "bazel-test"])
def test_nobuild_is_a_success_that_claims_no_build(project, verb):
    report = project.run(verb, *UPSTREAM, "--json", "--", "--nobuild").json
    assert report["result"] == "analysed"
    assert set(results(report).values()) == {"analysed"}


# Public names


def test_public_names_are_confirmed_from_a_cache(project, tmp_path):
    options = [*UPSTREAM, "--disk-cache", tmp_path / "cache", "--json"]
    # The values of these flags must not be taken for targets.
    bazel_arguments = ["--compilation_mode", "fastbuild", "--test_output", "errors"]
    generated = (project.root / "bazel-bin").resolve() / "tensorflow"

    def generate_api_again():
        subprocess.run(["chmod", "-R", "u+w", generated], check=True)
        shutil.rmtree(generated / "_api", ignore_errors=True)
        (generated / "__init__.py").unlink(missing_ok=True)
        return project.run("bazel-build", *options, "--", *bazel_arguments).json

    generate_api_again()  # this fills the cache
    report = generate_api_again()
    assert report["actions"]["disk cache hit"] >= 2
    assert "tf.xx_do_nothing" in report["public_names"]


def test_a_public_name_that_is_not_generated_fails(project):
    body = """
        [[edit]]
        file = "tensorflow/python/BUILD"
        rule = "standard_ops"
        remove = { deps = [":x_do_nothing_op"] }
    """
    project.run("apply", project.write_set("unlisted", body))
    result = project.run("bazel-build", "--no-check", *UPSTREAM, status=1)
    assert "tf.xx_do_nothing is not in the generated API" in result.out


# Failures


def test_a_typo_stops_the_run_before_anything_else_is_built(project):
    body = f"[[edit]]\nfile = '{KERNEL}'\nreplace = 'op_kernel.h'\nwith = 'op_kernal.h'"
    project.run("apply", "--no-check", project.write_set("typo", body))
    report = project.run("bazel-test", "--no-check", *UPSTREAM, "--json", status=1).json
    assert "op_kernal.h: No such file" in target_in(report, OP_KERNEL)["log_tail"]
    assert target_in(report, API_TEST)["result"] == "not-run"
    assert target_in(report, OP_TEST)["cause"] == "the sets' own C++ did not build"


def test_a_retried_case_counts_once(project):
    xml = "<testsuite><testcase name='a'/><testcase name='b'><failure/></testcase></testsuite>"
    script = f'echo \\"{xml}\\" > $XML_OUTPUT_FILE; exit 1'
    apply_rule(project, f'script_test(name = "retried", script = "{script}")')
    report = project.run("bazel-test", "--no-check", "--json", status=1).json
    cases = target_in(report, "//tensorflow/core/kernels:retried")["cases"]
    assert [(case["name"], case["result"]) for case in cases] == [("a", "passed"), ("b", "failed")]


def test_a_target_that_does_not_build_shows_its_deps_fault(project):
    body = add_dep("//tensorflow:absent", rule="x_do_nothing_op")
    project.run("apply", project.write_set("dangling", body))
    fault = "no such target '//tensorflow:absent'"

    report = project.run("bazel-build", "--no-check", "--json", "--", "--nobuild", status=1).json
    for label in (OP_KERNEL, "//tensorflow/core:all_kernels_impl"):
        assert target_in(report, label)["result"] == "failed"
        assert fault in target_in(report, label)["log_tail"]

    shown = project.run("bazel-build", "--no-check", "--", "--nobuild", status=1).out
    assert shown.count(fault) == 1


def test_a_macro_that_fails_is_the_cause_shown(project):
    apply_rule(project, 'tf_kernel_library(name = "odd", no_such_attribute = 1)')
    report = project.run("bazel-build", "--no-check", "--json", "--", "--nobuild", status=1).json
    assert "no_such_attribute" in target_in(report, "//tensorflow/core/kernels:odd")["log_tail"]


def test_a_failed_configure_keeps_the_earlier_configuration(project, wheel_python, monkeypatch):
    earlier = project.read(".tf_configure.bazelrc")
    monkeypatch.setenv("SAMPLE_WHEEL_PYTHON", "false")
    result = project.run("bazel-build", "--configure", "--python", wheel_python, status=3)
    assert "The sample needs a Python that has TensorFlow" in result.err
    assert project.read(".tf_configure.bazelrc") == earlier


# Bazel as a process


def test_the_wrong_bazel_is_refused_before_the_build(project, bazel):
    if "bazelisk" in os.path.realpath(bazel.program):
        pytest.skip("bazelisk would download that version")
    body = f"""
        [[edit]]
        file = "configure.py"
        replace = "MAX_BAZEL_VERSION = '{bazel.version()}"
        with = "MAX_BAZEL_VERSION = '3.1.0"
    """
    project.run("apply", project.write_set("older", body))
    assert "to 3.1.0, and " in project.run("bazel-build", status=3).err


def test_a_repeated_run_keeps_bazels_server_and_analysis(project, bazel, wheel_python):
    first_server = server_id(bazel, project)
    project.run("bazel-test", *UPSTREAM)
    again = project.run("bazel-test", *UPSTREAM, "--configure", "--python", wheel_python)
    assert "(0 packages loaded, 0 targets configured)." in again.err
    assert "discarding analysis cache" not in again.err
    assert server_id(bazel, project) == first_server


def test_as_a_library_it_prints_nothing_and_hands_over_bazels_lines(project, capfdbinary):
    with access.opened(project.root, say_nothing) as checkout:
        changes = AppliedChanges(checkout)
    options = BuildOptions(arguments=("--nobuild",))
    lines = []

    capfdbinary.readouterr()
    report = job.build_or_test(Command.BUILD, changes, options, say=lines.append)
    assert report.result is Result.ANALYSED
    assert capfdbinary.readouterr() == (b"", b"")
    assert any("Build completed successfully" in line for line in lines)


def test_an_interrupt_stops_bazel_and_a_wait_for_it_is_explained(project, tmp_path):
    started = tmp_path / "started"
    slow_command = f"touch {started}; sleep 600"
    rule = f'genrule(name = "slow", outs = ["slow.txt"], cmd = "{slow_command}", local = True)'
    apply_rule(project, rule)

    with start_build(project) as building:
        while not started.exists() and building.poll() is None:
            time.sleep(0.1)
        with start_build(project, stderr=subprocess.PIPE) as waiting:
            assert any("Another command" in line for line in waiting.stderr)
            waiting.send_signal(signal.SIGINT)
            waiting.communicate()
        building.send_signal(signal.SIGINT)
    assert (building.returncode, waiting.returncode) == (130, 130)

    # This would wait for the slow rule, if Bazel were still at it.
    project.run("revert", "rule")
    project.run("bazel-build")


def start_build(project, stderr=None):
    """Start `bazel-build` in a process of its own, which an interrupt can reach."""

    def restore_interrupts():
        # A shell starts background jobs with interrupts ignored, and children inherit that.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, "-m", "tfpatch", "bazel-build", "--tree", project.root]
    return subprocess.Popen(command, preexec_fn=restore_interrupts, stderr=stderr, text=True)
