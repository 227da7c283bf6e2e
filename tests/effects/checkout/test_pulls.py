"""What upstream brings is neither the user's edit nor a set's."""

import pytest
from git_moves import (
    OTHER,
    add_numbered_files,
    assert_reverts_to_head,
    changed_lines,
    edit_lines,
    make_release,
    pull,
    set_status,
    write_fix,
)

from scenario import CORE_BUILD, NOTES, add_dep, numbered


@pytest.fixture
def project(project):
    return add_numbered_files(project)


def test_what_a_pull_brings_is_not_the_users_edit(project):
    folder = write_fix(project, n5="five")
    project.run("apply", folder)
    pull(project, lambda upstream: edit_lines(upstream, n30="30\nupstream"))
    assert set_status(project)["state"] == "applied"
    assert "no edits" in project.run("capture").out
    edit_lines(project, n15="fifteen")
    project.run("capture")
    assert changed_lines((folder / "fix.patch").read_text()) == ["-5", "+five", "-15", "+fifteen"]
    assert_reverts_to_head(project)


def test_diff_and_export_are_made_on_the_new_head(project):
    project.run("apply", write_fix(project, n5="five"))
    pull(project, lambda upstream: edit_lines(upstream, n3="three"))
    applied = project.read(NOTES)
    mail = project.run("export", "--format", "mail").raw
    hunks = project.run("diff").out.split("@@")[1:]
    assert hunks == project.git("diff").split("@@")[1:]
    project.run("revert")
    project.git("am", "-q", stdin=mail)
    assert project.read(NOTES) == applied


@pytest.mark.parametrize("path", [NOTES, OTHER])
def test_earlier_edits_stay_the_users_through_a_pull(project, path):
    folder = write_fix(project, n5="five")
    edit_lines(project, path, n20="earlier")
    project.run("apply", folder)
    pull(project, lambda upstream: edit_lines(upstream, path, n30="upstream"))
    edit_lines(project, path, n12="later")
    project.run("capture")
    assert "no edits" in project.run("capture").out
    diff = project.run("diff", folder, "--rev", "HEAD").out
    assert changed_lines(diff) == ["-5", "+five", "-12", "+later"]
    assert_reverts_to_head(project, "-20", "+earlier")


def test_revert_leaves_what_upstream_has_taken(project):
    project.run("apply", write_fix(project, n5="five", n25="XXV"))
    pull(project, lambda upstream: edit_lines(upstream, n5="five"))
    status = set_status(project)
    assert status["state"] == "applied"
    assert status["upstream_files"] == [NOTES]
    assert "stay" in project.run("revert").err
    assert project.git("status", "--short") == ""


def test_revert_leaves_a_new_file_that_upstream_has_taken(project):
    project.run("apply", project.write_set("s", files={"new.txt": "x\n"}))
    (project.root / "tensorflow/new.txt").unlink()
    pull(project, lambda upstream: upstream.write("tensorflow/new.txt", "x\n"))
    assert_reverts_to_head(project)


@pytest.mark.parametrize("has_been_saved", [False, True])
def test_a_set_that_was_upstream_is_gone_where_upstream_lacks_it(project, has_been_saved):
    folder = write_fix(project, n5="five")
    if has_been_saved:
        project.run("apply", folder)
    pull(project, lambda upstream: edit_lines(upstream, n5="five"))
    if has_been_saved:
        project.run("apply", project.write_set("other"))  # saves the edit as upstream's
    else:
        project.run("apply", folder)  # finds the edit upstream from the start
    project.git("checkout", "-q", "v2.16.1")
    assert project.states()["fix"] == "gone"
    assert "unchanged" not in project.run("apply", folder).out
    assert "five" in project.read(NOTES)


def test_a_set_is_followed_into_a_renamed_file(project):
    project.write(NOTES, numbered(140, 101))
    project.commit({})
    project.run("apply", write_fix(project, n105="mine"))
    pull(project, lambda upstream: upstream.git("mv", NOTES, "tensorflow/core/notes.txt"))
    status = set_status(project)
    assert status["state"] == "applied"
    assert status["files"] == ["tensorflow/core/notes.txt"]
    assert_reverts_to_head(project)


def test_a_new_release_under_untouched_files_is_noticed(project):
    entry = '[[file]]\nsource = "{}"\nfile = "v.txt"\ntensorflow = "{}"\n'
    body = entry.format("old", "<2.17") + entry.format("new", ">=2.17")
    folder = project.write_set("s", body, extra={"old": "old", "new": "new"})
    project.run("apply", folder)
    assert set_status(project)["made_on"] == {
        "commit": project.git("rev-parse", "HEAD").strip(),
        "release": "2.16.1",
    }
    pull(project, lambda upstream: make_release(upstream, 17))
    status = set_status(project)
    assert status["state"] == "out-of-date"
    assert status["stale_files"] == ["v.txt"]
    assert "it would now edit v.txt otherwise" in project.run("bazel-test", status=1).err
    project.run("apply", folder)
    assert project.read("v.txt") == "new"
    assert set_status(project)["state"] == "applied"


def test_a_set_that_no_longer_fits_is_said_so_and_blocks_no_other(project):
    body = 'tensorflow = "<2.17"\n' + add_dep("//a:b", rule="all_kernels", file=CORE_BUILD)
    folder = project.write_set("s", body)
    project.run("apply", "--no-check", folder)
    pull(project, lambda upstream: make_release(upstream, 17))
    assert "no longer fits" in project.run("status").out
    project.run("apply", "--no-check", folder, status=1)
    project.run("apply", "--no-check", project.write_set("other", files={"new.txt": "x"}))
    assert_reverts_to_head(project)


def test_a_set_that_is_aside_does_not_claim_what_upstream_has_taken(project):
    project.run("apply", write_fix(project, n5="five", n25="XXV"))
    project.git("stash", "-q")
    pull(project, lambda upstream: edit_lines(upstream, n5="five"))
    project.run("apply", project.write_set("other", files={"new.txt": "x"}))
    assert project.states()["fix"] == "gone"
    assert_reverts_to_head(project)
