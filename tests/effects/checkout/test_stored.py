"""What users stored with each released format still opens, whole."""

import json
import shutil
from pathlib import Path

import pytest

from scenario import NOTES, Project

STORED = Path(__file__).parents[2] / "stored"
FORMAT_1 = STORED / "format-1"
STATE = ".git/tfpatch/state.json"
MADE_IN = "/tmp/stored"  # the folder that the stored states name


def texts(root):
    return {path.relative_to(root): path.read_bytes() for path in root.glob("tensorflow/*")}


def copy_over(folder, project):
    """Copy stored files into a tree. They get the present time, so that git notices them."""
    shutil.copytree(folder, project.root, dirs_exist_ok=True, copy_function=shutil.copy)


@pytest.fixture
def before_format_1(tmp_path, capfdbinary):
    """The tree that the set of format 1 was applied to, without git."""
    return Project(shutil.copytree(FORMAT_1 / "before", tmp_path / "tree"), capfdbinary)


@pytest.fixture
def after_format_1(tmp_path, capfdbinary):
    """That tree with the set applied, and its state in format 1."""
    project = Project(shutil.copytree(FORMAT_1 / "after", tmp_path / "tree"), capfdbinary)
    project.write(".tfpatch/state.json", (FORMAT_1 / "state.json").read_text())
    return project


def test_a_set_of_format_1_gives_the_same_files(before_format_1):
    project = before_format_1
    project.run("apply", FORMAT_1 / "set")
    assert texts(project.root) == texts(FORMAT_1 / "after")


def test_a_state_of_format_1_is_read_and_reverted(after_format_1):
    project = after_format_1
    assert project.states() == {"stored": "applied"}
    assert "+2\n" in project.run("diff").out
    project.run("revert")
    assert texts(project.root) == texts(FORMAT_1 / "before")


def test_pins_of_format_1_are_read(capfdbinary):
    user = Project(FORMAT_1, capfdbinary, is_tree=False)
    (pin,) = user.run("pins", "--pins", FORMAT_1 / "pins.toml", "--json").json["releases"]
    assert pin["tag"] == "v2.16.1"
    assert pin["commit"].startswith("5bc9d26")
    assert pin["bazel"] == "6.5.0"
    assert pin["python"] == "3.11"


@pytest.fixture
def restore(tmp_path, capfdbinary, monkeypatch):
    """Give a function that rebuilds a stored checkout: its commits, its files and its state."""
    # With these dates, the commits get the ids that the stored state names.
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2024-01-01T00:00:00Z")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2024-01-01T00:00:00Z")

    def restored(name):
        stored = STORED / name
        project = Project(tmp_path / "tree", capfdbinary)
        project.root.mkdir()
        project.git("init", "-q")
        for release in sorted((stored / "releases").iterdir()):
            copy_over(release, project)
            project.git("add", "-A")
            project.git("commit", "-qm", release.name)
            project.git("tag", release.name)
        copy_over(stored / "work", project)
        shutil.copytree(stored / "sets", tmp_path / "sets")
        project.write(STATE, (stored / "state.json").read_text().replace(MADE_IN, str(tmp_path)))
        return project

    return restored


def test_format_1_is_migrated_by_the_next_change(after_format_1):
    project = after_format_1
    project.run("apply", project.write_set("more", files={"more.txt": "x"}))
    assert json.loads(project.read(".tfpatch/state.json"))["format"] == 2
    assert project.states() == {"stored": "applied", "more": "applied"}
    project.run("revert")
    assert texts(project.root) == texts(FORMAT_1 / "before")


def test_format_1_follows_a_head_that_it_never_recorded(before_format_1):
    project = before_format_1
    project.git("init", "-q")
    project.commit({NOTES: "upstream\n" + project.read(NOTES)})
    copy_over(FORMAT_1 / "after", project)
    project.write(NOTES, "upstream\n" + project.read(NOTES))
    project.write(STATE, (FORMAT_1 / "state.json").read_text())
    assert project.run("status", "--json").json["sets"][0]["modified_files"] == []
    assert "no edits" in project.run("capture").out
    project.run("revert")
    assert project.git("status", "--short") == ""


def test_format_1_knows_a_commit_that_was_made_since(before_format_1, monkeypatch):
    project = before_format_1
    project.git("init", "-q")
    with monkeypatch.context() as long_ago:
        long_ago.setenv("GIT_COMMITTER_DATE", "2024-01-01T00:00:00Z")
        project.commit({})
        project.git("reset", "-q", "--hard")
    copy_over(FORMAT_1 / "after", project)
    project.write(STATE, (FORMAT_1 / "state.json").read_text())
    project.commit({NOTES: project.read(NOTES)})
    project.run("revert")
    assert project.git("diff", "HEAD~") == ""


@pytest.mark.parametrize("stored", ["format-1-rebase", "format-2-rebase"])
def test_a_rebase_that_was_left_waiting_is_continued(restore, tmp_path, stored):
    project = restore(stored)
    assert project.run("status", "--json").json["rebase_in_progress"]
    assert project.states() == {"applied": "applied"}
    project.write(NOTES, project.git("show", f"HEAD:{NOTES}").replace("upstream", "both"))
    project.run("rebase", "--continue")
    assert "+both\n" in project.run("diff", tmp_path / "sets/ported", "--rev", "v2.16.0").out
    assert "+mine\n" in project.run("diff", tmp_path / "sets/ported", "--rev", "v2.15.0").out
    project.run("revert")
    assert project.git("status", "--short") == ""


@pytest.mark.parametrize("stored", ["format-1-rebase", "format-2-rebase"])
def test_a_rebase_that_was_left_waiting_is_aborted(restore, stored):
    project = restore(stored)
    project.run("rebase", "--abort")
    assert project.states() == {"applied": "applied"}
    project.run("revert")
    assert project.git("status", "--short") == ""


def test_format_2_is_read_whole(restore):
    project = restore("format-2")
    sets = {entry["name"]: entry for entry in project.run("status", "--json").json["sets"]}
    assert project.states() == {"stored": "applied", "later": "applied", "lost": "gone"}
    assert sets["stored"]["made_on"] == {
        "commit": project.git("rev-parse", "v2.15.0").strip(),
        "release": "2.15.0",
    }
    assert sets["stored"]["upstream_files"] == [NOTES]
    assert "no edits" in project.run("capture").out
    project.run("revert")
    assert project.git("status", "--short") == " M tensorflow/own.txt\n"


def test_format_3_keeps_the_names_of_a_set_and_of_a_rebase(restore, tmp_path):
    project = restore("format-3")
    assert "with arch=p10" in project.run("status").err
    project.write(NOTES, project.git("show", f"HEAD:{NOTES}").replace("upstream", "both"))
    project.run("rebase", "--continue")
    assert "+both\n" in project.run("diff", tmp_path / "sets/ported", "--with", "cuda").out
    assert "unchanged" in project.run("apply", tmp_path / "sets/applied").out
    assert "+power\n" in project.run("diff").out
    project.run("revert")
    assert project.git("status", "--short") == ""


def test_format_3_keeps_a_conflict_and_the_commits_of_patches(restore, tmp_path):
    project = restore("format-3-partial")
    assert project.states() == {"committed": "applied", "stopped": "conflict"}
    project.write(NOTES, project.git("show", f"HEAD:{NOTES}").replace("two", "both"))
    project.run("capture")
    project.run("apply", tmp_path / "sets/stopped")
    assert project.read(NOTES) == "1\nboth\n3\n"

    project.write("tensorflow/other.txt", "1\ntwo\n")
    project.run("capture", "--into", "committed")
    project.run("apply", tmp_path / "sets/committed", "--commit")
    assert project.git("status", "--short") == f" M {NOTES}\n"
