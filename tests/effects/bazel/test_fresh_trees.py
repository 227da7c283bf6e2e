"""Real Bazel in sample trees that each test makes for itself."""

import shutil

import pytest

from scenario import Project
from tfpatch.effects.bazel.tool import label_set
from tfpatch.effects.sample.write import write_sample
from tfpatch.ground.system import cache

pytestmark = pytest.mark.bazel

PINS = """\
format = 1

[[release]]
tag = "v2.16.1"
python = "3.10"
"""


@pytest.mark.parametrize("layout", ["1.15", "2.8", "2.16", "2.22"])
def test_every_target_exists_in_each_layout(tmp_path, capfdbinary, bazel, layout):
    write_sample(tmp_path, layout, bazel.version())
    project = Project(tmp_path, capfdbinary)
    project.run("apply", "--mode", "all")
    labels = project.run("targets", "--scope", "all").out.split()

    bazel = bazel.within(tmp_path)
    try:
        answer = bazel.query(f"deps({label_set(labels)})", "--repo_env=PYTHON_BIN_PATH=python")
    finally:
        bazel.capture("clean", "--expunge")
    assert "ERROR" not in answer.errors
    assert set(labels) < set(answer.text.split())


def test_the_matrix_builds_a_tree_of_its_own_for_the_pins_python(
    bazel, wheel_python, tmp_path, capfdbinary, monkeypatch
):
    repository = Project(tmp_path / "repository", capfdbinary)
    write_sample(repository.root, "2.16", bazel.version())
    repository.git("init", "-q")
    repository.commit({})
    repository.git("tag", "v2.16.1")
    pins = tmp_path / "pins.toml"
    pins.write_text(PINS)
    monkeypatch.setenv("SAMPLE_WHEEL_PYTHON", wheel_python)

    matrix_folder = cache.folder("matrix", cache.key(repository.root, "v2.16.1"))
    built_tree = matrix_folder / "tensorflow"
    try:
        result = repository.run("matrix", "user_ops", "--pins", pins, "--depth", "build")
        configuration = (built_tree / ".tf_configure.bazelrc").read_text()
    finally:
        bazel.within(built_tree).capture("clean", "--expunge")
        shutil.rmtree(matrix_folder)
    assert "To the depth of build: 1 passed" in result.out
    assert "common --repo_env=TF_PYTHON_VERSION=3.10\n" in configuration
    assert repository.git("status", "--short") == ""
