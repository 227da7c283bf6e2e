"""A test's verdict comes from what its framework reports, whatever it prints."""

import json
import os
import subprocess
import sys
from typing import NamedTuple

import pytest

from tfpatch.effects.results import junit
from tfpatch.effects.results.report import TargetReport
from tfpatch.effects.wheel.probe import INSIDE

# What run_test.py does, less its import of TensorFlow.
RUNNER = """import case_report, runpy, sys
case_report.start("report.xml", "scratch")
sys.argv = ["tests/a_test.py"]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
# A test file is a head with one case that passes, a few more lines, and a call of the framework.
HEAD = "import os, sys, unittest\nclass A(unittest.TestCase):\n  def test_a(self): pass\n"
MAIN = "\nunittest.main(exit=False)\n"
PYTEST_HEAD = "import os, pytest\ndef test_a(): pass\n"
PYTEST_MAIN = "\nif __name__ == '__main__': pytest.main([__file__])\n"
A_PASSED = ("A.test_a", "passed")
BETWEEN = ("(between cases)", "failed")


class Verdict(NamedTuple):
    result: str
    cases: list[tuple[str, str]]  # each name with its result


def read_verdict(folder):
    """Judge the report in a folder as that of a test which exited with 0."""
    cases = junit.read((folder / "report.xml").read_text())
    target = TargetReport(label="a_test", is_test=True, cases=cases)
    target.judge_by_cases()
    return Verdict(target.result, [(case.name, case.result) for case in cases])


@pytest.fixture
def verdict(tmp_path):
    """Runs the source of a test file, and returns the verdict on it."""

    def run(source):
        (tmp_path / "tests").mkdir()
        (tmp_path / "tests/a_test.py").write_text(source)
        environment = {"PYTHONPATH": str(INSIDE), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-B", "-c", RUNNER]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
        # The folder stands for the user's set, where no framework may leave a cache.
        assert os.listdir(tmp_path / "tests") == ["a_test.py"]
        return read_verdict(tmp_path)

    return run


def test_plain_unittest_passes(verdict):
    assert verdict(HEAD + MAIN) == ("passed", [A_PASSED])


def test_printing_a_summary_runs_no_case(verdict):
    assert verdict(HEAD + "print('Ran 3 tests in 0.1s\\n\\nOK\\n3 passed')") == ("failed", [])


def test_printing_a_failure_is_none(verdict):
    assert verdict(HEAD + "print('FAILED (failures=1)\\n1 failed')" + MAIN).result == "passed"


@pytest.mark.parametrize(
    ("more", "last_case"),
    [
        ("  def test_b(self): os._exit(0)", ("A.test_b", "failed")),
        ("  def test_b(self): sys.exit(0)", ("A.test_b", "failed")),
        ("  @classmethod\n  def tearDownClass(cls): sys.exit(0)", BETWEEN),
        ("  @classmethod\n  def tearDownClass(cls): os._exit(0)", BETWEEN),
        ("  def test_b(self): self._outcome.result.stop()\n  def test_c(self): 1 / 0", BETWEEN),
    ],
)
def test_an_early_end_fails_although_a_case_passed(verdict, more, last_case):
    result, cases = verdict(HEAD + more + MAIN)
    assert result == "failed"
    assert cases[0] == A_PASSED
    assert cases[-1] == last_case


@pytest.mark.parametrize(
    "more",
    [
        "  def test_b(self):\n    for n in (0, 1):\n      with self.subTest(n): assert n",
        "  @classmethod\n  def tearDownClass(cls): 1 / 0",
        "  @unittest.expectedFailure\n  def test_b(self): pass",
        "  def test_b(self): self.fail('\\x00 \\udc80 <&')",
    ],
    ids=["subtest", "fixture", "unexpected-success", "not-xml"],
)
def test_each_kind_of_failure_counts(verdict, more):
    result, cases = verdict(HEAD + more + MAIN)
    assert result == "failed"
    assert [case_result for _, case_result in cases] == ["passed", "failed"]


def test_a_later_run_does_not_hide_an_earlier_one(verdict):
    failing = "class B(unittest.TestCase):\n  def test_b(self): 1 / 0\n"
    runs = "unittest.main(defaultTest='B', exit=False)\nunittest.main(defaultTest='A')"
    assert verdict(HEAD + failing + runs) == ("failed", [("B.test_b", "failed"), A_PASSED])


def test_a_run_inside_a_case_is_not_the_files(verdict):
    inner = "  def test_b(self): unittest.FunctionTestCase(self.fail).run(unittest.TestResult())"
    assert verdict(HEAD + inner + MAIN) == ("passed", [A_PASSED, ("A.test_b", "passed")])


def test_pytest_passes(verdict):
    more = "import unittest\nclass B(unittest.TestCase):\n  def test_b(self): self.skipTest('no')"
    cases = [("test_a", "passed"), ("B.test_b", "skipped")]
    assert verdict(PYTEST_HEAD + more + PYTEST_MAIN) == ("passed", cases)


@pytest.mark.parametrize(
    "more",
    [
        "def test_b(): assert False",
        "def test_b(): os._exit(0)",
        "def test_b(): pytest.exit('enough', returncode=0)",
        "def test_b(no_such_fixture): pass",
        "if __name__ != '__main__': raise ImportError",
        "pytestmark = pytest.mark.skip",
    ],
)
def test_pytest_fails_although_its_status_is_dropped(verdict, more):
    result, cases = verdict(PYTEST_HEAD + more + PYTEST_MAIN)
    assert result == "failed"
    _, last_result = cases[-1]
    assert last_result != "passed"


@pytest.mark.wheel
def test_the_runner_for_bazel_writes_the_report(tmp_path, wheel_python):
    """tf.test.main's own report must not replace ours, and its test_session is no case."""
    nothing = {"library": None, "generated": {}, "api_defs": [], "modules": {}, "public": []}
    (tmp_path / "description.json").write_text(json.dumps(nothing))
    second_run = (
        "del A\n"
        "import tensorflow as tf\n"
        "class B(tf.test.TestCase):\n"
        "  def setUp(self): pass\n"
        "  def test_b(self): pass\n"
        "tf.test.main()"
    )
    (tmp_path / "a_test.py").write_text(HEAD + MAIN + second_run)

    command = [wheel_python, "-B", INSIDE / "run_test.py", "description.json", "a_test.py"]
    environment = {**os.environ, "XML_OUTPUT_FILE": str(tmp_path / "report.xml")}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert read_verdict(tmp_path) == ("passed", [A_PASSED, ("B.test_b", "passed")])


def test_a_cases_name_is_the_same_in_every_process(verdict):
    with_address = "  def id(self): return f'{super().id()} ({object()})'\n"
    assert verdict(HEAD + with_address + MAIN).cases == [("A.test_a (<object object>)", "passed")]
