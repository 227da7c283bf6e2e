"""Judging a test by build events that the sample tree cannot easily make Bazel send."""

import json

import pytest

from tfpatch.effects.bazel import outcomes
from tfpatch.effects.bazel.events import Events
from tfpatch.effects.results.report import Command, Result
from tfpatch.ground.text.starlark.labels import Label

TEST = "//a:test"
A_PASS = "<testsuite><testcase name='a'/></testsuite>"
A_FAILURE = "<testsuite><testcase name='a'><failure/></testcase></testsuite>"
NO_CASE = "<testsuite/>"
# What Bazel writes for a test that wrote no report.
STAND_IN = (
    "<testsuite><testcase name='test'/><system-out>Generated test.log</system-out></testsuite>"
)


@pytest.fixture
def attempt(tmp_path):
    """Makes the event of one attempt at the test. With no XML, its report is in a remote cache."""

    def make(xml, *, status="PASSED", run=1, shard=1, number=1):
        uri = "bytestream://cache/blobs/0"
        if xml is not None:
            report = tmp_path / f"{run}-{shard}-{number}.xml"
            report.write_text(xml)
            uri = report.as_uri()
        return {
            "id": {"testResult": {"label": TEST, "run": run, "shard": shard, "attempt": number}},
            "testResult": {
                "status": status,
                "testActionOutput": [{"name": "test.xml", "uri": uri}],
            },
        }

    return make


def judge(*events, kind="py_test", exit_status=0, is_own=True):
    configured = {"id": {"targetConfigured": {"label": TEST}}, "configured": {"targetKind": kind}}
    lines = [json.dumps(event) for event in (configured, *events)]
    return outcomes.report_of(
        Events(lines, exit_status),
        {Label.parse(TEST): True},
        Command.TEST,
        is_own=lambda label: is_own,
    )


def test_a_test_whose_report_stayed_in_a_remote_cache_has_not_passed(attempt):
    report = judge(attempt(None), kind="cc_test")
    assert report.result is Result.NOT_RUN
    assert "its report of cases was not downloaded" in report.targets[0].cause


def test_bazels_stand_in_report_passes_a_script_and_not_a_python_test(attempt):
    assert judge(attempt(STAND_IN), kind="sh_test").result is Result.PASSED
    assert judge(attempt(STAND_IN), kind="py_test").result is Result.FAILED


def test_running_no_case_fails_only_a_sets_own_test(attempt):
    assert judge(attempt(NO_CASE), is_own=True).result is Result.FAILED
    assert judge(attempt(NO_CASE), is_own=False).result is Result.NOT_RUN


def test_a_repeated_case_has_its_worst_result(attempt):
    report = judge(attempt(A_PASS, run=1), attempt(A_FAILURE, run=2), attempt(A_PASS, run=3))
    assert report.result is Result.FAILED
    assert len(report.targets[0].cases) == 1


def test_a_later_shards_pass_does_not_hide_a_failed_case(attempt):
    report = judge(attempt(A_FAILURE, shard=1), attempt(A_PASS, shard=2))
    assert report.result is Result.FAILED


def test_a_test_that_passes_on_a_retry_is_called_flaky(attempt):
    summary = {"id": {"testSummary": {"label": TEST}}, "testSummary": {"overallStatus": "FLAKY"}}
    retry = attempt(A_PASS, number=2)
    report = judge(retry, attempt(A_FAILURE, status="FAILED", number=1), summary)
    assert report.result is Result.PASSED
    assert report.targets[0].cause == "flaky"


def test_a_timeout_fails_although_the_cases_so_far_passed(attempt):
    report = judge(attempt(A_PASS, status="TIMEOUT"))
    assert report.result is Result.FAILED
    assert report.targets[0].cause == "timeout"


def test_a_failure_of_bazel_fails_the_run_although_every_target_passed(attempt):
    report = judge(attempt(A_PASS), exit_status=1)
    assert report.problems == ["Bazel failed with status 1"]
