"""A check through the Python API passes only for what it has examined."""

import pytest

import tfpatch
from scenario import KERNELS_BUILD, add_dep
from tfpatch import Verdict, Workspace


def test_checking_nothing_is_no_pass(project):
    assert Workspace.open(project.root).check().result is Verdict.NOT_RUN
    assert project.run("check", "--json").json["result"] == "passed"  # as it was released


def test_an_empty_list_of_ops_is_not_taken_for_the_default(project):
    with pytest.raises(tfpatch.BadInput, match="the list of ops is empty"):
        Workspace.open(project.root).check(ops=[])


def test_a_set_that_is_gone_or_has_changed_is_named(project):
    notes = []
    workspace = Workspace.open(project.root, on_note=notes.append)
    workspace.apply(project.write_set("mine", add_dep("//tensorflow/core:lib")))
    assert workspace.check().files == (KERNELS_BUILD,)

    project.write_set("mine", add_dep(":nothing"))
    workspace.check()
    assert "mine has changed since it was applied" in notes[-1]

    project.git("reset", "-q", "--hard")
    assert not workspace.check()
    assert "mine is gone from the tree" in notes[-1]


def test_a_refusal_by_the_check_gives_the_place_of_each_error(project):
    with pytest.raises(tfpatch.Refused) as refusal:
        Workspace.open(project.root).apply(project.write_set("mine", add_dep(":nothing")))
    (problem,) = refusal.value.problems
    assert problem.path == KERNELS_BUILD
    assert str(problem).startswith(f"{KERNELS_BUILD}:{problem.line}: ")


def test_changes_that_git_cannot_list_are_not_passed_over(project):
    (project.root / ".git/index").write_text("damaged")
    assert ".git/index" in project.run("check", status=3).err

    # The sample's Roll has no kernel, which shows that a named op is still checked.
    result = project.run("check", "--op", "Roll", status=1)
    assert "[no-kernel]" in result.out
    assert "uncommitted changes were not checked" in result.err
