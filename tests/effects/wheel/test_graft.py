"""Grafting Python onto the real wheel, as the runner for Bazel does."""

import json
import subprocess

import pytest

from tfpatch.effects.wheel.probe import INSIDE

pytestmark = pytest.mark.wheel


def test_a_wrong_annotation_in_added_code_fails_as_in_a_build(tmp_path, wheel_python):
    description = {
        "library": None,
        "generated": {},
        "api_defs": [],
        "modules": {"tensorflow.python.ops.manip_ops": "added.py"},
        "public": [],
    }
    (tmp_path / "description.json").write_text(json.dumps(description))
    (tmp_path / "added.py").write_text("def added(x: NoSuchType): pass\n")
    (tmp_path / "a_test.py").write_text("")

    command = [wheel_python, "-B", INSIDE / "run_test.py", "description.json", "a_test.py"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 1
    assert "name 'NoSuchType' is not defined" in process.stderr
