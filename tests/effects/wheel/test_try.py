"""`try` and `package`, with a real compiler and real wheels."""

import json
import os
import select
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import uv
from packaging.version import Version

import ops
from scenario import KERNEL, Project
from tfpatch.effects.addon import preamble
from tfpatch.effects.wheel import install
from tfpatch.ground.system import cache
from tfpatch.model.sets import locations

pytestmark = pytest.mark.wheel

EXAMPLE = Path(__file__).parents[3] / "examples/shrink"
USER_OP, USER_TEST = (
    "tensorflow/core/user_ops/x_zero_out_op.cc",
    "tensorflow/python/user_ops/user_ops_test.py",
)
OP_TEST, XLA_TEST = (
    f"tensorflow/python/ops/x_do_nothing_op{kind}_test.py" for kind in ("", "_xla")
)
OLD = "1.15.5"


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """One path for all the tests' copies, so that they share the cache."""
    return tmp_path_factory.mktemp("try") / "my sets"


@pytest.fixture
def sets(place, capfdbinary, monkeypatch, tmp_path):
    shutil.rmtree(place, ignore_errors=True)
    monkeypatch.chdir(tmp_path)
    return Project(shutil.copytree(locations.bundled_folder(), place), capfdbinary)


@pytest.fixture
def mine(sets):
    return sets.at(sets.root / "user_ops")


def attempt(project, *arguments, wheel=OLD, status=0):
    (report,) = project.run("try", *arguments, "--wheel", wheel, "--json", status=status).json[
        "runs"
    ]
    return report, {
        target["label"]: target["result"] for target in report["targets"] if target["is_test"]
    }


def test_the_bundled_sets_on_two_wheels(sets, tmp_path):
    arguments = (
        "--mode",
        "all",
        "--wheel",
        OLD,
        "--wheel",
        "2.16.1",
        "--junit",
        "junit.xml",
        "--json",
    )
    old, new = sets.run("try", *arguments).json["runs"]
    for report, xla in ((old, "not-run"), (new, "passed")):
        results = {
            target["label"]: target["result"] for target in report["targets"] if target["is_test"]
        }
        assert results == {OP_TEST: "passed", USER_TEST: "passed", XLA_TEST: xla}
    assert {"tf.xx_do_nothing", "tf.compat.v1.user_ops.x_zero_out"} <= set(new["public_names"])
    assert "tf.x_do_nothing" not in new["public_names"]
    assert "no tf2xla headers" in str(old["not_covered"])
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().attrib["skipped"] == "1"


def test_without_its_xla_kernel_the_xla_test_fails(sets):
    shutil.rmtree(sets.root / "xla/files/tensorflow/compiler")
    _, tests = attempt(sets, "standard_ops", sets.root / "xla", wheel="2.16.1", status=1)
    assert tests == {OP_TEST: "passed", XLA_TEST: "failed"}


def test_with_no_bazel_the_demo_uses_try(sets, monkeypatch, wheel_python):
    folders = os.environ["PATH"].split(os.pathsep)
    usable = [
        f
        for f in folders
        if not shutil.which("bazel", path=f) and not shutil.which("bazelisk", path=f)
    ]
    monkeypatch.setenv("PATH", os.pathsep.join(usable))
    result = sets.run("demo", "--out", "sample")
    assert "the tests run with `try`" in result.err
    assert "Tests: 3 passed" in result.out


def test_errors_and_warnings_name_the_users_own_line(mine):
    lines = mine.read(f"files/{USER_OP}").count("\n")
    mine.append(f"files/{USER_OP}", "void Unused() { int unused; }\n")
    report, _ = attempt(mine, mine.root)
    assert f"{mine.root}/files/{USER_OP}:{lines + 1}:" in report["warnings"][0]
    assert "site-packages" not in report["warnings"][0]
    mine.append(f"files/{USER_OP}", "oops\n")
    report, tests = attempt(mine, mine.root, status=1)
    assert f"{mine.root}/files/{USER_OP}:{lines + 2}:" in report["targets"][0]["log_tail"]
    assert tests == {USER_TEST: "not-run"}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("zeroed->flat<int32_t>().setConstant(1);", "testReturnsZeros"),
        ("extern void Nowhere(int); Nowhere(1);", "nothing defines tensorflow::Nowhere(int)"),
        ("(void)sizeof(ResourceMgr);", "did not compile"),  # its header is not included
    ],
    ids=["wrong", "undefined", "missing-include"],
)
def test_a_faulty_kernel_is_a_reported_failure(mine, code, message):
    mine.replace(f"files/{USER_OP}", "zeroed->flat<int32_t>().setZero();", code)
    result = mine.run("try", mine.root, "--wheel", OLD, status=1)
    assert message in result.out


FAULTS = """
int Overflow(int depth) { return depth < 0 ? 0 : Overflow(depth + 1) + 1; }
void Fault(int kind) {
  if (kind == 1) *static_cast<volatile int*>(nullptr) = 1;
  if (kind == 2) CHECK_EQ(kind, 7) << "my own words";
  if (kind == 3) Overflow(0);
  if (kind == 4) for (volatile bool forever = true; forever;) {}
}
"""
FAULTY_TEST = """import tensorflow.compat.v1 as tf
class Faulty(tf.test.TestCase):
  def testA(self): pass
  def testB(self): self.evaluate(tf.user_ops.x_zero_out([0] * {}))
tf.test.main()
"""


def add_faults(mine):
    """Make the kernel fail in a way that its input's size chooses."""
    mine.replace(f"files/{USER_OP}", "class XZeroOutOp", f"{FAULTS}class XZeroOutOp")
    call = "Fault(context->input(0).NumElements());"
    mine.replace(f"files/{USER_OP}", "zeroed->flat<int32_t>().setZero();", call)


def position(mine, words):
    before = mine.read(f"files/{USER_OP}").partition(words)[0]
    return f"{mine.root}/files/{USER_OP}:{len(before.splitlines())} "


@pytest.mark.parametrize("wheel", [OLD, "2.16.1"])
def test_a_crash_shows_its_signal_its_case_and_the_users_frames(mine, wheel):
    add_faults(mine)
    (mine.root / f"files/{USER_TEST}").unlink()
    for kind in (1, 2, 3):
        mine.write(f"files/tensorflow/fault{kind}_test.py", FAULTY_TEST.format(kind))
    report, _ = attempt(mine, mine.root, wheel=wheel, status=1)
    null, check, overflow = (t for t in report["targets"] if "fault" in t["label"])
    assert null["cause"] == "a crash (SIGSEGV: Segmentation fault) in Faulty.testB"
    assert [case["result"] for case in null["cases"]] == ["passed", "failed"]
    assert position(mine, "(nullptr)") + "in tensorflow::Fault(int)" in null["log_tail"]
    assert position(mine, "NumElements") in null["log_tail"]
    assert f"{mine.root}/files/tensorflow/fault1_test.py:4 in testB" in null["log_tail"]
    assert "site-packages" not in null["log_tail"].partition("innermost first")[2]
    assert "SIGABRT" in check["cause"]
    assert "Check failed: kind == 7 (2 vs. 7)" in check["log_tail"]
    assert position(mine, "my own words") in check["log_tail"]
    assert "SIGSEGV" in overflow["cause"]
    # In a graph the kernel runs on a thread of TensorFlow's, which has no stack for the handler.
    expected = "stack overflows" if wheel == OLD else position(mine, "depth < 0")
    assert expected in overflow["log_tail"]


def test_a_timeout_shows_its_case(mine):
    add_faults(mine)
    mine.write(f"files/{USER_TEST}", FAULTY_TEST.format(4))
    said = mine.run("try", mine.root, "--wheel", OLD, "--timeout", 8, status=1).out
    assert "a timeout after 8 s in Faulty.testB" in said
    assert f"{mine.root}/files/{USER_TEST}:4 in testB" in said


def test_objects_are_cached_by_all_that_they_depend_on(mine, monkeypatch, tmp_path):
    def is_cached(status=0):
        return attempt(mine, mine.root, status=status)[0]["targets"][0]["cached"]

    own, outside = "files/tensorflow/core/user_ops/value.h", mine.at(tmp_path)
    mine.write(own, f"// {tmp_path}\n#define OWN 0\n")
    outside.write("outside.h", "#define OUTSIDE 0\n")
    mine.replace(
        f"files/{USER_OP}", "namespace tensorflow {", "namespace tensorflow {\n#include <outside.h>"
    )
    mine.replace(f"files/{USER_OP}", "#include <cstdint>", '/**/ #include "../user_ops/value.h"')
    mine.replace(f"files/{USER_OP}", "setZero()", "setConstant(OWN + OUTSIDE)")
    monkeypatch.setenv("CXXFLAGS", f"-I{tmp_path}")
    assert (is_cached(), is_cached()) == (False, True)
    mine.replace(own, "OWN 0", "OWN 1")
    assert not is_cached(status=1)
    outside.write("outside.h", "#define OUTSIDE -1\n")
    assert not is_cached()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name: "x"', 'name: "input"', "no in_arg 'input'"),
        ("summary", "sumary", "sumary"),
        ('"XZ', '"Z', "graph_op"),
    ],
)
def test_the_api_def_is_compared_with_the_loaded_op(mine, old, new, message):
    mine.replace("files/tensorflow/core/api_def/base_api/api_def_XZeroOut.pbtxt", old, new)
    assert message in attempt(mine, mine.root, status=1)[0]["problems"][0]


def test_what_the_wheel_cannot_show_is_never_a_pass(sets):
    files = {
        "core/ops/roll_op.cc": ops.definition("Roll"),
        "python/ops/roll_op_test.py": ops.python_test("[2.0]"),
    }
    edit = '[[op]]\nname = "Roll"\n[[edit]]\nfile = "tensorflow/core/kernels/cast_op.cc"\nappend = "x"\n'
    folder = sets.write_set("roll", edit, files)
    report, tests = attempt(sets, folder, status=3)
    assert list(tests.values()) == ["not-run"]
    assert "already has Roll" in str(report["not_covered"])
    assert "cast_op.cc: changes to existing code" in str(report["not_covered"])
    assert "Nothing was written" in sets.run("package", folder, "--wheel", OLD, status=3).out
    report, _ = attempt(sets, sets.write_set("later", 'tensorflow = ">=2"'), status=3)
    assert report["not_covered"] == ["later: it is for TensorFlow >=2"]


def test_an_op_inside_a_plain_diff(sets, project, tmp_path):
    (tmp_path / "op.patch").write_bytes(project.run("diff", "standard_ops").raw)
    report, tests = attempt(sets, tmp_path / "op.patch")
    assert tests == {OP_TEST: "passed"}
    assert "tensorflow/core/BUILD: changes to existing code" in report["not_covered"]


def test_watch_answers_each_save_and_outlives_mistakes(mine):
    command = [
        sys.executable,
        "-m",
        "tfpatch",
        "try",
        "--wheel",
        OLD,
        "--watch",
        "--json",
        "--compile-commands",
    ]
    with subprocess.Popen(command, cwd=mine.root, stdout=subprocess.PIPE) as child:

        def after(path, old, new):
            mine.write(".next", mine.read(path).replace(old, new))
            (mine.root / ".next").rename(mine.root / path)
            return json.loads(child.stdout.readline())

        try:
            assert json.loads(child.stdout.readline())["result"] == "passed"
            assert after("wrapper.py", "(x, name=name)", "(x) + 1")["result"] == "failed"
            assert (
                "not valid TOML" in after("patchset.toml", "format =", "format")["error"]["message"]
            )
            assert after("patchset.toml", "format", "format =")["result"] == "failed"
            assert after("wrapper.py", "(x) + 1", "(x)")["result"] == "passed"
        finally:
            child.terminate()
    assert child.returncode == 130
    (entry,) = json.loads(mine.read("compile_commands.json"))
    assert entry["file"] == f"{mine.root}/files/{USER_OP}"
    subprocess.run(
        [*entry["arguments"], "-E", "-o", os.devnull], cwd=entry["directory"], check=True
    )


def test_what_new_writes_passes_unedited(sets):
    specs = [
        "--input",
        "x: T",
        "--input",
        "more: N * int64",
        "--output",
        "y: T",
        "--output",
        "z: bool",
    ]
    specs += ["--attr", "T: {float, int32}", "--attr", "N: int", "--attr", "mode: {'a', 'b'} = 'a'"]
    sets.is_tree = False
    sets.run(
        "new",
        "Made",
        *specs,
        "--kind",
        "user",
        "--wrapper",
        "standard",
        "--gradient",
        "--out",
        "made",
    )
    assert list(attempt(sets, "./made")[1].values()) == ["passed"]


def test_the_example_is_packaged_and_runs_from_a_saved_model(sets, tmp_path, wheel_python):
    (built,) = sets.run("package", EXAMPLE, "--python", wheel_python, "--so", "--json").json["runs"]
    assert [target["result"] for target in built["test"]["targets"] if target["is_test"]] == [
        "passed"
    ] * 2
    wheel, library = built["files"]
    assert os.fsencode(cache.folder("addons")) not in Path(library).read_bytes()
    assert (
        os.fsencode(tmp_path.parent)
        not in zipfile.ZipFile(wheel).read("shrink/_ops.so")
        == Path(library).read_bytes()
    )
    subprocess.run(
        [
            uv.find_uv_bin(),
            "pip",
            "install",
            "-q",
            "--python",
            wheel_python,
            "--target=site",
            wheel,
        ],
        check=True,
    )

    def python(code, program=wheel_python):
        environment = {**os.environ, "PYTHONPATH": "site"}
        return subprocess.run(
            [program, "-c", code], env=environment, capture_output=True, text=True
        )

    save = "m = tf.Module(); m.f = tf.function(lambda x: shrink.shrink(x, 1), [tf.TensorSpec([2])], jit_compile=True)"
    assert not python(
        f"import shrink, tensorflow as tf; {save}; tf.saved_model.save(m, 'saved')"
    ).returncode
    load = "import shrink, tensorflow as tf; print(tf.saved_model.load('saved').f([0.5, 2.0]).numpy().tolist())"
    assert python(load).stdout == "[0.0, 2.0]\n"
    wrong = python("import shrink", install.python_with(Version(OLD), print))
    assert f"built for TensorFlow 2.16.1, and this is {OLD}" in wrong.stderr


def test_a_failing_set_is_not_packaged(sets, tmp_path):
    sets.replace(f"standard_ops/files/{KERNEL}", "DEVICE_CPU", '"NONE"')
    sets.run("package", sets.root / "standard_ops", "--wheel", OLD, status=1)
    assert not (tmp_path / "dist").exists()


@pytest.mark.parametrize(
    ("text", "head"),
    [
        (
            "// a\n#define A\n/* #include <x> */\n#include <a>\nint x;\n#include <b>\n",
            "#define A\n#include <a>\n",
        ),
        (
            "#include <a>\n#if B\n#include <b>\n#endif\n#define C\n",
            "#include <a>\n#if B\n#include <b>\n#endif\n",
        ),
        ("#include <a>\n#if B\n#include <b>\nint x;\n#endif\n", "#include <a>\n"),
        ("int x;\n#include <a>\n", ""),
    ],
)
def test_only_a_files_opening_directives_are_precompiled(text, head):
    found, rest = preamble.split(text.encode())
    assert (found.decode(), rest.count(b"\n")) == (head, text.count("\n"))


def test_the_cache_is_shown_and_cleared(sets, monkeypatch, tmp_path):
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path))
    (cache.folder("objects", cache.key("a")) / "object.o").write_text("12345")
    (cache.folder("releases", cache.key("v1")) / "edit").write_text("12345")
    (tmp_path / "not ours").write_text("12345")
    assert sets.run("cache", "--json").json["bytes"]["objects"] == 5
    sets.run("cache", "--clear")
    assert sorted(path.name for path in tmp_path.rglob("*") if path.is_file()) == [
        "edit",
        "not ours",
    ]


@pytest.mark.parametrize(
    "body",
    ["self.fail()\nunittest.main(exit=False)", "self.skipTest('no')\nunittest.main()", "pass"],
    ids=["failed", "skipped", "never-run"],
)
def test_an_exit_status_of_0_alone_is_no_pass(mine, body):
    mine.write(
        f"files/{USER_TEST}",
        f"import unittest\nclass T(unittest.TestCase):\n  def test(self): {body}\n",
    )
    assert attempt(mine, mine.root, status=1)[1] == {USER_TEST: "failed"}


def test_a_required_sets_tests_do_not_pass_for_it(sets):
    report, _ = attempt(sets, "xla", status=3)
    assert "no tf2xla headers" in report["sets"]["xla"]


def test_the_last_line_names_a_test_that_was_not_run(sets):
    last = sets.run("try", "--mode", "all", "--wheel", OLD).out.splitlines()[-1]
    assert f"Result: passed. 1 test was not run: {XLA_TEST}." in last
    both = sets.run("try", "--mode", "all", "--wheel", OLD, "--wheel", "2.16.1")
    assert f"not run: {XLA_TEST} on {OLD}." in both.out.splitlines()[-1]


def test_words_in_a_log_are_no_pass(mine):
    mine.write(f"files/{USER_TEST}", 'print("Ran 3 tests in 0.1s\\n\\nOK\\n3 passed")\n')
    assert attempt(mine, mine.root, status=1)[1] == {USER_TEST: "failed"}


def test_watch_ignores_its_own_reports(mine):
    command = [sys.executable, "-m", "tfpatch", "try", "--wheel", OLD, "--watch", "--json"]
    command += ["--junit", "files/junit.xml"]
    with (
        open(mine.root / "files/log.txt", "w") as log,
        subprocess.Popen(command, cwd=mine.root, stdout=subprocess.PIPE, stderr=log) as child,
    ):
        try:
            assert json.loads(child.stdout.readline())["result"] == "passed"
            mine.write("copy of stdout.txt", "passed")
            # A run that the reports had started would answer in this time.
            assert not select.select([child.stdout], [], [], 3)[0]
            mine.write(".next", "raise SystemExit(1)\n")
            (mine.root / ".next").rename(mine.root / f"files/{USER_TEST}")
            assert json.loads(child.stdout.readline())["result"] == "failed"
        finally:
            child.terminate()


def test_a_misnamed_op_or_test_is_pointed_out(mine):
    mine.write("files/tensorflow/python/ops/test_mine.py", "def test_it(): assert False\n")
    assert attempt(mine, mine.root)[1]["tensorflow/python/ops/test_mine.py"] == "not-run"
    mine.replace("patchset.toml", '"XZeroOut"', '"XZeroout"')
    assert "did you mean 'XZeroOut'" in mine.run("try", mine.root, "--wheel", OLD, status=1).err
