"""`capture` of an op that was wired by hand."""

import tomllib
from pathlib import Path

import pytest

from scenario import CORE_BUILD, KERNEL, KERNEL_DEP, KERNELS_BUILD, USER_OPS_PY
from tfpatch.model.layout import places

SHRINK = Path(__file__).parents[3] / "examples/shrink"
RULE = '    name = "x_do_nothing_op",\n'
SHARED_DEFINITIONS = "tensorflow/core/ops/manip_ops.cc"
SHARED_GRADIENTS = "tensorflow/python/ops/manip_grad.py"


def wire_by_hand(project, *sets):
    """Leave the files as a careful person would, with no record of a set."""
    project.run("apply", "--no-check", *sets)
    project.run("revert", "--forget")


def manifest():
    return tomllib.loads(Path("mine/patchset.toml").read_text())


def assert_truthful(project):
    captured = project.snapshot()
    assert project.states() == {"mine": "applied"}
    assert project.run("capture", "--json").json["files"] == []
    project.run("revert")
    assert project.git("status", "--short") == ""
    project.run("apply", "./mine")
    assert project.snapshot() == captured


def applied_to(make_project, layout):
    other = make_project(layout, name="other")
    other.run("apply", "./mine")
    other.run("check")
    return other


@pytest.fixture
def wired(project):
    wire_by_hand(project, "standard_ops")
    return project


def test_hand_wiring_becomes_entries_that_serve_another_layout(any_layout, make_project):
    wire_by_hand(any_layout, SHRINK)
    by_hand = any_layout.snapshot()
    report = any_layout.run("capture", "--out", "mine", "--json").json
    assert report["ops"] == ["Shrink"]
    assert KERNELS_BUILD in [file["path"] for file in report["replaced"]]
    assert manifest().keys() == {"format", "name", "version", "op", "xla_kernel"}
    assert any_layout.snapshot() == by_hand
    assert_truthful(any_layout)
    applied_to(make_project, "2.16")


def test_what_wiring_does_not_derive_stays_in_the_set(wired, make_project):
    wired.replace(KERNELS_BUILD, RULE, RULE + '    copts = ["-O3"],  # hot\n')
    wired.replace(KERNELS_BUILD, RULE, RULE + '    linkopts = select({"//a": ["-lm"]}),\n')
    wired.replace(KERNELS_BUILD, '    name = "roll_op",\n', '    name = "roll_op",\n    # Mine.\n')
    wired.append(CORE_BUILD, '\ncc_library(\n    name = "unrelated",\n)\n')
    before = wired.snapshot()
    wired.run("capture", "--out", "mine", "--dry-run")
    assert wired.snapshot() == before

    wired.run("capture", "--out", "mine")
    assert "# hot" in Path("mine/hand-wiring.orig").read_text()
    assert_truthful(wired)
    for project in (wired, applied_to(make_project, "1.15")):
        assert {"copts", "linkopts"} <= project.owner(KERNEL).call.attributes.keys()
        assert "# Mine." in project.read(KERNELS_BUILD)
        assert '"unrelated"' in project.read(CORE_BUILD)


def test_a_rule_of_another_name_is_replaced_with_its_link(wired):
    wired.replace(KERNELS_BUILD, RULE, '    name = "nothing",\n')
    wired.replace(CORE_BUILD, KERNEL_DEP, KERNEL_DEP.replace("x_do_nothing_op", "nothing"))
    assert "the rule nothing, by x_do_nothing_op" in wired.run("capture", "--out", "mine").out
    assert "edit" not in manifest()
    assert_truthful(wired)


def test_a_dep_is_left_out_only_where_a_tag_shows_that_it_is_missing(project):
    project.git("tag", "v2.14.0")
    project.commit({KERNELS_BUILD: project.read(KERNELS_BUILD) + '\ncc_library(name = "late")\n'})
    wire_by_hand(project, "standard_ops")
    end = 'prefix = "x_do_nothing_op",\n    deps = ['
    project.replace(KERNELS_BUILD, end, end + '":late", ":roll_op", ')
    project.run("capture", "--out", "mine")
    assert manifest()["op"][0]["deps"] == {"kernels": [":roll_op"]}
    (edit,) = manifest()["edit"]
    assert (edit["add"], edit["tensorflow"]) == ({"deps": [":late"]}, ">=2.16")
    assert_truthful(project)


def test_a_user_op_gets_a_user_wrapper(project, make_project):
    wire_by_hand(project, "user_ops")
    project.run("capture", "--out", "mine")
    (op,) = manifest()["op"]
    assert (op["kind"], op["user_wrapper"]) == ("user", "x_zero_out_wrapper.py")
    assert_truthful(project)
    assert "def x_zero_out" in applied_to(make_project, "1.15").read(USER_OPS_PY)


def test_an_op_in_shared_files_is_a_patch_and_an_entry(project, make_project):
    project.append(SHARED_DEFINITIONS, '\nREGISTER_OP("Spin").Input("x: float");\n')
    project.append(SHARED_GRADIENTS, '\n\n@ops.RegisterGradient("Spin")\ndef _spin(op):\n  pass\n')
    project.run("capture", "--out", "mine")
    (op,) = manifest()["op"]
    assert (op["definition"], op["gradient"]) == (SHARED_DEFINITIONS, SHARED_GRADIENTS)
    assert project.states() == {"mine": "applied"}
    assert "Spin" in project.read(f"{places.GOLDENS}/v2/tensorflow.raw_ops.pbtxt")


def test_a_kernel_that_is_linked_under_a_condition_is_captured_as_it_is(wired):
    wired.replace(CORE_BUILD, KERNEL_DEP, f"    ] + if_mkl([\n{KERNEL_DEP}    ]) + [\n")
    by_hand = wired.snapshot()
    assert "only under a condition" in wired.run("capture", "--out", "mine").err
    assert "op" not in manifest()
    assert wired.snapshot() == by_hand


def test_wiring_is_not_derived_beside_wiring_that_was_not_named(wired):
    result = wired.run("capture", "--out", "mine", wired.root / "tensorflow/core")
    assert "you did not name it" in result.err
    assert "op" not in manifest()


def test_literal_keeps_the_wiring_as_it_was_written(wired):
    wired.run("capture", "--out", "mine", "--literal")
    assert "op" not in manifest()
    assert_truthful(wired)


def test_a_second_op_joins_the_set_that_is_applied(wired):
    wired.run("capture", "--out", "mine")
    wired.run("apply", "--no-check", SHRINK)
    both = wired.snapshot()
    wired.run("revert", "shrink")
    for path, (data, _) in both.items():
        if data:
            wired.write(path, data.decode())
    wired.run("capture")
    assert [op["name"] for op in manifest()["op"]] == ["XDoNothing", "Shrink"]
    assert "edit" not in manifest()
    assert_truthful(wired)
