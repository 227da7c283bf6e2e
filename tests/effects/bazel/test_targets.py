"""The targets that `tfpatch targets` chooses from the BUILD files, with no Bazel."""

import posixpath

import pytest

import ops
from scenario import KERNEL, KERNELS_BUILD, add_dep
from tfpatch.model.layout import places

MANIP_OPS_PY = f"{places.PYTHON_OPS}/manip_ops.py"
EDIT_MANIP_OPS = f'[[edit]]\nfile = "{MANIP_OPS_PY}"\nappend = "# x"'
# The sample has no rules for the XLA allowlist and the gradient exclusions.
TABLES_LIBRARY = 'cc_library(name = "tables", srcs = glob(["*.cc"]))\n'


def labels(project, *arguments):
    return project.run("targets", *arguments).out.split()


def add_rules(project, build_path, rules):
    project.commit({build_path: project.read(build_path) + rules})


def add_test_beside(project, path, *, name):
    """Commit a test of the library that builds a file, and return the test's label."""
    if path in (places.XLA_ALLOWLIST, places.GRADIENT_EXCLUSIONS):
        project.write(f"{posixpath.dirname(path)}/BUILD", TABLES_LIBRARY)
    library = project.owner(path)
    rule = f'cc_test(name = "{name}", deps = ["{library.label}"])\n'
    add_rules(project, library.build_path, rule)
    return f"//{library.label.package}:{name}"


def apply_diff(project, diff):
    project.at(project.root.parent).write("change.patch", diff)
    project.run("apply", "--no-check", "change.patch")


def test_own_rules_owners_and_their_tests(project):
    project.run("apply", "standard_ops")
    targets = project.run("targets", "--json").json["targets"]
    reasons = {target["label"]: target["reasons"] for target in targets}
    assert reasons["//tensorflow/core/kernels:x_do_nothing_op"] == [
        "added by standard_ops",
        f"holds {KERNEL}, added by standard_ops",
    ]
    assert reasons["//tensorflow/core:all_kernels_impl"] == ["edited by standard_ops"]
    assert "//tensorflow/core/ops:manip_ops_op_lib" not in reasons
    assert labels(project, "--tests") == ["//tensorflow/python/ops:x_do_nothing_op_test"]


def test_a_rule_is_put_down_to_each_set_that_edits_it_or_else_to_the_user(project):
    project.run("apply", "--no-check", project.write_set("first", add_dep(":a")))
    project.run("apply", "--no-check", project.write_set("second", add_dep(":b")))
    project.append(KERNELS_BUILD, 'cc_library(name = "mine")\n')
    shown = project.run("targets", "--why").out
    assert ":roll_op\n    edited by first, second\n" in shown
    assert ":mine\n    added by your own edit\n" in shown


def test_a_changed_file_brings_its_packages_tests(project):
    project.run("apply", project.write_set("edit", EDIT_MANIP_OPS))
    shown = project.run("targets", "--why").out
    assert "manip_ops_test\n    tests //tensorflow/python/ops:manip_ops\n" in shown


def test_each_scope_adds_to_the_last(project):
    project.run("apply", "--no-check", project.write_set("dep", add_dep(":helper")))
    own = set(labels(project, "--scope", "own"))
    upstream = set(labels(project, "--scope", "upstream"))
    everything = set(labels(project, "--scope", "all"))
    assert own == {"//tensorflow/core/kernels:roll_op"}
    assert upstream - own == {"//tensorflow:root_init_gen"}
    assert everything > upstream | {"//tensorflow/core:all_kernels"}


def test_the_compile_scope_has_only_the_sets_own_cpp(project):
    project.run("apply", "standard_ops")
    assert labels(project, "--scope", "compile") == [
        "//tensorflow/core/kernels:x_do_nothing_op",
        "//tensorflow/core/ops:x_do_nothing_op_op_lib",
    ]
    assert "has no tests" in project.run("bazel-test", "--scope", "compile", status=2).err


def test_with_nothing_applied_or_all_gone(project):
    assert "no sets are applied" in project.run("targets", status=2).err
    project.run("apply", "user_ops")
    project.git("reset", "--hard")
    assert "are gone from the tree" in project.run("targets", status=1).err


def test_without_bazel_the_verbs_say_how_to_get_one(project, monkeypatch, tmp_path):
    project.run("apply", "user_ops")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Install bazelisk" in project.run("bazel-test", "--prebuilt", status=3).err
    demo = project.run("demo", "--out", tmp_path / "sample", status=3)
    assert "xla 1.0.0: applied" in demo.out
    assert "Install bazelisk" in demo.err


def test_wiring_selects_no_test_of_the_lists_that_it_joins(any_layout):
    project = any_layout
    stock_user_op = f"{places.USER_OPS}/fact.cc"  # a new op joins its library
    lists = [places.GRADIENTS_PY, places.STANDARD_OPS_PY, places.USER_OPS_PY, stock_user_op]
    if (project.root / places.XLA_ALLOWLIST).exists():
        lists += [places.XLA_ALLOWLIST, places.GRADIENT_EXCLUSIONS]
    tests = {}
    for number, path in enumerate(lists):
        tests[path] = add_test_beside(project, path, name=f"unrelated_{number}")
    unrelated_tests = set(tests.values())

    project.run("apply", "--mode", "all")
    assert unrelated_tests.isdisjoint(labels(project))

    # Any other change to those files does select their tests.
    for path in lists:
        project.append(path, "import os\n" if path.endswith(".py") else "int changed;\n")
    project.replace(places.USER_OPS_PY, "Wrappers of", "All")  # appending to this one is wiring
    selected = unrelated_tests.intersection(labels(project))
    assert selected == unrelated_tests - {tests[stock_user_op]}  # no set touches that file


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (places.GRADIENT_EXCLUSIONS, '{"ZerosLike"},', '{"Relu"},\n{"ZerosLike"},'),
        (places.XLA_ALLOWLIST, '"Zeta",', '"Relu", "Zeta",'),
        (
            places.GRADIENTS_PY,
            "manip_grad\n",
            "manip_grad\nfrom tensorflow.python.ops.other import manip_grad\n",
        ),
    ],
)
def test_an_addition_that_changes_a_stock_op_is_not_wiring(project, path, old, new):
    nearby_test = add_test_beside(project, path, name="near")
    apply_diff(project, project.diff_for({path: project.read(path).replace(old, new)}))
    assert nearby_test in labels(project)


def test_a_manual_test_is_left_out_unless_a_set_names_it(project):
    test_file = f"{places.PYTHON_OPS}/by_hand.py"
    test_label = "//tensorflow/python/ops:by_hand"
    rule = (
        'py_test(name = "by_hand", srcs = ["by_hand.py"], tags = ["manual"], '
        'deps = [":manip_ops"])\n'
    )
    project.write(test_file, "")
    add_rules(project, f"{places.PYTHON_OPS}/BUILD", rule)
    project.run("apply", project.write_set("edit", EDIT_MANIP_OPS))
    assert test_label not in labels(project, "--scope", "all")

    body = f'[[op]]\nname = "Foo"\nwrapper = "none"\ntests = ["{test_file}"]\n'
    files = {
        "core/ops/foo_op.cc": ops.registration("Foo"),
        "core/kernels/foo_op.cc": ops.kernel("Foo"),
        **ops.api_defs("Foo"),
    }
    project.run("apply", project.write_set("naming", body, files))
    assert test_label in labels(project)


def test_upstreams_tests_follow_the_layout_and_the_change(make_project):
    project = make_project("1.15")
    project.write(f"{places.OPS}/compat/BUILD", 'cc_test(name = "backwards_compatibility_test")\n')
    sources = '["ops/other_test.cc", "ops/shape_function_test.cc"]'
    add_rules(
        project, "tensorflow/core/BUILD", f'tf_cc_tests(name = "ops_tests", srcs = {sources})\n'
    )

    project.run("apply", "user_ops")
    upstream_tests = set(labels(project, "--scope", "upstream", "--tests")) - set(labels(project))
    assert upstream_tests == {"//tensorflow/core:ops_shape_function_test"}

    body = f"""
        [[edit]]
        file = "{places.OPS}/manip_ops.cc"
        replace = "T: type"
        with = "T: numbertype"
    """
    project.run("apply", "--no-check", project.write_set("narrower", body))
    old_graphs_test = "//tensorflow/core/ops/compat:backwards_compatibility_test"
    assert old_graphs_test in labels(project, "--scope", "upstream")


GRAPH_BUILD = """\
filegroup(name = "srcs", srcs = ["a.cc"])
filegroup(name = "tests", srcs = ["a_test.cc"])
filegroup(name = "unused", srcs = ["b.cc"])
tf_proto_library(name = "protos", srcs = ["c.proto"])
"""
RULES_THAT_BUILD_GRAPH = """\
filegroup(name = "all_srcs", srcs = ["//tensorflow/core/graph:srcs"])
cc_library(name = "graph", srcs = [":all_srcs"])
tf_cc_tests(name = "many", srcs = ["other_test.cc", "//tensorflow/core/graph:tests"])
"""


def test_a_file_in_a_filegroup_selects_what_compiles_it(project):
    project.write("tensorflow/core/graph/BUILD", GRAPH_BUILD)
    body = ""
    for name in ("a.cc", "a_test.cc", "b.cc", "c.proto"):
        path = f"tensorflow/core/graph/{name}"
        project.write(path, "\n")
        body += f'[[edit]]\nfile = "{path}"\nappend = "// changed"\n'
    add_rules(project, "tensorflow/core/BUILD", RULES_THAT_BUILD_GRAPH)
    project.run("apply", "--no-check", project.write_set("change", body))

    result = project.run("targets")
    assert result.out.split() == [
        "//tensorflow/core:__tensorflow_core_graph_tests",
        "//tensorflow/core:graph",
        "//tensorflow/core/graph:protos_cc",
    ]
    assert result.err == "note: none of these targets builds tensorflow/core/graph/b.cc\n"


def test_a_changed_flag_or_a_deleted_file_is_a_change_to_existing_code(project):
    add_rules(project, KERNELS_BUILD, 'tf_cc_test(name = "roll_test", deps = [":roll_op"])\n')
    expected = ["//tensorflow/core/kernels:roll_op", "//tensorflow/core/kernels:roll_test"]
    body = f"""
        [[edit]]
        file = "{KERNELS_BUILD}"
        rule = "roll_op"
        add = {{ copts = ["-ffast-math"] }}
    """
    project.run("apply", project.write_set("fast", body))
    assert labels(project) == expected
    project.run("revert")

    project.git("rm", "-q", "tensorflow/core/kernels/roll_op.cc")
    deletion = project.git("diff", "HEAD")
    project.git("reset", "-q", "--hard")
    apply_diff(project, deletion)
    assert labels(project) == expected
