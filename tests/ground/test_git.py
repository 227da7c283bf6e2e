"""The interface to git, in each kind of repository and surroundings that users have."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import scenario
from tfpatch.ground.system import git, machine
from tfpatch.ground.system.errors import EnvironmentFault, lines_of
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree


def commit(root, message, path=None):
    if path:
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(f"{message}\n")
    scenario.git(root, "add", "-A")
    scenario.git(root, "commit", "-q", "--allow-empty", "-m", message)


def make_repository(root, object_format="sha1"):
    """Commit "first", tagged, then "empty"; and merge "on a branch", which leaves from "first"."""
    root.mkdir()
    scenario.git(root, "init", "-q", f"--object-format={object_format}")
    commit(root, "first", "sub/a.txt")
    scenario.git(root, "tag", "-a", "-m", "annotated", "v1.0.0")
    scenario.git(root, "tag", "v1")
    scenario.git(root, "checkout", "-qb", "branch")
    commit(root, "on a branch\n\nwith a body", "b.txt")
    scenario.git(root, "checkout", "-q", "main")
    commit(root, "empty")
    scenario.git(root, "merge", "-q", "-m", "merge", "branch")
    return root


@pytest.fixture
def root(tmp_path):
    return make_repository(tmp_path / "repository")


@pytest.fixture(params=["sha256", "split index", "bare", "redirected"])
def odd_repository(request, tmp_path, monkeypatch):
    object_format = "sha256" if request.param == "sha256" else "sha1"
    root = make_repository(tmp_path / "a $HOME é", object_format)
    if request.param == "split index":
        scenario.git(root, "update-index", "--index-version", "4", "--split-index")
    elif request.param == "bare":
        scenario.git(tmp_path, "clone", "-q", "--bare", root, "bare.git")
        root = tmp_path / "bare.git"
        config = tmp_path / "gitconfig"
        config.write_text("[safe]\nbareRepository = explicit\n")
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    elif request.param == "redirected":
        for name in machine.GIT_REDIRECTIONS:
            monkeypatch.setenv(name, str(tmp_path / "nowhere"))
    return root


def subjects(commits):
    return [commit.subject for commit in commits]


def children():
    """Return the ids of this process's children, with those that have ended unawaited."""
    tasks = Path("/proc/self/task").glob("*/children")
    return {child for task in tasks for child in task.read_text().split()}


def test_commits_ranges_and_tags(odd_repository):
    root = odd_repository
    environment = dict(os.environ)
    first = git.resolve_commit(root, "v1.0.0")

    main_line = git.commits(root, "main", after="v1", first_parent=True)
    assert subjects(main_line) == ["empty", "merge"]
    assert [commit.is_merge for commit in main_line] == [False, True]
    assert main_line[0].parents == (first,)
    assert subjects(git.commits(root, "main", first_parent=True, limit=2)) == ["empty", "merge"]
    assert subjects(git.commits(root, "main~", touching=["."])) == ["first"]
    assert git.commits(root, "main", after="main") == []
    assert git.commit(root, "branch").message == "on a branch\n\nwith a body\n"
    assert git.merge_base(root, "main~", "branch") == first

    assert git.tags(root) == ["v1", "v1.0.0"]
    assert git.stable_name(root, first) == "v1"
    assert git.stable_name(root, "v1.0.0") == "v1.0.0"
    assert git.stable_name(root, "main") == main_line[-1].id
    assert git.resolve_commit(root, "absent") is None

    assert list(git.tree_entries(root, "main", ["b.txt", "sub", "absent"])) == ["b.txt"]
    with RevisionTree(root, "v1") as tree:
        assert tree.entries("") == ["sub/"]
        assert tree.read("sub/a.txt").data == b"first\n"
    assert dict(os.environ) == environment


def test_a_remote_tag_is_given_by_its_commit(root, tmp_path):
    first = git.resolve_commit(root, "v1")
    assert git.remote_tags(tmp_path, str(root)) == {"v1": first, "v1.0.0": first}


def test_unrelated_commits_have_no_merge_base(root):
    scenario.git(root, "checkout", "-q", "--orphan", "other")
    commit(root, "unrelated")
    assert git.merge_base(root, "main", "other") is None


def test_a_revision_is_never_taken_for_an_option(root):
    assert git.resolve_commit(root, "--all") is None
    with pytest.raises(git.GitFailed):
        git.commits(root, "--all")


def test_a_failed_fetch_keeps_its_messages_and_drops_its_meters(root, tmp_path):
    clone = make_repository(tmp_path / "clone")
    commit(root, "new", "c.txt")
    # The objects arrive, and then git cannot write the branch.
    (clone / ".git/refs/heads/copy.lock").touch()
    with pytest.raises(git.GitFailed) as failure:
        git.with_progress(clone, "fetch", "--progress", root.as_uri(), "main:copy")
    messages = "\n".join(lines_of(failure.value))
    assert "copy.lock" in messages
    assert "objects:" not in messages


def test_no_child_outlives_its_reader(root):
    before = children()
    blob = git.resolve(root, "main:b.txt")
    with History(root) as history:
        assert history.blob(blob)
        assert history.tree("v1").read("sub/a.txt")
        assert len(children() - before) == 2
    assert children() <= before

    assert history.blob(blob)
    del history
    assert children() <= before

    git.commits(root, "main")
    git.with_progress(root, "checkout", "--progress", "branch")
    with git.in_background(root, "cat-file", "--batch"):
        pass
    assert children() <= before


def test_a_child_is_not_redirected_to_the_repository_of_a_hook(monkeypatch):
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    assert "GIT_DIR" not in machine.environment()


def test_without_git(root, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert git.ask(root, "rev-parse", "HEAD") == ""
    with pytest.raises(EnvironmentFault, match="git was not found"):
        git.resolve_commit(root, "HEAD")
    with pytest.raises(EnvironmentFault, match="git was not found"):
        git.tags(root)


def test_apply_and_status_do_not_load_gitpython(project):
    patch = project.root.with_name("fix.patch")
    patch.write_text(project.diff_for({"WORKSPACE": "# edited\n"}))
    for arguments in (["apply", patch], ["status"]):
        command = [sys.executable, "-X", "importtime", "-m", "tfpatch", *arguments]
        done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True)
        assert "tfpatch.ground.system.git" in done.stderr
        assert " git.cmd" not in done.stderr
