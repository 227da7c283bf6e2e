"""A command that is killed, or fails at any write, leaves all of its work or none.

Faults are made real through an audit hook in a child, which dies or fails at the nth write.
"""

import errno
import itertools
import json
import os
import shutil
import subprocess
import sys

import pytest

from scenario import KERNELS_BUILD, NOTES, add_dep, numbered
from tfpatch.cli import main
from tfpatch.effects.checkout import access, transition
from tfpatch.effects.checkout.stored_json import Writer
from tfpatch.ground.system.errors import EnvironmentFault, Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.system.locks import locked
from tfpatch.model.sets import library

# Exit statuses of the child.
KILLED = 9
TRACEBACK = 98
NOT_REACHED = 99  # the command ended before the write at which it was to fail

KILL = 0  # in place of an error's number
WRITING_EVENTS = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.symlink")
VERSION = "tensorflow/core/public/version.h"


def is_write_below(folder, event, details):
    """Whether an audit event is a write to this folder."""
    # chmod on a descriptor comes between writing a staged file and renaming it. It has no path.
    if event == "os.chmod":
        return True
    opens_for_writing = event == "open" and details[2] & os.O_WRONLY
    if opens_for_writing or event in WRITING_EVENTS:
        return str(details[0]).startswith(str(folder))
    return False


def run_with_fault(project, arguments, *, nth, fault):
    """Run a command in a child that meets the fault at its nth write. Return its exit status."""
    child = os.fork()
    if child:
        _, wait_status = os.waitpid(child, 0)
        return os.waitstatus_to_exitcode(wait_status)

    writes = 0

    def hook(event, details):
        nonlocal writes
        if not is_write_below(project.root.parent, event, details):
            return
        writes += 1
        if writes != nth:
            return
        if fault == KILL:
            os._exit(KILLED)
        raise OSError(fault, os.strerror(fault), str(details[0]))

    status = TRACEBACK
    try:
        sys.addaudithook(hook)
        status = run(project, arguments)
    finally:
        os._exit(NOT_REACHED if writes < nth else status)


def run(project, arguments):
    return main.run([*map(str, arguments), "--tree", str(project.root)])


# Each of these prepares the project for one kind of command, and returns that command's arguments.


def to_apply(project):
    files = {"new/deep/a.txt": "a", "b.txt": "b"}
    return "apply", project.write_set("s", add_dep("//tensorflow/core:lib"), files)


def to_revert(project):
    project.run(*to_apply(project))
    return ("revert",)


def to_capture(project):
    project.run(*to_apply(project))
    project.write("tensorflow/b.txt", "edited")
    project.append(NOTES, "more\n")
    (project.root / "tensorflow/new/deep/a.txt").unlink()
    return ("capture",)


def to_capture_anew(project):
    project.append(NOTES, "more\n")
    project.write("tensorflow/new.txt", "new")
    return "capture", "--out", project.root.parent / "sets/deep/fresh"


def to_rebase(project):
    patch = project.diff_for({NOTES: numbered(9).replace("4", "ours")})
    folder = project.write_set("s", '[[patch]]\nsource = "a.patch"', extra={"a.patch": patch})
    next_version = project.read(VERSION).replace("16", "17")
    project.commit({VERSION: next_version, NOTES: numbered(9).replace("4", "theirs")})
    return "rebase", folder, "--onto", "HEAD", "--from", "HEAD~"


def to_continue(project):
    project.run(*to_rebase(project), status=1)
    project.write(NOTES, numbered(9).replace("4", "both"))
    return "rebase", "--continue"


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "fault", [KILL, errno.ENOSPC, errno.EACCES], ids=["killed", "disk-full", "no-permission"]
)
@pytest.mark.parametrize(
    "prepare", [to_apply, to_revert, to_capture, to_capture_anew, to_rebase, to_continue]
)
def test_a_fault_at_any_write_leaves_all_or_nothing(
    make_project, tmp_path, prepare, fault, record_property
):
    project = make_project(name="place/tensorflow")
    project.commit({NOTES: numbered(9)})
    arguments = prepare(project)
    place = project.at(tmp_path / "place")  # it has the tree and the sets
    saved = shutil.copytree(place.root, tmp_path / "saved")

    def observe():
        return {"status": project.run("status", "--json").json, "files": place.snapshot()}

    before = observe()
    run(project, arguments)
    after = observe()
    assert before != after

    settled = after
    for nth in itertools.count(1):
        if settled != before:
            shutil.rmtree(place.root)
            shutil.copytree(saved, place.root)
        status = run_with_fault(project, arguments, nth=nth, fault=fault)
        if status == NOT_REACHED:
            break
        if fault == KILL:
            assert status == KILLED
        else:
            assert status in (0, 1, 3)

        # The next command settles what was left, and says truly how.
        was_torn = place.snapshot() not in (before["files"], after["files"])
        message = project.run("status").err
        settled = observe()
        assert settled in (before, after), nth
        if status not in (3, KILLED):
            assert settled == after
        if was_torn:
            assert "interrupted command" in message
        if "completed" in message:
            assert settled == after
        if "undid" in message:
            assert settled == before
    record_property("fault points", nth - 1)
    assert nth > 8


def test_a_journal_that_came_with_the_tree_has_no_say_outside_it(project, tmp_path):
    writer = Writer()
    changes = writer.dump_changes([Change("planted", File(b"x"), None)])
    elsewhere = [{"root": str(tmp_path), "changes": changes}]
    body = {"changes": [], "elsewhere": elsewhere, "folder_id": "another"}
    project.write(".tfpatch/journal.json", writer.finish(body, format_number=1).decode())
    project.write(".tfpatch/state.json.new", "")
    project.run("status")
    assert not (tmp_path / "planted").exists()


def test_undoing_leaves_a_file_that_was_edited_since(project):
    writer = Writer()
    added = [Change(path, None, File(b"ours")) for path in ("edited", "written")]
    body = {"changes": writer.dump_changes(added), "elsewhere": [], "folder_id": ""}
    project.write(".git/tfpatch/journal.json", writer.finish(body, format_number=1).decode())
    project.write(".git/tfpatch/state.json.new", "")
    project.write("written", "ours")
    project.write("edited", "the user's")
    assert "but not in edited, edited since" in project.run("status").err
    assert project.git("status", "--short") == "?? edited\n"


def test_a_dead_process_holds_no_lock(project):
    code = "import os, sys, pathlib; from tfpatch.effects.checkout import access\n"
    code += "with access.opened(pathlib.Path(sys.argv[1]), print): os._exit(9)"
    assert subprocess.run([sys.executable, "-c", code, project.root]).returncode == KILLED
    assert project.run("status").err == ""


def test_a_file_edited_after_planning_is_not_overwritten(project):
    folder = project.write_set("s", add_dep("//tensorflow/core:lib"), {"a.txt": "a"})
    chosen = [library.load(folder)]
    with access.opened(project.root, print) as checkout:
        change = transition.to_apply(checkout, chosen, project.root, note=print)
        project.append(KERNELS_BUILD, "# just now\n")
        before = project.snapshot()
        with pytest.raises(Refused, match="edited while tfpatch ran"):
            transition.carry_out(checkout, change)
    assert project.snapshot() == before


def test_a_second_command_waits_and_then_refuses(project):
    messages = []
    with (
        access.opened(project.root, print),
        pytest.raises(EnvironmentFault, match="another tfpatch"),
    ):
        locked(project.root, messages.append, patience=0).__enter__()
    assert "waiting" in messages[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:100], "is damaged"),
        (lambda text: text.replace("XZeroOutOp", "Other"), "does not match its hash"),
        (lambda text: text.replace('"mode": 33188', '"mode": {}'), "is damaged"),
        (lambda text: text.replace('"version": "1.0.0"', '"version": []'), "is damaged"),
        (lambda text: text.replace('"path": "', '"path": "../'), "is not in the tree"),
        (lambda text: text.replace('"commit": "', '"commit": "-'), "is not the id of a commit"),
        (lambda text: json.dumps({**json.loads(text), "format": 99}), "has format 99"),
    ],
)
def test_unreadable_state_is_named(project, spoil, message):
    project.run("apply", "user_ops")
    project.write(".git/tfpatch/state.json", spoil(project.read(".git/tfpatch/state.json")))
    assert message in project.run("revert", status=2).err
