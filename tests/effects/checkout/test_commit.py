"""`apply --commit` makes one commit for each set, with nothing of the user's in it."""

import shutil

import pytest

from scenario import CORE_BUILD, KERNELS_BUILD, NOTES, add_dep, git, numbered


def subjects(project):
    """Return the subjects of the commits that follow the sample's own, oldest first."""
    return project.git("log", "--reverse", "--format=%s").splitlines()[1:]


def test_one_commit_for_each_set_and_revert_leaves_history(project):
    project.run("apply", "--mode", "all", "--commit")
    wanted = ["Apply user_ops 1.0.0", "Apply standard_ops 1.0.0", "Apply xla 1.0.0"]
    assert subjects(project) == wanted
    assert project.git("status", "--short") == ""
    project.run("apply", "--mode", "all", "--commit")
    project.run("revert")
    assert subjects(project) == wanted
    assert project.git("diff", "HEAD~3") == ""


def test_the_users_changes_stay_out_of_the_commit(project):
    project.append(CORE_BUILD, "# unstaged\n")
    project.write("staged.txt", "x")
    project.git("add", "staged.txt")
    project.run("apply", "standard_ops", "--commit")
    assert project.git("status", "--short") == f"A  staged.txt\n M {CORE_BUILD}\n"
    assert "unstaged" not in project.git("show")


def test_staged_changes_to_the_same_file_are_refused(project):
    project.append(CORE_BUILD, "# staged\n")
    project.git("add", "-A")
    before = project.snapshot()
    assert CORE_BUILD in project.run("apply", "standard_ops", "--commit", status=1).err
    assert project.snapshot() == before


def test_a_set_applied_earlier_can_be_committed_alone(project):
    project.run("apply", "user_ops", "standard_ops")
    project.run("apply", "standard_ops", "--commit")
    assert "XZeroOut" not in project.git("show")
    assert "XDoNothing" not in project.git("diff", "--unified=0")


def test_a_new_version_commits_only_its_difference(project):
    project.run("apply", "--no-check", project.write_set("s", add_dep(":a")), "--commit")
    second_version = project.write_set("s", add_dep(":b"), version="2")
    project.run("apply", "--no-check", second_version, "--commit")
    assert project.git("show", "--numstat", "--format=") == f"1\t1\t{KERNELS_BUILD}\n"
    assert project.git("status", "--short") == ""


@pytest.mark.parametrize("between", [["apply", "--no-check"], ["revert"]], ids=["apply", "revert"])
def test_a_commit_follows_head_whatever_was_applied_since(project, between):
    folder = project.write_set("s", add_dep(":a"), {"f": "1"})
    project.run("apply", "--no-check", folder, "--commit")
    project.write_set("s", add_dep(":b"), {"f": "2"})
    project.run(*between, folder)
    project.run("apply", "--no-check", folder, "--commit")
    assert len(subjects(project)) == 2
    assert project.git("status", "--short") == ""


def test_a_shallow_clone_may_start_at_the_sets_own_commit(project, tmp_path):
    folder = project.write_set("s", add_dep(":a"))
    project.run("apply", "--no-check", folder, "--commit")
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{project.root}", "clone")
    clone = project.at(tmp_path / "clone")
    project.write_set("s", add_dep(":a") + add_dep(":b"))
    clone.run("apply", "--no-check", folder, "--commit")
    assert clone.git("show", "--numstat", "--format=") == f"1\t0\t{KERNELS_BUILD}\n"
    assert clone.git("status", "--short") == ""


def test_a_commit_in_a_vendored_tree_with_crlf_holds_only_the_sets_lines(project, tmp_path):
    outer = tmp_path / "outer"
    shutil.copytree(project.root, outer / "tf", ignore=shutil.ignore_patterns(".git"))
    git(outer, "init", "-q")
    git(outer, "add", "-A")
    git(outer, "commit", "-qm", "vendor")
    # Checking the files out again gives them CRLF.
    git(outer, "config", "core.autocrlf", "true")
    shutil.rmtree(outer / "tf")
    git(outer, "checkout", "-q", ".")
    project.at(outer / "tf").run("apply", "standard_ops", "--commit")
    assert f"1\t0\ttf/{CORE_BUILD}" in git(outer, "show", "--numstat")
    assert git(outer, "status", "--short") == ""


def test_without_git_nothing_is_written(project):
    shutil.rmtree(project.root / ".git")
    before = project.snapshot()
    assert "needs a git repository" in project.run("apply", "user_ops", "--commit", status=2).err
    assert project.snapshot() == before


@pytest.fixture
def mails(project, tmp_path):
    """A set of two mails by other people, and the branch `am` that `git am` makes of them."""
    project.commit({NOTES: numbered(9)})
    project.git("checkout", "-qb", "fork")
    messages = {
        "Zo\u00eb B <zoe@example.invalid>": "[tag] Caf\u00e9 "
        + "long " * 20
        + "\n\nWhy.\n\n# Kept",
        "A N Other <other@example.invalid>": "Add a file",
    }
    for number, (author, message) in enumerate(messages.items(), start=2):
        project.replace(NOTES, str(number), "changed")
        project.write(f"tensorflow/{number}.txt", "new\n")
        project.git("add", "-A")
        date = f"--date=2020-01-0{number}T10:00:00+0530"
        project.git("commit", "-q", f"--author={author}", date, "-m", message)
    project.run("import", "main..fork", "--out", tmp_path / "fork")
    project.git("checkout", "-qb", "am", "main")
    project.git("am", "-q", *sorted((tmp_path / "fork").glob("*.patch")))
    project.git("checkout", "-q", "main")
    return tmp_path / "fork"


def log(project, branch):
    return project.git("log", "--format=%T %an %ae %ai%n%B", branch)


@pytest.mark.parametrize("is_applied", [False, True])
def test_a_commit_for_each_patch_gives_the_log_of_git_am(project, mails, is_applied):
    before = project.snapshot()
    if is_applied:
        project.run("apply", mails)
    for _ in range(2):
        project.run("apply", mails, "--commit-each")
        assert log(project, "main") == log(project, "am")
    assert project.git("status", "--short") == ""
    # They have no trailer, and are still known not to be upstream's.
    project.run("revert")
    assert project.snapshot() == before


def test_a_new_version_is_not_committed_patch_by_patch_over_the_old(project, mails):
    project.run("apply", mails, "--commit-each")
    project.replace(NOTES, "1\nchanged\nchanged", "1\nchanged\n3")
    project.run("capture", "--into", "fork:0002-Add-a-file")
    assert "another version" in project.run("apply", mails, "--commit-each", status=1).err
    assert log(project, "main") == log(project, "am")
    project.run("apply", mails, "--commit")
    assert project.git("status", "--short") == ""


def test_one_commit_after_a_commit_for_each_patch_holds_the_whole_difference(project, mails):
    project.run("apply", mails, "--commit-each")
    manifest = mails / "patchset.toml"
    manifest.write_text(manifest.read_text().rpartition("[[patch]]")[0])
    project.run("apply", mails, "--commit")
    assert project.git("status", "--short") == ""
    assert project.git("diff", "am~") == ""


def test_plain_patches_and_other_entries_get_commits_of_their_own(project):
    project.commit({NOTES: numbered(9)})
    patch = "Count to ten.\n\n" + project.diff_for({NOTES: numbered(10)})
    body = '[[patch]]\nsource = "ten.patch"\n' + add_dep(":a")
    folder = project.write_set("s", body, extra={"ten.patch": patch})
    project.run("apply", "--no-check", folder, "--commit-each")
    assert project.git("log", "-2", "--format=%B") == "Apply s 1.0.0\n\nten\n\nCount to ten.\n\n"
