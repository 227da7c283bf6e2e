"""An author's own Python and tests run unchanged, on the library that tfpatch builds."""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from try_runs import OLD, USER_TEST, results_of_tests, run_try

from tfpatch.effects.wheel.probe import INSIDE

pytestmark = pytest.mark.wheel

TUTORIAL = Path(__file__).parents[3] / "docs/adopting-an-op.md"
FOLDER = "tensorflow/adopted/halve"
GPU_TEST = 'import pytest\ndef test_it(): pytest.skip("There is no GPU")\n'
CHILD_TEST = """
import subprocess, sys
def test_it():
    program = "import halving; halving.halve(4.0)"
    subprocess.run([sys.executable, "-c", program], cwd="/", check=True)
"""
LOADS_KERNELS = """
import os, halving, tensorflow as tf
def test_it(): tf.load_library(os.path.join(os.path.dirname(halving.__file__), "halve.so"))
"""
FALLBACK = """
import os, tensorflow as tf
path = os.path.join(os.path.dirname(__file__), "halve.so")
halve = tf.load_op_library(path).halve if os.path.exists(path) else lambda x: tf.constant(x) / 2
"""
# A result of `load_op_library` has its imports too, in later releases.
LIBRARIES_COMPARED = r"""
import types, typing, adopted
ours = types.SimpleNamespace(Acme_Cut=lambda: None, List=typing.List)
for library in (b"Acme>Cut\0", b"Acme>Other\0TensorList\0"):
    print(adopted.has_an_op_of(library, ours))
"""


@pytest.fixture
def halve(sets):
    """The tutorial's op, in a folder with no manifest."""
    script = re.search(r"```sh\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)[1]
    subprocess.run(["sh", "-ec", script], cwd=sets.root, check=True)
    return sets.at(sets.root / "halve", is_tree=False)


def test_each_style_of_test_is_judged_by_its_cases(halve):
    halve.write("halve.so", "left from an earlier build")
    halve.write("conftest.py", "import pytest\n@pytest.fixture\ndef one(): return 1.0\n")
    halve.write("plain_test.py", "import halving\ndef test_it(one): halving.halve(one)\n")
    halve.write("wrong_test.py", "def test_right(): pass\ndef test_wrong(): assert False\n")
    halve.write("gpu_test.py", GPU_TEST)
    halve.write("skipped_test.py", GPU_TEST.replace("GPU", "time"))
    halve.write("script_test.py", "assert True\n")
    with_main = (halve.root / "test_halving.py").read_text()
    halve.write("mixed_test.py", f"def test_wrong(): assert False\n{with_main}")
    halve.write("child_test.py", CHILD_TEST)
    halve.write("kernels_test.py", LOADS_KERNELS)
    before = halve.snapshot()

    assert results_of_tests(run_try(halve, halve.root, status=1)) == {
        f"{FOLDER}/test_halving.py": "passed",
        f"{FOLDER}/plain_test.py": "passed",
        f"{FOLDER}/wrong_test.py": "failed",
        f"{FOLDER}/gpu_test.py": "not-run",
        f"{FOLDER}/skipped_test.py": "failed",
        f"{FOLDER}/script_test.py": "failed",
        f"{FOLDER}/mixed_test.py": "failed",
        f"{FOLDER}/child_test.py": "passed",
        f"{FOLDER}/kernels_test.py": "passed",
    }
    assert halve.snapshot() == before


def test_a_wheel_has_the_authors_names_and_is_tested_as_installed(halve):
    halve.write("gpu_test.py", GPU_TEST)
    halve.write("README.md", "")
    halve.write("factor.txt", "0.5")
    halve.append("halving.py", 'open(os.path.join(os.path.dirname(__file__), "factor.txt"))\n')
    halve.run("package", halve.root, "--wheel", OLD)

    (wheel,) = Path("dist").iterdir()
    names = zipfile.ZipFile(wheel).namelist()
    assert {name for name in names if "/" not in name} == {"halving.py", "factor.txt"}

    shutil.rmtree("dist")
    halve.run("adopt", halve.root, "--exclude", "factor.txt")
    halve.run("package", halve.root, "--wheel", OLD, status=1)
    assert not Path("dist").exists()


def test_a_fallback_to_python_is_no_evidence(halve):
    halve.write("halving.py", FALLBACK)
    halve.write("embedded.py", (halve.root / "test_halving.py").read_text())
    report = run_try(halve, halve.root, status=3)
    assert results_of_tests(report) == {f"{FOLDER}/test_halving.py": "not-run"}
    assert any("embedded.py: its cases were not run" in line for line in report["not_covered"])

    # With this file the folder's loader would be content, but the wheel does not have it.
    halve.write("halve.so", "left from an earlier build")
    halve.run("package", halve.root, "--wheel", OLD, status=3)
    assert not Path("dist").exists()


def test_an_old_build_is_told_from_another_projects_library(wheel_python):
    command = [wheel_python, "-B", "-c", LIBRARIES_COMPARED]
    assert subprocess.check_output(command, cwd=INSIDE, text=True).split() == ["True", "False"]


def test_a_plain_pytest_file_in_an_ordinary_set(user_ops):
    user_ops.write(f"files/{USER_TEST}", "def test_one(): pass\ndef test_two(): pass\n")
    (test,) = [each for each in run_try(user_ops, user_ops.root)["targets"] if each["is_test"]]
    assert [case["name"] for case in test["cases"]] == ["test_one", "test_two"]
