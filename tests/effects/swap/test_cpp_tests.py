"""C++ tests, built with googletest and run in the worker. Their harness is a small one of ours."""

import pytest

from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.results.report import Result
from tfpatch.effects.swap import gcov, trial, workers
from tfpatch.effects.wheel import probe
from tfpatch.ground.system.files import File
from tfpatch.ground.system.say import say_nothing
from tfpatch.model.tree.view import EmptyTree, Overlay
from tfpatch.plan.run import on_tree
from tfpatch.plan.swap.choices import Request

pytestmark = pytest.mark.wheel

FOLDER = "tensorflow/core/kernels"

# The wheel has none of this. Only the harness's header leads to its source, and only that source
# leads to `even.cc`.
HARNESS = {
    "harness.h": "int AnEvenNumber();\nint OnlyInAFullBuild();\n",
    "harness.cc": f'#include "{FOLDER}/even.h"\nint AnEvenNumber() {{ return Twice(4); }}\n',
    "even.h": "int Twice(int number);\n",
    "even.cc": "int Twice(int number) { return 2 * number; }\n",
}
NEW_CODE = {
    "halve.h": "int Halve(int number);\n",
    "halve.cc": """\
#include <cstdlib>
int Halve(int number) {
  if (number < 0) {
    std::abort();
  }
  if (number == 1) {
    return 1;
  }
  return number / 2;
}
""",
}
LINE_FOR_ONE = 7
LINE_FOR_OTHERS = 9

OPENING = f"""\
#include <gtest/gtest.h>
#include "benchmark/benchmark.h"
#include "{FOLDER}/halve.h"
#include "{FOLDER}/harness.h"
"""
EVERY_KIND_OF_CASE = """\
TEST(HalveDeathTest, Negative) { EXPECT_DEATH(Halve(-1), ""); }

class Evens : public testing::TestWithParam<int> {};
TEST_P(Evens, Exact) { EXPECT_EQ(2 * Halve(GetParam()), GetParam()); }
INSTANTIATE_TEST_SUITE_P(Some, Evens, testing::Values(AnEvenNumber()));

class Last : public testing::TestWithParam<int> {};
TEST_P(Last, Crashes) { Halve(GetParam()); }
INSTANTIATE_TEST_SUITE_P(Some, Last, testing::Values(-1));

TEST(Halve, Wrong) { EXPECT_EQ(Halve(1), 0); }
TEST(Halve, Skips) { GTEST_SKIP(); }
TEST(Halve, DISABLED_Off) {}

void BM_Halve(benchmark::State& state) { for (auto _ : state) OnlyInAFullBuild(); }
BENCHMARK(BM_Halve)->Arg(1);
"""


@pytest.fixture(scope="module")
def pool(wheel_python):
    with workers.opened(probe.probe(str(wheel_python))) as opened:
        yield opened


def run(pool, *, before, after):
    """Test a change to the kernels' folder, and return the report and its tests by file name."""
    base = Overlay(EmptyTree(), in_folder(HARNESS | before))
    changed = in_folder(NEW_CODE | after)
    report = trial.run(
        on_tree.plan(base=base, tree=Overlay(base, changed), paths=changed),
        request=Request(),
        pool=pool,
        settings=Settings(toolchain=gcov.toolchain_for_coverage(None, say_nothing)),
        tree_is_stock=True,
        say=say_nothing,
    )
    return report, {test.label.removeprefix(f"{FOLDER}/"): test for test in report.tests}


def in_folder(texts):
    return {f"{FOLDER}/{name}": File(text.encode()) for name, text in texts.items()}


def test_only_a_case_that_ran_to_a_pass_counts(pool):
    report, tests = run(pool, before={}, after={"halve_test.cc": OPENING + EVERY_KIND_OF_CASE})

    cases = {case.name: case for case in tests["halve_test.cc"].cases}
    assert {name: case.result for name, case in cases.items()} == {
        "HalveDeathTest.Negative": "passed",
        "Some/Evens.Exact/0": "passed",
        "Halve.Wrong": "failed",
        "Halve.Skips": "skipped",
        "Halve.DISABLED_Off": "skipped",
        "Some/Last.Crashes/0": "failed",
    }
    assert "halve_test.cc:15" in cases["Halve.Wrong"].message
    assert "SIGABRT" in cases["Some/Last.Crashes/0"].message
    assert report.result is Result.FAILED

    ran = {file.path: file.ran for file in report.coverage}[f"{FOLDER}/halve.cc"]
    assert LINE_FOR_OTHERS in ran
    assert LINE_FOR_ONE not in ran


def test_a_test_that_cannot_be_built_fails_only_by_the_changes_fault(pool):
    sound = "int main() { return 0; }\n"
    unsound = "int main() { return no_such_name; }\n"
    _, tests = run(
        pool,
        before={
            "broken_test.cc": sound,
            "never_built_test.cc": unsound,
            "aid_test_util.h": "int Aid();\n",
            "aid_test_util.cc": "int Aid() { return 0; }\n",
        },
        after={
            "broken_test.cc": unsound,
            "never_built_test.cc": unsound.replace("no_such", "another"),
            "aid_test_util.cc": "int Aid() { return no_such_name; }\n",
            "aided_test.cc": '#include "aid_test_util.h"\nint aid = Aid();\n',
            "generated_test.cc": '#include "tensorflow/cc/ops/halve_ops.h"\n',
            "hidden_test.cc": OPENING + "TEST(Hidden, Calls) { OnlyInAFullBuild(); }\n",
        },
    )

    assert {name: test.result for name, test in tests.items()} == {
        "broken_test.cc": Result.FAILED,
        "aided_test.cc": Result.FAILED,
        "never_built_test.cc": Result.NOT_RUN,
        "generated_test.cc": Result.NOT_RUN,
        "hidden_test.cc": Result.NOT_RUN,
    }
    assert "no_such_name" in tests["broken_test.cc"].log_tail
    assert "halve_ops.h" in tests["generated_test.cc"].cause
    assert "OnlyInAFullBuild" in tests["hidden_test.cc"].cause
