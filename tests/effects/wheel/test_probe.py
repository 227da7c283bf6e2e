"""What is remembered about an installed TensorFlow."""

import subprocess

import pytest

from tfpatch.effects.wheel import probe
from tfpatch.ground.system.errors import EnvironmentFault

pytestmark = pytest.mark.wheel

FRAMEWORK = """
#include <string_view>
namespace absl { struct string_view {}; }
namespace tensorflow::io { void Basename(OWNER::string_view) {} }
"""
STANDARDS = "import sys, describe; print(*map(describe._standard_of, sys.argv[1:]))"


def test_a_standard_that_the_wheel_does_not_state_is_read_from_its_library(tmp_path, wheel_python):
    libraries = []
    for owner in ("absl", "std"):
        libraries.append(tmp_path / f"{owner}.so")
        flags = ["-std=c++17", "-shared", "-fPIC", f"-DOWNER={owner}", "-o", libraries[-1]]
        subprocess.run(["g++", *flags, "-xc++", "-"], input=FRAMEWORK, text=True, check=True)
    command = [wheel_python, "-B", "-c", STANDARDS, *libraries]
    answer = subprocess.check_output(command, cwd=probe.INSIDE, text=True)
    assert answer.split() == ["c++14", "c++17"]


def test_the_answer_is_not_reused_when_the_python_imports_another_tensorflow(
    tmp_path, wheel_python, monkeypatch
):
    assert str(probe.probe(wheel_python).release) == "2.16.1"

    (tmp_path / "tensorflow.py").write_text("raise ImportError('another one')\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(EnvironmentFault, match="cannot import TensorFlow"):
        probe.probe(wheel_python)
