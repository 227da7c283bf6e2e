"""Errors keep their facts as attributes, and print them in the released form."""

import pickle

import pytest

from tfpatch.ground.system.errors import Misfit, Problem, Refused, lines_of


@pytest.mark.parametrize(
    ("problem", "line"),
    [
        (Problem("no", path="BUILD", line=3), "no"),
        (Problem("no", set_name="mine"), "mine: no"),
        (Problem("no", set_name="mine", entry="files"), "mine: files: no"),
        (
            Problem("no", set_name="mine", entry="op A", manifest_line=4),
            "mine: op A (patchset.toml:4): no",
        ),
    ],
)
def test_a_problem_prints_its_set_and_entry(problem, line):
    assert str(problem) == line


def test_a_misfit_keeps_its_place_on_the_way_up():
    misfit = Misfit.on_line("syntax error", line=3, detail="'(' was never closed")
    located = misfit.in_file("BUILD")
    assert str(misfit) == "syntax error on line 3: '(' was never closed"
    assert str(located) == located.message == f"BUILD: {misfit}"
    assert located.message_without_line == "BUILD: syntax error: '(' was never closed"
    assert located.as_problem(set_name="mine") == Problem(
        located.message, set_name="mine", path="BUILD", line=3
    )


def test_an_error_crosses_from_a_worker_process_whole():
    error = Refused("no", problems=["plain", Problem("typed", set_name="mine")], hint="Mend it.")
    copy = pickle.loads(pickle.dumps(error))
    assert lines_of(copy) == ["no", "plain", "mine: typed"]
    assert copy.problems[1].set_name == "mine"
    assert copy.hint == "Mend it."
