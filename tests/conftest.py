"""The fixtures of all tests: a sealed environment, sample checkouts, and the real tools."""

import math
import os
import re
import shutil
import subprocess

import pytest
from hypothesis import settings
from packaging.version import Version

from scenario import Project, git
from tfpatch.effects.bazel.prebuilt import bazels
from tfpatch.effects.sample.layouts import LAYOUTS
from tfpatch.effects.sample.write import write_sample
from tfpatch.effects.wheel import install
from tfpatch.ground.system import cache, machine, progress
from tfpatch.ground.system.errors import EnvironmentFault

# The same examples on every run, and no deadline, so that no result depends on luck or speed.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=150, database=None
)
settings.load_profile("seeded")

PASSWORD = "hunter2-of-the-test"
WHEEL = Version("2.16.1")

# Variables that start like this would carry a developer's own settings into the tests.
_USERS_SETTINGS = (
    "GIT_CONFIG",
    "NO_COLOR",
    "TFPATCH_DISK",
    "TFPATCH_PATCHES",
    "TFPATCH_PINS",
    "TFPATCH_RE",
    "TFPATCH_TREE",
)
_GIT_CONFIG = """
[user]
name = Test
email = test@example.invalid
[init]
defaultBranch = main
"""


def missing(what):
    """Skip a test for want of a tool. In CI, where nothing may be skipped for that, fail it."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def required_program(name):
    """Return the path of a program on PATH."""
    path = shutil.which(name)
    if not path:
        missing(name)
    return path


def program_named_by(variable):
    """Return the path of the program that an environment variable names."""
    path = shutil.which(os.environ.get(variable, ""))
    if not path:
        missing(variable)
    return path


@pytest.fixture(scope="session", autouse=True)
def sealed_environment(tmp_path_factory):
    """Keep the developer's settings, for tfpatch and for git, out of the tests."""
    git_config = tmp_path_factory.mktemp("config") / "gitconfig"
    git_config.write_text(_GIT_CONFIG)
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(_USERS_SETTINGS) or name in machine.GIT_REDIRECTIONS:
                patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", str(git_config))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        # The usual cache holds the wheels. Naming it keeps it for tests that change HOME.
        patch.setenv("TFPATCH_CACHE", str(cache.folder()))
        # Without this, what a verb prints would depend on the machine's speed.
        patch.setattr(progress, "_QUIET_SECONDS", math.inf)
        yield


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A folder with one committed sample for each layout, to copy from."""
    folder = tmp_path_factory.mktemp("samples")
    for layout in LAYOUTS:
        root = folder / layout
        write_sample(root, layout, Version("7.7.1"))
        git(root, "init", "-q")
        git(root, "add", "-A")
        git(root, "commit", "-qm", "upstream")
    return folder


@pytest.fixture
def make_project(samples, tmp_path, capfdbinary, monkeypatch):
    """A function that makes a checkout of a sample. The test runs in the folder above it."""

    def make(layout="2.16", name="tensorflow"):
        root = tmp_path / name
        shutil.copytree(samples / layout, root)
        return Project(root, capfdbinary)

    monkeypatch.chdir(tmp_path)
    return make


@pytest.fixture
def project(make_project):
    """A checkout that is laid out like TensorFlow 2.16."""
    return make_project()


@pytest.fixture(params=list(LAYOUTS))
def any_layout(request, make_project):
    """A checkout in each layout in turn."""
    return make_project(request.param)


@pytest.fixture(scope="session")
def bazel(tmp_path_factory):
    """Bazel 6 or 7. If it is bazelisk, it needs no workspace in order to run one of those."""
    try:
        return bazels.find_bazel(None, tmp_path_factory.mktemp("empty"))
    except EnvironmentFault:
        missing("Bazel")


@pytest.fixture(scope="session")
def old_bazel():
    """The path of a Bazel as old as TensorFlow 1.15's."""
    return program_named_by("TFPATCH_TEST_OLD_BAZEL")


@pytest.fixture(scope="session")
def buildifier():
    """The path of Bazel's formatter."""
    return required_program("buildifier")


@pytest.fixture(scope="session")
def wheel_python():
    """The path of a Python that has TensorFlow's wheel. The first use installs it."""
    return str(install.python_with(WHEEL, say=print))


@pytest.fixture
def cache_address(tmp_path):
    """The address of an HTTP cache for Bazel that asks for a password.

    Any WebDAV server will do. This is rclone, since conda-forge's nginx lacks WebDAV.
    """
    served = tmp_path / "served"
    for name in ("ac", "cas"):  # Bazel's action cache and its content store
        (served / name).mkdir(parents=True)
    command = [required_program("rclone"), "--config=", "serve", "webdav", served]
    command += ["--addr", "127.0.0.1:0", "--user", "me", "--pass", PASSWORD]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        yield f"http://me:{PASSWORD}@{_address_in(server.stderr)}"
        server.terminate()


def _address_in(log):
    """Wait for a server to log the address that it listens on."""
    for line in log:
        match = re.search(r"127\.0\.0\.1:\d+", line)
        if match:
            return match[0]
    pytest.fail("the server ended before it listened")
