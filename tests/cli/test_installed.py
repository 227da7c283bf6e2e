"""The built package, away from this checkout."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import uv

import tfpatch
from tfpatch.ground.system import cache

REPOSITORY = Path(__file__).parents[2]


def run(folder, *command):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture(scope="module")
def built_wheel(tmp_path_factory):
    """tfpatch's own wheel, built from its source archive as a release is."""
    folder = tmp_path_factory.mktemp("dist")
    run(folder, uv.find_uv_bin(), "build", "--quiet", "--out-dir", folder, REPOSITORY)
    (wheel,) = folder.glob("*.whl")
    return wheel


def test_the_wheel_has_the_version_and_says_that_it_is_typed(built_wheel):
    assert built_wheel.name.startswith(f"tfpatch-{tfpatch.__version__}-")
    with zipfile.ZipFile(built_wheel) as archive:
        assert "tfpatch/py.typed" in archive.namelist()


@pytest.mark.bazel
def test_the_demo_passes_from_a_built_wheel(built_wheel, tmp_path, bazel, wheel_python):
    tool = uv.find_uv_bin()
    run(tmp_path, tool, "venv", "--quiet", "--python", sys.executable, "venv")
    run(tmp_path, tool, "pip", "install", "--quiet", "--python", "venv/bin/python", built_wheel)

    try:
        demo = json.loads(run(tmp_path, "venv/bin/tfpatch", "demo", "--out", "sample", "--json"))
    finally:
        # Bazel's outputs for this sample are of no use to any later run.
        shutil.rmtree(cache.folder("prebuilt", cache.key(tmp_path / "sample")), ignore_errors=True)
    tests = [target for target in demo["test"]["targets"] if target["is_test"]]
    assert [test["result"] for test in tests] == ["passed", "passed", "passed"]

    # The bundled sets are those in the wheel, and not those in this checkout.
    listing = json.loads(run(tmp_path, "venv/bin/tfpatch", "list", "--json"))
    assert Path(listing["patches"]).is_relative_to(tmp_path / "venv")
