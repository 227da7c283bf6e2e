"""A hunk stays in its function, class, block or rule, or is refused."""

import re
import textwrap

import pytest
from twin_code import (
    CC,
    CHECK,
    PBTXT,
    PY,
    Evidence,
    block,
    carry,
    function,
    kernel,
    layer,
    overload,
    refusal,
    registration,
    write_patch,
    write_patch_between,
)

from scenario import similar_rules
from tfpatch.ground.system import git
from tfpatch.ground.text.placement import outlines

WITH_HEADINGS = [
    pytest.param(CC, function, id="function"),
    pytest.param(CC, kernel, id="method"),
    pytest.param(CC, registration, id="registration"),
    pytest.param(PY, layer, id="python"),
]
FAMILIES = [*WITH_HEADINGS, pytest.param(PBTXT, block, id="text-proto")]


@pytest.mark.parametrize(("path", "make"), FAMILIES)
def test_a_hunk_never_goes_to_a_twin(project, path, make):
    said = refusal(
        project,
        path,
        old=make("Avg") + make("Max"),
        new=make("Avg") + make("Max", CHECK),
        current=make("Avg"),
        options=["--nearest", "--fuzz", "2"],
    )
    assert re.search("Max.*, which the patch edits, is gone", said)


@pytest.mark.parametrize(("path", "make"), FAMILIES)
def test_a_hunk_follows_its_scope_past_twins(project, path, make):
    outcome = carry(
        project,
        path,
        old=make("Avg") + make("Max"),
        new=make("Avg") + make("Max", CHECK),
        current=make("Max") + make("Min") + make("Avg"),
    )
    assert outcome.file == make("Max", CHECK) + make("Min") + make("Avg")


def test_a_conflict_is_not_handed_to_gits_merge(project):
    old = function("Max")
    new = function("Max", CHECK)
    current = function("Avg")
    # git sees only that the first line has changed, and puts the check into the twin.
    by_git = git.merge_file(old.encode(), new.encode(), current.encode())
    assert not by_git.has_conflicts
    assert by_git.data.decode() == function("Avg", CHECK)

    said = refusal(project, CC, old=old, new=new, current=current)
    assert "Max, which the patch edits, is gone" in said


def test_a_file_of_rules_that_does_not_parse_is_merged_by_its_scopes(project):
    placeholder = "%{more_rules}\n"
    outcome = carry(
        project,
        "third_party/gpus/BUILD.tpl",
        old=placeholder + similar_rules("a", "b"),
        new=placeholder + similar_rules("a", "b", extra="b"),
        current=placeholder + similar_rules("b", "a"),
    )
    assert outcome.file == placeholder + similar_rules("b", "a", extra="b")


def test_after_a_conflict_fuzz_may_place_the_hunk_in_its_own_scope(project):
    steps = "".join(f"  Step{number}();\n" for number in range(9))

    def at_first(code):
        return code.replace("}\n", steps + "}\n")

    def upstreams(code):
        """Move the steps above the hunk's lines, and reword the first of those lines."""
        return code.replace("{\n", "{\n" + steps).replace("c->h()", "c->rows()")

    said = refusal(
        project,
        CC,
        old=at_first(function("Max")),
        new=at_first(function("Max", CHECK)),
        current=upstreams(function("Max")),
    )
    assert "the tree has changed the lines" in said

    said = project.run("apply", "--no-check", "fix.patch", "--fuzz", "1").err
    assert "a hunk landed with fuzz 1" in said
    assert project.read(CC) == upstreams(function("Max", CHECK))


def test_a_plain_renaming_is_followed(project):
    outcome = carry(
        project,
        CC,
        old=function("Max"),
        new=function("Max", CHECK),
        current=function("Maximum"),
    )
    assert "followed Max to Maximum" in outcome.said
    assert outcome.file == function("Maximum", CHECK)


def test_among_twins_no_renaming_is_plain(project):
    refusal(
        project,
        CC,
        old=function("Avg") + function("Max"),
        new=function("Avg") + function("Max", CHECK),
        current=function("Avg") + function("Min"),
    )


@pytest.mark.parametrize(
    ("make", "meant", "twin"),
    [
        (function, "MaxPool", "AvgPool"),
        (function, "Launch<GPUDevice>", "Launch<CPUDevice>"),
        (function, "operator<", "operator>"),
        (registration, "SigmoidGrad", "Sigmoid"),
    ],
)
def test_a_twin_that_came_as_the_function_went_is_no_renaming(project, make, meant, twin):
    said = refusal(project, CC, old=make(meant), new=make(meant, CHECK), current=make(twin))
    assert "is gone" in said


def test_overloads_are_told_apart(project):
    outcome = carry(
        project,
        CC,
        old=overload("Cpu") + overload("Gpu"),
        new=overload("Cpu") + overload("Gpu", CHECK),
        current=overload("Gpu") + overload("Cpu"),
    )
    assert outcome.file == overload("Gpu", CHECK) + overload("Cpu")


def test_a_new_overload_does_not_stand_for_one_that_is_gone(project):
    refusal(
        project,
        CC,
        old=overload("Cpu") + overload("Gpu"),
        new=overload("Cpu") + overload("Gpu", CHECK),
        current=overload("Cpu") + overload("Tpu"),
    )


def under(condition, code):
    return f"#if {condition}\n{code}#endif\n"


def function_under_condition(device, extra=""):
    return under(device, function("Max", extra))


def class_with_decorator(device, extra=""):
    return f"@register({device})\n" + layer("_", extra)


def class_under_if(device, extra=""):
    return f"if {device}:\n" + textwrap.indent(layer("Max", extra), "  ")


@pytest.mark.parametrize(
    ("path", "make"),
    [(CC, function_under_condition), (PY, class_with_decorator), (PY, class_under_if)],
)
def test_namesakes_are_told_apart_by_what_they_are_under(project, path, make):
    outcome = carry(
        project,
        path,
        old=make("CUDA") + make("ROCM"),
        new=make("CUDA") + make("ROCM", CHECK),
        current=make("ROCM") + make("TPU") + make("CUDA"),
    )
    assert outcome.file == make("ROCM", CHECK) + make("TPU") + make("CUDA")


def branch(condition, extra=""):
    """Write the statements that a function has under each of its conditions."""
    return under(condition, f"  A();\n  B();\n  C();\n{extra}  D();\n  E();\n  F();\n")


def function_of(*branches):
    return "void Max() {\n" + "".join(branches) + "}\n"


@pytest.mark.parametrize("in_twin", ["", CHECK], ids=["applied", "upstream"])
def test_a_hunk_does_not_go_to_another_branch_of_its_function(project, in_twin):
    refusal(
        project,
        CC,
        old=function_of(branch("CUDA"), branch("ROCM")),
        new=function_of(branch("CUDA", CHECK), branch("ROCM")),
        current=function_of(branch("ROCM", in_twin), branch("CUDA")),
    )


def test_a_branch_whose_condition_was_widened_is_the_same(project):
    both = "CUDA || ROCM"
    outcome = carry(
        project,
        CC,
        old=function_of(branch("CUDA"), branch(both)),
        new=function_of(branch("CUDA", CHECK), branch(both)),
        current=function_of(branch(both), branch(both)),
    )
    assert outcome.file == function_of(branch(both, CHECK), branch(both))


@pytest.mark.parametrize(
    ("suffix", "opening"),
    [
        ("td", "def {} : Op"),
        ("mlir", "func.func @{}()"),
        ("go", "func (s *Scope) {}()"),
        ("sh", "{}()"),
    ],
)
def test_definitions_at_the_margin_are_scopes(project, suffix, opening):
    def make(name, extra=""):
        return function(name, extra).replace(f"void {name}(Ctx* c)", opening.format(name))

    outcome = carry(
        project,
        f"tensorflow/pool.{suffix}",
        old=make("Avg") + make("Max"),
        new=make("Avg") + make("Max", CHECK),
        current=make("Max") + make("Min"),
    )
    assert outcome.file == make("Max", CHECK) + make("Min")


def test_a_last_statement_stays_with_its_function(project):
    first = "def f():\n  a()\n"
    last = "\n\ndef g():\n  a()\n"
    inserted = "\n\ndef h():\n  a()\n"
    outcome = carry(
        project,
        PY,
        old=first + last,
        new=first + "  b()\n" + last,
        current=first + inserted + last,
    )
    assert outcome.file == first + "  b()\n" + inserted + last


@pytest.mark.parametrize(
    ("added", "current_body"),
    [
        pytest.param("    fix()\n", "    b(1)\n  else:\n    z()\n  c()\n", id="else"),
        pytest.param("  fix()\n", "    b()\n    c()\n", id="longer block"),
    ],
)
def test_added_lines_do_not_change_blocks(project, added, current_body):
    top = "def f():\n  if a:\n"
    refusal(
        project,
        PY,
        old=f"{top}    b()\n  c()\n",
        new=f"{top}    b()\n{added}  c()\n",
        current=top + current_body,
    )


def test_a_function_that_both_sides_add_is_not_defined_twice(project):
    old = function("Avg") + function("Sum") + "// The end.\n"
    said = refusal(
        project,
        CC,
        old=old,
        new=function("Max") + old,
        current=old + function("Max", CHECK),
    )
    assert "the tree has its own Max" in said


def test_an_edit_beside_one_of_upstreams_still_merges(project):
    def with_upstreams_edit(code):
        return code.replace("Reserve(n)", "Reserve(n, 0)")

    outcome = carry(
        project,
        CC,
        old=function("Max"),
        new=function("Max", CHECK),
        current=with_upstreams_edit(function("Max")),
    )
    assert outcome.file == with_upstreams_edit(function("Max", CHECK))


@pytest.mark.parametrize(("path", "make"), WITH_HEADINGS)
def test_with_no_old_file_the_header_must_agree(project, path, make):
    said = refusal(
        project,
        path,
        old=make("Max"),
        new=make("Max", CHECK),
        current=make("Avg"),
        evidence=Evidence.HEADING,
    )
    assert re.search("matches only in .*Avg.*, but its header names `.*Max", said)


def test_the_header_chooses_among_twins_whatever_their_parameters(project):
    def with_const(code):
        return code.replace("Ctx*", "const Ctx*")

    outcome = carry(
        project,
        CC,
        old=function("Max"),
        new=function("Max", CHECK),
        current=with_const(function("Avg") + function("Max")),
        evidence=Evidence.HEADING,
    )
    assert outcome.file == with_const(function("Avg") + function("Max", CHECK))


def test_a_header_that_names_the_function_before_the_hunk_is_no_obstacle(project):
    with_first_line = function("Max").replace("{\n", "{\n  First();\n")
    outcome = carry(
        project,
        CC,
        old=function("Avg") + function("Max"),
        new=function("Avg") + with_first_line,
        current=function("Min") + function("Max"),
        evidence=Evidence.HEADING,
    )
    assert outcome.file == function("Min") + with_first_line


@pytest.mark.parametrize(
    ("parameters", "extra", "status"),
    [
        pytest.param("Gpu* c", "", 1, id="another overload"),
        pytest.param("Gpu* c", CHECK, 1, id="another overload with the result"),
        pytest.param("const Ctx* c, bool fast", "", 0, id="more parameters"),
    ],
)
def test_a_header_tells_an_overload_from_new_parameters(project, parameters, extra, status):
    carry(
        project,
        CC,
        old=function("Max"),
        new=function("Max", CHECK),
        current=function("Max", extra).replace("Ctx* c", parameters),
        evidence=Evidence.HEADING,
        status=status,
    )


@pytest.mark.parametrize(
    ("index_line", "lines_above", "status"),
    [
        pytest.param("", 0, 0, id="same file"),
        pytest.param("", 9, 1, id="outside the function"),
        pytest.param("index 1234567..2345678 100644\n", 1, 1, id="another version"),
    ],
)
def test_a_hunk_with_no_context_and_no_old_file(project, index_line, lines_above, status):
    project.commit({CC: "// note\n" * lines_above + function("Max")})
    header = f"diff --git a/{CC} b/{CC}\n{index_line}--- a/{CC}\n+++ b/{CC}\n"
    write_patch(project, f"{header}@@ -4,0 +5 @@ void Max(Ctx* c) {{\n+{CHECK}")
    said = project.run("apply", "--no-check", "fix.patch", status=status).err
    assert ("by its line number alone" in said) == (status == 0)


@pytest.mark.parametrize("evidence", Evidence)
def test_a_patch_on_its_own_file_reads_no_scopes(project, evidence):
    old = function("Max")
    write_patch_between(project, CC, old=old, new=function("Max", CHECK), evidence=evidence)
    outlines.outline.cache_clear()
    project.run("diff", "fix.patch")
    assert outlines.outline.cache_info().misses == 0
