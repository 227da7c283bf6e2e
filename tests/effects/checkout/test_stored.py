"""What users stored with each released format still opens, whole."""

import json
import shutil
from pathlib import Path

import pytest

from scenario import NOTES, Project

STORED = Path(__file__).parents[2] / "stored"
STATE = ".git/tfpatch/state.json"
MADE_IN = "/tmp/stored"  # the folder that the stored states name

with_a_set = pytest.mark.parametrize("stored", [STORED / "format-1"], ids=lambda path: path.name)


def texts(root):
    return {path.relative_to(root): path.read_bytes() for path in root.glob("tensorflow/*")}


@with_a_set
def test_its_set_gives_the_same_files(stored, tmp_path, capfdbinary):
    project = Project(shutil.copytree(stored / "before", tmp_path / "tree"), capfdbinary)
    project.run("apply", stored / "set")
    assert texts(project.root) == texts(stored / "after")


@with_a_set
def test_its_state_is_read_and_reverted(stored, tmp_path, capfdbinary):
    project = Project(shutil.copytree(stored / "after", tmp_path / "tree"), capfdbinary)
    project.write(".tfpatch/state.json", (stored / "state.json").read_text())
    assert project.states() == {"stored": "applied"}
    assert "+2\n" in project.run("diff").out
    project.run("revert")
    assert texts(project.root) == texts(stored / "before")


@with_a_set
def test_its_pins_are_read(stored, capfdbinary):
    (pin,) = (
        Project(stored, capfdbinary, False)
        .run("pins", "--pins", stored / "pins.toml", "--json")
        .json["releases"]
    )
    assert (pin["tag"], pin["commit"][:7], pin["bazel"], pin["python"]) == (
        "v2.16.1",
        "5bc9d26",
        "6.5.0",
        "3.11",
    )


@pytest.fixture
def restore(tmp_path, capfdbinary, monkeypatch):
    """Rebuilds a stored checkout: a commit for each release, then its work tree and its state."""
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(
            f"GIT_{role}_DATE", "2024-01-01T00:00:00Z"
        )  # so that the ids are the same

    def restored(name):
        stored = STORED / name
        project = Project(tmp_path / "tree", capfdbinary)
        project.root.mkdir()
        project.git("init", "-q")
        for release in sorted((stored / "releases").iterdir()):
            shutil.copytree(release, project.root, dirs_exist_ok=True, copy_function=shutil.copy)
            project.git("add", "-A")
            project.git("commit", "-qm", release.name)
            project.git("tag", release.name)
        shutil.copytree(
            stored / "work", project.root, dirs_exist_ok=True, copy_function=shutil.copy
        )
        shutil.copytree(stored / "sets", tmp_path / "sets")
        project.write(STATE, (stored / "state.json").read_text().replace(MADE_IN, str(tmp_path)))
        return project

    return restored


def test_format_1_is_migrated_by_the_next_change(tmp_path, capfdbinary):
    stored = STORED / "format-1"
    project = Project(shutil.copytree(stored / "after", tmp_path / "tree"), capfdbinary)
    project.write(".tfpatch/state.json", (stored / "state.json").read_text())
    project.run("apply", project.write_set("more", files={"more.txt": "x"}))
    assert json.loads(project.read(".tfpatch/state.json"))["format"] == 2
    assert project.states() == {"stored": "applied", "more": "applied"}
    project.run("revert")
    assert texts(project.root) == texts(stored / "before")


def test_format_1_follows_a_head_that_it_never_recorded(tmp_path, capfdbinary):
    stored = STORED / "format-1"
    project = Project(shutil.copytree(stored / "before", tmp_path / "tree"), capfdbinary)
    project.git("init", "-q")
    project.commit({NOTES: "upstream\n" + project.read(NOTES)})
    shutil.copytree(stored / "after", project.root, dirs_exist_ok=True, copy_function=shutil.copy)
    project.write(NOTES, "upstream\n" + project.read(NOTES))
    project.write(STATE, (stored / "state.json").read_text())
    assert project.run("status", "--json").json["sets"][0]["modified_files"] == []
    assert "no edits" in project.run("capture").out
    project.run("revert")
    assert project.git("status", "--short") == ""


def test_format_1_knows_a_commit_that_was_made_since(tmp_path, capfdbinary, monkeypatch):
    stored = STORED / "format-1"
    project = Project(shutil.copytree(stored / "before", tmp_path / "tree"), capfdbinary)
    project.git("init", "-q")
    with monkeypatch.context() as long_ago:
        long_ago.setenv("GIT_COMMITTER_DATE", "2024-01-01T00:00:00Z")
        project.commit({})
        project.git("reset", "-q", "--hard")
    shutil.copytree(stored / "after", project.root, dirs_exist_ok=True, copy_function=shutil.copy)
    project.write(STATE, (stored / "state.json").read_text())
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
    sets = {found["name"]: found for found in project.run("status", "--json").json["sets"]}
    assert project.states() == {"stored": "applied", "later": "applied", "lost": "gone"}
    assert sets["stored"]["made_on"] == {
        "commit": project.git("rev-parse", "v2.15.0").strip(),
        "release": "2.15.0",
    }
    assert sets["stored"]["upstream_files"] == [NOTES]
    assert "no edits" in project.run("capture").out
    project.run("revert")
    assert project.git("status", "--short") == " M tensorflow/own.txt\n"
