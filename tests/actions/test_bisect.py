"""Finding the commit that broke a set."""

import pytest

from scenario import KERNELS_BUILD, add_dep


@pytest.fixture
def patch_set(project):
    """A set that edits the rule roll_op."""
    return project.write_set("s", add_dep("//tensorflow/core:lib"))


def commit_the_break(project):
    """Rename the rule that the set edits, and return that commit."""
    project.replace(KERNELS_BUILD, 'name = "roll_op"', 'name = "rolled"')
    project.commit({})
    return project.git("rev-parse", "HEAD").strip()


def test_bisect_finds_the_commit_inside_a_merge(project, patch_set):
    # As in TensorFlow, the release is on a branch of its own.
    project.git("checkout", "-qb", "release")
    project.commit({"release": "1"})

    project.git("checkout", "-qb", "side", "main")
    project.commit({"side": "1"})
    culprit = commit_the_break(project)
    project.commit({"side": "2"})

    project.git("checkout", "-q", "main")
    for number in range(9):
        project.commit({"main": str(number)})
        if number == 5:
            project.git("merge", "-q", "--no-edit", "side")

    answer = project.run("bisect", patch_set, "--good", "release", "--bad", "main", "--json").json
    assert answer["commit"] == culprit
    assert "no rule named 'roll_op'" in answer["cause"]

    before_the_merge = ("--good", "release", "--bad", "main~5")
    assert "pass on main~5" in project.run("bisect", patch_set, *before_the_merge, status=1).err


def test_a_good_revision_that_fails_is_refused(project, patch_set):
    commit_the_break(project)
    project.commit({"later": "1"})
    result = project.run("bisect", patch_set, "--good", "HEAD~", "--bad", "HEAD", status=1)
    assert "fail on HEAD~ too" in result.err


def test_no_commit_is_blamed_where_only_the_good_branch_has_what_the_set_needs(project, patch_set):
    commit_the_break(project)
    project.git("checkout", "-qb", "release")
    project.git("revert", "--no-edit", "HEAD")
    project.git("checkout", "-q", "main")
    project.commit({"later": "1"})

    result = project.run("bisect", patch_set, "--good", "release", "--bad", "main", status=1)
    assert "what they need came after it" in result.err
