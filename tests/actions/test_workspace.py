"""The Python API at work: its results, its errors, and its manners as a guest in a process."""

import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tfpatch
from scenario import KERNEL, KERNEL_DEP, KERNELS_BUILD, NOTES, add_dep, numbered
from tfpatch import SetResult, SetState, Verdict, Workspace
from tfpatch.actions.boundary import typed_errors
from tfpatch.ground.system import cache

LIB = "//tensorflow/core:lib"


@pytest.fixture
def workspace(project):
    return Workspace.open(project.root)


def as_json(result):
    """Convert a result field by field, with no knowledge of its type."""
    return json.loads(json.dumps(dataclasses.asdict(result), default=str))


def states(workspace):
    return {set_status.name: set_status.state for set_status in workspace.status().sets}


def unlink_the_kernel(project):
    project.replace("tensorflow/core/BUILD", KERNEL_DEP, "")


def test_results_hold_what_the_json_does(project, workspace):
    planned = workspace.apply(["standard_ops", "user_ops"], dry_run=True)
    printed = project.run("apply", "standard_ops", "user_ops", "--dry-run", "--json").json
    assert as_json(planned) == printed
    assert states(workspace) == {}

    workspace.apply("standard_ops")
    unlink_the_kernel(project)
    status = as_json(workspace.status())
    for set_status in status["sets"]:
        set_status["out_of_date"] = set_status.pop("source_changed")
    assert status == project.run("status", "--json").json

    printed = project.run("check", "--json", status=1).json
    check = as_json(workspace.check())
    assert check["findings"] == printed["findings"]
    assert check["ops"] == [op["name"] for op in printed["ops"]]


def test_revert_gives_back_the_tree(project, workspace):
    before = project.snapshot()
    workspace.apply(["user_ops", "standard_ops"])

    changes = workspace.revert("user_ops")
    assert [(change.name, change.result) for change in changes.sets] == [
        ("user_ops", SetResult.REVERTED)
    ]
    workspace.revert(dry_run=True)
    assert states(workspace) == {"standard_ops": SetState.APPLIED}

    workspace.revert()
    assert project.snapshot() == before


def test_apply_can_commit_but_not_in_a_dry_run(project, workspace):
    with pytest.raises(tfpatch.BadInput):
        workspace.apply("user_ops", commit=True, dry_run=True)
    assert states(workspace) == {}

    (change,) = workspace.apply("user_ops", commit=True).sets
    assert change.commit == project.git("rev-parse", "HEAD").strip()


def test_a_failed_check_is_false(project, workspace):
    workspace.apply("standard_ops")
    assert workspace.check()

    unlink_the_kernel(project)
    check = workspace.check()
    assert not check
    assert not check.result
    assert [finding.code for finding in check.findings] == ["kernel-not-linked"]
    assert not workspace.check(ops="XDoNothing")
    assert workspace.check(ignore="kernel-not-linked")


def test_an_error_in_a_set_stops_apply_unless_the_check_is_off(project, workspace):
    folder = project.write_set("s", add_dep("//tensorflow/core:nothing"))
    assert not workspace.check(folder)
    with pytest.raises(tfpatch.Refused, match="the check found 1 error"):
        workspace.apply(folder)
    assert states(workspace) == {}

    workspace.apply(folder, check=False)
    with pytest.raises(tfpatch.Refused, match="Bazel was not run"):
        workspace.test(prebuilt=True)
    # The mistake is not this set's, so it does not stand in this set's way.
    workspace.apply("user_ops")


def test_a_misfit_names_its_set(project, workspace):
    with pytest.raises(tfpatch.Refused) as refusal:
        workspace.apply(project.write_set("s", add_dep(LIB, rule="missing")))
    (problem,) = refusal.value.problems
    assert problem.set_name == "s"
    assert "no rule named 'missing'" in str(problem)


@pytest.mark.parametrize("method", ["apply", "revert", "check"])
def test_an_empty_list_is_not_taken_for_all_sets(workspace, method):
    workspace.apply("user_ops")
    with pytest.raises(tfpatch.BadInput, match="empty"):
        getattr(workspace, method)([])
    assert states(workspace) == {"user_ops": SetState.APPLIED}


def test_a_path_object_is_never_taken_for_a_name(workspace):
    with pytest.raises(tfpatch.BadInput, match="no such path"):
        workspace.apply(Path("./user_ops"))


def test_a_workspace_outlives_a_change_of_folder(project, monkeypatch):
    project.write_set("mine", add_dep(LIB))
    workspace = Workspace.open("tensorflow/tensorflow/core", patches="sets")
    monkeypatch.chdir(project.root / "tensorflow")

    assert workspace.tree == project.root
    assert [file.path for file in workspace.apply("mine").files] == [KERNELS_BUILD]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prebuilt": True, "configure": True}, "do not go together"),
        ({"wheel": "2.16.1"}, "needs --prebuilt"),
        ({"scope": "compile"}, "is not one of own, upstream, all"),
        ({"scope": "everything"}, "is not one of"),
        ({"prebuilt": True, "python": Path("nowhere")}, "is not a program"),
    ],
)
def test_options_that_make_no_sense_are_bad_input(workspace, options, message):
    with pytest.raises(tfpatch.BadInput, match=message):
        workspace.test(**options)


def test_a_folder_that_is_no_tree_is_bad_input(tmp_path):
    with pytest.raises(tfpatch.BadInput, match="not in a TensorFlow source tree"):
        Workspace.open(tmp_path)


def test_input_too_deep_for_python_is_bad_input():
    with pytest.raises(tfpatch.BadInput, match="nested too deeply"), typed_errors():
        json.loads("[" * 10**5)


def test_an_os_error_is_the_fault_that_the_command_line_reports(project, workspace):
    # A folder where the state should be makes reading it raise an OSError, even for root.
    (project.root / ".git/tfpatch/state.json").mkdir(parents=True)
    with pytest.raises(tfpatch.EnvironmentFault) as fault:
        workspace.status()
    assert isinstance(fault.value.__cause__, OSError)
    assert project.run("status", "--json", status=3).json["error"]["message"] == str(fault.value)


def test_each_call_sees_what_changed_since_the_last(project, workspace):
    folder = project.write_set("s", files={"notes.txt": "one\n"})
    workspace.apply([folder, "standard_ops"])

    project.write_set("s", files={"notes.txt": "two\n"})
    project.append(KERNEL, "// mine\n")
    assert states(workspace) == {"s": SetState.OUT_OF_DATE, "standard_ops": SetState.MODIFIED}

    workspace.apply(folder)
    assert project.read(NOTES) == "two\n"

    # Another process can use the checkout at once, so no lock is held.
    command = [sys.executable, "-m", "tfpatch", "revert", "s", "--tree", project.root]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    assert list(states(workspace)) == ["standard_ops"]


def child_processes():
    """List the ids of this process's children."""
    children = set()
    for listing in Path("/proc/self/task").glob("*/children"):
        children.update(listing.read_text().split())
    return children


def process_state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return dict(os.environ), Path.cwd(), handlers, child_processes()


def patch_with_a_note(project):
    """Write a patch that mentions a file for which it has no changes."""
    project.commit({NOTES: numbered(9)})
    patch = project.root.parent / "noted.patch"
    patch.write_text("Only in b: extra\n" + project.diff_for({NOTES: numbered(10)}))
    return patch


def test_the_process_is_left_as_it_was(project, workspace, monkeypatch, capfdbinary):
    patch = patch_with_a_note(project)
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    before = process_state()

    workspace.apply([patch, "standard_ops"], commit=True)
    workspace.status()
    workspace.check()
    workspace.check(patch)
    with pytest.raises(tfpatch.EnvironmentFault):
        workspace.test(bazel="/nowhere")
    workspace.revert()

    assert process_state() == before
    assert capfdbinary.readouterr() == (b"", b"")


def test_a_slow_step_shows_no_progress(project):
    script = """
import time, tfpatch
from tfpatch.ground.system import progress

progress._QUIET_SECONDS = progress._SHORTEST_STEP_SECONDS = 0
with progress.step("waiting"):
    tfpatch.Workspace.open("tensorflow").apply("user_ops")
    time.sleep(3 * progress._SECONDS_BETWEEN_FRAMES)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"", b"")


def test_notes_go_to_the_callback(project):
    notes = []
    Workspace.open(project.root, on_note=notes.append).apply(patch_with_a_note(project))
    (note,) = notes
    assert note.startswith("note: ")
    assert "extra" in note


@pytest.mark.bazel
def test_a_prebuilt_run_is_silent_and_needs_a_test(project, bazel, wheel_python, capfdbinary):
    notes = []
    workspace = Workspace.open(project.root, on_note=notes.append)
    workspace.apply("standard_ops")
    children = child_processes()
    capfdbinary.readouterr()
    try:
        passed = workspace.test(prebuilt=True, python=wheel_python, keep_server=True)
        filtered_out = workspace.test(
            prebuilt=True, python=wheel_python, bazel_arguments="--test_tag_filters=none"
        )
    finally:
        shutil.rmtree(cache.folder("prebuilt", cache.key(project.root)), ignore_errors=True)

    assert passed
    (test,) = [target for target in passed.targets if target.is_test]
    assert Verdict.PASSED in [case.result for case in test.cases]
    assert passed.not_covered

    assert filtered_out.result is Verdict.NOT_RUN
    assert not filtered_out

    assert any("Build completed" in note for note in notes)
    assert capfdbinary.readouterr() == (b"", b"")
    assert child_processes() == children
