"""The wiring rule that docs/extending.md gives as its example works as the page says."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tfpatch.ground.system.files import File
from tfpatch.model.tree.view import EmptyTree, Overlay
from tfpatch.plan.run import on_tree, only_wiring
from tfpatch.plan.wiring.rule import WiringRule

PAGE = Path(__file__).parents[2] / "docs/extending.md"
INDEX = "tensorflow/ops.txt"

LIST_THE_RULE_AND_RUN = """
from tfpatch.plan.wiring import rules
rules.RULES += (OpIsInIndex(),)
from tfpatch.cli.main import main
main()
"""


def run_with_the_rule(project, *arguments):
    example = re.search(r"```python\n(.*?) *```", PAGE.read_text(), re.DOTALL)[1]
    program = textwrap.dedent(example) + LIST_THE_RULE_AND_RUN
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True)


def test_the_rule_is_applied_checked_and_fixed(project):
    project.commit({INDEX: "Roll\n"})
    assert run_with_the_rule(project, "apply", "standard_ops").returncode == 0
    assert project.read(INDEX) == "Roll\nXDoNothing\n"

    project.write(INDEX, "Roll\n")
    assert "[not-in-index]" in run_with_the_rule(project, "check").stdout
    assert run_with_the_rule(project, "check", "--fix").returncode == 0
    assert project.read(INDEX) == "Roll\nXDoNothing\n"


@pytest.mark.parametrize(("text", "is_wiring"), [("Roll\nMine\n", True), ("Mine\n", False)])
def test_only_added_lines_of_a_rules_list_count_as_wiring(monkeypatch, text, is_wiring):
    class KeepsAList(WiringRule):
        list_files = (INDEX,)

    base = Overlay(EmptyTree(), {INDEX: File(b"Roll\n")})
    tree = Overlay(base, {INDEX: File(text.encode())})
    planned = on_tree.plan(base=base, tree=tree, paths=[INDEX])
    (change,) = planned.changed
    assert not only_wiring.only_wires(change, planned, new_ops=[])

    monkeypatch.setattr(only_wiring, "RULES", (KeepsAList(),))
    assert only_wiring.only_wires(change, planned, new_ops=[]) is is_wiring
