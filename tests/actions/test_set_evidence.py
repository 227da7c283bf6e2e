"""In a run of several sets, none passes on the evidence for another."""

from tfpatch.actions.set_evidence import tests_by_path as own_tests_of
from tfpatch.actions.set_evidence import why_unproven
from tfpatch.effects.results.report import Command, Result, RunReport, TargetReport
from tfpatch.ground.system.files import Change, File
from tfpatch.plan.set_plan import SetPlan
from tfpatch.plan.swap.proof import FileCoverage


def a_plan(name, before, after, path="a.cc", tests=()):
    """Plan one change. Each letter of `before` and `after` is a line."""
    change = Change(
        path=path, before=File("\n".join(before).encode()), after=File("\n".join(after).encode())
    )
    return SetPlan(name=name, version="1", changes=(change,), tests=tests)


def proven(plans, *, changed=(), ran=(), **fields):
    """Name the sets for which a run speaks, given the coverage of a.cc."""
    coverage = [FileCoverage(path="a.cc", changed=changed, ran=ran)]
    report = RunReport(command=Command.TEST, coverage=coverage, **fields)
    names = []
    for plan in plans:
        if not why_unproven(plan, report, plans=plans, own_tests=own_tests_of(plan, report)):
            names.append(plan.name)
    return names


def a_test(result, **fields):
    return TargetReport(label="a_test.py", is_test=True, result=result, **fields)


def test_two_sets_in_one_file_each_need_a_line_of_their_own():
    plans = [a_plan("first", "abc", "abXc"), a_plan("second", "abXc", "YabXc")]
    assert proven(plans, changed=(1, 4), ran=(4,)) == ["first"]
    assert proven(plans, changed=(1, 4), ran=(1,)) == ["second"]


def test_a_deletion_beside_another_sets_lines_needs_all_lines_to_run():
    plans = [a_plan("deletes", "abc", "ab"), a_plan("adds", "ab", "Yab")]
    assert proven(plans, changed=(1, 3), ran=(1,)) == ["adds"]
    assert proven(plans, changed=(1, 3), ran=(1, 3)) == ["deletes", "adds"]


def test_a_line_that_a_later_set_replaces_has_not_run():
    plans = [a_plan("first", "abc", "aXc"), a_plan("second", "aXc", "aYc")]
    assert proven(plans, changed=(2,), ran=(2,)) == ["second"]


def test_a_passing_test_does_not_make_up_for_lines_that_did_not_run():
    plans = [a_plan("fix", "a", "b", tests=("a_test.py",))]
    assert not proven(plans, changed=(1,), targets=[a_test(Result.PASSED)])


def test_lines_that_ran_do_not_make_up_for_a_skipped_test_of_the_sets_own():
    plans = [a_plan("fix", "a", "b", tests=("a_test.py",))]
    skipped = a_test(Result.NOT_RUN, is_required=True)
    assert not proven(plans, changed=(1,), ran=(1,), targets=[skipped])


def test_a_set_with_no_swapped_file_needs_a_test_of_its_own():
    plans = [
        a_plan("tested", "a", "b", path="a_test.py"),
        a_plan("untested", "a", "b", path="README.md"),
    ]
    assert proven(plans, changed=(1,), ran=(1,), targets=[a_test(Result.PASSED)]) == ["tested"]


def test_a_sets_new_file_is_no_evidence_for_its_change_to_an_old_one():
    plan = a_plan("mixed", "abc", "aXc")
    new_file = Change(path="new.cc", before=None, after=File(b"Y"))
    plan = SetPlan(name="mixed", version="1", changes=(*plan.changes, new_file))
    coverage = [
        FileCoverage(path="a.cc", changed=(2,), ran=()),
        FileCoverage(path="new.cc", changed=(1,), ran=(1,), is_new=True),
    ]
    report = RunReport(command=Command.TEST, coverage=coverage)
    assert why_unproven(plan, report, plans=[plan], own_tests=[])


def test_a_set_whose_own_cases_were_skipped_does_not_pass_beside_another():
    plans = [a_plan("fix", "abc", "aXc", tests=("a_test.py",))]
    skipped = a_test(Result.PASSED, lacks_own_cases=True)
    assert proven(plans, changed=(2,), ran=(2,), targets=[skipped]) == []
