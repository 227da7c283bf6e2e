"""The real bazelisk, as the only Bazel on PATH, downloading from a server on loopback."""

import http.server
import os
import shlex
import shutil
import threading
from pathlib import Path

import pytest

from scenario import Project
from tfpatch.effects.bazel import tool
from tfpatch.effects.bazel.prebuilt import bazels
from tfpatch.effects.sample.write import write_sample
from tfpatch.ground.system import cache

pytestmark = pytest.mark.bazel


@pytest.fixture
def bazelisk():
    """The real program. Without it the tests are skipped, but in CI nothing may be."""
    path = shutil.which(os.environ.get("TFPATCH_TEST_BAZELISK", ""))
    if not path:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("TFPATCH_TEST_BAZELISK is missing")
    return path


def launcher_of(bazel):
    """Return a shell script that runs this Bazel, with the variables that it needs."""
    command = ["env"]
    for name, value in bazel.environment.items():
        if os.environ.get(name) != value:
            command.append(f"{name}={value}")
    command.append(str(bazel.program))
    return f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'.encode()


def leave_only_bazelisk_on_path(bazelisk, tmp_path, monkeypatch):
    """Hide every other Bazel, and all that would tell bazelisk a version."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "bazelisk").symlink_to(bazelisk)
    other_folders = [path for path in os.get_exec_path() if not Path(path, "bazel").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), *other_folders]))
    monkeypatch.setenv("BAZELISK_HOME", str(tmp_path / "bazelisk"))
    monkeypatch.delenv("USE_BAZEL_VERSION", raising=False)
    # Told no version, bazelisk would ask the internet for the latest. This makes it fail instead.
    monkeypatch.setenv("USE_BAZEL_FALLBACK_VERSION", "error:")


@pytest.fixture
def downloads(bazel, bazelisk, tmp_path, monkeypatch):
    """The versions that bazelisk has asked for. For each, it gets the tests' own Bazel."""
    launcher = launcher_of(bazel)  # before the environment changes
    leave_only_bazelisk_on_path(bazelisk, tmp_path, monkeypatch)
    versions = []

    class Releases(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            versions.append(self.path.split("/")[1])  # the path is /VERSION/FILE
            self.send_response(200)
            self.send_header("Content-Length", str(len(launcher)))
            self.end_headers()
            self.wfile.write(launcher)

    with http.server.HTTPServer(("127.0.0.1", 0), Releases) as server:
        monkeypatch.setenv("BAZELISK_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever).start()
        yield versions
        server.shutdown()


def test_the_demo_runs_a_bazel_that_suits_prebuilt(
    downloads, tmp_path, capfdbinary, wheel_python, monkeypatch
):
    monkeypatch.setenv("USE_BAZEL_VERSION", "3.1.0")  # as for the user's own old tree
    root = tmp_path / "sample"
    try:
        report = Project(root, capfdbinary).run("demo", "--out", root, "--json").json["test"]
    finally:
        shutil.rmtree(cache.folder("prebuilt", cache.key(root)), ignore_errors=True)

    tests = {}
    for target in report["targets"]:
        if target["is_test"]:
            tests[target["label"]] = target["result"]
    assert tests["//tensorflow/python/ops:x_do_nothing_op_test"] == "passed"
    assert set(tests.values()) == {"passed"}
    assert set(downloads) <= set(bazels.BAZELS.values())
    assert downloads


def test_a_tree_with_no_bazelversion_is_configured_and_tested(
    bazel, downloads, tmp_path, capfdbinary, wheel_python, monkeypatch
):
    root = tmp_path / "tensorflow"
    write_sample(root, "1.15", bazel.version())
    assert not (root / ".bazelversion").exists()
    monkeypatch.delenv("PYTHON_BIN_PATH", raising=False)
    monkeypatch.setenv("SAMPLE_WHEEL_PYTHON", wheel_python)
    project = Project(root, capfdbinary)
    project.run("apply", "user_ops")
    try:
        result = project.run("bazel-test", "--configure", "--json")
    finally:
        tool.find(None, root, str(bazel.version())).capture("clean", "--expunge")
    assert result.json["result"] == "passed"
    assert "configuring for Python 3.7" in result.err
    assert downloads == [str(bazel.version())]
