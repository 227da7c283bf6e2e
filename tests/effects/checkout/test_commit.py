import shutil

import pytest

from scenario import CORE_BUILD, KERNELS_BUILD, add_dep, git


def subjects(project):
    return project.git("log", "--reverse", "--format=%s").splitlines()[1:]


def test_one_commit_for_each_set_and_revert_leaves_history(project):
    project.run("apply", "--mode", "all", "--commit")
    wanted = ["Apply user_ops 1.0.0", "Apply standard_ops 1.0.0", "Apply xla 1.0.0"]
    assert (subjects(project), project.git("status", "--short")) == (wanted, "")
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
    project.run(
        "apply", "--no-check", project.write_set("s", add_dep(":b"), version="2"), "--commit"
    )
    assert project.git("show", "--numstat", "--format=") == f"1\t1\t{KERNELS_BUILD}\n"
    assert project.git("status", "--short") == ""


@pytest.mark.parametrize("between", ["apply", "revert"])
def test_a_commit_follows_head_whatever_was_applied_since(project, between):
    project.run(
        "apply", "--no-check", project.write_set("s", add_dep(":a"), {"f": "1"}), "--commit"
    )
    folder = project.write_set("s", add_dep(":b"), {"f": "2"})
    project.run(between, folder, *["--no-check"] * (between == "apply"))
    project.run("apply", "--no-check", folder, "--commit")
    assert (len(subjects(project)), project.git("status", "--short")) == (2, "")


def test_in_a_vendored_tree_with_converted_line_ends(project, tmp_path):
    outer = tmp_path / "outer"
    shutil.copytree(project.root, outer / "tf", ignore=shutil.ignore_patterns(".git"))
    for command in (
        ["init", "-q"],
        ["add", "-A"],
        ["commit", "-qm", "vendor"],
        ["config", "core.autocrlf", "true"],
    ):
        git(outer, *command)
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
