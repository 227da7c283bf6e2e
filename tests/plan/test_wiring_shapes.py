"""Wiring leaves out none of an op's files, whatever their kind, and passes on the set's flags."""

import pytest
from packaging.version import Version

import ops
from scenario import CORE_BUILD, KERNELS_BUILD
from tfpatch.ground.system.say import say_nothing
from tfpatch.model.layout import places
from tfpatch.model.sets import library, locations
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.plan.run import flags, without_tree

ENTRY = '[[op]]\nname = "Foo"\nwrapper = "none"\n'
KERNEL = "core/kernels/foo_op.cc"
FILES = {
    "core/ops/foo_op.cc": ops.definition("Foo"),
    KERNEL: ops.kernel("Foo"),
    **ops.api_defs("Foo"),
}
FLAGS = """copts = ['-DWORDS="a $b"', "-fopenmp"]\nlinkopts = ["-lz"]\n"""


def listed(project, path, attribute):
    """Return a list of the rule that builds a file below tensorflow/."""
    rule = project.owner(f"tensorflow/{path}")
    return list(rule.build.strings(rule.call, attribute))


def add_macro(project, name):
    """Give the sample one more of TensorFlow's macros, and load it in core's BUILD file."""
    definition = f"\ndef {name}(**kwargs):\n    pass\n"
    load = f'load("//tensorflow:tensorflow.bzl", "{name}")\n'
    macros = project.read(places.TENSORFLOW_BZL) + definition
    project.commit({places.TENSORFLOW_BZL: macros, CORE_BUILD: load + project.read(CORE_BUILD)})


def test_an_op_that_is_all_cpp_and_hpp_is_built_and_checked(project):
    files = {
        "core/ops/foo_op.cpp": ops.definition("Foo"),
        "core/kernels/foo_op.cpp": ops.kernel("Foo", includes=["sums.hpp"]),
        "core/kernels/sums.hpp": "int Sum();\n",
        "core/kernels/sums.cpp": "int Sum() { return 1; }\n",
    }
    project.run("apply", project.write_set("foo", ENTRY, files | ops.api_defs("Foo")))

    assert listed(project, "core/kernels/foo_op.cpp", "srcs") == ["foo_op.cpp", "sums.cpp"]
    assert listed(project, "core/kernels/foo_op.cpp", "hdrs") == ["sums.hpp"]
    assert project.reaches(str(places.ALL_OPS), "tensorflow/core/ops/foo_op.cpp")
    assert '"Foo"' in project.read(f"{places.GOLDENS}/v2/tensorflow.raw_ops.pbtxt")
    assert "Checked 1 op" in project.run("check").out


def test_a_file_that_an_edit_gives_a_rule_gets_no_second_one(project):
    rule = 'cc_library(name = "mine", srcs = ["foo_op_impl.cpp"])'
    edit = f"[[edit]]\nfile = '{KERNELS_BUILD}'\nnew_rule = '{rule}'\n"
    files = FILES | {"core/kernels/foo_op_impl.cpp": "int Help() { return 1; }\n"}
    project.run("apply", project.write_set("foo", ENTRY + edit, files))
    assert project.read(KERNELS_BUILD).count("foo_op_impl.cpp") == 1


def test_a_cu_file_is_refused_as_a_kernel_and_noted_otherwise(project):
    files = FILES | {"core/kernels/foo.cu": ""}
    assert "foo.cu" in project.run("diff", project.write_set("foo", ENTRY, files)).err

    stated = f"{ENTRY}kernels = ['tensorflow/core/kernels/foo.cu']\n"
    assert "foo.cu.cc" in project.run("diff", project.write_set("foo", stated, files), status=1).err


def test_protos_get_rules_that_follow_their_imports(project):
    add_macro(project, "tf_proto_library")
    files = FILES | {
        KERNEL: ops.kernel("Foo", includes=["tensorflow/core/kernels/outer.pb.h"]),
        "core/kernels/outer.proto": 'import "tensorflow/core/kernels/inner.proto";\n',
        "core/kernels/inner.proto": 'import "google/protobuf/any.proto";\n',
    }
    project.run("apply", project.write_set("foo", ENTRY, files))

    assert ":outer_proto_cc" in listed(project, KERNEL, "deps")
    assert listed(project, "core/kernels/outer.proto", "protodeps") == [":inner_proto"]
    assert listed(project, "core/kernels/inner.proto", "protodeps") == []


def test_a_proto_may_import_one_of_a_repository_inside_the_tree(project):
    add_macro(project, "tf_proto_library")
    project.append("WORKSPACE", 'tf_vendored(name = "local_xla", path = "third_party/xla")\n')
    library = 'tf_proto_library(name = "data_proto", srcs = ["data.proto"])\n'
    project.commit({"third_party/xla/xla/BUILD": library, "third_party/xla/xla/data.proto": ""})
    files = FILES | {
        KERNEL: ops.kernel("Foo", includes=["tensorflow/core/kernels/foo.pb.h"]),
        "core/kernels/foo.proto": 'import "xla/data.proto";\n',
    }
    project.run("apply", project.write_set("foo", ENTRY, files))
    assert listed(project, "core/kernels/foo.proto", "protodeps") == ["@local_xla//xla:data_proto"]


@pytest.mark.parametrize(("ending", "severity"), [("", "error"), ("run_all()\n", "warning")])
def test_plain_cases_are_an_error_only_if_nothing_could_run_them(project, ending, severity):
    files = FILES | {"python/ops/foo_op_test.py": f"def test_it(): pass\n{ending}"}
    folder = project.write_set("foo", ENTRY, files)
    (finding,) = project.run("check", folder, "--json", status=(0, 1)).json["findings"]
    assert (finding["code"], finding["severity"]) == ("test-never-runs", severity)


def test_a_proto_beside_cores_own_joins_their_library(project):
    add_macro(project, "tf_proto_library")
    project.append(CORE_BUILD, 'alias(name = "protos_all_cc", actual = ":framework")\n')
    library = 'tf_proto_library(name = "for_core", srcs = ["meta_graph.proto"])\n'
    project.commit({"tensorflow/core/protobuf/BUILD": library, places.MODEL_PROTO: ""})
    files = FILES | {
        KERNEL: ops.kernel("Foo", includes=["tensorflow/core/protobuf/foo.pb.h"]),
        "core/protobuf/foo.proto": "",
    }
    project.run("apply", project.write_set("foo", ENTRY, files))
    assert listed(project, "core/protobuf/foo.proto", "srcs") == ["foo.proto", "meta_graph.proto"]


def test_a_benchmark_is_a_program_of_its_own(project):
    add_macro(project, "tf_cc_binary")
    benchmark = "core/kernels/foo_op_benchmark.cc"
    project.run("apply", project.write_set("foo", ENTRY, FILES | {benchmark: "// Foo\n"}))

    assert project.owner(f"tensorflow/{benchmark}").kind == "tf_cc_binary"
    assert ":foo_op" in listed(project, benchmark, "deps")
    assert listed(project, KERNEL, "srcs") == ["foo_op.cc"]


def test_an_adopted_folder_needs_none_of_tensorflows_names(project, tmp_path):
    add_macro(project, "tf_cc_binary")
    folder = project.at(tmp_path / "acme", is_tree=False)
    folder.write("ops.cc", ops.definition("Foo"))
    folder.write("roll_op.cxx", ops.kernel("Foo", includes=["sums.hh", "sums.inl"]))
    for name in ("sums.hh", "sums.inl", "speed_benchmark.cpp", "sums_test.cpp", "glue.pyx"):
        folder.write(name, "")
    for name in ("a", "b", "c"):
        folder.write(f"{name}/foo_test.py", ops.python_test("[2.0]"))
    found = folder.run("adopt", folder.root, "--json").json
    assert list(found["left_out"]) == ["glue.pyx"]
    project.run("apply", folder.root)

    moved = "core/kernels/adopted/acme"
    assert listed(project, f"{moved}/roll_op.cxx", "srcs") == ["adopted/acme/roll_op.cxx"]
    assert len(listed(project, f"{moved}/roll_op.cxx", "hdrs")) == 2
    assert ":acme_roll_op" in listed(project, f"{moved}/speed_benchmark.cpp", "deps")
    assert ":acme_roll_op" in listed(project, f"{moved}/sums_test.cpp", "deps")
    assert project.owner("tensorflow/adopted/acme/c/foo_test.py").label.name == "c_foo_test"


def test_a_test_gets_the_data_that_it_names(project):
    test = "python/ops/foo_op_test.py"
    files = FILES | {
        test: ops.python_test('read("testdata")'),
        "python/ops/testdata/a.txt": "",
        "python/ops/unread.txt": "",
    }
    result = project.run("apply", project.write_set("foo", ENTRY, files))

    assert listed(project, test, "data") == ["testdata/a.txt"]
    assert "unread.txt" in result.err


def test_bazel_and_the_wheel_get_the_same_flags(any_layout):
    folder = any_layout.write_set("foo", FLAGS + ENTRY, FILES)
    any_layout.run("apply", folder)
    assert listed(any_layout, KERNEL, "copts") == ["""'-DWORDS="a $$b"'""", "-fopenmp"]

    sources = ["tensorflow/core/ops/foo_op.cc", f"tensorflow/{KERNEL}"]
    with RevisionTree(any_layout.root, "HEAD") as base:
        of_rules = flags.of_rules(sources, base=base, tree=any_layout.packages.tree)
    sets = library.resolve([str(folder)], (), locations.bundled_folder(), note=say_nothing)
    for found in (of_rules, without_tree.plan(sets, Version("2.16.1")).flags):
        assert set(found.linkopts) == {"-lz"}
        for source in sources:
            assert found.for_source(source) == ['-DWORDS="a $b"', "-fopenmp"]


def test_flags_do_not_reach_a_stock_rule(project):
    files = FILES | {"core/kernels/roll_op_more.cc": '// "Foo"\n'}
    stated = f"{ENTRY}kernels = ['tensorflow/core/kernels/roll_op_more.cc']\n"
    result = project.run("diff", project.write_set("foo", FLAGS + stated, files), status=1)
    assert "must not reach" in result.err


@pytest.mark.parametrize("line", ['copts = ["-I", "folder"]', 'linkopts = ["z"]'])
def test_half_a_flag_is_refused(project, line):
    result = project.run("diff", project.write_set("foo", f"{line}\n{ENTRY}", FILES), status=2)
    assert "whole flags" in result.err
