"""The built package, away from this checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import uv

from tfpatch.ground.system import cache

pytestmark = pytest.mark.bazel


def test_the_demo_passes_from_a_built_wheel(tmp_path, bazel, wheel_python):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    tool = uv.find_uv_bin()
    run(tool, "build", "--quiet", "--out-dir", "dist", Path(__file__).parents[2])
    run(tool, "venv", "--quiet", "--python", sys.executable, "venv")
    run(
        tool,
        "pip",
        "install",
        "--quiet",
        "--python",
        "venv/bin/python",
        *tmp_path.glob("dist/*.whl"),
    )
    try:
        report = json.loads(run("venv/bin/tfpatch", "demo", "--out", "sample", "--json"))
    finally:
        shutil.rmtree(cache.folder("prebuilt", cache.key(tmp_path / "sample")), ignore_errors=True)
    assert [target["result"] for target in report["test"]["targets"] if target["is_test"]] == [
        "passed"
    ] * 3
    assert (
        str(tmp_path / "venv") in json.loads(run("venv/bin/tfpatch", "list", "--json"))["patches"]
    )
