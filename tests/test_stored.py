"""What users stored with each released format still opens, whole."""

import shutil
from pathlib import Path

import pytest

from scenario import Project

pytestmark = pytest.mark.parametrize(
    "stored", sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda p: p.name
)


def texts(root):
    return {path.relative_to(root): path.read_bytes() for path in root.glob("tensorflow/*")}


def test_its_set_gives_the_same_files(stored, tmp_path, capfdbinary):
    project = Project(shutil.copytree(stored / "before", tmp_path / "tree"), capfdbinary)
    project.run("apply", stored / "set")
    assert texts(project.root) == texts(stored / "after")


def test_its_state_is_read_and_reverted(stored, tmp_path, capfdbinary):
    project = Project(shutil.copytree(stored / "after", tmp_path / "tree"), capfdbinary)
    project.write(".tfpatch/state.json", (stored / "state.json").read_text())
    assert project.states() == {"stored": "applied"}
    assert "+2\n" in project.run("diff").out
    project.run("revert")
    assert texts(project.root) == texts(stored / "before")


def test_its_pins_are_read(stored, capfdbinary):
    (pin,) = Project(stored, capfdbinary, False).run("pins", "--pins", stored / "pins.toml", "--json").json["releases"]
    assert (pin["tag"], pin["commit"][:7], pin["bazel"], pin["python"]) == ("v2.16.1", "5bc9d26", "6.5.0", "3.11")
