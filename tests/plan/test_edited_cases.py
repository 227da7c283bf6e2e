"""The cases that a change to a test brings."""

import pytest
from small_changes import edited, spelt, tree_of

from tfpatch.plan.run import on_tree
from tfpatch.plan.swap import edited_cases

FOLDER = "tensorflow/python/kernel_tests"
TEST = f"{FOLDER}/spin_op_test.py"
PYTHON = '''\
"""Tests of Spin."""
import numpy as np

SIZE = 3

def make_input():
  return np.ones(SIZE)

class SpinTest(test.TestCase):
  def setUp(self):
    self.seed = 1

  def _check(self, x):
    self.assertEqual(x, 10)

  def testSmall(self):
    self._check(make_input())

  def testEmpty(self):
    spin([])

class FastSpinTest(SpinTest):
  def _check(self, x):
    self.assertEqual(x, 20)

class OtherTest(test.TestCase):
  def _check(self, x):
    self.assertEqual(x, 30)

  def testOther(self):
    self._check(0)

def test_plain():
  assert 40

if __name__ == "__main__":
  test.main()
'''
EMPTY_CASE = "  def testEmpty(self):\n    spin([])\n"
ALL_OF_SPIN = {
    "SpinTest.testSmall",
    "SpinTest.testEmpty",
    "FastSpinTest.testSmall",
    "FastSpinTest.testEmpty",
}

CPP_TEST = "tensorflow/core/kernels/spin_op_test.cc"
CPP = """\
#include "spin.h"
namespace {
constexpr int kSize = 3;
class SpinTest : public OpsTestBase {
 protected:
  void SetUp() override { Seed(1); }
  void MakeOp() { Resize(kSize); }
};
TEST_F(SpinTest, Small) { MakeOp(); }
TEST_F(SpinTest, Empty) { Check(10); }
TEST_P(WideTest, Each) { Check(GetParam()); }
INSTANTIATE_TEST_SUITE_P(Sizes, WideTest, Values(20));
#define SPIN_CASE(T) TEST(Typed, T) { Check(30); }
SPIN_CASE(float);
#if 0
TEST(Hidden, Off) {}
#endif
BENCHMARK(BM_Spin)->Arg(40);
}  // namespace
"""

BASE = f"{FOLDER}/spin_test_base.py"
WITH_BASE = {
    BASE: (
        "def make_input():\n  return 1\n"
        "class SpinBase(test.TestCase):\n  def testShared(self):\n    spin(2)\n"
    ),
    TEST: (
        "from tensorflow.python.kernel_tests import spin_test_base as base\n"
        "class SpinTest(base.SpinBase):\n"
        "  def testOwn(self):\n    base.make_input()\n"
        "  def testApart(self):\n    spin(3)\n"
    ),
    f"{FOLDER}/other_test.py": "class OtherTest:\n  def testShared(self):\n    make_input()\n",
}


def chosen(texts, path, old, new):
    return spelt(edited_cases.of_change(edited(texts, path, old, new)))


@pytest.mark.parametrize(
    ("old", "new", "cases"),
    [
        (EMPTY_CASE, EMPTY_CASE + "  def testNew(self):\n    spin(1)\n", {"SpinTest.testNew"}),
        ("  def testEmpty", "  @only_v2\n  def testEmpty", {"SpinTest.testEmpty"}),
        ("SIZE = 3", "SIZE = 4", {"SpinTest.testSmall"}),
        ("numpy as np", "other as np", {"SpinTest.testSmall"}),
        ("x, 10", "x, 11", {"SpinTest.testSmall"}),
        ("x, 20", "x, 21", {"FastSpinTest.testSmall"}),
        ("x, 30", "x, 31", {"OtherTest.testOther"}),
        ("seed = 1", "seed = 2", ALL_OF_SPIN),
        ("  def setUp(self):\n    self.seed = 1\n", "", ALL_OF_SPIN),
        ("class OtherTest", "@eagerly\nclass OtherTest", {"OtherTest.testOther"}),
        ("assert 40", "assert 41", {".test_plain"}),
    ],
)
def test_an_edit_selects_the_python_cases_that_reach_it(old, new, cases):
    assert chosen({TEST: PYTHON}, TEST, old, new) == {TEST: cases}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import numpy", "import os\nimport numpy"),
        ("spin([])", "spin(\n        [])  # nothing"),
        ("    spin([])", '    """Nothing."""\n    spin([])'),
        (EMPTY_CASE, ""),
        ("def testEmpty", "def disabled_testEmpty"),
    ],
)
def test_an_edit_that_bears_on_no_python_case_selects_none(old, new):
    assert chosen({TEST: PYTHON}, TEST, old, new) == {}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  test.main()", "  add_cases()\n  test.main()"),
        ("def test_plain", "setattr(SpinTest, 'testMade', made)\ndef test_plain"),
        ("def test_plain", "class HeirTest(elsewhere.Base):\n  pass\ndef test_plain"),
        ("spin([])", "spin(["),
    ],
)
def test_a_python_edit_whose_cases_cannot_be_named_selects_the_whole_file(old, new):
    assert chosen({TEST: PYTHON}, TEST, old, new) == {TEST: None}


def test_an_edited_maker_of_cases_selects_the_whole_file():
    text = (
        "def make():\n  return lambda self: spin(1)\n"
        "class SpinTest:\n  def testOne(self):\n    pass\n"
        "for n in range(3):\n  setattr(SpinTest, f'test{n}', make())\n"
    )
    assert chosen({TEST: text}, TEST, "spin(1)", "spin(2)") == {TEST: None}


@pytest.mark.parametrize(
    ("old", "new", "cases"),
    [
        ("Check(10); }", "Check(10); }\nTEST(More, New) {}", {"More.New"}),
        ("kSize = 3", "kSize = 4", {"SpinTest.Small"}),
        ("Seed(1)", "Seed(2)", {"SpinTest.Small", "SpinTest.Empty"}),
        ("Values(20)", "Values(21)", {"WideTest.Each"}),
        ("Check(30)", "Check(31)", None),
        ("#if 0", "#if 1", None),
    ],
)
def test_an_edit_selects_the_googletest_cases_that_reach_it(old, new, cases):
    assert chosen({CPP_TEST: CPP}, CPP_TEST, old, new) == {CPP_TEST: cases}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"spin.h"', '"spin.h"\n#include <vector>'),
        ("Check(10);", "Check(10);  // ten\n"),
        ("Arg(40)", "Arg(41)"),
    ],
)
def test_an_edit_that_bears_on_no_googletest_case_selects_none(old, new):
    assert chosen({CPP_TEST: CPP}, CPP_TEST, old, new) == {}


def test_a_case_in_a_base_module_runs_in_the_tests_that_import_it():
    assert chosen(WITH_BASE, BASE, "spin(2)", "spin(4)") == {TEST: {"SpinBase.testShared"}}


def test_a_helper_in_a_base_module_selects_only_the_cases_that_call_it():
    assert chosen(WITH_BASE, BASE, "return 1", "return 2") == {TEST: {"SpinTest.testOwn"}}


def test_added_and_named_tests_run_whole_and_deleted_ones_do_not():
    named = f"{FOLDER}/named_test.py"
    planned = on_tree.plan(
        base=tree_of({CPP_TEST: CPP, named: PYTHON}),
        tree=tree_of({TEST: PYTHON, named: PYTHON}),
        paths=[TEST, CPP_TEST],
        named_tests=[named],
    )
    assert spelt(edited_cases.of_change(planned)) == {TEST: None, named: None}
