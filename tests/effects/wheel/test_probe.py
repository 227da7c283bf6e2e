"""What is remembered about an installed TensorFlow."""

import pytest

from tfpatch.effects.wheel import probe
from tfpatch.ground.system.errors import EnvironmentFault

pytestmark = pytest.mark.wheel


def test_the_answer_is_not_reused_when_the_python_imports_another_tensorflow(
    tmp_path, wheel_python, monkeypatch
):
    assert str(probe.probe(wheel_python).release) == "2.16.1"

    (tmp_path / "tensorflow.py").write_text("raise ImportError('another one')\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(EnvironmentFault, match="cannot import TensorFlow"):
        probe.probe(wheel_python)
