"""What tfpatch says and does stays true when the user resets, copies or edits the tree."""

import shutil

import pytest
from git_moves import (
    NEW,
    add_numbered_files,
    apply_fix_with_new_file,
    assert_reverts_to_head,
    edit_lines,
    set_status,
    with_lines,
    write_fix,
)

from scenario import KERNEL, NOTES, numbered


@pytest.fixture
def project(project):
    return add_numbered_files(project)


def test_an_earlier_edit_that_was_undone_is_no_edit(project):
    folder = write_fix(project, n5="five")
    edit_lines(project, n20="earlier")
    project.run("apply", folder)
    project.replace(NOTES, "earlier", "20")
    assert set_status(project)["state"] == "applied"
    assert_reverts_to_head(project)


def test_an_edit_can_be_captured_after_another_set_is_applied(project):
    folder = write_fix(project, n5="five")
    project.run("apply", folder)
    edit_lines(project, n20="mine")
    project.run("apply", project.write_set("other", files={"new.txt": "x"}))
    project.run("capture")
    assert "+mine" in (folder / "fix.patch").read_text()
    assert_reverts_to_head(project)


def test_each_missing_edit_is_seen_and_restored(project):
    folder = write_fix(project, n5="five", n15="XV", n25="XXV", n35="XXXV")
    project.run("apply", folder)
    applied = project.read(NOTES)
    project.replace(NOTES, "five", "5")
    assert "restored" in project.run("apply", folder).out
    assert project.read(NOTES) == applied
    project.write(NOTES, with_lines(numbered(40), n5="five"))
    assert set_status(project)["state"] == "modified"
    assert_reverts_to_head(project)


def test_a_wiped_set_does_not_come_back_with_one_like_it(project):
    for op in ("First", "Second"):
        project.run("new", op, "--input", "lambd: float", "--out", op)
    project.run("apply", "./First")
    project.git("reset", "-q", "--hard")
    project.git("clean", "-qfd")
    project.run("apply", "./Second")
    assert project.states() == {"Second": "applied", "First": "gone"}
    assert_reverts_to_head(project)


def test_a_copy_of_a_checkout_is_judged_by_its_own_files(project, tmp_path):
    project.run("apply", "standard_ops")
    copy = project.at(shutil.copytree(project.root, tmp_path / "copy"))
    (copy.root / KERNEL).unlink()
    assert "check" in copy.run("bazel-build", "--bazel", "no-such-bazel", status=1).err
    assert "restored" in copy.run("apply", "standard_ops").out
    assert copy.read(KERNEL) == project.read(KERNEL)


def test_apply_says_where_the_user_has_overruled_it(project):
    folder = write_fix(project, n5="five")
    project.run("apply", folder)
    project.replace(NOTES, "five", "mine")
    assert f"you have changed its lines in {NOTES}" in project.run("apply", folder).err


def test_apply_and_status_say_what_a_range_leaves_out(project):
    body = '[[file]]\nsource = "old"\nfile = "old.txt"\ntensorflow = "<2"\n'
    folder = project.write_set("s", body, extra={"old": "x"})
    for command in (["apply", folder], ["apply", folder], ["status"]):
        assert "old.txt: left out" in project.run(*command).err


def test_a_set_takes_over_an_edit_that_went_with_the_set_under_it(project):
    project.run("apply", write_fix(project, "lower", n5="five"))
    project.git("checkout", "-q", ".")
    upper = write_fix(project, "upper", n5="five")
    edit_lines(project, n5="five")
    assert "already upstream" in project.run("apply", upper).err
    project.git("checkout", "-q", ".")
    project.run("revert", "lower")
    assert set_status(project)["state"] == "gone"
    project.run("apply", upper)
    assert "five" in project.read(NOTES)


def test_revert_does_not_leave_its_edits_in_a_renamed_file(project):
    project.run("apply", write_fix(project, n5="five"))
    project.git("mv", NOTES, NEW)
    assert f"{NOTES} is now {NEW}" in project.run("revert", status=1).err
    project.git("mv", NEW, NOTES)
    assert_reverts_to_head(project)


def test_revert_says_what_the_index_still_has(project):
    folder = apply_fix_with_new_file(project)
    assert "index" not in project.run("revert").err
    project.run("apply", folder)
    project.git("add", "-A")
    assert f"index still has its edits to {NEW}, {NOTES};" in project.run("revert").err


def test_revert_says_that_a_set_had_changed_nothing(project):
    folder = write_fix(project, n5="five")
    project.commit({NOTES: with_lines(numbered(40), n5="five")})
    project.run("apply", folder)
    assert "nothing to undo" in project.run("revert").err
