"""Wiring gives an op's files the Bazel rules and deps that this tree would have for them."""

import ast
import json
import re

import pytest

import ops
from scenario import CORE_BUILD, KERNEL, KERNELS_BUILD, USER_OPS_PY, buildifier_changes
from tfpatch.model.layout import places
from tfpatch.model.layout.packages import Packages
from tfpatch.model.sets import locations

ALL_KERNELS = "//tensorflow/core:all_kernels"
ALL_OPS = "//tensorflow/core:ops"
PYTHON_BUILD = "tensorflow/python/ops/BUILD"

# The manifest and the files of the smallest op.
FOO_ENTRY = '[[op]]\nname = "Foo"\nwrapper = "none"\n'
FOO_FILES = {"core/ops/foo_op.cc": ops.definition("Foo"), **ops.api_defs("Foo")}


def foo_set(project, files=None, keys=""):
    """Write a set with the op Foo, given further files, and further keys of its entry."""
    return project.write_set("foo", FOO_ENTRY + keys, FOO_FILES | (files or {}))


def golden_names(project, namespace="tensorflow", api_version=2):
    golden = project.read(f"{places.GOLDENS}/v{api_version}/{namespace}.pbtxt")
    return re.findall(r'name: "(\w+)"', golden)


def dep_names(project, path):
    return [dep.name for dep in project.owner(path).deps]


def owner_names(project, path):
    return [rule.label.name for rule in project.packages.owners(path)]


def assert_bundled_sets_are_wired(packages: Packages):
    """This is also run on real trees."""
    owner = packages.compiler_of

    def reaches(aggregate, path):
        return owner(path).label in packages.reached(aggregate.label, aggregate.label.package)

    assert reaches(places.all_ops(packages), f"{places.OPS}/x_do_nothing_op.cc")
    assert reaches(places.all_kernels(packages), KERNEL)
    assert reaches(places.all_xla_kernels(packages), f"{places.XLA_KERNELS}/x_do_nothing_op.cc")
    assert owner(f"{places.USER_OPS}/x_zero_out_op.cc").label.name == "user_ops_op_lib"

    wrapper = owner(f"{places.PYTHON_OPS}/x_do_nothing_op.py")
    gradient = owner(f"{places.PYTHON_OPS}/x_do_nothing_grad.py")
    assert wrapper.label in owner(places.STANDARD_OPS_PY).deps
    assert gradient.label in owner(places.GRADIENTS_PY).deps
    assert wrapper.kind == places.model_module(packages).kind
    assert "x_do_nothing_op_gen" in [dep.name for dep in wrapper.deps]

    for path in (
        f"{places.PYTHON_OPS}/x_do_nothing_op_test.py",
        f"{places.PYTHON_OPS}/x_do_nothing_op_xla_test.py",
        f"{places.PYTHON}/user_ops/user_ops_test.py",
    ):
        test = owner(path)
        assert test.kind in test.build.loads
        assert places.TENSORFLOW_PY in test.labels(places.py_test_deps_attribute(packages))


# Layouts


def test_the_bundled_sets_are_wired_in_buildifiers_style(any_layout, buildifier):
    assert any_layout.run("apply", "--mode", "all").err == ""
    assert_bundled_sets_are_wired(any_layout.packages)
    for path in any_layout.git("diff", "--name-only", "*BUILD").splitlines():
        assert not buildifier_changes(buildifier, path, any_layout.read(path).encode()), path


def test_the_version_number_is_not_what_decides(make_project):
    project = make_project("2.22")
    wanted = project.run("diff", "--mode", "all").raw
    project.replace("tensorflow/tf_version.bzl", "2.22.0", "1.14.0")
    assert project.run("diff", "--mode", "all").raw == wanted


def test_an_unknown_layout_names_what_was_looked_for(project):
    project.replace(CORE_BUILD, "all_kernels_impl", "renamed")
    refusal = project.run("diff", "standard_ops", status=1).err
    assert "unknown layout: found no rule named all_kernels_impl" in refusal


# Whole ops


@pytest.mark.parametrize("kind", ["user", "standard"])
@pytest.mark.parametrize("wrapper", ["user", "standard"])
def test_each_pair_of_cpp_and_python(any_layout, kind, wrapper):
    assert any_layout.run("apply", ops.pair(any_layout, kind, wrapper)).err == ""
    modules = {"user": USER_OPS_PY, "standard": f"{places.PYTHON_OPS}/{kind}_standard_op.py"}
    generators = {"user": "user_ops_gen", "standard": f"standard_{wrapper}_op_gen"}

    packages = any_layout.packages
    library = any_layout.owner(modules[wrapper])
    reached = packages.reached(library.label, "tensorflow")
    assert generators[kind] in [label.name for label in reached]
    for dep in library.deps:
        assert packages.is_visible(packages.rule(dep), library.label.package)


def test_ops_that_share_a_file_share_its_rules(any_layout):
    files = {
        "core/ops/pair_ops.cc": ops.definition("Left", "Right"),
        "core/kernels/both.cc": ops.kernel("Left", "Right"),
        **ops.api_defs("Left", "Right"),
    }
    entries = FOO_ENTRY.replace("Foo", "Left") + FOO_ENTRY.replace("Foo", "Right")
    any_layout.run("apply", any_layout.write_set("pair", entries, files))

    assert any_layout.read(KERNELS_BUILD).count('name = "both"') == 1
    assert any_layout.reaches(ALL_KERNELS, "tensorflow/core/kernels/both.cc")
    assert any_layout.reaches(ALL_OPS, "tensorflow/core/ops/pair_ops.cc")
    assert golden_names(any_layout, "tensorflow.raw_ops") == ["Left", "Right", "Roll", "Zeta"]
    assert "pair_ops_gen" in dep_names(any_layout, places.STANDARD_OPS_PY)
    assert "import gen_pair_ops\n" in any_layout.read(places.STANDARD_OPS_PY)


def test_an_op_in_existing_files_adds_only_what_is_missing(any_layout):
    definition = f"{places.OPS}/manip_ops.cc"
    module = f"{places.PYTHON_OPS}/manip_ops.py"
    any_layout.append(definition, ops.registration("Foo"))
    any_layout.append(module, ops.wrapper("Foo", '"foo"', "x.gen_manip_ops", imports=False))
    entry = f'[[op]]\nname = "Foo"\ndefinition = "{definition}"\nmodule = "{module}"'
    files = {"core/kernels/foo_op.cc": ops.kernel("Foo"), **ops.api_defs("Foo")}
    any_layout.run("apply", any_layout.write_set("foo", entry, files))

    assert any_layout.git("diff", "--name-only", "*BUILD").split() == [CORE_BUILD, KERNELS_BUILD]
    assert "Foo" in golden_names(any_layout, "tensorflow.raw_ops")
    assert "foo" in golden_names(any_layout)


def test_files_that_lie_in_the_tree_are_wired_like_the_sets_own(project):
    paths = {
        "definition": "tensorflow/core/ops/x_do_nothing_op.cc",
        "kernels": KERNEL,
        "module": "tensorflow/python/ops/x_do_nothing_op.py",
    }
    entry = '[[op]]\nname = "XDoNothing"\n'
    for key, path in paths.items():
        project.write(path, (locations.bundled_folder() / "standard_ops/files" / path).read_text())
        entry += f'{key} = "{path}"\n'
    project.run("apply", "--no-check", project.write_set("lying", entry))

    assert project.reaches(ALL_KERNELS, KERNEL)
    assert dep_names(project, KERNEL) == ["framework"]
    assert project.reaches(places.STANDARD_OPS_PY, paths["module"])
    assert "xx_do_nothing" in golden_names(project)


def test_helpers_and_further_tests_are_found_and_strays_are_noted(project):
    # Rules whose globs take the new files must not count as building them.
    catch_all = 'cc_library(name = "loose_headers", hdrs = glob(["*.h"]), tags = ["avoid_dep"])\n'
    project.append(KERNELS_BUILD, catch_all)
    project.append(PYTHON_BUILD, 'py_library(name = "all", srcs = glob(["sub/*.py"]))\n')
    files = {
        "core/kernels/foo_op.cc": ops.kernel("Foo", includes=["tensorflow/core/kernels/util.h"]),
        "core/kernels/util.h": "\n",
        "core/kernels/util.cc": "\n",
        "core/kernels/stray.cc": "\n",
        "python/ops/sub/foo_grad_test.py": ops.python_test("1"),
    }
    (note,) = project.run("apply", "--no-check", foo_set(project, files)).err.splitlines()

    assert f"{places.KERNELS}/stray.cc is in no rule" in note
    assert project.owner(f"{places.KERNELS}/util.h").label.name == "foo_op"
    assert project.owner(f"{places.KERNELS}/util.cc").label.name == "foo_op"
    test = project.packages.test_of(f"{places.PYTHON_OPS}/sub/foo_grad_test.py")
    assert test.label.name == "foo_grad_test"
    assert project.packages.rules(places.PYTHON_OPS)["all"].deps == []


# Definitions


def test_a_definition_with_deps_of_its_own_gets_its_own_call(any_layout):
    keys = 'kernels = []\ndeps = { definition = ["//x:y"] }'
    any_layout.run("apply", "--no-check", foo_set(any_layout, keys=keys))
    assert dep_names(any_layout, f"{places.OPS}/foo_op.cc") == ["y"]
    assert dep_names(any_layout, f"{places.OPS}/manip_ops.cc") == ["lib"]


def test_an_op_library_that_no_macro_declares_is_always_linked(any_layout):
    """Nothing refers to a registration, so the linker would drop the op without a word."""
    files = {"core/ops/sub/foo_op.cc": ops.definition("Foo"), **ops.api_defs("Foo")}
    any_layout.run("apply", "--no-check", any_layout.write_set("foo", FOO_ENTRY, files))

    path = f"{places.OPS}/sub/foo_op.cc"
    library = any_layout.owner(path)
    assert library.kind == "cc_library"
    assert ast.literal_eval(library.call.attributes["alwayslink"])
    assert any_layout.reaches(ALL_OPS, path)


# Kernels


def test_a_kernel_in_a_sub_package_joins_its_aggregate(any_layout):
    files = {"core/kernels/image/foo_op.cc": ops.kernel("Foo")}
    any_layout.run("apply", foo_set(any_layout, files))

    path = f"{places.KERNELS}/image/foo_op.cc"
    assert str(any_layout.owner(path).label) == "//tensorflow/core/kernels/image:foo_op"
    assert any_layout.reaches("//tensorflow/core/kernels/image", path)
    assert "kernels/image:foo_op" not in any_layout.read(CORE_BUILD)


def test_gpu_files_and_headers_in_a_folder_without_a_build_file(project):
    header = "tensorflow/core/kernels/foo/foo_op.h"
    gpu_helper = "tensorflow/core/util/gpu_kernel_helper.h"
    files = {
        "core/kernels/foo/foo_op.h": '#include "tensorflow/core/platform/logging.h"\n',
        "core/kernels/foo/foo_op.cc": ops.kernel("Foo", includes=[header]),
        "core/kernels/foo/foo_op_gpu.cu.cc": ops.kernel(includes=[header, gpu_helper]),
    }
    assert project.run("apply", foo_set(project, files)).err == ""

    library = project.owner(header)
    expected = {
        "srcs": ["foo/foo_op.cc"],
        "hdrs": ["foo/foo_op.h"],
        "gpu_srcs": ["foo/foo_op.h", "foo/foo_op_gpu.cu.cc"],
        "deps": ["//tensorflow/core:framework", "//tensorflow/core:lib"],
    }
    for attribute, items in expected.items():
        assert library.build.strings(library.call, attribute) == items


def test_a_prefix_never_takes_another_rules_file(project):
    files = {"core/ops/roll.cc": ops.definition("Foo"), "core/kernels/roll.cc": ops.kernel("Foo")}
    project.run("apply", "--no-check", project.write_set("foo", FOO_ENTRY, files))
    assert owner_names(project, f"{places.KERNELS}/roll_op.cc") == ["roll_op"]


def test_a_file_that_an_older_prefix_takes_is_not_built_twice(project):
    files = {"core/kernels/roll_op_v2.cc": ops.kernel("Foo")}
    assert "whose prefix 'roll_op' takes it" in project.run("apply", foo_set(project, files)).err
    assert owner_names(project, f"{places.KERNELS}/roll_op_v2.cc") == ["roll_op"]


def test_a_cpp_test_gets_a_rule_with_its_kernel(any_layout):
    files = {"core/kernels/foo_op.cc": ops.kernel("Foo"), "core/kernels/foo_op_test.cc": "\n"}
    any_layout.run("apply", foo_set(any_layout, files))

    path = f"{places.KERNELS}/foo_op_test.cc"
    assert any_layout.owner(path).kind == "tf_cc_test"
    assert sorted(dep_names(any_layout, path)) == ["foo_op", "foo_op_op_lib", "test_main"]


# Python, and deps


def test_a_user_wrappers_header_is_not_appended(project):
    code = '"""Doc."""\nfrom __future__ import division\nimport os\n\n\ndef foo(): pass\n'
    entry = '[[op]]\nname = "Foo"\nwrapper = "user"\nuser_wrapper = "w.py"\nkernels = []'
    patch_set = project.write_set("foo", entry, FOO_FILES, extra={"w.py": code})
    project.run("apply", "--no-check", patch_set)
    assert "foo" in compile(project.read(USER_OPS_PY), "user_ops.py", "exec").co_names


def test_an_import_that_a_patch_puts_beside_an_ops_gets_its_dep_too(project):
    assert "manip_grad" not in dep_names(project, places.STANDARD_OPS_PY)
    importer = project.read(places.STANDARD_OPS_PY) + "import tensorflow.python.ops.manip_grad\n"
    patch = project.diff_for({places.STANDARD_OPS_PY: importer})
    entries = FOO_ENTRY + '[[patch]]\nsource = "a.patch"\n'
    patch_set = project.write_set("foo", entries, FOO_FILES, extra={"a.patch": patch})
    project.run("apply", "--no-check", patch_set)
    assert {"foo_op_gen", "manip_grad"} <= set(dep_names(project, places.STANDARD_OPS_PY))


def test_deps_follow_the_trees_own_labels_and_extras_are_added(project):
    known_labels = [
        "@eigen_archive//:eigen3",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:cord",
    ]
    project.append(KERNELS_BUILD, f"KNOWN = {json.dumps(known_labels, indent=4)}\n")
    includes = [
        "unsupported/Eigen/CXX11/Tensor",
        "absl/strings/str_cat.h",
        "absl/strings/cord.h",
        "other/lib.h",
    ]
    kernel = ops.kernel("Foo", includes=includes) + '// #include "not/this.h"\n'
    keys = 'deps = { kernels = [":manip"] }'
    notes = project.run("apply", foo_set(project, {"core/kernels/foo_op.cc": kernel}, keys)).err

    deps = dep_names(project, f"{places.KERNELS}/foo_op.cc")
    assert deps == ["manip", "framework", "strings", "cord", "eigen3"]
    assert notes.count("no rule for that was found") == 1
    assert "uses other/lib.h" in notes
