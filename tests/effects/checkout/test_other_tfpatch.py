"""A plan that another version of tfpatch made is not taken for today's."""

import shutil
import subprocess
import sys
from pathlib import Path

import tfpatch
from tfpatch.model.layout import places


def test_a_set_that_an_older_tfpatch_wired_otherwise_is_out_of_date(project, tmp_path):
    older = project.at(tmp_path / "older")
    shutil.copytree(Path(tfpatch.__file__).parent, older.root / "tfpatch")
    shutil.copytree(Path(__file__).parents[3] / "patches/standard_ops", tmp_path / "mine")
    older.replace("tfpatch/plan/wiring/rules.py", "    python_package.GradientIsImported(),\n", "")
    command = [sys.executable, "-m", "tfpatch", "apply", "--no-check", "--tree", project.root]
    subprocess.run([*command, tmp_path / "mine"], cwd=older.root, check=True)
    assert "x_do_nothing" not in project.read(places.GRADIENTS_PY)

    assert project.states() == {"standard_ops": "out-of-date"}
    assert "unchanged" not in project.run("apply", "./mine").out
    assert "x_do_nothing" in project.read(places.GRADIENTS_PY)
    assert project.states() == {"standard_ops": "applied"}
