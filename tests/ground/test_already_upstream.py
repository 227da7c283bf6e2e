"""A change counts as already upstream only with proof in its own scope, and is never made twice."""

import re

import pytest
from twin_code import CC, CHECK, Evidence, carry, function, refusal, write_patch

from scenario import KERNELS_BUILD, NOTES, numbered, similar_rules

ALL_UPSTREAM = "it is already upstream"
REPOSITORYS_BUILD = "third_party/x.BUILD"

with_any_evidence = pytest.mark.parametrize("evidence", Evidence)


def skipped_hunks(said):
    """List the lines of the patch whose hunks the notes call upstream."""
    lines = re.findall(r"the hunk on line (\d+) of the patch is already upstream", said)
    return [int(line) for line in lines]


@with_any_evidence
def test_a_line_that_only_a_twin_has_is_not_upstream(project, evidence):
    twin = function("Avg", CHECK)
    outcome = carry(
        project,
        CC,
        old=twin + function("Max"),
        new=twin + function("Max", CHECK),
        current=twin + function("Max").replace("Write(n)", "Write(n, 0)"),
        evidence=evidence,
        status=(0, 1),
    )
    assert "already upstream" not in outcome.said
    # The context has changed, so only the old file can place the hunk.
    was_applied = outcome.file.count(CHECK) == 2
    assert was_applied == (evidence is Evidence.BLOB)
    assert outcome.file.startswith(twin)


@with_any_evidence
def test_a_twins_line_does_not_override_a_clean_match(project, evidence):
    old = function("Avg", CHECK) + function("Max")
    new = function("Avg", CHECK) + function("Max", CHECK)
    outcome = carry(project, CC, old=old, new=new, current="// Moved.\n" + old, evidence=evidence)
    assert outcome.file == "// Moved.\n" + new


@with_any_evidence
@pytest.mark.parametrize(
    "upstreams_function",
    [
        pytest.param(function("Max", "  Unsafe(c);\n"), id="reworded"),
        pytest.param(function("Max").replace("}\n", "  UnsafeV2(c);\n}\n"), id="moved"),
    ],
)
def test_a_removed_line_that_lives_on_is_not_upstream(project, evidence, upstreams_function):
    refusal(
        project,
        CC,
        old=function("Avg") + function("Max", "  Unsafe();\n"),
        new=function("Avg") + function("Max"),
        current=function("Avg") + upstreams_function,
        evidence=evidence,
    )


@with_any_evidence
def test_a_removed_line_that_has_moved_and_keeps_only_some_words_is_not_upstream(project, evidence):
    refusal(
        project,
        CC,
        old=function("Max", "  const int rank = shape.dims(0);\n"),
        new=function("Max"),
        current=function("Max").replace("}\n", "  const int rank = indices.dims(1);\n}\n"),
        evidence=evidence,
    )


def test_a_removed_line_that_went_to_a_helper_is_not_gone(project):
    helper = f"void Validate(Ctx* c) {{\n{CHECK}}}\n\n"
    caller = function("Max").replace("  int h", "  Validate(c);\n  int h")
    said = refusal(
        project,
        CC,
        old=function("Max", CHECK),
        new=function("Max"),
        current=helper + caller,
    )
    assert "may live on as `CHECK(n > 0);`" in said


@with_any_evidence
def test_a_removal_that_upstream_made_too_is_upstream(project, evidence):
    outcome = carry(
        project,
        CC,
        old=function("Max", CHECK),
        new=function("Max"),
        current="// Moved.\n" + function("Max"),
        evidence=evidence,
    )
    assert ALL_UPSTREAM in outcome.said


@with_any_evidence
def test_a_first_line_that_upstream_added_too_is_not_added_twice(project, evidence):
    current = "first\n" + numbered(10)
    outcome = carry(
        project,
        NOTES,
        old=numbered(9),
        new="first\n" + numbered(9),
        current=current,
        evidence=evidence,
    )
    assert outcome.file == current
    assert ALL_UPSTREAM in outcome.said


@with_any_evidence
def test_a_skipped_hunk_is_named_when_others_apply(project, evidence):
    with_first_hunk = numbered(30).replace("\n5\n", "\nfive\n")
    with_both = with_first_hunk.replace("\n25\n", "\nlast\n")
    outcome = carry(
        project,
        NOTES,
        old=numbered(30),
        new=with_both,
        current="0\n" + with_first_hunk,
        evidence=evidence,
    )
    assert outcome.file == "0\n" + with_both
    line_of_first_hunk = 5 if evidence is Evidence.BLOB else 4  # the ids take a line
    assert skipped_hunks(outcome.said) == [line_of_first_hunk]


def test_a_skipped_hunk_of_a_build_file_is_named(project):
    with_both = similar_rules("a", extra="a") + "\n" + similar_rules("b", extra="b")
    outcome = carry(
        project,
        KERNELS_BUILD,
        old=similar_rules("a", "b"),
        new=with_both,
        current=similar_rules("a", "b", extra="a"),
    )
    assert outcome.file == with_both
    assert skipped_hunks(outcome.said) == [5]


def remove_dep(project, *, current, status):
    """Carry a patch that removes //new:dep from the rule a, and return what is said."""
    old = similar_rules("a", extra="a")
    new = similar_rules("a")
    return carry(project, KERNELS_BUILD, old=old, new=new, current=current, status=status).said


@pytest.mark.parametrize("label", ["@other//new:dep", "//new:dep_lib"])
def test_a_dep_that_was_only_relabelled_is_not_gone(project, label):
    current = similar_rules("a").replace('":x",', f'"{label}",\n        ":x",')
    assert f"may live on as '{label}'" in remove_dep(project, current=current, status=1)


def test_a_dep_that_went_to_a_rule_that_was_split_off_is_not_gone(project):
    current = similar_rules("a").replace('":z"', '":part"') + similar_rules("part", extra="part")
    assert "may live on as ':part'" in remove_dep(project, current=current, status=1)


def test_a_dep_that_upstream_removed_beside_other_changes_is_gone(project):
    current = similar_rules("a").replace('":z"', '"//new:other"')
    assert ALL_UPSTREAM in remove_dep(project, current=current, status=0)


def test_a_rule_that_upstream_added_elsewhere_in_a_repositorys_build_file_is_upstream(project):
    current = similar_rules("c", "a", "b")
    outcome = carry(
        project,
        REPOSITORYS_BUILD,
        old=similar_rules("a", "b"),
        new=similar_rules("a", "b", "c"),
        current=current,
    )
    assert ALL_UPSTREAM in outcome.said
    assert outcome.file == current


def test_with_no_old_file_a_rule_is_not_added_twice(project):
    said = refusal(
        project,
        REPOSITORYS_BUILD,
        old=similar_rules("a", "b"),
        new=similar_rules("a", "b", "c"),
        current=similar_rules("c", "a", "b"),
        evidence=Evidence.NOTHING,
    )
    assert "adds the rule c, and the tree has one" in said


def test_a_rule_that_ends_like_the_one_above_it_is_found_upstream(project):
    new = similar_rules("a", "b", "c")
    outcome = carry(
        project,
        KERNELS_BUILD,
        old=similar_rules("a", "c"),
        new=new,
        current="# Moved.\n" * 20 + new,
        evidence=Evidence.NOTHING,
    )
    assert ALL_UPSTREAM in outcome.said


def test_a_rule_that_was_only_renamed_is_not_gone(project):
    said = refusal(
        project,
        KERNELS_BUILD,
        old=similar_rules("a", "b"),
        new=similar_rules("a"),
        current=similar_rules("a", "c"),
    )
    assert "the rule b, which the patch removes, may live on as the rule c" in said


def test_a_file_that_only_moved_is_not_deleted_already(project):
    project.commit({NOTES: numbered(9)})
    (project.root / NOTES).unlink()
    write_patch(project, project.git("diff"))
    project.commit({"third_party/notes.txt": numbered(9)})
    assert "third_party/notes.txt" in project.run("apply", "fix.patch", status=1).err


@pytest.mark.parametrize(
    ("at_new_name", "status", "message"),
    [
        pytest.param(numbered(10), 0, "already upstream", id="the same file"),
        pytest.param("unrelated\n", 1, "the tree has another file there", id="another file"),
    ],
)
def test_a_renaming_is_upstream_only_if_the_new_name_has_that_file(
    project,
    at_new_name,
    status,
    message,
):
    project.commit({NOTES: numbered(9)})
    project.git("tag", "old")
    project.git("mv", NOTES, "tensorflow/renamed.txt")
    write_patch(project, project.git("diff", "--cached"))
    project.commit({"tensorflow/renamed.txt": at_new_name})
    run = project.run("apply", "--no-check", "fix.patch", "--base", "old", status=status)
    assert message in run.err
