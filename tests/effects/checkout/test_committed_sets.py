"""A set that was committed in this checkout is still a set, whatever git does with the commit."""

import pytest
from git_moves import (
    OTHER,
    PATCH,
    add_numbered_files,
    assert_reverts_to_head,
    changed_lines,
    edit_lines,
    pull,
    set_status,
    with_lines,
    write_fix,
)

from scenario import NOTES, numbered


@pytest.fixture
def project(project):
    return add_numbered_files(project)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_set_that_was_committed_here_stays_a_set_through_a_pull(project, by_hand):
    project.git("clone", "-q", ".", project.root.with_name("upstream"))
    folder = write_fix(project, n5="five")
    if by_hand:
        project.run("apply", folder)
        project.commit({})
    else:
        project.run("apply", folder, "--commit")
    pull(project, lambda upstream: edit_lines(upstream, n30="upstream"))
    status = set_status(project)
    assert status["state"] == "applied"
    assert status["upstream_files"] == []
    assert_reverts_to_head(project, "-five", "+5")


def test_a_committed_edit_of_a_committed_set_can_be_captured(project):
    folder = project.write_set("s", files={"new.txt": "one\n"})
    project.run("apply", folder, "--commit")
    project.commit({"tensorflow/new.txt": "one\ntwo\n"})
    assert set_status(project)["state"] == "modified"
    project.run("capture")
    assert (folder / "files/tensorflow/new.txt").read_text() == "one\ntwo\n"


def test_the_second_committed_version_of_a_set_is_reverted(project):
    patches = {}
    for word in ("A", "B"):
        text = with_lines(numbered(40), n5=word, n20=f"20\n{word}")
        patches[word] = project.diff_for({NOTES: text})
    for word, patch in patches.items():
        folder = project.write_set("fix", PATCH, {"new.txt": word}, extra={"fix.patch": patch})
        project.run("apply", folder, "--commit")
    status = set_status(project)
    assert status["state"] == "applied"
    assert status["upstream_files"] == []
    project.run("revert")
    assert project.git("diff", "v2.16.1") == ""


def test_a_set_stays_a_set_when_its_commit_is_squashed(project):
    project.run("apply", write_fix(project, n5="five"))
    project.commit({})
    project.commit({OTHER: "mine\n"})
    project.git("reset", "-q", "--soft", "HEAD~2")
    project.git("commit", "-qm", "Both")
    assert changed_lines(project.run("diff").out) == ["-5", "+five"]
    assert_reverts_to_head(project, "-five", "+5")


def test_a_committed_set_is_followed_into_a_renamed_file(project):
    renamed = "tensorflow/core/notes.txt"
    project.commit({NOTES: numbered(140, 101)})
    pull(project, lambda upstream: None)
    project.run("apply", "--commit", write_fix(project, n105="mine"))
    pull(project, lambda upstream: upstream.git("mv", NOTES, renamed))
    status = set_status(project)
    assert status["state"] == "applied"
    assert status["files"] == [renamed]
    assert_reverts_to_head(project, "-mine", "+105")


def test_a_like_commit_after_a_stash_is_not_the_sets(project):
    project.run("apply", write_fix(project, n5="five"))
    project.git("stash", "-q")
    # The set is away, so the same edit in this commit is the user's own work.
    edit_lines(project, n5="five")
    project.commit({})
    assert set_status(project)["upstream_files"] == [NOTES]
    assert_reverts_to_head(project)


def test_a_commit_on_a_new_branch_is_the_sets(project):
    project.run("apply", write_fix(project, n5="five"))
    project.git("switch", "-qc", "work")
    project.commit({})
    assert_reverts_to_head(project, "-five", "+5")
