"""The wheel is probed again if another TensorFlow appears earlier on Python's path."""

import pytest

from tfpatch.effects.wheel import probe
from tfpatch.ground.system.errors import EnvironmentFault


@pytest.mark.wheel
def test_a_tensorflow_that_hides_the_probed_one_is_noticed(tmp_path, wheel_python, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert str(probe.probe(wheel_python).release) == "2.16.1"

    (tmp_path / "tensorflow").mkdir()
    (tmp_path / "tensorflow/__init__.py").write_text("raise ImportError('another one')\n")
    with pytest.raises(EnvironmentFault, match="cannot import TensorFlow"):
        probe.probe(wheel_python)
