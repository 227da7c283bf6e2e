"""A changed kernel runs in place of the wheel's, and passes only if its changed lines ran."""

import pytest
from stand_ins import KERNEL, NEW_KERNEL, OLD_KERNEL, TEST, cases_of, python_test, try_change

from tfpatch.effects.swap import workers
from tfpatch.effects.wheel import install, probe
from tfpatch.plan.swap.choices import Breadth

pytestmark = pytest.mark.wheel

SEES_CHANGE = "testNew: self.assertEqual(self.evaluate(tf.nn.l2_loss([2.0])), 42)"
SEES_STOCK = "testOld: self.assertEqual(self.evaluate(tf.nn.l2_loss([2.0])), 2)"
USES_OP = "testRuns: self.evaluate(tf.nn.l2_loss([2.0]))"
UNRELATED = "testOther: self.assertEqual(1, 1)"
ALWAYS_FAILS = "testBroken: tf.nn.l2_loss([2.0]); self.fail()"


@pytest.fixture(scope="module")
def pool(wheel_python):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")  # as it is by default on many processors
        with workers.opened(probe.probe(wheel_python)) as opened:
            yield opened


def try_kernel(pool, *, old_cases=(), new_cases=(), opening="", **request):
    before = {KERNEL: OLD_KERNEL, TEST: python_test(*old_cases, opening=opening)}
    after = {KERNEL: NEW_KERNEL}
    if new_cases:
        after[TEST] = python_test(*old_cases, *new_cases, opening=opening)
    return try_change(pool, before, after, **request)


def test_the_changed_kernel_runs_and_the_baseline_shows_the_difference(pool):
    report = try_kernel(pool, new_cases=[SEES_CHANGE], baseline=True)
    assert report.result == "passed"
    assert cases_of(report)["testNew"].baseline == "failed"
    [coverage] = report.coverage
    assert (coverage.path, coverage.changed, coverage.ran) == (KERNEL, (15, 16), (15, 16))


def test_the_wheels_symbols_do_not_win():
    # That shows only on a wheel whose symbols are global, and with no redirect to make up for it.
    python = install.python_with(install.parse_release("2.21.0"), print)
    with workers.opened(probe.probe(str(python))) as new_pool:
        report = try_kernel(new_pool, new_cases=[SEES_CHANGE], is_for_hotfix=True)
    assert report.result == "passed"


def test_a_release_without_priorities_takes_the_changed_kernel():
    python = install.python_with(install.parse_release("1.15.5"), print)
    # In that release's C++14, only an optimiser lets this constant do without a definition.
    constant = "struct Limits { static constexpr int kLeast = 1; };\n"
    constant += "int Clamped(int value) { return std::max(value, Limits::kLeast); }\n"
    before = {KERNEL: OLD_KERNEL + constant}
    after = {KERNEL: NEW_KERNEL + constant, TEST: python_test(SEES_CHANGE)}
    with workers.opened(probe.probe(str(python))) as old_pool:
        assert try_change(old_pool, before, after).result == "passed"


def test_stock_code_that_the_wheel_was_built_without_is_compiled_from_the_tree(pool):
    unbuilt = {
        "tensorflow/core/util/answer.h": "int Answer();\n",
        "tensorflow/core/util/answer.cc": "int Answer() { return 42; }\n",
    }
    include = '#include "tensorflow/core/util/answer.h"\n'
    after = {
        KERNEL: include + OLD_KERNEL.replace("answer = 0", "answer = Answer()"),
        TEST: python_test(SEES_CHANGE),
    }
    assert try_change(pool, {KERNEL: OLD_KERNEL, **unbuilt}, after).result == "passed"


def test_onednn_does_not_run_its_own_kernel_instead(pool):
    case = """testPool:
        pool = tf.function(lambda x: tf.nn.avg_pool2d(x, 2, 2, "VALID"))
        self.assertAllEqual(pool(tf.ones([1, 2, 2, 1])), 42)"""
    report = try_kernel(pool, new_cases=[case])
    assert report.result == "passed"
    assert "oneDNN was off" in str(report.notes)


def test_an_op_that_runs_on_import_has_the_changed_kernel_and_proves_nothing(pool):
    case = "testEarly: self.assertEqual(EARLY, 42)"
    report = try_kernel(pool, new_cases=[case], opening="EARLY = tf.nn.l2_loss([2.0]).numpy()")
    assert cases_of(report)["testEarly"].result == "passed"
    assert report.result == "not-run"


def test_an_op_that_is_optimised_away_proves_nothing(pool):
    case = """testPruned:
        unused = tf.function(lambda x: [tf.nn.l2_loss(x), x][1])
        self.assertAllEqual(unused(tf.ones([1])), [1])"""
    report = try_kernel(pool, new_cases=[case])
    assert cases_of(report)["testPruned"].result == "passed"
    assert report.coverage[0].ran == ()
    assert report.result == "not-run"


def test_a_new_case_that_skips_is_not_made_up_for_by_an_old_one(pool):
    report = try_kernel(pool, old_cases=[USES_OP], new_cases=["testNew: self.skipTest('v1 only')"])
    assert report.coverage[0].ran
    assert report.result == "not-run"


def test_a_change_with_no_case_of_its_own_gets_the_tests_of_its_op(pool):
    report = try_kernel(pool, old_cases=[SEES_STOCK])
    assert cases_of(report)["testOld"].result == "failed"
    assert report.result == "failed"


def test_a_wider_scope_finds_what_the_change_breaks(pool):
    cases = {"old_cases": [SEES_STOCK], "new_cases": [SEES_CHANGE]}
    assert list(cases_of(try_kernel(pool, **cases))) == ["testNew"]

    report = try_kernel(pool, **cases, breadth=Breadth.UPSTREAM, baseline=True)
    assert list(cases_of(report)) == ["testNew", "testOld"]
    assert cases_of(report)["testOld"].baseline == "passed"
    assert report.result == "failed"


def test_a_case_that_fails_on_stock_too_is_not_blamed_and_is_no_proof(pool):
    options = {"breadth": Breadth.UPSTREAM, "baseline": True}
    report = try_kernel(pool, old_cases=[ALWAYS_FAILS], new_cases=[SEES_CHANGE], **options)
    assert cases_of(report)["testBroken"].is_excused
    assert report.result == "passed"

    report = try_kernel(pool, old_cases=[ALWAYS_FAILS, UNRELATED], **options)
    assert report.coverage[0].ran == ()
    assert report.result == "not-run"


def test_a_new_case_that_fails_either_way_is_never_excused(pool):
    report = try_kernel(pool, new_cases=[ALWAYS_FAILS, SEES_CHANGE], baseline=True)
    assert report.result == "failed"


def test_the_test_half_of_a_fix_fails_alone(pool):
    before = {KERNEL: OLD_KERNEL, TEST: python_test(UNRELATED)}
    after = {TEST: python_test(UNRELATED, SEES_CHANGE)}
    assert try_change(pool, before, after, baseline=True).result == "failed"


def test_a_crash_names_its_line_and_the_later_cases_still_run_with_a_baseline(pool):
    crash = "testAborts: tf.nn.l2_loss(tf.ones([13]))"
    report = try_kernel(pool, new_cases=[crash, SEES_CHANGE], baseline=True)
    [test] = report.tests
    assert "SIGABRT" in test.cause
    assert f"{KERNEL}:15" in test.log_tail
    assert cases_of(report)["testNew"].result == "passed"


def test_an_expression_chooses_cases_and_one_that_matches_none_is_no_pass(pool):
    cases = {"old_cases": [SEES_STOCK, USES_OP], "new_cases": [SEES_CHANGE]}
    report = try_kernel(pool, **cases, expression="l2loss and not (old or new)")
    assert list(cases_of(report)) == ["testRuns"]
    assert try_kernel(pool, **cases, expression="misspelt").result == "not-run"


def test_a_test_that_needs_a_missing_package_is_not_run(pool):
    report = try_kernel(pool, new_cases=[SEES_CHANGE], opening="import no_such_package")
    assert "no_such_package" in report.tests[0].cause
    assert report.result == "not-run"


def test_a_test_that_needs_bazels_launcher_is_not_run(pool):
    opening = "from tensorflow.python.distribute import multi_process_runner as runner\n"
    report = try_kernel(pool, new_cases=[SEES_CHANGE], opening=opening + "runner.test_main()")
    assert "launcher" in report.tests[0].cause
    assert report.result == "not-run"


def test_a_module_that_runs_an_op_on_import_cannot_leave_the_stock_kernel_in_use(pool):
    module = "tensorflow/python/ops/standard_ops.py"
    package = pool.wheel.package.removesuffix("__init__.py")
    with open(package + module.removeprefix("tensorflow/")) as stream:
        stock = stream.read()
    early = "from tensorflow.python.ops import gen_nn_ops\ngen_nn_ops.l2_loss([2.0])\n"
    before = {KERNEL: OLD_KERNEL, module: stock}
    after = {KERNEL: NEW_KERNEL, module: stock + early, TEST: python_test(SEES_STOCK)}
    report = try_change(pool, before, after)
    assert "ran an op" in str(report.problems)
    assert report.result == "failed"


def test_a_new_op_runs_beside_a_changed_kernel_and_is_no_proof_of_it(pool):
    new_op = {
        "tensorflow/core/user_ops/twice_op.cc": (
            '#include "tensorflow/core/framework/op.h"\n'
            '#include "tensorflow/core/framework/shape_inference.h"\n'
            'REGISTER_OP("Twice").Output("y: float").SetShapeFn([](auto* context) {\n'
            "  context->set_output(0, context->Vector(2));\n"
            "  return absl::OkStatus();\n"
            "});\n"
        )
    }
    case = """testTwice:
        with tf.Graph().as_default():
          self.assertEqual(tf.raw_ops.Twice().shape, [2])"""
    before = {KERNEL: OLD_KERNEL}
    after = {**new_op, KERNEL: NEW_KERNEL, TEST: python_test(case)}
    report = try_change(pool, before, after)
    assert [bool(file.ran) for file in report.coverage] == [False, True]
    assert report.result == "not-run"

    after[TEST] = python_test(case, SEES_CHANGE)
    assert try_change(pool, before, after).result == "passed"
