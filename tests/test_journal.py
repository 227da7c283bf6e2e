"""Faults are made real through an audit hook in a child, which dies or fails at the nth write."""

import errno
import itertools
import json
import os
import sys

import pytest

from scenario import KERNELS_BUILD, add_dep
from tfpatch.checkout import access, transition
from tfpatch.cli import main
from tfpatch.errors import EnvironmentFault, Refused
from tfpatch.sets import library

NOT_REACHED = 99


def run_with_fault(project, arguments, nth, dies):
    """Returns whether the command got as far as that write."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != NOT_REACHED
    writes = itertools.count(1)

    def hook(event, args):
        is_write = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir") or (
            event == "open" and args[2] & os.O_WRONLY
        )
        if is_write and str(args[0]).startswith(str(project.root)) and next(writes) == nth:
            if dies:
                os._exit(9)
            raise OSError(errno.ENOSPC, "No space left on device", str(args[0]))

    try:
        sys.addaudithook(hook)
        main.run([*map(str, arguments), "--tree", str(project.root)])
    finally:
        os._exit(NOT_REACHED if next(writes) <= nth else 0)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("dies", [True, False], ids=["killed", "disk-full"])
@pytest.mark.parametrize("verb", ["apply", "revert"])
def test_a_fault_at_any_write_leaves_all_or_nothing(project, verb, dies):
    folder = project.write_set("s", add_dep("//tensorflow/core:lib"), {"new/deep/a.txt": "a", "b.txt": "b"})
    clean = project.snapshot()
    project.run("apply", folder)
    applied = project.snapshot()
    for nth in itertools.count(1):
        project.run("revert") if verb == "apply" else project.run("apply", folder)
        if not run_with_fault(project, [verb, folder], nth, dies):
            break
        states = project.states()
        assert (project.snapshot(), states) in [(clean, {}), (applied, {"s": "applied"})], nth
    assert nth > 8


def test_a_file_edited_after_planning_is_not_overwritten(project):
    chosen = [library.load(project.write_set("s", add_dep("//tensorflow/core:lib"), {"a.txt": "a"}))]
    with access.opened(project.root, print) as checkout:
        change = transition.to_apply(checkout, chosen, project.root)
        project.append(KERNELS_BUILD, "# just now\n")
        before = project.snapshot()
        with pytest.raises(Refused, match="edited while tfpatch ran"):
            transition.carry_out(checkout, change)
    assert project.snapshot() == before


def test_a_second_command_waits_and_then_refuses(project):
    said = []
    with access.opened(project.root, print), pytest.raises(EnvironmentFault, match="another tfpatch"):
        access.locked(project.root, said.append, patience=0).__enter__()
    assert "waiting" in said[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:100], "is damaged"),
        (lambda text: text.replace("XZeroOutOp", "Other"), "does not match its hash"),
        (lambda text: json.dumps({**json.loads(text), "format": 2}), "has format 2"),
    ],
)
def test_unreadable_state_is_named(project, spoil, message):
    project.run("apply", "user_ops")
    project.write(".git/tfpatch/state.json", spoil(project.read(".git/tfpatch/state.json")))
    assert message in project.run("revert", status=2).err
