"""Faults are made real through an audit hook in a child, which dies or fails at the nth write."""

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
from tfpatch.effects.checkout.stored_json import Blobs, encode
from tfpatch.ground.system.errors import EnvironmentFault, Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.system.locks import locked
from tfpatch.model.sets import library

KILLED, TRACEBACK, NOT_REACHED = 9, 98, 99
VERSION = "tensorflow/core/public/version.h"


def run_with_fault(project, arguments, nth, fault):
    """The exit status, which is NOT_REACHED if the command made fewer writes."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    writes = itertools.count(1)

    def hook(event, args):
        is_write = event in (
            "os.rename",
            "os.remove",
            "os.mkdir",
            "os.rmdir",
            "os.chmod",
            "os.symlink",
        ) or (event == "open" and args[2] & os.O_WRONLY)
        # chmod on a descriptor comes between writing a staged file and renaming it.
        is_ours = (
            str(args[0]).startswith(str(project.root.parent)) or event == "os.chmod"
            if is_write
            else False
        )
        if is_ours and next(writes) == nth:
            if not fault:
                os._exit(KILLED)
            raise OSError(fault, os.strerror(fault), str(args[0]))

    status = TRACEBACK
    try:
        sys.addaudithook(hook)
        status = main.run([*map(str, arguments), "--tree", str(project.root)])
    finally:
        os._exit(NOT_REACHED if next(writes) <= nth else status)


def to_apply(project):
    return "apply", project.write_set(
        "s", add_dep("//tensorflow/core:lib"), {"new/deep/a.txt": "a", "b.txt": "b"}
    )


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
    project.commit(
        {
            VERSION: project.read(VERSION).replace("16", "17"),
            NOTES: numbered(9).replace("4", "theirs"),
        }
    )
    return "rebase", folder, "--onto", "HEAD", "--from", "HEAD~"


def to_continue(project):
    project.run(*to_rebase(project), status=1)
    project.write(NOTES, numbered(9).replace("4", "both"))
    return "rebase", "--continue"


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "fault", [0, errno.ENOSPC, errno.EACCES], ids=["killed", "disk-full", "no-permission"]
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
    place, saved = (
        project.at(tmp_path / "place"),
        shutil.copytree(tmp_path / "place", tmp_path / "saved"),
    )

    def everything():
        return project.run("status", "--json").json, place.snapshot()

    before = everything()
    main.run([*map(str, arguments), "--tree", str(project.root)])
    after = everything()
    assert before != after
    found = after
    for nth in itertools.count(1):
        if found != before:
            shutil.rmtree(place.root)
            shutil.copytree(saved, place.root)
        status = run_with_fault(project, arguments, nth, fault)
        if status == NOT_REACHED:
            break
        is_torn = place.snapshot() not in (before[1], after[1])
        said = project.run("status").err
        found = everything()
        assert found in (before, after), nth
        assert status in ((0, 1, 3) if fault else (KILLED,))
        assert found == after or status in (3, KILLED)
        assert "interrupted command" in said or not is_torn
        assert ("completed" not in said or found == after) and (
            "undid" not in said or found == before
        )
    record_property("fault points", nth - 1)
    assert nth > 8


def test_a_journal_that_came_with_the_tree_has_no_say_outside_it(project, tmp_path):
    blobs = Blobs({})
    changes = blobs.dump_changes([Change("planted", File(b"x"), None)])
    elsewhere = [{"root": str(tmp_path), "changes": changes}]
    body = {"changes": [], "elsewhere": elsewhere, "folder_id": "another"}
    project.write(".tfpatch/journal.json", encode(body, blobs, format_number=1).decode())
    project.write(".tfpatch/state.json.new", "")
    project.run("status")
    assert not (tmp_path / "planted").exists()


def test_a_dead_process_holds_no_lock(project):
    code = "import os, sys, pathlib; from tfpatch.effects.checkout import access\n"
    code += "with access.opened(pathlib.Path(sys.argv[1]), print): os._exit(9)"
    assert subprocess.run([sys.executable, "-c", code, project.root]).returncode == KILLED
    assert project.run("status").err == ""


def test_a_file_edited_after_planning_is_not_overwritten(project):
    chosen = [
        library.load(project.write_set("s", add_dep("//tensorflow/core:lib"), {"a.txt": "a"}))
    ]
    with access.opened(project.root, print) as checkout:
        change = transition.to_apply(checkout, chosen, project.root)
        project.append(KERNELS_BUILD, "# just now\n")
        before = project.snapshot()
        with pytest.raises(Refused, match="edited while tfpatch ran"):
            transition.carry_out(checkout, change)
    assert project.snapshot() == before


def test_a_second_command_waits_and_then_refuses(project):
    said = []
    with (
        access.opened(project.root, print),
        pytest.raises(EnvironmentFault, match="another tfpatch"),
    ):
        locked(project.root, said.append, patience=0).__enter__()
    assert "waiting" in said[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:100], "is damaged"),
        (lambda text: text.replace("XZeroOutOp", "Other"), "does not match its hash"),
        (lambda text: text.replace('"mode": 33188', '"mode": {}'), "is damaged"),
        (lambda text: text.replace('"version": "1.0.0"', '"version": []'), "is damaged"),
        (lambda text: json.dumps({**json.loads(text), "format": 3}), "has format 3"),
    ],
)
def test_unreadable_state_is_named(project, spoil, message):
    project.run("apply", "user_ops")
    project.write(".git/tfpatch/state.json", spoil(project.read(".git/tfpatch/state.json")))
    assert message in project.run("revert", status=2).err
