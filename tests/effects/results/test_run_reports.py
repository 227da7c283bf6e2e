"""The verdict on a run, and its JUnit XML. A run passes only on evidence."""

from xml.etree import ElementTree

import pytest

from tfpatch.effects.results import junit, logs
from tfpatch.effects.results.report import (
    Case,
    CaseVerdict,
    Command,
    Result,
    RunReport,
    TargetReport,
    overall,
    why_untested,
)


def a_test(result, **fields):
    return TargetReport(label="//a:test", is_test=True, result=result, **fields)


def a_library(result):
    return TargetReport(label="//a:library", is_test=False, result=result)


def a_test_run(*targets, **fields):
    return RunReport(command=Command.TEST, targets=list(targets), **fields)


def test_a_library_that_built_passes_a_build_and_not_a_test_run():
    targets = [a_library(Result.BUILT)]
    assert RunReport(command=Command.BUILD, targets=targets).result is Result.PASSED
    assert RunReport(command=Command.TEST, targets=targets).result is Result.NOT_RUN


def test_a_problem_fails_a_run_whose_tests_passed():
    report = a_test_run(a_test(Result.PASSED), problems=["tf.x is not in the generated API"])
    assert report.result is Result.FAILED


def test_only_a_required_test_that_was_not_run_spoils_a_pass():
    passed = a_test(Result.PASSED)
    optional = a_test(Result.NOT_RUN)
    required = a_test(Result.NOT_RUN, is_required=True)
    assert a_test_run(passed, optional).result is Result.PASSED
    assert a_test_run(passed, required).result is Result.NOT_RUN


def test_a_required_sets_test_does_not_speak_for_the_set_that_was_asked_for():
    passed = a_test(Result.PASSED)
    untested = {"asked": why_untested([])}
    assert a_test_run(passed, sets=untested).result is Result.NOT_RUN

    report = a_test_run(passed, sets={**untested, "tested": why_untested([passed])})
    assert report.result is Result.PASSED
    assert report.untested_sets == {"asked": "it has no test that can run this way"}


def test_a_failure_with_no_cause_still_leaves_its_set_untested():
    assert why_untested([a_test(Result.FAILED)]) == "its tests failed"


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([], Result.NOT_RUN),
        ([Result.PASSED, Result.PASSED], Result.PASSED),
        ([Result.PASSED, Result.NOT_RUN], Result.NOT_RUN),
        ([Result.NOT_RUN, Result.FAILED], Result.FAILED),
    ],
)
def test_several_runs_pass_only_if_each_does(results, expected):
    assert overall(results) is expected


def test_the_results_keep_their_released_names_and_statuses():
    statuses = {result.value: result.exit_status for result in Result}
    assert statuses == {"passed": 0, "built": 0, "analysed": 0, "failed": 1, "not-run": 3}


@pytest.mark.parametrize(
    ("result", "failures", "skipped"), [(Result.FAILED, "1", "0"), (Result.NOT_RUN, "0", "1")]
)
def test_junit_shows_a_targets_result_that_its_cases_hide(result, failures, skipped):
    passed_case = Case(name="a", result=CaseVerdict.PASSED)
    report = a_test_run(a_test(result, cause="a NUL: \0", cases=[passed_case]))
    root = ElementTree.fromstring(junit.write(junit.suites_of(report)))
    assert root.attrib == {
        "name": "tfpatch",
        "tests": "2",
        "failures": failures,
        "skipped": skipped,
    }


def test_junit_shows_a_problem_as_a_failure():
    report = a_test_run(problems=["the library did not link\nundefined symbol"])
    [case] = junit.read(junit.write(junit.suites_of(report)).decode())
    assert case.name == "tfpatch.the library did not link"
    assert case.result is CaseVerdict.FAILED


def test_a_compilers_first_error_keeps_the_lines_that_lead_to_it():
    lines = ["a.cc:1: warning: unused", "In file included from a.cc:2:", "tensor.h:3: error: no"]
    assert logs.first_errors("\n".join(lines)) == "\n".join(lines[1:])
