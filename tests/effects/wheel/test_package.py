"""What `package` ships is what it tested, and works where its build is gone."""

import shutil
import subprocess
import zipfile

import pytest

from scenario import Project
from tfpatch.effects.addon import toolchain

pytestmark = pytest.mark.wheel

OLD = "1.15.5"  # its headers compile fastest
OPS = "files/tensorflow/python/ops"
# One source for all these tests, so that it is compiled once. It calls a library, if one is linked.
KERNEL = """#include "tensorflow/core/framework/op.h"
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
    {}
unittest.main()
"""


@pytest.fixture
def mine(tmp_path, capfdbinary, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path / "mine", capfdbinary)
    project.write("patchset.toml", 'format = 1\nname = "mine"\nversion = "1"\n')
    project.write("files/tensorflow/core/ops/mine.cc", KERNEL)
    project.write(f"{OPS}/mine.py", "")
    return project


def package(mine, check, *arguments, status=0):
    mine.write(f"{OPS}/mine_test.py", TEST.format(check))
    return mine.run("package", mine.root, "--wheel", OLD, *arguments, status=status)


def compile_library(path, code, *flags):
    path.parent.mkdir(exist_ok=True)
    command = [*toolchain.find(None).command, "-shared", "-fPIC", "-x", "c++", "-", "-x", "none"]
    subprocess.run(
        [*command, "-o", path, *flags],
        input=f'extern "C" {{ {code} }}'.encode(),
        check=True,
    )


def test_data_is_shipped_beside_the_modules(mine):
    mine.write(f"{OPS}/tables/a.txt", "1 2 3")
    mine.write(f"{OPS}/testdata/expected.txt", "1 2 3")
    mine.write(f"{OPS}/mine.py", "TABLE = open(__file__[:-7] + 'tables/a.txt').read()\n")
    check = "assert mine.TABLE == open('tensorflow/python/ops/testdata/expected.txt').read()"
    (run,) = package(mine, check, "--json").json["runs"]
    assert "tensorflow/python/ops/tables/a.txt" in run["data_files"]
    shipped = zipfile.ZipFile(run["files"][0])
    assert shipped.read("mine/sources/tensorflow/python/ops/tables/a.txt") == b"1 2 3"


@pytest.mark.parametrize(
    ("file", "path"),
    [
        (f"{OPS}/a.txt", "'tensorflow/python/ops/a.txt'"),
        ("a.txt", "__file__.partition('tensorflow/python')[0] + '../a.txt'"),
    ],
    ids=["from-the-current-folder", "outside-files"],
)
def test_what_works_only_in_the_set_is_not_packaged(mine, tmp_path, file, path):
    mine.write(file, "")
    mine.write(f"{OPS}/mine.py", f"open({path})\n")
    assert "FileNotFoundError" in package(mine, "pass", status=1).out
    assert not (tmp_path / "dist").exists()


@pytest.mark.parametrize(
    "flags",
    ["-L{0} -louter -Wl,-rpath,{0}", "-L {0} -louter", "{0}/libouter.so"],
    ids=["rpath", "no-rpath", "by-path"],
)
def test_a_linked_library_is_bundled_with_its_own(mine, tmp_path, monkeypatch, flags):
    build, deeper = tmp_path / "build", tmp_path / "deeper"
    compile_library(deeper / "libinner.so", "int inner() { return 42; }", "-Wl,-soname,libinner.so")
    code = "int inner(); int outer() { return inner(); }"
    linking = [f"-L{deeper}", "-linner", f"-Wl,-rpath,{deeper}", "-Wl,--default-symver"]
    compile_library(build / "libouter.so", code, *linking)
    monkeypatch.setenv("LDFLAGS", flags.format(build))
    (run,) = package(mine, "assert library.answer() == 42", "--json").json["runs"]
    assert (run["bundled_libraries"], run["needed_libraries"]) == (
        ["libouter.so", "libinner.so"],
        [],
    )
    shutil.rmtree(build)
    shutil.rmtree(deeper)
    shipped = zipfile.ZipFile(run["files"][0])
    shipped.extractall("site")
    libraries = [f"site/{name}" for name in shipped.namelist() if name.endswith(".so")]
    asked_of_loader = subprocess.check_output(
        ["readelf", "--dynamic", "--version-info", *libraries], text=True
    )
    assert str(tmp_path) not in asked_of_loader
    loader = subprocess.run(["ldd", "site/mine/_ops.so"], capture_output=True, text=True).stdout
    assert "site/mine/libraries/libouter.so" in loader
    assert "site/mine/libraries/libinner.so" in loader


def test_a_library_of_the_system_is_named_as_needed(mine, tmp_path, monkeypatch):
    monkeypatch.setenv("LDFLAGS", "-l:libresolv.so.2")
    assert "and not bundled: libresolv.so.2" in package(mine, "pass").out
    shipped = zipfile.ZipFile(next((tmp_path / "dist").iterdir()))
    metadata = shipped.read(f"mine-1+tf{OLD}.dist-info/METADATA")
    assert b"Requires-External: libresolv.so.2\n" in metadata


def test_a_library_that_the_loader_cannot_find_is_an_error(mine, tmp_path, monkeypatch):
    compile_library(tmp_path / "build/libouter.so", "", "-Wl,-soname,libouter.so.3")
    monkeypatch.setenv("LDFLAGS", f"-L{tmp_path}/build -louter")
    assert "link libouter.so.3, which the loader cannot find" in package(mine, "pass", status=1).out


def test_a_crash_in_the_installed_library_names_the_users_line(mine):
    said = package(mine, "library.crash()", status=1).out
    assert f"{mine.root}/files/tensorflow/core/ops/mine.cc:5 in crash" in said


def test_tests_that_need_a_change_leave_nothing_to_ship(mine):
    mine.append(
        "patchset.toml",
        '[[edit]]\nfile = "tensorflow/core/framework/tensor.cc"\nappend = "x"\n',
    )
    *_, why, last = package(mine, "pass", status=3).out.splitlines()
    assert why.startswith("Nothing was written: the tests depend on changes")
    assert "1 test was not run" in last


def test_a_required_sets_tests_do_not_speak_for_the_named_one(mine, tmp_path):
    top = mine.at(tmp_path / "top")
    top.write("patchset.toml", 'format = 1\nname = "top"\nversion = "1"\nrequires = ["mine"]\n')
    mine.write(f"{OPS}/mine_test.py", TEST.format("pass"))
    arguments = ["--patches", tmp_path, "--wheel", OLD, "--name", "mine"]
    result = mine.run("package", top.root, *arguments)
    assert "is untested" in result.err
    assert result.out.endswith("No test was run for top.\n")


def test_a_linked_library_is_not_replaced_by_its_copy(mine, tmp_path, monkeypatch):
    own = tmp_path / "libraries/libouter.so"
    compile_library(own, "int outer() { return 1; }", "-Wl,-rpath,/some/where")
    before = own.read_bytes()
    monkeypatch.setenv("LDFLAGS", f"-L{own.parent} -louter")
    assert "would replace it" in package(mine, "pass", "--so", "--out", ".", status=2).err
    assert own.read_bytes() == before
