"""What `check` finds by comparing an op with what it was."""

import pytest

import ops
from released_op import DEFINITION, KERNEL, MINE, MODULE, errors, kernel, release_mine, severities
from scenario import CORE_BUILD, KERNELS_BUILD
from tfpatch.model.layout import api, places


@pytest.fixture
def project(project):
    return release_mine(project)


def test_breaking_a_released_op_is_an_error_unless_its_history_is_rewritten(project):
    project.replace(DEFINITION, MINE, MINE.replace("T: type", "T: {float}"))
    assert severities(project, "breaks-old-graphs") == ["error"]
    project.write(f"{places.OP_HISTORY}ops_history_v2/Mine.pbtxt", "")
    assert severities(project, "breaks-old-graphs") == ["warning"]


def test_another_ops_history_does_not_excuse_breaking_a_released_op(project):
    project.replace(DEFINITION, MINE, MINE.replace("T: type", "T: {float}"))
    project.write(f"{places.OP_HISTORY}ops_history_v2/NotMine.pbtxt", "")
    assert severities(project, "breaks-old-graphs") == ["error"]


def test_an_error_in_a_file_that_no_set_edits_still_stops_apply(project):
    api_def = api.api_def_path("Mine")
    project.commit({api_def: 'op { graph_op_name: "Mine" in_arg { name: "x" } }\n'})
    # The api_def goes on naming the old input. The set neither edits it nor declares the op.
    rename = 'replace = \'"Mine").Input("x\'\nwith = \'"Mine").Input("renamed\'\n'
    folder = project.write_set("s", f"[[edit]]\nfile = '{DEFINITION}'\n{rename}")
    assert api_def in project.run("apply", folder, status=1).err
    assert project.git("status", "--short") == ""


def test_an_op_that_was_never_released_may_change(project):
    project.commit({places.RELEASED_OPS: ""})
    project.replace(DEFINITION, MINE, MINE.replace("T: type", "T: {float}"))
    assert severities(project, "breaks-old-graphs") == []


@pytest.mark.parametrize(
    ("specs", "rename", "expected"),
    [
        ('.Input("len: N * float").Attr("N: int")', "", ["error"]),
        ('.Attr("list: list(int)")', "", ["error"]),
        ('.Attr("list: list(int)")', 'attr { name: "list" rename_to: "items" }', []),
        ('.Attr("len: int")', "", ["warning"]),
        ('.Input("input: N * float").Attr("N: int")', "", []),
    ],
)
def test_an_argument_that_hides_a_builtin(project, specs, rename, expected):
    project.append(DEFINITION, ops.registration("New", specs))
    project.write(api.api_def_path("New"), f'op {{ graph_op_name: "New" {rename} }}\n')
    assert severities(project, "hidden-builtin") == expected


def test_a_wrapper_that_calls_its_own_argument(project):
    project.append(MODULE, "def cut(x, len, filter):\n  return filter(x)[:len(x)]\n")
    assert severities(project, "hidden-builtin") == ["warning"]


def test_an_op_that_the_c_api_registers(project):
    code = """
        void F() {
          TF_NewOpDefinitionBuilder("Cast2");
          TF_NewKernelBuilder("Cast2", tensorflow::DEVICE_CPU, a);
        }
    """
    project.commit({f"{places.C_KERNELS}/cast2.cc": code})
    project.write(api.api_def_path("Cast2"), 'op { graph_op_name: "Cast2" in_arg { name: "x" } }\n')
    assert errors(project) == set()
    assert "(CPU)" in project.run("check", "--op", "Cast2").out
    project.append(DEFINITION, ops.registration("Cast2"))
    assert "op-registered-twice" in errors(project)


def test_an_op_whose_name_a_macro_puts_together(project):
    op_macro = '#define OP(N) REGISTER_OP(#N "Grad").SetShapeFn(Shape)\n'
    kernel_macro = '#define K(N) REGISTER_KERNEL_BUILDER(Name(#N "Grad").Device(DEVICE_CPU), Op)\n'
    project.append(DEFINITION, f"{op_macro}OP(Mine);\n")
    project.append(KERNEL, f"{kernel_macro}K(Mine);\n")
    project.write(api.api_def_path("MineGrad"), 'op { graph_op_name: "MineGrad" }\n')
    assert errors(project) <= {"golden-missing"}
    assert "MineGrad" in project.run("check", status=(0, 1)).out


@pytest.mark.parametrize(("name", "expected"), [("TPUFeed", "warning"), ("Feed", "error")])
def test_a_tpu_op_needs_no_open_kernel(project, name, expected):
    project.append(DEFINITION, ops.registration(name))
    assert severities(project, "no-kernel") == [expected]


def test_naming_an_op_that_never_had_a_kernel_loses_none(project):
    project.append(f"{places.API_DEFS}/base_api/api_def_Mine.pbtxt", "# a comment\n")
    assert severities(project, "no-kernel") == []
    project.commit({KERNEL: project.read(KERNEL) + kernel()})
    project.replace(KERNEL, kernel(), "")
    assert severities(project, "no-kernel") == ["error"]


def test_fix_gives_an_old_test_macro_additional_deps(make_project):
    project = make_project("1.15")
    project.run("apply", "--mode", "standard")
    project.run("revert", "--forget")
    project.git("checkout", "-q", "--", ".")
    name = "x_do_nothing_op_test"
    rule = f'\ntf_py_test(\n    name = "{name}",\n    srcs = ["ops/{name}.py"],\n)\n'
    project.append("tensorflow/python/BUILD", rule)
    project.run("check", "--fix")
    attributes = project.packages.rules("tensorflow/python")[name].call.attributes
    assert attributes.keys() & {"deps", "additional_deps"} == {"additional_deps"}


@pytest.mark.parametrize(("others_are_listed", "expected"), [(True, "error"), (False, "warning")])
def test_an_op_beside_others_that_the_goldens_lack(project, others_are_listed, expected):
    golden = f"{places.GOLDENS}/v2/tensorflow.raw_ops.pbtxt"
    if not others_are_listed:
        project.commit({golden: project.read(golden).replace('"Roll"', '"Other"')})
    project.append(DEFINITION, ops.registration("New"))
    assert set(severities(project, "golden-missing")) == {expected}


def test_a_dep_does_not_vouch_for_its_own_repository(project):
    project.commit(
        {CORE_BUILD: project.read(CORE_BUILD) + 'alias(name = "a", actual = "@old//:a")\n'}
    )
    project.append(KERNELS_BUILD, 'cc_library(name = "mine", deps = ["@old//:b"])\n')
    assert severities(project, "unknown-label") == []
    project.replace(KERNELS_BUILD, "@old//:b", "@nowhere//:nothing")
    assert severities(project, "unknown-label") == ["warning"]
