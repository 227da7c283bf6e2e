import json
import re

import pytest

import ops
from scenario import CORE_BUILD, KERNEL, KERNELS_BUILD, USER_OPS_PY, buildifier_changes
from tfpatch.model.layout import places
from tfpatch.model.layout.packages import Packages
from tfpatch.model.sets import locations

ALL_KERNELS, ALL_OPS = "//tensorflow/core:all_kernels", "//tensorflow/core:ops"
NO_WRAPPER = '[[op]]\nname = "Foo"\nwrapper = "none"\n'
FOO = {"core/ops/foo_op.cc": ops.definition("Foo"), **ops.api_defs("Foo")}


def golden(project, name="tensorflow", version=2):
    return re.findall(r'name: "(\w+)"', project.read(f"{places.GOLDENS}/v{version}/{name}.pbtxt"))


def dep_names(project, path):
    return [dep.name for dep in project.owner(path).deps]


def assert_bundled_sets_are_wired(packages: Packages):
    """Also run on real trees."""

    def reaches(rule, path):
        return packages.compiler_of(path).label in packages.reached(rule.label, rule.label.package)

    def owner(path):
        return packages.compiler_of(path)

    module, gradient = (f"{places.PYTHON_OPS}/x_do_nothing_{end}.py" for end in ("op", "grad"))
    assert reaches(places.all_ops(packages), f"{places.OPS}/x_do_nothing_op.cc")
    assert reaches(places.all_kernels(packages), KERNEL)
    assert reaches(places.all_xla_kernels(packages), f"{places.XLA_KERNELS}/x_do_nothing_op.cc")
    assert owner(f"{places.USER_OPS}/x_zero_out_op.cc").label.name == "user_ops_op_lib"
    assert owner(module).label in owner(places.STANDARD_OPS_PY).deps
    assert owner(gradient).label in owner(places.GRADIENTS_PY).deps
    assert owner(module).kind == places.model_module(packages).kind
    assert "x_do_nothing_op_gen" in [dep.name for dep in owner(module).deps]
    for test in (
        "ops/x_do_nothing_op_test",
        "ops/x_do_nothing_op_xla_test",
        "user_ops/user_ops_test",
    ):
        rule = owner(f"{places.PYTHON}/{test}.py")
        assert rule.kind in rule.build.loads
        assert places.TENSORFLOW_PY in rule.labels(places.py_test_deps_attribute(packages))


def test_the_bundled_sets_are_wired_in_buildifiers_style(any_layout, buildifier):
    result = any_layout.run("apply", "--mode", "all")
    assert result.err == ""
    assert_bundled_sets_are_wired(any_layout.packages)
    for path in any_layout.git("diff", "--name-only", "*BUILD").splitlines():
        assert not buildifier_changes(buildifier, path, any_layout.read(path).encode()), path


def test_upstreams_own_tests_are_kept_green(project):
    project.run("apply", "--mode", "all")
    assert golden(project) == ["raw_ops", "roll", "xx_do_nothing", "zeros"]
    assert golden(project, "tensorflow.raw_ops", 1) == ["Roll", "XDoNothing", "XZeroOut", "Zeta"]
    argspec = r"args=[\'x\', \'name\'], varargs=None, keywords=None, defaults=[\'None\'], "
    assert f'name: "xx_do_nothing"\n    argspec: "{argspec}"' in project.read(
        f"{places.GOLDENS}/v2/tensorflow.pbtxt"
    )
    assert '"Roll",\n      "XDoNothing",\n      "Zeta"' in project.read(places.XLA_ALLOWLIST)
    table = project.read(places.GRADIENT_EXCLUSIONS)
    assert (
        table.count("OpIndexInfo, 4>") == table.count('{"XDoNothing"},\n      {"ZerosLike"}') == 2
    )


def test_the_version_number_is_not_what_decides(make_project):
    project = make_project("2.22")
    wanted = project.run("diff", "--mode", "all").raw
    project.replace("tensorflow/tf_version.bzl", "2.22.0", "1.14.0")
    assert project.run("diff", "--mode", "all").raw == wanted


def test_an_unknown_layout_names_what_was_looked_for(project):
    project.replace(CORE_BUILD, "all_kernels_impl", "renamed")
    assert (
        "unknown layout: found no rule named all_kernels_impl"
        in project.run("diff", "standard_ops", status=1).err
    )


@pytest.mark.parametrize("kind", ["user", "standard"])
@pytest.mark.parametrize("wrapper", ["user", "standard"])
def test_each_pair_of_cpp_and_python(any_layout, kind, wrapper):
    assert any_layout.run("apply", ops.pair(any_layout, kind, wrapper)).err == ""
    packages = any_layout.packages
    module = USER_OPS_PY if wrapper == "user" else f"{places.PYTHON_OPS}/{kind}_standard_op.py"
    rule = any_layout.owner(module)
    wanted = "user_ops_gen" if kind == "user" else f"standard_{wrapper}_op_gen"
    assert wanted in [label.name for label in packages.reached(rule.label, "tensorflow")]
    assert all(packages.is_visible(packages.rule(dep), rule.label.package) for dep in rule.deps)


def test_ops_that_share_a_file_share_its_rules(any_layout):
    files = {
        "core/ops/pair_ops.cc": ops.definition("Left", "Right"),
        "core/kernels/both.cc": ops.kernel("Left", "Right"),
        **ops.api_defs("Left", "Right"),
    }
    body = "".join(NO_WRAPPER.replace("Foo", name) for name in ("Left", "Right"))
    any_layout.run("apply", any_layout.write_set("pair", body, files))
    assert any_layout.read(KERNELS_BUILD).count('name = "both"') == 1
    assert any_layout.reaches(ALL_KERNELS, "tensorflow/core/kernels/both.cc")
    assert any_layout.reaches(ALL_OPS, "tensorflow/core/ops/pair_ops.cc")
    assert golden(any_layout, "tensorflow.raw_ops") == ["Left", "Right", "Roll", "Zeta"]
    assert "pair_ops_gen" in dep_names(any_layout, places.STANDARD_OPS_PY)
    assert "import gen_pair_ops\n" in any_layout.read(places.STANDARD_OPS_PY)


def test_an_op_in_existing_files_adds_only_what_is_missing(any_layout):
    definition, module = f"{places.OPS}/manip_ops.cc", f"{places.PYTHON_OPS}/manip_ops.py"
    any_layout.append(definition, ops.registration("Foo"))
    any_layout.append(module, ops.wrapper("Foo", '"foo"', "x.gen_manip_ops", imports=False))
    body = f'[[op]]\nname = "Foo"\ndefinition = "{definition}"\nmodule = "{module}"'
    files = {"core/kernels/foo_op.cc": ops.kernel("Foo"), **ops.api_defs("Foo")}
    any_layout.run("apply", any_layout.write_set("foo", body, files))
    assert any_layout.git("diff", "--name-only", "*BUILD").split() == [CORE_BUILD, KERNELS_BUILD]
    assert "Foo" in golden(any_layout, "tensorflow.raw_ops")
    assert "foo" in golden(any_layout)


def test_files_that_lie_in_the_tree_are_wired_like_the_sets_own(project):
    paths = {
        "definition": "core/ops/x_do_nothing_op.cc",
        "kernels": "core/kernels/x_do_nothing_op.cc",
    }
    paths["module"] = "python/ops/x_do_nothing_op.py"
    for path in paths.values():
        project.write(
            f"tensorflow/{path}",
            (locations.bundled_folder() / "standard_ops/files/tensorflow" / path).read_text(),
        )
    body = '[[op]]\nname = "XDoNothing"\n' + "".join(
        f'{key} = "tensorflow/{path}"\n' for key, path in paths.items()
    )
    project.run("apply", "--no-check", project.write_set("lying", body))
    assert project.reaches(ALL_KERNELS, KERNEL)
    assert dep_names(project, KERNEL) == ["framework"]
    assert project.reaches(places.STANDARD_OPS_PY, f"tensorflow/{paths['module']}")
    assert "xx_do_nothing" in golden(project)


def test_a_kernel_in_a_sub_package_joins_its_aggregate(any_layout):
    path = "core/kernels/image/foo_op.cc"
    any_layout.run(
        "apply", any_layout.write_set("foo", NO_WRAPPER, {**FOO, path: ops.kernel("Foo")})
    )
    assert (
        str(any_layout.owner(f"tensorflow/{path}").label)
        == "//tensorflow/core/kernels/image:foo_op"
    )
    assert any_layout.reaches("//tensorflow/core/kernels/image", f"tensorflow/{path}")
    assert "kernels/image:foo_op" not in any_layout.read(CORE_BUILD)


def test_gpu_files_and_headers_in_a_folder_without_a_build_file(project):
    header = "tensorflow/core/kernels/foo/foo_op.h"
    files = {
        "core/kernels/foo/foo_op.h": '#include "tensorflow/core/platform/logging.h"\n',
        "core/kernels/foo/foo_op.cc": ops.kernel("Foo", includes=[header]),
        "core/kernels/foo/foo_op_gpu.cu.cc": ops.kernel(
            includes=[header, "tensorflow/core/util/gpu_kernel_helper.h"]
        ),
    }
    assert project.run("apply", project.write_set("foo", NO_WRAPPER, FOO | files)).err == ""
    rule = project.owner(header)
    assert [rule.build.strings(rule.call, key) for key in ("srcs", "hdrs", "gpu_srcs", "deps")] == [
        ["foo/foo_op.cc"],
        ["foo/foo_op.h"],
        ["foo/foo_op.h", "foo/foo_op_gpu.cu.cc"],
        ["//tensorflow/core:framework", "//tensorflow/core:lib"],
    ]


def test_helpers_and_further_tests_are_found_and_strays_are_noted(project):
    project.append(
        KERNELS_BUILD,
        'cc_library(name = "loose_headers", hdrs = glob(["*.h"]), tags = ["avoid_dep"])\n',
    )
    project.append(
        "tensorflow/python/ops/BUILD", 'py_library(name = "all", srcs = glob(["sub/*.py"]))\n'
    )
    files = {
        "core/kernels/foo_op.cc": ops.kernel("Foo", includes=["tensorflow/core/kernels/util.h"]),
        **dict.fromkeys(
            ["core/kernels/util.h", "core/kernels/util.cc", "core/kernels/stray.cc"], "\n"
        ),
        "python/ops/sub/foo_grad_test.py": ops.python_test("1"),
    }
    notes = project.run(
        "apply", "--no-check", project.write_set("foo", NO_WRAPPER, FOO | files)
    ).err.splitlines()
    assert [note.split()[3] for note in notes] == [f"{places.KERNELS}/stray.cc"]
    assert {
        project.owner(f"{places.KERNELS}/util.{ending}").label.name for ending in ("h", "cc")
    } == {"foo_op"}
    assert (
        project.packages.test_of(f"{places.PYTHON_OPS}/sub/foo_grad_test.py").label.name
        == "foo_grad_test"
    )
    assert project.packages.rules(places.PYTHON_OPS)["all"].deps == []


def test_a_user_wrappers_header_is_not_appended(project):
    code = '"""Doc."""\nfrom __future__ import division\nimport os\n\n\ndef foo(): pass\n'
    body = '[[op]]\nname = "Foo"\nwrapper = "user"\nuser_wrapper = "w.py"\nkernels = []'
    project.run("apply", "--no-check", project.write_set("foo", body, FOO, extra={"w.py": code}))
    assert "foo" in compile(project.read(USER_OPS_PY), "user_ops.py", "exec").co_names


def test_a_prefix_never_takes_another_rules_file(project):
    files = {"core/ops/roll.cc": ops.definition("Foo"), "core/kernels/roll.cc": ops.kernel("Foo")}
    project.run("apply", "--no-check", project.write_set("foo", NO_WRAPPER, files))
    assert [
        rule.label.name for rule in project.packages.owners(f"{places.KERNELS}/roll_op.cc")
    ] == ["roll_op"]


def test_a_file_that_an_older_prefix_takes_is_not_built_twice(project):
    result = project.run(
        "apply",
        project.write_set(
            "foo", NO_WRAPPER, {**FOO, "core/kernels/roll_op_v2.cc": ops.kernel("Foo")}
        ),
    )
    assert "whose prefix 'roll_op' takes it" in result.err
    assert len(project.packages.owners(f"{places.KERNELS}/roll_op_v2.cc")) == 1


def test_a_cpp_test_gets_a_rule_with_its_kernel(any_layout):
    files = {
        **FOO,
        "core/kernels/foo_op.cc": ops.kernel("Foo"),
        "core/kernels/foo_op_test.cc": "\n",
    }
    any_layout.run("apply", any_layout.write_set("foo", NO_WRAPPER, files))
    path = f"{places.KERNELS}/foo_op_test.cc"
    assert any_layout.owner(path).kind == "tf_cc_test"
    assert sorted(dep_names(any_layout, path)) == ["foo_op", "foo_op_op_lib", "test_main"]


def test_deps_follow_the_trees_own_labels_and_extras_are_added(project):
    known = [
        "@eigen_archive//:eigen3",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:cord",
    ]
    project.append(KERNELS_BUILD, f"KNOWN = {json.dumps(known, indent=4)}\n")
    includes = [
        "unsupported/Eigen/CXX11/Tensor",
        "absl/strings/str_cat.h",
        "absl/strings/cord.h",
        "other/lib.h",
    ]
    files = {
        **FOO,
        "core/kernels/foo_op.cc": ops.kernel("Foo", includes=includes)
        + '// #include "not/this.h"\n',
    }
    result = project.run(
        "apply", project.write_set("foo", NO_WRAPPER + 'deps = { kernels = [":manip"] }', files)
    )
    assert dep_names(project, f"{places.KERNELS}/foo_op.cc") == [
        "manip",
        "framework",
        "strings",
        "cord",
        "eigen3",
    ]
    assert result.err.count("no rule for that was found") == 1
    assert "uses other/lib.h" in result.err


def test_a_definition_with_deps_of_its_own_gets_its_own_call(any_layout):
    body = NO_WRAPPER + 'kernels = []\ndeps = { definition = ["//x:y"] }'
    any_layout.run("apply", "--no-check", any_layout.write_set("foo", body, FOO))
    assert dep_names(any_layout, f"{places.OPS}/foo_op.cc") == ["y"]
    assert dep_names(any_layout, f"{places.OPS}/manip_ops.cc") == ["lib"]


def test_a_new_namespace_from_a_visible_op(project):
    python = 'endpoint { name: "extra.deep.foo" }\n  in_arg { name: "x" rename_to: "lambda" }'
    files = {
        "core/ops/foo_op.cc": ops.definition("Foo", attrs='.Attr("n: int >= 1 = 2")'),
        **ops.api_defs("Foo", python=python),
    }
    project.run("apply", "--no-check", project.write_set("foo", NO_WRAPPER, files))
    for version in (1, 2):
        assert '"extra/__init__.py",\n    "extra/deep/__init__.py",\n    "raw_ops' in project.read(
            places.API_INIT_FILES[version][0]
        )
        assert golden(project, "tensorflow", version)[0] == "extra"
        assert golden(project, "tensorflow.extra", version) == ["deep"]
    argspec = r"args=[\'lambda_\', \'n\', \'name\'], varargs=None, keywords=None, defaults=[\'2\', \'None\'], "
    assert argspec in project.read(f"{places.GOLDENS}/v2/tensorflow.extra.deep.pbtxt")


def test_gradient_exclusions_come_only_from_the_manifest(project):
    files = {
        **FOO,
        "core/ops/foo_op.cc": ops.definition("Foo", attrs='.Input("b: float")'),
        "python/ops/foo_grad.py": "\n",
    }
    assert (
        "state `unused_inputs`"
        in project.run("apply", "--no-check", project.write_set("foo", NO_WRAPPER, files)).err
    )
    assert "Foo" not in project.read(places.GRADIENT_EXCLUSIONS)
    project.run(
        "apply",
        "--no-check",
        project.write_set("foo", NO_WRAPPER + 'unused_inputs = ["b"]\nunused_outputs = []', files),
    )
    assert re.findall(r'\{"Foo".*', project.read(places.GRADIENT_EXCLUSIONS)) == [
        '{"Foo", 1, {1}},'
    ]


@pytest.mark.parametrize(
    ("body", "files", "message"),
    [
        (NO_WRAPPER, {}, "no file of the set registers Foo"),
        (
            NO_WRAPPER,
            {"core/ops/foo_op.cc": ops.definition("Fooo")},
            "does not register Foo; did you mean 'Fooo'?",
        ),
        ('[[op]]\nname = "Foo"', FOO, "it has no Python wrapper"),
        (
            '[[op]]\nname = "Foo"',
            {**FOO, "python/ops/foo_op.py": "def ("},
            "foo_op.py: syntax error on line 1",
        ),
        (
            NO_WRAPPER + 'kind = "user"',
            {"core/user_ops/sub/foo.cc": ops.definition("Foo")},
            "does not take this file",
        ),
        (
            NO_WRAPPER + 'kind = "user"',
            {"core/user_ops/foo.cc": ops.definition("Foo"), "core/user_ops/foo_gpu.cu.cc": "\n"},
            "cannot build GPU code",
        ),
        (
            NO_WRAPPER + 'kind = "user"',
            {"core/user_ops/foo.cc": ops.definition("Foo"), "core/user_ops/foo_test.cc": "\n"},
            "would be compiled into",
        ),
        (
            NO_WRAPPER,
            {**FOO, "python/ops/foo_grad.py": "import tensorflow as tf\n"},
            "of which it becomes a part",
        ),
        (
            NO_WRAPPER + 'unused_inputs = "all"',
            {
                **FOO,
                "python/ops/foo_grad.py": '@Register("Foo")\ndef f(op, g):\n  return op.inputs[0]\n',
            },
            "foo_grad.py:3: the gradient reads op.inputs",
        ),
        (
            '[[op]]\nname = "Foo"',
            {**FOO, "python/ops/foo_op.py": ops.wrapper("Foo", '"roll"')},
            "already has tf.roll",
        ),
        (
            NO_WRAPPER.replace("Foo", "Roll"),
            {"core/ops/again.cc": ops.definition("Roll")},
            "has tf.raw_ops.Roll",
        ),
        (NO_WRAPPER + 'unused_inputs = ["z"]', FOO, "no input or output 'z'"),
        (
            '[[xla_kernel]]\nop = "Foo"',
            {"compiler/tf2xla/kernels/foo_op.cc": "\n"},
            "nothing registers the op Foo",
        ),
    ],
)
def test_an_op_that_cannot_be_wired(project, body, files, message):
    assert message in project.run("apply", project.write_set("foo", body, files), status=1).err
