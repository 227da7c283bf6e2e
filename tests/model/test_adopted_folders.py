"""`adopt FOLDER` finds an op's files in any layout, and rewrites them only for a tree."""

import subprocess
import sys

import pytest

import ops
from tfpatch.model.ops import frameworks
from tfpatch.model.sets import library
from tfpatch.model.sets.adopted import api_defs, pytest_start, sorting
from tfpatch.model.sets.adopted.moved_python import CannotMove, Mover

DOC = '\n.Doc(R"doc(\nPasses x on.\n\nUnchanged.\n\nx: What goes\n  in.\n)doc")'
LOADER = 'import tensorflow as tf\nrelay = tf.load_op_library(\n    "_relay.so").relay\n'
OWN_RUNNER = """
class SortingTest(tf.test.TestCase):
    def test_it(self): pass

if __name__ == "__main__":
    tf.test.main()
"""
FILES = {
    "__init__.py": "from acme.python.relay_ops import relay\n",
    "python/relay_ops.py": LOADER,
    "python/test_relay.py": f"import acme\nimport tensorflow as tf\n{OWN_RUNNER}",
    "python/test_utils.py": "",
    "python/run_all_test.py": 'import pytest\nif __name__ == "__main__": pytest.main(["."])\n',
    "cc/relay_ops.cpp": ops.definition("Relay", attrs=DOC),
    "cc/relay_kernel.cc": ops.kernel("Relay", includes=["acme/cc/op.h"]),
    "cc/op.h": "",
    "cc/demo.cc": "int main() {}\n",
    "python/_relay.so": "stale",
    "Makefile": "",
}


@pytest.fixture
def acme(project, tmp_path):
    folder = project.at(tmp_path / "acme", is_tree=False)
    for path, text in FILES.items():
        folder.write(path, text)
    return folder


def test_each_file_is_accounted_for_and_none_is_changed(acme):
    before = acme.snapshot()
    found = acme.run("adopt", acme.root, "--json").json

    assert (found["ops"], found["import_as"]) == (["Relay"], "acme")
    programs = {"cc/demo.cc", "python/run_all_test.py"}
    assert set(found["left_out"]) == {*programs, "python/_relay.so", "Makefile"}
    assert {*found["roles"], *found["left_out"]} == set(FILES)
    assert found["roles"]["python/test_utils.py"] == "module"
    after = acme.snapshot()
    del after["patchset.toml"]
    assert after == before
    assert "is a set already" in acme.run("adopt", acme.root, status=2).err


@pytest.mark.parametrize(
    ("path", "source", "is_test"),
    [
        ("float_test.py", "class TestFloat(SortingBase, tf.test.TestCase): dtype = 1", True),
        ("test_float.py", "class FloatTest(cases.SortingTest): dtype = 1", True),
        ("base_test.py", "class SortingTest(tf.test.TestCase): dtype = 1", False),
        ("test_models.py", "class TestLayer(keras.Layer): pass", False),
        ("test_utils.py", "class SortingTest(TestBase): pass", False),
        ("testSorting.py", OWN_RUNNER, True),
        ("sorting_unittest.py", OWN_RUNNER, True),
        ("tests/sorting.py", OWN_RUNNER, True),
        ("sorting.py", OWN_RUNNER, False),
        ("testing.md", OWN_RUNNER, False),
    ],
)
def test_a_test_is_known_by_its_name_and_its_cases(path, source, is_test):
    assert sorting.is_test(path, source.encode()) is is_test


@pytest.mark.parametrize(
    ("more", "is_for_pytest"),
    [
        ("", False),
        ("def test_plain(): pass", True),
        ("class TestPlain:\n    def test_more(self): pass", True),
        ("# test_plain is slow\ndef test_plain(): pass", True),
        ("class TestPlain: pass\nclass TestMore(TestPlain): pass", True),
        ("def test_data(): pass\ndata = test_data()", False),
        ("class TestMixin: pass\nclass MoreTest(TestMixin, SortingTest): pass", False),
    ],
)
def test_pytest_runs_a_file_whose_main_would_miss_a_case(more, is_for_pytest):
    source = (OWN_RUNNER + more).encode()
    assert frameworks.is_for_pytest(source, is_adopted=True) is is_for_pytest


@pytest.mark.parametrize("condition", ['__name__ == "__main__"', "('__main__' == __name__)"])
def test_in_a_tree_pytest_starts_in_place_of_such_a_main(tmp_path, condition):
    test = tmp_path / "mixed_test.py"
    source = f"import unittest\ndef test_wrong(): assert False\nif {condition}: unittest.main()\n"
    test.write_bytes(pytest_start.added_to(source.encode(), depth=0))
    run = subprocess.run([sys.executable, test], cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed" in run.stdout


def test_a_main_that_cannot_be_switched_off_is_refused():
    with pytest.raises(CannotMove, match="under `if __name__"):
        pytest_start.added_to(b"def test_wrong(): assert False\nunittest.main()\n", depth=0)


def test_a_copy_keeps_the_name_of_its_package(acme, tmp_path):
    acme.run("adopt", acme.root, "--out", tmp_path / "copy")
    assert not (acme.root / "patchset.toml").exists()
    assert library.load(tmp_path / "copy").adopted.tests == ("acme/python/test_relay.py",)


@pytest.mark.parametrize(
    "options",
    [
        ["--exclude", "typo"],
        ["--exclude", "cc"],
        ["--tests", "typo"],
        ["--import-as", "a-b"],
        ["--name", "a b"],
        ["--requirement", "--upgrade"],
    ],
    ids=" ".join,
)
def test_a_wrong_option_writes_nothing(acme, options):
    acme.run("adopt", acme.root, *options, status=2)
    assert not (acme.root / "patchset.toml").exists()


def test_a_folder_with_no_op_is_no_set(acme):
    assert "no C++ with a REGISTER_OP" in acme.run("try", acme.root / "python", status=2).err


def test_a_tree_gets_rewritten_source_and_gives_none_back(acme, project):
    acme.run("adopt", acme.root)
    before = project.snapshot()
    project.run("apply", acme.root)

    kernel = project.read("tensorflow/core/kernels/adopted/acme/cc/relay_kernel.cc")
    assert '"tensorflow/core/kernels/adopted/acme/cc/op.h"' in kernel
    definition = project.read("tensorflow/core/ops/acme_relay_ops.cc")
    assert "Doc" not in definition
    assert '"tensorflow/core/framework/op.h"' in definition
    api_def = project.read("tensorflow/core/api_def/base_api/api_def_Relay.pbtxt")
    assert 'summary: "Passes x on."' in api_def
    assert r'description: "What goes\nin."' in api_def
    module = "tensorflow/adopted/acme/python/relay_ops.py"
    assert "relay = _generated_ops.relay" in project.read(module)
    assert "acme_relay_ops_gen" in project.read("tensorflow/adopted/acme/BUILD")

    project.append(module, "# more\n")
    assert "adopted" in project.run("capture", status=1).err
    assert acme.read("python/relay_ops.py") == LOADER
    project.replace(module, "# more\n", "")
    project.run("revert")
    assert project.snapshot() == before


def test_files_whose_names_would_clash_in_a_tree_get_longer_ones(acme, project):
    acme.write("cc/other/relay_ops.cc", ops.definition("Other"))
    acme.write("cc/third-op.cc", ops.definition("Third"))
    acme.write("cc/other/kernels.cc", ops.kernel("Other", "Third"))
    acme.write("python/relay_test.py", "def test_more(): pass\n")
    acme.run("adopt", acme.root)
    project.run("apply", acme.root)

    assert '"Relay"' in project.read("tensorflow/core/ops/acme_cc_relay_ops.cc")
    assert '"Other"' in project.read("tensorflow/core/ops/acme_cc_other_relay_ops.cc")
    assert '"Third"' in project.read("tensorflow/core/ops/acme_third_op.cc")
    assert "test_it" in project.read("tensorflow/adopted/acme/python/test_relay_test.py")
    assert "test_more" in project.read("tensorflow/adopted/acme/python/relay_test.py")


def test_a_clash_that_no_name_avoids_is_named_at_once(acme):
    acme.write("generated_ops.py", "")
    (warning,) = acme.run("adopt", acme.root, "--json").json["warnings"]
    assert warning.startswith("generated_ops.py cannot be moved into a tree")


def test_a_new_op_does_not_spoil_the_manifest(acme):
    acme.run("adopt", acme.root)
    before = acme.snapshot()
    assert "is adopted" in acme.run("new", "Other", "--out", acme.root, status=1).err
    assert acme.snapshot() == before


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("import acme", "from tf.own import x as acme"),
        ("import os, acme.a.b as c", "import os; from tf.own.x.a import b as c"),
        ("import acme.a", "import tf.own.x.a; from tf.own import x as acme"),
        ("from acme.a import (b,\n c)", "from tf.own.x.a import b, c"),
        ("from . import b", "from . import b"),
        ("import acme_too,  types", "import acme_too,  types"),
        ("from b import c", "from tf.own.x.a.b import c"),
    ],
)
def test_only_the_folders_own_imports_move(statement, expected):
    mover = Mover(package="tf.own.x", import_as="acme", modules=["a/b.py", "a/types.py"])
    assert mover.rewritten("a/m.py", statement.encode(), is_test=False).decode() == expected


def test_a_loader_that_is_passed_on_is_not_guessed_at():
    mover = Mover(package="tf.own.x", import_as="", modules=[])
    with pytest.raises(CannotMove):
        mover.rewritten("m.py", b"load = tf.load_op_library\n", is_test=False)


def test_a_doc_may_be_a_constant():
    constant = 'static const char kDoc[] = R"doc(Passes x on.)doc";\n'
    source = constant + ops.definition("Relay", attrs=".Doc(kDoc)")
    rest, docs = api_defs.split_off_docs(source.encode())
    assert docs == {"Relay": "Passes x on."}
    assert b".Doc" not in rest


def test_pytest_is_seen_among_other_imports():
    assert frameworks.imports_pytest(b"if True:\n  import os.path as p, sys, pytest\n")
    assert not frameworks.imports_pytest(b"import os, pytest_like\n")
