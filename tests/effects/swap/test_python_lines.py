"""Marks leave a module as it was, and a changed line is reported as run only if it ran."""

import ast
import inspect
import traceback

import pytest

from tfpatch.effects.wheel.inside import line_marks
from tfpatch.plan.swap.changed_lines import coverage_of
from tfpatch.plan.swap.proof import Observed

PATH = "tensorflow/python/ops/marked.py"
MODULE = '''"""A module."""
from __future__ import annotations
import enum
import functools

USED = 10
THROUGH = USED + 1
UNUSED = 12
SHADOWED = 13
if USED:
  BRANCHED = 14
else:
  BRANCHED = 15
print(end="" * 16)


class Colour(enum.Enum):
  RED = 17
  BLUE = 18


@functools.lru_cache(20)
def called(x, y=21):
  """A function."""
  SHADOWED = 0
  if x > 22: return 23
  total = sum([
      THROUGH + BRANCHED + SHADOWED + Colour.RED.value,
      24,
  ])
  def inner(z=25):
    return total
  never = (
      lambda: max(
          26, 0))
  total = (total if x else
           27)
  try:
    total += 28
  except KeyError:
    total += 29
  if x > 30:
    total += 31
    total += 32
  return inner


def idle(x=33):
  raise ValueError(x)
'''


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    """The namespace of the module, compiled with marks."""
    file = tmp_path_factory.mktemp("module") / "marked.py"
    file.write_text(MODULE)
    namespace = {"__name__": "marked"}
    exec(line_marks.compile_marked(MODULE.encode(), str(file), PATH), namespace)
    return namespace


@pytest.fixture
def verdicts(module):
    """Returns whether each changed line ran, had `now` replaced `was`."""
    line_marks.reset()
    module["called"].__wrapped__(1)
    observed = Observed(
        executable={PATH: set(line_marks.executable()[PATH])},
        ran={PATH: set(line_marks.ran()[PATH])},
    )

    def of(*, now, was):
        assert MODULE.count(now) == 1
        before = MODULE.replace(now, was)
        ast.parse(before)
        coverage = coverage_of(
            PATH, before=before.encode(), after=MODULE.encode(), observed=observed, sources={}
        )
        return [line in coverage.ran for line in coverage.changed]

    return of


def test_marks_add_no_names_and_keep_docstrings(module):
    plain = {"__name__": "marked"}
    exec(MODULE, plain)
    assert list(module) == list(plain)
    assert module["__doc__"] == "A module."
    assert module["called"].__doc__ == "A function."
    assert [colour.name for colour in module["Colour"]] == ["RED", "BLUE"]
    assert module["called"](1).__code__.co_freevars == ("total",)
    assert module["called"](1)() == plain["called"](1)()


def test_marks_keep_the_source_and_its_line_numbers(module):
    assert inspect.getsource(module["idle"]) == "def idle(x=33):\n  raise ValueError(x)\n"
    with pytest.raises(ValueError, match="33") as raised:
        module["idle"]()
    assert traceback.extract_tb(raised.tb)[-1].line == "raise ValueError(x)"


@pytest.mark.parametrize("number", ["10", "17", "20", "21", "24", "28", "30"])
def test_a_python_line_that_ran_is_credited(verdicts, number):
    assert verdicts(now=number, was="0") == [True]


@pytest.mark.parametrize(
    "number", ["12", "13", "15", "16", "18", "23", "25", "26", "27", "29", "31", "33"]
)
def test_a_python_line_that_did_not_run_is_not_credited(verdicts, number):
    assert verdicts(now=number, was="0") == [False]


def test_docstrings_imports_and_wrapping_are_no_change(verdicts):
    assert verdicts(now='"""A function."""', was='"""Old.\n\n  Text."""  # old') == []
    assert verdicts(now="import enum", was="import os") == []
    assert verdicts(now="y=21):", was="\n    y=21):") == []


def test_a_statement_indented_into_another_block_has_changed(verdicts):
    assert verdicts(now="    total += 32", was="  total += 32") == [False]


def test_a_python_removal_ran_only_if_control_got_there(verdicts):
    assert verdicts(now="  return inner", was="  gone()\n  return inner") == [True]
    assert verdicts(now="  return inner", was="    gone()\n  return inner") == [False]
    assert verdicts(now="  return inner", was="  else:\n    gone()\n  return inner") == [False]
