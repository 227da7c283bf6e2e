"""What `package` ships is what it tested, and works where its build is gone."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
import uv
from packaging.version import Version
from try_runs import NEW, OLD, results_of_tests

from scenario import KERNEL, Project
from tfpatch.effects.addon import toolchain
from tfpatch.effects.wheel import install
from tfpatch.ground.system import cache
from tfpatch.ground.system.say import say_nothing

pytestmark = pytest.mark.wheel

EXAMPLE = Path(__file__).parents[3] / "examples/shrink"
PYTHON_OPS = "files/tensorflow/python/ops"
# One source for most of these tests, so that it is compiled once. It calls a library, if one is
# linked.
SOURCE = """#include "tensorflow/core/framework/op.h"
REGISTER_OP("Mine");
extern "C" int outer() __attribute__((weak));
extern "C" int answer() { return outer ? outer() : 0; }
extern "C" void crash() { *static_cast<volatile int*>(nullptr) = 1; }
"""
TEST = """import ctypes, sys, unittest
from tensorflow.python.ops import mine
class T(unittest.TestCase):
  def test(self):
    library = ctypes.CDLL(sys.modules["mine"].__path__[0] + "/_ops.so")
    {check}
unittest.main()
"""
SAVE_MODEL = """import shrink, tensorflow as tf
module = tf.Module()
module.f = tf.function(lambda x: shrink.shrink(x, 1), [tf.TensorSpec([2])], jit_compile=True)
tf.saved_model.save(module, "saved")
"""
LOAD_MODEL = """import shrink, tensorflow as tf
print(tf.saved_model.load("saved").f([0.5, 2.0]).numpy().tolist())
"""


@pytest.fixture
def mine(tmp_path, capfdbinary, monkeypatch):
    """A set with one op, and an empty module."""
    monkeypatch.chdir(tmp_path)
    patch_set = Project(tmp_path / "mine", capfdbinary)
    patch_set.write("patchset.toml", 'format = 1\nname = "mine"\nversion = "1"\n')
    patch_set.write("files/tensorflow/core/ops/mine.cc", SOURCE)
    patch_set.write(f"{PYTHON_OPS}/mine.py", "")
    return patch_set


def package(mine, *arguments, check="pass", status=0):
    """Package the set, with a test that runs the statement `check`."""
    mine.write(f"{PYTHON_OPS}/mine_test.py", TEST.format(check=check))
    return mine.run("package", mine.root, "--wheel", OLD, *arguments, status=status)


def compile_library(path, code, *flags):
    """Build a shared library of C functions."""
    path.parent.mkdir(exist_ok=True)
    command = [*toolchain.find(None).command, "-shared", "-fPIC", "-x", "c++", "-", "-x", "none"]
    source = f'extern "C" {{ {code} }}'
    subprocess.run([*command, "-o", path, *flags], input=source.encode(), check=True)


def run_with_site(python, code):
    """Run Python with the packages in ./site."""
    environment = {**os.environ, "PYTHONPATH": "site"}
    return subprocess.run([python, "-c", code], env=environment, capture_output=True, text=True)


def test_the_example_is_packaged_and_runs_from_a_saved_model(sets, tmp_path, wheel_python):
    (run,) = sets.run("package", EXAMPLE, "--python", wheel_python, "--so", "--json").json["runs"]
    assert list(results_of_tests(run["test"]).values()) == ["passed", "passed"]

    wheel_file, library_file = run["files"]
    library = Path(library_file).read_bytes()
    assert zipfile.ZipFile(wheel_file).read("shrink/_ops.so") == library
    assert os.fsencode(cache.folder("addons")) not in library
    assert os.fsencode(tmp_path.parent) not in library

    pip_install = [uv.find_uv_bin(), "pip", "install", "-q", "--python", wheel_python]
    subprocess.run([*pip_install, "--target=site", wheel_file], check=True)
    assert run_with_site(wheel_python, SAVE_MODEL).returncode == 0
    assert run_with_site(wheel_python, LOAD_MODEL).stdout == "[0.0, 2.0]\n"

    old_python = install.python_with(Version(OLD), say_nothing)
    refusal = run_with_site(old_python, "import shrink").stderr
    assert f"built for TensorFlow {NEW}, and this is {OLD}" in refusal


def test_a_failing_set_is_not_packaged(sets, tmp_path):
    sets.replace(f"standard_ops/files/{KERNEL}", "DEVICE_CPU", '"NONE"')
    sets.run("package", sets.root / "standard_ops", "--wheel", OLD, status=1)
    assert not (tmp_path / "dist").exists()


def test_tests_that_need_a_change_leave_nothing_to_ship(mine):
    change = '[[edit]]\nfile = "tensorflow/core/framework/tensor.cc"\nappend = "x"\n'
    mine.append("patchset.toml", change)
    *_, reason, verdict = package(mine, status=3).out.splitlines()
    assert reason.startswith("Nothing was written: the tests depend on changes")
    assert "1 test was not run" in verdict


def test_a_required_sets_tests_do_not_speak_for_the_named_one(mine, tmp_path):
    top = mine.at(tmp_path / "top")
    top.write("patchset.toml", 'format = 1\nname = "top"\nversion = "1"\nrequires = ["mine"]\n')
    mine.write(f"{PYTHON_OPS}/mine_test.py", TEST.format(check="pass"))
    result = mine.run("package", top.root, "--patches", tmp_path, "--wheel", OLD, "--name", "mine")
    assert "is untested" in result.err
    assert result.out.endswith("No test was run for top.\n")


def test_a_crash_in_the_installed_library_names_the_users_line(mine):
    result = package(mine, check="library.crash()", status=1)
    assert f"{mine.root}/files/tensorflow/core/ops/mine.cc:5 in crash" in result.out


# Data files.


def test_data_is_shipped_beside_the_modules(mine):
    mine.write(f"{PYTHON_OPS}/tables/a.txt", "1 2 3")
    mine.write(f"{PYTHON_OPS}/testdata/expected.txt", "1 2 3")
    mine.write(f"{PYTHON_OPS}/mine.py", "TABLE = open(__file__[:-7] + 'tables/a.txt').read()\n")
    check = "assert mine.TABLE == open('tensorflow/python/ops/testdata/expected.txt').read()"

    (run,) = package(mine, "--json", check=check).json["runs"]
    assert "tensorflow/python/ops/tables/a.txt" in run["data_files"]
    shipped = zipfile.ZipFile(run["files"][0])
    assert shipped.read("mine/sources/tensorflow/python/ops/tables/a.txt") == b"1 2 3"


@pytest.mark.parametrize(
    ("file", "expression"),
    [
        (f"{PYTHON_OPS}/a.txt", "'tensorflow/python/ops/a.txt'"),
        ("a.txt", "__file__.partition('tensorflow/python')[0] + '../a.txt'"),
    ],
    ids=["from-the-current-folder", "outside-files"],
)
def test_what_works_only_in_the_set_is_not_packaged(mine, tmp_path, file, expression):
    mine.write(file, "")
    mine.write(f"{PYTHON_OPS}/mine.py", f"open({expression})\n")
    assert "FileNotFoundError" in package(mine, status=1).out
    assert not (tmp_path / "dist").exists()


# Linked libraries.


@pytest.mark.parametrize(
    "flags",
    ["-L{build} -louter -Wl,-rpath,{build}", "-L {build} -louter", "{build}/libouter.so"],
    ids=["rpath", "no-rpath", "by-path"],
)
def test_a_linked_library_is_bundled_with_its_own(mine, tmp_path, monkeypatch, flags):
    build = tmp_path / "build"
    deeper = tmp_path / "deeper"
    compile_library(deeper / "libinner.so", "int inner() { return 42; }", "-Wl,-soname,libinner.so")
    outer_code = "int inner(); int outer() { return inner(); }"
    outer_flags = [f"-L{deeper}", "-linner", f"-Wl,-rpath,{deeper}", "-Wl,--default-symver"]
    compile_library(build / "libouter.so", outer_code, *outer_flags)
    monkeypatch.setenv("LDFLAGS", flags.format(build=build))

    (run,) = package(mine, "--json", check="assert library.answer() == 42").json["runs"]
    assert run["bundled_libraries"] == ["libouter.so", "libinner.so"]
    assert run["needed_libraries"] == []

    shutil.rmtree(build)
    shutil.rmtree(deeper)
    zipfile.ZipFile(run["files"][0]).extractall("site")
    readelf = ["readelf", "--dynamic", "--version-info", *Path("site").rglob("*.so")]
    assert str(tmp_path) not in subprocess.check_output(readelf, text=True)
    ldd = subprocess.run(["ldd", "site/mine/_ops.so"], capture_output=True, text=True)
    assert "site/mine/libraries/libouter.so" in ldd.stdout
    assert "site/mine/libraries/libinner.so" in ldd.stdout


def test_a_library_of_the_system_is_named_as_needed(mine, tmp_path, monkeypatch):
    monkeypatch.setenv("LDFLAGS", "-l:libresolv.so.2")
    assert "and not bundled: libresolv.so.2" in package(mine).out
    (wheel_file,) = (tmp_path / "dist").iterdir()
    metadata = zipfile.ZipFile(wheel_file).read(f"mine-1+tf{OLD}.dist-info/METADATA")
    assert b"Requires-External: libresolv.so.2\n" in metadata


def test_a_library_that_the_manifest_links_is_bundled(mine, tmp_path):
    compile_library(tmp_path / "build/libouter.so", "int outer() { return 42; }")
    mine.append("patchset.toml", f'linkopts = ["-L{tmp_path}/build", "-louter"]\n')
    (run,) = package(mine, "--json", check="assert library.answer() == 42").json["runs"]
    assert run["bundled_libraries"] == ["libouter.so"]


def test_a_library_that_the_loader_cannot_find_is_an_error(mine, tmp_path, monkeypatch):
    # The linker finds it by its file's name, and the loader looks for its soname.
    compile_library(tmp_path / "build/libouter.so", "", "-Wl,-soname,libouter.so.3")
    monkeypatch.setenv("LDFLAGS", f"-L{tmp_path}/build -louter")
    assert "link libouter.so.3, which the loader cannot find" in package(mine, status=1).out


def test_a_linked_library_is_not_replaced_by_its_copy(mine, tmp_path, monkeypatch):
    # With `--so --out .`, the bundled copy would be written to this very path.
    original = tmp_path / "libraries/libouter.so"
    compile_library(original, "int outer() { return 1; }", "-Wl,-rpath,/some/where")
    before = original.read_bytes()
    monkeypatch.setenv("LDFLAGS", f"-L{original.parent} -louter")
    assert "would replace it" in package(mine, "--so", "--out", ".", status=2).err
    assert original.read_bytes() == before
