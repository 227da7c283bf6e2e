"""The user's edits, and git's, around those of the sets."""

import pytest
from git_moves import changed_lines

from scenario import CORE_BUILD, KERNEL, KERNEL_DEP, KERNELS_BUILD, USER_OPS_PY, add_dep

MINE = '        "//tensorflow/core/kernels:y_mine",\n'


def test_edits_from_before_and_after_survive_revert(project):
    project.append(CORE_BUILD, "# before\n")
    original = project.read(CORE_BUILD)
    project.run("apply", "--mode", "all")
    project.append(CORE_BUILD, "# after\n")
    assert project.states() == {"user_ops": "applied", "standard_ops": "modified", "xla": "applied"}
    project.run("revert")
    assert project.read(CORE_BUILD) == original + "# after\n"


def test_an_edit_on_the_next_line_survives(project):
    project.run("apply", "--mode", "all")
    project.replace(CORE_BUILD, KERNEL_DEP, KERNEL_DEP + MINE)
    project.append(USER_OPS_PY, "\n\ndef mine():\n  pass\n")
    project.run("revert")
    remaining = changed_lines(project.git("diff"))
    assert remaining == ["+" + MINE.rstrip(), "+", "+", "+def mine():", "+  pass"]


def test_an_edit_of_the_sets_own_line_is_refused_with_its_place(project):
    project.run("apply", "standard_ops")
    project.replace(CORE_BUILD, KERNEL_DEP, MINE)
    project.append(KERNEL, "// mine\n")
    before = project.snapshot()
    line = project.read(CORE_BUILD).splitlines(keepends=True).index(MINE) + 1
    problems = project.run("revert", "--json", status=1).json["error"]["problems"]
    assert [problem.split(": ")[0] for problem in problems] == [f"{CORE_BUILD}:{line}", KERNEL]
    assert project.snapshot() == before
    project.run("revert", "--forget")
    assert project.snapshot() == before
    assert project.states() == {}


def test_a_line_added_to_the_sets_rule_never_slides_into_another(project):
    rule = 'cc_library(\n    name = "{}",\n    deps = [\n        ":a",\n        ":b",\n    ],\n)\n'
    project.append(KERNELS_BUILD, "\n" + rule.format("theirs"))
    body = f"[[edit]]\nfile = '{KERNELS_BUILD}'\nnew_rule = '''{rule.format('ours')}'''"
    project.run("apply", "--no-check", project.write_set("s", body))
    # The set's rule is the last in the file, and ends just like the one before it.
    end_of_rule = "    ],\n)\n"
    text = project.read(KERNELS_BUILD).removesuffix(end_of_rule)
    project.write(KERNELS_BUILD, text + MINE + end_of_rule)
    assert KERNELS_BUILD in project.run("revert", status=1).err


def test_a_line_added_to_the_sets_function_is_not_left_behind(project):
    project.run("apply", "user_ops")
    project.append(USER_OPS_PY, "  mine()\n")
    assert USER_OPS_PY in project.run("revert", status=1).err


def test_an_edited_file_of_one_set_does_not_block_another(project):
    project.run("apply", "user_ops", "standard_ops")
    project.append(KERNEL, "// mine\n")
    project.run("apply", "--mode", "all")
    project.run("revert", "user_ops")
    assert project.read(KERNEL).endswith("// mine\n")


def test_a_later_set_may_edit_a_rule_that_the_user_added(project):
    project.run("apply", "--no-check", "standard_ops")
    own_rule = '\ncc_library(\n    name = "mine",\n)\n'
    project.append(KERNELS_BUILD, own_rule)
    project.run("apply", "--no-check", project.write_set("later", add_dep(":dep", rule="mine")))
    assert '":dep"' in project.read(KERNELS_BUILD)
    project.run("revert")
    committed = project.git("show", f"HEAD:{KERNELS_BUILD}")
    assert project.read(KERNELS_BUILD) == committed + own_rule


@pytest.mark.parametrize("replaces_a_version", [False, True])
def test_a_new_set_is_not_planned_as_if_the_users_edits_were_not_there(project, replaces_a_version):
    project.run("apply", "--no-check", "standard_ops")
    if replaces_a_version:
        project.run("apply", "--no-check", project.write_set("later", version="0.1"))
    project.replace(KERNELS_BUILD, 'name = "roll_op"', 'name = "my_roll_op"')
    before = project.snapshot()

    # Without the user's edit the set would fit, and its line would merge into the renamed rule.
    later = project.write_set("later", add_dep(":dep", rule="roll_op"))
    result = project.run("apply", "--no-check", later, status=1)
    assert "no rule named 'roll_op'" in result.err
    assert project.snapshot() == before


def test_an_applied_set_that_the_users_edits_keep_from_fitting_blocks_no_other(project):
    project.run("apply", "--no-check", project.write_set("first", add_dep(":dep", rule="roll_op")))
    project.replace(KERNELS_BUILD, 'name = "roll_op"', 'name = "my_roll_op"')
    edited = project.read(KERNELS_BUILD)
    project.run("apply", "--no-check", project.write_set("second", files={"new.txt": "x"}))
    assert project.read(KERNELS_BUILD) == edited
    assert project.states() == {"first": "modified", "second": "applied"}


def test_a_line_that_the_user_took_out_stays_out_until_its_set_is_applied(project):
    project.run("apply", "standard_ops")
    project.replace(CORE_BUILD, KERNEL_DEP, "")
    project.run("apply", "user_ops")
    assert KERNEL_DEP not in project.read(CORE_BUILD)
    assert "standard_ops 1.0.0: restored" in project.run("apply", "standard_ops").out
    assert KERNEL_DEP in project.read(CORE_BUILD)


def test_after_a_hard_reset_sets_are_gone_and_can_be_applied_or_cleared(project):
    project.run("apply", "--mode", "all")
    applied = project.snapshot()
    project.git("reset", "--hard")
    assert set(project.states().values()) == {"gone"}
    project.run("apply", "--mode", "all")
    assert project.snapshot() == applied
    project.git("reset", "--hard")
    project.run("revert")
    assert project.git("status", "--short") == ""


def test_a_stashed_set_is_left_alone_and_known_again_when_it_returns(project):
    project.run("apply", "--no-check", "standard_ops")
    project.git("stash")
    other = project.write_set("other", add_dep("//a:b", rule="all_kernels", file=CORE_BUILD))
    project.run("apply", "--no-check", other)
    assert project.states() == {"other": "applied", "standard_ops": "gone"}
    assert "XDoNothing" not in project.git("diff")
    project.git("commit", "-qam", "other")
    project.git("stash", "pop")
    assert project.states() == {"other": "applied", "standard_ops": "applied"}
    project.run("revert")
    assert project.git("diff", "HEAD~") + project.git("ls-files", "--others") == ""


def test_a_line_that_the_user_wrote_first_stays_theirs(project):
    project.run("apply", "standard_ops")
    with_own_dep = 'deps = [\n        ":mine",\n        ":roll_op",\n    ]'
    project.replace(KERNELS_BUILD, 'deps = [":roll_op"]', with_own_dep)
    project.run("apply", project.write_set("same", add_dep(":mine", rule="manip")))
    project.run("revert")
    assert '":mine"' in project.read(KERNELS_BUILD)


@pytest.mark.parametrize("also_edits_our_line", [False, True])
def test_a_set_never_repeats_a_rule_that_the_user_added(project, also_edits_our_line):
    project.run("apply", "standard_ops")
    own_rule = '\ncc_library(name = "helper")\n'
    project.replace(KERNELS_BUILD, "\ncc_library(\n", own_rule + "\ncc_library(\n")
    if also_edits_our_line:
        project.replace(KERNELS_BUILD, 'prefix = "x_do', 'prefix = "y_do')
    body = f"[[edit]]\nfile = '{KERNELS_BUILD}'\nnew_rule = 'filegroup(name = \"helper\")'"
    assert KERNELS_BUILD in project.run("apply", project.write_set("s", body), status=1).err


def test_lines_that_another_release_has_by_chance_are_no_trace_of_a_set(project):
    project.run("apply", "standard_ops")
    project.git("reset", "--hard")
    like_the_sets_test = (
        '\nx(\n    size = "small",\n'
        '    deps = [\n        "//tensorflow:tensorflow_py",\n    ],\n)\n'
    )
    project.append("tensorflow/python/ops/BUILD", like_the_sets_test)
    project.git("commit", "-qam", "next release")
    assert project.states() == {"standard_ops": "gone"}


def test_a_switch_to_another_release_plans_afresh(project, make_project):
    old = make_project("1.15", "old")
    project.git("fetch", "-q", old.root, "main:old")
    project.run("apply", "--mode", "all")
    project.git("checkout", "-qf", "old")
    assert set(project.states().values()) == {"gone"}
    project.run("apply", "--mode", "all")
    old.run("apply", "--mode", "all")
    assert project.snapshot() == old.snapshot()
    project.run("revert")
    assert project.git("status", "--short") == ""


def test_status_follows_committed_sets_across_branches(project):
    project.git("checkout", "-qb", "patched")
    project.run("apply", "user_ops", "standard_ops", "--commit")
    project.git("checkout", "-q", "HEAD~")
    assert project.states() == {"user_ops": "applied", "standard_ops": "gone"}
    project.git("checkout", "-q", "main")
    assert set(project.states().values()) == {"gone"}
    project.git("checkout", "-q", "patched")
    assert set(project.states().values()) == {"applied"}
