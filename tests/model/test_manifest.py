"""Reading a set's manifest and folder, and the edits that a manifest can state."""

import textwrap

import pytest

from scenario import KERNELS_BUILD, USER_OPS_PY, add_dep, similar_rules

EDIT = f'[[edit]]\nfile = "{KERNELS_BUILD}"\n'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("sumary = 'x'", "unknown key 'sumary'; did you mean 'summary'?"),
        (
            "[[op]]\nname = 'A'\nkernel = []",
            "patchset.toml:4: [[op]]: unknown key 'kernel'; did you mean 'kernels'?",
        ),
        ("[op]\nname = 'A'", "double brackets"),
        ("[[op]]\nname = 'my_op'", "CamelCase"),
        ("[[op]]\nname = 'A'\nkind = 'custom'", "must be one of standard, user"),
        (
            "[[op]]\nname = 'A'\nkind = 'user'\nuser_wrapper = 'none.py'",
            "the set has no file 'none.py'",
        ),
        ("[[op]]\nname = 'A'\ndeps = { kernel = [':a'] }", "did you mean 'kernels'?"),
        ("tensorflow = 2.10", "must be a string in quotes"),
        ("tensorflow = '2.15'", "must be a range"),
        ("requires = ['a b']", "`requires` takes names"),
        ("requires = ['absent']", "neither beside it nor in"),
        ("[[op]]\nname = 'A'\nwrapper = 'none'\nmodule = 'a.py'", 'goes with wrapper = "standard"'),
        ("[[op]]\nname = 'A'\ndeps = { kernels = ['a b'] }", "is not a Bazel label"),
        ("name = 'twice'", "not valid TOML"),
        (EDIT, "it does nothing"),
        (EDIT + "add = { deps = [':a'] }", "need `rule`"),
        (EDIT + "replace = 'a'", "`with` is missing"),
        (EDIT + "replace = 'a'\nwith = 'b'\ncount = 0", "`count` is at least 1"),
        (EDIT + "rule = 'a'\nappend = 'a'", "`rule` goes only with"),
        (EDIT + "rule = 'a'\nset = { a = 1.5 }", "`set.a` must be a string"),
        (EDIT + "rule = 'a'\nset = { 'a = 1, b' = 1 }", "not a Starlark name"),
        ("[[edit]]\nfile = '../x'\nappend = 'a'", "must be a relative path"),
        ("[[edit]]\nfile = '/etc/x'\nappend = 'a'", "must be a relative path"),
        ("[[edit]]\nfile = '.git/config'\nappend = 'a'", "folder of git"),
    ],
)
def test_a_bad_manifest_is_named(project, body, message):
    folder = project.write_set("bad", body)
    assert message in project.run("apply", folder, status=2).err


def test_a_newer_format_is_refused_before_its_keys(project):
    folder = project.write_set("new", extra={"patchset.toml": "format = 2\nfuture = 1\n"})
    assert "has format 2" in project.run("apply", folder, status=2).err


def test_a_manifest_with_crlf_and_a_byte_order_mark(project):
    folder = project.write_set("s", add_dep(":a") + EDIT + "append = '''\n# one\n# two'''")
    wanted = project.run("diff", folder).raw
    saved = project.at(folder)
    with_crlf = saved.read("patchset.toml").replace("\n", "\r\n")
    saved.write("patchset.toml", "\ufeff" + with_crlf)
    assert project.run("diff", folder).raw == wanted


@pytest.mark.parametrize("target", ["WORKSPACE", "tensorflow"], ids=["file", "folder"])
def test_a_set_never_reads_outside_its_folder(project, target):
    folder = project.write_set("s", files={"a": "a"})
    (folder / "files/secret").symlink_to(project.root / target)
    assert "nor a link to a file of this set" in project.run("diff", folder, status=2).err


def test_a_hidden_file_below_the_top_of_a_set_is_not_dropped(project):
    project.run("apply", project.write_set("s", files={"mine/.clang-format": "Language: Cpp\n"}))
    assert project.read("tensorflow/mine/.clang-format") == "Language: Cpp\n"


def test_the_second_of_two_sets_with_one_name_is_not_dropped(project):
    first = project.write_set("s", files={"first.txt": "x"})
    second = project.write_set("other", files={"second.txt": "x"})
    project.at(second).replace("patchset.toml", '"other"', '"s"')
    assert "two sets are named s" in project.run("apply", first, second, status=2).err
    assert project.git("status", "--short") == ""


def test_a_replacement_in_one_rule_never_lands_in_another(project):
    project.commit({KERNELS_BUILD: similar_rules("a", "b", extra="a")})
    replacement = "replace = '//new:dep'\nwith = '//other:dep'\n"
    folder = project.write_set("s", f"{EDIT}rule = 'b'\n{replacement}")
    assert "found 0" in project.run("diff", folder, status=1).err


def test_every_kind_of_edit(project):
    body = f"""
        [[edit]]
        file = "{KERNELS_BUILD}"
        load = {{ "//tensorflow:macros.bzl" = ["sample_py_library"] }}
        new_rule = 'sample_py_library(name = "extra")'

        [[edit]]
        file = "{KERNELS_BUILD}"
        rule = "roll_op"
        remove = {{ deps = ["//tensorflow/core:framework"] }}
        add = {{ copts = ["-include", "a.h"], deps = [":helper"] }}
        set = {{ testonly = true }}
        replace = 'prefix = "roll_op"'
        with = 'prefix = "roll"'

        [[edit]]
        file = "{USER_OPS_PY}"
        import = "import os"
        append = "# the end"

        [[edit]]
        file = "{USER_OPS_PY}"
        append = "# never"
        tensorflow = "<2"
    """
    project.run("apply", "--no-check", project.write_set("edits", body))
    build = project.read(KERNELS_BUILD)
    assert build.startswith('load("//tensorflow:macros.bzl", "sample_py_library")\n')
    last_rules = """
        tf_kernel_library(
            name = "roll_op",
            testonly = True,
            copts = [
                "-include",
                "a.h",
            ],
            prefix = "roll",
            deps = [":helper"],
        )

        sample_py_library(name = "extra")
    """
    assert build.endswith(textwrap.dedent(last_rules))
    assert "\nimport os\n" in project.read(USER_OPS_PY)
    assert project.read(USER_OPS_PY).endswith("# the end\n")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("replace = 'roll_op'\nwith = 'x'", "expected 1 match of 'roll_op', found 3"),
        ("rule = 'roll_op'\nremove = { deps = [':absent'] }", "does not hold ':absent'"),
        ("rule = 'roll_op'\nadd = { prefix = ['x'] }", "prefix is not a list"),
        ("new_rule = 'cc_library(name = \"manip\")'", "already has a different rule named 'manip'"),
        ("append = 'oops('", "syntax error"),
    ],
)
def test_an_edit_that_does_not_fit(project, body, message):
    folder = project.write_set("s", EDIT + body)
    assert message in project.run("apply", folder, status=1).err
