import json
import shutil

import pytest

import ops
from scenario import CORE_BUILD, KERNEL, KERNEL_DEP, KERNELS_BUILD, USER_OPS_PY, add_dep
from tfpatch.model.layout import places
from tfpatch.model.sets import locations
from tfpatch.plan.check.codes import known

DEFINITION = "tensorflow/core/ops/x_do_nothing_op.cc"
USER_OP = "tensorflow/core/user_ops/x_zero_out_op.cc"
OPS_BUILD, PYTHON_BUILD = "tensorflow/core/ops/BUILD", "tensorflow/python/ops/BUILD"
XLA_BUILD, XLA_KERNEL = f"{places.XLA_KERNELS}/BUILD", f"{places.XLA_KERNELS}/x_do_nothing_op.cc"
WRAPPER, TEST, GRADIENT = (
    f"tensorflow/python/ops/x_do_nothing_{end}.py" for end in ("op", "op_test", "grad")
)
BASE_API, PYTHON_API = (
    f"{places.API_DEFS}/{kind}_api/api_def_XDoNothing.pbtxt" for kind in ("base", "python")
)
GOLDEN = f"{places.GOLDENS}/v2/tensorflow.raw_ops.pbtxt"
PREFIX, CPU_KERNEL = 'prefix = "x_do_nothing_op",', 'Name("XDoNothing").Device(DEVICE_CPU)'
OWN_DEP = '        ":x_do_nothing_op",\n'
HOST_LOOP = "auto out = zeroed->flat<int32_t>();\n for (int i = 0; i < out.size(); ++i) out(i) = 0;"


def change(path, old, new):
    return lambda project: project.replace(path, old, new)


def write(path, text):
    return lambda project: project.write(path, text)


def remove(path):
    return lambda project: (project.root / path).unlink()


def move(path, to):
    return both(lambda project: project.write(to, project.read(path)), remove(path))


def both(*steps):
    return lambda project: [step(project) for step in steps]


ERRORS = {
    "misspelt-label": (
        "unknown-label",
        change(PYTHON_BUILD, '":x_do_nothing_op_gen"', '":x_do_thing_op_gen"'),
    ),
    "no-such-package": (
        "unknown-label",
        change(CORE_BUILD, "kernels:x_do_nothing_op", "kernel:x_do_nothing_op"),
    ),
    "invisible": (
        "not-visible",
        change(KERNELS_BUILD, PREFIX, f'{PREFIX} visibility = ["//visibility:private"],'),
    ),
    "wrong-file": (
        "unknown-label",
        write(
            "tensorflow/compiler/kernels/BUILD",
            'cc_library(name = "x", srcs = ["x_do_nothing_op.cc"])\n',
        ),
    ),
    "build-syntax": ("syntax", change(KERNELS_BUILD, PREFIX, PREFIX[:-1])),
    "duplicate": ("duplicate", change(KERNELS_BUILD, 'name = "manip"', 'name = "x_do_nothing_op"')),
    "macro": (
        "not-loaded",
        change(PYTHON_BUILD, 'strict_test(\n    name = "x_do', 'test(\n    name = "x_do'),
    ),
    "attribute": (
        "wrong-attribute",
        change(PYTHON_BUILD, '_op_test.py"],\n    deps', '_op_test.py"],\n    additional_deps'),
    ),
    "comma": ("joined-strings", change(CORE_BUILD, 'kernels:manip",', 'kernels:manip"')),
    "no-rule": ("source-in-no-rule", change(KERNELS_BUILD, PREFIX, 'prefix = "other",')),
    "prefix": ("taken-by-prefix", change(KERNELS_BUILD, 'prefix = "roll_op"', 'prefix = "x_do"')),
    "gen-name": (
        "wrapper-rule-name",
        change(PYTHON_BUILD, "x_do_nothing_op_gen", "x_do_nothing_op_py"),
    ),
    "stray-build": (
        "user-op-hidden",
        both(
            move(USER_OP, "tensorflow/core/user_ops/a/x.cc"),
            write("tensorflow/core/user_ops/a/BUILD", "\n"),
        ),
    ),
    "subfolder": ("user-op-hidden", move(USER_OP, "tensorflow/core/user_ops/a/x.cc")),
    "test-in-glob": (
        "taken-by-user-glob",
        write("tensorflow/core/user_ops/x_zero_out_op_test.cc", "\n"),
    ),
    "gpu-in-glob": (
        "taken-by-user-glob",
        write("tensorflow/core/user_ops/x_zero_out_op.cu.cc", "\n"),
    ),
    "ops": ("op-not-linked", change(OPS_BUILD, '":x_do_nothing_op_op_lib",', "")),
    "all-kernels": ("kernel-not-linked", change(CORE_BUILD, KERNEL_DEP, "")),
    "xla-ops": ("xla-kernel-not-linked", change(XLA_BUILD, OWN_DEP, "")),
    "shape": (
        "no-shape-function",
        change(DEFINITION, ".SetShapeFn(shape_inference::UnchangedShape)", ""),
    ),
    "spec": ("bad-op-spec", change(DEFINITION, "x: float", "x: T")),
    "taken": (
        "op-registered-twice",
        write("tensorflow/core/user_ops/again.cc", ops.definition("Roll")),
    ),
    "kernel-of-nothing": (
        "unknown-op",
        change(KERNEL, CPU_KERNEL, CPU_KERNEL.replace("XDo", "XDoo")),
    ),
    "xla-of-nothing": ("unknown-op", change(XLA_KERNEL, '"XDoNothing"', '"XDooNothing"')),
    "no-kernel": ("no-kernel", change(USER_OP, "REGISTER_KERNEL_BUILDER", "IGNORED")),
    "xla-kernel-only": ("no-kernel", write(KERNEL, "\n")),
    "host-memory": ("kernel-argument", change(USER_OP, 'HostMemory("x")', 'HostMemory("input")')),
    "no-api-def": ("api-def-missing", remove(BASE_API)),
    "api-def-folder": ("api-def-misplaced", move(BASE_API, BASE_API.replace("base_api/", ""))),
    "api-def-op": ("api-def-wrong-op", change(BASE_API, '"XDoNothing"', '"Roll"')),
    "api-def-argument": ("api-def-argument", change(BASE_API, 'name: "x"', 'name: "input"')),
    "api-def-syntax": ("syntax", change(BASE_API, "in_arg {", "in_arg")),
    "doc": (
        "doc-in-op",
        change(DEFINITION, "UnchangedShape);", 'UnchangedShape).Doc(R"doc(x")doc");'),
    ),
    "too-few": ("wrong-arguments", change(WRAPPER, "(x, name=name)", "(name=name)")),
    "too-few-user": ("wrong-arguments", change(USER_OPS_PY, "(x, name=name)", "()")),
    "wrong-name": ("unknown-function", change(WRAPPER, "op.x_do_nothing(", "op.xdo_nothing(")),
    "wrong-module": ("unknown-module", change(WRAPPER, "gen_x_do_nothing_op", "gen_x_do_nothing")),
    "python-syntax": ("syntax", change(WRAPPER, "name=None):", "name=None)")),
    "standard-ops": ("module-not-linked", change(PYTHON_BUILD, OWN_DEP, "")),
    "gradient-import": (
        "module-not-imported",
        change(places.GRADIENTS_PY, "import x_do_nothing_grad", "import a"),
    ),
    "twice": (
        "exported-twice",
        both(remove(PYTHON_API), change(WRAPPER, '"xx_do_nothing"', '"x_do_nothing"')),
    ),
    "stock-name": ("exported-twice", change(WRAPPER, '"xx_do_nothing"', '"xx_do_nothing", "roll"')),
    "namespace": (
        "namespace-missing",
        change(WRAPPER, '"xx_do_nothing"', '"xx_do_nothing", "mine.nothing"'),
    ),
    "v1-only": ("v1-only-name", change(WRAPPER, '"xx_do_nothing"', 'v1=["xx_do_nothing"]')),
    "not-exported": ("not-exported", change(TEST, "tf.xx_do_nothing", "tf.x_do_nothing")),
    "main": ("test-never-runs", change(TEST, "test.main()", "pass")),
    "golden": ("golden-missing", change(GOLDEN, '"XDoNothing"', '"Other"')),
    "stale-golden": (
        "golden-differs",
        change(DEFINITION, '"y: float")', '"y: float").Attr("n: int = 1")'),
    ),
    "allowlist": ("xla-allowlist", change(places.XLA_ALLOWLIST, '"XDoNothing",', "")),
    "no-deps": (
        "dep-missing",
        change(
            KERNELS_BUILD,
            'x_do_nothing_op",\n    deps = ["//tensorflow/core:framework"]',
            'x_do_nothing_op"',
        ),
    ),
}
WARNINGS = {
    "include": (
        "dep-missing",
        change(KERNEL, "#include", '#include "tensorflow/core/platform/logging.h"\n#include'),
    ),
    "header": ("unknown-include", change(KERNEL, "op_kernel.h", "op_kernels.h")),
    "gpu-only": ("gpu-kernel-only", change(KERNEL, "DEVICE_CPU)", 'DEVICE_GPU).Label("other")')),
    "host-loop": (
        "host-loop-on-gpu",
        both(
            change(USER_OP, '.HostMemory("x").HostMemory("zeroed")', ""),
            change(USER_OP, "zeroed->flat<int32_t>().setZero();", HOST_LOOP),
        ),
    ),
    "exclusions": (
        "gradient-exclusions",
        change(places.GRADIENT_EXCLUSIONS, '{"XDoNothing"},', ""),
    ),
    "for-a-download": (
        "unknown-label",
        write("third_party/a/BUILD", 'cc_library(name = "a", srcs = ["a.c"])\n'),
    ),
    "misnamed": (
        "api-def-wrong-op",
        change(PYTHON_API, "op {", 'op { graph_op_name: "Roll" }\nop {'),
    ),
    "crlf": ("crlf-script", write("tensorflow/tools/build.sh", "#!/bin/sh\r\n")),
}
HARMLESS = {
    "no-semicolon": change(KERNEL, "XDoNothingOp);", "XDoNothingOp)"),
    "float32": change(DEFINITION, ": float", ": float32"),
    "compilation-only": change(XLA_KERNEL, '"XDoNothing")', '"XDoNothing").CompilationOnly()'),
    "host-loop-with-host-memory": change(USER_OP, "zeroed->flat<int32_t>().setZero();", HOST_LOOP),
    "comments-and-raw-strings": change(
        KERNEL,
        "namespace tensorflow {",
        '/* REGISTER_OP("Roll"); */ auto s = R"x(REGISTER_OP("Roll"))x";\nnamespace {',
    ),
    "macro": change(
        KERNEL,
        f"REGISTER_KERNEL_BUILDER({CPU_KERNEL}, XDoNothingOp);",
        '#define R(N, D) /**/ \\\n REGISTER_KERNEL_BUILDER(Name("X" #N).Device(DEVICE_##D), Op)\nR(DoNothing,\nCPU);',
    ),
    "computed-label": change(
        KERNELS_BUILD,
        'x_do_nothing_op",\n    deps = ["//tensorflow/core:framework"],\n)',
        'x_do_nothing_op",\n    deps = ["//tensorflow/core:framework", ":a_lib"],\n)\n'
        '[cc_library(name = "%s_lib" % n) for n in ["a"]]',
    ),
}


def check(project, *arguments, status=0):
    return project.run("check", "--json", *arguments, status=status).json["findings"]


def codes(findings, severity="error"):
    return {finding["code"] for finding in findings if finding["severity"] == severity}


@pytest.fixture
def by_hand(project):
    """The bundled ops, wired, and unknown to tfpatch."""
    project.git("apply", stdin=project.run("diff", "--mode", "all").raw)
    project.git("add", "-A")
    return project


def mend(project):
    project.git("checkout", "-q", "--", ".")
    project.git("clean", "-qfd")


def test_the_bundled_sets_have_no_findings(any_layout):
    assert check(any_layout, "--mode", "all") == []
    assert check(any_layout, "--mode", "all", "--rev", "HEAD") == []


@pytest.mark.parametrize(("code", "mistake"), ERRORS.values(), ids=ERRORS)
def test_a_mistake_is_an_error_until_it_is_mended(by_hand, code, mistake):
    mistake(by_hand)
    findings = check(by_hand, status=1)
    assert code in codes(findings)
    assert all(
        f["line"] > 0 and f["cause"] and f["fix"] and (by_hand.root / f["file"]).exists()
        for f in findings
    )
    mend(by_hand)
    assert check(by_hand) == []


@pytest.mark.parametrize(("code", "mistake"), WARNINGS.values(), ids=WARNINGS)
def test_what_may_be_meant_is_a_warning(by_hand, code, mistake):
    mistake(by_hand)
    assert codes(check(by_hand), "warning") == {code}


@pytest.mark.parametrize("oddity", HARMLESS.values(), ids=HARMLESS)
def test_what_only_looks_wrong_is_left_alone(by_hand, oddity):
    oddity(by_hand)
    assert check(by_hand) == []


def test_before_2_15_a_wrapper_must_be_imported(make_project):
    for layout, status in (("2.8", 1), ("2.16", 0)):
        project = make_project(layout, layout)
        project.run("apply", "--mode", "standard")
        project.replace(
            places.STANDARD_OPS_PY, "from tensorflow.python.ops.x_do_nothing_op import *", ""
        )
        assert codes(check(project, status=status)) == (
            {"module-not-imported"} if status else set()
        )


def test_a_committed_op_is_checked_by_name_and_its_broken_link_is_marked(by_hand):
    by_hand.replace(CORE_BUILD, KERNEL_DEP, "")
    by_hand.commit({})
    assert check(by_hand) == []
    for where in ([], ["--rev", "HEAD"]):
        lines = by_hand.run("check", "--op", "XDoNothing", *where, status=1).out.splitlines()
        assert [line.split("─ ")[1] for line in lines if "BROKEN" in line] == [
            "linked by: all_kernels  BROKEN: kernel-not-linked"
        ]
    assert "did you mean 'XDoNothing'" in by_hand.run("check", "--op", "XDoNothin", status=1).err


def test_an_op_inside_a_plain_diff(by_hand, tmp_path):
    by_hand.replace(PYTHON_BUILD, '":x_do_nothing_op_gen"', '":x_do_thing_op_gen"')
    (tmp_path / "op.patch").write_text(by_hand.git("diff", "HEAD"))
    by_hand.git("reset", "-q", "--hard")
    finding = next(
        f for f in check(by_hand, tmp_path / "op.patch", status=1) if f["code"] == "unknown-label"
    )
    assert "did you mean 'x_do_nothing_op_gen'" in finding["cause"]
    assert "x_do_thing" in by_hand.run("apply", tmp_path / "op.patch", status=1).err
    assert by_hand.git("status", "--porcelain") == ""
    by_hand.run("apply", tmp_path / "op.patch", "--no-check")
    assert "x_do_thing" in by_hand.read(PYTHON_BUILD).splitlines()[finding["line"] - 1]


def test_a_finding_points_at_the_sets_own_file_and_can_be_silenced(project, tmp_path):
    folder = project.at(
        shutil.copytree(locations.bundled_folder() / "standard_ops", tmp_path / "mine")
    )
    folder.replace(f"files/{WRAPPER}", "(x, name=name)", "()")
    annotation = project.run("check", folder.root, "--format", "github", status=1).out.splitlines()[
        0
    ]
    assert annotation.startswith(
        f"::error file=mine/files/{WRAPPER},line=19,title=wrong-arguments::"
    )
    assert check(project, folder.root, "--ignore", "wrong-arguments") == []
    folder.replace("patchset.toml", "format = 1", 'format = 1\nignore = ["wrong-argument"]')
    assert "did you mean 'wrong-arguments'" in project.run("check", folder.root, status=2).err
    folder.replace("patchset.toml", "wrong-argument", "wrong-arguments")
    project.run("apply", folder.root)
    assert check(project) == check(project, "--op", "XDoNothing") == []


def test_a_misfit_is_a_finding_at_its_entry(project):
    (finding,) = check(project, project.write_set("s", add_dep(":manip", rule="rol_op")), status=1)
    assert (finding["code"], finding["file"].rsplit("/")[-1], finding["line"]) == (
        "does-not-fit",
        "patchset.toml",
        4,
    )


def test_what_was_wrong_before_is_not_the_sets(project):
    project.replace(KERNELS_BUILD, 'deps = ["//tensorflow/core:framework"]', 'deps = [":gone"]')
    project.commit({})
    assert check(project, project.write_set("s", add_dep("//tensorflow/core:lib"))) == []


def test_the_bazel_verbs_check_again_once_something_has_changed(project):
    project.run("apply", "--mode", "standard")
    passed = project.root / ".git/tfpatch/passed.json"
    stamp = passed.stat().st_mtime_ns
    project.run("bazel-test", "--bazel", "no-such-bazel", status=3)
    assert passed.stat().st_mtime_ns == stamp
    project.replace(CORE_BUILD, KERNEL_DEP, "")
    assert (
        "kernel-not-linked" in project.run("bazel-build", "--bazel", "no-such-bazel", status=1).err
    )
    project.run("bazel-test", "--bazel", "no-such-bazel", "--no-check", status=3)


def test_fix_wires_bare_sources_as_apply_does(any_layout):
    project = any_layout
    project.run("apply", "--mode", "standard", "--mode", "xla")
    wired = project.snapshot()
    project.run("revert", "--forget")
    project.git("checkout", "-q", "--", ".")
    bare = project.snapshot()
    project.run("check", "--fix", "--dry-run", status=1)
    assert project.snapshot() == bare
    assert codes(check(project, "--fix")) == set()
    assert {path for path, file in project.snapshot().items() if file != wired[path]} <= {
        places.GRADIENT_EXCLUSIONS
    }


@pytest.mark.parametrize(
    "name", ["ops", "all-kernels", "xla-ops", "standard-ops", "golden", "allowlist", "namespace"]
)
def test_fix_adds_one_missing_link_to_a_committed_op(by_hand, name):
    ERRORS[name][1](by_hand)
    by_hand.commit({})
    document = json.loads(
        by_hand.run("check", "--op", "XDoNothing", "--fix", "--format", "json").out
    )
    assert document["fixes"]
    assert document["findings"] == []


def test_every_code_is_documented():
    page = (locations.bundled_folder().parent / "docs/check.md").read_text()
    assert [code for code in known() if f"| `{code}` |" not in page] == []


def test_an_op_outside_core_needs_no_api_def(project):
    rule = 'cc_library(name = "a", srcs = ["a.cc"], deps = ["//tensorflow/core:framework"])\n'
    project.write("tensorflow/contrib/a/BUILD", rule)
    project.write("tensorflow/contrib/a/a.cc", ops.definition("Far") + ops.kernel("Far"))
    assert codes(check(project)) == set()


def test_before_1_14_a_finding_is_a_warning(make_project):
    project = make_project("1.15")
    folder = project.write_set("s", add_dep(":nowhere"))
    assert codes(check(project, folder, status=1)) == {"unknown-label"}
    project.replace("tensorflow/core/public/version.h", "MINOR_VERSION 15", "MINOR_VERSION 13")
    assert codes(check(project, folder), "warning") == {"unknown-label"}
