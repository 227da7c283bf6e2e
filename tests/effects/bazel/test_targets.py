import pytest

import ops
from scenario import KERNEL, KERNELS_BUILD, add_dep
from tfpatch.model.layout import places


def labels(project, *arguments):
    return project.run("targets", *arguments).out.split()


def test_own_rules_owners_and_their_tests(project):
    project.run("apply", "standard_ops")
    found = {target["label"]: target for target in project.run("targets", "--json").json["targets"]}
    assert found["//tensorflow/core/kernels:x_do_nothing_op"]["reasons"] == [
        "added by standard_ops",
        f"holds {KERNEL}, added by standard_ops",
    ]
    assert found["//tensorflow/core:all_kernels_impl"]["reasons"] == ["edited by standard_ops"]
    assert "//tensorflow/core/ops:manip_ops_op_lib" not in found
    assert labels(project, "--tests") == ["//tensorflow/python/ops:x_do_nothing_op_test"]


def test_a_changed_file_brings_its_packages_tests(project):
    body = '[[edit]]\nfile = "tensorflow/python/ops/manip_ops.py"\nappend = "# x"'
    project.run("apply", project.write_set("s", body))
    assert (
        "manip_ops_test\n    tests //tensorflow/python/ops:manip_ops\n"
        in project.run("targets", "--why").out
    )


def test_each_scope_adds_to_the_last(project):
    project.run("apply", "--no-check", project.write_set("s", add_dep(":helper")))
    own, upstream, everything = (
        set(labels(project, "--scope", scope)) for scope in ("own", "upstream", "all")
    )
    assert own == {"//tensorflow/core/kernels:roll_op"}
    assert upstream - own == {"//tensorflow:root_init_gen"}
    assert everything > upstream | {"//tensorflow/core:all_kernels"}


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


def add_rules(project, path, rules):
    project.commit({path: project.read(path) + rules})


def test_wiring_selects_no_test_of_the_lists_that_it_joins(any_layout):
    project = any_layout
    joined = [
        places.GRADIENTS_PY,
        places.STANDARD_OPS_PY,
        places.USER_OPS_PY,
        f"{places.USER_OPS}/fact.cc",
    ]
    if (project.root / places.XLA_ALLOWLIST).exists():
        library = 'cc_library(name = "tables", srcs = glob(["*.cc"]))\n'
        project.commit(
            {f"tensorflow/{folder}/BUILD": library for folder in ("compiler/jit", "python/eager")}
        )
        joined += [places.XLA_ALLOWLIST, places.GRADIENT_EXCLUSIONS]
    for number, rule in enumerate(map(project.owner, joined)):
        add_rules(
            project,
            rule.build_path,
            f'cc_test(name = "unrelated_{number}", deps = ["{rule.label}"])\n',
        )
    project.run("apply", "--mode", "all")
    assert not [label for label in labels(project) if "unrelated" in label]

    for path in joined:
        project.append(path, "import os\n" if path.endswith(".py") else "int changed;\n")
    project.write(
        places.USER_OPS_PY, project.read(places.USER_OPS_PY).replace("Wrappers of", "All")
    )
    selected = {label.rpartition("_")[2] for label in labels(project) if "unrelated" in label}
    assert selected == {str(number) for number in range(len(joined))} - {
        "3"
    }  # no set touches fact.cc


def test_a_manual_test_is_left_out_unless_a_set_names_it(project):
    rule = 'py_test(name = "by_hand", srcs = ["by_hand.py"], tags = ["manual"], deps = [":manip_ops"])\n'
    project.write(f"{places.PYTHON_OPS}/by_hand.py", "")
    add_rules(project, f"{places.PYTHON_OPS}/BUILD", rule)
    body = f'[[edit]]\nfile = "{places.PYTHON_OPS}/manip_ops.py"\nappend = "# x"'
    project.run("apply", project.write_set("s", body))
    assert "//tensorflow/python/ops:by_hand" not in labels(project, "--scope", "all")
    named = f'[[op]]\nname = "Foo"\nwrapper = "none"\ntests = ["{places.PYTHON_OPS}/by_hand.py"]\n'
    files = {
        "core/ops/foo_op.cc": ops.registration("Foo"),
        "core/kernels/foo_op.cc": ops.kernel("Foo"),
    }
    project.run("apply", project.write_set("naming", named, files | ops.api_defs("Foo")))
    assert "//tensorflow/python/ops:by_hand" in labels(project)


def test_the_compile_scope_has_only_the_sets_own_cpp(project):
    project.run("apply", "standard_ops")
    assert labels(project, "--scope", "compile") == [
        "//tensorflow/core/kernels:x_do_nothing_op",
        "//tensorflow/core/ops:x_do_nothing_op_op_lib",
    ]
    assert "has no tests" in project.run("bazel-test", "--scope", "compile", status=2).err


def test_upstreams_tests_follow_the_layout_and_the_change(make_project):
    project = make_project("1.15")
    old_graphs_test = "//tensorflow/core/ops/compat:backwards_compatibility_test"
    project.write(f"{places.OPS}/compat/BUILD", 'cc_test(name = "backwards_compatibility_test")\n')
    tests = 'tf_cc_tests(name = "ops_tests", srcs = ["ops/other_test.cc", "ops/shape_function_test.cc"])\n'
    add_rules(project, "tensorflow/core/BUILD", tests)
    project.run("apply", "user_ops")
    assert set(labels(project, "--scope", "upstream", "--tests")) - set(labels(project)) == {
        "//tensorflow/core:ops_shape_function_test"
    }
    body = (
        f"[[edit]]\nfile = '{places.OPS}/manip_ops.cc'\nreplace = 'T: type'\nwith = 'T: numbertype'"
    )
    project.run("apply", "--no-check", project.write_set("narrower", body))
    assert old_graphs_test in labels(project, "--scope", "upstream")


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
    folder = project.owner(path).label.package if path.endswith(".py") else path.rpartition("/")[0]
    if not path.endswith(".py"):
        project.write(f"{folder}/BUILD", 'cc_library(name = "tables", srcs = glob(["*.cc"]))\n')
    add_rules(
        project,
        f"{folder}/BUILD",
        f'cc_test(name = "near", deps = ["{project.owner(path).label}"])\n',
    )
    diff = project.diff_for({path: project.read(path).replace(old, new)})
    project.at(project.root.parent).write("change.patch", diff)
    project.run("apply", "--no-check", "change.patch")
    assert f"//{folder}:near" in labels(project)


def change(project, *paths):
    body = "".join(f'[[edit]]\nfile = "{path}"\nappend = "// changed"\n' for path in paths)
    project.run("apply", "--no-check", project.write_set("change", body))


def test_a_file_in_a_filegroup_selects_what_compiles_it(project):
    groups = 'filegroup(name = "srcs", srcs = ["a.cc"])\nfilegroup(name = "tests", srcs = ["a_test.cc"])\n'
    groups += 'filegroup(name = "unused", srcs = ["b.cc"])\ntf_proto_library(name = "protos", srcs = ["c.proto"])\n'
    files = [f"tensorflow/core/graph/{name}" for name in ("a.cc", "a_test.cc", "b.cc", "c.proto")]
    project.commit({"tensorflow/core/graph/BUILD": groups, **dict.fromkeys(files, "\n")})
    add_rules(
        project,
        "tensorflow/core/BUILD",
        'filegroup(name = "all_srcs", srcs = ["//tensorflow/core/graph:srcs"])\n'
        'cc_library(name = "graph", srcs = [":all_srcs"])\n'
        'tf_cc_tests(name = "many", srcs = ["other_test.cc", "//tensorflow/core/graph:tests"])\n',
    )
    change(project, *files)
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
    body = (
        f'[[edit]]\nfile = "{KERNELS_BUILD}"\nrule = "roll_op"\nadd = {{ copts = ["-ffast-math"] }}'
    )
    project.run("apply", project.write_set("fast", body))
    assert labels(project) == expected

    project.run("revert")
    project.git("rm", "-q", "tensorflow/core/kernels/roll_op.cc")
    project.at(project.root.parent).write("delete.patch", project.git("diff", "HEAD"))
    project.git("reset", "-q", "--hard")
    project.run("apply", "--no-check", "delete.patch")
    assert labels(project) == expected
