"""The Python that `--configure` chooses."""

import subprocess
import sys
from pathlib import Path

import pytest

from tfpatch.effects.bazel import build_python
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.model.tree.folder import FolderTree

OWN_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
SHOW_PACKAGES = """
import importlib.util, keras_preprocessing, numpy
print(numpy.__version__, importlib.util.find_spec("tensorflow"))
"""


@pytest.fixture(autouse=True)
def no_choice_in_the_environment(monkeypatch):
    for name in ("PYTHON_BIN_PATH", "TF_PYTHON_VERSION", "HERMETIC_PYTHON_VERSION"):
        monkeypatch.delenv(name, raising=False)


def choose(project, given=None, version=None):
    return build_python.choose(FolderTree(project.root), given=given, version=version, say=print)


@pytest.mark.wheel
def test_an_old_release_gets_its_own_python_with_numpy_and_no_tensorflow(make_project):
    chosen = choose(make_project("1.15"))
    assert chosen.version == "3.7"
    packages = subprocess.check_output([chosen.program, "-c", SHOW_PACKAGES], text=True, cwd="/")
    assert packages == "1.18.5 None\n"
    assert not chosen.variables


def test_a_python_without_numpy_is_refused_before_the_build(make_project, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    with pytest.raises(EnvironmentFault, match="has no numpy"):
        choose(make_project("2.8"), given=str(tmp_path / "bare/bin/python"))


def test_a_hermetic_python_takes_the_version_of_the_given_one(project):
    project.write(f"requirements_lock_{OWN_VERSION.replace('.', '_')}.txt", "")
    chosen = choose(project, given=sys.executable, version="3.9")
    assert chosen.variables == {
        "HERMETIC_PYTHON_VERSION": OWN_VERSION,
        "TF_PYTHON_VERSION": OWN_VERSION,
    }
    assert Path(chosen.program) == Path(sys.executable)


def test_a_hermetic_version_that_the_tree_lacks_is_refused(project, monkeypatch):
    monkeypatch.setenv("TF_PYTHON_VERSION", "3.8")
    message = r"builds for Python 3\.9, 3\.10, 3\.11, 3\.12, and not for 3\.8"
    with pytest.raises(BadInput, match=message):
        choose(project)
