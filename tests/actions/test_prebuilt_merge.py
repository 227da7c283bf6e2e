"""One report is made of Bazel's and the swap's. It loses no failure, and gains no pass."""

import pytest

from tfpatch.actions.prebuilt_swap import merge
from tfpatch.effects.results.report import Command, Result, RunReport, TargetReport
from tfpatch.plan.swap.proof import FileCoverage

ROLL = "tensorflow/core/kernels/roll_op.cc"
TEST = "tensorflow/python/ops/manip_ops_test.py"
LABEL = "//tensorflow/python/ops:manip_ops_test"


def a_run(label, result, *, is_required=False, **fields):
    test = TargetReport(label=label, is_test=True, result=result, is_required=is_required)
    return RunReport(command=Command.TEST, targets=[test], **fields)


@pytest.mark.parametrize(
    ("in_bazel", "in_swap", "merged"),
    [
        (Result.NOT_RUN, Result.PASSED, Result.PASSED),
        (Result.PASSED, Result.FAILED, Result.FAILED),
        (Result.FAILED, Result.PASSED, Result.FAILED),
        (Result.PASSED, Result.NOT_RUN, Result.NOT_RUN),
    ],
)
def test_a_test_of_both_halves_is_listed_once(project, in_bazel, in_swap, merged):
    swapped = a_run(TEST, in_swap, is_required=True)
    report = merge(a_run(LABEL, in_bazel), swapped, project.packages)
    assert [(test.label, test.result) for test in report.tests] == [(LABEL, merged)]


def test_bazels_pass_does_not_speak_for_a_change_that_did_not_run(project):
    built = a_run("//other:test", Result.PASSED, missing_changes=[ROLL])

    unreached = a_run(TEST, Result.PASSED, coverage=[FileCoverage(path=ROLL, changed=(1,), ran=())])
    assert merge(built, unreached, project.packages).result is Result.NOT_RUN

    refused = a_run(TEST, Result.NOT_RUN, refusals={ROLL: "it needs newer code"})
    report = merge(built, refused, project.packages)
    assert report.result is Result.NOT_RUN
    assert report.missing_changes == [ROLL]
