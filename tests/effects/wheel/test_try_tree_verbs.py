"""`try` and `matrix` on a change to existing code, from the command line to the verdict."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from try_runs import NEW

import roll_fix
from roll_fix import MODULE, NEW_CASE, TEST
from scenario import KERNELS_BUILD

pytestmark = pytest.mark.wheel


@pytest.fixture
def release(project, wheel_python, tmp_path, monkeypatch):
    """A checkout at the wheel's tag. It is the repository of TFPATCH_PINS, and fix.patch fits."""
    roll_fix.take_module_from_wheel(project, wheel_python)
    project.git("tag", f"v{NEW}")
    (tmp_path / "fix.patch").write_text(project.diff_for(roll_fix.fixed_files(project)))

    pins_text = f'format = 1\nrepository = "{project.root}"\n[[release]]\ntag = "v{NEW}"\n'
    (tmp_path / "pins.toml").write_text(pins_text)
    monkeypatch.setenv("TFPATCH_PINS", str(tmp_path / "pins.toml"))
    return project


def test_a_bare_patch_is_proved_on_a_release(release):
    stamps = release.stamps()
    result = release.run("try", "fix.patch", "--release", "2.16", "--baseline", "--junit", "a.xml")

    assert f"{NEW_CASE} fails on the stock wheel, and passes with the change" in result.out
    assert "mends 1 case. 2 of 2 changed lines ran. Result: passed." in result.out.splitlines()[-1]
    assert ElementTree.parse("a.xml").getroot().attrib["failures"] == "0"
    assert release.stamps() == stamps


def test_without_a_tree_the_patch_is_not_run_and_the_way_is_shown(release):
    result = release.run("try", "fix.patch", "--wheel", NEW, status=3)
    assert "give --tree DIR or --release VERSION" in result.out


def test_the_edit_loop_follows_the_checkout(release):
    command = [sys.executable, "-m", "tfpatch", "try", "--watch", "--json"]
    folder = release.root / "tensorflow/python/ops"
    fixed_files = roll_fix.fixed_files(release)

    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as watcher:

        def answer_to_save(path):
            release.write("next", fixed_files[path])
            (release.root / "next").rename(release.root / path)
            return json.loads(watcher.stdout.readline())

        try:
            assert json.loads(watcher.stdout.readline())["result"] == "not-run"
            assert answer_to_save(TEST)["result"] == "failed"
            answer = answer_to_save(MODULE)
        finally:
            watcher.terminate()

    assert answer["result"] == "passed"
    assert [file["file"] for file in answer["runs"][0]["coverage"]] == [MODULE]


def test_in_a_matrix_each_set_needs_evidence_of_its_own(release, tmp_path):
    stock = release.read(MODULE)
    unreached = stock.replace("\n\n\n# pylint", "\n\n\ndef _idle():\n  return 1\n\n\n# pylint")
    (tmp_path / "idle.patch").write_text(release.diff_for({MODULE: unreached}))
    flag = f"[[edit]]\nfile = '{KERNELS_BUILD}'\nrule = 'roll_op'\nadd.copts = ['-ffast-math']\n"
    sets = [release.write_set("flag", flag), "idle.patch", "fix.patch"]

    matrix = release.run("matrix", *sets, "--depth", "try", "--json").json
    cells = {cell["set"]: cell for cell in matrix["cells"]}
    assert cells["fix"]["result"] == "passed"
    assert cells["fix"]["coverage"][0]["ran"]
    assert cells["idle"]["cause"] == "none of its changed lines ran"
    assert cells["flag"]["result"] == "not-run"
    assert KERNELS_BUILD in cells["flag"]["cause"]
