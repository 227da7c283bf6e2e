"""Copies of the bundled sets, for the tests of `try` and `package` to edit."""

import shutil

import pytest

from scenario import Project
from tfpatch.model.sets import locations


@pytest.fixture(scope="session")
def sets_folder(tmp_path_factory):
    """One path for all the tests' copies, so that they share the cache. It has a space in it."""
    return tmp_path_factory.mktemp("try") / "my sets"


@pytest.fixture
def sets(sets_folder, capfdbinary, monkeypatch, tmp_path):
    """A fresh copy of the bundled sets. The test runs in an empty folder elsewhere."""
    shutil.rmtree(sets_folder, ignore_errors=True)
    shutil.copytree(locations.bundled_folder(), sets_folder)
    monkeypatch.chdir(tmp_path)
    return Project(sets_folder, capfdbinary)


@pytest.fixture
def user_ops(sets):
    """The copy of the set `user_ops`, which compiles fastest."""
    return sets.at(sets.root / "user_ops")
