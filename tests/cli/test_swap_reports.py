"""What a user reads after a change to existing code: the text, JSON and JUnit XML."""

from xml.etree import ElementTree

from tfpatch.cli.views import reports
from tfpatch.effects.results import junit
from tfpatch.effects.results.report import (
    Case,
    CaseVerdict,
    Command,
    Result,
    RunReport,
    TargetReport,
)
from tfpatch.plan.swap.proof import FileCoverage

PASSED = CaseVerdict.PASSED
FAILED = CaseVerdict.FAILED
COVERED = FileCoverage(path="a.cc", changed=(3, 4, 5, 6, 9), ran=(3,))
UNREACHED = FileCoverage(path="b.cc", changed=(7,), ran=())


def a_run(*cases, coverage=(COVERED,), **fields):
    test = TargetReport(label="a_test.py", is_test=True, cases=list(cases))
    test.judge_by_cases()
    return RunReport(command=Command.TEST, targets=[test], coverage=list(coverage), **fields)


def shown(report, capsys):
    reports.show(report)
    return capsys.readouterr().out


def as_xml(report):
    return ElementTree.fromstring(junit.write(junit.suites_of(report)))


def test_a_pass_names_the_lines_and_files_that_did_not_run(capsys):
    report = a_run(Case(name="A.test", result=PASSED), coverage=[COVERED, UNREACHED])
    text = shown(report, capsys)

    assert "a.cc: 1 of 5 changed lines ran; not lines 4-6, 9\n" in text
    assert "b.cc: not covered" in text
    assert text.endswith("1 of 6 changed lines ran. Result: passed. Not covered: b.cc.\n")
    assert reports.as_json(report)["coverage"][0]["not_run"] == (4, 5, 6, 9)


def test_passing_cases_that_reach_no_changed_line_do_not_look_green(capsys):
    report = a_run(Case(name="A.test", result=PASSED), coverage=[UNREACHED])
    assert "Result: not run. No case that passed ran a changed line." in shown(report, capsys)
    assert as_xml(report).attrib["skipped"] == "1"


def test_a_refusal_is_on_the_last_line_and_in_junit(capsys):
    report = RunReport(command=Command.TEST, refusals={"a.cu.cc": "it is GPU code"})
    text = shown(report, capsys)
    assert "a.cu.cc: refused: it is GPU code" in text
    assert text.endswith("Result: not run. Refused: a.cu.cc.\n")
    assert as_xml(report).find(".//skipped").get("message") == "refused: it is GPU code"


def test_an_excused_case_is_no_failure_anywhere(capsys):
    report = a_run(
        Case(name="A.new", result=PASSED, baseline=FAILED, baseline_crashed=True),
        Case(name="A.old", result=FAILED, baseline=FAILED, is_excused=True),
        baseline="the stock wheel",
    )
    text = shown(report, capsys)

    assert report.result is Result.PASSED
    assert "A.new crashes on the stock wheel, and passes with the change" in text
    assert "The change mends 1 case. 1 case fails either way" in text.splitlines()[-1]
    assert as_xml(report).attrib["failures"] == "0"


def test_a_broken_case_is_named_and_fails(capsys):
    report = a_run(Case(name="A.old", result=FAILED, baseline=PASSED), baseline="the stock wheel")
    assert "A.old passes on the stock wheel, and fails with the change" in shown(report, capsys)
    assert as_xml(report).attrib["failures"] == "1"


def test_a_baseline_that_shows_no_difference_says_so(capsys):
    report = a_run(Case(name="A.new", result=PASSED, baseline=PASSED), baseline="the stock wheel")
    assert "No case tells the change from the stock wheel." in shown(report, capsys)
