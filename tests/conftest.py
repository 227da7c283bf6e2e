import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings
from packaging.version import Version

from scenario import Project, git
from tfpatch.effects.bazel.prebuilt import prepared
from tfpatch.effects.sample.layouts import LAYOUTS
from tfpatch.effects.sample.write import write_sample
from tfpatch.effects.wheel import install
from tfpatch.ground.system import cache, progress
from tfpatch.ground.system.errors import EnvironmentFault

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=150, database=None
)
settings.load_profile("seeded")

PASSWORD = "hunter2-of-the-test"
WHEEL = Version("2.16.1")


def missing(what):
    """A tool may be absent on a developer's machine. In CI nothing is skipped for that."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


@pytest.fixture(scope="session", autouse=True)
def sealed_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFPATCH_CACHE", str(cache.folder()))
        for name in (
            "TFPATCH_TREE",
            "TFPATCH_PATCHES",
            *(
                n
                for n in os.environ
                if n.startswith(("TFPATCH_RE", "TFPATCH_PINS", "TFPATCH_DISK"))
            ),
            "NO_COLOR",
            *(n for n in os.environ if n.startswith("GIT_CONFIG")),
        ):
            patch.delenv(name, raising=False)
        config = tmp_path_factory.mktemp("config") / "gitconfig"
        config.write_text(
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
        )
        patch.setenv("GIT_CONFIG_GLOBAL", str(config))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        # Or what a verb prints would depend on the machine's speed.
        patch.setattr(progress, "_QUIET_SECONDS", math.inf)
        yield


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """One committed sample for each layout, to copy from."""
    folder = tmp_path_factory.mktemp("samples")
    for layout in LAYOUTS:
        write_sample(folder / layout, layout, Version("7.7.1"))
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "upstream"]):
            git(folder / layout, *command)
    return folder


@pytest.fixture
def make_project(samples, tmp_path, capfdbinary, monkeypatch):
    def make(layout="2.16", name="tensorflow"):
        return Project(Path(shutil.copytree(samples / layout, tmp_path / name)), capfdbinary)

    monkeypatch.chdir(tmp_path)
    return make


@pytest.fixture
def project(make_project):
    return make_project()


@pytest.fixture(params=list(LAYOUTS))
def any_layout(request, make_project):
    return make_project(request.param)


@pytest.fixture(scope="session")
def bazel(tmp_path_factory):
    """Bazel 6 or 7. If it is bazelisk, it needs no workspace in order to run one of those."""
    try:
        return prepared.find_bazel(None, tmp_path_factory.mktemp("empty"))
    except EnvironmentFault:
        missing("Bazel")


def program_named_by(variable):
    return shutil.which(os.environ.get(variable, "")) or missing(variable)


@pytest.fixture(scope="session")
def old_bazel():
    return program_named_by("TFPATCH_TEST_OLD_BAZEL")


@pytest.fixture(scope="session")
def buildifier():
    return shutil.which("buildifier") or missing("buildifier")


@pytest.fixture(scope="session")
def wheel_python():
    return str(install.python_with(WHEEL, print))


@pytest.fixture
def cache_address(tmp_path):
    """An HTTP cache that asks for a password. Any WebDAV server will do; conda-forge's nginx lacks that."""
    rclone = shutil.which("rclone") or missing("rclone")
    for name in ("ac", "cas"):
        (tmp_path / "served" / name).mkdir(parents=True)
    login = ["--user", "me", "--pass", PASSWORD]
    command = [
        rclone,
        "--config=",
        "serve",
        "webdav",
        tmp_path / "served",
        "--addr",
        "127.0.0.1:0",
        *login,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        port = next(
            match[1] for line in server.stderr if (match := re.search(r"127.0.0.1:(\d+)", line))
        )
        yield f"http://me:{PASSWORD}@127.0.0.1:{port}"
        server.terminate()
