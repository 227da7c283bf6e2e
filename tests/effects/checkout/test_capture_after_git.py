"""`capture` takes nothing that git did for an edit, and keeps a set fitting other releases."""

import shutil
import subprocess

import pytest
from git_moves import (
    NEW,
    OTHER,
    PATCH,
    add_numbered_files,
    apply_fix_with_new_file,
    changed_lines,
    edit_lines,
    make_release,
    with_lines,
    write_fix,
)

from scenario import NOTES, numbered


@pytest.fixture
def project(project):
    return add_numbered_files(project)


def test_capture_without_git_says_what_it_cannot_see(project):
    folder = write_fix(project, n5="five")
    shutil.rmtree(project.root / ".git")
    project.run("apply", folder)
    edit_lines(project, OTHER, n5="unseen")
    assert "without git" in project.run("capture").err


def test_capture_keeps_a_hunk_that_only_an_older_release_needs(project):
    folder = write_fix(project, n5="five", n25="XXV")
    edit_lines(project, n5="five")
    make_release(project, 17)
    project.run("apply", folder)
    edit_lines(project, n35="XXXV")
    assert project.run("capture", "--json").json["no_longer_served"] == []
    diff = project.run("diff", folder, "--rev", "v2.16.1").out
    assert changed_lines(diff) == ["-5", "+five", "-25", "+XXV", "-35", "+XXXV"]


def test_capture_keeps_an_edit_from_the_releases_that_it_would_break(project):
    folder = write_fix(project, n5="five")
    edit_lines(project, n25="upstream")
    make_release(project, 17)
    project.run("apply", folder)
    project.replace(NOTES, "upstream", "mine")
    assert project.run("capture", "--json").json["no_longer_served"] == []
    assert changed_lines(project.run("diff", folder, "--rev", "v2.16.1").out) == ["-5", "+five"]
    assert 'tensorflow = ">=2.17"' in (folder / "patchset.toml").read_text()


def test_capture_names_the_release_that_it_breaks(project):
    folder = write_fix(project, n5="five")
    edit_lines(project, n25="upstream")
    make_release(project, 17)
    project.run("apply", folder)
    project.replace(NOTES, "upstream", "mine")
    into = "--into", "fix:fix.patch"
    assert "fix would no longer serve v2.16.1" in project.run("capture", *into, "--dry-run").err
    (loss,) = project.run("capture", *into, "--json").json["no_longer_served"]
    assert (loss["set"], loss["revision"]) == ("fix", "v2.16.1")
    project.run("diff", folder, "--rev", "v2.16.1", status=1)


def test_capture_keeps_a_patch_fitting_where_there_is_no_history(project):
    folder = write_fix(project, n5="five")
    original = (folder / "fix.patch").read_text()
    edit_lines(project, n7="upstream")
    make_release(project, 17)
    project.run("apply", folder)
    edit_lines(project, n35="XXXV")
    assert project.run("capture", "--json").json["no_longer_served"] == []
    assert (folder / "fix.patch").read_text() == original


def test_capture_of_one_file_leaves_what_was_undone_in_another(project):
    text = with_lines(numbered(40), n5="five", n25="XXV")
    patch = project.diff_for({NOTES: text, OTHER: text})
    project.run("apply", project.write_set("fix", PATCH, extra={"fix.patch": patch}))
    project.replace(OTHER, "five", "5")
    edit_lines(project, n15="mine")
    project.run("capture", project.root / NOTES)
    assert "five" not in project.read(OTHER)


def test_capture_does_not_vouch_for_a_base_that_the_clone_lacks(project):
    folder = write_fix(project, n5="five")
    project.at(folder).append("patchset.toml", 'base = "v2.15.0"\n')
    project.run("apply", folder)
    edit_lines(project, n35="XXXV")
    dry_run = project.run("capture", "--into", "fix:fix.patch", "--dry-run")
    assert "may no longer serve v2.15.0" in dry_run.err
    assert "captured.patch" in project.run("capture").out


def test_capture_after_git_clean_keeps_the_sets_files(project):
    folder = apply_fix_with_new_file(project)
    project.git("clean", "-fdq")
    edit_lines(project, n15="fifteen")
    assert NEW in project.run("capture").err
    assert (folder / "files" / NEW).exists()
    assert "+fifteen" in (folder / "fix.patch").read_text()
    project.run("capture", project.root / NEW)
    assert not (folder / "files" / NEW).exists()


@pytest.mark.parametrize("command", ["merge", "cherry-pick", "rebase"])
def test_capture_waits_for_the_end_of_a_merge(project, command):
    project.git("switch", "-qc", "upstream")
    project.commit({OTHER: "theirs\n", "tensorflow/theirs.txt": "theirs\n"})
    project.git("switch", "-q", "main")
    folder = write_fix(project, n5="five")
    project.run("apply", "--commit", folder)
    project.commit({OTHER: "ours\n"})
    with pytest.raises(subprocess.CalledProcessError):
        project.git(command, "upstream")
    project.write(OTHER, "both\n")
    project.git("add", "-A")
    assert f"`git {command}` is not finished" in project.run("capture", status=1).err


def test_a_set_that_is_kept_in_the_tree_is_not_captured_into_itself(project):
    folder = shutil.move(write_fix(project, n5="five"), project.root / "fork")
    project.commit({})
    project.run("apply", folder)
    for line in ("n15", "n25"):
        edit_lines(project, **{line: "mine"})
        captured = project.run("capture", "--json").json["files"]
        assert [file["path"] for file in captured] == [NOTES]
    assert project.read("fork/fix.patch").count("+mine") == 2


def test_a_copy_of_a_checkout_captures_into_its_own_copy_of_a_set(project, tmp_path):
    project.run("apply", shutil.move(write_fix(project, n5="five"), project.root / "fork"))
    copy = project.at(shutil.copytree(project.root, tmp_path / "copy", symlinks=True))
    edit_lines(copy, n15="fifteen")
    copy.run("capture")
    assert "fifteen" in copy.read("fork/fix.patch")
    assert "fifteen" not in project.read("fork/fix.patch")
